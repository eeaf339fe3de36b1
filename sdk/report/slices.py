"""A network's answers along one input at a time, with a spec drawn on them."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork
from ouroboros.report.figures import BLUE, GREEN, RED, label, mark_values, picture
from ouroboros.report.markup import Markup, aside
from ouroboros.specs.claims import Claim, spell_sum
from ouroboros.specs.form import Spec
from ouroboros.specs.ranges import ends_of
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes as Inputs
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import ClaimTable, factors_of
from ouroboros.verify.outcome import Counterexample
from ouroboros.verify.runs import Runs

_CURVES, _POINTS, _MOST_PANELS = 10, 160, 4


def slices(
    network: AnyNetwork, specs: SpecSet, spec: Spec, witness: Counterexample | None
) -> list[Markup]:
    drawing = _Slices(network, specs, spec, witness)
    if spec.order:
        factors = factors_of(spec.order, specs.outputs)
        moves = list(spec.order.directions.items())[:_MOST_PANELS]
        panels = [partial(drawing.order, name, way, factors) for name, way in moves]
        note = ""
    else:
        panels = [partial(drawing.claims, axis) for axis in drawing.strongest_inputs()]
        note = "Red is what the claims rule out, within the spec's box. "
    note += "A curve stops where an assumption fails. " * bool(specs.assumed(spec))
    note += "The curves are samples, and not checked. Each holds the other inputs at one point"
    note += "; the red curve passes through a counterexample." if witness else "."
    return [picture(panels, "Slices of the model", "sample points"), aside(note)]


class _Slices:
    """Of several boxes, it shows the witness's, or the first."""

    def __init__(
        self,
        network: AnyNetwork,
        specs: SpecSet,
        spec: Spec,
        witness: Counterexample | None,
    ) -> None:
        self._network, self._specs, self._witness = network, specs, witness
        self._names, self._spec = list(specs.inputs), spec
        self._runs = Runs(specs, Spec().but(assume=spec.assume))
        self._keys = [*specs.outputs, *(name * specs.is_input(name) for name in specs.inputs)]
        self._whole = np.array([side.integer for side in specs.inputs.values()])
        self._domain, self._inputs = ends_of(specs.inputs), Inputs(specs, network.encoder)
        if spec.rows:
            ends = np.array([row.split(",")[: 2 * len(self._names)] for row in spec.rows], float)
            low, high = ends[:, 0::2], ends[:, 1::2]
        else:
            low, high = enclose(specs, spec.when if witness else spec.when[:1], outwards=False)
        box = 0
        if witness:
            point = self._inputs.placed(witness.inputs[0])
            box = int(((low <= point) & (point <= high)).all(1).argmax())
        self._low = low[box]  # A side is drawn without its missing value, unless that is all of it.
        self._high = np.maximum(np.minimum(high[box], self._inputs.last), self._low)
        self._clauses = specs.clauses(spec, box)
        shares = np.random.default_rng(0).random((_CURVES, len(low[0])))
        points = self._inputs.between(self._low, self._high, shares)
        points = self._runs.projected(points, self._low, self._high, room=0.02)
        if spec.ball:
            points = np.array([spec.ball.coordinates(specs.inputs)], float)
        self._bases = np.concatenate([points, witness.inputs[:1] if witness else points[:0]])
        self._bases = np.where(self._whole, self._bases.round(), self._bases)

    def _run(self, points: Floats) -> Floats:
        """The outputs, and then the inputs."""
        return np.hstack([self._network(self._inputs.given(points)), points])

    def _along(self, axis: int, low: float, high: float) -> tuple[Floats, Floats]:
        """The places, and outputs as (curves, places, outputs)."""
        places = np.linspace(low, high, _POINTS)
        places = np.r_[places, self._witness.inputs[:, axis] if self._witness else []]
        places = places[~np.isnan(places)]
        places = np.unique(places.round() if self._whole[axis] else places)
        rows = np.repeat(self._bases[:, None], len(places), axis=1)
        rows[:, :, axis] = places
        flat = rows.reshape(-1, rows.shape[2])
        if self._runs.assumed:  # Under an equality, the other inputs must follow.
            stays = (np.arange(len(self._names)) == axis) | (not self._runs.has_equalities)
            first, last = (np.where(stays, flat, end) for end in (self._low, self._high))
            flat = self._runs.projected(flat, first, last)
        outputs = np.where(self._runs.meets(flat[:, None])[:, None], self._run(flat), np.nan)
        return places, outputs.reshape(*rows.shape[:2], -1)

    def _curves(self, axes: Axes, axis: int, places: Floats, values: Floats) -> None:
        values = np.where(np.isfinite(values), values, np.nan)
        marker = "." if len(places) < 8 else ""
        axes.plot(places, values[:_CURVES].T, color=BLUE, lw=0.9, alpha=0.7, marker=marker)
        if self._witness:
            axes.plot(places, values[-1], color=RED, lw=1.5)
        mark_values(axes, self._names[axis], self._specs.inputs[self._names[axis]], places)

    def order(self, name: str, direction: int, factors: Floats, axes: Axes) -> None:
        axis = self._names.index(name)
        places, outputs = self._along(axis, self._low[axis], self._high[axis])
        self._curves(axes, axis, places, outputs[..., : len(factors)] @ factors)
        if self._witness:
            axes.plot(self._witness.inputs[:, axis], self._witness.outputs @ factors, "o", c=RED)
        axes.set_ylabel(label(self._spec.order.output if self._spec.order else ""))
        axes.set_title(f"must not {'fall ↗' if direction > 0 else 'rise ↘'}", color=GREEN, size=9)

    def strongest_inputs(self) -> list[int]:
        """The two along which the claims move most."""
        count = len(self._names)
        change = np.zeros(count)
        for base in self._bases[: 1 + 64 // count]:
            ends = (np.where(np.eye(count), end, base) for end in (self._low, self._high))
            low, high = (self._measured(self._run(end))[0] for end in ends)
            with np.errstate(all="ignore"):
                change += np.nan_to_num(np.abs(high - low))
        return list(np.lexsort((self._low == self._high, -change))[:2].tolist())

    def _measured(self, outputs: Floats) -> tuple[Floats, str, list[Claim]]:
        """One number for each row, its name, and the claims on it. Where the claims are on
        different sums, it is the margin by which they all hold."""
        claims, names = [clause[0] for clause in self._clauses], self._keys
        if all(len(each) == 1 and each[0].terms == claims[0].terms for each in self._clauses):
            columns = [names.index(name) for name in claims[0].terms]
            with np.errstate(all="ignore"):
                values = outputs[:, columns] @ np.array(list(claims[0].terms.values()), float)
            return values, spell_sum(claims[0].terms), claims
        table = ClaimTable([self._clauses], names)
        margins = table.margins(outputs, np.zeros(len(outputs), int))
        return margins, "margin of the claims", []

    def claims(self, axis: int, axes: Axes) -> None:
        low, high = self._low[axis], self._high[axis]
        beyond = (high - low) / 2 or np.inf
        places, outputs = self._along(
            axis, *np.clip([low - beyond, high + beyond], *self._domain[:, axis])
        )
        values, name, claims = self._measured(outputs.reshape(-1, outputs.shape[2]))
        self._curves(axes, axis, places, values.reshape(outputs.shape[:2]))
        if self._witness:
            found = self._measured(np.c_[self._witness.outputs, self._witness.inputs])[0]
            axes.plot(self._witness.inputs[:, axis], found, "o", c=RED)
        limits = [(float(claim.bound), claim.op[0] == "<") for claim in claims] or [(0, False)]
        for bound, _ in limits:
            axes.plot([low, high], [bound, bound], color=RED, lw=1.2, marker="|")
        axes.margins(y=0.15)
        view = axes.set_ylim(axes.get_ylim())
        for bound, is_upper in limits:
            axes.fill_between([low, high], bound, view[is_upper], color=RED, alpha=0.15, lw=0)
        axes.set_ylabel(label(name))
