"""The public call of the verifier."""

import time
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from ouroboros.bundles.model import Model, check_within
from ouroboros.errors import InputError, Rejected, choice
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.network import Network
from ouroboros.graph.tolerance import with_tolerances
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.engines import ENGINES
from ouroboros.verify.opening import ModelLike, opened
from ouroboros.verify.outcome import (
    WORST_FIRST,
    Budget,
    Counterexample,
    Finding,
    Trajectory,
    Verdict,
)
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.replay import about_source
from ouroboros.verify.search import record, search
from ouroboros.verify.two_networks import TwoNetworks
from ouroboros.workers import cores

DEFAULT_TIMEOUT = 300.0
MOST_COUNTEREXAMPLES = 100_000
_ONE_NETWORK = "a second model was given, but the spec does not declare two different networks"
_TWO_NETWORKS = "the spec declares two different networks: give the other as second (--second)"


@dataclass(frozen=True, eq=False)
class Result:
    """`model` is there when the verdict is `proved` and the checker has accepted the proof. A proof
    that only polynomial zonotopes or the MILP reach has no certificate, and so no model. One about
    two networks is checked, but no bundle holds two."""

    verdict: Verdict
    findings: tuple[Finding, ...]  # One for each spec.
    model: Model | None
    # What `search` took and, for a proof, to `record` it as a bundle and to `check` that.
    seconds: Mapping[str, float]
    # What the verdict is about.
    network: AnyNetwork
    specs: SpecSet  # Each tolerance that was not stated has the value that it got.
    arithmetic: str
    converted: bool = False  # If so, it is about the float32 copy, and not the file or module.

    @property
    def certified(self) -> bool:
        of_two = any(spec.of_two_networks for spec in self.specs.specs)
        return self.model is not None or (of_two and self.verdict == "proved")

    @property
    def counterexample(self) -> Counterexample | None:
        """The first one of the first violated spec, if that is the verdict."""
        violated = (each for each in self.findings if each.verdict == "violated")
        found = (each for finding in violated for each in finding.counterexamples)
        return next(found, None) if self.verdict == "violated" else None

    @property
    def trajectory(self) -> Trajectory | None:
        """That of the first violated loop."""
        return next((each.trajectory for each in self.findings if each.trajectory), None)

    @property
    def counterexamples(self) -> tuple[Counterexample, ...]:
        """Those of every violated spec, in the order of the specs."""
        violated = (each for each in self.findings if each.verdict == "violated")
        return tuple(found for each in violated for found in each.counterexamples)


def deadline_after(timeout: float) -> float:
    if not timeout > 0:
        raise InputError(f"the timeout must be a number of seconds above 0, not {timeout}")
    return time.monotonic() + timeout


def thread_count(threads: int | None) -> int:
    if threads is not None and not 1 <= threads <= 1024:
        raise InputError(f"the number of threads must be from 1 to 1024, not {threads}")
    return threads or cores()


def verify(
    model: ModelLike,
    specs: SpecSet,
    *,
    arithmetic: str | None = None,
    engine: str = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    threads: int | None = None,
    executor: Executor | None = None,
    refinement: Refinement | None = None,
    convert: bool = False,
    counterexamples: int = 1,
    second: "ModelLike | None" = None,
) -> Result:
    """`model` may be the path of a .ouro, .onnx or .nnet file. The verdict is true of that file
    or module; with `convert`, only of its float32 copy. `arithmetic` is `float32` (the default) or
    `real`; a bundle keeps its own. If the search and the check of its proof are not done after
    `timeout` seconds, the verdict is `unknown`. Up to `threads` parts of the search run at a time:
    here, or on the `executor`. With more `counterexamples` than 1, a search that finds a violation
    is followed by a short one of every spec, for up to that many of each. `second` is for
    a VNN-LIB file that declares two different networks."""
    budget = Budget(deadline_after(timeout), threads=thread_count(threads), executor=executor)
    engine = choice("engine", engine, ENGINES)
    if type(counterexamples) is not int or not 1 <= counterexamples <= MOST_COUNTEREXAMPLES:
        raise InputError(
            f"counterexamples must be a whole number from 1 to {MOST_COUNTEREXAMPLES:,}, "
            f"not {counterexamples!r}"
        )
    if (second is not None) != any(spec.of_two_networks for spec in specs.specs):
        raise InputError(_ONE_NETWORK if second is not None else _TWO_NETWORKS)
    if second is not None:
        first, last = (opened(each, specs, arithmetic, convert) for each in (model, second))
        return _of_two(TwoNetworks(first, last, convert), specs, budget)
    network, arithmetic, notes, source = opened(model, specs, arithmetic, convert)
    converted = convert and source is not None

    started, how = time.monotonic(), refinement or Refinement()
    specs = with_tolerances(specs, network)
    places = [stage.place for stage in source.stages] if source else []
    findings = tuple(
        search(network, specs, arithmetic, budget, engine=engine, how=how, places=places)
    )
    if counterexamples > 1:
        from ouroboros.verify.harvest import with_more

        findings = with_more(network, specs, arithmetic, findings, counterexamples, budget)
    if source and isinstance(network, Network) and not convert:
        findings = about_source(source, network, specs, arithmetic != "real", findings, budget)
    verdict = min((finding.verdict for finding in findings), key=WORST_FIRST.index)
    seconds = {"search": time.monotonic() - started}
    result = Result(verdict, findings, None, seconds, network, specs, arithmetic, converted)
    try:
        return _checked(result, notes, budget) if verdict == "proved" else result
    except Rejected as rejection:
        return replace(result, verdict="unknown", findings=refused(findings, rejection))


def _of_two(both: TwoNetworks, specs: SpecSet, budget: Budget) -> Result:
    started, findings = time.monotonic(), both.search(specs, budget)
    seconds = {"search": time.monotonic() - started}
    if all(each.proof for each in findings):
        try:
            both.check(specs, findings, budget)
        except Rejected as rejection:
            findings = refused(findings, rejection)
    verdict = min((finding.verdict for finding in findings), key=WORST_FIRST.index)
    about = both.first.network, specs, both.first.arithmetic, both.convert
    return Result(verdict, findings, None, seconds, *about)


def _checked(result: Result, notes: Mapping[str, object], budget: Budget) -> Result:
    """If some spec has no certificate, the checker still replays those of the others."""
    specs, findings, started = result.specs, result.findings, time.monotonic()
    if not any(each.proof for each in findings):
        return result
    whole = all(each.proof for each in findings)
    if not whole:
        plain = len(specs.specs) + len(specs.loops)
        some = [
            spec for spec, each in zip(specs.every[:plain], findings, strict=False) if each.proof
        ]
        tables = [t for t, each in zip(specs.tables, findings[plain:], strict=True) if each.proof]
        specs = specs.only(*some, tables=tables)
    file = record(result.network, specs, result.arithmetic, findings, notes)
    recorded = time.monotonic()
    model = check_within(file, max(budget.deadline - recorded, 0) + 0.25)
    seconds = {**result.seconds, "record": recorded - started, "check": time.monotonic() - recorded}
    return replace(result, model=model, seconds=seconds) if whole else result


def refused(findings: tuple[Finding, ...], rejection: Rejected) -> tuple[Finding, ...]:
    reason = f"the checker did not accept the proof: {rejection}"
    return tuple(replace(each, verdict="unknown", reason=reason, proof=None) for each in findings)
