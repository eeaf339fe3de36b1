"""Proves a stage that ends in a convex set, or nowhere, by branch and bound (native/cases.h)."""

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import BY_STAGES, LEAF, Proof, joined
from ouroboros.verify import _bounds
from ouroboros.verify.discrete.stages import MISSED, NO_BOUND, Open, OutOfWork, Stage, Work


def prove_by_branching(stage: Stage, work: Work) -> Proof:
    landing, blocks, parts = _landing(stage), stage.start.blocks, []
    head = Proof(BY_STAGES, np.array([LEAF], np.int32), hints=landing.ravel().astype(np.float32))
    about = stage.bounds, _table(stage, landing), len(stage.start.faces)
    for box in zip(*stage.roots(blocks.low, blocks.high), strict=True):
        tree, suspects = _bounds.prove_by_cases(
            *about, *box, lambda n: work.spend(n * stage.cost_of_a_line)
        )
        if not tree:
            raise Open(MISSED, suspects.reshape(-1, len(box[0]))) if len(suspects) else OutOfWork()
        parts += [head, Proof(BY_STAGES, *tree)]
    return joined(parts)


def _landing(stage: Stage) -> Floats:
    """(axes, 2): the last set's own box, but for the ends that the limits keep."""
    if not (stage.end and stage.end.frame):
        return np.zeros((0, 2))
    low, high = stage.owner.outer_limits if stage.end.frame.is_plain else (-np.inf, np.inf)
    first = np.where(stage.end.low <= low, -NO_BOUND, stage.end.low)
    return np.stack([first, np.where(stage.end.high >= high, NO_BOUND, stage.end.high)], 1)


def _table(stage: Stage, landing: Floats) -> _bounds.ClaimTable:
    rows, bounds = stage.claims
    starts, bounds, none = np.cumsum([0, *map(len, stage.clauses)]), bounds.copy(), np.zeros(0)
    bounds[starts[: landing.size]] = (landing * [1, -1]).ravel()
    strict, sets = np.ones(len(rows), np.bool_), np.array([0, len(stage.clauses)])
    return _bounds.ClaimTable(rows, bounds, strict, starts, sets, none, none)
