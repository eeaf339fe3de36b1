"""Five applications, trained by five methods, as in Figures 8 to 11 of Wei et al. (MLSys 2023).

Finished runs stay in build/bench/training_runs.jsonl, so it resumes. Delete that to start again.

OURO_BENCH_PARTS   `quick`, the default, or `full`
JOBS               how many runs at a time, each on one core; by default 1
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from multiprocessing import get_context

from bench.common import WORK, Journal, Skipped, markdown, report
from bench.common.applications import NAMES, application
from bench.training.plots import draw
from bench.training.runs import METHODS, Run, runs_of
from bench.training.tables import training_tables
from integrations.redis_allocator.server import Missing

# (application, shapes, seed, method)
_TIERS = {
    "quick": list(product(["index", "latency", "filter"], ["ours"], [0], ["full", "vanilla"])),
    "full": [
        (name, shapes, seed, method)
        for shapes, seed in (("ours", 0), ("paper", 0), ("ours", 1), ("ours", 2))
        for name, method in product(NAMES, reversed(METHODS[1:]))
    ],
}


def run() -> None:
    tier = "full" if "full" in os.environ.get("OURO_BENCH_PARTS", "").split() else "quick"
    journal, keys = Journal("training"), {" ".join(map(str, job)): job for job in _TIERS[tier]}
    with ProcessPoolExecutor(int(os.environ.get("JOBS", 1)), get_context("spawn")) as pool:
        try:
            # All are made first, so that making one does not slow another's run.
            jobs = {
                key: (application(name, shapes), method, seed)
                for key, (name, shapes, seed, method) in keys.items()
                if key not in journal.runs
            }
            started = {pool.submit(runs_of, *job): key for key, job in jobs.items()}
            for future in as_completed(started):
                journal.add(started[future], future.result())
                print(f"training: {started[future]}", file=sys.stderr)
        except Missing as why:
            raise Skipped(str(why)) from None
        finally:
            pool.shutdown(cancel_futures=True)
    runs: list[Run] = [
        {"application": name, "shapes": shapes, "seed": seed, "method": method} | each
        for key, (name, shapes, seed, _) in keys.items()
        for method, each in journal.runs[key].items()
    ]
    report("training", runs, show=False)
    draw(runs, WORK)
    for rows in training_tables(runs).values():
        print(f"\n{markdown(rows)}")
