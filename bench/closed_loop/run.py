"""ARCH-COMP's closed loops, by the command line."""

import json
import shutil

from bench.common import OUROBOROS, ROOT, report, shared, timed, work


def run() -> None:
    folder = work("loops")
    for source in (ROOT / "bench/closed_loop", shared("data/closed_loop")):
        shutil.copytree(source, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    wider = (folder / "pendulum.toml").read_text().replace("1.175", "1.2")
    (folder / "pendulum_from_1.2.toml").write_text(wider)
    rows = []
    for loop in sorted(folder.glob("*.toml")):
        for arithmetic in ("float32", "real"):
            options = ["--arithmetic", arithmetic, "--plot", f"{loop}.{arithmetic}.png", "--json"]
            done = timed([*OUROBOROS, "verify-loop", loop, *options])
            row = {"loop": loop.stem, "arithmetic": arithmetic}
            row["verdict"] = json.loads(done.output)["verdict"]
            rows.append({**row, "seconds": done.seconds, "peak MB": done.megabytes})
    report("closed_loop", rows)
