"""The loop of gradient steps in torch. No choice in it depends on the clock, and it can stop and
go on later, so the same task gives the same weights however it was interrupted.

It is Adam, by torch's fused function. Its optimiser class takes seconds to import its compiler, and
then costs as much in each step as a small network does.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

ROWS_PER_STEP = 512


def steps_of_round(number: int, first: int) -> int:
    return max(first // 8, 120) if number else first


class Descent:
    def __init__(
        self, weights: Sequence[Tensor], random: np.random.Generator, decay: float = 0
    ) -> None:
        """In a step, a matrix loses the share `decay` times the rate."""
        self._weights, self._random, self._decay = weights, random, decay
        self.done = 0  # Steps of the present run.
        # For each weight: the mean gradient, the mean of its square, and the count of steps.
        self._moments = [
            (torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())) for w in weights
        ]

    def run(
        self,
        take_step: Callable[[float], None],
        steps: int,
        peak: float,
        stop: Callable[[], str] = str,
    ) -> bool:
        """The rate warms up to its `peak`, and then cools to 0. False if it was told to `stop`."""
        while self.done < steps:
            if stop():
                return False
            along = (self.done + 0.5) / steps
            take_step(peak * min(along * 20, (1 + math.cos(math.pi * along)) / 2))
            self.done += 1
        return True

    def step(self, loss: Tensor, rate: float, clipped: bool = False) -> None:
        """If `clipped`, a gradient is shortened to length 1, and one that is not finite ignored."""
        live = [k for k, weight in enumerate(self._weights) if weight.requires_grad]
        weights = [self._weights[k] for k in live]
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, weights)]
        length = None
        if clipped:
            length = torch.cat([each.view(-1) for each in gradients]).norm().clamp(min=1)
            if not length.isfinite():
                return
        means, squares, counts = ([self._moments[k][n] for k in live] for n in range(3))
        with torch.no_grad():
            for matrix in (each for each in weights if self._decay and each.ndim > 1):
                matrix.mul_(max(1 - rate * self._decay, 0))
            adam(
                weights,
                gradients,
                means,
                squares,
                [],
                counts,
                fused=True,
                grad_scale=length,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    def state(self) -> dict[str, Any]:
        weights = [weight.detach().cpu().numpy() for weight in self._weights]
        moments = [[part.cpu().numpy() for part in each] for each in self._moments]
        return {
            "random": self._random.bit_generator.state,
            "weights": weights,
            "optimiser": moments,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._random.bit_generator.state = state["random"]
        for weight, saved in zip(self._weights, state["weights"], strict=True):
            weight.detach().copy_(torch.tensor(saved))
        for own, saved in zip(self._moments, state["optimiser"], strict=True):
            for part, value in zip(own, saved, strict=True):
                part.copy_(torch.tensor(value))
