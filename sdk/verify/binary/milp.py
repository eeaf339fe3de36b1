"""Decides a clause by mixed-integer programming. Its "infeasible" is HiGHS's word, and no proof.

HiGHS takes no quadratic constraint with integers, so a sphere is approached from outside: each
pattern of signs that only points beyond it have is cut off by a tangent plane.
"""

from collections.abc import Callable
from dataclasses import replace

import highspy
import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.verify.binary.dual import TURNS
from ouroboros.verify.binary.linear import Program, Status
from ouroboros.verify.binary.region import Region, Sums
from ouroboros.verify.outcome import Budget

_ROOM = 1e-5  # Of the unit of a margin or a sum: more than the solver's tolerances.
_MOST_MISSES = 16
_MOST_WHOLE = 2**16  # Larger whole inputs are taken as real ones, which tolerances cannot harm.


class Exact(Program):
    def __init__(self, given: Region, whole: Flags) -> None:
        # Signs that occur only on a thin set would be lost within the solver's tolerances.
        wider = (replace(a, ends=a.ends - _ROOM * np.outer(a.scale, TURNS)) for a in given.layers)
        region = replace(given, layers=tuple(wider))
        super().__init__(region)
        self.region = given  # For witnesses.
        self.highs.changeColBounds(self.worst[0], -np.inf, _ROOM)
        self.highs.setOptionValue("mip_max_improving_sols", 1)
        self._switches = []
        for layer, signs, sums in zip(region.layers, self.variables[1:], self.sums, strict=True):
            # Whether the sign is above -1, and whether it is 1.
            zero, above = layer.may_be_zero, self.add_columns(len(signs), 0, 1)
            one = above.copy()
            one[zero] = self.add_columns(int(zero.sum()), 0, 1)
            self._switches.append(np.union1d(above, one))
            self.add_rows(-1, -1, (signs[~zero, None], 1), (above[~zero, None], -2))
            signs, sums, above, one = (each[zero, None] for each in (signs, sums, above, one))
            ends = layer.scaled_ends[zero].T[:, :, None]
            self.add_rows(-1, -1, (signs, 1), (above, -1), (one, -1))
            self.add_rows(0, np.inf, (above, 1), (one, -1))
            self.add_rows(ends[2, :, 0], np.inf, (sums, 1), (above, ends[2] - ends[0]))
            self.add_rows(-np.inf, ends[3, :, 0], (sums, 1), (one, ends[3] - ends[1]))
        whole = whole & (region.radius > 0) & (np.abs(region.middle) + region.radius < _MOST_WHOLE)
        counts, middle = self.add_columns(int(whole.sum()), -np.inf, np.inf), region.middle[whole]
        scaled = self.variables[0][whole, None], -region.radius[whole, None]
        self.add_rows(middle, middle, (counts[:, None], 1), scaled)
        every = np.concatenate([*self._switches, counts])
        self._mixed = len(every) > 0
        kinds = np.full(len(every), highspy.HighsVarType.kInteger.value, np.uint8)
        self.highs.changeColsIntegrality(len(every), every, kinds)

    def _seconds_used(self) -> float:
        return 0.0 if self._mixed else super()._seconds_used()

    def holds(self, margins: Sums, breaks: Callable[[Floats], bool], budget: Budget) -> bool:
        """`breaks` confirms a witness, which ends the search."""
        self.aim_at(margins)
        misses = 0
        while not budget.spent(0) and misses < _MOST_MISSES:
            status = self.run(budget.deadline)
            if status == Status.kInfeasible:
                return not misses
            if not self.highs.getSolution().value_valid:
                return False
            solution = np.array(self.highs.getSolution().col_value)
            found, signs = solution[self.variables[0]], np.round(solution[self.variables[1]])
            inputs = (
                _nearest(self.region, signs)
                if self.region.sphere
                else _deepest(self.region, signs, budget)
            )
            if any(breaks(self.region.point(self.region.inside(each))) for each in (inputs, found)):
                return False
            if not (self._cut_off(inputs, found) or self._cut_off(found, found)):
                misses += 1  # Rounding decides whether this pattern occurs. Another may be plain.
                first = self._switches[0]
                on = np.round(solution[first])
                self.add_rows(1 - on.sum(), np.inf, (first, 1 - 2 * on))
        return False

    def _cut_off(self, towards: Floats, found: Floats) -> bool:
        """Adds the tangent plane in one direction, if that excludes what was `found`."""
        region = self.region
        if not (sphere := region.sphere):
            return False
        normal = region.point(towards) - sphere.centre
        normal /= (np.linalg.norm(normal) + 1e-200) * sphere.radius
        if not normal @ (region.point(found) - sphere.centre) > 1 + 10 * _ROOM:
            return False
        most = 1 + _ROOM - normal @ (region.middle - sphere.centre)
        self.add_rows(-np.inf, most, (self.variables[0], normal * region.radius))
        return True


def _deepest(region: Region, signs: Floats, budget: Budget) -> Floats:
    """Inputs that give the first layer these signs, as far from its thresholds as can be."""
    layer = region.layers[0]
    bare = replace(region, layers=())
    program, offsets = Program(bare), layer.sums.constant / layer.scale
    sides = np.concatenate([np.where(signs < 0, -1, 1), -np.ones(np.count_nonzero(signs == 0))])
    rows = np.concatenate([np.arange(len(signs)), np.flatnonzero(signs == 0)])
    program.aim_at(Sums(-sides[:, None] * layer.scaled_slopes[rows], -sides * offsets[rows]))
    if program.run(budget.deadline) != Status.kOptimal:
        return np.zeros(len(region.middle))
    return np.array(program.highs.getSolution().col_value)[program.variables[0]]


def _nearest(region: Region, signs: Floats) -> Floats:
    """About the inputs nearest to the sphere's centre that give the first layer these signs, by
    accelerated ascent on the dual."""
    assert region.sphere
    layer, centre = region.layers[0], region.centre
    slopes = signs[:, None] * layer.scaled_slopes
    needed = (2 * layer.ends[:, 3] - signs * layer.sums.constant) / layer.scale * (signs != 0)
    give = np.divide(1, region.radius**2, where=region.radius > 0, out=np.zeros_like(centre))
    rate = 1 / (np.abs(slopes * give @ slopes.T).sum(axis=1) + 1e-200)
    prices = previous = np.zeros(len(signs))
    for step in range(1000):
        ahead = prices + step / (step + 3) * (prices - previous)
        inputs: Floats = np.clip(centre + give * (ahead @ slopes), -1, 1)
        previous, prices = prices, np.maximum(ahead + rate * (needed - slopes @ inputs), 0)
    return inputs
