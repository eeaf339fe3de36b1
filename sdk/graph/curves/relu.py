"""max(z, 0)"""

from ouroboros.graph.curve import Bent, Curve, OnnxNode


class Relu(Bent):
    keeps_order = True
    onnx = OnnxNode("Relu")
    torch = "ReLU", "relu"
    leak = 0.0


CURVE: type[Curve] = Relu
