"""Monotonicity and sensitivity by slope trees, against slopes that are found by differences."""

import numpy as np
import pytest
from checker.forging import ACTIVATIONS, parts, random_graph, random_integer_network
from checker.oracle import failure
from encoders import GRID, encoded, specs_of
from nets import net
from slopes import by_trees, cube, gradients, leaning, outputs, rising

from ouroboros import Monotonicity, Range, Sensitivity, SpecSet
from ouroboros.bundles.writing import SLOPE_TREES
from ouroboros.verify import verify


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("widths", [(2, 6), (3, 8, 8), (3, 5, 5, 5), (10, 5, 5)])
def test_a_slope_is_proved_just_below_its_least_and_not_above(widths, activation, arithmetic):
    curve = activation, ACTIVATIONS[activation]
    slopes = gradients(leaning(1, widths, 0, *curve))[:, 0]
    spread = np.ptp(slopes) + 0.01
    enough, short = (leaning(1, widths, by * spread - slopes.min(), *curve) for by in (0.4, -0.01))
    assert by_trees(enough, rising(enough, 1e-4), arithmetic).proved[0] <= 1e-4
    assert by_trees(short, rising(short, 1e-4), arithmetic) is None


@pytest.mark.parametrize("seed", range(24))
def test_the_tolerance_of_a_graph_covers_its_steepest_fall(seed):
    random = np.random.default_rng(seed)
    network = random_graph(random, [3, 6, 5, 4, 1], list(ACTIVATIONS)[seed % 5])
    slopes = gradients(network)
    fall = 2 * (max(-slopes[:, 0].min(), 0) + max(slopes[:, 2].max(), 0))
    proved = []
    for tolerance in (0.98 * fall, 2.5 * fall + 0.2):
        spec = Monotonicity("y", increasing=["x0"], decreasing=["x2"], tolerance=tolerance)
        proved.append(by_trees(network, cube(network, spec)))
    assert proved[1].proved[0] >= fall * (1 - 1e-6)
    assert proved[0] is None or fall == 0


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("widths", [(3, 8, 8), (12, 6, 6), (12, 10)])
@pytest.mark.parametrize("moving", [1, 3, 12])
def test_sensitivity_is_proved_just_above_the_steepest_move_and_not_below(
    widths, moving, arithmetic
):
    network = leaning(2, widths, 0)
    within = {f"x{k}": 0.01 * (k + 1) for k in range(min(moving, widths[0]))}
    steepest = (np.abs(gradients(network)[:, : len(within)]) @ list(within.values())).max()
    for times, holds in ((1.3, True), (0.99, False)):
        specs = cube(network, Sensitivity("y", within=within, at_most=times * steepest))
        assert bool(by_trees(network, specs, arithmetic)) == holds


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_each_feature_of_an_input_gets_its_tree(seed, whole):
    network = encoded(seed, whole)
    specs = specs_of(Monotonicity("y", increasing=["debt"], decreasing=["n"], tolerance=60))
    model = by_trees(network, specs, "int" if whole else "float32")
    rows = GRID[~np.isnan(GRID[:, 1]) & (GRID[:, 0] == 1) & (GRID[:, 3] == GRID[0, 3])]
    y = model.predict(rows)[:, 0]
    ordered = (rows[:, None, 1] <= rows[:, 1]) & (rows[:, None, 2] >= rows[:, 2])
    assert 0 < (y[:, None] - y)[ordered].max() <= model.proved[0]


@pytest.mark.parametrize("seed", range(8))
def test_an_integer_network_keeps_the_tolerance_that_is_proved(seed):
    domain = {"a": Range(-9, 9, integer=True), "b": Range(-4, 4, integer=True)}
    network = random_integer_network(np.random.default_rng(seed), domain, [4, 3], shifts=seed % 2)
    found = []
    for tolerance in 4.0 ** np.arange(9):
        specs = SpecSet(domain, "y", [Monotonicity("y", increasing=["a"], tolerance=tolerance)])
        found.append(by_trees(network, specs, "int"))
    assert failure(bytes(next(filter(None, found)))) is None


def test_a_slope_of_exactly_0_needs_no_tolerance_over_the_reals():
    for step, holds in ((3, True), (np.nextafter(np.float32(3), 4), False)):
        levels_off = net(([[1, 0.3], [1, 0.3]], [2, 0.1]), ([[3, -step]], [0]))
        assert bool(by_trees(levels_off, rising(levels_off, 0))) == holds
        assert (
            verify(levels_off, rising(levels_off, 0), arithmetic="real", timeout=2).verdict
            == "proved"
        ) == holds


def test_sixteen_inputs_get_the_same_proof_on_any_number_of_threads():
    network = leaning(3, (16, 24, 24), 0.4)
    results = [verify(network, rising(network, 1e-3), threads=threads) for threads in (1, 3)]
    assert bytes(results[0].model) == bytes(results[1].model)
    nodes = parts(bytes(results[0].model))["proof.nodes"]
    assert nodes[0] == SLOPE_TREES and len(nodes) > 10_000


def test_sensitivity_to_all_of_sixteen_inputs():
    network = leaning(3, (16, 12, 12), 0)
    steepest = np.abs(gradients(network)).sum(axis=1).max() / 100
    within = dict.fromkeys(
        cube(network, Sensitivity("y", within={"x0": 1}, at_most=1)).inputs, 0.01
    )
    for times, verdict in ((1.5, "proved"), (0.8, "violated")):
        specs = cube(network, Sensitivity("y", within=within, at_most=times * steepest))
        assert verify(network, specs, timeout=60).verdict == verdict


def test_a_fall_in_one_corner_of_sixteen_inputs_is_found():
    corner = net(([[1] + [0] * 15, [1] * 16], [1, -15.5]), ([[1, -2]], [0]))
    found = verify(corner, rising(corner, 0.01), timeout=60).counterexample
    first, second = found.inputs
    assert first[0] < second[0] and (first[1:] == second[1:]).all()
    assert -np.diff(outputs(corner, found.inputs))[0] > 0.01


def zigzag(slopes):
    """Over x0 from -1 to 1, in equal steps."""
    bends = np.linspace(-1, 1, len(slopes), endpoint=False)
    return net((np.ones((len(slopes), 1)), -bends), ([np.diff(slopes, prepend=0)], [0]))


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("way", ["increasing", "decreasing"])
@pytest.mark.parametrize("seed", range(6))
def test_a_rise_offsets_the_falls_around_it(seed, way, arithmetic):
    slopes = np.random.default_rng(seed).integers(-8, 9, 20) / 8
    heights = np.cumsum([0, *slopes])[:: 1 if way == "increasing" else -1] / 10
    fall = (np.maximum.accumulate(heights) - heights).max()
    network = zigzag(slopes)
    results = [
        verify(network, cube(network, spec), arithmetic=arithmetic)
        for spec in (Monotonicity("y", **{way: ["x0"]}, tolerance=t * fall) for t in (1.02, 0.99))
    ]
    assert fall * (1 - 1e-6) <= results[0].model.proved[0] <= 1.02 * fall
    assert parts(bytes(results[0].model))["proof.methods"].tolist() == [0]
    assert results[1].verdict == "violated"
