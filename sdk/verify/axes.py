"""The inputs as the search and the trainer see them: each is one axis of numbers.

A missing value has a stand-in, past the end of the present ones, and every number between the two
means the same. So a box is always two arrays of ends.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.encoder import Encoder
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.specs.ranges import Box, Range, ends_of
from ouroboros.specs.spec_set import SpecSet

_MISSING_SHARE = 1 / 8  # Of an axis, past its present values.


def enclose(specs: SpecSet, boxes: Sequence[Box], outwards: bool = True) -> tuple[Floats, Floats]:
    """The ends of boxes as doubles: just outside the decimals, as in the checker, or nearest."""
    below, above = (float_below, float_above) if outwards else (float, float)

    def ends(side: Range) -> tuple[float, float]:
        if not side.missing:
            return below(side.low), above(side.high)
        return below(side.low) if side.present else _stand_in(side), _stand_in(side)

    column = {name: k for k, name in enumerate(specs.inputs)}
    domain = np.array(list(map(ends, specs.inputs.values()))).T
    low, high = (np.tile(end, (len(boxes), 1)) for end in domain)
    for row, box in enumerate(boxes):
        for name, side in box.items():
            low[row, column[name]], high[row, column[name]] = ends(side)
    return low, high


def _stand_in(side: Range) -> float:
    low, high = float(side.low), float(side.high)
    return high + (side.integer or max((high - low) * _MISSING_SHARE, abs(high) * 2.0**-20) or 1)


class Axes:
    def __init__(self, specs: SpecSet, encoder: Encoder | None) -> None:
        sides, self.encoder = specs.inputs.values(), encoder
        self._inputs = specs.inputs
        self.whole: Flags = np.array([side.integer for side in sides])
        # Any number above the top is a missing value.
        self.top = np.array([float_above(s.high) if s.missing else np.inf for s in sides])
        self.absent = np.array([_stand_in(s) if s.missing else np.nan for s in sides])

    @cached_property
    def last(self) -> Floats:
        """The greatest present value that is fit to report."""
        return np.where(np.isfinite(self.top), ends_of(self._inputs)[1], np.inf)

    def given(self, points: Floats) -> Floats:
        """As a model takes them, with NaN for a missing value."""
        return np.where(points > self.top, np.nan, points) if self.encoder else points

    def placed(self, rows: Floats) -> Floats:
        """The other way round."""
        return np.where(np.isnan(rows), self.absent, rows) if np.isfinite(self.top).any() else rows

    def spans(self, low: Floats, high: Floats, k: int) -> tuple[Indices, Indices]:
        """The places of each box's present values along an input; or twice the missing one's."""
        assert self.encoder
        table, is_absent = self.encoder.tables[k], low[:, k] > self.top[k]
        first, last = table.span(low[:, k], np.minimum(high[:, k], self.top[k]))
        return np.where(is_absent, table.absent, first), np.where(is_absent, table.absent, last)

    def seen(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Boxes of what the network sees: the same that the checker finds."""
        if not self.encoder:
            return low, high
        least, most = np.empty((2, len(low), len(self.encoder.owners)))
        for k, (table, own) in enumerate(
            zip(self.encoder.tables, self.encoder.columns, strict=True)
        ):
            least[:, own], most[:, own] = table.hull(*self.spans(low, high, k))
            if (gaps := high[:, k] > self.top[k]).any():
                least[gaps, own] = np.minimum(least[gaps, own], table.values[-1])
                most[gaps, own] = np.maximum(most[gaps, own], table.values[-1])
        return least, most

    def between(self, low: Floats, high: Floats, shares: Floats) -> Floats:
        """Points that are those shares of the way across boxes, by how far the features move. On a
        long tail, that is where a model has its detail."""
        if not self.encoder:
            return low + (high - low) * shares
        ends = zip(*(each.T for each in np.broadcast_arrays(low, high, shares)), strict=True)
        return np.array([self.along(k, *each) for k, each in enumerate(ends)]).T

    def along(self, k: int, low: Floats, high: Floats, shares: Floats | float) -> Floats:
        """The same for one input."""
        values, lengths = self._rulers[k]
        start, end = np.interp(low, values, lengths), np.interp(high, values, lengths)
        found = np.interp(start + (end - start) * shares, lengths, values)
        return np.asarray(found.clip(np.minimum(low, high), np.maximum(low, high)))

    @cached_property
    def _rulers(self) -> list[tuple[Floats, Floats]]:
        """For each input: some values, and how far its features have moved up to each."""
        assert self.encoder
        rulers = []
        for k, (table, ends) in enumerate(
            zip(self.encoder.tables, ends_of(self._inputs).T, strict=True)
        ):
            values = np.unique(np.r_[table.user_knots.clip(*ends), ends])
            steps = np.abs(np.diff(table.features(table.places(values)), axis=0)).sum(axis=1)
            lengths = np.cumsum([0, *(steps + steps.sum() / (16 * len(values)) + 1)])
            if np.isfinite(self.top[k]):
                values = np.append(values, self.absent[k])
                lengths = np.append(lengths, lengths[-1] * (1 + _MISSING_SHARE) + 1)
            rulers.append((values, lengths.astype(np.float64)))
        return rulers
