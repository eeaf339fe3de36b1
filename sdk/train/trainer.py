"""Gradient steps, a round at a time. No choice here depends on the clock, and a round can stop and
go on later, so the same task gives the same weights however it was interrupted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ouroboros.errors import InputError
from ouroboros.integers import AnyNetwork
from ouroboros.spec import Monotonicity, Probability, Reachability
from ouroboros.task import Task
from ouroboros.train.claim_lessons import ProbabilityLesson, ReachabilityLesson
from ouroboros.train.data import Rows
from ouroboros.train.learner import Learner, forward, take, warmed_and_cooled
from ouroboros.train.lesson import Lesson
from ouroboros.train.objective import data_loss, is_regression
from ouroboros.train.optimiser import Adam
from ouroboros.train.order_lesson import MonotonicityLesson
from ouroboros.verify.outcome import Budget, Finding

_ROWS_PER_STEP = 512
_FIRST_RATE, _LATER_RATE = 1e-2, 5e-3  # Each round warms up to its rate, and then cools to 0.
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
        self._lessons = _lessons(task, learner, arithmetic)
        self._weights = [part for layer in learner.parameters for part in layer]
        self._optimiser = Adam(self._weights)
        self.round = 0
        self.rejected = 0  # Rounds in a row that were rejected early.
        self.failed: list[int] = []  # The specs that the latest search did not prove.
        self._step = 0
        self._fine_tuning = self._short = False

    def network(self) -> AnyNetwork:
        return self._learner.network()

    def finish_round(self, budget: Budget) -> bool:
        """False if the budget ran out first."""
        steps, peak = self._task.steps, _FIRST_RATE
        if self.round > 0:
            steps, peak = max(steps // 8, 120) // (3 if self._short else 1), _LATER_RATE
        peak *= min(1.0, (32 / max(self._task.hidden, default=1)) ** 0.5)
        frozen = 2 * max(len(self._learner.parameters) - 2, 0) * self._fine_tuning
        for k, weight in enumerate(self._weights):
            weight.requires_grad_(k >= frozen)
        for lesson in self._lessons:
            lesson.prepare()
        while self._step < steps:
            if budget.spent(0):
                return False
            self._take_step(peak * warmed_and_cooled(self._step, steps))
            self._step += 1
        return True

    def _take_step(self, rate: float) -> None:
        layers = self._learner.layers()
        picks = self._random.integers(len(self._inputs), size=_ROWS_PER_STEP)
        lessons = self._lessons if self.round > 0 else []  # They start out empty.
        drawn = [lesson.draw(self._random) for lesson in lessons]
        parts = [take(self._inputs, picks), *(points for _, points in drawn)]
        sizes = [len(part) for part in parts]
        on_rows, *on_cases = torch.split(forward(layers, torch.cat(parts)), sizes)
        loss = data_loss(self._task.objective, on_rows, take(self._targets, picks))
        for lesson, (cases, _), outputs in zip(lessons, drawn, on_cases, strict=True):
            own = lesson.loss(layers, cases, outputs, self._random, self._step)
            loss = loss.add(own, alpha=_SPEC_WEIGHT)
        # A spec's loss can be steep at the far ends of the domain.
        self._optimiser.step(loss, rate, clipped=bool(lessons))

    def spot_check(self, network: AnyNetwork) -> list[float]:
        """For each lesson, the share of its earlier counterexamples that still fail."""
        failing = [lesson.still_failing(network) for lesson in self._lessons]
        return [float(each.mean()) if len(each) else 0.0 for each in failing]

    def after_rejection(self, failing: Sequence[float]) -> None:
        for lesson, share in zip(self._lessons, failing, strict=True):
            if share > 0.1 or (share and not self._task.bound_loss):
                lesson.insist()
        self.rejected += 1
        self._next_round(nearly=max(failing) < 0.01)

    def after_search(self, findings: Sequence[Finding]) -> None:
        for lesson in self._lessons:
            lesson.absorb(findings)
        self.rejected = 0
        self.failed = [k for k, finding in enumerate(findings) if finding.verdict != "proved"]
        self._next_round(nearly=all(findings[k].share > 0.999 for k in self.failed))

    def _next_round(self, nearly: bool) -> None:
        # Never twice in a row: the last layers alone may not be able to do it.
        self._fine_tuning = self._task.fine_tuning and nearly and not self._fine_tuning
        self._short = nearly or self.rejected > 0
        self.round += 1
        self._step = 0
        network = self.network()
        self._learner.renew_grids()
        for lesson in self._lessons:
            lesson.plan(network, self._random)

    def state(self) -> dict[str, Any]:
        return {
            "counters": [self.round, self.rejected, self.failed, self._step],
            "kind": [self._fine_tuning, self._short],
            "random": self._random.bit_generator.state,
            "weights": [weight.detach().cpu() for weight in self._weights],
            "grids": [grid.cpu() for grid in self._learner.grids],
            "optimiser": self._optimiser.state,
            "lessons": [
                {name: torch.tensor(array) for name, array in lesson.state.items()}
                for lesson in self._lessons
            ],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.round, self.rejected, self.failed, self._step = state["counters"]
        self._fine_tuning, self._short = state["kind"]
        self._random.bit_generator.state = state["random"]
        for weight, saved in zip(self._weights, state["weights"], strict=True):
            weight.detach().copy_(saved)
        self._learner.grids = [grid.to(self._learner.device) for grid in state["grids"]]
        self._optimiser.restore(state["optimiser"])
        for lesson, saved in zip(self._lessons, state["lessons"], strict=True):
            lesson.state |= {name: tensor.numpy() for name, tensor in saved.items()}


def _lessons(task: Task, learner: Learner, arithmetic: str) -> list[Lesson]:
    lessons: list[Lesson] = []
    specs = list(enumerate(task.specs.specs))
    if reachability := [k for k, spec in specs if isinstance(spec, Reachability)]:
        lessons.append(ReachabilityLesson(task, learner, reachability))
    for position, spec in specs:
        if isinstance(spec, Probability):
            lessons.append(ProbabilityLesson(task, learner, position, spec))
        elif isinstance(spec, Monotonicity) and task.weights == "free":
            if spec.tolerance == 0 and arithmetic != "int":
                raise InputError(
                    f"{task.specs.label(position)}: in float32, a tolerance of 0 needs "
                    'weights = "signed"; or train in integer arithmetic'
                )
            lessons.append(MonotonicityLesson(task, learner, position, spec))
    return lessons
