"""The LP relaxation of a region, for HiGHS. It does not know of the sphere."""

import time

import highspy
import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Floats, Indices
from ouroboros.verify.binary.dual import RELAXATIONS, Multipliers
from ouroboros.verify.binary.region import Region, Sums

Status = highspy.HighsModelStatus


class Program:
    """Minimises the column `worst`, which is at least each margin of a clause."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self.highs.setOptionValue("output_flag", False)
        self.variables = [self.add_columns(width, -1, 1) for width in region.widths]
        self.sums: list[Indices] = []  # Scaled.
        self.worst = self.add_columns(1, -np.inf, np.inf)
        self.highs.changeColCost(self.worst[0], 1)
        self._neuron_rows: list[list[Indices]] = []
        self._claim_rows: Indices = np.zeros(0, np.int64)
        self._unit = 1.0
        for k, layer in enumerate(region.layers):
            sums, signs = (
                self.add_columns(len(layer.neurons), -np.inf, np.inf),
                self.variables[k + 1],
            )
            self.add_rows(0, 0, (self.variables[k], layer.scaled_slopes), (sums[:, None], -1))
            self.sums.append(sums)
            rows = []
            for turn, (above, below) in ((1, (0, 2)), (-1, (1, 3))):
                at_one, at_minus_one = turn * layer.scaled_ends[:, [above, below]].T
                terms = (
                    (sums[:, None], 2 * turn),
                    (signs[:, None], (at_minus_one - at_one)[:, None]),
                )
                rows.append(self.add_rows(at_one + at_minus_one, np.inf, *terms))
            self._neuron_rows.append(rows)

    def add_columns(self, count: int, low: float, high: float) -> Indices:
        first = self.highs.getNumCol()
        self.highs.addVars(count, np.full(count, float(low)), np.full(count, float(high)))
        return np.arange(first, first + count)

    def add_rows(
        self, low: ArrayLike, high: ArrayLike, *terms: tuple[Indices, ArrayLike]
    ) -> Indices:
        """Each term is columns and their factors, which broadcast to (rows, any number)."""
        pairs = [np.broadcast_arrays(columns, np.atleast_2d(factors)) for columns, factors in terms]
        columns, factors = (np.hstack(parts) for parts in zip(*pairs, strict=True))
        count, used, first = len(factors), factors != 0, self.highs.getNumRow()
        lows, highs = (np.full(count, end, np.float64) for end in (low, high))
        starts = np.cumsum(used.sum(axis=1)) - used.sum(axis=1)
        self.highs.addRows(
            count, lows, highs, int(used.sum()), starts, columns[used], factors[used]
        )
        return np.arange(first, first + count)

    def aim_at(self, margins: Sums) -> None:
        self.highs.deleteRows(len(self._claim_rows), self._claim_rows)
        self._unit = margins.unit
        worst = np.tile(self.worst, (len(margins.constant), 1)), 1
        slopes = self.variables[-1], -margins.slopes / self._unit
        self._claim_rows = self.add_rows(margins.constant / self._unit, np.inf, worst, slopes)

    def run(self, deadline: float) -> Status:
        left = max(deadline - time.monotonic(), 0)
        self.highs.setOptionValue("time_limit", self._seconds_used() + left)
        self.highs.run()
        return self.highs.getModelStatus()

    def _seconds_used(self) -> float:
        """The time limit of an LP counts the earlier runs too."""
        return float(self.highs.getRunTime())

    def multipliers(self, margins: Sums, deadline: float) -> Multipliers | None:
        self.aim_at(margins)
        if self.run(deadline) != Status.kOptimal:
            return None
        duals: Floats = np.maximum(self.highs.getSolution().row_dual, 0)
        neurons = [
            duals[np.transpose(rows)] @ RELAXATIONS["lp"] * (self._unit / layer.scale[:, None])
            for rows, layer in zip(self._neuron_rows, self.region.layers, strict=True)
        ]
        return Multipliers(duals[self._claim_rows], 0, neurons)
