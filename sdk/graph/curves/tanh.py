"""2 sigmoid(2 z) - 1"""

from ouroboros.graph.curve import Curve, Logistic, OnnxNode


class Tanh(Logistic):
    keeps_order = True
    onnx = OnnxNode("Tanh")
    torch = "Tanh", "tanh"
    scale = 2
    limits = -1.0, 1.0


CURVE: type[Curve] = Tanh
