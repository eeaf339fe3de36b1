"""Gradient steps, a round at a time, that meet the specs and keep the answers on some rows."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Floats
from ouroboros.graph.network import Network
from ouroboros.graph.tolerance import with_tolerances
from ouroboros.repair.adjustable import Adjustable, output_ends
from ouroboros.repair.closeness import Closeness
from ouroboros.repair.pressure import Pressure
from ouroboros.repair.rows import Reference, spread_inputs
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.chains import can_bound
from ouroboros.train.data import Rows
from ouroboros.train.descent import Descent
from ouroboros.train.draft import Scaling, spread
from ouroboros.train.learner import take, torch_for
from ouroboros.train.penalty import OnlySpecs
from ouroboros.train.signed import Signs
from ouroboros.train.steering import STEPS_BETWEEN_LOOKS, Steering, steerings_for
from ouroboros.train.trainer import penalties_for
from ouroboros.train.units import Units
from ouroboros.verify.outcome import Finding

_FIRST_STEPS, _LATER_STEPS, _STEPS_OF_A_FIT = 1000, 400, 1500
_STEPS_BETWEEN_LOOKS, _STEPS_BETWEEN_BOUNDS = 10, 2
_SMALL = 10_000  # Weights.
_ROWS_PER_STEP, _MEASURED_ROWS = 512, 8192
_MOST_VALUES = 2**25  # Of all nodes, on the rows that set the coordinates.
_SHARE_OF_CASES = 0.01  # Among the rows that set the coordinates.
# The length of a step, as a share of the distance that is left.
_STRIDE, _STRIDE_OF_A_FIT = 0.5, 0.05
_LONGEST_STEP = 0.5


def units_of(network: Network, specs: SpecSet, reference: Reference, answers: Floats) -> Units:
    """Outputs are standardised on the rows, and inputs on the domain."""
    units = Units(specs, Scaling(*np.array([[0.0], [1], [0], [1]])), network.encoder)
    seen = spread_inputs(specs, units.axes, np.random.default_rng(0), 2048)
    seen = network.encoder(seen) if network.encoder else seen
    offset = answers.mean(axis=0)
    # Rounding hides a change that is small beside the output itself.
    gain = np.maximum(spread(answers, np.maximum(np.abs(offset), 1)), 1e-3 * np.abs(offset))
    if reference.has_scores:
        gain = np.full_like(gain, np.sqrt(np.mean(gain**2)))
    centre = seen.mean(axis=0).astype(np.float32).astype(np.float64)
    scaling = Scaling(centre, spread(seen, np.ones(len(centre))), offset, gain)
    units = Units(specs, scaling, network.encoder, network.widths[1:-1])
    units.ends = output_ends(network)
    return units


class Mender:
    """Starts from `network`, and keeps the answers that `kept` gives. With `signs`, its weights
    make the monotonicity specs true."""

    def __init__(
        self,
        network: Network,
        kept: Network,
        specs: SpecSet,
        reference: Reference,
        pause: Callable[[], None],
        signs: Sequence[Signs] = (),
    ) -> None:
        """`pause` runs before each step, and may raise."""
        self._pause = pause
        self._random, self._reference, self._specs = np.random.default_rng(0), reference, specs
        answers = kept(reference.rows.inputs).astype(np.float64)
        units = self._units = units_of(network, specs, reference, answers)
        self._network = Adjustable(network, units, specs.ignored_inputs(), signs)
        self._inputs = units.standardised(units.axes.placed(reference.rows.inputs))
        self._closeness = Closeness(reference, units, answers)
        bounded = can_bound(self._network.nodes())
        claims = [specs.clauses(spec) for spec in specs.specs]
        penalties = penalties_for(
            OnlySpecs(with_tolerances(specs, network)), units, claims, by_signs=bool(signs)
        )
        self._pressures = [Pressure(each, self._random, bounded) for each in penalties]
        self._steerings = steerings_for(specs, units)
        with torch_for(units.hidden):
            self._measure()
        self._rounds, self._stride = 0, 0.0

    def _measure(self) -> None:
        """The specs' boxes count a little, so that a neuron that is on only there has a scale."""
        random, units = self._random, self._units
        count = int(np.clip(_MOST_VALUES // (sum(units.hidden) + 1), 1024, _MEASURED_ROWS))
        rows = take(self._inputs, self._reference.rows.draw(random, count))
        pools = [each.penalty.pool(random)[0][:1024, 0] for each in self._pressures]
        anywhere = units.axes.placed(spread_inputs(self._specs, units.axes, random, 1024))
        others = units.standardised(np.concatenate([*pools, anywhere]))
        parts = ((len(rows), 1 - _SHARE_OF_CASES), (len(others), _SHARE_OF_CASES))
        shares = torch.cat([torch.full((count,), share / count) for count, share in parts])
        self._network.measure(torch.cat([rows, others]), shares, random)

    def distance(self) -> float:
        """From the answers that it keeps."""
        picks = np.arange(min(len(self._inputs), _MEASURED_ROWS))
        with torch.no_grad():
            outputs = self._network.outputs(self._network.nodes(), take(self._inputs, picks))
            return float(self._closeness.loss(outputs, picks).sqrt())

    def network(self) -> Network:
        return self._network.network()

    @property
    def is_met(self) -> bool:
        """Whether every case that it knows meets the specs."""
        return all(each.is_met for each in self._pressures) and all(
            each.is_met for each in self._steerings
        )

    def _run(self, take_step: Callable[[Descent, float], None], steps: int, stride: float) -> None:
        """Adam moves every coordinate by about its rate, so a step is about `stride` long."""
        moves = self._network.moves
        descent = Descent(moves, self._random)
        peak = min(stride, _LONGEST_STEP) / sum(each.numel() for each in moves) ** 0.5

        def step(rate: float) -> None:
            self._pause()
            take_step(descent, rate)

        descent.run(step, steps, peak)

    def fit(self, targets: Rows | None = None) -> None:
        """With no regard for the specs: to the targets, or else to the answers that are kept. For
        targets, it ends with the weights that did best on a fifth of the rows, left out."""
        network, random, rows = self._network, self._random, self._reference.rows
        order = random.permutation(len(rows))
        held = order[: min(len(rows) // 5, _MEASURED_ROWS)]
        trained = order[len(held) :] if targets and len(held) >= 10 else order
        held = held if len(trained) < len(order) else order[:_MEASURED_ROWS]
        loss_on = self._closeness.from_targets(targets) if targets else self._closeness.loss
        odds = None if rows.weights is None else rows.weights[trained] / rows.weights[trained].sum()
        batches = random.choice(trained, (_STEPS_OF_A_FIT, _ROWS_PER_STEP), p=odds)

        def judged() -> tuple[float, list[Tensor]]:
            with torch.no_grad():
                loss = loss_on(network.outputs(network.nodes(), take(self._inputs, held)), held)
            return loss.item(), [each.detach().clone() for each in network.moves]

        def take_step(descent: Descent, rate: float) -> None:
            picks = batches[descent.done]
            loss = loss_on(network.outputs(network.nodes(), take(self._inputs, picks)), picks)
            descent.step(loss, rate, clipped=True)
            if (descent.done + 1) % _STEPS_BETWEEN_LOOKS == 0:
                best[0] = min(best[0], judged(), key=lambda each: each[0])

        with torch_for(self._units.hidden):
            best = [judged()]
            stride = _STRIDE_OF_A_FIT * max(best[0][0], 0) ** 0.5
            self._run(take_step, _STEPS_OF_A_FIT, stride)
        for move, saved in zip(network.moves, best[0][1], strict=True):
            move.detach().copy_(saved)

    def mend(self, findings: Sequence[Finding]) -> None:
        """One round, after a search that found this."""
        is_first, was_met = not self._rounds, self.is_met
        for each in self._pressures:
            each.absorb(findings, is_first)
        self._active = [each for each in self._pressures if each.is_active]
        for steering in self._steerings:
            steering.absorb(findings[steering.position], self.network(), self._random)
        self._steered = [each for each in self._steerings if each.is_active]
        if not (self._active or self._steered):
            return
        with torch_for(self._units.hidden):
            distances = [self._begin(each, is_first) for each in self._active]
            distance = max(
                [*distances, *(self._begin_steering(each, is_first) for each in self._steered)]
            )
            least = self._stride * (0.3 if was_met else 1)
            self._stride = min(max(_STRIDE * distance, least, 1e-7), _LONGEST_STEP)
            self._rounds += 1
            # On a small network, further steps cost little.
            size = sum(each.numel() for each in self._network.moves)
            more = min(max(_SMALL / size, 1), 1.5)
            self._steps = int((_FIRST_STEPS if is_first else _LATER_STEPS) * more)
            self._run(self._take_step, self._steps, self._stride)

    def _begin(self, pressure: Pressure, is_first: bool) -> float:
        """Returns about how far the weights must move for it."""
        network = self._network
        with torch.no_grad():
            nodes = network.nodes()

        def on_cases() -> tuple[float, float]:
            picks, points = pressure.draw()
            return self._way_to_zero(pressure.loss(picks, network.outputs(network.nodes(), points)))

        pressure.begin(network, nodes)
        loss, distance = on_cases()
        if is_first and distance:
            pressure.choose_margin(network, nodes, loss / distance)
            loss, distance = on_cases()
        pressure.start_weight(loss, distance)
        if pressure.tightens and pressure.penalty.has_boxes:
            layers = network.chain(network.nodes())
            losses = [pressure.penalty.box_loss(layers, self._random) for _ in range(4)]
            loss, to_zero = self._way_to_zero(torch.stack(losses).mean())
            if to_zero:
                moved = float(torch.cat([each.detach().flatten() for each in network.moves]).norm())
                allowed = pressure.start_bound_weight(loss / to_zero, moved)
                distance = max(distance, min(to_zero, allowed / 4))
        return distance

    def _begin_steering(self, steering: Steering, is_first: bool) -> float:
        outputs = self._network.outputs(self._network.nodes(), steering.points)
        loss, distance = self._way_to_zero(steering.loss(outputs))
        if is_first and loss > 0:
            steering.start_weight(distance**2 / loss)
        return distance

    def _way_to_zero(self, loss: Tensor) -> tuple[float, float]:
        """The loss, and the move that would bring it to 0 if it were linear."""
        slopes = torch.autograd.grad(loss, self._network.moves, materialize_grads=True)
        steepness = float(torch.cat([each.flatten() for each in slopes]).norm())
        if not (np.isfinite(steepness) and steepness > 0):
            return loss.item(), _LONGEST_STEP * (loss.item() > 0)
        return loss.item(), loss.item() / steepness

    def _take_step(self, descent: Descent, rate: float) -> None:
        network, pressures = self._network, self._active
        if descent.done % _STEPS_BETWEEN_LOOKS == _STEPS_BETWEEN_LOOKS - 1:
            with torch.no_grad():
                fixed = network.nodes()
            for each in pressures:
                each.look(network, fixed, is_late=descent.done > 0.55 * self._steps)
        nodes, picks = network.nodes(), self._reference.rows.draw(self._random, _ROWS_PER_STEP)
        drawn = [each.draw() for each in pressures]
        parts = [take(self._inputs, picks), *(points for _, points in drawn)]
        on_rows, *on_cases = torch.split(
            network.outputs(nodes, torch.cat(parts)), list(map(len, parts))
        )
        loss = self._closeness.loss(on_rows, picks)
        for each, (cases, _), outputs in zip(pressures, drawn, on_cases, strict=True):
            loss = loss + each.weight * each.loss(cases, outputs)
        for steering in self._steered:
            if (descent.done + 1) % STEPS_BETWEEN_LOOKS == 0:
                steering.look(self.network(), self._random)
            loss = loss + steering.weight * steering.loss(network.outputs(nodes, steering.points))
        on_bounds = [each for each in pressures if each.bound_weight and each.penalty.has_boxes]
        if on_bounds and descent.done % _STEPS_BETWEEN_BOUNDS == 0:
            layers = network.chain(nodes)
            for each in on_bounds:
                weight = _STEPS_BETWEEN_BOUNDS * each.bound_weight
                loss = loss + weight * each.penalty.box_loss(layers, self._random)
        # Scaled so that only a spike is clipped.
        descent.step(loss * (1e-3 / self._stride), rate, clipped=True)
