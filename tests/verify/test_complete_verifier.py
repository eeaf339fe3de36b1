"""Branch and bound against exact enumeration of linear regions, and against planted faults."""

from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from nets import corners, exactly, in_some_order, net, random_net

from ouroboros import Layer, Network, Reachability, SpecSet
from ouroboros.bundles.writing import BY_SHARED_TREE
from ouroboros.specs.claims import as_clauses
from ouroboros.specs.kinds import BoxTable
from ouroboros.verify import verify

ENGINES = ["inputs", "neurons"]
ACTIVATIONS = [("relu", ()), ("relu", ()), ("leaky-relu", (0.125,)), ("clip", (-0.5, 0.75))]
SPLIT_NEURON, TIGHTEN = -6, -4


def decide(network, box, claim, engine="auto", arithmetic="real", **options):
    inputs = {f"x{k}": side for k, side in enumerate(box)}
    outputs = [f"y{k}" for k in range(network.widths[-1])]
    specs = SpecSet(inputs, outputs, [Reachability(claim)])
    result = verify(network, specs, arithmetic=arithmetic, engine=engine, **options)
    assert "checker" not in result.findings[0].reason
    return result


def mixed_net(random, widths):
    """Weights in sixty-fourths keep the rationals short, and make ties common."""
    layers = []
    for k, (inputs, outputs) in enumerate(pairwise(widths), 2):
        weight, bias = (
            np.round(64 * random.normal(size=s)) / 64 for s in [(outputs, inputs), outputs]
        )
        hidden = k < len(widths) or random.random() < 0.1
        layers.append(Layer(weight, bias / 2, *(ACTIVATIONS[random.integers(4)] if hidden else ())))
    return Network(layers)


def assert_witness(network, result, box, fails):
    (point,) = result.counterexample.inputs.tolist()
    assert all(low <= x <= high for x, (low, high) in zip(point, box, strict=True))
    assert fails(exactly(network, point))


@pytest.mark.parametrize("batch", range(20))
def test_two_thousand_networks_against_exact_enumeration(batch):
    box = [(-1, 1), (-0.5, 2)]
    for seed in range(100 * batch, 100 * (batch + 1)):
        random = np.random.default_rng(seed)
        network = mixed_net(random, [2, *random.integers(2, 5, random.integers(1, 4)), 2])
        top = max(a - b for a, b in corners(network, box).values())
        engine = ENGINES[seed % 2]
        above, below = (Decimal(repr(float(top) + offset)) for offset in (1e-4, -1e-6))
        assert decide(network, box, f"y0 - y1 <= {above}", engine, threads=1).verdict == "proved", (
            seed
        )
        result = decide(network, box, f"y0 - y1 <= {below}", engine, threads=1)
        assert result.verdict == "violated", seed
        assert_witness(network, result, box, lambda y, below=below: y[0] - y[1] > below)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(20))
def test_alternatives_against_exact_enumeration(engine, seed):
    """min(y0, y1) = y0 - relu(y0 - y1) is a network too, so its greatest value is known."""
    random, box = np.random.default_rng(seed), [(-1, 1), (-1, 1)]
    network = mixed_net(random, [2, 4, 4, 2])
    least = [Layer([[1, 0], [-1, 0], [1, -1]], [0, 0, 0], "relu"), Layer([[1, -1, -1]], [0])]
    top = max(y for (y,) in corners(Network([*network.layers, *least]), box).values())
    for offset, expected in ((1e-3, "proved"), (-1e-3, "violated")):
        bound = Decimal(repr(float(top) + offset))
        result = decide(network, box, f"y0 < {bound} or y1 < {bound}", engine)
        assert result.verdict == expected
    assert_witness(network, result, box, lambda y: min(y) >= bound)


def with_spike(network, at, width):
    """Adds to the output a spike of height 4, within `width` of a point by the sum of distances."""
    first, second, last = network.layers
    inputs, hidden = len(at), len(first.bias)
    sides = np.concatenate([np.eye(inputs), -np.eye(inputs)])
    middle = np.block(
        [
            [second.weight, np.zeros((len(second.bias), 2 * inputs))],
            [np.zeros(hidden), np.full(2 * inputs, -1 / width)],
        ]
    )
    return net(
        (np.r_[first.weight, sides], np.r_[first.bias, -sides @ at]),
        (middle, np.r_[second.bias, 1]),
        (np.c_[last.weight, 4], last.bias),
    )


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize(
    ("inputs", "engine"), [(1, "inputs"), (3, "inputs"), (3, "neurons"), (14, "auto")]
)
@pytest.mark.parametrize("seed", range(6))
def test_a_planted_spike_is_never_proved_away(seed, inputs, engine, arithmetic):
    random, box = np.random.default_rng(seed), [(0, 1)] * inputs
    smooth = Network(random_net(random, [inputs, 6, 6, 1], scale=0.2).layers)
    at = random.integers(1, 2**12, inputs) / 2**12
    claim = f"y0 <= {float(smooth([at])[0, 0]) + 2}"
    assert decide(smooth, box, claim, engine, arithmetic).verdict == "proved"
    spiked = with_spike(smooth, at, 2.0**-14)
    result = decide(spiked, box, claim, engine, arithmetic, timeout=60 if inputs <= 3 else 0.3)
    assert result.verdict == "violated" or (inputs > 3 and result.verdict == "unknown")
    if result.counterexample:
        assert np.abs(result.counterexample.inputs[0] - at).sum() < 2.0**-14


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(25))
def test_a_planted_rounding_fault_is_never_proved_away(seed, engine):
    """A large offset goes in and comes out again, and takes the low bits of the signal with it."""
    random, box = np.random.default_rng(seed), [(0, 1), (0, 1)]
    first, last = mixed_net(random, [2, 4, 1]).layers
    offset = 2.0 ** random.integers(16, 23)
    lifted = Layer(np.r_[last.weight, last.weight * 0], [offset, offset], "relu")
    network = Network([first, lifted, Layer([[1, -1]], [0])])
    tops = {point: y for point, (y,) in corners(network, box).items()}
    near_top = np.clip(
        np.array(max(tops, key=tops.get), float) + random.normal(0, 1e-3, (200, 2)), 0, 1
    )
    seen = Decimal(float(network(near_top).max()))
    (found,) = decide(network, box, f"y0 < {seen}", engine, "float32").findings
    assert found.verdict == "violated" or "too close to call" in found.reason
    if seen > max(tops.values()) + Fraction(1, 100):
        assert decide(network, box, f"y0 < {seen}", engine).verdict == "proved"


def hard_case(seed):
    """Twenty inputs, and a claim that holds but that the bounds at the root do not prove."""
    random, box = np.random.default_rng(seed), [(-1, 1)] * 20
    network = random_net(random, [20, 12, 12, 12, 1], scale=1.5)
    bound = float(network(random.choice([-1.0, 1.0], (2000, 20))).max())
    while (
        result := decide(network, box, f"y0 <= {bound + 0.02}", "auto", "float32")
    ).counterexample:
        bound = result.counterexample.outputs[0, 0]
    return network, box, bound + 0.02, result


@pytest.mark.parametrize("seed", range(4))
def test_neuron_splits_give_the_same_certificate_on_any_number_of_threads(seed):
    network, box, bound, result = hard_case(seed)
    assert {SPLIT_NEURON, TIGHTEN} <= set(result.findings[0].proof.nodes.tolist())
    for threads in (1, 3):
        again = decide(network, box, f"y0 <= {bound}", "auto", "float32", threads=threads)
        assert bytes(again.model) == bytes(result.model)
    random = np.random.default_rng(seed)
    assert in_some_order(network, random.choice([-1.0, 1.0], (5000, 20)), random).max() <= bound


def test_a_search_that_cannot_finish_ends_as_unknown():
    network = random_net(np.random.default_rng(0), [30, *[60] * 6, 1], scale=2)
    result = decide(network, [(-1, 1)] * 30, "y0 <= 300", timeout=0.3)
    assert (result.verdict, result.findings[0].reason) == ("unknown", "the time ran out")


@pytest.mark.parametrize("rows", [5, 500])
def test_a_table_of_boxes(rows):
    network = random_net(np.random.default_rng(1), [1, 16, 16, 1])
    starts = np.arange(rows) / 512
    values = [float(exactly(network, [x])[0]) for x in starts]
    table = [
        f"{x},{x + 1e-5},{y - 1e-3},{y + 1e-3}"
        for x, y in zip(starts.tolist(), values, strict=True)
    ]

    def result(table):
        tables = [BoxTable(as_clauses(["y > 0", "y < 0"]), table)]
        return verify(network, SpecSet({"x": (0, 1)}, "y", [], tables=tables, only_in_boxes=True))

    proved = result(table)
    assert (proved.findings[0].proof.method == BY_SHARED_TREE) == (rows == 500)
    assert len(proved.model.specs.tables[0].rows) == rows
    assert f"In each of {rows} boxes" in proved.model.describe()
    table[3] = f"{starts[3]},{starts[3] + 1e-5},{values[3] + 1e-4},{values[3] + 1e-3}"
    assert starts[3] <= result(table).counterexample.inputs[0, 0] <= starts[3] + 1e-5
