"""A float32 network as a plain value. It carries no guarantee; a `Model` does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from ouroboros import _runtime
from ouroboros.arrays import Float32s, Floats, LayerTuple, to_float32
from ouroboros.errors import InputError, choice

MAX_WIDTH = 4096
MAX_LAYERS = 64

_PARAMETERS = {"linear": 0, "relu": 0, "leaky-relu": 1, "clip": 2, "sigmoid": 0, "tanh": 0}
_PARAMETERS["sign"] = 1
SMOOTH = ("sigmoid", "tanh")


def _weights(what: str, values: ArrayLike, dimensions: int) -> Float32s:
    array = np.ascontiguousarray(to_float32(np.asarray(values, dtype=np.float64)))
    if array.ndim != dimensions or not array.size:
        raise InputError(f"{what} must have {dimensions} dimension(s), not the shape {array.shape}")
    if max(array.shape) > MAX_WIDTH:
        raise InputError(f"{what} of shape {array.shape} is wider than the limit of {MAX_WIDTH}")
    if not np.isfinite(array).all():
        raise InputError(f"{what} holds a NaN or an infinity")
    array.setflags(write=False)
    return array


def _parameters(activation: str, given: Iterable[float]) -> tuple[float, ...]:
    values = to_float32(np.array(list(given), dtype=np.float64))
    if len(values) != _PARAMETERS[activation]:
        raise InputError(f"{activation} takes {_PARAMETERS[activation]} parameter(s)")
    if activation == "leaky-relu" and not 2**-20 <= values[0] <= 1:
        raise InputError(f"the slope of a leaky ReLU must be from 2^-20 to 1, not {values[0]:g}")
    if activation == "sign" and values[0] not in (-1, 0, 1):
        raise InputError(f"the value of a sign at zero must be -1, 0 or 1, not {values[0]:g}")
    if activation == "clip":
        limits = np.finfo(np.float32)  # An infinite end becomes the largest number.
        values = np.clip(values, limits.min, limits.max) * (np.abs(values) >= limits.tiny)
        if not values[0] < values[1]:
            raise InputError(f"a clip needs low < high, not {values[0]:g} and {values[1]:g}")
    return tuple(values.tolist())


@dataclass(frozen=True, init=False, eq=False)
class Layer:
    """activation(weight @ values + bias), with `weight` of shape (outputs, inputs). The activation
    is `linear`, `relu`, `sigmoid`, `tanh`, `leaky-relu` with the `parameters` (slope,), `clip`
    with (low, high), or `sign` with (its value at zero,). Numbers are rounded to float32.

    `deviation` is no part of the public interface. It is (outputs, 2), as in deviation.py."""

    weight: Float32s
    bias: Float32s
    activation: str
    parameters: tuple[float, ...]
    deviation: Float32s | None

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike,
        activation: str = "linear",
        parameters: Iterable[float] = (),
        *,
        deviation: Float32s | None = None,
    ) -> None:
        object.__setattr__(self, "deviation", deviation)
        object.__setattr__(self, "weight", _weights("a weight matrix", weight, 2))
        object.__setattr__(self, "bias", _weights("a bias", bias, 1))
        object.__setattr__(self, "activation", choice("activation", activation, _PARAMETERS))
        object.__setattr__(self, "parameters", _parameters(self.activation, parameters))
        if len(self.bias) != len(self.weight):
            raise InputError(
                f"{len(self.bias)} biases do not fit {len(self.weight)} rows of weights"
            )


@dataclass(frozen=True, init=False, eq=False)
class Network:
    """The layers, applied in turn to `inputs - centre`. With a sign it must be *binary*: all
    layers are signs but the last, which is linear, and those between have weights of -1, 0 or 1."""

    layers: tuple[Layer, ...]
    centre: Float32s
    # False if it stands for a source whose outputs may fall where the signs of the weights say that
    # they cannot. No part of the public interface.
    keeps_order: bool

    def __init__(
        self, layers: Iterable[Layer], centre: ArrayLike | None = None, *, keeps_order: bool = True
    ) -> None:
        object.__setattr__(self, "keeps_order", keeps_order)
        object.__setattr__(self, "layers", tuple(layers))
        if not 1 <= len(self.layers) <= MAX_LAYERS:
            raise InputError(f"a network has 1 to {MAX_LAYERS} layers, not {len(self.layers)}")
        if centre is None:
            centre = np.zeros(self.layers[0].weight.shape[1])
        object.__setattr__(self, "centre", _weights("the centre", centre, 1))
        for k, (layer, width) in enumerate(zip(self.layers, self.widths, strict=False)):
            if layer.weight.shape[1] != width:
                raise InputError(
                    f"layer {k} takes {layer.weight.shape[1]} values, but gets {width}"
                )
        if any(layer.activation == "sign" for layer in self.layers):
            _confirm_binary(self.layers)

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the input, and of each layer."""
        return (len(self.centre), *(len(layer.bias) for layer in self.layers))

    def __call__(self, rows: ArrayLike) -> Float32s:
        """(rows, inputs) to (rows, outputs), with the bits that the runtime gives, on any input."""
        return Evaluator(self)(rows)


def is_binary(network: object) -> TypeGuard[Network]:
    return isinstance(network, Network) and network.layers[0].activation == "sign"


def is_ternary(weight: Float32s | Floats) -> bool:
    return bool(np.isin(weight, (-1, 0, 1)).all())


def _confirm_binary(layers: Sequence[Layer]) -> None:
    for k, layer in enumerate(layers):
        wanted = "linear" if k + 1 == len(layers) else "sign"
        if layer.activation != wanted:
            raise InputError(
                f"with a sign, all layers must be signs but the last, which is linear; "
                f"layer {k + 1} of {len(layers)} is {layer.activation}"
            )
        if k and wanted == "sign":
            if not is_ternary(layer.weight):
                raise InputError(
                    f"layer {k + 1} is between signs, so its weights must be -1, 0 or 1"
                )
            if (np.abs(layer.bias[layer.bias != 0]) < np.finfo(np.float32).tiny).any():
                raise InputError(f"layer {k + 1} is between signs, and has a subnormal bias")


def shape_of(layer: Layer) -> tuple[float, float, float]:
    """(leak, floor, ceiling): unless it is smooth or a sign, the activation is max(z, leak * z),
    held between the other two."""
    if layer.activation == "clip":
        return 1, layer.parameters[0], layer.parameters[1]
    leak = {"relu": (0,), "leaky-relu": layer.parameters}.get(layer.activation, (1,))[0]
    return leak, -np.inf, np.inf


def with_deviation(layer: Layer, own: Floats, terms: Floats, flushed: Floats) -> Floats:
    """The larger of each sum's `own` rounding term and its deviation (docs/guarantee.md)."""
    if layer.deviation is None:
        return own
    share, amount = layer.deviation.astype(np.float64).T
    return np.asarray(np.maximum(own, (share * terms + amount) * (1 + 2.0**-32) + flushed))


def activated(layer: Layer, sums: Floats) -> Floats:
    """In doubles, and so not the runtime's bits."""
    if layer.activation == "sign":
        return np.where(sums == 0, layer.parameters[0], np.sign(sums))
    if layer.activation in SMOOTH:
        half = 1 if layer.activation == "tanh" else 0.5
        return np.asarray(1 - half + half * np.tanh(half * sums))
    leak, floor, ceiling = shape_of(layer)
    values: Floats = np.clip(np.maximum(sums, leak * sums), floor, ceiling)
    return values


def in_doubles(network: Network, rows: Floats) -> Floats:
    """About what the network gives over the reals."""
    values = rows - network.centre
    with np.errstate(all="ignore"):
        for layer in network.layers:
            values = activated(layer, values @ layer.weight.T + layer.bias)
    return values


def layer_tuples(network: Network) -> list[LayerTuple]:
    """The form in which native code takes layers."""
    return [(each.weight, each.bias, each.activation, each.parameters) for each in network.layers]


class Evaluator:
    """A network, packed once for many calls."""

    def __init__(self, network: Network) -> None:
        self._native = _runtime.Evaluator(network.centre, layer_tuples(network))

    def __call__(self, rows: ArrayLike) -> Float32s:
        outputs, status, row = self._native.infer(to_float32(np.asarray(rows, dtype=np.float64)))
        if status:
            raise InputError(f"row {row + 1} holds a NaN")
        return outputs
