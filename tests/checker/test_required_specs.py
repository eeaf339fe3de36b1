"""`require`: a bundle is accepted only if its specs imply the host's."""

from decimal import Decimal
from functools import partial

import numpy as np
import pytest
from checker.forging import edited, linear, proved

from ouroboros import (
    Histogram,
    InputError,
    Monotonicity,
    Probability,
    Range,
    Reachability,
    Sensitivity,
    SpecSet,
)

DIGITS = Range(0, 9, integer=True)
INPUTS = {"x": [0, 1], "n": DIGITS}
OUTPUTS = ["a", "b", "c"]
# Far inside every spec below: only what a bundle states may count, not what its network does.
NETWORK = linear(np.zeros((3, 2)), [0.5, 0.25, 0])
WEAKER = "proves nothing as strong as the required spec"
HAIR = Decimal("1e-25")
LEFT, MIDDLE = {"x": [0, 0.5]}, {"x": [0.25, 0.75]}

holds = Reachability


def rises(output="a", increasing="x", **others):
    return Monotonicity(output, increasing=increasing, **others)


def steady(within=None, at_most=1, output="a", **others):
    return Sensitivity(output, within=within or {"x": 0.5}, at_most=at_most, **others)


def often(then="a <= 1", at_least=0.9, **others):
    return Probability(then, at_least=at_least, **others)


def weighted(weights=(1, 2), edges=(0, 0.5, 1), name="x"):
    return often(histograms=[Histogram({name: edges}, weights)])


def spec_set(specs, inputs=INPUTS, outputs=OUTPUTS):
    return SpecSet(inputs, outputs, specs if isinstance(specs, list) else [specs])


def bundle(*arguments, **options):
    return proved(NETWORK, spec_set(*arguments, **options))


# The first of each pair implies the second, and the second does not imply the first.
ORDERED = {
    "box": (holds("a <= 1"), holds("a <= 1", when=LEFT)),
    "top of a box": (
        holds("a <= 1", when=LEFT),
        holds("a <= 1", when={"x": [0, Decimal("0.5") - HAIR]}),
    ),
    "bottom of a box": (holds("a <= 1", when=LEFT), holds("a <= 1", when={"x": [HAIR, 0.5]})),
    "integer box": (holds("a <= 1", when=LEFT), holds("a <= 1", when=LEFT | {"n": [0, 8]})),
    "one box of two": (holds("a <= 1", when=[LEFT, MIDDLE]), holds("a <= 1", when=MIDDLE)),
    "upper bound": (holds("a <= 1"), holds(f"a <= {1 + HAIR}")),
    "lower bound": (holds("a >= -1"), holds(f"a >= {-1 - HAIR}")),
    "scaled bound": (holds("3*a - 6*b <= 2.9"), holds("a - 2*b <= 1")),
    "strictness": (holds("a < 1"), holds("a <= 1")),
    "strictness past the bound": (holds("a <= 0.9"), holds("a < 1")),
    "one claim of two": (holds("0 <= a <= 1"), holds("a <= 1")),
    "an alternative": (holds("a <= 1"), holds("a <= 1 or b >= 5")),
    "a third alternative": (holds("a <= 1 or b <= 1"), holds("c <= 1 or b <= 1 or a <= 1")),
    "class set": (holds(class_in="a"), holds(class_in=["a", "b"])),
    "class as claims": (holds(class_in="a"), holds(["a >= b", "a >= c"])),
    "class beside a claim": (holds("a <= 1", class_in="a"), holds("a <= 1")),
    "one spec of two": ([holds("a <= 1"), rises()], rises()),
    "rising inputs": (rises(increasing=["x", "n"]), rises()),
    "falling inputs": (rises(decreasing="n"), rises()),
    "box of monotonicity": (rises(), rises(when={"n": [1, 9]})),
    "claim of a probability": (often(), often("a <= 2")),
    "everywhere or almost": (holds("a <= 1"), often(at_least=1)),
    "everywhere or weighted": (holds("a <= 1"), weighted()),
    "together or each": (often(["a <= 1", "b <= 1"]), [often("a <= 1"), often("b <= 1")]),
    "an input in a claim": (holds("a <= x + 1"), holds("2*a - 2*x <= 3")),
    "an assumption": (holds("a <= 1"), holds("a <= 1", assume="x <= n")),
    "a stronger assumption": (holds("a <= 1", assume="x <= n"), holds("a <= 1", assume="x < n")),
    "a box inside an assumption": (
        holds("a <= 1", assume="x <= n"),
        holds("a <= 1", when={"n": [1, 9]}),
    ),
    "an assumption of an order": (rises(), rises(assume="x <= n")),
    "distance": (steady({"x": 0.5}), steady({"x": Decimal("0.5") - HAIR})),
    "any distance": (steady({"x": "any"}), steady({"x": 0.5})),
    "moving inputs": (steady({"x": 0.5, "n": 1}), steady({"x": 0.5})),
    "steady or rising": (steady({"x": "any"}), rises(tolerance=1)),
    "boxes that cover one": (
        holds("a <= 1", when=[LEFT, MIDDLE, {"x": [0.75, 1], "n": [0, 4]}, {"n": [5, 9]}]),
        holds("a <= 1", when={"x": [0.1, 0.9], "n": [2, 7]}),
    ),
}


@pytest.mark.parametrize("difference", ORDERED)
def test_stronger_passes_and_weaker_does_not(checker, difference):
    stronger, weaker = ORDERED[difference]
    strong_file, weak_file = bundle(stronger), bundle(weaker)
    checker.accepts(strong_file, require=spec_set(stronger))
    checker.accepts(strong_file, require=spec_set(weaker))
    checker.accepts(weak_file, require=spec_set(weaker))
    checker.rejects(weak_file, "requirement", WEAKER, require=spec_set(stronger))


UNRELATED = {
    "output": (holds("a <= 1"), holds("b <= 1")),
    "side": (holds("a <= 1"), holds("a >= -1")),
    "extra term": (holds("a <= 1"), holds("a + b <= 1")),
    "ratio of terms": (holds("a + b <= 1"), holds(f"a + {1 + HAIR}*b <= 1")),
    "sign of a term": (holds("a + b <= 1"), holds("a - b <= 1")),
    "overlapping boxes": (holds("a <= 1", when=LEFT), holds("a <= 1", when=MIDDLE)),
    "claims on each other's box": (
        [holds("a <= 1", when=LEFT), holds("b <= 1", when=MIDDLE)],
        [holds("b <= 1", when=LEFT), holds("a <= 1", when=MIDDLE)],
    ),
    "class set": (holds(class_in=["a", "b"]), holds(class_in=["a", "c"])),
    "direction": (rises(), rises(increasing=(), decreasing="x")),
    "monotone input": (rises(), rises(increasing="n")),
    "monotone output": (rises(), rises("b")),
    "input in a claim": (holds("a <= x + 1"), holds("a <= n + 1")),
    "assumption": (holds("a <= 1", assume="x <= n"), holds("a <= 1", assume="x >= n")),
    "assumption of a share": (often(assume="x <= n"), often(assume="x <= n - 1")),
    "sum of outputs": (steady(output="a - b", at_most=0), steady(output="a + b", at_most=0)),
    "moving input": (steady({"x": "any"}), steady({"n": "any"})),
    "kind": (rises(), holds("a <= 1")),
    "box of a probability": (often(), often(when=LEFT)),
    "uniform or weighted": (often(), weighted()),
    "weights": (weighted(), weighted([2, 1])),
    "edges": (weighted(), weighted(edges=[0, 0.25, 1])),
    "weighted input": (weighted(edges=[0, 1, 9]), weighted(edges=[0, 1, 9], name="n")),
}


@pytest.mark.parametrize("difference", UNRELATED)
def test_neither_implies_the_other(checker, difference):
    for has, needs in (UNRELATED[difference], UNRELATED[difference][::-1]):
        checker.rejects(bundle(has), "requirement", WEAKER, require=spec_set(needs))


EQUAL = {
    "spec names": (holds("a <= 1", name="one"), holds("a <= 1", name="another")),
    "scale": (holds("a - 2*b <= 1"), holds("0.2*b - 0.1*a >= -0.1")),
    "order of specs": ([rises(), weighted()], [weighted(), rises()]),
    "order of boxes": (holds("a <= 1", when=[LEFT, MIDDLE]), holds("a <= 1", when=[MIDDLE, LEFT])),
    "grouping": (holds(["a <= 1", "b <= 1"]), [holds("b <= 1"), holds("a <= 1")]),
    "class as claims": (holds(class_in="a"), holds(["a > b", "c < a"])),
}


@pytest.mark.parametrize("difference", EQUAL)
def test_the_same_meaning_in_other_words(checker, difference):
    for has, needs in (EQUAL[difference], EQUAL[difference][::-1]):
        checker.accepts(bundle(has), require=spec_set(needs))


def test_what_was_proved_counts_and_not_only_what_is_stated(checker):
    checker.accepts(bundle(rises(tolerance=0.001)), require=spec_set(rises(tolerance=0)))
    checker.accepts(bundle(often(at_least=0.5)), require=spec_set(often(at_least=0.99)))
    for make, stated, found, false in [
        (lambda most: rises(tolerance=most), 1, 0.26, 0.2499),
        (lambda most: steady(at_most=most), 0.2, 0.2, 0.1249),
        (lambda least: often("a <= -0.125", least), 0.4, 0.4, 0.5001),
    ]:
        file = proved(linear([[-0.25, 0]] * 3), spec_set(make(stated)))
        checker.accepts(file, require=spec_set(make(found)))
        checker.rejects(file, "requirement", WEAKER, require=spec_set(make(false)))


@pytest.mark.parametrize(
    ("spec", "boxes"),
    [
        (partial(holds, "a <= 1"), [LEFT, {"x": [Decimal("0.5") + HAIR, 1]}]),
        (partial(holds, "a <= 1"), [{"n": [0, 4]}, {"n": [6, 9]}]),
        (partial(holds, "a <= 1"), [LEFT, {"x": [0.5, 1], "n": [0, 8]}]),
        (rises, [LEFT, {"x": [0.25, 1]}]),  # A pair may have a point in each.
        (steady, [LEFT, {"x": [0.25, 1]}]),
    ],
)
def test_boxes_that_leave_something_out(checker, spec, boxes):
    checker.rejects(bundle(spec(when=boxes)), "requirement", WEAKER, require=spec_set(spec()))
    checker.accepts(bundle(spec(when=[{"n": [0, 4]}, {"n": [5, 9]}])), require=spec_set(spec()))


def test_a_bundle_may_not_assume_more_of_the_domain(checker):
    def assuming(*claims):
        return SpecSet(INPUTS, OUTPUTS, [holds("a <= 1")], assume=claims)

    file = proved(NETWORK, assuming("x <= n"))
    checker.accepts(file, require=assuming("x <= n - 1", "x + n <= 8"))
    for required in (assuming(), assuming("x <= n + 0.1")):
        checker.rejects(file, "requirement", "assumes more", require=required)


def test_tolerances_along_separate_inputs_do_not_hold_together(checker):
    file = bundle([rises(increasing="x"), rises(increasing="n")])
    checker.rejects(file, "requirement", WEAKER, require=spec_set(rises(increasing=["x", "n"])))


@pytest.mark.parametrize(
    ("interface", "words"),
    [
        ({"inputs": {"x": [0, 1], "m": DIGITS}}, "inputs are not the required ones"),
        ({"inputs": {"n": DIGITS, "x": [0, 1]}}, "inputs are not the required ones"),
        ({"inputs": {"x": [0, 1]}}, "inputs are not the required ones"),
        ({"inputs": INPUTS | {"m": [0, 1]}}, "inputs are not the required ones"),
        ({"outputs": ["a", "b", "C"]}, "outputs are not the required ones"),
        ({"outputs": ["a", "c", "b"]}, "outputs are not the required ones"),
        ({"outputs": ["a", "b"]}, "outputs are not the required ones"),
        ({"inputs": INPUTS | {"x": [0, 1 + HAIR]}}, "range of 'x' does not contain"),
        ({"inputs": INPUTS | {"x": [-HAIR, 1]}}, "range of 'x' does not contain"),
        ({"inputs": INPUTS | {"n": [0, 9]}}, "only whole numbers for 'n'"),
    ],
)
def test_another_interface(checker, interface, words):
    required = spec_set(holds("a <= 1"), **interface)
    checker.rejects(bundle(holds("a <= 1")), "requirement", words, require=required)


@pytest.mark.parametrize("more", [{"x": [-1, 2]}, {"n": [0, 9]}], ids=["wider", "real"])
def test_a_larger_domain_serves_except_for_a_probability(checker, more):
    specs = [holds("a <= 1"), rises()]
    checker.accepts(bundle(specs, INPUTS | more), require=spec_set(specs))
    checker.rejects(
        bundle(often(), INPUTS | more), "requirement", WEAKER, require=spec_set(often())
    )


def test_a_larger_domain_gives_no_unproved_answer(checker):
    """The host requires y <= 2 wherever the model answers. This bundle says nothing of x > 1."""
    has = SpecSet({"x": [0, 100]}, "y", [holds("y <= 2", when={"x": [0, 1]})])
    needs = SpecSet({"x": [0, 1]}, "y", [holds("y <= 2")])
    verdict = checker.verdict(proved(linear([[1]]), has), require=needs)
    if verdict.status != "requirement":
        with pytest.raises(InputError, match="outside the proved range"):
            verdict.model.predict([[100]])


def test_the_message_names_the_spec_that_is_not_met(checker):
    required = spec_set([rises(), holds("a <= 1", name="cap")])
    checker.rejects(bundle(rises()), "requirement", "required spec 2 ('cap')", require=required)


def test_stating_the_required_spec_is_not_proving_it(checker):
    required = spec_set(holds("a <= 0"))
    file = edited(bundle(holds("a <= 1")), {"spec": required})
    checker.rejects(file, "proof", "do not prove the claim", require=required)


def test_a_requirement_is_no_consent_to_a_real_proof(checker):
    specs = spec_set(holds("a <= 1"))
    checker.rejects(proved(NETWORK, specs, "real"), "arithmetic", "real numbers", require=specs)


def test_matching_boxes_counts_as_work(checker):
    boxes = [{"x": [k / 1000, k / 1000]} for k in range(300)]
    file, limit = bundle(holds("a <= 1", when=boxes)), {"work_limit": 2_000_000}
    checker.accepts(file, require=spec_set(holds("a <= 1", when=boxes)), **limit)
    backwards = spec_set(holds("a <= 1", when=boxes[::-1]))
    checker.rejects(file, "limit", "work limit", require=backwards, **limit)
    checker.accepts(file, require=backwards)
