"""The tensors and attributes of an ONNX file, as arrays and plain values."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.errors import InputError

Tensor: TypeAlias = NDArray[Any]
Message: TypeAlias = Any  # Protobuf makes its classes at run time.

_MOST_NUMBERS = 1 << 26
FLOAT, INT32, INT64, STRING, FLOAT16, DOUBLE = 1, 6, 7, 8, 10, 11
# By TensorProto.DataType: the type, and the field that holds values which are not raw bytes.
_TYPES = {
    FLOAT: ("<f4", "float_data"),
    INT32: ("<i4", "int32_data"),
    INT64: ("<i8", "int64_data"),
    9: ("?", "int32_data"),
    FLOAT16: ("<f2", "int32_data"),
    DOUBLE: ("<f8", "double_data"),
}
_EXTERNAL = 1
# By AttributeProto.AttributeType.
_ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 6: "floats", 7: "ints", 8: "strings"}


def element_type(code: int) -> np.dtype[Any]:
    if code not in _TYPES:
        raise InputError(f"the ONNX element type {code} is not supported; use float32")
    return np.dtype(_TYPES[code][0])


def confirm_size(shape: Sequence[int]) -> None:
    if min(shape, default=0) < 0 or math.prod(shape) > _MOST_NUMBERS:
        raise InputError(
            f"a tensor of shape {tuple(shape)} is outside the limit of {_MOST_NUMBERS:,} numbers"
        )


def read_tensor(tensor: Message, folder: Path) -> Tensor:
    """External data is moved into the message, so that it can be run without its folder."""
    kind, shape = element_type(tensor.data_type), tuple(tensor.dims)
    confirm_size(shape)
    if tensor.data_location == _EXTERNAL:
        tensor.raw_data = _external(tensor, folder, math.prod(shape) * kind.itemsize)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    if tensor.HasField("raw_data"):
        raw = tensor.raw_data
    else:
        listed = getattr(tensor, _TYPES[tensor.data_type][1])
        raw = np.array(listed, "<u2" if tensor.data_type == FLOAT16 else kind).tobytes()
    if len(raw) != math.prod(shape) * kind.itemsize:
        raise InputError(f"the data of the tensor {tensor.name!r} does not fit its shape {shape}")
    return np.frombuffer(raw, kind).reshape(shape)


def _external(tensor: Message, folder: Path, size: int) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name: str = entries.get("location", "")
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"its external data {name!r} must lie in the folder of the model")
    if not path.is_file():
        raise InputError(f"its external data {name!r} is missing; put that file beside the model")
    offset = int(entries.get("offset", 0))
    if int(entries.get("length", size)) != size or not 0 <= offset <= path.stat().st_size - size:
        raise InputError(f"its external data {name!r} does not hold the tensor {tensor.name!r}")
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def read_attribute(attribute: Message, folder: Path) -> Any:
    field = _ATTRIBUTE_FIELDS.get(attribute.type)
    if field is None:
        raise InputError(f"its attribute {attribute.name!r} is of a type that is not supported")
    value = getattr(attribute, field)
    if field == "t":
        return read_tensor(value, folder)
    if field == "s":
        return value.decode("ascii", "replace")
    return list(value) if field.endswith("s") else value
