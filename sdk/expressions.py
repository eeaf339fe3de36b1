"""Arithmetic expressions, for the equations of a closed loop. They are never run as code."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from weakref import WeakValueDictionary

from ouroboros.decimals import exact
from ouroboros.errors import InputError, unknown

MAX_LENGTH, MAX_DEPTH = 10_000, 100
NAME = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(rf"{NAME.pattern}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,4}})?")
_ARGUMENTS = dict.fromkeys(["sin", "cos", "tan", "exp", "log", "sqrt", "tanh", "sigmoid", "abs"], 1)
_ARGUMENTS |= {"min": 2, "max": 2, "clip": 3}


@dataclass(frozen=True, eq=False)
class Expression:
    """A `sum` is constant + weights . operands. A `product` has two operands, and a `name` none.
    Any other kind is a function of one. Equal expressions are one object."""

    kind: str
    operands: tuple["Expression", ...]
    weights: tuple[Fraction, ...]
    constant: Fraction
    names: frozenset[str]
    depth: int
    smooth: bool
    partial: bool  # Somewhere it may have no value, so it never cancels.

    @property
    def is_number(self) -> bool:
        return self.kind == "sum" and not self.operands


_made = WeakValueDictionary[tuple[object, ...], Expression]()


def _make(
    kind: str,
    operands: tuple[Expression, ...] = (),
    weights: tuple[Fraction, ...] = (),
    constant: Fraction = Fraction(0),
    own: frozenset[str] = frozenset(),
) -> Expression:
    for each in filter(None, (constant, *weights)):
        if not 1e-100 < abs(each) < 1e100 or each.denominator.bit_length() > 20_000:
            raise InputError("a constant is too large, too small or too long")
    names = own.union(*(each.names for each in operands))
    depth = 1 + max((each.depth for each in operands), default=0)
    smooth = kind != "relu" and all(each.smooth for each in operands)
    partial = kind in ("log", "sqrt", "reciprocal") or any(each.partial for each in operands)
    made = Expression(kind, operands, weights, constant, names, depth, smooth, partial)
    return _made.setdefault((kind, operands, weights, constant, own), made)


def named(name: str) -> Expression:
    return _make("name", own=frozenset([name]))


def total(
    terms: Iterable[tuple[Fraction | int, Expression]], plus: Fraction | int = 0
) -> Expression:
    weights, constant = dict[Expression, Fraction](), Fraction(plus)
    for weight, term in terms:
        inner = zip(term.operands, term.weights, strict=True) if term.kind == "sum" else [(term, 1)]
        constant += weight * term.constant
        for operand, factor in inner:
            weights[operand] = weights.get(operand, Fraction(0)) + weight * factor
    weights = {operand: weight for operand, weight in weights.items() if weight or operand.partial}
    if not constant and list(weights.values()) == [1]:
        return next(iter(weights))
    return _make("sum", tuple(weights), tuple(weights.values()), constant)


def product(a: Expression, b: Expression) -> Expression:
    if a.is_number or b.is_number:
        return total([(a.constant, b)] if a.is_number else [(b.constant, a)])
    return _make("product", (a, b))


def applied(function: str, operand: Expression) -> Expression:
    if function == "reciprocal" and operand.is_number:
        if not operand.constant:
            raise InputError("it divides by zero")
        return total([], 1 / operand.constant)
    return _make(function, (operand,))


def _power(base: Expression, exponent: Expression) -> Expression:
    count = exponent.constant
    if not exponent.is_number or count.denominator != 1:
        return applied("exp", product(exponent, applied("log", base)))
    if abs(count) > 64:
        raise InputError("a whole power may be 64 at most")
    result = total([(0, base)] * (count == 0), 1)  # It has a value only where the base has one.
    for bit in f"{abs(count.numerator):b}":
        result = product(result, result)
        result = product(result, base) if bit == "1" else result
    return applied("reciprocal", result) if count < 0 else result


def _larger(a: Expression, b: Expression, sign: int = 1) -> Expression:
    return total([(1, b), (sign, applied("relu", total([(sign, a), (-sign, b)])))])


def _called(function: str, given: list[Expression]) -> Expression:
    if function not in _ARGUMENTS:
        raise unknown("function", function, _ARGUMENTS)
    if len(given) != _ARGUMENTS[function]:
        raise InputError(f"{function} takes {_ARGUMENTS[function]} argument(s)")
    x, *others = given
    match function:
        case "tan":
            return product(applied("sin", x), applied("reciprocal", applied("cos", x)))
        case "abs":
            return _larger(x, total([(-1, x)]))
        case "min" | "max":
            return _larger(x, others[0], 1 if function == "max" else -1)
        case "clip":  # Not one bend inside the other, which would enclose worse.
            above = (applied("relu", total([(1, x), (-1, end)])) for end in others)
            if all(end.is_number for end in others) and others[0].constant <= others[1].constant:
                return total([(1, others[0]), *zip((1, -1), above, strict=True)])
            return _larger(_larger(x, others[0]), others[1], -1)
    return applied(function, x)


class _Parser:
    """Python's grammar does the parsing, after each name and number has become a placeholder."""

    def __init__(self, text: str, scope: Mapping[str, Expression]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than the limit of {MAX_LENGTH:,} characters")
        self._words, self._scope = _TOKEN.findall(text), scope
        if stray := re.search(r"[^-+*/^(),<>=\s]", _TOKEN.sub(" ", text)):
            raise InputError(f"{stray[0]!r} has no meaning in an expression")
        numbers = iter(range(len(self._words)))
        plain = " ".join(_TOKEN.sub(lambda _: f" w{next(numbers)} ", text).split())
        try:
            self.tree = ast.parse(plain.replace("^", "**"), mode="eval").body
        except (SyntaxError, MemoryError):
            raise InputError("it is malformed: look for a missing * or parenthesis") from None

    def value(self, node: ast.expr) -> Expression:
        found = self._value(node)
        if found.depth > MAX_DEPTH:
            raise RecursionError
        return found

    def _value(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(name):
                return self._word(self._words[int(name[1:])])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return total([(-1 if isinstance(sign, ast.USub) else 1, self.value(operand))])
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                weight = -1 if isinstance(sign, ast.Sub) else 1
                return total([(1, self.value(left)), (weight, self.value(right))])
            case ast.BinOp(left, ast.Mult(), right):
                return product(self.value(left), self.value(right))
            case ast.BinOp(left, ast.Div(), right):
                return product(self.value(left), applied("reciprocal", self.value(right)))
            case ast.BinOp(left, ast.Pow(), right):
                return _power(self.value(left), self.value(right))
            case ast.Call(ast.Name(name), given, []) if NAME.match(self._words[int(name[1:])]):
                return _called(self._words[int(name[1:])].lower(), list(map(self.value, given)))
        raise InputError("expected numbers, names, + - * / ^ and functions; a decimal mark is '.'")

    def _word(self, word: str) -> Expression:
        if not NAME.match(word):
            return total([], Fraction(exact(Decimal(word))))
        if word not in self._scope:
            raise unknown("name", word, self._scope)
        return self._scope[word]


def _too_deep() -> InputError:
    return InputError(f"it is too long, or nested more than {MAX_DEPTH} deep")


def parse(given: object, scope: Mapping[str, Expression]) -> Expression:
    """Text or a number. `scope` says what each name stands for."""
    if isinstance(given, bool) or not isinstance(given, str | int | float | Decimal):
        raise InputError(f"expected an expression in quotes, or a number, not {given!r}")
    try:
        parser = _Parser(given if isinstance(given, str) else str(exact(given)), scope)
        return parser.value(parser.tree)
    except RecursionError:
        raise _too_deep() from None


def parse_margins(text: object, scope: Mapping[str, Expression]) -> list[Expression]:
    """For each comparison in a chain such as `0 <= x <= 1`, the larger side less the smaller."""
    try:
        parser = _Parser(text if isinstance(text, str) else "0", scope)
        tree = parser.tree
        ordering = ast.Lt | ast.LtE | ast.Gt | ast.GtE
        if not (isinstance(tree, ast.Compare) and all(isinstance(o, ordering) for o in tree.ops)):
            raise InputError("expected a comparison in quotes, such as '0 <= x <= 1'")
        sides = pairwise(map(parser.value, [tree.left, *tree.comparators]))
        signs = (1 if isinstance(each, ast.Gt | ast.GtE) else -1 for each in tree.ops)
        return [total([(s, a), (-s, b)]) for s, (a, b) in zip(signs, sides, strict=True)]
    except RecursionError:
        raise _too_deep() from None
