"""The formulas of a loop over intervals of long decimals, rounded outwards. An interval stays one
number for as long as the arithmetic is exact. Where a formula may have no value, it raises
ArithmeticError."""

from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, Inexact, localcontext
from functools import cache, reduce
from typing import NamedTuple

from ouroboros.specs.discrete import Formula


class Span(NamedTuple):
    low: Decimal
    high: Decimal


def point(x: Decimal | int) -> Span:
    return Span(Decimal(x), Decimal(x))


def _sine_series(x: Decimal, digits: int) -> Decimal:
    """For x up to 4 in size. Its terms then alternate and shrink, so it stops within the last."""
    total, term, n = x, x, 1
    while n < 5 or (term and term.adjusted() > -digits):
        n += 2
        total += (term := -term * x * x / (n * (n - 1)))
    return total


@cache
def _half_turn(digits: int) -> Decimal:
    """Each step from x to x + sin x triples the digits of pi."""
    with localcontext(prec=digits):
        x = Decimal(3)
        for _ in range(8):
            x += _sine_series(x, digits)
    return x


class Arithmetic:
    def __init__(self, digits: int) -> None:
        self._digits = digits
        self._down, self._up = (Context(digits, way) for way in (ROUND_FLOOR, ROUND_CEILING))

    def sum(self, terms: Sequence[tuple[Decimal, Span]], plus: Decimal) -> Span:
        return reduce(self._add, (self._times(point(a), x) for a, x in terms), point(plus))

    def quotient(self, a: Span, b: Span) -> Span:
        if b.low <= 0 <= b.high:
            raise ZeroDivisionError
        return self._at_corners(Context.divide, a, b)

    def value(self, formula: Formula, operands: Sequence[Span]) -> Span:
        if formula.op == "sum":
            total = self.sum(list(zip(formula.weights, operands, strict=True)), formula.plus)
            return self.quotient(total, point(formula.over))
        x, y = operands[0], operands[-1]
        rules: dict[str, Callable[[], Span]] = {
            "product": lambda: self._times(x, y),
            "min": lambda: Span(*map(min, x, y)),
            "max": lambda: Span(*map(max, x, y)),
            "power": lambda: self._power(x, formula.exponent),
            "exp": lambda: self._rising(Context.exp, x),
            "log": lambda: self._log(x),
            "tanh": lambda: self.sum([(Decimal(2), self._sigmoid(self._add(x, x)))], Decimal(-1)),
            "sigmoid": lambda: self._sigmoid(x),
            "sin": lambda: self._sine(x, quarter_turns=0),
            "cos": lambda: self._sine(x, quarter_turns=1),
            "floor": lambda: Span(*(end.to_integral_value(ROUND_FLOOR) for end in x)),
        }
        return rules[formula.op]()

    def _add(self, a: Span, b: Span) -> Span:
        return Span(self._down.add(a.low, b.low), self._up.add(a.high, b.high))

    def _times(self, a: Span, b: Span) -> Span:
        return self._at_corners(Context.multiply, a, b)

    def _at_corners(
        self, op: Callable[[Context, Decimal, Decimal], Decimal], a: Span, b: Span
    ) -> Span:
        pairs = [(x, y) for x in set(a) for y in set(b)]
        return Span(min(op(self._down, *p) for p in pairs), max(op(self._up, *p) for p in pairs))

    def _rising(self, function: Callable[[Context, Decimal], Decimal], x: Span) -> Span:
        """These round to nearest, whatever the context says."""
        own = Context(self._digits)
        low, high = (function(own, end) for end in x)
        if own.flags[Inexact]:
            return Span(own.next_minus(low), own.next_plus(high))
        return Span(low, high)

    def _log(self, x: Span) -> Span:
        if x.low <= 0:
            raise ArithmeticError
        return self._rising(Context.ln, x)

    def _power(self, x: Span, exponent: Decimal) -> Span:
        if exponent < 0:
            return self.quotient(point(1), x)
        if exponent < 1:
            return self._rising(Context.sqrt, x)
        return reduce(self._times, [x] * int(exponent))

    def _sigmoid(self, x: Span) -> Span:
        falling = self._rising(Context.exp, self._times(point(-1), x))
        return self.quotient(point(1), self._add(point(1), falling))

    def _sine(self, x: Span, quarter_turns: int) -> Span:
        """No slope is above 1. The 20 further digits pay for the rounding of the series, and for
        taking away up to 10^10 turns."""
        if not any(x):
            return point(quarter_turns)
        if x.low.adjusted() > 9:
            raise OverflowError
        digits = self._digits + 20
        with localcontext(prec=digits):
            turned = x.low + quarter_turns * _half_turn(digits) / 2
            near = _sine_series(turned.remainder_near(2 * _half_turn(digits)), digits)
        room = self._up.add(self._up.subtract(x.high, x.low), Decimal(1).scaleb(-self._digits))
        return self._add(point(near), Span(room.copy_negate(), room))
