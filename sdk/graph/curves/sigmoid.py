"""1 / (1 + e^-z)"""

from ouroboros.graph.curve import Curve, Logistic, OnnxNode


class Sigmoid(Logistic):
    keeps_order = True
    onnx = OnnxNode("Sigmoid")
    torch = "Sigmoid", "sigmoid"
    scale = 1
    limits = 0.0, 1.0


CURVE: type[Curve] = Sigmoid
