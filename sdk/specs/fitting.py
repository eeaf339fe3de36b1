"""Confirms that a spec fits the inputs and outputs, and puts its parts in their canonical form."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from ouroboros.errors import InputError, place, unknown
from ouroboros.specs.assumptions import MAX_ASSUMPTIONS, can_be_met, tightened
from ouroboros.specs.claims import Claim, as_sum, as_typed, spell_sum
from ouroboros.specs.form import Order, Share, Spec, Steadiness
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.names import BARE_NAME, SECOND, as_names, shown
from ouroboros.specs.narrowing import boxes_of, sides_of
from ouroboros.specs.ranges import BOOLEAN, Box, Range

_MOST_TRIED = 64  # Of a spec's boxes, for one in which its assumptions can be met.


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


def _confirm_no_gap(sides: Iterable[dict[str, list[Range]]], spec: Spec) -> None:
    """Two runs lie in the same box."""
    moves = spec.moves
    for each in sides:
        for name in moves.keys() & each.keys():
            if sum(part.present or moves[name] == (None, None) for part in each[name]) > 1:
                does = "orders it" if spec.order else "moves it"
                raise InputError(f"{name}: the spec {does}, so it cannot skip a category")


class Fitter:
    def __init__(self, domain: Box, outputs: Sequence[str]) -> None:
        self._domain = domain
        self._orders = {
            "input": {name: k for k, name in enumerate(domain)},
            "output": {name: k for k, name in enumerate(outputs)},
        }
        self._of_domain: tuple[Claim, ...] = ()

    def fit_domain(self, assume: Sequence[Claim]) -> tuple[Claim, ...]:
        """Call it first."""
        self._of_domain = self._assumptions(assume, [{}], two_runs=False)
        return self._of_domain

    def fit(self, spec: Spec) -> Spec:
        if not isinstance(spec, Spec):
            kinds = "Reachability, Monotonicity, Sensitivity or Probability"
            raise InputError(f"expected {kinds}, not {spec!r}")
        with place("when"):
            inputs = self._orders["input"]
            sides = [sides_of(self._domain, inputs, box) for box in spec.when]
            ball, measure = spec.ball, spec.measure
            if measure:
                measure = _without_gaps(sides[0], measure)
            _confirm_no_gap(sides, spec)
            when = tuple(box for each in sides for box in boxes_of(each))
        if ball:
            with place("ball"):
                if any(side.categories or side.missing for side in self._domain.values()):
                    raise InputError("categories and missing values have no distance")
                around, ball = ball.fitted_to({**self._domain, **when[0]})
            when = tuple(boxes_of(sides_of(self._domain, inputs, around)))
        two_runs = spec.changes is not None
        then = tuple(tuple(self._claim(each, two_runs) for each in clause) for clause in spec.then)
        class_in = self._ordered("output", spec.class_in)
        if len(class_in) == len(self._orders["output"]):
            raise InputError("class_in lists every output, so it claims nothing")
        if measure:
            measure = replace(measure, histograms=self._histograms(measure.histograms, when[0]))
        assume = self._assumptions(spec.assume, when, two_runs)
        for a, b in pairwise((*self._of_domain, *assume) if measure else ()):
            if a.opposes(b) and not all(self._domain[name].integer for name in a.terms):
                raise InputError("a share cannot be taken of the inputs that meet an equality")
        return spec.but(
            when=when,
            ball=ball,
            then=then,
            class_in=class_in,
            assume=assume,
            order=spec.order and self._order(spec.order),
            steadiness=spec.steadiness and self._steadiness(spec.steadiness),
            measure=measure,
        )

    def _ordered(self, what: str, names: Iterable[str]) -> tuple[str, ...]:
        try:
            return tuple(sorted(names, key=self._orders[what].__getitem__))
        except KeyError as missing:
            raise unknown(what, missing.args[0], self._orders[what]) from None

    def _sum(self, output: str) -> tuple[str, dict[str, Decimal]]:
        """An output's own name is never read as an expression."""
        outputs = self._orders["output"]
        if output in outputs or re.fullmatch(BARE_NAME, output):
            return output, dict.fromkeys(self._ordered("output", [output]), Decimal(1))
        try:
            terms = as_sum(output)
        except InputError as error:
            if not {*output} & {*"+-*/("}:
                raise unknown("output", output, outputs) from None
            raise InputError(f"output: {error}") from None
        if not terms:
            raise InputError(f"output: {output!r} does not depend on any output")
        terms = {name: terms[name] for name in self._ordered("output", terms)}
        return name_of_sum(terms), terms

    def _order(self, order: Order) -> Order:
        output, terms = self._sum(order.output)
        up, down = (self._ordered("input", way) for way in (order.increasing, order.decreasing))
        return Order(output, up, down, order.tolerance, terms)

    def _steadiness(self, given: Steadiness) -> Steadiness:
        output, terms = self._sum(given.output)
        within = {name: given.within[name] for name in self._ordered("input", given.within)}
        for name, most in within.items():
            side = self._domain[name]
            if most is not None and side.categories:
                raise InputError(f'within: {name} has categories, so its distance must be "any"')
            if most is not None and (most < 1 if side.integer else not most):
                raise InputError(f"within: {name} cannot move by as little as {most}")
        return Steadiness(output, within, given.at_most, terms)

    def _claim(self, claim: Claim, two_runs: bool, is_assumed: bool = False) -> Claim:
        """An output hides an input of the same name, except in an assumption."""
        inputs, outputs = self._orders["input"], {} if is_assumed else self._orders["output"]

        def position(key: str) -> tuple[bool, bool, int]:
            name = key.removesuffix(SECOND) if two_runs else key
            if name in outputs:
                return name != key, False, outputs[name]
            if name in self._orders["output"] and name not in inputs:
                raise InputError(f"{shown(name)} is an output, and only inputs can be assumed")
            if name not in inputs:
                raise unknown("input" if is_assumed else "output or input", name, outputs | inputs)
            if self._domain[name].categories not in ((), BOOLEAN):
                raise InputError(f"{shown(name)} has categories, and no value: use `when` for it")
            return name != key, True, inputs[name]

        terms = {name: claim.terms[name] for name in sorted(claim.terms, key=position)}
        return Claim(terms, claim.op, claim.bound)

    def _assumptions(
        self, given: Sequence[Claim], when: Sequence[Box], two_runs: bool
    ) -> tuple[Claim, ...]:
        if not given and not (self._of_domain and all(when)):
            return ()
        with place("assume"):
            if len(given) > MAX_ASSUMPTIONS:
                raise InputError(f"there are more than the limit of {MAX_ASSUMPTIONS:,}")
            sides = _of_both_runs(self._domain)
            claims = tuple(tightened(self._claim(each, two_runs, True), sides) for each in given)
            boxes = (sides | _of_both_runs(box) for box in when)
            every = *self._of_domain, *claims
            if len(when) <= _MOST_TRIED and not any(can_be_met(every, box) for box in boxes):
                where = "the spec's box" if all(when) else "the domain"
                raise InputError(f"no input in {where} meets the assumptions, so it proves nothing")
        return claims

    def _histograms(self, given: Iterable[Histogram], box: Box) -> tuple[Histogram, ...]:
        with place("histogram"):
            fitted = [each.fitted_to({**self._domain, **box}) for each in given]
        as_names("histogram", [name for each in fitted for name in each.edges])
        return tuple(sorted(fitted, key=lambda each: self._orders["input"][next(iter(each.edges))]))


def _of_both_runs(box: Box) -> dict[str, Range]:
    return {name + mark: side for mark in ("", SECOND) for name, side in box.items()}


def name_of_sum(terms: Mapping[str, Decimal]) -> str:
    return next(iter(terms)) if list(terms.values()) == [1] else spell_sum(terms, as_typed)
