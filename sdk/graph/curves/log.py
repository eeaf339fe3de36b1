"""The natural logarithm."""

from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.curve import Curve, OnnxNode, Smooth


class Log(Smooth):
    onnx = OnnxNode("Log")
    error_is_of_sum = False

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(np.log(sums))

    def in_decimals(self, z: Decimal) -> Decimal:
        return z.ln()

    def steepness_over(self, low: Floats, high: Floats) -> Floats:
        return np.asarray(1 / np.maximum(low, 0))


CURVE: type[Curve] = Log
