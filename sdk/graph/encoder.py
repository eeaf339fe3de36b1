"""What turns the user's values into a network's inputs. docs/internals/inference.md defines it.

Each input has a table. A value has a *place* among the table's knots, and the place gives one or
more *features*: whole numbers, between those of the two knots around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ouroboros.arrays import Flags, Floats, Indices, to_float32
from ouroboros.errors import InputError
from ouroboros.specs.ranges import Box, Range

FRACTION = 24  # Bits of a place, after the number of its knot.
MAX_FEATURE = 2**23 - 1  # In size.
LEAST_KNOT = 2.0**-400  # In size, unless it is 0; and the least gap between two.
_FLUSHED = 2.0**-125  # A CPU may take anything smaller for 0.


def fixed_point(values: Floats, bits: Indices | int) -> Indices:
    """The nearest multiples of 2^-bits, as whole numbers."""
    with np.errstate(over="ignore"):
        scaled: Floats = np.clip(np.ldexp(values, bits), -(2.0**62), 2.0**62)
    return np.floor(scaled).astype(np.int64) + (scaled - np.floor(scaled) >= 0.5)


@dataclass(frozen=True, eq=False)
class Table:
    knots: Floats  # Increasing.
    values: NDArray[np.int32]  # (knots + 1, features). The last row is for a missing value.
    double: bool = False  # If not, a value is rounded to float32 first.
    # In an integer network: values are fixed-point numbers with so many bits, as the knots are.
    bits: int | None = None

    @property
    def absent(self) -> int:
        return len(self.knots) << FRACTION

    @property
    def user_knots(self) -> Floats:
        return np.ldexp(self.knots, -(self.bits or 0))

    def rounded(self, values: Floats) -> Floats:
        return values if self.double else to_float32(values).astype(np.float64)

    def places(self, values: Floats) -> Indices:
        """Of values as they are, with NaN for a missing one. This never reverses an order."""
        missing = np.isnan(values)
        values = np.where(missing | (np.abs(values) < np.finfo(np.float64).tiny), 0, values)
        if self.bits is None:
            x = values.clip(self.knots[0], self.knots[-1])
            knot = self.knots.searchsorted(x, "right") - 1
            rates = np.append(2.0**FRACTION / np.diff(self.knots), 0)
            fraction = ((x - self.knots[knot]) * rates[knot]).astype(np.int64)
        else:
            knots, shifts, steps = self.whole_knots
            n = fixed_point(values, self.bits).clip(knots[0], knots[-1])
            knot = knots.searchsorted(n, "right") - 1
            fraction = ((n - knots[knot]) >> shifts[knot]) * steps[knot] >> 30
        return np.where(missing, self.absent, (knot << FRACTION) + fraction)

    @cached_property
    def whole_knots(self) -> Indices:
        """As ouro_int_knot: the knots, their shifts and their rates."""
        knots = self.knots.astype(np.int64)
        gaps = np.diff(knots)
        shifts = np.maximum(np.frexp(gaps)[1] - FRACTION, 0)
        return np.array([knots, np.append(shifts, 0), np.append(2**54 // (gaps >> shifts), 0)])

    def features(self, places: Indices) -> Indices:
        """(places, features)"""
        row, fraction = places >> FRACTION, (places & (2**FRACTION - 1))[:, None]
        return np.asarray(self.values[row] + (self._steps[row] * fraction >> FRACTION))

    @cached_property
    def _steps(self) -> Indices:
        return np.asarray(np.diff(self.values.astype(np.int64), axis=0, append=0))

    def span(self, low: Floats, high: Floats) -> tuple[Indices, Indices]:
        """The first and the last place that present values between those ends may get."""
        first, last = self.rounded(low), self.rounded(high)
        if self.bits is not None:  # A value may come either way.
            first, last = np.minimum(first, low), np.maximum(last, high)
        first = np.where((first > 0) & (first < _FLUSHED), 0, first)
        last = np.where((last < 0) & (last > -_FLUSHED), 0, last)
        return self.places(first), self.places(last)

    def hull(self, first: Indices, last: Indices) -> tuple[Indices, Indices]:
        """The least and the greatest of each feature, from one place to another."""
        ends = self.features(first), self.features(last)
        least, most = np.minimum(*ends), np.maximum(*ends)
        start, end = (first >> FRACTION) + 1, last >> FRACTION  # The knots between.
        if (some := np.flatnonzero(start <= end)).size:
            level = np.frexp(end[some] - start[some] + 1)[1] - 1
            for at in (start[some], end[some] + 1 - (1 << level)):
                least[some] = np.minimum(least[some], self._extremes[0][level, at])
                most[some] = np.maximum(most[some], self._extremes[1][level, at])
        return least, most

    @cached_property
    def _extremes(self) -> list[NDArray[np.int32]]:
        """[least or greatest][n, k, feature], over 2^n knots from k on."""
        found = []
        for pick in (np.minimum, np.maximum):
            levels = [self.values[:-1]]
            while (reach := 2 ** (len(levels) - 1)) < len(self.knots):
                levels.append(pick(levels[-1], np.roll(levels[-1], -reach, axis=0)))
            found.append(np.array(levels))
        return found

    def moves(self, first: Indices, last: Indices) -> Flags:
        """(2, spans, features): whether each may rise, and fall, from one place to another."""
        counts = np.cumsum([self._steps > 0, self._steps < 0], axis=1)
        counts = np.pad(counts, [(0, 0), (1, 0), (0, 0)])
        start = first >> FRACTION
        end = np.where(first < last, (last - 1 >> FRACTION) + 1, start)
        return np.asarray(counts[:, end] > counts[:, start])


@dataclass(frozen=True, eq=False)
class Encoder:
    tables: Sequence[Table]  # One for each input.

    @cached_property
    def columns(self) -> list[slice]:
        """Each input's features."""
        ends = np.cumsum([0, *(table.values.shape[1] for table in self.tables)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def owners(self) -> Indices:
        """Each feature's input."""
        return np.repeat(np.arange(len(self.tables)), [t.values.shape[1] for t in self.tables])

    @property
    def double(self) -> Flags:
        return np.array([table.double for table in self.tables])

    @cached_property
    def domain(self) -> Box:
        """Of the features."""
        sides = (each for table in self.tables for each in table.values.T)
        return {str(k): Range(v.min(), v.max(), integer=True) for k, v in enumerate(sides)}

    def __call__(self, rows: ArrayLike, exact: Flags | None = None) -> Floats:
        """(rows, inputs) to (rows, features). The `exact` inputs are not rounded."""
        given = np.asarray(rows, np.float64)
        if given.ndim != 2 or given.shape[1] != len(self.tables):
            raise InputError(f"expected rows of {len(self.tables)} inputs, not {given.shape}")
        features = np.empty((len(given), len(self.owners)))
        for k, (table, own) in enumerate(zip(self.tables, self.columns, strict=True)):
            values = given[:, k] if exact is not None and exact[k] else table.rounded(given[:, k])
            features[:, own] = table.features(table.places(values))
        return features
