"""The strongest claim that the checker accepts, against values worked out without it."""

import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from checker.forging import claimed, linear, random_network

from ouroboros import (
    Histogram,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    SpecSet,
)
from ouroboros.bundles.writing import LEAF, SKIPPED_LEAF
from ouroboros.specs.decimals import EXACT

LEAST_NORMAL = np.float32(2**-126)


def in_float32(network, point, order, flush):
    """With separate multiplies and adds, and the terms of each sum put in `order`."""

    def kept(values):
        return np.where(flush & (abs(values) < LEAST_NORMAL), np.float32(0), values)

    values = kept(kept(np.float32(point)) - kept(network.centre))
    for layer in network.layers:
        terms = order(kept(np.column_stack([layer.bias, kept(layer.weight) * values])))
        values = terms[:, 0]
        for column in terms.T[1:]:
            values = kept(values + column)
        values = np.maximum(values, np.float32(0)) if layer.activation == "relu" else values
    return Fraction(float(values[0]))


def in_rationals(network, point):
    rational = np.vectorize(Fraction, otypes=[object])
    values = rational(point) - rational(network.centre.tolist())
    for layer in network.layers:
        values = rational(layer.weight.tolist()) @ values + rational(layer.bias.tolist())
        values = np.maximum(values, 0) if layer.activation == "relu" else values
    return values[0]


def any_order(network, point):
    orders = [np.sort, np.fliplr, lambda x: np.take_along_axis(x, np.argsort(-abs(x)), 1)]
    runs = [in_float32(network, point, order, flush) for order in orders for flush in (False, True)]
    return [*runs, Fraction(float(network([point])[0, 0]))]


def decimal(value: Fraction, up: bool) -> Decimal:
    return Decimal((math.ceil if up else math.floor)(value * 10**90)).scaleb(-90, EXACT)


def rejects_claims_that_touch(checker, network, inputs, values, **proof):
    """y is each of `values` somewhere, so it is not always below the largest or above the least."""
    for claim in (f"y < {decimal(max(values), False)}", f"y > {decimal(min(values), True)}"):
        file = claimed(network, SpecSet(inputs, "y", [Reachability(claim)]), **proof)
        checker.rejects(file, "proof", "do not prove the claim", allow_real=True)


def badly_scaled(random):
    """Layers that shrink values to around the least normal float32, or blow them up."""
    network = random_network(random, [2, *random.integers(1, 40, random.integers(3)), 1])
    size, layers = 1, []
    for layer in network.layers:
        target = 10 ** random.choice([-40, -37, -10, 0, 0, 10], 1)[0].item()
        target = min(max(target, size * 1e-42), size * 1e36)
        weight = layer.weight.astype(float) * (target / size)
        layers.append(Layer(weight, layer.bias.astype(float) * target, layer.activation))
        size = target
    return Network(layers, network.centre)


@pytest.mark.parametrize("seed", range(4))
def test_the_rounding_term_covers_any_order_and_flushing(checker, seed):
    random = np.random.default_rng(seed)
    for _ in range(25):
        network, point = badly_scaled(random), random.normal(size=2).round(3).tolist()
        inputs = {name: [x, x] for name, x in zip("uv", point, strict=True)}
        rejects_claims_that_touch(checker, network, inputs, any_order(network, point))
        exact = in_rationals(network, [str(x) for x in point])
        rejects_claims_that_touch(checker, network, inputs, [exact], arithmetic="real")


@pytest.mark.parametrize("terms", [1, 16, 4096])
def test_the_rounding_term_covers_a_sum_that_rounds_down_every_time(checker, terms):
    network = linear(np.full((1, terms), 2.0**-24), [1])
    inputs = {f"x{k}": [1, 1] for k in range(terms)}
    assert in_float32(network, [1] * terms, np.asarray, False) == 1
    rejects_claims_that_touch(checker, network, inputs, [1, 1 + Fraction(terms, 2**24)])


def test_a_tolerance_covers_rounding_at_both_points(checker):
    network, top = linear(np.full((1, 64), 2.0**-24), [1]), 1 + 2.0**-10
    down, up = (in_float32(network, [x] * 64, np.asarray, False) for x in (1, top))
    inputs = {f"x{k}": [1, top] for k in range(64)}
    specs = SpecSet(inputs, "y", [Monotonicity("y", decreasing=list(inputs))])
    assert checker.accepts(claimed(network, specs)).proved[0] >= up - down == 2**-17


def test_a_real_proof_covers_the_rounding_of_the_checker_itself(checker):
    network = linear([[2.0**60, 1, -(2.0**60)]])
    inputs = {name: [1, 1] for name in "uvw"}
    rejects_claims_that_touch(checker, network, inputs, [1], arithmetic="real")


def random_tree(random, box, whole, depth, leaf=lambda: LEAF):
    """Nodes and cuts in preorder, and the box of each leaf."""
    axis = random.integers(len(box))
    low, high = box[axis]
    if depth == 0 or low == high or random.random() < 0.1:
        return [leaf()], [], [box]
    cut = random.integers(low, high).item() if whole[axis] else random.uniform(low, high)
    nodes, cuts, leaves = [axis], [cut], []
    for side in ((low, cut), (cut + whole[axis], high)):
        part = random_tree(random, [*box[:axis], side, *box[axis + 1 :]], whole, depth - 1, leaf)
        nodes, cuts, leaves = nodes + part[0], cuts + part[1], leaves + part[2]
    return nodes, cuts, leaves


@pytest.mark.parametrize("seed", range(4))
def test_bounds_and_tolerances_over_random_trees(checker, seed):
    random = np.random.default_rng(seed)
    for _ in range(15):
        network = random_network(random, [2, *random.integers(2, 9, random.integers(1, 4)), 1])
        nodes, cuts, _ = random_tree(random, [(-2, 2)] * 2, [False] * 2, random.integers(9))
        inputs, steps = {"u": [-2, 2], "v": [-2, 2]}, np.linspace(-2, 2, 65)
        grid = network(list(itertools.product(steps, steps))).astype(float).reshape(65, 65)
        extremes = [Fraction(grid.min()), Fraction(grid.max())]
        rejects_claims_that_touch(checker, network, inputs, extremes, nodes=nodes, cuts=cuts)

        along_u = np.maximum.accumulate(grid, 0)
        along_both = np.maximum.accumulate(along_u[:, ::-1], 1)[:, ::-1]
        for falling, best_before in (((), along_u), ("v", along_both)):
            spec = Monotonicity("y", increasing="u", decreasing=falling, tolerance=1e9)
            model = checker.accepts(claimed(network, SpecSet(inputs, "y", [spec]), nodes, cuts))
            assert model.proved[0] >= (best_before - grid).max()


def overlap(side, start, end):
    return max(min(Fraction(side[1]), end) - max(Fraction(side[0]), start), 0) / (end - start)


@pytest.mark.parametrize("seed", range(4))
def test_the_share_is_that_of_the_proved_leaves(checker, seed):
    random = np.random.default_rng(seed)
    inputs = {"u": [-1, 2], "n": Range(0, 20, integer=True), "v": [0, 3], "fixed": [0.1, 0.1]}
    when, root = {"u": [-0.75, 1.5], "n": [2, 17]}, [(-0.75, 1.5), (2, 17), (0, 3)]
    u_bins = list(itertools.pairwise(map(Fraction, ["-1", "-0.8", "0.1", "0.3", "2.5"])))
    n_bins = list(itertools.pairwise(map(Fraction, [-5, 3, 4, 17, 18])))
    edges = {"u": [-1, -0.8, 0.1, 0.3, 2.5], "n": [-5, 3, 4, 17, 17]}

    def weigh(box, weights):
        u, (first, last), v = box
        return overlap(v, 0, 3) * sum(
            int(weights[i, j]) * overlap(u, *u_bins[i]) * overlap((first, last + 1), *n_bins[j])
            for i, j in np.ndindex(4, 4)
        )

    def bundle(at_least, weights, nodes, cuts):
        histograms = [Histogram(edges, weights.tolist())]
        spec = Probability("y <= 1", at_least=at_least, when=when, histograms=histograms)
        return claimed(linear(np.zeros((1, 4))), SpecSet(inputs, "y", [spec]), nodes, cuts)

    for _ in range(15):
        weights = random.choice([0, 1, 7, 1000], (4, 4))
        nodes, cuts, leaves = random_tree(
            random, root, [False, True, False], 5, lambda: random.choice([LEAF, SKIPPED_LEAF])
        )
        kept = itertools.compress(leaves, [node == LEAF for node in nodes if node < 0])
        share = sum(weigh(box, weights) for box in kept) / weigh(root, weights)
        if not 1e-9 < share < 1:
            continue
        model = checker.accepts(bundle(float(share) - 1e-12, weights, nodes, cuts))
        assert share - Fraction(1, 10**12) <= Fraction(model.proved[0]) <= share
        above = decimal(share + Fraction(1, 10**80), True)
        checker.rejects(bundle(above, weights, nodes, cuts), "proof", "the stated share")
