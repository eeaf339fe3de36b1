"""The one grammar of claims and of a loop's expressions. Text is parsed, and never run as code.

formula      = all {"or" all}
all          = condition {"and" condition}
condition    = chain | "(" formula ")"
chain        = sum {comparison sum}
sum          = product {("+" | "-") product}
product      = factor {("*" | "/") factor}
factor       = ("+" | "-") factor | atom ["^" factor]
atom         = number | name | name "(" sum {"," sum} ")" | "(" sum ")"
"""

import re
from collections.abc import Callable
from decimal import Decimal, DecimalException
from itertools import takewhile
from typing import Literal, NamedTuple

from ouroboros.errors import InputError
from ouroboros.specs.decimals import exact
from ouroboros.specs.names import BARE_NAME, KEYWORDS

MAX_NESTING = 100
COMPARISONS = ("<", "<=", ">", ">=", "==")

_TOKEN = re.compile(
    rf"\s*(?:(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>{BARE_NAME})"
    r"|`(?P<quoted>(?:[^`]|``)+)`|(?P<sign><=|>=|==|\*\*|\S))"
)
_SPELLINGS = {"\u2264": "<=", "\u2265": ">=", "\u2212": "-", "**": "^", "=": "=="}


class Tree(NamedTuple):
    """A chain, sum or product has one of its `signs` in front of each part; the first of a chain is
    empty. A name or a call has a `word`."""

    kind: Literal["number", "name", "call", "power", "product", "sum", "chain", "and", "or"]
    parts: tuple["Tree", ...] = ()
    signs: tuple[str, ...] = ()
    word: str = ""
    number: Decimal = Decimal(0)


def parse_formula(text: str) -> Tree:
    parser = _Parser(text)
    tree = parser.formula(0)
    parser.expect("end", "+, -, * or the end of the claim")
    return tree


def parse_sum(text: str) -> Tree:
    parser = _Parser(text)
    tree = parser.sum(0)
    parser.expect("end", "one of + - * / ^, or the end")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens: list[tuple[str, str]] = []
        for match in _TOKEN.finditer(text.rstrip()):
            kind = str(match.lastgroup)
            word = match[kind].replace("``", "`")
            if kind == "sign" or (kind == "name" and word.lower() in KEYWORDS):
                self._tokens.append((_SPELLINGS.get(word, word.lower()), word))
            else:
                self._tokens.append(("number" if kind == "number" else "name", word))
        self._bracket_formulas()
        self._tokens.append(("end", ""))
        self._tokens.reverse()

    def accept(self, *kinds: str) -> str | None:
        return self._tokens.pop()[0] if self._tokens[-1][0] in kinds else None

    def expect(self, kind: str, what: str) -> None:
        if not self.accept(kind):
            raise self._expected(what)

    def _expected(self, what: str) -> InputError:
        word = self._tokens[-1][1]
        mark = "; a decimal mark is '.'" * (word == ",")
        return InputError(f"expected {what}, but found {repr(word) if word else 'the end'}{mark}")

    def _series(
        self, first: str, signs: tuple[str, ...], part: Callable[[int], Tree], depth: int
    ) -> tuple[tuple[Tree, ...], tuple[str, ...]]:
        parts, found = [part(depth)], [first]
        while sign := self.accept(*signs):
            found.append(sign)
            parts.append(part(depth))
        return tuple(parts), tuple(found)

    def _bracket_formulas(self) -> None:
        """Marks each opening bracket that has a comparison inside it."""
        open_: list[int] = []
        for k, (kind, _) in enumerate(self._tokens):
            if kind == "(":
                open_.append(k)
            elif kind == ")" and open_:
                open_.pop()
            elif kind in COMPARISONS:
                for at in takewhile(lambda at: self._tokens[at][0] == "(", reversed(open_)):
                    self._tokens[at] = "formula", "("

    def formula(self, depth: int) -> Tree:
        parts = self._series("", ("or",), self._all, depth)[0]
        return Tree("or", parts) if len(parts) > 1 else parts[0]

    def _all(self, depth: int) -> Tree:
        parts = self._series("", ("and",), self._condition, depth)[0]
        return Tree("and", parts) if len(parts) > 1 else parts[0]

    def _condition(self, depth: int) -> Tree:
        if depth > MAX_NESTING:
            raise InputError(f"more than {MAX_NESTING} nested brackets or signs")
        if self.accept("formula"):
            tree = self.formula(depth + 1)
            self.expect(")", "')'")
            return tree
        tree = Tree("chain", *self._series("", COMPARISONS, self.sum, depth))
        if len(tree.parts) == 1:
            raise self._expected("one of <, <=, >, >=, ==")
        return tree

    def sum(self, depth: int) -> Tree:
        parts, signs = self._series("+", ("+", "-"), self._product, depth)
        return Tree("sum", parts, signs) if len(parts) > 1 else parts[0]

    def _product(self, depth: int) -> Tree:
        parts, signs = self._series("*", ("*", "/"), self._factor, depth)
        return Tree("product", parts, signs) if len(parts) > 1 else parts[0]

    def _factor(self, depth: int) -> Tree:
        if depth > MAX_NESTING:
            raise InputError(f"more than {MAX_NESTING} nested brackets or signs")
        if sign := self.accept("+", "-"):
            return Tree("sum", (self._factor(depth + 1),), (sign,))
        word = self._tokens[-1][1]
        if self.accept("number"):
            atom = Tree("number", number=_number(word))
        elif self.accept("name"):
            atom = Tree("name", word=word)
            if self.accept("("):
                atom = Tree("call", self._series("", (",",), self.sum, depth + 1)[0], word=word)
                self.expect(")", "')'")
        else:
            self.expect("(", "a number or a name")
            atom = self.sum(depth + 1)
            self.expect(")", "')'")
        return Tree("power", (atom, self._factor(depth + 1))) if self.accept("^") else atom


def _number(word: str) -> Decimal:
    try:
        return exact(Decimal(word))
    except DecimalException:
        raise InputError(f"{word[:40]} has no exact decimal form") from None
