"""The two examples: trained until their goals are proved for ever, and then with no goal."""

import json
import re
import subprocess
import time
from pathlib import Path

from bench.common import OUROBOROS, report, timed, work
from examples.autoscaler.__main__ import set_up as set_up_autoscaler
from examples.rate_control.__main__ import set_up as set_up_rate_control
from ouroboros import load

_SEEDS = 0, 1, 2


def _trained(folder: Path, host: Path, task: str) -> tuple[dict[str, object], float]:
    """Its figures, and its tracking error in usual traffic."""
    (folder / "run.toml").write_text(task)
    bundle = folder / "controller.ouro"
    done = timed([*OUROBOROS, "train", folder / "run.toml", "-o", bundle, "--json"])
    if json.loads(done.output)["verdict"] != "proved":
        raise RuntimeError(f"{folder.name} was not proved: {done.output}")
    started = time.perf_counter()
    load(bundle)
    row: dict[str, object] = {"seconds": done.seconds, "peak MB": done.megabytes}
    row |= {"load ms": 1000 * (time.perf_counter() - started), "kB": bundle.stat().st_size / 1000}
    usual, harsh = subprocess.check_output([host, bundle], text=True).splitlines()
    row["in harsh traffic"] = harsh.partition(" from ")[2]
    return row, float(re.findall(r"tracking error ([^,]+)", usual)[0])


def run() -> None:
    rows = []
    for name, set_up in (("rate_control", set_up_rate_control), ("autoscaler", set_up_autoscaler)):
        host = set_up(folder := work(name))
        for seed in _SEEDS:
            task = f"{(folder / 'task.toml').read_text()}\n[train]\nseed = {seed}\n"
            row, error = _trained(folder, host, task)
            free, free_error = _trained(folder, host, task.replace('loop = "loop.toml"', ""))
            row |= {"with no goal": free["in harsh traffic"], "tracking error": error}
            rows.append(
                {"example": name, "seed": seed, **row, "ratio to no goal": error / free_error}
            )
    report("controllers", rows)
