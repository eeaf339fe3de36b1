"""z^p, where p is -1, -1/2, 1/2, or a whole number from 2 to 8."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.curve import Curve, OnnxNode, Smooth


class Power(Smooth):
    parameter_count = 1
    error, error_is_of_sum = 2.0**-60, False
    EXPONENTS = -1, -0.5, 0.5, *range(2, 9)

    def __init__(self, p: float) -> None:
        if p not in self.EXPONENTS:
            raise InputError(f"there is no curve for the power {p:g}")
        super().__init__(p)
        self.limits = -np.inf if p % 2 == 1 else 0.0, np.inf
        self.turn = 0.0 if p > 1 or p == -1 else -np.inf

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(np.asarray(sums, np.float64) ** self.parameters[0])

    def in_decimals(self, z: Decimal) -> Decimal:
        return z ** Decimal(self.parameters[0])

    def steepness_over(self, low: Floats, high: Floats) -> Floats:
        p = self.parameters[0]
        steepest = np.maximum(-low, high) if p > 1 else np.abs(np.clip(0, low, high))
        return np.asarray(abs(p) * steepest ** (p - 1))

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        return [OnnxNode("Pow", constants={"exponent": self.parameters[0]})]


CURVE: type[Curve] = Power
