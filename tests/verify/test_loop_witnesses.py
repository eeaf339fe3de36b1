"""A discrete loop is violated only by a run that misses in exact arithmetic."""

from decimal import Decimal

import mpmath
import numpy as np
import pytest
from nets import net

from ouroboros.specs.discrete import Formula
from ouroboros.verify import ClosedLoop, Goal, verify_loop
from ouroboros.verify.discrete.spans import Arithmetic, Span

SAME = net(([[1.0]], [0]))
UNSTABLE = "clip(x/3*(1 - min(n, 1)) + min(n, 1)*(100*x - 33), 0, 1)"  # It rests at 1/3.


def verdict(initial, next, goal, **options):
    loop = ClosedLoop(SAME, initial=initial, next=next, inputs=["x"], outputs=["u"], goals=[goal])
    return verify_loop(loop, timeout=1, **options).verdict


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize(
    ("initial", "next", "goal"),
    [
        ({"x": 0}, {"x": "x + 1/3"}, Goal("floor(x) >= 1.5", at=6)),
        ({"x": (0, 0.5)}, {"x": "0.5*x + 0.5"}, Goal("x < 1", at=500)),
        ({"x": (0, 400)}, {"x": "x"}, Goal("sigmoid(x) < 1", at=1)),
        ({"x": (150, 200)}, {"x": "x"}, Goal("tanh(x) < 1", at=1)),
        ({"x": 1, "n": 0}, {"x": UNSTABLE, "n": "n + 1"}, Goal("x >= 0.3", at=80)),
    ],
)
def test_a_true_goal_that_rounding_breaks_is_not_violated(initial, next, goal, arithmetic):
    assert verdict(initial, next, goal, arithmetic=arithmetic) != "violated"


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
def test_a_miss_is_confirmed_where_no_decimal_holds_the_run(arithmetic):
    goal = Goal("x <= 5", at=20)
    assert verdict({"x": 1}, {"x": "u + cos(x)/7 + 1/3"}, goal, arithmetic=arithmetic) == "violated"


@pytest.mark.parametrize(
    ("op", "exponent", "truth"),
    [
        *[(op, 0, getattr(mpmath, op)) for op in ("exp", "log", "tanh", "sigmoid", "sin", "cos")],
        *[("power", k, lambda x, k=k: x**k) for k in (-1, 0.5, 2, 7)],
        ("floor", 0, mpmath.floor),
    ],
)
def test_an_interval_holds_the_true_value_and_little_more(op, exponent, truth):
    random = np.random.default_rng(0)
    signs = [1] if op == "log" or exponent == 0.5 else [1, -1]
    formula = Formula(op, (0,), exponent=Decimal(exponent))
    with mpmath.workdps(90):
        for x in random.choice(signs, 40) * 10 ** random.uniform(-9, 2, 40):
            low = Decimal(f"{x:.12e}")
            ends = Span(low, low + abs(low).scaleb(-14) * int(random.integers(2)))
            least, most = (mpmath.mpf(str(end)) for end in Arithmetic(30).value(formula, [ends]))
            values = [truth(mpmath.mpf(str(end))) for end in ends]
            slack = mpmath.mpf(10) ** -80 * abs(values[0])  # For mpmath's own rounding.
            assert least - slack <= min(values) and max(values) <= most + slack
            assert most - least < 1e-11 * (1 + abs(values[0]))
