"""Turns points and boxes of the user's inputs into the tensors that a torch network reads."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Flags, Floats
from ouroboros.graph.encoder import Encoder
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.draft import Scaling
from ouroboros.verify.axes import Axes


class Units:
    """All that a penalty needs to know of a network. `hidden` are the widths of its layers."""

    def __init__(
        self,
        specs: SpecSet,
        scaling: Scaling,
        encoder: Encoder | None = None,
        hidden: Sequence[int] = (),
        device: str = "cpu",
    ) -> None:
        self.scaling, self.encoder, self.hidden = scaling, encoder, hidden
        self.offset, self.gain = scaling.offset, scaling.gain
        self.device, self.axes = torch.device(device), Axes(specs, encoder)
        # The least and the most that each output can be, whatever the weights.
        self.ends = np.array([[-np.inf], [np.inf]]) * np.ones(len(specs.outputs))

    def tensor(self, values: Floats | Flags) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32, device=self.device)

    def standardised(self, points: Floats) -> Tensor:
        """The last axis is the inputs."""
        if self.encoder:
            rows = self.encoder(self.axes.given(points.reshape(-1, points.shape[-1])))
            points = rows.reshape(*points.shape[:-1], rows.shape[1])
        return self.tensor((points - self.scaling.centre) / self.scaling.scale)

    def boxes(self, low: Floats, high: Floats) -> tuple[Tensor, Tensor]:
        """Their middles and radii, standardised."""
        (low, high), scaling = self.axes.seen(low, high), self.scaling
        middle = ((low + high) / 2 - scaling.centre) / scaling.scale
        return self.tensor(middle), self.tensor((high - low) / 2 / scaling.scale)
