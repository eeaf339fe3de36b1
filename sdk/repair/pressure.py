"""Pushes a network towards some specs, and no harder than it takes.

The loss is on the worst of a pool of cases, which keep moving to where the network is worse. Its
weight is a Lagrange multiplier: it rises while any case fails, and falls while none does. The bound
loss joins in only once points alone have led to no proof.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ouroboros.arrays import Floats, Indices
from ouroboros.repair.adjustable import Adjustable
from ouroboros.train.claim_penalties import ProbabilityPenalty
from ouroboros.train.learner import take
from ouroboros.train.penalty import POINTS_PER_STEP, Penalty
from ouroboros.train.torch_graph import Node
from ouroboros.verify.outcome import Finding

_LEAST_MARGIN, _MOST_MARGIN = 0.002, 1.0  # In standardised outputs.
# Limits on the first margin: the move of the weights that it may take, its share of the worst miss,
# and its size. A deep network has thin ridges and loose bounds, and needs much more.
_SHALLOW_MARGIN, _DEEP_MARGIN, _DEEP = (5e-4, 0.05, 0.03), (3e-3, 0.5, 0.3), 4
_SPARED_SHARE, _SPARED_TOLERANCE = 0.1, 0.5  # At first. See Penalty.set_margin.
_PATIENCE = 1  # Further rounds that a deep network goes on without the bound loss.
_CLIMBERS, _RENEWED = 512, 2048
_MANY_INPUTS, _WIDE_POOL = 32, 1024
# Of a multiplier, at each look. A slow rise ends nearer to the old model, and a fast one, late in
# a round, sees to it that the cases are met.
_EARLY_RISE, _LATE_RISE, _FALL = 1.17, 1.6, 0.85
_MOST_GROWTH, _MOST_WEIGHT = 1e5, 1e12  # In one round, and in all.
_LEAST_BOUND_MOVE, _MOST_BOUND_MOVE, _BOUND_GROWTH = 0.004, 100.0, 4


class Pressure:
    def __init__(self, penalty: Penalty, random: np.random.Generator, can_bound: bool) -> None:
        self.penalty, self._random, self._can_bound = penalty, random, can_bound
        self.margin = _LEAST_MARGIN
        self._spared = _SPARED_TOLERANCE if penalty.is_order else _SPARED_SHARE
        self._growth = 2.0
        self.is_active = False  # A monotonicity spec that holds is left alone in the first round.
        self.tightens = self._on_bounds = False  # Whether the bound loss grows now, and ever has.
        self.weight = self.bound_weight = 0.0
        self.is_met = True  # By every case, at the latest look.
        # With many inputs, random points are costly and far from the worst, so only gradients help.
        self._is_wide = int((penalty.root_low < penalty.root_high).sum(axis=1).max()) > _MANY_INPUTS
        self._is_deep = len(penalty.units.hidden) >= _DEEP and not penalty.is_order
        # There the bound loss is very loose, and more boxes cost less than it does.
        self._patience = _PATIENCE * (self._is_deep and can_bound and not self._is_wide)
        self._is_share = isinstance(penalty, ProbabilityPenalty)
        self._most_weight = self._bound_move = 0.0

    def absorb(self, findings: Sequence[Finding], is_first: bool) -> None:
        """If the cases were about met and there is still no proof, it asks for more room."""
        penalty = self.penalty
        own = [findings[k] for k in penalty.positions]
        penalty.absorb(findings)
        failed = [each for each in own if each.verdict != "proved"]
        violated = any(each.verdict == "violated" for each in failed)
        is_order = penalty.is_order
        was_near = self.is_active and self._misses[0] < 3 * self.margin
        self.is_active |= bool(failed) or not is_first or not is_order
        if failed and was_near:
            self.margin = min(self._growth * self.margin, _MOST_MARGIN)
            self._spared = 1 - (1 - self._spared) * 0.8
        # A wrong slope may hide in a sliver that no pair of points finds.
        needs_bounds = bool(failed) and (is_order or not violated) and not (is_first and violated)
        if needs_bounds and self._patience:
            self._patience, needs_bounds = self._patience - 1, False
        self.tightens = self._can_bound and (needs_bounds or (bool(failed) and self._on_bounds))
        self._on_bounds |= self.tightens
        if needs_bounds and not (self._can_bound or self._is_share):
            gap = max(each.gap for each in failed) / float(penalty.units.gain.max())
            self.margin = min(max(self.margin, min(gap / 8, 2 * self.margin)), _MOST_MARGIN)

    def begin(self, network: Adjustable, nodes: Sequence[Node]) -> None:
        """Fills the pool for a round."""
        penalty = self.penalty
        penalty.set_margin(self.margin, self._spared)
        self._cases, self._which = penalty.pool(self._random)
        if self._is_wide and not self._is_share:  # The latest counterexamples come last.
            count = len(self._which)
            picks = np.r_[self._random.integers(count, size=_WIDE_POOL), count - 256 : count]
            self._cases, self._which = self._cases[picks], self._which[picks]
        self._spare, self._spare_which = self._cases[:0], self._which[:0]
        penalty.prepare()
        self._points = penalty.units.standardised(self._cases)
        for _ in range(16 if self._is_wide else 4):
            self._climb(network, nodes)

    def choose_margin(self, network: Adjustable, nodes: Sequence[Node], steepness: float) -> None:
        """Room makes a proof far shorter. It is cheap where a small move of the weights does much
        for the cases, which is their `steepness`; and it stays small beside what they miss by."""
        cost, share, most = _DEEP_MARGIN if self._is_deep else _SHALLOW_MARGIN
        worst, usual = self._misses[0], np.median(self._misses[: len(self._worst)])
        cheap = min(cost * steepness, max(share * worst, most / 30), most)
        self.margin = float(max(self.margin, cheap, min(usual, 1) / 50))
        self._growth = 3.0 if cost * steepness > most / 10 else 2.0
        self.penalty.set_margin(self.margin, self._spared)
        self._climb(network, nodes)

    def start_weight(self, loss: float, distance: float) -> None:
        """From the loss, and how far the weights must move to be rid of it."""
        if loss > 0:
            self.weight = max(self.weight, distance**2 / loss)
        self._most_weight = min(self.weight * _MOST_GROWTH, _MOST_WEIGHT)

    def start_bound_weight(self, steepness: float, moved: float) -> float:
        """Its bounds are looser than the search's, so bringing that loss to 0 could change far more
        than a proof needs. It may move the weights by a part of how far they have `moved` so far,
        and by more in each round. Returns that distance."""
        part = moved * (1 if self.penalty.is_order else 0.25)
        growth = _BOUND_GROWTH / (1 + self._is_deep)
        self._bound_move = max(growth * self._bound_move, part, _LEAST_BOUND_MOVE)
        self._bound_move = min(self._bound_move, _MOST_BOUND_MOVE)
        self.bound_weight = 2 * self._bound_move / steepness
        return self._bound_move

    def look(self, network: Adjustable, nodes: Sequence[Node], is_late: bool) -> None:
        """Finds the worst cases anew, and sets the multipliers by how the last steps did."""
        self._renew()
        self._climb(network, nodes)
        if not self.weight and not self.is_met:
            self.start_weight(self.margin, self.margin)
        rise = _LATE_RISE if is_late else _EARLY_RISE
        self.weight = min(self.weight * (_FALL if self.is_met else rise), self._most_weight)

    def _renew(self) -> None:
        """New cases take the places of some that are far from the worst."""
        if self._is_share or self._is_wide:
            return
        if len(self._spare_which) < _RENEWED:
            cases, which = self.penalty.pool(self._random)
            order = self._random.permutation(len(which))
            self._spare, self._spare_which = cases[order], which[order]
        places = self._random.choice(self._order[len(self._order) // 2 :], _RENEWED, replace=False)
        self._cases[places], self._spare = np.split(self._spare, [_RENEWED])
        self._which[places], self._spare_which = np.split(self._spare_which, [_RENEWED])
        self._points[torch.from_numpy(places)] = self.penalty.units.standardised(
            self._cases[places]
        )

    def draw(self) -> tuple[Indices, Tensor]:
        """Cases for one step, and their points."""
        picks = self._worst[self._random.integers(len(self._worst), size=POINTS_PER_STEP)]
        picks = self._worst if len(self._worst) <= POINTS_PER_STEP else picks
        return picks, take(self._points, picks).flatten(0, 1)

    def loss(self, picks: Indices, outputs: Tensor) -> Tensor:
        """A hinge, rounded off inside the margin."""
        outputs = outputs.view(len(picks), -1, outputs.shape[1])
        misses = self.penalty.misses(outputs, self._cases[picks], self._which[picks]).relu()
        return functional.smooth_l1_loss(misses, torch.zeros_like(misses), beta=self.margin)

    def _missed(
        self,
        network: Adjustable,
        nodes: Sequence[Node],
        cases: Floats,
        which: Indices,
        points: Tensor,
    ) -> Tensor:
        outputs = network.outputs(nodes, points.flatten(0, 1))
        return self.penalty.misses(outputs.view(len(cases), -1, outputs.shape[1]), cases, which)

    def _climb(self, network: Adjustable, nodes: Sequence[Node]) -> None:
        """Moves each of the worst cases, where that makes it worse. A share is about where cases
        fall by chance, so there they stay, and the worst are excused."""
        penalty = self.penalty
        with torch.no_grad():
            misses = self._missed(network, nodes, self._cases, self._which, self._points).numpy()
        order = np.argsort(-misses, kind="stable")
        if isinstance(penalty, ProbabilityPenalty):
            order = order[int(penalty.excused * len(order)) :]
        else:
            picks = order[: _CLIMBERS // (1 + self._is_wide)]
            cases, which = self._neighbours(network, nodes, picks), self._which[picks]
            points = penalty.units.standardised(cases)
            with torch.no_grad():
                found = self._missed(network, nodes, cases, which, points).numpy()
            moved = picks[worse := found > misses[picks]]
            self._cases[moved], misses[moved] = cases[worse], found[worse]
            self._points[torch.from_numpy(moved)] = points[torch.from_numpy(worse)]
            order = np.argsort(-misses, kind="stable")
        self._order, self._misses = order, misses[order].astype(np.float64)
        self.is_met = bool(self._misses[0] <= self.margin / 2)
        self._worst = order[: max(int((self._misses > self.margin / 2).sum()), POINTS_PER_STEP)]

    def _neighbours(self, network: Adjustable, nodes: Sequence[Node], picks: Indices) -> Floats:
        """At random; or, for half of the single points, up their gradient."""
        penalty, cases, which = self.penalty, self._cases[picks], self._which[picks]
        moved = penalty.around(cases, which, self._random)[0]
        if cases.shape[1] == 1 and not penalty.units.encoder:
            some = self._random.random(len(picks)) < 0.5
            cases, which = cases[some], which[some]
            points = take(self._points, picks[some]).requires_grad_()
            total = self._missed(network, nodes, cases, which, points).sum()
            ways = torch.autograd.grad(total, points)[0].sign().nan_to_num().numpy()
            low, high = penalty.boxes_of(cases, which)
            steps = 10 ** self._random.uniform(-2.5, -0.3, (len(cases), 1, 1)) * (high - low)
            moved[some] = penalty.inside(cases + ways * steps, low, high)
        # On a thin ridge, only a move that leaves some inputs alone can gain.
        stays = self._random.random(moved[:, :1].shape) < self._random.choice(
            [0, 0.7], (len(picks), 1, 1)
        )
        return penalty.fitted(np.where(stays, self._cases[picks], moved), self._which[picks])
