"""The paper's Figure 12: its verified networks and ours, beside the usual structures.

With OURO_BENCH_PARTS=full it also rewrites the table in the docs.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench import paper
from bench.common import native_program, report, shared, work
from bench.common.applications import application
from bench.filter import run as filters
from bench.index import run as index
from bench.inference.run import time_natively
from ouroboros import Reachability, SpecSet, save_network
from ouroboros.formats.tables.reader import read_table
from ouroboros.recipes import build_index
from ouroboros.train import train

Row = dict[str, object]


def run() -> None:
    rows = [*_indexes(), *_filters(), *_predictors()]
    report("execution", rows)
    if "full" in os.environ.get("OURO_BENCH_PARTS", "").split():
        paper.publish("execution", rows)


def _row(name: str, model: str, each: object, alone: object, size: object, quality: str) -> Row:
    """`each` and `alone` are nanoseconds for one of many, and for one that is waited for."""
    assert isinstance(each, float) and isinstance(size, int)
    figures = {"Million a second": 1000 / each, "Latency, ns": alone, "kB": size / 1000}
    return {"Application": name, "Model": model, **figures, "Quality": quality}


def _indexes() -> Iterator[Row]:
    keys = index.key_set("lognormal")
    build_index(keys, epsilon=1000, hidden=(1000, 100)).save(trained := work("paper.ouro"))
    entries = index.contest(native_program("index"), keys, trained)
    chosen = {
        "1-1000-1 and 1-100-1, proved, ε = 1000": lambda e: e[:2] == ("ours", "1000"),
        "Our spline, proved, ε = 16": lambda e: e[:2] == ("ours", "16"),
        "RMI, its best within 50 kB": lambda e: e.family == "RMI" and e.size <= 50_000,
        "B-tree": lambda e: "btree" in e.family,
    }
    for label, fits in chosen.items():
        if best := min(filter(fits, entries), key=lambda e: e.dependent, default=None):
            each, wrong = best.batched or best.independent, f"{best.wrong} wrong"
            yield _row("index", label, each, best.dependent, best.size, wrong)


def _filters() -> Iterator[Row]:
    table = read_table(shared("data/points/boston_crime_2016_2017.csv"), ["Lat", "Long"])
    keys, program = np.unique(table[(table != -1).all(axis=1)], axis=0), native_program("filter")
    for options, labels in (
        (filters.PAPER, {"ours": "2-50-50-1, proved to pass 2.5%, and a backup"}),
        ([], {"ours": "Our choice, proved", "scalable": "Scalable Bloom", "libbloom": "libbloom"}),
    ):
        filters.build_row("Boston", keys, options)
        for row in filters.with_uniform(program, keys):
            if label := labels.get(str(row["filter"])):
                each, rate = row.get("batched ns", row["absent ns"]), row["false positives %"]
                quality = f"{rate:.1f}% false positives"
                yield _row("filter", label, each, row["absent ns"], row["bytes"], quality)


def _predictors() -> Iterator[Row]:
    app, program = application("latency", "ours"), native_program("inference")
    (task,), bundle, onnx, rows = (
        app.tasks,
        *(work(f"latency.{e}") for e in ("ouro", "onnx", "f32")),
    )
    assert app.held_out is not None
    np.resize(app.held_out.inputs, (65_536, 9)).astype(np.float32).tofile(rows)
    free = SpecSet(task.specs.inputs, "slow", [Reachability("slow < 1e30")])
    for label, own in {
        "9-300-300-1, signed weights, proved": replace(task, hidden=(300, 300), weights="signed"),
        "9-300-300-1, no spec": replace(task, specs=free, hidden=(300, 300)),
        "9-32-32-1, proved": task,
        "9-256-1, as LinnOS, no spec": replace(task, specs=free, hidden=(256,)),
    }.items():
        model = train(own).model
        assert model is not None
        model.save(bundle)
        save_network(model, onnx, "onnx")
        times = time_natively(program, bundle, onnx, rows, model.kernel)
        each, alone = (times[f"ours {mode}"]["p50"] for mode in ("batch", "chained"))
        size = sum(layer.weight.nbytes + layer.bias.nbytes for layer in model.network.layers)
        yield _row("latency", label, each, alone, size, f"{app.accuracy(model.network):.1f}% right")
