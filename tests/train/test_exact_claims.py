"""Training reaches claims that leave no margin."""

import numpy as np
import pytest

from ouroboros import Monotonicity, Reachability, SpecSet, Task
from ouroboros.train import train

ROWS = np.random.default_rng(0).uniform(0, 1, (400, 2))
HINGE = np.maximum(ROWS.sum(axis=1) - 1, 0)
CORNER = {"a": (0, 0.3), "b": (0, 0.3)}


def trained(targets, specs, arithmetic, **settings):
    names = list("yzw")[: np.c_[targets].shape[1]]
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, names, specs)
    task = Task(specs, np.c_[ROWS, targets], names, hidden=[8], steps=400, **settings)
    return train(task, arithmetic=arithmetic, timeout=60).model


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
def test_an_output_is_exactly_zero_in_a_box(arithmetic):
    model = trained(np.c_[HINGE, ROWS[:, 0]], [Reachability("y == 0", when=CORNER)], arithmetic)
    assert not model.predict(ROWS * 0.3)[:, 0].any()
    assert np.abs(model.predict(ROWS) - np.c_[HINGE, ROWS[:, 0]]).mean() < 0.02


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
@pytest.mark.parametrize("value", [0, 2.5])
@pytest.mark.parametrize("plain", [False, True])
def test_an_output_is_a_constant(value, plain, arithmetic):
    model = trained(0 * HINGE + value, [Reachability(f"y == {value}")], arithmetic, plain=plain)
    assert (model.predict(ROWS) == value).all()


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "others",
    [[], [Reachability("z >= -0.1"), Monotonicity("z", increasing=["a"])]],
    ids=["alone", "with a floor and an order"],
)
def test_two_outputs_are_equal_and_between_their_targets(others, plain, arithmetic):
    specs, weights = [Reachability("y == z"), *others], "signed" if others else None
    model = trained(np.c_[HINGE, HINGE + 0.2], specs, arithmetic, plain=plain, weights=weights)
    y, z = model.predict(ROWS).T
    assert (y == z).all()
    assert np.abs(y - HINGE - 0.1).mean() < 0.03


def test_equal_outputs_with_limits_of_their_own_can_be_trained_further():
    specs = [Reachability(["y == z", "z >= 0", "w <= 3"])]
    targets = np.c_[HINGE, HINGE, ROWS[:, 0]]
    first = trained(targets, specs, "float32")
    second = trained(targets, specs, "float32", start=first)
    assert np.abs(second.predict(ROWS) - targets).mean() < 0.02
