"""The nodes that are not dense. Each sum reads the values in its own row of `columns`, by their
numbers in the network. Importers make them, and they are no part of the public interface."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ouroboros.arrays import Float32s, Floats, Indices, LayerTuple
from ouroboros.errors import InputError
from ouroboros.graph.dense import MAX_WIDTH, Layer, Span, as_weights

MAX_SPARSE_WIDTH = 32768
_MOST_AT_ONCE = 1 << 22


def gathered_times(weight: NDArray[Any], columns: Indices, values: NDArray[Any]) -> NDArray[Any]:
    """For each row: its weights times the values in its columns, which run along the last axis."""
    if values.size // values.shape[-1] * columns.size <= _MOST_AT_ONCE:
        terms = weight * values[..., columns]
        return np.asarray(terms.any(axis=-1) if terms.dtype == bool else terms.sum(axis=-1))
    total = weight[:, 0] * values[..., columns[:, 0]]
    for k in range(1, columns.shape[1]):
        total += weight[:, k] * values[..., columns[:, k]]
    return np.asarray(total)


@dataclass(frozen=True, init=False, eq=False)
class Sparse(Layer):
    """`weight` has the shape of `columns`."""

    op: ClassVar[str] = "sparse"
    columns: Indices

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike,
        activation: str = "linear",
        parameters: Iterable[float] = (),
        sources: Iterable[Span] = (),
        *,
        columns: ArrayLike,
        deviation: Float32s | None = None,
    ) -> None:
        picks = np.array(columns, np.int64)
        picks.setflags(write=False)
        if self.op == "sparse":
            weight = as_weights("a sparse matrix", weight, 2, MAX_SPARSE_WIDTH)
            if weight.shape != picks.shape:
                raise InputError(
                    f"columns of shape {picks.shape} do not fit {weight.shape} weights"
                )
        else:
            weight = np.zeros((len(picks), 0), np.float32)
        bias = as_weights("a bias", bias, 1, MAX_SPARSE_WIDTH)
        vars(self).update(weight=weight, bias=bias, sources=(), columns=picks)
        self._finish(activation, parameters, deviation)

    def reads(self, first: int) -> Indices:
        return self.columns.ravel()

    def times(self, weight: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        return gathered_times(weight, self.columns, values)

    def as_dense(self, first: int, inputs: int) -> Layer | None:
        """The same node as one that follows that many values, if it can be."""
        own = self.columns - (first - inputs)
        if self.op != "sparse" or own.min() < 0 or max(inputs, len(own)) > MAX_WIDTH:
            return None
        weight = np.zeros((len(own), inputs))
        np.add.at(weight, (np.arange(len(own))[:, None], own), self.weight)
        if np.count_nonzero(weight) < np.count_nonzero(self.weight):  # It reads a value twice.
            return None
        return Layer(weight, self.bias, self.activation, self.parameters, deviation=self.deviation)


class Pair(Sparse):
    """A function of the first two columns. It has no weights, and its biases are 0."""

    def operands(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return values[..., self.columns[:, 0]], values[..., self.columns[:, 1]]

    def of(self, a: Floats, b: Floats) -> Floats:
        raise NotImplementedError

    def sums(self, values: Floats) -> Floats:
        return self.of(*self.operands(values))


class Product(Pair):
    op = "product"

    def of(self, a: Floats, b: Floats) -> Floats:
        return a * b


class Max(Pair):
    """The third column is for the proof: the same row of the node before it, which gives `gap` of
    a - b and is read by no other. The value is then b plus that."""

    op = "max"
    gap = "relu"

    def of(self, a: Floats, b: Floats) -> Floats:
        return np.maximum(a, b)


class LogSum(Max):
    """log(e^a + e^b)"""

    op = "log-sum"
    gap = "softplus"

    def of(self, a: Floats, b: Floats) -> Floats:
        return np.logaddexp(a, b)


_KINDS = {kind.op: kind for kind in (Sparse, Product, Max, LogSum)}


def as_tuple(node: Layer) -> LayerTuple:
    """The form in which native code takes a node."""
    columns = node.columns if isinstance(node, Sparse) else np.zeros(0, np.int64)
    return node.weight, node.bias, node.activation, node.parameters, node.sources, node.op, columns


def from_tuple(parts: LayerTuple) -> Layer:
    op, columns = parts[5:]
    return Layer(*parts[:5]) if op == "dense" else _KINDS[op](*parts[:5], columns=columns)
