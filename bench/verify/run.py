"""The verifier beside its peers, one thread each, start-up included.

SUITES   which to run, from acasxu, lindex, eran, mnist, nn4sys_pensieve, nn4sys_mscn, collins_rul
         and linearizenn; by default all. The last four get two cores and 120 s each.
TOOLS    from real, float32 (our two arithmetics), nnenum, marabou and abcrown; by default all
         that are here
KEEP     tools whose results from an earlier run are kept, so that a long run can go on
TIMEOUT  seconds, to shorten the time-outs of the competition's instances
EVERY    take only every so-manyth instance
NNENUM, MARABOU, ABCROWN   the command of a peer that you have installed, with {onnx}, {vnnlib},
         {suite}, {timeout} and, if it writes its answer to a file, {result}
"""

import csv
import gzip
import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.common import OUROBOROS, report, shared, timed, work

GRAPHS = ("nn4sys_pensieve", "nn4sys_mscn", "collins_rul", "linearizenn")
SUITES = ("acasxu", "lindex", "eran", "mnist", *GRAPHS)
ARITHMETICS = {"real": SUITES, "float32": ("acasxu", "lindex", *GRAPHS)}
PEERS = {"nnenum": ("acasxu", "lindex"), "marabou": ("acasxu",), "abcrown": GRAPHS}
_ANSWERS = {"proved": "unsat", "holds": "unsat", "unsat": "unsat", "violated": "sat", "sat": "sat"}

Record = dict[str, Any]


@dataclass(frozen=True)
class Instance:
    suite: str
    onnx: Path
    vnnlib: Path
    timeout: float
    expected: str

    @property
    def name(self) -> str:
        return f"{self.onnx.name} {self.vnnlib.name}"


def run() -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    here = [*ARITHMETICS, *(peer for peer in PEERS if peer.upper() in os.environ)]
    log, rows = work("verify_runs.jsonl"), []
    earlier = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    kept = {(r["tool"], r["name"]): r for r in earlier if r["tool"] in _listed("KEEP", [])}
    for suite in _listed("SUITES", list(SUITES)):
        instances = list(_instances(suite))[:: int(os.environ.get("EVERY", 1))]
        for tool in _listed("TOOLS", here):
            if suite not in (ARITHMETICS | PEERS)[tool]:
                continue
            records = []
            for instance in instances:
                if (record := kept.get((tool, instance.name))) is None:
                    record = (
                        _run_peer(tool, instance) if tool in PEERS else _run_ours(tool, instance)
                    )
                    record |= {"tool": tool, "name": instance.name, "expected": instance.expected}
                    with log.open("a") as file:
                        print(json.dumps(record), file=file)
                records.append(record)
            for part in dict.fromkeys(instance.suite for instance in instances):
                own = [r for r, each in zip(records, instances, strict=True) if each.suite == part]
                rows.append({"suite": part, "tool": tool, **_summary(own)})
    report("verify", rows)


def _listed(variable: str, default: list[str]) -> list[str]:
    return os.environ[variable].split(",") if variable in os.environ else default


def _instances(suite: str) -> Iterator[Instance]:
    if suite == "mnist":
        from bench.common.mnist import robustness_instances

        for radius, onnx, vnnlib in robustness_instances():
            yield Instance(f"mnist {radius}", onnx, vnnlib, 20, "unknown")
        return
    own = "competition" if suite in GRAPHS else "vnncomp"
    folder = shared(f"data/{own}/{suite.replace('lindex', 'nn4sys_lindex')}")
    for row in csv.DictReader((folder / "instances.csv").read_text().splitlines()):
        files = folder / row["onnx"], folder / row["vnnlib"]
        timeout = 120 if suite in GRAPHS else float(row["timeout_s"])
        timeout = min(timeout, float(os.environ.get("TIMEOUT", "inf")))
        part = suite + " sigmoid" * ("SIGMOID" in row["onnx"])
        yield Instance(part, *files, timeout, row["expected"])


def _run_ours(arithmetic: str, instance: Instance) -> Record:
    bundle = work("verify.ouro")
    bundle.unlink(missing_ok=True)
    options = ["--arithmetic", arithmetic, "--timeout", str(instance.timeout)]
    options += ["--threads", "2" if instance.suite in GRAPHS else "1"]
    run = timed(
        [*OUROBOROS, "verify", instance.onnx, instance.vnnlib, "-o", bundle, "--json", *options]
    )
    result = json.loads(run.output)
    return {
        "answer": _ANSWERS.get(result["verdict"], result["verdict"]),
        "seconds": run.seconds,
        "megabytes": run.megabytes,
        "parts": result.get("seconds", {}),
        "bytes": bundle.stat().st_size if bundle.exists() else 0,
        "refused": "the checker did not accept" in run.output,
    }


def _run_peer(peer: str, instance: Instance) -> Record:
    result, vnnlib = work(f"{peer}.result"), instance.vnnlib
    result.write_text("")
    if vnnlib.suffix == ".gz":
        vnnlib = work(f"{peer}.vnnlib")
        vnnlib.write_bytes(gzip.decompress(instance.vnnlib.read_bytes()))
    fields = {
        "onnx": instance.onnx,
        "vnnlib": vnnlib,
        "suite": instance.suite,
        "timeout": int(instance.timeout),
        "result": result,
    }
    command = [word.format(**fields) for word in shlex.split(os.environ[peer.upper()])]
    if instance.suite in GRAPHS:
        command = ["env", "OMP_NUM_THREADS=2", "MKL_NUM_THREADS=2", *command]
    run = timed(["timeout", "--kill-after=2", str(instance.timeout), *command])
    found = re.search(r"^(holds|violated|unsat|sat)\b", result.read_text() or run.output, re.M)
    answer = _ANSWERS[found[1]] if found else "unknown"
    return {"answer": answer, "seconds": run.seconds, "megabytes": run.megabytes}


def _summary(records: list[Record]) -> dict[str, object]:
    def count(key: str, value: object) -> int:
        return sum(record.get(key) == value for record in records)

    summary: dict[str, object] = {
        "instances": len(records),
        "unsat": count("answer", "unsat"),
        "sat": count("answer", "sat"),
        "expected": f"{count('expected', 'unsat')} + {count('expected', 'sat')}",
        "wrong": sum({r["answer"], r["expected"]} == {"sat", "unsat"} for r in records),
        "total s": sum(record["seconds"] for record in records),
        "longest s": max(record["seconds"] for record in records),
        "peak MB": max(record["megabytes"] for record in records),
    }
    if proofs := [record for record in records if record.get("bytes")]:
        parts = [record["parts"] for record in proofs]
        search = sum(part["search"] for part in parts)
        summary["refused"] = count("refused", True)
        summary["search s"] = search
        summary["record / search"] = sum(part["record"] for part in parts) / search
        summary["check / search"] = sum(part["check"] for part in parts) / search
        summary["worst check / search"] = max(part["check"] / part["search"] for part in parts)
        summary["largest MB"] = max(record["bytes"] for record in proofs) / 1e6
    return summary
