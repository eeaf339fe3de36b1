"""A network's nodes and curves in torch. No other file evaluates them there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from ouroboros.graph.curve import Curve
from ouroboros.graph.curves import CURVES
from ouroboros.graph.dense import Layer, Span
from ouroboros.graph.network import Network
from ouroboros.graph.sparse import Pair, Sparse

LINEAR, RELU, TANH = (CURVES[name]() for name in ("linear", "relu", "tanh"))

_FUNCTIONS: dict[type[Curve], Callable[..., Tensor]] = {
    CURVES["linear"]: lambda sums: sums,
    CURVES["relu"]: torch.relu,
    CURVES["leaky-relu"]: functional.leaky_relu,
    CURVES["clip"]: torch.clamp,
    CURVES["sigmoid"]: torch.sigmoid,
    CURVES["tanh"]: torch.tanh,
    CURVES["elu"]: functional.elu,
    CURVES["gelu"]: functional.gelu,
    CURVES["gelu-tanh"]: partial(functional.gelu, approximate="tanh"),
    CURVES["silu"]: functional.silu,
    CURVES["softplus"]: functional.softplus,
    CURVES["exp"]: lambda sums, top: sums.clamp(max=top).exp(),
    CURVES["log"]: torch.log,
    CURVES["power"]: torch.pow,
}
_PAIRS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "product": torch.mul,
    "max": torch.maximum,
    "log-sum": torch.logaddexp,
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
        return torch.cat([_stretch(values, first, n) for first, n in self.sources], dim=1)

    def sums(self, read: Tensor) -> Tensor:
        return torch.addmm(self.bias, read, self.weight.T)


@dataclass(frozen=True, eq=False)
class Fixed:
    """Any other node. It reads one stretch of the values."""

    span: Span
    sums: Callable[[Tensor], Tensor]
    curve: Curve

    def read(self, values: Sequence[Tensor]) -> Tensor:
        return _stretch(values, *self.span)


Node: TypeAlias = Dense | Fixed


def _stretch(values: Sequence[Tensor], first: int, count: int) -> Tensor:
    parts = []
    for each in values:
        if first < each.shape[1] and first + count > 0:
            parts.append(each[:, max(first, 0) : first + count])
        first -= each.shape[1]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def nodes_of(network: Network) -> list[Node]:
    return list(map(_node, network.nodes))


def _node(node: Layer) -> Node:
    weight, bias = torch.tensor(node.weight), torch.tensor(node.bias)
    if not isinstance(node, Sparse):
        return Dense(weight, bias, node.curve, node.sources)
    first = int(node.columns.min())
    columns = torch.tensor(node.columns - first)
    span = first, int(columns.max()) + 1
    if isinstance(node, Pair):
        a, b, of = columns[:, 0], columns[:, 1], _PAIRS[node.op]
        return Fixed(span, lambda x: of(x.index_select(1, a), x.index_select(1, b)), node.curve)
    rows = torch.arange(len(bias)).repeat_interleave(columns.shape[1])
    places, shape = torch.stack([rows, columns.flatten()]), (len(bias), span[1])
    matrix = torch.sparse_coo_tensor(places, weight.flatten(), shape, check_invariants=False)
    matrix = matrix.coalesce()
    return Fixed(span, lambda x: torch.sparse.mm(matrix, x.T).T + bias, node.curve)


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
