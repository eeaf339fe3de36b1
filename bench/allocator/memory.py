"""The memory that Redis holds under each allocator, over time."""

import ctypes
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from bench.common import work
from integrations.redis_allocator.server import started
from integrations.redis_allocator.workloads import WORKLOADS, Step, play, steps_of

PACE = 0.4  # All contenders run at once.
IDLE_SECONDS = 15  # jemalloc returns memory over ten.
_PR_SET_THP_DISABLE = 41


class Sample(NamedTuple):
    seconds: float
    # In MB:
    used: float  # By Redis's count, which includes the rounding of each size.
    held: float
    huge: float


def compare(contenders: Mapping[str, Mapping[str, str]]) -> Iterator[dict[str, object]]:
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    grid = figure.subplots(2, len(WORKLOADS))
    for column, workload in enumerate(WORKLOADS):
        steps = steps_of(workload, 3, pace=PACE)
        for row, pages in enumerate(["huge", "small"]):
            print(f"allocator: memory of {workload} on {pages} pages", file=sys.stderr)
            _deny_huge_pages(pages == "small")
            with ThreadPoolExecutor(len(contenders)) as pool:
                runs = pool.map(partial(_run, steps), contenders, contenders.values())
                samples = dict(zip(contenders, runs, strict=True))
            _deny_huge_pages(False)
            tightest = min(samples.values(), key=lambda run: run[-1].used)
            live = tightest[-1].used
            cells = {
                name: f"{run[len(steps)].held - live:.1f}, {run[-1].held - live:.1f}"
                for name, run in samples.items()
            }
            yield {"workload": workload, "pages": pages, "live MB": live, **cells}
            if pages == "huge":
                shares = {k: f"{run[-1].huge / run[-1].held:.0%}" for k, run in samples.items()}
                yield {"workload": "", "pages": "share on huge", "live MB": "", **shares}
            axes = grid[row][column]
            for name, run in samples.items():
                axes.plot([s.seconds for s in run], [s.held for s in run], label=name)
            axes.plot([s.seconds for s in tightest], [s.used for s in tightest], "k:", label="live")
            axes.set(title=f"{workload}, {pages} pages", xlabel="s", ylabel="MB", ylim=(0, None))
    figure.legend(*grid[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    figure.savefig(work("allocator.png"), dpi=80)


def _deny_huge_pages(denied: bool) -> None:
    """To this process and those that it starts."""
    words = map(ctypes.c_ulong, (denied, 0, 0, 0))
    if ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *words):
        raise OSError("cannot set the use of huge pages")


def _run(steps: list[Step], name: str, environment: Mapping[str, str]) -> list[Sample]:
    """A sample after each step, and then one a second."""
    samples = []
    with started(work("redis") / name, environment) as server:
        began = time.monotonic()

        def sample() -> None:
            memory = server.memory()
            sizes = int(server.info("used_memory")), memory["Anonymous"], memory["AnonHugePages"]
            samples.append(Sample(time.monotonic() - began, *(size / 1e6 for size in sizes)))

        play(server, steps, sample)
        for _ in range(IDLE_SECONDS):
            time.sleep(1)
            sample()
    return samples
