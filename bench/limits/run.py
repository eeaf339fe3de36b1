"""Time and memory of whole commands, at a usual size and at ten times that; and past a limit."""

import gzip
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.common import OUROBOROS, report, timed, work
from ouroboros import Layer, Network, Reachability, SpecSet
from ouroboros.bundles.writing import BY_TREE, LEAF, Proof, encode

_INPUTS = {f"x{k}": (-1, 1) for k in range(4)}
_HEAD = 'outputs = ["y"]\n[inputs]\n' + "".join(f"{name} = [-1, 1]\n" for name in _INPUTS)
_SPEC = '[[spec]]\nkind = "reachability"\nthen = ["y < 1e30"]\n'

Words = list[str | Path]


def run() -> None:
    cases: dict[str, tuple[int, Callable[[int], Words]]] = {
        "check: hidden layers, 32 wide": (3, lambda n: ["check", _bundle([32] * n, 1000)]),
        "check: width of 2 layers": (300, lambda n: ["check", _bundle([n, n], 10)]),
        "check: leaves of a proof": (30_000, lambda n: ["check", _bundle([32, 32], n)]),
        "verify: boxes in a spec": (10_000, _boxes),
        "verify: nesting in VNN-LIB": (19, _nested),
        "predict: rows": (100_000, lambda n: ["predict", _bundle([32, 32], 1), _table(n)]),
        "train: rows": (100_000, _training),
    }
    rows = []
    for label, (usual, words) in cases.items():
        row: dict[str, object] = {"case": label, "usual size": usual}
        for times in (1, 10):
            done = timed([*OUROBOROS, *words(usual * times)])
            assert done.status == 0, label
            row |= {f"x{times} s": done.seconds, f"x{times} MB": done.megabytes}
        rows.append(row)
    report("limits", rows)
    report("limits_refusals", list(_refusals()))
    report("limits_work", list(_until_the_work_limit()))


def _saved(name: str, content: str | bytes) -> Path:
    work(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return work(name)


def _bundle(hidden: list[int], leaves: int, scale: float = 1, activation: str = "relu") -> Path:
    """Random weights, a claim that is far from tight, and equal slices of the first input."""
    random, shapes = np.random.default_rng(0), list(pairwise([4, *hidden, 1]))
    hidden_kind = activation, (0.1,) * (activation == "leaky-relu")
    network = Network(
        Layer(random.normal(size=(b, a)) * scale / a**0.5, [0] * b, *(hidden_kind if b > 1 else ()))
        for a, b in shapes
    )
    nodes, cuts, parts = [], [], [(0, leaves)]
    while parts:
        first, end = parts.pop()
        nodes.append(0 if end - first > 1 else LEAF)
        if end - first > 1:
            middle = (first + end) // 2
            cuts.append(2 * middle / leaves - 1)
            parts += [(middle, end), (first, middle)]
    proof = Proof(BY_TREE, np.array(nodes, np.int32), np.array(cuts), np.zeros(0, np.float32))
    specs = SpecSet(_INPUTS, "y", [Reachability("y < 1e30")])
    return _saved("limits.ouro", encode(network, specs, [proof], "float32", {}))


def _table(rows: int) -> Path:
    path, x = work("limits.csv"), np.random.default_rng(0).uniform(-1, 1, (rows, 4))
    header = ",".join([*_INPUTS, "y"])
    np.savetxt(path, np.c_[x, x.sum(axis=1)], "%.6f", ",", header=header, comments="")
    return path


def _boxes(count: int) -> Words:
    boxes = (f"[[spec.when]]\nx0 = [{k / count}, {(k + 1) / count}]\n" for k in range(count))
    return ["verify", _bundle([32, 32], 1), _saved("limits.toml", _HEAD + _SPEC + "".join(boxes))]


def _nested(depth: int) -> Words:
    text = "".join(f"(declare-const X_{k} Real)(assert (<= -1 X_{k} 1))" for k in range(4))
    text += f"(declare-const Y_0 Real)(assert {'(and ' * depth}(>= Y_0 1e6){')' * depth})"
    return ["verify", _bundle([32, 32], 1), _saved("limits.vnnlib", text)]


def _training(rows: int) -> Words:
    spec = '[[spec]]\nkind = "monotonicity"\noutput = "y"\nincreasing = ["x0", "x1"]\n'
    data = f'[data]\npath = "{_table(rows).name}"\ntarget = "y"\n'
    return ["train", _saved("limits.toml", _HEAD + spec + data), "-o", work("limits.ouro")]


def _until_the_work_limit() -> Iterator[dict[str, object]]:
    """A tenth of the default limit is spent, and the time is multiplied by ten."""
    shapes = ([8] * 60, "relu"), ([32] * 8, "relu"), ([300] * 3, "relu"), ([32] * 12, "tanh")
    for hidden, activation in (*shapes, ([2048] * 3, "relu"), ([512], "leaky-relu")):
        row: dict[str, object] = {"network": f"{len(hidden)} layers of {hidden[0]}, {activation}"}
        for name, scale in (("usual weights", 1), ("tiny", 1e-28), ("subnormal", 1e-40)):
            bundle = _bundle(hidden, 2**19, scale, activation)
            done = timed([*OUROBOROS, "check", bundle, "--work-limit", str(10**10)])
            assert done.status == 1
            row[f"{name} s"] = 10 * done.seconds
        yield row


def _refusals() -> Iterator[dict[str, object]]:
    model = _bundle([32, 32], 1)
    with work("large.ouro").open("wb") as file:
        file.truncate(2**32)
    bomb = gzip.compress(b" " * 2**24) * 256
    cases: dict[str, Words] = {
        "a bundle of 4 GiB": ["check", work("large.ouro")],
        "100,000 nested lists": ["verify", model, _saved("limits.toml", "a = " + "[" * 100_000)],
        "a table that unpacks to 4 GiB": ["predict", model, _saved("limits.csv.gz", bomb)],
        "VNN-LIB that unpacks to 4 GiB": ["verify", model, _saved("limits.vnnlib.gz", bomb)],
    }
    for label, words in cases.items():
        done = timed([*OUROBOROS, *words])
        assert done.status in (1, 2), label
        yield {"refused": label, "s": done.seconds, "MB": done.megabytes}
    work("large.ouro").unlink()
