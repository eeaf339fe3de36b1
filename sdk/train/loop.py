"""The loop: train, verify, learn from what is still open, and again.

After each round every spec is searched, those that failed last time first, within a budget of boxes
that starts at 8,192 and grows by a quarter each round. A spec's weight in the loss triples each
time that it fails. Once the specs nearly hold, rounds are a third as long.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from ouroboros.bundles.model import Model, check_within
from ouroboros.bundles.writing import COURSE
from ouroboros.errors import InputError, Rejected, choice
from ouroboros.files import PathLike, confirm_writable
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.network import Network
from ouroboros.graph.tolerance import with_tolerances
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train.checkpoint import Checkpoint, Course
from ouroboros.train.conflicts import refuse_conflicts
from ouroboros.train.contradicting_rows import count_contradicting_rows, opposed_trends
from ouroboros.train.data import Data, load_data
from ouroboros.train.draft import cost_of_a_box
from ouroboros.train.progress import Gaps, Progress, measured, quality_notes, short
from ouroboros.train.quality import quality
from ouroboros.train.quantiser import confirm_quantisable
from ouroboros.train.signals import interruptible
from ouroboros.train.trainers import AnyTrainer, trainer_for
from ouroboros.train.warm import model_of
from ouroboros.verify.outcome import Budget, Finding, Verdict
from ouroboros.verify.search import record, search
from ouroboros.verify.verifier import deadline_after, refused, thread_count

DEFAULT_TIMEOUT = 600.0
SECONDS_BETWEEN_SAVES = 10.0

_FIRST_BOXES, _MOST_BOXES = 8192, 2**18  # For each search. More boxes cost less accuracy.
_NOTED_ROUNDS, _NOTED_SPECS = 100, 8
_SECONDS_BETWEEN_STEPS = 0.25


@dataclass(frozen=True, eq=False)
class Training:
    """`model` is there exactly when the verdict is `proved`; otherwise the verdict is `unknown`.
    `findings` come from the latest search, and `network` holds the latest weights."""

    verdict: Verdict
    model: Model | None
    network: AnyNetwork
    findings: tuple[Finding, ...]
    progress: Progress
    specs: SpecSet  # Each tolerance that was not stated has the value that it got.
    arithmetic: str
    notes: Mapping[str, object]  # As a model's.
    reason: str = ""
    checkpoint: Path | None = None  # The file that this run wrote, or went on from.


def train(
    task: Task,
    *,
    arithmetic: str = "float32",
    timeout: float = DEFAULT_TIMEOUT,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    on_step: Callable[[float], None] | None = None,
) -> Training:
    """Trains until the checker accepts a proof of every spec, in `float32` or `int` arithmetic.

    After `timeout` seconds, or on Ctrl-C, it returns `unknown`. It writes its state to `checkpoint`
    then, on SIGTERM, and every ten seconds. With `resume` it starts from that file, and ends with
    the same bytes as a run that never stopped. Contradictory specs and bad data raise InputError
    before any training.
    Up to `threads` searches run at a time, here or on the `executor`; neither changes the bytes.
    `on_step` gets the share of the present round that is done, several times a second.
    """
    started = time.monotonic()
    budget = Budget(deadline_after(timeout), witnesses=256, survey=True, executor=executor)
    budget = replace(budget, threads=thread_count(threads))
    arithmetic = choice("arithmetic", arithmetic, ["float32", "int"])
    if arithmetic == "int" and task.activation != "sign":
        confirm_quantisable(task)
    if task.start is not None:
        task = replace(task, start=model_of(task.start))
    if task.device == "cuda" and not import_module("torch").cuda.is_available():
        raise InputError("the task asks for the device 'cuda', and torch finds none")
    if resume and checkpoint is None:
        raise InputError("to resume, give the path of the checkpoint")
    if checkpoint is not None:
        confirm_writable(checkpoint)
    refuse_conflicts(task.specs)

    def pause() -> None:
        if budget.spent(0):
            raise _Stopped

    with interruptible(budget.interrupted, checkpoint is not None):
        try:
            data = load_data(task, arithmetic, pause)
        except _Stopped:
            return _unstarted(task, arithmetic, budget.spent(0))
        rows = data.training
        counts = len(rows), len(data.held_out), data.outside, count_contradicting_rows(task, rows)
        progress = Progress(
            0, 0.0, {}, (), *counts, 0.0, tuple(opposed_trends(task, rows)), data.without_target
        )
        trainer = trainer_for(task, rows, arithmetic)
        saved = None if checkpoint is None else Checkpoint(checkpoint, task, rows, arithmetic)
        course = saved.restore(trainer) if saved and resume else []
        on_progress(progress)
        about = task, arithmetic, data, trainer, budget, progress, course, started
        result = _Loop(*about, on_progress, on_step, saved).run()
        if saved and result.model is None:
            saved.save(trainer, course)
    return replace(result, checkpoint=saved.used if saved else None)


@dataclass
class _Loop:
    task: Task
    arithmetic: str
    data: Data
    trainer: AnyTrainer
    budget: Budget
    progress: Progress
    course: Course
    started: float
    on_progress: Callable[[Progress], None]
    on_step: Callable[[float], None] | None
    saved: Checkpoint | None

    def __post_init__(self) -> None:
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES
        self._measured, self._gaps = measured(self.data), Gaps()

    def run(self) -> Training:
        task, arithmetic, trainer = self.task, self.arithmetic, self.trainer
        findings = _not_searched(task)
        while self._finish_round():
            network = trainer.network()
            number = trainer.round + 1
            if trainer.rejects(network):
                self._report(number, network, ())
                continue
            budget = replace(self.budget, boxes=_boxes(trainer.chosen["hidden"], trainer.round))
            before = time.monotonic() - self.progress.search_seconds
            specs = with_tolerances(task.specs, network)
            latest = tuple(search(network, specs, arithmetic, budget, first=trainer.failed))
            self.progress = replace(self.progress, search_seconds=time.monotonic() - before)
            if self.budget.spent(0):  # Cut short. A resumed run does this search again, in full.
                break
            findings = latest
            self._report(number, network, findings)
            if all(finding.verdict == "proved" for finding in findings):
                try:
                    return self._result(self._checked(network, specs, findings), network, findings)
                except Rejected as rejection:
                    findings = refused(findings, rejection)
                if self.budget.spent(0):  # A resumed run checks it again.
                    del self.course[-1]
                    break
            trainer.after_search(findings)
        return self._result(None, trainer.network(), findings)

    def _finish_round(self) -> bool:
        """With a pause for each save that falls due. False if the budget ran out first."""
        while True:
            until = min(self.budget.deadline, self._next_save)
            if self.on_step:
                self.on_step(self.trainer.share_done)
                until = min(until, time.monotonic() + _SECONDS_BETWEEN_STEPS)
            is_done = self.trainer.finish_round(replace(self.budget, deadline=until))
            is_due = (now := time.monotonic()) >= self._next_save
            if not is_done and self.budget.spent(0):
                return False
            if is_due:
                if self.saved:
                    self.saved.save(self.trainer, self.course)
                took = time.monotonic() - now
                self._next_save = now + max(SECONDS_BETWEEN_SAVES, 20 * took)
            if is_done:
                return True

    def _checked(self, network: AnyNetwork, specs: SpecSet, findings: tuple[Finding, ...]) -> Model:
        file = record(network, specs, self.arithmetic, findings, self._notes(network))
        left = max(self.budget.deadline - time.monotonic(), 0) + 0.25
        return check_within(
            file, left, lambda: "it was interrupted" * self.budget.interrupted.is_set()
        )

    def _result(
        self, model: Model | None, network: AnyNetwork, findings: tuple[Finding, ...]
    ) -> Training:
        about = (
            self.progress,
            with_tolerances(self.task.specs, network),
            self.arithmetic,
            model.notes if model else self._notes(None),
        )
        if model:
            return Training("proved", model, network, findings, *about)
        return Training("unknown", None, network, findings, *about, self.budget.spent(0))

    def _report(self, number: int, network: AnyNetwork, findings: tuple[Finding, ...]) -> None:
        self.progress = replace(
            self.progress,
            round=number,
            seconds=time.monotonic() - self.started,
            quality=quality(self.task.objective, network, next(iter(self._measured.values()))),
            findings=findings,
            done=self._gaps.done(findings) if findings else self.progress.done,
            chosen=self.trainer.chosen,
        )
        headline = short(next(iter(self.progress.quality.values())))
        shares: list[float | None] = [None] * min(len(self.task.specs.every), _NOTED_SPECS)
        shares[: len(findings)] = (round(float(each.share), 4) for each in findings[:_NOTED_SPECS])
        witnesses = sum(len(each.counterexamples) for each in findings)
        self.course.append([number, headline, witnesses, *shares])
        del self.course[1:-_NOTED_ROUNDS]
        self.on_progress(self.progress)

    def _notes(self, network: AnyNetwork | None) -> dict[str, object]:
        """With no network, only what is known already, since the time is up."""
        task, part = self.task, next(iter(self._measured))
        notes: dict[str, object] = {"objective": task.objective, "target": ", ".join(task.target)}
        stated = {"threshold": task.threshold, "positive": task.positive, "weight": task.weight}
        notes |= {key: value for key, value in stated.items() if value is not None}
        notes |= {"start": task.start.digest} if isinstance(task.start, Model) else {}
        notes |= self.trainer.chosen | {"seed": task.seed, "rounds": self.progress.round}
        notes |= {
            "training_rows": len(self.data.training),
            "held_out_rows": len(self.data.held_out),
        }
        notes |= {f"{part}_{name}": short(value) for name, value in self.progress.quality.items()}
        notes |= quality_notes(task, self._measured, network) if network else {}
        return notes | {COURSE: self.course}


def _boxes(hidden: Sequence[int], rounds: int) -> int:
    """On wide layers a box is costly, for the checker too, so the bound loss is left more to do."""
    return min(int(_FIRST_BOXES / cost_of_a_box(hidden) * 1.25 ** min(rounds, 99)), _MOST_BOXES)


class _Stopped(Exception):
    """While the data is read."""


def _unstarted(task: Task, arithmetic: str, reason: str) -> Training:
    shape = len(task.specs.outputs), len(task.specs.inputs)
    network = Network([Layer(np.zeros(shape), np.zeros(shape[0]))])
    progress = Progress(0, 0.0, {}, (), 0, 0, 0, (None,) * len(task.specs.every))
    about = _not_searched(task), progress, task.specs, arithmetic, dict[str, object]()
    return Training("unknown", None, network, *about, f"{reason} while the data was read")


def _not_searched(task: Task) -> tuple[Finding, ...]:
    return (Finding("unknown", 0.0, "no search has finished yet"),) * len(task.specs.every)
