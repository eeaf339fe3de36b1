"""The loop: train, verify, learn from what is still open, and again."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import torch

from ouroboros.errors import InputError, Rejected, choice
from ouroboros.files import PathLike, confirm_writable
from ouroboros.integers import AnyNetwork
from ouroboros.model import Model, load
from ouroboros.task import Task
from ouroboros.train.binary import BinaryTrainer
from ouroboros.train.checkpoint import Checkpoint
from ouroboros.train.conflicts import refuse_conflicts
from ouroboros.train.contradicting_rows import count_contradicting_rows
from ouroboros.train.data import Data, load_data
from ouroboros.train.learner import threads_for
from ouroboros.train.objective import quality
from ouroboros.train.trainer import Trainer
from ouroboros.verify.outcome import Budget, Finding, Verdict
from ouroboros.verify.search import record, search
from ouroboros.verify.verifier import deadline_after, refused

DEFAULT_TIMEOUT = 600.0

_FIRST_BOXES, _MOST_BOXES = 8192, 2**18  # For each search. More boxes cost less accuracy.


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


@dataclass(frozen=True, eq=False)
class Training:
    """`model` is there exactly when the verdict is `proved`; otherwise the verdict is `unknown`.
    `findings` come from the latest search, and `network` holds the latest weights."""

    verdict: Verdict
    model: Model | None
    network: AnyNetwork
    findings: tuple[Finding, ...]
    progress: Progress
    reason: str = ""


def train(
    task: Task,
    *,
    arithmetic: str = "float32",
    timeout: float = DEFAULT_TIMEOUT,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Training:
    """Trains until the checker accepts a proof of every spec, in `float32` or `int` arithmetic.

    After `timeout` seconds, or on Ctrl-C, it returns `unknown` and writes its state to
    `checkpoint`. With `resume` it starts from that file, and ends with the same bytes as a run
    that never stopped. Contradictory specs and bad data raise InputError before any training.
    """
    started = time.monotonic()
    budget = Budget(deadline_after(timeout), witnesses=256, survey=True)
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
        if saved and resume:
            saved.restore(trainer)
        on_progress(progress)
        loop = _Loop(task, arithmetic, data, trainer, budget, progress, started, on_progress)
        result = loop.run()
        if saved and result.model is None:
            saved.save(trainer)
    return result


@dataclass
class _Loop:
    task: Task
    arithmetic: str
    data: Data
    trainer: Trainer | BinaryTrainer
    budget: Budget
    progress: Progress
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
            latest = tuple(search(network, task.specs, arithmetic, budget, first=trainer.failed))
            if self.budget.spent(0):  # Cut short. A resumed run does this search again, in full.
                break
            findings = latest
            self._report(network, findings)
            if all(finding.verdict == "proved" for finding in findings):
                try:
                    model = load(record(network, task.specs, arithmetic, findings, self._notes()))
                    return Training("proved", model, network, findings, self.progress)
                except Rejected as rejection:
                    findings = refused(findings, rejection)
            trainer.after_search(findings)
        reason = self.budget.spent(0)
        return Training("unknown", None, trainer.network(), findings, self.progress, reason)

    def _report(self, network: AnyNetwork, findings: tuple[Finding, ...]) -> None:
        rows = self.data.held_out or self.data.training
        self.progress = replace(
            self.progress,
            round=self.trainer.round + 1,
            seconds=time.monotonic() - self.started,
            quality=quality(self.task.objective, network, rows),
            findings=findings,
        )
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
        return notes | {f"{rows}_{k}": float(f"{v:.5g}") for k, v in self.progress.quality.items()}


def _boxes(task: Task, rounds: int) -> int:
    """On wide layers a box is dear, for the checker too, so the bound loss is left more to do."""
    dearness = max(1.0, sum(a * b for a, b in pairwise(task.hidden)) / 64**2)
    return min(int(_FIRST_BOXES / dearness * 1.25 ** min(rounds, 99)), _MOST_BOXES)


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
