"""The allocator under Redis: its model's quality, the memory that it holds, and its speed."""

import csv
import json
import operator
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from ctypes.util import find_library
from pathlib import Path

from bench.allocator import memory as allocator_memory
from bench.common import OUROBOROS, ROOT, Skipped, native_program, report, timed, work
from integrations.redis_allocator.server import Missing, Server, started
from integrations.redis_allocator.workloads import WORKLOADS, play, steps_of
from ouroboros import load
from ouroboros.recipes import read_traces, score_lifetimes
from ouroboros.recipes.allocator.recording import preloading

TRAINED_ON = ("inboxes", "cache")
SCALE = 0.3  # Of the recorded runs.
PARTS = ("quality", "memory", "untouched", "throughput", "calls")
COMMANDS = "set,get,incr,lpush,rpop,sadd,hset,zadd"

Row = dict[str, object]
Environment = Mapping[str, str]


def run() -> None:
    """OURO_BENCH_PARTS may name some of PARTS."""
    parts = os.environ.get("OURO_BENCH_PARTS", " ".join(PARTS)).split()
    model, tables = work("allocator.ouro"), []
    if {"memory", "throughput", "calls"} & set(parts):
        contenders(model)  # So that a missing peer stops it before the training.
    try:
        if "quality" in parts or not model.exists():
            tables += [list(_training(model)), list(_quality(model))]
        if "memory" in parts:
            tables.append(list(allocator_memory.compare(contenders(model))))
        if "throughput" in parts:
            tables.append(list(_throughput(model)))
    except Missing as why:
        raise Skipped(str(why)) from None
    if "untouched" in parts:
        tables.append(list(_untouched()))
    if "calls" in parts:
        tables.append(list(_calls()))
    for table in tables:
        report("allocator", table)
    report("allocator", [row for table in tables for row in table], show=False)


def _ours(model: Path, mode: str) -> Environment:
    return preloading() | {"OURO_MALLOC_MODEL": str(model), "OURO_MALLOC_MODE": mode}


def contenders(model: Path) -> dict[str, Environment]:
    """Each is asked to use huge pages, if it can be."""
    found = {"ours": _ours(model, "fast"), "prediction off": preloading()}
    for name, library, settings in (
        ("jemalloc", "jemalloc", {"MALLOC_CONF": "thp:always"}),
        ("mimalloc", "mimalloc", {"MIMALLOC_LARGE_OS_PAGES": "1"}),
        ("tcmalloc", "tcmalloc_minimal", {}),
        ("glibc", "c", {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}),
    ):
        if not (file := find_library(library)):
            raise Skipped("it needs libjemalloc2, libmimalloc2.0 and libtcmalloc-minimal4")
        found[name] = {"LD_PRELOAD": file, **settings}
    return found


def recorded(name: str, seed: int) -> Path:
    trace = work(f"{name}-{seed}.trace")
    steps = steps_of(name, seed, SCALE)
    launcher = [*OUROBOROS, "allocator", "record", "-o", str(trace), "--"]
    with started(work("redis"), launcher=launcher) as server:
        play(server, steps)
    return trace


def _training(model: Path) -> Iterator[Row]:
    traces = [recorded(name, 0) for name in TRAINED_ON]
    for bundle, width in ((model, "32"), (work("allocator-300.ouro"), "300")):
        words = ["allocator", "train", *traces, "-o", bundle, "--hidden", width, width]
        done = timed([*OUROBOROS, *map(str, words)])
        assert done.status == 0
        start = timed(["env", *(f"{k}={v}" for k, v in _ours(bundle, "fast").items()), "true"])
        yield {
            "model": "-".join(map(str, load(bundle).network.widths)),
            "training s": done.seconds,
            "check at start ms": 1000 * start.seconds,
            "bundle kB": bundle.stat().st_size / 1000,
        }


def _quality(model: Path) -> Iterator[Row]:
    ours, wide = load(model), load(work("allocator-300.ouro"))
    for name in WORKLOADS:
        trace = read_traces(recorded(name, 1))
        score = score_lifetimes(ours, trace)
        (counts := work("counts.json")).unlink(missing_ok=True)
        audited = {**_ours(model, "audit"), "OURO_MALLOC_COUNTS": str(counts)}
        with started(work("redis"), audited) as server:
            play(server, steps_of(name, 2, SCALE, pace=0.05))
            _requests_per_second(server, 16, 20_000)
        audit = json.loads(counts.read_text())
        yield {
            "workload": name + " (not trained on)" * (name not in TRAINED_ON),
            "right %": 100 * score.right,
            "300 wide %": 100 * score_lifetimes(wide, trace).right,
            "majority %": 100 * score.majority,
            "ceiling %": 100 * score.ceiling,
            "audited": sum(audit["answers"]),
            **{key: audit[key] for key in ("other_features", "other_class", "unread")},
        }


def _requests_per_second(server: Server, pipeline: int, requests: int) -> float:
    words = f"-t {COMMANDS} -P {pipeline} -n {requests} -r 100000 -d 64 --csv".split()
    text = subprocess.check_output(["redis-benchmark", "-s", server.socket, *words], text=True)
    return statistics.geometric_mean(float(row["rps"]) for row in csv.DictReader(text.splitlines()))


def _throughput(model: Path) -> Iterator[Row]:
    """All servers stay up and take short turns, because the machine's speed drifts."""
    every = contenders(model) | {"ours, exact": _ours(model, "exact")}
    rows: dict[str, Row] = {name: {"allocator": name} for name in every}
    with ExitStack() as running:
        servers = {k: running.enter_context(started(work("redis") / k, every[k])) for k in every}
        for kind, pipeline, requests in (("pipelined", 16, 40_000), ("one at a time", 1, 3000)):
            print(f"allocator: throughput, {kind}", file=sys.stderr)
            rates = {name: list[float]() for name in every}
            for turn in range(21):
                for name in random.Random(turn).sample(list(every), len(every)):
                    count = requests // (10 if "exact" in name else 1)
                    rates[name].append(_requests_per_second(servers[name], pipeline, count))
            for name, own in rates.items():
                ratios = map(operator.truediv, own, rates["jemalloc"])
                rows[name][f"{kind}, per s"] = statistics.median(own)
                rows[name][f"{kind}, of jemalloc"] = statistics.median(ratios)
    yield from rows.values()


def _untouched() -> Iterator[Row]:
    source, program = ROOT / "tests/redis/sparse.c", work("sparse")
    subprocess.check_call(["cc", "-O2", "-pthread", source, "-o", program])
    for case, words in (
        ("300 barely used callocs of 1 MB", "1 300 1000000 100 calloc"),
        ("32 nearly idle threads", "32 40 0 16 malloc"),
        ("200 objects of 1.1 MB", "1 200 1100000 1100000 malloc"),
    ):
        row: Row = {"case": case}
        for name, settings in (("ours", preloading()), ("glibc", {})):
            printed = subprocess.check_output([str(program), *words.split()], env=settings)
            row[f"{name}, MB"] = int(printed.split()[0]) / 1000
        yield row


def _calls() -> Iterator[Row]:
    program, trace, model = native_program("allocator"), work("calls.trace"), work("calls.ouro")
    (rules := work("calls.toml")).write_text('[[rule]]\nunder = "main"\nlifetime = "brief"\n')
    for words in (
        ["record", "-o", trace, "--", program, "16384"],
        ["train", trace, "-o", model, "--rules", rules, "--limits", "1", "10", "100"],
    ):
        assert timed([*OUROBOROS, "allocator", *map(str, words)]).status == 0
    for name, settings in (contenders(model) | {"ours, exact": _ours(model, "exact")}).items():
        command = [str(program), "8192" if "exact" in name else "409600"]
        times = json.loads(subprocess.check_output(command, env={**os.environ, **settings}))
        yield {"allocator": name} | {f"{key}, ns": value for key, value in times.items()}
