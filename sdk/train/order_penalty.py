"""The penalty for one monotonicity spec."""

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.tolerance import default_tolerance
from ouroboros.specs.form import Order
from ouroboros.task import Task
from ouroboros.train.learner import Layers
from ouroboros.train.penalty import SAMPLES_PER_ROUND, OnlySpecs, Penalty, shortfall
from ouroboros.train.relaxed import hidden_sums, least_slopes, rounding_term
from ouroboros.train.units import Units
from ouroboros.verify.claims import factors_of

_RISE = 0.02  # To spare: the rise across the whole box, in standardised outputs.
_SHORTEST = 0.01  # Of a box. Over less, rounding would pass for a slope.


class MonotonicityPenalty(Penalty):
    is_order = True

    def __init__(self, task: Task | OnlySpecs, units: Units, position: int, order: Order) -> None:
        super().__init__(task, units, [position])
        names = list(task.specs.inputs)
        self._factors = factors_of(order, task.specs.outputs)
        self._gain = float(np.linalg.norm(self._factors * units.gain))
        self._standard = self._factors * units.gain / self._gain  # For standardised outputs.
        self._output = units.tensor(self._standard)
        self._order = order
        self.state["tolerance"] = np.array(float(order.most_fall))
        self._directions = np.array([order.directions.get(name, 0) for name in names])
        ways = self._directions.astype(np.float64)
        if encoder := units.encoder:  # A feature of such an input rises, or is flat.
            moving = [np.ptp(table.values[:-1], axis=0) > 0 for table in encoder.tables]
            ways = ways[encoder.owners] * np.concatenate(moving)
        low, high = units.axes.seen(self.root_low, self.root_high)
        span = (high - low).max(axis=0) / units.scaling.scale
        named = (ways != 0) & (span > 0)
        self._moves = units.tensor(np.diag(ways)[named])
        self._span = np.maximum(span[named], 1)
        self.set_margin(_RISE, 1)

    def set_margin(self, margin: float, spared: float) -> None:
        self._rise, self._spared = margin, spared
        self._least_slope = self.units.tensor(
            (margin - self._allowed / max(len(self._span), 1)) / self._span
        )

    @property
    def _allowed(self) -> float:
        """The fall that is let pass, in standardised outputs."""
        return (1 - self._spared) * self._tolerance / self._gain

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
        first = self.units.axes.between(low, high, random.uniform(-0.25, 1.25, low.shape))
        first = self.inside(first, low, high)
        axis = random.choice(np.flatnonzero(self._directions), count)
        step = np.eye(inputs)[axis] * self._directions * 10 ** random.uniform(-2, 0, (count, 1))
        second = self.inside(self._moved(first, step, low, high), low, high)
        return self._alike(np.stack([first, second], axis=1)), np.zeros(count, np.int64)

    def around(
        self, cases: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        return self._alike(super().around(cases, which, random)[0]), which

    def _within(
        self, low: Floats, high: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        """From a point of each leaf, along one named input, by up to twice the leaf's width."""
        first = super()._within(low, high, which, random)[0]
        axis = random.choice(np.flatnonzero(self._directions), len(low))
        step = np.eye(low.shape[1])[axis] * self._directions * (high - low)
        second = first + (step * 2 ** random.uniform(-2, 1, (len(low), 1)))[:, None]
        second = self.inside(second, *self.boxes_of(first, which))
        return self._alike(np.concatenate([first, second], axis=1)), which

    def _alike(self, pairs: Floats) -> Floats:
        """An input is missing at both points, or at neither."""
        gaps = (pairs > self.units.axes.top).any(axis=1, keepdims=True)
        return np.where(gaps, self.units.axes.absent, pairs)

    def _fails(self, outputs: Floats, cases: Floats, which: Indices) -> Flags:
        return (outputs[:, 0] - outputs[:, 1]) @ self._factors > self._tolerance

    def _labels(self, outputs: Floats, cases: Floats, which: Indices) -> Floats:
        fall = np.maximum((outputs[:, 0] - outputs[:, 1]) @ self._standard, 0)
        return np.asarray(outputs + fall[:, None, None] * np.outer([-1, 1], self._standard))

    def misses(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        """As a slope across the spec's box, so that a steep and narrow dip counts. Where the output
        is quite flat, as at the end of a clip, no rise is asked for."""
        span = np.maximum((self.root_high - self.root_low).max(axis=0), 1e-300)
        apart = (np.abs(cases[:, 1] - cases[:, 0]) / span).sum(axis=1)
        fall = (outputs[:, 0] - outputs[:, 1]).to(self._output) @ self._output
        if self.runs.assumed:
            fall = fall * self.units.tensor(self.runs.meets(cases))
        length = self.units.tensor(np.maximum(apart, _SHORTEST))
        asked = self.units.tensor(self._rise * apart - self._allowed)
        return torch.where(fall == 0, -self._rise, (fall + asked) / length)

    def case_loss(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        return shortfall(((outputs[:, 1] - outputs[:, 0]) * self._output).sum(dim=1)).mean()

    def _bound_loss(self, layers: Layers, middle: Tensor, radius: Tensor, picks: Indices) -> Tensor:
        noisy = bool(self.state["noisy"]) and self._tolerance > 0
        with torch.set_grad_enabled(noisy or layers.smooth):
            sums = hidden_sums(layers, middle, radius)
        slopes = least_slopes(layers, sums, self._output, self._moves)
        loss = shortfall(slopes - self._least_slope).sum(dim=1).mean()
        if noisy:
            rounding = rounding_term(layers, sums, self._output, middle.abs() + radius)
            allowed = 0.4 * self._tolerance / self._gain
            loss = loss + 0.1 * shortfall(1 - rounding / allowed).mean()
        return loss
