"""train."""

import signal
import threading
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ouroboros.bundles.describe import percent
from ouroboros.cli.findings import findings_as_json, say_findings, say_tolerances
from ouroboros.cli.output import conclude, say
from ouroboros.cli.reporting import confirm_report_path, report_run
from ouroboros.errors import confirm_torch
from ouroboros.files import PathLike, confirm_writable
from ouroboros.formats.task_file import load_task
from ouroboros.specs.names import shown
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.verify.verifier import deadline_after
from ouroboros.workers import cluster

if TYPE_CHECKING:
    from ouroboros.train import Progress


def run_train(arguments: Namespace) -> int:
    deadline = deadline_after(arguments.timeout)
    task = load_task(arguments.task)
    confirm_outputs(arguments, [arguments.task, str(task.data)])
    return train_to_file(task, arguments.arithmetic, deadline, arguments)


def confirm_outputs(arguments: Namespace, sources: Sequence[PathLike | None]) -> None:
    confirm_writable(arguments.output, sources)
    confirm_report_path(arguments, [*sources, f"{arguments.output}.checkpoint"])


def train_to_file(task: Task, arithmetic: str, deadline: float, arguments: Namespace) -> int:
    confirm_torch()
    from ouroboros.train import train  # Takes seconds, so a bad task file is refused before it.

    checkpoint = Path(f"{arguments.output}.checkpoint")
    if checkpoint.exists() and not arguments.resume:
        say(f"starting afresh; --resume would go on from {checkpoint}, if it is of this task")
    with cluster(arguments.scheduler) as (executor, threads), _ending_as_ctrl_c():
        result = train(
            task,
            arithmetic=arithmetic,
            timeout=max(deadline - time.monotonic(), 1e-9),
            checkpoint=checkpoint,
            resume=arguments.resume,
            threads=threads,
            executor=executor,
            on_progress=partial(_say_progress, task.specs),
        )
    if result.model:
        result.model.save(arguments.output)
        if result.checkpoint:
            result.checkpoint.unlink(missing_ok=True)
    report_run(arguments, result, arguments.output)
    progress = result.progress
    if progress.round:
        say_tolerances(task.specs, result.specs)
    say_findings(task.specs, result.findings)
    more = {
        "rounds": progress.round,
        "quality": progress.quality,
        "specs": findings_as_json(result.specs, result.findings),
        "contradicting_rows": progress.contradicting_rows,
        "rows_outside_domain": progress.rows_outside_domain,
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
def _ending_as_ctrl_c() -> Iterator[None]:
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


def _say_progress(specs: SpecSet, progress: "Progress") -> None:
    if progress.round == 0:
        _say_rows(specs, progress)
        return
    rows = "held-out" if progress.held_out_rows else "training"
    name, value = next(iter(progress.quality.items()))
    findings = progress.findings
    if not findings:
        state = "rejected early: earlier counterexamples still fail"
    elif len(findings) <= 8:
        state = "share proved: " + ", ".join(percent(finding.share) for finding in findings)
    else:
        proved = sum(finding.verdict == "proved" for finding in findings)
        state = f"{proved:,} of {len(findings):,} specs proved"
    say(f"round {progress.round:<3}{progress.seconds:6.1f} s  {rows} {name} {value:<7.4g} {state}")


def _say_rows(specs: SpecSet, progress: "Progress") -> None:
    say(f"training on {progress.training_rows:,} rows, with {progress.held_out_rows:,} held out")
    if progress.rows_outside_domain:
        say(f"left out {progress.rows_outside_domain:,} rows whose inputs are outside the domain")
    against = [(k, count) for k, count in enumerate(progress.contradicting_rows) if count]
    for position, count in against[:20]:
        partly = specs.specs[position].measure
        outcome = "it allows a share to fail" if partly else "the spec prevails"
        say(f"{count:,} training rows contradict {specs.label(position)}; {outcome}")
    if len(against) > 20:
        say(f"training rows contradict {len(against) - 20:,} more specs")
    for position, name in progress.opposed[:20]:
        say(f"along {shown(name)} the data goes against {specs.label(position)}; the spec prevails")
