"""The torch network under training. It works on standardised inputs and outputs.

A sigmoid network is trained as the tanh network that equals it, which learns far sooner, and is
then rewritten.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ouroboros.arrays import Indices
from ouroboros.graph.curve import Curve
from ouroboros.graph.integers import AnyNetwork
from ouroboros.task import Task
from ouroboros.train.draft import Draft
from ouroboros.train.quantiser import quantised, shipped
from ouroboros.train.ties import first_equal
from ouroboros.train.torch_graph import RELU, TANH, curved
from ouroboros.train.units import Units


class Layers(list[tuple[Tensor, Tensor]]):
    """(weight, bias), with one of the `curves` between any two. The last so many units of a hidden
    layer may be `carried`: they pass its curve unchanged, which is how a chain holds a graph."""

    def __init__(
        self,
        layers: Iterable[tuple[Tensor, Tensor]],
        curves: Sequence[Curve] = (),
        carried: Sequence[int] = (),
    ) -> None:
        super().__init__(layers)
        self.curves, self.carried = curves, carried or [0] * len(curves)

    @property
    def smooth(self) -> bool:
        return any(curve.bends is None for curve in self.curves)


def forward(layers: Layers, values: Tensor) -> Tensor:
    """For layers that carry nothing."""
    for (weight, bias), curve in zip(layers[:-1], layers.curves, strict=True):
        values = curved(curve, torch.addmm(bias, values, weight.T))
    return torch.addmm(layers[-1][1], values, layers[-1][0].T)


def take(rows: Tensor, picks: Indices) -> Tensor:
    """rows[picks], at a third of the cost."""
    return rows.index_select(0, torch.from_numpy(picks).to(rows.device))


def data_loss(objective: str, outputs: Tensor, targets: Tensor) -> Tensor:
    """For classes, a target is one of them, or the chance of each."""
    if objective == "binary":
        return functional.binary_cross_entropy_with_logits(outputs, targets)
    if objective == "classification":
        is_one = targets.shape[1] == 1
        return functional.cross_entropy(outputs, targets[:, 0].long() if is_one else targets)
    return functional.mse_loss(outputs, targets)


@contextmanager
def torch_for(hidden: Sequence[int]) -> Iterator[None]:
    """On narrow layers, more threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if max(hidden, default=0) > 128 else 1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


class Learner(Units):
    """Only the layers learn here. The input curves stay as the draft has them."""

    def __init__(self, task: Task, draft: Draft, arithmetic: str) -> None:
        self._task, self._arithmetic, self.draft = task, arithmetic, draft
        super().__init__(task.specs, draft.scaling, draft.encoder, draft.hidden, task.device)
        self.grids: list[Tensor] = []  # If not empty, each weight is rounded to its own.
        self._masks = [(self.tensor(each.sign), self.tensor(each.free)) for each in draft.signs]
        ignored = task.specs.ignored_inputs()[
            draft.encoder.owners if draft.encoder else slice(None)
        ]
        self._read = self.tensor(~ignored) if ignored.any() else None
        firsts = first_equal(task.specs).tolist()
        self._firsts = firsts if len(set(firsts)) < len(firsts) else None
        self.parameters = [
            (self.tensor(weight).requires_grad_(), self.tensor(bias).requires_grad_())
            for weight, bias in draft.layers
        ]
        for (weight, _), (sign, _) in zip(self.parameters, self._masks, strict=False):
            weight.detach().add_(1e-6 * sign * (weight.detach() == 0))  # Or its size has no slope.

    def layers(self) -> Layers:
        layers = self.parameters
        if self._masks:
            layers = [
                (weight.abs() * sign + weight * free, bias)
                for (weight, bias), (sign, free) in zip(layers, self._masks, strict=True)
            ]
        if self._read is not None:
            layers = [(layers[0][0] * self._read, layers[0][1]), *layers[1:]]
        if self._firsts is not None:
            layers = [*layers[:-1], (layers[-1][0][self._firsts], layers[-1][1][self._firsts])]
        if self.grids:  # The gradient passes straight through the rounding.
            layers = [
                (weight + ((weight / grid).round() * grid - weight).detach(), bias)
                for (weight, bias), grid in zip(layers, self.grids, strict=True)
            ]
        return Layers(
            layers, [RELU if self.draft.activation == "relu" else TANH] * len(self.hidden)
        )

    def limited(self, outputs: Tensor) -> Tensor:
        """As the limits hold them. The gradient passes straight through."""
        if not (self.draft.limits and self.draft.limits.stated):
            return outputs
        return outputs + (outputs.clamp(*self._limits) - outputs).detach()

    @cached_property
    def _limits(self) -> tuple[Tensor, Tensor]:
        assert self.draft.limits
        ends = np.array([self.draft.limits.low, self.draft.limits.high])
        low, high = self.tensor((ends - self.offset) / self.gain)
        return low, high

    def renew_grids(self) -> None:
        """In integer arithmetic, further steps train the weights as they are now rounded."""
        if self._arithmetic == "int":
            self.grids = list(map(self.tensor, quantised(self._task, self._latest()).grids))

    def _latest(self) -> Draft:
        layers = [
            (weight.detach().cpu().double().numpy(), bias.detach().cpu().double().numpy())
            for weight, bias in self.layers()
        ]
        return replace(self.draft, layers=layers)

    def network(self) -> AnyNetwork:
        return shipped(self._task, self._latest(), self._arithmetic)
