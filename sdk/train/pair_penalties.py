"""Penalties for sensitivity, and for any other claims on two runs."""

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Floats, Indices
from ouroboros.task import Task
from ouroboros.train.claim_penalties import ReachabilityPenalty
from ouroboros.train.learner import Layers, take
from ouroboros.train.penalty import OnlySpecs, shortfall
from ouroboros.train.relaxed import hidden_sums, least_slopes
from ouroboros.train.units import Units

_PLACES = 9  # In a leaf, at which the move of a feature is measured.


class PairPenalty(ReachabilityPenalty):
    """On cases alone: it has no bound loss."""

    def __init__(self, task: Task | OnlySpecs, units: Units, position: int) -> None:
        spec = task.specs.at(position)
        super().__init__(task, units, {position: spec.claimed(task.specs.outputs)})

    @property
    def has_boxes(self) -> bool:
        return False

    def _anywhere(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        first, which = super()._anywhere(random)
        return self._paired(first, *self.boxes_of(first, which), which, random)

    def _within(
        self, low: Floats, high: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        first, which = super()._within(low, high, which, random)
        return self._paired(first, low[:, None], high[:, None], which, random)

    def _paired(
        self, first: Floats, low: Floats, high: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        """The second is anywhere between those ends. Fitting mostly takes it to its furthest."""
        shares = random.uniform(-0.25, 1.25, first[:, 0].shape).clip(0, 1)
        second = self.inside(
            self.units.axes.between(low[:, 0], high[:, 0], shares)[:, None], low, high
        )
        return self.fitted(np.concatenate([first, second], axis=1), which), which

    def around(
        self, cases: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        """Half of them move as a whole, and in the rest each run moves on its own."""
        moved, others = (super(PairPenalty, self).around(cases, which, random)[0] for _ in range(2))
        moved[::2, 1] = others[::2, 1]
        return self.fitted(moved, which), which


class SensitivityPenalty(PairPenalty):
    """Its bound is a sum over the features that move: their reach times their steepest slope."""

    def __init__(self, task: Task | OnlySpecs, units: Units, position: int) -> None:
        super().__init__(task, units, position)
        count = len(task.specs.inputs)
        owners = units.encoder.owners if units.encoder else np.arange(count)
        self._features = np.flatnonzero(np.isin(owners, self.runs.moved))
        moves = np.eye(len(owners))[self._features]
        self._moves = units.tensor(np.r_[moves, -moves])

    @property
    def has_boxes(self) -> bool:
        return super(PairPenalty, self).has_boxes

    def _room(self, bound: Floats) -> Floats:
        return -bound

    def prepare(self) -> None:
        super().prepare()
        low, high, runs, units = self.state["low"], self.state["high"], self.runs, self.units
        whole = 2 * self._radius[:, self._features]
        steps = runs.ends(low, high)[1][:, len(self.integer) :]
        reach = torch.zeros_like(whole)
        for share in np.linspace(0, 1, _PLACES) if not runs.free.all() and len(low) else ():
            point = np.minimum(units.axes.between(low, high, share + 0 * low), units.axes.last)
            for way in (-1, 1):
                moved = runs.cases(np.c_[point, way * steps], low, high)[:, 1]
                change = units.standardised(moved) - units.standardised(point)
                reach = torch.maximum(reach, change[:, self._features].abs())
        owners = units.encoder.owners if units.encoder else np.arange(len(self.integer))
        is_free = np.isin(owners[self._features], runs.moved[runs.free])
        self._reach = torch.where(units.tensor(is_free) > 0, whole, reach)

    def _bound_loss(self, layers: Layers, middle: Tensor, radius: Tensor, picks: Indices) -> Tensor:
        with torch.set_grad_enabled(layers.smooth):
            sums = hidden_sums(layers, middle, radius)
        row = self._factor_tensor[0, 0, 0, len(self.units.gain) :]
        steepest = torch.maximum(*(-least_slopes(layers, sums, row, self._moves)).chunk(2, dim=1))
        change = (steepest * take(self._reach, picks)).sum(dim=1)
        return shortfall(-float(self._bound[0, 0, 0]) - change).mean()
