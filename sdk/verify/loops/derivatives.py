"""Derivatives of smooth expressions, and ways to simplify them. All keep the terms that may have no
value, even at weight 0, so where a derivative has a value, the expression is differentiable."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import cache

from ouroboros.specs.expressions import Expression, applied, product, total

_MOST_TERMS, _MOST_FACTORS = 64, 16  # Of a product that is multiplied out, and of one of its terms.


def slope_of(node: Expression) -> Expression:
    """Of a function, along its operand."""
    (operand,) = node.operands
    square = product(node, node)
    return {
        "sin": lambda: applied("cos", operand),
        "cos": lambda: total([(-1, applied("sin", operand))]),
        "exp": lambda: node,
        "log": lambda: applied("reciprocal", operand),
        "sqrt": lambda: total([(Fraction(1, 2), applied("reciprocal", node))]),
        "reciprocal": lambda: total([(-1, square)]),
        "tanh": lambda: total([(-1, square)], 1),
        "sigmoid": lambda: total([(1, node), (-1, square)]),
    }[node.kind]()


def rate_of(expression: Expression, rates: Mapping[str, Expression]) -> Expression:
    """In time. A name with no rate is held."""

    @cache
    def rate(node: Expression) -> Expression:
        if node.names.isdisjoint(rates):
            return total([])
        if node.kind == "name":
            return rates[next(iter(node.names))]
        if node.kind == "sum":
            return total(zip(node.weights, map(rate, node.operands), strict=True))
        if node.kind == "product":
            a, b = node.operands
            return total([(1, product(rate(a), b)), (1, product(a, rate(b)))])
        return product(slope_of(node), rate(node.operands[0]))

    return rate(expression)


def multiplied_out(expression: Expression) -> Expression:
    """So that terms cancel, as in x y - y x. A long product is left as it is."""
    places: dict[Expression, int] = {}

    def monomial(factors: Counter[Expression]) -> Expression:
        """Always in the same order, and with its squares apparent."""
        found = total([], 1)
        for each in sorted(factors, key=lambda each: places.setdefault(each, len(places))):
            for _ in range(factors[each] // 2):
                found = product(found, product(each, each))
            found = product(found, each) if factors[each] % 2 else found
        return found

    @cache
    def terms(node: Expression) -> list[tuple[Fraction, Counter[Expression]]]:
        parts = list(map(terms, node.operands)) if node.kind in ("sum", "product") else []
        if node.kind == "sum":
            inner = zip(node.weights, parts, strict=True)
            found = [(weight * w, factors) for weight, part in inner for w, factors in part]
            return found + [(node.constant, Counter())] * bool(node.constant)
        if parts and len(parts[0]) * len(parts[1]) <= _MOST_TERMS:
            found = [(v * w, a + b) for v, a in parts[0] for w, b in parts[1]]
            if all(factors.total() <= _MOST_FACTORS for _, factors in found):
                return found
        return [(Fraction(1), Counter([node]))]

    return total((weight, monomial(factors)) for weight, factors in terms(expression))


def substituted(expression: Expression, name: str, by: Expression) -> Expression:
    @cache
    def value(node: Expression) -> Expression:
        if name not in node.names:
            return node
        if node.kind == "name":
            return by
        parts = list(map(value, node.operands))
        if node.kind == "sum":
            return total(zip(node.weights, parts, strict=True), node.constant)
        return product(*parts) if node.kind == "product" else applied(node.kind, *parts)

    return value(expression)
