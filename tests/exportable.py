"""A proved model of each kind that exported C has code for, with rows and the runtime's answers."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import encoders
import numpy as np
from binary_nets import binary_net
from checker.forging import integer_network, linear, proved, random_graph, random_network
from graph import test_nodes

from ouroboros import InputError, Layer, Network, Range, Reachability, SpecSet, load
from ouroboros.graph.encoder import fixed_point

INPUTS = {"x": (-2.1, 3.3), "n": Range(-5, 9, integer=True), "z": (0.1, 0.7)}
UNTOUCHED = 77


@dataclass(frozen=True)
class Sample:
    model: object
    given: np.ndarray  # As exported C takes the rows.
    accepted: list[bool]
    outputs: np.ndarray  # UNTOUCHED for a row that is refused.


def sample_of(network, rows, inputs=INPUTS, when=(), **options):
    names = [f"y{k}" for k in range(network.widths[-1])]
    specs = SpecSet(inputs, names, [Reachability("y0 < 1e15", when=when or {})], **options)
    model = load(proved(network, specs, None))
    accepted, outputs = [], np.full((len(rows), len(names)), float(UNTOUCHED))
    for k, row in enumerate(rows):
        try:
            outputs[k] = model.predict([row])
            accepted.append(True)
        except InputError:
            accepted.append(False)
    assert sum(accepted) > len(rows) / 8
    if model.arithmetic == "int":
        given = fixed_point(np.nan_to_num(rows), network.input_bits)
        given[np.isnan(rows)] = -(2**63)
        outputs[accepted] *= 2.0**network.output_bits
        return Sample(model, given, accepted, outputs.astype(np.int64))
    given = np.array(rows, np.float64 if network.encoder else np.float32)
    return Sample(model, given, accepted, outputs.astype(np.float32))


def rows_of(random, count=40):
    """The first is outside the domain."""
    rows = random.uniform([-2, -5, 0.2], [3, 9, 0.6], (count, 3)).astype(np.float32).astype(float)
    rows[:, 1] = rows[:, 1].round()
    rows[0, 0] = 4
    return rows


def chain(random):
    return sample_of(random_network(random, [3, 32, 33, 5, 200, 2]), rows_of(random))


def curves(random):
    """The curves are side by side, and each is an output, so that no error can fade."""
    every = [("leaky-relu", [0.1]), ("clip", [-1, 2]), ("elu", [1]), ("exp", [0]), ("log", [])]
    every += [(name, []) for name in ("sigmoid", "tanh", "gelu", "gelu-tanh", "silu", "softplus")]
    every += [("power", [power]) for power in (0.5, -0.5, 3)]
    nodes = []
    for name, parameters in every:
        positive = name in ("log", "power")
        weight, bias = random.uniform(-0.3, 0.3, (2, 3)), random.uniform(size=2) + 5 * positive
        nodes.append(Layer(weight, bias, name, parameters, sources=[(0, 3)]))
    width = 2 * len(nodes)
    last = Layer(np.eye(width), np.zeros(width), sources=[(3, width)])
    return sample_of(Network([*nodes, last], np.zeros(3)), rows_of(random))


def graph(random):
    return sample_of(random_graph(random, [3, 40, 3, 20, 33, 2]), rows_of(random))


def nodes(_):
    """The seed gives it a node of every kind."""
    return sample_of(test_nodes.random_nodes(111, 20), test_nodes.GRID, test_nodes.INPUTS)


def binary(random):
    return sample_of(binary_net(random, [3, 70, 128, 9, 3], whole=True), rows_of(random))


def union(random):
    boxes = [{"x": (-2, 0)}, {"x": (1, 3), "n": (0, 9)}]
    network = random_network(random, [3, 8, 1])
    return sample_of(network, rows_of(random), when=boxes, only_in_boxes=True)


def ties(_):
    """Products a hair to either side of a tie, where rounding twice goes wrong; and subnormals."""
    addends = np.outer([1, -1], 1 + np.arange(8) * 2.0**-23).ravel()
    rows = [[c, sign * 2.0**-24 * (1 - 2.0**-23)] for c in addends for sign in (1, -1)]
    rows = np.float32([*rows, [0, 1e-45], [1e-38, -1e-38], [-0.0, -0.0], [np.nan, 0]])
    return sample_of(linear([[1, 1 + 2.0**-23]] * 5), rows, {"c": (-1e9, 1e9), "a": (-1, 1)})


def encoded(_, whole=False):
    network = encoders.encoded(3, whole)
    return sample_of(network, encoders.GRID[::163], encoders.INPUTS, assume="debt <= n")


def integer_encoded(random):
    return encoded(random, whole=True)


def integer(random, hidden=(32, 31), rows=40):
    """Its sums pass 32 bits, and by default its weights are twice the RAM of an ATmega328P."""
    layers = [
        (random.integers(-(2**20), 2**20, (b, a)), random.integers(-999, 999, b) << 24, shift)
        for a, b in pairwise([3, *hidden, 3])
        for shift in [18 + a.bit_length()]
    ]
    form = {"bits": [16, 0, 16], "shifts": [1, 0, 2], "centre": [5, -2, 400], "output_bits": 3}
    return sample_of(integer_network(INPUTS, layers, **form), rows_of(random, rows))


_MAKERS = [chain, curves, graph, nodes, binary, union, ties, encoded, integer_encoded, integer]


@cache
def samples():
    return {f"m_{make.__name__}": make(np.random.default_rng(0)) for make in _MAKERS}
