"""The exact decimal numbers of a spec."""

import decimal
import math
import numbers
from decimal import Decimal
from typing import TypeAlias

from ouroboros.errors import InputError

Number: TypeAlias = int | float | Decimal

MAX_DIGITS = 200
MAX_ORDER = 100

# Sums and products that would not fit raise an error instead of rounding.
EXACT = decimal.Context(
    prec=10 * MAX_DIGITS, traps=[decimal.Inexact, decimal.Overflow, decimal.InvalidOperation]
)


def exact(value: object) -> Decimal:
    """A float stands for the decimal that it prints as, so 0.1 is one tenth."""
    if isinstance(value, Decimal):
        number = value
    elif isinstance(value, int) and not isinstance(value, bool):
        number = Decimal(value)
    elif isinstance(value, numbers.Real) and not isinstance(value, bool | numbers.Rational):
        number = Decimal(str(value))
    elif isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = Decimal(int(value))
    else:
        raise InputError(f"expected a number, not {value!r}")
    if not number.is_finite():
        raise InputError(f"expected a finite number, not {value}")
    if not number:
        return Decimal(0)
    if not -MAX_ORDER <= number.adjusted() < MAX_ORDER:
        raise InputError(f"{number:.3e} is outside the limits of 1e-{MAX_ORDER} to 1e{MAX_ORDER}")
    if len(str(number)) > MAX_DIGITS and len(bytes(number.as_tuple()[1]).strip(b"\0")) > MAX_DIGITS:
        raise InputError(f"a number has more than {MAX_DIGITS} digits")
    return number


def spell(number: Decimal) -> str:
    """The one spelling of a number, which JSON and TOML both read."""
    shortest = EXACT.normalize(number)
    return format(shortest, "f" if -7 < shortest.adjusted() < 16 else "e")


def float_below(number: Decimal) -> float:
    """A double that is at most the number: the same one that the checker takes."""
    nearest = float(number)
    if number == nearest and _is_short(number):
        return nearest
    return math.nextafter(nearest, -math.inf)


def float_above(number: Decimal) -> float:
    return -float_below(number.copy_negate()) + 0.0


def _is_short(number: Decimal) -> bool:
    """Whether the checker recognises that a double holds this number (see decimal.cpp)."""
    shortest = EXACT.normalize(number.copy_abs())
    _, digits, exponent = shortest.as_tuple()
    assert isinstance(exponent, int)
    whole = int(EXACT.scaleb(shortest, -exponent))
    odd_part = whole * 5**exponent if exponent >= 0 else whole // 5**-exponent
    return len(digits) <= 19 and bool(odd_part <= 2**53)
