"""verify."""

import signal
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ouroboros.bundles.model import Model
from ouroboros.cli.findings import (
    counterexample_as_json,
    findings_as_json,
    say_findings,
    say_tolerances,
)
from ouroboros.cli.output import STATUS, conclude, say
from ouroboros.cli.reporting import confirm_report_path, report_run
from ouroboros.errors import InputError
from ouroboros.files import confirm_writable, is_same_file
from ouroboros.formats.networks import files_of
from ouroboros.formats.specs import is_vnnlib, load_spec
from ouroboros.graph.source import CONVERTED
from ouroboros.graph.tolerance import implies, with_tolerances
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.opening import load_given
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.verifier import deadline_after, verify
from ouroboros.workers import cluster

GRACE = 0.5  # Seconds.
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


class TimeIsUp(BaseException):
    """Not an Exception, so that no reader takes it for a fault in its file."""


@contextmanager
def alarm(seconds: float) -> Iterator[None]:
    """The search watches the clock itself. This is for what does not, such as reading files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise TimeIsUp

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _keeping_its_specs(path: str, specs: SpecSet) -> Model:
    model = load_given(path)
    if not implies(with_tolerances(specs, model.network), model.spec_text):
        raise InputError(
            f"writing over {path} would drop specs, or a part of the domain, that it proves now: "
            "add them to the spec file, or give -o another name"
        )
    return model


def run_verify(arguments: Namespace) -> int:
    deadline = deadline_after(arguments.timeout)
    is_bundle = Path(arguments.model).suffix.lower() == ".ouro"
    in_place = is_bundle and arguments.output and is_same_file(arguments.output, arguments.model)
    if arguments.second is not None and (arguments.output or arguments.report):
        raise InputError("a bundle or a report is on one network: with --second, leave them out")
    if arguments.output is not None or arguments.report is not None:
        # Finding the files of a model's weights takes a read of it. A new file is none of them.
        replaces = any(Path(each).exists() for each in (arguments.output, arguments.report) if each)
        sources = [arguments.spec, *(files_of(arguments.model) if replaces else [arguments.model])]
        confirm_report_path(arguments, sources)
        if arguments.output is not None:
            confirm_writable(arguments.output, [arguments.spec] if in_place else sources)
    try:
        with (
            cluster(arguments.scheduler) as (executor, threads),
            alarm(arguments.timeout + GRACE),
        ):
            specs = load_spec(arguments.spec)
            result = verify(
                _keeping_its_specs(arguments.model, specs) if in_place else arguments.model,
                specs,
                arithmetic=arguments.arithmetic,
                engine=arguments.engine,
                timeout=max(deadline - time.monotonic(), 1e-9),
                threads=threads if arguments.threads is None else arguments.threads,
                executor=executor,
                refinement=Refinement(arguments.heuristic, arguments.refine, arguments.generators),
                convert=arguments.convert,
                second=arguments.second,
            )
    except TimeIsUp:
        return conclude(arguments.json, "unknown", "the time ran out")
    say_tolerances(specs, result.specs)
    say_findings(specs, result.findings)
    if result.verdict == "proved" and result.arithmetic == "real":
        say("the proof is over the real numbers, and does not cover rounding")
    message = (_VNNLIB_MESSAGES if is_vnnlib(arguments.spec) else _MESSAGES)[result.verdict]
    more: dict[str, object] = {"specs": findings_as_json(result.specs, result.findings)}
    more |= {"seconds": result.seconds, "certified": result.certified}
    more["converted"], of_copy = result.converted, f"; {CONVERTED}" * result.converted
    message += of_copy
    if result.model and arguments.output is not None:
        result.model.save(arguments.output)
        message += f"; wrote {arguments.output}"
    report_run(arguments, result, arguments.model)
    if result.verdict == "proved" and not result.certified:
        conclude(arguments.json, "proved", _UNCERTIFIED + of_copy, more)
        return STATUS["proved" if arguments.output is None else "unknown"]
    if result.counterexample:
        more["counterexample"] = counterexample_as_json(result.specs, result.counterexample)
    return conclude(arguments.json, result.verdict, message, more)
