"""The public losses, and the counterexamples that feed them."""

import numpy as np
import pytest
import torch
from nets import net
from torch import nn
from torch.nn import functional

from ouroboros import InputError, Layer, Monotonicity, Network, Probability, Reachability, SpecSet
from ouroboros.train import BoundLoss, SpecLoss
from ouroboros.train.chains import chain_of
from ouroboros.train.draft import Scaling
from ouroboros.train.relaxed import least_values
from ouroboros.train.torch_graph import nodes_of
from ouroboros.train.units import Units
from ouroboros.verify import verify

SQUARE = {"a": (0, 1), "b": (2, 4)}
POINTS = torch.rand(20_000, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([1, 2])
POINTS += torch.tensor([0, 2])
CURVES = [
    nn.ReLU(),
    nn.LeakyReLU(0.1),
    nn.Hardtanh(-0.2, 0.3),
    nn.Sigmoid(),
    nn.Tanh(),
    nn.GELU(),
    nn.ELU(0.5),
]


def on_square(*specs):
    return SpecSet(SQUARE, ["y"], specs)


class Own(nn.Module):
    def __init__(self, curve):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.curve, self.last = nn.Linear(2, 8), curve, nn.Linear(8, 1)
        self.register_buffer("mean", torch.tensor([0.5, 3]))

    def forward(self, x):
        return 1 - functional.leaky_relu(
            self.last(self.curve(self.first((x - self.mean) * 2))), 0.5
        )


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: type(curve).__name__)
def test_the_bound_loss_is_above_the_truth_and_exact_at_a_point(curve):
    module = Own(curve)
    most = module(POINTS).max().item()
    loss = BoundLoss(on_square(Reachability(f"y <= {most - 0.1}")), margin=0)(module)
    assert np.log1p(0.1) <= loss.item() < 1
    loss.backward()
    assert all(each.grad.abs().sum() > 0 for each in module.parameters())
    assert BoundLoss(on_square(Reachability(f"y <= {most + 2}")))(module) == 0
    at_a_point = Reachability("y <= -1", when={"a": (0.25, 0.25), "b": (3, 3)})
    truth = np.log1p(module(torch.tensor([[0.25, 3]])).item() + 1)
    for kind in (BoundLoss, SpecLoss):
        assert kind(on_square(at_a_point), margin=0)(module).item() == pytest.approx(
            truth, abs=1e-3
        )


def test_bounds_pass_through_skip_connections():
    random = np.random.default_rng(0)
    shapes = [(4, 2, "relu", []), (3, 4, "sigmoid", []), (1, 7, "tanh", [(0, 1), (3, 6)])]
    network = Network(
        Layer(random.normal(size=(n, m)), random.normal(size=n), curve, sources=sources)
        for n, m, curve, sources in shapes
    )
    units = Units(on_square(Reachability("y <= 0")), Scaling(*np.array([[0.0], [1], [0], [1]])))
    layers = chain_of(nodes_of(network), units, torch.zeros(2))
    middles, rows = (
        torch.randn(50, 2, generator=torch.Generator().manual_seed(0)),
        torch.ones(50, 1, 1),
    )
    exact = least_values(layers, middles, 0 * middles, rows)
    assert np.allclose(exact, network(middles), atol=2e-3)
    least = least_values(layers, middles, 0 * middles + 0.3, rows).numpy()
    assert all(
        (least <= network(middles.numpy() + random.uniform(-0.3, 0.3, 2)) + 1e-4).all()
        for _ in range(50)
    )


def test_the_spec_loss_takes_any_function_and_every_kind_of_spec():
    def rising(x):
        return x[:, 0] * x[:, 1]

    holds = [Monotonicity("y", increasing="a"), Probability("y <= 3", at_least=0.5)]
    fails = [Monotonicity("y", decreasing="a"), Probability("y <= 1", at_least=0.9)]
    assert SpecLoss(on_square(*holds, Reachability("y <= 4.5")))(rising) == 0
    assert all(SpecLoss(on_square(each))(rising) > 0 for each in fails)
    assert SpecLoss(on_square(*fails))(Own(nn.GELU()).double()).dtype == torch.float64


def test_the_spec_loss_learns_of_a_needle_from_verify():
    spike = net(([[1e6, 0]] * 3, [-3e5 + 1, -3e5, -3e5 - 1]), ([[9, -18, 9]], [0]))
    specs = on_square(Reachability("y <= 5"))
    loss, asked = SpecLoss(specs), []

    def module(rows):
        asked.append(torch.tensor(spike(rows.numpy())))
        return asked[-1]

    assert loss(module) == 0
    loss.update(verify(spike, specs, counterexamples=256))
    assert loss(module) > 0 and asked[-1].max() > 5


def test_refusals():
    class Skip(Own):
        def forward(self, x):
            return self.last(self.first(x)) + x[:, :1]

    specs = on_square(Reachability("y <= 0"))
    for module, words in [(Own(nn.Softmax(1)), "step 'Softmax'"), (Skip(None), "no rule")]:
        with pytest.raises(InputError, match=words):
            BoundLoss(specs)(module)
    for kind in (SpecLoss, BoundLoss):
        with pytest.raises(InputError, match="output"):
            kind(specs)(nn.Linear(2, 3))
        with pytest.raises(InputError, match="other specs"):
            kind(specs).update(verify(net(([[1]], [0])), SpecSet({"a": (0, 1)}, "y", specs.specs)))
    with pytest.raises(InputError, match="counterexamples must be"):
        verify(net(([[1, 1]], [0])), specs, counterexamples=0)


def test_many_counterexamples_of_every_spec():
    specs = on_square(
        Reachability("y <= 2", when={"a": (0.5, 1)}),
        Monotonicity("y", increasing="a", tolerance=0.1),
        Probability("y <= 2", at_least=0.9),
        Reachability("y <= 5"),
    )
    result = verify(net(([[-1, 1]], [0])), specs, counterexamples=100)
    points, pairs, failing = (
        np.array([each.inputs for each in finding.counterexamples])
        for finding in result.findings[:3]
    )
    assert len(result.counterexamples) == 300 and result.findings[3].verdict != "violated"
    for found in (points, pairs, failing):
        assert len(np.unique(found, axis=0)) == 100
        assert ((found >= [0, 2]) & (found <= [1, 4])).all() and np.ptp(found[:, 0, 1]) > 0.5
    assert (points[:, 0] @ [-1, 1] > 2).all() and (points[:, 0, 0] >= 0.5).all()
    assert (failing[:, 0] @ [-1, 1] > 2).all()
    assert (np.diff(pairs, axis=1)[:, 0] @ [1, 0] > 0.1).all() and not np.diff(pairs[:, :, 1]).any()
