"""Reachability for many small boxes.

One tree cuts up the domain until the network is nearly linear on each cell. Each box then costs a
few multiplications, instead of a pass through the network.
"""

from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.bundles.writing import BY_SHARED_TREE, LEAF
from ouroboros.verify.axes import enclose
from ouroboros.verify.outcome import Budget, Finding
from ouroboros.verify.problem import Problem
from ouroboros.verify.regions import Regions
from ouroboros.verify.tree import Boxes, Tree
from ouroboros.verify.witnesses import Witnesses

_MOST_NUMBERS = 2**24  # In one array. The checker has the same limit on boxes times inputs.
_SUSPECTS = 256


def search_shared_tree(problem: Problem, regions: Regions, budget: Budget) -> Finding | None:
    """None if the boxes are better off with a tree each."""
    tree, cells = Tree(1, problem.integer), Boxes.roots(*enclose(problem.specs, [{}]))
    scale, table = cells.high - cells.low, regions.table
    box = np.arange(len(regions))  # With `cell`: each pair of a box and a cell that it meets.
    cell = np.zeros_like(box)
    most_pairs = min(4 * len(regions), _MOST_NUMBERS // (scale.size * len(table.bound)))
    while len(box) <= most_pairs and tree.size <= 2 * len(regions) + 256:
        lines = []
        for start in range(0, len(cells), problem.batch):
            if reason := budget.spent(0):
                return Finding("unknown", 0.0, reason)
            part = cells[start : start + problem.batch]
            lines.append(problem.inner_bounds.draw_lines(part.low, part.high, table.coefficients))
        slope, constant, scores = map(np.concatenate, zip(*lines, strict=True))

        low = np.maximum(regions.outer[0][box], cells.low[cell])
        high = np.minimum(regions.outer[1][box], cells.high[cell])
        first, last = (end[:, None] for end in problem.bounds.centred(low, high))
        with np.errstate(invalid="ignore"):
            least = constant[cell] + np.minimum(slope[cell] * first, slope[cell] * last).sum(axis=2)
        margin = regions.worst_clause(box, least)
        failing = np.flatnonzero(margin <= 0)
        if not len(failing):
            (proof,) = tree.proofs(np.zeros(1, np.int64), others=LEAF)
            return Finding("proved", 1.0, proof=replace(proof, method=BY_SHARED_TREE))
        picks = problem.random.choice(failing, min(len(failing), _SUSPECTS), replace=False)
        if found := _try_points(problem, regions, box[picks], low[picks], high[picks], budget):
            return Finding("violated", 0.0, "", found.kept())

        going = np.unique(cell[failing])
        with np.errstate(all="ignore"):
            gain = scores + 0.01 * np.abs(slope).sum(axis=1) * (cells.high - cells.low)
        axis = problem.choose_axes(cells, gain, scale, problem.integer)
        if (axis[going] < 0).any():
            return None
        parents = replace(cells, axis=axis)[going]
        cells, box, cell = _split(problem, tree, regions, parents, box, _places(cell, going))
    return None


def _places(cell: Indices, going: Indices) -> Indices:
    """Each cell's place among those that go on, or -1."""
    place = np.full(cell.max() + 1, -1)
    place[going] = np.arange(len(going))
    return place[cell]


def _split(
    problem: Problem, tree: Tree, regions: Regions, parents: Boxes, box: Indices, parent: Indices
) -> tuple[Boxes, Indices, Indices]:
    """The parts that meet some box, and their pairs."""
    box, parent = box[parent >= 0], parent[parent >= 0]
    cut, axis = parents.middles(problem.integer)[parent], parents.axis[parent]
    lower, upper = regions.outer[0][box, axis] <= cut, regions.outer[1][box, axis] > cut
    part = np.concatenate([parent[lower], parent[upper] + len(parents)])
    used = np.flatnonzero(np.bincount(part))
    return tree.split(parents)[used], np.concatenate([box[lower], box[upper]]), _places(part, used)


def _try_points(
    problem: Problem, regions: Regions, box: Indices, low: Floats, high: Floats, budget: Budget
) -> Witnesses:
    points = np.where(problem.random.random(low.shape) < 0.5, low, high)
    points = problem.snap(points, regions.inner[0][box], regions.inner[1][box])
    margins = regions.margins(box, points)
    witnesses = Witnesses(budget.witnesses)
    witnesses.offer(margins, lambda k: regions.confirm(int(box[k]), points[k]))
    return witnesses
