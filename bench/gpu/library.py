"""The C API through ctypes, for arrays that the caller knows by their address."""

import ctypes
from ctypes import byref, c_char, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p

from ouroboros.installation import shared_library


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("require", c_char_p),
        ("kernel", c_char_p),
        ("work_limit", c_uint64),
        ("max_bytes", c_uint64),
        ("clamp", c_uint32),
        ("allow_real", c_uint32),
        ("backend", c_char_p),
        ("others", c_char * 256),  # Zero gives each its default.
    )


class CModel:
    def __init__(self, bundle: bytes, backend: str) -> None:
        self._library = ctypes.CDLL(str(shared_library()))
        self._model = c_void_p()
        options = _Options(size=ctypes.sizeof(_Options), backend=backend.encode())
        error = ctypes.create_string_buffer(512)
        size = c_size_t(len(bundle))
        if self._library.ouro_load_memory(bundle, size, byref(options), byref(self._model), error):
            raise RuntimeError(error.value.decode())

    def on_host(self, inputs: int, rows: int, outputs: int) -> None:
        self._call("ouro_infer_batch", c_void_p(inputs), c_size_t(rows), c_void_p(outputs), None)

    def on_device(self, inputs: int, rows: int, outputs: int, stream: int) -> None:
        arrays = c_void_p(inputs), c_size_t(rows), c_void_p(outputs)
        self._call("ouro_infer_device", *arrays, None, c_void_p(stream))

    def close(self) -> None:
        self._library.ouro_free(self._model)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(self._model, *arguments):
            raise RuntimeError(f"{function} returned the status {status}")
