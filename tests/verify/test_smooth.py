"""Sigmoid and tanh networks: import, verification and training."""

import itertools
import math

import numpy as np
import pytest
import torch
from checker.forging import random_network
from checker.oracle import failure
from torch import nn

from ouroboros import (
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Reachability,
    SpecSet,
    Task,
    load,
    load_network,
    save_network,
)
from ouroboros.train import train
from ouroboros.verify import verify

SMOOTH = ["sigmoid", "tanh"]
SQUARE = {"a": (-1, 1), "b": (-1, 1)}


def test_torch_and_onnx_agree(tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(
        *(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 5), nn.ReLU(), nn.Sigmoid()),
        *(nn.Linear(5, 2), nn.Sigmoid()),
    )
    network, rows = load_network(module), 9 * torch.randn(200, 3)
    assert [each.activation for each in network.layers] == ["tanh", "relu", "sigmoid", "sigmoid"]
    np.testing.assert_allclose(network(rows), module(rows).detach(), atol=1e-6)
    save_network(network, tmp_path / "n.onnx", "onnx")
    assert load_network(tmp_path / "n.onnx")(rows).tobytes() == network(rows).tobytes()


@pytest.mark.parametrize("engine", ["inputs", "neurons", "polyzono"])
@pytest.mark.parametrize("activation", SMOOTH)
@pytest.mark.parametrize("seed", range(3))
def test_verdicts_agree_with_a_fine_grid(engine, activation, seed):
    network = random_network(np.random.default_rng(seed), [2, 12, 12, 1], activation)
    y = network(list(itertools.product(np.linspace(-1, 1, 201), repeat=2))).astype(float)
    room = (1 if engine == "polyzono" else 0.002) * np.ptp(y)
    for bound, verdict in ((y.max() + room, "proved"), (y.max() - 0.002 * np.ptp(y), "violated")):
        specs = SpecSet(SQUARE, "y", [Reachability(f"y <= {bound:.8f}")])
        result = verify(network, specs, engine=engine, timeout=20)
        assert result.verdict == verdict
        if verdict == "violated":
            assert network(result.counterexample.inputs)[0, 0] > bound
        elif engine != "polyzono":
            assert result.certified


def test_a_witness_over_the_reals_is_confirmed_beyond_doubles():
    network, value = Network([Layer([[1]], [0], "tanh")]), "0.7615941559557648881194582826047935904"
    assert math.tanh(1) == float(value)

    def verdict(claim):
        specs = SpecSet({"x": (1, 1)}, "y", [Reachability(claim)])
        return verify(network, specs, arithmetic="real", timeout=5).verdict

    assert verdict(f"y <= {value[:25]}") == "violated"
    assert verdict(f"y >= {value[:25]}") == "unknown"


def test_onnx_runtime_is_refused_for_them():
    model = verify(
        Network([Layer([[1]], [0], "tanh")]), SpecSet({"x": (0, 1)}, "y", [Reachability("y < 2")])
    ).model
    with pytest.raises(InputError, match="no error bound"):
        load(bytes(model), backend="onnxruntime-cpu")


def task(activation, specs, **settings):
    """The data dips, against the specs."""
    rows = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    y = rows[:, 0] + 0.3 * np.sin(5 * rows[:, 0]) + 0.5 * rows[:, 1] ** 2
    specs = SpecSet(SQUARE, "y", specs)
    return Task(
        specs, np.c_[rows, y], "y", hidden=(12, 12), activation=activation, steps=600, **settings
    )


@pytest.mark.parametrize("activation", SMOOTH)
def test_training_under_all_three_kinds_of_spec(activation):
    specs = [Monotonicity("y", increasing="a"), Reachability("y <= 1.1")]
    result = train(task(activation, [*specs, Probability("y >= -0.5", at_least=0.95)]), timeout=60)
    assert result.verdict == "proved" and result.progress.round > 1
    assert [each.activation for each in result.network.layers] == [activation] * 2 + ["linear"]
    assert result.progress.quality["rmse"] < 0.2
    assert failure(bytes(verify(result.model, SpecSet(SQUARE, "y", specs)).model)) is None
    assert (
        result.model.predict(np.random.default_rng(1).uniform(-1, 1, (9999, 2))) >= -0.5
    ).mean() > 0.945


@pytest.mark.parametrize("activation", SMOOTH)
def test_signed_weights_need_no_tolerance(activation):
    given = task(activation, [Monotonicity("y", increasing="a", tolerance=0)], weights="signed")
    model = train(given).model
    line = np.c_[np.linspace(0.3, 0.3001, 5000), np.zeros(5000)]
    assert model.proved == (0,) and (np.diff(model.predict(line)[:, 0]) >= 0).all()
    with pytest.raises(InputError, match=f"integer arithmetic has no {activation}"):
        train(given, arithmetic="int")
