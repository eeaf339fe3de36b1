"""A dense node, with the curve that follows it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ouroboros.arrays import Float32s, Floats, Indices, to_float32
from ouroboros.errors import InputError, choice
from ouroboros.graph.curve import Curve
from ouroboros.graph.curves import CURVES

MAX_WIDTH = 4096
FLOAT32_UNIT = 2.0**-24  # The most that one rounding changes a number, as a share of it.
FLUSH = 2.0**-120  # More than flushing a subnormal does to one.

# Of the values of a network, which are its inputs and then the outputs of each node: the number of
# the first, and how many.
Span: TypeAlias = tuple[int, int]


def as_weights(what: str, values: ArrayLike, dimensions: int, most: int = MAX_WIDTH) -> Float32s:
    array = np.ascontiguousarray(to_float32(np.asarray(values, dtype=np.float64)))
    if array.ndim != dimensions or not array.size:
        raise InputError(f"{what} must have {dimensions} dimension(s), not the shape {array.shape}")
    if len(array) > most or max(array.shape[1:], default=0) > MAX_WIDTH:
        most = most if len(array) > most else MAX_WIDTH
        raise InputError(f"{what} of shape {array.shape} is wider than the limit of {most}")
    if not np.isfinite(array).all():
        raise InputError(f"{what} holds a NaN or an infinity")
    array.setflags(write=False)
    return array


def identity(outputs: int) -> Floats:
    """For a layer that passes the outputs on. Too many would fill memory before `Layer` refused."""
    if outputs > MAX_WIDTH:
        raise InputError(
            f"its {outputs:,} outputs need a layer wider than the limit of {MAX_WIDTH}"
        )
    return np.eye(outputs)


def share_lost(roundings: Floats | float, unit: float = FLOAT32_UNIT) -> Floats:
    """The most by which that many roundings in a row change a number, as a share of it."""
    return np.asarray(roundings * unit / (1 - roundings * unit))


@dataclass(frozen=True, init=False, eq=False)
class Layer:
    """activation(weight @ values + bias), with `weight` of shape (outputs, inputs). The activation
    is `linear`, `relu`, `sigmoid`, `tanh`, `leaky-relu` with the `parameters` (slope,), `clip`
    with (low, high), or `sign` with (its value at zero,). Numbers are rounded to float32.

    The rest is no part of the public interface. `sources` are the values that it reads, in order;
    with none, it reads the node before it. `deviation` is (outputs, 2), as in deviation.py.
    The other kinds of node are in sparse.py."""

    op: ClassVar[str] = "dense"

    weight: Float32s
    bias: Float32s
    activation: str
    parameters: tuple[float, ...]
    sources: tuple[Span, ...]
    deviation: Float32s | None

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike,
        activation: str = "linear",
        parameters: Iterable[float] = (),
        sources: Iterable[Span] = (),
        *,
        deviation: Float32s | None = None,
    ) -> None:
        vars(self).update(
            weight=as_weights("a weight matrix", weight, 2),
            bias=as_weights("a bias", bias, 1),
            sources=tuple((int(first), int(count)) for first, count in sources),
        )
        self._finish(activation, parameters, deviation)

    def _finish(
        self, activation: str, parameters: Iterable[float], deviation: Float32s | None
    ) -> None:
        vars(self).update(activation=choice("activation", activation, CURVES), deviation=deviation)
        kind, given = CURVES[self.activation], to_float32(np.array(list(parameters), np.float64))
        if len(given) != kind.parameter_count:
            raise InputError(f"{self.activation} takes {kind.parameter_count} parameter(s)")
        vars(self).update(parameters=kind(*given.tolist()).parameters)
        if len(self.bias) != len(self.weight):
            raise InputError(
                f"{len(self.bias)} biases do not fit {len(self.weight)} rows of weights"
            )

    @cached_property
    def curve(self) -> Curve:
        return CURVES[self.activation](*self.parameters)

    @property
    def follows(self) -> bool:
        """Whether it is dense, and reads just the node before it."""
        return self.op == "dense" and not self.sources

    def reads(self, first: int) -> Indices:
        """The numbers of the values that it reads, if `first` is that of its own first."""
        spans = self.sources or [(first - self.weight.shape[1], self.weight.shape[1])]
        return np.concatenate([np.arange(start, start + count) for start, count in spans])

    def times(self, weight: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        """With another matrix in place of its own, and no bias. `values` are as `forward` gives."""
        return np.asarray(values @ weight.T)

    def sums(self, values: Floats) -> Floats:
        return np.asarray(self.times(self.weight, values) + self.bias)

    def rounding(self, sizes: Floats, rounds: bool, terms: Floats | None = None) -> Floats:
        """For each sum, the rounding term of docs/guide/guarantee.md or its deviation, if that is
        larger. The values that it reads have at most these `sizes`. By default each is one of the
        `terms` that may round. It is infinite if the sum may overflow."""
        weight = np.abs(self.weight.astype(np.float64))
        size = weight @ sizes + np.abs(self.bias)
        roundings = (len(sizes) if terms is None else terms) + 2 + self.curve.roundings
        flushable = 1 + len(sizes) + 2**20 * self.curve.roundings + weight.sum(axis=1) + sizes.sum()
        own = (share_lost(roundings) * size + FLUSH * flushable) * rounds
        if self.deviation is not None:
            share, amount = self.deviation.astype(np.float64).T
            own = np.maximum(own, (share * size + amount) * (1 + 2.0**-32) + FLUSH * flushable)
        return np.where(size < 2.0**127, own, np.inf)
