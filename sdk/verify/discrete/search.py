"""The search for one loop: an attack, and then ways to a proof, each with more and more work."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.bundles.writing import joined
from ouroboros.specs.form import Spec
from ouroboros.verify.discrete.observation import Missed, Observation
from ouroboros.verify.discrete.stages import Link, Open, OutOfWork, Stages, Work
from ouroboros.verify.discrete.ways import Ways
from ouroboros.verify.outcome import Budget, Finding, Held
from ouroboros.verify.problem import Problem

log = logging.getLogger("ouroboros.verify")

# Of the budget, for the first level. Each further one takes four times more. A round of training
# costs far less than the second level, so several rounds come before that.
_FIRST_BOXES = 12_288


def search_loop(problem: Problem, spec: Spec, budget: Budget) -> Finding:
    stages = Stages(problem.network, problem.specs, spec, problem.arithmetic, budget.deadline)
    search = _Search(stages, budget)
    try:
        with np.errstate(all="ignore"):
            found = search.run(Observation(problem, stages, budget))
    except Missed as missed:
        return Finding("violated", 0.0, trajectory=missed.trajectory)
    except OutOfWork:  # The time ran out in a simulation.
        found = None
    reason = [budget.spent(0), search.reason, search.remark]
    return found or Finding("unknown", 0.0, "; ".join(filter(None, reason)))


class _Search:
    def __init__(self, stages: Stages, budget: Budget) -> None:
        self._stages, self._budget = stages, budget
        self.reason = ""
        self.remark = ""  # On the user's invariant.

    def run(self, seen: Observation) -> Finding | None:
        failed, level = set[tuple[object, ...]](), 0
        while not level or _FIRST_BOXES * 4**level <= self._budget.boxes:
            seen.attack(level)
            if seen.obstacle:
                self.reason = seen.obstacle
                if level:
                    return None
            for way in () if seen.obstacle else Ways(self._stages, seen, self._budget, level):
                if self._budget.spent(0):
                    return None
                if way.key in failed:
                    continue
                try:
                    work = Work.at(level + way.is_likely, self._budget)
                    return self._proved([*way.before, *way.find(work)])
                except Open as failure:
                    log.debug("level %d, %s: %s", level, way.key, failure)
                    self._note(failure, is_stated=way.key[0] == "stated")
                    failed.update([way.key] * (not isinstance(failure, OutOfWork)))
            level += 1
        return None

    def _note(self, failure: Open, is_stated: bool) -> None:
        if not is_stated:
            is_better = not (isinstance(failure, OutOfWork) and self.reason)
            self.reason = str(failure) if is_better else self.reason
            return
        why = str(failure)
        if failure.suspects is not None:
            values = zip(self._stages.loop.states, failure.suspects[0].tolist(), strict=False)
            state = ", ".join(f"{name} = {value:.6g}" for name, value in values)
            why = f"from {state}, the steps may end outside it or miss a goal"
        self.remark = f"the given invariant was not proved: {why}"

    def _proved(self, links: Sequence[Link]) -> Finding:
        proof = joined([self._stages.written_limits, *(link.written() for link in links)])
        time, held = 0, [Held(0, 0, *self._stages.initial.hull())]
        for link in links:
            time += link.steps
            if link.repeats:
                held[-1] = replace(held[-1], every=link.steps)
            elif link.end:
                held.append(Held(time, 0, *link.end.hull()))
        last, longest = links[-1], max(link.steps for link in links)
        how = f"by {_counted(len(links), 'stage')} of up to {_counted(longest, 'step')}"
        if last.repeats:
            how = f"by an invariant over {_counted(last.steps, 'step')}, {last.end}"
        reason = "; ".join(filter(None, [how, self.remark]))
        return Finding("proved", 1.0, reason, proof=proof, held=held)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
