"""Cuts cells into pieces, until linear bounds prove the goals on each and say well where it
ends."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.bundles.writing import BY_STAGES, LEAF, Proof
from ouroboros.verify.discrete.stages import MISSED, NO_BOUND, Open, Stage, Work, outwards
from ouroboros.verify.discrete.system import System
from ouroboros.verify.tree import Boxes, Tree

_MOST_DEPTH = 60
_MOST_NUMBERS = 2**22  # Of the lines of one batch.


@dataclass(frozen=True, eq=False)
class Aim:
    """A landing is good enough once its bounds lose about a `unit` along each axis; and with
    `cells`, once it is no slanted shape that is much smaller than its box. One that it `accepts` is
    good as it is. If it `insists`, no other is; otherwise any is, after `depth` cuts."""

    unit: Floats
    cells: bool
    accepts: Callable[[Floats, Floats], Flags] | None = None
    insists: bool = False
    depth: int = _MOST_DEPTH // 2


@dataclass(frozen=True, eq=False)
class Swept:
    low: Floats  # Of the landings that were not accepted.
    high: Floats
    _tree: Tree

    def trees(self) -> Proof:
        """The leaf of a piece is followed by the leaf that proves its claims."""
        (proof,) = self._tree.proofs(np.zeros(1, np.int64))
        nodes = np.repeat(proof.nodes, 1 + (proof.nodes == LEAF))
        return Proof(BY_STAGES, nodes, proof.cuts, proof.hints)


class Sweep:
    """For a stage between two sets with no faces."""

    def __init__(self, stage: Stage, system: System, work: Work) -> None:
        assert stage.end and stage.end.frame
        self._stage, self._system, self._work, self._count = stage, system, work, system.count
        self._rows, self._bounds = stage.claims
        sizes = np.array([len(clause) for clause in stage.clauses[2 * self._count :]], np.int64)
        self._starts, self._is_mixed = np.cumsum(sizes) - sizes, np.repeat(sizes > 1, sizes)
        self._sizes = sizes
        limits = stage.owner.outer_limits
        self._limits = limits if stage.end.frame.is_plain else np.inf * np.array([[-1], [1]])
        # Cuts of the disturbances multiply, so over more steps each gets fewer.
        pushes = np.ptp(stage.sides[:, self._count :], axis=0)
        used = len(pushes) * stage.steps // (stage.steps + 1)
        share = 0.2 if used <= 2 else 0.6 if used <= 4 else 2
        self._least_slanted = np.r_[np.zeros(self._count), share * pushes]

    def __call__(self, low: Floats, high: Floats, aim: Aim) -> Swept:
        roots = Boxes.roots(*self._stage.roots(low, high))
        tree = Tree(len(roots), np.zeros(roots.low.shape[1], np.bool_))
        batch = max(_MOST_NUMBERS // (len(self._rows) * roots.low.shape[1]), 1)
        batch = int(np.clip(2e5 // self._stage.cost_of_a_box, 1, batch))
        waiting, landings = [roots], [np.zeros((2, 0, self._count))]
        while waiting:
            boxes = waiting.pop()
            if len(boxes) > batch:
                waiting.append(boxes[batch:])
            self._work.spend(len(boxes := boxes[:batch]) * self._stage.cost_of_a_box + 300)
            if len(rest := self._close(boxes, aim, tree, landings)):
                waiting.append(tree.split(rest))
        low, high = np.concatenate(landings, axis=1)
        return Swept(low, high, tree)

    def _lines(self, boxes: Boxes, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """The least of each row, its slopes, and what each variable has cost the bounds."""
        slopes, least, scores = self._stage.bounds.draw_lines(boxes.low, boxes.high, rows)
        least += (slopes * np.where(slopes > 0, boxes.low[:, None], boxes.high[:, None])).sum(2)
        return np.nan_to_num(least, nan=-np.inf, neginf=-np.inf), slopes, np.nan_to_num(scores)

    def _close(self, boxes: Boxes, aim: Aim, tree: Tree, landings: list[Floats]) -> Boxes:
        """Makes leaves of those that are done, and returns the others with an axis to cut."""
        places, widths = 2 * self._count, boxes.high - boxes.low
        # Powers of two change no bit. The goals hardly count in these scores.
        factors = 2.0 ** -np.round(np.log2(np.repeat(aim.unit, 2)))
        factors = np.r_[factors, np.full(len(self._rows) - places, 2.0**-60)]
        least, slopes, scores = self._lines(boxes, self._rows * factors[:, None])
        least /= factors
        stated = outwards(
            *(np.nextafter(least[:, k:places:2], -np.inf) * (1 - 2 * k) for k in (0, 1))
        )
        low, high = np.maximum(stated[0], self._limits[0]), np.minimum(stated[1], self._limits[1])
        high = np.maximum(low, high)
        rooms = least[:, places:] - self._bounds[places:]
        best = np.maximum.reduceat(rooms, self._starts, axis=1) if rooms.size else rooms
        fails = np.asarray((best <= 0).any(axis=1) | ~np.isfinite(least).all(axis=1))

        accepted = aim.accepts(low, high) if aim.accepts else np.zeros(len(boxes), np.bool_)
        moves = np.sort(np.abs(slopes[:, :places:2]) * widths[:, None], axis=1)
        slant = moves[:, -2] if self._count > 1 and aim.cells else 0 * widths
        slant = slant * (aim.insists | (widths > self._least_slanted))
        is_loose = scores.sum(axis=1) > places / 2
        gains = scores / self._count + slant + aim.insists * 0.1 * moves[:, -1]
        is_rough = (is_loose | (slant.max(axis=1) > 1.01)) & (boxes.depth < aim.depth)
        is_rough = ~accepted & (is_rough | aim.insists)
        if fails.any():
            gains[fails] = self._gains_for_goals(boxes[fails], best[fails], rooms[fails])
        if aim.insists and aim.accepts and is_rough.any():
            points = (boxes.low + boxes.high)[is_rough] / 2
            ended = self._system.run(*self._stage.run_of(points))[-1, : self._count].T
            if not (is_kept := aim.accepts(ended, ended)).all():
                raise Open(MISSED, points[~is_kept])
        goes_on = fails | is_rough
        if (goes_on & ((boxes.depth >= _MOST_DEPTH) | (gains.max(axis=1) <= 0))).any():
            raise Open("somewhere a claim is too close to call, or a formula may have no value")

        # Each clause with alternatives takes a multiplier of 1 for the first of its best.
        chosen = rooms >= np.repeat(best, self._sizes, axis=1)
        before: Indices = np.cumsum(chosen, axis=1) - chosen
        chosen &= before == np.repeat(before[:, self._starts], self._sizes, axis=1)
        first = np.where(stated[0] <= self._limits[0], -NO_BOUND, stated[0])
        last = np.where(stated[1] >= self._limits[1], NO_BOUND, stated[1])
        hints = np.c_[np.stack([first, last], 2).reshape(len(boxes), -1), chosen[:, self._is_mixed]]
        done = ~goes_on
        counts = np.full(done.sum(), hints.shape[1])
        tree.close(boxes.node[done], hints[done].astype(np.float32), counts)
        landings.append(np.array([low, high])[:, done & ~accepted])
        return replace(boxes, axis=gains.argmax(axis=1))[goes_on]

    def _gains_for_goals(self, boxes: Boxes, best: Floats, rooms: Floats) -> Floats:
        """Raises Open if a point of one of them fails a goal."""
        stage, places, widths = self._stage, 2 * self._count, boxes.high - boxes.low
        gains = widths / np.maximum(np.ptp(stage.sides, axis=0), 1e-300) * 1e-200
        points = (boxes.low + boxes.high) / 2
        is_bounded = np.isfinite(rooms).all(axis=1) & bool(rooms.size)
        if is_bounded.any():
            worst = best.argmin(axis=1)
            own = np.repeat(np.arange(best.shape[1]), self._sizes) == worst[:, None]
            claims = np.where(own, rooms, -np.inf).argmax(axis=1)
            for claim in np.unique(claims[is_bounded]).tolist():
                some = is_bounded & (claims == claim)
                self._work.spend(some.sum() * stage.cost_of_a_box / 2)
                _, slopes, scores = self._lines(boxes[some], self._rows[[places + claim]])
                share = 0.01 if self._sizes[worst[some][0]] == 1 else 0.5
                gains[some] += scores + share * np.abs(slopes[:, 0]) * widths[some]
                points[some] = np.where(slopes[:, 0] > 0, boxes.low[some], boxes.high[some])
        known = self._system.run(*stage.run_of(points))
        margins = self._system.margins(known, stage.time, stage.end is stage.start)
        on_states = self._system.on_states
        if len(on_states):
            margins[0, on_states & (stage.time > 0)] = margins[-1, ~on_states] = np.inf
        least = np.where(np.isfinite(known[1:, : self._count]).all((0, 1)), margins.min((0, 1)), -1)
        if least.min() < 0:
            raise Open(MISSED, points[[least.argmin()]])
        return np.asarray(gains)
