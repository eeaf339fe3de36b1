"""The one or two runs that a spec is about, as points of one box.

A *case* is (runs, inputs). A *point* has its *variables*, as in the checker's joint.h: the first
run's inputs, and then for each input that moves, the second run's value or else the change.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.specs.assumptions import as_matrix, is_met, roughly_met
from ouroboros.specs.claims import Claim
from ouroboros.specs.form import Spec
from ouroboros.specs.names import SECOND
from ouroboros.specs.ranges import Box
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes

_SWEEPS = 24


class Runs:
    """`low` and `high` are the ends of the spec's box, for all cases or for each."""

    def __init__(self, specs: SpecSet, spec: Spec) -> None:
        self._specs, self._moves, self.count = specs, spec.moves, spec.runs
        self.axes, names = Axes(specs, None), list(specs.inputs)
        self.keys = [name + mark for mark in ("", SECOND)[: self.count] for name in names]
        self.moved = np.array([k for k, name in enumerate(names) if name in self._moves], np.int64)
        limits = np.array([self._moves[names[k]] for k in self.moved], np.float64).reshape(-1, 2)
        self.free: Flags = np.asarray(np.isnan(limits).all(axis=1))
        self._limits = np.where(np.isnan(limits), [-np.inf, np.inf], limits).T
        self.whole: Flags = np.r_[self.axes.whole, self.axes.whole[self.moved]]
        self.assumed = specs.assumed(spec)
        self.has_equalities = any(a.opposes(b) for a, b in pairwise(self.assumed))
        # From the variables to the inputs of each run, before the second is held inside the box.
        self.spread = np.tile(np.eye(len(names), len(self.whole)), (self.count, 1))
        self.spread[len(names) + self.moved[self.free], self.moved[self.free]] = 0
        self.spread[len(names) + self.moved, len(names) + np.arange(len(self.moved))] = 1

    def ends(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Of the variables."""
        first, last = low[..., self.moved], high[..., self.moved]
        width = np.maximum(np.minimum(last, self.axes.last[self.moved]) - first, 0)
        whole, (least, most) = self.axes.whole[self.moved], self._limits
        least, most = np.where(whole, np.ceil(least), least), np.where(whole, np.floor(most), most)
        first = np.where(self.free, first, np.clip(least, -width, width))
        last = np.where(self.free, last, np.clip(most, -width, width))
        return np.concatenate([low, first], axis=-1), np.concatenate([high, last], axis=-1)

    def cases(self, points: Floats, low: Floats, high: Floats) -> Floats:
        inputs = len(self.axes.whole)
        cases = np.repeat(points[:, None, :inputs], self.count, axis=1)
        before, own = points[:, self.moved], points[:, inputs:]
        last = np.minimum(high, self.axes.last)[..., self.moved]
        held = np.minimum(np.maximum(before + own, low[..., self.moved]), last)
        held = np.where(before > self.axes.top[self.moved], before, held)
        cases[:, -1, self.moved] = np.where(self.free, own, held)
        return cases

    def points(self, cases: Floats) -> Floats:
        before, after = cases[:, 0, self.moved], cases[:, -1, self.moved]
        return np.hstack([cases[:, 0], np.where(self.free, after, after - before)])

    def hull(self, first: Floats, last: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """From boxes of variables to boxes of inputs that hold both runs."""
        return self.cases(first, low, high).min(axis=1), self.cases(last, low, high).max(axis=1)

    def meets(self, cases: Floats) -> Flags:
        """Whether each meets the assumptions, about as a guard would say."""
        given = np.where(cases > self.axes.top, np.nan, cases).reshape(len(cases), len(self.keys))
        return roughly_met(self.assumed, self.keys, given)

    def projected(
        self,
        points: Floats,
        first: Floats,
        last: Floats,
        more: Sequence[Claim] = (),
        room: float = 0,
    ) -> Floats:
        """Nearby ones between those ends that meet the assumptions and `more`, if they are easy to
        find. An inequality gets that much `room`, as a share of its terms."""
        claims = [*self.assumed, *more]
        if not claims:
            return points
        rows, bounds = as_matrix(claims, self.keys)
        equal = np.zeros(len(claims), np.bool_)
        for k, (a, b) in enumerate(pairwise(claims)):
            equal[k : k + 2] |= a.opposes(b)
        tops = np.r_[self.axes.top, np.where(self.free, self.axes.top[self.moved], np.inf)]
        last = np.where(points > tops, last, np.minimum(last, tops))
        points, squares = points.copy(), np.broadcast_to((last - first) ** 2, points.shape)
        rounded = np.zeros(points.shape, np.bool_)
        for sweep in range(2 * _SWEEPS):
            is_done = True
            for row, bound, own in zip(rows @ self.spread, bounds, room * ~equal, strict=True):
                size = np.abs(points) @ np.abs(row) + 1e-30
                short = bound + own * size - points @ row
                short *= (short > 1e-14 * size) & ~((points > tops) @ (row != 0))
                if not short.any():
                    continue
                way = row * squares * (points != np.where(row > 0, last, first)) * ~rounded
                step = short / np.maximum(way @ row, 1e-300)
                moved = np.clip(points + np.minimum(step, 1e100)[:, None] * way, first, last)
                is_done &= bool((moved == points).all())
                points = moved
            if (is_done or sweep == _SWEEPS) and not rounded.any() and self.whole.any():
                points = np.where(self.whole, points.round(), points)  # The others make up for it.
                rounded, is_done = np.broadcast_to(self.whole, points.shape), False
            if is_done:
                break
        return points

    def exactly(self, case: Floats, when: Box) -> list[list[Fraction | None]] | None:
        """The decimals that a case prints as, with None for a missing value; if they are in the box
        and meet the moves and the assumptions. For each equality, one input is solved for."""
        sides = dict(zip(self.keys, [*self._specs.box(when).values()] * self.count, strict=True))
        given = np.where(case > self.axes.top, np.nan, case).ravel().tolist()
        values = {
            key: Fraction(min(max(Decimal(repr(x)), side.low), side.high))
            for (key, side), x in zip(sides.items(), given, strict=True)
            if x == x
        }
        claims = [c for c in (*self.assumed, *self._ties()) if c.terms.keys() <= values.keys()]
        equalities = [a for a, b in pairwise(claims) if a.opposes(b)]
        if not all(is_met(claim, values) for claim in claims):
            free = [k for k, x in values.items() if not sides[k].integer]
            free.sort(key=lambda k: values[k] in (sides[k].low, sides[k].high))
            _solve(equalities, values, free)
        inside = all(sides[key].low <= x <= sides[key].high for key, x in values.items())
        if not (inside and all(is_met(claim, values) for claim in claims)):
            return None
        flat, count = [values.get(key) for key in self.keys], len(self._specs.inputs)
        return [flat[k : k + count] for k in range(0, len(flat), count)]

    def _ties(self) -> list[Claim]:
        """What the moves say."""
        zero, one, claims = Decimal(0), Decimal(1), []
        for name in self._specs.inputs if self.count == 2 else ():
            ends = zip((">=", "<="), self._moves.get(name, (zero, zero)), strict=True)
            terms = {name: -one, name + SECOND: one}
            claims += [Claim(terms, op, end) for op, end in ends if end is not None]
        return claims


def _solve(equalities: Sequence[Claim], values: dict[str, Fraction], free: Sequence[str]) -> None:
    """Gaussian elimination. It changes the earliest of the `free` values that it can."""
    pivots: list[tuple[str, dict[str, Fraction]]] = []
    for claim in equalities:
        row = {key: Fraction(a) for key, a in claim.terms.items()} | {"": -Fraction(claim.bound)}
        for key, earlier in pivots:
            if factor := row.get(key):
                row = {k: row.get(k, 0) - factor * earlier.get(k, 0) for k in row | earlier}
        if pivot := next((key for key in free if row.get(key)), None):
            pivots.append((pivot, {key: a / row[pivot] for key, a in row.items()}))
    for pivot, row in reversed(pivots):
        values[pivot] -= sum(a * values.get(key, 1) for key, a in row.items())
