"""log(1 + e^z)"""

from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.curve import Curve, OnnxNode, Smooth


class Softplus(Smooth):
    onnx = OnnxNode("Softplus")
    limits = 0.0, np.inf
    steepness = 1.0

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(np.logaddexp(sums, 0))

    def in_decimals(self, z: Decimal) -> Decimal:
        return max(z, Decimal(0)) + (1 + (-abs(z)).exp()).ln()


CURVE: type[Curve] = Softplus
