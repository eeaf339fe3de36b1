"""Monotonicity or sensitivity by the signs of the weights alone: exact, with tolerance 0."""

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork, graph_of
from ouroboros.graph.network import forward
from ouroboros.graph.sparse import Pair
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes, enclose


def holds_by_signs(network: AnyNetwork, specs: SpecSet, spec: Spec) -> bool:
    """Whether no path of weights leads from an input that moves to the output the wrong way."""
    assert spec.fall
    own = [spec.moves.get(name, (0, 0)) for name in specs.inputs]
    moves = np.array([[most != 0 for _, most in own], [least != 0 for least, _ in own]])
    each_box = moves[None]
    if encoder := network.encoder:
        axes, ends = Axes(specs, encoder), enclose(specs, spec.when)
        steps = [table.moves(*axes.spans(*ends, k)) for k, table in enumerate(encoder.tables)]
        curves, (up, down) = np.concatenate(steps, axis=2), moves[:, encoder.owners]
        varying = np.less(*axes.seen(*ends)) & up & down  # Also to a missing value.
        each_box = np.unique((curves & up | curves[::-1] & down | varying).swapaxes(0, 1), axis=0)
    graph, terms = graph_of(network), spec.fall.terms
    wrong = [int(a > 0) for a in terms.values()], list(map(specs.outputs.index, terms))
    return not any(forward(graph, each, _moves)[wrong].any() for each in each_box)


def _moves(_: int, node: Layer, read: Flags) -> Flags:
    """Whether each value may rise, and whether it may fall."""
    if isinstance(node, Pair):
        own: Flags = np.logical_or(*node.operands(read))
    else:
        own = node.times(node.weight > 0, read) | node.times(node.weight < 0, read[::-1])
    return (
        own if node.curve.keeps_order and node.op not in ("product", "log-sum") else own | own[::-1]
    )
