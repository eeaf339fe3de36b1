"""Slope trees: each reason to reject one, and that no hints make a bound wrong."""

import numpy as np
import pytest
from checker.forging import (
    ACTIVATIONS,
    HINTED_LEAF,
    REFRESH,
    SPLIT_NEURON,
    TIGHTEN,
    claimed,
    integer_network,
    parts,
    random_graph,
)
from nets import net
from slopes import by_trees, cube, gradients, leaning, rising

from ouroboros import Range, Rejected, Sensitivity, SpecSet, load
from ouroboros.bundles.writing import LEAF, SKIPPED_LEAF, SLOPE_TREES

SPLIT_MOVE = -17
ON_SUM, ON_RATE, WEIGHT, CENTRE = range(4)
START = [SLOPE_TREES, LEAF]
PEAK = net(([[1], [1]], [2, 0]), ([[1, 0], [0, 1]], [0, -0.5]), ([[1, -3]], [0]))
EXCEEDS, UNBOUNDED = "exceed the stated tolerance", "a slope has no bound"


def word(neuron, kind, number):
    bits = neuron << 18 | kind << 16 | int(np.float32(number).view(np.uint32)) >> 16
    return int(np.uint32(bits).view(np.int32))


def leaf(*hints, node=0):
    return [HINTED_LEAF, node, len(hints), *(word(*each) for each in hints)]


def tolerance_by(network, specs, nodes, cuts=()):
    """What the checker finds; or infinity, if it rejects the proof."""
    try:
        return load(
            claimed(network, specs, nodes, cuts, arithmetic="real"), allow_real=True
        ).proved[0]
    except Rejected:
        return np.inf


MALFORMED = {
    "no tree": ([], [], "cut short"),
    "a skipped leaf": ([SKIPPED_LEAF], [], "names no input"),
    "a cut outside the box": ([0, LEAF, LEAF], [1], "outside its box"),
    "a split of no neuron": ([SPLIT_NEURON, 5, LEAF, LEAF], [0], "names no neuron"),
    "an infinite cut": ([SPLIT_NEURON, 0, LEAF, LEAF], [np.inf], "outside its box"),
    "a move of no input": ([SPLIT_MOVE, 1, LEAF, LEAF], [], "names no input"),
    "squares of no node": (leaf(node=3), [], "names no node"),
    "a hint for no neuron": (leaf((5, ON_SUM, 1)), [], "names no neuron"),
    "too many hints": (leaf(*[(0, ON_SUM, 1)] * 21), [], "more hints"),
    "an infinite hint": (leaf((1, ON_RATE, np.inf)), [], "not finite"),
    "a negative weight": (leaf((1, WEIGHT, -1)), [], "is negative"),
    "an uncovered square": (leaf((1, WEIGHT, 1), (3, WEIGHT, 1), node=1), [], UNBOUNDED),
    "a square in a range": ([TIGHTEN, 2, 1, word(0, WEIGHT, 1), LEAF], [0], "no squares"),
    "a range of no neuron": ([TIGHTEN, 10, 0, LEAF], [0], "names no neuron"),
    "a high end that is too low": ([TIGHTEN, 3, 0, LEAF], [0.99], "cut off is empty"),
    "a low end that is too high": ([TIGHTEN, 2, 0, LEAF], [-0.99], "cut off is empty"),
    "one good side": ([SPLIT_NEURON, 3, LEAF, LEAF], [0], EXCEEDS),
    "a sibling's split": ([SPLIT_NEURON, 3, REFRESH, LEAF, *leaf()], [0], EXCEEDS),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_tree(checker, case):
    nodes, cuts, reason = MALFORMED[case]
    checker.rejects(claimed(PEAK, rising(PEAK, 3.9), START + nodes, cuts), "proof", reason)


def test_the_same_tree_proves_what_is_true(checker):
    nodes = [*START, SPLIT_NEURON, 3, LEAF, *leaf((1, ON_RATE, -3))]
    checker.accepts(claimed(PEAK, rising(PEAK, 6.1), nodes, [0]))
    assert (
        tolerance_by(PEAK, rising(PEAK, 9), [*START, LEAF]) == 4
    )  # A slope of -2, for a width of 2.


def test_a_move_both_ways_needs_slope_trees_and_real_inputs(checker):
    steady = Sensitivity("y", within={"x0": 1}, at_most=99)
    checker.rejects(claimed(PEAK, cube(PEAK, steady)), "proof", "move one way")
    specs = SpecSet({"x0": Range(0, 9, integer=True)}, "y", [steady])
    whole = integer_network(specs.inputs, [([[1]], [0], 0)])
    checker.rejects(
        claimed(whole, specs, [*START, LEAF], arithmetic="int"), "proof", "move one way"
    )


def test_converting_an_input_adds_to_its_move(checker):
    """Two numbers 1e-9 apart may be 2^-14 apart as float32."""
    centred = net(([[1]], [0]), centre=[1000.5])
    for at_most, judge in ((5e-5, checker.rejects), (1e-3, checker.accepts)):
        spec = Sensitivity("y", within={"x": 1e-9}, at_most=at_most)
        file = claimed(centred, SpecSet({"x": (1000, 1001)}, "y", [spec]), [*START, LEAF])
        judge(file, *["proof", EXCEEDS] * (at_most < 1e-4))


def random_tree(random, network, depth, cuts):
    neurons, inputs = sum(network.widths[1:]), network.widths[0]
    if depth and random.random() < 0.8:
        step = [SPLIT_MOVE, random.integers(inputs)]
        if random.random() < 0.8:
            step = [SPLIT_NEURON, random.integers(neurons)]
            cuts.append(random.choice([0, random.normal()]))
        sides = [random_tree(random, network, depth - 1, cuts) for _ in range(2)]
        return [REFRESH] * random.integers(2) + step + sides[0] + sides[1]
    hints = [
        (random.integers(neurons), kind, abs(number) if kind == WEIGHT else number)
        for kind, number in zip(random.integers(4, size=6), random.normal(size=6) / 20, strict=True)
    ]
    return leaf(*hints[: random.integers(7)], node=random.integers(len(network.nodes)))


@pytest.mark.parametrize("seed", range(20))
def test_no_tree_proves_less_than_the_steepest_fall(seed):
    random = np.random.default_rng(seed)
    network = random_graph(random, [2, 3, 3, 1], list(ACTIVATIONS)[seed % 5])
    slopes = gradients(network, 4000)
    steady = Sensitivity("y", within={"x0": 0.5, "x1": 0.25}, at_most=1000)
    for specs, steepest in [
        (rising(network, 1000), -2 * slopes[:, 0].min()),
        (cube(network, steady), (np.abs(slopes) @ [0.5, 0.25]).max()),
    ]:
        found = []
        for _ in range(25):
            cuts = []
            nodes = START + random_tree(random, network, 3, cuts)
            found.append(tolerance_by(network, specs, nodes, cuts))
        assert steepest - 1e-6 <= min(found) < np.inf


@pytest.mark.parametrize("activation", ["relu", "leaky-relu", "tanh"])
@pytest.mark.parametrize("kinds", [(WEIGHT,), (CENTRE, ON_RATE), (ON_SUM, ON_RATE, WEIGHT, CENTRE)])
def test_hints_that_are_tuned_against_the_checker_stay_sound(activation, kinds):
    """A random descent on what the checker finds, which would run away through any gap."""
    random, network = (
        np.random.default_rng(0),
        leaning(4, (2, 3, 3), -1, activation, ACTIVATIONS[activation]),
    )
    specs, steepest = rising(network, 1000), -2 * gradients(network)[:, 0].min()
    hints = {(n, WEIGHT): 1.0 if n < 3 else 0.05 for n in range(6)}

    def found_with(given):
        own = [(*key, abs(x) if key[1] == WEIGHT else x) for key, x in given.items()]
        return tolerance_by(network, specs, START + leaf(*own, node=1))

    first = best = found_with(hints)
    for _ in range(600):
        key = random.integers(6), random.choice(kinds)
        changed = hints | {key: hints.get(key, 0) + random.normal() * 10 ** random.uniform(-2, 0.5)}
        if (found := found_with(changed)) < best:
            hints, best = changed, found
    assert steepest - 1e-6 <= best < first


@pytest.mark.parametrize("widths", [(3, 8, 8), (10, 8, 8)])
def test_a_proof_does_not_carry_over_to_a_network_that_falls(widths):
    least = gradients(leaning(5, widths, 0))[:, 0].min()
    steep, falling = (leaning(5, widths, by - least) for by in (0.15, -0.01))
    found = parts(bytes(by_trees(steep, rising(steep, 1e-3))))
    tree = found["proof.nodes"], found["proof.cuts"]
    assert tolerance_by(steep, rising(steep, 1e-3), *tree) <= 1e-3
    assert 0.02 * (1 - 1e-4) <= tolerance_by(falling, rising(falling, 1), *tree) < 1
