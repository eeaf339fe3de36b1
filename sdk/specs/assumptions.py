"""Linear assumptions on inputs: their canonical form, and whether any input can meet them."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Decimal
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.specs.claims import Claim
from ouroboros.specs.decimals import EXACT
from ouroboros.specs.ranges import Range, ends_of, spread_over
from ouroboros.specs.satisfiable import unsatisfiable

MAX_ASSUMPTIONS = 1024
_POINTS, _MOST_FOR_EXACT = 64, 24
_SECONDS = 5.0


def tightened(claim: Claim, sides: Mapping[str, Range]) -> Claim:
    """Over whole numbers, a < b is a <= b - 1. A proof covers the edge of what is assumed."""
    if not (claim.strict and all(sides[name].integer for name in claim.terms)):
        return claim
    places = max(-min(int(EXACT.normalize(a).as_tuple().exponent), 0) for a in claim.terms.values())
    way = 1 if claim.op == ">" else -1
    steps = EXACT.scaleb(EXACT.multiply(claim.bound, way), places).to_integral_value(ROUND_FLOOR)
    bound = EXACT.scaleb(EXACT.multiply(EXACT.add(steps, 1), way), -places)
    return Claim(claim.terms, f"{claim.op}=", EXACT.plus(bound) or Decimal(0))


def as_matrix(claims: Sequence[Claim], names: Sequence[str]) -> tuple[Floats, Floats]:
    """Each claim as row @ values >= bound."""
    column, turned = {name: k for k, name in enumerate(names)}, [c.at_least() for c in claims]
    rows = np.zeros((len(claims), len(names)))
    for row, claim in zip(rows, turned, strict=True):
        row[[column[name] for name in claim.terms]] = list(claim.terms.values())
    return rows, np.array([claim.bound for claim in turned], np.float64)


def roughly_met(claims: Sequence[Claim], names: Sequence[str], values: Floats) -> Flags:
    """For (points, names), as a guard has it: with room for float32, and met where one is NaN."""
    rows, bounds = as_matrix(claims, names)
    gaps, known = np.isnan(values), np.nan_to_num(values)
    rounded = np.where(known == known.round(), 2.0**-50, 2.0**-24) * np.abs(known)
    strict = np.array([claim.strict for claim in claims], np.bool_)
    margins = known @ rows.T - bounds
    met = np.where(strict, margins > 0, margins + rounded @ np.abs(rows.T) >= 0)
    return np.asarray((met | (gaps @ (rows.T != 0))).all(axis=1))


def is_met(claim: Claim, values: Mapping[str, Fraction]) -> bool:
    turned = claim.at_least()
    margin = sum(Fraction(a) * values[name] for name, a in turned.terms.items())
    return margin > turned.bound if claim.strict else margin >= turned.bound


def can_be_met(claims: Sequence[Claim], box: Mapping[str, Range]) -> bool:
    """By present values of the box. If that is too hard to tell, the answer is yes."""
    claims = [claim for claim in claims if all(box[name].present for name in claim.terms)]
    if not (sides := {name: box[name] for claim in claims for name in claim.terms}):
        return True
    low, high = ends_of(sides)
    whole = np.array([side.integer for side in sides.values()])
    rows, bounds = as_matrix(claims, list(sides))
    points = np.r_[[np.where(rows.sum(axis=0) > 0, high, low)], spread_over(low, high, _POINTS)]
    points = np.where(whole, points.round(), points)
    if (points @ rows.T > bounds + 1e-9 * np.abs(points) @ np.abs(rows.T)).all(axis=1).any():
        return True
    if len(sides) <= _MOST_FOR_EXACT:
        one = Decimal(1)
        ends = [Claim({name: one}, ">=", side.low) for name, side in sides.items()]
        ends += [Claim({name: one}, "<=", side.high) for name, side in sides.items()]
        if unsatisfiable([(each,) for each in (*claims, *ends)]):
            return False
        if len(claims) <= 2 and not whole.any():
            return True
    return solved(rows, bounds, low, high, whole) is not None


def solved(rows: Floats, bounds: Floats, low: Floats, high: Floats, whole: Flags) -> Floats | None:
    """About a point that meets them, or any point if the time runs out; None if there is none."""
    import highspy  # It is slow to load.

    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in {"output_flag": False, "time_limit": _SECONDS}.items():
        solver.setOptionValue(option, value)
    # From the low ends, and in widths, so that the solver's tolerances mean the same for each.
    units = np.where(whole | (low == high), 1, high - low)
    scaled, shifted = rows * units, bounds - rows @ low - 1e-15 * np.abs(rows) @ np.abs(low)
    solver.addVars(len(low), 0 * low, (high - low) / units)
    for k in np.flatnonzero(whole).tolist():
        solver.changeColIntegrality(k, highspy.HighsVarType.kInteger)
    for row, bound in zip(scaled, shifted, strict=True):
        named, size = np.flatnonzero(row), np.abs(row).max()
        solver.addRow(bound / size, highspy.kHighsInf, len(named), named, row[named] / size)
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    return np.asarray(low + units * np.array(solver.getSolution().col_value))
