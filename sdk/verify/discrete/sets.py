"""Sets of states, as a certificate has them (check/loops/unrolled.h)."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.bundles.writing import BY_STAGES, LEAF, SKIPPED_LEAF, Proof


@dataclass(frozen=True, eq=False)
class Frame:
    """The *place* of a state x is axes @ x."""

    axes: Floats
    inverse: Floats

    @staticmethod
    def plain(count: int) -> "Frame":
        return Frame(np.eye(count), np.eye(count))

    @staticmethod
    def along(cloud: Floats, scale: Floats) -> "Frame":
        """The principal axes of some states, (states, points), each in units of its `scale`."""
        spread = np.atleast_2d(np.cov(cloud / scale[:, None]))
        turn = np.linalg.eigh(np.nan_to_num(spread))[1]
        return Frame(turn.T / scale, turn * scale[:, None])

    @property
    def is_plain(self) -> bool:
        return np.array_equal(self.axes, np.eye(len(self.axes)))


class Grid:
    """Cells between the `edges` along each axis, of which some are `inside`."""

    def __init__(self, edges: list[Floats]) -> None:
        self.edges = edges
        self.inside: Flags = np.zeros([len(each) - 1 for each in edges], np.bool_)

    @staticmethod
    def over(low: Floats, high: Floats, size: Floats) -> "Grid":
        """Its cells are at most that large, and powers of two, so that every edge is a float32."""
        size = 2.0 ** np.floor(np.log2(np.maximum(size, 2.0**-20 * np.maximum(-low, high))))
        first = np.floor(low / size)
        ends = zip(first, np.maximum(np.ceil(high / size), first + 1), size, strict=True)
        return Grid([np.arange(a, b + 1) * h for a, b, h in ends])

    @property
    def ends(self) -> tuple[Floats, Floats]:
        return np.array([e[0] for e in self.edges]), np.array([e[-1] for e in self.edges])

    def spans(self, low: Floats, high: Floats) -> tuple[Indices, Indices, Flags]:
        """For each box: its first cells, those past its last, and whether it is within the grid."""
        sides = list(zip(self.edges, low.T, high.T, strict=True))
        first = np.stack([edges.searchsorted(a, "right") for edges, a, _ in sides], 1)
        past = np.stack([edges.searchsorted(b, "left") for edges, _, b in sides], 1)
        within = np.asarray(((low >= self.ends[0]) & (high <= self.ends[1])).all(axis=1))
        first = (first - 1).clip(0, np.array(self.inside.shape) - 1)
        return first, np.maximum(past, first + 1).clip(0, self.inside.shape), within

    def add(self, low: Floats, high: Floats) -> bool:
        """All cells that those boxes touch. False if one is not within the grid."""
        first, past, within = self.spans(low, high)
        for a, b in zip(first.tolist(), past.tolist(), strict=True):
            self.inside[tuple(map(slice, a, b))] = True
        return bool(within.all())

    def boxes(self, first: Indices, past: Indices) -> tuple[Floats, Floats]:
        low, high = (
            np.stack([e[end[:, k]] for k, e in enumerate(self.edges)], 1) for end in (first, past)
        )
        return low, high


class Counts:
    """How many cells of any block of a grid are marked, by a table of partial sums."""

    def __init__(self, marked: Flags) -> None:
        self._sums = np.pad(marked, [(1, 0)] * marked.ndim).astype(np.int32)
        for axis in range(marked.ndim):
            np.cumsum(self._sums, axis=axis, out=self._sums)

    def within(self, first: Indices, past: Indices) -> Indices:
        total = np.zeros(len(first), np.int64)
        for corner in itertools.product((False, True), repeat=first.shape[1]):
            total += (-1) ** sum(corner) * self._sums[tuple(np.where(corner, first, past).T)]
        return total

    def are_full(self, first: Indices, past: Indices) -> Flags:
        return np.asarray(self.within(first, past) == (past - first).prod(axis=1))


@dataclass(frozen=True, eq=False)
class Blocks:
    """A tree over a grid, in preorder, whose leaves are all marked or not at all."""

    nodes: Indices
    cuts: Floats
    low: Floats  # Of the marked leaves.
    high: Floats

    @staticmethod
    def of(grid: Grid, marked: Flags) -> "Blocks":
        counts, shape = Counts(marked), np.array([marked.shape])
        first, past, paths = 0 * shape, shape, np.zeros(1, np.int64)
        found, bit = [], 1 << 61  # A node's path has a bit for each turn to the upper part.
        while len(first):
            count, widths = counts.within(first, past), past - first
            kinds = np.where(count == widths.prod(axis=1), LEAF, widths.argmax(axis=1))
            kinds[count == 0] = SKIPPED_LEAF
            along = np.arange(len(shape[0])) == kinds[:, None]
            middle, splits = (first + past) // 2, kinds >= 0
            found.append((paths, kinds, first, past, (grid.boxes(middle, past)[0] * along).sum(1)))
            first = np.r_[first[splits], np.where(along, middle, first)[splits]]
            past = np.r_[np.where(along, middle, past)[splits], past[splits]]
            paths, bit = np.r_[paths[splits], paths[splits] + bit], bit >> 1
        paths, *parts = map(np.concatenate, zip(*found, strict=True))
        kinds, first, past, cuts = (each[np.argsort(paths, kind="stable")] for each in parts)
        leaves = kinds == LEAF
        return Blocks(kinds, cuts[kinds >= 0], *grid.boxes(first[leaves], past[leaves]))


@dataclass(frozen=True, eq=False)
class StateSet:
    """The states whose place is in the box, and with a `grid` in one of its cells; and that have
    face[:-1] . x <= face[-1] for each of the `faces`. With no frame it is the initial box."""

    frame: Frame | None
    low: Floats
    high: Floats
    grid: Grid | None = None
    faces: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @staticmethod
    def of_cells(frame: Frame, grid: Grid) -> "StateSet":
        return StateSet(frame, *grid.ends, grid)

    @cached_property
    def blocks(self) -> Blocks:
        if self.grid:
            return Blocks.of(self.grid, self.grid.inside)
        return Blocks(np.array([LEAF]), np.zeros(0), self.low[None], self.high[None])

    def states(self, places: Floats) -> Floats:
        """From (points, axes) to (states, points)."""
        return self.frame.inverse @ places.T if self.frame else places.T

    def furthest(self, rows: Floats) -> Floats:
        """(states, rows): where each row . x is largest, with no regard for the faces."""
        rows, low, high = (
            rows @ self.frame.inverse if self.frame else rows,
            self.blocks.low,
            self.blocks.high,
        )
        best = (rows.clip(0) @ high.T + rows.clip(None, 0) @ low.T).argmax(axis=1)
        return self.states(np.where(rows > 0, high[best], low[best]))

    def reach(self, rows: Floats) -> Floats:
        return np.asarray((rows * self.furthest(rows).T).sum(axis=1))

    def hull(self) -> tuple[Floats, Floats]:
        each = np.eye(len(self.low))
        return -self.reach(-each), self.reach(each)

    def numbers(self) -> list[list[float]] | None:
        """As the checker's graph takes it."""
        if not self.frame:
            return None
        parts = self.low, self.high, self.frame.axes, self.frame.inverse, self.faces
        return [each.ravel().tolist() for each in parts]

    def written(self) -> Proof:
        assert self.frame
        parts = self.frame.axes, self.frame.inverse, self.faces, np.c_[self.low, self.high]
        cuts = np.concatenate([*(each.ravel() for each in parts), self.blocks.cuts])
        return Proof(BY_STAGES, np.r_[len(self.faces), self.blocks.nodes].astype(np.int32), cuts)

    def __str__(self) -> str:
        if len(self.blocks.low) > 1:
            return f"a union of {len(self.blocks.low):,} boxes"
        if len(self.faces) or (self.frame and not self.frame.is_plain):
            return f"a polytope of {len(self.faces) + 2 * len(self.low)} faces"
        return "a box"
