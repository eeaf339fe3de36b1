"""Robustness instances for a plainly trained 784-256-256-10 classifier."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

from bench.common import shared, work
from ouroboros import load_network, save_network
from ouroboros.arrays import Floats

RADII = ("0.03", "0.05")
IMAGES = 50
_HELD_OUT = 1000


def robustness_instances() -> Iterator[tuple[str, Path, Path]]:
    """(radius, network, spec) for the first held-out images that the network gets right."""
    table = np.loadtxt(shared("data/mnist/mnist_5k.csv.gz"), delimiter=",")
    table = table[np.random.default_rng(0).permutation(len(table))]
    pixels, labels = np.round(table[:, :-1] / 255, 6), table[:, -1]
    onnx = work("mnist.onnx")
    if not onnx.exists():
        _train(pixels[_HELD_OUT:], labels[_HELD_OUT:], onnx)
    right = load_network(onnx)(pixels[:_HELD_OUT]).argmax(axis=1) == labels[:_HELD_OUT]
    print(f"mnist: held-out accuracy {right.mean():.3f}")
    for radius in RADII:
        for image in np.flatnonzero(right)[:IMAGES]:
            spec = work(f"mnist_{image}_{radius}.vnnlib")
            spec.write_text(_spec(pixels[image], int(labels[image]), Decimal(radius)))
            yield radius, onnx, spec


def _train(pixels: Floats, labels: Floats, path: Path) -> None:
    """Adam and cross-entropy, with nothing that favours robustness or stable neurons."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)]
    module = nn.Sequential(*layers)
    optimiser = torch.optim.Adam(module.parameters())
    inputs, targets = torch.tensor(pixels, dtype=torch.float32), torch.tensor(labels).long()
    for _ in range(20):
        for batch in torch.split(torch.randperm(len(inputs)), 64):
            optimiser.zero_grad()
            torch.autograd.backward(
                nn.functional.cross_entropy(module(inputs[batch]), targets[batch])
            )
            optimiser.step()
    save_network(load_network(module), path, "onnx")


def _spec(pixels: Floats, label: int, radius: Decimal) -> str:
    lines = [f"(declare-const X_{k} Real)" for k in range(784)]
    lines += [f"(declare-const Y_{k} Real)" for k in range(10)]
    for k, pixel in enumerate(Decimal(f"{value:.6f}") for value in pixels):
        lines.append(f"(assert (>= X_{k} {max(pixel - radius, Decimal(0)):f}))")
        lines.append(f"(assert (<= X_{k} {min(pixel + radius, Decimal(1)):f}))")
    others = " ".join(f"(and (>= Y_{k} Y_{label}))" for k in range(10) if k != label)
    return "\n".join([*lines, f"(assert (or {others}))", ""])
