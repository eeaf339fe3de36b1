"""Reachability for training: an even cut of every box into what is proved, open or failing.

All reachability specs share one survey, so that ten thousand small ones cost a few batches.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import ClaimTable, bound_claims, confirm, hopeless, probe
from ouroboros.verify.outcome import (
    OTHER_VIOLATED,
    TOO_CLOSE,
    Budget,
    Counterexample,
    Finding,
    Leaves,
)
from ouroboros.verify.problem import Problem
from ouroboros.verify.tree import Boxes, Frontier, Tree
from ouroboros.verify.witnesses import Witnesses


def survey_reachability(problem: Problem, specs: Sequence[Spec], budget: Budget) -> list[Finding]:
    return _Survey(problem, specs, budget).run()


def without_tables(specs: SpecSet) -> tuple[SpecSet, list[int]]:
    """The same claims, with a spec for each row of a table, since a survey takes no tables. Also
    the position in `specs` from which each spec came."""
    every, owners = list(specs.specs), list(range(len(specs.specs)))
    for position, table in enumerate(specs.tables, len(every)):
        for row in range(len(table.rows)):
            when, then = table.box(row, specs.inputs), specs.clauses(table, row)
            every.append(table.but(rows=(), when=(when,), then=then))
            owners.append(position)
    if not (specs.tables or specs.only_in_boxes):
        return specs, owners
    return specs.only(*every), owners


class _Survey:
    def __init__(self, problem: Problem, specs: Sequence[Spec], budget: Budget) -> None:
        self._problem, self._budget = problem, budget
        self._whens = [box for spec in specs for box in spec.when]
        self._counts = np.array([len(spec.when) for spec in specs])
        self._spec_of = np.repeat(np.arange(len(specs)), self._counts)  # For each root.
        self._table = ClaimTable(
            [problem.specs.clauses(s) for s in specs], problem.specs.outputs, problem.columns
        )
        self._roots = Boxes.roots(*enclose(problem.specs, self._whens))
        self._inner = enclose(problem.specs, self._whens, outwards=False)
        self._tree = Tree(len(self._roots), problem.integer, problem.axes)
        self._frontier = Frontier(len(problem.integer))
        self._unproved = self._counts.copy()  # Leaves, for each spec.
        self._share = np.zeros(len(specs))
        self._witnesses: dict[int, Witnesses] = defaultdict(lambda: Witnesses(budget.witnesses))
        self._proved: list[Boxes] = []
        self._stuck: list[Boxes] = []
        self._margins: list[tuple[Indices, Floats]] = []  # Of the nodes that were not proved.

    def run(self) -> list[Finding]:
        started, batch, reason = 0, self._problem.batch, ""
        while started < len(self._roots) or self._frontier:
            if reason := self._budget.spent(self._tree.size - len(self._roots)):
                break
            if self._witnesses_found and not self._budget.survey:
                reason = OTHER_VIOLATED
                break
            if started < len(self._roots):
                self._assess(self._roots[started : started + 2 * batch])
                started += 2 * batch
            else:
                parents = self._frontier.pop(batch)
                np.add.at(self._unproved, self._spec_of[parents.root], 1)
                self._assess(self._tree.split(parents))
        return self._findings(reason or TOO_CLOSE, self._roots[started:])

    @property
    def _witnesses_found(self) -> bool:
        return any(self._witnesses.values())

    def _assess(self, boxes: Boxes) -> None:
        problem, table, sets = self._problem, self._table, self._spec_of[boxes.root]
        bounded = bound_claims(problem, table, boxes.low, boxes.high, sets)
        proved = bounded.margin > 0
        self._tree.close(boxes.node[proved], bounded.hints[proved], table.hints[sets[proved]])
        np.add.at(self._unproved, sets[proved], -1)
        np.add.at(self._share, sets[proved], boxes.share[proved])
        if self._budget.survey:
            self._proved.append(boxes[proved])
        if proved.all():
            return
        self._margins.append((boxes.node[~proved], bounded.margin[~proved]))
        self._look_for_witnesses(boxes[~proved], sets[~proved], bounded.slope[~proved])
        with np.errstate(all="ignore"):
            gain = bounded.scores + 0.01 * np.abs(bounded.slope) * (boxes.high - boxes.low)
        scale = self._roots.high[boxes.root] - self._roots.low[boxes.root]
        boxes = replace(boxes, axis=problem.choose_axes(boxes, gain, scale, problem.integer))
        stuck = (boxes.axis < 0) | hopeless(problem, table, boxes.low, boxes.high, sets, bounded)
        self._stuck.append(boxes[stuck & ~proved])
        self._frontier.push(boxes[~stuck & ~proved], boxes.depth[~stuck & ~proved])

    def _look_for_witnesses(self, boxes: Boxes, sets: Indices, slope: Floats) -> None:
        ends = [end[boxes.root] for end in self._inner]
        low, high = np.clip(boxes.low, *ends), np.clip(boxes.high, *ends)
        points, margins = probe(self._problem, self._table, low, high, sets, slope)

        def confirmed(k: int) -> Counterexample | None:
            clauses, when = self._table.sets[sets[k]], self._whens[boxes.root[k]]
            return confirm(self._problem, clauses, points[k], when)

        for spec in np.unique(sets[margins <= 0]).tolist():
            self._witnesses[spec].offer(np.where(sets == spec, margins, np.inf), confirmed)

    def _findings(self, reason: str, unstarted: Boxes) -> list[Finding]:
        proofs = self._tree.proofs(np.cumsum(self._counts) - self._counts)
        findings = []
        for spec, (leaves, gap) in enumerate(self._leaves(unstarted)):
            share = float(self._share[spec] / self._counts[spec])
            if witnesses := self._witnesses.get(spec):
                finding = Finding("violated", share, "", witnesses.kept(), leaves=leaves, gap=gap)
            elif self._unproved[spec]:
                finding = Finding("unknown", share, reason, leaves=leaves, gap=gap)
            else:
                finding = Finding("proved", 1.0, proof=proofs[spec], leaves=leaves)
            findings.append(finding)
        return findings

    def _leaves(self, unstarted: Boxes) -> list[tuple[Leaves | None, float]]:
        """For each spec, with the most by which a bound there misses."""
        if not self._budget.survey:
            return [(None, 0.0)] * len(self._counts)
        margins = np.zeros(self._tree.size)
        for nodes, found in self._margins:
            margins[nodes] = found
        boxes = Boxes.join([*self._proved, *self._stuck, *self._frontier.remaining(), unstarted])
        proved = np.arange(len(boxes)) < sum(map(len, self._proved))
        spec = self._spec_of[boxes.root]
        share = boxes.share / self._counts[spec]
        groups = np.split(np.argsort(spec, kind="stable"), np.cumsum(np.bincount(spec))[:-1])
        gaps = [-float(margins[boxes.node[k]].min()) for k in groups]
        leaves = [Leaves(boxes.low[k], boxes.high[k], share[k], proved[k]) for k in groups]
        return list(zip(leaves, gaps, strict=True))
