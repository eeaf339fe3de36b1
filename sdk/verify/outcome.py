"""What a search is allowed, and what it finds for one spec."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.bundles.writing import Proof, joined
from ouroboros.specs.claims import Clause

Verdict: TypeAlias = Literal["proved", "violated", "unknown"]
WORST_FIRST = ("violated", "unknown", "proved")

MAX_BOXES = 16_000_000  # For one search. Its certificate would be about 130 MB.

TOO_CLOSE = "somewhere the claim is too close to call: within the rounding term of its bound"
OTHER_VIOLATED = "the search stopped at the violation of another spec"


@dataclass(frozen=True)
class Budget:
    """`boxes` limits each search and does not depend on the clock, so that runs repeat. With
    `survey`, a search goes on past a violation, to find more, and reports all of its leaves."""

    deadline: float = math.inf  # By time.monotonic.
    boxes: int = MAX_BOXES
    witnesses: int = 16
    survey: bool = False
    threads: int = 1  # How many calls are in flight.
    executor: Executor | None = None  # For those calls; by default, threads here.
    interrupted: threading.Event = field(default_factory=threading.Event)
    overtaken: threading.Event = field(default_factory=threading.Event)  # By another's violation.

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the time that is left, and one thread."""
        left = self.deadline - time.monotonic()
        return _received, (left, self.boxes, self.witnesses, self.survey)

    def spent(self, boxes: int) -> str:
        """Why a search that has bounded this many boxes must stop; empty if it need not."""
        if self.interrupted.is_set():
            return "it was interrupted"
        if self.overtaken.is_set():
            return OTHER_VIOLATED
        if time.monotonic() >= self.deadline:
            return "the time ran out"
        return f"it is still open after {boxes:,} boxes" if boxes >= self.boxes else ""


def _received(left: float, boxes: int, witnesses: int, survey: bool) -> Budget:
    return Budget(time.monotonic() + left, boxes, witnesses, survey)


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Inputs inside the box, and their outputs: one row, or two for a spec on two runs. A
    category is its code, a time is seconds, and a missing value is NaN."""

    inputs: Floats
    outputs: Floats
    clauses: Sequence[Clause] = ()  # Of its box.
    # Over the reals, for a file that something can run: its outputs there, and whether they fail.
    run_outputs: Floats | None = None
    fails_when_run: bool | None = None
    doubt: Floats | None = None  # How far the outputs may be off, if a source could not be run.


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A run of a loop that misses `goal` at its last time. Its start and disturbances are exact,
    and the miss has been confirmed; its `states` (times, states) are rounded, or simulated."""

    goal: str
    times: Floats
    states: Floats
    disturbances: Floats  # (periods, disturbances)
    clause: Clause = ()  # Of a discrete loop.


@dataclass(frozen=True, eq=False)
class Held:
    """A box that holds every state of a loop at a `step`, and again after `every` so many."""

    step: int
    every: int
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Leaves:
    """The boxes into which a search cut a spec, each with its share of the whole."""

    low: Floats
    high: Floats
    share: Floats
    proved: Flags
    noisy: bool = False  # Whether the rounding term takes much of a monotonicity tolerance.

    @staticmethod
    def join(parts: "Sequence[Leaves]") -> "Leaves":
        """Of boxes that count alike."""
        arrays = zip(*((p.low, p.high, p.share / len(parts), p.proved) for p in parts), strict=True)
        low, high, share, proved = map(np.concatenate, arrays)
        return Leaves(low, high, share, proved, any(each.noisy for each in parts))


@dataclass(frozen=True, eq=False)
class Finding:
    """The search's answer for one spec. `proved` is final only once the checker has agreed."""

    verdict: Verdict
    share: float  # Of the spec's box, on which the claim is proved.
    reason: str = ""  # Why the verdict is unknown.
    counterexamples: tuple[Counterexample, ...] = ()
    share_at_most: float | None = None  # For a probability spec.
    proof: Proof | None = None
    leaves: Leaves | None = None
    # In training, how far the bounds are from a proof: in the units of the claim, or of the share.
    gap: float = 0.0
    # For a loop: a run that misses a goal, or the sets of its proof.
    trajectory: Trajectory | None = None
    held: Sequence[Held] = ()


def of_boxes(found: Sequence[Finding], boxes: int) -> Finding:
    """For a spec, from those for its first boxes. Unless all were searched, one is not proved."""
    worst = min(found, key=lambda each: WORST_FIRST.index(each.verdict))
    return replace(
        worst,
        share=sum(each.share for each in found) / boxes,
        proof=worst.proof and joined([each.proof for each in found if each.proof]),
        leaves=worst.leaves and Leaves.join([each.leaves for each in found if each.leaves]),
        gap=max(each.gap for each in found),
    )
