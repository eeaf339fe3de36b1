"""Operations that take several nodes. Each changes the chain that it is given, and uses up any
other.

The rounding terms of its nodes must also cover the way in which a runtime computes it. With u =
2^-24:

- a / b is a times b^-1, and the product has room for one more rounding.
- softmax(z) is exp(min(z - L, 0)), where L is the logarithm of the sum of the e^z, taken in pairs.
  L deviates by (n + 80) u, for the source's sum and exponentials.
- A layer norm is the centred values times (their mean square + epsilon)^-1/2. The variance has
  centred values of its own. Those and their mean square each get 2n + 8 more roundings.
- A slope for each unit is relu(z) - slope * relu(-z), which that sum's term covers.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Indices
from ouroboros.errors import InputError
from ouroboros.formats.chain import Chain
from ouroboros.formats.folding import finite
from ouroboros.graph.curves.exp import Exp
from ouroboros.graph.curves.power import Power
from ouroboros.graph.sparse import MAX_SPARSE_WIDTH, LogSum, Max, Pair, Product

Operand: TypeAlias = Chain | ArrayLike
Axes: TypeAlias = Sequence[int]

_MOST_SORTED = 16


def add(chain: Chain, other: Operand, sign: int = 1) -> None:
    if isinstance(other, Chain):
        return chain.join(other, sign)
    chain.add(sign * finite(other))


def multiply(chain: Chain, other: Operand) -> None:
    if not isinstance(other, Chain):
        return chain.multiply(other)
    if np.array_equal(chain.numbers(), other.numbers()):
        return power(chain, 2)
    chain.pair(Product, other)


def divide(chain: Chain, other: Operand) -> None:
    if not isinstance(other, Chain):
        return chain.divide(other)
    power(other, -1)
    chain.pair(Product, other)


def exponential(chain: Chain) -> None:
    chain.activate("exp", Exp.NO_TOP)


def power(chain: Chain, exponent: Operand) -> None:
    if isinstance(exponent, Chain) or np.ptp(given := finite(exponent)) != 0:
        raise InputError("its exponent must be one constant, the same for all values")
    chain.multiply(np.ones(given.shape))
    if (p := float(given.flat[0])) in Power.EXPONENTS:
        chain.activate("power", p)
    elif p == 0:
        chain.multiply(0)
        chain.add(1)
    elif -p in Power.EXPONENTS and p != 1:
        chain.activate("power", -p)
        chain.activate("power", -1)
    elif p != 1:
        chain.activate("log")
        chain.multiply(p)
        exponential(chain)


def rectify(chain: Chain, slopes: ArrayLike) -> None:
    """z, or a slope times z below 0. Each value may have its own, of any size."""
    given = finite(slopes)
    chain.multiply(np.ones(given.shape))
    if np.ptp(given) == 0 and (given.flat[0] == 0 or 2**-20 <= given.flat[0] <= 1):
        slope = float(given.flat[0])
        return chain.activate("leaky-relu", slope) if slope else chain.relu()
    numbers = chain.numbers()
    chain.combine(np.stack([numbers, numbers], axis=-1)[..., None], [[1], [-1]])
    chain.relu()
    chain.combine(chain.numbers(), np.stack(np.broadcast_arrays(1, -given), axis=-1))


def clip(chain: Chain, low: Operand, high: Operand) -> None:
    """Values that have the same ends go through one node."""
    if isinstance(low, Chain) or isinstance(high, Chain):
        maximum(chain, low)
        return minimum(chain, high)
    ends = np.stack(np.broadcast_arrays(low, high), axis=-1).astype(np.float64)
    chain.multiply(np.ones(ends.shape[:-1]))
    if (ends == ends.reshape(-1, 2)[0]).all():
        return chain.clip(*ends.reshape(-1, 2)[0].tolist())
    numbers = chain.numbers().reshape(chain.rows, -1)
    each = np.broadcast_to(ends, (*chain.shape, 2)).reshape(chain.rows, -1, 2)
    if (each != each[0]).any():
        raise InputError(f"its constant differs between the {chain.rows} rows of the batch")
    kinds, kind_of = np.unique(each[0], axis=0, return_inverse=True)
    for k, kind in enumerate(kinds.tolist()):
        part = chain.of(numbers[:, kind_of.ravel() == k])
        part.clip(*kind)
        numbers[:, kind_of.ravel() == k] = part.numbers()
    chain.become(chain.of(numbers.reshape(chain.shape)))


def maximum(chain: Chain, other: Operand) -> None:
    if isinstance(other, Chain):
        return chain.pair(Max, other)
    clip(chain, other, math.inf)


def minimum(chain: Chain, other: Operand) -> None:
    if not isinstance(other, Chain):
        return clip(chain, -math.inf, other)
    chain.multiply(-1)
    other.multiply(-1)
    chain.pair(Max, other)
    chain.multiply(-1)


def _along(chain: Chain, axes: Axes) -> Indices:
    """Its numbers, with those axes moved into one more at the end, and 1 long in their place."""
    own = sorted({range(len(chain.shape))[axis] for axis in axes})
    kept = [1 if axis in own else size for axis, size in enumerate(chain.shape)]
    return np.moveaxis(chain.numbers(), own, range(-len(own), 0)).reshape(*kept, -1)


def _pairwise(chain: Chain, numbers: Indices, kind: type[Pair]) -> None:
    """It becomes that function of all the values along the last axis."""
    while half := numbers.shape[-1] // 2:
        joined = chain.of(numbers[..., 0 : 2 * half : 2])
        joined.pair(kind, chain.of(numbers[..., 1 : 2 * half : 2]))
        numbers = np.concatenate([joined.numbers(), numbers[..., 2 * half :]], axis=-1)
    chain.become(chain.of(numbers[..., 0]))


def largest(chain: Chain, numbers: Indices) -> None:
    _pairwise(chain, numbers, Max)


def reduce(chain: Chain, how: str, axes: Axes, keep: bool = True) -> None:
    """`how` is sum, mean, max, min, product or log-sum."""
    if how == "min":
        chain.multiply(-1)
    numbers = _along(chain, axes)
    if how == "product" and numbers.shape[-1] > 2:
        raise InputError(
            "a product of more than two numbers may overflow in one runtime's order and not in "
            "another's. Multiply two at a time"
        )
    if how in ("sum", "mean"):
        chain.combine(numbers, 1)
        chain.divide(numbers.shape[-1] if how == "mean" else 1)
    else:
        _pairwise(chain, numbers, {"product": Product, "log-sum": LogSum}.get(how, Max))
    if how == "min":
        chain.multiply(-1)
    if how == "log-sum":  # A runtime adds the exponentials up in one sum, and takes its logarithm.
        chain.doubt(0, (numbers.shape[-1] + 80) * 2.0**-24)
    if not keep:
        chain.rearrange(lambda own: own.squeeze(tuple(axes)))


def length(chain: Chain, p: float, axes: Axes, keep: bool = True) -> None:
    if p not in (1, 2):
        raise InputError(f"only the norms 1 and 2 are supported, not {p}")
    rectify(chain, -1) if p == 1 else power(chain, 2)
    reduce(chain, "sum", axes, keep)
    power(chain, 1 / p)


def log_softmax(chain: Chain, axes: Axes) -> None:
    total = chain.branch()
    reduce(total, "log-sum", axes)
    chain.join(total, -1)


def softmax(chain: Chain, axes: Axes) -> None:
    log_softmax(chain, axes)
    chain.activate("exp", 0)


def normalise(chain: Chain, axes: Axes, eps: float, centred: bool = True) -> None:
    """To a mean of 0 and a variance of 1; or, if it is not `centred`, to a mean square of 1."""
    spread, count = chain.branch(), math.prod(chain.shape[axis] for axis in axes)
    if centred:
        mean = chain.branch()
        reduce(mean, "mean", axes)
        # A runtime may take each value from a mean that is still being added up.
        spread.join(mean.branch(), -1)
        spread.doubt(2 * count + 8, 0)
        chain.join(mean, -1)
        chain.doubt(4, 0)
    power(spread, 2)
    reduce(spread, "mean", axes)
    spread.doubt(2 * count + 8, 0)
    spread.add(eps)
    power(spread, -0.5)
    chain.pair(Product, spread)


def matmul(chain: Chain, other: Chain) -> None:
    """Of two tensors that both come from the input."""
    left, right = chain.numbers(), other.numbers()
    if min(left.ndim, right.ndim) < 2 or left.shape[-1] != right.shape[-2]:
        raise InputError(f"it cannot multiply values of the shapes {left.shape} and {right.shape}")
    first, second = np.broadcast_arrays(left[..., None, :], right.swapaxes(-1, -2)[..., None, :, :])
    if first.size > MAX_SPARSE_WIDTH * chain.rows:
        raise InputError(f"it takes more products than the limit of {MAX_SPARSE_WIDTH}")
    chain.become(chain.of(first))
    chain.pair(Product, chain.of(second))
    reduce(chain, "sum", [-1], keep=False)


def sort(chain: Chain, axis: int, descending: bool) -> None:
    """By rounds of exchanges between neighbours."""
    numbers = np.moveaxis(chain.numbers(), axis, -1).copy()
    if (count := numbers.shape[-1]) > _MOST_SORTED:
        raise InputError(f"it sorts {count} values, and the limit is {_MOST_SORTED}")
    for turn in range(count):
        starts = np.arange(turn % 2, count - 1, 2)
        pairs = numbers[..., starts], numbers[..., starts + 1]
        for offset, pick in enumerate((minimum, maximum) if len(starts) else ()):
            picked = chain.of(pairs[0])
            pick(picked, chain.of(pairs[1]))
            numbers[..., starts + offset] = picked.numbers()
    chain.become(chain.of(np.moveaxis(numbers[..., :: -1 if descending else 1], -1, axis)))


def hard_sigmoid(chain: Chain, slope: float = 1 / 6, middle: float = 0.5) -> None:
    chain.multiply(slope)
    chain.add(middle)
    chain.doubt(2, 0)
    chain.clip(0, 1)


def hard_swish(chain: Chain) -> None:
    gate = chain.branch()
    hard_sigmoid(gate)
    chain.pair(Product, gate)


def mish(chain: Chain) -> None:
    gate = chain.branch()
    gate.activate("softplus")
    gate.activate("tanh")
    chain.pair(Product, gate)


def softplus(chain: Chain, beta: float = 1, threshold: float = 20) -> None:
    """Above the threshold, the source's is the identity."""
    if not threshold >= 10:
        raise InputError("its threshold must be at least 10")
    chain.multiply(beta)
    chain.activate("softplus", off_by=1.01 * math.exp(-threshold))
    chain.divide(beta)


def softsign(chain: Chain) -> None:
    divisor = chain.branch()
    rectify(divisor, -1)
    divisor.add(1)
    divide(chain, divisor)


def elu(chain: Chain, alpha: float, inner: float = 1, outer: float = 1) -> None:
    """outer * elu(z / inner)"""
    if not inner > 0:
        raise InputError(f"its alpha must be above 0, not {inner}")
    chain.divide(inner)
    chain.activate("elu", alpha) if alpha else chain.relu()
    chain.multiply(outer)
