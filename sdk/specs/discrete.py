"""A plant in discrete steps, with its goals, in the form that a bundle stores (spec/loop.h).

The *quantities* of one step are numbered from 0: the states, the disturbances, the controller's
outputs, and then the formulas.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.ranges import Box, Range


@dataclass(frozen=True)
class Formula:
    """A `sum` is (weights . of + plus) / over. Only a `power` has an exponent."""

    op: str
    of: tuple[int, ...]
    weights: tuple[Decimal, ...] = ()
    plus: Decimal = Decimal(0)
    over: Decimal = Decimal(1)
    exponent: Decimal = Decimal(1)


@dataclass(frozen=True)
class StepGoal:
    """At each step from `first` to `last`, or for ever. A term's key is a quantity's number."""

    name: str
    first: int
    last: int | None
    then: tuple[Clause, ...]


@dataclass(frozen=True)
class Invariant:
    """A user's guess at a set that so many `steps` keep: where the claims on states hold, or else
    a union of boxes. It only guides the search."""

    then: tuple[Claim, ...]
    boxes: tuple[Box, ...]
    steps: int


@dataclass(frozen=True)
class DiscreteLoop:
    period: Decimal
    states: Box  # At step 0.
    disturbances: Box
    outputs: int
    formulas: tuple[Formula, ...]
    inputs: tuple[int, ...]
    next: tuple[int, ...]
    goals: tuple[StepGoal, ...]
    invariant: Invariant | None = field(default=None, compare=False)

    @property
    def first_output(self) -> int:
        return len(self.states) + len(self.disturbances)

    @property
    def first_formula(self) -> int:
        return self.first_output + self.outputs

    @cached_property
    def of_states(self) -> list[bool]:
        """For each quantity, whether it depends on states alone."""
        flags = [k < len(self.states) for k in range(self.first_formula)]
        for formula in self.formulas:
            flags.append(all(flags[k] for k in formula.of))
        return flags

    @cached_property
    def steered(self) -> list[bool]:
        """For each state, whether an output of the controller reaches it."""
        found = [False] * len(self.states)
        while True:
            flags = found + [False] * len(self.disturbances) + [True] * self.outputs
            for formula in self.formulas:
                flags.append(any(flags[k] for k in formula.of))
            if found == (found := [flags[k] for k in self.next]):
                return found

    def is_on_states(self, clause: Clause) -> bool:
        return all(self.of_states[int(key)] for claim in clause for key in claim.terms)

    @property
    def is_endless(self) -> bool:
        return any(goal.last is None for goal in self.goals)

    def bounds(self) -> Iterator[tuple[StepGoal, int, float, bool]]:
        """Each claim that bounds one state alone: its goal, the state, about where, and whether
        from above."""
        for goal in self.goals:
            for claim in (clause[0].at_least() for clause in goal.then if len(clause) == 1):
                for k, factor in claim.terms.items():
                    if len(claim.terms) == 1 and int(k) < len(self.states):
                        yield goal, int(k), float(claim.bound / factor), factor < 0

    @property
    def horizon(self) -> int:
        """The steps that it takes for every goal to begin, and for all that have an end to end."""
        return max(
            goal.first
            if goal.last is None
            else goal.last + (not all(map(self.is_on_states, goal.then)))
            for goal in self.goals
        )

    def in_domain(self, sides: Sequence[Range]) -> list[Clause]:
        """That the controller's inputs are in those ranges."""
        return [
            (Claim({str(quantity): Decimal(1)}, op, end),)
            for quantity, side in zip(self.inputs, sides, strict=True)
            for op, end in ((">=", side.low), ("<=", side.high))
        ]

    def fields(self) -> dict[str, object]:
        """Of its canonical text."""
        ranges = {
            key: [{"name": name, "range": side} for name, side in box.items()]
            for key, box in (("states", self.states), ("disturbances", self.disturbances))
        }
        more = {"sum": ("weights", "plus", "over"), "power": ("exponent",)}
        formulas = [
            {key: getattr(each, key) for key in ("op", "of", *more.get(each.op, ()))}
            for each in self.formulas
        ]
        goals = [
            vars(goal) | {"then": [list(map(_claim_fields, clause)) for clause in goal.then]}
            for goal in self.goals
        ]
        wiring = {"formulas": formulas, "inputs": self.inputs, "next": self.next, "goals": goals}
        return {"period": self.period, **ranges, **wiring}

    @staticmethod
    def from_fields(fields: Mapping[str, Any], outputs: int) -> "DiscreteLoop":
        """Of text that the runtime has accepted, with every number as a Decimal."""
        states, disturbances = (
            {each["name"]: Range(*each["range"]) for each in fields[key]}
            for key in ("states", "disturbances")
        )
        formulas = tuple(
            Formula(**each | {"of": _whole(each["of"]), "weights": (*each.get("weights", ()),)})
            for each in fields["formulas"]
        )
        goals = tuple(
            StepGoal(
                goal["name"],
                int(goal["first"]),
                None if goal["last"] is None else int(goal["last"]),
                tuple(tuple(map(_claim, clause)) for clause in goal["then"]),
            )
            for goal in fields["goals"]
        )
        wiring = _whole(fields["inputs"]), _whole(fields["next"])
        return DiscreteLoop(
            fields["period"], states, disturbances, outputs, formulas, *wiring, goals
        )


def _whole(numbers: Sequence[Decimal]) -> tuple[int, ...]:
    return tuple(map(int, numbers))


def _claim_fields(claim: Claim) -> dict[str, object]:
    terms = [[int(key), factor] for key, factor in claim.terms.items()]
    return {"terms": terms, "op": claim.op, "bound": claim.bound}


def _claim(fields: Mapping[str, Any]) -> Claim:
    return Claim({str(int(k)): a for k, a in fields["terms"]}, fields["op"], fields["bound"])
