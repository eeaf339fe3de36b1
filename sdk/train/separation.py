"""Trains networks to score one set of points above 0, and another below."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from ouroboros.arrays import Floats
from ouroboros.graph.network import Network
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.descent import Descent
from ouroboros.train.learner import Learner, take, torch_for
from ouroboros.train.trainer import plain_draft

_ROWS_OF_EACH = 384  # In a step.
_RATE = 5e-2
_ALL_WIDTHS = 48  # A narrow network's fit is a matter of luck, so several train side by side.


def separate(task: Task, above: Floats, below: Floats) -> list[Network]:
    """Of the task, the shape, the steps and the seed count.

    If a test passes the share a of one set and b of the other, a filter built on it saves bits in
    proportion to the divergence of a from b (Mitzenmacher, 2018). So after a logistic fit, which
    finds the rough shape, a smooth form of that divergence is the objective.
    """
    random, rows = np.random.default_rng(task.seed), Rows(below, np.zeros((len(below), 1)))
    width = max(*task.widths, 8)
    drafts = [plain_draft(task, rows, random) for _ in range(_ALL_WIDTHS // width or 1)]
    learners = [Learner(task, draft, "float32") for draft in drafts]
    own = [[part for layer in learner.parameters for part in layer] for learner in learners]
    stacked = [torch.stack(parts).detach().requires_grad_() for parts in zip(*own, strict=True)]
    points = learners[0].standardised(np.r_[above, below])
    descent = Descent(stacked, random)
    peak, counts = _RATE * (8 / width) ** 0.5, [[len(above)], [len(below)]]

    def take_step(loss: Callable[[Tensor], Tensor], count: int, rate: float) -> None:
        picks = random.integers(counts, size=(2, count))
        picks[1] += len(above)
        descent.step(loss(_scores(stacked, take(points, picks.ravel()))), rate)

    steps = task.first_steps
    with torch_for(task.widths):
        descent.run(partial(take_step, _logistic, _ROWS_OF_EACH), steps, peak)
        descent.done = 0
        descent.run(partial(take_step, _divergence, 3 * _ROWS_OF_EACH), steps // 3, peak / 4)
    for k, parts in enumerate(own):
        for part, trained in zip(parts, stacked, strict=True):
            part.data = trained[k].detach()
    return [each for learner in learners if isinstance(each := learner.network(), Network)]


def _scores(stacked: Sequence[Tensor], points: Tensor) -> Tensor:
    """(networks, the two sets, points)"""
    values = points.T.contiguous().expand(len(stacked[0]), -1, -1)
    for k in range(0, len(stacked), 2):
        values = torch.baddbmm(
            stacked[k + 1][..., None], stacked[k], values.relu() if k else values
        )
    return values.view(len(values), 2, -1)


def _logistic(scores: Tensor) -> Tensor:
    return (softplus(-scores[:, 0]) + softplus(scores[:, 1])).mean(dim=1).sum()


def _divergence(scores: Tensor) -> Tensor:
    passed = scores.sigmoid().mean(dim=2)
    above, below = (torch.stack([passed, 1 - passed], dim=2) + 1e-4).unbind(1)
    return -(above * (above / below).log()).sum()
