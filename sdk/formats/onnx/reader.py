"""Reads an ONNX graph of dense steps, whose branches are added up, and refuses any other."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ouroboros.errors import InputError
from ouroboros.formats.chain import Chain, SeveralRows, stated_names, unsupported
from ouroboros.formats.onnx.constants import EVALUATORS, RESHAPES, Node
from ouroboros.formats.onnx.schema import decode
from ouroboros.formats.onnx.steps import (
    ATTRIBUTES,
    COMPARISONS,
    EITHER_SIDE,
    JOINS,
    STEPS,
    TRAINING,
)
from ouroboros.formats.onnx.tensors import (
    DOUBLE,
    FLOAT,
    FLOAT16,
    Message,
    Tensor,
    element_type,
    read_attribute,
    read_tensor,
)
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.source import Source

_MAX_NODES = 10_000
_MAX_BATCH = 4096
_MAX_CONSTANT_BYTES = 1 << 30
_STANDARD = ("", "ai.onnx")


@dataclass(frozen=True)
class _Flow:
    """A value that depends on the input."""

    shape: tuple[int, ...]
    element: np.dtype[Any]


@dataclass(frozen=True)
class Graph:
    """A network, and what it takes to run the model that it came from."""

    source: Source
    model: Message
    input_name: str
    input_shape: tuple[int, ...]
    input_type: np.dtype[Any]
    rows: int  # Of a batch of fixed size.


def read_onnx(content: bytes, folder: Path) -> Graph:
    """External data is looked for in `folder`."""
    model = decode(content)
    if not model.graph.output:
        raise InputError("it is not an ONNX file, or its graph has no output")
    if len(model.graph.node) > _MAX_NODES:
        raise InputError(f"the graph has more nodes than the limit of {_MAX_NODES}")
    name, source = _input(model.graph)

    def read(rows: int) -> Graph:
        found = replace(_Walk(model, folder, name, source, rows).source(), names=_names(model))
        return Graph(found, model, name, source.shape, source.element, rows)

    # A fixed first dimension is a batch, unless the whole tensor is the input of one network.
    if len(source.shape) < 2 or not 1 < source.shape[0] <= _MAX_BATCH:
        return read(rows=1)
    if math.prod(source.shape) <= MAX_WIDTH:
        with suppress(SeveralRows):
            return read(rows=1)
    return read(rows=source.shape[0])


def _names(model: Message) -> dict[str, list[str]]:
    return stated_names((entry.key, entry.value) for entry in model.metadata_props)


def external_files(content: bytes, folder: Path) -> list[Path]:
    """Those that hold a model's weights."""
    graph = decode(content).graph
    tensors = [*graph.initializer, *(each.t for node in graph.node for each in node.attribute)]
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return [folder / name for name in {each.value for each in entries if each.key == "location"}]


def _input(graph: Message) -> tuple[str, _Flow]:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    if len(inputs) != 1:
        names = ", ".join(repr(each.name) for each in inputs[:10])
        raise InputError(
            f"the graph must have one input that is not a stored weight, but has {len(inputs)}"
            + (f": {names}; export it with its weights, and one input tensor" if inputs else "")
        )
    name, declared = inputs[0].name, inputs[0].type.tensor_type
    if declared.elem_type not in (FLOAT, DOUBLE, FLOAT16):
        raise InputError(f"the input {name!r} must be a tensor of float32, float64 or float16")
    sizes = [dimension.dim_value for dimension in declared.shape.dim]
    if not declared.HasField("shape") or min(sizes[1:], default=1) < 1:
        raise InputError(f"the input {name!r} needs a fixed size in all dimensions but the first")
    return name, _Flow(tuple(max(size, 1) for size in sizes), element_type(declared.elem_type))


def _needed(graph: Message) -> list[tuple[int, Message]]:
    """The nodes that an output depends on, with their positions."""
    wanted, needed = {output.name for output in graph.output}, []
    for position, node in reversed(list(enumerate(graph.node))):
        if wanted.intersection(filter(None, node.output)):
            wanted.update(node.input)
            needed.append((position, node))
    return needed[::-1]


class _Walk:
    def __init__(self, model: Message, folder: Path, name: str, source: _Flow, rows: int) -> None:
        self._graph, self._folder = model.graph, folder
        versions = [each.version for each in model.opset_import if each.domain in _STANDARD]
        self._opset = min(versions, default=1)
        self._functions = {each.name for each in model.functions if each.domain in _STANDARD}
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}
        if len(self._stored) != len(model.graph.initializer):
            raise InputError("two of the graph's weights have the same name")
        self._values: dict[str, Tensor | _Flow] = {name: source}
        self._bytes = 0
        self._chains = {name: Chain(source.shape, [source.element.name], rows)}
        self._nodes = _needed(model.graph)
        self._readers = Counter(  # Of values, and not only of a shape or a type.
            name
            for _, node in self._nodes
            for name in node.input[: {"Shape": 0, "CastLike": 1}.get(node.op_type)]
        )

    def source(self) -> Source:
        for position, node in self._nodes:
            kind = node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"
            where = f"node {node.name!r}" if node.name else f"node {position + 1}"
            where += f" ({str(kind)[:100]})"
            try:
                with np.errstate(all="ignore"):  # The chain refuses what is not finite.
                    self._visit(node, kind)
            except InputError as error:
                raise type(error)(f"{where}: {error}") from None
            except (ValueError, TypeError, LookupError, OverflowError) as error:
                raise InputError(f"{where}: it is malformed: {error}") from None
        outputs = [output.name for output in self._graph.output]
        if len(outputs) != 1:
            names = ", ".join(map(repr, outputs[:10]))
            raise InputError(f"the graph must have one output, but has {len(outputs)}: {names}")
        if outputs[0] not in self._chains:
            raise InputError(f"the output {outputs[0]!r} is not computed from the input's values")
        return self._chains[outputs[0]].source()

    def _visit(self, node: Message, kind: str) -> None:
        if kind in self._functions or not (kind in STEPS or kind in EVALUATORS or kind == "Shape"):
            raise unsupported(kind)
        output, *more = node.output
        if any(more) and kind != "Dropout":
            raise InputError(TRAINING if kind == "BatchNormalization" else "it has several outputs")
        if output in self._values or output in self._stored:
            raise InputError(f"its output {output!r} is defined twice")
        attributes = {}
        for each in node.attribute:
            if each.name not in ATTRIBUTES.get(kind, ()):
                raise InputError(f"its attribute {each.name!r} is not supported")
            attributes[each.name] = read_attribute(each, self._folder)

        inputs = [self._value(name) if name else None for name in node.input]
        if kind == "Shape" and inputs[0] is not None:
            part = slice(attributes.get("start"), attributes.get("end"))
            return self._define(output, np.array(inputs[0].shape[part], np.int64))
        if kind == "CastLike" and isinstance(inputs[1], _Flow):
            inputs[1] = np.zeros((), inputs[1].element)
        flows = {k: each for k, each in enumerate(inputs) if isinstance(each, _Flow)}
        constants = [None if isinstance(each, _Flow) else each for each in inputs]
        if not flows:
            if kind not in EVALUATORS:
                raise InputError("it is supported only on values that come from the input")
            result = EVALUATORS[kind](Node(kind, constants, attributes, self._opset))
            return self._define(output, np.asarray(result))

        chain, *others = (self._chain_from(node.input[k]) for k in flows)
        if others:
            elements = {flow.element for flow in flows.values()}
            if (
                kind not in JOINS
                or len(inputs) != 2
                or len(elements) > 1
                or np.dtype(bool) in elements
            ):
                raise InputError("it joins branches, which only an Add or a Sub of two may do")
            chain.join(others[0], JOINS[kind])
            self._values[output], self._chains[output] = _Flow(chain.shape, *elements), chain
            return None
        if kind not in STEPS:
            raise InputError("it is supported only on constants and shapes")
        ((flowing, flow),) = flows.items()
        if flowing > (kind in EITHER_SIDE):
            raise InputError(f"its input {flowing + 1} must be a constant")
        is_truth = flow.element.kind == "b"
        if is_truth != (kind == "Where") and kind not in ("Cast", *RESHAPES):
            raise InputError("a comparison must go into a Where or a Cast, and a Where needs one")
        STEPS[kind](chain, Node(kind, constants, attributes, self._opset, flowing))
        element = element_type(attributes["to"]) if kind == "Cast" else flow.element
        if kind in COMPARISONS or kind == "Where":
            element = np.dtype(np.bool_) if kind in COMPARISONS else np.asarray(constants[1]).dtype
        self._values[output], self._chains[output] = _Flow(chain.shape, element), chain

    def _chain_from(self, name: str) -> Chain:
        return self._chains[name].branch() if self._readers[name] > 1 else self._chains[name]

    def _value(self, name: str) -> Tensor | _Flow:
        if name not in self._values:
            if name not in self._stored:
                raise InputError(f"its input {name!r} is not a weight or an earlier node's result")
            self._define(name, read_tensor(self._stored[name], self._folder))
        return self._values[name]

    def _define(self, name: str, constant: Tensor) -> None:
        self._bytes += constant.nbytes
        if self._bytes > _MAX_CONSTANT_BYTES:
            raise InputError(f"the constants exceed the limit of {_MAX_CONSTANT_BYTES >> 20} MiB")
        self._values[name] = constant
