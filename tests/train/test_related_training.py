"""Training and repair for specs that relate inputs, outputs and runs, against data that breaks
them. Each model is judged on rows, apart from its proof."""

import numpy as np
import pytest
from nets import net

from ouroboros import (
    Categories,
    InputError,
    Monotonicity,
    Probability,
    Reachability,
    Sensitivity,
    SpecSet,
    Task,
)
from ouroboros.repair import repair
from ouroboros.train import train
from ouroboros.train.conflicts import refuse_conflicts

SQUARE = {"p": (0, 1), "q": (0, 1)}
P, Q = (ROWS := np.random.default_rng(0).random((1500, 2))).T
ORDERED = np.sort(ROWS, axis=1)


def at(model, p, q):
    return model.predict(np.c_[p, q])[:, 0]


# The spec; the domain's assumptions; what the data asks for; and whether a model obeys.
CASES = {
    "never more than asked": (
        Reachability("y <= p"),
        [],
        lambda p, q: 0.7 * p + 0.2 * q,
        lambda m: (at(m, P, Q) <= P).all(),
    ),
    "assumed by the domain": (
        Reachability("y >= 0"),
        ["p <= q"],
        lambda p, q: q - p - 0.1,
        lambda m: (at(m, *ORDERED.T) >= 0).all(),
    ),
    "assumed by the spec": (
        Reachability("y <= 0.9", assume="p + q <= 1"),
        [],
        lambda p, q: p + q,
        lambda m: (at(m, P, Q)[P + Q <= 1] <= 0.9).all() and at(m, [1], [1]) > 1.7,
    ),
    "a step": (
        Sensitivity("y", within={"p": 0.1}, at_most=0.15),
        [],
        lambda p, q: np.maximum(2 * p - 1, 0) + q,
        lambda m: np.abs(at(m, np.minimum(P + 0.0999, 1), Q) - at(m, P, Q)).max() <= 0.15,
    ),
    "any value": (
        Sensitivity("y", within={"q": "any"}, at_most=0.1),
        [],
        lambda p, q: p + 0.3 * p * q,
        lambda m: np.abs(at(m, P, Q.round()) - at(m, P, 1 - Q.round())).max() <= 0.1,
    ),
    "not at all": (
        Sensitivity("y", within={"q": "any"}, at_most=0),
        [],
        lambda p, q: p + 0.1 * q,
        lambda m: (at(m, P, Q) == at(m, P, 1 - Q)).all(),
    ),
    "a share": (
        Probability("y <= q", at_least=0.9, assume="p <= q"),
        [],
        lambda p, q: p + 0.1,
        lambda m: (at(m, *ORDERED.T) <= ORDERED[:, 1]).mean() > 0.88,
    ),
}


def error_of(model, rows, wanted):
    return np.abs(at(model, *rows.T) - wanted(*rows.T)).mean()


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
@pytest.mark.parametrize("case", CASES)
def test_training(case, arithmetic):
    spec, assume, wanted, obeys = CASES[case]
    rows, specs = ORDERED if assume else ROWS, SpecSet(SQUARE, "y", [spec], assume=assume)
    task = Task(specs, np.c_[rows, wanted(*rows.T)], "y", hidden=[8], steps=400)
    model = train(task, arithmetic=arithmetic, timeout=40).model
    assert model.arithmetic == arithmetic and obeys(model)
    assert error_of(model, rows, wanted) < (0.17 if case == "a step" else 0.07)


STARTS = {
    "never more than asked": ([[0.7, 0.2], [1, -1]], [0, 0], [1, 0]),
    "assumed by the domain": ([[-1, 1], [0, 0]], [0, 1], [1, -0.1]),
    "assumed by the spec": ([[1, 1], [1, 1]], [0, -1], [1, 0]),
    "a step": ([[2, 0], [0, 1]], [-1, 0], [1, 1]),
    "any value": ([[1, 0], [0.3, 0.3]], [0, -0.3], [1, 1]),
    "not at all": ([[1, 0], [0, 0.1]], [0, 0], [1, 1]),
    "a share": ([[1, 0], [0, 1]], [0.1, 0], [1, 0]),
}


@pytest.mark.parametrize("case", CASES)
def test_repair(case):
    (spec, assume, wanted, obeys), (weight, bias, last) = CASES[case], STARTS[case]
    specs = SpecSet(SQUARE, "y", [spec], assume=assume)
    model = repair(net((weight, bias), ([last], [0])), specs, timeout=40).model
    assert obeys(model) and error_of(model, ORDERED if assume else ROWS, wanted) < 0.1


@pytest.mark.parametrize("arithmetic", ["float32", "int"])
def test_the_order_of_a_difference_of_classes(arithmetic):
    specs = SpecSet(
        SQUARE, ["no", "yes"], [Monotonicity("yes - no", increasing="p", tolerance=0.05)]
    )
    labels = (P + Q - 0.8 * (abs(P - 0.5) < 0.1) > 1).astype(float)
    options = {"objective": "classification", "hidden": [8], "steps": 400}
    model = train(
        Task(specs, np.c_[ROWS, labels], "t", **options), arithmetic=arithmetic, timeout=40
    ).model
    lead = np.diff(model.predict(np.c_[np.sort(P), np.full(len(P), 0.7)]))[:, 0]
    assert (np.maximum.accumulate(lead) - lead).max() <= 0.05
    assert (model.predict(ROWS).argmax(axis=1) == labels).mean() > 0.85


def test_a_category_barely_matters():
    group = np.arange(len(P)) % 3
    spec = Sensitivity("y", within={"group": "any"}, at_most=0.05)
    specs = SpecSet({"p": (0, 1), "group": Categories(["a", "b", "c"])}, "y", [spec])
    model = train(Task(specs, np.c_[P, group, P + group / 10], "y", steps=400)).model
    spread = np.ptp([at(model, P, 0 * P + k) for k in range(3)], axis=0)
    assert spread.mean() > 0.01 and spread.max() <= 0.05


def test_rows_that_break_the_domains_assumptions_are_not_trained_on():
    specs = SpecSet(SQUARE, "y", [Reachability("y < 9")], assume="p <= q")
    with pytest.raises(InputError, match="p <= q"):
        train(Task(specs, np.c_[ROWS, P], "y", steps=10))


def on(p, then):
    return Reachability(then, when={"p": p})


STEADY = Sensitivity("y", within={"p": 0.2}, at_most=1)


@pytest.mark.parametrize(
    ("specs", "is_refused"),
    [
        ([Reachability("y <= p"), Reachability("y >= 0.1")], True),
        ([Reachability("y <= p"), Reachability("y >= 0")], False),
        ([Reachability("y <= p"), Reachability("y >= q")], True),
        ([Reachability("y <= p"), Reachability("y >= q", assume="q <= p")], False),
        ([Reachability("y < 0", assume="p <= q"), Reachability("y > 0", assume="p >= q")], True),
        ([Reachability("y < 0", assume="p < q"), Reachability("y > 0", assume="p > q")], False),
        ([STEADY, on((0, 0.4), "y <= 0"), on((0.5, 1), "y >= 2")], True),
        ([STEADY, on((0, 0.4), "y <= 0"), on((0.5, 1), "y >= 1")], False),
        ([STEADY, on((0, 0.1), "y <= 0"), on((0.9, 1), "y >= 2")], False),
        ([Monotonicity("y", decreasing="p", tolerance=0), Reachability("p <= y <= p + 0.5")], True),
    ],
)
def test_contradictions_are_found_before_training(specs, is_refused):
    if not is_refused:
        assert refuse_conflicts(SpecSet(SQUARE, "y", specs)) is None
        return
    with pytest.raises(InputError, match="contradict"):
        refuse_conflicts(SpecSet(SQUARE, "y", specs))
