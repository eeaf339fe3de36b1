"""Networks in and out: ONNX, .nnet and torch modules. Each format is imported when it is used."""

import gzip
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ouroboros.errors import InputError, choice, place
from ouroboros.files import PathLike, write_atomically
from ouroboros.formats.opening import is_packed, opened
from ouroboros.model import Model
from ouroboros.network import Network
from ouroboros.ranges import Box

if TYPE_CHECKING:
    import torch

FORMATS = ("onnx", "nnet", "c")
MAX_FILE_BYTES = 1 << 28


def load_network(
    source: "PathLike | torch.nn.Module", *, compare: bool = True, domain: Box | None = None
) -> Network:
    """Reads a torch module, or an .onnx or .nnet file, which may be packed (.gz).

    With `compare`, the result must agree with the source on sample inputs, where torch or ONNX
    Runtime can run it. `domain` is where the network will be used: an .nnet file that scales its
    inputs is refused if its limits do not contain that box.
    """
    if not isinstance(source, str | os.PathLike):
        if "torch" not in sys.modules or not isinstance(source, sys.modules["torch"].nn.Module):
            raise InputError(f"a network is a path or a torch.nn.Module, not {type(source)}")
        from ouroboros.formats.torch_module import read_module

        return read_module(source, compare)

    path = Path(source)
    with place(path):
        name = path.name.lower().removesuffix(".gz")
        if name.endswith(".nnet"):
            from ouroboros.formats.nnet import read_nnet

            return read_nnet(_read(path), domain)
        if not name.endswith(".onnx"):
            raise InputError("the name of a network must end in .onnx, .nnet, .onnx.gz or .nnet.gz")
        from ouroboros.formats.comparison import compare_with_onnx_runtime
        from ouroboros.formats.onnx_reader import read_onnx

        graph = read_onnx(_read(path), path.parent)
        if compare:
            compare_with_onnx_runtime(graph)
        return graph.network


def save_network(model: Network | Model, path: PathLike, to: str) -> None:
    """Writes `onnx` or `nnet` atomically, packed if the name ends in .gz; or, of a Model, a `c`
    source and its header. The files have no proof."""
    if (to := choice("format", to, FORMATS)) == "c":
        if not isinstance(model, Model):
            raise InputError("only a proved model can be written as C: verify the network first")
        from ouroboros.formats.c import save_c

        return save_c(model, path)
    network = model.network if isinstance(model, Model) else model
    if not isinstance(network, Network):
        raise InputError(f"{to} cannot hold a network in integer arithmetic: export it to c")
    domain = model.specs.inputs if isinstance(model, Model) else None
    names: dict[str, Sequence[str]] = {}
    if isinstance(model, Model):
        names = {"inputs": list(model.specs.inputs), "outputs": model.specs.outputs}
    if to == "onnx":
        from ouroboros.formats.onnx_writer import write_onnx

        content = write_onnx(network, names)
    else:
        from ouroboros.formats.nnet import write_nnet

        content = write_nnet(network, domain, names)
    write_atomically(path, gzip.compress(content, mtime=0) if is_packed(path) else content)


def _read(path: Path) -> bytes:
    with opened(path, "rb") as file:
        content: bytes = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content
