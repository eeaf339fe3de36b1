"""Whether any outputs can meet a set of clauses, decided exactly."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from ouroboros.specs.claims import Claim, Clause

_EFFORT = 50_000  # Inequalities to look at, before assuming that the clauses can be met.


class _Inequality(NamedTuple):
    """The sum of the terms is at least the bound, or above it."""

    terms: dict[str, Fraction]
    bound: Fraction
    strict: bool


def unsatisfiable(clauses: Sequence[Clause]) -> bool:
    """True only if no outputs meet all clauses."""
    facts = [_inequality(clause[0]) for clause in clauses if len(clause) == 1]
    choices = [[_inequality(claim) for claim in clause] for clause in clauses if len(clause) > 1]
    effort, branches = _EFFORT, [(facts, 0)]
    while branches:
        chosen, decided = branches.pop()
        refuted, effort = _refute(chosen, effort)
        if refuted:
            continue
        if decided == len(choices) or effort <= 0:
            return False
        branches += [([*chosen, each], decided + 1) for each in choices[decided]]
    return True


def _inequality(claim: Claim) -> _Inequality:
    claim = claim.at_least()
    terms = {name: Fraction(factor) for name, factor in claim.terms.items()}
    return _Inequality(terms, Fraction(claim.bound), claim.strict)


def _refute(rows: list[_Inequality], effort: int) -> tuple[bool, int]:
    """Fourier-Motzkin elimination. Also returns the effort that is left."""
    while rows and effort > 0:
        if any(
            not row.terms and (row.bound > 0 or (row.bound == 0 and row.strict)) for row in rows
        ):
            return True, effort - len(rows)
        if not (rows := [row for row in rows if row.terms]):
            break
        name = next(iter(rows[0].terms))
        ups = [row for row in rows if row.terms.get(name, 0) > 0]
        downs = [row for row in rows if row.terms.get(name, 0) < 0]
        effort -= len(rows) + len(ups) * len(downs)
        if effort > 0:
            rows = [row for row in rows if name not in row.terms]
            rows += [_cancel(name, up, down) for up in ups for down in downs]
    return False, effort


def _cancel(name: str, up: _Inequality, down: _Inequality) -> _Inequality:
    ratio = up.terms[name] / -down.terms[name]
    terms = {k: up.terms.get(k, 0) + ratio * down.terms.get(k, 0) for k in up.terms | down.terms}
    kept = {k: factor for k, factor in terms.items() if factor}
    return _Inequality(kept, up.bound + ratio * down.bound, up.strict or down.strict)
