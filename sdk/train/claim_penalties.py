"""Penalties for reachability and probability."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.specs.claims import Clause
from ouroboros.task import Task
from ouroboros.train.learner import Layers, take
from ouroboros.train.penalty import SAMPLES_PER_ROUND, OnlySpecs, Penalty, shortfall
from ouroboros.train.relaxed import least_values
from ouroboros.train.units import Units
from ouroboros.verify.claims import ClaimTable
from ouroboros.verify.measure import Measure
from ouroboros.verify.outcome import Finding, Leaves

_MARGIN = 0.02  # To spare, in standardised outputs.
_SPARED = 0.2  # Of the inputs that a probability spec lets fail.
_NEVER = 1e30


class ReachabilityPenalty(Penalty):
    """One for all reachability specs, however many."""

    def __init__(
        self, task: Task | OnlySpecs, units: Units, claims: Mapping[int, Sequence[Clause]]
    ) -> None:
        """`claims` are by the position of their spec."""
        super().__init__(task, units, list(claims), points=1)
        table = self._table = ClaimTable(list(claims.values()), task.specs.outputs)
        factors = table.coefficients * units.gain
        length = np.linalg.norm(factors, axis=1)
        factors, bound = (
            factors / length[:, None],
            (table.bound - table.coefficients @ units.offset) / length,
        )
        # Padded to (specs, clauses, alternatives) by repeating the last of each.
        clause = _padded(table.set_start)
        claim = _padded(table.clause_start)[clause]
        self._factors, self._stated = factors[claim], np.clip(bound[claim], -_NEVER, _NEVER)
        self._factor_tensor = units.tensor(self._factors)
        self.set_margin(_MARGIN, _SPARED)

    def set_margin(self, margin: float, spared: float) -> None:
        self._spared = spared
        # An output that is held between two ends may leave no room, or may always meet a claim.
        ends = (self.units.ends - self.units.offset) / self.units.gain
        terms = self._factors[..., None, :] * np.clip(ends, -_NEVER, _NEVER)
        least, most = terms.min(axis=-2).sum(axis=-1), terms.max(axis=-2).sum(axis=-1)
        margins = np.minimum(self._room(self._stated), np.maximum(most - self._stated, 0)) / 4
        bound = self._stated + np.minimum(margins, margin)
        self._bound = np.where(least >= self._stated - 1e-9, -_NEVER, bound)
        self._bound_tensor = self.units.tensor(self._bound)

    def _room(self, bound: Floats) -> Floats:
        """The band between two opposite claims."""
        firsts, first_bound = self._factors[:, :, 0], bound[:, :, 0]
        opposite = firsts @ firsts.transpose(0, 2, 1) < -0.999
        band = np.where(opposite, -(first_bound[:, :, None] + first_bound[:, None]), np.inf)
        narrowest: Floats = np.where(band < 0, np.inf, band).min(axis=2, keepdims=True)
        return narrowest

    def _anywhere(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        which = random.integers(len(self.positions), size=SAMPLES_PER_ROUND)
        roots = self.root_start[which] + random.integers(self.root_count[which])
        low, high = self.root_low[roots], self.root_high[roots]
        # Extremes tend to lie on the faces of a box, so a share of the coordinates is put there.
        points = self.units.axes.between(low, high, random.uniform(-0.25, 1.25, low.shape))
        return self.inside(points, low, high)[:, None], which

    def _fails(self, outputs: Floats, which: Indices) -> Flags:
        return self._table.margins(outputs[:, 0], which) < 0

    def _labels(self, outputs: Floats, which: Indices) -> Floats:
        labels, rows = outputs[:, 0].copy(), np.arange(len(which))
        factors, bound = self._factors[which], self._bound[which]
        for _ in range(4 * factors.shape[1]):  # Steps onto the nearest claim of the worst clause.
            margin = np.einsum("bcao,bo->bca", factors, labels) - bound
            clause = margin.max(axis=2).argmin(axis=1)
            claim = (rows, clause, margin[rows, clause].argmax(axis=1))
            labels -= np.minimum(margin[claim], 0)[:, None] * factors[claim]
        return labels[:, None]

    def _margins(self, outputs: Tensor, which: Indices) -> Tensor:
        values = (take(self._factor_tensor, which) * outputs[:, None]).sum(dim=3)
        return values - take(self._bound_tensor, which)

    def misses(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        return -self._margins(outputs, which).amax(dim=2).amin(dim=1)

    def case_loss(self, outputs: Tensor, which: Indices) -> Tensor:
        return self._penalty(self._margins(outputs, which))

    def _bound_loss(self, layers: Layers, middle: Tensor, radius: Tensor, which: Indices) -> Tensor:
        bound = take(self._bound_tensor, which)
        least = least_values(layers, middle, radius, take(self._factor_tensor, which).flatten(1, 2))
        return self._penalty(least.view_as(bound) - bound)

    def _penalty(self, margins: Tensor) -> Tensor:
        return shortfall(margins.amax(dim=2)).sum(dim=1).mean()


class ProbabilityPenalty(ReachabilityPenalty):
    """Draws by the spec's distribution, and lets the worst part fail, as the spec allows."""

    def __init__(
        self, task: Task | OnlySpecs, units: Units, position: int, claims: Sequence[Clause]
    ) -> None:
        super().__init__(task, units, {position: claims})
        spec = task.specs.at(position)
        self._measure = Measure(task.specs, spec)
        self._allowed = 1 - float(spec.share)

    @property
    def excused(self) -> float:
        """The share of the cases that may fail."""
        return (1 - self._spared) * self._allowed

    def _anywhere(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        points = self._measure.sample(random, SAMPLES_PER_ROUND)
        return points[:, None], np.zeros(len(points), np.int64)

    def pool(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        """By the spec's distribution alone, and enough that some hundreds may fail."""
        count = int(np.clip(400 / max(self._allowed, 1e-9), 4 * SAMPLES_PER_ROUND, 2**16))
        return self._measure.sample(random, count)[:, None], np.zeros(count, np.int64)

    def _fails(self, outputs: Floats, which: Indices) -> Flags:
        return np.zeros(len(which), np.bool_)  # No single point rules out a share.

    def _chances(self, which: int, leaves: Leaves, finding: Finding) -> Floats:
        return leaves.share

    def _penalty(self, margins: Tensor) -> Tensor:
        each = shortfall(margins.amax(dim=2)).sum(dim=1)
        excused = int(self.excused * len(each))
        return torch.sort(each).values[: len(each) - excused].sum() / len(each)


def _padded(start: Indices) -> Indices:
    count = np.diff(start)
    padded: Indices = start[:-1, None] + np.minimum(np.arange(count.max()), count[:, None] - 1)
    return padded
