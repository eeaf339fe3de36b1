"""z times the normal distribution at z."""

import math
from collections.abc import Sequence
from decimal import Decimal, getcontext

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.curve import Curve, OnnxNode, Smooth, decimal_pi


class Gelu(Smooth):
    steepness = 1.13
    turn = -0.7517915246935645

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(sums * np.vectorize(math.erfc, [float])(-sums * 0.5**0.5) / 2)

    def in_decimals(self, z: Decimal) -> Decimal:
        if z * z > 5 * getcontext().prec:
            return max(z, Decimal(0))
        total, term, k = z, z, 1
        while total + (term := term * z * z / (k := k + 2)) != total:
            total += term
        return z * (Decimal("0.5") + total * (-z * z / 2).exp() / (2 * decimal_pi()).sqrt())

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        return [
            OnnxNode("Div", constants={"root": 2**0.5}),
            OnnxNode("Erf"),
            OnnxNode("Add", constants={"one": 1}),
            OnnxNode("Mul", with_sums=True),
            OnnxNode("Mul", constants={"half": 0.5}),
        ]


CURVE: type[Curve] = Gelu
