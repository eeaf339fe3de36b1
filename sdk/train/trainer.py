"""Gradient steps, a round at a time, on the data and on what the specs still need."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ouroboros.graph.integers import AnyNetwork
from ouroboros.specs.claims import Clause
from ouroboros.task import Task
from ouroboros.train.claim_penalties import ProbabilityPenalty, ReachabilityPenalty
from ouroboros.train.data import Rows
from ouroboros.train.descent import ROWS_PER_STEP, Descent, steps_of_round
from ouroboros.train.draft import Draft, Scaling, random_layers
from ouroboros.train.learner import Learner, data_loss, forward, take, torch_for
from ouroboros.train.limits import Limits
from ouroboros.train.order_penalty import MonotonicityPenalty
from ouroboros.train.pair_penalties import PairPenalty, SensitivityPenalty
from ouroboros.train.penalty import OnlySpecs, Penalty
from ouroboros.train.signed import directions_of, weight_signs
from ouroboros.train.steering import STEPS_BETWEEN_LOOKS, Steering, steerings_for
from ouroboros.train.units import Units
from ouroboros.train.warm import Start
from ouroboros.verify.outcome import Budget, Finding

_FIRST_RATE = 1e-2
_STEPS_OF_A_FIT = 2400  # What a first round that was fitted elsewhere counts as.
_STEERED_STEPS = 1500
_SPEC_WEIGHT = 0.05  # Against the data's, before a spec has ever failed.


def plain_draft(task: Task, rows: Rows, random: np.random.Generator) -> Draft:
    scaling, specs = Scaling.of(task, rows), task.specs
    if task.start is None:
        layers = random_layers([len(specs.inputs), *task.widths, len(specs.outputs)], random)
    else:
        layers = Start(task).plain(scaling)
    limits = Limits.of(specs, rows.targets if task.is_regression else None, only_equalities=True)
    draft = Draft(layers, task.activation, scaling, [], limits=limits)
    if task.weights != "signed":
        return draft
    like = [] if task.start is None else [weight for weight, _ in layers]
    return replace(draft, signs=weight_signs(directions_of(specs), draft.hidden, like))


class Trainer:
    def __init__(self, task: Task, rows: Rows, arithmetic: str, draft: Draft | None = None) -> None:
        """A `draft` has had its first round. With none, the model is plain."""
        self._task, self._rows = task, rows
        self._random = np.random.default_rng(task.seed)
        learner = self._learner = Learner(
            task, draft or plain_draft(task, rows, self._random), arithmetic
        )
        self._inputs = learner.standardised(rows.inputs)
        self._targets = (
            learner.tensor((rows.targets - learner.offset) / learner.gain)
            if task.is_regression
            else learner.tensor(rows.targets)
        )
        self._penalties = _penalties(task, learner)
        self._steerings = steerings_for(task.specs, learner)
        self._weights = [part for layer in learner.parameters for part in layer]
        decay = 0 if draft else task.weight_decay or 0
        self._descent = Descent(self._weights, self._random, decay)
        self.round = 0
        self._rejected = 0  # Rounds in a row that were rejected early.
        self.failed: list[int] = []  # The specs that the latest search did not prove.
        self._fine_tuning = self._short = False

    @property
    def chosen(self) -> dict[str, object]:
        draft = self._learner.draft
        return {"hidden": draft.hidden, "weights": "signed" if draft.signs else "free"}

    @property
    def share_done(self) -> float:
        """Of this round."""
        return self._descent.done / self._steps

    @property
    def _steps(self) -> int:
        first = self._task.first_steps if self._task.is_plain else _STEPS_OF_A_FIT
        steps = steps_of_round(self.round, first) // (3 if self._short else 1)
        # The weight of a loop needs many looks to come down again, and the data then to be fitted.
        return max(steps, _STEERED_STEPS * any(each.is_active for each in self._steerings))

    @property
    def _lessons(self) -> list[Penalty | Steering]:
        return [*self._penalties, *self._steerings]

    def network(self) -> AnyNetwork:
        return self._learner.network()

    def finish_round(self, budget: Budget) -> bool:
        """False if the budget ran out first."""
        hidden = self._learner.draft.hidden
        peak = self._task.learning_rate or _FIRST_RATE * min(1, 32 / max(hidden, default=1)) ** 0.5
        peak *= 0.5 if self.round or self._task.start is not None else 1
        frozen = 2 * max(len(self._learner.parameters) - 2, 0) * self._fine_tuning
        for k, weight in enumerate(self._weights):
            weight.requires_grad_(k >= frozen)
        for each in self._lessons:
            each.prepare()
        with torch_for(hidden):
            return self._descent.run(self._take_step, self._steps, peak, lambda: budget.spent(0))

    def _take_step(self, rate: float) -> None:
        layers = self._learner.layers()
        picks = self._rows.draw(self._random, ROWS_PER_STEP)
        penalties = self._penalties if self.round > 0 else []  # They start out empty.
        drawn = [penalty.draw(self._random) for penalty in penalties]
        parts = [take(self._inputs, picks), *(points for _, points in drawn)]
        sizes = [len(part) for part in parts]
        outputs = self._learner.limited(forward(layers, torch.cat(parts)))
        on_rows, *on_cases = torch.split(outputs, sizes)
        loss = data_loss(self._task.objective, on_rows, take(self._targets, picks))
        for penalty, (cases, _), outputs in zip(penalties, drawn, on_cases, strict=True):
            own = penalty.loss(layers, cases, outputs, self._random, self._descent.done)
            loss = loss.add(own, alpha=_SPEC_WEIGHT)
        for each in (steerings := [each for each in self._steerings if each.is_active]):
            if (self._descent.done + 1) % STEPS_BETWEEN_LOOKS == 0:
                each.look(self.network(), self._random)
            own = each.loss(self._learner.limited(forward(layers, each.points)))
            loss = loss.add(own, alpha=each.weight)
        # A spec's loss can be steep at the far ends of the domain.
        self._descent.step(loss, rate, clipped=bool(penalties or steerings))

    def rejects(self, network: AnyNetwork) -> bool:
        """Whether an earlier counterexample still fails, so that a search is not worth its time. If
        so, the next round begins."""
        # The bound loss needs fresh boxes, so with it no two rounds in a row are rejected.
        if not self._task.early_rejection or (self._rejected and self._task.bound_loss):
            return False
        cases = [penalty.still_failing(network) for penalty in self._penalties]
        failing = [float(each.mean()) if len(each) else 0.0 for each in cases]
        if not any(failing):
            return False
        for penalty, share in zip(self._penalties, failing, strict=True):
            if share > 0.1 or (share and not self._task.bound_loss):
                penalty.raise_weight()
        self._rejected += 1
        self._next_round(nearly=max(failing) < 0.01)
        return True

    def after_search(self, findings: Sequence[Finding]) -> None:
        for penalty in self._penalties:
            penalty.absorb(findings)
        for each in self._steerings:
            each.absorb(findings[each.position], self.network(), self._random)
        self._rejected = 0
        self.failed = [k for k, finding in enumerate(findings) if finding.verdict != "proved"]
        self._next_round(nearly=all(findings[k].share > 0.999 for k in self.failed))

    def _next_round(self, nearly: bool) -> None:
        # Never twice in a row: the last layers alone may not be able to do it.
        self._fine_tuning = self._task.fine_tuning and nearly and not self._fine_tuning
        self._short = nearly or self._rejected > 0
        self.round += 1
        self._descent.done = 0
        network = self.network()
        self._learner.renew_grids()
        for penalty in self._penalties:
            penalty.plan(network, self._random)

    def state(self) -> dict[str, Any]:
        return {
            "counters": [self.round, self._rejected, self.failed, self._descent.done],
            "kind": [self._fine_tuning, self._short],
            **self._descent.state(),
            "grids": [grid.cpu().numpy() for grid in self._learner.grids],
            "lessons": [each.state for each in self._lessons],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.round, self._rejected, self.failed, self._descent.done = state["counters"]
        self._fine_tuning, self._short = state["kind"]
        self._descent.restore(state)
        self._learner.grids = list(map(self._learner.tensor, state["grids"]))
        for each, saved in zip(self._lessons, state["lessons"], strict=True):
            each.state |= saved


def _penalties(task: Task, learner: Learner) -> list[Penalty]:
    """For what is not true by construction."""
    specs, limits = task.specs, learner.draft.limits
    left = [limits.left_of(specs, s) if limits else specs.clauses(s) for s in specs.specs]
    return penalties_for(task, learner, left, by_signs=bool(learner.draft.signs))


def penalties_for(
    task: Task | OnlySpecs, units: Units, left: Sequence[Sequence[Clause]], by_signs: bool = False
) -> list[Penalty]:
    """`left` has each spec's clauses that are still to be made true."""
    penalties: list[Penalty] = []
    specs = task.specs
    groups = defaultdict[tuple[str, ...], dict[int, Sequence[Clause]]](dict)
    for position, spec in enumerate(specs.specs):
        if spec.is_plain and left[position]:
            groups[tuple(map(str, spec.assume))][position] = left[position]
    penalties += (ReachabilityPenalty(task, units, claims) for claims in groups.values())
    for position, spec in enumerate(specs.specs):
        if spec.measure and left[position]:
            penalties.append(ProbabilityPenalty(task, units, position, left[position]))
        elif spec.order and not by_signs:
            penalties.append(MonotonicityPenalty(task, units, position, spec.order))
        elif spec.steadiness and spec.steadiness.at_most:
            penalties.append(SensitivityPenalty(task, units, position))
        elif spec.changes is not None:
            penalties.append(PairPenalty(task, units, position))
    return penalties
