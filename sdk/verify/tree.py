"""The tree of splits that a search grows, and its queue of open boxes."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from ouroboros.arrays import Flags, Float32s, Floats, Indices
from ouroboros.bundles.writing import BY_TREE, LEAF, SKIPPED_LEAF, Proof
from ouroboros.verify.axes import Axes

MAX_DEPTH = 512  # The checker's limit.


@dataclass(frozen=True, eq=False)
class Boxes:
    """A batch of tree nodes, in the user's units."""

    low: Floats  # (boxes, inputs)
    high: Floats
    node: Indices
    root: Indices
    depth: Indices
    share: Floats  # Of the root.
    axis: Indices  # The input to split next, or -1 if that would not help.

    @staticmethod
    def roots(low: Floats, high: Floats) -> "Boxes":
        ids = np.arange(len(low))
        return Boxes(low, high, ids, ids, np.zeros_like(ids), np.ones(len(ids)), ids * 0 - 1)

    @staticmethod
    def join(parts: Sequence["Boxes"]) -> "Boxes":
        return Boxes(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Boxes))
        )

    def __len__(self) -> int:
        return len(self.node)

    def __getitem__(self, which: Flags | Indices | slice) -> "Boxes":
        return Boxes(*(getattr(self, f.name)[which] for f in fields(Boxes)))

    def middles(self, whole: Flags, axes: Axes | None = None) -> Floats:
        """Where to cut each box along its `axis`: with `axes`, halfway for its features."""
        rows = np.arange(len(self))
        low, high = self.low[rows, self.axis], self.high[rows, self.axis]
        middle = (low + high) / 2
        for k in np.unique(self.axis).tolist() if axes and axes.encoder else ():
            assert axes
            own = np.flatnonzero(self.axis == k)
            cut = axes.along(k, low[own], high[own], 0.5)
            middle[own] = np.where((low[own] < cut) & (cut < high[own]), cut, middle[own])
        return np.where(whole[self.axis], np.floor(middle), middle)


@dataclass(frozen=True, eq=False)
class Split:
    parent: Indices
    axis: Indices
    cut: Floats
    first: int  # The lower children are numbered from here, and then the upper ones.
    apart: Flags  # Whether it parts present values from a missing one.

    @property
    def lower(self) -> slice:
        return slice(self.first, self.first + len(self.parent))

    @property
    def upper(self) -> slice:
        return slice(self.first + len(self.parent), self.first + 2 * len(self.parent))


class Tree:
    """Nodes are numbered as they appear, the roots first. Along `whole` inputs only whole numbers
    are covered."""

    def __init__(self, roots: int, whole: Flags, axes: Axes | None = None) -> None:
        self._axes = axes
        self.size = self._roots = roots
        self.splits: list[Split] = []
        self._whole = whole
        self._closed: list[tuple[Indices, Indices, Float32s]] = []

    def split(self, boxes: Boxes, cut: Floats | None = None) -> Boxes:
        """Cuts each box along its `axis`, by default in the middle, and returns the parts."""
        cut = boxes.middles(self._whole, self._axes) if cut is None else cut
        count, rows, axis = len(boxes), np.arange(len(boxes)), boxes.axis
        low, high = boxes.low[rows, axis], boxes.high[rows, axis]
        top = self._axes.top[axis] if self._axes else high
        cut = np.where(apart := high > top, top, cut)
        self.splits.append(Split(boxes.node, axis, cut, self.size, apart))
        parts, step = Boxes.join([boxes, boxes]), self._whole[axis]
        parts.high[rows, axis] = cut
        parts.low[count + rows, axis] = np.where(apart, high, cut + step)
        below = (cut + step - low) / (high + step - low)
        self.size += 2 * count
        return replace(
            parts,
            node=np.arange(self.size - 2 * count, self.size),
            depth=parts.depth + 1,
            share=parts.share * np.concatenate([below, 1 - below]),
        )

    def close(self, nodes: Indices, hints: Float32s, counts: Indices) -> None:
        """Marks leaves as proved, each by the first `counts` entries of its row of `hints`. One
        may still be split later."""
        self._closed.append((nodes, counts, hints[np.arange(hints.shape[1]) < counts[:, None]]))

    def fold(self, values: Floats, adds: Callable[[Split], Flags]) -> Floats:
        """From a row for each leaf to one for each node. A split has the sum of its parts where it
        `adds` them, and otherwise the larger."""
        return self.fold_with(values, lambda at, a, b: np.where(adds(at), a + b, np.maximum(a, b)))

    def fold_with(self, values: Floats, join: Callable[[Split, Floats, Floats], Floats]) -> Floats:
        """The same, where a split has what `join` makes of its lower and its upper part."""
        with np.errstate(all="ignore"):
            for split in reversed(self.splits):
                values[split.parent] = join(split, values[split.lower], values[split.upper])
        return values

    def proofs(self, first_roots: Indices, others: int = SKIPPED_LEAF) -> list[Proof]:
        """One proof for each run of roots. Leaves that were not closed become `others`."""
        position = self._preorder()
        nodes, cuts = np.full(self.size, others, np.int32), np.zeros(self.size)
        hint_end = np.zeros(self.size + 1, np.int64)
        for closed, counts, _ in self._closed:
            nodes[position[closed]] = LEAF
            hint_end[position[closed] + 1] = counts
        for split in self.splits:
            nodes[position[split.parent]] = split.axis
            cuts[position[split.parent]] = split.cut
            hint_end[position[split.parent] + 1] = 0
        np.cumsum(hint_end, out=hint_end)
        hints = np.zeros(hint_end[-1], np.float32)
        for closed, counts, values in self._closed:
            is_leaf = np.repeat(nodes[position[closed]] == LEAF, counts)
            hints[spans(hint_end[position[closed]], counts)[is_leaf]] = values[is_leaf]
        ends = [*position[first_roots].tolist(), self.size]
        return [
            Proof(BY_TREE, nodes[a:b], cuts[a:b][nodes[a:b] >= 0], hints[hint_end[a] : hint_end[b]])
            for a, b in pairwise(ends)
        ]

    def _preorder(self) -> Indices:
        count = np.ones(self.size, np.int64)
        for split in reversed(self.splits):
            count[split.parent] += count[split.lower] + count[split.upper]
        position = np.zeros(self.size, np.int64)
        position[1 : self._roots] = np.cumsum(count[: self._roots - 1])
        for split in self.splits:
            position[split.lower] = position[split.parent] + 1
            position[split.upper] = position[split.lower] + count[split.lower]
        return position


def spans(starts: Indices, counts: Indices) -> Indices:
    """All of start, start + 1, ... for each start, `counts` of each."""
    offsets: Indices = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return offsets + np.arange(len(offsets))


class Frontier:
    """Open boxes, the lowest rank first. Once they fill its memory, the highest rank comes first,
    which finishes one part of the tree before it opens another."""

    def __init__(self, inputs: int) -> None:
        self._room = 2**27 // (16 * inputs + 40)
        self._ranks: dict[int, deque[Boxes]] = {}
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def push(self, boxes: Boxes, rank: Indices) -> None:
        self._size += len(boxes)
        for each in np.unique(rank).tolist():
            self._ranks.setdefault(each, deque()).append(boxes[rank == each])

    def pop(self, most: int) -> Boxes:
        """Up to `most` boxes, all of one rank."""
        rank = max(self._ranks) if self._size > self._room else min(self._ranks)
        queue, parts, taken = self._ranks[rank], [], 0
        while queue and taken < most:
            part = queue.popleft()
            if len(part) > most - taken:
                queue.appendleft(part[most - taken :])
            parts.append(part[: most - taken])
            taken += len(parts[-1])
        if not queue:
            del self._ranks[rank]
        self._size -= taken
        return Boxes.join(parts)

    def remaining(self) -> list[Boxes]:
        return [part for queue in self._ranks.values() for part in queue]
