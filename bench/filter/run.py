"""Our filters beside their peers, at 1% false positives; and the paper's own set-up.

libbloom (Debian's libbloom-dev) is used if installed.
"""

import json
import math
import subprocess
import time
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bench.common import OUROBOROS, Skipped, native_program, report, shared, timed, work
from bench.filter.sets import SETS, Pair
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
    for name, (kind, read) in SETS.items():
        try:
            build, rows = with_sample(program, kind, read())
        except Skipped as reason:
            print(f"left out {name}: {reason}")
            continue
        builds.append({"keys": name} | build)
        contests += ({"keys": name} | row for row in rows)
    for name, keys in (("Boston", placed), ("GeoNames", geonames)):
        builds.append(build_row(name, keys, UNIFORM))
        contests += ({"keys": name} | row for row in with_uniform(program, keys))
    builds.append(build_row("Boston, the paper's set-up", placed, PAPER))
    builds.append(build_row("Boston with placeholders, the paper's set-up", boston, PAPER))
    builds.append(build_row("Boston with placeholders", boston, UNIFORM))
    builds.append(build_row("Boston, for any queries (the default)", placed, []))
    report("filter", contests)
    report("filter", builds)
    report("filter", contests + builds, show=False)


def with_sample(program: Path, kind: str, pair: Pair) -> tuple[Row, list[Row]]:
    """The builder gets half of the non-members, and the rates are measured on the other half."""
    random = np.random.default_rng(1)
    keys, others = ([each[k] for k in random.permutation(len(each))] for each in map(sorted, pair))
    columns = [f"x{k}" for k in range(len(keys[0]) // 8)]  # If they are rows.
    files = work("keys.txt"), work("sample.txt")
    for file, content in zip(files, (keys, others[::2]), strict=True):
        if kind == "text":
            file.write_bytes(b"\n".join(content))
        else:
            _save(file, np.array(list(map(np.frombuffer, content))), columns)
    if kind == "text":
        form, near = ["--text", "key", "--header", "0"], [key + b"~" for key in keys]
    else:
        form = ["--columns", ",".join(columns)]
        near = [(np.frombuffer(key) + 0.5).tobytes() for key in keys]
    build = built(files[0], [*form, "--queries", str(files[1]), "--keep-sample"])
    return build, list(contest(program, kind, keys, others[1::2], near))


def build_row(name: str, keys: Floats, options: list[str]) -> Row:
    _save(table := work("points.csv"), keys, ["Lat", "Long"])
    return {"keys": name} | built(table, ["--columns", "Lat,Long", *options])


def _save(path: Path, rows: Floats, names: Sequence[str]) -> None:
    np.savetxt(path, rows, "%.17g", ",", header=",".join(names), comments="")


def built(keys: Path, options: list[str]) -> Row:
    bundle = work("filter.ouro")
    build = timed([*OUROBOROS, "filter", "build", keys, "-o", bundle, *options])
    assert build.status == 0
    started = time.perf_counter()
    found = load_filter(bundle)
    return {
        "load s": time.perf_counter() - started,
        "build s": build.seconds,
        "peak MB": build.megabytes,
        "distinct keys": found.notes["distinct_keys"],
        "model": found.notes.get("network") or found.notes.get("table"),
        "proved share %": 100 * found.proved_share,
        "held back %": None if found.measured_rate is None else 100 * found.measured_rate,
        "in the backup": found.notes.get("backup_keys"),
        "bytes": found.nbytes,
        "file": bundle.stat().st_size,
        "worst rate %": 100 * found.worst_rate,
    }


def with_uniform(program: Path, keys: Floats) -> Iterator[Row]:
    random = np.random.default_rng(1)
    keys = random.permutation(keys)
    uniform = random.uniform(keys.min(axis=0), keys.max(axis=0), (QUERIES, 2))
    turn = random.uniform(0, 2 * math.pi, QUERIES)
    near = random.choice(keys, QUERIES) + NEAR * np.c_[np.sin(turn), np.cos(turn)]
    sets = ([point.tobytes() for point in each] for each in (keys, uniform, near))
    yield from contest(program, "points", *sets)
    if find_spec("pybloom_live"):
        yield _pybloom(keys, uniform[: 2**16], near[: 2**16], _bloom_bytes(len(keys)))


def contest(program: Path, kind: str, *sets: list[bytes]) -> Iterator[Row]:
    """`sets` are the keys, the non-members, and queries that are close to keys."""
    files = [work(f"{name}.keys") for name in ("keys", "others", "near")]
    for keys, file in zip(sets, files, strict=True):
        head = np.r_[len(keys), np.cumsum([0, *map(len, keys)])].astype(np.uint64)
        file.write_bytes(head.tobytes() + b"".join(keys) + bytes(8))
    printed = subprocess.check_output([program, kind, work("filter.ouro"), *files], text=True)
    notes, times = map(json.loads, printed.split("\n", 1))
    count, others, near = map(len, sets)
    for name, (size, missed, passed, passed_near) in notes.items():
        row = _row(name, size, _bloom_bytes(count), missed, passed / others, passed_near / near)
        modes = [m for m in ("absent", "key", "batched", "build") if f"{name} {m}" in times]
        yield row | {f"{mode} ns": times[f"{name} {mode}"]["p50"] for mode in modes}


def _bloom_bytes(count: int) -> float:
    return count * -math.log(0.01) / math.log(2) ** 2 / 8


def _row(name: str, size: int, plain: float, missed: int, rate: float, near: float) -> Row:
    row: Row = {"filter": name, "bytes": size, "of Bloom": size / plain, "missed": missed}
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
