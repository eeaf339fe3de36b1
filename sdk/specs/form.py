"""The one form that every kind of spec has inside."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import ClassVar, Self, TypeAlias

from ouroboros.specs.ball import Ball
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.names import SECOND
from ouroboros.specs.ranges import Box

MOST_DEFAULT_TOLERANCE = Decimal("0.001")

# The least and the most by which an input changes from the first run to the second. With neither,
# it may also become missing, or stop being so.
Move: TypeAlias = tuple[Decimal | None, Decimal | None]


@dataclass(frozen=True)
class Order:
    """About two runs. From the first to the second, `increasing` inputs do not fall, `decreasing`
    ones do not rise and the rest stay the same; and then `output` falls by at most `tolerance`."""

    output: str
    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    tolerance: Decimal | None
    terms: Mapping[str, Decimal] = field(default_factory=dict, compare=False)  # Of `output`.

    @property
    def most_fall(self) -> Decimal:
        """The tolerance; or, until a network has given it one, the most that it can get."""
        return MOST_DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance

    @property
    def directions(self) -> dict[str, int]:
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)


@dataclass(frozen=True)
class Steadiness:
    """About two runs. If each input moves by at most what it has `within`, or anyhow for None, and
    the rest stay the same, then `output` moves by `at_most` so much."""

    output: str
    within: Mapping[str, Decimal | None]
    at_most: Decimal
    terms: Mapping[str, Decimal] = field(default_factory=dict, compare=False)  # Of `output`.

    @property
    def most_fall(self) -> Decimal:
        return self.at_most


@dataclass(frozen=True)
class Share:
    """Inputs follow the histograms, which are independent of each other, and are otherwise
    uniform. The claims hold together for `at_least` this share of them."""

    at_least: Decimal
    histograms: tuple[Histogram, ...]


@dataclass(frozen=True, init=False)
class Spec:
    """In a region, and where it can `assume` so much, claims hold: for one run or for two; and
    everywhere, or with a `measure` on a share of it. A kind of spec is a way to fill these in.
    Other code asks for the parts that it handles, and never for the kind."""

    kind: ClassVar[str]
    name: str = ""
    # The region is these boxes, or the part of one in a ball. In a SpecSet, the box is narrowed to
    # the ball, and only an L2 ball is kept.
    when: tuple[Box, ...] = ()
    ball: Ball | None = None
    # Or it is a table, of very many boxes, kept as text. A row is numbers in JSON's spelling,
    # joined by commas: the two ends of each input, and then a bound for each claim of `then`.
    rows: Sequence[str] = ()
    then: tuple[Clause, ...] = ()
    class_in: tuple[str, ...] = ()
    assume: tuple[Claim, ...] = ()  # With a `fall`, of both runs.
    # At most one of these three. The last is for `then` on two runs, whose other inputs are equal.
    order: Order | None = None
    steadiness: Steadiness | None = None
    changes: Mapping[str, Move] | None = None
    of_two_networks: bool = False  # Whether the second run is of another. No bundle holds that.
    measure: Share | None = None
    loop: DiscreteLoop | None = None  # In the place of all the rest, with no region.

    @property
    def is_plain(self) -> bool:
        """Whether its claims are on one run, everywhere in its region."""
        return self.runs == 1 and not (self.measure or self.loop)

    @property
    def fall(self) -> Order | Steadiness | None:
        """What limits the fall of a sum of outputs from the first run to the second."""
        return self.order or self.steadiness

    @property
    def runs(self) -> int:
        return 2 if self.fall or self.changes is not None else 1

    @property
    def moves(self) -> Mapping[str, Move]:
        if self.order:
            ways = {1: (Decimal(0), None), -1: (None, Decimal(0))}
            return {name: ways[way] for name, way in self.order.directions.items()}
        if self.steadiness:
            within = self.steadiness.within.items()
            return {name: (most and most.copy_negate(), most) for name, most in within}
        return self.changes or {}

    @property
    def share(self) -> Decimal:
        return self.measure.at_least if self.measure else Decimal(1)

    def but(self, **parts: object) -> Self:
        changed = copy.copy(self)
        vars(changed).update(parts)
        return changed

    def box(self, number: int, inputs: Box) -> Box:
        if not self.rows:
            return self.when[number]
        ends = map(Decimal, self.rows[number].split(","))
        return {name: side.part(next(ends), next(ends)) for name, side in inputs.items()}

    def clauses(self, outputs: Sequence[str], box: int = 0) -> tuple[Clause, ...]:
        """`then` and `class_in` together, in the checker's order, with the bounds of that box."""
        if self.rows:
            bounds = map(Decimal, self.rows[box].split(",")[-sum(map(len, self.then)) :])
            return tuple(
                tuple(Claim(claim.terms, claim.op, next(bounds)) for claim in clause)
                for clause in self.then
            )
        one, zero = Decimal(1), Decimal(0)
        above = (
            tuple(Claim({listed: one, other: -one}, ">", zero) for listed in self.class_in)
            for other in (outputs if self.class_in else ())
            if other not in self.class_in
        )
        return (*self.then, *above)

    def claimed(self, outputs: Sequence[str], box: int = 0) -> tuple[Clause, ...]:
        """Those clauses, or else the one on its `fall`."""
        if not (fall := self.fall):
            return self.clauses(outputs, box)
        terms = {name: factor.copy_negate() for name, factor in fall.terms.items()}
        terms |= {name + SECOND: factor for name, factor in fall.terms.items()}
        return ((Claim(terms, ">=", fall.most_fall.copy_negate()),),)
