"""Trains a binary network. Gradients pass straight through its signs and its rounded weights.

The first round normalises each batch, and later ones train the thresholds that ship. If the inputs'
ranges differ, each input's weights get a power of two. For regression, each output's weights get a
factor.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.network import Network
from ouroboros.task import Task
from ouroboros.train.binary_penalty import BinaryPenalty, hard_sign
from ouroboros.train.data import Rows
from ouroboros.train.descent import ROWS_PER_STEP, Descent, steps_of_round
from ouroboros.train.draft import flushed, spread
from ouroboros.train.learner import Layers, data_loss, take, torch_for
from ouroboros.verify.axes import enclose
from ouroboros.verify.outcome import Budget, Finding

_ROWS_FOR_STATISTICS = 16_384
_FIRST_RATE = 2e-2


class BinaryTrainer:
    """As Trainer. The first round normalises each batch, and then the statistics are frozen, so
    that later rounds train the very thresholds that ship."""

    def __init__(self, task: Task, rows: Rows, arithmetic: str) -> None:
        if arithmetic != "float32":
            raise InputError("a binary network has continuous inputs: train it in float32")
        self._task, self._rows, self._random = task, rows, np.random.default_rng(task.seed)
        low, high = (end[0] for end in enclose(task.specs, [{}], outwards=False))
        self._centre = rows.inputs.mean(axis=0).astype(np.float32).astype(np.float64)
        self._scale = np.ones(len(low))  # Inputs that are alike, as pixels are, keep their units.
        if np.ptp(low) or np.ptp(high):
            self._scale = np.exp2(np.round(np.log2(spread(rows.inputs, self._scale))))
        outputs = len(task.specs.outputs)
        self._offset, self._gain, targets = np.zeros(outputs), np.ones(outputs), rows.targets
        if task.is_regression:
            self._offset, self._gain = targets.mean(axis=0), spread(targets, self._gain)
            targets = (targets - self._offset) / self._gain
        self._inputs = self._tensor((rows.inputs - self._centre) / self._scale)
        self._targets = self._tensor(targets)

        shapes = list(pairwise([len(low), *task.widths, outputs]))
        self._latent = [self._tensor(self._random.uniform(-1, 1, (m, n))) for n, m in shapes]
        self._shifts = [self._tensor(np.zeros(m)) for _, m in shapes]
        self._log_unit = self._tensor(np.array(-np.log(task.widths[-1]) / 2))  # Of the outputs.
        self._weights = [*self._latent, *self._shifts, self._log_unit]
        for weight in self._weights:
            weight.requires_grad_()
        self._statistics: list[Tensor] = []  # Mean and deviation of each hidden layer's sums.
        self._descent = Descent(self._weights, self._random)
        self._penalty = BinaryPenalty(task, self._centre, self._scale)
        self.round = 0
        self.failed: list[int] = []

    @property
    def chosen(self) -> dict[str, object]:
        return {"hidden": list(self._task.widths), "weights": "free"}

    @property
    def share_done(self) -> float:
        return self._descent.done / steps_of_round(self.round, self._task.first_steps)

    def rejects(self, network: AnyNetwork) -> bool:
        return False

    def _tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._task.device)

    def _ternary(self) -> list[Tensor]:
        """In each layer, the share `sparsity` of the weights that are nearest to 0 become 0."""
        rounded = []
        for latent in self._latent:
            sizes = latent.detach().abs()
            zeros = min(round(self._task.sparsity * sizes.numel()), sizes.numel() - 1)
            least = np.partition(sizes.cpu().numpy(), zeros, axis=None)[zeros]
            rounded.append(latent.detach().sign() * (sizes >= least) + (latent - latent.detach()))
        return rounded

    def _normalised(self, weights: list[Tensor], inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The last hidden layer's signs, and the statistics that were used."""
        statistics = []
        for k, weight in enumerate(weights[:-1]):
            sums = inputs @ weight.T
            if self._statistics:
                statistics.append(self._statistics[k])
            else:
                mean = sums.mean(dim=0)
                deviation = ((sums - mean).square().mean(dim=0) + 1e-12 + 0.25 * (k > 0)).sqrt()
                statistics.append(torch.stack([mean, deviation]))
            inputs = hard_sign((sums - statistics[k][0]) / statistics[k][1] + self._shifts[k])
        return inputs, statistics

    def _folded(self, weights: list[Tensor]) -> Layers:
        """With outputs in the units that ship."""
        layers = Layers(
            (weight / deviation[:, None], shift - mean / deviation)
            for weight, shift, (mean, deviation) in zip(
                weights, self._shifts, self._statistics, strict=False
            )
        )
        unit = self._log_unit.exp()
        if self._task.objective == "classification":  # A common factor changes no top class.
            return Layers([*layers, (weights[-1], self._shifts[-1] / unit)])
        gain, offset = self._tensor(self._gain), self._tensor(self._offset)
        last = weights[-1] * (unit * gain)[:, None], self._shifts[-1] * gain + offset
        return Layers([*layers, last])

    @torch.no_grad()
    def network(self) -> AnyNetwork:
        weights = self._ternary()
        sample = self._inputs[:: -(-len(self._inputs) // _ROWS_FOR_STATISTICS)]
        statistics = self._normalised(weights, sample)[1]
        layers: list[Layer] = []
        for weight, shift, (mean, deviation) in zip(
            weights, self._shifts, statistics, strict=False
        ):
            matrix = weight.cpu().numpy() / (1 if layers else self._scale)
            bias = (shift * deviation - mean).cpu().double().numpy()
            layers.append(Layer(matrix + 0.0, flushed(bias), "sign", [1]))
        last = [flushed(part.cpu().double().numpy()) for part in self._folded(weights)[-1]]
        return Network([*layers, Layer(last[0], last[1])], self._centre)

    def finish_round(self, budget: Budget) -> bool:
        steps = steps_of_round(self.round, self._task.first_steps)
        peak = (self._task.learning_rate or _FIRST_RATE) / (2 if self.round else 1)
        with torch_for(self._task.widths):
            if not self._descent.run(self._take_step, steps, peak, lambda: budget.spent(0)):
                return False
        if not self._statistics:
            with torch.no_grad():
                sample = self._inputs[:: -(-len(self._inputs) // _ROWS_FOR_STATISTICS)]
                self._statistics = self._normalised(self._ternary(), sample)[1]
        return True

    def _take_step(self, rate: float) -> None:
        weights, unit = self._ternary(), self._log_unit.exp()
        picks = self._rows.draw(self._random, ROWS_PER_STEP)
        signs = self._normalised(weights, take(self._inputs, picks))[0]
        outputs = signs @ weights[-1].T * unit + self._shifts[-1]
        loss = data_loss(self._task.objective, outputs, take(self._targets, picks))
        if self.round > 0:
            loss = loss + self._penalty.loss(self._folded(weights), self._random)
        self._descent.step(loss, rate)
        for latent in self._latent:  # Or a weight would drift too far to ever change again.
            latent.detach().clamp_(-1, 1)

    def after_search(self, findings: Sequence[Finding]) -> None:
        self._penalty.absorb(findings)
        self.failed = [k for k, finding in enumerate(findings) if finding.verdict != "proved"]
        self.round, self._descent.done = self.round + 1, 0

    def state(self) -> dict[str, Any]:
        return {
            "counters": [self.round, self.failed, self._descent.done],
            **self._descent.state(),
            "statistics": [each.cpu().numpy() for each in self._statistics],
            "lesson": self._penalty.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.round, self.failed, self._descent.done = state["counters"]
        self._descent.restore(state)
        self._statistics = list(map(self._tensor, state["statistics"]))
        self._penalty.state = state["lesson"]
