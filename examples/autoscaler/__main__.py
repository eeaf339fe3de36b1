"""python -m examples.autoscaler FOLDER"""

import math
import sys
from pathlib import Path

import numpy as np

from examples.controllers import prepare, train_and_run


def set_up(folder: Path) -> Path:
    """The log is of a thrifty policy. It does well under a usual load, and overflows under a
    harsh."""
    random, backlog, load, drift, log = np.random.default_rng(0), 0.0, 400.0, 0.0, []
    starting = ready = 8
    for _ in range(20_000):
        drift = min(max(0.9 * drift + random.normal(0, 2), -15), 15)
        wanted = (load + 0.08 * backlog) / 50 - 0.5 + random.normal(0, 0.05)
        log.append((backlog, load, wanted))
        replicas = min(max(math.ceil(wanted), 2), 30)
        backlog = max(backlog + load + random.uniform(-30, 30) - 50 * ready, 0)
        load, starting, ready = min(max(load + drift, 100), 900), replicas, min(starting, replicas)
    return prepare(Path(__file__).parent, folder, "backlog,load,wanted", log)


if __name__ == "__main__":
    place = Path(sys.argv[1] if len(sys.argv) > 1 else "build/autoscaler")
    raise SystemExit(train_and_run(place, set_up(place)))
