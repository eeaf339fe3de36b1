"""A network in integer arithmetic as a plain value. See docs/guide/integers.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ouroboros.arrays import Float32s, Indices, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer
from ouroboros.graph.encoder import Encoder, fixed_point
from ouroboros.graph.network import Network
from ouroboros.specs.ranges import Box, ends_of
from ouroboros.specs.spec_set import SpecSet

MAX_WIDTH = 1024
MAX_BITS = 100
MAX_SHIFT = 62
MAX_FIXED_INPUT = 2.0**51
MAX_SUM = 2.0**62
MAX_OUTPUT = 2.0**24


@dataclass(frozen=True, eq=False)
class IntegerLayer:
    """activation((weight @ values + bias) >> shift), with `weight` of shape (outputs, inputs)."""

    weight: NDArray[np.int32]
    bias: NDArray[np.int64]
    shift: int
    activation: str


@dataclass(frozen=True, eq=False)
class IntegerNetwork:
    """The layers, applied in turn to (round(inputs * 2^input_bits) - centre) >> input_shifts. An
    output n stands for n / 2^output_bits. With an encoder they read its features instead, and
    there are no shifts and no centre."""

    domain: Box
    input_bits: Indices
    input_shifts: Indices
    centre: Indices
    layers: tuple[IntegerLayer, ...]
    output_bits: int
    encoder: Encoder | None = None

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the input, and of each layer."""
        return (len(self.input_bits), *(len(layer.bias) for layer in self.layers))

    @cached_property
    def inner(self) -> "IntegerNetwork":
        """What follows the encoder."""
        if not self.encoder:
            return self
        none = 0 * self.encoder.owners
        return IntegerNetwork(self.encoder.domain, none, none, none, self.layers, self.output_bits)

    @cached_property
    def as_floats(self) -> Network:
        """The same wiring, with each weight's sign. The numbers are not scaled."""
        return Network(Layer(each.weight, each.bias, each.activation) for each in self.layers)

    @property
    def exact(self) -> bool:
        """Whether no bit is dropped between the first layer and the last."""
        return not any(layer.shift for layer in self.layers[:-1])

    @cached_property
    def ends(self) -> Indices:
        """The domain in fixed point, as (2, inputs)."""
        ends = [(float(side.low), float(side.high)) for side in self.domain.values()]
        return fixed_point(np.array(ends).T, self.input_bits)

    def over(self, specs: SpecSet) -> "IntegerNetwork":
        """The same numbers, for the domain of other specs."""
        if specs.only_in_boxes:
            raise InputError("the domain of an integer model must be one box, not a union")
        for (name, side), bits in zip(specs.inputs.items(), self.input_bits, strict=False):
            if side.integer and bits:
                raise InputError(f"{name} is no integer to this model: remove `integer = true`")
            if side.categories and not self.encoder:
                raise InputError(f"{name} has no categories to this model: give it a range")
        return replace(self, domain=specs.inputs)

    def fixed(self, rows: ArrayLike) -> Indices:
        """Rows in the user's units as the runtime converts them, clamped to the domain."""
        values = np.asarray(rows, dtype=np.float64)
        if np.isnan(values).any():
            raise InputError(f"row {np.argwhere(np.isnan(values))[0, 0] + 1} holds a NaN")
        whole = [side.integer for side in self.domain.values()]
        fixed = fixed_point(np.where(whole, values, to_float32(values)), self.input_bits)
        return np.clip(fixed, self.ends[0], self.ends[1])

    def __call__(self, rows: ArrayLike) -> Float32s:
        """(rows, inputs) to (rows, outputs) in the user's units, as the runtime with `clamp`."""
        if self.encoder:
            whole = np.array([side.integer for side in self.domain.values()])
            given = np.asarray(rows, np.float64)
            given = np.where(whole | self.encoder.double, given, to_float32(given))
            exact = np.ones(len(whole), np.bool_)
            return self.inner(self.encoder(given.clip(*ends_of(self.domain)), exact))
        values = (self.fixed(rows) - self.centre) >> self.input_shifts
        for layer in self.layers:
            values = (_product(values, layer.weight.T) + layer.bias) >> layer.shift
            values = np.maximum(values, 0) if layer.activation == "relu" else values
        return to_float32(np.ldexp(values.astype(np.float64), -self.output_bits))


def _product(values: Indices, weight: NDArray[np.int32]) -> Indices:
    """In doubles where they are exact, since numpy multiplies those twenty times as fast."""
    factors = weight.astype(np.float64)
    if np.abs(values).max(initial=0) * np.abs(factors).sum(axis=0).max() < 2**52:
        return (values @ factors).astype(np.int64)
    return values @ weight.astype(np.int64)


AnyNetwork: TypeAlias = Network | IntegerNetwork


def graph_of(network: AnyNetwork) -> Network:
    """For code that needs only the nodes' shapes, curves and signs."""
    return network.as_floats if isinstance(network, IntegerNetwork) else network.inner
