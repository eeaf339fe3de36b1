"""Which searches a reachability spec gets. The engines polyzono and milp leave no certificate.

- `inputs` splits the input that does most to make the bound loose, which tightens every neuron. A
  slice of the box that the bound already proves is cut off first.
- `neurons` splits the best of eight neurons, each tried on both sides. After four splits for each
  input, or when no neuron is left, it goes on with inputs.
- `auto` takes inputs if at most 12 can vary, or 64 where values are multiplied, or if eight make
  nine tenths of the bound's loss; and otherwise neurons. For a sigmoid or tanh network that is
  still open after 10 s or a quarter of the time, it starts `polyzono` beside them.
"""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ouroboros.errors import InputError
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork, graph_of
from ouroboros.graph.network import is_binary
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.encoded_search import search_encoded
from ouroboros.verify.outcome import MAX_BOXES, Budget, Finding
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.problem import Problem
from ouroboros.verify.reachability import attack_reachability, search_reachability

_ONLY_BINARY, _NOT_BINARY = ("lp", "sdp-plain", "sdp", "milp"), ("neurons", "polyzono")
ENGINES = ("auto", "inputs", *_NOT_BINARY, *_ONLY_BINARY)
_BRIEF_BOXES = 64
_HEAD_START = 10.0  # Seconds, or a quarter of the time.


def confirm_fit(network: AnyNetwork, specs: SpecSet, engine: str) -> None:
    if engine == "polyzono" and isinstance(network, IntegerNetwork):
        raise InputError("the engine polyzono does not take integer networks")
    if engine == "polyzono" and network.encoder:
        raise InputError("the engine polyzono does not take networks with input curves")
    if engine == "polyzono":
        from ouroboros.verify.polyzono.abstraction import confirm_abstractable

        confirm_abstractable(graph_of(network), "the engine polyzono")
    if engine == "polyzono" and any(map(specs.relates, specs.specs)):
        raise InputError(
            "the engine polyzono takes only claims on the outputs of one run, in a box"
        )
    if is_binary(network):
        specs.reachability_only()
        if engine in _NOT_BINARY:
            raise InputError(f"the engine {engine} does not take binary networks")
    else:
        specs.refuse_balls()
        if engine in _ONLY_BINARY:
            raise InputError(f"the engine {engine} takes only binary networks")


def search_with(
    engine: str,
    how: Refinement,
    problem: Problem,
    specs: Sequence[Spec],
    budget: Budget,
) -> list[Finding]:
    if is_binary(problem.network):
        from ouroboros.verify.binary.search import search_binary  # HiGHS is slow to load.

        return search_binary(problem, specs, budget, engine)
    if problem.network.encoder:
        return search_encoded(problem, specs, budget, engine)
    if engine == "polyzono":
        from ouroboros.verify.polyzono.engine import search_polyzono

        found = attack_reachability(problem, specs, budget)
        if any(each.verdict == "violated" for each in found):
            return found
        found = search_polyzono(problem, specs, budget, how)
        if any(each.verdict != "proved" for each in found):
            return found
        brief = replace(budget, boxes=_BRIEF_BOXES)
        return _best(search_reachability(problem, specs, brief, "auto"), found)
    graph = graph_of(problem.network)
    smooth = any(node.curve.bends is None for node in graph.nodes)
    if engine != "auto" or not smooth or budget.boxes < MAX_BOXES:
        return search_reachability(problem, specs, budget, engine)
    from ouroboros.verify.polyzono.abstraction import can_abstract
    from ouroboros.verify.polyzono.engine import search_polyzono

    if not can_abstract(graph):
        return search_reachability(problem, specs, budget, engine)

    wanted, own = threading.Event(), replace(budget, interrupted=threading.Event())

    def fall_back() -> list[Finding]:
        wanted.wait(min(_HEAD_START, (budget.deadline - time.monotonic()) / 4))
        return search_polyzono(problem, specs, own, how)

    with ThreadPoolExecutor(1) as pool:
        enclosed = pool.submit(fall_back)
        try:
            found = search_reachability(problem, specs, budget, engine)
            verdicts = {each.verdict for each in found}
            if "violated" in verdicts or "unknown" not in verdicts:
                return found
            wanted.set()
            return _best(found, enclosed.result())
        finally:
            own.interrupted.set()
            wanted.set()


def _best(searched: list[Finding], enclosed: list[Finding]) -> list[Finding]:
    return [
        other if own.verdict == "unknown" and other.verdict == "proved" else own
        for own, other in zip(searched, enclosed, strict=True)
    ]
