"""Runs one trajectory again, with the plant in intervals, to confirm that it misses a goal."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.ranges import Box, Range
from ouroboros.verify.discrete.spans import Arithmetic, Span, point
from ouroboros.verify.exact import ExactNetwork

# Holds the outputs for any inputs in those intervals, or raises ArithmeticError.
Controller = Callable[[Sequence[Span], Arithmetic], Sequence[Span]]

_DIGITS = 60, 280  # The second is for a long run, over which intervals grow.


def _inside(values: Floats, box: Box) -> list[Span]:
    """The decimals that they print as, or the ends that they stand for."""
    pairs = zip(values.tolist(), box.values(), strict=True)
    return [point(min(max(Decimal(repr(x)), side.low), side.high)) for x, side in pairs]


class _Quantities(dict[int, Span]):
    """Of one step. Each formula is computed when it is first needed."""

    def __init__(self, loop: DiscreteLoop, arithmetic: Arithmetic, known: Sequence[Span]) -> None:
        super().__init__(enumerate(known))
        self._loop, self._arithmetic = loop, arithmetic

    def __missing__(self, k: int) -> Span:
        formula = self._loop.formulas[k - self._loop.first_formula]
        self[k] = self._arithmetic.value(formula, [self[each] for each in formula.of])
        return self[k]

    def surely_fails(self, claim: Claim) -> bool:
        turned = claim.at_least()
        terms = [(a, self[int(k)]) for k, a in turned.terms.items()]
        most = self._arithmetic.sum(terms, turned.bound.copy_negate()).high
        return most <= 0 if claim.strict else most < 0


def confirmed_states(
    loop: DiscreteLoop,
    domain: Sequence[Range],
    controller: Controller,
    start: Floats,
    pushes: Floats,
    clause: Clause,
) -> Floats | None:
    """(steps, states), if the run surely fails the clause at the last of its `pushes` (steps,
    disturbances)."""
    for arithmetic in map(Arithmetic, _DIGITS):
        states = [_inside(start, loop.states)]
        with suppress(ArithmeticError):
            for left, push in zip(range(len(pushes) - 1, -1, -1), pushes, strict=True):
                known = _Quantities(loop, arithmetic, states[-1] + _inside(push, loop.disturbances))
                if left or not loop.is_on_states(clause):
                    inputs = [known[k] for k in loop.inputs]
                    sides = zip(domain, inputs, strict=True)
                    if not all(side.low <= x.low and x.high <= side.high for side, x in sides):
                        raise ArithmeticError
                    known.update(enumerate(controller(inputs, arithmetic), loop.first_output))
                if left:
                    states.append([known[k] for k in loop.next])
            if all(map(known.surely_fails, clause)):
                return np.array(states, np.float64)[..., 0]
    return None


def in_floats(run: Callable[[Floats], Floats]) -> Controller:
    """For a controller that takes rows of doubles. All of an interval must be the same double."""

    def answer(inputs: Sequence[Span], _: Arithmetic) -> Sequence[Span]:
        low, high = np.array(inputs, np.float64).T
        outputs = np.asarray(run(low[None]), np.float64)[0]
        if (low != high).any() or not np.isfinite(outputs).all():
            raise ArithmeticError
        return [point(Decimal(y)) for y in outputs.tolist()]

    return answer


def over_the_reals(network: ExactNetwork) -> Controller:
    def answer(inputs: Sequence[Span], arithmetic: Arithmetic) -> Sequence[Span]:
        ends = [(Fraction(x.low), Fraction(x.high)) for x in inputs]
        found = network.near([low for low, _ in ends], [high - low for low, high in ends])
        spans = []
        for value, error in found:
            middle = arithmetic.quotient(point(value.numerator), point(value.denominator))
            terms = [(Decimal(1), middle), (Decimal(error), Span(Decimal(-1), Decimal(1)))]
            spans.append(arithmetic.sum(terms, Decimal(0)))
        return spans

    return answer
