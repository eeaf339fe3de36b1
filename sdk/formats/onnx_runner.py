"""Runs an ONNX file in ONNX Runtime, to check its import and to replay witnesses."""

import importlib
import os
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.formats.onnx_reader import Graph
from ouroboros.source import Source


def runnable(graph: Graph) -> Source:
    """It runs as it is written, and with the rewrites that are on by default. It does not run if
    ONNX Runtime is missing, or cannot load the model."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"

    @cache
    def session(level: str) -> Any:
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
        options.log_severity_level = 4
        content = graph.model.SerializeToString()
        return runtime.InferenceSession(
            content, options, ["CPUExecutionProvider"], enable_fallback=0
        )

    def run(level: str, rows: Floats) -> Floats:
        answers = []
        for row in rows:
            with np.errstate(over="ignore"):
                batch = np.tile(row, graph.rows).reshape(graph.input_shape).astype(graph.input_type)
            try:
                (outputs,) = session(level).run(None, {graph.input_name: batch})
            except Exception as error:  # Its errors share no other base class.
                raise InputError(f"ONNX Runtime cannot run it: {error}") from None
            answers.append(np.asarray(outputs, np.float64).reshape(graph.rows, -1)[0])
        return np.array(answers)

    try:
        session("ORT_DISABLE_ALL")
    except Exception:
        return replace(graph.source, runner="ONNX Runtime")
    runs = [partial(run, level) for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL")]
    return replace(graph.source, runner="ONNX Runtime", runs=runs)
