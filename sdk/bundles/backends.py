"""Finds the libraries of a back end among the installed Python packages."""

import ctypes
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ouroboros.files import PathLike

# What each provider loads, every library after those that it needs itself.
_CUDA = ("cudart", "cublasLt", "cublas", "curand", "cufft", "nvrtc", "cudnn")
_TENSORRT = ("nvinfer", "nvinfer_builder_resource*", "nvinfer_plugin", "nvonnxparser")
_VENDOR_LIBRARIES = {
    "onnxruntime-cpu": (),
    "onnxruntime-cuda": _CUDA,
    "onnxruntime-tensorrt": _CUDA + _TENSORRT,
}
_VENDOR_FOLDERS = ("nvidia/*/lib", "tensorrt_libs")


def prepare_backend(backend: str, onnxruntime: PathLike | None) -> bytes | None:
    """The path of ONNX Runtime's library, if the back end needs one. None leaves the search to the
    system's loader."""
    if backend not in _VENDOR_LIBRARIES:
        return None
    # The runtime sets these too, but os.environ would not know, and the libraries below come first.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if backend == "onnxruntime-tensorrt":
        os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    for name in _VENDOR_LIBRARIES[backend]:
        _preload(name)
    library = find_onnxruntime() if onnxruntime is None else onnxruntime
    return None if library is None else os.fsencode(library)


def find_onnxruntime() -> Path | None:
    """The library in the package onnxruntime or onnxruntime-gpu, which is not imported."""
    package = find_spec("onnxruntime")
    for folder in (package and package.submodule_search_locations) or ():
        for pattern in ("libonnxruntime.so*", "libonnxruntime.*dylib"):
            for library in sorted(Path(folder, "capi").glob(pattern)):
                return library
    return None


def _preload(name: str) -> None:
    """Packages keep libraries where the system's loader does not look, but it reuses one that is
    already loaded. If one is missing or broken, the provider says so when it starts."""
    for root in sys.path:
        for folder in _VENDOR_FOLDERS:
            for library in sorted(Path(root).glob(f"{folder}/lib{name}.so.*")):
                with suppress(OSError):
                    ctypes.CDLL(str(library))
