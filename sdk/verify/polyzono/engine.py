"""Reachability by refining one enclosure of each box. It splits nothing, and has no certificate."""

from collections.abc import Sequence

import numpy as np

from ouroboros.graph.network import Network
from ouroboros.specs.form import Spec
from ouroboros.verify.outcome import Budget, Finding
from ouroboros.verify.polyzono.abstraction import Abstraction, Range
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.polyzono.zonotope import Factors, Stopped, Zonotope
from ouroboros.verify.problem import Problem
from ouroboros.verify.regions import Regions

_PATIENCE = 6  # Refinements in a row that bring no claim nearer.


def search_polyzono(
    problem: Problem, specs: Sequence[Spec], budget: Budget, how: Refinement
) -> list[Finding]:
    findings = []
    for spec in specs:
        regions, proved = Regions(problem, spec), 0
        reason = "higher orders no longer tighten the enclosure, within its budget of generators"
        try:
            with np.errstate(all="ignore"):
                while proved < len(regions) and _proves(problem, regions, proved, budget, how):
                    proved += 1
        except Stopped as stop:
            reason = str(stop)
        whole = proved == len(regions)
        findings.append(
            Finding("proved", 1.0) if whole else Finding("unknown", proved / len(regions), reason)
        )
    return findings


def _proves(problem: Problem, regions: Regions, box: int, budget: Budget, how: Refinement) -> bool:
    assert isinstance(problem.network, Network)
    abstraction = Abstraction(problem.network, problem.rounds, how, lambda: budget.spent(0))
    (low,), (high,) = problem.bounds.centred(*(end[box, None] for end in regions.outer))
    table, known = regions.table, dict[int, Range]()
    clause_of = np.repeat(np.arange(len(table.clause_start) - 1), np.diff(table.clause_start))
    best, still_open, idle = np.full(len(clause_of), -np.inf), np.ones(len(clause_of), np.bool_), 0
    while idle < _PATIENCE:
        # Mapping the outputs to the claims' margins keeps their dependence on each other: the
        # paper's argmax trick. Claims of proved clauses are masked.
        rows, bounds = table.coefficients[still_open], regions.bounds[box][still_open]
        outputs = abstraction.image(Zonotope.between(low, high), Factors(), known)
        margin = np.concatenate(
            [
                outputs.mapped(rows[k : k + 64], -bounds[k : k + 64]).range()[0]
                for k in range(0, len(rows), 64)
            ]
        )
        idle = 0 if (margin > 0.99 * best[still_open]).any() else idle + 1
        best[still_open] = np.fmax(best[still_open], margin)
        still_open = ~np.isin(clause_of, clause_of[best > 0])
        if not still_open.any():
            return True
        point = low + (high - low) * problem.random.random(len(low))
        if not abstraction.refine(point, table.coefficients[still_open]):
            break
    return False
