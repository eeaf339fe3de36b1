"""Sets that hold every run at some steps, each from the one before."""

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.verify.discrete.branching import prove_by_branching
from ouroboros.verify.discrete.sets import Frame, Grid, StateSet
from ouroboros.verify.discrete.stages import Link, Open, Stages, Work
from ouroboros.verify.discrete.sweep import Aim, Sweep
from ouroboros.verify.discrete.system import System

MOST_CELLS = 2**22
_FINE = 64  # The bounds on a box lose about this share of its width.
_BURST = 50  # Times the scale of a state.


class Tube:
    """`states` (steps, states, runs) are simulated. Each stage takes up to so many `steps`. With
    `cells` a set has about so many along each axis, and otherwise it is one box."""

    def __init__(
        self, stages: Stages, system: System, states: Floats, steps: int, cells: int, turns: bool
    ) -> None:
        self._stages, self._system, self._states = stages, system, states
        self._steps, self._cells, self._turns = steps, cells, turns

    def links(self, start: StateSet, until: int, ends: bool, work: Work) -> list[Link]:
        """Up to that step. If it `ends` there, the last has no set."""
        found, time = list[Link](), 0
        while time < until or (ends and not found):
            count = -(-(until - time) // self._steps)
            steps = -(-(until - time) // count) if count else 0
            try:
                if ends and time + steps == until:
                    stage = self._stages.stage(start, None, time, steps)
                    return [*found, Link(steps, None, prove_by_branching(stage, work))]
                found.append(self._link(start, time, steps, work, work.left / (count + 1)))
            except Open as failure:
                failure.suspects = None if time else failure.suspects  # Only that is a real start.
                raise
            start, time = found[-1].end or start, time + steps
        return found

    def _link(self, start: StateSet, time: int, steps: int, work: Work, share: float) -> Link:
        """It means to spend about that `share` of the work."""
        scale = self._system.scale[: self._system.count]
        cloud = np.nan_to_num(self._states[time + steps]).clip(-1e30, 1e30)
        widths = np.maximum(np.ptp(cloud, axis=1), 1e-4 * scale)
        frame = Frame.along(cloud, widths) if self._turns else Frame.plain(len(scale))
        stage = self._stages.stage(start, StateSet(frame, start.low, start.high), time, steps)
        work.spend(20 * len(stage.graph.nodes))
        spread = np.ptp(frame.axes @ cloud, axis=1)
        spread = np.maximum(spread, 0.05 * (np.abs(frame.axes) @ widths))
        sweep, blocks = Sweep(stage, self._system, work), start.blocks
        depth = int(np.log2(max(share / (2 * stage.cost_of_a_box * len(blocks.low)), 1)))
        aim = Aim(spread / (self._cells or _FINE), self._cells > 0, depth=depth)
        swept = sweep(blocks.low, blocks.high, aim)
        low, high = swept.low.min(axis=0), swept.high.max(axis=0)
        if (high - low > _BURST * (np.abs(frame.axes) @ scale)).any():
            raise Open("the bounds on the states grow far beyond the simulations")
        end = StateSet(frame, low, high)
        if self._cells:
            size = np.maximum(spread / self._cells, 2 * (high - low) / MOST_CELLS ** (1 / len(low)))
            (grid := Grid.over(low, high, size)).add(swept.low, swept.high)
            work.spend(grid.inside.size / 20)
            end = StateSet.of_cells(frame, grid)
        return Link(steps, end, swept.trees())
