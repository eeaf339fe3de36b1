"""The learned filter beside its peers, at 1% false positives; and the paper's own set-up.

libbloom (Debian's libbloom-dev) is used if installed.
"""

import json
import math
import subprocess
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bench.common import OUROBOROS, native_program, report, shared, timed, work
from ouroboros import load_filter
from ouroboros.arrays import Floats
from ouroboros.formats.tables.reader import read_table

QUERIES = 2**20
NEAR = 50 / 111_000  # Degrees: 50 m from north to south.
UNIFORM = ["--queries", "uniform"]
PAPER = [*UNIFORM, "--hidden", "50", "50", "--share", "0.025", "--fpr", "0.03"]

Row = dict[str, object]


def run() -> None:
    program = native_program("filter")
    boston, geonames = (
        np.unique(read_table(shared(f"data/points/{name}.csv"), ["Lat", "Long"]), axis=0)
        for name in ("boston_crime_2016_2017", "geonames_cities500")
    )
    placed = boston[(boston != -1).all(axis=1)]
    contests, builds = list[Row](), list[Row]()
    for name, keys in (("Boston", placed), ("GeoNames", geonames)):
        builds.append(build_row(name, keys, UNIFORM))
        contests += ({"keys": name} | row for row in contest(program, keys))
    builds.append(build_row("Boston, the paper's set-up", placed, PAPER))
    builds.append(build_row("Boston with placeholders, the paper's set-up", boston, PAPER))
    builds.append(build_row("Boston with placeholders", boston, UNIFORM))
    builds.append(build_row("Boston, for any queries (the default)", placed, []))
    report("filter", contests)
    report("filter", builds)
    report("filter", contests + builds, show=False)


def build_row(name: str, keys: Floats, options: list[str]) -> Row:
    table, bundle = work("points.csv"), work("filter.ouro")
    np.savetxt(table, keys, "%.17g", ",", header="Lat,Long", comments="")
    command = ["filter", "build", str(table), "--columns", "Lat,Long", "-o", str(bundle)]
    build = timed([*OUROBOROS, *command, *options])
    assert build.status == 0
    started = time.perf_counter()
    found = load_filter(bundle)
    return {
        "keys": name,
        "load s": time.perf_counter() - started,
        "build s": build.seconds,
        "peak MB": build.megabytes,
        "network": found.notes.get("network"),
        "proved share %": 100 * found.proved_share,
        "in the backup": found.notes.get("backup_keys"),
        "bytes": found.nbytes,
        "file": bundle.stat().st_size,
        "worst rate %": 100 * found.worst_rate,
    }


def contest(program: Path, keys: Floats) -> Iterator[Row]:
    random = np.random.default_rng(1)
    keys = random.permutation(keys)
    uniform = random.uniform(keys.min(axis=0), keys.max(axis=0), (QUERIES, 2))
    turn = random.uniform(0, 2 * math.pi, QUERIES)
    near = random.choice(keys, QUERIES) + NEAR * np.c_[np.sin(turn), np.cos(turn)]
    files = [work(f"{name}.f64") for name in ("keys", "uniform", "near")]
    for points, file in zip((keys, uniform, near), files, strict=True):
        points.tofile(file)
    arguments = [work("filter.ouro"), files[0], len(keys), *files[1:], QUERIES]
    printed = subprocess.check_output([program, *map(str, arguments)], text=True)
    notes, times = map(json.loads, printed.split("\n", 1))
    plain = len(keys) * -math.log(0.01) / math.log(2) ** 2 / 8
    for name, (size, missed, passed, passed_near) in notes.items():
        row = _row(name, size, plain, missed, passed / QUERIES, passed_near / QUERIES)
        modes = [mode for mode in ("absent", "key", "batched") if f"{name} {mode}" in times]
        yield row | {f"{mode} ns": times[f"{name} {mode}"]["p50"] for mode in modes}
    if find_spec("pybloom_live"):
        yield _pybloom(keys, uniform[: 2**16], near[: 2**16], plain)


def _row(name: str, size: int, plain: float, missed: int, rate: float, near: float) -> Row:
    row: Row = {"filter": name, "bytes": size, "of plain": size / plain, "missed": missed}
    return row | {"false positives %": 100 * rate, "near keys %": 100 * near}


def _pybloom(keys: Floats, uniform: Floats, near: Floats, plain: float) -> Row:
    peer = import_module("pybloom_live").ScalableBloomFilter(error_rate=0.01)
    for key in keys:
        peer.add(key.tobytes().hex())
    shares, times = [], []
    for points in (keys, uniform, near):
        texts, started = [point.tobytes().hex() for point in points], time.perf_counter()
        shares.append(sum(text in peer for text in texts) / len(texts))
        times.append((time.perf_counter() - started) / len(texts) * 1e9)
    size, missed = sum(each.num_bits for each in peer.filters) // 8, (1 - shares[0]) * len(keys)
    row = _row("pybloom-live", size, plain, round(missed), *shares[1:])
    return row | {"absent ns": times[1], "key ns": times[0]}
