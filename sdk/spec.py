"""Specs: what a network must obey, in the user's own units and names."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeAlias

from ouroboros.ball import Ball
from ouroboros.box_table import BoxTable
from ouroboros.claims import Claim, ClaimsLike, Clause, as_clauses
from ouroboros.decimals import Number, exact
from ouroboros.errors import InputError, place, unknown
from ouroboros.histogram import Histogram
from ouroboros.ranges import Box, RangeLike, as_box, narrow

BoxLike: TypeAlias = Mapping[str, RangeLike]

MOST_DEFAULT_TOLERANCE = Decimal("0.001")


def _set(frozen: object, **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def _printable(what: str, text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"{what} must be text, not {text!r}")
    if any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in text):
        raise InputError(f"{what} {text!r} holds a control character")
    return text


def as_names(what: str, names: object) -> tuple[str, ...]:
    """One name, or a list of different ones."""
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Iterable):
        raise InputError(f"{what}: expected a list of names, not {names!r}")
    seen: dict[str, None] = {}
    for name in names:
        if not _printable(f"{what}: the name", name) or name in seen:
            raise InputError(f"{what}: the name {name!r} is empty or repeated")
        seen[name] = None
    return tuple(seen)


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
            raise InputError("only a reachability spec may have several boxes")
        return boxes


def _claims(spec: object, then: ClaimsLike, class_in: str | Iterable[str]) -> None:
    with place("then"):
        clauses = as_clauses(then)
    classes = as_names("class_in", class_in)
    if not clauses and not classes:
        raise InputError("it claims nothing: give 'then' or 'class_in'")
    _set(spec, then=clauses, class_in=classes)


@dataclass(frozen=True, init=False)
class Reachability:
    """Everywhere in the box `when` (or in each of a list of boxes), all claims of `then` hold, and
    an output in `class_in` is above all that are not. A `ball` narrows the box: with one class in
    `class_in`, that is the robustness of the top class."""

    then: tuple[Clause, ...]
    class_in: tuple[str, ...]
    when: tuple[Box, ...]
    name: str
    ball: Ball | None  # In a SpecSet, `when` is narrowed to it, and only an L2 ball is kept.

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
        _set(self, when=_boxes(when, several=True), name=_printable("name", name), ball=ball)
        if ball is not None and not isinstance(ball, Ball):
            raise InputError(f"ball: expected a Ball, not {ball!r}")
        if ball and len(self.when) > 1:
            raise InputError("a spec with a ball may have only one box")


@dataclass(frozen=True, init=False)
class Monotonicity:
    """Between any two points of the box where `increasing` inputs do not fall, `decreasing` ones
    do not rise and the rest stay the same, `output` falls by at most `tolerance`. With none, that
    is the smaller of 0.001 and a thousandth of the output's range."""

    output: str
    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    tolerance: Decimal | None
    when: tuple[Box, ...]
    name: str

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
        _set(self, output=_printable("output", output), increasing=up, decreasing=down)
        _set(self, tolerance=stated, when=_boxes(when, several=False))
        _set(self, name=_printable("name", name))

    @property
    def most_fall(self) -> Decimal:
        """The tolerance; or, until a network has given it one, the most that it can get."""
        return MOST_DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance

    @property
    def directions(self) -> dict[str, int]:
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)


@dataclass(frozen=True, init=False)
class Probability:
    """`then` and `class_in` hold together on a share `at_least` of the box. Inputs follow the
    `histograms`, which are independent of each other, and are otherwise uniform."""

    then: tuple[Clause, ...]
    at_least: Decimal
    class_in: tuple[str, ...]
    histograms: tuple[Histogram, ...]
    when: tuple[Box, ...]
    name: str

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
        _set(self, at_least=exact(at_least), histograms=tuple(histograms))
        _set(self, when=_boxes(when, several=False), name=_printable("name", name))


Spec: TypeAlias = Reachability | Monotonicity | Probability


def label(position: int, name: object) -> str:
    return f"spec {position + 1}" + (f" ({name!r})" if name else "")


@dataclass(frozen=True, init=False)
class SpecSet:
    """The domain of a network, its outputs, and the specs over them. `inputs` and `outputs` are in
    the network's order. Specs are kept in canonical form."""

    inputs: Box
    outputs: tuple[str, ...]
    specs: tuple[Spec, ...]
    # The rest is for VNN-LIB, and no part of the public interface.
    tables: tuple[BoxTable, ...]  # More specs, numbered after the others.
    only_in_boxes: bool  # The domain is the union of the specs' boxes.
    # For some inputs, ends of boxes that the boxes leave out. Proofs cover them anyway, but no
    # witness has such a value.
    open_ends: Mapping[str, frozenset[Decimal]] = field(compare=False)

    def __init__(
        self,
        inputs: BoxLike,
        outputs: str | Iterable[str],
        specs: Iterable[Spec],
        *,
        tables: Iterable[BoxTable] = (),
        only_in_boxes: bool = False,
        open_ends: Mapping[str, frozenset[Decimal]] | None = None,
    ) -> None:
        _set(self, tables=tuple(tables), only_in_boxes=only_in_boxes, open_ends=open_ends or {})
        with place("inputs"):
            domain = as_box(inputs)
        _set(self, inputs=domain, outputs=as_names("outputs", outputs))
        if not as_names("inputs", domain) or not self.outputs:
            raise InputError("at least one input and one output are needed")
        fitter = _Fitter(domain, self.outputs)
        fitted = []
        for position, spec in enumerate(specs):
            with place(label(position, getattr(spec, "name", ""))):
                fitted.append(fitter.fit(spec))
        if not fitted and not self.tables:
            raise InputError("there is no spec, so there is nothing to prove")
        _set(self, specs=tuple(fitted))

    @staticmethod
    def as_accepted(
        inputs: Box,
        outputs: Iterable[str],
        specs: Iterable[Spec],
        tables: Iterable[BoxTable],
        only_in_boxes: bool,
    ) -> "SpecSet":
        """Specs that the runtime has read, just as they are. It accepts forms that the constructor
        would refuse or rewrite."""
        made = object.__new__(SpecSet)
        _set(made, inputs=inputs, outputs=tuple(outputs), specs=tuple(specs), tables=tuple(tables))
        _set(made, only_in_boxes=only_in_boxes, open_ends={})
        return made

    def label(self, position: int) -> str:
        return label(position, self.name(position))

    def name(self, position: int) -> str:
        return self.at(position).name

    def at(self, position: int) -> Spec | BoxTable:
        plain = len(self.specs)
        return self.specs[position] if position < plain else self.tables[position - plain]

    def refuse_balls(self) -> None:
        """For a network that is not binary."""
        for position, spec in enumerate(self.specs):
            if isinstance(spec, Reachability) and spec.ball:
                why = 'only a binary network takes an L2 ball; any takes norm = "linf"'
                raise InputError(f"{self.label(position)}: {why}")

    def reachability_only(self) -> list[Reachability]:
        """For a binary network."""
        for position, spec in enumerate(self.specs):
            if not isinstance(spec, Reachability):
                raise InputError(
                    f"{self.label(position)}: a binary network takes only reachability"
                )
        return [spec for spec in self.specs if isinstance(spec, Reachability)]

    def box(self, when: Box) -> Box:
        """The range of every input under `when`."""
        return {**self.inputs, **when}

    def clauses(self, spec: Reachability | Probability) -> tuple[Clause, ...]:
        """`then` and `class_in` together, in the checker's order."""
        above = (
            tuple(
                Claim({listed: Decimal(1), other: Decimal(-1)}, ">", Decimal(0))
                for listed in spec.class_in
            )
            for other in (self.outputs if spec.class_in else ())
            if other not in spec.class_in
        )
        return (*spec.then, *above)


class _Fitter:
    """Confirms that a spec fits the inputs and outputs, and puts its parts in their order."""

    def __init__(self, domain: Box, outputs: Sequence[str]) -> None:
        self._domain = domain
        self._orders = {
            "input": {name: k for k, name in enumerate(domain)},
            "output": {name: k for k, name in enumerate(outputs)},
        }

    def fit(self, given: Spec) -> Spec:
        if not isinstance(given, Spec):
            raise InputError(f"expected Reachability, Monotonicity or Probability, not {given!r}")
        spec = copy.copy(given)
        with place("when"):
            order = self._orders["input"]
            _set(spec, when=tuple(narrow(self._domain, order, box) for box in spec.when))
        if isinstance(spec, Reachability) and spec.ball:
            with place("ball"):
                around, ball = spec.ball.fitted_to({**self._domain, **spec.when[0]})
            _set(spec, when=(narrow(self._domain, order, around),), ball=ball)
        if isinstance(spec, Monotonicity):
            self._ordered("output", [spec.output])
            _set(spec, increasing=self._ordered("input", spec.increasing))
            _set(spec, decreasing=self._ordered("input", spec.decreasing))
            return spec
        _set(spec, then=tuple(tuple(map(self._claim, clause)) for clause in spec.then))
        _set(spec, class_in=self._ordered("output", spec.class_in))
        if len(spec.class_in) == len(self._orders["output"]):
            raise InputError("class_in lists every output, so it claims nothing")
        if isinstance(spec, Probability):
            _set(spec, histograms=self._histograms(spec))
        return spec

    def _ordered(self, what: str, names: Iterable[str]) -> tuple[str, ...]:
        try:
            return tuple(sorted(names, key=self._orders[what].__getitem__))
        except KeyError as missing:
            raise unknown(what, missing.args[0], self._orders[what]) from None

    def _claim(self, claim: Claim) -> Claim:
        names = self._ordered("output", claim.terms)
        return Claim({name: claim.terms[name] for name in names}, claim.op, claim.bound)

    def _histograms(self, spec: Probability) -> tuple[Histogram, ...]:
        with place("histogram"):
            fitted = [each.fitted_to({**self._domain, **spec.when[0]}) for each in spec.histograms]
        as_names("histogram", [name for each in fitted for name in each.edges])
        return tuple(sorted(fitted, key=lambda each: self._orders["input"][next(iter(each.edges))]))
