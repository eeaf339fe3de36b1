"""Specs that relate inputs, outputs and runs, against brute force."""

import csv
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from checker.forging import ACTIVATIONS, claimed, linear, random_network
from checker.oracle import failure
from encoders import GRID as ROWS
from encoders import INPUTS as MIXED
from encoders import encoded
from nets import corners, exactly, net, random_net
from related import KINDS, NETWORKS, network_of, specs_at

from ouroboros import (
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    Sensitivity,
    SpecSet,
    load,
    load_spec,
)
from ouroboros.verify import verify

SHARED = Path(os.environ.get("OURO_SHARED", Path(__file__).resolve().parents[3] / "shared"))
SQUARE = {"p": (0, 1), "q": (0, 1)}


def verdict(network, *specs, inputs=SQUARE, assume=(), timeout=30, **options):
    specs = SpecSet(inputs, "y", specs, assume=assume)
    return verify(network, specs, timeout=timeout, threads=1, **options)


@pytest.mark.parametrize("form", NETWORKS)
@pytest.mark.parametrize("kind", KINDS)
def test_whole_inputs_are_decided_as_brute_force_has_it(kind, form):
    network = network_of(form, np.random.default_rng([list(KINDS).index(kind), len(form)]))
    margin = 0.6 if form == "int" else 0.002
    if (kind, form) == ("order of a sum", "tanh"):  # Slopes can always be tightened some more.
        margin = 3
    result = verify(network, specs_at(kind, network, margin), threads=1, timeout=30)
    assert result.verdict == "proved", result.findings
    assert failure(bytes(result.model)) is None
    if false := specs_at(kind, network, -margin):
        assert failure(claimed(network, false, arithmetic=result.arithmetic))
        assert verify(network, false, threads=1, timeout=30).verdict == "violated"


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize("seed", range(4))
def test_a_claim_on_real_inputs_is_decided_at_the_exact_corners(seed, arithmetic):
    network = random_net(np.random.default_rng(seed), [2, 6, 5, 1])
    top = max(y - p + 2 * q for (p, q), (y,) in corners(network, [(0, 1)] * 2).items())
    for margin, expected in ((1e-3, "proved"), (-1e-3, "violated")):
        spec = Reachability(f"y <= p - 2*q + {float(top) + margin:.6f}")
        assert verdict(network, spec, arithmetic=arithmetic).verdict == expected


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_sensitivity_on_real_inputs_and_its_witness(activation):
    network = random_network(np.random.default_rng(5), [2, 8, 6, 1], activation)
    axis = np.linspace(0, 1, 401)
    y = network(np.dstack(np.meshgrid(axis, axis, indexing="ij")).reshape(-1, 2)).reshape(401, 401)
    most = max(float(np.abs(y[k:] - y[:-k]).max()) for k in range(1, 41))

    def within(share):
        return verdict(network, Sensitivity("y", within={"p": 0.1}, at_most=round(share * most, 7)))

    assert within(1.05).verdict == "proved"
    (first, second) = rows = within(0.98).counterexample.inputs
    assert abs(Fraction(first[0]) - Fraction(second[0])) <= Fraction(1, 10)
    assert first[1] == second[1] and np.ptp(network(rows)) > 0.98 * most


def test_a_witness_meets_the_assumptions_exactly():
    network = net(([[1, -3]], [0]), ([[1]], [0]))
    spec = Reachability("y <= 0.05", assume=["p + q <= 0.3", "3*q >= 0.1"])
    ((p, q),) = (map(Fraction, row) for row in verdict(network, spec).counterexample.inputs)
    assert p + q <= Fraction(3, 10) and 3 * q >= Fraction(1, 10)
    assert exactly(network, [p, q])[0] > Fraction(1, 20)


def test_a_violation_outside_the_assumptions_does_not_count():
    width = linear([[-1, 1]])
    assert verdict(width, Reachability("y >= -0.001")).verdict == "violated"
    assert verdict(width, Reachability("y >= -0.001", assume="p <= q")).verdict == "proved"
    assert verdict(width, Reachability("y >= -0.001"), assume="p <= q").verdict == "proved"
    assert (
        verdict(width, Reachability("y >= -0.001"), assume="p <= q + 0.002").verdict == "violated"
    )


def test_a_narrow_spike_is_not_proved_away():
    spike = net(([[1e4, 0]] * 3, [-4999, -5000, -5001]), ([[1, -2, 1]], [0]))
    for spec in (Sensitivity("y", within={"p": 0.01}, at_most=0.9), Reachability("y <= p + 0.4")):
        assert verdict(spike, spec).verdict == "violated"


def test_an_order_holds_across_a_part_that_is_assumed_away():
    """The output rises at every point that is assumed, but the two ends are a pair too."""
    dip = net(([[1, 0], [1, 0], [1, 0]], [0, -0.4, -0.6]), ([[0.1, -5, 5]], [0]))
    inputs = {"p": Range(0, 1, integer=True), "q": (0, 1)}
    spec = Monotonicity("y", increasing="p", tolerance=0.01, assume="p + q <= 1.5")
    assert verdict(dip, spec, inputs=inputs).verdict == "violated"


def test_a_share_is_of_the_inputs_that_are_assumed():
    def share(at_least):
        spec = Probability("y <= 0.5", at_least=at_least, assume="p <= q")
        return verdict(linear([[1, 0]]), spec).verdict

    assert (share(0.73), share(0.77)) == ("proved", "violated")


@pytest.mark.parametrize("whole", [False, True], ids=["float32", "int"])
@pytest.mark.parametrize("seed", range(2))
def test_categories_and_missing_values(seed, whole):
    network = encoded(seed, whole)
    y = network(ROWS).astype(float).reshape(5, -1, 7, 7)
    debt, n = ROWS[:, 1].reshape(y.shape), ROWS[:, 2].reshape(y.shape)
    cases = [
        (lambda most: Sensitivity("y", within={"home": "any"}, at_most=most), np.ptp(y, axis=0)),
        (lambda most: Sensitivity("y", within={"debt": "any"}, at_most=most), np.ptp(y, axis=1)),
        (lambda most: Sensitivity("y", within={"n": 1}, at_most=most), abs(np.diff(y, axis=2))),
        (
            lambda most: Reachability(f"y <= 0.1*debt + {most}"),
            np.nan_to_num(y - debt / 10, nan=-9),
        ),
        (lambda most: Reachability(f"y <= {most}", assume="debt >= n"), y[~(debt < n)]),
    ]
    for make, values in cases:  # Between two knots, a whole day has only four steps.
        true, false = (make(round(values.max() + more, 4)) for more in (0.1 + 2 * whole, -0.02))
        assert verdict(network, true, inputs=MIXED).verdict == "proved"
        found = verdict(network, false, inputs=MIXED, timeout=0.3 if whole else 20).verdict
        assert found == "violated" or (whole and found == "unknown")


def test_an_input_that_is_not_read_matters_exactly_nothing():
    spec = Sensitivity("y", within={"q": "any"}, at_most=0)
    blind = net(([[1, 0], [-2, 0]], [0, 1]), ([[1, -3]], [0]))
    assert load(bytes(verdict(blind, spec).model)).proved == (0,)
    peeks = net(([[1, 0.001], [-2, 0]], [0, 1]), ([[1, -3]], [0]))
    assert verdict(peeks, spec).verdict == "violated"


def test_a_network_that_takes_one_of_two_near_copies_from_the_other():
    random = np.random.default_rng(0)
    first, second, last = random_net(random, [6, 16, 16, 1]).layers
    nudged = second.weight + random.normal(0, 1e-3, second.weight.shape)
    both = np.block([[second.weight, 0 * nudged], [0 * nudged, nudged]])
    twins = Network(
        [
            Layer(np.tile(first.weight, (2, 1)), np.tile(first.bias, 2), "relu"),
            Layer(both, np.tile(second.bias, 2), "relu"),
            Layer(np.c_[last.weight, -last.weight], [0]),
        ]
    )
    inputs = {f"x{k}": (-1, 1) for k in range(6)}
    most = float(np.abs(twins(random.choice([-1.0, 1], (500, 6)))).max())
    for share, expected in ((2, "proved"), (0.99, "violated")):
        spec = Reachability(f"{-share * most:.8f} <= y <= {share * most:.8f}")
        assert verdict(twins, spec, inputs=inputs).verdict == expected


@pytest.mark.parametrize(
    ("spec", "assume", "words"),
    [
        (Reachability("y < 1"), ["p + q > 2"], "no input in the domain meets"),
        (Reachability("y < 1"), ["p < q", "q < p"], "no input in the domain meets"),
        (Reachability("y < 1", assume="p > q"), ["p <= q"], "meets the assumptions"),
        (Reachability("y < 1", when={"q": (0, 0.2)}), ["p + 0.5 <= q"], "the spec's box meets"),
        (Reachability("y < 1"), ["2*n == 3"], "no input in the domain meets"),
        (Reachability("y < 1"), ["y <= p"], "y is an output, and only inputs can be assumed"),
        (Reachability("y < pp"), [], "unknown output or input 'pp'"),
        (Probability("y < 1", at_least=0.5), ["p == q"], "meet an equality"),
        (Sensitivity("y", within={"n": 0.5}, at_most=1), [], "cannot move by as little as 0.5"),
        (Sensitivity("y + p", within={"n": 1}, at_most=1), [], "unknown output 'p'"),
    ],
)
def test_specs_that_say_nothing_are_refused(spec, assume, words):
    with pytest.raises(InputError, match=words):
        SpecSet(SQUARE | {"n": Range(0, 5, integer=True)}, "y", [spec], assume=assume)


@pytest.mark.skipif(not SHARED.is_dir(), reason="no ../shared or $OURO_SHARED")
@pytest.mark.parametrize(
    "name",
    [
        "below_input.toml",
        "above_input.toml",
        "assumed.toml",
        "assumed_by_domain.toml",
        "assumed_too_little.toml",
        "steady.toml",
        "too_steep.toml",
        "ignores.toml",
        "ignores_but_in_a_corner.toml",
        "class_order.toml",
        "class_order_falls.toml",
        "and_in_or.toml",
        "linear_inputs.vnnlib",
        "equal_inputs.vnnlib",
        "input_and_output.vnnlib",
        "one_network_v2.vnnlib",
        "two_runs_v2.vnnlib",
        "two_runs_fall_v2.vnnlib",
    ],
)
def test_the_shared_cases(name):
    folder = SHARED / "cases/relations"
    rows = csv.DictReader((folder / "expected.csv").read_text().splitlines())
    case = next(row for row in rows if row["spec"] == name)
    result = verify(folder / case["model"], load_spec(folder / name), threads=1, timeout=30)
    assert result.verdict == case["expected"]
    assert result.certified == (case["expected"] == "proved")
