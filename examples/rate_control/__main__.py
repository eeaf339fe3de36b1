"""python -m examples.rate_control FOLDER"""

import shutil
import sys
from pathlib import Path

import numpy as np

from ouroboros.cli import main


def run(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("task.toml", "loop.toml"):
        shutil.copy(Path(__file__).with_name(name), folder)
    # The policy to imitate: back off smoothly as the queue grows.
    queue = np.linspace(0, 200, 2001)
    rows = np.c_[queue, 10 + 110 * np.exp(-((queue / 55) ** 2))]
    np.savetxt(folder / "policy.csv", rows, delimiter=",", header="queue,target", comments="")
    status = main(["train", str(folder / "task.toml"), "-o", str(folder / "controller.ouro")])
    plot = ["--plot", str(folder / "loop.png")]
    return status or main(["verify-loop", str(folder / "loop.toml"), *plot])


if __name__ == "__main__":
    raise SystemExit(run(Path(sys.argv[1] if len(sys.argv) > 1 else "build/rate_control")))
