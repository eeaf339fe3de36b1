"""The public call of the verifier."""

import os
import time
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ouroboros.bundles.model import Model, check_within, load
from ouroboros.bundles.writing import COURSE
from ouroboros.errors import InputError, Rejected, choice
from ouroboros.files import PathLike
from ouroboros.formats.networks import about, load_source
from ouroboros.graph.comparison import compare
from ouroboros.graph.deviation import covering
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork
from ouroboros.graph.network import Network
from ouroboros.graph.source import CONVERTED, Source
from ouroboros.graph.tolerance import with_tolerances
from ouroboros.specs.names import confirm_same_names
from ouroboros.specs.ranges import ends_of
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.engines import ENGINES
from ouroboros.verify.harvest import with_more
from ouroboros.verify.outcome import WORST_FIRST, Budget, Counterexample, Finding, Verdict
from ouroboros.verify.polyzono.abstraction import Refinement
from ouroboros.verify.replay import about_source
from ouroboros.verify.search import record, search
from ouroboros.workers import cores

if TYPE_CHECKING:
    import torch

DEFAULT_TIMEOUT = 300.0
MOST_COUNTEREXAMPLES = 100_000


@dataclass(frozen=True, eq=False)
class Result:
    """`model` is there when the verdict is `proved` and the checker has accepted the proof. A proof
    that only polynomial zonotopes or the MILP reach has no certificate, and so no model."""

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
        return self.model is not None

    @property
    def counterexample(self) -> Counterexample | None:
        """The first one of the first violated spec, if that is the verdict."""
        violated = (each for each in self.findings if each.verdict == "violated")
        first = next(violated, None) if self.verdict == "violated" else None
        return first.counterexamples[0] if first else None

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
    model: "AnyNetwork | Model | PathLike | torch.nn.Module",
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
) -> Result:
    """`model` may be the path of a .ouro, .onnx or .nnet file. The verdict is true of that file
    or module; with `convert`, only of its float32 copy. `arithmetic` is `float32` (the default) or
    `real`; a bundle keeps its own. If the search and the check of its proof are not done after
    `timeout` seconds, the verdict is `unknown`. Up to `threads` parts of the search run at a time:
    here, or on the `executor`. With more `counterexamples` than 1, a search that finds a violation
    is followed by a short one of every spec, for up to that many of each."""
    budget = Budget(deadline_after(timeout), threads=thread_count(threads), executor=executor)
    engine = choice("engine", engine, ENGINES)
    if type(counterexamples) is not int or not 1 <= counterexamples <= MOST_COUNTEREXAMPLES:
        raise InputError(
            f"counterexamples must be a whole number from 1 to {MOST_COUNTEREXAMPLES:,}, "
            f"not {counterexamples!r}"
        )
    network, arithmetic, notes, source = opened(model, specs, arithmetic, convert)
    converted = convert and source is not None

    started, how = time.monotonic(), refinement or Refinement()
    specs = with_tolerances(specs, network)
    places = [stage.place for stage in source.stages] if source else []
    findings = tuple(
        search(network, specs, arithmetic, budget, engine=engine, how=how, places=places)
    )
    if counterexamples > 1:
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


class Opened(NamedTuple):
    network: AnyNetwork
    arithmetic: str
    notes: Mapping[str, object]  # For a bundle of it.
    source: Source | None  # Unless it was a bundle or a network already.


def opened(
    model: "AnyNetwork | Model | PathLike | torch.nn.Module",
    specs: SpecSet,
    arithmetic: str | None,
    convert: bool,
) -> Opened:
    """The network to search, from any form in which `verify` takes one."""
    if arithmetic is not None:
        arithmetic = choice("arithmetic", arithmetic, ["float32", "real", "int"])
    if isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".ouro":
        model = load_given(model)
    source = None
    if isinstance(model, Model):
        _confirm_same_interface(model, specs, arithmetic)
        network, arithmetic, notes = model.network, model.arithmetic, model.notes
        notes.pop(COURSE, None)  # It is about other specs.
    elif isinstance(model, IntegerNetwork):
        network, arithmetic, notes = model, arithmetic or "int", {}
    elif isinstance(model, Network):
        network, arithmetic, notes = model, arithmetic or "float32", {}
    else:
        arithmetic = arithmetic or "float32"
        source = load_source(model, widths=(len(specs.inputs), len(specs.outputs)))
        with about(model):
            network = _imported(source, specs, arithmetic != "real", convert)
        notes = {"converted": CONVERTED} if convert else {}
    if (arithmetic == "int") != isinstance(network, IntegerNetwork):
        raise InputError("integer arithmetic is for a network that was trained in it, and no other")
    return Opened(network, arithmetic, notes, source)


def _imported(source: Source, specs: SpecSet, rounds: bool, convert: bool) -> Network:
    for what, given in (("inputs", list(specs.inputs)), ("outputs", specs.outputs)):
        confirm_same_names(f"the file's {what}", source.names.get(what, ()), given)
    if convert:  # Inside the domain the two may differ: that is what the caller has accepted.
        compare(source, None)
        return source.network
    source.confirm_unclamped(specs.inputs)
    network = covering(source, rounds)
    compare(source, ends_of(specs.inputs))
    return network


def _checked(result: Result, notes: Mapping[str, object], budget: Budget) -> Result:
    """If some spec has no certificate, the checker still replays those of the others."""
    specs, findings, started = result.specs, result.findings, time.monotonic()
    if not any(each.proof for each in findings):
        return result
    whole = all(each.proof for each in findings)
    if not whole:
        plain = len(specs.specs)
        some = [spec for spec, each in zip(specs.specs, findings, strict=False) if each.proof]
        tables = [t for t, each in zip(specs.tables, findings[plain:], strict=True) if each.proof]
        specs = SpecSet(specs.inputs, specs.outputs, some, tables=tables)
    file = record(result.network, specs, result.arithmetic, findings, notes)
    recorded = time.monotonic()
    model = check_within(file, max(budget.deadline - recorded, 0) + 0.25)
    seconds = {**result.seconds, "record": recorded - started, "check": time.monotonic() - recorded}
    return replace(result, model=model, seconds=seconds) if whole else result


def load_given(path: PathLike) -> Model:
    try:
        return load(path, allow_real=True)
    except Rejected as rejection:  # Here it is a bad input, and no verdict.
        raise InputError(f"{path}: {rejection}") from None


def refused(findings: tuple[Finding, ...], rejection: Rejected) -> tuple[Finding, ...]:
    reason = f"the checker did not accept the proof: {rejection}"
    return tuple(replace(each, verdict="unknown", reason=reason, proof=None) for each in findings)


def _confirm_same_interface(model: Model, specs: SpecSet, arithmetic: str | None) -> None:
    if arithmetic not in (None, model.arithmetic):
        raise InputError(f"a bundle keeps its own arithmetic, and this one's is {model.arithmetic}")
    confirm_same_names("the bundle's inputs", list(model.specs.inputs), list(specs.inputs))
    confirm_same_names("the bundle's outputs", model.specs.outputs, specs.outputs)
    for own, (name, side) in zip(model.specs.inputs.values(), specs.inputs.items(), strict=False):
        if own.categories and side.categories != own.categories[: max(len(side.categories), 1)]:
            raise InputError(f"{name}: the spec must list the bundle's categories, in order: {own}")
