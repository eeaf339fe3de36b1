"""Loading, errors and buffers. C gets no buffer whose size and type have not been checked here."""

import json
import os
import sys
from pathlib import Path
from typing import Any, TypedDict

from ouroboros_cffi._library import ffi, library

Source = str | os.PathLike[str] | bytes | bytearray | memoryview

_DEFAULT_MAX_BYTES = 2**30
_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">")
# For each type code of `array`: the C type, the formats of a buffer that holds it, and its name.
ELEMENTS = {
    "f": ("float", ("f",), "float32 or float64"),
    "d": ("double", ("d",), "float64"),
    "q": ("int64_t", ("l", "q"), "int64"),
    "Q": ("uint64_t", ("L", "Q"), "uint64"),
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
    signers: str | None
    digest: str | None
    no_counts: bool | None


class Error(Exception):
    """The runtime refused a bundle or a row. `reason` is the name of its status in lower case, such
    as `proof` or `domain`. In a batch, `row` is the index of the first row not answered."""

    def __init__(self, message: str, reason: str, row: int | None = None) -> None:
        super().__init__(message, reason, row)
        self.reason, self.row = reason, row

    def __str__(self) -> str:
        return str(self.args[0])


def rows_in(buffer: Any, code: str, width: int) -> tuple[memoryview | bytes, int]:
    """The rows of a buffer, flat or of shape (rows, width), in one piece; and their number."""
    element, formats, name = ELEMENTS[code]
    view = memoryview(buffer)
    if view.format.lstrip(_NATIVE_ORDER) not in formats or view.itemsize != ffi.sizeof(element):
        raise TypeError(f"expected a buffer of {name}, not of format {view.format!r}")
    count, rest = divmod(view.nbytes // view.itemsize, width)
    if rest or view.shape not in ((count, width), (count * width,)):
        raise ValueError(f"expected rows of {width} inputs, not the shape {view.shape}")
    return view if view.c_contiguous else view.tobytes(), count


def load(
    kind: str, prefix: str, source: Source, given: Options, *keys: Any, verb: str = "load"
) -> Any:
    """A handle that is freed with its last reference, so never under a call in another thread."""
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
    function, arguments = choose(f"{prefix}_{verb}", source)
    call(function, *arguments, *keys, options, handle)
    return ffi.gc(handle[0], getattr(library(), f"{prefix}_free"))


def read(source: Source, options: Options) -> bytes:
    """One byte more than the limit is enough for the runtime to refuse it."""
    if not isinstance(source, str | os.PathLike):
        return bytes(memoryview(source))
    try:
        with Path(source).open("rb") as file:
            limit = options.get("max_bytes") or _DEFAULT_MAX_BYTES
            return file.read(min(os.fstat(file.fileno()).st_size or limit, limit) + 1)
    except OSError as error:
        raise Error(f"cannot read {source}: {error.strerror}", "io") from None


def choose(name: str, source: Source) -> tuple[Any, tuple[Any, ...]]:
    """The function of that name, or its twin for memory, and the arguments for the source."""
    if isinstance(source, str | os.PathLike):
        return getattr(library(), name), (_c_string(os.fsencode(source)),)
    # Bytes that can change are copied, so that no other thread changes them during the check.
    data = source if isinstance(source, bytes) else bytes(memoryview(source))
    return getattr(library(), f"{name}_memory"), (ffi.from_buffer(data), len(data))


def call(function: Any, *arguments: Any) -> None:
    error = ffi.new("ouro_error*")
    if status := function(*arguments, error):
        raise refusal(status, text(error.message))


def written(serialize: Any, *arguments: Any) -> bytes:
    size = ffi.new("size_t*")
    call(serialize, *arguments, ffi.NULL, size)
    bundle = ffi.new("char[]", size[0])
    call(serialize, *arguments, bundle, size)
    return bytes(ffi.buffer(bundle, size[0]))


def reason_of(status: int) -> str:
    return str(ffi.string(ffi.cast("ouro_status", status))).removeprefix("OURO_ERROR_").lower()


def refusal(status: int, message: str = "", row: int | None = None) -> Error:
    message = message or text(library().ouro_status_message(status))
    return Error(message if row is None else f"row {row}: {message}", reason_of(status), row)


def text(pointer: Any) -> str:
    return bytes(ffi.string(pointer)).decode(errors="replace")


def notes_in(written: str) -> dict[str, Any]:
    """They are never checked, and may be anything."""
    try:
        return dict(json.loads(written))
    except (ValueError, TypeError, RecursionError):
        return {}


def _c_string(text: bytes) -> Any:
    if b"\0" in text:  # C would read only what comes before it.
        raise ValueError("a path or an option holds a null character")
    return ffi.new("char[]", text)
