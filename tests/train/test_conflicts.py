"""Specs that contradict each other, and rows that contradict specs."""

import numpy as np
import pytest

from ouroboros import InputError, Monotonicity, Probability, Reachability, SpecSet, Task
from ouroboros.train.conflicts import refuse_conflicts
from ouroboros.train.contradicting_rows import count_contradicting_rows, opposed_trends
from ouroboros.train.data import load_data

INPUTS = {"x": (0, 10), "w": (0, 10)}


def on(low, high, then=(), **more):
    return Reachability(then, when={"x": (low, high)}, **more)


def rising(**more):
    return Monotonicity("a", increasing="x", **more)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ([Reachability(["a < 1", "a >= 1"])], "spec 1 contradicts itself over the whole domain"),
        ([Reachability(["a > b", "b > c", "c > a"])], "contradicts itself"),
        ([Reachability("c > a + 1", class_in="a")], "contradicts itself"),
        (
            [on(0, 6, "a <= 1", name="low"), on(4, 9, "a >= 2")],
            r"spec 1 \('low'\) and spec 2 contradict each other where x is in \[4, 6\]",
        ),
        ([on(0, 5, "a <= 1"), on(5, 9, "a > 1")], r"x is in \[5, 5\]"),
        ([on(0, 6, class_in=["a", "b"]), on(4, 9, class_in="c")], "contradict each other"),
        ([on(0, 6, "a > b"), on(0, 9, "b > c"), on(1, 2, "c > a")], "spec 1, spec 2 and spec 3"),
        ([on(0, 2, "a > 1"), Probability("a < 1", at_least=0.9)], "contradict each other"),
        ([Probability("a > 1", at_least=0.6), Probability("a < 1", at_least=0.5)], "each other"),
        ([rising(), Monotonicity("a", decreasing="x", when={"w": (1, 2)})], "rise and fall with x"),
        ([rising(), on(0, 1, "a >= 5"), on(8, 9, "2*a <= 8")], "at least 5 there and at most 4"),
    ],
)
def test_refused(specs, message):
    with pytest.raises(InputError, match=message):
        refuse_conflicts(SpecSet(INPUTS, ["a", "b", "c"], specs))


@pytest.mark.parametrize(
    "specs",
    [
        [Reachability(["a <= 1", "a >= 1"])],
        [on(0, 4, "a <= 1"), on(5, 9, "a >= 2"), rising()],
        [on(0, 6, class_in=["a", "b"]), on(4, 9, class_in=["b", "c"])],
        [on(0, 1, "a > 1"), Probability("a < 1", at_least=0.9)],
        [Probability("a > 1", at_least=0.5), Probability("a < 1", at_least=0.4)],
        [rising(when={"x": (0, 5)}), Monotonicity("a", decreasing="x", when={"x": (5, 10)})],
        [rising(tolerance=1), on(0, 1, "a >= 5"), on(8, 9, "a <= 4")],
        [rising(when={"x": (2, 10)}), on(0, 1, "a >= 5"), on(8, 9, "a <= 4")],
        [
            rising(),
            Reachability("a >= 5", when={"x": (0, 1), "w": (0, 1)}),
            Reachability("a <= 4", when={"x": (8, 9), "w": (2, 3)}),
        ],
    ],
)
def test_not_refused(specs):
    assert refuse_conflicts(SpecSet(INPUTS, ["a", "b", "c"], specs)) is None


def count(specs, rows, outputs="a", **settings):
    task = Task(SpecSet(INPUTS, outputs, specs), rows, "t", **settings)
    return count_contradicting_rows(task, load_data(task).training)


def test_rows_against_claims():
    rows = [[1, 1, 0.1], [2, 1, 0.3], [3, 1, 9], [9, 1, 9]]
    assert count([on(0, 5, "a <= 0.1"), on(0, 5, "a < 0.1"), on(4, 5, "a < 0")], rows) == (2, 3, 0)
    assert count(
        [on(0, 5, "a <= 0"), on(0, 9, "a > -1")], rows, objective="binary", threshold=1
    ) == (1, 0)
    labelled = [[1, 1, 0], [2, 1, 1], [3, 1, 2], [4, 1, 2]]
    classes = {"outputs": ["a", "b", "c"], "objective": "classification"}
    assert count([on(0, 5, class_in=["a", "b"])], labelled, **classes) == (2,)


def test_rows_in_many_boxes():
    rows = [[k / 10, 1, k] for k in range(100)]
    boxes = [on(k / 4, k / 4 + 0.2, "a <= 50") for k in range(30)]
    assert count(boxes, rows) == tuple(count([each], rows)[0] for each in boxes)
    assert sum(count(boxes, rows)) > 20


def test_the_data_tells_an_order_from_its_reverse():
    x, w, noise = np.random.default_rng(1).uniform(0, 10, (3, 1000))
    specs = [rising(), Monotonicity("a", decreasing="x"), rising(decreasing="w")]
    task = Task(SpecSet(INPUTS, "a", specs), np.c_[x, w.round(), x + w + 2 * noise], "t")
    rows = load_data(task).training
    assert count_contradicting_rows(task, rows) == (None, None, None)
    assert list(opposed_trends(task, rows)) == [(1, "x"), (2, "w")]
