"""The loop: train, verify, learn from what is still open, and again."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch

from ouroboros.bundle import COURSE
from ouroboros.errors import InputError, Rejected, choice
from ouroboros.files import PathLike, confirm_writable
from ouroboros.integers import AnyNetwork
from ouroboros.model import Model, load
from ouroboros.spec import SpecSet
from ouroboros.task import Task
from ouroboros.train.binary import BinaryTrainer
from ouroboros.train.checkpoint import Checkpoint, Course
from ouroboros.train.conflicts import refuse_conflicts
from ouroboros.train.contradicting_rows import count_contradicting_rows
from ouroboros.train.data import Data, load_data
from ouroboros.train.learner import threads_for
from ouroboros.train.lesson import dearness
from ouroboros.train.objective import quality
from ouroboros.train.trainer import Trainer
from ouroboros.verify.outcome import Budget, Finding, Verdict
from ouroboros.verify.search import record, search
from ouroboros.verify.verifier import deadline_after, refused, thread_count

DEFAULT_TIMEOUT = 600.0

_FIRST_BOXES, _MOST_BOXES = 8192, 2**18  # For each search. More boxes cost less accuracy.
_NOTED_ROUNDS, _NOTED_SPECS = 100, 8


@dataclass(frozen=True, eq=False)
class Progress:
    """Sent once before training, with round 0, and then after each round."""

    round: int
    seconds: float
    quality: Mapping[str, float]  # On held-out rows, or on training rows if there are none.
    findings: tuple[Finding, ...]  # For each spec; empty if the round was rejected early.
    training_rows: int
    held_out_rows: int
    rows_outside_domain: int
    contradicting_rows: tuple[int, ...]  # For each spec.
    search_seconds: float = 0.0  # The part of `seconds` that the verifier took.


@dataclass(frozen=True, eq=False)
class Training:
    """`model` is there exactly when the verdict is `proved`; otherwise the verdict is `unknown`.
    `findings` come from the latest search, and `network` holds the latest weights."""

    verdict: Verdict
    model: Model | None
    network: AnyNetwork
    findings: tuple[Finding, ...]
    progress: Progress
    specs: SpecSet
    arithmetic: str
    notes: Mapping[str, object]  # As a model's.
    reason: str = ""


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
) -> Training:
    """Trains until the checker accepts a proof of every spec, in `float32` or `int` arithmetic.

    After `timeout` seconds, or on Ctrl-C, it returns `unknown` and writes its state to
    `checkpoint`. With `resume` it starts from that file, and ends with the same bytes as a run
    that never stopped. Contradictory specs and bad data raise InputError before any training.
    Up to `threads` searches run at a time, here or on the `executor`; neither changes the bytes.
    """
    started = time.monotonic()
    budget = Budget(deadline_after(timeout), witnesses=256, survey=True, executor=executor)
    budget = replace(budget, threads=thread_count(threads))
    arithmetic = choice("arithmetic", arithmetic, ["float32", "int"])
    if task.device == "cuda" and not torch.cuda.is_available():
        raise InputError("the task asks for the device 'cuda', and torch finds none")
    if resume and checkpoint is None:
        raise InputError("to resume, give the path of the checkpoint")
    if checkpoint is not None:
        confirm_writable(checkpoint)
    refuse_conflicts(task.specs)
    data = load_data(task)
    counts = len(data.training), len(data.held_out), data.outside
    progress = Progress(0, 0.0, {}, (), *counts, count_contradicting_rows(task, data.training))

    with threads_for(task), _interruptible(budget.interrupted), torch.enable_grad():
        kind = BinaryTrainer if task.activation == "sign" else Trainer
        trainer = kind(task, data.training, arithmetic)
        saved = None
        if checkpoint is not None:
            saved = Checkpoint(checkpoint, task, data.training, arithmetic)
        course = saved.restore(trainer) if saved and resume else []
        on_progress(progress)
        result = _Loop(
            task, arithmetic, data, trainer, budget, progress, course, started, on_progress
        ).run()
        if saved and result.model is None:
            saved.save(trainer, course)
    return result


@dataclass
class _Loop:
    task: Task
    arithmetic: str
    data: Data
    trainer: Trainer | BinaryTrainer
    budget: Budget
    progress: Progress
    course: Course
    started: float
    on_progress: Callable[[Progress], None]

    def run(self) -> Training:
        task, arithmetic, trainer = self.task, self.arithmetic, self.trainer
        findings = (Finding("unknown", 0.0, "no search has finished yet"),) * len(task.specs.specs)
        while trainer.finish_round(self.budget):
            network = trainer.network()
            # The bound loss needs fresh boxes, so with it no two rounds in a row are rejected.
            if (
                task.early_rejection
                and isinstance(trainer, Trainer)
                and not (trainer.rejected and task.bound_loss)
            ):
                failing = trainer.spot_check(network)
                if any(failing):
                    self._report(network, ())
                    trainer.after_rejection(failing)
                    continue
            budget = replace(self.budget, boxes=_boxes(task, trainer.round))
            before = time.monotonic() - self.progress.search_seconds
            latest = tuple(search(network, task.specs, arithmetic, budget, first=trainer.failed))
            self.progress = replace(self.progress, search_seconds=time.monotonic() - before)
            if self.budget.spent(0):  # Cut short. A resumed run does this search again, in full.
                break
            findings = latest
            self._report(network, findings)
            if all(finding.verdict == "proved" for finding in findings):
                try:
                    model = load(record(network, task.specs, arithmetic, findings, self._notes()))
                    return self._result(model, network, findings)
                except Rejected as rejection:
                    findings = refused(findings, rejection)
            trainer.after_search(findings)
        return self._result(None, trainer.network(), findings)

    def _result(
        self, model: Model | None, network: AnyNetwork, findings: tuple[Finding, ...]
    ) -> Training:
        about = self.progress, self.task.specs, self.arithmetic, self._notes()
        if model:
            return Training("proved", model, network, findings, *about)
        return Training("unknown", None, network, findings, *about, self.budget.spent(0))

    def _report(self, network: AnyNetwork, findings: tuple[Finding, ...]) -> None:
        rows = self.data.held_out or self.data.training
        self.progress = replace(
            self.progress,
            round=self.trainer.round + 1,
            seconds=time.monotonic() - self.started,
            quality=quality(self.task.objective, network, rows),
            findings=findings,
        )
        headline = float(f"{next(iter(self.progress.quality.values())):.5g}")
        shares: list[float | None] = [None] * min(len(self.task.specs.specs), _NOTED_SPECS)
        shares[: len(findings)] = (round(float(each.share), 4) for each in findings[:_NOTED_SPECS])
        witnesses = sum(len(each.counterexamples) for each in findings)
        self.course.append([self.progress.round, headline, witnesses, *shares])
        del self.course[1:-_NOTED_ROUNDS]
        self.on_progress(self.progress)

    def _notes(self) -> dict[str, object]:
        task, rows = self.task, "held_out" if self.data.held_out else "training"
        notes: dict[str, object] = {"objective": task.objective, "target": ", ".join(task.target)}
        if task.threshold is not None:
            notes["threshold"] = task.threshold
        notes |= {"weights": task.weights, "seed": task.seed, "rounds": self.progress.round}
        notes |= {
            "training_rows": len(self.data.training),
            "held_out_rows": len(self.data.held_out),
        }
        notes |= {f"{rows}_{k}": float(f"{v:.5g}") for k, v in self.progress.quality.items()}
        return notes | {COURSE: self.course}


def _boxes(task: Task, rounds: int) -> int:
    """On wide layers a box is dear, for the checker too, so the bound loss is left more to do."""
    return min(int(_FIRST_BOXES / dearness(task) * 1.25 ** min(rounds, 99)), _MOST_BOXES)


@contextmanager
def _interruptible(interrupted: threading.Event) -> Iterator[None]:
    """Ctrl-C asks the loop to stop at its next step. A second one raises KeyboardInterrupt."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def stop(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
