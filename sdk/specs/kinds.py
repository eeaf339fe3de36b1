"""The kinds of spec, as users write them: what a network must obey, in their units and names."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TypeAlias

from ouroboros.errors import InputError, choice, place
from ouroboros.specs.ball import Ball
from ouroboros.specs.claims import Claim, ClaimsLike, Clause, as_assumptions, as_clauses
from ouroboros.specs.decimals import Number, exact
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.form import Move, Order, Share, Spec, Steadiness
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.names import as_names, as_text
from ouroboros.specs.ranges import Box, RangeLike, as_box

BoxLike: TypeAlias = Mapping[str, RangeLike]


def _boxes(when: BoxLike | Iterable[BoxLike] | None, several: bool) -> tuple[Box, ...]:
    with place("when"):
        if when is None:
            return ({},)
        if isinstance(when, Mapping | str) or not isinstance(when, Iterable):
            return (as_box(when),)
        boxes = tuple(map(as_box, when))
        if not boxes:
            raise InputError("the list of boxes is empty; leave it out to cover the whole domain")
        if len(boxes) > 1 and not several:
            raise InputError("a probability spec may have only one box")
        return boxes


def _claims(spec: object, then: ClaimsLike, class_in: str | Iterable[str]) -> None:
    with place("then"):
        clauses = as_clauses(then)
    classes = as_names("class_in", class_in)
    if not clauses and not classes:
        raise InputError("it claims nothing: give 'then' or 'class_in'")
    vars(spec).update(then=clauses, class_in=classes)


class Reachability(Spec):
    """Everywhere in the box `when` (or in each of a list of boxes), all claims of `then` hold, and
    an output in `class_in` is above all that are not. Claims may name inputs too. Every kind
    of spec is only about inputs that meet what it can `assume`. A `ball` narrows the box: with one
    class in `class_in`, that is the robustness of the top class."""

    kind = "reachability"

    def __init__(
        self,
        then: ClaimsLike = (),
        *,
        class_in: str | Iterable[str] = (),
        when: BoxLike | Iterable[BoxLike] | None = None,
        assume: ClaimsLike = (),
        ball: Ball | None = None,
        name: str = "",
    ) -> None:
        _claims(self, then, class_in)
        vars(self).update(when=_boxes(when, several=True), name=as_text("name", name), ball=ball)
        vars(self).update(assume=as_assumptions(assume))
        if ball is not None and not isinstance(ball, Ball):
            raise InputError(f"ball: expected a Ball, not {ball!r}")
        if ball and len(self.when) > 1:
            raise InputError("a spec with a ball may have only one box")


class Monotonicity(Spec):
    """Between any two points of the box where `increasing` inputs do not fall, `decreasing` ones
    do not rise and the rest stay the same, `output` falls by at most `tolerance`. With none, that
    is the smaller of 0.001 and a thousandth of the output's range. Of several boxes, it holds
    within each. An input is missing at both points, or at neither. `output` may be a linear
    expression of outputs."""

    kind = "monotonicity"
    order: Order

    def __init__(
        self,
        output: str,
        *,
        increasing: str | Iterable[str] = (),
        decreasing: str | Iterable[str] = (),
        tolerance: Number | None = None,
        when: BoxLike | Iterable[BoxLike] | None = None,
        assume: ClaimsLike = (),
        name: str = "",
    ) -> None:
        up, down = as_names("increasing", increasing), as_names("decreasing", decreasing)
        if not up and not down:
            raise InputError("it names no input: give 'increasing' or 'decreasing'")
        if both := [each for each in up if each in down]:
            raise InputError(f"{both[0]!r} is both increasing and decreasing")
        with place("tolerance"):
            stated = None if tolerance is None else exact(tolerance)
            if stated is not None and stated < 0:
                raise InputError("it cannot be negative")
        order = Order(as_text("output", output), up, down, stated)
        vars(self).update(order=order, when=_boxes(when, several=True))
        vars(self).update(name=as_text("name", name), assume=as_assumptions(assume))

    @property
    def output(self) -> str:
        return self.order.output

    @property
    def increasing(self) -> tuple[str, ...]:
        return self.order.increasing

    @property
    def decreasing(self) -> tuple[str, ...]:
        return self.order.decreasing

    @property
    def tolerance(self) -> Decimal | None:
        return self.order.tolerance


class Sensitivity(Spec):
    """Between any two points of the box where each input in `within` differs by at most its number,
    or anyhow for "any", and the rest are the same, `output` differs by `at_most` so much. With a
    number, the input is missing at both points or at neither. The rest is as for Monotonicity."""

    kind = "sensitivity"
    steadiness: Steadiness

    def __init__(
        self,
        output: str,
        *,
        within: Mapping[str, Number | str],
        at_most: Number,
        when: BoxLike | Iterable[BoxLike] | None = None,
        assume: ClaimsLike = (),
        name: str = "",
    ) -> None:
        if not isinstance(within, Mapping) or not within:
            raise InputError('within: expected inputs and distances, such as { x = 1, y = "any" }')
        with place("within"):
            distances = {key: _distance(key, value, "any") for key, value in within.items()}
        most = _distance("at_most", at_most) or Decimal(0)
        vars(self).update(steadiness=Steadiness(as_text("output", output), distances, most))
        vars(self).update(when=_boxes(when, several=True), assume=as_assumptions(assume))
        vars(self).update(name=as_text("name", name))

    @property
    def output(self) -> str:
        return self.steadiness.output

    @property
    def within(self) -> dict[str, Decimal | str]:
        return {k: "any" if most is None else most for k, most in self.steadiness.within.items()}

    @property
    def at_most(self) -> Decimal:
        return self.steadiness.at_most


def _distance(key: str, value: object, *words: str) -> Decimal | None:
    with place(key):
        if isinstance(value, str) and words:
            choice("distance", value, words)
            return None
        if (number := exact(value)) < 0:
            raise InputError("it cannot be negative")
        return number


class Relation(Spec):
    """Claims on two runs in one box, for VNN-LIB and `diff`. It is no part of the public interface.
    An assumption is about the runs that it names."""

    kind = "relation"

    def __init__(
        self,
        then: Iterable[Clause],
        moves: Mapping[str, Move],
        when: BoxLike | Iterable[BoxLike] | None = None,
        assume: Iterable[Claim] = (),
        name: str = "",
    ) -> None:
        vars(self).update(then=tuple(then), changes=dict(moves), assume=tuple(assume), name=name)
        vars(self).update(when=_boxes(when, several=True))


class Probability(Spec):
    """`then` and `class_in` hold together on a share `at_least` of the box. Inputs follow the
    `histograms`, which are independent of each other, and are otherwise uniform."""

    kind = "probability"
    measure: Share

    def __init__(
        self,
        then: ClaimsLike = (),
        *,
        at_least: Number,
        class_in: str | Iterable[str] = (),
        histograms: Iterable[Histogram] = (),
        when: BoxLike | Iterable[BoxLike] | None = None,
        assume: ClaimsLike = (),
        name: str = "",
    ) -> None:
        _claims(self, then, class_in)
        with place("at_least"):
            if not 0 < exact(at_least) <= 1:
                raise InputError(f"a share is above 0 and at most 1, such as 0.975, not {at_least}")
        vars(self).update(measure=Share(exact(at_least), tuple(histograms)))
        vars(self).update(assume=as_assumptions(assume))
        vars(self).update(when=_boxes(when, several=False), name=as_text("name", name))

    @property
    def at_least(self) -> Decimal:
        return self.measure.at_least

    @property
    def histograms(self) -> tuple[Histogram, ...]:
        return self.measure.histograms


class BoxTable(Spec):
    """Reachability in the box of each row, with the row's bounds in place of those in `then`.
    Whoever makes a table sees to it that its boxes are inside the domain and not empty, and that
    the terms of its claims are in the order of the outputs."""

    kind = "reachability"

    def __init__(self, then: tuple[Clause, ...], rows: Sequence[str], name: str = "") -> None:
        vars(self).update(then=then, rows=rows, name=name)


class Loop(Spec):
    """The network controls a plant in discrete steps, and every trajectory meets the goals. The
    network's inputs stay in its domain all along."""

    kind = "loop"

    def __init__(self, loop: DiscreteLoop, name: str = "") -> None:
        vars(self).update(loop=loop, name=name)
