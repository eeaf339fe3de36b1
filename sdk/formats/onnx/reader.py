"""Reads an ONNX graph. Its inputs and outputs are flattened, and joined in their order."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ouroboros.errors import InputError
from ouroboros.formats.chain import SeveralRows, stated_names
from ouroboros.formats.onnx.functions import inlined
from ouroboros.formats.onnx.schema import decode
from ouroboros.formats.onnx.tensors import (
    DOUBLE,
    FLOAT,
    FLOAT16,
    INT32,
    INT64,
    Message,
    element_type,
)
from ouroboros.formats.onnx.walk import Input, Walk
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.source import Source

_MAX_BATCH = 4096


@dataclass(frozen=True)
class Graph:
    """A network, and what it takes to run the model that it came from."""

    source: Source
    model: Message
    inputs: Sequence[Input]
    outputs: Sequence[str]  # The tensors that the network gives, which the model may not list.
    rows: int  # Of a batch of fixed size.
    content: bytes | None = None  # The file, if the model needs nothing else and is just as there.


def read_onnx(content: bytes, folder: Path, outputs: int = 0) -> Graph:
    """External data is looked for in `folder`. If the first output tensors hold that many
    `outputs`, and all of them do not, the others are left out."""
    model = decode(content)
    if not model.graph.output:
        raise InputError("it is not an ONNX file, or its graph has no output")
    is_whole = not (model.functions or _external_names(model.graph))
    graph = _with_outputs(inlined(model), folder, outputs)
    return replace(graph, content=content) if is_whole else graph


def _with_outputs(model: Message, folder: Path, outputs: int) -> Graph:
    names = [each.name for each in model.graph.output]
    for count in (len(names), *range(1, min(len(names), 16))) if outputs and len(names) > 1 else ():
        with suppress(InputError):
            if (graph := _read(model, folder, names[:count])).source.network.widths[-1] == outputs:
                return graph
    return _read(model, folder, names)


def _read(model: Message, folder: Path, wanted: Sequence[str]) -> Graph:
    inputs = _inputs(model.graph)

    def read(rows: int, may_be_a_batch: bool = False) -> Graph:
        source, outputs = Walk(model, folder, inputs, wanted, rows, may_be_a_batch).source()
        owners = [each for each in inputs for _ in range(math.prod(each.shape) // rows)]
        whole = [k for k, each in enumerate(owners) if each.element.kind == "i"]
        names = stated_names((entry.key, entry.value) for entry in model.metadata_props)
        if len(owners) == len(inputs) > 1:  # As scikit-learn writes the columns of a table.
            names.setdefault("inputs", [each.name for each in inputs])
        return Graph(replace(source, names=names, whole=whole), model, inputs, outputs, rows)

    # A fixed first dimension is a batch, if a matrix is applied to each row and nothing mixes them.
    (rows, *others) = {each.shape[0] if len(each.shape) > 1 else 1 for each in inputs}
    if others or not 1 < rows <= _MAX_BATCH:
        return read(1)
    if sum(math.prod(each.shape) for each in inputs) > MAX_WIDTH:
        return read(rows)
    with suppress(SeveralRows):
        return read(1, may_be_a_batch=True)
    with suppress(InputError):
        return read(rows)
    return read(1)


def external_files(content: bytes, folder: Path) -> list[Path]:
    """Those that hold a model's weights."""
    return [folder / name for name in _external_names(decode(content).graph)]


def _external_names(graph: Message) -> set[str]:
    tensors = [*graph.initializer, *(each.t for node in graph.node for each in node.attribute)]
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return {each.value for each in entries if each.key == "location"}


def _inputs(graph: Message) -> list[Input]:
    weights, found = {tensor.name for tensor in graph.initializer}, []
    for each in graph.input:
        name, declared = each.name, each.type.tensor_type
        if name in weights:
            continue
        if declared.elem_type not in (FLOAT, DOUBLE, FLOAT16, INT32, INT64):
            raise InputError(f"the input {name!r} must be a tensor of floats, int32 or int64")
        sizes = [dimension.dim_value for dimension in declared.shape.dim]
        if not declared.HasField("shape") or min(sizes[1:], default=1) < 1:
            raise InputError(
                f"the input {name!r} needs a fixed size in all dimensions but the first"
            )
        found.append(
            Input(name, tuple(max(size, 1) for size in sizes), element_type(declared.elem_type))
        )
    if not found or len({each.name for each in found}) < len(found):
        raise InputError("the graph must have an input that is not a stored weight, and none twice")
    return found
