"""Proves that a network obeys its specs, or finds where it does not."""

from ouroboros.closed_loop import ClosedLoop, Goal
from ouroboros.formats.loop_file import load_loop
from ouroboros.verify.loops.search import LoopResult, verify_loop
from ouroboros.verify.outcome import Counterexample, Finding
from ouroboros.verify.polyzono.abstraction import Refinement
from ouroboros.verify.verifier import Result, verify

__all__ = [
    "ClosedLoop",
    "Counterexample",
    "Finding",
    "Goal",
    "LoopResult",
    "Refinement",
    "Result",
    "load_loop",
    "verify",
    "verify_loop",
]
