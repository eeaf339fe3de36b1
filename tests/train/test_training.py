"""The loop, on small tasks whose data goes against their specs."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

import ouroboros
from ouroboros import (
    Histogram,
    InputError,
    Monotonicity,
    Probability,
    Range,
    Reachability,
    SpecSet,
    Task,
)
from ouroboros.task import SWITCHES
from ouroboros.train import train, trainer
from ouroboros.verify.outcome import Budget

SMALL = {"hidden": (12, 12), "steps": 500, "holdout": 0.25, "plain": True}
INPUTS = {"x": (0, 10), "n": Range(0, 20, integer=True)}
RANDOM = np.random.default_rng(0)
X, N = RANDOM.uniform(0, 10, 1200), RANDOM.integers(0, 21, 1200)
GRID = np.array(list(product(np.linspace(0, 10, 201), range(21))))
RISING = Monotonicity("y", increasing="x", tolerance=0.01)
WAVY = X + 2 * np.sin(X) + N / 10


def task_for(specs, target, outputs="y", **settings):
    data = {"x": X, "n": N, "t": target}
    return Task(SpecSet(INPUTS, outputs, specs), data, "t", **(SMALL | settings))


def worst_fall(model):
    along_x = model.predict(GRID)[:, 0].reshape(201, 21).astype(float)
    return (np.maximum.accumulate(along_x) - along_x).max()


def test_regression_obeys_its_specs_against_its_data():
    seen = []
    task = task_for([RISING, Reachability("y <= 10")], WAVY)
    result = train(task, on_progress=seen.append)
    assert result.verdict == "proved"
    assert worst_fall(result.model) <= result.model.proved[0] <= 0.01
    assert result.model.predict(GRID).max() <= 10
    assert result.progress.quality["rmse"] < 0.8
    assert [each.round for each in seen] == list(range(len(seen)))
    assert seen[0].contradicting_rows[0] is None
    assert seen[0].contradicting_rows[1] == (WAVY[:900] > 10).sum()
    assert seen[1].findings[1].verdict == "violated"


def test_signed_weights_have_no_tolerance():
    spec = Monotonicity("y", increasing="x", decreasing="n", tolerance=0)
    counts = np.exp(np.sqrt(X) - N / 10 + 3)
    result = train(
        task_for([spec], counts, weights="signed", objective="log-regression", steps=600)
    )
    assert (result.model.proved, result.progress.round) == ((0.0,), 1)
    assert worst_fall(result.model) == 0
    assert result.progress.quality["q_error_p95"] < 1.3  # Concave, which plain ReLUs cannot be.


def test_signed_outputs_may_follow_opposite_orders():
    specs = [Monotonicity("up", increasing="x"), Monotonicity("down", decreasing="x")]
    data = np.c_[X, N, X + N, N - X, np.abs(N - 10)]
    outputs = ["up", "down", "free"]
    task = Task(SpecSet(INPUTS, outputs, specs), data, outputs, weights="signed", steps=600)
    result = train(task)
    assert result.model.proved == (0, 0)
    assert result.progress.quality["rmse"] < 0.5


def test_binary_with_a_weighted_share():
    mostly_low = Histogram({"x": [0, 5, 10]}, [3, 1])
    spec = Probability("y <= 0", at_least=0.9, histograms=[mostly_low])  # The data has 0.85.
    result = train(task_for([spec], X, objective="binary", threshold=7))
    weights = np.where(GRID[:, 0] < 5, 3, 1)
    assert np.average(result.model.predict(GRID)[:, 0] <= 0, weights=weights) > 0.895
    assert result.progress.quality["accuracy"] > 0.8


def test_classification_by_name():
    names = ["short", "medium", "long"]
    spec = Reachability(class_in=["medium", "long"], when={"n": (18, 20)})
    labels = np.array(names)[(X // 3.4).astype(int)]
    result = train(task_for([spec], labels, names, objective="classification"))
    assert result.model.predict(GRID[GRID[:, 1] >= 18]).argmax(axis=1).min() == 1
    assert result.progress.quality["accuracy"] > 0.8


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_technique_can_be_switched_off(switch):
    result = train(task_for([Reachability("y <= 10")], WAVY, hidden=(8, 8), **{switch: False}))
    assert result.model.predict(GRID).max() <= 10


def test_counterexamples_alone_teach_a_spec():
    vanilla = dict.fromkeys(SWITCHES, False) | {"counterexamples": True}
    result = train(task_for([Reachability("y <= 10")], WAVY, hidden=(8,), **vanilla))
    assert result.progress.round > 1
    assert result.model.predict(GRID).max() <= 10


def test_fine_tuning_leaves_the_first_layer_alone():
    def moved(**settings):
        task = task_for([Reachability("y <= 10")], WAVY, steps=5, **settings)
        learning = trainer.Trainer(task, ouroboros.train.data.load_data(task).training, "float32")
        before = learning.network()
        learning._next_round(nearly=True)
        learning.finish_round(Budget())
        pairs = zip(before.layers, learning.network().layers, strict=True)
        return [not np.array_equal(a.weight, b.weight) for a, b in pairs]

    assert moved() == [False, True, True]
    assert moved(fine_tuning=False) == [True, True, True]


@pytest.mark.parametrize(("arithmetic", "other"), [("float32", "int"), ("int", "float32")])
def test_stopping_and_resuming_gives_the_same_bytes(arithmetic, other, tmp_path, ctrl_c_after):
    train = partial(ouroboros.train.train, arithmetic=arithmetic)
    task, checkpoint = task_for([Reachability("y <= 10"), RISING], WAVY), tmp_path / "checkpoint"
    whole = train(task)
    # Inside the first round, at its end, and in the second.
    ctrl_c_after(trainer.Trainer, 100, 500, 550)
    for resume in (False, True, True):
        stopped = train(task, checkpoint=checkpoint, resume=resume)
        assert (stopped.verdict, stopped.model) == ("unknown", None)
        assert stopped.reason == "it was interrupted"
    assert bytes(train(task, checkpoint=checkpoint, resume=True).model) == bytes(whole.model)

    with pytest.raises(ouroboros.Rejected):
        ouroboros.load(checkpoint)
    with pytest.raises(InputError, match="other specs, data or settings"):
        train(replace(task, seed=1), checkpoint=checkpoint, resume=True)
    with pytest.raises(InputError, match="other specs, data or settings"):
        train(task, arithmetic=other, checkpoint=checkpoint, resume=True)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        train(task, checkpoint=checkpoint, resume=True)


def test_held_out_rows_are_never_trained_on():
    loose, changed = [Reachability("y <= 1000")], np.r_[WAVY[:900], -WAVY[900:]]
    a, b = (train(task_for(loose, target, steps=20)).network for target in (WAVY, changed))
    assert np.array_equal(a(GRID), b(GRID))


def test_rows_outside_the_domain_are_left_out():
    task = task_for([Reachability("y <= 1000")], WAVY, steps=1)
    progress = train(replace(task, data={"x": X * 1.25, "n": N, "t": WAVY})).progress
    assert progress.rows_outside_domain == (X > 8).sum()
    assert progress.training_rows + progress.held_out_rows == (X <= 8).sum()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": np.zeros((0, 3))}, "no rows"),
        ({"data": [[1, 2, np.inf]]}, "row 1, column 't'"),
        ({"data": [[1, np.nan, 2]]}, "row 1, column 'n'.*missing = true"),
        ({"data": [[1, 2, np.nan]]}, "no row has a target"),
        ({"data": [[11, 2, 3]] * 4 + [[1, 2, 3]] * 3}, "4 of the 7 rows are outside.*'x' in"),
        ({"data": [[1, 2, -3]], "objective": "log-regression"}, "-3 has no logarithm"),
        ({"objective": "binary"}, "needs a threshold"),
        ({"weights": "signed"}, "need a monotonicity spec"),
        ({"specs": SpecSet(INPUTS, "y", [Reachability("2 < y < 1")])}, "contradicts itself"),
        (
            {"specs": SpecSet(INPUTS, "y", [Monotonicity("y", increasing="x", tolerance=0)])},
            "tolerance of 0 needs",
        ),
    ],
)
def test_refused_before_training(change, message):
    with pytest.raises(InputError, match=message):
        train(replace(task_for([Reachability("y <= 10")], WAVY), **change))
