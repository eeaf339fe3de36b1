"""GELU's approximation: z (1 + tanh(sqrt(2 / pi) (z + 0.044715 z^3))) / 2"""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.curve import Curve, OnnxNode, Smooth, decimal_pi, gate


class GeluTanh(Smooth):
    steepness = 1.13
    turn = -0.7524614220710163

    def __call__(self, sums: Floats) -> Floats:
        near = np.clip(sums, -30, 30)
        inner = (8 / np.pi) ** 0.5 * near * (1 + 0.044715 * near**2)
        return np.asarray(sums * np.exp(-np.logaddexp(-inner, 0)))

    def in_decimals(self, z: Decimal) -> Decimal:
        return z * gate((8 / decimal_pi()).sqrt() * (z + Decimal("0.044715") * z**3))

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        return [
            OnnxNode("Pow", constants={"three": 3}),
            OnnxNode("Mul", constants={"cubic": 0.044715}),
            OnnxNode("Add", with_sums=True),
            OnnxNode("Mul", constants={"scale": (2 / np.pi) ** 0.5}),
            OnnxNode("Tanh"),
            OnnxNode("Add", constants={"one": 1}),
            OnnxNode("Mul", with_sums=True),
            OnnxNode("Mul", constants={"half": 0.5}),
        ]


CURVE: type[Curve] = GeluTanh
