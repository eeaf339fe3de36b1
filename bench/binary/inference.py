"""Inference on bits, beside the runtime's own float32 kernels on the same weights."""

import json
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.common import native_program, work
from ouroboros import Layer, Network, Reachability, SpecSet, load, save_network
from ouroboros.verify import verify

# With 4 inputs, nearly all the work is in the binary layers.
_SHAPES = [(4, 100, 100, 10), (4, 500, 500, 10), (784, 100, 100, 10), (784, 500, 500, 10)]


def inference_rows() -> Iterator[dict[str, object]]:
    program = native_program("binary")
    for widths in _SHAPES:
        rows, source, library = work("binary.f32"), work("exported.c"), work("exported.so")
        np.random.default_rng(0).uniform(-1, 1, (512, widths[0])).astype(np.float32).tofile(rows)
        binary = _bundle(widths, "sign", 1)
        save_network(load(binary), source, "c")
        flags = ["-O3", "-march=native", "-fPIC", "-shared"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        peers = _bundle(widths, "clip", -1, 1), _bundle(widths, "relu")
        figures = json.loads(subprocess.check_output([program, binary, library, *peers, rows]))
        times = {name: each["p50"] for name, each in figures.items()}
        for call in ("row", "batch"):
            ours = times[f"binary {call}"]
            row: dict[str, object] = {"shape": "-".join(map(str, widths)), "call": call, "ns": ours}
            for name in ("dense", "relu", "exported"):
                if f"{name} {call}" in times:
                    row[f"{name}, times ours"] = times[f"{name} {call}"] / ours
            yield row


def _bundle(widths: tuple[int, ...], activation: str, *parameters: float) -> Path:
    random = np.random.default_rng(0)
    arrays = [(random.integers(-1, 2, (m, n)), random.normal(size=m)) for n, m in pairwise(widths)]
    layers = [Layer(weight, bias, activation, parameters) for weight, bias in arrays[:-1]]
    inputs, outputs = {f"x{k}": (-1, 1) for k in range(widths[0])}, list("abcdefghij")
    specs = SpecSet(inputs, outputs, [Reachability("a < 1e12")])
    model = verify(Network([*layers, Layer(*arrays[-1])]), specs).model
    assert model is not None
    model.save(work(f"{activation}.ouro"))
    return work(f"{activation}.ouro")
