"""The arithmetic of closed loops, against fractions and the standard library."""

import math
from fractions import Fraction

import numpy as np
import pytest

from ouroboros.specs.expressions import named, parse, with_relus
from ouroboros.verify.loops.derivatives import multiplied_out, rate_of
from ouroboros.verify.loops.intervals import Intervals
from ouroboros.verify.loops.pieces import positive_in_pieces
from ouroboros.verify.loops.series import Plant
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope

SCOPE = {name: named(name) for name in "xyu"}
FUNCTIONS = {"relu": lambda z: max(z, 0), "sigmoid": lambda z: 1 / (1 + math.exp(-z))}


def value_of(node, given):
    """Exact, unless it calls a function of `math`."""
    parts = [value_of(each, given) for each in node.operands]
    match node.kind:
        case "name":
            return given[min(node.names)]
        case "sum":
            return node.constant + sum(w * p for w, p in zip(node.weights, parts, strict=True))
        case "product":
            return parts[0] * parts[1]
        case "reciprocal":
            return 1 / parts[0]
    return Fraction((FUNCTIONS.get(node.kind) or getattr(math, node.kind))(parts[0]))


def at_point(monomials, generators, point):
    """Exactly, for each dimension."""
    terms = [math.prod(point[w >> 8] ** (w & 255) for w in row if w) for row in monomials.tolist()]
    return [sum(Fraction(g) * t for g, t in zip(own, terms, strict=True)) for own in generators.T]


def curved_set(random):
    """Of x, y and u, with 9 factors. Its high powers overflow a monomial when it is multiplied."""
    box = Zonotope.around(np.zeros(9), np.ones(9)).lifted(Factors())
    a, b = (box.mapped(random.normal(size=(3, 9)) * 0.5 ** np.arange(9) / 5) for _ in range(2))
    return a.times(b.scaled(1, 1), 30).scaled(1, [1.5, -1, 0.5])


@pytest.mark.parametrize("most", [16, 300])
@pytest.mark.parametrize(
    "texts", [("x*y^2 - u/3", "0.1 - x^3*u"), ("sin(x)*exp(y)", "log(x + 1)/(y - 2) + tanh(u*y)")]
)
def test_the_series_holds_the_derivatives_at_each_point(texts, most):
    random = np.random.default_rng(most)
    rates = {name: parse(text, SCOPE) for name, text in zip("xy", texts, strict=True)}
    start, step = curved_set(random), Fraction(1, 7)
    found = Plant(rates).series(start.projected([0, 1]), {"u": start.projected([2])}, step, 3, most)
    assert (found.rest < 0.1 * found.sizes())[:3].all() or most < 100
    for _ in range(6):
        point = [Fraction(int(k), 4) for k in random.integers(-8, 9, 10).clip(-4, 4)]
        given = dict(zip("xyu", at_point(*start[:2], point), strict=True))
        derivatives = [named("x"), named("y")]
        for order, (generators, rests) in enumerate(zip(*found[1:], strict=True)):
            ours = at_point(found.monomials, generators, point)
            for own, rest, each in zip(ours, rests, derivatives, strict=True):
                true = value_of(each, given) * step**order / math.factorial(order)
                assert abs(own - true) <= rest
            derivatives = [rate_of(each, rates) for each in derivatives]


@pytest.mark.parametrize(
    "text",
    [
        *("x*y - x^2/3", "1/(x - 9)", "sin(x) + y", "sin(3*x)", "cos(x)", "tanh(x)", "sigmoid(y)"),
        *("exp(x)", "log(x + 5)", "sqrt(x^2 + y^2)", "abs(x - y) - max(x, 2*y)"),
        *("clip(x, y, 1) - 3*clip(y, -1, 0.1)", "min(abs(x), abs(y)) - abs(abs(x) - 1)"),
    ],
)
def test_intervals_hold_each_value(text):
    random, expression = np.random.default_rng(0), with_relus(parse(text, SCOPE), {})
    for _ in range(15):
        ends = np.sort(random.integers(-6, 7, (2, 2))).tolist()
        box = {
            name: (Fraction(a, 3), Fraction(b, 3)) for name, (a, b) in zip("xy", ends, strict=True)
        }
        low, high = Intervals(box)(expression)
        for shares in np.ndindex(5, 5):
            given = {
                n: a + (b - a) * k / 4 for (n, (a, b)), k in zip(box.items(), shares, strict=True)
            }
            assert low - Fraction(1e-15) <= value_of(expression, given) <= high + Fraction(1e-15)


@pytest.mark.parametrize(
    "text", ["(x - 2*y + 1)^3 * (u - x)", "(x + sin(y))^2/(1 + u^2)", "(x + y)^9"]
)
def test_multiplying_out_keeps_the_value(text):
    expression, given = (
        parse(text, SCOPE),
        {"x": Fraction(1, 3), "y": Fraction(-5, 7), "u": Fraction(2)},
    )
    assert value_of(multiplied_out(expression), given) == value_of(expression, given)


def test_pieces_leave_out_no_point():
    random = np.random.default_rng(1)
    for _ in range(12):
        given = curved_set(random)
        point = [Fraction(int(k), 4) for k in random.integers(-8, 9, 10).clip(-4, 4)]
        x, y, _ = map(float, at_point(*given[:2], point))
        named_set = dict(zip("xyu", given.apart(), strict=True))
        for radius, holds in ((1e-6, False), (-0.02, True)):
            values = [parse(f"(x - {x})^2 + (y - {y})^2 - {radius}", SCOPE)]
            assert positive_in_pieces(values, named_set) == holds
