"""Repairs the ACAS Xu networks that break property 2, with the command, start-up included.

NETWORKS  which to run, such as 2_1,4_9; by default all 39
"""

import csv
import json
import os
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench.common import OUROBOROS, report, shared, timed, work
from ouroboros import load, load_network, load_spec
from ouroboros.specs.ranges import ends_of

SECONDS, ADVICE, ALERTS = 60, 0.995, 0.97  # The targets, for each network.
POINTS = 1_000_000


def run() -> None:
    folder, spec = shared("data/vnncomp/acasxu"), shared("tasks/acas_repair.toml")
    with (folder / "instances.csv").open() as file:
        broken = [row[0] for row in csv.reader(file) if "prop_2." in row[1] and row[3] == "sat"]
    wanted = os.environ.get("NETWORKS", "").split(",")
    rows = []
    for name in broken:
        if any(f"run2a_{each}" in name for each in wanted):
            rows.append(_repaired(folder / name, spec))
            print(rows[-1], flush=True)
    report("repair", rows)
    report("repair_summary", _summary(rows))


def _repaired(onnx: Path, spec: Path) -> dict[str, Any]:
    bundle = work("repaired.ouro")
    bundle.unlink(missing_ok=True)
    done = timed([*OUROBOROS, "repair", onnx, spec, "-o", bundle, "--json", "--timeout", "120"])
    result = json.loads(done.output)
    row = {"network": "_".join(onnx.name.split("_")[2:4]), "verdict": result["verdict"]}
    row |= {"seconds": done.seconds, "MB": done.megabytes, "rounds": result.get("rounds", 0)}
    if done.status:
        return row
    specs = load_spec(spec)
    low, high = ends_of(specs.inputs)
    points = np.random.default_rng(12345).uniform(low, high, (POINTS, len(low)))
    before = load_network(onnx)(points).argmin(axis=1)
    after = load(bundle, require=specs).predict(points).argmin(axis=1)
    same = before == after
    kept = {"advice": float(same.mean()), "alerts": float(same[before > 0].mean())}
    return row | {name: f"{share:.5f}" for name, share in kept.items()}


def _summary(rows: list[dict[str, Any]]) -> list[dict[str, object]]:
    proved = [row for row in rows if row["verdict"] == "proved"]
    summary: list[dict[str, object]] = []
    for name, target, way in (
        ("seconds", SECONDS, -1),
        ("advice", ADVICE, 1),
        ("alerts", ALERTS, 1),
    ):
        values = [float(row[name]) for row in proved] or [float("nan")]
        met = sum(way * value >= way * target for value in values)
        middle, worst = median(values), way * min(way * value for value in values)
        figures = {"median": f"{middle:.4g}", "worst": f"{worst:.4g}"}
        summary.append({"": name, "target": target, **figures, "met": f"{met} of {len(rows)}"})
    return summary
