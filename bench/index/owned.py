"""What a storage engine keeps: an index of byte strings, and an ordered map."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import median

from bench.common import native_program, work
from ouroboros.arrays import Keys

Row = dict[str, object]

# From Debian: the package wamerican-insane, and the files of all installed packages.
_TEXTS = {"words": "usr/share/dict/american-english-insane", "paths": "var/lib/dpkg/info/*.list"}
_ROUNDS, _MOST_SECONDS = 5, 30


def texts() -> Iterator[Row]:
    program, path = native_program("texts"), work("texts")
    for name, pattern in _TEXTS.items():
        keys = sorted(
            {key for file in Path("/").glob(pattern) for key in file.read_bytes().splitlines()}
        )
        if not keys:
            continue
        path.write_bytes(b"\n".join([*keys, b""]))
        about, times = map(json.loads, subprocess.check_output([program, path]).split(b"\n", 1))
        ours, plain = times["ours"]["p50"], times["std::lower_bound"]["p50"]
        row: Row = {
            "set": name,
            "keys": len(keys),
            "kB": about["bytes"] / 1000,
            "wrong": about["wrong"],
        }
        yield row | {"std::lower_bound, ns": plain, "ours, ns": ours, "times": plain / ours}


def maps(sets: Mapping[str, Keys]) -> Iterator[Row]:
    """Each run is a process of its own, so that its heap is too. The maps take turns."""
    program, path = native_program("maps"), work("keys.u64")
    for name, keys in sets.items():
        keys.tofile(path)
        for percent in (5, 50):
            runs: dict[str, list[dict[str, float]]] = {"ours": [], "btree": [], "alex": []}
            for turn in range(_ROUNDS):
                for side in (side for side, done in runs.items() if len(done) == turn):
                    words = [str(each) for each in (program, path, len(keys), side, percent)]
                    with suppress(
                        subprocess.SubprocessError, ValueError
                    ):  # It is absent, or fails.
                        runs[side].append(
                            json.loads(subprocess.check_output(words, timeout=_MOST_SECONDS))
                        )
            row: Row = {"set": name, "inserts": f"{percent}%"}
            for side, done in runs.items():
                row[f"{side}, ns"] = median(each["ns"] for each in done) if done else "no result"
                row[f"{side}, B"] = done[0]["bytes"] if done else ""
            if runs["btree"]:
                pairs = zip(runs["btree"], runs["ours"], strict=True)
                row["times the B-tree"] = median(a["ns"] / b["ns"] for a, b in pairs)
            yield row | {
                "wrong": sum(int(each["wrong"]) for done in runs.values() for each in done)
            }
