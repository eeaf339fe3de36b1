"""The guard enforces the domain's assumptions: alike in the runtime and in exported C, with no gap
between what it lets in and what was proved."""

from fractions import Fraction

import numpy as np
import pytest
from checker.forging import claimed, integer_network, linear, proved
from checker.loading import Checker
from checker.test_encoders import both
from encoders import GRID, INPUTS, encoded
from formats.test_export_c import DOMAIN, Exported

from ouroboros import InputError, Range, Reachability, SpecSet, load
from ouroboros.bundles.writing import BY_JOINT_GRAPH, LEAF
from ouroboros.graph.encoder import fixed_point

SQUARE = {"p": (0, 1), "q": (0, 1)}
WHOLE = {"p": Range(0, 50, integer=True), "q": Range(0, 50, integer=True)}
ANY = Reachability("y < 1e30")


def total(inputs, whole, weights=(1, 1)):
    if not whole:
        return linear([weights])
    bits = 0 if inputs is WHOLE else 20
    return integer_network(inputs, [([weights], [0], 0)], bits=bits, output_bits=bits)


def guarding(assume, whole=False, inputs=SQUARE, network=None, **options):
    specs = SpecSet(inputs, "y", [ANY], assume=assume)
    network = network or total(inputs, whole)
    return load(proved(network, specs, None), **options)


def admits(model, row):
    try:
        return bool(np.isfinite(model.predict([row])).all())
    except InputError:
        return False


def admitted_in_c(model, rows, folder, function="net_infer"):
    rows = np.array(rows, float)
    if model.arithmetic == "int":
        given = fixed_point(np.nan_to_num(rows), model.network.input_bits)
        given[np.isnan(rows)] = -(2**63)
    else:
        given = rows if model.network.encoder else rows.astype(np.float32)
    kind = None if model.arithmetic == "int" else np.float32
    statuses, outputs = Exported(model, folder, "-O2")(given, function, kind)
    assert {*statuses} <= {0, DOMAIN} and (outputs[np.array(statuses) > 0] == 77).all()
    return [status == 0 for status in statuses]


@both
@pytest.mark.parametrize(
    ("assume", "inputs", "inside", "outside"),
    [
        ("p <= q", SQUARE, [(0, 0), (0.1, 0.1), (0.2, 1)], [(1, 0), (0.50001, 0.5)]),
        ("p < q", SQUARE, [(0.5, 0.50001)], [(0.5, 0.5), (0, 0)]),
        ("p + q <= 1", SQUARE, [(0.4, 0.6), (0.1, 0.9), (1, 0)], [(0.4, 0.60001), (1, 1)]),
        ("p + q == 1", SQUARE, [(0.4, 0.6), (0.7, 0.3)], [(0.4, 0.59999), (0.4, 0.60001)]),
        ("0.1*p + 0.2*q <= 0.3", WHOLE, [(1, 1), (3, 0)], [(2, 1), (0, 2)]),
        ("3*p < q", WHOLE, [(1, 4)], [(1, 3), (0, 0)]),
    ],
)
def test_rows_on_the_edge(assume, inputs, inside, outside, whole, tmp_path):
    model, expected = guarding(assume, whole, inputs), [True] * len(inside) + [False] * len(outside)
    assert [admits(model, row) for row in inside + outside] == expected
    assert admitted_in_c(model, inside + outside, tmp_path) == expected


def test_the_error_names_the_row_and_the_assumption():
    rows = np.tile([0.25, 0.5], (100, 1))
    rows[70] = 1, 0
    with pytest.raises(InputError, match=r"row 71.*p <= q"):
        guarding("p <= q").predict(rows)


@both
def test_clamping_moves_a_row_into_its_ranges_and_no_further(whole, tmp_path):
    model, rows = guarding("p <= q", whole, clamp=True), [(5, 3), (-1, 0.5), (5, 0.5), (0.6, 0.5)]
    assert [admits(model, row) for row in rows] == [True, True, False, False]
    assert model.predict(rows[:2]).tolist() == [[2], [0.5]]
    assert admitted_in_c(model, rows, tmp_path, "net_infer_clamped") == [True, True, False, False]


@both
def test_an_assumption_says_nothing_of_a_missing_value(whole, tmp_path):
    model, rows = guarding("debt <= n", inputs=INPUTS, network=encoded(0, whole)), GRID[::23]
    expected = (~(rows[:, 1] > rows[:, 2])).tolist()
    assert [admits(model, row) for row in rows] == expected
    assert admitted_in_c(model, rows, tmp_path) == expected


@both
@pytest.mark.parametrize("weights", [(1, 1), (3, -7), (-5, 2)])
def test_the_tightest_proved_bound_holds_on_every_row_that_is_let_in(weights, whole, tmp_path):
    """The output is the very sum that is assumed to be small, so any gap would show."""
    checker = Checker(None)
    (a, b), network = weights, total(SQUARE, whole, weights)
    assume = f"{a}*p + {b}*q <= 0.3"

    def with_bound(extra):
        """One leaf, which takes the assumption once. That is the best proof there is."""
        specs = SpecSet(SQUARE, "y", [Reachability(f"y <= {0.3 + extra:.9f}")], assume=assume)
        how = [0, LEAF], [], [1, 1], BY_JOINT_GRAPH, "int" if whole else "float32"
        return checker.verdict(claimed(network, specs, *how)).model

    extra = next(e for e in 1e-8 * 1.2 ** np.arange(60) if with_bound(e))
    model, random = with_bound(extra), np.random.default_rng(0)
    p = random.uniform(0, 1, 3000)
    q = (0.3 + random.uniform(-1, 1, len(p)) * 2 * extra * random.random(len(p)) ** 3 - a * p) / b
    rows = np.c_[p, q][(q > 0) & (q < 1)][:600]
    let_in = np.array([admits(model, row) for row in rows])
    meets = [a * Fraction(p) + b * Fraction(q) <= Fraction(3, 10) for p, q in rows.tolist()]
    assert let_in[meets].all() and not let_in.all() and extra < 2e-4
    assert float(model.predict(rows[let_in]).max()) <= 0.3 + extra
    in_c = np.array(admitted_in_c(model, rows, tmp_path))
    assert in_c[meets].all() and float(network(rows[in_c]).max()) <= 0.3 + extra


def test_a_required_assumption_is_guarded_too():
    file = claimed(linear([[1, 1]]), SpecSet(SQUARE, "y", [ANY]))
    model = load(file, require=SpecSet(SQUARE, "y", [ANY], assume="p <= q"))
    assert (admits(model, (0, 1)), admits(model, (1, 0))) == (True, False)


def test_the_bundles_wider_ranges_do_not_loosen_a_required_assumption():
    wide = {"p": (-1e8, 1), "q": (0, 1)}
    network = integer_network(wide, [([[0, 1]], [0], 0)], bits=10, output_bits=10)
    required = SpecSet(SQUARE, "y", [ANY], assume="p + q <= 0.5")
    model = guarding([], inputs=wide, network=network, require=required)
    assert (admits(model, (0.25, 0.25)), admits(model, (0.25, 0.26))) == (True, False)


def test_an_assumption_that_the_required_box_meets_refuses_none_of_it():
    model = guarding("p > 0.69999999", require=SpecSet(SQUARE | {"p": (0.7, 1)}, "y", [ANY]))
    assert admits(model, (0.7, 0))
