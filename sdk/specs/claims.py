"""Linear claims over outputs and inputs, and their text form."""

import decimal
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, pairwise, product
from typing import TypeAlias, cast

from ouroboros.errors import InputError, place
from ouroboros.specs.decimals import EXACT, exact, spell
from ouroboros.specs.names import SECOND, shown
from ouroboros.specs.syntax import Tree, parse_formula, parse_sum

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NOT_LINEAR = "a claim must be linear: multiply or divide only by numbers"
_CONSTANT = ""  # Nothing has this name.
MAX_CLAIMS = 4096  # That one text multiplies out to.


@dataclass(frozen=True, slots=True)
class Claim:
    """The sum of coefficient * output or input, compared with `bound` by `op`: <, <=, > or >=."""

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

    def of_second_run(self) -> "Claim":
        return Claim({name + SECOND: a for name, a in self.terms.items()}, self.op, self.bound)

    def opposes(self, other: "Claim") -> bool:
        """Whether the two together are an equality."""
        return not self.strict and other == Claim(self.terms, _MIRRORED[self.op], self.bound)

    def __str__(self) -> str:
        """As the parser reads it."""
        return self.spelled(as_typed)

    def spelled(self, named: Callable[[str], str] = shown) -> str:
        return f"{spell_sum(self.terms, named)} {self.op} {spell(self.bound)}"


def spell_sum(terms: Mapping[str, Decimal], named: Callable[[str], str] = shown) -> str:
    text = ""
    for name, factor in terms.items():
        size = factor.copy_abs()
        text += (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
        text += "" if size == 1 else f"{spell(size)}*"
        text += named(name)
    return text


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


def as_typed(name: str) -> str:
    return name if shown(name) == name else f"`{name.replace('`', '``')}`"


def spell_clause(clause: Clause) -> str:
    """For a reader."""
    return " or ".join(claim.spelled() for claim in clause)


def spell_by_sides(claims: Sequence[Claim]) -> list[str]:
    """For a reader, with each term on the side where it is added."""
    texts: list[str] = []
    for before, claim in zip([None, *claims], claims, strict=False):
        left = {name: a for name, a in claim.terms.items() if a > 0} or claim.terms
        right = spell_sum({name: -a for name, a in claim.terms.items() if name not in left})
        if claim.bound or not right:
            number = spell(claim.bound.copy_abs() if right else claim.bound)
            right += (" - " if claim.bound < 0 else " + ") * bool(right) + number
        is_equal = before is not None and before.opposes(claim)
        texts[len(texts) - is_equal :] = [
            f"{spell_sum(left)} {'==' if is_equal else claim.op} {right}"
        ]
    return texts


def as_assumptions(assume: "ClaimsLike | Iterable[Claim]") -> tuple[Claim, ...]:
    with place("assume"):
        if isinstance(assume, list | tuple):
            assume = [(each,) if isinstance(each, Claim) else each for each in assume]
        clauses = as_clauses(cast(ClaimsLike, assume))
        if any(len(clause) > 1 for clause in clauses):
            raise InputError("an assumption cannot have an 'or': write a spec for each case")
    return tuple(clause[0] for clause in clauses)


def as_sum(text: str) -> dict[str, Decimal]:
    """A linear expression, less its constant."""
    with _exactly():
        terms = _linear(parse_sum(text))
    return {name: exact(factor) for name, factor in terms.items() if factor and name != _CONSTANT}


@contextmanager
def _exactly() -> Iterator[None]:
    try:
        with decimal.localcontext(EXACT):
            yield
    except decimal.DecimalException:
        raise InputError("a number or a quotient has no exact decimal form") from None


def _clauses(text: str) -> list[Clause]:
    with _exactly():
        return _multiplied_out(parse_formula(text))


def _multiplied_out(tree: Tree) -> list[Clause]:
    """a or (b and c) is (a or b) and (a or c)."""
    if tree.kind == "chain":
        sides = zip(pairwise(map(_linear, tree.parts)), tree.signs[1:], strict=True)
        ops = {"==": (">=", "<=")}
        return [(_compare(a, op, b),) for (a, b), sign in sides for op in ops.get(sign, [sign])]
    parts = list(map(_multiplied_out, tree.parts))
    if tree.kind == "and":
        return list(chain(*parts))
    if math.prod(map(len, parts)) * sum(max(map(len, each)) for each in parts) > MAX_CLAIMS:
        raise InputError(f"it multiplies out to more than the limit of {MAX_CLAIMS:,} comparisons")
    return [tuple(chain(*each)) for each in product(*parts)]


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
        raise InputError("the claim does not depend on any output or input")
    return Claim(terms, op, bound)
