"""Writes a network as an ONNX model."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.errors import InputError
from ouroboros.formats.onnx.schema import ModelProto
from ouroboros.formats.onnx.tensors import FLOAT, Message
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network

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

    def append(kind: str, name: str, **constants: ArrayLike) -> Message:
        last = graph.node[-1].output[0] if graph.node else "input"
        node = graph.node.add(op_type=kind, name=name, input=[last], output=[name])
        for role, values in constants.items():
            array = np.asarray(values, "<f4")
            graph.initializer.add(
                name=f"{name}.{role}", data_type=FLOAT, dims=array.shape, raw_data=array.tobytes()
            )
            node.input.append(f"{name}.{role}")
        return node

    if network.centre.any():
        append("Sub", "centred", centre=network.centre)
    for k, layer in enumerate(network.chain("a network that is exported to ONNX")):
        bias = _exact_bias(layer) if k and layer.activation == "sign" else layer.bias
        node = append("Gemm", f"dense{k}", weight=layer.weight, bias=bias)
        node.attribute.add(name="transB", type=_INT_ATTRIBUTE, i=1)
        if (steps := layer.curve.onnx_nodes()) is None:
            raise InputError(f"there is no ONNX node for {layer.activation}")
        for n, (kind, attributes, constants) in enumerate(steps):
            node = append(kind, f"{layer.activation.replace('-', '_')}{k}" + "_" * n, **constants)
            for name, value in attributes.items():
                node.attribute.add(name=name, type=_FLOAT_ATTRIBUTE, f=value)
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
