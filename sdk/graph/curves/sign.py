"""-1 or 1, and at zero the value of its parameter. Only a binary network has it."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.curve import Curve, OnnxNode


class Sign(Curve):
    parameter_count = 1
    keeps_order = True
    foreign_error = 0.0
    limits = -1.0, 1.0
    bends = (0.0,)
    steepness = math.inf

    def __init__(self, at_zero: float) -> None:
        if at_zero not in (-1, 0, 1):
            raise InputError(f"the value of a sign at zero must be -1, 0 or 1, not {at_zero:g}")
        super().__init__(at_zero)

    def __call__(self, sums: Floats) -> Floats:
        return np.where(sums == 0, self.parameters[0], np.sign(sums))

    def exact(self, z: Fraction, digits: int) -> Fraction:
        return Fraction((z > 0) - (z < 0) or self.parameters[0])

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        """ONNX has 0 at zero."""
        again = [OnnxNode("Add", constants={"half": self.parameters[0] / 2}), OnnxNode("Sign")]
        return [OnnxNode("Sign"), *again * bool(self.parameters[0])]


CURVE: type[Curve] = Sign
