"""Many runs at once, in doubles. They guide the search and fill the plot, and prove nothing."""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.closed_loop import TIME, ClosedLoop, Margin
from ouroboros.graph.network import in_doubles
from ouroboros.specs.expressions import Expression
from ouroboros.verify.polyzono.curves import CURVES

_TIMES = 200  # In a run, unless it has more periods.
_CLOSE_TIMES = 32
_MOST_SUBSTEPS = 256
_ROUNDING = 1e-14

Times: TypeAlias = tuple[Fraction, Fraction]


def values_of(expressions: Iterable[Expression], given: Mapping[str, Floats]) -> Floats:
    """(expressions, runs)"""
    known: dict[Expression, Floats] = {}

    def value(node: Expression) -> Floats:
        if node not in known:
            parts = list(map(value, node.operands))
            if node.kind == "name":
                known[node] = given[next(iter(node.names))]
            elif node.kind == "sum":
                known[node] = np.full_like(given[TIME], float(node.constant))
                for weight, part in zip(node.weights, parts, strict=True):
                    known[node] += float(weight) * part
            elif node.kind == "product":
                known[node] = parts[0] * parts[1]
            else:
                known[node] = CURVES[node.kind].value(parts[0])
        return known[node]

    return np.array(list(map(value, expressions))).reshape(-1, len(given[TIME]))


@dataclass(frozen=True, eq=False)
class Runs:
    times: list[Fraction]
    states: Floats  # (times, states, runs)
    # For each run, the least value of any margin, and the numbers of that margin and of its time.
    least: Floats
    where: Floats
    sensed: Floats  # (2, inputs): the range of the controller's inputs, where they are finite.


def simulate(
    loop: ClosedLoop,
    starts: Floats,
    pushes: Floats,
    check: Callable[[], None],
    closely: Sequence[Times] = (),
) -> Runs:
    """`starts` is (states, runs), and the disturbances `pushes` are (periods, disturbances, runs).
    `check` may raise, to stop it. The intervals in `closely` get more samples."""
    state, runs = np.r_[starts, np.zeros_like(starts[:1])], starts.shape[1]
    times, states, substeps = [Fraction(0)], [starts], 1
    least, where = np.full(runs, np.inf), np.zeros((runs, 2))
    sensed = []
    parts = max(_TIMES // loop.periods, 1)
    marks = {time for each in loop.margins for time in (each.start, each.end)}
    marks |= {a + (b - a) * k / _CLOSE_TIMES for a, b in closely for k in range(_CLOSE_TIMES + 1)}
    in_order = sorted(marks)
    for period in range(loop.periods):
        held = dict(zip(loop.disturbances, pushes[period], strict=True))
        now = dict(zip(loop.rates, state, strict=True))
        inputs = values_of(loop.inputs, held | now).T
        sensed.append(np.nan_to_num([inputs.min(axis=0), inputs.max(axis=0)], posinf=0, neginf=0))
        outputs = in_doubles(loop.network, inputs).T
        held |= zip(loop.outputs, outputs, strict=True)
        held |= zip(loop.controls, values_of(loop.controls.values(), held | now), strict=True)
        grid = [(period + Fraction(k, parts)) * loop.period for k in range(parts + 1)]
        grid = sorted({*grid, *in_order[bisect(in_order, grid[0]) : bisect(in_order, grid[-1])]})
        for start, end in [(grid[0], grid[0])] * (period == 0) + list(pairwise(grid)):
            check()
            if start < end:
                state, substeps = _advanced(loop, held, state, float(end - start), substeps, check)
                times.append(end)
                states.append(state[:-1])
            due = [k for k, each in enumerate(loop.margins) if _is_due(each, start, end)]
            now = dict(zip(loop.rates, state, strict=True))
            for k in due:
                margin = _room(loop.margins[k], held | now)
                where[margin < least] = k, len(times) - 1
                least = np.fmin(least, margin)
    ends = np.array([np.min(sensed, axis=(0, 1)), np.max(sensed, axis=(0, 1))])
    return Runs(times, np.array(states), least, where, ends)


def _room(margin: Margin, given: Mapping[str, Floats]) -> Floats:
    """Below 0 where it seems to fail. A value that is 0 but for rounding counts as a miss only if
    its comparison is strict, so that a goal that holds on its edge hides no other's miss."""
    values = values_of((each.value for each in margin.alternatives), given)
    doubt = [
        (-1 if strict else 1) * (_ROUNDING * abs(float(value.constant)) + 1e-300)
        for value, strict in margin.alternatives
    ]
    return np.asarray((values + np.array(doubt)[:, None]).max(axis=0))


def _is_due(margin: Margin, start: Fraction, end: Fraction) -> bool:
    """At the end of a step. Where a window opens just there, only the state counts in it."""
    return margin.start <= end <= margin.end and (
        not end or margin.on_state_alone or margin.within(start, end) is not None
    )


def _advanced(
    loop: ClosedLoop,
    held: dict[str, Floats],
    state: Floats,
    span: float,
    substeps: int,
    check: Callable[[], None],
) -> tuple[Floats, int]:
    """Runge and Kutta's method, with enough substeps to agree with the midpoint rule."""

    def rates(at: Floats) -> Floats:
        return values_of(loop.rates.values(), held | dict(zip(loop.rates, at, strict=True)))

    while True:
        x, step, doubt = state, span / substeps, np.zeros_like(state)
        for _ in range(substeps):
            check()
            a = rates(x)
            b = rates(x + step / 2 * a)
            c = rates(x + step / 2 * b)
            change = step / 6 * (a + 2 * b + 2 * c + rates(x + step * c))
            x, doubt = x + change, doubt + np.abs(change - step * b)
        size = np.nan_to_num(np.abs(x) + np.abs(x - state)).max(axis=1, keepdims=True)
        if substeps >= _MOST_SUBSTEPS or not (doubt > 0.02 * size + 1e-12).any():
            return x, max(substeps // (1 if (doubt > 0.002 * size).any() else 2), 1)
        substeps *= 2
