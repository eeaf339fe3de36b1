"""The learned index beside its peers, as size against time; and what building and checking cost.

PGM_INCLUDE   the folder that holds pgm/pgm_index.hpp. Abseil's B-tree is used if installed.
ALEX_INCLUDE  the folder that holds alex.h
SETS          which to run: geonames, ipv4, ipv6, flights, lognormal, 10m, scale, paper, texts, maps
"""

import json
import os
import statistics
import subprocess
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.common import OUROBOROS, native_program, report, shared, timed, work
from bench.index import owned
from ouroboros import _runtime, load_index
from ouroboros.arrays import Keys
from ouroboros.formats.tables.keys import read_keys
from ouroboros.recipes import build_index

REAL = {
    "geonames": "geonames_ids_uint64",
    "ipv4": "ipv4_ranges_uint64",
    "ipv6": "ipv6_prefixes_uint64",
    "flights": "nycflights_sched_ts_uint64",
}
FILES = REAL | {"lognormal": "lognormal_120k.csv"}
EPSILONS = (16, 8, 32, 128, 1024)  # The default first.
BUDGETS = {"4 kB": 4e3, "32 kB": 32e3, "256 kB": 256e3, "any size": float("inf")}

Row = dict[str, object]


class Entry(NamedTuple):
    family: str
    setting: str
    size: int
    wrong: int
    dependent: float
    independent: float
    batched: float | None


def run() -> None:
    wanted = os.environ.get(
        "SETS", ",".join([*FILES, "10m", "scale", "paper", "texts", "maps"])
    ).split(",")
    scale = [_scale(count) for count in (10**6, 10**7) if "scale" in wanted]
    program = native_program("index")
    contests = {name: contest(program, key_set(name)) for name in [*FILES, "10m"] if name in wanted}
    tables = {
        "fastest": [row for name, each in contests.items() for row in _fastest(name, each)],
        "sizes": list(_by_size([each for name, each in contests.items() if name in REAL])),
        "scale": scale,
        "paper": [_paper()] if "paper" in wanted else [],
        "texts": list(owned.texts()) if "texts" in wanted else [],
        "maps": list(owned.maps({n: key_set(n) for n in [*REAL, "10m"]}))
        if "maps" in wanted
        else [],
    }
    for rows in filter(None, tables.values()):
        report("index", rows)
    tables["all"] = [{"set": name} | e._asdict() for name, each in contests.items() for e in each]
    report("index", [{"table": k} | row for k, rows in tables.items() for row in rows], show=False)


def _lognormal(count: int) -> Keys:
    return np.sort((np.random.default_rng(0).lognormal(0, 2, count) * 1e9).astype(np.uint64))


def key_set(name: str) -> Keys:
    return read_keys(shared(f"data/keys/{FILES[name]}")) if name in FILES else _lognormal(10**7)


def contest(program: Path, keys: Keys, *others: Path) -> list[Entry]:
    keys.tofile(raw := work("keys.u64"))
    bundles = [work(f"index_{epsilon}.ouro") for epsilon in EPSILONS]
    for epsilon, bundle in zip(EPSILONS, bundles, strict=True):
        build_index(keys, epsilon=epsilon).save(bundle)
    printed = subprocess.check_output([program, raw, str(len(keys)), *bundles, *others], text=True)
    notes, times = map(json.loads, printed.split("\n", 1))
    modes = ("dependent", "independent", "batched")
    entries = []
    for name, (size, wrong) in notes.items():
        family, _, setting = name.rpartition(":")
        medians = [times.get(f"{name} {mode}", {}).get("p50") for mode in modes]
        entries.append(Entry(family, setting, size, wrong, *medians))
    return entries


def _families(entries: list[Entry]) -> dict[str, list[Entry]]:
    return {e.family: [each for each in entries if each.family == e.family] for e in entries}


def _fastest(name: str, entries: list[Entry]) -> Iterator[Row]:
    """A peer has its best setting in each column. Ours has its default."""
    plain = entries[0]
    for family, own in _families(entries).items():
        chosen = own[:1] if family.startswith("ours") else own
        best = min(chosen, key=lambda entry: entry.dependent)
        independent = min(entry.independent for entry in chosen)
        row: Row = {"set": name, "index": family, "kB": best.size / 1000}
        row |= {"dependent ns": best.dependent, "times": plain.dependent / best.dependent}
        row |= {"independent ns": independent, "times, ind.": plain.independent / independent}
        if best.batched:
            row |= {"batched ns": best.batched, "times, batched": plain.independent / best.batched}
        yield row | {"wrong": sum(entry.wrong for entry in own)}


def _by_size(contests: list[list[Entry]]) -> Iterator[Row]:
    """The geometric mean of the speed-up over std::lower_bound, which counts where nothing fits."""
    for family in ("ours", "RMI", "RadixSpline", "PGM") if contests else ():
        row: Row = {"index": family}
        for label, budget in BUDGETS.items():
            speed_ups = [
                max(
                    entries[0].dependent / entry.dependent
                    for entry in entries
                    if entry is entries[0] or (entry.family == family and entry.size <= budget)
                )
                for entries in contests
            ]
            row[label] = statistics.geometric_mean(speed_ups)
        if family in _families(contests[0]):
            yield row


def _scale(count: int) -> Row:
    keys, file, bundle = _lognormal(count), work("keys.sosd"), work("scale.ouro")
    np.r_[np.uint64(count), keys].tofile(file)
    build = timed([*OUROBOROS, "index", "build", file, "-o", bundle])
    check = timed([*OUROBOROS, "check", bundle, "--keys", file])
    assert build.status == check.status == 0
    return {
        "keys": count,
        "index build, s": build.seconds,
        "peak MB": build.megabytes,
        "check --keys, s": check.seconds,
        "ouro_index_build, s": min(
            timeit.repeat(lambda: _runtime.Index.build(keys, 0), number=1, repeat=3)
        ),
        "build_index, s": min(timeit.repeat(lambda: build_index(keys), number=1, repeat=3)),
        "load_index, s": min(timeit.repeat(lambda: load_index(bundle, keys), number=1, repeat=3)),
    }


def _paper() -> Row:
    file, bundle = shared(f"data/keys/{FILES['lognormal']}"), work("paper.ouro")
    options = ["--epsilon", "1000", "--hidden", "1000", "100"]
    build = timed([*OUROBOROS, "index", "build", file, "-o", bundle, *options])
    index, keys = load_index(bundle, file), read_keys(file)
    window = index.window(keys)
    inner = (window[:, 0] > 0) & (window[:, 1] < len(keys))  # Where the middle is the prediction.
    errors = np.abs(window.mean(axis=1) - index.lower_bound(keys))[inner]
    figures = {"s": build.seconds, "bytes": index.nbytes}
    return {**index.notes, **figures, "mean error": errors.mean(), "largest": errors.max()}
