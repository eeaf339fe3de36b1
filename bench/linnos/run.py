"""The kernel's latency predictor: its quality on a real trace, its cost, and tails in a guest."""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.common import native_program, report, shared, work
from bench.inference.run import time_natively
from integrations.linnos_kernel.guest.image import Missing, build_image
from integrations.linnos_kernel.guest.machine import booted
from integrations.linnos_kernel.guest.workload import serve, trace_and_log
from ouroboros import Model, Reachability, SpecSet, Task
from ouroboros.arrays import Flags, Floats
from ouroboros.recipes import collect_reads, linnos_task
from ouroboros.train import train
from ouroboros.train.data import load_data

THRESHOLD = 800
# A spell's period, length and delay, in milliseconds. Neither is the one that the model trains on.
SPELLS = {"long": (3000, 1000, 20), "short": (1000, 150, 40)}
RATE, SECONDS = 300, 15

Row = dict[str, object]


def run() -> None:
    rows = collect_reads(shared("data/tables/io_latency.csv"))
    task = linnos_task(rows, threshold=THRESHOLD)
    started = time.perf_counter()
    ours = _proved(task, "int")
    seconds = time.perf_counter() - started
    tables = [list(_quality(task, ours)), [_cost(ours, rows) | {"training s": seconds}]]
    try:
        tables.append(list(_tails()))
    except Missing as why:
        print(f"linnos: no guest, because {why}", file=sys.stderr)
    for table in tables:
        report("linnos", table)
    report("linnos", [row for table in tables for row in table], show=False)


def _proved(task: Task, arithmetic: str) -> Model:
    model = train(task, arithmetic=arithmetic).model
    assert model is not None
    return model


def _quality(task: Task, ours: Model) -> Iterator[Row]:
    """The peers train on the same rows for the same steps, with a spec that asks nothing."""
    held_out, inputs = load_data(task).held_out, task.specs.inputs
    slow = held_out.targets[:, 0] > 0

    def row(name: str, guess: Flags, model: Model | None) -> Row:
        layers = model.network.layers if model else ()
        return {
            "model": name,
            "accuracy %": 100 * float(np.mean(guess == slow)),
            "recall %": 100 * float(np.mean(guess[slow])),
            "precision %": 100 * float(np.mean(slow[guess])) if guess.any() else "",
            "weights, bytes": sum(each.weight.nbytes + each.bias.nbytes for each in layers),
        }

    yield row("ours, 9-32-32-1, proved", ours.predict(held_out.inputs)[:, 0] > 0, ours)
    loose = _proved(replace(task, weights="free"), "int")
    yield row("ours, free weights, proved", loose.predict(held_out.inputs)[:, 0] > 0, loose)
    free = SpecSet(inputs, "slow", [Reachability("slow < 1e30")])
    paper = _proved(replace(task, specs=free, hidden=(300, 300), weights="free"), "float32")
    yield row("9-300-300-1, no spec", paper.predict(held_out.inputs)[:, 0] > 0, paper)
    table = np.array(task.data)
    table[:, -1] = table[:, -1] > THRESHOLD
    two = SpecSet(inputs, ["fast", "slow"], [Reachability("slow < 1e30")])
    classes = Task(
        two, table, "latency", holdout=0.2, hidden=(256,), plain=True, objective="classification"
    )
    linnos = _proved(classes, "float32")
    yield row("9-256-2, no spec", linnos.predict(held_out.inputs).argmax(axis=1) > 0, linnos)
    yield row("always fast", np.zeros_like(slow), None)


def _cost(model: Model, rows: Floats) -> Row:
    model.save(bundle := work("linnos.ouro"))
    rows.astype(np.int64).tofile(file := work("linnos.i64"))
    times = time_natively(native_program("linnos"), bundle, file, len(rows))
    return {f"{name} ns": times["path call"][name] for name in ("p50", "p99")}


def _tails() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, booted(build_image(), Path(folder)) as guest:
        with guest.pair():
            trace_and_log(guest)
        task = linnos_task(collect_reads(guest.folder / "trace.csv"))
        _proved(task, "int").save(guest.folder / "m.ouro")
        policies = ("primary", "round-robin", f"threshold {task.threshold:.0f}", "model")
        for name, spells in SPELLS.items():
            tails = []
            for policy in policies:
                with guest.pair():
                    guest.run(
                        f"ouro-linnos load pair m.ouro; dmsetup message pair 0 policy {policy}"
                    )
                    latency, counts = serve(guest, spells, RATE, SECONDS)["clat_ns"], guest.status()
                row: Row = {"spells": name, "policy": policy, "mean ms": latency["mean"] / 1e6}
                for level in (50, 95, 99, 99.9):
                    row[f"p{level} ms"] = latency["percentile"][f"{level:.6f}"] / 1e6
                tails.append(latency["percentile"]["99.000000"])
                row["p99, of primary"] = tails[-1] / tails[0]
                for key in ("redirected", "mispredicted", "probes"):
                    row[f"{key} %"] = 100 * counts[key] / counts["reads"]
                yield row
