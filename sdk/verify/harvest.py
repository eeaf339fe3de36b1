"""Many counterexamples for each spec, for a caller who trains on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.network import is_binary
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import ClaimTable, confirm, factors_of
from ouroboros.verify.falls import FallFinder
from ouroboros.verify.outcome import Budget, Counterexample, Finding
from ouroboros.verify.problem import Problem
from ouroboros.verify.search import search
from ouroboros.verify.survey import without_tables

_MOST_BOXES = 4096
_ATTEMPTS = 8
_MOST_NUMBERS = 2**21  # In the points of one attempt.


def with_more(
    network: AnyNetwork,
    specs: SpecSet,
    arithmetic: str,
    findings: Sequence[Finding],
    most: int,
    budget: Budget,
) -> tuple[Finding, ...]:
    """A survey finds counterexamples all over each spec's box, and more are sought around those.
    A spec at which the first search never arrived may now be found violated."""
    if is_binary(network) or all(each.verdict != "violated" for each in findings):
        return tuple(findings)
    problem = Problem(network, specs, arithmetic, budget.deadline)
    boxes = min(8 * problem.batch, _MOST_BOXES)
    brief = replace(budget, survey=True, boxes=boxes, witnesses=most, executor=None)
    flat, owners = without_tables(specs)
    found = [list(each.counterexamples) for each in findings]
    for owner, each in zip(owners, search(network, flat, arithmetic, brief), strict=True):
        if "violated" in (each.verdict, findings[owner].verdict):
            found[owner] += each.counterexamples
    settled = []
    for spec, finding, own in zip(specs.every, findings, found, strict=True):
        kept = {each.inputs.tobytes(): each for each in own}
        for _ in range(_ATTEMPTS if kept and spec.when and not specs.relates(spec) else 0):
            if len(kept) < most and not budget.spent(0):
                _add_neighbours(problem, spec, kept, most)
        if kept and finding.verdict != "proved":
            picks = np.linspace(0, len(kept) - 1, min(len(kept), most)).astype(int)
            every = list(kept.values())
            chosen = tuple(every[k] for k in picks)
            finding = replace(finding, verdict="violated", reason="", counterexamples=chosen)
        settled.append(finding)
    return tuple(settled)


def _add_neighbours(
    problem: Problem, spec: Spec, kept: dict[bytes, Counterexample], most: int
) -> None:
    """Moves known ones at random, by anything from a millionth of their box to all of it."""
    random, known = problem.random, problem.axes.placed(np.array([k.inputs for k in kept.values()]))
    count = min(4 * most, _MOST_NUMBERS // known[0].size)
    cases = known[random.integers(len(known), size=count)]
    for when, low, high in zip(spec.when, *enclose(problem.specs, spec.when, False), strict=True):
        own = cases[((low <= cases) & (cases <= high)).all(axis=(1, 2))]
        if not len(own):
            continue
        sizes = 10 ** (-6 * random.random((len(own), 1, 1)) ** 2)
        steps = sizes * random.normal(size=(len(own), 1, len(low))) * (high - low)
        moved = problem.snap(own + steps, low, high)
        outputs = problem.evaluate(moved.reshape(-1, len(low))).reshape(*moved.shape[:2], -1)
        finder = FallFinder(problem, when, spec.order) if spec.order else None
        for case in moved[_margins(problem, spec, outputs) <= 0][: most - len(kept)]:
            clauses = problem.specs.clauses(spec)
            if new := finder.confirm(case) if finder else confirm(problem, clauses, case[0], when):
                kept.setdefault(new.inputs.tobytes(), new)


def _margins(problem: Problem, spec: Spec, outputs: Floats) -> Floats:
    """From (cases, points, outputs), about how far each case is from failing."""
    if order := spec.order:
        first, second = (np.nan_to_num(outputs) @ factors_of(order, problem.specs.outputs)).T
        return np.asarray(float(order.most_fall) - (first - second))
    table = ClaimTable([problem.specs.clauses(spec)], problem.specs.outputs)
    return table.margins(outputs[:, 0], np.zeros(len(outputs), np.int64))
