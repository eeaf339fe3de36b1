"""A first estimate, from how pairs of columns go together in the sample: a tree of Chow and Liu
(1968). Each column's rows are cut into bins by rank, and each column but the first depends on one
other. A range covers a share of each bin, and the estimate is sums and products of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.recipes.postgres.nodes import Nodes
from ouroboros.recipes.postgres.sample import ALL, NULL, Column

BINS = 32
_PRIOR_ROWS = 0.5  # In each bin of a parent, spread as if the two columns were independent.


@dataclass(frozen=True, eq=False)
class Link:
    child: int
    parent: int
    chances: Floats  # Of each bin of the child, in the columns, for each bin of the parent.


@dataclass(frozen=True, eq=False)
class Tree:
    starts: Floats  # (columns, BINS), in the units of shares.
    sizes: Floats  # A bin that is not needed has none.
    links: Sequence[Link]  # Each comes after those of its child's children. Column 0 is the root.

    @staticmethod
    def of(columns: Sequence[Column]) -> "Tree":
        rows = len(columns[0].values)
        edges = np.array([_edges(column.ordered) for column in columns])
        bins = [
            own.searchsorted(column.ordered.searchsorted(column.values), "right") - 1
            for own, column in zip(edges, columns, strict=True)
        ]
        pairs = np.array(
            [[np.bincount(a * BINS + b, minlength=BINS**2) for b in bins] for a in bins]
        )
        pairs = pairs.reshape(len(bins), len(bins), BINS, BINS)
        shares = np.diff(edges) / rows
        apart = rows * shares[:, None, :, None] * shares[None, :, None, :]
        shared = (pairs * np.log(np.maximum(pairs, 1) / np.maximum(apart, 1e-30))).sum(axis=(2, 3))
        joined, links = [0], list[Link]()
        while len(joined) < len(columns):  # The tree with the most mutual information, by Prim.
            shared[:, joined] = -np.inf
            at, child = np.unravel_index(shared[joined].argmax(), (len(joined), len(columns)))
            counts = pairs[joined[at], child] + _PRIOR_ROWS * shares[child]
            links.insert(
                0, Link(int(child), joined[at], counts / counts.sum(axis=1, keepdims=True))
            )
            joined.append(int(child))
        units = np.round(edges.astype(np.float64) * (ALL / rows))
        return Tree(units[:, :-1], np.diff(units), links)

    def add_to(self, nodes: Nodes, ends: Indices) -> Indices:
        """`ends` has, for each column, the values with the share below its range, and with that up
        to its end. Returns the value with the estimate, in the same units."""
        reached = nodes.ramps(ends.T[..., None], self.starts, np.maximum(self.sizes, 1))
        covered = list(nodes.sums(np.moveaxis(reached, 0, -1), [-1, 1], 0, "relu"))
        for link in self.links:
            given = nodes.dense([covered[link.child]], link.chances, 0, "relu")
            covered[link.parent] = nodes.products(covered[link.parent], given)
        return nodes.dense([covered[0]], self.sizes[:1], 0)


def _edges(ordered: Floats) -> Indices:
    """BINS + 1 places between different values. The bin that is cut next is the largest, where
    those at the ends count for more, since queries often ask for a tail."""
    places = np.flatnonzero(np.diff(ordered)) + 1
    edges = [0, len(ordered)]
    if ordered[0] == NULL and len(places):
        edges.insert(1, int(places[0]))
    first = edges[-2]
    spread = np.arcsin(
        2 * (np.arange(len(ordered) + 1) - first).clip(0) / (len(ordered) - first) - 1
    )
    while len(edges) <= BINS:
        inside = places.searchsorted(edges[:-1], "right"), places.searchsorted(edges[1:])
        sizes = np.where(inside[1] > inside[0], np.diff(spread[edges]), -1)
        if sizes[at := int(sizes.argmax())] < 0:
            break
        own = places[inside[0][at] : inside[1][at]]
        edges.insert(
            at + 1, int(own[np.abs(spread[own] - spread[edges[at : at + 2]].mean()).argmin()])
        )
    return np.pad(edges, (0, BINS + 1 - len(edges)), "edge")
