"""How far a network's answers are from those that a repair keeps.

That is the mean square change, with each output measured by its own spread. If a spec compares two
outputs, or the model is a classifier, it also counts which output is largest and which is least.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Floats, Indices
from ouroboros.repair.rows import Reference
from ouroboros.train.data import Rows
from ouroboros.train.learner import data_loss, take
from ouroboros.train.units import Units

_CLOSE_CALL = 0.02  # In standardised outputs. The loss of a lead grows slowly past this.


class Closeness:
    """The mean square of the change, in standardised outputs. Where outputs are scores, an answer
    is which one is largest, or least; so it also counts if either loses half of its lead."""

    def __init__(self, reference: Reference, units: Units, answers: Floats) -> None:
        self._objective, self._units = reference.objective, units
        kept = (answers - units.offset) / units.gain
        self._kept, self._has_scores = units.tensor(kept), reference.has_scores
        if self._has_scores:
            order = np.argsort(answers, axis=1, kind="stable")
            self._leaders = torch.from_numpy(order[:, [0, -1]])
            ends = np.take_along_axis(answers, order[:, [0, -1]], axis=1)
            leads = np.abs(answers[:, None] - ends[:, :, None]) / units.gain
            self._leads = units.tensor(leads)

    def loss(self, outputs: Tensor, picks: Indices) -> Tensor:
        moves = outputs - take(self._kept, picks)
        loss = moves.square().mean()
        if self._has_scores:
            apart = moves[:, None] - moves.gather(1, take(self._leaders, picks))[:, :, None]
            lost = apart * apart.new_tensor([[-1.0], [1.0]])
            past = (lost - take(self._leads, picks) / 2).relu()
            loss = loss + torch.log1p(past / _CLOSE_CALL).sum(dim=(1, 2)).mean()
        return loss

    def from_targets(self, rows: Rows) -> Callable[[Tensor, Indices], Tensor]:
        """The loss that training has, in the place of this one."""
        units, objective = self._units, self._objective
        if objective in ("binary", "classification"):
            targets, gain, offset = map(units.tensor, (rows.targets, units.gain, units.offset))
        else:
            targets = units.tensor((rows.targets - units.offset) / units.gain)
            gain, offset = torch.ones(()), torch.zeros(())
        return lambda outputs, picks: data_loss(
            objective, outputs * gain + offset, take(targets, picks)
        )
