"""What each supported torch function does to the values that flow through the network."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from ouroboros.errors import InputError
from ouroboros.formats.chain import Chain
from ouroboros.graph.curves import CURVES

# Takes the chain, and then the function's other arguments under torch's own names.
Step = Callable[..., None]


def numbers(value: Any) -> ArrayLike:
    if isinstance(value, torch.Tensor) and not value.is_complex():
        return value.detach().double().numpy()
    if isinstance(value, int | float):
        return value
    raise InputError(f"it needs real numbers, not a {type(value).__name__}")


def _linear(chain: Chain, weight: Any, bias: Any = None) -> None:
    chain.dense(numbers(weight), None if bias is None else numbers(bias))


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


def _relu(chain: Chain, inplace: bool = False) -> None:
    chain.relu()


def _relu6(chain: Chain, inplace: bool = False) -> None:
    chain.clip(0, 6)


def _leaky_relu(chain: Chain, negative_slope: float = 0.01, inplace: bool = False) -> None:
    chain.leaky_relu(negative_slope)


def _prelu(chain: Chain, weight: Any) -> None:
    chain.leaky_relu(chain.scalar(numbers(weight)))


def _hardtanh(chain: Chain, min_val: float = -1, max_val: float = 1, inplace: bool = False) -> None:
    chain.clip(min_val, max_val)


def _clamp(chain: Chain, min: Any = None, max: Any = None) -> None:
    chain.clip(
        -math.inf if min is None else chain.scalar(numbers(min)),
        math.inf if max is None else chain.scalar(numbers(max)),
    )


def _with_constant(step: Callable[[Chain, ArrayLike], None]) -> Step:
    return lambda chain, other: step(chain, numbers(other))


def _curve(name: str) -> Step:
    return lambda chain, inplace=False: chain.activate(name)


def _comparison(op: str) -> Step:
    return lambda chain, other: chain.compare(op, numbers(other))


def _spellings(*names: str, in_place: bool = True) -> list[object]:
    """A traced graph has a method as its name, and a function as itself."""
    owners = (torch, functional, operator)
    names = (*names, *(f"{name}_" for name in names if in_place))
    return [*names, *(getattr(o, name) for o in owners for name in names if hasattr(o, name))]


def _table(*rows: tuple[str, Step], in_place: bool = True) -> dict[object, Step]:
    return {
        each: step for names, step in rows for each in _spellings(*names.split(), in_place=in_place)
    }


_EITHER_SIDE: list[tuple[str, Step]] = [
    ("add", _with_constant(Chain.add)),
    ("mul multiply", _with_constant(Chain.multiply)),
    ("maximum", lambda chain, other: _clamp(chain, min=other)),
    ("minimum", lambda chain, other: _clamp(chain, max=other)),
]

# For calls whose first argument is the one that flows.
STEPS: dict[object, Step] = _table(
    *((kind.torch[1], _curve(name)) for name, kind in CURVES.items() if kind.torch),
    *_EITHER_SIDE,
    ("sub subtract", _with_constant(Chain.subtract)),
    ("div divide truediv true_divide", _with_constant(Chain.divide)),
    ("neg", lambda chain: chain.multiply(-1)),
    ("matmul mm", lambda chain, other: chain.matmul(numbers(other), on_right=True)),
    ("linear", _linear),
    ("relu", _relu),
    ("relu6", _relu6),
    ("leaky_relu", _leaky_relu),
    ("prelu", _prelu),
    ("hardtanh", _hardtanh),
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

# For calls whose second argument is.
REVERSED_STEPS = _table(
    *_EITHER_SIDE, ("sub subtract", _with_constant(Chain.subtract_from)), in_place=False
)

LINEAR = frozenset(_spellings("linear"))
MATMUL = frozenset(_spellings("matmul", "mm"))
# These keep the values and their order.
RESHAPES = frozenset(
    _spellings("reshape", "view", "flatten", "unflatten", "squeeze", "unsqueeze")
    + _spellings("contiguous", "clone", "detach", "float", "double")
)
