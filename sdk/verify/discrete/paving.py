"""An invariant that is a union of boxes: the cells of a grid, added until no step leaves them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.specs.ranges import Box
from ouroboros.verify.discrete.sets import Blocks, Counts, Frame, Grid, StateSet
from ouroboros.verify.discrete.stages import Link, Open, Stages, Work
from ouroboros.verify.discrete.sweep import Aim, Sweep
from ouroboros.verify.discrete.system import System
from ouroboros.verify.discrete.tubes import MOST_CELLS

_ROOM = 0.75  # Around the simulated states, as a share of their width.
_FEW = 64  # New cells, which are not worth putting together.


def _aim(grid: Grid, insists: bool = False) -> Aim:
    counts = Counts(grid.inside)

    def accepts(low: Floats, high: Floats) -> Flags:
        first, past, within = grid.spans(low, high)
        return within & counts.are_full(first, past)

    unit = np.array([max(np.diff(each).min(), 1e-30) for each in grid.edges])
    return Aim(unit, True, accepts, insists)


class Paving:
    """From a set at step `time`, with so many `steps` in a stage."""

    def __init__(self, stages: Stages, system: System, start: StateSet, time: int, steps: int):
        self._stages, self._system, self._start = stages, system, start
        self._time, self._steps = time, steps

    def _sweeps(self, end: StateSet, work: Work) -> tuple[Sweep, Sweep]:
        """Into that set, and from it to itself."""
        into = self._stages.stage(self._start, end, self._time, self._steps)
        again = self._stages.stage(end, end, self._time + self._steps, self._steps)
        return Sweep(into, self._system, work), Sweep(again, self._system, work)

    def find(self, frame: Frame, cloud: Floats, cells: int, work: Work) -> list[Link]:
        """With about so many cells across the `cloud` of simulated states, (states, points)."""
        places = frame.axes @ cloud
        least = 1e-3 * np.abs(frame.axes) @ self._system.scale[: len(places)]
        spread = np.maximum(np.ptp(places, axis=1), least)
        low, high = places.min(axis=1) - _ROOM * spread, places.max(axis=1) + _ROOM * spread
        if frame.is_plain:
            low, high = np.clip([low, high], *self._stages.outer_limits)
        size = 1.4 * spread / cells
        if np.prod(1.4 * (high - low) / size + 1) > 2 * MOST_CELLS:
            raise Open("the plant has too many states for a grid")
        grid = Grid.over(low, high, size)
        grid.inside[tuple(grid.spans(places.T, places.T)[0].T)] = True
        into, again = self._sweeps(StateSet.of_cells(frame, grid), work)

        def add(low: Floats, high: Floats) -> None:
            work.spend(grid.inside.size / 100 + 2 * len(low))
            if not grid.add(low, high):
                raise Open("the bounds on the states grow far beyond the simulations")

        aim = _aim(grid)
        entry = into(self._start.blocks.low, self._start.blocks.high, aim)
        add(entry.low, entry.high)
        done = np.zeros_like(grid.inside)
        while True:
            new, done = grid.inside & ~done, grid.inside.copy()
            if 0 < np.count_nonzero(new) <= _FEW:
                first = np.argwhere(new)
                swept = again(*grid.boxes(first, first + 1), aim)
            else:  # With none, this goes over the whole set once more, for the certificate.
                work.spend(grid.inside.size / 20)
                blocks, aim = Blocks.of(grid, new if new.any() else done), _aim(grid)
                finer = aim if new.any() else replace(aim, unit=aim.unit / 2)
                swept = again(blocks.low, blocks.high, finer)
            if not (new.any() or len(swept.low)):
                end = StateSet.of_cells(frame, grid)
                return [
                    Link(self._steps, end, entry.trees()),
                    Link(self._steps, end, swept.trees(), True),
                ]
            add(swept.low, swept.high)

    def confirm(self, boxes: Sequence[Box], work: Work) -> list[Link]:
        """A user's union."""
        sides = [[box[name] for name in self._stages.loop.states] for box in boxes]
        low = np.array([[float_below(side.low) for side in box] for box in sides])
        high = np.array([[float_above(side.high) for side in box] for box in sides])
        high = np.where(low < high, high, np.nextafter(high + 1e-300, np.inf))
        edges = [np.unique(each) for each in np.r_[low, high].T]
        if np.prod([float(len(each)) for each in edges]) > MOST_CELLS:
            raise Open("its boxes have too many different ends")
        (grid := Grid(edges)).add(low, high)
        end = StateSet.of_cells(Frame.plain(len(edges)), grid)
        aim = replace(_aim(grid, insists=True), unit=np.maximum(end.high - end.low, 1e-30) / 16)
        into, again = self._sweeps(end, work)
        entry = into(self._start.blocks.low, self._start.blocks.high, aim).trees()
        kept = again(end.blocks.low, end.blocks.high, aim).trees()
        return [Link(self._steps, end, entry), Link(self._steps, end, kept, True)]
