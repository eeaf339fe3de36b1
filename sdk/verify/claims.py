"""The claims of specs as arrays: bounded over boxes, and tried on points."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations

import numpy as np

from ouroboros.arrays import Flags, Float32s, Floats, Indices, to_float32
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.decimals import float_above
from ouroboros.specs.form import Order, Steadiness
from ouroboros.specs.names import SECOND
from ouroboros.specs.ranges import Box
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify import _bounds
from ouroboros.verify.joint_graph import Columns
from ouroboros.verify.outcome import Counterexample
from ouroboros.verify.problem import Exact, Problem
from ouroboros.verify.tree import spans

_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_COMPARED = 8  # Alternatives of a clause, as in the checker.
_FAR_BELOW = -1e250  # As the bound of a claim, it lets the search take a clause as proved.


def _leaves_nothing_out(clause: Clause) -> bool:
    """As in "y <= 0.1 or y >= 0.1", which the checker accepts on any leaf."""
    claims = [claim.at_least() for claim in clause] if 1 < len(clause) <= _MOST_COMPARED else []
    return any(
        a.terms == {name: factor.copy_negate() for name, factor in b.terms.items()}
        and (operator.lt if a.strict and b.strict else operator.le)(a.bound, b.bound.copy_negate())
        for a, b in combinations(claims, 2)
    )


class ClaimTable:
    """Sets of clauses, with each claim as coefficients @ outputs >= bound."""

    def __init__(
        self,
        sets: Sequence[Sequence[Clause]],
        outputs: Sequence[str],
        columns: Columns | None = None,
    ) -> None:
        self.sets = sets
        clauses = [clause for each in sets for clause in each]
        claims = [claim.at_least() for clause in clauses for claim in clause]
        column = {name: k for k, name in enumerate(outputs)}
        self.coefficients = np.zeros((len(claims), len(outputs)))
        for row, claim in enumerate(claims):
            for name, factor in claim.terms.items():
                self.coefficients[row, column[name]] = float(factor)
        self.bound = np.array([float_above(claim.bound) for claim in claims])
        self.strict = np.array([claim.strict for claim in claims])
        self.clause_start = np.cumsum([0, *map(len, clauses)])
        self.bound[self.clause_start[:-1][list(map(_leaves_nothing_out, clauses))]] = _FAR_BELOW
        self.set_start = np.cumsum([0, *map(len, sets)])
        self.hints = np.array([sum(len(c) for c in each if len(c) > 1) for each in sets], np.int64)
        self.paces, self.rows = self._sides(columns) if columns else (np.zeros(0), np.zeros(0))

    def _sides(self, columns: Columns) -> tuple[Floats, Floats]:
        """As in native/claims.h."""
        is_side = ~((self.coefficients != 0) @ ~columns.is_given)
        spreads = np.ptp(
            np.nan_to_num(columns.samples).clip(-1e30, 1e30) @ self.coefficients.T, axis=0
        )
        counts, starts = np.diff(self.clause_start), self.clause_start[:-1]
        has_outputs = np.repeat(np.logical_or.reduceat(~is_side, starts), counts)
        theirs = np.repeat(np.maximum.reduceat(spreads * ~is_side, starts), counts)
        paces = np.where(theirs > 0, theirs, 1) / np.where(spreads > 0, spreads, 1)
        return paces * (is_side & has_outputs), self.coefficients @ columns.rows

    @cached_property
    def native(self) -> _bounds.ClaimTable:
        starts = self.clause_start, self.set_start
        return _bounds.ClaimTable(
            self.coefficients, self.bound, self.strict, *starts, self.paces, self.rows
        )

    def margins(self, outputs: Floats, sets: Indices) -> Floats:
        """About how far each row of outputs is from failing its set; a NaN counts as failing."""
        clause_count = np.diff(self.set_start)[sets]
        clauses = spans(self.set_start[sets], clause_count)
        claim_count = np.diff(self.clause_start)[clauses]
        claims = spans(self.clause_start[clauses], claim_count)
        rows = np.repeat(np.repeat(np.arange(len(sets)), clause_count), claim_count)
        factors = self.coefficients[claims]
        with np.errstate(all="ignore"):
            terms = np.where(factors != 0, factors * outputs[rows], 0)
            margin = terms.sum(axis=1) - self.bound[claims]
            if len(self.paces):  # No point meets an equality exactly.
                margin -= (
                    1e-6 * np.abs(terms).sum(axis=1) * (self.strict & (self.paces > 0))[claims]
                )
        margin[np.isnan(margin)] = -np.inf
        best = np.maximum.reduceat(margin, np.cumsum(claim_count) - claim_count)
        return np.minimum.reduceat(best, np.cumsum(clause_count) - clause_count)


@dataclass(frozen=True, eq=False)
class Bounded:
    """For each box, a line under the margin of the clause that is furthest from proved."""

    margin: Floats  # The line's least value. The claims are proved where it is above 0.
    noise: Floats  # What the rounding terms took from it.
    refuted: Flags  # The claims fail at every point.
    slope: Floats  # (boxes, inputs)
    scores: Floats  # (boxes, inputs): what open neurons took from it, by the input to split.
    hints: Float32s


def bound_claims(
    problem: Problem,
    table: ClaimTable,
    low: Floats,
    high: Floats,
    sets: Indices,
    refute: bool = False,
) -> Bounded:
    most_hints = int(table.hints[sets].max(initial=0))
    return Bounded(*problem.bounds.judge_claims(low, high, sets, table.native, most_hints, refute))


def hopeless(
    problem: Problem, table: ClaimTable, low: Floats, high: Floats, sets: Indices, bounded: Bounded
) -> Flags:
    """Boxes where the line is already as good as rounding allows, and not even the middle point
    can be proved. Splitting them would only use up the time."""
    with np.errstate(all="ignore"):
        gain = (bounded.scores + np.abs(bounded.slope) * (high - low)).sum(axis=1)
    tight: Flags = (bounded.margin <= 0) & (gain <= bounded.noise / 4)
    tight &= bounded.margin >= -2.5 * bounded.noise  # Any lower, and a point may well fail.
    if tight.any():
        middle = problem.snap((low[tight] + high[tight]) / 2, low[tight], high[tight])
        tight[tight] = bound_claims(problem, table, middle, middle, sets[tight]).margin <= 0
    return tight


def probe(
    problem: Problem, table: ClaimTable, low: Floats, high: Floats, sets: Indices, slope: Floats
) -> tuple[Floats, Floats]:
    """For each box, the worse of the line's worst corner and a random point, with its margin. The
    ends of the boxes must be values inside the spec's box."""
    anywhere = low + (high - low) * problem.random.random(low.shape)
    corner = np.where(slope > 0, low, np.where(slope < 0, high, anywhere))
    points = [problem.snap(each, low, high) for each in (corner, anywhere)]
    margins = [table.margins(problem.evaluate(each), sets) for each in points]
    return np.where((margins[0] <= margins[1])[:, None], *points), np.minimum(*margins)


def confirm(
    problem: Problem, clauses: Sequence[Clause], point: Floats, when: Box
) -> Counterexample | None:
    """The point, if it fails the claims when they are compared exactly."""
    if problem.columns:
        return problem.witness(point)
    point = problem.off_open_ends(point, when)
    outputs = problem.evaluate_exactly(point, when)
    doubts = [problem.doubt] * len(problem.specs.outputs)
    if outputs and surely_fail(clauses, problem.specs.outputs, outputs, doubts):
        return Counterexample(
            problem.axes.given(point[None]), np.array([outputs], np.float64), clauses
        )
    return None


def factors_of(fall: Order | Steadiness, outputs: Sequence[str]) -> Floats:
    return np.array([fall.terms.get(name, 0) for name in outputs], np.float64)


def case_fails(
    specs: SpecSet,
    clauses: Sequence[Clause],
    inputs: Floats | Sequence[Sequence[Fraction | None]],
    outputs: Sequence[Sequence[Exact]],
    doubts: Sequence[Sequence[Fraction]],
) -> bool:
    """Of one run or two. Inputs that come as doubles must also fail as the decimals that they print
    as, and as float32. A claim on one that is missing holds."""
    named = {key for clause in clauses for claim in clause for key in claim.terms}
    known: dict[str, tuple[Exact, Fraction]] = {}
    for mark, given, own, doubt in zip(("", SECOND), inputs, outputs, doubts, strict=False):
        for name, x in zip(specs.inputs, given, strict=True):
            if name + mark in named and isinstance(x, Fraction):
                known[name + mark] = x, Fraction(0)
            elif name + mark in named and x is not None and np.isfinite(float(x)):
                ways = [Fraction(repr(float(x))), Fraction(float(to_float32(np.array(x))))]
                ways = ways[: 1 if specs.inputs[name].time else 2]
                known[name + mark] = Fraction(x), max(abs(each - Fraction(x)) for each in ways)
        known |= {name + mark: (y, d) for name, y, d in zip(specs.outputs, own, doubt, strict=True)}
    clauses = [each for each in clauses if all(c.terms.keys() <= known.keys() for c in each)]
    values, known_doubts = zip(*known.values(), strict=True)
    return surely_fail(clauses, list(known), values, known_doubts)


def surely_fail(
    clauses: Sequence[Clause],
    names: Sequence[str],
    outputs: Sequence[Exact],
    doubts: Sequence[Fraction],
) -> bool:
    """Whether the claims fail for all outputs within their `doubts` of these, compared exactly."""
    value, doubt_of = (dict(zip(names, each, strict=True)) for each in (outputs, doubts))

    def may_hold(claim: Claim) -> bool:
        terms = [(Fraction(factor), name) for name, factor in claim.terms.items()]
        total = sum(factor * value[name] for factor, name in terms)
        doubt = sum(abs(factor) * doubt_of[name] for factor, name in terms)
        holds = _OPERATORS[claim.op]
        return any(holds(total, Fraction(claim.bound) + end) for end in (-doubt, doubt))

    return not all(any(map(may_hold, clause)) for clause in clauses)
