"""Gradient steps, a round at a time, on the data and on what the specs still need."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ouroboros.errors import InputError
from ouroboros.graph.integers import AnyNetwork
from ouroboros.task import Task
from ouroboros.train.claim_penalties import ProbabilityPenalty, ReachabilityPenalty
from ouroboros.train.data import Rows
from ouroboros.train.descent import ROWS_PER_STEP, Descent, steps_of_round
from ouroboros.train.learner import Learner, forward, take
from ouroboros.train.objective import data_loss, is_regression
from ouroboros.train.order_penalty import MonotonicityPenalty
from ouroboros.train.penalty import Penalty
from ouroboros.verify.outcome import Budget, Finding

_FIRST_RATE, _LATER_RATE = 1e-2, 5e-3
_SPEC_WEIGHT = 0.05  # Against the data's, before a spec has ever failed.


class Trainer:
    def __init__(self, task: Task, rows: Rows, arithmetic: str) -> None:
        self._task = task
        self._random = np.random.default_rng(task.seed)
        learner = self._learner = Learner(task, rows, arithmetic, self._random)
        self._inputs = learner.standardised(rows.inputs)
        scaled = is_regression(task.objective)
        self._targets = learner.tensor(
            (rows.targets - learner.offset) / learner.gain if scaled else rows.targets
        )
        self._penalties = _penalties(task, learner, arithmetic)
        self._weights = [part for layer in learner.parameters for part in layer]
        self._descent = Descent(self._weights, self._random)
        self.round = 0
        self.rejected = 0  # Rounds in a row that were rejected early.
        self.failed: list[int] = []  # The specs that the latest search did not prove.
        self._fine_tuning = self._short = False

    def network(self) -> AnyNetwork:
        return self._learner.network()

    def finish_round(self, budget: Budget) -> bool:
        """False if the budget ran out first."""
        steps = steps_of_round(self.round, self._task.steps) // (3 if self._short else 1)
        peak = _LATER_RATE if self.round else _FIRST_RATE
        peak *= min(1.0, (32 / max(self._task.hidden, default=1)) ** 0.5)
        frozen = 2 * max(len(self._learner.parameters) - 2, 0) * self._fine_tuning
        for k, weight in enumerate(self._weights):
            weight.requires_grad_(k >= frozen)
        for penalty in self._penalties:
            penalty.prepare()
        return self._descent.run(self._take_step, steps, peak, lambda: budget.spent(0))

    def _take_step(self, rate: float) -> None:
        layers = self._learner.layers()
        picks = self._random.integers(len(self._inputs), size=ROWS_PER_STEP)
        penalties = self._penalties if self.round > 0 else []  # They start out empty.
        drawn = [penalty.draw(self._random) for penalty in penalties]
        parts = [take(self._inputs, picks), *(points for _, points in drawn)]
        sizes = [len(part) for part in parts]
        on_rows, *on_cases = torch.split(forward(layers, torch.cat(parts)), sizes)
        loss = data_loss(self._task.objective, on_rows, take(self._targets, picks))
        for penalty, (cases, _), outputs in zip(penalties, drawn, on_cases, strict=True):
            own = penalty.loss(layers, cases, outputs, self._random, self._descent.done)
            loss = loss.add(own, alpha=_SPEC_WEIGHT)
        # A spec's loss can be steep at the far ends of the domain.
        self._descent.step(loss, rate, clipped=bool(penalties))

    def spot_check(self, network: AnyNetwork) -> list[float]:
        """For each penalty, the share of its earlier counterexamples that still fail."""
        failing = [penalty.still_failing(network) for penalty in self._penalties]
        return [float(each.mean()) if len(each) else 0.0 for each in failing]

    def after_rejection(self, failing: Sequence[float]) -> None:
        for penalty, share in zip(self._penalties, failing, strict=True):
            if share > 0.1 or (share and not self._task.bound_loss):
                penalty.raise_weight()
        self.rejected += 1
        self._next_round(nearly=max(failing) < 0.01)

    def after_search(self, findings: Sequence[Finding]) -> None:
        for penalty in self._penalties:
            penalty.absorb(findings)
        self.rejected = 0
        self.failed = [k for k, finding in enumerate(findings) if finding.verdict != "proved"]
        self._next_round(nearly=all(findings[k].share > 0.999 for k in self.failed))

    def _next_round(self, nearly: bool) -> None:
        # Never twice in a row: the last layers alone may not be able to do it.
        self._fine_tuning = self._task.fine_tuning and nearly and not self._fine_tuning
        self._short = nearly or self.rejected > 0
        self.round += 1
        self._descent.done = 0
        network = self.network()
        self._learner.renew_grids()
        for penalty in self._penalties:
            penalty.plan(network, self._random)

    def state(self) -> dict[str, Any]:
        return {
            "counters": [self.round, self.rejected, self.failed, self._descent.done],
            "kind": [self._fine_tuning, self._short],
            **self._descent.state(),
            "grids": [grid.cpu() for grid in self._learner.grids],
            "lessons": [
                {name: torch.tensor(array) for name, array in penalty.state.items()}
                for penalty in self._penalties
            ],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.round, self.rejected, self.failed, self._descent.done = state["counters"]
        self._fine_tuning, self._short = state["kind"]
        self._descent.restore(state)
        self._learner.grids = [grid.to(self._learner.device) for grid in state["grids"]]
        for penalty, saved in zip(self._penalties, state["lessons"], strict=True):
            penalty.state |= {name: tensor.numpy() for name, tensor in saved.items()}


def _penalties(task: Task, learner: Learner, arithmetic: str) -> list[Penalty]:
    penalties: list[Penalty] = []
    specs = list(enumerate(task.specs.specs))
    if reachability := [k for k, spec in specs if spec.is_plain]:
        penalties.append(ReachabilityPenalty(task, learner, reachability))
    for position, spec in specs:
        if spec.measure:
            penalties.append(ProbabilityPenalty(task, learner, position, spec))
        elif spec.order and task.weights == "free":
            if spec.order.tolerance == 0 and arithmetic != "int":
                raise InputError(
                    f"{task.specs.label(position)}: in float32, a tolerance of 0 needs "
                    'weights = "signed"; or train in integer arithmetic'
                )
            penalties.append(MonotonicityPenalty(task, learner, position, spec.order))
    return penalties
