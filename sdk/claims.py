"""Linear claims over outputs, and their text form. The text is parsed, never evaluated."""

import decimal
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import TypeAlias

from ouroboros.decimals import EXACT, exact, spell
from ouroboros.errors import InputError, place
from ouroboros.names import BARE_NAME, shown

MAX_NESTING = 32

_TOKEN = re.compile(
    rf"\s*(?:(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>{BARE_NAME})"
    r"|`(?P<quoted>[^`]+)`|(?P<sign><=|>=|\S))"
)
_SPELLINGS = {"\u2264": "<=", "\u2265": ">=", "\u2212": "-"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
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
                clauses += _Parser(item).clauses()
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


class _Parser:
    """clauses = chain {"or" chain};  chain = sum comparison sum {comparison sum}."""

    def __init__(self, text: str) -> None:
        self._tokens: list[tuple[str, str]] = []
        for match in _TOKEN.finditer(text.rstrip()):
            kind = str(match.lastgroup)
            word = match[kind]
            if kind == "sign" or (kind == "name" and word.lower() == "or"):
                self._tokens.append((_SPELLINGS.get(word, word.lower()), word))
            else:
                self._tokens.append(("number" if kind == "number" else "name", word))
        self._tokens.append(("end", ""))
        self._tokens.reverse()

    def clauses(self) -> list[Clause]:
        try:
            with decimal.localcontext(EXACT):
                chains = [self._chain()]
                while self._accept("or"):
                    chains.append(self._chain())
        except decimal.DecimalException:
            raise InputError("a number or a quotient has no exact decimal form") from None
        if not self._accept("end"):
            raise self._expected("+, -, * or the end of the claim")
        if len(chains) == 1:
            return [(claim,) for claim in chains[0]]
        if any(len(chain) > 1 for chain in chains):
            raise InputError("each alternative of 'or' must be a single comparison")
        return [tuple(chain[0] for chain in chains)]

    def _accept(self, *kinds: str) -> str | None:
        return self._tokens.pop()[0] if self._tokens[-1][0] in kinds else None

    def _expected(self, what: str) -> InputError:
        word = self._tokens[-1][1]
        return InputError(f"expected {what}, but found {repr(word) if word else 'the end'}")

    def _chain(self) -> list[Claim]:
        sums, ops = [self._sum(0)], []
        while op := self._accept(*_MIRRORED):
            ops.append(op)
            sums.append(self._sum(0))
        if not ops:
            raise self._expected("one of <, <=, >, >=")
        return [_compare(a, op, b) for (a, b), op in zip(pairwise(sums), ops, strict=True)]

    def _sum(self, depth: int) -> _Sum:
        total = self._product(depth)
        while sign := self._accept("+", "-"):
            _add(total, self._product(depth), Decimal(sign + "1"))
        return total

    def _product(self, depth: int) -> _Sum:
        left = self._factor(depth)
        while sign := self._accept("*", "/"):
            right = self._factor(depth)
            if sign == "*" and right.keys() != {_CONSTANT}:
                left, right = right, left
            if right.keys() != {_CONSTANT}:
                raise InputError("a claim must be linear: multiply or divide outputs by numbers")
            by = right[_CONSTANT]
            if sign == "/" and not by:
                raise InputError("division by zero")
            left = {name: a * by if sign == "*" else a / by for name, a in left.items()}
        return left

    def _factor(self, depth: int) -> _Sum:
        if depth > MAX_NESTING:
            raise InputError(f"more than {MAX_NESTING} nested brackets or signs")
        word = self._tokens[-1][1]
        if sign := self._accept("+", "-"):
            return _add({}, self._factor(depth + 1), Decimal(sign + "1"))
        if self._accept("number"):
            return {_CONSTANT: exact(Decimal(word))}
        if self._accept("name"):
            return {word: Decimal(1)}
        if not self._accept("("):
            raise self._expected("a number or an output's name")
        inner = self._sum(depth + 1)
        if not self._accept(")"):
            raise self._expected("')'")
        return inner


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
