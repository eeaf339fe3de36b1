"""Proves a stage that ends in a convex set, or nowhere, by the branch and bound of any other spec."""

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import BY_STAGES, LEAF, Proof, joined
from ouroboros.verify import _bounds
from ouroboros.verify.branches import Piece, assemble
from ouroboros.verify.discrete.stages import NO_BOUND, Open, Stage, Work

_TURN = 0.02  # Seconds. A proof is the same however it is shared out.
_WORK_OF_A_CUT = 4  # In boxes, since a bound is also optimised.


def prove_by_branching(stage: Stage, work: Work) -> Proof:
    landing = _landing(stage)
    prover = _bounds.Prover(
        stage.bounds, table := _table(stage, landing), [False] * stage.sides.shape[1]
    )
    head = Proof(BY_STAGES, np.array([LEAF], np.int32), hints=landing.ravel().astype(np.float32))
    parts = []
    for low, high in zip(
        *stage.roots(stage.start.blocks.low, stage.start.blocks.high), strict=True
    ):
        root = Piece()
        waiting = [(_bounds.Branch(low, high, 0, len(stage.clauses), False, False), root)]
        while waiting:
            branch, piece = waiting.pop()
            made = prover.run(branch, _TURN, 1)
            if made.suspect.margin <= 0 or made.stuck:
                point = made.stuck.low if made.stuck else made.suspect.point
                raise Open("the sets that were tried hold states that miss a goal", np.array(point))
            piece.parts = made.parts()
            work.spend((len(piece.parts[1]) + (piece is root)) * _WORK_OF_A_CUT * stage.cost)
            gaps = [(place, branch, Piece()) for place, branch in made.take_gaps()]
            piece.gaps = [(place, inner) for place, _, inner in gaps]
            waiting += [(branch, inner) for _, branch, inner in reversed(gaps)]
        parts += [head, assemble([root])]
    del table
    return joined(parts)


def _landing(stage: Stage) -> Floats:
    """(axes, 2): the last set's own box, but for the ends that the limits keep."""
    if not (stage.end and stage.end.frame):
        return np.zeros((0, 2))
    low, high = stage.owner.outer_limits if stage.end.frame.is_plain else (-np.inf, np.inf)
    first = np.where(stage.end.low <= low, -NO_BOUND, stage.end.low)
    return np.c_[first, np.where(stage.end.high >= high, NO_BOUND, stage.end.high)]


def _table(stage: Stage, landing: Floats) -> _bounds.ClaimTable:
    """As in native/claims.h. The alternatives that a state is outside a face are its *sides*."""
    (rows, bounds), faces = stage.claims, stage.start.faces
    sizes = [len(clause) for clause in stage.clauses]
    starts, bounds = np.cumsum([0, *sizes]), bounds.copy()
    bounds[starts[: landing.size]] = (landing * [1, -1]).ravel()
    strict = np.array([claim[2] for clause in stage.clauses for claim in clause])
    paces, slopes = np.zeros(len(rows)), np.zeros((len(rows), stage.sides.shape[1]))
    if len(faces):
        widths = stage.start.high - stage.start.low
        found = stage.bounds.draw_lines(stage.sides[:1], stage.sides[1:], rows[starts[:-1]])[0][0]
        spreads = np.abs(found) @ np.ptp(stage.sides, axis=0)
        for end, spread in zip(starts[1:], np.where(spreads > 0, spreads, 1), strict=True):
            paces[end - len(faces) : end] = spread / (np.abs(faces[:, :-1]) @ widths + 1e-300)
            slopes[end - len(faces) : end, : len(widths)] = faces[:, :-1]
    sides = (paces, slopes) if len(faces) else (np.zeros(0), np.zeros(0))
    return _bounds.ClaimTable(rows, bounds, strict, starts, np.array([0, len(sizes)]), *sides)
