"""Expressions over intervals of fractions. They are coarser than zonotopes, but have no slack
where the arithmetic is exact, so they can show a comparison that holds with equality."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from ouroboros.specs.expressions import Expression, total
from ouroboros.verify.polyzono.curves import CURVES

Interval: TypeAlias = tuple[Fraction, Fraction]

_MOST_BITS = 2048  # A longer fraction is rounded outward.
_MOST_BENDS = 4  # Of one sum, that are taken case by case.
_UNDERFLOW = Fraction(1, 2**500)
_EXACT = {
    ("sin", 0): Fraction(0),
    ("cos", 0): Fraction(1),
    ("exp", 0): Fraction(1),
    ("log", 1): Fraction(0),
    ("tanh", 0): Fraction(0),
    ("sigmoid", 0): Fraction(1, 2),
}
_LIMITS = {"sin": (-1, 1), "cos": (-1, 1), "tanh": (-1, 1), "sigmoid": (0, 1)}
_LIMITS_BELOW = ("exp", "sqrt")  # They are never negative.


class NoBound(ArithmeticError):
    """An expression may have no value, or is too large."""


def as_interval(low: float, high: float) -> Interval:
    if not (math.isfinite(low) and math.isfinite(high)):
        raise NoBound
    return Fraction(low), Fraction(high)


def terms_of(node: Expression) -> dict[Expression, Fraction]:
    """The weight of each term beside the constant. Any expression is a sum of one term or more."""
    if node.kind != "sum":
        return {node: Fraction(1)}
    return dict(zip(node.operands, node.weights, strict=True))


def without(node: Expression, term: Expression) -> Expression:
    """It also loses the terms of weight 0, so confirm first that the whole has a value."""
    others = [(w, each) for each, w in terms_of(node).items() if w and each is not term]
    return total(others, node.constant)


class Intervals:
    """A call raises an ArithmeticError if the expression may have no value."""

    def __init__(self, given: Mapping[str, Interval]) -> None:
        self._given = given
        self._known: dict[Expression, Interval] = {}

    def __call__(self, node: Expression) -> Interval:
        if node not in self._known:
            low, high = self._value(node)
            if (
                max(abs(n).bit_length() for end in (low, high) for n in end.as_integer_ratio())
                > _MOST_BITS
            ):
                low, high = as_interval(
                    math.nextafter(float(low), -math.inf), math.nextafter(float(high), math.inf)
                )
            self._known[node] = low, high
        return self._known[node]

    def _value(self, node: Expression) -> Interval:
        parts = list(map(self, node.operands))
        if node.kind == "name":
            return self._given[next(iter(node.names))]
        if node.kind == "sum":
            return self._lowest(node, 1, _MOST_BENDS), -self._lowest(node, -1, _MOST_BENDS)
        if node.kind == "product":
            corners = [a * b for a in parts[0] for b in parts[1]]
            is_square = node.operands[0] is node.operands[1]
            return max(min(corners), Fraction(0)) if is_square else min(corners), max(corners)
        return _image(node.kind, *parts[0])

    def _lowest(self, node: Expression, sign: int, bends: int) -> Fraction:
        """Of sign * node. a + w relu(b) is the smaller of a and a + w b if w is negative, and else
        the larger. The least of a minimum loses nothing, so negative weights go first."""
        terms = {each: sign * weight for each, weight in terms_of(node).items()}
        lowest = sign * node.constant + sum(w * self(each)[w < 0] for each, w in terms.items())
        bent = [each for each, weight in terms.items() if each.kind == "relu" and weight]
        if not bent or not bends:
            return lowest
        bend = min(bent, key=terms.__getitem__)
        off = without(node, bend)
        on = total([(1, off), (sign * terms[bend], bend.operands[0])])
        cases = [self._lowest(each, sign, bends - 1) for each in (off, on)]
        return max(lowest, min(cases) if terms[bend] < 0 else max(cases))


def _image(kind: str, low: Fraction, high: Fraction) -> Interval:
    if kind == "relu":
        return max(low, Fraction(0)), max(high, Fraction(0))
    if kind == "reciprocal":
        if low <= 0 <= high:
            raise NoBound
        return 1 / high, 1 / low
    rises = kind not in ("sin", "cos") or (kind == "sin" and max(-low, high) < 1.5)
    if rises or low == high:
        return _at(kind, low)[0], _at(kind, high)[1]
    return _in_doubles(kind, low, high)


def _at(kind: str, z: Fraction) -> Interval:
    exact = _EXACT.get((kind, z.numerator)) if z.denominator == 1 else None
    if kind == "sqrt" and z >= 0:
        root = Fraction(math.isqrt(z.numerator), math.isqrt(z.denominator))
        exact = root if root * root == z else None
    return _in_doubles(kind, z, z) if exact is None else (exact, exact)


def _in_doubles(kind: str, low: Fraction, high: Fraction) -> Interval:
    """A curve's image allows for the rounding of its ends, and is NaN outside its domain."""
    with np.errstate(all="ignore"):
        ends = CURVES[kind].image(np.array(float(low)), np.array(float(high)))
    least, most = as_interval(*map(float, ends))
    least, most = least - _UNDERFLOW, most + _UNDERFLOW
    floor, ceiling = _LIMITS.get(kind, (0 if kind in _LIMITS_BELOW else least, most))
    return max(least, Fraction(floor)), min(most, Fraction(ceiling))
