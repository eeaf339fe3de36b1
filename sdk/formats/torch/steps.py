"""What each supported torch function does to the values that flow through the network."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from ouroboros.errors import InputError
from ouroboros.formats import operations, windows
from ouroboros.formats.chain import Chain
from ouroboros.formats.operations import Operand
from ouroboros.graph.curves import CURVES

# Takes the chain, and then the function's other arguments under torch's own names. Any of those
# that comes from the input is a chain too.
Step = Callable[..., None]


def numbers(value: Any) -> ArrayLike:
    if isinstance(value, torch.Tensor) and not value.is_complex():
        return value.detach().double().numpy()
    if isinstance(value, int | float):
        return value
    what = "a value that comes from the input" if isinstance(value, Chain) else type(value).__name__
    raise InputError(f"it needs constant real numbers, not {what}")


def _operand(value: Any) -> Operand:
    return value if isinstance(value, Chain) else numbers(value)


def _or_none(value: Any) -> ArrayLike | None:
    return None if value is None else numbers(value)


def _linear(chain: Chain, weight: Any, bias: Any = None) -> None:
    chain.dense(numbers(weight), _or_none(bias))


def _matmul(chain: Chain, other: Any) -> None:
    if isinstance(other, Chain):
        return operations.matmul(chain, other)
    chain.matmul(numbers(other), on_right=True)


def batch_norm(
    chain: Chain,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> None:
    if training or running_mean is None:
        raise InputError("it normalises by the statistics of each batch, even in eval mode")
    scale = 1 if weight is None else numbers(weight)
    offset = 0 if bias is None else numbers(bias)
    chain.batch_norm(scale, offset, numbers(running_mean), numbers(running_var), eps)


def _dropout(_: Chain, p: float = 0.5, training: bool = True, inplace: bool = False) -> None:
    if training and p:
        raise InputError("it drops values even in eval mode; pass it training=self.training")


def _scale_and_shift(chain: Chain, weight: Any, bias: Any, shape: Sequence[int]) -> None:
    for given, step in ((weight, chain.multiply), (bias, chain.add)):
        if given is not None:
            step(np.reshape(numbers(given), shape))


def _layer_norm(
    chain: Chain, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> None:
    operations.normalise(chain, range(-len(normalized_shape), 0), eps)
    _scale_and_shift(chain, weight, bias, normalized_shape)


def _rms_norm(
    chain: Chain, normalized_shape: Any, weight: Any = None, eps: float | None = None
) -> None:
    usual = 2.0**-52 if "float64" in chain.built.types else 2.0**-23
    operations.normalise(
        chain, range(-len(normalized_shape), 0), usual if eps is None else eps, centred=False
    )
    _scale_and_shift(chain, weight, None, normalized_shape)


def _group_norm(
    chain: Chain, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> None:
    shape = chain.shape
    chain.reshape((shape[0], num_groups, math.prod(shape[1:]) // num_groups))
    operations.normalise(chain, [2], eps)
    chain.reshape(shape)
    _scale_and_shift(chain, weight, bias, (-1, *[1] * (len(shape) - 2)))


def _each(chain: Chain, given: Any) -> list[int]:
    """One for each dimension of a window."""
    listed = [given] if isinstance(given, int) else list(given)
    return listed * (len(chain.shape) - 2) if len(listed) == 1 else listed


def _convolve(
    chain: Chain,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> None:
    sizes, dilations = weight.shape[2:], _each(chain, dilation)
    if padding == "same":
        totals = [(size - 1) * each for size, each in zip(sizes, dilations, strict=True)]
        before, after = [total // 2 for total in totals], [total - total // 2 for total in totals]
    else:
        before = after = _each(chain, 0 if padding == "valid" else padding)
    window = windows.Window(sizes, _each(chain, stride), dilations, before, after)
    windows.convolve(chain, numbers(weight), _or_none(bias), window, groups)


def _window(
    chain: Chain, size: Any, stride: Any, dilation: Any, padding: Any, ceil: bool
) -> windows.Window:
    lists = (_each(chain, each) for each in (size, stride or size, dilation, padding, padding))
    return windows.Window(next(lists), next(lists), next(lists), next(lists), next(lists), ceil)


def _max_pool(
    chain: Chain,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> None:
    windows.max_pool(chain, _window(chain, kernel_size, stride, dilation, padding, ceil_mode))


def _average_pool(
    chain: Chain,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: None = None,
) -> None:
    if divisor_override is not None:
        raise InputError("divisor_override is not supported")
    windows.average_pool(
        chain, _window(chain, kernel_size, stride, 1, padding, ceil_mode), count_include_pad
    )


def _adaptive(pool: Step) -> Step:
    def step(chain: Chain, output_size: Any, return_indices: bool = False) -> None:
        pairs = [
            (n, count or n)
            for n, count in zip(chain.shape[2:], _each(chain, output_size), strict=True)
        ]
        if any(n % count for n, count in pairs):
            raise InputError("its output size must divide that of its input")
        pool(chain, [n // count for n, count in pairs])

    return step


def _axes(chain: Chain, dim: Any) -> list[int]:
    return [dim] if isinstance(dim, int) else list(dim or range(len(chain.shape)))


def _reduction(how: str) -> Step:
    def step(chain: Chain, dim: Any = None, keepdim: bool = False) -> None:
        if isinstance(dim, Chain | torch.Tensor):
            return {"max": operations.maximum, "min": operations.minimum}[how](chain, _operand(dim))
        operations.reduce(chain, how, _axes(chain, dim), keepdim)

    return step


def _norm(
    chain: Chain,
    p: Any = 2,
    dim: Any = None,
    keepdim: bool = False,
    out: None = None,
    dtype: None = None,
) -> None:
    operations.length(chain, 2 if p == "fro" else p, _axes(chain, dim), keepdim)


def _to_unit_length(
    chain: Chain, p: float = 2, dim: Any = 1, eps: float = 1e-12, out: None = None
) -> None:
    divisor = chain.branch()
    _norm(divisor, p, dim, keepdim=True)
    divisor.clip(eps, math.inf)
    operations.divide(chain, divisor)


def _softmax(operation: Callable[[Chain, Sequence[int]], None]) -> Step:
    def step(
        chain: Chain, dim: int | None = None, _stacklevel: int = 0, dtype: None = None
    ) -> None:
        if dtype is not None or (dim is None and len(chain.shape) != 2):
            raise InputError("give it a dim, and no dtype")
        operation(chain, [-1 if dim is None else dim])

    return step


def _softplus(chain: Chain, beta: float = 1, threshold: float = 20) -> None:
    """Above the threshold, torch's is the identity."""
    chain.multiply(beta)
    chain.activate("softplus", off_by=1.01 * math.exp(-threshold))
    chain.divide(beta)


def _log_sigmoid(chain: Chain) -> None:
    chain.multiply(-1)
    chain.activate("softplus")
    chain.multiply(-1)


def _log_of_one_plus(chain: Chain) -> None:
    chain.add(1)
    chain.activate("log")


def _over(chain: Chain, numerator: Any) -> None:
    operations.power(chain, -1)
    chain.multiply(numbers(numerator))


def _prelu(chain: Chain, weight: Any) -> None:
    operations.rectify(chain, np.reshape(numbers(weight), (-1, *[1] * (len(chain.shape) - 2))))


def _clamp(chain: Chain, min: Any = None, max: Any = None) -> None:
    low, high = (
        -math.inf if min is None else _operand(min),
        math.inf if max is None else _operand(max),
    )
    operations.clip(chain, low, high)


def _with_other(step: Callable[[Chain, Operand], None]) -> Step:
    return lambda chain, other: step(chain, _operand(other))


def _alone(step: Callable[[Chain], None]) -> Step:
    return lambda chain, inplace=False: step(chain)


def _curve(name: str, *parameters: float) -> Step:
    return _alone(lambda chain: chain.activate(name, *parameters))


def _comparison(op: str) -> Step:
    return lambda chain, other: chain.compare(op, numbers(other))


def spellings(names: str, in_place: bool = True) -> list[object]:
    """A traced graph has a method as its name, and a function as itself."""
    owners, every = (torch, functional, operator), names.split()
    every += [f"{name}_" for name in every if in_place]
    return [*every, *(getattr(o, name) for o in owners for name in every if hasattr(o, name))]


def _table(*rows: tuple[str, Step], in_place: bool = True) -> dict[object, Step]:
    return {each: step for names, step in rows for each in spellings(names, in_place)}


_EITHER_SIDE: list[tuple[str, Step]] = [
    ("add", _with_other(operations.add)),
    ("mul multiply", _with_other(operations.multiply)),
    ("maximum", _with_other(operations.maximum)),
    ("minimum", _with_other(operations.minimum)),
]

# For calls whose first argument is one that flows.
STEPS: dict[object, Step] = _table(
    *((kind.torch[1], _curve(name)) for name, kind in CURVES.items() if kind.torch),
    *_EITHER_SIDE,
    ("sub subtract", _with_other(partial(operations.add, sign=-1))),
    ("div divide truediv true_divide", _with_other(operations.divide)),
    ("neg", lambda chain: chain.multiply(-1)),
    ("pow", lambda chain, exponent: operations.power(chain, _operand(exponent))),
    ("square", _curve("power", 2)),
    ("sqrt", _curve("power", 0.5)),
    ("rsqrt", _curve("power", -0.5)),
    ("reciprocal", _curve("power", -1)),
    ("exp", operations.exponential),
    ("log", _curve("log")),
    ("log1p", _log_of_one_plus),
    ("abs", lambda chain: operations.rectify(chain, -1)),
    ("matmul mm bmm", _matmul),
    ("linear", _linear),
    ("conv1d conv2d", _convolve),
    ("max_pool1d max_pool2d", _max_pool),
    ("avg_pool1d avg_pool2d", _average_pool),
    ("adaptive_max_pool1d adaptive_max_pool2d", _adaptive(_max_pool)),
    ("adaptive_avg_pool1d adaptive_avg_pool2d", _adaptive(_average_pool)),
    ("sum", _reduction("sum")),
    ("mean", _reduction("mean")),
    ("prod", _reduction("product")),
    ("max amax", _reduction("max")),
    ("min amin", _reduction("min")),
    ("logsumexp", _reduction("log-sum")),
    ("norm", _norm),
    ("normalize", _to_unit_length),
    ("softmax", _softmax(operations.softmax)),
    ("log_softmax", _softmax(operations.log_softmax)),
    ("layer_norm", _layer_norm),
    ("rms_norm", _rms_norm),
    ("group_norm", _group_norm),
    ("relu", _alone(Chain.relu)),
    ("relu6", _alone(lambda chain: chain.clip(0, 6))),
    (
        "leaky_relu",
        lambda chain, negative_slope=0.01, inplace=False: operations.rectify(chain, negative_slope),
    ),
    ("prelu", _prelu),
    ("elu", lambda chain, alpha=1, inplace=False: operations.elu(chain, alpha)),
    ("celu", lambda chain, alpha=1, inplace=False: operations.elu(chain, 1, alpha, alpha)),
    (
        "selu",
        _alone(lambda chain: operations.elu(chain, 1.6732632423543772, 1, 1.0507009873554805)),
    ),
    (
        "gelu",
        lambda chain, approximate="none": chain.activate(
            {"none": "gelu", "tanh": "gelu-tanh"}[approximate]
        ),
    ),
    ("softplus", _softplus),
    ("logsigmoid", _log_sigmoid),
    ("hardsigmoid", _alone(operations.hard_sigmoid)),
    ("hardswish", _alone(operations.hard_swish)),
    ("mish", _alone(operations.mish)),
    ("softsign", operations.softsign),
    ("hardtanh", lambda chain, min_val=-1, max_val=1, inplace=False: chain.clip(min_val, max_val)),
    ("sign sgn", lambda chain: chain.sign()),
    ("gt greater", _comparison(">")),
    ("ge greater_equal", _comparison(">=")),
    ("lt less", _comparison("<")),
    ("le less_equal", _comparison("<=")),
    ("clamp clip", _clamp),
    ("clamp_min", lambda chain, min: _clamp(chain, min=min)),
    ("clamp_max", lambda chain, max: _clamp(chain, max=max)),
) | {
    torch.where: lambda chain, input, other: chain.choose(numbers(input), numbers(other)),
    # torch.batch_norm takes its arguments in another order.
    functional.batch_norm: batch_norm,
    functional.dropout: _dropout,
    functional.dropout1d: _dropout,
    functional.dropout2d: _dropout,
    functional.alpha_dropout: _dropout,
}

# For calls in which only the second argument does.
REVERSED_STEPS = _table(
    *_EITHER_SIDE,
    ("sub subtract", lambda chain, other: chain.subtract_from(numbers(other))),
    ("div divide truediv true_divide", _over),
    ("matmul mm", lambda chain, other: chain.matmul(numbers(other), on_right=False)),
    in_place=False,
)

LINEAR = frozenset(spellings("linear"))
MATMUL = frozenset(spellings("matmul mm"))
# These keep the values and their order. Any of them may give a view of its argument.
RESHAPES = frozenset(
    spellings(
        "reshape view flatten unflatten squeeze unsqueeze contiguous clone detach float double"
    )
)
# These only pick and order values, so they can run on the values' numbers.
MOVES = frozenset(
    spellings("getitem cat concat concatenate stack hstack split chunk unbind narrow select", False)
    + spellings(
        "index_select gather permute transpose t movedim swapaxes expand repeat tile", False
    )
    + spellings("repeat_interleave flip roll pad", False)
)
LABELS = frozenset(spellings("argmax argmin", False))
