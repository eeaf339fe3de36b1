"""The penalty for one monotonicity spec."""

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.tolerance import default_tolerance
from ouroboros.specs.form import Order
from ouroboros.task import Task
from ouroboros.train.learner import Layers, Learner
from ouroboros.train.penalty import SAMPLES_PER_ROUND, Penalty, shortfall
from ouroboros.train.relaxed import hidden_sums, least_slopes, rounding_term

_RISE = 0.02  # To spare: the rise across the whole box, in standardised outputs.


class MonotonicityPenalty(Penalty):
    def __init__(self, task: Task, learner: Learner, position: int, order: Order) -> None:
        super().__init__(task, learner, [position], points=2)
        names = list(task.specs.inputs)
        self._output = task.specs.outputs.index(order.output)
        self._order = order
        self.state["tolerance"] = np.array(float(order.most_fall))
        self._directions = np.array([order.directions.get(name, 0) for name in names])
        ways = self._directions.astype(np.float64)
        if encoder := learner.draft.encoder:  # A feature of such an input rises, or is flat.
            moving = [np.ptp(table.values[:-1], axis=0) > 0 for table in encoder.tables]
            ways = ways[encoder.owners] * np.concatenate(moving)
        low, high = learner.axes.seen(self.root_low, self.root_high)
        span = (high - low).max(axis=0) / learner.draft.scaling.scale
        named = (ways != 0) & (span > 0)
        self._moves = learner.tensor(np.diag(ways)[named])
        self._least_slope = learner.tensor(_RISE / np.maximum(span[named], 1))

    @property
    def _tolerance(self) -> float:
        return float(self.state["tolerance"])

    def plan(self, network: AnyNetwork, random: np.random.Generator) -> None:
        if self._order.tolerance is None:
            found = default_tolerance(network, self.task.specs, self.whens[0], self._order)
            self.state["tolerance"] = np.array(float(found))
        super().plan(network, random)

    def _anywhere(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        count, inputs = SAMPLES_PER_ROUND, len(self._directions)
        roots = np.arange(count) % len(self.root_low)
        low, high = self.root_low[roots], self.root_high[roots]
        first = self.learner.axes.between(low, high, random.uniform(-0.25, 1.25, low.shape))
        first = self._inside(first, low, high)
        axis = random.choice(np.flatnonzero(self._directions), count)
        step = np.eye(inputs)[axis] * self._directions * 10 ** random.uniform(-2, 0, (count, 1))
        second = self._inside(self._moved(first, step, low, high), low, high)
        return self._alike(np.stack([first, second], axis=1)), np.zeros(count, np.int64)

    def _around(
        self, cases: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        return self._alike(super()._around(cases, which, random)[0]), which

    def _alike(self, pairs: Floats) -> Floats:
        """An input is missing at both points, or at neither."""
        gaps = (pairs > self.learner.axes.top).any(axis=1, keepdims=True)
        return np.where(gaps, self.learner.axes.absent, pairs)

    def _fails(self, outputs: Floats, which: Indices) -> Flags:
        return outputs[:, 0, self._output] - outputs[:, 1, self._output] > self._tolerance

    def _labels(self, outputs: Floats, which: Indices) -> Floats:
        labels = outputs.copy()
        labels[:, :, self._output] = np.sort(outputs[:, :, self._output], axis=1)
        return labels

    def _case_loss(self, outputs: Tensor, which: Indices) -> Tensor:
        return shortfall(outputs[:, 1, self._output] - outputs[:, 0, self._output]).mean()

    def _bound_loss(self, layers: Layers, middle: Tensor, radius: Tensor, which: Indices) -> Tensor:
        noisy = bool(self.state["noisy"])
        with torch.set_grad_enabled(noisy or layers.smooth):
            sums = hidden_sums(layers, middle, radius)
        slopes = least_slopes(layers, sums, self._output, self._moves)
        loss = shortfall(slopes - self._least_slope).sum(dim=1).mean()
        if noisy:
            rounding = rounding_term(layers, sums, self._output, middle.abs() + radius)
            allowed = 0.4 * self._tolerance / float(self.learner.gain[self._output])
            loss = loss + 0.1 * shortfall(1 - rounding / allowed).mean()
        return loss
