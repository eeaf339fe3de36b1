"""A domain, its outputs, and the specs over them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from ouroboros.errors import InputError, place, unknown
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.form import Order, Share, Spec
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.kinds import BoxLike
from ouroboros.specs.names import as_names
from ouroboros.specs.narrowing import boxes_of, sides_of
from ouroboros.specs.ranges import Box, Range, as_box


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
    tables: tuple[Spec, ...]  # More specs, numbered after the others.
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
        tables: Iterable[Spec] = (),
        only_in_boxes: bool = False,
        open_ends: Mapping[str, frozenset[Decimal]] | None = None,
    ) -> None:
        vars(self).update(
            tables=tuple(tables), only_in_boxes=only_in_boxes, open_ends=open_ends or {}
        )
        with place("inputs"):
            domain = as_box(inputs, of_domain=True)
        vars(self).update(inputs=domain, outputs=as_names("outputs", outputs))
        if not as_names("inputs", domain) or not self.outputs:
            raise InputError("at least one input and one output are needed")
        fitter = _Fitter(domain, self.outputs)
        fitted = []
        for position, spec in enumerate(specs):
            with place(label(position, getattr(spec, "name", ""))):
                fitted.append(fitter.fit(spec))
        if not fitted and not self.tables:
            raise InputError("there is no spec, so there is nothing to prove")
        vars(self).update(specs=tuple(fitted))

    @staticmethod
    def as_accepted(
        inputs: Box,
        outputs: Iterable[str],
        specs: Iterable[Spec],
        tables: Iterable[Spec],
        only_in_boxes: bool,
    ) -> "SpecSet":
        """Specs that the runtime has read, just as they are. It accepts forms that the constructor
        would refuse or rewrite."""
        made = object.__new__(SpecSet)
        vars(made).update(
            inputs=inputs, outputs=tuple(outputs), specs=tuple(specs), tables=tuple(tables)
        )
        vars(made).update(only_in_boxes=only_in_boxes, open_ends={})
        return made

    def label(self, position: int) -> str:
        return label(position, self.name(position))

    def name(self, position: int) -> str:
        return self.at(position).name

    def at(self, position: int) -> Spec:
        plain = len(self.specs)
        return self.specs[position] if position < plain else self.tables[position - plain]

    @property
    def every(self) -> tuple[Spec, ...]:
        return (*self.specs, *self.tables)

    def refuse_balls(self) -> None:
        """For a network that is not binary."""
        for position, spec in enumerate(self.specs):
            if spec.ball:
                why = 'only a binary network takes an L2 ball; any takes norm = "linf"'
                raise InputError(f"{self.label(position)}: {why}")

    def reachability_only(self) -> tuple[Spec, ...]:
        """For a binary network."""
        for position, spec in enumerate(self.specs):
            if not spec.is_plain:
                raise InputError(
                    f"{self.label(position)}: a binary network takes only reachability"
                )
        return self.specs

    def box(self, when: Box) -> Box:
        """The range of every input under `when`."""
        return {**self.inputs, **when}

    def clauses(self, spec: Spec, box: int = 0) -> tuple[Clause, ...]:
        return spec.clauses(self.outputs, box)


def _without_gaps(sides: dict[str, list[Range]], measure: Share) -> Share:
    """A share is of one box. So that spans the categories, and those between get no weight."""
    for name, parts in sides.items():
        if len(parts) == 1:
            continue
        if parts[-1].missing:
            raise InputError(
                f"{name}: write one spec for where it is missing, and one for the rest"
            )
        if any(name in each.edges for each in measure.histograms):
            raise InputError(f"{name}: give the other categories a weight of 0 in its histogram")
        names = [category for part in parts for category in part.names]
        even = Histogram({name: names}, [1] * len(names))
        measure = replace(measure, histograms=(*measure.histograms, even))
        sides[name] = [parts[0].part(parts[0].low, parts[-1].high)]
    return measure


def _confirm_no_gap_in_order(sides: Iterable[dict[str, list[Range]]], order: Order) -> None:
    for each in sides:
        for name in order.directions.keys() & each.keys():
            if sum(part.present for part in each[name]) > 1:
                raise InputError(f"{name}: the spec orders it, so it cannot skip a category")


class _Fitter:
    """Confirms that a spec fits the inputs and outputs, and puts its parts in their order."""

    def __init__(self, domain: Box, outputs: Sequence[str]) -> None:
        self._domain = domain
        self._orders = {
            "input": {name: k for k, name in enumerate(domain)},
            "output": {name: k for k, name in enumerate(outputs)},
        }

    def fit(self, spec: Spec) -> Spec:
        if not isinstance(spec, Spec):
            raise InputError(f"expected Reachability, Monotonicity or Probability, not {spec!r}")
        with place("when"):
            inputs = self._orders["input"]
            sides = [sides_of(self._domain, inputs, box) for box in spec.when]
            ball, order, measure = spec.ball, spec.order, spec.measure
            if measure:
                measure = _without_gaps(sides[0], measure)
            if order:
                _confirm_no_gap_in_order(sides, order)
            when = tuple(box for each in sides for box in boxes_of(each))
        if ball:
            with place("ball"):
                if any(side.categories or side.missing for side in self._domain.values()):
                    raise InputError("categories and missing values have no distance")
                around, ball = ball.fitted_to({**self._domain, **when[0]})
            when = tuple(boxes_of(sides_of(self._domain, inputs, around)))
        if order:
            self._ordered("output", [order.output])
            up, down = (self._ordered("input", way) for way in (order.increasing, order.decreasing))
            order = replace(order, increasing=up, decreasing=down)
        then = tuple(tuple(map(self._claim, clause)) for clause in spec.then)
        class_in = self._ordered("output", spec.class_in)
        if len(class_in) == len(self._orders["output"]):
            raise InputError("class_in lists every output, so it claims nothing")
        if measure:
            measure = replace(measure, histograms=self._histograms(measure.histograms, when[0]))
        return spec.but(
            when=when, ball=ball, then=then, class_in=class_in, order=order, measure=measure
        )

    def _ordered(self, what: str, names: Iterable[str]) -> tuple[str, ...]:
        try:
            return tuple(sorted(names, key=self._orders[what].__getitem__))
        except KeyError as missing:
            raise unknown(what, missing.args[0], self._orders[what]) from None

    def _claim(self, claim: Claim) -> Claim:
        names = self._ordered("output", claim.terms)
        return Claim({name: claim.terms[name] for name in names}, claim.op, claim.bound)

    def _histograms(self, given: Iterable[Histogram], box: Box) -> tuple[Histogram, ...]:
        with place("histogram"):
            fitted = [each.fitted_to({**self._domain, **box}) for each in given]
        as_names("histogram", [name for each in fitted for name in each.edges])
        return tuple(sorted(fitted, key=lambda each: self._orders["input"][next(iter(each.edges))]))
