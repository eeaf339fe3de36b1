"""Counterexamples to reachability that hide from a survey, found in a way that repeats.

It has the attack and the branching of the full search, but takes one branch at a time, and
counts branches in the place of seconds.
"""

from dataclasses import replace

import numpy as np

from ouroboros.specs.form import Spec
from ouroboros.verify import _bounds
from ouroboros.verify.branches import Job, Piece, Queue
from ouroboros.verify.outcome import Budget, Counterexample
from ouroboros.verify.problem import Problem
from ouroboros.verify.provers import Provers, one_table
from ouroboros.verify.reachability import FEW_INPUTS
from ouroboros.verify.regions import Regions

_BRANCHES_IN_A_TURN = 64
_NO_LIMIT = 1e6  # Seconds.


def hunt(problem: Problem, spec: Spec, budget: Budget, seed: int) -> list[Counterexample]:
    """For a network with no input curves."""
    regions = Regions(problem, spec)
    claims, (sets,) = one_table([regions])
    whole, clauses = problem.integer.tolist(), len(regions.table.clause_start) - 1
    prover = Provers(problem.network, problem.rounds, whole, claims, budget.deadline).own()
    found: dict[bytes, Counterexample] = {}

    def note(box: int, suspect: _bounds.Suspect) -> bool:
        witness = regions.confirm(box, np.array(suspect.point)) if suspect.margin <= 0 else None
        if witness:
            found[witness.inputs.tobytes()] = witness
        return witness is not None

    queue = Queue()
    for n in range(max(budget.boxes // (2 * _BRANCHES_IN_A_TURN), 1)):
        box = (n + seed) % len(regions)
        low, high = (end[box] for end in regions.outer)
        is_wide = bool(np.count_nonzero(regions.inner[0][box] < regions.inner[1][box]) > FEW_INPUTS)
        root = _bounds.Branch(low, high, sets[box], clauses, is_wide, False)
        if not budget.spent(0):
            note(box, prover.attack(root, _NO_LIMIT, 1000 * seed + n))
        if n < len(regions) and not is_wide:
            queue.push(Job(0, box, root, Piece()))
    done = 0
    while queue and not budget.spent(done):
        job = queue.pop()
        note(job.box, prover.attack(job.branch, _NO_LIMIT, done))
        stack, end = [job.branch], done + _BRANCHES_IN_A_TURN
        while stack and done < end:  # Depth first, which soon reaches the smallest boxes.
            made, done = prover.run(stack.pop(), 0, 1), done + 1
            if note(job.box, made.suspect):  # Its neighbours would only fail in the same way.
                break
            stack += [part for _, part in reversed(made.take_gaps())]
        for part in stack:
            queue.push(replace(job, branch=part))
    return list(found.values())
