"""All trajectories from one box. State and control are polynomials in the same factors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.closed_loop import ClosedLoop, Margin
from ouroboros.graph.source import Source
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.verify.loops.evaluation import Evaluation
from ouroboros.verify.loops.flow import Flow, flow
from ouroboros.verify.loops.series import Plant
from ouroboros.verify.polyzono.abstraction import Abstraction, Range
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope, together
from ouroboros.verify.replay import may_overflow

_SHORTEST = Fraction(1, 2**12)  # Of a step, as a share of the period.
_ACCURACY = 1e-5  # The remainder of a step, as a share of how far a state moves in a run.
_BURST = 4  # Times their scale. With many states so wide, and steps shrinking, it is given up.
_SLICES = 200  # Boxes for a plot.
_FINEST = 4  # Halvings of a step, to prove a margin.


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


def _shown(margin: Margin, value: Evaluation) -> bool:
    """An alternative that may have no value has no finite bound, and spoils the others."""
    lows = np.array([value(each.value).range()[0][0] for each in margin.alternatives])
    return bool(np.isfinite(lows).all() and lows.max() > 0)


def _bounded(given: Zonotope) -> Zonotope:
    if not np.isfinite(given.size()).all():
        raise Open("a value has no bound: it may overflow, or leave a function's domain")
    return given


class Enclosure:
    """`pushes` has the ends of the disturbances, each as (periods, disturbances)."""

    def __init__(
        self, setting: Setting, abstraction: Abstraction, box: Range, pushes: Range
    ) -> None:
        self._setting, self._loop, self._abstraction = setting, setting.loop, abstraction
        self._pushes, self._factors = pushes, Factors()
        self._state = Zonotope.between(*(np.append(end, 0) for end in box)).lifted(self._factors)
        self._plant = Plant(self._loop.rates)
        self._step, self._longest = self._loop.period, Fraction(0)
        self.time, self.tube = Fraction(0), Tube()
        # Of the latest control: the middle of the centred inputs, and what the abstraction lost.
        self.sensed, self.error = np.zeros(len(self._loop.inputs)), 0.0

    def run(self, margins: Sequence[Margin]) -> None:
        """Raises Open unless all stay above 0."""
        last = max(each.end for each in margins)
        while self.time < last or not self.time:
            end, held = self.time + self._loop.period, self.control()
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
        self.error, outputs = float(np.linalg.norm(outputs.rest)), self._tidied(outputs, None)
        held |= zip(loop.outputs, outputs.apart(), strict=True)
        value = Evaluation(held | now, most)
        # A control must have a value even if it cancels wherever it is used.
        return held | {
            name: _bounded(value(each)).lifted(self._factors)
            for name, each in loop.controls.items()
        }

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
        due: dict[tuple[Fraction, Fraction], list[Margin]] = {}
        for margin in margins:
            if times := margin.within(self.time, self.time + self._step):
                due.setdefault(times, []).append(margin)
        for times, those in due.items():
            first, last = ((time - self.time) / self._step for time in times)
            self._confirm(found, held, those, first, last, 0)
        state = found.at(Fraction(1))
        radius = state.boxed().rest
        self._state = self._tidied(state, 1 / (radius + 1e-3 * scale))
        self.time += self._step
        self._longest = max(self._longest, self._step)
        if 4 * self._step <= self._longest and np.mean(radius > _BURST * scale) > 0.4:
            raise Open("the enclosure has grown far beyond the simulations")

    def _confirm(
        self,
        found: Flow,
        held: Mapping[str, Zonotope],
        margins: list[Margin],
        first: Fraction,
        last: Fraction,
        depth: int,
    ) -> None:
        state = found.between(first, last, self._factors)
        now = dict(zip(self._loop.rates, state.apart(), strict=True))
        value = Evaluation({**held, **now}, self._setting.most)
        if not (left := [each for each in margins if not _shown(each, value)]):
            return
        if first == last or depth == _FINEST:
            raise Open(f"the enclosure does not show {left[0].label}")
        for part in ((first, (first + last) / 2), ((first + last) / 2, last)):
            self._confirm(found, held, left, *part, depth + 1)
