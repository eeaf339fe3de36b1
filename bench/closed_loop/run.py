"""Closed loops, most of them ARCH-COMP's, by the command line; and then the two examples.

MATCH  takes only the loops whose names have this regular expression, and no example
"""

import json
import os
import re
import shutil

from bench.closed_loop import controllers
from bench.common import OUROBOROS, ROOT, report, shared, timed, work

_OWN = ("quad", "tora", "pendulum", "pendulum_from_1.2")
_SHARED = {
    "data/closed_loop": ("airplane", "attitude", "double_pendulum", "docking_at_start", "docking"),
    "cases/loops": ("goal_or", "discrete_as_rates", "discrete"),
}


def run() -> None:
    folder = work("loops")
    folder.mkdir(exist_ok=True)
    for source in (*map(shared, _SHARED), ROOT / "bench/closed_loop"):
        for file in (*source.glob("*.toml"), *source.glob("*.onnx")):
            shutil.copyfile(file, folder / file.name)
    wider = (folder / "pendulum.toml").read_text().replace("1.175", "1.2")
    (folder / "pendulum_from_1.2.toml").write_text(wider)
    rows = []
    for name in (*_OWN, *(name for names in _SHARED.values() for name in names)):
        if not re.search(os.environ.get("MATCH", ""), name):
            continue
        loop = folder / f"{name}.toml"
        for arithmetic in ("float32", "real"):
            options = ["--arithmetic", arithmetic, "--plot", f"{loop}.{arithmetic}.png", "--json"]
            done = timed([*OUROBOROS, "verify-loop", loop, *options])
            row = {"loop": name, "arithmetic": arithmetic}
            row |= {key: json.loads(done.output)[key] for key in ("verdict", "certified")}
            rows.append({**row, "seconds": done.seconds, "peak MB": done.megabytes})
    report("closed_loop", rows)
    if "MATCH" not in os.environ:
        controllers.run()
