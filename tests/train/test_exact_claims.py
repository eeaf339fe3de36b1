"""Training reaches claims that leave no margin."""

import numpy as np
import pytest

from ouroboros import Reachability, SpecSet, Task
from ouroboros.train import train

ROWS = np.random.default_rng(0).uniform(0, 1, (400, 2))
HINGE = np.maximum(ROWS.sum(axis=1) - 1, 0)
CORNER = {"a": (0, 0.3), "b": (0, 0.3)}


def trained(targets, specs, arithmetic):
    names = list("yz")[: np.c_[targets].shape[1]]
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, names, specs)
    task = Task(specs, np.c_[ROWS, targets], names, hidden=[8], steps=400)
    return train(task, arithmetic=arithmetic, timeout=60).model


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
def test_an_output_is_exactly_zero_in_a_box(arithmetic):
    model = trained(np.c_[HINGE, ROWS[:, 0]], [Reachability("y == 0", when=CORNER)], arithmetic)
    assert not model.predict(ROWS * 0.3)[:, 0].any()
    assert np.abs(model.predict(ROWS) - np.c_[HINGE, ROWS[:, 0]]).mean() < 0.02


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
@pytest.mark.parametrize("value", [0, 2.5])
def test_an_output_is_a_constant(value, arithmetic):
    model = trained(0 * HINGE + value, [Reachability(f"y == {value}")], arithmetic)
    assert (model.predict(ROWS) == value).all()
