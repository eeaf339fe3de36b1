"""Looks for ordered pairs of points between which an output falls."""

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.specs.form import Order, Spec
from ouroboros.specs.ranges import Box
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import case_fails, factors_of
from ouroboros.verify.outcome import Counterexample
from ouroboros.verify.problem import Problem

# Steps from a box's middle, in its own widths: a dip may be as narrow as the box, or far wider.
_NEAR = np.concatenate([[0], *(sign * 2.0 ** np.arange(-2, 14) for sign in (-1, 1))])
_EVEN = np.linspace(0, 1, 15)
_CLIMBS, _TRIES = 96, 96


class FallFinder:
    """Named inputs are numbered as in `order.directions`."""

    def __init__(self, problem: Problem, box: Box, order: Order) -> None:
        self._problem, self._box, self._order = problem, box, order
        names = list(problem.specs.inputs)
        self.axes = np.array([names.index(name) for name in order.directions])
        self.directions = np.array(list(order.directions.values()), dtype=np.float64)
        self.factors = factors_of(order, problem.specs.outputs)
        self._low, self._high = (end[0] for end in enclose(problem.specs, [box], False))
        # Of the present values, which are all that an input moves over.
        self._last = np.maximum(np.minimum(self._high, problem.axes.last), self._low)

    def scan(self, low: Floats, high: Floats, named: Indices) -> tuple[Floats, Floats]:
        """For each box, the pair with the largest fall on a line through it along its named input,
        as (boxes, 2, inputs); and those falls."""
        rows, axis = np.arange(len(low)), self.axes[named]
        through = low + (high - low) * self._problem.random.random(low.shape)
        width = (high - low)[rows, axis, None]
        near = (low + high)[rows, axis, None] / 2 + width * _NEAR
        even = self._low[axis, None] + (self._last - self._low)[axis, None] * _EVEN
        forwards = self.directions[named, None]
        places = (
            np.sort(np.minimum(np.c_[near, even], self._last[axis, None]) * forwards) * forwards
        )
        points, values = self._line(through, axis, places)
        with np.errstate(invalid="ignore"):
            falls = np.nan_to_num(np.maximum.accumulate(values, axis=1) - values)
        second = falls.argmax(axis=1)
        first = np.where(np.arange(values.shape[1]) <= second[:, None], values, -np.inf).argmax(1)
        return np.stack([points[rows, first], points[rows, second]], axis=1), falls[rows, second]

    def widen(self, pairs: Floats) -> tuple[Floats, Floats]:
        """Moves each first point back and each second point on, along one named input after
        another, wherever that adds to the fall."""
        rows, pairs, ends = np.arange(len(pairs)), pairs.copy(), np.zeros((2, len(pairs)))
        steps = np.concatenate([_EVEN, 2.0 ** -np.arange(4, 20)])
        for axis, direction in zip(self.axes, self.directions, strict=True):
            for side, sign in enumerate((-1, 1)):
                limit = self._last[axis] if sign * direction > 0 else self._low[axis]
                start = pairs[:, side, axis, None]
                places = start + (limit - start) * steps * (start <= self._last[axis])
                points, values = self._line(pairs[:, side], np.full(len(rows), axis), places)
                best = (sign * values).argmin(axis=1)
                pairs[:, side], ends[side] = points[rows, best], values[rows, best]
        with np.errstate(invalid="ignore"):
            return pairs, np.nan_to_num(ends[0] - ends[1])

    def climb(self, point: Floats) -> tuple[Floats, Floats]:
        """From a point where a slope is wrong, a pair with a large fall, found by random steps that
        shrink; and that fall."""
        span, named = self._last - self._low, np.arange(len(self.axes))
        near = span * (np.arange(len(span)) == self.axes[:, None]) * 2.0**-12
        pairs, falls = self.scan(point - near, point + near, named)
        pair, fall, random = pairs[falls.argmax()], falls.max(), self._problem.random
        for size in 2.0 ** np.linspace(-3, -9, _CLIMBS):
            steps = random.normal(size=(_TRIES, 2, len(span))) * span * size
            steps *= random.random((_TRIES, 1, len(span))) < random.random((_TRIES, 1, 1))
            steps[:, 1] = steps[:, 0] + steps[:, 1] * np.isin(np.arange(len(span)), self.axes) / 2
            tries = self._problem.snap(np.minimum(pair + steps, self._last), self._low, self._high)
            values = self._values(tries)
            in_order = ((tries[:, 1] - tries[:, 0])[:, self.axes] * self.directions >= 0).all(
                axis=1
            )
            with np.errstate(invalid="ignore"):
                falls = np.nan_to_num(values[:, 0] - values[:, 1]) * in_order
            if falls.max() > fall:
                pair, fall = tries[falls.argmax()], falls.max()
        return pair[None], np.array([fall])

    def confirm(self, pair: Floats) -> Counterexample | None:
        """The pair, if it is ordered and falls by more than the tolerance, compared exactly."""
        move = pair[1] - pair[0]
        if (move[self.axes] * self.directions < 0).any() or np.delete(move, self.axes).any():
            return None
        given = self._problem.axes.given(pair)
        if np.isnan(given[:, move != 0]).any():
            return None
        outputs = [y for x in pair if (y := self._problem.evaluate_exactly(x, self._box))]
        specs = self._problem.specs
        claims = Spec().but(order=self._order).claimed(specs.outputs)
        doubts = [[self._problem.doubt] * len(specs.outputs)] * 2
        if len(outputs) < 2 or not case_fails(specs, claims, given, outputs, doubts):
            return None
        return Counterexample(given, np.array(outputs, dtype=np.float64), claims)

    def _line(self, through: Floats, axis: Indices, places: Floats) -> tuple[Floats, Floats]:
        points = np.repeat(through[:, None], places.shape[1], axis=1)
        points[np.arange(len(through)), :, axis] = places
        points = self._problem.snap(points, self._low, self._high)
        return points, self._values(points)

    def _values(self, points: Floats) -> Floats:
        values = self._problem.evaluate(points.reshape(-1, points.shape[2]))
        with np.errstate(all="ignore"):
            values = values[:, self.factors != 0] @ self.factors[self.factors != 0]
        return np.asarray(values).reshape(points.shape[:2])
