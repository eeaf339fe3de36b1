"""Domains that are a union of boxes, and what a host may require of those and of tables."""

import itertools
from decimal import Decimal

import numpy as np
import pytest
from checker.forging import claimed, linear, table

import ouroboros
from ouroboros import InputError, Range, Reachability, SpecSet
from ouroboros.bundles.writing import LEAF

DOMAIN, NAN, FRACTION = 12, 13, 14
SAME = linear(np.eye(2))  # Its outputs show the row that the guard let through.
INPUTS = {"x": Range(0, 10), "n": Range(0, 10, integer=True)}
ROWS = [[0, 2, 0, 2, 2.5], [6, 10, 5, 10, 10.5]]
WEAKER, OUTSIDE = "nothing as strong", "answers only in its boxes"


def tabled(rows=ROWS, union=True, then="y <= 0", inputs=INPUTS):
    return SpecSet(inputs, ["y", "z"], [], tables=[table(then, rows)], only_in_boxes=union)


def bundle(rows=ROWS, union=True):
    return claimed(SAME, tabled(rows, union), [LEAF] * len(rows))


def infer(model, rows):
    """The outputs, the status, and how many rows were answered, with no check in Python."""
    return model._checked.infer(np.array(rows, np.float32))


def test_the_guard_admits_the_boxes_and_nothing_else(checker):
    random = np.random.default_rng(1)
    for count in [1, 2, 3, 7, 20]:
        corners = random.integers(9, size=(count, 2, 1))
        boxes = np.concatenate([corners, corners + random.integers(3, size=corners.shape)], axis=2)
        model = checker.accepts(bundle([[*box.flat, 11] for box in boxes]))
        for row in itertools.product(np.arange(-1, 11.5, 0.5), range(-1, 12)):
            inside = ((boxes[..., 0] <= row) & (row <= boxes[..., 1])).all(axis=1).any()
            assert infer(model, [row])[1] == (0 if inside else DOMAIN)


def test_a_gap_starts_at_the_next_float(checker):
    model = checker.accepts(bundle())
    assert model.predict([[2, 1], [6, 5]]).tolist() == [[2, 1], [6, 5]]
    for row in [[np.nextafter(np.float32(2), np.float32(9)), 1], [4, 4], [1, 7]]:
        with pytest.raises(InputError, match="none of the proved boxes"):
            model.predict([row])


def test_clamping_moves_a_row_into_the_nearest_box():
    model = ouroboros.load(bundle(), clamp=True)
    rows = [[1, 1], [3, 3], [5, 4], [-np.inf, 1], [np.inf, np.inf], [1, 4]]
    assert model.predict(rows).tolist() == [[1, 1], [2, 2], [6, 5], [0, 1], [10, 10], [1, 2]]


@pytest.mark.parametrize("clamp", [False, True])
@pytest.mark.parametrize(
    ("row", "status"),
    [
        ([np.nan, 1], NAN),
        ([4, np.nan], NAN),
        ([np.nan, 0.5], NAN),
        ([1, 0.5], FRACTION),
        ([4, 3.5], FRACTION),
        ([1, 99.5], FRACTION),
    ],
)
def test_nan_and_fractions_are_always_errors(clamp, row, status):
    assert infer(ouroboros.load(bundle(), clamp=clamp), [[1, 1], row])[1:] == (status, 1)


@pytest.mark.parametrize("good", [0, 1, 13])
def test_a_batch_stops_at_the_first_row_in_a_gap(checker, good):
    rows = [[7, 8]] * good + [[4, 4], [1, 1], [np.nan, 1]]
    outputs, status, answered = infer(checker.accepts(bundle()), rows)
    assert (status, answered) == (DOMAIN, good) and outputs[:good].tolist() == rows[:good]


def test_a_table_alone_does_not_narrow_the_domain(checker):
    assert checker.accepts(bundle(union=False)).predict([[4, 4]]).tolist() == [[4, 4]]


def test_the_text_of_a_union_survives_python(checker):
    rows = [["0.0000000", "2e0", "-0", "20E-1", "25e-1"], ["6", "1e1", "5", "10", "1.05e+1"]]
    model = checker.accepts(bundle(rows))
    checker.accepts(bundle(), require=model.specs)
    checker.accepts(bytes(model), require=tabled())


@pytest.mark.parametrize("rows", [ROWS, ROWS[::-1], [[1, 2, 0, 1, 3]], [[6, 7, 5, 5, 10.5]]])
def test_rows_that_are_implied(checker, rows):
    checker.accepts(bundle(), require=tabled(rows))


@pytest.mark.parametrize(
    "required",
    [
        tabled([ROWS[0], [6, 10, 5, 10, 10.4]]),
        tabled([ROWS[0], [6, 10, 5, 10, 2.5]]),
        tabled([[6, 10, 5, 10, 10.5], [0, 2, 0, 2, 2.4]]),
        tabled(then="y < 0"),
        tabled(then="y >= 0"),
        tabled(then="z <= 0"),
    ],
)
def test_rows_that_are_not_implied(checker, required):
    checker.rejects(bundle(), "requirement", WEAKER, require=required)


def test_a_plain_spec_is_implied_by_a_row_and_not_by_the_heading(checker):
    def plain(then):
        spec = Reachability(then, when={"x": [6, 7], "n": [5, 6]})
        return SpecSet(INPUTS, ["y", "z"], [spec], only_in_boxes=True)

    checker.accepts(bundle(), require=plain("2*y <= 21"))
    checker.rejects(bundle(), "requirement", WEAKER, require=plain("y <= 3"))


def test_a_union_must_hold_the_required_domain(checker):
    for required in [tabled(union=False), tabled([[0, 3, 0, 2, 99]]), tabled([[0, 10, 0, 10, 99]])]:
        checker.rejects(bundle(), "requirement", OUTSIDE, require=required)
    small = {"x": Range(0, 1), "n": Range(0, 2, integer=True)}
    checker.accepts(bundle(), require=tabled([[0, 1, 0, 2, 3]], union=False, inputs=small))


@pytest.mark.parametrize("union", [False, True])
def test_a_required_union_is_the_served_domain(checker, union):
    model = checker.accepts(bundle(union=union), require=tabled([[1, 2, 0, 1, 3]]))
    assert [infer(model, [row])[1] for row in ([1, 1], [0, 0], [7, 7])] == [0, DOMAIN, DOMAIN]


@pytest.mark.parametrize("union", [False, True])
def test_a_required_box_admits_no_float_that_the_proved_one_leaves_out(checker, union):
    """The proved end is halfway between two floats and rounds up. The required one is above it by
    less than a double can tell."""

    def specs(low):
        inputs = {"x": Range(0 if union else low, 16777230)}
        spec = Reachability("y >= -0.5", when={"x": [low, 16777230]})
        return SpecSet(inputs, "y", [spec], only_in_boxes=union)

    file = claimed(linear([[1]], centre=[16777220]), specs(Decimal(16777219)))
    model = checker.accepts(file, require=specs(Decimal("16777219.0000000000001")))
    outputs, status, _ = infer(model, [[16777218]])
    assert status == DOMAIN, outputs
