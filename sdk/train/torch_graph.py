"""A network's nodes and curves in torch. No other file evaluates them there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ouroboros.graph.curve import Curve
from ouroboros.graph.curves import CURVES
from ouroboros.graph.dense import Layer, Span
from ouroboros.graph.network import Network

LINEAR, RELU, TANH = (CURVES[name]() for name in ("linear", "relu", "tanh"))

_FUNCTIONS: dict[type[Curve], Callable[..., Tensor]] = {
    CURVES["linear"]: lambda sums: sums,
    CURVES["relu"]: torch.relu,
    CURVES["leaky-relu"]: functional.leaky_relu,
    CURVES["clip"]: torch.clamp,
    CURVES["sigmoid"]: torch.sigmoid,
    CURVES["tanh"]: torch.tanh,
}
_STEP = 1e-4  # Of a difference quotient, as a share of the sum.


def curved(curve: Curve, sums: Tensor) -> Tensor:
    """A curve that is not listed above goes through numpy, which is slower."""
    if function := _FUNCTIONS.get(type(curve)):
        return function(sums, *curve.parameters)
    at = sums.detach().cpu().double().numpy()
    step = _STEP * (abs(at) + _STEP)
    slope = (curve(at + step) - curve(at - step)) / (2 * step)
    return sums.new_tensor(curve(at)) + sums.new_tensor(slope) * (sums - sums.detach())


def is_linear(curve: Curve) -> bool:
    return type(curve) is type(LINEAR)


@dataclass(frozen=True, eq=False)
class Dense:
    """The one kind of node whose weights a repair changes, and that the bound loss can bound."""

    weight: Tensor
    bias: Tensor
    curve: Curve = LINEAR
    sources: Sequence[Span] = ()

    def read(self, values: Sequence[Tensor]) -> Tensor:
        """`values` has the inputs, and the outputs of each node so far."""
        if not self.sources:
            return values[-1]
        every = torch.cat(list(values), dim=1)
        return torch.cat([every[:, first : first + n] for first, n in self.sources], dim=1)

    def sums(self, read: Tensor) -> Tensor:
        return torch.addmm(self.bias, read, self.weight.T)


Node = Dense  # Any kind of node has `curve`, `read` and `sums`.


def nodes_of(network: Network) -> list[Node]:
    return list(map(_node, network.nodes))


def _node(node: Layer) -> Node:
    return Dense(torch.tensor(node.weight), torch.tensor(node.bias), node.curve, node.sources)


def run(
    nodes: Sequence[Node],
    inputs: Tensor,
    on_sums: Callable[[int, Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """From (rows, inputs), less the centre, to (rows, outputs). `on_sums(k, read, sums)` gives the
    outputs of node k, in the place of its curve."""
    values = [inputs]
    for k, node in enumerate(nodes):
        sums = node.sums(read := node.read(values))
        values.append(on_sums(k, read, sums) if on_sums else curved(node.curve, sums))
    return values[-1]
