"""The searches of a repair. Their budgets are in boxes, so that no choice depends on the clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ouroboros.graph.network import Network
from ouroboros.graph.tolerance import with_tolerances
from ouroboros.repair.hunt import hunt
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.draft import cost_of_a_box
from ouroboros.verify.outcome import WORST_FIRST, Budget, Finding, Verdict
from ouroboros.verify.problem import Problem
from ouroboros.verify.reachability import FEW_INPUTS
from ouroboros.verify.search import search
from ouroboros.verify.survey import without_tables

_SURVEY_BOXES, _PROOF_BOXES, _MOST_BOXES = 2048, 2**17, 2**21


@dataclass(frozen=True, eq=False)
class Judged:
    specs: SpecSet  # Each tolerance that was not stated has the value that it got.
    findings: tuple[Finding, ...]  # One for each of those.
    lessons: Sequence[Finding]  # The survey's, one for each spec or row of a table.

    @property
    def is_proved(self) -> bool:
        return all(each.proof for each in self.findings)

    @property
    def is_violated(self) -> bool:
        return any(each.verdict == "violated" for each in self.findings)


class Judge:
    def __init__(self, specs: SpecSet, arithmetic: str, budget: Budget) -> None:
        self._specs, self._arithmetic, self._budget = specs, arithmetic, budget
        self.flat, self._owners = without_tables(specs)
        self._hunts = 0
        self._misses = 0  # Searches that ended with neither a proof nor a counterexample.

    def _boxes(self, network: Network, first: int, growth: float) -> int:
        cost = max(cost_of_a_box(network.widths[:-1]) / 4, 1)
        return min(max(int(first / cost * growth ** min(self._misses, 40)), 64), _MOST_BOXES)

    def survey(self, network: Network) -> Judged:
        """Finds counterexamples and open boxes all over each spec, and proves what is easy."""
        boxes = min(self._boxes(network, _SURVEY_BOXES, 1.25), 2**17)
        budget = replace(self._budget, survey=True, witnesses=256, boxes=boxes)
        lessons = search(network, with_tolerances(self.flat, network), self._arithmetic, budget)
        if all(each.verdict != "violated" for each in lessons):
            self._add_hunted(network, lessons, replace(budget, boxes=2 * boxes))
        findings = list(lessons[: len(self._specs.specs) + len(self._specs.loops)])
        for position in range(len(findings), len(self._specs.every)):
            rows = [each for k, each in zip(self._owners, lessons, strict=True) if k == position]
            worst = min(rows, key=lambda each: WORST_FIRST.index(each.verdict))
            share = sum(each.share for each in rows) / len(rows)
            verdict: Verdict = "violated" if worst.verdict == "violated" else "unknown"
            findings.append(Finding(verdict, share, worst.reason, worst.counterexamples))
        return Judged(with_tolerances(self._specs, network), tuple(findings), lessons)

    def _add_hunted(self, network: Network, lessons: list[Finding], budget: Budget) -> None:
        pairs = enumerate(zip(self.flat.every, lessons, strict=True))
        open_ = [
            k
            for k, (spec, each) in pairs
            if spec.is_plain and not self.flat.relates(spec) and each.verdict != "proved"
        ]
        self._hunts += 1
        if network.encoder or not 0 < len(open_) <= budget.boxes:
            return
        problem = Problem(network, self.flat, self._arithmetic, budget.deadline)
        budget = replace(budget, boxes=budget.boxes // len(open_))
        for k in open_:
            if found := hunt(problem, self.flat.specs[k], budget, self._hunts):
                every = (*lessons[k].counterexamples, *found)
                lessons[k] = replace(
                    lessons[k], verdict="violated", reason="", counterexamples=every
                )

    def judge(self, network: Network) -> Judged:
        """A survey, and then a full search if that found no counterexample.

        Where a full search stops, and which counterexample it finds, depends on the pace of its
        threads; its proof does not. So all that counts is whether there is a proof within the
        budget."""
        judged = self.survey(network)
        if judged.is_proved or judged.is_violated:
            return judged
        # Bounds on slopes gain far less from more boxes than from the bound loss.
        pairs = zip(judged.specs.every, judged.findings, strict=True)
        by_slopes = any(spec.order and not each.proof for spec, each in pairs)
        is_wide = network.widths[0] > FEW_INPUTS  # Then it splits neurons, at a far higher cost.
        boxes = self._boxes(
            network, _PROOF_BOXES // (32 if is_wide else 8 if by_slopes else 1), 1.5
        )
        found = search(network, judged.specs, self._arithmetic, replace(self._budget, boxes=boxes))
        plain = (
            f
            for f, spec in zip(found, judged.specs.every, strict=True)
            if not (spec.order or spec.measure or spec.loop)
        )
        cuts = sum(len(each.proof.cuts) for each in plain if each.proof)
        if all(each.proof for each in found) and 2 * cuts < boxes:
            return replace(judged, findings=tuple(found))
        self._misses += 1
        return judged
