"""Two simple models, to say what a network's quality is worth: a constant, and a linear one."""

from collections.abc import Callable

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.quality import chances

_MOST_CELLS, _FEWEST_ROWS = 2_000_000, 4000  # That the linear one is fitted to.
_MOST_COLUMNS = 1000
_NEWTON_STEPS, _BOUNDED_STEPS = 8, 60


def baselines(task: Task, rows: Rows) -> dict[str, Callable[[Floats], Floats]]:
    """Each takes inputs to outputs. The linear one is ridge or logistic regression with a penalty
    of 1, on standardised numbers and a flag for each common category and each missing value."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    mean = np.average(_answers(task, rows), axis=0, weights=weights)
    if not task.is_regression:
        mean = mean.clip(1e-9, 1 - 1e-9)
        mean = np.log(mean / (1 - mean) if task.objective == "binary" else mean)
    found = {"constant": lambda inputs: np.tile(mean, (len(inputs), 1))}
    if len(task.specs.inputs) > _MOST_COLUMNS:
        return found
    rows = rows.sample(max(_MOST_CELLS // len(task.specs.inputs), _FEWEST_ROWS))
    columns = _columns(task, rows.inputs)
    rows = rows.sample(max(_MOST_CELLS // columns(rows.inputs[:1]).size, _FEWEST_ROWS))
    fitted = _fitted(task, columns(rows.inputs), rows)

    def linear(inputs: Floats) -> Floats:
        return np.vstack(
            [columns(inputs[k : k + 8192]) @ fitted for k in range(0, len(inputs), 8192)]
        )

    return {"linear": linear} | found


def _answers(task: Task, rows: Rows) -> Floats:
    if task.objective != "classification":
        return rows.targets
    return np.asarray(rows.targets == np.arange(len(task.specs.outputs)), np.float64)


def _columns(task: Task, inputs: Floats) -> Callable[[Floats], Floats]:
    sides = list(task.specs.inputs.values())
    numbers = [k for k, side in enumerate(sides) if not side.categories]
    gaps = [k for k, side in enumerate(sides) if side.missing]
    present = np.ma.masked_invalid(inputs[:, numbers])
    centre, scale = present.mean(axis=0).filled(0), present.std(axis=0).filled(0)
    scale = np.where(scale > 1e-12 * np.abs(centre), scale, np.inf)
    counts = [
        (-count, k, code)
        for k in range(len(sides))
        if sides[k].categories
        for code, count in zip(*np.unique(inputs[:, k], return_counts=True), strict=True)
    ]
    _, owners, codes = np.array(sorted(counts)[:_MOST_COLUMNS]).reshape(-1, 3).T

    def columns(rows: Floats) -> Floats:
        scaled = np.nan_to_num((rows[:, numbers] - centre) / scale)
        flags = np.isnan(rows[:, gaps]), rows[:, owners.astype(np.int64)] == codes
        return np.hstack([np.ones((len(rows), 1)), scaled, *flags])

    return columns


def _fitted(task: Task, columns: Floats, rows: Rows) -> Floats:
    weights = np.ones((len(rows), 1)) if rows.weights is None else rows.weights[:, None]
    answers, ridge = _answers(task, rows), np.diag([1e-9, *[1.0] * (columns.shape[1] - 1)])

    def curvature(each: Floats) -> Floats:
        return np.asarray((columns * each * weights).T @ columns + ridge)

    def slope(fitted: Floats, said: Floats) -> Floats:
        return np.asarray(columns.T @ ((said - answers) * weights) + ridge @ fitted)

    fitted = np.zeros((columns.shape[1], answers.shape[1]))
    if task.is_regression:
        return np.asarray(np.linalg.solve(curvature(np.ones(1)), -slope(fitted, 0 * answers)))
    if answers.shape[1] == 1:
        for _ in range(_NEWTON_STEPS):
            said = chances("binary", columns @ fitted)
            fitted -= np.linalg.solve(curvature(said * (1 - said) + 1e-6), slope(fitted, said))
        return fitted
    # No curvature is above a half (Böhning, 1992), so one inverse serves every step.
    inverse, ahead = np.linalg.inv(curvature(np.full(1, 0.5))), fitted
    for step in range(_BOUNDED_STEPS):
        moved = ahead - inverse @ slope(ahead, chances(task.objective, columns @ ahead))
        fitted, ahead = moved, moved + step / (step + 3) * (moved - fitted)
    return fitted
