"""The commands, formulas and terms of VNN-LIB 1."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import islice, pairwise

from ouroboros.errors import InputError
from ouroboros.formats.vnnlib.logic import (
    CONSTANT,
    MIRRORED,
    SLOT,
    Bound,
    Comparison,
    Disjunct,
    Formula,
    Multiplier,
    Sum,
    compare,
    confirm_size,
)
from ouroboros.specs.decimals import EXACT, MAX_ORDER, exact

MAX_NESTING = 200
MAX_BITS = 4096  # Of a numerator or a denominator, on the way to a term's value.

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

_IS_NUMBER = re.compile(NUMBER).fullmatch
_IS_VARIABLE = re.compile(r"[XY]_(?:0|[1-9][0-9]{0,8})").fullmatch
_TOKEN = re.compile(r"[()]|[^\s()]+")
_REMARK = re.compile(r';[^\n]*|"[^"]*"|\|[^|]*\|')
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FINAL = ("check-sat", "exit")
_IGNORED = ("set-logic", "set-info", "set-option", "get-model", "get-value", "get-info", "echo")
_VERSION_2 = ("vnnlib-version", "declare-network", "declare-input", "declare-output")
_ONLY_VERSION_1 = "is VNN-LIB 2 syntax, but the file does not start with (vnnlib-version <2.0>)"


class LineError(InputError):
    """An error that names its line."""


def without_remarks(text: str) -> str:
    """Drops comments, and empties quoted text, which may hold brackets. Lines keep their number."""
    if not any(mark in text for mark in ';"|'):
        return text
    return _REMARK.sub(
        lambda found: "" if found[0][0] == ";" else found[0][0] * 2 + "\n" * found[0].count("\n"),
        text,
    )


def as_number(word: str) -> Decimal:
    """`word` matches NUMBER."""
    try:
        return EXACT.normalize(exact(Decimal(word)))
    except ArithmeticError:
        raise InputError(
            f"{word[:40]} is outside the limits of 1e-{MAX_ORDER} to 1e{MAX_ORDER}"
        ) from None


class Parser:
    """Reads the pieces of one file in their order. Places are tokens of the latest piece."""

    def __init__(self) -> None:
        self.declared: dict[str, int] = {}  # The place of each declaration.
        self.last_assert = 0
        self.multiplier = Multiplier()
        self._numbers: dict[str, Decimal] = {}
        self._ended_by = ""
        self._start("", slots=False)

    def commands(self, text: str) -> list[Formula]:
        """What the asserts say, one formula for each."""
        self._start(text, slots=False)
        formulas: list[Formula] = []
        while (start := self._next) < len(self._tokens):
            try:
                self._command(formulas)
            except IndexError:
                raise self.error(start, "this '(' is never closed") from None
            except LineError:
                raise
            except InputError as error:
                raise self.error(self._next - 1, str(error)) from None
        return formulas

    def shape(self, text: str) -> Formula:
        """One whole formula, in which SLOT and a column stand for a number."""
        if self._ended_by:
            raise InputError(f"an assert follows {self._ended_by}")
        self._start(text, slots=True)
        return self._formula(True, 0)

    def names(self, letter: str) -> list[str]:
        """The inputs (X) or the outputs (Y), in the order of their indices."""
        names = [name for name in self.declared if name[0] == letter]
        if not names:
            what = "input" if letter == "X" else "output"
            raise self.error(0, f"no {what} is declared: expected (declare-const {letter}_0 Real)")
        names.sort(key=lambda name: int(name[2:]))
        for index, name in enumerate(names):
            if int(name[2:]) != index:
                message = f"{name} is declared, but {letter}_{index} is not: indices have no gaps"
                raise self.error(self.declared[name], message)
        return names

    def error(self, token: int, message: str) -> LineError:
        found = next(islice(_TOKEN.finditer(self._text), token, None), None)
        line = self._text.count("\n", 0, found.start() if found else 0) + 1
        return LineError(f"line {line}: {message}")

    def _start(self, text: str, slots: bool) -> None:
        self._text, self._slots, self._next = text, slots, 0
        self._tokens = text.replace("(", " ( ").replace(")", " ) ").split()

    def _take(self) -> str:
        self._next += 1
        return self._tokens[self._next - 1]

    def _closes(self) -> bool:
        if self._tokens[self._next] != ")":
            return False
        self._next += 1
        return True

    def _command(self, formulas: list[Formula]) -> None:
        start = self._next
        if (word := self._take()) != "(":
            raise InputError(f"expected '(' and a command, but found {word[:40]!r}")
        word = self._take()
        if word == "assert":
            if self._ended_by:
                raise InputError(f"this assert follows {self._ended_by}: move it up or remove it")
            self.last_assert = start
            formulas.append(self._formula(True, 0))
        elif word in ("declare-const", "declare-fun"):
            self._declare(word)
        elif word in _FINAL:
            self._ended_by = word
        elif word in _IGNORED:
            self._skip_arguments(word)
        elif word in _VERSION_2:
            raise InputError(f"{word} {_ONLY_VERSION_1}")
        else:
            raise InputError(f"expected declare-const or assert, but found {word[:40]!r}")
        if (extra := self._take()) != ")":
            raise self.error(start, f"expected ')' to close this {word}, but found {extra[:40]!r}")

    def _skip_arguments(self, command: str) -> None:
        start, depth = self._next - 1, 0
        while (word := self._tokens[self._next]) != ")" or depth:
            if word == "assert":  # A misplaced bracket must not hide a constraint.
                raise self.error(start, f"expected ')' to close this {command} before an assert")
            depth += (word == "(") - (word == ")")
            self._next += 1

    def _declare(self, command: str) -> None:
        name = self._take()
        if not _IS_VARIABLE(name):
            raise InputError(f"expected a name such as X_0 or Y_0, but found {name[:40]!r}")
        if name in self.declared:
            raise InputError(f"{name} is declared twice")
        self.declared[name] = self._next - 1
        if command == "declare-fun" and (self._take(), self._take()) != ("(", ")"):
            raise InputError(f"{name} cannot take arguments: write (declare-const {name} Real)")
        if (sort := self._take()) != "Real":
            raise InputError(f"{name} must be declared Real, not {sort[:40]!r}")

    def _formula(self, holds: bool, depth: int) -> Formula:
        """The formula that starts here, or its negation."""
        start = self._next
        word = self._take()
        if word != "(":
            if word not in ("true", "false"):
                raise InputError(f"expected a formula such as (<= X_0 1), but found {word[:40]!r}")
            return [Disjunct()] if (word == "true") == holds else []
        _confirm_depth(depth)
        word = self._take()
        if word in MIRRORED:
            return self._simple(word, holds) or self._chain(word, holds, depth)
        if word == "not":
            inner = self._formula(not holds, depth + 1)
            if not self._closes():
                raise self.error(start, "'not' takes one formula")
            return inner
        if word == "assert":
            raise self.error(self.last_assert, "this assert is not closed before the next one")
        if word not in ("and", "or"):
            raise InputError(f"expected and, or, not, <, <=, >, >= or =, but found {word[:40]!r}")
        if self._closes():
            raise InputError(f"{word!r} needs at least one formula")
        if (word == "or") == holds:
            return self._alternatives(holds, depth + 1)
        parts = []
        while not self._closes():
            parts.append(self._formula(holds, depth + 1))
        try:
            return self.multiplier.conjoin(parts)
        except InputError as error:
            raise self.error(start, str(error)) from None

    def _alternatives(self, holds: bool, depth: int) -> Formula:
        union: Formula = []
        while not self._closes():
            start = self._next
            union += [
                Disjunct(each.bounds, each.comparisons, start)
                if each.bounds and not each.token
                else each
                for each in self._formula(holds, depth)
            ]
            confirm_size(len(union))
        return union

    def _simple(self, op: str, holds: bool) -> Formula | None:
        """A variable against a number, which is nearly all of any file, without fractions."""
        name = self._tokens[self._next]
        if op == "=" or name not in self.declared or self._tokens[self._next + 2] != ")":
            return None
        word = self._tokens[self._next + 1]
        if word not in self._numbers and not _IS_NUMBER(word):
            return None
        self._next += 2
        value = self._number(word)
        self._next += 1
        op = op if holds else _OPPOSITE[op]
        if name[0] == "X":
            return [Disjunct((Bound(name, op, value),))]
        return [Disjunct((), (Comparison(((name, Decimal(1)),), op, value),))]

    def _chain(self, op: str, holds: bool, depth: int) -> Formula:
        start = self._next - 1
        sums = self._operands(depth)
        try:
            if len(sums) < 2:
                raise InputError(f"{op!r} needs at least two terms")
            links = [
                compare(left, each if holds else _OPPOSITE[each], right)
                for left, right in pairwise(sums)
                for each in ((">=", "<=") if op == "=" else (op,))
            ]
        except InputError as error:
            raise self.error(start, str(error)) from None
        return self.multiplier.conjoin(links) if holds else [d for link in links for d in link]

    def _operands(self, depth: int) -> list[Sum]:
        sums = []
        while not self._closes():
            sums.append(self._term(depth + 1))
        return sums

    def _term(self, depth: int) -> Sum:
        start = self._next
        word = self._take()
        if word in self.declared or (self._slots and word[0] == SLOT):
            return {word: Fraction(1)}
        if _IS_NUMBER(word):
            return {CONSTANT: Fraction(self._number(word))}
        if _IS_VARIABLE(word):
            raise InputError(f"{word} is not declared: put (declare-const {word} Real) before this")
        if "[" in word:
            raise InputError(f"{word[:40]!r} {_ONLY_VERSION_1}")
        if word != "(":
            raise InputError(f"expected a number or a declared name, but found {word[:40]!r}")
        _confirm_depth(depth)
        sign = self._take()
        if sign not in ("+", "-", "*", "/"):
            raise InputError(f"expected +, -, * or / in a term, but found {sign[:40]!r}")
        sums = self._operands(depth)
        try:
            return calculate(sign, sums)
        except InputError as error:
            raise self.error(start, str(error)) from None

    def _number(self, word: str) -> Decimal:
        if word not in self._numbers:
            self._numbers[word] = as_number(word)
        return self._numbers[word]


def _confirm_depth(depth: int) -> None:
    if depth >= MAX_NESTING:
        raise InputError(f"brackets are nested deeper than the limit of {MAX_NESTING}")


def calculate(sign: str, sums: list[Sum]) -> Sum:
    if len(sums) < 1 + (sign == "/"):
        raise InputError(f"{sign!r} has too few terms")
    total, *others = [{}, *sums] if sign == "-" and len(sums) == 1 else sums
    for other in others:
        if sign in "+-":
            for name, factor in other.items():
                total[name] = _short(total.get(name, 0) + (factor if sign == "+" else -factor))
            continue
        if sign == "*" and other.keys() != {CONSTANT}:
            total, other = other, total
        if other.keys() != {CONSTANT}:
            raise InputError("the term is not linear: multiply or divide only by numbers")
        if sign == "/" and not other[CONSTANT]:
            raise InputError("division by zero")
        by = other[CONSTANT] if sign == "*" else 1 / other[CONSTANT]
        total = {name: _short(factor * by) for name, factor in total.items()}
    return total


def _short(number: Fraction) -> Fraction:
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > MAX_BITS:
        raise InputError(f"the term's exact value needs more than the limit of {MAX_BITS} bits")
    return number
