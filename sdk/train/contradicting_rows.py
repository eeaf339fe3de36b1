"""Where the training rows go against the specs."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.specs.assumptions import roughly_met
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.form import Spec
from ouroboros.specs.kinds import Reachability
from ouroboros.specs.satisfiable import unsatisfiable
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.trends import trends
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.claims import ClaimTable, factors_of

_FEW_BOXES, _MOST_ORDERS, _MOST_ROWS = 16, 8, 100_000


def count_contradicting_rows(task: Task, rows: Rows) -> tuple[int | None, ...]:
    """None for a loop or a spec on two runs, which no single row can contradict."""
    claims = [spec for spec in task.specs.specs if spec.runs == 1]
    lows, highs = enclose(task.specs, [box for spec in claims for box in spec.when], False)
    named = sorted({name for spec in claims for box in spec.when for name in box})
    columns = [list(task.specs.inputs).index(name) for name in named] or [0]
    lows, highs, absent = (
        lows[:, columns],
        highs[:, columns],
        Axes(task.specs, None).absent[columns],
    )
    inputs = rows.inputs[:, columns]
    among = _Rows(np.where(np.isnan(inputs), absent, inputs), many_boxes=len(lows) > _FEW_BOXES)
    counts, first = list[int | None](), 0
    for spec in task.specs.every:
        if spec.runs == 2 or spec.loop:
            counts.append(None)
            continue
        inside = np.zeros(len(rows), np.bool_)
        for k in range(first, first := first + len(spec.when)):
            inside[among.within(lows[k], highs[k])] = True
        if spec.ball:
            moves = rows.inputs[inside] - np.array(spec.ball.centre, np.float64)
            inside[inside] = np.linalg.norm(moves, axis=1) <= float(spec.ball.radius)
        inside &= (
            roughly_met(spec.assume, list(task.specs.inputs), rows.inputs) if spec.assume else True
        )
        own = rows.inputs[inside], rows.targets[inside]
        counts.append(_against_claims(task, spec, *own) if inside.any() else 0)
    return tuple(counts)


class _Rows:
    """For many boxes, it pays to sort the rows along each input."""

    def __init__(self, inputs: Floats, many_boxes: bool) -> None:
        self._inputs = inputs
        self._orders = [np.argsort(column) for column in inputs.T] if many_boxes else []
        self._sorted = [inputs[order, k] for k, order in enumerate(self._orders)]

    def within(self, low: Floats, high: Floats) -> Indices:
        nears = [
            order[column.searchsorted(low[k]) : column.searchsorted(high[k], "right")]
            for k, (order, column) in enumerate(zip(self._orders, self._sorted, strict=True))
        ]
        near = min(nears, key=len) if nears else np.arange(len(self._inputs))
        points = self._inputs[near]
        return near[((low <= points) & (points <= high)).all(axis=1)]


def opposed_trends(task: Task, rows: Rows) -> Iterator[tuple[int, str]]:
    """The monotonicity specs, and their inputs, along which the data clearly goes the other way."""
    names, specs = list(task.specs.inputs), task.specs.specs
    rows = rows.sample(_MOST_ROWS)
    inputs = Axes(task.specs, None).placed(rows.inputs)
    unordered = [len(side.categories) > 2 for side in task.specs.inputs.values()]
    ordered = [(k, spec.order) for k, spec in enumerate(specs) if spec.order]
    for position, order in ordered[:_MOST_ORDERS] if task.objective != "classification" else ():
        (low,), (high,) = enclose(task.specs, specs[position].when[:1])
        inside = ((low <= inputs) & (inputs <= high)).all(axis=1)
        if inside.any():
            target = rows.targets[inside] @ factors_of(order, task.specs.outputs)
            for name, way in zip(
                names, trends(rows.inputs[inside], target, unordered), strict=True
            ):
                if way * order.directions.get(name, 0) < 0:
                    yield position, name


def _against_claims(task: Task, spec: Spec, inputs: Floats, targets: Floats) -> int:
    clauses = task.specs.clauses(spec)
    if task.is_regression:
        specs = task.specs
        named = [
            k for k, name in enumerate(specs.inputs) if specs.is_input(name)
        ] * specs.names_inputs(spec)
        table = ClaimTable([clauses], [*specs.outputs, *(list(specs.inputs)[k] for k in named)])
        targets = np.c_[targets, inputs[:, named]]
        targets = targets[~(np.isnan(targets) @ table.coefficients.any(axis=0))]
        # A target that was written as the bound's own decimal is equal to it.
        table.bound += np.where(table.strict, 1, -1) * (1e-14 * np.abs(table.bound) + 1e-300)
        sets = np.zeros(len(targets), np.int64)
        return int((table.margins(targets, sets) < 0).sum()) if len(targets) else 0
    labels, counts = np.unique(targets, axis=0, return_counts=True)
    against = [unsatisfiable([*clauses, *_meaning(task, label)]) for label in labels]
    return int(counts[against].sum())


def _meaning(task: Task, label: Floats) -> list[Clause]:
    """What outputs must be like to get a label right."""
    outputs, one, zero = task.specs.outputs, Decimal(1), Decimal(0)
    if task.objective == "classification":
        return list(task.specs.clauses(Reachability(class_in=outputs[int(label[0])])))
    signs = zip(outputs, label, strict=True)
    return [(Claim({name: one}, ">" if yes else "<=", zero),) for name, yes in signs]
