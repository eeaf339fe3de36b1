"""Shows comparisons that have no room, such as x >= 0 from x = 0, which no enclosure with slack
can. It argues in exact arithmetic, from the start and from boxes that hold the run so far."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property

from ouroboros.arrays import Floats
from ouroboros.closed_loop import TIME, ClosedLoop
from ouroboros.errors import InputError
from ouroboros.specs.expressions import Comparison, Expression, total
from ouroboros.verify.loops.derivatives import multiplied_out, rate_of, substituted
from ouroboros.verify.loops.intervals import Interval, Intervals, as_interval, terms_of, without

_MOST_DERIVATIVES = 4
# An expression may have no value, or its derivative may have a constant or a depth out of range.
_FAILURES = (ArithmeticError, InputError, RecursionError)

Named = Callable[[], Mapping[str, Interval]]  # Fractions are slow, and so are made when needed.


@dataclass(eq=False)
class _Stretch:
    """The times from `start` to `end`, within one period."""

    start: Fraction
    end: Fraction
    states: Named
    held: Named  # One object for each period.
    holds: dict[Comparison, bool] = field(default_factory=dict)
    lowest_at_end: dict[Expression, Fraction] = field(default_factory=dict)

    @cached_property
    def value(self) -> Intervals:
        return Intervals({**self.states(), **self.held(), TIME: (self.start, self.end)})


def _meets(lowest: Fraction, comparison: Comparison) -> bool:
    return lowest > 0 if comparison.strict else lowest >= 0


class History:
    """Stretches of time with no gap between them. The first is the instant 0."""

    def __init__(self, loop: ClosedLoop, start: Mapping[str, Interval]) -> None:
        self._loop, self._start = loop, start
        self._stretches: list[_Stretch] = []
        self._held: Named = dict
        self._rate = cache(lambda value: rate_of(value, loop.rates))
        self._forms = cache(lambda value: list(dict.fromkeys([value, multiplied_out(value)])))
        self._edge_rates = cache(self._rates_on_edge)

    def begin_period(self, states: tuple[Floats, Floats], held: Named) -> None:
        """`states` is a box for now. `held` has ranges for the disturbances, outputs and controls.
        Those of the controls are narrowed here, so that a clipped one gets its very limits."""
        now = self._stretches[-1].end if self._stretches else Fraction(0)
        at_start = self._named(*states) if self._stretches else lambda: self._start

        @cache
        def narrowed() -> dict[str, Interval]:
            found = dict(held())
            value = Intervals({**at_start(), **found, TIME: (now, now)})
            for name, control in self._loop.controls.items():
                with suppress(*_FAILURES):
                    (low, high), (least, most) = found[name], value(control)
                    found[name] = max(low, least), min(high, most)
            return found

        self._held = narrowed
        self._stretches.append(_Stretch(now, now, at_start, narrowed))

    def extend(self, end: Fraction, low: Floats, high: Floats) -> None:
        """The box holds the states from the end of the latest stretch up to `end`."""
        states = self._named(low, high) if end else lambda: self._start
        self._stretches.append(_Stretch(self._stretches[-1].end, end, states, self._held))

    def retract(self) -> None:
        self._stretches.pop()

    def _named(self, low: Floats, high: Floats) -> Named:
        names = self._loop.initial
        return lambda: dict(zip(names, map(as_interval, low.tolist(), high.tolist()), strict=False))

    def has_value(self, expression: Expression) -> bool:
        """Throughout the latest stretch."""
        with suppress(*_FAILURES):
            return bool(self._stretches[-1].value(expression))
        return False

    def shows(self, comparison: Comparison) -> bool:
        """Throughout the latest stretch."""
        return self._holds(comparison, len(self._stretches) - 1, _MOST_DERIVATIVES)

    def _holds(self, comparison: Comparison, last: int, derivatives: int) -> bool:
        """Goes back to a stretch where it holds, through stretches in which it cannot cease to."""
        passed, holds = [], False
        with suppress(*_FAILURES):
            for k in range(last, -1, -1):
                stretch = self._stretches[k]
                if comparison in stretch.holds:
                    holds = stretch.holds[comparison]
                    break
                passed.append(stretch)
                holds = _meets(stretch.value(comparison.value)[0], comparison)
                if holds := holds or self._drifts_within(comparison, k):
                    break
                if not (k and self._persists(comparison.value, k, derivatives)):
                    break
        for stretch in passed:
            stretch.holds[comparison] = holds
        return holds

    def _persists(self, value: Expression, k: int, derivatives: int) -> bool:
        """Whether a value that is at least 0, or above it, just before this stretch stays so."""
        stretch = self._stretches[k]
        if stretch.held is not self._stretches[k - 1].held and not self._of_states(value):
            return False  # It may jump.
        if stretch.start == stretch.end:
            return True
        if not (derivatives and value.smooth):
            return False
        # All but the first rate on the edge are slow, and seldom help unless it starts there.
        starts_on_edge = not self._stretches[0].value(value)[0]
        rates = (
            self._edge_rates(value) if starts_on_edge or derivatives == _MOST_DERIVATIVES else []
        )
        if starts_on_edge:
            rates = [*rates, *self._forms(self._rate(value))]
        return any(self._holds(Comparison(each, False), k, derivatives - 1) for each in rates)

    def _rates_on_edge(self, value: Expression) -> list[Expression]:
        """If one of these is never negative, the value g keeps its sign, as it does if its rate g'
        is never negative.

        Let g be w x + r, for a state x that is not in r, and take g' with -r / w in place of x. The
        plant is smooth around each trajectory, so while g is near 0, that is within some L |g| of
        g'. Then g' >= -L |g|, and by Gronwall's inequality g can neither fall below 0, nor reach it
        from above."""
        terms = terms_of(value)
        for term, weight in terms.items():
            alone = not any(term.names & each.names for each in terms if each is not term)
            if term.kind == "name" and self._of_states(term) and alone:
                edge = total([(-1 / weight, without(value, term))])
                with suppress(InputError):
                    return self._forms(substituted(self._rate(value), min(term.names), edge))
        return []

    def _drifts_within(self, comparison: Comparison, last: int) -> bool:
        """For a value whose rate is of held names alone. Over a time h it changes by at least h
        times the least rate, and within a stretch that bound is lowest at one end."""
        value, stretches = comparison.value, self._stretches
        if not (last and value.smooth and self._of_states(value)):
            return False
        if not (rate := self._rate(value)).names.isdisjoint(self._loop.rates):
            return False
        first = last - 1
        while first and value not in stretches[first].lowest_at_end:
            first -= 1
        lowest = [stretches[first].lowest_at_end[value] if first else stretches[0].value(value)[0]]
        for each in stretches[first + 1 : last + 1]:
            lowest.append(lowest[-1] + (each.end - each.start) * each.value(rate)[0])
            each.lowest_at_end[value] = lowest[-1]
        return _meets(min(lowest[-2:]), comparison)

    def _of_states(self, value: Expression) -> bool:
        return value.names <= self._loop.rates.keys()
