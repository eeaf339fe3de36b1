"""Runs one trajectory again, with the plant in long decimals, to confirm that it misses a goal."""

import operator
from collections.abc import Callable, Sequence
from decimal import ROUND_FLOOR, Decimal, getcontext, localcontext

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.discrete import DiscreteLoop, Formula
from ouroboros.specs.ranges import Box, Range

# From the exact inputs to the outputs, or None if those are not known.
Controller = Callable[[Sequence[Decimal]], Sequence[Decimal] | None]

_DIGITS = 60, 120
_TURN = Decimal(
    "6.2831853071795864769252867665590057683943387987502116419498891846156328125724179972560696506"
    "842341359642961730265646132941876892191011644634507188162569622349005682054038770422111192892"
)


def _sine(x: Decimal) -> Decimal:
    x = x.remainder_near(_TURN)
    total = term = x
    for n in range(3, 2 * getcontext().prec, 2):
        total += (term := -term * x * x / (n * (n - 1)))
    return total


_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "product": operator.mul,
    "min": min,
    "max": max,
    "exp": Decimal.exp,
    "log": lambda x: (x * x / x).ln(),  # Alone, it would take 0.
    "tanh": lambda x: 1 - 2 / ((2 * x).exp() + 1),
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "sin": _sine,
    "cos": lambda x: 1 - 2 * _sine(x / 2) ** 2,
    "floor": lambda x: x.to_integral_value(ROUND_FLOOR),
}


def _value(formula: Formula, operands: Sequence[Decimal]) -> Decimal:
    if formula.op == "sum":
        return sum(map(operator.mul, formula.weights, operands), formula.plus) / formula.over
    if formula.op == "power":
        (x,), exponent = operands, formula.exponent
        return 1 / x if exponent < 0 else (x.sqrt() if exponent < 1 else x**exponent)
    return _FUNCTIONS[formula.op](*operands)


def _inside(values: Floats, box: Box) -> list[Decimal]:
    """The decimals that they print as, or the ends that they stand for."""
    pairs = zip(values.tolist(), box.values(), strict=True)
    return [min(max(Decimal(repr(x)), side.low), side.high) for x, side in pairs]


class _Quantities(dict[int, Decimal]):
    """Of one step. Each formula is computed when it is first needed."""

    def __init__(self, loop: DiscreteLoop, known: Sequence[Decimal]) -> None:
        super().__init__(enumerate(known))
        self._loop = loop

    def __missing__(self, k: int) -> Decimal:
        formula = self._loop.formulas[k - self._loop.first_formula]
        self[k] = _value(formula, [self[each] for each in formula.of])
        return self[k]

    def room(self, claim: Claim) -> Decimal:
        return sum((a * self[int(k)] for k, a in claim.terms.items()), -claim.bound)


def _replayed(
    loop: DiscreteLoop,
    domain: Sequence[Range] | None,
    controller: Controller,
    start: Floats,
    pushes: Floats,
    clause: Clause,
) -> tuple[list[list[Decimal]], list[Decimal]] | None:
    """The states, and the room of each alternative at the last step."""
    states = [_inside(start, loop.states)]
    while True:
        known = _Quantities(loop, states[-1] + _inside(pushes[len(states) - 1], loop.disturbances))
        is_last = len(states) == len(pushes)
        if not (is_last and loop.is_on_states(clause)):
            inputs = [known[k] for k in loop.inputs]
            if not all(s.low <= x <= s.high for s, x in zip(domain or (), inputs, strict=False)):
                return None
            if (outputs := controller(inputs)) is None:
                return None
            known.update(enumerate(outputs, loop.first_output))
        if is_last:
            return states, [known.room(claim.at_least()) for claim in clause]
        states.append([known[k] for k in loop.next])


def confirmed_states(
    loop: DiscreteLoop,
    domain: Sequence[Range] | None,
    controller: Controller,
    start: Floats,
    pushes: Floats,
    clause: Clause,
) -> Floats | None:
    """(steps, states), if the run fails the clause at the last of its `pushes` (steps,
    disturbances). It must do so by the same amount at two precisions, so that rounding is not the
    cause."""
    found = []
    for digits in _DIGITS:
        try:
            with localcontext(prec=digits):
                own = _replayed(loop, domain, controller, start, pushes, clause)
        except ArithmeticError:
            return None
        if own is None:
            return None
        found.append(own)
    (_, rough), (states, rooms) = found
    for claim, first, room in zip(clause, rough, rooms, strict=True):
        if not (room < 0 or (claim.strict and not room)) or abs(first - room) > abs(room) / 2:
            return None
    return np.array(states, np.float64)


def in_floats(run: Callable[[Floats], Floats]) -> Controller:
    """For a controller that takes rows of doubles."""

    def answer(inputs: Sequence[Decimal]) -> Sequence[Decimal] | None:
        outputs = np.asarray(run(np.array([inputs], np.float64)), np.float64)[0]
        return list(map(Decimal, outputs.tolist())) if np.isfinite(outputs).all() else None

    return answer
