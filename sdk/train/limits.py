"""Bounds on one output that hold in the whole domain. A last step holds the output between them, so
they are true by construction, and cost no accuracy near the bound. Outputs that must be equal get
the same step.

An end that no spec states is put far outside the targets. An equality in a box, such as y == 0,
gets such a step too if no target is beyond it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats, Indices, to_float32
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import IntegerLayer
from ouroboros.specs.claims import Clause
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.ties import compared, first_equal, is_everywhere

_FAR = 8  # Deviations past the targets, for an end that no spec states.


def bound_of(clause: Clause, specs: SpecSet) -> tuple[str, int, Fraction] | None:
    """If the clause is one bound on one output: that, 1 for a floor or -1, and the bound."""
    claim = clause[0].at_least()
    if len(clause) > 1 or len(claim.terms) > 1 or next(iter(claim.terms)) not in specs.outputs:
        return None
    ((output, factor),) = claim.terms.items()
    return output, 1 if factor > 0 else -1, Fraction(claim.bound) / Fraction(factor)


def _bounds(specs: SpecSet) -> Iterator[tuple[Spec, Clause, int, int, Fraction]]:
    for spec in specs.specs:
        for clause in spec.then:
            if found := bound_of(clause, specs):
                yield spec, clause, specs.outputs.index(found[0]), found[1], found[2]


def _is_half_of_an_equality(spec: Spec, clause: Clause) -> bool:
    """An output takes an exact value on a whole box only where a limit holds it."""
    return any(len(other) == 1 and other[0].opposes(clause[0]) for other in spec.then)


@dataclass(frozen=True, eq=False)
class Limits:
    low: Floats  # For each output: float32 numbers that meet the specs.
    high: Floats
    stated: bool  # Whether any spec gives one.
    firsts: Indices  # For each output, the first that must equal it.

    @staticmethod
    def of(specs: SpecSet, targets: Floats | None, only_equalities: bool = False) -> "Limits":
        """`targets` are what the outputs should be, unless those are logits."""
        count, firsts = len(specs.outputs), first_equal(specs)
        ends = np.array([[-np.inf] * count, [np.inf] * count])
        seen = np.zeros((1, count)) if targets is None else targets
        far = np.array([seen.min(axis=0), seen.max(axis=0)])
        for spec, clause, output, way, bound in _bounds(specs):
            k, is_half = firsts[output], _is_half_of_an_equality(spec, clause)
            if only_equalities and not is_half:
                continue
            far[:, k] = min(far[0, k], float(bound)), max(far[1, k], float(bound))
            is_extreme = targets is not None and (way * (targets[:, k] - float(bound)) >= 0).all()
            if is_everywhere(spec) or (is_extreme and is_half):
                inside = _float32_inside(bound, way, clause[0].strict)
                ends[(1 - way) // 2, k] = way * max(way * ends[(1 - way) // 2, k], way * inside)
        stated = bool(np.isfinite(ends).any() and (ends[0] <= ends[1]).all())
        room = _FAR * (np.maximum(seen.std(axis=0), np.ptp(far, axis=0) / 8)) + 64 * (
            targets is None
        )
        far = to_float32(
            far + np.array([-room - 1e-3, room + 1e-3]) + np.abs(far) * [[-0.01], [0.01]]
        )
        low, high = np.where(np.isfinite(ends), ends, far)[:, firsts]
        return Limits(low, high, stated and bool(np.abs([low, high]).max() < 1e37), firsts)

    def left_of(self, specs: SpecSet, spec: Spec) -> tuple[Clause, ...]:
        """The clauses of a spec that these do not make true."""

        def is_met(clause: Clause) -> bool:
            if pair := compared(clause, specs):
                return bool(self.firsts[pair[0]] == self.firsts[pair[1]])
            if not (self.stated and (found := bound_of(clause, specs))):
                return False
            output, way, bound = found
            room = way * (
                Fraction((self.low if way > 0 else self.high)[specs.outputs.index(output)]) - bound
            )
            return room > 0 or (room == 0 and not clause[0].strict)

        return tuple(clause for clause in specs.clauses(spec) if not is_met(clause))

    def ending(self, weight: Floats, bias: Floats) -> list[Layer]:
        """The last layer, in float32, and what holds its outputs."""
        low, high, count = self.low, self.high, len(bias)
        if not self.stated:
            return [Layer(weight, bias)]
        if not (np.ptp(low) or np.ptp(high)) and low[0] < high[0]:
            return [Layer(weight, bias, "clip", [low[0], high[0]])]
        # A clip has one pair of ends, so each output is scaled to those and back. That rounds,
        # except at a low end of 0.
        margin = np.minimum((count + 4) * 2.0**-22 * (np.abs(low) + high - low), (high - low) / 4)
        low = low + margin * (low != 0)
        width = high - margin - low
        unit = np.where(width > 0, width, 1)
        scaled = Layer(weight / unit[:, None], (bias - low) / unit, "clip", [0, 1])
        return [scaled, Layer(np.diag(width)[self.firsts], low)]

    def whole_ending(self, last: IntegerLayer, bits: int) -> list[IntegerLayer]:
        """In integers: high - relu(high - low - relu(output - low))."""
        low = np.ceil(np.ldexp(self.low, bits)).astype(np.int64)
        high = np.maximum(np.floor(np.ldexp(self.high, bits)).astype(np.int64), low)
        bias = significant(last.bias.astype(np.float64) - low * 2.0**last.shift)
        minus = -np.eye(len(low), dtype=np.int32)
        return [
            IntegerLayer(last.weight, bias.astype(np.int64), last.shift, "relu"),
            IntegerLayer(minus, high - low, 0, "relu"),
            IntegerLayer(minus[self.firsts], high, 0, "linear"),
        ]


def _float32_inside(bound: Fraction, way: int, strict: bool) -> float:
    """The nearest that meets the bound, and is not subnormal."""
    end = np.float32(np.clip(float(bound), -3e38, 3e38))
    while way * (Fraction(float(end)) - bound) < 0 or (strict and Fraction(float(end)) == bound):
        if abs(end := np.nextafter(end, np.float32(way * np.inf))) > 3e38:
            break
    tiny = float(np.finfo(np.float32).tiny)
    return way * tiny * (way * end > 0) if 0 < abs(end) < tiny else float(end)


def significant(values: Floats) -> Floats:
    """Whole numbers of at most 24 significant bits, which the checker takes as float32."""
    fraction, power = np.frexp(np.round(values))
    return np.asarray(np.ldexp(fraction.astype(np.float32).astype(np.float64), power))
