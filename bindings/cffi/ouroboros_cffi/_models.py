"""Models and slots. C gets no buffer whose size and type have not been checked here."""

import math
import os
import sys
from array import array
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any, TypedDict, Unpack

from ouroboros_cffi._library import ffi, library

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Value = float | str | date | time | None

_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">")
# For each type code of `array`: the C type, the formats of a buffer that holds it, and its name.
_ELEMENTS = {
    "f": ("float", ("f",), "float32 or float64"),
    "d": ("double", ("d",), "float64"),
    "q": ("int64_t", ("l", "q"), "int64"),
}


class Options(TypedDict, total=False):
    """The fields of ouro_options. None stands for the default."""

    require: str | None
    kernel: str | None
    work_limit: int | None
    max_bytes: int | None
    clamp: bool | None
    allow_real: bool | None
    backend: str | None
    onnxruntime: str | os.PathLike[str] | None
    device: int | None
    threads: int | None
    compare_every: int | None
    unknown_as_missing: bool | None


class Error(Exception):
    """The runtime refused a bundle or a row. `reason` is the name of its status in lower case, such
    as `proof` or `domain`. In a batch, `row` is the index of the first row not answered."""

    def __init__(self, message: str, reason: str, row: int | None = None) -> None:
        super().__init__(message, reason, row)
        self.reason, self.row = reason, row

    def __str__(self) -> str:
        return str(self.args[0])


class _Answers:
    """Memory is freed with the last reference, so never under a call in another thread."""

    def __init__(self, handle: Any, model: Any, on_floats: Any, on_doubles: Any) -> None:
        c = library()
        self._handle, self._on_floats, self._on_doubles = handle, on_floats, on_doubles
        self._inputs = _names(model, c.ouro_input_count, c.ouro_input_name)
        self._outputs = _names(model, c.ouro_output_count, c.ouro_output_name)
        self.arithmetic = _text(c.ouro_arithmetic(model))
        self.needs_double = bool(c.ouro_needs_double(model))
        # For each input that has any: the names, in the order of their codes.
        self.categories = {
            name: tuple(_text(c.ouro_category_name(model, i, code)) for code in range(count))
            for i, name in enumerate(self._inputs)
            if (count := c.ouro_category_count(model, i))
        }
        self._codes = [
            {category: code for code, category in enumerate(self.categories.get(name, ()))}
            for name in self._inputs
        ]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._outputs

    def infer(self, row: Sequence[Value]) -> list[float]:
        """Answers one row. A value may be a category's name or its code, a date or a time, or None
        for a missing one."""
        values = list(row)
        if len(values) != len(self._inputs):
            raise ValueError(f"expected {len(self._inputs)} inputs, not {len(values)}")
        outputs = ffi.new("float[]", len(self._outputs))
        numbers = list(map(_number, values, self._codes))
        if status := self._on_doubles(self._handle, numbers, 1, outputs, ffi.NULL):
            raise _error(status)
        return list(outputs)

    def infer_batch(self, rows: Any) -> "array[float]":
        """Answers a buffer of float32 or float64, flat or of shape (rows, inputs)."""
        if memoryview(rows).format.endswith("d"):
            return self._batch(self._on_doubles, rows, "d")
        return self._batch(self._on_floats, rows, "f")

    def _batch(self, function: Any, rows: Any, code: str) -> "array[Any]":
        element, formats, name = _ELEMENTS[code]
        view, width = memoryview(rows), len(self._inputs)
        if view.format.lstrip(_NATIVE_ORDER) not in formats or view.itemsize != ffi.sizeof(element):
            raise TypeError(f"expected a buffer of {name}, not of format {view.format!r}")
        count, rest = divmod(view.nbytes // view.itemsize, width)
        if rest or view.shape not in ((count, width), (count * width,)):
            raise ValueError(f"expected rows of {width} inputs, not the shape {view.shape}")
        answer = code.replace("d", "f")
        outputs, answered = array(answer, [0]) * (count * len(self._outputs)), ffi.new("size_t*")
        # Released at once: CPython 3.11 crashes if it collects a cycle, such as a traceback, that
        # holds a memoryview together with an export of it.
        with (
            ffi.from_buffer(
                f"{element}[]", view if view.c_contiguous else view.tobytes()
            ) as inputs,
            ffi.from_buffer(f"{_ELEMENTS[answer][0]}[]", outputs) as into,
        ):
            status = function(self._handle, inputs, count, into, answered)
        if status:
            raise _error(status, row=answered[0])
        return outputs


class Model(_Answers):
    """A bundle that the checker has accepted, from a path or from bytes. Threads may share one."""

    def __init__(self, source: Source, **options: Unpack[Options]) -> None:
        c = library()
        loaded = _load("ouro_model", c.ouro_load, c.ouro_load_memory, source, options)
        model = ffi.gc(loaded, c.ouro_free)
        super().__init__(model, model, c.ouro_infer_batch, c.ouro_infer_double)
        self.spec_text = _text(c.ouro_spec_text(model))
        self.input_bits = tuple(int(c.ouro_input_bits(model, i)) for i in range(len(self.inputs)))
        self.output_bits = int(c.ouro_output_bits(model))

    def infer_int(self, rows: Any) -> "array[int]":
        """As `infer_batch`, in int64, for an integer model. n stands for n / 2^bits."""
        return self._batch(library().ouro_infer_int, rows, "q")


class Slot(_Answers):
    """A model that can be replaced while other threads infer. Each call is answered by one."""

    def __init__(self, source: Source, **options: Unpack[Options]) -> None:
        c = library()
        loaded = _load("ouro_slot", c.ouro_slot_load, c.ouro_slot_load_memory, source, options)
        slot = ffi.gc(loaded, c.ouro_slot_free)
        lease = c.ouro_slot_acquire(slot)
        try:
            super().__init__(slot, lease.model, c.ouro_slot_infer_batch, c.ouro_slot_infer_double)
        finally:
            c.ouro_slot_release(ffi.addressof(lease))

    def replace(self, source: Source) -> None:
        """Checks a bundle with the slot's options. If this raises, the old model still serves."""
        c = library()
        function, arguments = _choose(c.ouro_slot_replace, c.ouro_slot_replace_memory, source)
        _call(function, self._handle, *arguments)


def _number(value: Value, codes: dict[str, int]) -> Any:
    """What is none of these is left for cffi to refuse."""
    if isinstance(value, time):
        value = datetime.combine(date(1970, 1, 1), value)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if codes and isinstance(value, str | bool):
        return codes.get(value if isinstance(value, str) else str(value).lower(), -1)
    return math.nan if value is None else value


def _load(kind: str, from_file: Any, from_memory: Any, source: Source, given: Options) -> Any:
    options = ffi.new("ouro_options*", {"size": ffi.sizeof("ouro_options")})
    texts = []  # Kept alive until the call ends.
    for name, value in given.items():
        if name not in Options.__annotations__:
            raise TypeError(
                f"unknown option {name!r}; there are: {', '.join(Options.__annotations__)}"
            )
        if isinstance(value, str | os.PathLike):
            texts.append(
                _c_string(os.fsencode(value) if name == "onnxruntime" else str(value).encode())
            )
            setattr(options, name, texts[-1])
        elif value is not None:
            setattr(options, name, value)
    handle = ffi.new(f"{kind}**")
    function, arguments = _choose(from_file, from_memory, source)
    _call(function, *arguments, options, handle)
    return handle[0]


def _choose(from_file: Any, from_memory: Any, source: Source) -> tuple[Any, tuple[Any, ...]]:
    if isinstance(source, str | os.PathLike):
        return from_file, (_c_string(os.fsencode(source)),)
    # Bytes that can change are copied, so that no other thread changes them during the check.
    data = source if isinstance(source, bytes) else bytes(memoryview(source))
    return from_memory, (ffi.from_buffer(data), len(data))


def _call(function: Any, *arguments: Any) -> None:
    error = ffi.new("ouro_error*")
    if status := function(*arguments, error):
        raise _error(status, _text(error.message))


def _error(status: int, message: str = "", row: int | None = None) -> Error:
    message = message or _text(library().ouro_status_message(status))
    reason = ffi.string(ffi.cast("ouro_status", status)).removeprefix("OURO_ERROR_").lower()
    return Error(message if row is None else f"row {row}: {message}", reason, row)


def _c_string(text: bytes) -> Any:
    if b"\0" in text:  # C would read only what comes before it.
        raise ValueError("a path or an option holds a null character")
    return ffi.new("char[]", text)


def _text(pointer: Any) -> str:
    return bytes(ffi.string(pointer)).decode(errors="replace")


def _names(model: Any, count: Any, name: Any) -> tuple[str, ...]:
    return tuple(_text(name(model, i)) for i in range(count(model)))
