"""The distribution of a probability spec over its box. The checker has its own, rigorous one."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.tree import Boxes

_MISSING_IN_SAMPLES = 0.25


@dataclass(frozen=True, eq=False)
class _Grid:
    axes: list[int]
    edges: list[Floats]
    weights: Floats
    below: list[Floats]  # The edges are decimals, and lie between these doubles.
    above: list[Floats]


class Measure:
    """Inside, a whole number v stands for the stretch from v to v + 1. A side that holds a missing
    value weighs as much as all present ones."""

    def __init__(self, specs: SpecSet, spec: Spec) -> None:
        names = list(specs.inputs)
        self._whole = np.array([side.integer for side in specs.inputs.values()])
        low, high = enclose(specs, spec.when, outwards=False)
        every = Axes(specs, None)
        self._top, self._absent = every.top, every.absent
        self._gaps = (high[0] > every.top) * np.where(low[0] > every.top, 1, _MISSING_IN_SAMPLES)
        self._low = low[0]
        self._end = np.maximum(np.minimum(high[0], every.last), self._low) + self._whole
        self._uniform = self._low < self._end
        self._grids = []
        for histogram in spec.measure.histograms if spec.measure else ():
            axes = [names.index(name) for name in histogram.edges]
            edges, below, above = (
                [np.array(list(map(nearby, each))) for each in histogram.edges.values()]
                for nearby in (float, float_below, float_above)
            )
            for axis, each in zip(axes * 3, edges + below + above, strict=True):
                each[-1] += self._whole[axis]
            weights = np.array(histogram.weights, dtype=np.float64).reshape(histogram.shape)
            self._grids.append(_Grid(axes, edges, weights, below, above))
            self._uniform[axes] = False
        self.uniform_reals: Flags = self._uniform & ~self._whole
        self._totals = [max(self._weigh(g, low, self._end[None])[0], 1e-100) for g in self._grids]
        # A bound on the error of a sum of shares. An end or edge is off by 2^-53 of its size, which
        # matters in proportion to the stretch that it bounds; 1e-9 covers the arithmetic.
        size = np.maximum(np.abs(self._low), np.abs(self._end))
        wide = np.array([s.present and s.low < s.high for s in specs.box(spec.when[0]).values()])
        crowding = (size / np.maximum(self._end - self._low, 1e-200))[wide & ~self._whole].sum()
        for grid, total in zip(self._grids, self._totals, strict=True):
            for axis, each in zip(grid.axes, grid.edges, strict=True):
                if not self._whole[axis]:
                    narrowest = max(np.diff(each).min(), 1e-100)
                    crowding += np.abs(each).max() / narrowest * grid.weights.sum() / total
        self.doubt = 1e-9 + 2.0**-48 * float(crowding)

    def shares(self, low: Floats, high: Floats) -> Floats:
        low = np.where(high > self._top, self._low, low)
        low, end = np.maximum(low, self._low), np.minimum(high + self._whole, self._end)
        lengths = np.maximum(end - low, 0)[:, self._uniform]
        share: Floats = (lengths / (self._end - self._low)[self._uniform]).prod(axis=1)
        for grid, total in zip(self._grids, self._totals, strict=True):
            share *= self._weigh(grid, low, end) / total
        return share

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        low, end = np.tile(self._low, (count, 1)), np.tile(self._end, (count, 1))
        for grid in self._grids:
            inside = grid.weights
            for k, (axis, edges) in enumerate(zip(grid.axes, grid.edges, strict=True)):
                part = _parts(edges, self._low[[axis]], self._end[[axis]])[0]
                inside = inside * part.reshape([-1] + [1] * (len(grid.axes) - k - 1))
            cells = random.choice(inside.size, count, p=inside.ravel() / inside.sum())
            bins = np.unravel_index(cells, inside.shape)
            for axis, edges, chosen in zip(grid.axes, grid.edges, bins, strict=True):
                low[:, axis] = np.maximum(low[:, axis], edges[chosen])
                end[:, axis] = np.minimum(end[:, axis], edges[chosen + 1])
        points = low + (end - low) * random.random(low.shape)
        points = np.where(self._whole, np.minimum(np.floor(points), end - 1), points)
        if self._gaps.any():
            points = np.where(random.random(points.shape) < self._gaps, self._absent, points)
        return np.asarray(points)

    def empty_parts(self, boxes: Boxes) -> tuple[Flags, Indices, Floats]:
        """Whether each box surely has no weight. For the others, an input and a cut that part
        empty bins from the rest, inside the empty ones; or -1."""
        low = np.where(boxes.high > self._top, self._low, boxes.low)
        end = np.minimum(boxes.high, self._top) + self._whole
        is_empty, axes, cuts = np.zeros(len(low), bool), np.full(len(low), -1), np.zeros(len(low))
        for grid, row in product((g for g in self._grids if not g.weights.all()), range(len(low))):
            sides = list(zip(grid.axes, grid.below, grid.above, strict=True))
            bins = [
                np.flatnonzero((above[1:] > low[row, axis]) & (below[:-1] < end[row, axis]))
                for axis, below, above in sides
            ]
            weighs = grid.weights[np.ix_(*bins)] > 0
            is_empty[row] |= not weighs.any()
            for k, (axis, below, above) in enumerate(sides):
                own = np.asarray(weighs.any(axis=tuple(set(range(len(sides))) - {k})))
                edge = bins[k][1:]
                places = np.r_[above[edge[own[:-1] > own[1:]]], below[edge[own[:-1] < own[1:]]]]
                places = places[(low[row, axis] < places) & (places < end[row, axis])]
                if len(places) and boxes.low[row, axis] <= self._top[axis]:
                    axes[row], cuts[row] = axis, places[len(places) // 2] - self._whole[axis]
        return is_empty, axes, cuts

    def cuts(self, boxes: Boxes, axes: Axes) -> Floats:
        """The middles, moved to the nearest edge of a bin where one crosses the box."""
        cut = boxes.middles(self._whole, axes)
        for grid in self._grids:
            for axis, edges in zip(grid.axes, grid.edges, strict=True):
                rows = np.flatnonzero(boxes.axis == axis)
                places = edges - self._whole[axis]
                near = places[np.searchsorted((places[1:] + places[:-1]) / 2, cut[rows])]
                low, high = boxes.low[rows, axis], boxes.high[rows, axis]
                crosses = (
                    np.minimum(near + self._whole[axis] - low, high - near) > (high - low) / 64
                )
                cut[rows] = np.where(crosses, near, cut[rows])
        return cut

    def _weigh(self, grid: _Grid, low: Floats, end: Floats) -> Floats:
        weight = np.empty(len(low))
        step = max(1, 2**22 // grid.weights.size)  # Bounds the memory.
        for start in range(0, len(low), step):
            rows = slice(start, start + step)
            cells = grid.weights.reshape(1, -1)
            for axis, edges in zip(grid.axes, grid.edges, strict=True):
                part = _parts(edges, low[rows, axis], end[rows, axis])
                cells = (part[:, None] @ cells.reshape(len(cells), len(edges) - 1, -1))[:, 0]
            weight[rows] = cells[:, 0]
        return weight


def _parts(edges: Floats, low: Floats, end: Floats) -> Floats:
    """(stretches, bins): the share of each bin that each stretch covers."""
    overlap = np.minimum(end[:, None], edges[1:]) - np.maximum(low[:, None], edges[:-1])
    parts: Floats = np.maximum(overlap, 0) / np.maximum(np.diff(edges), 1e-300)
    return parts
