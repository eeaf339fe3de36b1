"""Looks for inputs that break a clause, by descent on a network whose open signs are softened."""

from collections.abc import Iterator, Sequence

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.verify.binary.region import Region, Sums
from ouroboros.verify.outcome import Budget

_MOST_CLAUSES = 32


def suspects(
    region: Region, clauses: Sequence[Sums], effort: int, budget: Budget
) -> Iterator[Floats]:
    """Inputs that seem to break a clause. The time grows with the square of the `effort`."""
    clauses, steps = clauses[:_MOST_CLAUSES], 20 * effort
    random = np.random.default_rng(effort)
    owner = np.repeat(np.arange(len(clauses)), 2 * effort)
    of_clause = np.repeat(np.arange(len(clauses)), [len(each.constant) for each in clauses])
    slopes = np.vstack([each.slopes for each in clauses])
    constants = np.where(
        of_clause == owner[:, None], np.hstack([c.constant for c in clauses]), -np.inf
    )
    softness = np.exp(random.uniform(-1.5, 0.5, (len(owner), 1)))
    inputs = region.inside(random.uniform(-1, 1, (len(owner), len(region.middle))) * softness)
    velocity = np.zeros_like(inputs)
    for step in range(steps):
        if budget.spent(0):
            return
        signs, gains, left = inputs, [], 1 - step / steps
        for k, layer in enumerate(region.layers):
            sums = signs @ layer.sums.slopes.T + layer.sums.constant - layer.thresholds
            spread = layer.scale / 2 if k == 0 else np.sqrt(layer.scale)
            width = spread * softness * (0.1 + 0.4 * left)
            signs = np.where(sums < 0, -1.0, 1.0)
            gains.append((1 / (1 + (sums / width) ** 2) / width, signs))
        margins = signs @ slopes.T + constants
        if margins.max(axis=1).min() <= 0:
            yield region.point(inputs[margins.max(axis=1).argmin()])
        gradient = slopes[margins.argmax(axis=1)]
        for layer, (gain, signs) in zip(region.layers[::-1], gains[::-1], strict=True):
            # A sign that is already as wanted only has to stay so.
            gradient = gradient * gain * np.where(gradient * signs > 0, 1, 0.2) @ layer.sums.slopes
        velocity = 0.6 * velocity + gradient / (np.linalg.norm(gradient, axis=1)[:, None] + 1e-200)
        inputs = region.inside(inputs - (0.05 + 0.7 * left) * _steepest(region, inputs, velocity))


def _steepest(region: Region, inputs: Floats, gradient: Floats) -> Floats:
    """A step of about the region's radius."""
    if not region.sphere:
        return np.asarray(gradient / (np.abs(gradient).mean(axis=1)[:, None] + 1e-200))
    per_unit = np.divide(
        1, region.radius, where=region.radius > 0, out=np.zeros_like(region.radius)
    )
    step = gradient * per_unit * (np.abs(inputs - 1e-9 * np.sign(gradient)) < 1)
    lengths = np.linalg.norm(step, axis=1)[:, None] + 1e-200
    return np.asarray(step / lengths * region.sphere.radius * per_unit)
