"""Monotonicity: split until wrong slopes and rounding together stay within the tolerance."""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import BY_TREE, COUNT_RISES, LEAF, Proof, joined
from ouroboros.graph.integers import IntegerNetwork
from ouroboros.graph.source import USE_CONVERT
from ouroboros.specs.decimals import float_below
from ouroboros.specs.form import Order, Spec
from ouroboros.specs.ranges import Box
from ouroboros.verify.axes import enclose
from ouroboros.verify.batches import in_parts
from ouroboros.verify.falls import FallFinder
from ouroboros.verify.outcome import Budget, Finding, Leaves, of_boxes
from ouroboros.verify.problem import Problem
from ouroboros.verify.signs import prove_by_signs
from ouroboros.verify.slope_trees import SlopeTrees
from ouroboros.verify.tree import Boxes, Frontier, Split, Tree
from ouroboros.verify.witnesses import Witnesses

NEARLY_THE_TOLERANCE = "the output falls somewhere, by too nearly the tolerance to call"
_LINES_PER_BATCH = 128
_BOXES_FOR_ZERO = 2**18
_BOXES_FOR_RISES = 2**14
_FIRST_TURN = 2**11  # Boxes.
_FEW_INPUTS = 4


def search_monotonicity(problem: Problem, spec: Spec, order: Order, budget: Budget) -> Finding:
    by_signs = prove_by_signs(problem, spec, budget)
    if by_signs and (isinstance(problem.network, IntegerNetwork) or problem.network.keeps_order):
        return Finding("proved", 1.0, proof=by_signs)
    found = []
    for box in spec.when:
        found.append(_in_one_box(problem, box, order, budget, by_signs is not None))
        if found[-1].verdict == "violated" and not budget.survey:
            break
    whole = of_boxes(found, len(spec.when))
    return replace(whole, proof=by_signs) if whole.proof and by_signs else whole


def _in_one_box(
    problem: Problem, box: Box, order: Order, budget: Budget, by_signs: bool
) -> Finding:
    if by_signs:
        return _Search(problem, box, order, budget, by_signs=True).run()
    is_exact = isinstance(problem.network, IntegerNetwork) and problem.network.exact
    if not (is_exact and len(order.terms) == 1):
        return _Search(problem, box, order, budget).run()
    if not order.most_fall:
        return _Search(problem, box, order, budget, exact=True).run()
    # Where no bit is dropped the tolerance can be 0, and training keeps on until it is.
    trial = budget if budget.survey else replace(budget, boxes=min(budget.boxes, _BOXES_FOR_ZERO))
    found = _Search(problem, box, replace(order, tolerance=Decimal(0)), trial, exact=True).run()
    if found.verdict == "violated" and budget.survey:
        return replace(found, verdict="unknown", reason="it is not yet monotone with tolerance 0")
    return found if found.proof or budget.survey else _Search(problem, box, order, budget).run()


class _Search:
    """With `exact`, no slope may be wrong. Then rounding the output down keeps its order. With
    `by_signs` none is wrong, and only the rounding of the network's source is left to bound."""

    def __init__(
        self,
        problem: Problem,
        box: Box,
        order: Order,
        budget: Budget,
        exact: bool = False,
        by_signs: bool = False,
    ) -> None:
        self._by_signs, self._box, self._order = by_signs, box, order
        self._problem, self._budget, self._exact = problem, budget, exact
        self._finder = FallFinder(problem, box, order)
        self._cap = float_below(order.most_fall) * (1 - 1e-9)
        self._whole = problem.integer.copy()
        self._whole[self._finder.axes] = False  # The proof's path passes between whole numbers.
        self._root = Boxes.roots(*enclose(problem.specs, [box]))
        self._span = self._widths(self._root)[0]
        self._tree = Tree(1, self._whole, problem.axes)
        self._frontier = Frontier(len(self._whole))
        self._witnesses = Witnesses(budget.witnesses)
        self._falls: list[Floats] = []  # By node and named input. A rise is below 0.
        self._rounding: list[Floats] = []  # By node.
        self._next_sum = (
            0.0  # Summing up the tree costs its whole size, so it is done ever more rarely.
        )
        self._share = 0.0
        self._noisy = False
        self._rounding_in_the_way = 0.0
        self._proved: list[Boxes] = []
        self._stuck: list[Boxes] = []
        # Closed leaves that splitting would still tighten.
        self._loose: list[Boxes] | None = None if exact else []
        self._rising: list[Boxes] = []  # Closed leaves whose rise splitting may show to be larger.
        self._boxes_for_rises = 0 if budget.survey or exact else _BOXES_FOR_RISES
        # The tolerance is shared out: a leaf within both of these needs no more splitting.
        self._most_rounding = min(
            self._judge(self._root.low, self._root.high)[1][0], 0.499 * self._cap
        )
        self._most_fall = (self._cap - 2 * self._most_rounding) / len(self._span)

    def run(self) -> Finding:
        """Slope trees prove more, and boxes alone allow for true falls. They take ever longer
        turns; but in training, the trees get one short turn at the end."""
        self._assess(self._root)
        budget, turn, trees = self._budget, _FIRST_TURN, None
        is_wide = (self._root.low < self._root.high).sum() > _FEW_INPUTS
        while True:
            found = self._split_boxes(math.inf if budget.survey else turn)
            if found and (found.verdict != "unknown" or self._by_signs or budget.spent(0)):
                return found
            if not self._by_signs:
                trees = trees or SlopeTrees(self._problem, self._box, self._order, self._exact)
                branches = (
                    budget.boxes if found else min(turn * (16 if is_wide else 1), budget.boxes)
                )
                if proof := trees.grow(
                    branches // 16 if budget.survey else branches, budget, self._climb
                ):
                    whole = Leaves(self._root.low, self._root.high, np.ones(1), np.ones(1, bool))
                    return Finding(
                        "proved", 1.0, proof=proof, leaves=whole if budget.survey else None
                    )
            if found:
                return self._with_witnesses(found)
            turn *= 2

    def _split_boxes(self, boxes: float) -> Finding | None:
        """Nothing, if it is still open after that many."""
        while not self._witnesses or self._budget.survey:
            reason = self._budget.spent(self._tree.size) if self._frontier else self._why_stuck()
            if not self._witnesses and (reason or self._tree.size >= self._next_sum):
                self._next_sum = 1.2 * self._tree.size
                if proof := self._proof():
                    return Finding("proved", 1.0, proof=proof, leaves=self._leaves())
            is_late = not self._frontier or self._tree.size > _BOXES_FOR_RISES
            if is_late and self._split_rises():
                continue
            if reason:
                gap = max(self._tolerance() - self._cap, 0) if self._budget.survey else 0
                found = Finding("unknown", self._share, reason, leaves=self._leaves(), gap=gap)
                return self._with_witnesses(found)
            if self._tree.size >= boxes:
                return None
            self._assess(self._tree.split(self._frontier.pop(self._problem.batch)))
        return self._with_witnesses(Finding("unknown", self._share))

    def _split_rises(self) -> bool:
        """Where true falls add up to too much, the rises between them may offset them."""
        if self._loose is not None or not self._rising or self._budget.spent(self._tree.size):
            return False
        rising, self._rising = Boxes.join(self._rising), []
        self._boxes_for_rises -= 2 * len(rising)
        if self._boxes_for_rises <= 0 or not len(rising):
            return False
        self._share -= float(rising.share.sum())
        self._assess(self._tree.split(rising))
        return True

    def _with_witnesses(self, found: Finding) -> Finding:
        if not self._witnesses:
            return found
        return replace(found, verdict="violated", reason="", counterexamples=self._witnesses.kept())

    def _climb(self, point: Floats) -> bool:
        self._offer(*self._finder.climb(point))
        return bool(self._witnesses)

    def _widths(self, boxes: Boxes) -> Floats:
        low, high = self._problem.bounds.centred(boxes.low, boxes.high)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(high - low)[:, self._finder.axes]

    def _least_widths(self, boxes: Boxes) -> Floats:
        """What a line surely covers. With curves or in integers, a rise counts for nothing."""
        network = self._problem.network
        if network.encoder or isinstance(network, IntegerNetwork):
            return np.zeros((len(boxes), len(self._span)))
        low, high = self._problem.bounds.centred(boxes.low, boxes.high)
        spare = 2.0**-48 * np.maximum(-low, high) + 2.0**-96
        return np.maximum((high - low) * (1 - 1e-9) - spare, 0)[:, self._finder.axes]

    def _judge(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        finder = self._finder
        named = (finder.axes.tolist(), finder.directions.tolist(), self._span.tolist())
        bounds, factors = self._problem.bounds, finder.factors.tolist()
        parts = in_parts(
            lambda part: bounds.judge_slopes(low[part], high[part], factors, *named),
            len(low),
            self._problem.weights,
            self._budget.threads,
        )
        slope, rounding, scores = map(np.concatenate, zip(*parts, strict=True))
        slope = np.zeros_like(slope) if self._by_signs else slope
        return slope, np.where(self._exact & np.isfinite(rounding), 0, rounding), scores

    def _assess(self, boxes: Boxes) -> None:
        slope, rounding, scores = self._judge(boxes.low, boxes.high)
        wrong = np.maximum(-slope, 0)
        with np.errstate(all="ignore"):
            rise = np.where(slope > 0, slope * self._least_widths(boxes), 0)
            self._falls.append(wrong * self._widths(boxes) - rise)
            excess = np.nan_to_num(wrong * self._span, nan=np.inf, posinf=np.inf) - self._most_fall
        self._rounding.append(rounding)
        steep, noisy = (excess > 0).any(axis=1), rounding > self._most_rounding
        proved = ~steep & ~noisy
        self._noisy = bool(noisy.any() or self._rounding_in_the_way)
        self._share += float(boxes.share[proved].sum())
        self._look_for_witnesses(boxes[~proved], excess[~proved])

        scale = self._root.high - self._root.low
        axis = self._problem.choose_axes(boxes, scores * steep[:, None], scale, self._whole)
        # With no open neuron the slope is exact, and only the rounding term can still shrink.
        going = (steep & (scores.any(axis=1) | np.isinf(rounding))) & (axis >= 0)
        if (only_noisy := noisy & ~going & (axis >= 0)).any():
            middle = (boxes.low[only_noisy] + boxes.high[only_noisy]) / 2
            least = self._judge(middle, middle)[1]
            going[only_noisy] = least < self._most_rounding
            worst = least[least >= self._most_rounding].max(initial=0)
            self._rounding_in_the_way = max(self._rounding_in_the_way, worst)
        boxes = replace(boxes, axis=axis)
        self._frontier.push(boxes[going], boxes.depth[going])
        loose = proved & scores.any(axis=1) & (axis >= 0) & (self._loose is not None)
        if self._boxes_for_rises > 0 and self._tree.size < 4 * _BOXES_FOR_RISES:
            self._rising.append(boxes[proved & ~loose & (axis >= 0)])
        if self._budget.survey:
            self._proved.append(boxes[proved])
            self._stuck.append(boxes[~proved & ~going])
        elif self._loose is not None:
            self._loose.append(boxes[loose])
            if (steep & ~going).any():
                self._stop_sharing(Boxes.join(self._loose))

    def _stop_sharing(self, loose: Boxes) -> None:
        """A true fall has taken more than its share, so no other leaf may waste any."""
        self._loose = None
        self._most_fall *= 1e-7
        self._share -= float(loose.share.sum())
        self._frontier.push(loose, loose.depth)

    def _look_for_witnesses(self, boxes: Boxes, excess: Floats) -> None:
        if not len(boxes):
            return
        picks = self._problem.random.permutation(len(boxes))[:_LINES_PER_BATCH]
        self._offer(
            *self._finder.scan(boxes.low[picks], boxes.high[picks], excess[picks].argmax(1))
        )

    def _offer(self, pairs: Floats, falls: Floats) -> None:
        if 0 < falls.max() <= self._cap:
            pairs, falls = self._finder.widen(pairs[np.argsort(-falls)[:8]])
        margins = np.where(falls > self._cap, -falls, 1)
        self._witnesses.offer(margins, lambda k: self._finder.confirm(pairs[k]))

    def _proof(self) -> Proof | None:
        """Rises count only where it takes them, which is where some fall is true."""
        for rises in (False, True) if self._loose is None else (False,):
            if self._tolerance(rises) <= self._cap:
                (tree,) = self._tree.proofs(self._root.node, others=LEAF)
                return joined([Proof(BY_TREE, np.array([COUNT_RISES] * rises, np.int32)), tree])
        return None

    def _tolerance(self, rises: bool = False) -> float:
        """What the checker would find for the tree as it stands (see monotonicity.cpp)."""
        across = np.maximum(np.concatenate(self._falls), -np.inf if rises else 0)
        falls = self._tree.fold_with(
            np.stack([across, *[np.maximum(across, 0)] * 3], -1), self._join
        )
        rounding = self._tree.fold(
            np.concatenate(self._rounding), lambda at: np.zeros_like(at.apart)
        )
        with np.errstate(all="ignore"):
            total = float(falls[0, :, 3].sum() + 2 * rounding[0])
        return math.inf if math.isnan(total) else total

    def _join(self, split: Split, lower: Floats, upper: Floats) -> Floats:
        """Each has the falls across a box, from its start, to its end, and anywhere inside."""
        rising = (self._finder.directions > 0)[:, None]
        a, b = np.moveaxis(np.where(rising, [lower, upper], [upper, lower]), -1, 1)
        inside = np.maximum(np.maximum(a[3], b[3]), a[2] + b[1])
        along = a[0] + b[0], np.maximum(a[1], a[0] + b[1]), np.maximum(b[2], a[2] + b[0]), inside
        is_along = (split.axis[:, None] == self._finder.axes)[..., None]
        return np.where(is_along, np.stack(along, -1), np.maximum(lower, upper))

    def _why_stuck(self) -> str:
        if reason := self._budget.spent(0):
            return reason
        if self._rounding_in_the_way:
            needed = 2 * self._rounding_in_the_way
            other = f"; {USE_CONVERT}" if self._by_signs else ", or train with signed weights"
            return f"rounding alone needs a tolerance of {needed:.2g} or more: raise it{other}"
        return NEARLY_THE_TOLERANCE

    def _leaves(self) -> Leaves | None:
        if not self._budget.survey:
            return None
        boxes = Boxes.join([*self._proved, *self._stuck, *self._frontier.remaining()])
        proved = np.arange(len(boxes)) < sum(map(len, self._proved))
        return Leaves(boxes.low, boxes.high, boxes.share, proved, self._noisy)
