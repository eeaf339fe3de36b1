"""Rows of a table, as the numbers that the extension makes of their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ouroboros.arrays import Floats, Indices

# As in integrations/postgres/src/ranges.h. Values are held between -FAR and FAR, and a NULL is a
# number below them all. So every predicate is a range, and no predicate is the widest one.
FAR, NULL = 1e30, -2e30
TINY = 2.0**-300  # The least size but 0, so that knots can lie on either side of each value.
MOST_COLUMNS = 32
ALL = 2**22  # The units that shares of the rows are counted in.

_COMMON, _QUANTILES, _RARE = 64, 96, 24  # How many values of each kind get a knot.


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    step: float  # Between two values of its type; 0 if they may be anywhere.
    least: float  # Of the whole table, without NULLs.
    most: float
    values: Floats  # Of the sample.

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.values, kind="stable")

    @cached_property
    def ordered(self) -> Floats:
        return self.values[self.order]

    @cached_property
    def nulls(self) -> int:
        return int(np.count_nonzero(self.values == NULL))

    @cached_property
    def distinct(self) -> Floats:
        """Without NULL, unless there is nothing else."""
        return np.unique(self.ordered[min(self.nulls, len(self.values) - 1) :])

    def beside(self, values: Floats, way: int) -> Floats:
        """The next possible values above those, or with a `way` of -1, below."""
        nearest = np.where(values == 0, way * TINY, np.nextafter(values, way * np.inf))
        return np.asarray(way * np.maximum(way * values + self.step, way * nearest))


@dataclass(frozen=True, eq=False)
class Sample:
    columns: Sequence[Column]
    table_rows: int

    def __len__(self) -> int:
        return len(self.columns[0].values)


@dataclass(frozen=True, eq=False)
class Shares:
    """Of one column. The share of the rows from `low` to `high` is about up_to(high) - below(low).
    Both are straight between the knots, never fall, and count in whole units of 1 / ALL."""

    knots: Floats
    below: Indices
    up_to: Indices

    @staticmethod
    def of(column: Column, table_rows: int) -> "Shares":
        """They are exact at the values that get a knot. Each other value is taken to be as common
        as those around it are on average."""
        values, counts = np.unique(column.values, return_counts=True)
        up_to, count = np.cumsum(counts).astype(np.float64), len(column.values)
        below, kept = up_to - counts, _kept(counts, up_to)
        rows, kinds, singles = (
            _between(each, kept) for each in (counts, np.ones_like(counts), counts == 1)
        )
        # Of different values in the table, by the estimator Duj1 of Haas and Stokes (1998).
        kinds = kinds * rows / np.maximum(rows - singles * (1 - count / table_rows), 1e-30)
        usual = rows / np.maximum(kinds, 1)
        first, last = kept[:-1], kept[1:]
        # A value that is as common as its neighbours needs no knots to set it apart.
        is_plain = (counts[kept] == 1) & (np.r_[0, rows] > 0) & (np.r_[rows, 0] > 0)
        own = np.where(is_plain, np.r_[usual, 0], counts[kept])
        after = column.beside(values[first], 1), up_to[first], up_to[first] + usual
        before = column.beside(values[last], -1), below[last] - usual, below[last]
        points = np.hstack(
            [
                np.array([values[kept], up_to[kept] - own, up_to[kept]]),
                np.array(after)[:, ~is_plain[:-1]],
                np.array(before)[:, ~is_plain[1:]],
                np.array([column.beside(values[:1], -1), [0], [0]]),
                np.array([column.beside(values[-1:], 1), [count], [count]]),
            ]
        )
        knots, firsts = np.unique(points[0], return_index=True)
        rising = np.maximum.accumulate(points[1:, firsts], axis=1)
        return Shares(knots, *np.round(rising * ALL / count).astype(np.int64))


def _kept(counts: Indices, up_to: Floats) -> Indices:
    """The commonest values; quantiles of the rows, and of the different values, which reach into
    a long tail; and those at both ends, where NULL and infinity are."""
    places = np.arange(len(counts))
    common = np.argsort(-counts, kind="stable")[:_COMMON]
    common = common[counts[common] > 2 * np.median(counts)] if len(counts) > _COMMON else common
    quantiles = up_to.searchsorted(np.linspace(0, up_to[-1], _QUANTILES)).clip(max=places[-1])
    rare = np.linspace(0, places[-1], _RARE).astype(np.int64)
    ends = (4 ** np.arange(6) - 1).clip(max=places[-1])
    return np.unique(
        np.r_[common, quantiles, rare, ends, places[-1] - ends, places[:3], places[-2:]]
    )


def _between(numbers: Indices, kept: Indices) -> Floats:
    """Their sum between each two of the kept places, without those."""
    sums = np.cumsum(numbers, dtype=np.float64)
    return np.asarray(sums[kept[1:] - 1] - sums[kept[:-1]])
