"""Names for the array types that the package passes around."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Float32s: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Keys: TypeAlias = NDArray[np.uint64]
Flags: TypeAlias = NDArray[np.bool_]
# Weight, bias, activation, parameters, sources, operator and columns.
LayerTuple: TypeAlias = tuple[
    Float32s, Float32s, str, Sequence[float], Sequence[tuple[int, int]], str, Indices
]


def to_float32(values: Floats | Float32s) -> Float32s:
    """Rounds to nearest; what is too large becomes an infinity, without a warning."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
