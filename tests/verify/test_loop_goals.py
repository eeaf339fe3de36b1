"""Goals with alternatives, and goals with no room. Each verdict follows from a closed form."""

import pytest
from checker.forging import linear
from verify.loop_plants import plant

from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network
from ouroboros.verify import Goal, verify_loop
from ouroboros.verify.loops import search

WINDY = {"disturbances": {"w": (-1, 1), "z": (-1, 1)}}
CLIPPED = {"controls": {"c": "clip(u, -0.3, 0.7)"}}


def during(rate, start, then, **more):
    return plant(rate, start, Goal(then, during=(0, 1)), **more)


def at(time, rate, start, then, **more):
    return plant(rate, start, Goal(then, at=time), **more)


def ending_in(activation, *parameters):
    return {"controller": Network([Layer([[3]], [0], activation, parameters)])}


def verdict_of(loop):
    return verify_loop(loop, timeout=20).verdict


def verdict_of_enclosure(loop, monkeypatch):
    """With no simulation to find the miss first."""
    monkeypatch.setattr(search._Search, "_confirm_worst", lambda *_: None)
    monkeypatch.setattr(search._Search, "_attack", lambda *_: None)
    monkeypatch.setattr(search, "_MOST_SPLITS", 3)
    return verdict_of(loop)


@pytest.mark.parametrize(
    "loop",
    [
        during("1", 0, "x < 0.30001 or x > 0.3"),  # They take turns within a step.
        during("1", 0, "x <= 0.3 or x >= 0.3"),
        during("1", 0, "x > 5 or (x > -1 and (x < -2 or x < 2))"),
        during("u", (-1, 1), "x < 0.001 or x > 0"),
        # No halving of the initial box can part these.
        during("0", 0, "w < 0.1 or z < 0.1 or w + z > 0.199", **WINDY),
        during("0", 0, "abs(w) > 0.5 or abs(z) > 0.5 or abs(w + z) < 1.001", **WINDY),
        during("0", 0, "w^2 + z^2 > 0.5 or w*z < 0.27", **WINDY),
        during("0", 0, "sqrt(w^2 + z^2) > 0.5 or w + z < 0.72", **WINDY),
    ],
)
def test_alternatives_that_hold_on_different_parts(loop):
    assert verdict_of(loop) == "proved"


@pytest.mark.parametrize(
    "loop",
    [
        during("1", 0, "x < 0.3123 or x > 0.31231"),  # For a moment inside a step.
        during("1", 0, "x > 5 or (x > -1 and x < 0.9)"),
        at(0, "0", (0, 1), "x < 0.3123 or x > 0.31231"),  # From a tiny region.
        at(0, "0", (0, 1), "x < 0.5 or x > 0.5"),
        during("0", 0, "abs(w) > 0.5 or abs(z) > 0.5 or abs(w + z) < 0.9", **WINDY),
    ],
)
def test_a_miss_of_every_alternative_is_found(loop, monkeypatch):
    assert verdict_of(loop) == "violated"
    assert verdict_of_enclosure(loop, monkeypatch) == "unknown"


@pytest.mark.parametrize(
    "loop",
    [
        during("1", 0, "x >= 0"),
        during("1 - x^2", (0, 1), "0 <= x <= 1"),
        during("2 + u", (0.1, 0.2), "x >= 0.1"),
        during("cos(3*t)", 0, "x >= 0"),  # Its rate soon turns.
        during("-x", (0, 1), "0 <= x <= 1"),
        during("-sin(x)", (-0.7, 0.7), "abs(x) <= 0.7"),
        during("x*(1 - x)*(2 + w)", (0, 1), "0 <= x <= 1", **WINDY),
        during("0", 0.1, "0.1 <= x <= 0.1"),
        during("1", (0, 0.1), "x <= 1.1"),  # It reaches its edge at the end.
        during("c", 0, "-0.3 <= x <= 0.7", inputs=["9*w"], **CLIPPED, **WINDY),
        during({"x": "v", "v": "1 + u"}, {"x": 0, "v": 0}, "x >= 0"),
        during({"x": "-x", "y": "-y"}, {"x": (1, 2), "y": (0, 1)}, "x >= y"),
        during({"x": "y", "y": "-x"}, {"x": 0.6, "y": 0.8}, "x^2 + y^2 <= 1"),
        during({"x": "y", "y": "-x - y"}, {"x": (-1, 1), "y": (-1, 1)}, "x^2 + y^2 <= 2"),
        plant("-40*x", (0.5, 1), Goal("x > 0", during=(1, 2))),
        at(1, "0", (0.1, 0.3), "0.1 <= x <= 0.3"),
        at(0, "u", (0.1, 0.3), "0.3 <= 3*x <= 0.9"),
        at(0, "u", (0, 0.09), "0 <= sqrt(x) <= 0.3"),
        at(0, {"x": "1", "y": "1"}, {"x": (-3, 3), "y": (-4, 4)}, "sqrt(x^2 + y^2) <= 5"),
        during("c", (-5, 5), "-0.3 <= c <= 0.7 and abs(c) <= 0.7", **CLIPPED),
        during("0", (-5, 5), "abs(c) <= 0.2", controls={"c": "max(min(u, 0.2), -0.2)"}),
        during("0", (-5, 5), "u >= 0", **ending_in("relu")),
        during("0", (-5, 5), "-1 <= u <= 2", **ending_in("clip", -1, 2)),
    ],
)
def test_a_goal_on_its_edge_is_proved(loop):
    assert verdict_of(loop) == "proved"


@pytest.mark.parametrize(
    "loop",
    [
        during("1", 0, "x > 0"),
        during("1", (0.1, 0.2), "x > 0.1"),
        during("-x", (0, 1), ["x <= 1", "x > 0"]),
        at(0, "u", (0.1, 0.3), "3*x > 0.3"),
        at(1, "0", (0.1, 0.3), "x < 0.3"),
        at(1, "1", 0, "x < 1"),
        during("c", (-5, 5), "c < 0.7", **CLIPPED),
        during("cos(4*t)", 0, "x >= 0"),  # It comes back.
        during("t - 0.0001", 0, "x >= 0"),  # It dips for a moment.
        during({"x": "v", "v": "1"}, {"x": 0, "v": (-1e-4, 1)}, "x >= 0"),
    ],
)
def test_equality_and_dips_are_violations(loop, monkeypatch):
    assert verdict_of(loop) == "violated"
    assert verdict_of_enclosure(loop, monkeypatch) == "unknown"


@pytest.mark.parametrize(
    "loop",
    [
        during("1", 0, "x < 0.3123 or x > 0.3123"),
        during("0", 0, "w < 0.1 or z < 0.1 or w + z > 0.2000001", **WINDY),
        during("0", 0, "w^2 + z^2 > 0.5 or w*z < 0.2499999", **WINDY),
        during("0", 0, "sqrt(w^2 + z^2) > 0.5 or w + z < 0.707106", **WINDY),
        during("0", 0, "sqrt(w^2 + z^2) < 0.5 or w + z < 0.1 or w > 0.353553 or z > 0.36", **WINDY),
        during("1", 0.1, "x >= 0.1 + 1e-30"),
        during("-x - 1e-30", 0, "x >= 0"),
        during("t - 1e-20", 0, "x >= 0"),
        during("1", 0, "x <= 1 - 1e-30"),
        during({"x": "v", "v": "1"}, {"x": 0, "v": -1e-30}, "x >= 0"),
        during({"x": "-x", "y": "1e-30 - y"}, {"x": 1, "y": 1}, "x >= y"),
        during({"x": "y", "y": "1e-30*y - x"}, {"x": 0.6, "y": 0.8}, "x^2 + y^2 <= 1"),
        during("0", -5, "c <= 0.7 - 1e-30", **CLIPPED),
        during("0", 0, "c >= 0", controls={"c": "-1e-30*t"}),  # It jumps when a period ends.
        during("-sqrt(x)", 0.01, "x > 0"),  # It is not smooth at its edge, and so gets there.
        during("-1e-30", 0, "sqrt(x) >= 0"),
        at(0, "0", 0, "u >= 0", inputs=["1e-30"], controller=linear([[-1]])),
    ],
)
def test_the_slightest_miss_is_not_proved(loop, monkeypatch):
    assert verdict_of_enclosure(loop, monkeypatch) == "unknown"
