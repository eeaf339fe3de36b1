"""What training makes of its rows, so that the quality that it reports is true."""

import numpy as np
import pytest

from ouroboros import InputError, Monotonicity, Range, Reachability, SpecSet, Task
from ouroboros.train import train
from ouroboros.train.data import load_data

ANY = [Reachability("y <= 1e20")]


def task_of(x, target, outputs="y", specs=ANY, integer=False, **settings):
    side = Range(min(x), max(x), integer)
    return Task(SpecSet({"x": side}, outputs, specs), {"x": x, "t": target}, "t", **settings)


def test_the_logarithm_of_targets_below_1():
    queue = np.arange(300) * 7 % 61
    rising = [Monotonicity("y", increasing="x", tolerance=0.1)]
    settings = {"objective": "log-regression", "steps": 300, "hidden": (8,), "holdout": 0.2}
    result = train(task_of(queue, 2e-4 * np.exp(0.122 * queue), specs=rising, **settings))
    found = result.model.predict([[0], [30], [60]])[:, 0]
    assert found == pytest.approx([-8.5, -4.9, -1.2], abs=0.15)


@pytest.mark.parametrize(("values", "floor"), [([0, 5, 90], 1), ([0, 0.25, 90], 0.25)])
def test_what_0_counts_as(values, floor):
    rows = load_data(task_of([1, 2, 3], values, objective="log-regression")).training
    assert np.exp(rows.targets[:, 0]) == pytest.approx([floor, *values[1:]])


@pytest.mark.parametrize(
    ("x", "is_resolved"),
    [
        (1.7e9 + np.arange(60), False),
        (1.7e9 + np.arange(3600), False),
        (1 + np.arange(50) * 1e-9, False),
        (1.7e9 + np.linspace(0, 3e7, 5000), True),
        (np.geomspace(1, 1e15, 500).round(), True),
        (np.r_[np.zeros(99), 2.0**24 + 1], True),
        (np.r_[np.full(50, 0.3), np.full(50, 0.1 + 0.2)], True),
    ],
    ids=["a minute", "an hour", "near 1", "a year", "a long tail", "one outlier", "noise"],
)
def test_what_float32_cannot_resolve_is_refused(x, is_resolved):
    plain = np.arange(len(x))
    for task, name in ((task_of(x, plain, plain=True), "x"), (task_of(plain, x), "t")):
        if is_resolved:
            assert len(load_data(task).training) == len(x)
        else:
            with pytest.raises(InputError, match=f"column '{name}': float32 cannot resolve"):
                load_data(task)


def test_integer_arithmetic_resolves_whole_numbers():
    task = task_of(1_700_000_000 + np.arange(60), np.arange(60), integer=True, plain=True)
    assert len(load_data(task, "int").training) == 60


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("sizes", [(120, 120, 60), (250, 49, 1)])
def test_every_class_is_trained_on(sizes, shuffle):
    names, specs = ["ant", "bee", "cow"], [Reachability("ant <= 1e20")]
    settings = {"objective": "classification", "holdout": 0.2, "shuffle": shuffle}
    data = load_data(task_of(np.arange(300), np.repeat(names, sizes), names, specs, **settings))
    trained = np.bincount(data.training.targets[:, 0].astype(int), minlength=3)
    assert (trained >= 0.6 * np.array(sizes)).all() and 55 <= len(data.held_out) <= 60


def test_a_float32_at_the_end_of_its_range_is_inside():
    specs = SpecSet({"x": (0, 0.1)}, "y", ANY)
    assert not load_data(Task(specs, {"x": np.float32([0, 0.1]), "t": [1, 2]}, "t")).outside
