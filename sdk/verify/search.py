"""Runs the search for each spec of a set, and puts what they prove before the checker."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ouroboros.bundles.writing import encode
from ouroboros.graph.integers import AnyNetwork, graph_of
from ouroboros.graph.network import is_binary
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.engines import confirm_fit, search_with
from ouroboros.verify.monotonicity import NEARLY_THE_TOLERANCE, search_monotonicity
from ouroboros.verify.outcome import Budget, Finding
from ouroboros.verify.overflow import exclude_overflow
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.probability import search_probability
from ouroboros.verify.problem import Problem
from ouroboros.verify.relations import search_pairs, search_related, search_twins
from ouroboros.verify.survey import survey_reachability
from ouroboros.workers import Calls

_USUAL = Refinement()
_FIRST_PASS = 4096  # Boxes.
_MANY_BOXES = 1024  # In training, the specs with that many in all are surveyed together.
_MOST_FOR_TWINS = 16  # Specs.
_INTEGER_OVERFLOW = (
    "overflow cannot be excluded: an input may pass 2^51, a sum 2^62 or an output 2^24 steps"
)


def search(
    network: AnyNetwork,
    specs: SpecSet,
    arithmetic: str,
    budget: Budget,
    first: Collection[int] = (),
    engine: str = "auto",
    how: Refinement = _USUAL,
    places: Sequence[str] = (),
    second: tuple[AnyNetwork, str] | None = None,
) -> list[Finding]:
    """A finding for each spec. Those at the positions `first` are tried before the others.
    `places` name the nodes. `second` is another network for second runs, with its arithmetic, in
    which the caller has excluded overflow."""
    confirm_fit(network, specs, engine)
    problem = Problem(network, specs, arithmetic, budget.deadline)
    cover = exclude_overflow(problem, budget)
    domain = cover.proof
    overflow = domain is None
    if overflow and arithmetic == "int":  # What the network computes there is not defined.
        unknown = Finding("unknown", 0.0, budget.spent(0) or _INTEGER_OVERFLOW)
        return [unknown] * len(specs.every)
    overflow = overflow and not budget.spent(0)
    if overflow:  # Only a witness is still worth looking for.
        budget = replace(budget, boxes=min(budget.boxes, _FIRST_PASS))
    findings = _Searches(network, specs, arithmetic, engine, how, second).all(budget, first)
    if overflow:
        return [
            each
            if each.verdict == "violated"
            else replace(
                each, verdict="unknown", reason=_undefined(network, cover.node, places), proof=None
            )
            for each in findings
        ]
    if domain and len(domain.cuts):
        return [replace(f, proof=f.proof and replace(f.proof, domain=domain)) for f in findings]
    return findings


def _undefined(network: AnyNetwork, k: int, places: Sequence[str]) -> str:
    node, fault = (
        graph_of(network).nodes[k],
        "overflow cannot be excluded: some value may pass 1.7e38",
    )
    if node.parameters == (-1,) and node.activation == "power":
        fault = "a divisor may be 0"
    elif node.activation == "log" or (node.activation == "power" and node.parameters[0] < 1):
        fault = "a root or a logarithm may be taken of 0 or less"
    return f"{fault} inside the domain, at {''.join(places[k : k + 1]) or f'layer {k + 1}'}"


@dataclass(frozen=True, eq=False)
class _Searches:
    """Each search is of a group of specs, given by their positions."""

    network: AnyNetwork
    specs: SpecSet
    arithmetic: str
    engine: str
    how: Refinement
    second: tuple[AnyNetwork, str] | None

    def all(self, budget: Budget, first: Collection[int]) -> list[Finding]:
        groups, found = self._groups(budget, first), dict[int, Finding]()
        budget = replace(budget, overtaken=threading.Event())
        if len(groups) > 1 and not budget.survey:  # So that no hard spec hides a plain violation.
            for group in groups:
                if not budget.spent(0):
                    first_pass = self.one(group, replace(budget, boxes=_FIRST_PASS, executor=None))
                    found.update(zip(group, first_pass, strict=True))
            groups = [
                group
                for group in groups
                if any(k not in found or found[k].verdict != "proved" for k in group)
            ]
        if not budget.overtaken.is_set():
            found |= self._at_once(groups, budget)
        not_tried = Finding("unknown", 0.0, budget.spent(0))
        return [found.get(k, not_tried) for k in range(len(self.specs.every))]

    def _groups(self, budget: Budget, first: Collection[int]) -> list[list[int]]:
        every, groups, boxes = self.specs.every, list[list[int]](), 0
        apart = budget.executor is not None and is_binary(self.network)
        together: list[int] = []
        for k in sorted(range(len(every)), key=lambda position: position not in first):
            spec = every[k]
            if apart or not spec.is_plain or self.specs.relates(spec):
                groups.append([k])
                continue
            if not together or (budget.survey and boxes >= _MANY_BOXES):
                groups.append(together := [])
                boxes = 0
            together.append(k)
            boxes += len(spec.when)
        return groups

    def _at_once(self, groups: list[list[int]], budget: Budget) -> dict[int, Finding]:
        """Branch and bound shares out its own work, so it is led from here."""
        every, found = self.specs.every, dict[int, Finding]()
        branches = not (budget.survey or is_binary(self.network))
        led = [g for g in groups if branches and not (every[g[0]].order or every[g[0]].measure)]
        if 1 in (len(groups), budget.threads) and not budget.executor:
            led = groups
        with Calls[list[int], list[Finding]](budget.executor, budget.threads) as calls:
            try:
                for group in groups:
                    if group not in led:
                        calls.start(group, partial(self.one, group, replace(budget, executor=None)))
                for group in led:
                    found.update(zip(group, self.one(group, budget), strict=True))
                while calls:
                    for group, findings in calls.finished():
                        found.update(zip(group, findings, strict=True))
                        _signal(findings, budget)
                    if budget.executor and budget.spent(0):  # Those here would end at once.
                        break
            except BaseException:
                budget.interrupted.set()
                raise
        return found

    def one(self, group: Sequence[int], budget: Budget) -> list[Finding]:
        problem = Problem(self.network, self.specs, self.arithmetic, budget.deadline)
        specs = list(map(self.specs.at, group))
        spec, each = specs[0], [problem] * specs[0].runs
        if self.second and spec.runs == 2:
            each[1] = Problem(self.second[0], self.specs, self.second[1], budget.deadline)
        if spec.loop:
            from ouroboros.verify.discrete.search import search_loop

            findings = [search_loop(problem, spec, budget)]
        elif self.specs.relates(spec) or each[-1] is not problem:
            alone = partial(self._alone, problem, [spec.but(assume=())])
            findings = [search_related(each, spec, budget, lambda own: alone(own)[0])]
        else:
            findings = self._alone(problem, specs, budget)
            if findings[0].reason == NEARLY_THE_TOLERANCE and not budget.survey:
                findings = [search_pairs(each, spec, budget) or findings[0]]
        _signal(findings, budget)
        return findings

    def _alone(self, problem: Problem, specs: Sequence[Spec], budget: Budget) -> list[Finding]:
        """With no regard for assumptions."""
        if order := specs[0].order:
            return [search_monotonicity(problem, specs[0], order, budget)]
        if specs[0].measure:
            return [search_probability(problem, specs[0], budget)]
        if is_binary(self.network):
            return search_with(self.engine, self.how, problem, specs, budget)
        if budget.survey:
            return survey_reachability(problem, specs, budget)
        found = {}
        for k, spec in enumerate(
            specs if self.engine == "auto" and len(specs) <= _MOST_FOR_TWINS else ()
        ):
            if not (finding := search_twins(problem, spec, budget)):
                break
            found[k] = finding
        rest = specs[len(found) :]
        return [
            *found.values(),
            *(search_with(self.engine, self.how, problem, rest, budget) if rest else ()),
        ]


def _signal(findings: Sequence[Finding], budget: Budget) -> None:
    if not budget.survey and any(each.verdict == "violated" for each in findings):
        budget.overtaken.set()


def record(
    network: AnyNetwork,
    specs: SpecSet,
    arithmetic: str,
    findings: Sequence[Finding],
    notes: Mapping[str, object],
) -> bytes:
    """A bundle of the proofs, for the checker to accept or not."""
    proofs = [finding.proof for finding in findings if finding.proof]
    return encode(network, specs, proofs, arithmetic, notes)
