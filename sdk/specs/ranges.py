"""What single inputs may be, and boxes made of that. Inside, every value is a number: a category is
its code, a time is seconds, and a missing value is NaN."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, Self, TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, unknown
from ouroboros.specs.decimals import Number, exact, spell
from ouroboros.specs.names import as_names, listed, quoted
from ouroboros.specs.times import as_seconds, spell_time

MAX_WHOLE = 10**15
MAX_CATEGORIES = 4096
BOOLEAN = ("false", "true")

End: TypeAlias = Number | date | time | np.datetime64 | str


@dataclass(frozen=True, init=False, slots=True)
class Range:
    """All numbers, dates or times from `low` to `high`, both included; with `integer`, only the
    whole ones. With `missing`, the input may also be absent."""

    low: Decimal
    high: Decimal
    integer: bool
    missing: bool
    present: bool  # False for the side of a box where the input is only ever missing.
    categories: tuple[str, ...]  # The names of all codes, from 0.
    time: str  # Or a kind from times.py.

    def __init__(self, low: End, high: End, integer: bool = False, missing: bool = False) -> None:
        (first, kind), (last, other_kind) = as_seconds(low), as_seconds(high)
        start, end = exact(first), exact(last)
        for key, flag in (("integer", integer), ("missing", missing)):
            if not isinstance(flag, bool):
                raise InputError(f"{key!r} must be true or false, not {flag!r}")
        if kind != other_kind:
            raise InputError(f"the ends {low} and {high} are of different kinds")
        if start > end:
            raise InputError(f"the range [{low}, {high}] is empty: write it as [low, high]")
        if integer:
            start = exact(start.to_integral_value(ROUND_CEILING))
            end = exact(end.to_integral_value(ROUND_FLOOR))
            if start > end:
                raise InputError(f"the range [{low}, {high}] holds no whole number")
            if not -MAX_WHOLE < start <= end < MAX_WHOLE:
                raise InputError("the range of an integer input must stay below 1e15 in size")
        self._set(low=start, high=end, integer=integer, missing=missing, time=kind)
        self._set(present=True, categories=())

    def _set(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def but(self, **fields: object) -> Self:
        changed = copy.copy(self)
        changed._set(**fields)
        return changed

    def part(self, low: Decimal | int, high: Decimal | int) -> Self:
        """The present values between those ends."""
        return self.but(low=Decimal(low), high=Decimal(high), missing=False)

    def holds(self, other: "Range") -> bool:
        if other.present and not (
            self.present and self.low <= other.low <= other.high <= self.high
        ):
            return False
        return self.missing or not other.missing

    @property
    def is_plain(self) -> bool:
        """Whether it is only numbers."""
        return not (self.missing or self.categories or self.time)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the categories in it."""
        return self.categories[int(self.low) : int(self.high) + 1] if self.present else ()

    def given(self, value: float) -> float | str | None:
        """A value as its user knows it."""
        if math.isnan(value := float(value)):
            return None
        if self.categories and value in range(len(self.categories)):
            return self.categories[int(value)]
        return (self.time and spell_time(value, self.time)) or value

    def spelled(self, value: float) -> str:
        found = self.given(value)
        if isinstance(found, str):
            return quoted(found) if self.categories else found
        return "missing" if found is None else repr(found)

    def __str__(self) -> str:
        ends = ((self.time and spell_time(e, self.time)) or spell(e) for e in (self.low, self.high))
        text = f"[{listed(list(map(quoted, self.names)) if self.categories else list(ends), 20)}]"
        return text + " or missing" * self.missing if self.present else "[missing]"


class Categories(Range):
    """One of these names. A category's code is its position, from 0."""

    __slots__ = ()

    def __init__(self, names: Iterable[object], missing: bool = False) -> None:
        if isinstance(names, str | Mapping) or not isinstance(names, Iterable):
            raise InputError(f"categories: expected a list of names, not {names!r}")
        texts = as_names("categories", list(map(_category, names)))
        if len(texts) > MAX_CATEGORIES:
            raise InputError(f"{len(texts):,} categories are past the limit of {MAX_CATEGORIES:,}")
        if not texts and missing is not True:
            raise InputError("the list of categories is empty")
        super().__init__(0, max(len(texts) - 1, 0), True, missing)
        self._set(categories=texts, present=bool(texts))


def _category(name: object) -> object:
    if isinstance(name, bool | np.bool_):
        return str(name).lower()
    return str(name) if isinstance(name, int | float | Decimal | np.number | str) else name


RangeLike: TypeAlias = Range | Sequence[Any] | Mapping[str, Any] | bool | None
Box: TypeAlias = Mapping[str, Range]

_KEYS = ("range", "integer", "categories", "boolean", "missing")


def as_range(value: object) -> Range:
    if isinstance(value, Range):
        return value
    ends = list(value) if isinstance(value, np.ndarray) and value.ndim == 1 else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise InputError("expected a range, written [low, high]")
    return Range(*ends)


def as_input(value: object) -> Range:
    """A range, or a table with the keys of an input."""
    if not isinstance(value, Mapping):
        if isinstance(value, list | tuple) and _are_names(value):
            raise InputError('expected a number; names are written { categories = ["a", "b"] }')
        return as_range(value)
    if stranger := next((key for key in value if key not in _KEYS), None):
        raise unknown("key", stranger, _KEYS)
    missing, kinds = value.get("missing", False), value.keys() - {"missing"}
    if kinds == {"categories"}:
        return Categories(value["categories"], missing)
    if kinds == {"boolean"} and value["boolean"] is True:
        return Categories(BOOLEAN, missing)
    if kinds - {"integer"} != {"range"}:
        raise InputError("an input has one of: a 'range', its 'categories', or boolean = true")
    side = as_range(value["range"])
    return Range(side.low, side.high, value.get("integer", False), missing).but(time=side.time)


def as_side(value: object) -> Range:
    """Of a spec's box. It may also be a category, a list of some, or None for a missing value."""
    if value == {"missing": True} if isinstance(value, Mapping) else value is None:
        return Categories((), missing=True)
    names = [value] if isinstance(value, str | bool) else value
    if isinstance(names, list | tuple) and _are_names(names):
        return Categories([name for name in names if name is not None], None in names)
    return as_input(value)


def _are_names(items: Sequence[object]) -> bool:
    is_text = bool(items) and all(isinstance(each, str | bool | None) for each in items)
    return is_text and not (len(items) == 2 and all(as_seconds(each)[1] for each in items))


def as_box(ranges: object, of_domain: bool = False) -> Box:
    if not isinstance(ranges, Mapping):
        raise InputError("expected a table of input names and their ranges")
    box = {}
    for name, value in ranges.items():
        try:  # Not `place`, which costs too much for a million boxes.
            box[name] = as_input(value) if of_domain else as_side(value)
            if of_domain and not box[name].present:
                raise InputError("the list of categories is empty")
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return box


def ends_of(box: Box) -> Floats:
    """Of the present values: the nearest doubles, as (2, inputs)."""
    return np.array([(side.low, side.high) for side in box.values()], np.float64).reshape(-1, 2).T


def spread_over(low: Floats, high: Floats, count: int) -> Floats:
    """Points all over a box, the same each time: squares, times an irrational number. That is
    cheaper than importing numpy.random."""
    steps = np.arange(1.0, count * len(low) + 1).reshape(count, -1)
    return np.asarray(low + (high - low) * (steps**2 * np.sqrt(0.5) % 1))
