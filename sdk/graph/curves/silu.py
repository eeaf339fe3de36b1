"""z sigmoid(z)"""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.curve import Curve, OnnxNode, Smooth, gate


class Silu(Smooth):
    torch = "SiLU", "silu"
    steepness = 1.1
    turn = -1.278464542761074

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(sums * np.exp(-np.logaddexp(-sums, 0)))

    def in_decimals(self, z: Decimal) -> Decimal:
        return z * gate(z)

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        return [OnnxNode("Sigmoid"), OnnxNode("Mul", with_sums=True)]


CURVE: type[Curve] = Silu
