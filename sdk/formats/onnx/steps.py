"""What each supported ONNX node does to the values that flow through the network."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ouroboros.errors import InputError
from ouroboros.formats.chain import Chain
from ouroboros.formats.onnx.constants import RESHAPES, Node, reshaped
from ouroboros.formats.onnx.tensors import DOUBLE, FLOAT, Tensor, element_type
from ouroboros.graph.curves import CURVES

TRAINING = "it is in training mode; export the model in inference (eval) mode"
_OLD_BROADCAST = ("broadcast",)

_CURVES = {name: kind.onnx for name, kind in CURVES.items() if kind.onnx}

# Any other attribute may change what the node means, so it is refused.
ATTRIBUTES = {
    **{form.op: tuple(form.attributes) for form in _CURVES.values()},
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _OLD_BROADCAST),
    "BatchNormalization": ("epsilon", "momentum", "spatial", "is_test", "training_mode"),
    "Cast": ("to", "saturate"),
    "CastLike": ("saturate",),
    "Clip": ("min", "max"),
    "Concat": ("axis",),
    "Constant": ("value", "value_float", "value_floats", "value_int", "value_ints"),
    "ConstantOfShape": ("value",),
    "Dropout": ("ratio", "seed", "is_test"),
    "Flatten": ("axis",),
    "Gather": ("axis",),
    "Gemm": ("alpha", "beta", "transA", "transB", *_OLD_BROADCAST),
    "Mod": ("fmod",),
    "ReduceProd": ("axes", "keepdims", "noop_with_empty_axes"),
    "Reshape": ("shape", "allowzero"),
    "Shape": ("start", "end"),
    "Slice": ("starts", "ends", "axes"),
    "Squeeze": ("axes",),
    "Transpose": ("perm",),
    "Unsqueeze": ("axes",),
    "ai.onnx.ml.Scaler": ("offset", "scale"),
}


def _other(node: Node) -> Tensor:
    """The constant one of two operands."""
    if len(node.inputs) != 2:
        raise InputError(f"it must have 2 inputs, not {len(node.inputs)}")
    return node.constant(1 if node.flowing == 0 else 0)


def _activate(name: str, chain: Chain, node: Node) -> None:
    defaults = _CURVES[name].attributes
    chain.activate(name, *(node.attributes.get(key, defaults[key]) for key in defaults))


def _subtract(chain: Chain, node: Node) -> None:
    (chain.subtract if node.flowing == 0 else chain.subtract_from)(_other(node))


def _gemm(chain: Chain, node: Node) -> None:
    own, other = ("transA", "transB") if node.flowing == 0 else ("transB", "transA")
    weight, bias = node.constant(1 if node.flowing == 0 else 0), node.optional(2)
    if weight.ndim != 2 or len(chain.shape) != 2:
        raise InputError(f"it takes two matrices, not the shapes {chain.shape} and {weight.shape}")
    if node.attributes.get(own):
        chain.transpose((1, 0))
    chain.matmul(weight.T if node.attributes.get(other) else weight, on_right=node.flowing == 0)
    chain.multiply(alpha := node.attributes.get("alpha", 1.0))
    if bias is not None:
        scaled = bias.astype(np.float64) * node.attributes.get("beta", 1.0)
        chain.add(scaled, roundings=max(weight.shape) * (alpha != 1))


def _batch_norm(chain: Chain, node: Node) -> None:
    if node.attributes.get("training_mode") or not node.attributes.get("is_test", node.opset >= 7):
        raise InputError(TRAINING)
    if not node.attributes.get("spatial", 1) and len(chain.shape) > 2:
        raise InputError("spatial=0 is not supported")
    scale, bias, mean, variance = (node.constant(position) for position in range(1, 5))
    eps = node.attributes.get("epsilon", float(np.float32(1e-5)))
    chain.batch_norm(scale, bias, mean, variance, eps)


def _dropout(_: Chain, node: Node) -> None:
    if any(node.integers(2) or ()) or not node.attributes.get("is_test", node.opset >= 7):
        raise InputError(TRAINING)


def _clip(chain: Chain, node: Node) -> None:
    low, high = node.optional(1, "min"), node.optional(2, "max")
    chain.clip(-math.inf if low is None else low.item(), math.inf if high is None else high.item())


def _cast(chain: Chain, node: Node) -> None:
    if node.attributes["to"] not in (FLOAT, DOUBLE):
        raise InputError("only a cast to float32 or float64 is supported; others round the values")
    chain.cast(element_type(node.attributes["to"]).name)


def _scaler(chain: Chain, node: Node) -> None:
    if len(chain.shape) > 2:
        raise InputError(f"it takes rows, not values of shape {chain.shape}")
    chain.subtract(node.attributes.get("offset", 0))
    chain.multiply(node.attributes.get("scale", 1))
    chain.cast("float32")  # Its result is float32, whatever it takes.


def _transpose(chain: Chain, node: Node) -> None:
    chain.transpose(node.attributes.get("perm", range(len(chain.shape))[::-1]))


def _compare(chain: Chain, node: Node) -> None:
    op = COMPARISONS[node.kind]
    chain.compare(
        op if node.flowing == 0 else op.translate(str.maketrans("<>", "><")), _other(node)
    )


def _where(chain: Chain, node: Node) -> None:
    chain.types.add(node.constant(1).dtype.name)
    chain.choose(node.constant(1), node.constant(2))


COMPARISONS = {"Greater": ">", "GreaterOrEqual": ">=", "Less": "<", "LessOrEqual": "<="}

JOINS = {"Add": 1, "Sub": -1}  # Of two flowing tensors: the sign of the second.

# These take the flowing values as either of their first two inputs, and the others as the first.
EITHER_SIDE = ("Add", "Sub", "Mul", "Min", "Max", "MatMul", "Gemm", *COMPARISONS)

STEPS: dict[str, Callable[[Chain, Node], None]] = {
    **{form.op: partial(_activate, name) for name, form in _CURVES.items()},
    **dict.fromkeys(RESHAPES, lambda chain, node: chain.reshape(reshaped(node, chain.shape))),
    "Transpose": _transpose,
    "Cast": _cast,
    "Dropout": _dropout,
    "Add": lambda chain, node: chain.add(_other(node)),
    "Sub": _subtract,
    "Mul": lambda chain, node: chain.multiply(_other(node)),
    "Div": lambda chain, node: chain.divide(_other(node)),
    "Neg": lambda chain, _: chain.multiply(-1),
    "ai.onnx.ml.Scaler": _scaler,
    "BatchNormalization": _batch_norm,
    "MatMul": lambda chain, node: chain.matmul(_other(node), node.flowing == 0, takes_norm=True),
    "Gemm": _gemm,
    "Relu": lambda chain, _: chain.relu(),
    "LeakyRelu": lambda chain, node: chain.leaky_relu(node.attributes.get("alpha", 0.01)),
    "PRelu": lambda chain, node: chain.leaky_relu(chain.scalar(_other(node))),
    "Sign": lambda chain, _: chain.sign(),
    **dict.fromkeys(COMPARISONS, _compare),
    "Where": _where,
    "Clip": _clip,
    "Max": lambda chain, node: chain.clip(chain.scalar(_other(node)), math.inf),
    "Min": lambda chain, node: chain.clip(-math.inf, chain.scalar(_other(node))),
}
