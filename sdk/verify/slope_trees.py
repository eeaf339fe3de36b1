"""Bounds the fall of an output over one box by slope trees: branch and bound over neurons and
inputs, on every thread (native/rates/).

It splits inputs if at most six vary. Otherwise it splits the neuron that loses most, preferring one
whose worse gate has the smaller part of its range; for sensitivity, also the two ends of a move.
After every second split of a neuron, each open range is narrowed under all the splits. It stops at
a point whose true slope is too steep, from which random steps look for a pair that breaks the spec.
A smooth neuron is open everywhere, so wide smooth networks need a far larger margin.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import BY_TREE, LEAF, SLOPE_TREES, Proof, joined
from ouroboros.graph.integers import IntegerNetwork
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.specs.form import Order, Spec, Steadiness
from ouroboros.specs.ranges import Box
from ouroboros.verify import _bounds
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import factors_of
from ouroboros.verify.outcome import Budget, Finding, of_boxes
from ouroboros.verify.problem import Problem
from ouroboros.verify.tree import Boxes, Tree

TOO_STEEP = "somewhere the output is too steep for a proof by slopes"
_BOXES_FOR_ROUNDING = 2**13
_SLICE = 0.05  # Seconds, between looks at the clock and at Ctrl-C.
_MOST_SUSPECTS = 12

Move = tuple[Floats, Floats]  # The least and the most that each centred input changes.


class SlopeTrees:
    """With `exact`, rounding does not count: it keeps the order of a network that never falls."""

    def __init__(
        self, problem: Problem, box: Box, fall: Order | Steadiness, exact: bool = False
    ) -> None:
        self._problem, self._root = problem, Boxes.roots(*enclose(problem.specs, [box]))
        self._factors = factors_of(fall, problem.specs.outputs)
        self._seen = problem.axes.seen(self._root.low, self._root.high)
        self._centred = problem.inner_bounds.centred(*self._seen)
        self._moves = list(self._one_way(fall)) if isinstance(fall, Order) else [self._reach(fall)]
        cap = float_below(fall.most_fall if isinstance(fall, Order) else fall.at_most) * (1 - 1e-9)
        first, rounding = self._bound_rounding(fall, np.inf if exact else cap)
        self._share = (cap - 2 * rounding * (not exact)) / max(len(self._moves), 1)
        self._parts = [Proof(BY_TREE, np.array([SLOPE_TREES], np.int32)), first]
        self._tree: _bounds.SlopeTree | None = None
        self._branches = self._suspects = 0  # The first are those of trees that are closed.
        self.has_failed = not self._share >= 0

    def grow(
        self, branches: int, budget: Budget, look_at: Callable[[Floats], bool] | None = None
    ) -> Proof | None:
        """Goes on up to that many branches in all. A point that is too steep ends the proof, but
        steeper ones are then sought until `look_at` one is true."""
        while not self.has_failed and (self._tree or self._moves):
            if not (tree := self._tree or self._next_tree()):
                break
            if self._branches + tree.branches >= branches or budget.spent(0):
                return None
            tree.grow(branches - self._branches, _SLICE, 1 if budget.survey else budget.threads)
            if suspect := tree.take_suspect():
                self._suspects += 1
                is_last = self._suspects == _MOST_SUSPECTS or bool(self._problem.network.encoder)
                self.has_failed = not look_at or is_last or look_at(np.array(suspect))
            if tree.has_failed:
                self.has_failed |= not (self._suspects and tree.is_open)
            elif not tree.is_open:
                self._parts.append(Proof(BY_TREE, *tree.take_proof()))
                self._tree, self._branches = None, self._branches + tree.branches
        return None if self.has_failed else joined(self._parts)

    def _next_tree(self) -> _bounds.SlopeTree | None:
        (low,), (high,) = self._seen
        self._tree = _bounds.slope_tree(
            self._problem.inner_bounds, low, high, self._factors, *self._moves.pop(0), self._share
        )
        self.has_failed = self._tree is None
        return self._tree

    def _one_way(self, order: Order) -> Iterator[Move]:
        """In the checker's order: by input, by feature, and a rise before a fall."""
        problem, encoder = self._problem, self._problem.network.encoder
        widths = np.maximum(self._centred[1][0] - self._centred[0][0], 1e-100)
        for k, name in enumerate(problem.specs.inputs):
            if not (direction := order.directions.get(name, 0)):
                continue
            steps = [(k, direction)]
            if encoder:
                spans = problem.axes.spans(self._root.low, self._root.high, k)
                ways = encoder.tables[k].moves(*spans)[::direction, 0].T
                first = encoder.columns[k].start
                steps = [(first + f, 1 - 2 * way) for f, way in np.argwhere(ways).tolist()]
            for feature, sign in steps:
                change = sign * widths * (np.arange(len(widths)) == feature)
                yield change, change

    def _reach(self, steadiness: Steadiness) -> Move:
        """As `reach_of` in check/monotonicity.cpp, or a little more."""
        (low,), (high,) = self._centred
        limits = (steadiness.within.get(name, Decimal(0)) for name in self._problem.specs.inputs)
        stated = np.array([np.inf if most is None else float_above(most) for most in limits])
        named = np.isin(list(self._problem.specs.inputs), list(steadiness.within))
        sizes = np.maximum(-self._root.low, self._root.high)[0] + np.maximum(-low, high)
        stated += self._problem.rounds * named * (2.0**-22 * sizes + 2.0**-120)
        most = np.minimum(stated, high - low) * (1 + 1e-12)
        return -most, most

    def _bound_rounding(self, fall: Order | Steadiness, cap: float) -> tuple[Proof, float]:
        """A tree, and the most that rounding moves the output on its leaves. It is split, within
        reason, until rounding leaves a part of the `cap` to the slopes."""
        problem, boxes, worst = self._problem, self._root, 0.0
        named = fall.directions if isinstance(fall, Order) else fall.within
        whole = problem.integer & ~np.isin(list(problem.specs.inputs), list(named))
        tree, scale = Tree(1, whole, problem.axes), boxes.high - boxes.low
        while True:
            rounding = problem.bounds.judge_slopes(
                boxes.low, boxes.high, self._factors.tolist(), [], [], []
            )[1]
            axis = problem.choose_axes(boxes, 0 * boxes.low, scale, whole)
            going = ~(rounding < 0.4 * cap) & (rounding > 0) & (axis >= 0)
            going &= tree.size < min(_BOXES_FOR_ROUNDING, 4 * problem.batch) and cap > 0
            worst = max(worst, float(rounding[~going].max(initial=0)))
            if not going.any():
                return tree.proofs(self._root.node, others=LEAF)[0], worst
            boxes = tree.split(replace(boxes, axis=axis)[going])


def search_sensitivity(problem: Problem, spec: Spec, budget: Budget) -> Finding:
    """By slopes alone, so with no witness. The reason is TOO_STEEP if more boxes cannot help."""
    assert spec.steadiness
    in_reals = not (problem.network.encoder or isinstance(problem.network, IntegerNetwork))
    if not (in_reals and any(most != 0 for most in spec.steadiness.within.values())):
        return Finding("unknown", 0.0, TOO_STEEP)
    found = []
    for box in spec.when:
        trees = SlopeTrees(problem, box, spec.steadiness)
        if not (proof := trees.grow(budget.boxes // len(spec.when), budget)):
            return Finding(
                "unknown", 0.0, TOO_STEEP if trees.has_failed else budget.spent(budget.boxes)
            )
        found.append(Finding("proved", 1.0, proof=proof))
    return of_boxes(found, len(found))
