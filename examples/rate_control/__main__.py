"""python -m examples.rate_control FOLDER"""

import sys
from pathlib import Path

import numpy as np

from examples.controllers import prepare, train_and_run


def set_up(folder: Path) -> Path:
    """The log is of a gentle policy. It does well in usual traffic, and breaks the goal in
    harsh."""
    random, queue, rate, others, log = np.random.default_rng(0), 40.0, 75.0, 25.0, []
    for _ in range(20_000):
        others = min(max(25 + 0.95 * (others - 25) + random.normal(0, 1.5), 10), 40)
        target = 75 - 0.3 * (queue - 40) + random.normal(0, 0.5)
        log.append((queue, target))
        queue, rate = max(queue + 0.1 * (rate + others - 100), 0), (rate + target) / 2
    return prepare(Path(__file__).parent, folder, "queue,target", log)


if __name__ == "__main__":
    place = Path(sys.argv[1] if len(sys.argv) > 1 else "build/rate_control")
    raise SystemExit(train_and_run(place, set_up(place)))
