"""Monotonicity or sensitivity by the signs of the weights alone: exact, with tolerance 0."""

from dataclasses import replace

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.bundles.writing import BY_SIGNS, BY_SIGNS_ON_TREE, LEAF, Proof, joined
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork, graph_of
from ouroboros.graph.network import forward
from ouroboros.graph.sparse import Pair
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify import _bounds
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.outcome import Budget
from ouroboros.verify.problem import Problem
from ouroboros.verify.tree import Boxes, Tree

_MOST_BOXES = 2**11
_MOST_WEIGHTS = 2**21  # Over all boxes.


def holds_by_signs(
    network: AnyNetwork, specs: SpecSet, spec: Spec, constant: Flags | None = None
) -> bool:
    """Whether no path of weights leads from an input that moves to the output the wrong way, but
    for paths through neurons that are `constant`."""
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
    firsts = np.cumsum([0, *(len(node.bias) for node in graph.nodes)])
    relus = [node.activation == "relu" and node.deviation is None for node in graph.nodes]
    is_relu = np.repeat([False, *relus], [each_box.shape[-1], *np.diff(firsts)])

    def step(k: int, node: Layer, read: Flags) -> Flags:
        own = _moves(node, read, is_relu)
        return own if constant is None else own & ~constant[firsts[k] : firsts[k + 1]]

    return not any(forward(graph, each, step)[wrong].any() for each in each_box)


def prove_by_signs(problem: Problem, spec: Spec, budget: Budget) -> Proof | None:
    if holds_by_signs(problem.network, problem.specs, spec):
        return Proof(BY_SIGNS)
    trees = []
    for box in spec.when:
        if not (tree := _tree_of_dead_neurons(problem, spec.but(when=(box,)), budget)):
            return None
        trees.append(replace(tree, method=BY_SIGNS_ON_TREE))
    return joined(trees)


def _tree_of_dead_neurons(problem: Problem, spec: Spec, budget: Budget) -> Proof | None:
    """Splits the one box until a neuron of each wrong path is constant over all of its leaves."""

    def values_on(low: Floats, high: Floats) -> Floats:
        return _bounds.constant_values(problem.inner_bounds, *problem.axes.seen(low, high))

    def suffice(constant: Flags) -> bool:
        return holds_by_signs(problem.network, problem.specs, spec, constant)

    root = boxes = Boxes.roots(*enclose(problem.specs, spec.when))
    tree, values = Tree(1, problem.integer, problem.axes), values_on(root.low, root.low)[0]
    hopeful = closed = ~np.isnan(values)  # At the points so far, and on the leaves so far.
    while True:
        hopeful = hopeful & (values_on(boxes.high, boxes.high) == values).all(axis=0)
        if not suffice(hopeful):
            return None
        same = values_on(boxes.low, boxes.high) == values
        if suffice(closed & same.all(axis=0)):
            return tree.proofs(root.node, others=LEAF)[0]
        axis = problem.choose_axes(boxes, 0 * boxes.low, root.high - root.low, problem.integer)
        going = (hopeful & ~same).any(axis=1) & (axis >= 0)
        closed = closed & same[~going].all(axis=0)
        is_long = tree.size > min(_MOST_BOXES, _MOST_WEIGHTS // problem.weights)
        if is_long or not going.any() or budget.spent(tree.size):
            return None
        boxes = tree.split(replace(boxes, axis=axis)[going])


def _moves(node: Layer, read: Flags, is_relu: Flags) -> Flags:
    """Whether each value may rise, and whether it may fall. `is_relu` is for all values."""
    keeps_order = node.curve.keeps_order and node.op != "log-sum"
    if isinstance(node, Pair):
        own: Flags = np.logical_or(*node.operands(read))
        keeps_order &= node.op != "product" or bool(
            node.deviation is None and is_relu[node.columns].all()
        )
    else:
        own = node.times(node.weight > 0, read) | node.times(node.weight < 0, read[::-1])
    return own if keeps_order else own | own[::-1]
