"""z, or slope * z below 0."""

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.curve import Bent, Curve, OnnxNode


class LeakyRelu(Bent):
    parameter_count = 1
    keeps_order = True
    roundings = 1
    onnx = OnnxNode("LeakyRelu", {"alpha": 0.01})

    def __init__(self, slope: float) -> None:
        if not 2**-20 <= slope <= 1:
            raise InputError(f"the slope of a leaky ReLU must be from 2^-20 to 1, not {slope:g}")
        super().__init__(slope)
        self.leak = slope

    def differs_by(self, given: Floats) -> tuple[float, float]:
        return float(abs(given[0] / self.leak - 1)), 0


CURVE: type[Curve] = LeakyRelu
