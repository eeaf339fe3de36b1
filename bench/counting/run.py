"""What the counts of rows cost, beside the same model loaded with `no_counts`."""

import json
import subprocess
from statistics import median

import numpy as np

from bench.common import native_program, report, work
from ouroboros import Reachability, SpecSet, Task
from ouroboros.train import train

_MODELS = {
    "plain 9-32-32-1": ((32, 32), True, "float32"),
    "plain 9-16-1": ((16,), True, "float32"),
    "9-32-32-1 with input curves": ((32, 32), False, "float32"),
    "plain 9-32-32-1, integers": ((32, 32), True, "int"),
}


def run() -> None:
    program, bundle, path = native_program("counting"), work("counting.ouro"), work("counting.f32")
    random = np.random.default_rng(0)
    inside = random.uniform(-1, 1, (4096, 9))
    outside = inside + 3 * (random.random(inside.shape) < 0.012)
    specs = SpecSet({f"x{k}": (-1, 1) for k in range(9)}, "y", [Reachability("y < 100")])
    found: list[dict[str, object]] = []
    for name, (hidden, plain, arithmetic) in _MODELS.items():
        data = np.c_[inside, np.sin(inside.sum(axis=1))]
        task = Task(specs, data, "y", hidden=hidden, plain=plain, steps=300)
        model = train(task, arithmetic=arithmetic).model
        assert model is not None
        model.save(bundle)
        for rows, threads in ((inside, 1), (inside, 2), (outside, 1)):
            rows.astype(np.float32).tofile(path)
            times = json.loads(subprocess.check_output([program, bundle, path, str(threads)]))
            clamped = f"{(np.abs(rows) > 1).any(axis=1).mean():.0%}"
            found.append({"model": name, "threads": threads, "rows clamped": clamped})
            for call in ("rows", "batch"):
                counted, uncounted = (
                    median(t["p50"] for key, t in times.items() if key.split()[::2] == [side, call])
                    for side in ("counted", "uncounted")
                )
                found[-1] |= {
                    f"{call}, ns": counted,
                    f"{call}, cost": f"{counted / uncounted - 1:.1%}",
                }
    report("counting", found)
