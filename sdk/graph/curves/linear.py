"""No activation."""

from collections.abc import Sequence

from ouroboros.graph.curve import Bent, Curve, OnnxNode


class Linear(Bent):
    keeps_order = True

    def onnx_nodes(self) -> Sequence[OnnxNode]:
        return []


CURVE: type[Curve] = Linear
