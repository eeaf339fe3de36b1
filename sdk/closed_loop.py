"""A plant, the network that controls it, and goals for every trajectory."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from ouroboros.bundles.model import Model
from ouroboros.errors import InputError, place
from ouroboros.graph.lowering import without_encoder
from ouroboros.graph.network import Network, is_binary
from ouroboros.graph.source import Source
from ouroboros.specs.decimals import Number, exact
from ouroboros.specs.expressions import (
    NAME,
    Comparison,
    Expression,
    named,
    parse,
    parse_clauses,
    total,
)
from ouroboros.specs.names import as_names, loosely, shown
from ouroboros.specs.ranges import Range, RangeLike, as_range

TIME = "t"
MAX_STATES, MAX_PERIODS = 100, 10_000

_VARIABLE = re.compile(rf"\b(?:{NAME.pattern})\b(?!\s*\()")


@dataclass(frozen=True)
class Goal:
    """The comparisons of `then` hold `at` one time, or `during` an interval."""

    then: str | Sequence[str]
    at: Number | None = None
    during: RangeLike | None = None
    name: str = ""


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


class ClosedLoop:
    """The arguments are the keys of a loop file; docs/guide/closed-loops.md describes each."""

    def __init__(
        self,
        controller: Network | Model | Source,
        *,
        period: Number,
        initial: Mapping[str, RangeLike | Number],
        rates: Mapping[str, str | Number],
        inputs: Sequence[str | Number],
        outputs: str | Sequence[str],
        goals: Sequence[Goal],
        controls: Mapping[str, str | Number] = {},
        disturbances: Mapping[str, RangeLike | Number] = {},
        definitions: Mapping[str, str | Number] = {},
    ) -> None:
        self.source = controller if isinstance(controller, Source) else None
        given = controller.network if isinstance(controller, Source) else controller
        self.network, self.domain = _controller(given)
        with place("period"):
            self.period = Fraction(exact(period))
            if not 1e-50 < self.period < 1e50:
                raise InputError("it must be above 0")
        self.initial, self.disturbances = (
            _ranges("initial", initial),
            _ranges("disturbances", disturbances),
        )
        self.outputs = as_names("outputs", outputs)
        if not 1 <= len(initial) <= MAX_STATES:
            raise InputError(f"a plant has 1 to {MAX_STATES} states, not {len(initial)}")
        if odd := [name for name in [*initial, *rates] if (name in rates) != (name in initial)]:
            raise InputError(f"the state {odd[0]!r} needs both an initial range and a rate")
        if isinstance(inputs, str) or not isinstance(inputs, Sequence):
            raise InputError("inputs: expected a list of expressions")
        widths = self.network.widths
        if (len(inputs), len(self.outputs)) != (widths[0], widths[-1]):
            raise InputError(
                f"the network has {widths[0]} input(s) and {widths[-1]} output(s), but the "
                f"controller lists {len(inputs)} and {len(self.outputs)}"
            )

        _confirm_order(controller, inputs, self.outputs)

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
        self.rates = {
            name: _parsed(f"rates: {name}", rates[name], scope, names) for name in initial
        }
        if bent := [name for name, rate in self.rates.items() if not rate.smooth]:
            raise InputError(f"rates: {bent[0]}: abs, min, max and clip belong in the controls")
        self.rates[TIME] = total([], 1)

        self.margins: list[Margin] = []
        for number, goal in enumerate(goals, 1):
            with place(label := f"goal {number}" + f" ({goal.name!r})" * bool(goal.name)):
                self.margins += _margins(goal, label, scope, set(self.rates))
        if not self.margins:
            raise InputError("there is no goal, so there is nothing to prove")
        self.periods = max(-(-max(each.end for each in self.margins) // self.period), 1)
        if self.periods > MAX_PERIODS:
            raise InputError(f"the goals are more than the limit of {MAX_PERIODS:,} periods away")


def _controller(given: Network | Model) -> tuple[Network, list[Range] | None]:
    """A bundle answers only inside its domain."""
    if is_binary(given if isinstance(given, Network) else given.network):
        raise InputError("a controller cannot be a binary network: its outputs jump")
    if isinstance(given, Network):
        return without_encoder(given, {}), None
    sides = list(given.served.inputs.values())
    if not isinstance(given.network, Network) or any(side.integer for side in sides):
        raise InputError("a controller must be in float32, with no integer input")
    if given.served.only_in_boxes or given.served.assume:
        raise InputError("the domain of a controller must be one box, with no assumptions")
    return without_encoder(given.network, given.served.inputs), sides


def _confirm_order(
    controller: Network | Model | Source, inputs: Sequence[object], outputs: Sequence[str]
) -> None:
    """An input may be any expression. It is in the wrong place if it is of one name alone, which
    the controller has for another input, and which that one's expression lacks."""
    names: Mapping[str, Sequence[str]] = {}
    if isinstance(controller, Source):
        names = controller.names
    elif isinstance(controller, Model):
        names = {"inputs": list(controller.specs.inputs), "outputs": controller.specs.outputs}
    for what, given in (("inputs", inputs), ("outputs", outputs)):
        own = names.get(what, ())
        used = [set(map(loosely, _VARIABLE.findall(str(each)))) for each in given]
        for name, in_place in zip(map(loosely, own), used, strict=False):
            if name not in in_place and {name} in used:
                listed = ", ".join(map(shown, own))
                raise InputError(f"list the controller's {what} in its own order: {listed}")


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


def _margins(
    goal: Goal, label: str, scope: Mapping[str, Expression], states: set[str]
) -> list[Margin]:
    if goal.at is not None and goal.during is None:
        times = Range(goal.at, goal.at)
    elif goal.at is None and goal.during is not None:
        times = as_range(goal.during)
    else:
        raise InputError("give either 'at' or 'during'")
    if times.low < 0:
        raise InputError("time starts at 0")
    margins = []
    for text in goal.then if isinstance(goal.then, list | tuple) else [goal.then]:
        with place(repr(text)[:80]):
            ends = Fraction(times.low), Fraction(times.high)
            for clause in parse_clauses(text, scope):
                alone = all(each.value.names <= states for each in clause)
                margins.append(Margin(clause, *ends, f"{label}, {text}", alone))
    if not margins:
        raise InputError("it claims nothing")
    return margins
