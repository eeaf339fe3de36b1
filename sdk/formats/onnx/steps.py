"""What each supported ONNX node does to the values that flow through the network. A step changes
the chain of the first input that has one."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ouroboros.errors import InputError
from ouroboros.formats import operations, windows
from ouroboros.formats.building import PADDING
from ouroboros.formats.chain import Chain
from ouroboros.formats.onnx.constants import MOVES, RESHAPES, Node, reshaped
from ouroboros.formats.onnx.patterns import THRESHOLDED
from ouroboros.formats.onnx.tensors import DOUBLE, FLOAT, element_type
from ouroboros.formats.operations import Operand
from ouroboros.graph.curves import CURVES

Step = Callable[[Chain, Node], None]

TRAINING = "it is in training mode; export the model in inference (eval) mode"
_OLD_BROADCAST = ("broadcast",)
_WINDOW = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")
_REDUCTIONS = {
    "Sum": "sum",
    "Mean": "mean",
    "Max": "max",
    "Min": "min",
    "Prod": "product",
    "LogSumExp": "log-sum",
}
_CURVES = {name: kind.onnx for name, kind in CURVES.items() if kind.onnx}

# Any other attribute may change what the node means, so it is refused.
ATTRIBUTES = {
    **{form.op: tuple(form.attributes) for form in _CURVES.values()},
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _OLD_BROADCAST),
    **{
        f"Reduce{how}": ("axes", "keepdims", "noop_with_empty_axes")
        for how in (*_REDUCTIONS, "L1", "L2", "SumSquare")
    },
    **dict.fromkeys(("ArgMax", "ArgMin"), ("axis", "keepdims", "select_last_index")),
    **dict.fromkeys(
        ("Concat", "Flatten", "Gather", "GatherElements", "Softmax", "LogSoftmax"), ("axis",)
    ),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), ("axis", "epsilon", "stash_type")),
    "AveragePool": (*_WINDOW, "ceil_mode", "count_include_pad"),
    "BatchNormalization": ("epsilon", "momentum", "spatial", "is_test", "training_mode"),
    "Cast": ("to", "saturate"),
    "CastLike": ("saturate",),
    "Celu": ("alpha",),
    "Clip": ("min", "max"),
    "Constant": ("value", "value_float", "value_floats", "value_int", "value_ints"),
    "ConstantOfShape": ("value",),
    "Conv": (*_WINDOW, "group"),
    "Dropout": ("ratio", "seed", "is_test"),
    "Gelu": ("approximate",),
    "Gemm": ("alpha", "beta", "transA", "transB", *_OLD_BROADCAST),
    "HardSigmoid": ("alpha", "beta"),
    "InstanceNormalization": ("epsilon",),
    "LpNormalization": ("axis", "p"),
    "MaxPool": (*_WINDOW, "ceil_mode", "storage_order"),
    "Mod": ("fmod",),
    "Pad": ("mode", "pads", "value"),
    "Reshape": ("shape", "allowzero"),
    "Selu": ("alpha", "gamma"),
    "Shape": ("start", "end"),
    "Slice": ("starts", "ends", "axes"),
    "Split": ("axis", "split", "num_outputs"),
    "Squeeze": ("axes",),
    "Swish": ("alpha",),
    "TopK": ("axis", "k", "largest", "sorted"),
    "Transpose": ("perm",),
    "Unsqueeze": ("axes",),
    "ai.onnx.ml.Imputer": ("imputed_value_floats", "replaced_value_float"),
    "ai.onnx.ml.LinearClassifier": (
        "classlabels_ints",
        "classlabels_strings",
        "coefficients",
        "intercepts",
        "multi_class",
        "post_transform",
    ),
    "ai.onnx.ml.LinearRegressor": ("coefficients", "intercepts", "post_transform", "targets"),
    "ai.onnx.ml.Normalizer": ("norm",),
    "ai.onnx.ml.Scaler": ("offset", "scale"),
    "ai.onnx.ml.ZipMap": ("classlabels_int64s", "classlabels_strings"),
}
# These are accepted where they have their default.
DEFAULTS = {("GatherND", "batch_dims"): 0, ("ScatterND", "reduction"): "none"}


def _other(node: Node) -> Operand:
    """Of two operands."""
    if len(node.inputs) != 2:
        raise InputError(f"it must have 2 inputs, not {len(node.inputs)}")
    return node.operand(1 if 0 in node.chains else 0)


def _each_other(operation: Callable[[Chain, Operand], None]) -> Step:
    def step(chain: Chain, node: Node) -> None:
        for position in set(range(len(node.inputs))) - {min(node.chains)}:
            operation(chain, node.operand(position))

    return step


def _activate(name: str, chain: Chain, node: Node) -> None:
    defaults = _CURVES[name].attributes
    chain.activate(name, *(node.attributes.get(key, defaults[key]) for key in defaults))


def _subtract(chain: Chain, node: Node) -> None:
    if 0 in node.chains:
        return operations.add(chain, _other(node), -1)
    chain.subtract_from(node.constant(0))


def _divide(chain: Chain, node: Node) -> None:
    if 0 in node.chains:
        return operations.divide(chain, _other(node))
    operations.power(chain, -1)
    chain.multiply(node.constant(0))


def _sum(chain: Chain, node: Node) -> None:
    """It may add in any order, so this is one sum."""
    parts = [each.numbers() for each in node.chains.values()]
    parts += [chain.constant(each) for each in node.inputs if each is not None]
    chain.combine(np.stack(np.broadcast_arrays(*parts), axis=-1), 1)
    chain.doubt(chain.built.fused_roundings(np.concatenate([each.ravel() for each in parts])), 0)
    chain.divide(len(parts) if node.kind == "Mean" else 1)


def _matmul(chain: Chain, node: Node) -> None:
    if isinstance(other := _other(node), Chain):
        return operations.matmul(chain, other)
    chain.matmul(other, 0 in node.chains, takes_norm=True)


def _gemm(chain: Chain, node: Node) -> None:
    if min(node.chains) > 1:
        raise InputError("its input 3 must be a constant, if the others are")
    first = 0 in node.chains
    own, other = ("transA", "transB") if first else ("transB", "transA")
    weight, alpha = node.constant(1 if first else 0), node.attributes.get("alpha", 1.0)
    if node.opset < 7 and first and len(chain.shape) > 2:  # As MATLAB writes it.
        chain.reshape((chain.shape[0], math.prod(chain.shape[1:])))
    if weight.ndim != 2 or len(chain.shape) != 2:
        raise InputError(f"it takes two matrices, not the shapes {chain.shape} and {weight.shape}")
    if node.attributes.get(own):
        chain.transpose((1, 0))
    chain.matmul(weight.T if node.attributes.get(other) else weight, on_right=first)
    chain.multiply(alpha)
    if 2 in node.chains:
        node.chains[2].multiply(node.attributes.get("beta", 1.0))
        chain.join(node.chains[2], 1)
    elif (bias := node.optional(2)) is not None:
        scaled = bias.astype(np.float64) * node.attributes.get("beta", 1.0)
        chain.add(scaled, roundings=max(weight.shape) * (alpha != 1))


def _window(chain: Chain, node: Node, sizes: list[int]) -> windows.Window:
    given, ones = node.attributes, [1] * len(sizes)
    strides, dilations = given.get("strides", ones), given.get("dilations", ones)
    pads, mode = given.get("pads", [0] * 2 * len(sizes)), given.get("auto_pad", "NOTSET")
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        each = zip(chain.shape[2:], sizes, strides, dilations, strict=True)
        totals = [(n - 1) // max(s, 1) * s + (k - 1) * d + 1 - n for n, k, s, d in each]
        if min(totals, default=0) < -1 or (node.kind != "Conv" and dilations != ones):
            raise InputError(f"runtimes differ on {mode} with such strides or dilations. Give pads")
        totals = [max(total, 0) for total in totals]
        before = [(total + (mode == "SAME_LOWER")) // 2 for total in totals]
        pads = [*before, *(total - own for total, own in zip(totals, before, strict=True))]
    elif (
        mode not in ("NOTSET", "VALID")
        or (mode == "VALID" and (any(pads) or given.get("ceil_mode")))
        or min(pads, default=0) < 0
    ):
        raise InputError(f"its padding is not supported: {mode}, {pads}")
    ceil = bool(given.get("ceil_mode")) and mode == "NOTSET"
    return windows.Window(sizes, strides, dilations, pads[: len(sizes)], pads[len(sizes) :], ceil)


def _convolve(chain: Chain, node: Node) -> None:
    weight = node.constant(1)
    window = _window(chain, node, list(weight.shape[2:]))
    windows.convolve(
        chain, weight, node.optional(2), window, max(node.attributes.get("group", 1), 1)
    )


def _pool(chain: Chain, node: Node) -> None:
    window = _window(chain, node, node.attributes["kernel_shape"])
    if node.kind == "MaxPool":
        return windows.max_pool(chain, window)
    windows.average_pool(chain, window, bool(node.attributes.get("count_include_pad")))


def _reduce(chain: Chain, node: Node) -> None:
    how, axes = node.kind.removeprefix("Reduce"), node.axes(len(chain.shape))
    keep = bool(node.attributes.get("keepdims", 1))
    if how in ("L1", "L2"):
        return operations.length(chain, int(how[1]), axes, keep)
    operations.power(chain, 2 if how == "SumSquare" else 1)
    operations.reduce(chain, _REDUCTIONS.get(how, "sum"), axes, keep)


def _softmax(chain: Chain, node: Node) -> None:
    axis = node.attributes.get("axis", -1 if node.opset >= 13 else 1)
    axes = [axis] if node.opset >= 13 else range(len(chain.shape))[axis:]
    (operations.softmax if node.kind == "Softmax" else operations.log_softmax)(chain, axes)


def _normalise(chain: Chain, node: Node) -> None:
    by_channel = node.kind == "InstanceNormalization"
    axes = range(len(chain.shape))[2 if by_channel else node.attributes.get("axis", -1) :]
    if node.attributes.get("stash_type", FLOAT) not in (FLOAT, DOUBLE):
        raise InputError("it must compute in float32 or float64")
    chain.built.types.add("float32")
    eps = node.attributes.get("epsilon", float(np.float32(1e-5)))
    operations.normalise(chain, axes, eps, centred=node.kind != "RMSNormalization")
    for position, step in ((1, chain.multiply), (2, chain.add)):
        if (given := node.optional(position)) is not None:
            step(given.reshape(-1, *[1] * len(axes)) if by_channel else given)


def _to_unit_length(chain: Chain, p: int, axis: int) -> None:
    """A runtime leaves a row of zeros as it is. Here that is a divisor of 0, and has no proof."""
    divisor = chain.branch()
    operations.length(divisor, p, [axis])
    operations.divide(chain, divisor)


def _normalizer(chain: Chain, node: Node) -> None:
    if (norm := node.attributes.get("norm", "MAX")) not in ("L1", "L2"):
        raise InputError(f"the norm {norm!r} is not supported")
    _to_unit_length(chain, int(norm[1]), -1)
    chain.cast("float32")


def _top(chain: Chain, node: Node) -> None:
    axis, (count,) = node.attributes.get("axis", -1), node.integers(1, "k") or [0]
    if not node.attributes.get("sorted", 1):
        raise InputError("its results must be sorted")
    operations.sort(chain, axis, bool(node.attributes.get("largest", 1)))
    if not 0 < count <= chain.shape[axis]:
        raise InputError(f"its k must be from 1 to {chain.shape[axis]}, not {count}")
    chain.rearrange(lambda numbers: numbers.take(range(count), axis))


def _linear_model(chain: Chain, node: Node) -> None:
    given = node.attributes
    weight = np.reshape(given["coefficients"], (-1, chain.shape[-1]))
    if len(chain.shape) != 2 or ("Classifier" in node.kind and len(weight) < 2):
        raise InputError("it must take rows, and a classifier needs weights for each class")
    chain.cast("float32")
    chain.dense(weight, given.get("intercepts"))
    after = given.get("post_transform", "NONE")
    if after != "NONE" and len(weight) == 1:
        raise InputError(f"runtimes differ on the post_transform {after!r} of a single target")
    if after == "LOGISTIC":
        chain.activate("sigmoid")
    elif after == "SOFTMAX":
        operations.softmax(chain, [-1])
    elif after != "NONE":
        raise InputError(f"the post_transform {after!r} is not supported")


def _impute(_: Chain, node: Node) -> None:
    """The guard lets no NaN in, and the proof excludes one further on."""
    if not math.isnan(node.attributes.get("replaced_value_float", 0)):
        raise InputError("it may replace only NaN")


def _move(chain: Chain, node: Node) -> None:
    move, holding = MOVES[node.kind]
    positions = [k for k in holding or range(len(node.inputs)) if k < len(node.inputs)]
    if node.chains.keys() - set(positions):
        raise InputError("its indices, or its condition, must be constants")
    inputs, attributes = list(node.inputs), dict(node.attributes)
    if node.kind == "Pad":
        filler = node.optional(2, "value")
        is_zero = filler is None or not filler.any()
        attributes["value"] = PADDING if filler is None or is_zero else chain.constant(filler)
        positions = [0]
    if len(positions) == 1:
        return chain.rearrange(
            lambda own: move(
                replace(node, inputs=[own, *inputs[1:]], attributes=attributes, chains={})
            )
        )
    for k in positions:
        given = node.operand(k)
        inputs[k] = given.numbers() if isinstance(given, Chain) else chain.constant(given)
    chain.become(chain.of(move(replace(node, inputs=inputs, chains={}))))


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
    ends = (node.chains.get(k) or node.optional(k, name) for k, name in ((1, "min"), (2, "max")))
    low, high = ends
    operations.clip(chain, -math.inf if low is None else low, math.inf if high is None else high)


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


def _compare(chain: Chain, node: Node) -> None:
    op, first = COMPARISONS[node.kind], 0 in node.chains
    chain.compare(
        op if first else op.translate(str.maketrans("<>", "><")), node.constant(int(first))
    )


def _where(chain: Chain, node: Node) -> None:
    if 0 not in node.chains:
        return _move(chain, node)
    chain.built.types.add(node.constant(1).dtype.name)
    chain.choose(node.constant(1), node.constant(2))


def _gelu(chain: Chain, node: Node) -> None:
    chain.activate(
        {"none": "gelu", "tanh": "gelu-tanh"}[node.attributes.get("approximate", "none")]
    )


def _softplus(chain: Chain, node: Node) -> None:
    threshold, *factors = (node.constant(k).item() for k in range(1, len(node.inputs)))
    if len(set(factors)) > 1:
        raise InputError("it must divide by what it has multiplied by")
    operations.softplus(chain, factors[0] if factors else 1, threshold)


def _swish(chain: Chain, node: Node) -> None:
    chain.multiply(alpha := node.attributes.get("alpha", 1.0))
    chain.activate("silu")
    chain.divide(alpha)


def _selu(chain: Chain, node: Node) -> None:
    alpha, gamma = np.array([1.6732632423543772, 1.0507009873554805], np.float32).tolist()
    operations.elu(
        chain, node.attributes.get("alpha", alpha), 1, node.attributes.get("gamma", gamma)
    )


def _global(how: str) -> Step:
    return lambda chain, _: operations.reduce(chain, how, range(2, len(chain.shape)))


COMPARISONS = {"Greater": ">", "GreaterOrEqual": ">=", "Less": "<", "LessOrEqual": "<="}

# The first input of any other must come from the network's.
ANY_SIDE = (
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Min",
    "Max",
    "Sum",
    "Mean",
    "MatMul",
    "Gemm",
    "Concat",
    "Where",
    "ScatterND",
    *COMPARISONS,
)

STEPS: dict[str, Step] = {
    **{form.op: partial(_activate, name) for name, form in _CURVES.items()},
    **dict.fromkeys(RESHAPES, lambda chain, node: chain.reshape(reshaped(node, chain.shape))),
    **dict.fromkeys(MOVES, _move),
    **{f"Reduce{how}": _reduce for how in (*_REDUCTIONS, "L1", "L2", "SumSquare")},
    **dict.fromkeys(
        ("LayerNormalization", "RMSNormalization", "InstanceNormalization"), _normalise
    ),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    **dict.fromkeys(("Sum", "Mean"), _sum),
    **dict.fromkeys(COMPARISONS, _compare),
    "Cast": _cast,
    "Dropout": _dropout,
    "Add": lambda chain, node: operations.add(chain, _other(node)),
    "Sub": _subtract,
    "Mul": lambda chain, node: operations.multiply(chain, _other(node)),
    "Div": _divide,
    "Neg": lambda chain, _: chain.multiply(-1),
    "Pow": lambda chain, node: operations.power(chain, _other(node)),
    "Sqrt": lambda chain, _: operations.power(chain, 0.5),
    "Reciprocal": lambda chain, _: operations.power(chain, -1),
    "Exp": lambda chain, _: operations.exponential(chain),
    "Abs": lambda chain, _: operations.rectify(chain, -1),
    "BatchNormalization": _batch_norm,
    "LpNormalization": lambda chain, node: _to_unit_length(
        chain, node.attributes.get("p", 2), node.attributes.get("axis", -1)
    ),
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Conv": _convolve,
    "GlobalAveragePool": _global("mean"),
    "GlobalMaxPool": _global("max"),
    "TopK": _top,
    "Relu": lambda chain, _: chain.relu(),
    "LeakyRelu": lambda chain, node: operations.rectify(chain, node.attributes.get("alpha", 0.01)),
    "PRelu": lambda chain, node: operations.rectify(chain, node.constant(1)),
    "Elu": lambda chain, node: operations.elu(chain, node.attributes.get("alpha", 1.0)),
    "Celu": lambda chain, node: operations.elu(chain, 1, *[node.attributes.get("alpha", 1.0)] * 2),
    "Selu": _selu,
    "Gelu": _gelu,
    "Swish": _swish,
    THRESHOLDED: _softplus,
    "HardSigmoid": lambda chain, node: operations.hard_sigmoid(
        chain, node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
    ),
    "HardSwish": lambda chain, _: operations.hard_swish(chain),
    "Mish": lambda chain, _: operations.mish(chain),
    "Softsign": lambda chain, _: operations.softsign(chain),
    "Sign": lambda chain, _: chain.sign(),
    "Where": _where,
    "Clip": _clip,
    "Max": _each_other(operations.maximum),
    "Min": _each_other(operations.minimum),
    "ai.onnx.ml.Imputer": _impute,
    "ai.onnx.ml.LinearClassifier": _linear_model,
    "ai.onnx.ml.LinearRegressor": _linear_model,
    "ai.onnx.ml.Normalizer": _normalizer,
    "ai.onnx.ml.Scaler": _scaler,
}
