"""Shows that nothing overflows in the whole domain. Without that, the checker accepts no proof."""

from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import LEAF, Proof
from ouroboros.graph.network import is_binary
from ouroboros.verify.axes import enclose
from ouroboros.verify.binary.region import Reducer
from ouroboros.verify.outcome import Budget
from ouroboros.verify.problem import Problem
from ouroboros.verify.tree import Boxes, Tree

_MOST_BOXES = 1024


def exclude_overflow(problem: Problem, budget: Budget) -> Proof | None:
    """A tree of cuts of the domain, on each of whose leaves the bounds exclude it."""
    root, tree = Boxes.roots(*enclose(problem.specs, [{}])), Tree(1, problem.integer, problem.axes)

    def is_safe(low: Floats, high: Floats) -> bool:
        return problem.bounds.excludes_overflow(low[None], high[None])

    if is_binary(problem.network):
        if Reducer(problem.network, problem.rounds).may_overflow(root.low[0], root.high[0]):
            return None
    else:
        boxes = root
        while len(boxes := boxes[~np.array(list(map(is_safe, boxes.low, boxes.high)))]):
            axis = problem.choose_axes(boxes, 0 * boxes.low, root.high - root.low, problem.integer)
            corners = (is_safe(end[0], end[0]) for end in (boxes.low, boxes.high))
            if tree.size > _MOST_BOXES or budget.spent(0) or min(axis) < 0 or not all(corners):
                return None
            boxes = tree.split(replace(boxes, axis=axis))
    return tree.proofs(root.node, others=LEAF)[0]
