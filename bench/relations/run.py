"""Specs that relate inputs, outputs, runs and models, with the commands, start-up included."""

import csv
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.common import OUROBOROS, report, shared, timed, work
from ouroboros import Layer, Network, Reachability, SpecSet, Task, load, load_network, load_task
from ouroboros.arrays import Floats
from ouroboros.train import train
from ouroboros.verify import verify

_POSTS_ROWS = 91_976  # Of the table that the queries count in.
_NINE = SpecSet({f"x{k}": (0, 1) for k in range(9)}, "y", [Reachability("y < 1e6")])


def run() -> None:
    rows = [_cases(), *_trained(), *_differences()]
    report("relations", rows)


def _command(what: str, *words: object) -> tuple[dict[str, Any], dict[str, Any]]:
    """A row, and the command's JSON."""
    bundle = work("relations.ouro")
    bundle.unlink(missing_ok=True)
    output = () if words[0] == "diff" else ("-o", bundle)
    done = timed([*OUROBOROS, *map(str, words), *output, "--json"])
    result = json.loads(done.output)
    row = {"what": what, "verdict": result["verdict"], "s": done.seconds, "MB": done.megabytes}
    if bundle.exists():
        started = time.perf_counter()
        result["notes"] = load(bundle).notes
        row["load s"] = time.perf_counter() - started
    return row, result


def _cases() -> dict[str, Any]:
    folder, rows, right = shared("cases/relations"), [], 0
    for case in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        rows.append(_command("", "verify", folder / case["model"], folder / case["spec"])[0])
        right += rows[-1]["verdict"] == case["expected"]
    worst = {key: max(row.get(key, 0) for row in rows) for key in ("s", "MB", "load s")}
    return {"what": "the cases, at worst", "verdict": f"{right} of {len(rows)} right", **worst}


def _trained() -> Iterator[dict[str, Any]]:
    row, result = _command("compas", "train", shared("tasks/compas.toml"))
    yield row | {"result": f"AUC {result.get('notes', {}).get('held_out_auc')}"}

    given, task = shared("tasks/posts.toml"), work("posts.toml")
    lows = [name for name in load_task(given).specs.inputs if name.endswith("_low")]
    assume = json.dumps([f"{name} <= {name.removesuffix('low')}high" for name in lows])
    cap = f'[[spec]]\nkind = "reachability"\nthen = ["log_rows <= {np.log(_POSTS_ROWS):.5f}"]\n'
    text = given.read_text().replace("../data", shared("data").resolve().as_posix())
    task.write_text(f"assume = {assume}\n{text}\n{cap}")
    row, result = _command("posts", "train", task)
    yield row | {"result": f"p95 {result.get('notes', {}).get('held_out_q_error_p95')}"}


def _differences() -> Iterator[dict[str, Any]]:
    twin = shared("cases/easy/twin_difference.onnx")
    yield _command("twin_difference", "verify", twin, twin.with_suffix(".vnnlib"))[0]
    pairs = {"its two halves": _halves(load_network(twin))}
    pairs["fine-tuned"] = _fine_tuned(plain=False, rate=None)
    pairs["fine-tuned, plain, at a rate of 0.001"] = _fine_tuned(plain=True, rate=0.002)
    pairs["fine-tuned, plain, at the default rate"] = _fine_tuned(plain=True, rate=None)
    pairs["fine-tuned in torch"] = _tuned_in_torch()
    for what, models in pairs.items():
        row, result = _command(f"diff: {what}", "diff", *models, "--timeout", 30)
        ratio = (result["bound"] or np.inf) / result["largest"]
        yield row | {"result": f"{result['bound']}, or {ratio:.2f} times the worst found"}


def _halves(twin: Network) -> list[Path]:
    """Of a network that takes one of them from the other."""
    (first, second, last), paths = twin.layers, []
    inputs = {f"x{k}": (-1, 1) for k in range(twin.widths[0])}
    specs = SpecSet(inputs, ["a", "b", "c"], [Reachability("a < 1e6")])
    for own, sign in ((slice(20), 1), (slice(20, 40), -1)):
        layers = [
            Layer(first.weight[own], first.bias[own], "relu"),
            Layer(second.weight[own, own], second.bias[own], "relu"),
            Layer(sign * last.weight[:, own], last.bias * (sign > 0)),
        ]
        model = verify(Network(layers), specs).model
        assert model
        model.save(path := work(f"half{sign}.ouro"))
        paths.append(path)
    return paths


def _rows(drift: float) -> Floats:
    """Nine inputs and a target."""
    mix = np.random.default_rng(0).normal(size=(9, 6))
    random = np.random.default_rng(1 + bool(drift))
    x = random.random((8000, 9))
    y = np.tanh((x - 0.5) @ mix).sum(axis=1) + drift * x[:, 0] * x[:, 1]
    return np.column_stack([x, y + random.normal(0, 0.05, len(x))])


def _fine_tuned(plain: bool, rate: float | None) -> list[Path]:
    """9-32-32-1, and the same after 500 more steps on new rows whose targets have drifted. A warm
    start halves the rate."""
    old, new = (work(f"{age}{plain:d}{rate}.ouro") for age in ("old", "new"))
    first = Task(_NINE, _rows(0), "y", hidden=[32, 32], plain=plain)
    again = replace(first, data=_rows(0.1), start=old, steps=500, learning_rate=rate)
    for task, path in ((first, old), (again, new)):
        model = train(task).model
        assert model
        model.save(path)
    return [old, new]


def _tuned_in_torch() -> list[Path]:
    """The same by a usual loop: Adam at 0.003 for 3,000 steps, and then at 0.001 for 500."""
    torch.manual_seed(0)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    module = torch.nn.Sequential(linear(9, 32), relu(), linear(32, 32), relu(), linear(32, 1))
    paths = [work(f"{age}_torch.ouro") for age in ("old", "new")]
    for path, drift, rate, steps in zip(paths, (0, 0.1), (3e-3, 1e-3), (3000, 500), strict=True):
        rows, adam = torch.tensor(_rows(drift)).float(), torch.optim.Adam(module.parameters(), rate)
        for batch in torch.randint(len(rows), (steps, 256)):
            adam.zero_grad()
            (module(rows[batch, :9]) - rows[batch, 9:]).square().mean().backward()
            adam.step()
        model = verify(module, _NINE).model
        assert model
        model.save(path)
    return paths
