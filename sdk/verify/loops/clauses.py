"""Shows that at each point of a set, one of some comparisons holds."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.specs.expressions import Comparison, product, total
from ouroboros.verify.loops.evaluation import Evaluation
from ouroboros.verify.loops.history import History
from ouroboros.verify.loops.intervals import terms_of, without
from ouroboros.verify.loops.pieces import positive_in_pieces
from ouroboros.verify.polyzono.zonotope import Zonotope, together

_MOST_CASES = 8  # Bends and roots of one clause that are taken apart.
_MOST_PAIRED = 32  # Alternatives that are tried two by two.
_MOST_COLUMNS = 200  # Generators in the linear program.


def shows(
    alternatives: Sequence[Comparison], value: Evaluation, history: History, cuts: bool
) -> bool:
    """`value` and the latest stretch of `history` are of the same times. Each alternative must have
    a value everywhere, even where another one holds. With `cuts`, the set may be cut in pieces."""
    for each in alternatives:
        if not (np.isfinite(_lowest(value(each.value))) or history.has_value(each.value)):
            return False
    with suppress(InputError):  # A derived expression may have a constant out of range.
        return _shows(alternatives, value, history, cuts, _MOST_CASES)
    return False


def is_linear(alternatives: Sequence[Comparison]) -> bool:
    return all(term.kind == "name" for each in alternatives for term in terms_of(each.value))


def _lowest(given: Zonotope) -> float:
    """NaN if it has no finite bound."""
    (low,), (high,) = given.range()
    return float(low) if np.isfinite(high - low) else np.nan


def _shows(
    alternatives: Sequence[Comparison], value: Evaluation, history: History, cuts: bool, cases: int
) -> bool:
    lows = {each.value: _lowest(value(each.value)) for each in alternatives}
    if any(low > 0 for low in lows.values()):
        return True
    if _holds_in_sum([value(each) for each, low in lows.items() if np.isfinite(low)]):
        return True
    if any(map(history.shows, itertools.chain(alternatives, _cancelling(alternatives)))):
        return True
    for k, each in enumerate(alternatives if cases else ()):
        if clauses := _by_cases(each):
            others = [*alternatives[:k], *alternatives[k + 1 :]]
            return all(_shows([*others, *own], value, history, cuts, cases - 1) for own in clauses)
    return cuts and not is_linear(alternatives) and positive_in_pieces(list(lows), value.given)


def _by_cases(comparison: Comparison) -> list[list[Comparison]]:
    """Clauses that say the same with one bend or root fewer; none if it has neither.

    a + w relu(b) is the larger of a and a + w b if w is positive, and else the smaller.
    For w > 0, a + w sqrt(b) >= 0 says a >= 0 or w^2 b >= a^2, and a - w sqrt(b) >= 0 says a >= 0
    and a^2 >= w^2 b. The same goes for > in place of each >=."""
    value, strict = comparison
    terms = {each: w for each, w in terms_of(value).items() if w and each.kind in ("relu", "sqrt")}
    if not terms:
        return []
    term = min(terms, key=terms.__getitem__)
    weight, (inner,), others = terms[term], term.operands, without(value, term)
    if term.kind == "relu":
        second = total([(1, others), (weight, inner)])
    else:
        sign = 1 if weight > 0 else -1
        second = total([(sign * weight**2, inner), (-sign, product(others, others))])
    both = [Comparison(others, strict), Comparison(second, strict)]
    return [both] if weight > 0 else [both[:1], both[1:]]


def _cancelling(alternatives: Sequence[Comparison]) -> Iterator[Comparison]:
    """Positive sums of two in which a term cancels, as in `x <= 1 or x >= 1`. Where both fail, the
    sum is at most 0, and it is below 0 unless both are strict."""
    for a, b in itertools.combinations(alternatives[:_MOST_PAIRED], 2):
        own, other = terms_of(a.value), terms_of(b.value)
        if term := next((each for each in own if own[each] * other.get(each, 0) < 0), None):
            summed = total([(1, a.value), (-own[term] / other[term], b.value)])
            yield Comparison(summed, a.strict and b.strict)


def _holds_in_sum(values: Sequence[Zonotope]) -> bool:
    """Whether a sum of them, with no negative weight, is above 0. Then at each point one of them
    is, though not always the same one. The weights are only a guess, which is confirmed here."""
    if len(values) < 2:
        return False
    joint = together(values)
    joint = joint.scaled(1 / joint.size())
    if not (joint.generators[0] > 0).any():
        return False
    weights = _best_weights(joint.reduced(_MOST_COLUMNS))
    return _lowest(joint.mapped(np.abs(weights)[None])) > 0


def _best_weights(joint: Zonotope) -> Floats:
    """The duals of the program that makes the largest dimension least, with each monomial free."""
    import highspy  # It is slow to load.

    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    lows = np.where((joint.monomials % 2).any(axis=1), -1.0, 0.0)
    highs, columns = np.ones(joint.terms), np.arange(joint.terms)
    lows[0], highs[0] = -np.inf, np.inf  # The column of the constant stands for the largest.
    solver.addVars(joint.terms, lows, highs)
    solver.changeColCost(0, 1)
    for row, rest in zip(joint.generators.T, joint.rest, strict=True):
        solver.addRow(row[0] - rest, np.inf, joint.terms, columns, np.r_[1, -row[1:]])
    solver.run()
    return np.resize(np.array(solver.getSolution().row_dual, np.float64), len(joint.rest))
