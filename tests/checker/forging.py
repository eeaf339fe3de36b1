"""Makes bundles with a right digest, whatever they hold."""

import hashlib
import json
import re
from itertools import pairwise

import numpy as np

from ouroboros import Layer, Network, Reachability, SpecSet
from ouroboros.bundles.writing import BY_TREE, LEAF, Proof, encode, pack
from ouroboros.graph.integers import IntegerLayer, IntegerNetwork
from ouroboros.specs.claims import as_clauses
from ouroboros.specs.kinds import BoxTable
from ouroboros.specs.text import to_text
from ouroboros.verify import verify

_TYPES = {"F64": "<f8", "F32": "<f4", "I64": "<i8", "I32": "<i4", "U32": "<u4", "U8": "|u1"}
_TYPES |= {"U64": "<u8", "U32": "<u4"}

# The steps that only a reachability tree has.
REFRESH, TIGHTEN, CASE, SPLIT_NEURON, HINTED_LEAF = -3, -4, -5, -6, -7
CUT_OFF, EMPTY_LEAF = -9, -10

ACTIVATIONS = {"relu": (), "leaky-relu": (0.25,), "clip": (-0.5, 0.75), "sigmoid": (), "tanh": ()}


def linear(weight, bias=None, centre=None) -> Network:
    return Network([Layer(weight, np.zeros(len(weight)) if bias is None else bias)], centre)


def random_network(random: np.random.Generator, widths, activation="relu") -> Network:
    layers = [
        Layer(
            random.normal(size=(outputs, inputs)) / np.sqrt(inputs),
            random.normal(size=outputs) / 2,
            *((activation, ACTIVATIONS[activation]) if k < len(widths) - 2 else ()),
        )
        for k, (inputs, outputs) in enumerate(pairwise(widths))
    ]
    return Network(layers, random.normal(size=widths[0]))


def random_graph(random: np.random.Generator, widths, activation="relu") -> Network:
    """Each node reads most of the one before it, and about half of the other values."""
    chain, nodes = random_network(random, widths, activation), []
    for k, node in enumerate(chain.layers):
        chances = np.r_[np.full(sum(widths[:k]), 0.5), np.full(widths[k], 0.85)]
        read = np.union1d(np.flatnonzero(random.random(len(chances)) < chances), len(chances) - 1)
        runs = np.split(read, np.flatnonzero(np.diff(read) > 1) + 1)
        weight = random.normal(size=(len(node.bias), len(read))) / np.sqrt(len(read))
        sources = [(run[0], len(run)) for run in runs]
        nodes.append(Layer(weight, node.bias, node.activation, node.parameters, sources))
    return Network(nodes, chain.centre)


def integer_network(domain, layers, bits=0, shifts=0, centre=0, output_bits=0) -> IntegerNetwork:
    """(weight, bias, shift) for each layer, with a ReLU after all but the last."""
    domain = SpecSet(domain, "y", [Reachability("y > 0")]).inputs
    activations = ["relu"] * (len(layers) - 1) + ["linear"]
    own = tuple(
        IntegerLayer(np.array(weight, np.int32), np.array(bias, np.int64), int(shift), activation)
        for (weight, bias, shift), activation in zip(layers, activations, strict=True)
    )
    inputs = (np.zeros(len(domain), np.int64) + each for each in (bits, shifts, centre))
    return IntegerNetwork(domain, *inputs, own, output_bits)


def random_integer_network(random, domain, hidden, outputs=1, exact=False, **form):
    """Small weights and coarse shifts, so that what is dropped matters."""
    layers = [
        (
            random.integers(-9, 10, (width, inputs)),
            random.integers(-20, 21, width),
            0 if exact and k < len(hidden) else random.integers(4),
        )
        for k, (inputs, width) in enumerate(pairwise([len(domain), *hidden, outputs]))
    ]
    return integer_network(domain, layers, **form)


def table(then, rows) -> BoxTable:
    """A row has the two ends of each input, and then a bound for each claim of `then`."""
    return BoxTable(as_clauses(then), [",".join(map(str, row)) for row in rows])


def proved(network: Network, specs: SpecSet, arithmetic="float32", engine="auto") -> bytes:
    """A valid bundle, from the verifier."""
    result = verify(network, specs, arithmetic=arithmetic, engine=engine)
    assert result.verdict == "proved", result.findings
    return bytes(result.model)


def claimed(
    network, specs, nodes=(LEAF,), cuts=(), hints=(), method=BY_TREE, arithmetic="float32"
) -> bytes:
    """A bundle for one spec with the given proof, by default a single leaf."""
    proof = Proof(
        method, np.array(nodes, np.int32), np.array(cuts, float), np.array(hints, np.float32)
    )
    return encode(network, specs, [proof], arithmetic, {})


def split(file: bytes) -> tuple[bytes, bytes]:
    """The header and the tensors' bytes."""
    end = 8 + int.from_bytes(file[:8], "little")
    return file[8:end], file[end:]


def without_digest(header: bytes) -> bytes:
    """A header, or a whole file, with zeros in the digest's place."""
    return re.sub(rb'(?<="sha256":")[0-9a-f]{64}', b"0" * 64, header, count=1)


def sealed(header: bytes, data: bytes) -> bytes:
    """The inverse of `split`, with the length and the digest put right."""
    header = without_digest(header)
    file = len(header).to_bytes(8, "little") + header + data
    return file.replace(b"0" * 64, hashlib.sha256(file).hexdigest().encode(), 1)


def parts(file: bytes) -> dict:
    """The texts and the tensors of a bundle, by name."""
    header, data = split(file)
    entries = json.loads(header)
    found = entries.pop("__metadata__")
    del found["sha256"]
    for name, entry in entries.items():
        values = np.frombuffer(data[slice(*entry["data_offsets"])], _TYPES[entry["dtype"]])
        found[name] = values.reshape(entry["shape"]).copy()
    return found


def edited(file: bytes, changes: dict) -> bytes:
    """None removes a part, and a list keeps the type of the tensor that it replaces."""
    found = parts(file)
    for name, value in changes.items():
        if isinstance(value, list):
            value = np.array(value, found[name].dtype)
        found[name] = to_text(value) if isinstance(value, SpecSet) else value
    return pack(
        {name: value for name, value in found.items() if isinstance(value, str)},
        {name: value for name, value in found.items() if isinstance(value, np.ndarray)},
    )


def replaced(text, old, new):
    assert old in text, f"{old!r} is not in {text!r}"
    return text.replace(old, new, 1)


def reworded(file: bytes, old: str, new: str) -> bytes:
    """With one change to the text of the spec."""
    return edited(file, {"spec": replaced(parts(file)["spec"], old, new)})
