"""Runs an ONNX file in ONNX Runtime, to check its import and to replay witnesses."""

import math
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
    library, content = prepare_backend("onnxruntime-cpu", None), _content(graph)
    # The runs outlive the graph, whose decoded model is as large as the file.
    declared, wanted, rows = graph.inputs, graph.outputs, graph.rows
    ends = np.cumsum([math.prod(each.shape) // rows for each in declared])

    @cache
    def session(rewrites: bool) -> _runtime.OnnxSession:
        return _runtime.OnnxSession(library, content, rewrites)

    def run(rewrites: bool, given: Floats) -> Floats:
        answers = []
        for row in given:
            with np.errstate(over="ignore"):
                inputs = {
                    each.name: np.tile(part, rows).reshape(each.shape).astype(each.element)
                    for each, part in zip(declared, np.split(row, ends[:-1]), strict=True)
                }
            try:
                outputs = session(rewrites).run(inputs, wanted)
            except _runtime.Error as error:
                raise InputError(f"ONNX Runtime {error.args[1]}") from None
            answers.append(np.concatenate([each.reshape(rows, -1)[0] for each in outputs]))
        return np.array(answers, np.float64)

    try:
        session(False)
    except _runtime.Error:
        return replace(graph.source, runner="ONNX Runtime")
    runs = [partial(run, rewrites) for rewrites in (False, True)]
    return replace(graph.source, runner="ONNX Runtime", runs=runs)


def _content(graph: Graph) -> bytes:
    """A file that lists just the outputs of the network."""
    listed = graph.model.graph.output
    if [each.name for each in listed] != graph.outputs:  # The scores, in place of a label.
        del listed[:]
        for name in dict.fromkeys(graph.outputs):
            listed.add(name=name)
    elif graph.content is not None:
        return graph.content
    return bytes(graph.model.SerializeToString())
