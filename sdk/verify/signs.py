"""Monotonicity by the signs of the weights alone: exact, with tolerance 0."""

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork, graph_of
from ouroboros.graph.network import forward
from ouroboros.specs.form import Order
from ouroboros.specs.spec_set import SpecSet


def holds_by_signs(network: AnyNetwork, specs: SpecSet, order: Order) -> bool:
    """Whether no path of weights leads from a named input to the output with the wrong sign."""
    moves = np.array(
        [[order.directions.get(name) == way for name in specs.inputs] for way in (1, -1)]
    )
    return not forward(graph_of(network), moves, _moves)[1, specs.outputs.index(order.output)]


def _moves(_: int, node: Layer, read: Flags) -> Flags:
    """Whether each value may rise, and whether it may fall."""
    own: Flags = read @ (node.weight > 0).T | read[::-1] @ (node.weight < 0).T
    return own if node.curve.keeps_order else own | own[::-1]
