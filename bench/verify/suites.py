"""The instances that verifiers are compared on, with the time and the cores that each gets."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.common import shared

ANSWERS = {"proved": "unsat", "holds": "unsat", "unsat": "unsat", "violated": "sat", "sat": "sat"}


@dataclass(frozen=True)
class Suite:
    folder: str  # Under the folder of public data.
    threads: int
    timeout: float | None  # In seconds. With None, each instance has the competition's own.
    model: str = ""  # Only the instances with this in the name of their model.


SUITES = {
    "easy": Suite("cases/easy", 2, 10),
    "acasxu": Suite("data/vnncomp/acasxu", 1, None),
    "tll": Suite("data/competition/tll", 2, 30),
    "reach_prob_density": Suite("data/competition/reach_prob_density", 2, 30),
    "cora_mnist": Suite("data/competition/cora_mnist", 2, 30),
    "safenlp": Suite("data/competition/safenlp", 2, 20),
    "eran": Suite("data/vnncomp/eran", 2, 120, "relu"),
    "oval21": Suite("data/competition/oval21", 2, 300),
    "eran_sigmoid": Suite("data/vnncomp/eran", 1, None, "SIGMOID"),
    "lindex": Suite("data/vnncomp/nn4sys_lindex", 1, None),
    "mnist": Suite("data/mnist", 1, 20),
    "nn4sys_pensieve": Suite("data/competition/nn4sys_pensieve", 2, 120),
    "nn4sys_mscn": Suite("data/competition/nn4sys_mscn", 2, 120),
    "collins_rul": Suite("data/competition/collins_rul", 2, 120),
    "linearizenn": Suite("data/competition/linearizenn", 2, 120),
}


@dataclass(frozen=True)
class Instance:
    suite: str
    part: str  # The row of the report that it counts in.
    name: str
    model: Path
    spec: Path
    timeout: float
    threads: int
    expected: str


def instances(name: str) -> Iterator[Instance]:
    suite = SUITES[name]
    folder = shared(suite.folder)
    if name == "mnist":
        from bench.common.mnist import robustness_instances

        assert suite.timeout is not None
        for radius, onnx, vnnlib in robustness_instances():
            names = name, f"mnist {radius}", f"{onnx.name} {vnnlib.name}"
            yield Instance(*names, onnx, vnnlib, suite.timeout, suite.threads, "unknown")
        return
    listing = folder / ("expected.csv" if name == "easy" else "instances.csv")
    for row in csv.DictReader(listing.read_text().splitlines()):
        model, spec = list(row.values())[:2]
        if suite.model in model:
            timeout = suite.timeout or float(row["timeout_s"])
            expected = ANSWERS.get(row["expected"], "unknown")
            files = folder / model, folder / spec
            yield Instance(name, name, f"{model} {spec}", *files, timeout, suite.threads, expected)
