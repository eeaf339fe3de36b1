"""Evaluates the ONNX nodes that compute weights and shapes from constants."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ouroboros.errors import InputError
from ouroboros.formats.chain import Chain
from ouroboros.formats.onnx.tensors import Tensor, confirm_size, element_type


@dataclass(frozen=True)
class Node:
    """`inputs` has None for an input that is left out, and for those in `chains`: the ones
    that depend on the network's input, by their positions."""

    kind: str
    inputs: Sequence[Tensor | None]
    attributes: Mapping[str, Any]
    opset: int
    chains: Mapping[int, Chain] = field(default_factory=dict)
    outputs: int = 1

    def constant(self, position: int) -> Tensor:
        value = self.optional(position)
        if value is None:
            raise InputError(f"its input {position + 1} must be a constant")
        return value

    def constants(self) -> list[Tensor]:
        return [self.constant(position) for position in range(len(self.inputs))]

    def optional(self, position: int, attribute: str = "") -> Tensor | None:
        """Later opsets take as an input what earlier ones took as an attribute."""
        if position in self.chains:
            raise InputError(f"its input {position + 1} must be a constant")
        if attribute in self.attributes:
            return np.array(self.attributes[attribute])
        return self.inputs[position] if position < len(self.inputs) else None

    def operand(self, position: int) -> Chain | Tensor:
        return self.chains[position] if position in self.chains else self.constant(position)

    def axes(self, rank: int) -> list[int]:
        """That a reduction runs along."""
        every = () if self.attributes.get("noop_with_empty_axes") else range(rank)
        return self.integers(1, "axes") or list(every)

    def integers(self, position: int, attribute: str = "") -> list[int] | None:
        value = self.optional(position, attribute)
        return None if value is None else [int(each) for each in value.ravel()]


RESHAPES = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze")


def reshaped(node: Node, shape: tuple[int, ...]) -> tuple[int, ...]:
    """What one of the RESHAPES makes of a shape."""
    blank = np.broadcast_to(np.False_, shape)  # Takes no memory.
    if node.kind == "Flatten":
        axis = node.attributes.get("axis", 1)
        return (math.prod(shape[:axis]), math.prod(shape[axis:]))
    if node.kind == "Reshape":
        sizes = node.integers(1, "shape") or []
        if not node.attributes.get("allowzero"):
            sizes = [size or shape[axis] for axis, size in enumerate(sizes)]
        return blank.reshape(sizes).shape
    if node.kind == "Squeeze":
        return blank.squeeze(tuple(node.integers(1, "axes") or ()) or None).shape
    if node.kind == "Unsqueeze":
        return np.expand_dims(blank, node.integers(1, "axes") or ()).shape
    return shape


def _constant(node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    return np.asarray(value, np.float32 if name.startswith("value_float") else None)


def _filled(node: Node) -> Tensor:
    shape = node.integers(0) or []
    confirm_size(shape)
    return np.broadcast_to(np.reshape(node.attributes.get("value", np.float32(0)), ()), shape)


def _expand(node: Node) -> Tensor:
    shape = np.broadcast_shapes(node.constant(0).shape, tuple(node.integers(1) or ()))
    confirm_size(shape)
    return np.broadcast_to(node.constant(0), shape)


def _gather(node: Node) -> Tensor:
    values, indices, axis = node.constant(0), node.constant(1), node.attributes.get("axis", 0)
    confirm_size((indices.size, values.size // max(values.shape[axis], 1)))
    return np.take(values, indices, axis)


def _concat(node: Node) -> Tensor:
    confirm_size([sum(each.size for each in node.constants())])
    return np.concatenate(node.constants(), node.attributes["axis"])


def _slice(node: Node) -> Tensor:
    values = node.constant(0)
    starts, ends = node.integers(1, "starts") or [], node.integers(2, "ends") or []
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4) or [1] * len(starts)
    index = [slice(None)] * values.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(max(start, -values.shape[axis]), end, step)
    return values[tuple(index)]


def _reduction(function: Callable[..., Any]) -> Callable[[Node], Tensor]:
    def evaluate(node: Node) -> Tensor:
        values, keep = node.constant(0), bool(node.attributes.get("keepdims", 1))
        found = function(values, tuple(node.axes(values.ndim)), keepdims=keep)
        return np.asarray(found, values.dtype)

    return evaluate


def _tile(node: Node) -> Tensor:
    confirm_size([*node.constant(0).shape, *(repeats := node.integers(1) or [])])
    return np.tile(node.constant(0), repeats)


def _pad(node: Node) -> Tensor:
    values, pads = node.constant(0), node.integers(1, "pads") or []
    axes, widths = node.integers(3) or range(values.ndim), [(0, 0)] * values.ndim
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[axis] = before, after
    confirm_size([size + sum(own) for size, own in zip(values.shape, widths, strict=True)])
    if (mode := node.attributes.get("mode", "constant")) == "constant":
        filler = node.optional(2, "value")
        return np.pad(values, widths, constant_values=0 if filler is None else filler.item())
    if mode not in ("reflect", "edge", "wrap"):
        raise InputError(f"the mode {mode!r} is not supported")
    return np.asarray(np.pad(values, widths, mode))


def _gather_elements(node: Node) -> Tensor:
    values, indices, axis = node.constant(0), node.constant(1), node.attributes.get("axis", 0)
    index = [slice(size) for size in indices.shape]
    index[axis] = slice(None)
    return np.take_along_axis(values[tuple(index)], indices, axis)


def _gather_nd(node: Node) -> Tensor:
    values, indices = node.constant(0), node.constant(1)
    confirm_size([*indices.shape[:-1], *values.shape[indices.shape[-1] :]])
    return np.asarray(values[tuple(np.moveaxis(indices, -1, 0))])


def _scatter_nd(node: Node) -> Tensor:
    values = node.constant(0).copy()
    values[tuple(np.moveaxis(node.constant(1), -1, 0))] = node.constant(2)
    return values


def _features(node: Node) -> Tensor:
    values, indices = np.atleast_2d(node.constant(0)), node.constant(1).ravel()
    confirm_size((*values.shape[:-1], indices.size))
    return values[..., indices]


def _range(node: Node) -> Tensor:
    start, end, step = (each.item() for each in node.constants())
    if node.constant(0).dtype.kind != "i" or not step:
        raise InputError("only a range of integers is supported, with a step")
    confirm_size([len(range(start, end, step))])
    return np.array(range(start, end, step), node.constant(0).dtype)


def split(node: Node) -> list[Tensor]:
    values, axis = node.constant(0), node.attributes.get("axis", 0)
    part = -(-values.shape[axis] // node.outputs)
    sizes = node.integers(1, "split") or [part] * node.outputs
    return np.split(values, np.cumsum(sizes[:-1], dtype=np.int64), axis)


def _rounded(function: Callable[..., Any]) -> Callable[[Node], Tensor]:
    """In doubles, and then to the type of the first input."""

    def evaluate(node: Node) -> Tensor:
        confirm_size(np.broadcast_shapes(*(each.shape for each in node.constants())))
        found = function(*(each.astype(np.float64) for each in node.constants()))
        return np.asarray(found).astype(node.constant(0).dtype)

    return evaluate


def _clip(node: Node) -> Tensor:
    return np.clip(node.constant(0), node.optional(1, "min"), node.optional(2, "max"))


def _divide(left: Tensor, right: Tensor) -> Tensor:
    whole = left.dtype.kind != "f"  # Integers are divided towards zero.
    return np.asarray((left - np.fmod(left, right)) // right if whole else left / right)


def _remainder(node: Node) -> Tensor:
    return _elementwise(np.fmod if node.attributes.get("fmod") else np.mod)(node)


def _elementwise(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Node], Tensor]:
    def evaluate(node: Node) -> Tensor:
        confirm_size(np.broadcast_shapes(*(each.shape for each in node.constants())))
        return functools.reduce(function, node.constants())

    return evaluate


def _where(node: Node) -> Tensor:
    confirm_size(np.broadcast_shapes(*(each.shape for each in node.constants())))
    return np.where(node.constant(0), node.constant(1), node.constant(2))


def _reshape(node: Node) -> Tensor:
    return node.constant(0).reshape(reshaped(node, node.constant(0).shape))


# These only move values. For each, the positions of the inputs that hold those; None for all.
MOVES: dict[str, tuple[Callable[[Node], Tensor], tuple[int, ...] | None]] = {
    "Expand": (_expand, (0,)),
    "Gather": (_gather, (0,)),
    "GatherElements": (_gather_elements, (0,)),
    "GatherND": (_gather_nd, (0,)),
    "ScatterND": (_scatter_nd, (0, 2)),
    "Concat": (_concat, None),
    "Slice": (_slice, (0,)),
    "Tile": (_tile, (0,)),
    "Pad": (_pad, (0, 2)),
    "Where": (_where, (1, 2)),
    "Transpose": (lambda node: node.constant(0).transpose(node.attributes.get("perm")), (0,)),
    "ai.onnx.ml.ArrayFeatureExtractor": (_features, (0,)),
}

# Another runtime may round these in its own way. doubts.py says by how much.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Exp": np.exp,
    "Log": np.log,
    "Pow": np.power,
    "Tanh": np.tanh,
    "Sigmoid": lambda z: np.exp(-np.logaddexp(-z, 0)),
    "Softplus": lambda z: np.logaddexp(z, 0),
}
SUMS: dict[str, Callable[..., Any]] = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceL1": lambda x, axes, keepdims: np.abs(x).sum(axes, keepdims=keepdims),
    "ReduceL2": lambda x, axes, keepdims: np.sqrt((x * x).sum(axes, keepdims=keepdims)),
}

EVALUATORS: dict[str, Callable[[Node], Tensor]] = {
    **dict.fromkeys(RESHAPES, _reshape),
    **{kind: move for kind, (move, _) in MOVES.items()},
    **{kind: _rounded(function) for kind, function in FUNCTIONS.items()},
    **{kind: _reduction(function) for kind, function in SUMS.items()},
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "Range": _range,
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "Clip": _clip,
    "Relu": lambda node: node.constant(0).clip(0),
    "Not": lambda node: ~node.constant(0),
    "Equal": _elementwise(np.equal),
    "And": _elementwise(np.logical_and),
    "Or": _elementwise(np.logical_or),
    "Cast": lambda node: node.constant(0).astype(element_type(node.attributes["to"])),
    "CastLike": lambda node: node.constant(0).astype(node.constant(1).dtype),
    "Neg": lambda node: -node.constant(0),
    "Abs": lambda node: np.abs(node.constant(0)),
    "Sign": lambda node: np.sign(node.constant(0)),
    "Greater": _elementwise(np.greater),
    "GreaterOrEqual": _elementwise(np.greater_equal),
    "Less": _elementwise(np.less),
    "LessOrEqual": _elementwise(np.less_equal),
    "Sqrt": lambda node: np.sqrt(node.constant(0)),
    "Reciprocal": lambda node: np.reciprocal(node.constant(0)),
    "Add": _elementwise(np.add),
    "Sub": _elementwise(np.subtract),
    "Mul": _elementwise(np.multiply),
    "Div": _elementwise(_divide),
    "Mod": _remainder,
    "Min": _elementwise(np.minimum),
    "Max": _elementwise(np.maximum),
}
