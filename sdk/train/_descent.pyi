from collections.abc import Sequence

from ouroboros.arrays import Float32s, Indices

class Model:
    def __init__(
        self,
        curves: Sequence[tuple[int, int, int, int]],
        widths: Sequence[int],
        smooth: bool,
        loss: int,
        places: Float32s,
        targets: Float32s,
    ) -> None: ...
    def outputs(self, parameters: Float32s, picks: Indices) -> Float32s: ...
    def descend(
        self, state: Float32s, forces: Float32s, picks: Indices, rates: Sequence[float], done: int
    ) -> None: ...
