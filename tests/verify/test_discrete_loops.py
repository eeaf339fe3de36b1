"""Loops in discrete steps: what is proved, what is violated, and what must never be proved."""

import json
import math

import numpy as np
import pytest
from loops import (
    CALM,
    DAMPER,
    GUSTS,
    SPRING,
    START,
    always,
    loop,
    proved,
    simulated,
    stepped,
    with_loop,
)
from nets import net

from ouroboros import InputError, Reachability, Rejected, SpecSet, load, save_network
from ouroboros.cli import main
from ouroboros.verify import Goal, verify, verify_loop
from ouroboros.verify.discrete.simplex import furthest
from ouroboros.verify.discrete.system import System
from ouroboros.verify.outcome import Budget
from ouroboros.verify.search import search

WIDE = always("-0.5 <= p <= 1.2")


def briefly(closed):
    """The verdict of the first level of the search, with the checker's word on any proof."""
    specs = SpecSet({"p": (-50, 50), "v": (-50, 50)}, "u", [], loops=[closed])
    return search(closed.given, specs, "float32", Budget(boxes=1))[0].verdict


@pytest.mark.parametrize(
    ("closed", "how"),
    [
        (lambda: loop(WIDE), "a polytope"),
        (lambda: loop(Goal("-0.2 <= p <= 0.2", at=6)), "stages"),
        (lambda: loop(Goal("-0.2 <= p <= 0.2", during=(8, math.inf)), WIDE), "an invariant"),
        (
            lambda: loop(
                Goal("-1 <= u <= 1", during=(5, 9)), next=CALM | {"v": "v + 0.1*u + 0.02*sin(t)"}
            ),
            "stages",
        ),
        (lambda: loop(always("p < 2", "sqrt(p^2 + v^2) <= 2", "abs(u) < 3")), "an invariant"),
        (
            lambda: loop(WIDE, next=SPRING | {"v": "v + 0.1*(round(20*u)/20 + 0.2*cos(p) - 0.2)"}),
            "an invariant",
        ),
        (lambda: loop(Goal("0.9 <= p <= 1.1", at=0)), "0 steps"),
    ],
)
def test_proved_with_a_certificate(closed, how):
    result = proved(closed := closed())
    assert how in result.reason
    assert load(bytes(result.model), require=closed).specs.loops[0].loop == closed.discrete


def test_a_ring_needs_a_union_of_boxes():
    turn = "(1.5 - 0.5*sqrt(p^2 + v^2))"
    next = {"p": f"{turn}*(0.8*p - 0.6*v) + 0.001*u", "v": f"{turn}*(0.6*p + 0.8*v)"}
    result = proved(
        loop(always("abs(p) > 0.3 or abs(v) > 0.3", "p < 2"), next=next, disturbances={})
    )
    assert "a union of" in result.reason


def test_the_tube_holds_every_run():
    (tube,) = proved(loop(Goal("-0.2 <= p <= 0.2", during=(8, math.inf)))).tubes
    runs = simulated(SPRING, START, GUSTS, 180, np.random.default_rng(0))
    assert len(tube.start) > 50
    for start, low, high in zip(tube.start, tube.low, tube.high, strict=True):
        states = np.array([*runs[round(start * 10)].values()]).T
        assert ((low <= states) & (states <= high)).all()


@pytest.mark.parametrize(
    ("next", "initial", "goal"),
    [
        ("max(q + 0.1*u - 0.3, 0)", (0, 1), "q >= 0"),
        ("clip(q + u, 0.1, 0.7)", (0.1, 0.7), "0.1 <= q <= 0.7"),
        ("q + (clip(u, 0, 0.3) - q)/3", (0, 0.3), "0 <= q/3 <= 0.1"),
        ("q", (0.1, 0.3), "0.1 <= q <= 0.3"),
        ("q + clip(clip(u, 0, 1) - q, -0.1, 0.1)", (0, 1), "0 <= q <= 1"),
        ("q - min(q, clip(u, 0, 2))", (0, 1), "q >= 0"),
        ("0.5*q + 0.01*tanh(u)", (-0.1, 0.1), "-0.1 <= q <= 0.1"),
        ("0.4*q + 0.01*p", (-0.1, 0.1), "-0.1 <= q <= 0.1"),
    ],
)
def test_a_state_may_rest_on_the_edge_of_a_goal(next, initial, goal):
    keys = {"next": CALM | {"q": next}, "initial": START | {"q": initial}, "disturbances": {}}
    proved(loop(always(goal), **keys))
    assert verify_loop(loop(always(goal.replace("=", "")), **keys)).verdict == "violated"


@pytest.mark.parametrize(
    ("invariant", "how"),
    [
        ({"then": ["-3 <= p <= 3", "-2 <= v <= 2"], "steps": 25}, "25 steps, a box"),
        (
            {"then": ["-2 <= p <= 2", "-2.5 <= p + v <= 2.5", "-2 <= v <= 2"], "steps": 8},
            "8 steps, a polytope of 6",
        ),
        (
            {
                "boxes": [{"p": (0, 1.2), "v": (-1, 0.2)}, {"p": (-0.6, 0), "v": (-0.5, 0.5)}],
                "steps": 20,
            },
            "20 steps, a union",
        ),
        (
            {"then": ["0.8 <= p <= 1.2", "-1 <= v <= 1"]},
            "the given invariant was not proved: from p = ",
        ),
        (
            {"boxes": [{"p": (0.8, 1.2), "v": (-1, 1)}]},
            "the given invariant was not proved: from p = ",
        ),
        ({"then": ["p + v <= 2"]}, "it has no bound on"),
    ],
)
def test_an_invariant_from_the_user(invariant, how):
    assert how in proved(loop(always("-4 <= p <= 4"), next=CALM, invariant=invariant)).reason


def test_a_given_invariant_proves_no_false_goal():
    kept = {"then": ["-3 <= p <= 3", "-2 <= v <= 2"], "steps": 25}
    assert verify_loop(loop(always("v > -0.5"), next=CALM, invariant=kept)).verdict == "violated"


def test_a_violation_is_a_run_that_can_be_followed():
    found = verify_loop(loop(always("p >= -0.05"))).counterexample
    states = {"p": found.states[:1, 0], "v": found.states[:1, 1]}
    assert found.goal == "goal 1, p >= -0.05" and (np.abs(found.disturbances) <= 0.1).all()
    for (d,) in found.disturbances[:-1]:
        states = stepped(SPRING, states, {"d": d})
    assert states["p"] < -0.05 and states["p"] == pytest.approx(found.states[-1, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("leak", "steps"),
    [
        ("z + 0.000999", 1002),
        ("z*1.01 + 0.0000001", 1158),
        ("z + 1e6*max(0, 0.00001 - abs(p - 1.03127) - abs(v - 0.0377))", 1),
    ],
)
def test_a_late_or_a_rare_miss_is_found(leak, steps):
    closed = loop(always("z <= 1"), next=CALM | {"z": leak}, initial=START | {"z": 0})
    result = verify_loop(closed, timeout=60)
    assert result.verdict == "violated" and len(result.counterexample.times) == steps + 1


@pytest.mark.parametrize(
    "leak",
    [
        "z + 1e-12",  # After a million million steps.
        "z + 1e9*max(0, 1e-8 - abs(p - 0.5123))",  # In passing, far from the start.
        "z + 0*log(p - 0.2)",
        "z + 0*(1/(p - 0.5123))",
        "z + 1e-9*floor(p + 1.5)",
    ],
)
def test_what_no_run_shows_is_not_proved(leak):
    closed = loop(always("z <= 1"), next=CALM | {"z": leak}, initial=START | {"z": 0})
    assert briefly(closed) != "proved"


def test_a_spike_in_the_controller_is_not_missed():
    at = 0.43217  # Its height is 1,000, and its width 0.0002.
    first = [[-1.5, -1.8], [1.5, 1.8], [1, 0], [1, 0], [1, 0]], [0, 0, 1e-4 - at, -at, -1e-4 - at]
    spiked = net(first, ([[1, -1, 1e7, -2e7, 1e7]], [0]))
    assert briefly(loop(always("-5 <= v <= 5"), controller=spiked, next=CALM)) != "proved"


TERMS = [
    "0.1*sin(3*p)",
    "0.1*cos(p + v)",
    "0.1*p*v",
    "0.05*p^3",
    "0.1*max(p, v)",
    "0.1*min(p, 0.3)",
]
TERMS += ["0.1*tanh(p)", "0.05*exp(-v)", "0.1/(p + 3)", "0.1*sqrt(p^2 + 1)", "0.1*log(v + 4)"]
TERMS += ["0.1*abs(v)", "0.02*floor(4*p)", "0.02*ceil(4*v)", "0.1*sigmoid(p)", "p/30"]


@pytest.mark.parametrize("seed", range(0, len(TERMS), 2))
def test_bounds_are_sound_and_near_what_runs_reach(seed):
    """The checker's own ranges, by a goal just inside what simulations reach. No attack guards
    it."""
    random, (a, b) = np.random.default_rng(seed), TERMS[seed : seed + 2]
    next = {"p": "p + 0.2*v", "v": f"v + 0.2*(u + d + {a} - {b})"}
    most = simulated(next, START, GUSTS, 6, random)[-1]["v"].max()
    model = proved(loop(Goal(f"v <= {most + 0.03:.6f}", at=0.6), next=next)).model
    tight = loop(Goal(f"v <= {most - 1e-5:.6f}", at=0.6), next=next)
    with pytest.raises(Rejected, match="do not prove the claim"):
        load(with_loop(model, tight))


def test_the_domain_of_a_bundle_must_be_kept():
    specs = SpecSet({"p": (0.5, 2), "v": (-2, 2)}, "u", [Reachability("u < 10")])
    result = verify_loop(loop(WIDE, controller=verify(DAMPER, specs).model))
    assert result.verdict == "unknown"
    assert "leaves the controller's domain, where p >= 0.5" in result.reason


def test_a_bundle_keeps_what_it_proved():
    specs = SpecSet({"p": (-2, 2), "v": (-2, 2)}, "u", [Reachability("u < 10")])
    first = proved(loop(WIDE, controller=verify(DAMPER, specs).model)).model
    second = proved(loop(Goal("p < 1", at=1), controller=first)).model
    assert [spec.kind for spec in second.specs.every] == ["reachability", "loop", "loop"]
    assert proved(loop(WIDE, controller=second)).model.digest == second.digest
    assert second.predict([[1, 0]]).tolist() == [[-1.5]]


LOOP = """[controller]
network = "n.onnx"
inputs = ["2*q"]
outputs = ["y"]
[disturbances]
d = [0, 1]
[initial]
q = [0, 1]
[controls]
out = "clip(y, 0, 1.5)"
[next]
q = "max(q + d - out, 0)"
[[goal]]
name = "fits"
always = true
then = ["q <= 4"]
"""


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_network(net(([[0.25]], [0])), "n.onnx", "onnx")
    (tmp_path / "loop.toml").write_text(LOOP)
    assert main(["verify-loop", "loop.toml", "-o", "m.ouro", "--plot", "p.png", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["certified"]
    assert main(["check", "m.ouro", "--require", "loop.toml"]) == 0
    assert main(["report", "m.ouro", "-o", "r.html"]) == 0
    assert main(["diff", "m.ouro", "m.ouro"]) == 0
    assert main(["export", "m.ouro", "--to", "c", "-o", "m.c"]) == 0
    assert main(["inspect", "m.ouro"]) == 0
    said = capsys.readouterr().out
    for part in ('for ever, as "fits": q <= 4', "any d in [0, 1]", "= 2*q", "max(q + d - clip("):
        assert part in said
    (tmp_path / "loop.toml").write_text(LOOP.replace("<= 4", "<= 1.9"))
    assert main(["check", "m.ouro", "--require", "loop.toml"]) == 1
    capsys.readouterr()
    assert main(["verify-loop", "loop.toml", "-o", "other.ouro", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["counterexample"]["states"]["q"][-1] > 1.9
    assert not (tmp_path / "other.ouro").exists()
    assert main(["verify-loop", "loop.toml", "-o", "n.onnx"]) == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"goals": [Goal("p < 2", at=0.25)]}, "no step at that time: they are 0.1 apart"),
        ({"goals": [Goal("p < 2", at=1, always=True)]}, "either 'at' or 'during', or 'always"),
        ({"goals": [always("p < t")]}, "an endless goal cannot use it"),
        ({"rates": CALM}, "and not by both"),
        ({"next": None, "rates": CALM}, "a goal with no end needs a plant in discrete steps"),
        ({"next": {"p": "p"}}, "'v' needs both an initial range and a next value"),
        ({"invariant": {"then": ["p < 1 or v < 1"]}}, "linear claims and no 'or'"),
        ({"invariant": {"then": ["u < 1"]}}, "unknown state 'u'"),
        ({"invariant": {"boxes": [{"p": (0, 1)}]}}, "no range for the state 'v'"),
        ({"domain": [(0, 1)]}, "a range for each input"),
    ],
)
def test_bad_loops(keys, message):
    with pytest.raises(InputError, match=message):
        loop(*keys.pop("goals", [WIDE]), **keys)


def test_the_simplex_method_finds_the_best_corner():
    random = np.random.default_rng(0)
    rows = np.r_[np.eye(2), -np.eye(2), random.normal(size=(9, 2))]
    ends, ways = random.uniform(0.5, 1, 13), random.normal(size=(50, 2))
    pairs = ([a, b] for a in range(13) for b in range(a) if abs(np.linalg.det(rows[[a, b]])) > 1e-9)
    corners = np.array([np.linalg.solve(rows[each], ends[each]) for each in pairs])
    corners = corners[(corners @ rows.T <= ends + 1e-9).all(axis=1)]
    assert (furthest(ways, rows, ends) * ways).sum(1) == pytest.approx((ways @ corners.T).max(1))


@pytest.mark.parametrize(
    "text",
    [
        "p + clip(u - p, -0.1, 0.2)",
        "3 + v - 2*min(v/2 + p, max(u, 1)) + p",
        "p - 0.5*clip(2*p, min(v, 0), max(2*p - u, u))",
        "v - abs(v + p)",
        "p + max(u - p, 0) + min(v - p, 0)",
    ],
)
def test_a_sum_that_moves_into_a_bend_keeps_its_value(text):
    next, states = CALM | {"p": text}, np.random.default_rng(0).normal(size=(2, 200))
    system = System(loop(WIDE, next=next, disturbances={}).discrete, DAMPER, None, [])
    found = system.run(states, np.zeros((2, 0, 200)))[1, 0]
    assert found == pytest.approx(stepped(next, dict(zip("pv", states, strict=True)), {})["p"])
