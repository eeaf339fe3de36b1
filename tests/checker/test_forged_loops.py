"""Certificates of loops, written by hand or tampered with. One test for each reason to reject."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from loops import CALM, SPRING, START, always, loop, proved, with_loop
from nets import net

from ouroboros import InputError, Reachability, Rejected, SpecSet, load
from ouroboros.bundles.writing import BY_STAGES, BY_TREE, Proof, encode, proofs_of
from ouroboros.specs.loop_text import loop_sentences
from ouroboros.specs.plant import Goal, Plant
from ouroboros.specs.text import to_text
from ouroboros.verify import verify

LEAF, SKIP, END, NEW, SAME = -1, -2, 0, 1, 2
NO_LIMITS = [0, 0]
HALF = net(([[-0.5]], [0]))


def halving(goal=None, next="x + u + d", initial=(0, 1), domain=(-9, 9)):
    """x' = x/2 + d, with d from 0 to 1/2: it stays from 0 to 1."""
    keys = {"initial": {"x": initial}, "next": {"x": next}, "disturbances": {"d": (0, 0.5)}}
    plant = Plant(inputs=["x"], outputs=["u"], goals=[goal or always("x <= 2")], **keys)
    return SpecSet({"x": domain}, "u", [], loops=[plant])


def checked(specs, nodes, cuts=(), hints=(), method=BY_STAGES):
    proof = Proof(method, np.int32(nodes), np.float64(cuts), np.float32(hints))
    return load(encode(HALF, specs, [proof], "float32", {}))


def inductive(specs=None, cells=(LEAF,), cuts=(), landing=(-0.5, 1.5), frame=(1, 1), steps=1):
    """From the initial box into [-0.5, 1.5], and from that to itself."""
    pieces = cells.count(LEAF)
    nodes = [*NO_LIMITS, 1, NEW, 0, *cells, LEAF, LEAF, steps, SAME, *[LEAF, LEAF] * pieces]
    return checked(specs or halving(), nodes, [*frame, -0.5, 1.5, *cuts], landing * (1 + pieces))


def test_a_proof_by_hand():
    assert inductive().proved == (1.0,)
    assert inductive(cells=(0, SKIP, LEAF), cuts=[-0.25], landing=(-0.25, 1.5)).proved == (1.0,)
    assert inductive(frame=(1, 1.000001)).proved == (1.0,)
    assert checked(halving(Goal("x <= 2", at=3)), [*NO_LIMITS, 3, END, LEAF, LEAF]).proved == (1.0,)
    # The limits -1 <= x <= 1 imply the goal, so no bound has to show it.
    edge = halving(always("x <= 1"), next="min(abs(x + u), 1)")
    nodes = [0, 100, 1, NEW, 0, LEAF, LEAF, LEAF, 1, SAME, LEAF, LEAF]
    assert checked(edge, nodes, [1, 1, 1, -2, 1], [-2, 3e38] * 2).proved == (1.0,)


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda: inductive(halving(always("x <= 0.99"))), "do not prove the claim"),
        (lambda: inductive(halving(always("u >= -0.4"))), "do not prove the claim"),
        (lambda: inductive(halving(next="x + u + 2*d + 0.1")), "do not prove the claim"),
        (lambda: inductive(halving(initial=(0, 2.5))), "do not prove the claim"),
        (lambda: inductive(halving(domain=(-9, 0.9))), "do not prove the claim"),
        (lambda: inductive(halving(next="x + u + d + 0*log(x)")), "overflow cannot be excluded"),
        (lambda: inductive(landing=(-0.5, 1.6)), "may end outside the next set"),
        (lambda: inductive(cells=(0, LEAF, SKIP), cuts=[1.4]), "may end outside the next set"),
        (lambda: inductive(cells=(SKIP,)), "may end outside the next set"),
        (lambda: inductive(landing=(1, 0)), "do not prove the claim"),
        (lambda: inductive(frame=(1, 0.1)), "have no inverse"),
        (lambda: inductive(frame=(0, 1)), "have no inverse"),
        (lambda: inductive(frame=(1, 0.55)), "do not prove the claim"),
        (lambda: inductive(frame=(math.inf, 1)), "outside its box"),
        (lambda: inductive(steps=0), "takes no step"),
        (
            lambda: checked(halving(), [*NO_LIMITS, 1, SAME, LEAF, LEAF], [], [0, 1]),
            "first one repeats",
        ),
        (lambda: checked(halving(), [*NO_LIMITS, 50, END, LEAF, LEAF]), "end before a goal"),
        (
            lambda: checked(halving(Goal("x <= 2", at=3)), [*NO_LIMITS, 2, END, LEAF, LEAF]),
            "end before a goal",
        ),
        (
            lambda: checked(halving(Goal("u <= 2", at=3)), [*NO_LIMITS, 3, END, LEAF, LEAF]),
            "end before a goal",
        ),
        (
            lambda: checked(halving(Goal("x <= 2", at=3)), [*NO_LIMITS, 3, END, SKIP]),
            "a leaf is skipped",
        ),
        (
            lambda: checked(halving(Goal("x >= 0.5", at=0)), [*NO_LIMITS, 0, END, LEAF, LEAF]),
            "do not prove",
        ),
        (lambda: checked(halving(), [0, 100], [2]), "a limit on a state is not kept"),
        (
            lambda: checked(halving(next="min(x, 0.5)"), [0, 99], [5]),
            "a limit on a state is not kept",
        ),
        (lambda: checked(halving(), [LEAF], method=BY_TREE), "does not suit"),
    ],
)
def test_each_reason_to_reject(forge, message):
    with pytest.raises(Rejected, match=message):
        forge()


def test_a_repeating_stage_claims_a_goal_that_starts_later():
    with pytest.raises(Rejected, match="do not prove the claim"):
        inductive(halving(Goal("x <= 0.9", during=(1000, 1001))))


def test_a_face_is_claimed_as_well_as_assumed():
    """With x <= 0.6 assumed, x' <= 0.8 would follow."""
    specs = halving(always("x <= 0.85"), initial=(0, 0.1))
    nodes = [*NO_LIMITS, 1, NEW, 1, LEAF, LEAF, LEAF, 1, SAME, LEAF, LEAF]
    with pytest.raises(Rejected, match="do not prove the claim"):
        checked(specs, nodes, [1, 1, 1, 0.6, -0.5, 1.5], [-0.5, 1.5] * 2 + [1, 0.5] * 20)


@pytest.fixture(scope="module")
def model():
    return proved(loop(always("-0.5 <= p <= 1.2", "v > -2"), Goal("u < 1", during=(0, 1)))).model


def test_no_change_to_a_proof_makes_it_prove_what_is_false(model):
    false = loop(always("-0.05 <= p <= 1.2", "v > -2"), Goal("u < 1", during=(0, 1)))
    (proof,), random = proofs_of(bytes(model)), np.random.default_rng(0)
    for turn in range(300):
        part = ("nodes", "cuts", "hints")[turn % 3]
        numbers = getattr(proof, part).copy()
        at = random.integers(min(len(numbers), 2 ** (3 + turn % 12)), size=1 + turn % 4)
        numbers[at] = (
            random.integers(-8, 4, len(at))
            if part == "nodes"
            else numbers[at] * random.normal(1, 2)
        )
        with pytest.raises(Rejected):
            load(with_loop(model, false, replace(proof, **{part: numbers})))


SAME_PLANT = {"v": "v + (clip(u, -1, 1) + d)/10 - 0.01*p^3", "p": "0.1*v + p"}


@pytest.mark.parametrize(
    ("required", "is_met"),
    [
        (lambda: loop(always("p <= 1.2")), True),
        (lambda: loop(always("2*p < 3 or v > 7"), next=SAME_PLANT), True),
        (
            lambda: loop(
                Goal("u < 2", at=0.5), initial=START | {"v": 0}, disturbances={"d": (0, 0.1)}
            ),
            True,
        ),
        (lambda: loop(always("p < 1.2")), False),
        (lambda: loop(always("u < 1")), False),
        (lambda: loop(always("p <= 1.2 or exp(v)^2 > 7")), True),
        (lambda: loop(always("p <= 1.2 or 2*log(v - 50) > 0")), False),
        (lambda: loop(always("p <= 1.2 or 1/v > 0")), False),
        (lambda: loop(Goal("u < 1", at=1.1)), False),
        (lambda: loop(always("v <= 1.2")), False),
        (lambda: loop(always("p <= 1.2"), initial=START | {"v": (-0.1, 0.11)}), False),
        (lambda: loop(always("p <= 1.2"), disturbances={"d": (-0.2, 0.1)}), False),
        (lambda: loop(always("p <= 1.2"), next=SPRING | {"p": "p + 0.1001*v"}), False),
        (lambda: loop(always("p <= 1.2"), next=CALM), False),
        (lambda: loop(always("p <= 1.2"), inputs=["p", "2*v"]), False),
        (lambda: loop(always("p <= 1.2"), period=1), False),
    ],
)
def test_required_loops(model, required, is_met):
    if is_met:
        assert load(bytes(model), require=required()).served.loops
    else:
        with pytest.raises(Rejected, match="proves nothing as strong"):
            load(bytes(model), require=required())


def test_a_loop_serves_no_narrower_domain_and_no_other_spec(model):
    own = model.specs
    narrower = SpecSet({"p": (0.9, 1.1), "v": own.inputs["v"]}, "u", [], loops=own.loops)
    with pytest.raises(Rejected, match="needs the bundle's whole range of"):
        load(bytes(model), require=narrower)
    with pytest.raises(Rejected, match="proves nothing as strong"):
        load(bytes(model), require=SpecSet(own.inputs, "u", [Reachability("u < 1")]))
    plain = verify(model, SpecSet(own.inputs, "u", [Reachability("u < 100")])).model
    with pytest.raises(Rejected, match="proves nothing as strong"):
        load(bytes(plain), require=own)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": [2]}, "depends on an output"),
        ({"inputs": [0, 0]}, "a quantity for each input"),
        ({"next": [9]}, "before it is known"),
        ({"next": []}, "a next value for each"),
        ({"goals": []}, "has no goal"),
        ({"goals": [{"name": "", "first": 2, "last": 1, "then": []}]}, "claims nothing"),
        ({"formulas": [{"op": "max", "of": [0, 3]}]}, "before it is known"),
        ({"formulas": [{"op": "max", "of": [0]}]}, "too few or too many operands"),
        ({"formulas": [{"op": "erf", "of": [0]}]}, "unknown operation"),
        ({"formulas": [{"op": "power", "of": [0], "exponent": 9}]}, "an exponent is not"),
        (
            {"formulas": [{"op": "sum", "of": [0], "weights": [1], "plus": 0, "over": 0}]},
            "less than 1",
        ),
        ({"disturbances": [{"name": "x", "range": [0, 1]}]}, "empty or repeated"),
    ],
)
def test_malformed_loops(change, message):
    tree = json.loads(to_text(halving()))
    tree["specs"][0] |= change
    with pytest.raises(InputError, match=message):
        load(bytes(inductive()), require=json.dumps(tree))


def test_a_stage_of_many_steps_may_not_fill_the_memory():
    wide = net(*[(np.full((b, a), 1e-3), np.zeros(b)) for a, b in [(1, 4096), (4096, 1)]])
    proof = Proof(BY_STAGES, np.int32([*NO_LIMITS, 1024, END]))
    with pytest.raises(Rejected, match="too many weights or neurons"):
        load(encode(wide, halving(Goal("x <= 2", at=1)), [proof], "float32", {}))


@pytest.mark.parametrize(
    ("goal", "sentence"), [("x <= 2", "up to step 0."), ("u <= 2", "up to step 1.")]
)
def test_the_domain_is_promised_only_for_the_steps_that_are_taken(goal, sentence):
    specs = halving(Goal(goal, at=1))
    assert f"stay in their ranges {sentence}" in verify(HALF, specs).model.describe()


def test_a_long_formula_is_spelled_once():
    long = f"tanh({' + '.join(f'sin({k}*x)' for k in range(1, 40))})"
    loop = halving(always(*(f"{long} <= {k}" for k in range(1, 9))), next=long).loops[0].loop
    assert "".join(loop_sentences(loop, ["x"], ["u"])).count("sin(39*x)") == 1
