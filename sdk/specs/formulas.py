"""Numbers the expressions of a discrete plant as its quantities, with exact decimals in them."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal, DecimalException
from fractions import Fraction

from ouroboros.errors import InputError
from ouroboros.specs.claims import Claim
from ouroboros.specs.decimals import EXACT, exact
from ouroboros.specs.discrete import Formula
from ouroboros.specs.expressions import Comparison, Expression, inside_a_bend, named

MAX_FORMULAS = 4096
_MOST_POWER = 8
_EXPONENTS = {"reciprocal": Decimal(-1), "sqrt": Decimal("0.5")}


class Quantities:
    """`names` are the states, the disturbances and the outputs."""

    def __init__(self, names: Sequence[str]) -> None:
        self._numbers = {named(name): k for k, name in enumerate(names)}
        self.formulas: list[Formula] = []

    def number(self, node: Expression) -> int:
        if node not in self._numbers and (node := inside_a_bend(node)) not in self._numbers:
            self.formulas.append(self._formula(node))
            self._numbers[node] = len(self._numbers)
            if len(self.formulas) > MAX_FORMULAS:
                raise InputError(f"the plant has more than the limit of {MAX_FORMULAS:,} formulas")
        return self._numbers[node]

    def claim(self, comparison: Comparison) -> Claim:
        """With its first coefficient above 0, as one would write it."""
        value = comparison.value
        terms, constant = {value: Fraction(1)}, Fraction(0)
        if value.kind == "sum" and value.operands and all(value.weights):
            terms, constant = dict(zip(value.operands, value.weights, strict=True)), value.constant
        by_number = sorted((self.number(node), weight) for node, weight in terms.items())
        sign = 1 if by_number[0][1] > 0 else -1
        _, (bound, *factors) = _decimals([-sign * constant, *(sign * w for _, w in by_number)])
        op = (">" if sign > 0 else "<") + "=" * (not comparison.strict)
        return Claim({str(k): a for (k, _), a in zip(by_number, factors, strict=True)}, op, bound)

    def _formula(self, node: Expression) -> Formula:
        base, count = _as_power(node)
        if 1 < count <= _MOST_POWER:
            return Formula("power", (self.number(base),), exponent=Decimal(count))
        of = tuple(map(self.number, node.operands))
        if node.kind in _EXPONENTS:
            return Formula("power", of, exponent=_EXPONENTS[node.kind])
        if node.kind != "sum":
            return Formula(node.kind, of)
        over, (plus, *weights) = _decimals([node.constant, *node.weights])
        return Formula("sum", of, tuple(weights), plus, over)


def _as_power(node: Expression, depth: int = 0) -> tuple[Expression, int]:
    """One curve has far tighter bounds than a product of equal factors."""
    if node.kind == "product" and depth < 4:
        (a, of_a), (b, of_b) = (_as_power(each, depth + 1) for each in node.operands)
        if a is b:
            return a, of_a + of_b
        if node.operands[0] is node.operands[1]:
            return node.operands[0], 2
    return node, 1


def _decimals(numbers: Iterable[Fraction]) -> tuple[Decimal, list[Decimal]]:
    """The least whole number that makes each of them a decimal, and those products."""
    numbers = list(numbers)
    common = math.lcm(*(each.denominator for each in numbers))
    common //= math.gcd(common, 10 ** common.bit_length())
    try:
        return exact(common), [
            exact(EXACT.divide(each.numerator * common, each.denominator)) for each in numbers
        ]
    except DecimalException:
        raise InputError("a constant is too long") from None
