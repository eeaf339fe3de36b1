"""e^min(z, top), where top is 0 or the largest float32."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.curve import Curve, OnnxNode, Smooth


class Exp(Smooth):
    parameter_count = 1
    error, error_is_of_sum = 2.0**-120, False
    NO_TOP = float(np.finfo(np.float32).max)

    def __init__(self, top: float) -> None:
        if top not in (0, self.NO_TOP):
            raise InputError("the top of an exponential must be 0 or the largest float32")
        super().__init__(top)
        self.limits = 0.0, np.inf if top else 1.0

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(sums, self.parameters[0])))

    def in_decimals(self, z: Decimal) -> Decimal:
        return min(z, Decimal(self.parameters[0])).exp()

    def steepness_over(self, low: Floats, high: Floats) -> Floats:
        return self(high)

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        capped = [] if self.parameters[0] else [OnnxNode("Min", constants={"top": 0})]
        return [*capped, OnnxNode("Exp")]


CURVE: type[Curve] = Exp
