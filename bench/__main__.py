"""python -m bench [NAME ...]"""

import importlib
import os
import sys

from bench.common import Skipped

NAMES = ["tables", "tasks", "inference", "verify", "index", "filter", "linnos", "allocator"]
NAMES += ["repair", "relations", "smooth", "closed_loop", "binary", "training"]
NAMES += ["limits", "size", "slot", "counting", "postgres", "gpu", "gpu_training"]


def main(names: list[str]) -> int:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if unknown := set(names) - set(NAMES):
        print(f"unknown benchmark {min(unknown)!r}; there are: {', '.join(NAMES)}", file=sys.stderr)
        return 2
    for name in names or NAMES:
        try:
            importlib.import_module(f"bench.{name}.run").run()
        except Skipped as reason:
            print(f"{name}: skipped: {reason}", file=sys.stderr)
            if names:
                return 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
