"""Runs `ouroboros verify` on one instance, and writes its verdict as VNN-COMP's result file.

The exit status is 0 whenever the file is written: the competition ignores the file otherwise.
"""

import ast
import filecmp
import json
import math
import re
import subprocess
import sys
import time
import zlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from declarations import Network, declared_networks

# What is kept back from the limit, as seconds and as the largest share of it.
SEARCH_RESERVE = 1.5, 0.3  # For the verifier to start, to notice its deadline, and to report.
KILL_RESERVE = 0.3, 0.1  # For this script to start and to write the file.

TIME_RAN_OUT = "the time ran out"

Rows = Sequence[Sequence[float]]  # One for each network.


def less(limit: float, reserve: tuple[float, float]) -> float:
    seconds, share = reserve
    return limit - min(seconds, share * limit)


def models_of(field: str, networks: Sequence[Network]) -> list[Path]:
    """The file of each network that is not equal to another, in the order of the declarations.
    `field` is a path, or a Python list of (network, path)."""
    if not re.match(r"\s*\[\s*[(\[]\s*['\"]", field):
        return [Path(field).absolute()]
    pairs = ast.literal_eval(field.strip())
    paths = {name: Path(path).absolute() for name, path in pairs}
    if len(paths) < len(pairs):
        raise ValueError("a network is given two models")
    if not networks and len(paths) == 1:
        return list(paths.values())
    if strange := paths.keys() - {each.name for each in networks}:
        raise ValueError(f"the spec declares no network {min(strange)}")
    for each in networks:
        if (original := each.original or each.name) not in paths:
            raise ValueError(f"the network {original} is given no model")
        if each.name in paths and not filecmp.cmp(paths[each.name], paths[original], shallow=False):
            raise ValueError(f"{each.name} is equal to {original}, but their models differ")
    return [paths[each.name] for each in networks if not each.original]


def answer(field: str, spec: Path, limit: float) -> str:
    """`unsat` is over the reals. The scorer runs a witness in ONNX Runtime, so if it fails only
    over the reals, a second search looks for one in float32. Only that search runs the models of
    two networks together."""
    started = time.monotonic()
    try:
        networks = declared_networks(spec)
        models = models_of(field, networks)
    except (OSError, EOFError, zlib.error, SyntaxError, TypeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return "error"
    for arithmetic in ("real", "float32"):
        left = limit - (time.monotonic() - started)
        verdict, witness = search(models, spec, arithmetic, left)
        if verdict != "sat":
            return verdict if arithmetic == "real" or verdict == "timeout" else "unknown"
        if arithmetic == "float32" or (len(models) == 1 and witness.get("fails_when_run", True)):
            rows = witness["inputs"], witness.get("run_outputs", witness["outputs"])
            return f"sat\n{by_tensors(networks, *rows) if networks else by_numbers(*rows)}"
    return "unknown"


def search(
    models: Sequence[Path], spec: Path, arithmetic: str, limit: float
) -> tuple[str, dict[str, Any]]:
    command = [
        sys.executable,
        "-P",
        "-m",
        "ouroboros",
        "verify",
        str(models[0]),
        str(spec),
        "--json",
    ]
    command += [f"--second={each}" for each in models[1:]]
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


def by_numbers(inputs: Rows, outputs: Rows) -> str:
    """The form of a witness for VNN-LIB 1."""
    rows = {"X": inputs[0], "Y": outputs[0]}
    pairs = [f"({name}_{k} {value})" for name, row in rows.items() for k, value in enumerate(row)]
    return "(" + "\n ".join(pairs) + ")"


def by_tensors(networks: Sequence[Network], inputs: Rows, outputs: Rows) -> str:
    """The form for VNN-LIB 2: each tensor's declaration, and then its values, one on each line."""
    lines = []
    for network, given, computed in zip(networks, inputs, outputs, strict=True):
        for tensors, values in ((network.inputs, iter(given)), (network.outputs, iter(computed))):
            for tensor in tensors:
                lines.append(f"{tensor.name} {tensor.element} [{','.join(map(str, tensor.shape))}]")
                lines += map(str, islice(values, tensor.size))
    return "\n".join(lines)


def main(models: str, spec: str, result: str, timeout: str) -> None:
    try:
        Path(result).write_text("error\n")  # An earlier answer must not outlive a failed run.
        limit = float(timeout)
        if not 0 < limit < math.inf:
            raise ValueError
    except OSError as error:
        sys.exit(f"cannot write {result}: {error.strerror}")
    except ValueError:
        sys.exit(f"the timeout must be a number of seconds above 0, not {timeout!r}")
    Path(result).write_text(answer(models, Path(spec).absolute(), limit) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
