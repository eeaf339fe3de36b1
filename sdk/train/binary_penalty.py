"""What a binary network learns from its specs: a loss on interval bounds over their regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ouroboros.arrays import Floats
from ouroboros.task import Task
from ouroboros.train.learner import Layers
from ouroboros.verify.claims import ClaimTable
from ouroboros.verify.outcome import Finding

_REGIONS_PER_STEP, _MOST_SPECS_PER_STEP = 64, 8
_FIRST_WEIGHT = 0.4  # Against the data's. It doubles each time that a spec is not proved.
_MARGIN = 0.02  # Of the range that a claim's terms can have.


def hard_sign(sums: Tensor) -> Tensor:
    """With the gradient of a clip to [-1, 1]."""
    clipped = sums.clamp(-1, 1)
    return (sums >= 0) * 2.0 - 1 + (clipped - clipped.detach())


def _far_sign(sums: Tensor) -> Tensor:
    """With a gradient that reaches the far ends of a wide range."""
    soft = sums / (1 + sums.abs())
    return (sums >= 0) * 2.0 - 1 + (soft - soft.detach())


class BinaryPenalty:
    """Each step takes regions from the latest search, shrunk at random towards a point inside, so
    that a network which is far from a proof still gets a useful gradient."""

    def __init__(self, task: Task, centre: Floats, scale: Floats) -> None:
        self._task, self._centre, self._scale = task, centre, scale
        self._specs = task.specs.reachability_only()
        self._claims = [
            ClaimTable([task.specs.clauses(spec)], task.specs.outputs) for spec in self._specs
        ]
        self.state: dict[str, NDArray[Any]] = {"weights": np.zeros(len(self._specs))}

    def absorb(self, findings: Sequence[Finding]) -> None:
        weights = self.state["weights"]
        for k, finding in enumerate(findings):
            if finding.verdict != "proved":
                weights[k] = min(max(2 * weights[k], _FIRST_WEIGHT), 1e3)
            if leaves := finding.leaves:
                chance = np.where(leaves.proved, 1 / (leaves.proved.sum() + 1), 2.0)
                chance[~leaves.proved] /= (~leaves.proved).sum()
                self.state |= {f"{k} low": leaves.low, f"{k} high": leaves.high}
                self.state[f"{k} chance"] = chance / chance.sum()

    def loss(self, layers: Layers, random: np.random.Generator) -> Tensor:
        weights = self.state["weights"]
        taught = [k for k in np.flatnonzero(weights) if f"{k} low" in self.state]
        picked = random.permutation(taught)[:_MOST_SPECS_PER_STEP]
        losses = [weights[k] * self._shortfall(int(k), layers, random) for k in picked]
        return sum(losses, layers[0][1].new_zeros(())) / max(len(picked), 1)

    def _shortfall(self, k: int, layers: Layers, random: np.random.Generator) -> Tensor:
        tensor = layers[0][1].new_tensor
        chance = self.state[f"{k} chance"]
        picks = random.choice(len(chance), _REGIONS_PER_STEP, p=chance)
        low, high = self.state[f"{k} low"][picks], self.state[f"{k} high"][picks]
        kept = np.minimum(random.uniform(0, 1.5, (len(picks), 1)), 1)
        ball = self._specs[k].ball
        anchor = np.array(ball.centre, float).clip(low, high) if ball else random.uniform(low, high)
        low, high = anchor + kept * (low - anchor), anchor + kept * (high - anchor)

        weight, bias = layers[0]
        middle = tensor(((low + high) / 2 - self._centre) / self._scale) @ weight.T + bias
        radius = tensor((high - low) / 2 / self._scale) @ weight.abs().T
        least, most = middle - radius, middle + radius
        if ball:
            middle = tensor((anchor - self._centre) / self._scale) @ weight.T + bias
            radius = tensor(kept * float(ball.radius)) * (weight / tensor(self._scale)).norm(dim=1)
            least, most = least.maximum(middle - radius), most.minimum(middle + radius)
        claims = self._claims[k]
        factors = tensor(claims.coefficients)
        last = factors @ layers[-1][0], factors @ layers[-1][1] - tensor(claims.bound)
        for weight, bias in [*layers[1:-1], last]:
            least, most = _far_sign(least - 0.01), _far_sign(most + 0.01)
            middle = (least + most) / 2 @ weight.T + bias
            radius = (most - least) / 2 @ weight.abs().T
            least, most = middle - radius, middle + radius
        margins = least / (last[0].detach().abs().sum(dim=1) + 1e-30)
        clauses = torch.split(margins, np.diff(claims.clause_start).tolist(), dim=1)
        return torch.stack([(_MARGIN - each.amax(dim=1)).relu().mean() for each in clauses]).sum()
