from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Flags, Floats

_Arrays: TypeAlias = tuple[NDArray[np.uint32], Floats, Floats]

FACTORS: int

def weighted_sum(parts: Sequence[_Arrays], weights: Sequence[float], /) -> _Arrays: ...
def product(first: _Arrays, second: _Arrays, most_pairs: int, negligible: float, /) -> _Arrays: ...
def keeping(given: _Arrays, flags: Flags, /) -> _Arrays: ...

class Plant:
    def __init__(self, nodes: Sequence[tuple[str, list[int], list[float], float]], /) -> None: ...
    def expand(
        self,
        starts: Sequence[_Arrays],
        step: float,
        order: int,
        most: int,
        precision: int,
        fit: Callable[[str, float, float, bool], list[tuple[list[float], float]]],
        /,
    ) -> _Arrays: ...
