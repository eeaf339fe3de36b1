"""The goals of a loop as a spec of its controller, so that a bundle can hold them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from ouroboros.bundles.model import Model, check_within
from ouroboros.bundles.writing import Proof, encode, proofs_of
from ouroboros.closed_loop import ClosedLoop
from ouroboros.errors import Rejected
from ouroboros.specs.expressions import NAME
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.discrete.attack import Runs, random_runs
from ouroboros.verify.discrete.system import System, dues_of
from ouroboros.verify.verifier import Result, deadline_after, refused, verify

_SHOWN_STEPS, _SEEN_STEPS, _RUNS = 100, 2000, 64
_ROOM = 3  # Around the inputs that simulations reach, times their width.


def simulated(loop: ClosedLoop, for_ever: int = _SHOWN_STEPS) -> tuple[System, Runs]:
    own = loop.discrete
    assert own
    system = System(own, loop.given, loop.domain, dues_of(own, None), rounds=True)
    with np.errstate(all="ignore"):
        steps = own.horizon + 1 + for_ever * own.is_endless
        return system, random_runs(system, steps, _RUNS, np.random.default_rng(0))


def verify_discrete(loop: ClosedLoop, arithmetic: str, timeout: float, convert: bool) -> Result:
    """Of the loop alone. Its model also has all that the controller's bundle proved before."""
    deadline, given = deadline_after(timeout), loop.controller
    if not isinstance(given, Model):
        names = _names(loop)
        inputs = dict(zip(names["inputs"], _domain(loop), strict=True))
        specs = SpecSet(inputs, names["outputs"], [], loops=[loop])
        return verify(given, specs, arithmetic=arithmetic, timeout=timeout, convert=convert)
    old = given.specs
    specs = SpecSet(old.inputs, old.outputs, [], loops=[loop])
    result = verify(
        given, specs, arithmetic=None if arithmetic == "float32" else arithmetic, timeout=timeout
    )
    (finding,) = result.findings
    if not (result.model and finding.proof):
        return result
    if specs.loops[0] in old.loops:
        return replace(result, model=given)
    proofs: list[Proof] = [*proofs_of(bytes(given)), finding.proof]
    file = encode(
        given.network, old.only(*old.every, *specs.loops), proofs, given.arithmetic, given.notes
    )
    try:
        return replace(result, model=check_within(file, max(deadline - time.monotonic(), 0) + 5))
    except Rejected as rejection:
        return replace(
            result, verdict="unknown", model=None, findings=refused(result.findings, rejection)
        )


def _names(loop: ClosedLoop) -> Mapping[str, Sequence[str]]:
    """The file's own, or else those of the loop."""
    texts = [text.strip() for text in loop.input_texts]
    are_names = len(set(texts)) == len(texts) and all(map(NAME.fullmatch, texts))
    inputs = texts if are_names else [f"input_{k + 1}" for k in range(len(texts))]
    own = {"inputs": inputs, "outputs": loop.outputs}
    return {key: loop.names.get(key) or names for key, names in own.items()}


def _domain(loop: ClosedLoop) -> list[Range]:
    """Unless it is stated: round numbers, far around the inputs of runs that meet the goals."""
    if loop.domain is not None:
        return loop.domain
    system, runs = simulated(loop, _SEEN_STEPS)
    with np.errstate(all="ignore"):
        missed = np.logical_or.accumulate((system.margins(runs.known) < 0).any(axis=1))
    known = runs.known.transpose(1, 0, 2)[:, np.r_[[np.ones(len(runs), np.bool_)], ~missed[:-1]]]
    inputs = np.nan_to_num(known[list(system.loop.inputs)]).clip(-1e30, 1e30)
    low, high = inputs.min(axis=1), inputs.max(axis=1)
    room = _ROOM * np.maximum(high - low, 0.01 * np.maximum(-low, high))
    room = np.where(room > 0, room, 1)
    down, up = (Context(prec=2, rounding=way) for way in (ROUND_FLOOR, ROUND_CEILING))
    sides = [
        Range(down.plus(Decimal(a)), up.plus(Decimal(b)))
        for a, b in zip((low - room).tolist(), (high + room).tolist(), strict=True)
    ]
    for k, limit in enumerate(loop.source.limits if loop.source else ()):
        ends = (min(max(end, limit.low), limit.high) for end in (sides[k].low, sides[k].high))
        sides[k] = Range(next(ends), next(ends))
    return sides
