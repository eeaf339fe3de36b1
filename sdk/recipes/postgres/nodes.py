"""Builds a graph by hand. Each step takes and returns arrays of the numbers of its values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Floats, Indices
from ouroboros.graph.dense import Layer
from ouroboros.graph.sparse import Product, Sparse


class Nodes:
    def __init__(self, inputs: int) -> None:
        self.all: list[Layer] = []
        self._values = inputs

    def add(self, node: Layer) -> Indices:
        self.all.append(node)
        self._values += len(node.bias)
        return np.arange(self._values - len(node.bias), self._values)

    def dense(
        self, runs: Sequence[Indices], weight: Floats, bias: ArrayLike, activation: str = "linear"
    ) -> Indices:
        """It reads those runs of values, in order."""
        sources = [(int(run[0]), len(run)) for run in runs] if self.all else []
        return self.add(
            Layer(weight, np.broadcast_to(bias, len(weight)), activation, sources=sources)
        )

    def sums(
        self,
        values: Indices,
        weight: ArrayLike,
        bias: ArrayLike,
        activation: str = "linear",
        parameters: Sequence[float] = (),
    ) -> Indices:
        """Along the last axis."""
        values, weight = np.broadcast_arrays(values, weight)
        *shape, terms = values.shape
        biases, columns = np.broadcast_to(bias, shape).ravel(), values.reshape(-1, terms)
        node = Sparse(weight.reshape(-1, terms), biases, activation, parameters, columns=columns)
        return self.add(node).reshape(shape)

    def ramps(self, values: Indices, starts: Floats, lengths: Floats) -> Indices:
        """Each rises from 0 to 1 as its value goes that far from its start."""
        return self.sums(
            values[..., None], 1 / lengths[..., None], -starts / lengths, "clip", [0, 1]
        )

    def products(self, some: Indices, others: Indices) -> Indices:
        return self.add(Product([], np.zeros(len(some)), "relu", columns=np.c_[some, others]))
