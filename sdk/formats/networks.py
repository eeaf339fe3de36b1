"""Networks in and out: ONNX, .nnet and torch modules. Each format is imported when it is used."""

import gzip
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ouroboros.bundles.model import Model
from ouroboros.errors import InputError, choice, place
from ouroboros.files import PathLike, write_atomically
from ouroboros.formats.opening import is_packed, opened
from ouroboros.graph import comparison
from ouroboros.graph.integers import graph_of
from ouroboros.graph.lowering import without_clips, without_encoder
from ouroboros.graph.network import Network
from ouroboros.graph.regrouping import repeated_rows
from ouroboros.graph.source import Source
from ouroboros.specs.ranges import Box, ends_of

if TYPE_CHECKING:
    import torch

FORMATS = ("onnx", "nnet", "c")
MAX_FILE_BYTES = 1 << 29


def load_network(
    source: "PathLike | torch.nn.Module", *, compare: bool = True, domain: Box | None = None
) -> Network:
    """Reads a torch module, or an .onnx or .nnet file, which may be packed (.gz).

    With `compare`, the result must agree with the source on sample inputs, where torch or ONNX
    Runtime can run it. `domain` is where the network will be used: samples come from there too, and
    an .nnet file is refused if it would clamp an input there.
    """
    found = load_source(source, centred=True, runs=compare, widths=(len(domain or ()), 0))
    with about(source):
        found.confirm_unclamped(domain or {})
        if compare:
            comparison.compare(found, ends_of(domain or {}))
    return found.network


def load_source(
    source: "PathLike | torch.nn.Module",
    *,
    centred: bool = False,
    runs: bool = True,
    widths: tuple[int, int] = (0, 0),
) -> Source:
    """`centred` is as for `read_nnet`. Without `runs`, ONNX Runtime is not loaded. `widths`
    are the numbers of inputs and outputs that a spec names, or 0."""
    if not isinstance(source, str | os.PathLike):
        if "torch" not in sys.modules or not isinstance(source, sys.modules["torch"].nn.Module):
            raise InputError(f"a network is a path or a torch.nn.Module, not {type(source)}")
        from ouroboros.formats.torch.reader import read_module

        return read_module(source, *widths)

    path = Path(source)
    with place(path):
        if _is_named(path, ".nnet"):
            from ouroboros.formats.nnet import read_nnet

            return read_nnet(_read(path), centred)
        if not _is_named(path, ".onnx"):
            raise InputError("the name of a network must end in .onnx, .nnet, .onnx.gz or .nnet.gz")
        from ouroboros.formats.onnx.reader import read_onnx
        from ouroboros.formats.onnx.runner import runnable

        graph = read_onnx(_read(path), path.parent, widths[1])
        return runnable(graph) if runs else graph.source


def files_of(network: PathLike) -> list[Path]:
    """The file of a network or a bundle, and any others that hold its weights."""
    if not _is_named(path := Path(network), ".onnx"):
        return [path]
    from ouroboros.formats.onnx.reader import external_files

    with place(path):
        return [path, *external_files(_read(path), path.parent)]


def _is_named(path: Path, suffix: str) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(suffix)


def about(source: object) -> AbstractContextManager[None]:
    """Puts the name of a file in front of errors."""
    return place(source) if isinstance(source, str | os.PathLike) else nullcontext()


def save_network(model: Network | Model, path: PathLike, to: str) -> None:
    """Writes `onnx` or `nnet` atomically, packed if the name ends in .gz; or, of a Model, a `c`
    source and its header. The files have no proof. It warns if a Model's proof does not hold for
    other programs that run the file."""
    if (to := choice("format", to, FORMATS)) == "c":
        if not isinstance(model, Model):
            raise InputError("only a proved model can be written as C: verify the network first")
        from ouroboros.formats.c import save_c

        return save_c(model, path)
    network = model.network if isinstance(model, Model) else model
    if not isinstance(network, Network):
        raise InputError(f"{to} cannot hold a network in integer arithmetic: export it to c")
    domain = model.served.inputs if isinstance(model, Model) else None
    names: dict[str, Sequence[str]] = {}
    if isinstance(model, Model):
        names = {"inputs": list(model.served.inputs), "outputs": model.served.outputs}
    lost = proof_lost(model, to) if isinstance(model, Model) else ""
    if network.encoder:
        network = without_encoder(network, domain or {})
        network = without_clips(network) if to == "nnet" else network
    if to == "onnx":
        from ouroboros.formats.onnx.writer import write_onnx

        content = write_onnx(network, names, lost)
    else:
        from ouroboros.formats.nnet import write_nnet

        content = write_nnet(network, domain, names)
    write_atomically(path, gzip.compress(content, mtime=0) if is_packed(path) else content)
    if lost:
        warnings.warn(lost, stacklevel=2)


def proof_lost(model: Model, to: str) -> str:
    """Why the proof does not cover a run of the exported file, in float32 with any order of
    summation; empty if it does."""
    network, found = model.network, zip(model.specs.specs, model.proved, strict=False)
    causes = ["it is over the real numbers, and ignores rounding"] * (model.arithmetic == "real")
    if smooth := sorted({n.activation for n in graph_of(network).nodes if n.curve.bends is None}):
        causes.append(
            f"other runtimes have their own {' and '.join(smooth)}, with no stated error (a "
            "sigmoid can give 1.0000002)"
        )
    if any(spec.fall and not tolerance for spec, tolerance in found):
        causes.append(
            "monotonicity with a tolerance of 0 needs every row summed in the same order, and "
            "elsewhere a row's last bits may depend on its batch"
        )
    if model.arithmetic == "float32" and repeated_rows(graph_of(network).nodes[-1]).any():
        causes.append(
            "some outputs have the same weights, and elsewhere their last bits may differ"
        )
    if network.encoder:
        causes.append("the file has the input curves as layers, which round differently")
    if to == "nnet" and isinstance(network, Network) and network.centre.any():
        causes.append("the file has the inputs' centre inside its biases, which rounds differently")
    return f"the proof does not carry over: {'; '.join(causes)}" if causes else ""


def _read(path: Path) -> bytes:
    with opened(path, "rb") as file:
        content: bytes = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content
