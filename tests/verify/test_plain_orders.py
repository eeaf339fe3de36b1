"""A tolerance of 0 past dead neurons, and a share of 1 beside empty bins."""

import numpy as np
import pytest
import torch
from checker.forging import claimed, integer_network
from checker.oracle import failure
from nets import identity, net

from ouroboros import (
    Histogram,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Rejected,
    Sensitivity,
    SpecSet,
    load,
    save_network,
)
from ouroboros.bundles.writing import BY_SIGNS_ON_TREE, LEAF, SKIPPED_LEAF
from ouroboros.verify import verify

both = pytest.mark.parametrize("arithmetic", ["float32", "real"])
SQUARE = {"a": (0, 1), "b": (0, 1)}
EXACTLY = Monotonicity("y", increasing=["a"], tolerance=0)


def less_a_neuron(weights, bias):
    return net(([[0.7, 0.2], weights], [0.1, bias]), ([[1.3, -5]], [0]))


def behind_a_peak(top):
    """Its last neuron is relu(a / 8 + min(b, 1 - b) + top - 0.625), which lines leave open."""
    first = [[1, 0], [0, 1], [0, 1], [0, 1]], [0, -0.5, 0, -0.5]
    second = [[1, 0, 0, 0], [0.125, 1, 1, -3]], [0, top - 0.625]
    return net(first, second, ([[1, -20]], [0]))


DEAD = {
    "far from its bend": less_a_neuron([1, 1], -3),
    "up to its bend": less_a_neuron([1, 1], -2),
    "behind other neurons": behind_a_peak(-0.01),
    "held at a ceiling": Network(
        [Layer([[1, 0], [1, 1]], [0, 7], "clip", (0, 6)), Layer([[1, -2]], [0])]
    ),
}


@both
@pytest.mark.parametrize("case", DEAD)
def test_a_wrong_sign_behind_a_dead_neuron_costs_no_tolerance(case, arithmetic, tmp_path):
    save_network(DEAD[case], tmp_path / "model.onnx", "onnx")
    for model in (DEAD[case], tmp_path / "model.onnx"):
        result = verify(model, SpecSet(SQUARE, "y", [EXACTLY]), arithmetic=arithmetic)
        assert result.model.proved == (0,)


@pytest.mark.parametrize("network", [less_a_neuron([1, 1], -1.9999), behind_a_peak(0.01)])
def test_a_neuron_that_is_barely_alive_counts(network):
    specs = SpecSet(SQUARE, "y", [EXACTLY])
    assert verify(network, specs).verdict == "violated"
    for nodes, cuts in (([LEAF], []), ([1, LEAF, LEAF], [0.5]), ([0, LEAF, LEAF], [0.5])):
        with pytest.raises(Rejected, match="signs of the weights"):
            load(claimed(network, specs, nodes, cuts, method=BY_SIGNS_ON_TREE))
    with pytest.raises(Rejected, match="skipped"):
        load(claimed(network, specs, [0, LEAF, SKIPPED_LEAF], [0.5], method=BY_SIGNS_ON_TREE))


def test_a_neuron_must_have_the_same_value_on_every_leaf():
    step = Network([Layer([[4]], [-2], "clip", (0, 1)), Layer([[-1]], [0])])
    specs = SpecSet(
        {"a": Range(0, 1, integer=True)}, "y", [Sensitivity("y", within={"a": 1}, at_most=0)]
    )
    with pytest.raises(Rejected, match="signs of the weights"):
        load(claimed(step, specs, [0, LEAF, LEAF], [0], method=BY_SIGNS_ON_TREE))


def test_a_neuron_may_be_dead_in_the_boxes_of_a_spec_only():
    network = less_a_neuron([1, 1], -1.5)
    boxes = [{"a": (0, 0.4)}, {"b": (0, 0.4)}]
    spec = Monotonicity("y", increasing=["a"], tolerance=0, when=boxes)
    assert verify(network, SpecSet(SQUARE, "y", [spec])).model.proved == (0,)
    assert verify(network, SpecSet(SQUARE, "y", [EXACTLY])).verdict == "violated"


def test_an_input_that_only_a_dead_neuron_reads_has_no_effect():
    network = net(([[1, 0], [1, 1]], [0, -3]), ([[1, -5]], [0]))
    spec = Sensitivity("y", within={"b": "any"}, at_most=0)
    assert verify(network, SpecSet(SQUARE, "y", [spec])).model.proved == (0,)


def test_a_dead_neuron_of_an_integer_network():
    domain = dict.fromkeys("ab", Range(0, 9, integer=True))
    network = integer_network(domain, [([[3, 1], [1, 1]], [0, -30], 1), ([[5, -7]], [0], 2)])
    model = verify(network, SpecSet(domain, "y", [EXACTLY])).model
    assert model.proved == (0,) and failure(bytes(model)) is None


def always(network, domain, then, edges, weights, arithmetic="float32"):
    spec = Probability(then, at_least=1, histograms=[Histogram(edges, weights)])
    return verify(network, SpecSet(domain, "y", [spec]), arithmetic=arithmetic, timeout=30)


@both
@pytest.mark.parametrize("edge", [0.1, 0.3, 0.5, 0.7])  # The nearest double is on either side.
def test_an_empty_bin_may_fail(edge, arithmetic):
    bins = {"x": (0, 1)}, {"x": [0, edge, 1]}
    for then, weights in ((f"y <= {edge + 0.001}", [1, 0]), (f"y >= {edge - 0.001}", [0, 3])):
        assert always(identity(), bins[0], then, bins[1], weights, arithmetic).model.proved == (1,)
    short = always(identity(), bins[0], f"y <= {edge - 0.001}", bins[1], [1, 0], arithmetic)
    assert short.verdict == "violated"


@both
def test_a_claim_may_end_where_an_empty_bin_starts(arithmetic):
    found = always(identity(), {"x": (0, 1)}, "y <= 0.5", {"x": [0, 0.5, 1]}, [1, 0], arithmetic)
    assert found.model.proved == (1,)


@both
def test_empty_cells_on_both_sides_of_an_edge(arithmetic):
    apart = net(([[1, -1], [-1, 1]], [0, 0]), ([[1, 1]], [0]))
    edges = dict.fromkeys("ab", (0, 0.3, 0.7, 1))
    assert always(apart, SQUARE, "y <= 0.41", edges, np.eye(3), arithmetic).model.proved == (1,)
    one_more = np.eye(3) + np.eye(3, k=2) * 1e-3
    assert always(apart, SQUARE, "y <= 0.41", edges, one_more, arithmetic).verdict == "violated"


def test_an_empty_bin_of_whole_numbers():
    domain, edges = {"n": Range(0, 9, integer=True)}, {"n": [0, 3, 6, 9]}
    peak = net(([[1], [1]], [0, -4]), ([[1, -2]], [0]))
    assert failure(bytes(always(peak, domain, "y < 2.5", edges, [1, 0, 1]).model)) is None
    assert always(peak, domain, "y < 1.5", edges, [1, 0, 1]).verdict == "violated"


@pytest.mark.parametrize(
    "spec",
    [
        Monotonicity("y", increasing="x", tolerance=0.001),
        Sensitivity("y", within={"x": 1}, at_most=0.001),
    ],
)
def test_a_clip_that_is_flat_only_in_the_copy_ends_no_path(spec):
    first, last = (torch.nn.Linear(1, 1, bias=False, dtype=torch.float64) for _ in range(2))
    with torch.no_grad():
        first.weight[0], last.weight[0] = 1, -(2.0**30)
    module = torch.nn.Sequential(first, torch.nn.Hardtanh(0.1, 1), last)
    ends = module(torch.tensor([[0], [0.100000001]], dtype=torch.float64))
    assert ends[0] - ends[1] > 1
    specs = SpecSet({"x": (0, 0.100000001)}, "y", [spec])
    assert verify(module, specs, arithmetic="real", timeout=0.5).verdict != "proved"
