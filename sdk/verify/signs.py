"""Monotonicity by the signs of the weights alone: exact, with tolerance 0."""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork, graph_of
from ouroboros.graph.network import forward
from ouroboros.graph.sparse import Pair
from ouroboros.specs.form import Order
from ouroboros.specs.ranges import Box
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes, enclose


def holds_by_signs(network: AnyNetwork, specs: SpecSet, order: Order, boxes: Sequence[Box]) -> bool:
    """Whether no path of weights leads from a named input to the output with the wrong sign."""
    moves = np.array(
        [[order.directions.get(name) == way for name in specs.inputs] for way in (1, -1)]
    )
    each_box = moves[None]
    if encoder := network.encoder:
        axes, ends = Axes(specs, encoder), enclose(specs, boxes)
        own = [table.moves(*axes.spans(*ends, k)) for k, table in enumerate(encoder.tables)]
        curves, (up, down) = np.concatenate(own, axis=2), moves[:, encoder.owners]
        each_box = np.unique((curves & up | curves[::-1] & down).swapaxes(0, 1), axis=0)
    graph, output = graph_of(network), specs.outputs.index(order.output)
    return not any(forward(graph, each, _moves)[1, output] for each in each_box)


def _moves(_: int, node: Layer, read: Flags) -> Flags:
    """Whether each value may rise, and whether it may fall."""
    if isinstance(node, Pair):
        own: Flags = np.logical_or(*node.operands(read))
    else:
        own = node.times(node.weight > 0, read) | node.times(node.weight < 0, read[::-1])
    return (
        own if node.curve.keeps_order and node.op not in ("product", "log-sum") else own | own[::-1]
    )
