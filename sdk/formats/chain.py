"""Turns the steps of a forward pass into layers. Every importer builds its network here."""

import copy
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.dense import MAX_WIDTH, Layer, Span
from ouroboros.graph.network import MAX_LAYERS, Network
from ouroboros.graph.source import Source, Stage, Step, times

# Constants are not folded together if they exceed what is left of them by this factor: they
# absorb low bits in the source, and the folded layer would not.
MAX_CANCELLATION = 256
# Nor are factors above this size: the source may overflow or underflow between the two steps.
MAX_FACTOR = 2.0**32
_BINARY = "a network with a sign must be a chain of layers, with no branch or skip connection"
_FLOAT32 = np.finfo(np.float32)


def unsupported(kind: str) -> InputError:
    advice = "only dense layers, normalisation, ReLU, leaky ReLU, clip, sigmoid, tanh and sign are"
    if str(kind).lower().endswith(("softmax", "logsigmoid", "log_sigmoid")):
        advice += ". If it is the last step, remove it, and state the spec over the logits"
    return InputError(f"this type of node is not supported; {advice}")


def stated_names(entries: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The `inputs` and `outputs` that an export lists in JSON, among a file's keys and texts."""
    names = {}
    for key, text in entries:
        if key in ("inputs", "outputs"):
            with suppress(ValueError, RecursionError):
                listed = json.loads(text)
                if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
                    names[key] = listed
    return names


class SeveralRows(InputError):
    """A matrix is applied to each of several rows, which may be a batch of fixed size."""


def _folded(first: Step, second: Step) -> Step | None:
    """Both steps as one, or None where that would hide more than a rounding of each number."""
    if first.weight.ndim == second.weight.ndim == 2:
        return None
    if first.bias is None and second.weight.ndim == 1 and (second.weight == 1).all():
        return Step(first.weight, second.bias)
    if max(np.abs(first.weight).max(), np.abs(second.weight).max()) > MAX_FACTOR:
        return None
    weight = first.weight * (second.weight[:, None] if first.weight.ndim == 2 else second.weight)
    if first.bias is None:
        return Step(weight, second.bias)
    bias = times(second.weight, first.bias) + second.offset
    before = times(np.abs(second.weight), np.abs(first.bias)) + np.abs(second.offset)
    after = np.abs(bias) + np.abs(weight).reshape(len(weight), -1).sum(axis=1)
    if (before > MAX_CANCELLATION * after).any() or before.max() > _FLOAT32.max:
        return None
    return Step(weight, bias)


def _ternary(step: Step) -> Step:
    """Ahead of a sign, each row may be divided by any number above 0. This undoes what batch
    normalisation did to weights of -1, 0 and 1, and leaves any others alone."""
    sizes = np.abs(step.weight).reshape(len(step.weight), -1)
    scale = np.where(sizes.any(axis=1), sizes.max(axis=1), 1)
    if ((sizes != 0) & (sizes < scale[:, None] * (1 - 2.0**-22))).any():
        return step
    if step.bias is None:
        return Step(np.sign(step.weight))
    bias = np.clip(step.bias / scale, -_FLOAT32.max, _FLOAT32.max)
    return Step(np.sign(step.weight), bias)


def _finite(values: ArrayLike) -> Floats:
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        array = np.asarray(values, dtype=np.float64)
    if not (np.abs(array) <= _FLOAT32.max).all():
        raise InputError("its weights hold a NaN, an infinity or a number beyond float32")
    return array


@dataclass
class _Built:
    """What all branches of one network share."""

    inputs: int
    centre: Floats | None = None
    layers: list[Layer] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)  # One for each layer.
    has_branched: bool = False

    def latest(self) -> Span:
        *before, width = [self.inputs, *(len(layer.bias) for layer in self.layers)]
        return sum(before), width


class Chain:
    """Follows one tensor from the input on. Its values stay in row-major order throughout.
    With `rows` above 1, the first dimension is a batch of that size, and no step may mix it.
    `types` are those that the source computes in."""

    def __init__(self, shape: Sequence[int], types: Iterable[str], rows: int = 1) -> None:
        self.rows, self.types = rows, set(types)
        self.shape: tuple[int, ...] = ()
        self._resize(shape)
        self._built = _Built(self.width)
        self._sources = [self._built.latest()]  # The values that the steps below start from.
        self._steps: list[Step] = []  # The source's own steps since the last layer.
        self._open: Step | None = None  # The same, folded into one.
        self._clip: tuple[float, float] | None = None  # Applies after `_open`.
        self._takes_norm = False  # Of the latest matrix.

    @property
    def width(self) -> int:
        return math.prod(self.shape) // self.rows

    @property
    def _is_the_input(self) -> bool:
        built = self._built
        return built.centre is None and not (self._open or built.layers or built.has_branched)

    def branch(self) -> "Chain":
        """For each step that reads these values, if there are several."""
        if self._ends_in_sign():
            raise InputError(_BINARY)
        self._close()
        self._built.has_branched = True
        twin = copy.copy(self)
        twin._steps = []
        return twin

    def join(self, other: "Chain", sign: int) -> None:
        """Adds or subtracts another branch, which ends here. Both sums become one layer's, whose
        rounding term covers any order of its terms, and so the source's. A branch becomes a layer
        of its own first, if its steps are more than one sum, or would merge with the other's."""
        if self.width != other.width or self.shape[-1:] != other.shape[-1:]:
            raise InputError(f"it joins values of the shapes {self.shape} and {other.shape}")
        self.reshape(np.broadcast_shapes(self.shape, other.shape))
        for each in (self, other):
            if each._clip or len(each._steps) > 1 or not each._sum().is_plain:
                each._close()
        for each in (other, self):
            if self._shares_with(other) or (self._sum().offset.any() and other._sum().offset.any()):
                each._close()
        if self._shares_with(other):
            other._append(other._sum(), "linear")
        first, second = self._sum(), other._sum()
        sources = [*self._sources, *other._sources]
        order = np.argsort(np.concatenate([np.arange(a, a + count) for a, count in sources]))
        weight = np.hstack([first.matrix, sign * second.matrix])[:, order]
        has_bias = first.bias is not None or second.bias is not None
        bias = first.offset + sign * second.offset if has_bias else None
        self._open = Step(weight, bias, self._fused_roundings() + other._fused_roundings())
        self._sources, self._steps, self._takes_norm = sorted(sources), [self._open], False

    def _fused_roundings(self) -> int:
        """A runtime may start the sums of a matrix from whatever is added to them afterwards. If
        the matrix is in a layer of its own, what is added must pay for those roundings."""
        built = self._built
        firsts = accumulate((len(layer.bias) for layer in built.layers), initial=built.inputs)
        starts = {first for first, _ in self._sources}
        return sum(
            step.roundings
            for first, layer, stage in zip(firsts, built.layers, built.stages, strict=False)
            for step in stage.steps
            if first in starts and layer.activation == "linear" and step.weight.ndim == 2
        )

    def _sum(self) -> Step:
        return self._steps[0] if self._steps else Step(np.ones(self.width))

    def _shares_with(self, other: "Chain") -> bool:
        return not set(self._sources).isdisjoint(other._sources)

    def reshape(self, shape: Sequence[int]) -> None:
        if math.prod(shape) != math.prod(self.shape):
            raise InputError(f"values of shape {self.shape} do not fit the shape {tuple(shape)}")
        self._resize(shape)

    def transpose(self, order: Sequence[int]) -> None:
        long = [axis for axis in order if self.shape[axis] > 1]
        if sorted(order) != list(range(len(self.shape))) or long != sorted(long):
            raise InputError("it reorders values; only dimensions of size 1 may move")
        self._resize([self.shape[axis] for axis in order])

    def cast(self, to: str) -> None:
        """The copy starts by rounding its inputs to float32. Any later such cast is a step."""
        narrows = to == "float32" and "float64" in self.types
        self.types.add(to)
        if narrows and not self._is_the_input:
            self._then(Step(np.ones(self.width), more_roundings=1))

    def add(self, constant: ArrayLike, roundings: int = 0) -> None:
        """The constant itself may pass through that many more `roundings`."""
        offset = self._spread(constant)
        if self._is_the_input:
            self._built.centre = to_float32(-offset).astype(np.float64)
            offset = offset + self._built.centre  # What float32 cannot hold of a float64.
        awaits_bias = self._open and self._open.bias is None and self._clip is None
        if offset.any() or awaits_bias:  # A bias keeps even the signs of its zeros.
            self._then(Step(np.ones(self.width), offset, cancelled=roundings * np.abs(offset)))

    def multiply(self, constant: ArrayLike) -> None:
        factor = self._spread(constant)
        if (factor != 1).any():
            self._then(Step(factor))

    def divide(self, constant: ArrayLike) -> None:
        divisor = _finite(constant)
        if (np.abs(divisor) < 1 / float(_FLOAT32.max)).any():
            raise InputError("it divides by zero, or by a number too near it")
        factor = self._spread(1 / divisor)
        if (factor != 1).any():
            self._then(Step(factor, more_roundings=1))

    def subtract(self, constant: ArrayLike) -> None:
        self.add(-_finite(constant))

    def subtract_from(self, constant: ArrayLike) -> None:
        self.subtract(constant)
        self.multiply(-1)

    def batch_norm(
        self, scale: ArrayLike, bias: ArrayLike, mean: ArrayLike, variance: ArrayLike, eps: float
    ) -> None:
        """With stored statistics, along the second dimension."""
        along = (-1, *[1] * (len(self.shape) - 2))
        scale, bias, mean, variance = (
            _finite(each).reshape(along) for each in (scale, bias, mean, variance)
        )
        if len(self.shape) < 2 or len(mean) != self.shape[1]:
            raise InputError(f"{len(mean)} channels do not fit values of shape {self.shape}")
        if not (variance + eps > 0).all():
            raise InputError("its variance is not above 0")
        if self._takes_norm and self._clip is None:  # The products are then no longer exact.
            self._steps = [
                replace(step, more_roundings=1) if step.weight.ndim == 2 else step
                for step in self._steps
            ]
        self.subtract(mean)
        # Runtimes compute values * factor + (bias - mean * factor), and the factor in float32.
        factor = self._spread(scale / np.sqrt(variance + eps))
        cancelled = 2 * np.abs(factor * self._spread(mean)) + np.abs(self._spread(bias))
        self._then(Step(factor, more_roundings=6, cancelled=cancelled))
        self.add(bias)

    def dense(self, weight: ArrayLike, bias: ArrayLike | None = None) -> None:
        """Along the last dimension, with `weight` of shape (outputs, inputs)."""
        matrix = _finite(weight)
        if matrix.ndim != 2 or matrix.shape[1:] != self.shape[-1:]:
            raise InputError(
                f"weights of shape {matrix.shape} (outputs, inputs) do not fit values of shape "
                f"{self.shape}"
            )
        if matrix.shape[1] != self.width:
            raise SeveralRows(
                f"it applies one matrix to several rows of the shape {self.shape}; "
                "a dense layer takes all the values as one row"
            )
        self._resize((*self.shape[:-1], len(matrix)))
        self._then(Step(matrix, None if bias is None else self._spread(bias)))

    def matmul(self, weight: ArrayLike, on_right: bool, takes_norm: bool = False) -> None:
        """values @ weight, or weight @ values, with numpy's rules for shapes. With `takes_norm`, a
        runtime may move the factors of a batch norm that follows into the weights."""
        self._takes_norm = takes_norm
        array = _finite(weight)
        if not array.ndim or math.prod(array.shape[:-2]) != 1:
            raise InputError(f"weights of shape {array.shape} are not one matrix")
        matrix = array.reshape(array.shape[-2:])
        left, right = (self.shape, array.shape) if on_right else (array.shape, self.shape)
        shape = (*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:])
        if not on_right and len(self.shape) > 1:
            *front, rows, columns = range(len(self.shape))
            self.transpose((*front, columns, rows))
        self.dense(np.atleast_2d(matrix.T if on_right else matrix))
        self.reshape(shape)

    def scalar(self, constant: ArrayLike) -> float:
        """The parameter of an activation, from a constant that is broadcast over the values."""
        array = np.asarray(constant, dtype=np.float64)
        if not array.size or (array != array.flat[0]).any():
            raise InputError("its constant must be one number, the same for all values")
        self._spread(np.ones(array.shape))
        return float(array.flat[0])

    def relu(self) -> None:
        self.clip(0, math.inf)

    def leaky_relu(self, slope: float) -> None:
        if slope == 0:
            return self.relu()
        self.activate("leaky-relu", slope)

    def activate(self, activation: str, *parameters: float) -> None:
        if self._clip is not None:
            self._close()
        self._append(self._open or Step(np.ones(self.width)), activation, parameters)

    def sign(self, at_zero: int = 0) -> None:
        if self._built.has_branched:
            raise InputError(_BINARY)
        if self._clip is not None and self._clip[0] < 0 < self._clip[1]:
            self._clip = None  # It changes no sign.
        step = _ternary(self._open or Step(np.ones(self.width)))
        shifts = np.zeros(1) if step.bias is None else np.unique(step.bias)
        only_shifts = step.weight.ndim == 1 and (step.weight == 1).all() and self._clip is None
        if self._ends_in_sign() and only_shifts and len(shifts) == 1 and abs(shifts[0]) < 1:
            last = self._built.layers.pop()  # As in sign(sign(z) + 0.5), which says what 0 becomes.
            at_zero = int(last.parameters[0] or np.sign(shifts[0]) or at_zero)
            self._steps = list(self._built.stages.pop().steps)
            self._sources = list(last.sources)
            sums = Step(last.weight.astype(np.float64), last.bias.astype(np.float64))
            return self._append(sums, "sign", [at_zero])
        if self._clip is None:
            self._open = step
        self.activate("sign", at_zero)

    def compare(self, op: str, constant: ArrayLike) -> None:
        """1 where `values op constant`, and 0 elsewhere."""
        (self.subtract if op[0] == ">" else self.subtract_from)(constant)
        self.sign(1 if "=" in op else -1)
        self.multiply(0.5)
        self.add(0.5)

    def choose(self, if_one: ArrayLike, if_zero: ArrayLike) -> None:
        """After `compare`."""
        self.multiply(_finite(if_one) - _finite(if_zero))
        self.add(if_zero)

    def _ends_in_sign(self) -> bool:
        return bool(self._built.layers) and self._built.layers[-1].activation == "sign"

    def clip(self, low: float, high: float) -> None:
        if (low, high) == (-math.inf, math.inf):
            return
        if self._clip is not None and low < high:  # Two clips in a row are exactly one.
            low, high = (min(max(end, low), high) for end in self._clip)
        if not low < high:
            raise InputError(f"a clip needs low < high, not {low:g} and {high:g}")
        self._open = self._open or Step(np.ones(self.width))
        self._clip = (low, high)

    def source(self) -> Source:
        is_last = self._built.layers and self._sources == [self._built.latest()]
        if not is_last or self._ends_in_sign():
            self._open = self._open or Step(np.ones(self.width))
        self._close()
        network = Network(self._built.layers, self._built.centre)
        return Source(network, self._built.stages, frozenset(self.types))

    def _resize(self, shape: Sequence[int]) -> None:
        shape = tuple(int(size) for size in shape)
        if min(shape, default=1) < 1:
            raise InputError(f"the shape {shape} holds no values")
        if self.rows > 1 and (len(shape) < 1 or shape[0] != self.rows):
            raise InputError(f"it mixes the {self.rows} rows of the batch")
        if math.prod(shape) > MAX_WIDTH * self.rows:
            raise InputError(f"the shape {shape} is wider than the limit of {MAX_WIDTH}")
        self.shape = shape

    def _spread(self, constant: ArrayLike) -> Floats:
        """One number for each value. The constant may add dimensions of size 1 in front."""
        array = _finite(constant)
        added = (1,) * (array.ndim - len(self.shape))
        row = (1, *self.shape[1:]) if self.rows > 1 else self.shape
        try:
            spread = np.broadcast_to(array, added + row)
        except ValueError:
            raise InputError(
                f"a constant of shape {array.shape} does not fit values of shape {row}"
            ) from None
        self._resize(added + self.shape)
        return spread.flatten()

    def _then(self, step: Step) -> None:
        both = _folded(self._open, step) if self._open and self._clip is None else None
        if both is None:
            self._close()
            if step.only_shifts:
                more = self._fused_roundings() * np.abs(step.offset)
                step = replace(step, cancelled=step.cancelled + more)
        self._open = both or step
        if self._steps and self._steps[-1].bias is None and step.only_shifts:
            last = self._steps.pop()  # A runtime may add it anywhere in the sum.
            step = replace(last, bias=step.bias, cancelled=last.cancelled + step.cancelled)
        self._steps.append(step)

    def _close(self) -> None:
        if self._open is None:
            return
        if self._clip is None:
            self._append(self._open, "linear")
        elif self._clip == (0, math.inf):
            self._append(self._open, "relu")
        else:
            self._append(self._open, "clip", self._clip)

    def _append(self, sums: Step, activation: str, parameters: Sequence[float] = ()) -> None:
        if len(self._built.layers) == MAX_LAYERS:
            raise InputError(f"the network has more layers than the limit of {MAX_LAYERS}")
        self._built.layers.append(
            Layer(sums.matrix, sums.offset, activation, parameters, self._sources)
        )
        self._built.stages.append(Stage(self._steps, parameters))
        self._sources, self._steps = [self._built.latest()], []
        self._open = self._clip = None
