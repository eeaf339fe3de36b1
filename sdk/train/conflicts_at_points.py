"""Looks for an input, or a pair of them, at which no outputs meet the specs. It is for specs that
relate inputs or runs, whose claims differ from point to point."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.assumptions import is_met
from ouroboros.specs.claims import Clause
from ouroboros.specs.form import Spec
from ouroboros.specs.names import SECOND, listed, shown
from ouroboros.specs.ranges import spread_over
from ouroboros.specs.satisfiable import Inequality, inequality, refuted
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import enclose
from ouroboros.verify.runs import Runs

_MOST_SPECS, _MOST_BOXES, _CORNERS, _MOST_CASES = 32, 64, 8, 400

Values = Sequence[Sequence[Fraction | None]]  # For each run and input.


def conflict_at_points(specs: SpecSet) -> tuple[list[int], str, str] | None:
    """The specs, the place and the reason."""
    own = [(k, s) for k, s in enumerate(specs.specs) if not (s.measure or s.ball)][:_MOST_SPECS]
    if not any(specs.relates(spec) for _, spec in own):
        return None
    boxes = [box for _, spec in own for box in spec.when][:_MOST_BOXES]
    ends = enclose(specs, boxes, outwards=False)
    for position, spec in own:
        runs = Runs(specs, spec)
        cases = {case.tobytes(): case for case in _cases(specs, spec, runs, *ends)}
        for case in islice(cases.values(), _MOST_CASES // len(own)):
            if (values := runs.exactly(case, spec.when[0])) is None:
                continue
            asked = {k: list(_asked(specs, each, values, k == position)) for k, each in own}
            if not refuted([clause for clauses in asked.values() for clause in clauses]):
                continue
            for k in list(asked):  # Leaves out the specs that take no part.
                if refuted([c for other, clauses in asked.items() if other != k for c in clauses]):
                    del asked[k]
            return list(asked), _where(specs, values), "no outputs meet what is claimed there"
    return None


def _cases(specs: SpecSet, spec: Spec, runs: Runs, lows: Floats, highs: Floats) -> Iterator[Floats]:
    """In its first box: corners of its parts in each box, and second runs in each other."""
    (low,), (high,) = enclose(specs, spec.when[:1], outwards=False)
    high = np.maximum(np.minimum(high, runs.axes.last), low)
    lows, highs = lows.clip(low, high), highs.clip(low, high)
    corners = np.r_[[0 * low, 0 * low + 1], spread_over(0 * low, 0 * low + 1, _CORNERS).round()]
    first, last = runs.ends(low, high)
    for shares in corners:
        for start, end in zip(lows, highs, strict=True):
            point = np.where(shares > 0, end, start)
            seconds = [*point.clip(lows, highs), low, high] if runs.count == 2 else [point]
            cases = np.array([[point, second] for second in seconds])[:, : runs.count]
            points = runs.projected(runs.points(cases).clip(first, last), first, last)
            yield from runs.cases(points, low, high)


def _asked(specs: SpecSet, spec: Spec, values: Values, is_own: bool) -> Iterator[list[Inequality]]:
    """What a spec claims there. The values are known to be runs of the one that `is_own`."""
    marks = ("", SECOND)[: len(values)]
    if spec.runs == 2:
        known = {
            name + mark: x
            for mark, row in zip(marks, values, strict=True)
            for name, x in zip(specs.inputs, row, strict=True)
        }
        if is_own:
            yield from _at(specs, spec.claimed(specs.outputs), known, "")
        return
    for mark, row in zip(marks, values, strict=True):
        known = dict(zip(specs.inputs, row, strict=True))
        present = {name: x for name, x in known.items() if x is not None}
        inside = (
            all(
                name in present and s.present and s.low <= present[name] <= s.high
                for name, s in box.items()
            )
            for box in spec.when[:_MOST_BOXES]
        )
        assumed = (is_met(c, present) for c in spec.assume if c.terms.keys() <= present.keys())
        if any(inside) and all(assumed):
            yield from _at(specs, specs.clauses(spec), known, mark)


def _at(
    specs: SpecSet, clauses: Sequence[Clause], known: Mapping[str, Fraction | None], mark: str
) -> Iterator[list[Inequality]]:
    """With the inputs' values put in."""
    for clause in clauses:
        rows = list(map(inequality, clause))
        if any(specs.is_input(key) and known[key] is None for row in rows for key in row.terms):
            continue
        yield [
            Inequality(
                {key + mark: a for key, a in terms.items() if not specs.is_input(key)},
                bound
                - sum(a * (known[key] or 0) for key, a in terms.items() if specs.is_input(key)),
                strict,
            )
            for terms, bound, strict in rows
        ]


def _where(specs: SpecSet, values: Values) -> str:
    rows = [
        [
            f"{shown(name)} = {side.spelled(np.nan if x is None else float(x))}"
            for (name, side), x in zip(specs.inputs.items(), row, strict=True)
        ]
        for row in values
    ]
    return " and ".join(f"at ({listed(row, 12)})" for row in rows)
