"""The part of ONNX's message schema that this package reads and writes.

Protobuf does the decoding, and keeps the fields that are not listed here. The onnx package has the
whole schema, but importing it takes longer than most proofs do.
"""

from typing import Any

from google.protobuf import (  # type: ignore[import-untyped, unused-ignore]
    descriptor_pb2,
    descriptor_pool,
    message_factory,
)
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from ouroboros.errors import InputError

# For each message, its fields: name, number and type. A * marks a repeated one.
FIELDS = {
    "ModelProto": [
        "ir_version 1 int64",
        "producer_name 2 string",
        "graph 7 GraphProto",
        "opset_import 8 OperatorSetIdProto*",
        "metadata_props 14 StringStringEntryProto*",
        "functions 25 FunctionProto*",
    ],
    "OperatorSetIdProto": ["domain 1 string", "version 2 int64"],
    "StringStringEntryProto": ["key 1 string", "value 2 string"],
    "FunctionProto": ["name 1 string", "node 7 NodeProto*", "domain 10 string"],
    "GraphProto": [
        "node 1 NodeProto*",
        "name 2 string",
        "initializer 5 TensorProto*",
        "input 11 ValueInfoProto*",
        "output 12 ValueInfoProto*",
    ],
    "NodeProto": [
        "input 1 string*",
        "output 2 string*",
        "name 3 string",
        "op_type 4 string",
        "attribute 5 AttributeProto*",
        "domain 7 string",
    ],
    "AttributeProto": [
        "name 1 string",
        "f 2 float",
        "i 3 int64",
        "s 4 bytes",
        "t 5 TensorProto",
        "floats 7 float*",
        "ints 8 int64*",
        "strings 9 bytes*",
        "type 20 int32",
    ],
    "TensorProto": [
        "dims 1 int64*",
        "data_type 2 int32",
        "float_data 4 float*",
        "int32_data 5 int32*",
        "int64_data 7 int64*",
        "name 8 string",
        "raw_data 9 bytes",
        "double_data 10 double*",
        "external_data 13 StringStringEntryProto*",
        "data_location 14 int32",
    ],
    "ValueInfoProto": ["name 1 string", "type 2 TypeProto"],
    "TypeProto": ["tensor_type 1 Tensor"],
    "Tensor": ["elem_type 1 int32", "shape 2 TensorShapeProto"],
    "TensorShapeProto": ["dim 1 Dimension*"],
    "Dimension": ["dim_value 1 int64", "dim_param 2 string"],
}


def _model_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="onnx.proto", syntax="proto2")
    for message, fields in FIELDS.items():
        described = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field = described.field.add(name=name, number=int(number), label=label)
            kind = kind.removesuffix("*")
            if kind in FIELDS:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ModelProto"))


ModelProto = _model_class()


def decode(content: bytes) -> Any:
    try:
        return ModelProto.FromString(content)
    except DecodeError:
        raise InputError("it is not an ONNX file, or it is cut short") from None
