"""Shows that nothing overflows, or is undefined, in the whole domain. Without that, the checker
accepts no proof."""

from dataclasses import dataclass, replace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import LEAF, Proof
from ouroboros.graph.network import is_binary
from ouroboros.verify.axes import enclose
from ouroboros.verify.outcome import Budget
from ouroboros.verify.problem import Problem
from ouroboros.verify.tree import Boxes, Tree

_MOST_BOXES = 1024
_MOST_WEIGHTS = 2 * 10**9  # Over all boxes, if that allows more of them.


@dataclass(frozen=True, eq=False)
class Cover:
    """Cuts of the domain, on each of whose `leaves` the bounds exclude it. If none were found there
    is no `proof`, and `node` is where the bounds failed."""

    proof: Proof | None
    leaves: list[tuple[Floats, Floats]]
    node: int = 0


def exclude_overflow(problem: Problem, budget: Budget) -> Cover:
    root, tree = Boxes.roots(*enclose(problem.specs, [{}])), Tree(1, problem.integer, problem.axes)
    leaves, failed = list[tuple[Floats, Floats]](), [0]

    def is_safe(low: Floats, high: Floats) -> bool:
        node = problem.bounds.may_overflow(low[None], high[None])
        failed[0] = failed[0] if node is None else node
        return node is None

    if is_binary(problem.network):
        from ouroboros.verify.binary.region import Reducer

        if Reducer(problem.network, problem.rounds).may_overflow(root.low[0], root.high[0]):
            return Cover(None, [])
        return Cover(tree.proofs(root.node, others=LEAF)[0], [])
    boxes, most = root, max(_MOST_BOXES, min(_MOST_WEIGHTS // problem.weights // 64, 2**15))
    while True:
        safe = np.array(list(map(is_safe, boxes.low, boxes.high)))
        leaves += zip(boxes.low[safe], boxes.high[safe], strict=True)
        if not len(boxes := boxes[~safe]):
            return Cover(tree.proofs(root.node, others=LEAF)[0], leaves)
        axis = problem.choose_axes(boxes, 0 * boxes.low, root.high - root.low, problem.integer)
        corners = (is_safe(end[0], end[0]) for end in (boxes.low, boxes.high))
        if tree.size > most or budget.spent(0) or min(axis) < 0 or not all(corners):
            return Cover(None, [], failed[0])
        boxes = tree.split(replace(boxes, axis=axis))
