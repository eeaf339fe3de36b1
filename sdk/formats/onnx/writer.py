"""Writes a network as an ONNX model.

It has IR version 8 and opset 17. Importing that of a chain with no GELU gives the same bits. A bias
between two signs becomes a multiple of 1/2 with the same effect, so that no order of summation can
round it away.
"""

import json
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Indices
from ouroboros.errors import InputError
from ouroboros.formats.onnx.schema import ModelProto
from ouroboros.formats.onnx.tensors import FLOAT, INT64, Message, element_type
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network
from ouroboros.graph.sparse import Max, Pair, Sparse

# ONNX Runtime refuses the newest of each.
IR_VERSION, OPSET = 8, 17
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE = 1, 2


def write_onnx(network: Network, names: Mapping[str, Sequence[str]], warning: str = "") -> bytes:
    """Each list of `names` becomes an entry of the metadata, in JSON."""
    model = ModelProto(ir_version=IR_VERSION, producer_name="ouroboros")
    if warning:
        model.metadata_props.add(key="warning", value=warning)
    model.opset_import.add(domain="", version=OPSET)
    for key, listed in names.items():
        model.metadata_props.add(key=key, value=json.dumps(list(listed), ensure_ascii=False))
    graph = model.graph
    graph.name = "network"
    _declare(graph.input, "input", network.widths[0])
    _declare(graph.output, "output", network.widths[-1])

    firsts, tensors = np.cumsum(network.widths), ["input"]  # For the input and each node.

    def add(kind: str, name: str, *inputs: str, **constants: ArrayLike) -> Message:
        node = graph.node.add(op_type=kind, name=name, input=inputs, output=[name])
        for role, values in constants.items():
            code = INT64 if role in ("picks", "axes") else FLOAT
            array = np.asarray(values, element_type(code))
            graph.initializer.add(
                name=f"{name}.{role}", data_type=code, dims=array.shape, raw_data=array.tobytes()
            )
            node.input.append(f"{name}.{role}")
        return node

    def with_whole(node: Message, attribute: str, value: int) -> str:
        node.attribute.add(name=attribute, type=_INT_ATTRIBUTE, i=value)
        return str(node.name)

    def gather(name: str, numbers: Indices) -> str:
        origins, of_each = np.unique(firsts.searchsorted(numbers, "right"), return_inverse=True)
        ends = np.cumsum(np.array(network.widths)[origins])
        picks = numbers + (ends - firsts[origins])[of_each.reshape(numbers.shape)]
        whole = tensors[origins[0]]
        if len(origins) > 1:
            whole = with_whole(
                add("Concat", f"{name}.all", *(tensors[k] for k in origins)), "axis", 1
            )
        if np.array_equal(picks, np.arange(ends[-1])):
            return str(whole)
        return with_whole(add("Gather", name, whole, picks=picks), "axis", 1)

    def add_sums(k: int, node: Layer) -> None:
        name = f"{node.op}{k}"
        if isinstance(node, Pair):
            a, b = (gather(f"{name}.{n}", node.columns[:, n]) for n in (0, 1))
            add("Mul" if node.op == "product" else "Max", name, a, b)
            if node.op == "log-sum":
                add("Sub", f"{name}.gap", add("Min", f"{name}.least", a, b).name, name)
                add("Add", f"{name}.all", name, add("Softplus", f"{name}.more", f"{name}.gap").name)
        elif isinstance(node, Sparse):
            add("Mul", f"{name}.terms", gather(f"{name}.read", node.columns), weight=node.weight)
            with_whole(add("ReduceSum", f"{name}.sums", f"{name}.terms", axes=[2]), "keepdims", 0)
            add("Add", name, f"{name}.sums", bias=node.bias)
        else:
            bias = _exact_bias(node) if k and node.activation == "sign" else node.bias
            read = gather(f"{name}.read", node.reads(firsts[k]))
            with_whole(add("Gemm", name, read, weight=node.weight, bias=bias), "transB", 1)

    if network.centre.any():
        tensors = [add("Sub", "centred", "input", centre=network.centre).name]
    for k, layer in enumerate(network.nodes):
        if not any(isinstance(each, Max) for each in network.nodes[k + 1 : k + 2]):
            add_sums(k, layer)
            if (steps := layer.curve.onnx_nodes()) is None:
                raise InputError(f"there is no ONNX node for {layer.activation}")
            sums = graph.node[-1].name
            for n, (kind, attributes, constants, with_sums) in enumerate(steps):
                name, inputs = (
                    f"{layer.activation.replace('-', '_')}{k}" + "_" * n,
                    [sums] * with_sums,
                )
                node = add(kind, name, *inputs, graph.node[-1].name, **constants)
                for key, value in attributes.items():
                    node.attribute.add(name=key, type=_FLOAT_ATTRIBUTE, f=value)
        tensors.append(graph.node[-1].name if graph.node else "")
    graph.node[-1].output[0] = "output"
    return bytes(model.SerializeToString())


def _exact_bias(layer: Layer) -> ArrayLike:
    """For a layer between signs. It gives the same signs, wherever in the sum Gemm adds it."""
    most = layer.weight.shape[1] + 1
    bias = np.clip(layer.bias, -most, most)
    return np.asarray((np.floor(bias) + np.ceil(bias)) / 2)


def _declare(values: Message, name: str, width: int) -> None:
    declared = values.add(name=name).type.tensor_type
    declared.elem_type = FLOAT
    declared.shape.dim.add(dim_param="batch")
    declared.shape.dim.add(dim_value=width)
