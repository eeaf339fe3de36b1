"""When two steps of a source become one, and how a matrix is stored.

- Float32 weights keep their bits, and two matrices in a row stay two layers. A constant that is
  added to the input first becomes the centre. ReLU, clip, min and max in a row become one clip.
- The sum of two branches is one layer that reads both.
- A convolution, or a matrix on several rows, is a dense node for each position if there are few,
  and otherwise sparse. So is a matrix of 8,192 weights or more that is nearly all zeros.
- Other scaling and shifting is folded into the matrix before or after it, in float64, and rounded
  once. A step stays a layer of its own if its constants would cancel to less than 1/256 of their
  size (against the new bias plus the row's absolute weights), or if a factor is above 2^32. So
  relu(x) + 1e8 - 1e8 still loses x.
- Batch norm between weights of -1, 0 and 1 and a sign negates some rows, and gives a new bias.
"""

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.errors import InputError
from ouroboros.formats.building import PADDING
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.source import Step

# Constants are not folded together if they exceed what is left of them by this factor: they
# absorb low bits in the source, and the folded layer would not.
MAX_CANCELLATION = 256
# Nor are factors above this size: the source may overflow or underflow between the two steps.
MAX_FACTOR = 2.0**32
_FLOAT32 = np.finfo(np.float32)
_LARGE, _FEW = 1 << 13, 16  # A large matrix is sparse if no row has more than one in so many.


def folded(first: Step, second: Step) -> Step | None:
    """Both steps as one, or None where that would hide more than a rounding of each number."""
    if first.weight.ndim == second.weight.ndim == 2 or second.columns is not None:
        return None
    if first.bias is None and second.weight.ndim == 1 and (second.weight == 1).all():
        return Step(first.weight, second.bias, columns=first.columns)
    if max(np.abs(first.weight).max(), np.abs(second.weight).max()) > MAX_FACTOR:
        return None
    weight = first.weight * (second.weight[:, None] if first.weight.ndim == 2 else second.weight)
    if first.bias is None:
        return Step(weight, second.bias, columns=first.columns)
    bias = second.times(second.weight, first.bias) + second.offset
    before = second.times(np.abs(second.weight), np.abs(first.bias)) + np.abs(second.offset)
    after = np.abs(bias) + np.abs(weight).reshape(len(weight), -1).sum(axis=1)
    if (before > MAX_CANCELLATION * after).any() or before.max() > _FLOAT32.max:
        return None
    return Step(weight, bias, columns=first.columns)


def ternary(step: Step) -> Step:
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


def finite(values: ArrayLike) -> Floats:
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        array = np.asarray(values, dtype=np.float64)
    if not (np.abs(array) <= _FLOAT32.max).all():
        raise InputError("its weights hold a NaN, an infinity or a number beyond float32")
    return array


def sparse_form(matrix: Floats, only_if_too_wide: bool) -> tuple[Indices, Floats] | None:
    """The columns and weights of each row, filled up with PADDING; or None if it is to stay
    dense."""
    too_wide = max(matrix.shape) > MAX_WIDTH
    if not too_wide and (only_if_too_wide or matrix.size < _LARGE):
        return None
    is_weight = matrix != 0
    counts = is_weight.sum(axis=1, dtype=np.int32)
    longest = max(int(counts.max()), 1)
    if longest * _FEW > matrix.shape[1] and not too_wide:
        return None
    if longest > MAX_WIDTH or longest * len(matrix) > MAX_WIDTH**2:
        raise InputError(
            f"weights of shape {matrix.shape} are wider than the limit of {MAX_WIDTH}, and too few "
            "of them are 0"
        )
    rows, picks = _places(is_weight)
    columns, weights = np.full((len(matrix), longest), PADDING), np.zeros((len(matrix), longest))
    filled = np.arange(longest) < counts[:, None]
    columns[filled], weights[filled] = picks, finite(matrix[rows, picks])
    return columns, weights


def _places(flags: Flags) -> tuple[Indices, Indices]:
    """As np.nonzero, but many times faster, since it goes through memory in order."""
    if flags.flags.c_contiguous:
        return np.divmod(np.flatnonzero(flags), flags.shape[1])
    columns, rows = np.divmod(np.flatnonzero(flags.T), len(flags))
    order = rows.argsort(kind="stable")
    return rows[order], columns[order]
