"""Runs `ouroboros verify` on one instance, and writes its verdict as VNN-COMP's result file.

The exit status is 0 whenever the file is written: the competition ignores the file otherwise.
"""

import json
import math
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

# What is kept back from the limit, as seconds and as the largest share of it.
SEARCH_RESERVE = 1.5, 0.3  # For the verifier to start, to notice its deadline, and to report.
KILL_RESERVE = 0.3, 0.1  # For this script to start and to write the file.

TIME_RAN_OUT = "the time ran out"


def less(limit: float, reserve: tuple[float, float]) -> float:
    seconds, share = reserve
    return limit - min(seconds, share * limit)


def answer(model: Path, spec: Path, limit: float) -> str:
    """`unsat` is over the reals. The scorer runs a witness in ONNX Runtime, so if it fails only
    over the reals, a second search looks for one in float32."""
    started = time.monotonic()
    for arithmetic in ("real", "float32"):
        left = limit - (time.monotonic() - started)
        verdict, witness = search(model, spec, arithmetic, left)
        if verdict != "sat":
            return verdict if arithmetic == "real" or verdict == "timeout" else "unknown"
        if witness.get("fails_when_run", True):
            return f"sat\n{assignment(witness)}"
    return "unknown"


def search(model: Path, spec: Path, arithmetic: str, limit: float) -> tuple[str, dict[str, Any]]:
    command = [sys.executable, "-P", "-m", "ouroboros", "verify", str(model), str(spec), "--json"]
    command += ["--arithmetic", arithmetic, "--timeout", str(less(limit, SEARCH_RESERVE))]
    try:
        run = subprocess.run(command, stdout=subprocess.PIPE, timeout=less(limit, KILL_RESERVE))
        report = json.loads(run.stdout)
    except subprocess.TimeoutExpired:
        return "timeout", {}
    except ValueError:
        return "error", {}
    match report["verdict"], run.returncode:
        case "proved", 0:
            return "unsat", {}
        case "violated", 1:
            return "sat", report["counterexample"]
        case "unknown", 3:
            reasons = [report["message"], *(each.get("reason") for each in report.get("specs", []))]
            is_late = any(TIME_RAN_OUT in str(each) for each in reasons)
            return "timeout" if is_late else "unknown", {}
    return "error", {}


def assignment(witness: dict[str, Any]) -> str:
    rows = {"X": witness["inputs"][0], "Y": witness.get("run_outputs", witness["outputs"])[0]}
    pairs = [f"({name}_{k} {value})" for name, row in rows.items() for k, value in enumerate(row)]
    return "(" + "\n ".join(pairs) + ")"


def main(model: str, spec: str, result: str, timeout: str) -> None:
    try:
        Path(result).write_text("error\n")  # An earlier answer must not outlive a failed run.
        limit = float(timeout)
        if not 0 < limit < math.inf:
            raise ValueError
    except OSError as error:
        sys.exit(f"cannot write {result}: {error.strerror}")
    except ValueError:
        sys.exit(f"the timeout must be a number of seconds above 0, not {timeout!r}")
    Path(result).write_text(answer(Path(model).absolute(), Path(spec).absolute(), limit) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
