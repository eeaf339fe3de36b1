"""Arithmetic expressions, for the equations of a closed loop. They are never run as code."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import chain, pairwise
from typing import NamedTuple
from weakref import WeakValueDictionary

from ouroboros.errors import InputError, unknown
from ouroboros.specs.decimals import exact
from ouroboros.specs.syntax import Tree, parse_formula, parse_sum

MAX_LENGTH, MAX_DEPTH = 10_000, 100
MAX_COMPARISONS = 4096  # That one text multiplies out to.
NAME = re.compile(r"[^\W\d]\w*")
_ARGUMENTS = dict.fromkeys(["sin", "cos", "tan", "exp", "log", "sqrt", "tanh", "sigmoid", "abs"], 1)
_ARGUMENTS |= {"floor": 1, "ceil": 1, "round": 1, "min": 2, "max": 2, "clip": 3}
_OPPOSITES = {"min": "max", "max": "min"}


@dataclass(frozen=True, eq=False)
class Expression:
    """A `sum` is constant + weights . operands. A `product`, a `min` and a `max` have two operands,
    and a `name` none. Any other kind is a function of one. Equal expressions are one object."""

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
    smooth = kind not in ("relu", "min", "max") and all(each.smooth for each in operands)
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


def inside_a_bend(node: Expression) -> Expression:
    """Moves the rest of a sum into its one `min` or `max`, if a term then cancels. So the rate
    limit x + clip(u - x, -1, 1) is clip(u, x - 1, x + 1), which intervals show to stay in any range
    that holds x and u."""
    terms = list(zip(node.weights, node.operands, strict=True)) if node.kind == "sum" else []
    bends = [(weight, each) for weight, each in terms if each.kind in _OPPOSITES]
    if len(bends) != 1 or not bends[0][0]:
        return node
    (factor, bend), others = bends[0], [each for each in terms if each != bends[0]]

    def cancels(part: Expression, depth: int) -> bool:
        if part.kind in _OPPOSITES and depth:
            return any(cancels(each, depth - 1) for each in part.operands)
        own = zip(part.weights, part.operands, strict=True) if part.kind == "sum" else [(1, part)]
        return any((-factor * weight, each) in others for weight, each in own)

    def moved(part: Expression) -> Expression:
        if part.kind not in _OPPOSITES or not cancels(part, 2):
            return total([*others, (factor, part)], node.constant)
        kind = part.kind if factor > 0 else _OPPOSITES[part.kind]
        return _make(kind, tuple(map(moved, part.operands)))

    return moved(bend) if cancels(bend, 2) else node


def _relu(terms: Iterable[tuple[int, Expression]]) -> Expression:
    return applied("relu", total(terms))


def with_relus(node: Expression, known: dict[Expression, Expression]) -> Expression:
    """The same with no `min` or `max`, for a plant that is continuous. `known` keeps results."""
    if node.kind == "floor":
        raise InputError("floor, ceil and round need a plant in discrete steps, with [next]")
    if node not in known:
        known[node] = _with_relus(node, [with_relus(each, known) for each in node.operands], known)
    return known[node]


def _with_relus(
    node: Expression, parts: list[Expression], known: dict[Expression, Expression]
) -> Expression:
    if node.kind == "min" and (inner := node.operands[0]).kind == "max":
        x, low, high = known[inner.operands[0]], known[inner.operands[1]], parts[1]
        if low.is_number and high.is_number and low.constant <= high.constant:
            # Not one bend inside the other, which would enclose worse.
            above = (_relu([(1, x), (-1, end)]) for end in (low, high))
            return total([(1, low), *zip((1, -1), above, strict=True)])
    match node.kind:
        case "min" | "max":
            sign, (a, b) = 1 if node.kind == "max" else -1, parts
            return total([(1, b), (sign, _relu([(sign, a), (-sign, b)]))])
        case "sum":
            return total(zip(node.weights, parts, strict=True), node.constant)
        case "product":
            return product(*parts)
        case "name":
            return node
    return applied(node.kind, *parts)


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
            return _make("max", (x, total([(-1, x)])))
        case "min" | "max":
            return _make(function, (x, others[0]))
        case "clip":
            return _make("min", (_make("max", (x, others[0])), others[1]))
        case "ceil":
            return total([(-1, applied("floor", total([(-1, x)])))])
        case "round":
            return applied("floor", total([(1, x)], Fraction(1, 2)))
    return applied(function, x)


def _value(tree: Tree, scope: Mapping[str, Expression]) -> Expression:
    parts = [_value(part, scope) for part in tree.parts]
    match tree.kind:
        case "number":
            return total([], Fraction(tree.number))
        case "name":
            if tree.word not in scope:
                raise unknown("name", tree.word, scope)
            return scope[tree.word]
        case "call":
            found = _called(tree.word.lower(), parts)
        case "power":
            found = _power(*parts)
        case "product":
            found = parts[0]
            for sign, part in zip(tree.signs[1:], parts[1:], strict=True):
                found = product(found, part if sign == "*" else applied("reciprocal", part))
        case _:
            found = total(
                (int(sign + "1"), part) for sign, part in zip(tree.signs, parts, strict=True)
            )
    if found.depth > MAX_DEPTH:
        raise InputError(f"it is too long, or nested more than {MAX_DEPTH} deep")
    return found


def _short(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise InputError(f"it is longer than the limit of {MAX_LENGTH:,} characters")
    return text


def parse(given: object, scope: Mapping[str, Expression]) -> Expression:
    """Text or a number. `scope` says what each name stands for."""
    if isinstance(given, bool) or not isinstance(given, str | int | float | Decimal):
        raise InputError(f"expected an expression in quotes, or a number, not {given!r}")
    return _value(parse_sum(_short(given if isinstance(given, str) else str(exact(given)))), scope)


class Comparison(NamedTuple):
    """`value` >= 0, or > 0 if it is `strict`."""

    value: Expression
    strict: bool

    def negated(self) -> "Comparison":
        """Where there is a value, it holds exactly if this one fails."""
        return Comparison(total([(-1, self.value)]), not self.strict)


def parse_clauses(text: object, scope: Mapping[str, Expression]) -> list[tuple[Comparison, ...]]:
    """The text holds where each clause has a comparison that holds, and all have a value."""
    if not isinstance(text, str):
        raise InputError("expected a comparison in quotes, such as '0 <= x <= 1'")
    return _clauses(parse_formula(_short(text)), scope)


def _clauses(tree: Tree, scope: Mapping[str, Expression]) -> list[tuple[Comparison, ...]]:
    """a or (b and c) is (a or b) and (a or c)."""
    if tree.kind == "chain":
        if "==" in tree.signs:
            raise InputError("a goal cannot have an '==': give a range")
        sides = zip(pairwise(_value(p, scope) for p in tree.parts), tree.signs[1:], strict=True)
        return [(_compared(a, sign, b),) for (a, b), sign in sides]
    parts = [_clauses(part, scope) for part in tree.parts]
    if tree.kind == "and":
        return list(chain(*parts))
    if math.prod(map(len, parts)) * sum(max(map(len, each)) for each in parts) > MAX_COMPARISONS:
        raise InputError(
            f"it multiplies out to more than the limit of {MAX_COMPARISONS:,} comparisons"
        )
    return [tuple(dict.fromkeys(chain(*each))) for each in itertools.product(*parts)]


def _compared(left: Expression, sign: str, right: Expression) -> Comparison:
    larger, smaller = (left, right) if ">" in sign else (right, left)
    return Comparison(total([(1, larger), (-1, smaller)]), "=" not in sign)
