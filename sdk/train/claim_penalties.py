"""Penalties for reachability and probability."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.specs.claims import Clause
from ouroboros.specs.names import SECOND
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
_NEVER, _FAR = 1e30, 1e6


class ReachabilityPenalty(Penalty):
    """One for all reachability specs with the same assumptions, however many. For each case, what a
    claim says of inputs goes into its bound."""

    def __init__(
        self, task: Task | OnlySpecs, units: Units, claims: Mapping[int, Sequence[Clause]]
    ) -> None:
        """`claims` are by the position of their spec."""
        super().__init__(task, units, list(claims))
        specs, count = task.specs, self.runs.count
        outputs = [name + mark for mark in ("", SECOND)[:count] for name in specs.outputs]
        self._names_inputs = any(specs.names_inputs(specs.at(k)) for k in claims)
        inputs = [key if specs.is_input(key) else "" for key in self.runs.keys] * self._names_inputs
        table = ClaimTable(list(claims.values()), [*outputs, *inputs])
        on_outputs, on_inputs = np.hsplit(table.coefficients, [len(outputs)])
        factors = on_outputs * np.tile(units.gain, count)
        length = np.where(factors.any(axis=1), np.linalg.norm(factors, axis=1), 1)
        bound = (table.bound - on_outputs @ np.tile(units.offset, count)) / length
        # Padded to (specs, clauses, alternatives) by repeating the last of each.
        claim = _padded(table.clause_start)[_padded(table.set_start)]
        self._factors, self._on_inputs = (
            (a / length[:, None])[claim] for a in (factors, on_inputs)
        )
        self._stated, self._strict = np.clip(bound[claim], -_NEVER, _NEVER), table.strict[claim]
        self._factor_tensor = units.tensor(self._factors)
        self.set_margin(_MARGIN, _SPARED)

    def set_margin(self, margin: float, spared: float) -> None:
        self._spared = spared
        # An output that is held between two ends may leave no room, or may always meet a claim.
        ends = np.tile((self.units.ends - self.units.offset) / self.units.gain, self.runs.count)
        terms = self._factors[..., None, :] * np.clip(ends, -_NEVER, _NEVER)
        least, most = terms.min(axis=-2).sum(axis=-1), terms.max(axis=-2).sum(axis=-1)
        varies = self._on_inputs.any(axis=-1)
        least, most = np.where(varies, -np.inf, least), np.where(varies, np.inf, most)
        margins = np.minimum(self._room(self._stated), np.maximum(most - self._stated, 0)) / 4
        bound = self._stated + np.minimum(margins, margin) * self._factors.any(axis=-1)
        self._bound = np.where(least >= self._stated - 1e-9, -_NEVER, bound)

    def _bound_at(self, bound: Floats, cases: Floats, which: Indices) -> Floats:
        """What no output can change is always met, or never."""
        own: Floats = bound[which]
        if self._names_inputs:
            values, rows = cases.reshape(len(cases), -1), self._on_inputs[which]
            own = own - np.einsum("bcai,bi->bca", rows, values)
            is_met = np.where(self._strict[which], own < -1e-12, own <= 1e-12)
            own = np.where(self._factors[which].any(axis=3), own, np.where(is_met, -_NEVER, _FAR))
            gaps = (cases > self.runs.axes.top).reshape(len(cases), 1, 1, -1)
            own = np.where((gaps & (rows != 0)).any(axis=3), -_NEVER, own)
        if self.runs.assumed:
            own = np.where(self.runs.meets(cases)[:, None, None], own, -_NEVER)
        return own

    def _room(self, bound: Floats) -> Floats:
        """The band between two opposite claims."""
        firsts, first_bound = self._factors[:, :, 0], bound[:, :, 0]
        on_inputs = self._on_inputs[:, :, 0]
        opposite = firsts @ firsts.transpose(0, 2, 1) < -0.999
        opposite &= np.isclose(on_inputs[:, :, None], -on_inputs[:, None]).all(axis=3)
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

    def _fails(self, outputs: Floats, cases: Floats, which: Indices) -> Flags:
        standard = ((outputs - self.units.offset) / self.units.gain).reshape(len(cases), -1)
        values = np.einsum("bcao,bo->bca", self._factors[which], standard)
        margins = values - self._bound_at(self._stated, cases, which)
        return np.asarray(~(margins.max(axis=2).min(axis=1) >= -1e-12))

    def _labels(self, outputs: Floats, cases: Floats, which: Indices) -> Floats:
        labels, rows = outputs.reshape(len(cases), -1).copy(), np.arange(len(which))
        factors, bound = self._factors[which], self._bound_at(self._bound, cases, which)
        for _ in range(4 * factors.shape[1]):  # Steps onto the nearest claim of the worst clause.
            margin = np.einsum("bcao,bo->bca", factors, labels) - bound
            clause = margin.max(axis=2).argmin(axis=1)
            claim = (rows, clause, margin[rows, clause].argmax(axis=1))
            labels -= np.minimum(margin[claim], 0)[:, None] * factors[claim]
        return labels.reshape(outputs.shape)

    def _margins(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        values = (take(self._factor_tensor, which) * outputs.flatten(1)[:, None, None]).sum(dim=3)
        return values - self.units.tensor(self._bound_at(self._bound, cases, which))

    def misses(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        return -self._margins(outputs, cases, which).amax(dim=2).amin(dim=1)

    def case_loss(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        return self._penalty(self._margins(outputs, cases, which))

    def _bound_loss(self, layers: Layers, middle: Tensor, radius: Tensor, picks: Indices) -> Tensor:
        """A leaf's middle stands for it, in the assumptions and in claims on inputs alone."""
        low, high, which = (self.state[key][picks] for key in ("low", "high", "box_which"))
        middles = ((low + high) / 2)[:, None]
        bound = self._bound_at(self._bound, middles, which)
        rows = take(self._factor_tensor, which).flatten(1, 2)
        along = self._along_features(low, high, which) if self._names_inputs else None
        least = least_values(layers, middle, radius, rows, along)
        return self._penalty(least.view(bound.shape) - self.units.tensor(bound))

    def _along_features(self, low: Floats, high: Floats, which: Indices) -> Tensor:
        """The slopes of the claims' terms on inputs, where each input is taken to be a straight
        function of its features across the leaf."""
        units = self.units
        moves = (units.standardised(high) - units.standardised(low)).cpu().double().numpy()
        owners = units.encoder.owners if units.encoder else np.arange(low.shape[1])
        squares = (moves**2 @ np.eye(low.shape[1])[owners])[:, owners]
        rates = (high - low)[:, owners] * moves / np.maximum(squares, 1e-8)
        rows = self._on_inputs[which] * self._factors[which].any(axis=3, keepdims=True)
        return units.tensor(rows[..., owners] * rates[:, None, None]).flatten(1, 2)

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
        points = self._sample(random, SAMPLES_PER_ROUND)
        return points[:, None], np.zeros(len(points), np.int64)

    def pool(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        """By the spec's distribution alone, and enough that some hundreds may fail."""
        count = int(np.clip(400 / max(self._allowed, 1e-9), 4 * SAMPLES_PER_ROUND, 2**16))
        return self._sample(random, count)[:, None], np.zeros(count, np.int64)

    def _sample(self, random: np.random.Generator, count: int) -> Floats:
        if not self.runs.assumed:
            return self._measure.sample(random, count)
        points = self._measure.sample(random, 8 * count)
        met = points[self.runs.meets(points[:, None])]
        return np.resize(met if len(met) else points, (count, points.shape[1]))

    def _fails(self, outputs: Floats, cases: Floats, which: Indices) -> Flags:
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
