"""All trajectories from one box. State and control are polynomials in the same factors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.closed_loop import ClosedLoop, Margin
from ouroboros.graph.source import Source
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.specs.ranges import Box
from ouroboros.verify.loops.clauses import is_linear, shows
from ouroboros.verify.loops.evaluation import Evaluation
from ouroboros.verify.loops.flow import Flow, flow
from ouroboros.verify.loops.history import History
from ouroboros.verify.loops.influence import Influence
from ouroboros.verify.loops.intervals import Interval, as_interval
from ouroboros.verify.loops.series import Plant
from ouroboros.verify.polyzono.abstraction import Abstraction, Range
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope, together
from ouroboros.verify.replay import may_overflow

_SHORTEST = Fraction(1, 2**12)  # Of a step, as a share of the period.
_ACCURACY = 1e-5  # The remainder of a step, as a share of how far a state moves in a run.
_BURST = 4  # Times their scale. With many states so wide, and steps shrinking, it is given up.
_SLICES = 200  # Boxes for a plot.
# Halvings of a step, to show a margin. One that starts on its edge has little room at first.
_FINEST, _FINEST_EARLY, _FINEST_HASTY = 4, 12, 1
_HASTY_SHARE = 16  # Unless it is thorough, a goal gets this many times fewer generators.


class Open(Exception):
    """The enclosure does not show the goals."""


@dataclass(eq=False)
class Tube:
    """Boxes of states, each for the times from `start` to `end`."""

    start: list[float] = field(default_factory=list)
    end: list[float] = field(default_factory=list)
    low: list[Floats] = field(default_factory=list)
    high: list[Floats] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Setting:
    """`scale` is how far each state, and the time, moves in simulations. `check` may raise."""

    loop: ClosedLoop
    source: Source | None  # The controller's file, if the verdict is to be true of it.
    rounds: bool
    scale: Floats
    most: int
    check: Callable[[], None]
    thorough: bool = True  # Otherwise it gives up sooner on a margin that is only just open.


def _bounded(given: Zonotope) -> Zonotope:
    if not np.isfinite(given.size()).all():
        raise Open("a value has no bound: it may overflow, or leave a function's domain")
    return given


def _exactly(sides: Box, lows: Floats, highs: Floats) -> dict[str, Interval]:
    """What a part of a box stands for. The double nearest to an end of the whole stands for that
    end, and any other for its shortest decimal. So halves leave no gap, and stay inside."""
    found = {}
    for (name, side), low, high in zip(sides.items(), lows.tolist(), highs.tolist(), strict=True):
        least = next((end for end in (side.low, side.high) if float(end) == low), repr(low))
        most = next((end for end in (side.high, side.low) if float(end) == high), repr(high))
        found[name] = Fraction(least), Fraction(most)
    return found


class Enclosure:
    """`pushes` has the ends of the disturbances, each as (periods, disturbances)."""

    def __init__(
        self, setting: Setting, abstraction: Abstraction, box: Range, pushes: Range
    ) -> None:
        self._setting, self._loop, self._abstraction = setting, setting.loop, abstraction
        self._pushes, self._factors = pushes, Factors()
        self._state = Zonotope.between(*(np.append(end, 0) for end in box)).lifted(self._factors)
        self._plant = Plant(self._loop.rates)
        self._influence = Influence(self._state)
        self._step, self._longest = self._loop.period, Fraction(0)
        self._history = History(self._loop, _exactly(self._loop.initial, *box))
        self.time, self.tube = Fraction(0), Tube()
        self.doubted: tuple[Fraction, Fraction] | None = None  # When a margin was not shown.
        self.errors: list[float] = []  # What the abstraction lost in each period.
        self.sensed = np.zeros(len(self._loop.inputs))  # The middle of the latest centred inputs.

    def run(self, margins: Sequence[Margin]) -> None:
        """Raises Open unless all hold."""
        last = max(each.end for each in margins)
        while self.time < last or not self.time:
            end, held = self.time + self._loop.period, self.control()
            self._begin_period(held)
            while self.time < end and (self.time < last or not self.time):
                self._take_step(held, end, margins)

    def control(self) -> dict[str, Zonotope]:
        """All that is held in the period that starts now."""
        loop, most, period = self._loop, self._setting.most, int(self.time / self._loop.period)
        held = {
            name: Zonotope.between(*(end[period, [k]] for end in self._pushes)).lifted(
                self._factors
            )
            for k, name in enumerate(loop.disturbances)
        }
        now = dict(zip(loop.rates, self._state.apart(), strict=True))
        inputs = _bounded(together(list(map(Evaluation(held | now, most), loop.inputs))))
        self._confirm_served(*inputs.range())
        centred = inputs.scaled(1, -loop.network.centre.astype(np.float64))
        if self._setting.rounds:  # The conversion to float32, and then the subtraction.
            if not (inputs.size() + centred.size() < 2.0**127).all():
                raise Open("an input of the controller may overflow, or has no bound")
            centred = centred.widened(2**-23 * (inputs.size() + centred.size()) + 2**-120)
        self.sensed = centred.generators[0]
        centred = centred.lifted(self._factors)
        # The neurons' errors reach the plant only through the outputs, so one factor each will do.
        used = self._factors.used
        outputs = self._abstraction.image(centred, self._factors, {}).without_factors_after(used)
        self.errors.append(float(np.linalg.norm(outputs.rest)))
        outputs = self._tidied(outputs, None)
        self._influence.note_outputs(outputs)
        held |= zip(loop.outputs, outputs.apart(), strict=True)
        value = Evaluation(held | now, most)
        # A control must have a value even if it cancels wherever it is used.
        return held | {
            name: _bounded(value(each)).lifted(self._factors)
            for name, each in loop.controls.items()
        }

    def influences(self) -> Floats:
        """How much each initial range matters."""
        return self._influence.total(self._state)

    def _begin_period(self, held: Mapping[str, Zonotope]) -> None:
        loop, (floor, ceiling) = self._loop, self._abstraction.limits
        ranges = {name: np.ravel(value.range()) for name, value in held.items()}
        ranges |= {name: ranges[name].clip(floor, ceiling) for name in loop.outputs}
        pushes = [end[int(self.time / loop.period)] for end in self._pushes]

        def exactly() -> dict[str, Interval]:
            found = {name: as_interval(*ends.tolist()) for name, ends in ranges.items()}
            return found | _exactly(loop.disturbances, *pushes)

        self._history.begin_period(self._state.range(), exactly)

    def _confirm_served(self, lows: Floats, highs: Floats) -> None:
        """The network stands for its bundle or file only where that does not refuse, clamp or
        overflow."""
        source = self._setting.source
        sides = source.limits if source else self._loop.domain or ()
        for k, (side, low, high) in enumerate(zip(sides, lows, highs, strict=False)):
            if not (float_above(side.low) <= low and high <= float_below(side.high)):
                what = (
                    "the limits to which its file clamps it,"
                    if source
                    else "the controller's domain"
                )
                raise Open(f"input {k + 1} may leave {what} {side}")
        if source and may_overflow(source, lows, highs, self._setting.rounds):
            raise Open("the controller may overflow in a step that the import folded away")

    def _tidied(self, given: Zonotope, weights: Floats | None) -> Zonotope:
        return _bounded(given).reduced(self._setting.most, weights).lifted(self._factors)

    def _take_step(
        self, held: Mapping[str, Zonotope], end: Fraction, margins: Sequence[Margin]
    ) -> None:
        loop, scale = self._loop, self._setting.scale
        if (end - self.time) % (2 * self._step) == 0:
            self._step *= 2
        allowed = _ACCURACY * (scale + self._state.boxed().rest)
        while not (
            found := flow(self._plant, held, self._state, self._step, allowed, self._setting.most)
        ):
            self._setting.check()
            self._step /= 2
            if self._step < _SHORTEST * loop.period:
                raise Open(
                    "no step is short enough: the plant may be stiff, or leave a function's domain"
                )
        self._setting.check()
        slices = -(-self._step * _SLICES // (loop.period * loop.periods))
        for k in range(slices):
            low, high = found.box(Fraction(k, slices), Fraction(k + 1, slices))
            self.tube.start.append(float(self.time + self._step * k / slices))
            self.tube.end.append(float(self.time + self._step * (k + 1) / slices))
            self.tube.low.append(low[:-1])
            self.tube.high.append(high[:-1])
        self._confirm_step(found, held, margins)
        state = found.at(Fraction(1))
        radius = state.boxed().rest
        self._state = self._tidied(state, 1 / (radius + 1e-3 * scale))
        self.time += self._step
        self._longest = max(self._longest, self._step)
        if 4 * self._step <= self._longest and np.mean(radius > _BURST * scale) > 0.4:
            raise Open("the enclosure has grown far beyond the simulations")

    def _confirm_step(
        self, found: Flow, held: Mapping[str, Zonotope], margins: Sequence[Margin]
    ) -> None:
        """Cuts the step where a goal's window opens or closes, and takes the parts in order."""
        start, end = self.time, self.time + self._step
        due = [each for each in margins if each.within(start, end)]
        inside = (time for each in due for time in (each.start, each.end) if start < time < end)
        cuts = sorted({start, end, *inside})
        for first, last in [(start, start), *pairwise(cuts)]:
            if first < last:
                during = [each for each in due if each.start <= first and last <= each.end]
                self._confirm(found, held, during, (first, last), 0)
            if at := [each for each in due if each.start == each.end == last]:
                self._confirm(found, held, at, (last, last), 0)

    def _confirm(
        self,
        found: Flow,
        held: Mapping[str, Zonotope],
        margins: list[Margin],
        times: tuple[Fraction, Fraction],
        depth: int,
    ) -> None:
        """It adds those times to the history, in halves if a margin needs that."""
        first, last = ((time - self.time) / self._step for time in times)
        self._history.extend(times[1], *found.box(first, last))
        if not margins:
            return
        thorough, most = self._setting.thorough, self._setting.most
        state = found.between(first, last, self._factors)
        if not (thorough or all(is_linear(each.alternatives) for each in margins)):
            most //= _HASTY_SHARE
            state = state.reduced(most, 1 / state.boxed().rest)
        state = state.lifted(self._factors)
        now = dict(zip(self._loop.rates, state.apart(), strict=True))
        value = Evaluation({**held, **now}, most)
        left = []
        for each in margins:
            self._setting.check()
            cuts = thorough or len(each.alternatives) > 1
            if not shows(each.alternatives, value, self._history, cuts):
                left.append(each)
        if not left:
            return
        is_early = times[0] < 2 * (times[1] - times[0])
        finest = _FINEST_EARLY if is_early else _FINEST if thorough else _FINEST_HASTY
        if first == last or depth >= finest:
            self.doubted = times
            values = [value(each.value) for each in left[0].alternatives]
            self._influence.note_open_margin(together(values))
            raise Open(f"the enclosure does not show {left[0].label}")
        self._history.retract()
        middle = (times[0] + times[1]) / 2
        for part in ((times[0], middle), (middle, times[1])):
            self._confirm(found, held, left, part, depth + 1)
