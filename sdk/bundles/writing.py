"""Writes the bytes of a bundle (docs/reference/format.md). Only the runtime judges them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s, Floats
from ouroboros.graph.encoder import Encoder
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork, graph_of
from ouroboros.graph.sparse import Sparse
from ouroboros.specs.spec_set import SpecSet
from ouroboros.specs.text import to_text

FORMAT_VERSION = "2"
BY_TREE, BY_SIGNS, BY_SHARED_TREE, BY_MULTIPLIERS, BY_JOINT_GRAPH = range(5)
BY_SIGNS_ON_TREE, BY_TAILS, BY_STAGES = 5, 6, 7
LEAF, SKIPPED_LEAF, FEATURES = -1, -2, -8
SLOPE_TREES, COUNT_RISES = -16, -18
# The note with a row for each round of training: its number, the quality, the counterexamples, and
# the proved share of each of the first specs.
COURSE = "course"

_TYPE_NAMES = {
    "<f8": "F64",
    "<f4": "F32",
    "<i8": "I64",
    "<i4": "I32",
    "<u8": "U64",
    "<u4": "U32",
    "|u1": "U8",
}
_NO_DIGEST = "0" * 64


@dataclass(frozen=True, eq=False)
class Proof:
    """The proof of one spec: a tree for each of its boxes, in preorder, or nothing but signs."""

    method: int
    nodes: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    cuts: Floats = field(default_factory=lambda: np.zeros(0))
    hints: Float32s = field(default_factory=lambda: np.zeros(0, np.float32))
    # The tree that excludes overflow, if that takes more than a leaf.
    domain: "Proof | None" = None


def joined(proofs: Sequence[Proof]) -> Proof:
    """One after another, with the method of the first."""
    parts = zip(*((each.nodes, each.cuts, each.hints) for each in proofs), strict=True)
    nodes, cuts, hints = map(np.concatenate, parts)
    return Proof(proofs[0].method, nodes, cuts, hints)


def encode(
    network: AnyNetwork,
    specs: SpecSet,
    proofs: Sequence[Proof],
    arithmetic: str,
    notes: Mapping[str, object],
) -> bytes:
    """An unchecked bundle. The same arguments give the same bytes."""
    graph = [
        {"op": n.op, **({"sources": n.sources} if n.sources else {}), "activation": n.activation}
        for n in graph_of(network).nodes
    ]
    metadata = {
        "format": "ouroboros",
        "version": FORMAT_VERSION,
        "arithmetic": arithmetic,
        "graph": json.dumps(graph, separators=(",", ":")),
        "notes": json.dumps(notes, separators=(",", ":")),
        "spec": to_text(specs),
    }
    tensors: dict[str, NDArray[Any]]
    tensors = _encoder_tensors(network.encoder) if network.encoder else {"centre": network.centre}
    nodes = network.layers if isinstance(network, IntegerNetwork) else network.nodes
    for k in range(len(nodes)):
        layer = nodes[k]
        if isinstance(layer, Sparse):
            tensors[f"layer.{k}.columns"] = layer.columns.astype(np.uint32)
        if layer.weight.size:
            tensors |= {f"layer.{k}.weight": layer.weight, f"layer.{k}.bias": layer.bias}
    if isinstance(network, IntegerNetwork):
        counts = {
            "input.bits": network.input_bits,
            "input.shift": network.input_shifts,
            "layer.shift": [layer.shift for layer in network.layers],
            "output.bits": [network.output_bits],
        }
        if network.encoder:
            del counts["input.shift"]
        tensors |= {name: np.array(values, np.int32) for name, values in counts.items()}
    else:
        for k, each in enumerate(network.nodes):
            if each.parameters:
                tensors[f"layer.{k}.activation"] = np.array(each.parameters, np.float32)
            if each.deviation is not None:
                tensors[f"layer.{k}.deviation"] = each.deviation
    tensors["proof.methods"] = np.array([proof.method for proof in proofs], np.uint8)
    whole = joined(proofs)
    tensors |= {"proof.nodes": whole.nodes, "proof.cuts": whole.cuts, "proof.hints": whole.hints}
    if domain := proofs[0].domain:
        tensors |= {"domain.nodes": domain.nodes, "domain.cuts": domain.cuts}
    return pack(metadata, tensors)


def _encoder_tensors(encoder: Encoder) -> dict[str, NDArray[Any]]:
    tables = encoder.tables
    forms = [(len(table.knots), table.values.shape[1], table.double) for table in tables]
    return {
        "encoder.tables": np.array(forms, np.int32),
        "encoder.knots": np.concatenate([table.knots for table in tables]),
        "encoder.values": np.concatenate([table.values.ravel() for table in tables]),
    }


def encode_kind(
    kind: str,
    texts: Mapping[str, str],
    tensors: Mapping[str, NDArray[Any]],
    notes: Mapping[str, object],
) -> bytes:
    """An unchecked bundle that is no model, for a loader that reads it with ouroboros_parts.h."""
    about = {"format": "ouroboros", "version": FORMAT_VERSION, "kind": kind}
    return pack({**about, "notes": json.dumps(notes, separators=(",", ":")), **texts}, tensors)


def pack(metadata: Mapping[str, str], tensors: Mapping[str, NDArray[Any]]) -> bytes:
    """A safetensors file with its digest. The safetensors library is not used, because it writes
    metadata in an order that changes from run to run."""
    header: dict[str, object] = {"__metadata__": {"sha256": _NO_DIGEST, **metadata}}
    data = bytearray()
    for name in sorted(tensors, key=lambda name: -tensors[name].itemsize):  # Keeps all aligned.
        tensor = tensors[name]
        header[name] = {
            "dtype": _TYPE_NAMES[tensor.dtype.str],
            "shape": tensor.shape,
            "data_offsets": [len(data), len(data) + tensor.nbytes],
        }
        data += tensor.tobytes()
    text = json.dumps(header, separators=(",", ":")).encode("ascii")
    text += b" " * (-len(text) % 8)
    file = len(text).to_bytes(8, "little") + text + data
    return file.replace(_NO_DIGEST.encode(), hashlib.sha256(file).hexdigest().encode(), 1)


def header_of(file: bytes) -> tuple[dict[str, Any], int]:
    """Of a bundle that the runtime has accepted: its header, and where its tensors start."""
    end = 8 + int.from_bytes(file[:8], "little")
    return json.loads(file[8:end]), end


def tensor_bytes(file: bytes, name: str) -> bytes:
    header, start = header_of(file)
    first, last = header[name]["data_offsets"]
    return file[start + first : start + last]


def proofs_of(file: bytes) -> list[Proof]:
    """Of an accepted model, for `encode` to write again. The first has the steps of them all."""

    def tensor(name: str, kind: type[np.generic]) -> NDArray[Any]:
        return np.frombuffer(tensor_bytes(file, name), kind)

    first, *others = tensor("proof.methods", np.uint8).tolist()
    domain = None
    if "domain.nodes" in header_of(file)[0]:
        domain = Proof(BY_TREE, tensor("domain.nodes", np.int32), tensor("domain.cuts", np.float64))
    steps = tensor("proof.nodes", np.int32), tensor("proof.cuts", np.float64)
    return [Proof(first, *steps, tensor("proof.hints", np.float32), domain), *map(Proof, others)]
