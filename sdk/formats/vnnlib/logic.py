"""Formulas over inputs and outputs, kept as lists of disjuncts."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import chain, groupby
from typing import NamedTuple, TypeAlias

from ouroboros.errors import InputError
from ouroboros.specs.decimals import EXACT, exact

MAX_DISJUNCTS = 2_000_000
MAX_COMPARISONS = 20_000_000  # In all the disjuncts that come of multiplying out.

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
CONSTANT = ""
SLOT = "#"

# The factor of each name: X_i, Y_j, CONSTANT, or SLOT and a column.
Sum: TypeAlias = dict[str, Fraction]
Terms: TypeAlias = tuple[tuple[str, Decimal], ...]


class Slot(NamedTuple):
    """Stands for a number that differs between disjuncts of one shape."""

    column: int
    negated: bool


class Bound(NamedTuple):
    input: str
    op: str
    value: Decimal | Slot


class Comparison(NamedTuple):
    terms: Terms  # Outputs and then inputs, each in their order. Not one input alone.
    op: str
    value: Decimal | Slot

    @property
    def names_inputs(self) -> bool:
        return self.terms[-1][0][0] == "X"

    @property
    def is_on_inputs(self) -> bool:
        return self.terms[0][0][0] == "X"


class Disjunct(NamedTuple):
    """All of these hold. `token` is where the alternative of an `or` with these bounds starts."""

    bounds: tuple[Bound, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    token: int = 0


Formula: TypeAlias = list[Disjunct]  # At least one of these holds.


def confirm_size(disjuncts: int, comparisons: int = 0) -> None:
    if disjuncts > MAX_DISJUNCTS:
        raise InputError(f"the formula has more than the limit of {MAX_DISJUNCTS:,} disjuncts")
    if comparisons > MAX_COMPARISONS:
        raise InputError(
            f"the formula multiplies out to more than the limit of {MAX_COMPARISONS:,} comparisons"
        )


class Multiplier:
    """Multiplies conjunctions out, and refuses before their sum would pass the limits."""

    def __init__(self) -> None:
        self._comparisons = 0

    def conjoin(self, formulas: Sequence[Formula]) -> Formula:
        """The order is that of nested loops, with the first formula outermost."""
        if not all(formulas):
            return []
        factors: list[Formula] = []
        for single, run in groupby(formulas, key=lambda formula: len(formula) == 1):
            parts = list(run)
            factors += [[_joined([formula[0] for formula in parts])]] if single else parts
        if len(factors) == 1:
            return factors[0]
        self._charge(factors)
        product = [Disjunct()]
        for factor in factors:
            product = [
                Disjunct(a.bounds + b.bounds, a.comparisons + b.comparisons, b.token or a.token)
                for a in product
                for b in factor
            ]
        return product

    def _charge(self, factors: Sequence[Formula]) -> None:
        count = 1
        for factor in factors:
            count *= len(factor)
            confirm_size(count)
        # Bounds that come from one factor alone are shared and not copied.
        copied = sum(any(each.bounds for each in factor) for factor in factors) > 1
        for factor in factors:
            size = sum(len(each.comparisons) + copied * len(each.bounds) for each in factor)
            self._comparisons += size * (count // len(factor))
        confirm_size(count, self._comparisons)


def _joined(parts: Sequence[Disjunct]) -> Disjunct:
    return Disjunct(
        tuple(chain.from_iterable([part.bounds for part in parts])),
        tuple(chain.from_iterable([part.comparisons for part in parts])),
        max([part.token for part in parts]),
    )


def compare(left: Sum, op: str, right: Sum) -> Formula:
    """`op` is one of <, <=, > and >=."""
    if not any(name.startswith(("X", "Y")) for name in left):
        left, op, right = right, MIRRORED[op], left
    factors = {name: left.get(name, 0) - right.get(name, Fraction()) for name in left | right}
    names = [name for name in factors if factors[name] and name.startswith(("X", "Y"))]
    names.sort(key=lambda name: (name[0] == "X", int(name[2:])))
    rest = {name: -a for name, a in factors.items() if a and not name.startswith(("X", "Y"))}
    if not names:
        if rest.keys() - {CONSTANT}:
            raise InputError("the comparison may be true in some disjuncts and false in others")
        value = rest.get(CONSTANT, 0)
        holds = (value > 0) == (op[0] == "<") if value else len(op) == 2
        return [Disjunct()] if holds else []
    if names[0][0] == "Y" or len(names) > 1:
        scale = _decimal_scale([*(factors[name] for name in names), *rest.values()])
        terms = tuple((name, _decimal(factors[name] * scale)) for name in names)
        return [Disjunct((), (Comparison(terms, op, _value(rest, scale)),))]
    factor = factors[names[0]]
    bound = Bound(names[0], op if factor > 0 else MIRRORED[op], _value(rest, 1 / factor))
    return [Disjunct((bound,))]


def _value(rest: Sum, scale: Fraction) -> Decimal | Slot:
    if rest.keys() <= {CONSTANT}:
        return _decimal(rest.get(CONSTANT, 0) * scale)
    name, factor = next(iter(rest.items()))
    if len(rest) > 1 or abs(factor * scale) != 1:
        raise InputError("a number that differs between disjuncts is not a bound by itself")
    return Slot(int(name.removeprefix(SLOT)), factor * scale < 0)


def _decimal_scale(numbers: Iterable[Fraction]) -> Fraction:
    """The least whole number that makes decimals of them all."""
    scale = 1
    for number in numbers:
        below = (number * scale).denominator
        scale *= below // math.gcd(below, 10 ** below.bit_length())
        exact(scale)
    return Fraction(scale)


def _decimal(number: Fraction) -> Decimal:
    if number.denominator == 1:
        return exact(number.numerator)
    try:
        return exact(EXACT.divide(number.numerator, number.denominator))
    except ArithmeticError:
        raise InputError(
            f"the bound, about {number.numerator / Decimal(number.denominator):.6g}, has no "
            "exact decimal form: round it"
        ) from None
