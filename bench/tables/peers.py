"""Gradient boosting on a task's own rows, with its monotone inputs, and with default settings."""

import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from ouroboros import Task
from ouroboros.arrays import Floats
from ouroboros.train.data import Data

_MOST_CATEGORIES = 255  # That scikit-learn takes.


def _settings(task: Task, monotone: bool) -> tuple[list[int], list[int]]:
    """The inputs that are categories, and each input's direction."""
    ways = {
        k: v
        for s in task.specs.specs
        if s.order and monotone
        for k, v in s.order.directions.items()
    }
    sides = task.specs.inputs.values()
    coded = [k for k, side in enumerate(sides) if 0 < len(side.categories) <= _MOST_CATEGORIES]
    return coded, [ways.get(name, 0) for name in task.specs.inputs]


def lightgbm(task: Task, data: Data, monotone: bool = True) -> Any:
    library, (coded, ways) = import_module("lightgbm"), _settings(task, monotone)
    kind = library.LGBMRegressor if task.is_regression else library.LGBMClassifier
    model = kind(monotone_constraints=ways, random_state=task.seed, verbose=-1)
    return model.fit(data.training.inputs, data.training.targets[:, 0], categorical_feature=coded)


def scikit_learn(task: Task, data: Data, monotone: bool = True) -> Any:
    library, (coded, ways) = import_module("sklearn.ensemble"), _settings(task, monotone)
    kind = "Regressor" if task.is_regression else "Classifier"
    model = getattr(library, f"HistGradientBoosting{kind}")(
        monotonic_cst=ways, categorical_features=coded or None, random_state=task.seed
    )
    return model.fit(data.training.inputs, data.training.targets[:, 0])


def boosted(task: Task, data: Data, monotone: bool) -> Iterator[tuple[str, Floats, float]]:
    """Each peer's name, its outputs on the held-out rows, and the seconds that it trained for."""
    for name, peer in (("scikit-learn", scikit_learn), ("LightGBM", lightgbm)):
        started = time.perf_counter()
        model = peer(task, data, monotone)
        seconds = time.perf_counter() - started
        if task.is_regression:
            outputs = model.predict(data.held_out.inputs)
        else:
            chances = model.predict_proba(data.held_out.inputs).clip(1e-12)
            outputs = np.log(chances[:, 1] / chances[:, 0])
        yield name, outputs[:, None], seconds
