"""Runs an imported network beside its source. A check on the importers, and no part of a proof."""

import importlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ouroboros.arrays import Flags, Float32s, Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.network import SMOOTH, Network, activated, is_binary

if TYPE_CHECKING:
    from ouroboros.formats.onnx_reader import Graph

_SPREADS = (0.01, 0.3, 1.0, 30.0)
_ROWS_PER_SPREAD = 6


def _samples(network: Network) -> Float32s:
    # Multiples of an irrational number, squared: fixed, and cheaper than importing numpy.random.
    spreads = np.repeat(_SPREADS, _ROWS_PER_SPREAD)[:, None]
    counts = np.arange(1.0, len(spreads) * len(network.centre) + 1).reshape(len(spreads), -1)
    noise = 4 * (counts**2 * np.sqrt(0.5) % 1) - 2
    limit = np.finfo(np.float32).max
    return to_float32(np.clip(network.centre + spreads * noise, -limit, limit))


def _reach(network: Network, rows: Float32s) -> tuple[Floats, Floats]:
    """For each output, the size of the terms whose rounding reaches it, added up as independent
    errors. For each row, the largest sum of terms anywhere."""
    values = rows.astype(np.float64) - network.centre
    squares, largest = np.zeros_like(values), np.abs(rows).max(axis=1).astype(np.float64)
    for layer in network.layers:
        weight = layer.weight.astype(np.float64).T
        terms = (np.abs(values) + 1) @ np.abs(weight) + np.abs(layer.bias)
        squares = squares @ weight**2 + terms**2
        largest = np.maximum(largest, terms.max(axis=1))
        values = activated(layer, values @ weight + layer.bias)
        squares += layer.activation in SMOOTH  # They round too.
        squares *= layer.activation != "sign"
    return np.sqrt(squares), largest


def _clear_of_thresholds(network: Network, rows: Float32s, share: float) -> Flags:
    """Rows on which rounding does not decide a sign of the first layer."""
    values, layer = rows.astype(np.float64) - network.centre, network.layers[0]
    terms = (np.abs(values) + np.abs(network.centre)) @ np.abs(layer.weight.T) + np.abs(layer.bias)
    return np.asarray((np.abs(values @ layer.weight.T + layer.bias) >= share * terms).all(axis=1))


def compare(network: Network, source: Callable[[Float32s], Floats], name: str, half: bool) -> None:
    """`source` maps rows to rows. With `half`, it computes in a type of 16 bits."""
    share, limit = (2**-7, 2**15) if half else (2**-15, 2**127)
    rows = _samples(network)
    with np.errstate(all="ignore"):
        if half:
            rows = rows.astype(np.float16).astype(np.float32)
        reach, largest = _reach(network, rows)
        safe = largest < limit  # An overflow depends on the order of a sum.
        if is_binary(network):
            safe &= _clear_of_thresholds(network, rows, share / 32)
        if not safe.any():
            return
        ours, theirs = network(rows[safe]), source(rows[safe])
        if ours.shape != theirs.shape:
            raise InputError(f"the import has {ours.shape[1]} outputs, {name} {theirs.shape[1]}")
        wrong = ~(np.abs(ours - theirs) <= share * reach[safe] + np.finfo(np.float32).tiny)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"the import disagrees with {name}: on a sample input, output {column + 1} is "
            f"{ours[row, column]:.7g} and not {theirs[row, column]:.7g}"
        )


def compare_with_onnx_runtime(graph: "Graph") -> None:
    """Does nothing if ONNX Runtime is missing, or cannot load the model."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        runtime = importlib.import_module("onnxruntime")
    except ImportError:
        return
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = runtime.InferenceSession(
            graph.model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
        )
    except Exception:  # Its errors share no other base class.
        return

    def run(row: Float32s) -> Floats:
        batch = np.tile(row, graph.rows).reshape(graph.input_shape).astype(graph.input_type)
        try:
            (outputs,) = session.run(None, {graph.input_name: batch})
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot run it: {error}") from None
        return np.asarray(outputs, np.float64).reshape(graph.rows, -1)[0, :]

    half = graph.input_type == np.float16
    compare(graph.network, lambda rows: np.array([run(row) for row in rows]), "ONNX Runtime", half)
