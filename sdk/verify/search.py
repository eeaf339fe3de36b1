"""Runs the search for each spec of a set, and puts what they prove before the checker."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ouroboros.box_table import BoxTable
from ouroboros.bundle import encode
from ouroboros.integers import AnyNetwork
from ouroboros.network import is_binary
from ouroboros.spec import Monotonicity, Probability, Reachability, Spec, SpecSet
from ouroboros.verify.engines import confirm_fit, search_with
from ouroboros.verify.monotonicity import search_monotonicity
from ouroboros.verify.outcome import OTHER_VIOLATED, Budget, Finding
from ouroboros.verify.polyzono.abstraction import Refinement
from ouroboros.verify.probability import search_probability
from ouroboros.verify.problem import Problem
from ouroboros.verify.survey import survey_reachability

_USUAL = Refinement()
_GLANCE = 4096  # Boxes.
_NOT_TRIED = Finding("unknown", 0.0, OTHER_VIOLATED)
_OVERFLOW = "overflow cannot be excluded: some value may pass 1.7e38 inside the domain"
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
) -> list[Finding]:
    """A finding for each spec. Those at the positions `first` are tried before the others."""
    confirm_fit(network, specs, engine)
    problem = Problem(network, specs, arithmetic, budget.deadline)
    overflow = problem.may_overflow()
    if overflow and arithmetic == "int":  # What the network computes there is not defined.
        unknown = Finding("unknown", 0.0, budget.spent(0) or _INTEGER_OVERFLOW)
        return [unknown] * len([*specs.specs, *specs.tables])
    overflow = overflow and not budget.spent(0)
    if overflow:  # Only a witness is still worth looking for.
        budget = replace(budget, boxes=min(budget.boxes, _GLANCE))
    every = [*specs.specs, *specs.tables]
    order = sorted(range(len(every)), key=lambda position: position not in first)
    together = [k for k in order if isinstance(every[k], Reachability | BoxTable)]
    groups = [
        together if together and k == together[0] else [k]
        for k in order
        if not isinstance(every[k], Reachability | BoxTable) or k == together[0]
    ]
    findings = [_NOT_TRIED] * len(order)
    # A glance at each group first, so that a hard spec does not hide a plainly violated one.
    glance = [replace(budget, boxes=_GLANCE)] if len(groups) > 1 and not budget.survey else []
    for allowed in [*glance, budget]:
        for group in groups:
            violated = any(finding.verdict == "violated" for finding in findings)
            if (violated and not budget.survey) or all(
                findings[k].verdict == "proved" for k in group
            ):
                continue
            found = _search(problem, [every[k] for k in group], allowed, engine, how)
            for position, finding in zip(group, found, strict=True):
                findings[position] = finding
    if overflow:
        return [
            each
            if each.verdict == "violated"
            else replace(each, verdict="unknown", reason=_OVERFLOW, proof=None)
            for each in findings
        ]
    return findings


def _search(
    problem: Problem, specs: Sequence[Spec | BoxTable], budget: Budget, engine: str, how: Refinement
) -> list[Finding]:
    if isinstance(specs[0], Monotonicity):
        return [search_monotonicity(problem, specs[0], budget)]
    if isinstance(specs[0], Probability):
        return [search_probability(problem, specs[0], budget)]
    if budget.survey and not is_binary(problem.network):
        return survey_reachability(
            problem, [s for s in specs if isinstance(s, Reachability)], budget
        )
    both = [spec for spec in specs if isinstance(spec, Reachability | BoxTable)]
    return search_with(engine, how, problem, both, budget)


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
