"""A plant as its user writes it: equations around a controller, and goals for every trajectory."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from ouroboros.errors import InputError, place, unknown
from ouroboros.specs.claims import as_clauses
from ouroboros.specs.decimals import Number, exact, spell
from ouroboros.specs.discrete import DiscreteLoop, Invariant, StepGoal
from ouroboros.specs.expressions import (
    NAME,
    Comparison,
    Expression,
    named,
    parse,
    parse_clauses,
    total,
    with_relus,
)
from ouroboros.specs.formulas import Quantities
from ouroboros.specs.names import as_names, as_text, loosely, shown
from ouroboros.specs.ranges import Range, RangeLike, as_range

TIME = "t"
MAX_STATES, MAX_PERIODS = 100, 10_000
MAX_INVARIANT_STEPS, MAX_INVARIANT_PARTS = 256, 256

_VARIABLE = re.compile(rf"\b(?:{NAME.pattern})\b(?!\s*\()")


@dataclass(frozen=True)
class Goal:
    """The comparisons of `then` hold `at` one time, `during` an interval, or `always`. In discrete
    steps, an interval may end at infinity."""

    then: str | Sequence[str]
    at: Number | None = None
    during: RangeLike | None = None
    name: str = ""
    always: bool = False


class Margin(NamedTuple):
    """At each time from `start` to `end`, all `alternatives` have a value and one holds."""

    alternatives: tuple[Comparison, ...]
    start: Fraction
    end: Fraction
    label: str
    on_state_alone: bool = False  # So it does not jump when a period ends.

    def within(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction] | None:
        """Its part of one step. An instant belongs to the step that ends there."""
        first, last = max(self.start, start), min(self.end, end)
        instant = self.start == self.end and first == last and (first > start or not first)
        return (first, last) if first < last or instant else None


class _Parsed(NamedTuple):
    """A goal. Each clause has the text that it is from."""

    label: str
    name: str
    start: Fraction
    end: Fraction | None
    clauses: list[tuple[str, tuple[Comparison, ...]]]


class Plant:
    """The arguments are the keys of a loop file; docs/guide/closed-loops.md describes each. With
    `next` it has a `discrete` form. With `rates` it has those, `inputs`, `controls` and
    `margins`."""

    def __init__(
        self,
        *,
        initial: Mapping[str, RangeLike | Number],
        inputs: Sequence[str | Number],
        outputs: str | Sequence[str],
        goals: Sequence[Goal],
        period: Number | None = None,
        rates: Mapping[str, str | Number] | None = None,
        next: Mapping[str, str | Number] | None = None,
        controls: Mapping[str, str | Number] = {},
        disturbances: Mapping[str, RangeLike | Number] = {},
        definitions: Mapping[str, str | Number] = {},
        invariant: Mapping[str, Any] | None = None,
    ) -> None:
        if (rates is None) == (next is None):
            raise InputError("give the plant by [rates] or by [next], and not by both")
        key, moves = ("rates", rates) if rates is not None else ("next", next or {})
        with place("period"):
            if period is None and next is None:
                raise InputError("a plant with [rates] needs one")
            self._period = exact(1 if period is None else period)
            self.period = Fraction(self._period)
            if not 1e-50 < self.period < 1e50:
                raise InputError("it must be above 0")
        self.initial = _ranges("initial", initial)
        self.disturbances = _ranges("disturbances", disturbances)
        self.outputs = as_names("outputs", outputs)
        if not 1 <= len(initial) <= MAX_STATES:
            raise InputError(f"a plant has 1 to {MAX_STATES} states, not {len(initial)}")
        if odd := [name for name in [*initial, *moves] if (name in moves) != (name in initial)]:
            what = "a rate" if next is None else "a next value"
            raise InputError(f"the state {odd[0]!r} needs both an initial range and {what}")
        if isinstance(inputs, str) or not isinstance(inputs, Sequence):
            raise InputError("inputs: expected a list of expressions")
        self.input_texts = list(map(str, inputs))

        sensed = [TIME, *initial, *disturbances]
        names = [*sensed, *self.outputs, *controls]
        _confirm_names([*names, *definitions])
        scope = {name: named(name) for name in names}
        for name, text in definitions.items():
            scope[name] = _parsed(f"definitions: {name}", text, scope, names)
        self.inputs = [_parsed(f"input {k + 1}", e, scope, sensed) for k, e in enumerate(inputs)]
        self.controls = {
            name: _parsed(f"controls: {name}", text, scope, [*sensed, *self.outputs])
            for name, text in controls.items()
        }
        if next is not None:  # Nothing is held, so a control is only a name for its expression.
            scope |= self.controls
            for name, text in definitions.items():
                scope[name] = parse(text, scope)
        moved = {name: _parsed(f"{key}: {name}", moves[name], scope, names) for name in initial}
        parsed = [_goal(number, goal, scope) for number, goal in enumerate(goals, 1)]
        if not parsed:
            raise InputError("there is no goal, so there is nothing to prove")
        ends = (goal.start if goal.end is None else goal.end for goal in parsed)
        self.periods = max(-(-max(ends) // self.period), 1)
        if self.periods > MAX_PERIODS:
            raise InputError(f"the goals are more than the limit of {MAX_PERIODS:,} periods away")
        self.discrete = None if next is None else self._discrete(moved, parsed, invariant)
        self.rates: dict[str, Expression] = {}
        self.margins: list[Margin] = []
        if next is None:
            if invariant is not None:
                raise InputError("an invariant needs a plant in discrete steps, with [next]")
            self._make_continuous(moved, parsed)

    def confirm_fit(self, inputs: int, outputs: int, names: Mapping[str, Sequence[str]]) -> None:
        """To a controller with so many, and perhaps with `names` for its "inputs" and "outputs".

        An input may be any expression. It is in the wrong place if it is of one name alone, which
        the controller has for another input, and which that one's expression lacks."""
        if (len(self.inputs), len(self.outputs)) != (inputs, outputs):
            raise InputError(
                f"the network has {inputs} input(s) and {outputs} output(s), but the "
                f"controller lists {len(self.inputs)} and {len(self.outputs)}"
            )
        for what, given in (("inputs", self.input_texts), ("outputs", self.outputs)):
            own = names.get(what, ())
            used = [set(map(loosely, _VARIABLE.findall(each))) for each in given]
            for name, in_place in zip(map(loosely, own), used, strict=False):
                if name not in in_place and {name} in used:
                    listed = ", ".join(map(shown, own))
                    raise InputError(f"list the controller's {what} in its own order: {listed}")

    def _make_continuous(self, rates: Mapping[str, Expression], goals: Sequence[_Parsed]) -> None:
        known: dict[Expression, Expression] = {}
        self.inputs = [with_relus(each, known) for each in self.inputs]
        self.controls = {name: with_relus(each, known) for name, each in self.controls.items()}
        self.rates = {name: with_relus(each, known) for name, each in rates.items()}
        if bent := [name for name, rate in self.rates.items() if not rate.smooth]:
            raise InputError(f"rates: {bent[0]}: abs, min, max and clip belong in the controls")
        self.rates[TIME] = total([], 1)
        for goal in goals:
            if goal.end is None:
                raise InputError(
                    f"{goal.label}: a goal with no end needs a plant in discrete steps, with [next]"
                )
            for text, clause in goal.clauses:
                own = tuple(
                    Comparison(with_relus(value, known), strict) for value, strict in clause
                )
                alone = all(each.value.names <= set(self.rates) for each in own)
                self.margins.append(
                    Margin(own, goal.start, goal.end, f"{goal.label}, {text}", alone)
                )

    def _discrete(
        self,
        moved: dict[str, Expression],
        goals: Sequence[_Parsed],
        invariant: Mapping[str, Any] | None,
    ) -> DiscreteLoop:
        if len(self.disturbances) > MAX_STATES:
            raise InputError(f"a plant has at most {MAX_STATES} disturbances")
        states, first = dict(self.initial), min(moved)
        # A control must have a value even if nothing uses it.
        unused = [(0, each) for each in self.controls.values() if each.partial]
        moved[first] = total([(1, moved[first]), *unused]) if unused else moved[first]
        claimed = [each.value for goal in goals for _, clause in goal.clauses for each in clause]
        if any(TIME in each.names for each in [*moved.values(), *self.inputs, *claimed]):
            if any(goal.end is None for goal in goals):
                raise InputError(
                    f"the time {TIME} has no bound, so a loop with an endless goal cannot use it"
                )
            states[TIME], moved[TIME] = Range(0, 0), total([(1, named(TIME))], self.period)
        numbers = Quantities([*states, *self.disturbances, *self.outputs])
        inputs, following = (tuple(map(numbers.number, e)) for e in (self.inputs, moved.values()))
        own = []
        for goal in goals:
            with place(goal.label):
                then = tuple(tuple(map(numbers.claim, clause)) for _, clause in goal.clauses)
                own.append(StepGoal(goal.name, *self._steps(goal), then))
        with place("invariant"):
            guess = None if invariant is None else _invariant(invariant, self.initial)
        parts = len(self.outputs), tuple(numbers.formulas), inputs, following, tuple(own), guess
        return DiscreteLoop(self._period, states, self.disturbances, *parts)

    def _steps(self, goal: _Parsed) -> tuple[int, int | None]:
        first = math.ceil(goal.start / self.period)
        last = None if goal.end is None else math.floor(goal.end / self.period)
        if last is not None and last < first:
            raise InputError(f"there is no step at that time: they are {spell(self._period)} apart")
        return first, last


def _ranges(what: str, given: Mapping[str, RangeLike | Number]) -> dict[str, Range]:
    ranges = {}
    for name, value in given.items():
        with place(f"{what}: {name}"):
            ranges[name] = Range(value, value) if isinstance(value, Number) else as_range(value)
            if ranges[name].integer:
                raise InputError("a range of whole numbers is not supported")
    return ranges


def _confirm_names(names: Sequence[str]) -> None:
    for position, name in enumerate(names):
        if not (isinstance(name, str) and NAME.fullmatch(name)):
            raise InputError(f"the name {name!r} may hold only letters, digits and _")
        if name in names[:position]:
            raise InputError(
                f"the name {name!r} is " + ("the time" if name == TIME else "repeated")
            )


def _parsed(
    where: str, text: object, scope: Mapping[str, Expression], known: Collection[str]
) -> Expression:
    with place(where):
        expression = parse(text, scope)
        if early := expression.names - set(known):
            raise InputError(f"{min(early)!r} is not known yet at the start of a period")
    return expression


def _goal(number: int, goal: Goal, scope: Mapping[str, Expression]) -> _Parsed:
    with place(label := f"goal {number}" + f" ({goal.name!r})" * bool(goal.name)):
        clauses = []
        for text in goal.then if isinstance(goal.then, list | tuple) else [goal.then]:
            with place(repr(text)[:80]):
                clauses += [(str(text), clause) for clause in parse_clauses(text, scope)]
        if not clauses:
            raise InputError("it claims nothing")
        return _Parsed(label, as_text("the name", goal.name), *_times(goal), clauses)


def _times(goal: Goal) -> tuple[Fraction, Fraction | None]:
    if not isinstance(goal.always, bool):
        raise InputError("write 'always = true', and the claims in 'then'")
    if [goal.at is not None, goal.during is not None, goal.always].count(True) != 1:
        raise InputError("give either 'at' or 'during', or 'always = true'")
    match goal.during:
        case None:
            times, has_end = Range(goal.at or 0, goal.at or 0), not goal.always
        case [start, float() | Decimal() as end] if end == math.inf:
            times, has_end = as_range([start, start]), False
        case during:
            times, has_end = as_range(during), True
    if times.low < 0:
        raise InputError("time starts at 0")
    return Fraction(times.low), Fraction(times.high) if has_end else None


def _invariant(given: Mapping[str, Any], states: Collection[str]) -> Invariant:
    keys = ("then", "boxes", "steps")
    for key in given.keys() - keys:
        raise unknown("key", key, keys)
    steps, boxes = given.get("steps", 1), given.get("boxes", [])
    if type(steps) is not int or not 1 <= steps <= MAX_INVARIANT_STEPS:
        raise InputError(f"steps must be a whole number from 1 to {MAX_INVARIANT_STEPS}")
    if not isinstance(boxes, list | tuple) or not all(isinstance(each, Mapping) for each in boxes):
        raise InputError("boxes: expected a list of tables, each with a range for every state")
    with place("then"):
        clauses = as_clauses(given.get("then", ()))
    if any(len(clause) > 1 for clause in clauses) or bool(clauses) == bool(boxes):
        raise InputError("give either 'then', with linear claims and no 'or', or else 'boxes'")
    if len(clauses) + len(boxes) > MAX_INVARIANT_PARTS:
        raise InputError(f"it has more than the limit of {MAX_INVARIANT_PARTS} claims or boxes")
    claims = tuple(claim for (claim,) in clauses)
    for name in (name for each in (*boxes, *(c.terms for c in claims)) for name in each):
        if name not in states:
            raise unknown("state", name, states)
    for name in (name for box in boxes for name in states if name not in box):
        raise InputError(f"a box has no range for the state {name!r}")
    return Invariant(claims, tuple(_ranges("boxes", box) for box in boxes), steps)
