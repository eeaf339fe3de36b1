"""verify."""

import signal
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ouroboros.cli.findings import counterexample_as_json, findings_as_json, say_findings
from ouroboros.cli.output import STATUS, conclude, say
from ouroboros.cli.reporting import confirm_report_path, report_run
from ouroboros.files import confirm_writable
from ouroboros.formats.task_file import is_vnnlib, load_spec
from ouroboros.verify.polyzono.abstraction import Refinement
from ouroboros.verify.verifier import deadline_after, verify
from ouroboros.workers import cluster

_GRACE = 0.5  # Seconds.
_MESSAGES = {
    "proved": "every spec holds, and the checker accepted the proof",
    "violated": "the model breaks a spec",
    "unknown": "neither a proof nor a counterexample was found",
}
_VNNLIB_MESSAGES = _MESSAGES | {
    "proved": "no input reaches the unsafe set (unsat), and the checker accepted the proof",
    "violated": "an input reaches the unsafe set (sat)",
}
_UNCERTIFIED = (
    "every spec holds, but the proof is not certified, and makes no bundle: it rests on polynomial "
    "zonotopes or a MILP solver, which the checker cannot replay; another engine "
    "may yet find a certificate"
)


class _TimeIsUp(BaseException):
    """Not an Exception, so that no reader takes it for a fault in its file."""


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """The search watches the clock itself. This is for what does not, such as reading files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise _TimeIsUp

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def run_verify(arguments: Namespace) -> int:
    deadline = deadline_after(arguments.timeout)
    imported = Path(arguments.model).suffix.lower() != ".ouro"
    if arguments.output is not None:
        confirm_writable(arguments.output, sources=[arguments.spec, *[arguments.model] * imported])
    confirm_report_path(arguments, [arguments.spec, arguments.model])
    try:
        with (
            cluster(arguments.scheduler) as (executor, threads),
            _alarm(arguments.timeout + _GRACE),
        ):
            specs = load_spec(arguments.spec)
            result = verify(
                arguments.model,
                specs,
                arithmetic=arguments.arithmetic,
                engine=arguments.engine,
                timeout=max(deadline - time.monotonic(), 1e-9),
                threads=threads if arguments.threads is None else arguments.threads,
                executor=executor,
                refinement=Refinement(arguments.heuristic, arguments.refine, arguments.generators),
            )
    except _TimeIsUp:
        return conclude(arguments.json, "unknown", "the time ran out")
    say_findings(specs, result.findings)
    if result.verdict == "proved" and imported:
        say("the proof is about the network as imported: folding on import can change rounding")
    if result.verdict == "proved" and result.arithmetic == "real":
        say("the proof is over the real numbers, and does not cover rounding")
    message = (_VNNLIB_MESSAGES if is_vnnlib(arguments.spec) else _MESSAGES)[result.verdict]
    more: dict[str, object] = {"specs": findings_as_json(specs, result.findings)}
    more |= {"seconds": result.seconds, "certified": result.certified}
    if result.model and arguments.output is not None:
        result.model.save(arguments.output)
        message += f"; wrote {arguments.output}"
    report_run(arguments, result, arguments.model)
    if result.verdict == "proved" and not result.certified:
        conclude(arguments.json, "proved", _UNCERTIFIED, more)
        return STATUS["proved" if arguments.output is None else "unknown"]
    if result.counterexample:
        more["counterexample"] = counterexample_as_json(result.counterexample)
    return conclude(arguments.json, result.verdict, message, more)
