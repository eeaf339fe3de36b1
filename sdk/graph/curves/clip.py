"""z, held between two ends."""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.curve import Bent, Curve, OnnxNode


class Clip(Bent):
    parameter_count = 2
    keeps_order = True

    def __init__(self, low: float, high: float) -> None:
        """An infinite end becomes the largest number, and a subnormal one 0."""
        ends, limits = np.array([low, high]), np.finfo(np.float32)
        low, high = (ends.clip(limits.min, limits.max) * (np.abs(ends) >= limits.tiny)).tolist()
        if not low < high:
            raise InputError(f"a clip needs low < high, not {low:g} and {high:g}")
        super().__init__(low, high)
        self.limits = self.bends = low, high

    def differs_by(self, given: Floats) -> tuple[float, float]:
        return 0, float(np.abs(given - self.parameters).max())

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        return [OnnxNode("Clip", constants={"low": self.limits[0], "high": self.limits[1]})]


CURVE: type[Curve] = Clip
