"""A network in the units that it trains in, and what it ships as."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.dense import Layer
from ouroboros.graph.encoder import Encoder
from ouroboros.graph.network import Network
from ouroboros.specs.ranges import ends_of
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.limits import Limits
from ouroboros.train.signed import Signs

Weights: TypeAlias = Sequence[tuple[Floats, Floats]]  # For each layer, its matrix and its biases.


@dataclass(frozen=True, eq=False)
class Scaling:
    """The layers take (x - centre) / scale to (y - offset) / gain. Where there is an encoder,
    x is its features."""

    centre: Floats
    scale: Floats
    offset: Floats
    gain: Floats

    @staticmethod
    def of(task: Task, rows: Rows) -> "Scaling":
        """For a plain model."""
        centre = rows.inputs.mean(axis=0).astype(np.float32).astype(np.float64)
        width = np.ptp(ends_of(task.specs.inputs), axis=0)
        scale = spread(rows.inputs, np.where(width > 0, width, 1))
        return Scaling(centre, scale, *output_scaling(task, rows))


def output_scaling(task: Task, rows: Rows) -> tuple[Floats, Floats]:
    ones = np.ones(len(task.specs.outputs))
    if not task.is_regression:
        return 0 * ones, ones
    return rows.targets.mean(axis=0), spread(rows.targets, ones)


@dataclass(frozen=True, eq=False)
class Draft:
    layers: Weights
    activation: (
        str  # A sigmoid learns far sooner as tanh(z) = 2 sigmoid(2 z) - 1, so it is that here.
    )
    scaling: Scaling
    signs: Sequence[Signs]  # Empty for free weights.
    encoder: Encoder | None = None
    limits: Limits | None = None

    @property
    def hidden(self) -> list[int]:
        return [len(bias) for _, bias in self.layers[:-1]]

    def network(self) -> Network:
        """In float32 and the user's units, with the scaling folded into the outer layers."""
        scaling, layers = self.scaling, [list(each) for each in self.layers]
        layers[0][0] = layers[0][0] / scaling.scale
        weight, bias = layers[-1]
        layers[-1] = [weight * scaling.gain[:, None], bias * scaling.gain + scaling.offset]
        for before, after in pairwise(layers if self.activation == "sigmoid" else ()):
            before[:] = 2 * before[0], 2 * before[1]
            after[:] = 2 * after[0], after[1] - after[0].sum(axis=1)
        *hidden, last = ((flushed(weight), flushed(bias)) for weight, bias in layers)
        ending = self.limits.ending(*last) if self.limits else [Layer(*last)]
        nodes = [*(Layer(*each, self.activation) for each in hidden), *ending]
        return Network(nodes, scaling.centre, encoder=self.encoder)


def random_layers(widths: Sequence[int], random: np.random.Generator) -> Weights:
    return [
        (random.uniform(-1, 1, (n, inputs)) / inputs**0.5, random.uniform(-1, 1, n) / inputs**0.5)
        for inputs, n in pairwise(widths)
    ]


def cost_of_a_box(hidden: Sequence[int]) -> float:
    """About how many times more it costs to bound a box than on two layers of 64; at least 1."""
    return max(1.0, sum(a * b for a, b in pairwise(hidden)) / 64**2)


def spread(values: Floats, if_constant: Floats) -> Floats:
    deviation = values.std(axis=0)
    return np.where((np.ptp(values, axis=0) > 0) & (deviation > 1e-30), deviation, if_constant)


def flushed(values: Floats) -> Floats:
    """Subnormal weights would be slow on many CPUs."""
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, 0, values)
