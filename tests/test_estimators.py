"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ouroboros import InputError, Reachability, load
from ouroboros.estimators import VerifiedClassifier, VerifiedRegressor
from ouroboros.recipes import NotProved
from ouroboros.train import fit

RANDOM = np.random.default_rng(0)
X = RANDOM.random((400, 2))
Y = X[:, 0] + 0.2 * np.sin(12 * X[:, 0]) - X[:, 1]


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr(fit, "_FEWEST_SECONDS", (0.1, 0.1))


@parametrize_with_checks([VerifiedRegressor(), VerifiedClassifier()])
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_a_grid_search():
    steps = make_pipeline(StandardScaler(), VerifiedRegressor(monotonic_cst=[1, -1]))
    search = GridSearchCV(steps, {"verifiedregressor__hidden": [(1,), (16,)]}, cv=2).fit(X, Y)
    assert search.best_score_ > 0.85
    line = np.c_[np.linspace(-1, 2, 999), np.full(999, 0.5)]
    assert (np.diff(pickle.loads(pickle.dumps(search)).predict(line)) >= 0).all()


def test_a_frame_with_specs():
    frame = pd.DataFrame(
        {"x": X[:, 0], "c": np.where(X[:, 1] > 0.5, "p", "q"), "on": X[:, 1] > 0.9}
    )
    frame["day"] = pd.to_datetime(RANDOM.integers(9, size=400), unit="D")
    frame["size"] = pd.Categorical(RANDOM.choice([2, 8], 400), [8, 2])
    never = Reachability("y < 0", when={"c": "p", "x": (0, 0.2)})
    estimator = VerifiedClassifier(monotonic_cst={"x": 1}, specs=[never], inputs={"x": (0, 1)})
    labels = np.where(Y > 0, "yes", "no")
    assert estimator.fit(frame, labels).score(frame, labels) > 0.8
    model = load(bytes(estimator.model_))
    assert model.specs.inputs["size"].categories == ("8", "2") and len(model.proved) == 2
    assert model.predict(frame)[:, 0].tolist() == estimator.decision_function(frame).tolist()
    unknown, missing = (estimator.predict_proba(frame.assign(c=c)) for c in ("new", None))
    assert np.array_equal(unknown, missing)


def test_a_warm_start():
    estimator = VerifiedRegressor(warm_start=True).fit(X, Y)
    digest = estimator.model_.digest
    assert estimator.fit(X[:50], Y[:50]).model_.notes["start"] == digest


def test_refusals():
    with pytest.raises(NotProved, match="the time ran out"):
        VerifiedRegressor(timeout=1e-9).fit(X, Y)
    for ways in ([1], [2, 0], {"z": 1}):
        with pytest.raises(InputError):
            VerifiedRegressor(monotonic_cst=ways).fit(X, Y)
