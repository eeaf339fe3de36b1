"""Expressions over zonotopes of one dimension, and their Taylor series in time."""

from collections.abc import Mapping
from fractions import Fraction

from ouroboros.specs.expressions import Expression, applied, product, total
from ouroboros.verify.polyzono.curves import CURVES, enclosed
from ouroboros.verify.polyzono.zonotope import Zonotope, weighted_sum

ZERO = Zonotope.around(0)
_FIT_ORDER = 3
_NEGLIGIBLE = 1e-7


def _derivative(node: Expression) -> Expression:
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


class Series:
    """Coefficients in the share of a `step` that has passed, from the values at its start. Names
    with no rate are held. Results have about `most` generators, and later coefficients fewer."""

    def __init__(
        self,
        start: Mapping[str, Zonotope],
        most: int,
        rates: Mapping[str, Expression] = {},
        step: Fraction = Fraction(0),
    ) -> None:
        self._start, self._most, self._rates, self._step = start, most, rates, step
        self._known: dict[tuple[Expression, int], Zonotope] = {}

    def __call__(self, node: Expression, order: int = 0) -> Zonotope:
        """ZERO itself stands for a coefficient that is exactly 0. Ask for lower orders first."""
        if (node, order) not in self._known:
            self._known[node, order] = self._coefficient(node, order)
        return self._known[node, order]

    def _coefficient(self, node: Expression, order: int) -> Zonotope:
        most, kept = (max(self._most >> k, 16) for k in (order, max(order - 2, 0)))
        if node.kind == "name":
            (name,) = node.names
            if order == 0 or name not in self._rates:
                return ZERO if order else self._start[name]
            return _sum([(self._step / order, self(self._rates[name], order - 1))], kept)
        if node.kind == "sum":
            terms = [(w, self(e, order)) for w, e in zip(node.weights, node.operands, strict=True)]
            if node.constant and not order:
                terms.append((Fraction(1), Zonotope.around(float(node.constant))))
            return _sum(terms, kept)
        if node.kind == "product":
            a, b = node.operands
            pairs = [(1.0, self(a, k), self(b, order - k)) for k in range(order + 1)]
        elif order == 0:
            return enclosed(CURVES[node.kind], self(node.operands[0]), _FIT_ORDER, most)[0]
        else:  # The chain rule.
            a = node.operands[0]
            moving = [k for k in range(1, order + 1) if self(a, k) is not ZERO]
            pairs = [(k / order, self(a, k), self(_derivative(node), order - k)) for k in moving]
        pairs = [each for each in pairs if each[1] is not ZERO and each[2] is not ZERO]
        return _sum([(w, x.times(y, most, _NEGLIGIBLE)) for w, x, y in pairs], kept)


def _sum(
    terms: list[tuple[float, Zonotope]] | list[tuple[Fraction, Zonotope]], most: int
) -> Zonotope:
    kept = [(float(weight), part) for weight, part in terms if part is not ZERO]
    if not kept:
        return ZERO
    return weighted_sum([part for _, part in kept], [weight for weight, _ in kept]).reduced(most)
