"""Probability: split the heaviest open boxes until enough weight is proved, or too much refuted."""

from dataclasses import replace

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.bundles.writing import BY_TAILS
from ouroboros.specs.assumptions import as_matrix
from ouroboros.specs.form import Spec
from ouroboros.verify.axes import enclose
from ouroboros.verify.batches import in_parts
from ouroboros.verify.claims import Bounded, ClaimTable, bound_claims, confirm, hopeless, probe
from ouroboros.verify.measure import Measure
from ouroboros.verify.outcome import TOO_CLOSE, Budget, Finding, Leaves
from ouroboros.verify.problem import Problem
from ouroboros.verify.runs import Runs
from ouroboros.verify.tails import failing_shares, has_tails
from ouroboros.verify.tree import Boxes, Frontier, Tree
from ouroboros.verify.witnesses import Witnesses


def search_probability(
    problem: Problem, spec: Spec, budget: Budget, runs: Runs | None = None
) -> Finding:
    """The share is of the inputs that meet what `runs` assumes."""
    return _Search(problem, spec, budget, runs).run()


class _Search:
    def __init__(self, problem: Problem, spec: Spec, budget: Budget, runs: Runs | None) -> None:
        self._assumed = as_matrix(runs.assumed if runs else (), list(problem.specs.inputs))
        rows, bounds = self._assumed
        self._is_whole = ((rows == 0) | (problem.integer & (rows % 1 == 0))).all(axis=1) & (
            bounds % 1 == 0
        )
        self._unsure = 0.0  # The share that is proved, and where an assumption may fail.
        self._unsure_shares: list[Floats] = []  # By node.
        self._problem, self._spec, self._budget = problem, spec, budget
        self._table = ClaimTable(
            [problem.specs.clauses(spec)], problem.specs.outputs, problem.columns
        )
        own = [clause[: len(clause) - len(rows)] for clause in problem.specs.clauses(spec)]
        self._unassumed = ClaimTable([own], problem.specs.outputs, problem.columns)
        self._straddling: set[int] = set()  # Nodes that are proved, and wait to be split.
        self._measure = Measure(problem.specs, spec)
        self._root = Boxes.roots(*enclose(problem.specs, spec.when))
        self._inner = enclose(problem.specs, spec.when, outwards=False)
        self._tree = Tree(1, problem.integer, problem.axes)
        self._frontier = Frontier(len(problem.integer))
        self._witnesses = Witnesses(budget.witnesses)
        # The share must hold whichever inputs are missing. A refutation tries some such patterns:
        # none of them, each alone, and all.
        gaps = self._root.high[0] > problem.axes.top
        always, either = self._root.low[0] > problem.axes.top, np.flatnonzero(gaps)
        self._patterns = np.unique(
            [always, gaps, *(always | (np.arange(len(gaps)) == either[:, None]))], axis=0
        )
        self._refuted_shares = np.zeros(len(self._patterns))
        self._outside = np.zeros(len(self._patterns))  # Where an assumption fails.
        self._proved_share, self._next_fold, self._open = 0.0, 0.0, 1
        self._open_shares: list[Floats] = []  # By node.
        self._proved: list[Boxes] = []
        self._given_up: list[Boxes] = []
        ends = self._measure.uniform_reals, self._root.low, self._root.high
        self._has_tails = (
            spec.share < 1 and not budget.survey and has_tails(problem, self._table, *ends)
        )
        self._credits = np.zeros(0)  # By node: the share that holds, though its box is not proved.

    def run(self) -> Finding:
        needed, doubt = float(self._spec.share), self._measure.doubt
        self._assess(self._root)
        while True:
            reason = self._budget.spent(self._tree.size) if self._frontier else TOO_CLOSE
            if len(self._patterns) > 1 and (reason or self._tree.size >= self._next_fold):
                lost = self._tree.fold(np.concatenate(self._open_shares), lambda at: ~at.apart)
                self._proved_share, self._next_fold = (
                    max(1 - float(lost[0]), 0),
                    1.1 * self._tree.size,
                )
                unsure = self._tree.fold(np.concatenate(self._unsure_shares), lambda at: ~at.apart)
                self._unsure = float(unsure[0])
            share = max(self._proved_share - self._unsure, 0) / max(1 - self._unsure, 1e-6)
            failing = float((self._refuted_shares / np.maximum(1 - self._outside, 1e-6)).max())
            at_most = min(1.0, 1 - failing + doubt / max(1 - self._outside.max(), 1e-6))
            finding = Finding("unknown", share, share_at_most=at_most)
            # A tie is left to the checker, once nothing more can be gained.
            enough = needed + (doubt if self._frontier else -min(doubt, 1e-6))
            if share >= enough or self._none_is_open:
                (proof,) = self._tree.proofs(np.zeros(1, int))
                proof = replace(proof, method=BY_TAILS) if self._has_tails else proof
                finding = replace(finding, verdict="proved", proof=proof)
            elif at_most < needed and self._witnesses:
                finding = replace(finding, verdict="violated")
            settled = finding.proof or (finding.verdict == "violated" and not self._budget.survey)
            if reason or settled:
                return self._complete(finding, reason)
            parents = self._frontier.pop(self._problem.batch)
            self._reopen(parents)
            cuts = self._measure.cuts(parents, self._problem.axes)
            if self._spec.share == 1:  # Not even a sliver of a bin with weight may be given up.
                _, axis, apart = self._measure.empty_parts(parents)
                parents = replace(parents, axis=np.where(axis < 0, parents.axis, axis))
                cuts = np.where(axis < 0, cuts, apart)
            self._assess(self._tree.split(parents, cuts))

    def _bound(self, table: ClaimTable, boxes: Boxes, refute: bool) -> Bounded:
        def bound(part: slice) -> Bounded:
            own = boxes[part]
            return bound_claims(self._problem, table, own.low, own.high, own.root, refute)

        parts = in_parts(bound, len(boxes), self._problem.weights, self._budget.threads)
        return Bounded(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def _credit_tails(self, boxes: Boxes, is_open: Flags) -> Floats:
        """Returns the share of each box that may fail."""
        own, failing = boxes[is_open], np.ones(len(boxes))
        given = self._problem, self._table, self._measure.uniform_reals
        parts = in_parts(
            lambda part: failing_shares(*given, own.low[part], own.high[part]),
            len(own),
            self._problem.weights,
            self._budget.threads,
        )
        failing[is_open] = np.concatenate(parts)
        if len(self._credits) < self._tree.size:
            self._credits = np.pad(self._credits, (0, self._tree.size))
        self._credits[boxes.node] = boxes.share * (1 - failing)
        self._proved_share += float(self._credits[boxes.node].sum())
        return failing

    def _reopen(self, boxes: Boxes) -> None:
        if self._has_tails:
            self._proved_share -= float(self._credits[boxes.node].sum())
        if self._straddling:
            was_proved = np.array([node in self._straddling for node in boxes.node.tolist()])
            self._straddling.difference_update(boxes.node.tolist())
            self._open += int(was_proved.sum())
            share = float(boxes.share[was_proved].sum()) * (len(self._patterns) == 1)
            self._proved_share, self._unsure = self._proved_share - share, self._unsure - share

    def _assess(self, boxes: Boxes) -> None:
        problem, table, sets = self._problem, self._table, boxes.root
        boxes = replace(boxes, share=self._measure.shares(boxes.low, boxes.high))
        is_assumed = bool(len(self._assumed[0]))
        bounded = self._bound(table, boxes, refute=not is_assumed)
        holds, outside = self._placed(boxes)
        inside = holds.all(axis=1)
        proved, refuted = bounded.margin > 0, bounded.refuted
        if is_assumed and (own := inside & ~proved).any():
            refuted[own] = self._bound(self._unassumed, boxes[own], refute=True).refuted
        straddles = proved & ~inside & ~outside  # It counts for nothing, until it is cut further.
        self._open += len(boxes) // 2 - int(proved.sum())
        self._tree.close(boxes.node[proved], bounded.hints[proved], table.hints[sets[proved]])
        if len(self._patterns) > 1:
            self._open_shares.append(boxes.share * ~proved)
            self._unsure_shares.append(boxes.share * (proved & ~inside))
        else:
            self._unsure += float(boxes.share[proved & ~inside].sum())
            self._proved_share += float(boxes.share[proved].sum())
        for some, shares in ((refuted, self._refuted_shares), (outside & proved, self._outside)):
            low, high, top = boxes.low[some, None], boxes.high[some, None], problem.axes.top
            shares += boxes.share[some] @ np.where(self._patterns, high > top, low <= top).all(
                axis=2
            )
        weighty = boxes.share > 0
        if self._budget.survey or not self._witnesses:
            self._look_for_witnesses(boxes[weighty & ~proved], bounded.slope[weighty & ~proved])
        if self._spec.share == 1 and (slight := ~weighty & ~proved).any():
            weighty[slight] = ~self._measure.empty_parts(boxes[slight])[0]

        # Even a linear piece must be split along its boundary, so the slope counts in full.
        with np.errstate(all="ignore"):
            gain = bounded.scores + np.abs(bounded.slope) * (boxes.high - boxes.low)
        scale = self._root.high - self._root.low
        # On the edge of an assumption, every other cut follows that edge.
        across = ~holds @ np.abs(self._assumed[0]) * (boxes.high - boxes.low)
        follows = straddles | (~inside & ~outside & (boxes.depth % 2 == 1))
        gain = np.where(follows[:, None], across, gain)
        boxes = replace(boxes, axis=problem.choose_axes(boxes, gain, scale, problem.integer))
        going = weighty & (straddles | ~proved) & ~refuted & (boxes.axis >= 0)
        going &= ~hopeless(problem, table, boxes.low, boxes.high, sets, bounded)
        # A part that may fail costs its whole weight, and one that counts for nothing far less.
        worth = boxes.share * np.where(straddles, max(1 - float(self._spec.share), 1e-9), 1)
        if self._has_tails:
            middle = (
                bounded.margin + (np.abs(bounded.slope) * (boxes.high - boxes.low)).sum(axis=1) / 2
            )
            worth = worth * self._credit_tails(boxes, ~proved & ~refuted & (middle > 0))
        self._frontier.push(boxes[going], -np.frexp(worth[going])[1].astype(np.int64))
        self._straddling.update(boxes.node[going & straddles].tolist())
        if self._budget.survey:
            self._proved.append(boxes[proved & ~going])
            self._given_up.append(boxes[~proved & ~going])

    @property
    def _none_is_open(self) -> bool:
        return self._open == 0

    def _placed(self, boxes: Boxes) -> tuple[Flags, Flags]:
        """For each box: whether each assumption surely holds, and whether one surely fails."""
        (rows, bounds), top = self._assumed, self._problem.axes.top
        middle, reach = (
            (boxes.low + boxes.high) / 2 @ rows.T,
            (boxes.high - boxes.low) / 2 @ np.abs(rows.T),
        )
        reach += 1e-12 * (np.abs(boxes.low) + np.abs(boxes.high)) @ np.abs(rows.T) * ~self._is_whole
        absent, gaps = ((end > top) @ (rows.T != 0) for end in (boxes.low, boxes.high))
        holds, fails = (
            (middle - reach >= bounds) & ~gaps | absent,
            (middle + reach < bounds) & ~gaps,
        )
        return holds, fails.any(axis=1)

    def _look_for_witnesses(self, boxes: Boxes, slope: Floats) -> None:
        if not len(boxes):
            return
        low, high = np.clip(boxes.low, *self._inner), np.clip(boxes.high, *self._inner)
        points, margins = probe(self._problem, self._table, low, high, boxes.root, slope)
        clauses, when = self._table.sets[0], self._spec.when[0]
        self._witnesses.offer(margins, lambda k: confirm(self._problem, clauses, points[k], when))

    def _complete(self, finding: Finding, reason: str) -> Finding:
        if finding.verdict == "unknown":
            finding = replace(finding, reason=reason)
        finding = replace(finding, gap=max(float(self._spec.share) - finding.share, 0))
        # Failing points alone do not break this kind of spec, but training learns from them.
        if finding.verdict == "violated" or (self._budget.survey and not finding.proof):
            finding = replace(finding, counterexamples=self._witnesses.kept())
        if not self._budget.survey:
            return finding
        boxes = Boxes.join([*self._proved, *self._given_up, *self._frontier.remaining()])
        proved = np.arange(len(boxes)) < sum(map(len, self._proved))
        return replace(finding, leaves=Leaves(boxes.low, boxes.high, boxes.share, proved))
