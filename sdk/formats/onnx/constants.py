"""Evaluates the ONNX nodes that compute weights and shapes from constants."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ouroboros.errors import InputError
from ouroboros.formats.onnx.tensors import Tensor, confirm_size, element_type


@dataclass(frozen=True)
class Node:
    """`inputs` has None for an input that is left out, and at `flowing`: the position of the one
    that depends on the network's input."""

    kind: str
    inputs: Sequence[Tensor | None]
    attributes: Mapping[str, Any]
    opset: int
    flowing: int | None = None

    def constant(self, position: int) -> Tensor:
        value = self.optional(position)
        if value is None:
            raise InputError(f"its input {position + 1} must be a constant")
        return value

    def constants(self) -> list[Tensor]:
        return [self.constant(position) for position in range(len(self.inputs))]

    def optional(self, position: int, attribute: str = "") -> Tensor | None:
        """Later opsets take as an input what earlier ones took as an attribute."""
        if position == self.flowing:
            raise InputError(f"its input {position + 1} must be a constant")
        if attribute in self.attributes:
            return np.array(self.attributes[attribute])
        return self.inputs[position] if position < len(self.inputs) else None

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
    if set(node.integers(4) or ()) - {1}:
        raise InputError("only a step of 1 is supported")
    index = [slice(None)] * values.ndim
    for axis, start, end in zip(axes, starts, ends, strict=True):
        index[axis] = slice(start, end)
    return values[tuple(index)]


def _product(node: Node) -> Tensor:
    values, axes = node.constant(0), tuple(node.integers(1, "axes") or ()) or None
    if axes is None and node.attributes.get("noop_with_empty_axes"):
        return values
    keep = bool(node.attributes.get("keepdims", 1))
    return np.asarray(values.prod(axes, values.dtype, keepdims=keep))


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


EVALUATORS: dict[str, Callable[[Node], Tensor]] = {
    **dict.fromkeys(RESHAPES, _reshape),
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "Expand": _expand,
    "Gather": _gather,
    "Concat": _concat,
    "Slice": _slice,
    "ReduceProd": _product,
    "Transpose": lambda node: node.constant(0).transpose(node.attributes.get("perm")),
    "Cast": lambda node: node.constant(0).astype(element_type(node.attributes["to"])),
    "CastLike": lambda node: node.constant(0).astype(node.constant(1).dtype),
    "Neg": lambda node: -node.constant(0),
    "Abs": lambda node: np.abs(node.constant(0)),
    "Sign": lambda node: np.sign(node.constant(0)),
    "Greater": _elementwise(np.greater),
    "GreaterOrEqual": _elementwise(np.greater_equal),
    "Less": _elementwise(np.less),
    "LessOrEqual": _elementwise(np.less_equal),
    "Where": _where,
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
