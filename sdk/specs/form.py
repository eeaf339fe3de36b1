"""The one form that every kind of spec has inside."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar, Self

from ouroboros.specs.ball import Ball
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.ranges import Box

MOST_DEFAULT_TOLERANCE = Decimal("0.001")


@dataclass(frozen=True)
class Order:
    """About two runs. From the first to the second, `increasing` inputs do not fall, `decreasing`
    ones do not rise and the rest stay the same; and then `output` falls by at most `tolerance`."""

    output: str
    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    tolerance: Decimal | None

    @property
    def most_fall(self) -> Decimal:
        """The tolerance; or, until a network has given it one, the most that it can get."""
        return MOST_DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance

    @property
    def directions(self) -> dict[str, int]:
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)


@dataclass(frozen=True)
class Share:
    """Inputs follow the histograms, which are independent of each other, and are otherwise
    uniform. The claims hold together for `at_least` this share of them."""

    at_least: Decimal
    histograms: tuple[Histogram, ...]


@dataclass(frozen=True, init=False)
class Spec:
    """In a region, claims hold: for one run, or with an `order` for two; and everywhere, or with a
    `measure` on a share of it. A kind of spec is a way to fill these in. Other code asks for the
    parts that it handles, and never for the kind."""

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
    order: Order | None = None
    measure: Share | None = None

    @property
    def is_plain(self) -> bool:
        """Whether its claims are on one run, everywhere in its region."""
        return not (self.order or self.measure)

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
