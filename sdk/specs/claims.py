"""Linear claims over outputs, and their text form."""

import decimal
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import TypeAlias

from ouroboros.errors import InputError, place
from ouroboros.specs.decimals import EXACT, exact, spell
from ouroboros.specs.names import shown
from ouroboros.specs.syntax import Tree, parse_alternatives

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NOT_LINEAR = "a claim must be linear: multiply or divide outputs by numbers"
_CONSTANT = ""  # No output has this name.


@dataclass(frozen=True, slots=True)
class Claim:
    """The sum of coefficient * output, compared with `bound` by `op`: <, <=, > or >=."""

    terms: Mapping[str, Decimal]
    op: str
    bound: Decimal

    @property
    def strict(self) -> bool:
        return len(self.op) == 1

    def negated(self) -> "Claim":
        """The claim that holds exactly where this one fails."""
        return Claim(self.terms, _MIRRORED[self.op[0]] + "=" * self.strict, self.bound)

    def at_least(self) -> "Claim":
        """The same claim, written with > or >=."""
        if self.op[0] == ">":
            return self
        terms = {name: factor.copy_negate() for name, factor in self.terms.items()}
        return Claim(terms, _MIRRORED[self.op], EXACT.minus(self.bound))

    def __str__(self) -> str:
        """As the parser reads it."""
        return self.spelled(_as_typed)

    def spelled(self, named: Callable[[str], str] = shown) -> str:
        text = ""
        for name, factor in self.terms.items():
            size = factor.copy_abs()
            text += (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
            text += "" if size == 1 else f"{spell(size)}*"
            text += named(name)
        return f"{text} {self.op} {spell(self.bound)}"


Clause: TypeAlias = tuple[Claim, ...]  # At least one of these holds.
ClaimsLike: TypeAlias = str | Iterable[str | Clause]
_Sum: TypeAlias = dict[str, Decimal]


def as_clauses(then: ClaimsLike) -> tuple[Clause, ...]:
    if not isinstance(then, Iterable) or isinstance(then, Mapping):
        raise InputError('expected a list of claims, such as ["y <= 1"]')
    clauses: list[Clause] = []
    for item in [then] if isinstance(then, str) else then:
        if isinstance(item, str):
            with place(repr(item[:80])):
                clauses += _clauses(item)
        elif isinstance(item, tuple) and item and all(isinstance(each, Claim) for each in item):
            clauses.append(item)
        else:
            raise InputError(f'a claim is text, such as "y <= 1", not {item!r}')
    return tuple(clauses)


def _as_typed(name: str) -> str:
    return name if shown(name) == name else f"`{name}`"


def spell_clause(clause: Clause) -> str:
    """For a reader."""
    return " or ".join(claim.spelled() for claim in clause)


def _clauses(text: str) -> list[Clause]:
    try:
        with decimal.localcontext(EXACT):
            chains = list(map(_claims, parse_alternatives(text)))
    except decimal.DecimalException:
        raise InputError("a number or a quotient has no exact decimal form") from None
    if len(chains) == 1:
        return [(claim,) for claim in chains[0]]
    if any(len(chain) > 1 for chain in chains):
        raise InputError("each alternative of 'or' must be a single comparison")
    return [tuple(chain[0] for chain in chains)]


def _claims(chain: Tree) -> list[Claim]:
    sides = pairwise(map(_linear, chain.parts))
    return [_compare(a, op, b) for (a, b), op in zip(sides, chain.signs[1:], strict=True)]


def _linear(tree: Tree) -> _Sum:
    if tree.kind in ("number", "name"):
        return {tree.word: Decimal(1)} if tree.word else {_CONSTANT: tree.number}
    if tree.kind not in ("sum", "product"):
        raise InputError(_NOT_LINEAR)
    total: _Sum = {} if tree.kind == "sum" else {_CONSTANT: Decimal(1)}
    for sign, part in zip(tree.signs, map(_linear, tree.parts), strict=True):
        if tree.kind == "sum":
            _add(total, part, Decimal(sign + "1"))
            continue
        if sign == "*" and part.keys() != {_CONSTANT}:
            total, part = part, total
        if part.keys() != {_CONSTANT}:
            raise InputError(_NOT_LINEAR)
        by = part[_CONSTANT]
        if sign == "/" and not by:
            raise InputError("division by zero")
        total = {name: a * by if sign == "*" else a / by for name, a in total.items()}
    return total


def _add(total: _Sum, more: _Sum, factor: Decimal) -> _Sum:
    for name, value in more.items():
        total[name] = total.get(name, Decimal(0)) + factor * value
    return total


def _compare(left: _Sum, op: str, right: _Sum) -> Claim:
    if left.keys() == {_CONSTANT}:
        left, op, right = right, _MIRRORED[op], left
    difference = _add(dict(left), right, Decimal(-1))
    bound = exact(-difference.pop(_CONSTANT, Decimal(0)))
    terms = {name: exact(factor) for name, factor in difference.items() if factor}
    if not terms:
        raise InputError("the claim does not depend on any output")
    return Claim(terms, op, bound)
