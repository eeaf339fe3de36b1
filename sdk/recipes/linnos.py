"""From a disk's logs to the task of a latency predictor (docs/applications/linnos.md)."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.fio_log import Requests, is_fio_log, read_fio_log
from ouroboros.formats.specs import load_spec
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.formats.tables.reader import open_table, read_table
from ouroboros.formats.tables.table import Asked, TableFile
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task

SPEC_FILE = Path(__file__).with_suffix(".toml")
PAST = 4
FEATURES = (
    *(f"queue_{k}" for k in range(PAST, 0, -1)),
    "queue",
    *(f"latency_{k}" for k in range(PAST, 0, -1)),
)
COLUMNS = (*FEATURES, "latency")

_LEAST_ROWS = 100
_FORMS = (
    "Give a trace from `ouro-linnos trace` or `ouroboros linnos collect`, or a latency log from "
    f"`fio --write_lat_log`. A trace has a row for each read: {', '.join(COLUMNS)}. Those are the "
    "I/Os in flight and the microseconds taken, for the four reads before it and for itself"
)


def collect_reads(logs: PathLike | Iterable[PathLike]) -> Floats:
    """A row of COLUMNS for each read in fio's latency logs, or in the target's traces. fio logs
    whose names differ only in the job's number are of one run, and share a queue."""
    parts, runs = [np.empty((0, len(COLUMNS)))], dict[str, list[Requests]]()
    given = [logs] if isinstance(logs, str | os.PathLike) else logs
    for real, path in {Path(each).resolve(): each for each in given}.items():
        if is_fio_log(path):
            run = re.sub(r"(\.\d+)?\.log(\.gz)?$", "", str(real))
            runs.setdefault(run, []).append(read_fio_log(path))
            continue
        parts.append(_read_trace(path))
    for run, jobs in runs.items():
        if run.endswith("_lat") and f"{run[:-3]}clat" in runs:
            raise InputError(f"{run} and its _clat logs hold the same reads: give only one kind")
        parts.append(_replayed(Requests(*map(np.concatenate, zip(*jobs, strict=True)))))
    return np.concatenate(parts)


def _read_trace(path: PathLike) -> Floats:
    """A header must have our names: ten columns with others are some other tool's."""
    try:
        with place(path), open_table(TableFile.of(path), Asked(COLUMNS, (), COLUMNS)) as table:
            has_header = table.has_header
        rows = read_table(path, COLUMNS, None if has_header else COLUMNS)
    except InputError as error:
        raise InputError(f"{error}. {_FORMS}") from None
    with place(path):
        return _confirmed(rows)


def _confirmed(rows: Floats) -> Floats:
    if (faulty := ~(rows >= 0) | (rows != np.floor(rows))).any():
        row, column = np.argwhere(faulty)[0]
        raise InputError(
            f"row {row + 1}: {COLUMNS[column]} = {rows[row, column]:g} is not a whole number from "
            "0; latencies are in microseconds"
        )
    return rows


def _replayed(requests: Requests) -> Floats:
    """What the target would have seen as each read began."""
    order = np.argsort(requests.end - requests.latency, kind="stable")
    end, latency, is_read = (each[order] for each in requests)
    start = end - np.maximum(latency, 0.1)
    queue = np.arange(1, len(start) + 1) - np.searchsorted(np.sort(end), start, "right")
    reads = np.flatnonzero(is_read)
    by_end = reads[np.argsort(end[reads], kind="stable")]
    done = np.searchsorted(end[by_end], start[reads], "right")
    reads, past = reads[done >= PAST], by_end[done[done >= PAST, None] + np.arange(-PAST, 0)]
    return np.floor(np.column_stack([queue[past], queue[reads], latency[past], latency[reads]]))


def slow_threshold(latencies: Floats) -> int:
    """The cut that best parts the logarithms into two groups (Otsu's method), among those that call
    0.1% to 50% of the reads slow."""
    values = np.sort(np.log(np.maximum(latencies, 1)))
    fast = np.flatnonzero(np.diff(values) > 0) + 1
    fast = fast[(fast >= len(values) / 2) & (fast <= 0.999 * len(values))]
    if not len(fast):
        raise InputError("the latencies have no slow tail: collect more, or give a threshold")
    below = np.cumsum(values - values.mean())[fast - 1]
    cut = fast[np.argmax(below**2 / fast / (len(values) - fast))]
    return int(np.exp(values[cut - 1 : cut + 1].mean()))


def linnos_task(
    rows: object,
    *,
    threshold: int | None = None,
    specs: SpecSet | None = None,
    hidden: Sequence[int] = (32, 32),
    weights: str = "signed",
    seed: int = 0,
) -> Task:
    """Train it with `arithmetic="int"`. `rows` are as from `collect_reads`, or a data frame. A read
    is slow above `threshold` microseconds, which by default comes from the rows."""
    specs = load_spec(SPEC_FILE) if specs is None else specs
    sides = specs.inputs.values()
    if tuple(specs.inputs) != FEATURES or not all(side.integer for side in sides):
        raise InputError(f"the specs' inputs must be the integers {', '.join(FEATURES)}")
    table = _confirmed(pick_columns(rows, COLUMNS))
    if len(table) < _LEAST_ROWS:
        raise InputError(f"there are {len(table)} reads, and at least {_LEAST_ROWS} are needed")
    threshold = slow_threshold(table[:, -1]) if threshold is None else threshold
    if not max(table[:, -1].min(), 1) <= threshold < table[:, -1].max():
        raise InputError(
            f"a threshold of {threshold} microseconds does not part latencies from "
            f"{table[:, -1].min():.0f} to {table[:, -1].max():.0f}"
        )
    ends = np.array([(side.low, side.high) for side in sides], np.float64).T
    table[:, :-1] = np.clip(table[:, :-1], *ends)  # As the kernel does.
    return Task(
        specs,
        table,
        "latency",
        holdout=0.2,
        hidden=hidden,
        weights=weights,
        plain=True,  # The kernel module has no input curves.
        objective="binary",
        threshold=threshold,
        seed=seed,
    )
