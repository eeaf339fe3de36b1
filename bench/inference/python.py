"""Inference as a Python caller sees it: `Model.predict`, ONNX Runtime's wheel and torch."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import torch

from ouroboros import Model
from ouroboros.arrays import Float32s

# As native/timing.h prints them: "SIDE call" or "SIDE batch", then "best", "p50" or "p99", in ns.
Figures = dict[str, dict[str, float]]
Answer = Callable[[Any], Any]

CALLS, BATCH, BATCHES, SECONDS, MIN_ROUNDS = 1024, 1024, 4, 2.0, 5


def torch_library() -> Path:
    return max(Path(torch.__file__).parent.glob("lib/*torch_cpu*"), key=lambda p: p.stat().st_size)


def time_in_python(model: Model, onnx: Path, rows: Float32s) -> Figures:
    """Each side has one thread, and is given rows in its own type, sliced beforehand."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            sides: dict[str, tuple[Answer, Any]] = {
                "ours": (model.predict, rows),
                "onnxruntime": (_onnxruntime(onnx), rows),
                "torch": (_torch(model), torch.from_numpy(rows)),
            }
            wanted = model.predict(rows[:BATCH])
            for name, (answer, table) in sides.items():
                if not np.abs(np.asarray(answer(table[:BATCH])) - wanted).max() < 1e-3:
                    raise RuntimeError(f"{name} gives other answers")
            return _take_turns(sides)
    finally:
        torch.set_num_threads(threads)


def _onnxruntime(onnx: Path) -> Answer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
    return lambda rows: session.run(["output"], {"input": rows})[0]


def _torch(model: Model) -> Answer:
    """Bare operators, which cost less than the layers of an `nn.Sequential`."""
    *hidden, last = [
        (torch.tensor(layer.weight.T.copy()), torch.tensor(layer.bias))
        for layer in model.network.layers
    ]

    def answer(values: torch.Tensor) -> torch.Tensor:
        for weight, bias in hidden:
            values = torch.addmm(bias, values, weight).relu_()
        return torch.addmm(last[1], values, last[0])

    return answer


def _take_turns(sides: Mapping[str, tuple[Answer, Any]]) -> Figures:
    measures: dict[str, tuple[Answer, Sequence[Any]]] = {}
    for name, (answer, table) in sides.items():
        measures[f"{name} call"] = answer, [table[k : k + 1] for k in range(CALLS)]
        measures[f"{name} batch"] = answer, [table[k * BATCH :][:BATCH] for k in range(BATCHES)]
    samples: dict[str, list[float]] = {name: [] for name in measures}
    rounds, end = 0, time.perf_counter() + SECONDS
    while rounds <= MIN_ROUNDS or time.perf_counter() < end:
        for name, (answer, arguments) in measures.items():
            times = [_nanoseconds(answer, rows) / len(rows) for rows in arguments]
            if rounds > 0:  # The first only warms up.
                samples[name] += times
        rounds += 1
    shares = {"best": 0, "p50": 50, "p99": 99}
    return {
        name: {key: float(np.percentile(times, share)) for key, share in shares.items()}
        for name, times in samples.items()
    }


def _nanoseconds(answer: Answer, rows: Any) -> int:
    start = time.perf_counter_ns()
    answer(rows)
    return time.perf_counter_ns() - start
