"""Runs an ONNX file in ONNX Runtime, to check its import and to replay witnesses."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Floats
from ouroboros.bundles.backends import prepare_backend
from ouroboros.errors import InputError
from ouroboros.formats.onnx.reader import Graph
from ouroboros.graph.source import Source


def runnable(graph: Graph) -> Source:
    """It runs as it is written, and with the rewrites that are on by default. It does not run if
    ONNX Runtime is missing, or cannot load the model."""
    library, output_name = (
        prepare_backend("onnxruntime-cpu", None),
        graph.model.graph.output[0].name,
    )

    @cache
    def session(rewrites: bool) -> _runtime.OnnxSession:
        return _runtime.OnnxSession(library, graph.model.SerializeToString(), rewrites)

    def run(rewrites: bool, rows: Floats) -> Floats:
        answers = []
        for row in rows:
            with np.errstate(over="ignore"):
                batch = np.tile(row, graph.rows).reshape(graph.input_shape).astype(graph.input_type)
            try:
                outputs = session(rewrites).run(graph.input_name, batch, output_name)
            except _runtime.Error as error:
                raise InputError(f"ONNX Runtime {error.args[1]}") from None
            answers.append(outputs.astype(np.float64).reshape(graph.rows, -1)[0])
        return np.array(answers)

    try:
        session(False)
    except _runtime.Error:
        return replace(graph.source, runner="ONNX Runtime")
    runs = [partial(run, rewrites) for rewrites in (False, True)]
    return replace(graph.source, runner="ONNX Runtime", runs=runs)
