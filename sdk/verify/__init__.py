"""Proves that a network obeys its specs, or finds where it does not."""

import importlib
from typing import TYPE_CHECKING

from ouroboros.verify.outcome import Counterexample, Finding
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.verifier import Result, verify

if TYPE_CHECKING:
    from ouroboros.closed_loop import ClosedLoop
    from ouroboros.formats.loop_file import load_loop
    from ouroboros.specs.plant import Goal, Plant
    from ouroboros.verify.difference import Difference, diff
    from ouroboros.verify.loops.search import LoopResult, verify_loop

__all__ = [
    "ClosedLoop",
    "Counterexample",
    "Difference",
    "Finding",
    "Goal",
    "LoopResult",
    "Plant",
    "Refinement",
    "Result",
    "diff",
    "load_loop",
    "verify",
    "verify_loop",
]

# These are imported at their first use, since most runs need none.
_LATER = {
    "ClosedLoop": "closed_loop",
    "Difference": "verify.difference",
    "diff": "verify.difference",
    "Goal": "specs.plant",
    "Plant": "specs.plant",
    "load_loop": "formats.loop_file",
    "LoopResult": "verify.loops.search",
    "verify_loop": "verify.loops.search",
}


def __getattr__(name: str) -> object:
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"ouroboros.{_LATER[name]}"), name)
