"""Counts the training rows whose targets go against each spec."""

from decimal import Decimal

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.claims import Claim, Clause
from ouroboros.spec import Monotonicity, Probability, Reachability
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.objective import is_regression
from ouroboros.train.satisfiable import unsatisfiable
from ouroboros.verify.claims import ClaimTable
from ouroboros.verify.problem import enclose

MOST_ORDERED_ROWS = 200_000  # Pairs of rows cost the square, so any further rows are not counted.
_BLOCK = 2048


def count_contradicting_rows(task: Task, rows: Rows) -> tuple[int, ...]:
    orders = np.argsort(rows.inputs, axis=0, kind="stable")
    ordered = np.take_along_axis(rows.inputs, orders, axis=0).T.copy()
    boxes = enclose(task.specs, [box for spec in task.specs.specs for box in spec.when], False)
    starts = np.array(
        [each.searchsorted(boxes[0][:, k], "left") for k, each in enumerate(ordered)]
    ).T
    ends = np.array(
        [each.searchsorted(boxes[1][:, k], "right") for k, each in enumerate(ordered)]
    ).T
    counts, first = [], 0
    for spec in task.specs.specs:
        inside = np.zeros(len(rows), np.bool_)
        for k in range(first, first := first + len(spec.when)):
            axis = np.argmin(ends[k] - starts[k])  # The input that leaves the fewest rows to try.
            near = orders[starts[k, axis] : ends[k, axis], axis]
            points = rows.inputs[near]
            inside[near[((boxes[0][k] <= points) & (points <= boxes[1][k])).all(axis=1)]] = True
        if isinstance(spec, Reachability) and spec.ball:
            moves = rows.inputs[inside] - np.array(spec.ball.centre, np.float64)
            inside[inside] = np.linalg.norm(moves, axis=1) <= float(spec.ball.radius)
        own = Rows(rows.inputs[inside], rows.targets[inside])
        if not own:
            counts.append(0)
        elif isinstance(spec, Monotonicity):
            counts.append(_against_order(task, spec, own))
        else:
            counts.append(_against_claims(task, spec, own))
    return tuple(counts)


def _against_claims(task: Task, spec: Reachability | Probability, rows: Rows) -> int:
    clauses = task.specs.clauses(spec)
    if is_regression(task.objective):
        table = ClaimTable([clauses], task.specs.outputs)
        # A target that was written as the bound's own decimal is equal to it.
        table.bound += np.where(table.strict, 1, -1) * (1e-14 * np.abs(table.bound) + 1e-300)
        return int((table.margins(rows.targets, np.zeros(len(rows), np.int64)) < 0).sum())
    labels, counts = np.unique(rows.targets, axis=0, return_counts=True)
    against = [unsatisfiable([*clauses, *_meaning(task, label)]) for label in labels]
    return int(counts[against].sum())


def _meaning(task: Task, label: Floats) -> list[Clause]:
    """What outputs must be like to get a label right."""
    outputs, one, zero = task.specs.outputs, Decimal(1), Decimal(0)
    if task.objective == "classification":
        return list(task.specs.clauses(Reachability(class_in=outputs[int(label[0])])))
    signs = zip(outputs, label, strict=True)
    return [(Claim({name: one}, ">" if yes else "<=", zero),) for name, yes in signs]


def _against_order(task: Task, spec: Monotonicity, rows: Rows) -> int:
    """Rows that have another row after them in the spec's order, with a lower target."""
    if task.objective == "classification":  # A class says nothing of one output's size.
        return 0
    inputs = rows.inputs[:MOST_ORDERED_ROWS]
    target = rows.targets[:MOST_ORDERED_ROWS, task.specs.outputs.index(spec.output)]
    tolerance = float(spec.tolerance) if is_regression(task.objective) else 0
    direction = np.array([spec.directions.get(name, 0) for name in task.specs.inputs])
    group = np.unique(inputs[:, direction == 0], axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((target, group))
    group, target = group[order], target[order]
    keys = [*(inputs * direction)[order][:, direction != 0].T, group]
    # The other row comes earlier in this sorting, so it cannot be in a later group.
    found = np.zeros(len(order), np.bool_)
    for start in range(0, len(order), _BLOCK):
        block = slice(start, start + _BLOCK)
        end = np.searchsorted(group, group[block][-1], "right")
        asking = start + np.flatnonzero(~found[start:end])
        tests = [(key[block], key[asking]) for key in keys]
        tests.append((-group[block], -group[asking]))
        tests.append((-target[block], np.nextafter(tolerance - target[asking], np.inf)))
        found[asking] = _any_at_least(tests)
    return int(found.sum())


def _any_at_least(tests: list[tuple[Floats | Indices, Floats | Indices]]) -> Flags:
    """For each asking row: is one of a block's rows at least as large in every key? Each test is
    (the block's keys, the asking rows' keys). A set of the block's rows is a row of bits."""
    size = len(tests[0][0])
    alive = np.full((len(tests[0][1]), -(-size // 64)), ~np.uint64(0))
    for offered, asked in tests:
        order = np.argsort(offered)
        if offered[order[0]] >= asked.max(initial=-(2**62)):
            continue
        sets = np.zeros((size + 1, alive.shape[1]), np.uint64)
        sets[np.arange(size), order // 64] = np.uint64(1) << (order % 64).astype(np.uint64)
        from_here_on = np.bitwise_or.accumulate(sets[::-1])[::-1].copy()
        alive &= from_here_on[np.searchsorted(offered[order], asked)]
    return np.asarray(alive.any(axis=1))
