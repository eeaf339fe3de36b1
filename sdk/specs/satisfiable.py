"""Whether any values can meet a set of clauses, decided exactly."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from ouroboros.specs.claims import Claim, Clause

_EFFORT = 50_000  # Inequalities to look at, before assuming that the clauses can be met.


class Inequality(NamedTuple):
    """The sum of the terms is at least the bound, or above it."""

    terms: dict[str, Fraction]
    bound: Fraction
    strict: bool


def unsatisfiable(clauses: Sequence[Clause]) -> bool:
    """True only if no values meet all clauses."""
    return refuted([list(map(inequality, clause)) for clause in clauses])


def refuted(clauses: Sequence[Sequence[Inequality]]) -> bool:
    facts = [clause[0] for clause in clauses if len(clause) == 1]
    choices = [clause for clause in clauses if len(clause) > 1]
    effort, branches = _EFFORT, [(facts, 0)]
    while branches:
        chosen, decided = branches.pop()
        is_refuted, effort = _refute(chosen, effort)
        if is_refuted:
            continue
        if decided == len(choices) or effort <= 0:
            return False
        branches += [([*chosen, each], decided + 1) for each in choices[decided]]
    return True


def inequality(claim: Claim) -> Inequality:
    claim = claim.at_least()
    terms = {name: Fraction(factor) for name, factor in claim.terms.items()}
    return Inequality(terms, Fraction(claim.bound), claim.strict)


def _refute(rows: list[Inequality], effort: int) -> tuple[bool, int]:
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


def _cancel(name: str, up: Inequality, down: Inequality) -> Inequality:
    ratio = up.terms[name] / -down.terms[name]
    terms = {k: up.terms.get(k, 0) + ratio * down.terms.get(k, 0) for k in up.terms | down.terms}
    kept = {k: factor for k, factor in terms.items() if factor}
    return Inequality(kept, up.bound + ratio * down.bound, up.strict or down.strict)
