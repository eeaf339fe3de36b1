"""The search for specs that relate inputs, outputs or two runs, or that have assumptions.

A proof that ignores the assumptions is tried first. The attack moves its points onto the
assumptions, and a witness meets them in exact rationals. Pairs of neurons gain little from the
split of one, so with two runs it splits inputs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ouroboros.graph.integers import IntegerNetwork
from ouroboros.specs.form import Spec
from ouroboros.verify import twins
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import ClaimTable, bound_claims
from ouroboros.verify.joint import JointProblem, samples_of
from ouroboros.verify.outcome import Budget, Counterexample, Finding, of_boxes
from ouroboros.verify.probability import search_probability
from ouroboros.verify.problem import Problem
from ouroboros.verify.reachability import search_reachability
from ouroboros.verify.runs import Runs
from ouroboros.verify.signs import prove_by_signs
from ouroboros.verify.slope_trees import TOO_STEEP, search_sensitivity
from ouroboros.verify.survey import survey_reachability

_BRIEF_BOXES, _BOXES_FOR_ORDER = 256, 2**15
_TURNS = 2**12, 2**15, 2**18, 2**21
_MOST_BOXES_FOR_TWINS = 16


def search_related(
    each: Sequence[Problem], spec: Spec, budget: Budget, alone: Callable[[Budget], Finding]
) -> Finding:
    """`each` has the problem of each run. `alone` searches with no regard for assumptions, which is
    quicker where that is enough."""
    problem, network = each[0], each[0].network
    is_one = each[-1] is problem
    keeps_order = isinstance(network, IntegerNetwork) or network.keeps_order
    if is_one and spec.fall and keeps_order and (proof := prove_by_signs(problem, spec, budget)):
        return Finding("proved", 1.0, proof=proof)
    if is_one and spec.steadiness and not problem.specs.names_inputs(spec):
        return _steady(each, spec, budget)
    if not (is_one and (spec.order or spec.is_plain)) or problem.specs.names_inputs(spec):
        return _box_by_box(each, spec, budget)
    # For an order, either way may be far the quicker, so they take ever longer turns.
    turns = _TURNS if spec.order and not budget.survey else ()
    for boxes in (*turns, budget.boxes if spec.order else _BRIEF_BOXES):
        found = alone(replace(budget, boxes=min(boxes, budget.boxes)))
        real = _assumed(problem, spec, found.counterexamples)
        if found.proof or (real and spec.order):
            return replace(found, counterexamples=real)
        if found.verdict == "violated" or boxes not in turns:
            break
        found = _box_by_box(each, spec, replace(budget, boxes=min(boxes, budget.boxes)))
        if found.verdict != "unknown" or boxes >= budget.boxes or budget.spent(0):
            return found
    return _box_by_box(each, spec, budget)


def _steady(each: Sequence[Problem], spec: Spec, budget: Budget) -> Finding:
    """Slopes suit small moves and many inputs, and the joint graph suits long moves. They take ever
    longer turns. In training, slopes get one short turn."""
    for boxes in (budget.boxes // 16,) if budget.survey else (*_TURNS, budget.boxes):
        turn = replace(budget, boxes=min(boxes, budget.boxes))
        found = search_sensitivity(each[0], spec, turn)
        if found.proof:
            return found
        if found.reason == TOO_STEEP or budget.survey or boxes >= budget.boxes:
            break
        found = _box_by_box(each, spec, replace(turn, boxes=turn.boxes // 4))
        if found.verdict != "unknown" or budget.spent(0):
            return found
    return _box_by_box(each, spec, budget)


def search_pairs(each: Sequence[Problem], spec: Spec, budget: Budget) -> Finding | None:
    """For an order that slopes leave open: they may add up falls that lie on different lines."""
    found = _box_by_box(each, spec, replace(budget, boxes=min(budget.boxes, _BOXES_FOR_ORDER)))
    return None if found.verdict == "unknown" else found


def _assumed(
    problem: Problem, spec: Spec, cases: Sequence[Counterexample]
) -> tuple[Counterexample, ...]:
    """Those that meet the assumptions, exactly as they are."""
    runs = Runs(problem.specs, spec)

    def counts(case: Counterexample) -> bool:
        rows = problem.axes.placed(case.inputs)
        values = runs.exactly(rows, {}) if runs.meets(rows[None])[0] else None
        return values is not None and np.array_equal(
            np.array(values, np.float64), case.inputs, True
        )

    return tuple(filter(counts, cases))


def _box_by_box(
    each: Sequence[Problem], spec: Spec, budget: Budget, pairs: Sequence[twins.Pair] = ()
) -> Finding:
    found, share = [], replace(budget, boxes=max(budget.boxes // len(spec.when), 16))
    for box in range(len(spec.when)):
        if reason := budget.spent(0):
            found.append(Finding("unknown", 0.0, reason))
            break
        own = pairs or pairs_of(each, spec, box)
        found.append(search_joint(JointProblem(each, spec, box, own, budget.deadline), share))
        if found[-1].verdict == "violated" and not budget.survey:
            break
    return of_boxes(found, len(spec.when))


def pairs_of(each: Sequence[Problem], spec: Spec, box: int) -> list[twins.Pair]:
    first, last = each[0], each[-1]
    if last is first:
        return twins.of_two_runs(first.network) if spec.runs == 2 else []
    return twins.of_two_networks(first.network, last.network, samples_of(first, spec, box))


def search_joint(joint: JointProblem, budget: Budget) -> Finding:
    spec = joint.lowered
    if spec.measure:
        found = search_probability(joint, spec, budget, joint.runs)
    elif budget.survey:
        (found,) = survey_reachability(joint, [spec], budget)
    else:  # A pair gains from a cut of an input, and hardly from that of one neuron.
        (found,) = search_reachability(joint, [spec], budget, "inputs" if joint.pairs else "auto")
    return joint.about_the_spec(found)


def search_twins(problem: Problem, spec: Spec, budget: Budget) -> Finding | None:
    """For a network that holds two versions of itself, if that makes its bounds much better."""
    if (
        not 0 < len(spec.when) <= _MOST_BOXES_FOR_TWINS
        or sum(problem.network.widths) > twins.MOST_NEURONS
    ):
        return None
    if not (pairs := twins.in_one_network(problem.network, samples_of(problem, spec, 0))):
        return None
    joint = JointProblem([problem], spec, 0, pairs, budget.deadline)
    paired, plain = _first_margin(joint, joint.lowered), _first_margin(problem, spec)
    return _box_by_box([problem], spec, budget, pairs) if 0 > plain < 3 * paired else None


def _first_margin(problem: Problem, spec: Spec) -> float:
    table = ClaimTable([problem.specs.clauses(spec)], problem.specs.outputs, problem.columns)
    ends = enclose(problem.specs, spec.when[:1])
    return float(bound_claims(problem, table, *ends, np.zeros(1, np.int64)).margin[0])
