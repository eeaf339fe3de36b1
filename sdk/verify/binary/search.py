"""The order in which a binary network's boxes get attacks, bounds, splits and the MILP.

Each engine starts with an attack and with interval bounds. `sdp-plain` has only x.z >= 0 for a sign
x and its sum z, and `sdp` all the products of check/binary/multipliers.cpp. `inputs` goes on with
cases of up to six open signs of the first layer, and then splits of the inputs. In `auto`, those
splits need at most 12 varying inputs, and get half the time before the MILP.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from ouroboros.arrays import Float32s, Floats
from ouroboros.bundles.writing import BY_MULTIPLIERS, LEAF, Proof
from ouroboros.graph.network import is_binary
from ouroboros.specs.form import Spec
from ouroboros.verify.binary.attack import suspects
from ouroboros.verify.binary.hierarchy import MOST_OPEN, Hierarchy
from ouroboros.verify.binary.milp import Exact
from ouroboros.verify.binary.region import Reducer, Region, Sphere
from ouroboros.verify.outcome import OTHER_VIOLATED, Budget, Counterexample, Finding, Leaves
from ouroboros.verify.problem import Problem
from ouroboros.verify.reachability import FEW_INPUTS
from ouroboros.verify.regions import Regions
from ouroboros.verify.tree import MAX_DEPTH

_LEVELS = {
    "auto": ("lp", "sdp"),
    "inputs": ("lp", "sdp"),
    "lp": ("lp",),
    "sdp-plain": ("sdp-plain",),
    "sdp": ("lp", "sdp"),
    "milp": (),
}
_SPLITTING = ("auto", "inputs")
_LEAF_COST, _CASE_COST = 16, 2  # In the boxes of a budget.
_MOST_CASE_NEURONS = 6
_PATIENCE, _FLOAT32_BITS = 4, 24  # Splits for each input, in a row, that fix no neuron.
_AUTO_LEAVES = 4096
_MOST_HINTS = 2**26
_TOO_WEAK = "no relaxation that was tried is tight enough, and no attack succeeded"
_TOO_MANY = f"more than {MOST_OPEN} neurons can change their signs"


def search_binary(
    problem: Problem, specs: Sequence[Spec], budget: Budget, engine: str
) -> list[Finding]:
    """Each stage is done for all specs before the next, so that a hard spec hides no violation."""
    assert is_binary(problem.network)
    reducer = Reducer(problem.network, problem.rounds)
    searches = [_Search(problem, reducer, spec, budget) for spec in specs]
    exact = engine in ("auto", "milp") and not budget.survey
    stages: list[Callable[[_Search], None]] = [_Search.attack, lambda each: each.bound(engine)]
    with np.errstate(all="ignore"):
        for stage in stages + [_Search.decide] * exact:
            for search in searches:
                stage(search)
                if search.witness and not budget.survey:
                    return [each.finding(OTHER_VIOLATED) for each in searches]
    return [each.finding(budget.spent(0)) for each in searches]


@dataclass(eq=False)
class _Node:
    low: Floats
    high: Floats
    share: float = 1.0
    depth: int = 0
    open_neurons: int = 0  # Of the first layer, in the parent.
    stalled: int = 0
    split: tuple[int, float] | None = None
    parts: list["_Node"] = field(default_factory=list)
    certificate: tuple[list[int], Float32s] | None = None

    def preorder(self) -> list["_Node"]:
        listed, waiting = [], [self]
        while waiting:
            listed.append(waiting.pop())
            waiting += listed[-1].parts[::-1]
        return listed

    def leaves(self) -> list["_Node"]:
        return [node for node in self.preorder() if not node.parts]


class _Search:
    def __init__(self, problem: Problem, reducer: Reducer, spec: Spec, budget: Budget) -> None:
        self._problem, self._reducer, self._budget = problem, reducer, budget
        self._regions = Regions(problem, spec)
        self._sphere = Sphere.around(spec.ball) if spec.ball else None
        self._roots = list(map(_Node, *self._regions.outer))
        self._by_milp: set[int] = set()
        self._work = self._hints = 0
        self._reason = _TOO_WEAK
        self.witness: Counterexample | None = None

    def _hierarchy(self, box: int, node: _Node) -> Hierarchy:
        region = self._reducer.of(node.low, node.high, self._sphere)
        if sum(region.widths[1:]) > MOST_OPEN:
            self._reason = _TOO_MANY
        return Hierarchy(region, self._regions.table, self._regions.bounds[box], self._budget)

    def _unproved(self) -> Iterator[tuple[int, _Node]]:
        for box, root in enumerate(self._roots):
            if self._budget.spent(0) or (self.witness and not self._budget.survey):
                return
            if not all(leaf.certificate for leaf in root.leaves()):
                yield box, root

    def _breaks(self, box: int, point: Floats) -> bool:
        if not self.witness and np.isfinite(point).all():
            if self._sphere:  # Rounding towards the centre stays inside.
                start = np.round(self._sphere.centre)
                point = np.where(self._problem.integer, start + np.trunc(point - start), point)
            found = self._regions.confirm(box, point)
            if found and (not self._sphere or self._sphere.surely_holds(found.inputs[0])):
                self.witness = found
        return self.witness is not None

    def _attack(self, box: int, hierarchy: Hierarchy, effort: int) -> bool:
        if self.witness or not hierarchy.open_clauses:
            return self.witness is not None
        points = suspects(hierarchy.region, hierarchy.open_clauses, effort, self._budget)
        return any(self._breaks(box, point) for point in islice(points, 8 * effort))

    def _close(self, node: _Node, hierarchies: Sequence[Hierarchy], by: Sequence[int] = ()) -> None:
        """With a hierarchy for each case of the signs of the neurons `by`."""
        parts = [each.certificate(self._problem.network.widths) for each in hierarchies]
        nodes = [len(by), *by, *(step for steps, _ in parts for step in steps)]
        node.certificate = nodes, np.concatenate([hints for _, hints in parts])
        self._hints += len(node.certificate[1])

    def _close_by_cases(self, box: int, node: _Node, region: Region, most: int) -> bool:
        """A relaxation can miss what only a few open signs decide."""
        if region.widths[1] > min(most, _MOST_CASE_NEURONS):
            return False
        hierarchies = []
        for case in self._reducer.cases(region):
            self._work += _CASE_COST
            hierarchies.append(
                Hierarchy(case, self._regions.table, self._regions.bounds[box], self._budget)
            )
            if hierarchies[-1].open_clauses or self._budget.spent(0):
                return False
        self._close(node, hierarchies, region.layers[0].neurons.tolist())
        return True

    def attack(self) -> None:
        for box, root in self._unproved():
            hierarchy = self._hierarchy(box, root)
            if not hierarchy.open_clauses:
                self._close(root, [hierarchy])
            elif not self._breaks(box, hierarchy.region.point(hierarchy.region.centre)):
                self._attack(box, hierarchy, 1)

    def bound(self, engine: str) -> None:
        for box, root in self._unproved():
            hierarchy, varying = self._hierarchy(box, root), np.count_nonzero(root.low < root.high)
            if not self.witness and any(map(hierarchy.try_level, _LEVELS[engine])):
                self._close(root, [hierarchy])
            elif engine in _SPLITTING and self._close_by_cases(
                box, root, hierarchy.region, _MOST_CASE_NEURONS
            ):
                continue
            elif self._attack(box, hierarchy, 4) and not self._budget.survey:
                return
            elif engine == "inputs" or (engine == "auto" and varying <= FEW_INPUTS):
                budget = self._budget
                if engine == "auto" and not budget.survey:  # The MILP gets the rest.
                    halfway = (time.monotonic() + budget.deadline) / 2
                    budget = replace(budget, deadline=halfway, boxes=_AUTO_LEAVES * _LEAF_COST)
                self._split_inputs(box, root, hierarchy, budget)

    def _split_inputs(self, box: int, root: _Node, hierarchy: Hierarchy, budget: Budget) -> None:
        waiting, varying = deque(self._split(root, hierarchy)), int((root.low < root.high).sum())
        while waiting and not budget.spent(self._work) and self._hints < _MOST_HINTS:
            node = waiting.popleft()
            hierarchy, self._work = self._hierarchy(box, node), self._work + _LEAF_COST
            middle = hierarchy.region.point(hierarchy.region.centre)
            fails = self._regions.margins(np.array([box]), middle[None])[0] <= 0
            fails &= not self._sphere or self._sphere.surely_holds(middle)
            if fails and self._breaks(box, middle) and not budget.survey:
                return
            if not hierarchy.open_clauses:
                self._close(node, [hierarchy])
            elif not fails and self._close_by_cases(box, node, hierarchy.region, varying + 1):
                continue
            elif not fails and hierarchy.try_level("lp"):
                self._close(node, [hierarchy])
            elif parts := self._split(node, hierarchy):
                waiting += parts
            else:
                self._attack(box, hierarchy, 1)
                if not budget.survey:
                    return

    def _split(self, node: _Node, hierarchy: Hierarchy) -> list[_Node]:
        """Along the input that moves the open sums most."""
        layer = hierarchy.region.layers[0]
        stalled = (node.stalled + 1) * (len(layer.neurons) == node.open_neurons)
        gain = np.abs(layer.scaled_slopes).sum(axis=0)
        axis = int(gain.argmax())
        cut, whole = (node.low[axis] + node.high[axis]) / 2, self._problem.integer[axis]
        cut = float(np.floor(cut) if whole else cut)
        # Thresholds that cross may do so inside every part. Any others will come apart.
        crossing = gain.any() and np.linalg.matrix_rank(layer.scaled_slopes) == len(layer.neurons)
        patience = (_PATIENCE if crossing else _FLOAT32_BITS) * np.count_nonzero(gain)
        if (
            stalled < patience
            and node.depth < MAX_DEPTH
            and node.low[axis] <= cut < node.high[axis]
        ):
            state = node.share / 2, node.depth + 1, len(layer.neurons), stalled
            node.split = axis, cut
            node.parts = [_Node(node.low.copy(), node.high.copy(), *state) for _ in range(2)]
            node.parts[0].high[axis], node.parts[1].low[axis] = cut, cut + whole
        return node.parts

    def decide(self) -> None:
        for box, root in self._unproved():
            hierarchy = self._hierarchy(box, root)
            program = Exact(hierarchy.region, self._problem.integer)
            breaks = partial(self._breaks, box)
            if all(program.holds(each, breaks, self._budget) for each in hierarchy.open_clauses):
                self._by_milp.add(box)

    def finding(self, reason: str) -> Finding:
        nodes = [node for root in self._roots for node in root.leaves()]
        proved = np.array([node.certificate is not None for node in nodes])
        shares = np.array([node.share for node in nodes]) / len(self._roots)
        ends = np.array([node.low for node in nodes]), np.array([node.high for node in nodes])
        leaves = Leaves(*ends, shares, proved) if self._budget.survey else None
        if self.witness:
            return Finding("violated", shares[proved].sum(), "", (self.witness,), leaves=leaves)
        if proved.all():
            return Finding("proved", 1.0, proof=self._proof(), leaves=leaves)
        if all(
            box in self._by_milp or all(leaf.certificate for leaf in root.leaves())
            for box, root in enumerate(self._roots)
        ):
            return Finding("proved", 1.0)
        return Finding("unknown", shares[proved].sum(), reason or self._reason, leaves=leaves)

    def _proof(self) -> Proof:
        nodes, cuts, hints = [], [], []
        for node in (node for root in self._roots for node in root.preorder()):
            if node.split:
                nodes.append(node.split[0])
                cuts.append(node.split[1])
            elif node.certificate:
                nodes += [LEAF, *node.certificate[0]]
                hints.append(node.certificate[1])
        return Proof(
            BY_MULTIPLIERS,
            np.array(nodes, np.int32),
            np.array(cuts, np.float64),
            np.concatenate(hints),
        )
