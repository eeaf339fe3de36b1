"""The public call of the verifier."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ouroboros.errors import InputError, Rejected, choice
from ouroboros.files import PathLike
from ouroboros.formats.networks import load_network
from ouroboros.integers import AnyNetwork, IntegerNetwork
from ouroboros.model import Model, check_within, load
from ouroboros.network import Network
from ouroboros.spec import SpecSet
from ouroboros.verify.engines import ENGINES
from ouroboros.verify.outcome import Budget, Counterexample, Finding, Verdict
from ouroboros.verify.polyzono.abstraction import Refinement
from ouroboros.verify.search import record, search

if TYPE_CHECKING:
    import torch

DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True, eq=False)
class Result:
    """`model` is there when the verdict is `proved` and the checker has accepted the proof. A proof
    that only polynomial zonotopes or the MILP reach has no certificate, and so no model."""

    verdict: Verdict
    findings: tuple[Finding, ...]  # One for each spec.
    model: Model | None = None
    # What `search` took and, for a proof, to `record` it as a bundle and to `check` that.
    seconds: Mapping[str, float] = field(default_factory=dict)
    arithmetic: str = "float32"  # What the verdict is about.

    @property
    def certified(self) -> bool:
        return self.model is not None

    @property
    def counterexample(self) -> Counterexample | None:
        """The first one of the first violated spec, if that is the verdict."""
        violated = (each for each in self.findings if each.verdict == "violated")
        first = next(violated, None) if self.verdict == "violated" else None
        return first.counterexamples[0] if first else None


def deadline_after(timeout: float) -> float:
    if not timeout > 0:
        raise InputError(f"the timeout must be a number of seconds above 0, not {timeout}")
    return time.monotonic() + timeout


def verify(
    model: "AnyNetwork | Model | PathLike | torch.nn.Module",
    specs: SpecSet,
    *,
    arithmetic: str | None = None,
    engine: str = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    threads: int | None = None,
    refinement: Refinement | None = None,
) -> Result:
    """`model` may be the path of a .ouro, .onnx or .nnet file. `arithmetic` is `float32` (the
    default) or `real`; a bundle keeps its own. If the search and the check of its proof are not
    done after `timeout` seconds, the verdict is `unknown`."""
    if threads is not None and not 1 <= threads <= 1024:
        raise InputError(f"the number of threads must be from 1 to 1024, not {threads}")
    budget = Budget(deadline_after(timeout), threads=threads or _cores())
    engine = choice("engine", engine, ENGINES)
    if arithmetic is not None:
        arithmetic = choice("arithmetic", arithmetic, ["float32", "real", "int"])
    if isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".ouro":
        model = _load_bundle(model)
    if isinstance(model, Model):
        _confirm_same_interface(model, specs, arithmetic)
        network, arithmetic, notes = model.network, model.arithmetic, model.notes
    elif isinstance(model, IntegerNetwork):
        network, arithmetic, notes = model, arithmetic or "int", {}
    else:
        network = model if isinstance(model, Network) else load_network(model, domain=specs.inputs)
        arithmetic, notes = arithmetic or "float32", {}
    if (arithmetic == "int") != isinstance(network, IntegerNetwork):
        raise InputError("integer arithmetic is for a network that was trained in it, and no other")

    result = _decide(network, specs, arithmetic, notes, budget, engine, refinement or Refinement())
    return replace(result, arithmetic=arithmetic)


def _decide(
    network: AnyNetwork,
    specs: SpecSet,
    arithmetic: str,
    notes: Mapping[str, object],
    budget: Budget,
    engine: str,
    how: Refinement,
) -> Result:
    started = time.monotonic()
    findings = tuple(search(network, specs, arithmetic, budget, engine=engine, how=how))
    seconds = {"search": time.monotonic() - started}
    for verdict in ("violated", "unknown"):
        if any(finding.verdict == verdict for finding in findings):
            return Result(verdict, findings, seconds=seconds)
    if not all(finding.proof for finding in findings):
        return _without_certificate(network, specs, arithmetic, findings, budget, seconds)
    file = record(network, specs, arithmetic, findings, notes)
    seconds["record"] = time.monotonic() - started - seconds["search"]
    try:
        checked = check_within(file, max(budget.deadline - time.monotonic(), 0) + 0.25)
    except Rejected as rejection:
        return Result("unknown", refused(findings, rejection), seconds=seconds)
    seconds["check"] = time.monotonic() - started - sum(seconds.values())
    return Result("proved", findings, checked, seconds)


def _without_certificate(
    network: AnyNetwork,
    specs: SpecSet,
    arithmetic: str,
    findings: tuple[Finding, ...],
    budget: Budget,
    seconds: Mapping[str, float],
) -> Result:
    """The checker still replays the proofs that it can."""
    plain = len(specs.specs)
    some = [spec for spec, each in zip(specs.specs, findings, strict=False) if each.proof]
    tables = [
        table for table, each in zip(specs.tables, findings[plain:], strict=True) if each.proof
    ]
    try:
        if some or tables:
            part = SpecSet(specs.inputs, specs.outputs, some, tables=tables)
            file = record(network, part, arithmetic, findings, {})
            check_within(file, max(budget.deadline - time.monotonic(), 0) + 0.25)
    except Rejected as rejection:
        return Result("unknown", refused(findings, rejection), seconds=seconds)
    return Result("proved", findings, seconds=seconds)


def _load_bundle(path: PathLike) -> Model:
    try:
        return load(path, allow_real=True)
    except Rejected as rejection:  # Here it is a bad input, and no verdict.
        raise InputError(f"{path}: {rejection}") from None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def refused(findings: tuple[Finding, ...], rejection: Rejected) -> tuple[Finding, ...]:
    reason = f"the checker did not accept the proof: {rejection}"
    return tuple(replace(each, verdict="unknown", reason=reason, proof=None) for each in findings)


def _confirm_same_interface(model: Model, specs: SpecSet, arithmetic: str | None) -> None:
    if arithmetic not in (None, model.arithmetic):
        raise InputError(f"a bundle keeps its own arithmetic, and this one's is {model.arithmetic}")
    for what, has, given in (
        ("inputs", list(model.specs.inputs), list(specs.inputs)),
        ("outputs", list(model.specs.outputs), list(specs.outputs)),
    ):
        # Other names altogether, as in VNN-LIB, go by position. A mixture is a mistake.
        if has != given and set(has) & set(given):
            raise InputError(f"the spec must name the bundle's {what}, in order: {', '.join(has)}")
