"""One application, trained by one method on one core."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from bench.common.applications import Application
from ouroboros import Task
from ouroboros.graph.integers import AnyNetwork
from ouroboros.task import SWITCHES
from ouroboros.train import Progress, train
from ouroboros.train.data import Rows, load_data
from ouroboros.train.trainer import Trainer
from ouroboros.verify.claims import ClaimTable
from ouroboros.verify.outcome import Budget

TIMEOUT = 120
# Each method has the switches of the one before it, too. Plain training has no loop.
_ADDED = {
    "vanilla": ["counterexamples"],
    "spec data": ["sampling", "spec_loss"],
    "early rejection": ["early_rejection", "fine_tuning"],
    "full": ["bound_loss"],
}
METHODS = ["plain", *_ADDED]

Run = dict[str, Any]


def plainly(task: Task, rows: Rows, arithmetic: str) -> AnyNetwork:
    """The loop's first round, which sees only the data."""
    trainer = Trainer(task, rows, arithmetic)
    trainer.finish_round(Budget())
    return trainer.network()


def runs_of(app: Application, method: str, seed: int) -> dict[str, Run]:
    """The full loop comes with plain training, to be tried on its counterexamples."""
    torch.set_num_threads(1)
    on = [switch for each in METHODS[1 : METHODS.index(method) + 1] for switch in _ADDED[each]]
    switches: dict[str, Any] = {switch: switch in on for switch in SWITCHES}
    tasks = [replace(task, seed=seed, **switches) for task in app.tasks]
    started, searching, rounds = time.monotonic(), 0.0, 0
    for task in tasks:
        course: list[Progress] = []
        left = max(started + TIMEOUT - time.monotonic(), 1e-3)
        result = train(
            task, arithmetic=app.arithmetic, timeout=left, threads=1, on_progress=course.append
        )
        searching += result.progress.search_seconds
        rounds += result.progress.round
        if result.verdict != "proved":
            break
    run: Run = {"proved": result.verdict == "proved", "seconds": time.monotonic() - started}
    run |= {"searching": searching, "rounds": rounds, "accuracy": app.accuracy(result.network)}
    if method != "full":
        return {method: run}

    started = time.monotonic()
    networks = [plainly(each, load_data(each).training, app.arithmetic) for each in tasks]
    plain: Run = {"seconds": time.monotonic() - started, "accuracy": app.accuracy(networks[-1])}
    if len(tasks) == 1:
        run["course"] = [
            [
                p.seconds,
                p.search_seconds,
                *[p.quality.get("accuracy", v) for v in p.quality.values()][:1],
            ]
            for p in course
        ]
        run["met"], plain["met"] = (_met(task, n, course) for n in (result.network, networks[0]))
    return {"plain": plain, method: run}


def _met(task: Task, network: AnyNetwork, course: Sequence[Progress]) -> list[int]:
    """How many of the loop's counterexamples the network gets right, and how many there are."""
    right: list[bool] = []
    specs = task.specs
    for progress in course:
        for spec, finding in zip(specs.specs, progress.findings, strict=False):
            for each in finding.counterexamples:
                outputs = network(each.inputs).astype(np.float64)
                if order := spec.order:
                    first, second = outputs[:, specs.outputs.index(order.output)]
                    right.append(first - second <= float(order.most_fall))
                else:
                    table = ClaimTable([specs.clauses(spec)], specs.outputs)
                    right.append(table.margins(outputs, np.zeros(1, np.int64))[0] > 0)
    return [int(sum(right)), len(right)]
