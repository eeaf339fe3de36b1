"""The verifier beside its peers: one process for each instance, by the wall clock with start-up.

SUITES   which to run, with commas between; by default all. suites.py has their names, time limits
         and threads.
TOOLS    which to run, from real, float32 (our two arithmetics), nnenum, marabou and abcrown; by
         default all that are here. With none, the report is of what KEEP names.
KEEP     tools whose earlier runs are reported and not repeated, so that a run can go on in parts
TIMEOUT  seconds, to shorten the time limits
EVERY    take only every so-manyth instance of each suite
MATCH    take only the instances with this regular expression in "MODEL SPEC"
ABCROWN  a checkout of alpha-beta-CROWN, and ABCROWN_PYTHON the interpreter that it is installed for
NNENUM, MARABOU, ABCROWN   the command of a peer that you have installed, with {onnx}, {vnnlib},
         {suite}, {timeout} and, if it writes its answer to a file, {result}
"""

import os
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from itertools import product

from bench.common import Journal, Skipped, report
from bench.verify.suites import SUITES, Instance, instances
from bench.verify.summary import Row, alone, disagreements, side_by_side
from bench.verify.tools import ARITHMETICS, PEERS, Record, measure, takes

_TOOLS = [*ARITHMETICS, *PEERS]


def run() -> None:
    here = [tool for tool in _TOOLS if tool in ARITHMETICS or tool.upper() in os.environ]
    running, kept = _listed("TOOLS", here, here), _listed("KEEP", _TOOLS, [])
    journal = Journal("verify")
    runs: dict[str, dict[str, dict[Instance, Record]]] = {}
    for suite in _listed("SUITES", SUITES, list(SUITES)):
        # The tools take turns, so that a change in the machine's speed falls on all alike.
        for instance, tool in product(_sample(suite), _TOOLS):
            key = (
                f"{tool} {suite} {instance.name} {instance.timeout:g} s {instance.threads} threads"
            )
            if not (tool in kept and key in journal.runs):
                if tool not in running or not takes(tool, instance):
                    continue
                journal.add(key, record := measure(tool, instance))
                print(f"{key}: {record['answer']} in {record['seconds']:.2f} s", file=sys.stderr)
            runs.setdefault(instance.part, {}).setdefault(tool, {})[instance] = journal.runs[key]
    _report(runs)


def _listed(variable: str, known: Collection[str], default: list[str]) -> list[str]:
    if variable not in os.environ:
        return default
    names = [name for name in os.environ[variable].split(",") if name]
    if unknown := set(names) - set(known):
        raise Skipped(f"{variable} names {min(unknown)!r}, but here there are: {', '.join(known)}")
    return names


def _sample(suite: str) -> list[Instance]:
    longest, pattern = float(os.environ.get("TIMEOUT", "inf")), os.environ.get("MATCH", "")
    matching = [each for each in instances(suite) if re.search(pattern, each.name)]
    sample = matching[:: int(os.environ.get("EVERY", 1))]
    return [replace(each, timeout=min(each.timeout, longest)) for each in sample]


def _report(runs: dict[str, dict[str, dict[Instance, Record]]]) -> None:
    rows: list[Row] = []
    comparisons: list[Row] = []
    for part, tools in runs.items():
        rows += [{"suite": part, "tool": tool, **alone(own)} for tool, own in tools.items()]
        comparisons += [
            {"suite": part, "peer": peer, **side_by_side(tools["real"], tools[peer])}
            for peer in PEERS
            if {"real", peer} <= tools.keys()
        ]
    conflicts = [row for tools in runs.values() for row in disagreements(tools)]
    report("verify", rows, show=bool(rows))
    report("verify_peers", comparisons, show=bool(comparisons))
    report("verify_disagreements", conflicts, show=bool(conflicts))
