"""train."""

import signal
import threading
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ouroboros.bundles.stated_quality import BASELINES, MEASURES, quality_lines
from ouroboros.cli.findings import findings_as_json, say_findings, say_tolerances
from ouroboros.cli.output import conclude, say
from ouroboros.cli.progress import Narrator
from ouroboros.cli.reporting import confirm_report_path, report_run
from ouroboros.errors import confirm_torch
from ouroboros.files import PathLike, confirm_writable
from ouroboros.formats.task_file import load_task
from ouroboros.task import Task
from ouroboros.train import train
from ouroboros.verify.verifier import deadline_after
from ouroboros.workers import cluster


def run_train(arguments: Namespace) -> int:
    deadline = deadline_after(arguments.timeout)
    task = load_task(arguments.task)
    task = task if arguments.start is None else replace(task, start=arguments.start)
    confirm_outputs(arguments, [arguments.task, str(task.data)])
    return train_to_file(task, arguments.arithmetic, deadline, arguments)


def confirm_outputs(arguments: Namespace, sources: Sequence[PathLike | None]) -> None:
    confirm_writable(arguments.output, sources)
    confirm_report_path(arguments, [*sources, f"{arguments.output}.checkpoint"])


def train_to_file(task: Task, arithmetic: str, deadline: float, arguments: Namespace) -> int:
    confirm_torch()
    checkpoint = Path(f"{arguments.output}.checkpoint")
    if checkpoint.exists() and not arguments.resume:
        say(f"starting afresh; --resume would go on from {checkpoint}, if it is of this task")
    with (
        cluster(arguments.scheduler) as (executor, threads),
        ending_as_ctrl_c(),
        Narrator(task.specs) as narrator,
    ):
        result = train(
            task,
            arithmetic=arithmetic,
            timeout=max(deadline - time.monotonic(), 1e-9),
            checkpoint=checkpoint,
            resume=arguments.resume,
            threads=threads,
            executor=executor,
            on_progress=narrator.on_progress,
            on_step=narrator.on_step,
        )
    if result.model:
        result.model.save(arguments.output)
        if result.checkpoint:
            result.checkpoint.unlink(missing_ok=True)
    report_run(arguments, result, arguments.output)
    progress = result.progress
    if progress.round:
        say_tolerances(task.specs, result.specs)
    for line in quality_lines(result.notes) if result.model else ():
        say(line)
    say_findings(task.specs, result.findings)
    more = {
        "rounds": progress.round,
        "quality": progress.quality,
        "training_quality": {
            k: result.notes[f"training_{k}"] for k in MEASURES if f"training_{k}" in result.notes
        },
        "baselines": result.notes.get(BASELINES, {}),
        "chosen": progress.chosen,
        "specs": findings_as_json(result.specs, result.findings),
        "contradicting_rows": progress.contradicting_rows,
        "rows_outside_domain": progress.rows_outside_domain,
        "rows_without_target": progress.rows_without_target,
    }
    if result.model:
        message = f"the checker accepted the proof; wrote {arguments.output}"
        return conclude(arguments.json, "proved", message, more)
    message = f"{result.reason}, so no bundle was written"
    if result.checkpoint:
        message += f"; --resume goes on from {result.checkpoint}"
        more["checkpoint"] = str(result.checkpoint)
    return conclude(arguments.json, "unknown", message, more)


@contextmanager
def ending_as_ctrl_c() -> Iterator[None]:
    """So that the command still gives its verdict, and says where the checkpoint is."""
    is_main = threading.current_thread() is threading.main_thread()
    ending = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    taken = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
