"""Ranges of single inputs, and boxes made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place, unknown
from ouroboros.specs.decimals import Number, exact, spell

MAX_WHOLE = 10**15


@dataclass(frozen=True, init=False, slots=True)
class Range:
    """All numbers from `low` to `high`, both included; with `integer`, only the whole ones."""

    low: Decimal
    high: Decimal
    integer: bool

    def __init__(self, low: Number, high: Number, integer: bool = False) -> None:
        start, end = exact(low), exact(high)
        if not isinstance(integer, bool):
            raise InputError(f"'integer' must be true or false, not {integer!r}")
        if start > end:
            raise InputError(f"the range [{low}, {high}] is empty: write it as [low, high]")
        if integer:
            start = exact(start.to_integral_value(ROUND_CEILING))
            end = exact(end.to_integral_value(ROUND_FLOOR))
            if start > end:
                raise InputError(f"the range [{low}, {high}] holds no whole number")
            if not -MAX_WHOLE < start <= end < MAX_WHOLE:
                raise InputError("the range of an integer input must stay below 1e15 in size")
        object.__setattr__(self, "low", start)
        object.__setattr__(self, "high", end)
        object.__setattr__(self, "integer", integer)

    def __str__(self) -> str:
        return f"[{spell(self.low)}, {spell(self.high)}]"


RangeLike: TypeAlias = Range | Sequence[Number]
Box: TypeAlias = Mapping[str, Range]


def as_range(value: object) -> Range:
    if isinstance(value, Range):
        return value
    ends = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise InputError("expected a range, written [low, high]")
    return Range(*ends)


def as_box(ranges: object) -> Box:
    if not isinstance(ranges, Mapping):
        raise InputError("expected a table of input names and their ranges")
    box = {}
    for name, value in ranges.items():
        try:  # Not `place`, which costs too much for a million boxes.
            box[name] = as_range(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return box


def ends_of(box: Box) -> Floats:
    """The nearest doubles, as (2, inputs)."""
    return np.array([(side.low, side.high) for side in box.values()], np.float64).reshape(-1, 2).T


def spread_over(low: Floats, high: Floats, count: int) -> Floats:
    """Points all over a box, the same each time: squares, times an irrational number. That is
    cheaper than importing numpy.random."""
    steps = np.arange(1.0, count * len(low) + 1).reshape(count, -1)
    return np.asarray(low + (high - low) * (steps**2 * np.sqrt(0.5) % 1))


def narrow(domain: Box, order: Mapping[str, int], when: Box) -> Box:
    """`when` in its one canonical form: in input order, with only the ranges that narrow."""
    for name in when:
        if name not in domain:
            raise unknown("input", name, domain)
    box = {}
    for name in sorted(when, key=order.__getitem__):
        whole, part = domain[name], when[name]
        if part.integer != whole.integer:
            with place(name):
                if part.integer:
                    raise InputError("only [inputs] can declare an input an integer")
                part = Range(part.low, part.high, integer=True)
        if part.low < whole.low or part.high > whole.high:
            raise InputError(f"{name}: {part} reaches outside the input's range {whole}")
        if part != whole:
            box[name] = part
    return box
