"""Training to a proof on the GPU, beside the same machine's CPU."""

from dataclasses import replace

import numpy as np
import torch

from bench.common import Skipped, report
from ouroboros import Monotonicity, SpecSet, Task
from ouroboros.train import train

WIDTHS = (32, 300, 1024)


def run() -> None:
    if not torch.cuda.is_available():
        raise Skipped("torch sees no GPU; on a machine with one, run `make gpu`")
    train(replace(_task(8, "cuda"), steps=10))  # Starting CUDA is not timed.
    rows: list[dict[str, object]] = []
    for width in WIDTHS:
        on_cpu, on_gpu = (train(_task(width, device), timeout=60) for device in ("cpu", "cuda"))
        row: dict[str, object] = {"network": f"4-{width}-{width}-1"}
        for name, result in (("CPU", on_cpu), ("GPU", on_gpu)):
            row[f"{name} verdict"] = result.verdict
            row[f"{name} s"] = result.progress.seconds
            row[f"{name} RMSE"] = result.progress.quality.get("rmse")
        rows.append(row)
    report("gpu_training", rows)


def _task(width: int, device: str) -> Task:
    inputs = np.random.default_rng(0).uniform(0, 1, (20_000, 4))
    target = np.sqrt(inputs[:, 0] * inputs[:, 1]) + inputs[:, 2] ** 2 - inputs[:, 3]
    rising = Monotonicity("y", increasing=["a", "b", "c"], decreasing="d", tolerance=0)
    specs = SpecSet(dict.fromkeys("abcd", (0, 1)), "y", [rising])
    return Task(
        specs,
        np.c_[inputs, target],
        "y",
        holdout=0.2,
        hidden=(width, width),
        weights="signed",
        plain=True,
        device=device,
    )
