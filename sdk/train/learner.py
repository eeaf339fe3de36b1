"""The torch network under training. It works on standardised inputs and outputs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.network import Network
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.objective import is_regression
from ouroboros.train.quantiser import Quantiser, Scaling
from ouroboros.train.signed import weight_signs
from ouroboros.verify.problem import enclose


class Layers(list[tuple[Tensor, Tensor]]):
    """(weight, bias), with a ReLU between any two; or, if `smooth`, a tanh."""

    def __init__(self, layers: Iterable[tuple[Tensor, Tensor]] = (), smooth: bool = False) -> None:
        super().__init__(layers)
        self.smooth = smooth


def forward(layers: Layers, values: Tensor) -> Tensor:
    for weight, bias in layers[:-1]:
        sums = torch.addmm(bias, values, weight.T)
        values = sums.tanh() if layers.smooth else sums.relu()
    return torch.addmm(layers[-1][1], values, layers[-1][0].T)


def take(rows: Tensor, picks: Indices) -> Tensor:
    """rows[picks], at a third of the cost."""
    return rows.index_select(0, torch.from_numpy(picks).to(rows.device))


@contextmanager
def threads_for(task: Task) -> Iterator[None]:
    """On narrow layers, more threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if max(task.hidden, default=0) > 128 else 1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Learner:
    def __init__(
        self, task: Task, rows: Rows, arithmetic: str, random: np.random.Generator
    ) -> None:
        if arithmetic == "int" and task.activation != "relu":
            raise InputError(f"integer arithmetic has no {task.activation}: use relu, or float32")
        self.device, self._activation = torch.device(task.device), task.activation
        low, high = (end[0] for end in enclose(task.specs, [{}], outwards=False))
        self.centre = rows.inputs.mean(axis=0).astype(np.float32).astype(np.float64)
        self.scale = spread(rows.inputs, np.where(high > low, high - low, 1))
        outputs = len(task.specs.outputs)
        self.offset, self.gain = np.zeros(outputs), np.ones(outputs)
        if is_regression(task.objective):
            self.offset, self.gain = rows.targets.mean(axis=0), spread(rows.targets, self.gain)

        scaling = Scaling(self.centre, self.scale, self.offset, self.gain)
        self._quantiser = Quantiser(task, scaling) if arithmetic == "int" else None
        self.grids: list[Tensor] = []  # If not empty, each weight is rounded to its own.

        signs = weight_signs(task.specs, task.hidden) if task.weights == "signed" else []
        self._masks = [(self.tensor(each.sign), self.tensor(each.free)) for each in signs]
        self.parameters: list[tuple[Tensor, Tensor]] = []
        for inputs, width in pairwise([len(low), *task.hidden, outputs]):
            weight = random.uniform(-1, 1, (width, inputs)) / inputs**0.5
            bias = random.uniform(-1, 1, width) / inputs**0.5
            self.parameters.append(
                (self.tensor(weight).requires_grad_(), self.tensor(bias).requires_grad_())
            )

    def tensor(self, values: Floats) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def standardised(self, inputs: Floats) -> Tensor:
        return self.tensor((inputs - self.centre) / self.scale)

    def layers(self) -> Layers:
        layers = self.parameters
        if self._masks:
            layers = [
                (weight.abs() * sign + weight * free, bias)
                for (weight, bias), (sign, free) in zip(layers, self._masks, strict=True)
            ]
        if self.grids:  # The gradient passes straight through the rounding.
            layers = [
                (weight + ((weight / grid).round() * grid - weight).detach(), bias)
                for (weight, bias), grid in zip(layers, self.grids, strict=True)
            ]
        return Layers(layers, self._activation != "relu")

    def renew_grids(self) -> None:
        """In integer arithmetic, further steps train the weights as they are now rounded."""
        if self._quantiser:
            self.grids = [self.tensor(grid) for grid in self._quantiser(self._arrays()).grids]

    def _arrays(self) -> list[tuple[Floats, Floats]]:
        return [
            (weight.detach().cpu().double().numpy(), bias.detach().cpu().double().numpy())
            for weight, bias in self.layers()
        ]

    def network(self) -> AnyNetwork:
        """In the user's units, with the scaling folded into the first and last layers."""
        if self._quantiser:
            return self._quantiser(self._arrays()).network
        layers = [list(each) for each in self._arrays()]
        layers[0][0] = layers[0][0] / self.scale
        layers[-1] = [layers[-1][0] * self.gain[:, None], layers[-1][1] * self.gain + self.offset]
        if self._activation == "sigmoid":  # It learns far sooner as tanh(z) = 2 sigmoid(2 z) - 1.
            for before, after in pairwise(layers):
                before[:] = 2 * before[0], 2 * before[1]
                after[:] = 2 * after[0], after[1] - after[0].sum(axis=1)
        activations = [self._activation] * (len(layers) - 1) + ["linear"]
        return Network(
            (
                Layer(flushed(weight), flushed(bias), activation)
                for (weight, bias), activation in zip(layers, activations, strict=True)
            ),
            self.centre,
        )


def spread(values: Floats, if_constant: Floats) -> Floats:
    deviation = values.std(axis=0)
    return np.where((np.ptp(values, axis=0) > 0) & (deviation > 1e-30), deviation, if_constant)


def flushed(values: Floats) -> Floats:
    """Subnormal weights would be slow on many CPUs."""
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, 0, values)
