"""Torch modules that are graphs, read directly and through torch's ONNX exporters."""

import numpy as np
import pytest
import torch
from formats.test_import_graphs import confirm_bounds, weights
from torch import nn
from torch.nn import functional

from ouroboros import (
    InputError,
    Range,
    load_network,
)


class Module(nn.Module):
    def __init__(self, forward):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b, self.conv = (
            nn.Linear(12, 12),
            nn.Linear(6, 6),
            nn.Conv1d(2, 3, 2, padding="same", dilation=2),
        )
        self.image = nn.Sequential(
            nn.Unflatten(1, (1, 3, 4)),
            nn.Conv2d(1, 4, 2, padding=1),
            nn.GroupNorm(2, 4),
            nn.PReLU(4),
            nn.MaxPool2d(2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.curves = nn.Sequential(
            nn.LayerNorm(12),
            nn.GELU(),
            nn.SiLU(),
            nn.ELU(0.5),
            nn.Softplus(2),
            nn.RMSNorm(12),
            nn.Hardswish(),
            nn.LogSoftmax(1),
        )
        self.own = forward

    def forward(self, x):
        return self.own(self, x)


def in_place(m, x):
    h = m.a(x)
    h.relu_()
    return h + functional.silu(m.a(h), inplace=True)


MODULES = {
    "residual": lambda m, x: x + m.a(x).relu(),
    "halves": lambda m, x: torch.cat([m.b(x[:, :6]) * x[:, 6:].sigmoid(), x[:, 3:4]], dim=1),
    "chunks": lambda m, x: (
        torch.maximum(*[m.a(x).chunk(2, 1)[k] for k in (0, 1)]) / (1 + x.square().mean())
    ),
    "sets": lambda m, x: m.b(x.view(-1, 2, 6)).relu().max(dim=1).values.softmax(-1),
    "conv": lambda m, x: functional.avg_pool1d(
        functional.pad(m.conv(x.view(1, 2, 6)), (1, 0)), 2
    ).transpose(1, 2),
    "image": lambda m, x: m.image(x),
    "curves": lambda m, x: m.curves(m.a(x)),
    "heads": lambda m, x: (m.a(x).argmax(1), {"v": functional.normalize(x).sum(1)}),
    "in place": in_place,
}


@pytest.mark.parametrize("name", MODULES)
def test_torch_modules(name, tmp_path):
    module, rows = Module(MODULES[name]).eval(), weights(10, 12)
    with torch.no_grad():
        given = [module(torch.tensor(row[None])) for row in rows]
        if name == "heads":
            given = [
                torch.cat([module.a(torch.tensor(row)), y[1]["v"]])
                for row, y in zip(rows, given, strict=True)
            ]
    expected = np.array([each.numpy().ravel() for each in given])
    network = load_network(module, domain={f"x{k}": Range(-3, 3) for k in range(12)})
    assert network(rows) == pytest.approx(expected, abs=1e-4)
    confirm_bounds(module, rows, expected)
    torch.onnx.export(module, (torch.zeros(1, 12),), tmp_path / "m.onnx", verbose=False)
    assert load_network(tmp_path / "m.onnx")(rows) == pytest.approx(expected, abs=1e-4)


def test_a_change_in_place_through_a_view_is_refused():
    def changes(m, x):
        h = m.a(x)
        h[:, :3].relu_()
        return h

    with pytest.raises(InputError, match="through a view"):
        load_network(Module(changes), compare=False)
