"""Adam, by torch's fused function. Its optimiser class takes seconds to import its compiler, and
then costs as much in each step as a small network does."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._weights = weights
        # For each weight: the mean gradient, the mean of its square, and the count of steps.
        self.state = [(torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())) for w in weights]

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
        means, squares, counts = ([self.state[k][n] for k in live] for n in range(3))
        with torch.no_grad():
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

    def restore(self, state: Sequence[Sequence[Tensor]]) -> None:
        for own, saved in zip(self.state, state, strict=True):
            for part, value in zip(own, saved, strict=True):
                part.copy_(value)
