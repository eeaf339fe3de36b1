"""Runs one verifier on one instance, in a process of its own."""

import gzip
import json
import os
import re
import shlex
import tempfile
from pathlib import Path
from typing import Any

from bench.common import OUROBOROS, Run, timed, work
from bench.verify import abcrown
from bench.verify.suites import ANSWERS, SUITES, Instance

_GRAPHS = ("nn4sys_pensieve", "nn4sys_mscn", "collins_rul", "linearizenn")
ARITHMETICS = {"real": tuple(SUITES), "float32": ("easy", "acasxu", "lindex", *_GRAPHS)}
PEERS = {
    "nnenum": ("acasxu", "lindex"),
    "marabou": ("acasxu",),
    "abcrown": tuple(abcrown.CONFIGURATIONS),
}

Record = dict[str, Any]


def takes(tool: str, instance: Instance) -> bool:
    if tool in PEERS:
        return instance.suite in PEERS[tool] and ".vnnlib" in instance.spec.suffixes
    return instance.suite in ARITHMETICS[tool]


def measure(tool: str, instance: Instance) -> Record:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = str(instance.threads)
    with tempfile.TemporaryDirectory(dir=work("")) as folder:
        return (_run_peer if tool in PEERS else _run_ours)(tool, instance, Path(folder))


def _run_ours(arithmetic: str, instance: Instance, folder: Path) -> Record:
    bundle = folder / "verify.ouro"
    options = ["--arithmetic", arithmetic, "--timeout", str(instance.timeout)]
    options += ["--threads", str(instance.threads), "-o", str(bundle), "--json"]
    run = timed([*OUROBOROS, "verify", instance.model, instance.spec, *options])
    result = json.loads(run.output) if run.output else {"verdict": "error"}
    verdict = result["verdict"]
    if verdict == "proved" and not bundle.exists():
        verdict = "uncertified"
    return _record(ANSWERS.get(verdict, verdict), run) | {
        "parts": result.get("seconds", {}),
        "bytes": bundle.stat().st_size if bundle.exists() else 0,
        "refused": "the checker did not accept" in run.output,
    }


def _run_peer(peer: str, instance: Instance, folder: Path) -> Record:
    """It gets plain copies of the files, since some peers write caches beside them."""
    model, spec = (_plain_copy(file, folder) for file in (instance.model, instance.spec))
    result, named = folder / "result", os.environ[peer.upper()]
    result.touch()
    if peer == "abcrown" and "{onnx}" not in named:
        command = abcrown.command(Path(named), instance, model, spec, result)
    else:
        fields = {"onnx": model, "vnnlib": spec, "result": result}
        fields_of_run = {"suite": instance.suite, "timeout": int(instance.timeout)}
        command = [word.format(**fields, **fields_of_run) for word in shlex.split(named)]
    run = timed(["timeout", "--kill-after=2", str(instance.timeout), *command])
    work(f"{peer}.log").write_text(run.output)
    found = re.search(r"^(holds|violated|unsat|sat)\b", result.read_text() or run.output, re.M)
    failed = run.status != 0 and run.seconds < instance.timeout
    return _record(ANSWERS[found[1]] if found else "error" if failed else "unknown", run)


def _plain_copy(file: Path, folder: Path) -> Path:
    copy, content = folder / file.name.removesuffix(".gz"), file.read_bytes()
    copy.write_bytes(gzip.decompress(content) if file.suffix == ".gz" else content)
    return copy


def _record(answer: str, run: Run) -> Record:
    return {"answer": answer, "seconds": run.seconds, "megabytes": run.megabytes}
