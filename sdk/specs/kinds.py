"""The kinds of spec, as users write them: what a network must obey, in their units and names."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TypeAlias

from ouroboros.errors import InputError, place
from ouroboros.specs.ball import Ball
from ouroboros.specs.claims import ClaimsLike, Clause, as_clauses
from ouroboros.specs.decimals import Number, exact
from ouroboros.specs.form import Order, Share, Spec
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
    an output in `class_in` is above all that are not. A `ball` narrows the box: with one class in
    `class_in`, that is the robustness of the top class."""

    kind = "reachability"

    def __init__(
        self,
        then: ClaimsLike = (),
        *,
        class_in: str | Iterable[str] = (),
        when: BoxLike | Iterable[BoxLike] | None = None,
        ball: Ball | None = None,
        name: str = "",
    ) -> None:
        _claims(self, then, class_in)
        vars(self).update(when=_boxes(when, several=True), name=as_text("name", name), ball=ball)
        if ball is not None and not isinstance(ball, Ball):
            raise InputError(f"ball: expected a Ball, not {ball!r}")
        if ball and len(self.when) > 1:
            raise InputError("a spec with a ball may have only one box")


class Monotonicity(Spec):
    """Between any two points of the box where `increasing` inputs do not fall, `decreasing` ones
    do not rise and the rest stay the same, `output` falls by at most `tolerance`. With none, that
    is the smaller of 0.001 and a thousandth of the output's range. Of several boxes, it holds
    within each. An input is missing at both points, or at neither."""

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
        vars(self).update(name=as_text("name", name))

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
        name: str = "",
    ) -> None:
        _claims(self, then, class_in)
        with place("at_least"):
            if not 0 < exact(at_least) <= 1:
                raise InputError(f"a share is above 0 and at most 1, such as 0.975, not {at_least}")
        vars(self).update(measure=Share(exact(at_least), tuple(histograms)))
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
