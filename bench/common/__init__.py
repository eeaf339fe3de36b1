"""What the benchmarks share: where things are, timing a command, and reporting."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build" / "bench"
OUROBOROS = [sys.executable, "-m", "ouroboros"]


class Skipped(Exception):
    """Something that a benchmark needs is not here."""


def shared(relative: str) -> Path:
    """A path under the folder of public data: $OURO_SHARED, or `shared` beside the checkout."""
    path = Path(os.environ.get("OURO_SHARED", ROOT.parent / "shared")) / relative
    if not path.exists():
        raise Skipped(f"{path} is missing; set OURO_SHARED to the folder that holds {relative}")
    return path


def work(name: str) -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    return WORK / name


class Journal:
    """Finished runs stay in a file, one on each line, so that a benchmark can resume."""

    def __init__(self, name: str) -> None:
        self._path = work(f"{name}_runs.jsonl")
        self._path.touch()
        self.runs: dict[str, Any] = {}
        for line in self._path.read_text().splitlines():
            with suppress(ValueError):  # A kill may have cut it short.
                self.runs.update([json.loads(line)])

    def add(self, key: str, run: object) -> None:
        self.runs[key] = run
        with self._path.open("a") as file:
            file.write("\n" + json.dumps([key, run]))


def native_program(name: str) -> Path:
    """Builds one program of bench/CMakeLists.txt."""
    folder = work("programs")
    subprocess.run(["cmake", "-S", ROOT / "bench", "-B", folder], check=True)
    subprocess.run(["cmake", "--build", folder, "--target", name], check=True)
    return folder / name


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    seconds: float  # By the wall clock, with start-up.
    megabytes: float  # Peak resident memory.


# Linux starts a child's peak memory from its parent's, so a small process stands between.
_METER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - started
with open(sys.argv[1], "w") as file:
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss, file=file)
"""


def timed(command: Sequence[str | Path]) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("w+") as figures:
        meter: list[str | Path] = [sys.executable, "-S", "-c", _METER, figures.name, *command]
        subprocess.run(meter, stdout=output, stderr=subprocess.DEVNULL, cwd=ROOT, check=True)
        status, seconds, kilobytes = figures.read().split()
        output.seek(0)
        return Run(int(status), output.read(), float(seconds), int(kilobytes) / 1024)


def report(name: str, rows: Sequence[Mapping[str, object]], show: bool = True) -> None:
    work(f"{name}.json").write_text(json.dumps(rows, indent=1))
    if show:
        print(f"\n{markdown(rows)}", flush=True)


def markdown(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [f"| {' | '.join(columns)} |", f"|{'---|' * len(columns)}"]
    lines += [f"| {' | '.join(_cell(row.get(column, '')) for column in columns)} |" for row in rows]
    return "\n".join(lines)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
