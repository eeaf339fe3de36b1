"""Reachability, for a network that has an encoder.

Branch and bound is strongest over boxes of features. But such a box has corners that no input
gives, so a witness there may be no real one. Splitting the inputs themselves is weaker, and has no
such gap.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import BY_TREE, FEATURES, Proof, joined
from ouroboros.specs.form import Spec
from ouroboros.specs.ranges import Box, Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import confirm
from ouroboros.verify.outcome import Budget, Finding
from ouroboros.verify.problem import Problem
from ouroboros.verify.reachability import search_reachability
from ouroboros.verify.survey import survey_reachability

_BRIEF_BOXES, _POINTS = 1024, 512
_OVER_FEATURES = Proof(BY_TREE, np.array([FEATURES], np.int32))


def search_encoded(
    problem: Problem, specs: Sequence[Spec], budget: Budget, engine: str
) -> list[Finding]:
    brief = replace(budget, boxes=min(budget.boxes, _BRIEF_BOXES))
    found = survey_reachability(problem, specs, brief)
    for over_features in (True, False):
        for k, spec in enumerate(specs):
            if any(each.verdict == "violated" for each in found) or budget.spent(0):
                return found
            if found[k].verdict == "proved":
                continue
            if over_features:
                found[k] = _over_features(problem, spec, budget, engine) or found[k]
            else:
                (found[k],) = survey_reachability(problem, [spec], budget)
    return found


def _over_features(problem: Problem, spec: Spec, budget: Budget, engine: str) -> Finding | None:
    """With half of the time."""
    assert problem.network.encoder
    budget = replace(budget, deadline=(time.monotonic() + budget.deadline) / 2)
    domain, ends = problem.network.encoder.domain, enclose(problem.specs, spec.when)
    each_box = [
        spec.but(when=({n: Range(*side) for n, *side in zip(domain, low, high, strict=True)},))
        for low, high in zip(*problem.axes.seen(*ends), strict=True)
    ]
    specs = SpecSet(domain, problem.specs.outputs, each_box)
    inner = Problem(problem.network.inner, specs, problem.arithmetic, budget.deadline)
    findings = search_reachability(inner, specs.specs, budget, engine)
    if all(each.proof for each in findings):
        proofs = (part for each in findings if each.proof for part in (_OVER_FEATURES, each.proof))
        return Finding("proved", 1.0, proof=joined(list(proofs)))
    for when, finding in zip(spec.when, findings, strict=True):
        for suspect in finding.counterexamples:
            point = _nearest(problem, when, suspect.inputs[0])
            if witness := confirm(problem, suspect.clauses, point, when):
                return Finding("violated", 0.0, "", (witness,))
    return None


def _nearest(problem: Problem, when: Box, features: Floats) -> Floats:
    """The point of the box whose features are most like those."""
    encoder, (low, high) = problem.network.encoder, enclose(problem.specs, [when], outwards=False)
    assert encoder
    points = problem.axes.between(low, high, np.linspace(0, 1, _POINTS)[:, None])
    points = problem.snap(points, low, high)
    misses = (encoder(problem.axes.given(points)) - features) ** 2
    return np.array(
        [points[misses[:, own].sum(1).argmin(), k] for k, own in enumerate(encoder.columns)]
    )
