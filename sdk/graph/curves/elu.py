"""z, or alpha (e^z - 1) below 0."""

from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.curve import Curve, OnnxNode, Smooth


class Elu(Smooth):
    parameter_count = 1
    onnx = OnnxNode("Elu", {"alpha": 1.0})

    def __init__(self, alpha: float) -> None:
        if not 2**-20 <= alpha <= 4:
            raise InputError(f"the alpha of an ELU must be from 2^-20 to 4, not {alpha:g}")
        super().__init__(alpha)
        self.steepness = max(alpha, 1)

    def __call__(self, sums: Floats) -> Floats:
        return np.where(sums < 0, self.parameters[0] * np.expm1(np.minimum(sums, 0)), sums)

    def in_decimals(self, z: Decimal) -> Decimal:
        return z if z > 0 else Decimal(self.parameters[0]) * (z.exp() - 1)

    def differs_by(self, given: Floats) -> tuple[float, float]:
        return 0, float(abs(given[0] - self.parameters[0]))


CURVE: type[Curve] = Elu
