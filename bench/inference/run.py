"""Latency, throughput and size, beside ONNX Runtime and torch. native/ has the timing in C++."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.common import native_program, report, work
from bench.inference.exported import EXPORTED_SHAPES, exported_rows
from bench.inference.graphs import graphs
from bench.inference.integer import integer_files
from bench.inference.python import Figures, time_in_python, torch_library
from ouroboros import (
    Layer,
    Model,
    Network,
    Reachability,
    SpecSet,
    _runtime,
    load_network,
    save_network,
)
from ouroboros.arrays import Float32s
from ouroboros.verify import verify

# Ours, then those of the paper's five applications (its Figure 7). The index has two stages.
SHAPES = [
    (9, 32, 32, 1),
    (1, 1000, 1),
    (1, 100, 1),
    (13, 300, 300, 4),
    (4, 500, 1),
    (9, 300, 300, 1),
    (2, 50, 50, 1),
]
IN_DETAIL = [(9, 32, 32, 1), (9, 300, 300, 1)]  # These also run on every kernel, and on threads.
ROWS = 65_536
THREADS, SHARED_BATCHES = 2, (256, 4096, 65_536)

Row = dict[str, object]


@dataclass(frozen=True)
class Workload:
    name: str
    multiply_adds: int  # For one row, without padding.
    network: Network
    model: Model
    rows: Float32s
    bundle: Path
    onnx: Path
    rows_file: Path


def run() -> None:
    programs = build_native()
    workloads = {widths: _workload(widths) for widths in SHAPES}
    detailed = [workloads[widths] for widths in IN_DETAIL]
    fastest, *slower = reversed(_runtime.available_kernels())
    tables = {
        "c": [row for each in workloads.values() for row in _from_c(programs, each, fastest)],
        "graphs": [row for each in _graphs() for row in _from_c(programs, each, fastest)],
        "kernels": [_kernel(programs, each, k) for each in detailed for k in (fastest, *slower)],
        "threads": [_threads(programs, each) for each in detailed],
        "integer": [row for on in (False, True) for row in _integer(programs, detailed[0], on)],
        "exported": [
            row
            for each in map(_workload, EXPORTED_SHAPES)
            for row in exported_rows(each.bundle, each.network, each.rows_file)
        ],
        "python": [row for each in workloads.values() for row in _from_python(each)],
        "size": [*map(_model_size, workloads.values()), _library_size(programs)],
    }
    for rows in tables.values():
        report("inference", rows)
    everything = [{"table": name} | row for name, rows in tables.items() for row in rows]
    report("inference", everything, show=False)


def build_native() -> Path:
    for program in ("inference", "threads", "integer", "ouroboros_shared"):
        folder = native_program(program).parent
    if len(_libraries(folder)) < 2:
        print(
            "inference: ONNX Runtime is timed from Python only. For its C++ API, set "
            "ONNXRUNTIME_ROOT to a folder with its headers and library, such as an environment "
            "with conda-forge's onnxruntime-cpp",
            file=sys.stderr,
        )
    return folder


def time_natively(*command: object) -> Figures:
    """Runs a program that prints with native/timing.h."""
    figures: Figures = json.loads(subprocess.check_output([str(word) for word in command]))
    return figures


def _workload(widths: tuple[int, ...]) -> Workload:
    """Random weights, so about half of the neurons are off, and different ones for each row."""
    random = np.random.default_rng(0)
    activations = ["relu"] * (len(widths) - 2) + ["linear"]
    network = Network(
        Layer(random.normal(size=(b, a)) * (2 / a) ** 0.5, random.normal(size=b) / 10, activation)
        for (a, b), activation in zip(pairwise(widths), activations, strict=True)
    )
    inputs = {f"x{k}": (-1, 1) for k in range(widths[0])}
    outputs = [f"y{k}" for k in range(widths[-1])]
    model = verify(network, SpecSet(inputs, outputs, [Reachability("y0 < 1e6")])).model
    assert model is not None
    name = "-".join(map(str, widths))
    bundle, onnx, rows_file = (work(f"{name}.{suffix}") for suffix in ("ouro", "onnx", "f32"))
    rows = random.uniform(-1, 1, (ROWS, widths[0])).astype(np.float32)
    model.save(bundle)
    save_network(model, onnx, "onnx")
    rows.tofile(rows_file)
    multiply_adds = sum(a * b for a, b in pairwise(widths))
    return Workload(name, multiply_adds, network, model, rows, bundle, onnx, rows_file)


def _graphs() -> Iterator[Workload]:
    for name, onnx, wide in graphs(4096):
        rows, outputs = wide.astype(np.float32), load_network(onnx).widths[-1]
        ends = zip(rows.min(axis=0).tolist(), rows.max(axis=0).tolist(), strict=True)
        inputs = {f"x{k}": side for k, side in enumerate(ends)}
        specs = SpecSet(inputs, [f"y{k}" for k in range(outputs)], [Reachability("y0 < 1e6")])
        result = verify(onnx, specs)
        assert result.model and isinstance(result.network, Network)
        result.model.save(bundle := work(f"{name}.ouro"))
        rows.tofile(rows_file := work(f"{name}.f32"))
        weights = sum(node.weight.size for node in result.network.nodes)
        yield Workload(name, weights, result.network, result.model, rows, bundle, onnx, rows_file)


_COLUMNS = {
    "p50, ns": ("call", "p50"),
    "p99, ns": ("call", "p99"),
    "Chained, ns": ("chained", "best"),
    "Batch, ns a row": ("batch", "best"),
}


def _times(figures: Figures, side: str) -> dict[str, float]:
    """Where a side was timed in several ways (SIDE-WAY), the fastest counts in each column."""
    times: dict[str, float] = {}
    for column, (measure, statistic) in _COLUMNS.items():
        for name, found in figures.items():
            if name.startswith(side) and name.endswith(measure):
                times[column] = min(found[statistic], times.get(column, np.inf))
    return times


def _cell(value: float, ours: float) -> str:
    """A peer's figure, and how many times ours it is."""
    return f"{_rounded(value)} ({_rounded(value / ours, 2)}\N{MULTIPLICATION SIGN})"


def _rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def _beside(workload: Workload, figures: Figures, us: str) -> Iterator[Row]:
    ours = _times(figures, "ours")
    rate = {"Million rows/s": 1000 / ours["Batch, ns a row"]}
    yield {
        "Network": workload.name,
        "Call": us,
        **{k: _rounded(t) for k, t in ours.items()},
        **rate,
    }
    for side, name in (("onnxruntime", "ONNX Runtime"), ("torch", "torch")):
        if theirs := _times(figures, side):
            cells = {column: _cell(theirs[column], ours[column]) for column in theirs}
            rate = {"Million rows/s": 1000 / theirs["Batch, ns a row"]}
            yield {"Network": workload.name, "Call": name, **cells, **rate}


def _one_thread(programs: Path, each: Workload, kernel: str) -> Figures:
    return time_natively(programs / "inference", each.bundle, each.onnx, each.rows_file, kernel)


def _from_c(programs: Path, workload: Workload, kernel: str) -> list[Row]:
    figures = _one_thread(programs, workload, kernel)
    ours, *peers = _beside(workload, figures, "C API")
    return [ours | {"Clock, ns": figures["clock"]["p50"]}, *peers]


def _from_python(workload: Workload) -> Iterator[Row]:
    figures = time_in_python(workload.model, workload.onnx, workload.rows)
    return _beside(workload, figures, "`predict`")


def _kernel(programs: Path, workload: Workload, kernel: str) -> Row:
    figures = _one_thread(programs, workload, kernel)
    ours, theirs = _times(figures, "ours"), _times(figures, "onnxruntime")
    row: Row = {"Network": workload.name, "Kernel": f"`{kernel}`"}
    for column in ("Chained, ns", "Batch, ns a row"):
        row[column] = _rounded(ours[column])
        if theirs:
            row[f"ONNX Runtime: {column.lower()}"] = _cell(theirs[column], ours[column])
    if "peak" in figures:
        peak = 1 / figures["peak"]["best"]
        row["Peak, FMA/ns"] = peak
        row["Batch, of peak"] = f"{workload.multiply_adds / ours['Batch, ns a row'] / peak:.0%}"
    return row


def _threads(programs: Path, workload: Workload) -> Row:
    files = workload.bundle, workload.rows_file
    figures = time_natively(programs / "threads", *files, THREADS, *SHARED_BATCHES)
    row: Row = {"Network": workload.name, "Threads": THREADS}
    for batch in SHARED_BATCHES:
        alone, shared = (figures[f"{side} {batch}"]["best"] for side in ("alone", "shared"))
        row[f"Speed-up, {batch:,} rows"] = alone / shared
    return row


def _integer(programs: Path, workload: Workload, every_neuron_on: bool) -> Iterator[Row]:
    files = integer_files(workload.network, workload.rows, every_neuron_on)
    figures = time_natively(programs / "integer", *files, workload.bundle, workload.rows_file)
    floats = _times(figures, "float32")
    for side in ("exported", "runtime"):
        cells = {column: _cell(t, floats[column]) for column, t in _times(figures, side).items()}
        yield {"Neurons on": "all" if every_neuron_on else "half", "Integer form": side, **cells}


def _model_size(workload: Workload) -> Row:
    """torch's figure is the tensors alone."""
    weights = sum(x.weight.nbytes + x.bias.nbytes for x in workload.network.layers)
    ours, onnx = (file.stat().st_size for file in (workload.bundle, workload.onnx))
    return _sizes(workload.name, ours, {"ONNX Runtime": onnx, "torch": weights})


def _library_size(programs: Path) -> Row:
    ours, *onnxruntime = _libraries(programs)
    peers = {"ONNX Runtime": _stripped_size(onnxruntime[0])} if onnxruntime else {}
    peers["torch"] = _stripped_size(torch_library())
    return _sizes("Shared library, stripped", _stripped_size(ours), peers)


def _sizes(name: str, ours: int, peers: dict[str, int]) -> Row:
    cells = {f"{peer}, kB": _cell(size / 1000, ours / 1000) for peer, size in peers.items()}
    return {"File": name, "Ours, kB": _rounded(ours / 1000), **cells}


def _libraries(programs: Path) -> list[Path]:
    return [Path(line) for line in (programs / "libraries.txt").read_text().splitlines()]


def _stripped_size(library: Path) -> int:
    copy = work("stripped.so")
    try:
        subprocess.run(["strip", "-o", copy, library], check=True)
        return copy.stat().st_size
    finally:
        copy.unlink(missing_ok=True)
