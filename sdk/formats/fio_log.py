"""fio's latency logs (write_lat_log): a line for each I/O, in the order of completion."""

import re
from array import array
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.opening import opened
from ouroboros.formats.tables.reader import is_text
from ouroboros.formats.tables.table import MAX_LINES_ABOVE, log
from ouroboros.formats.tables.text import lines_of

# Milliseconds, nanoseconds, direction and size; then perhaps offset, priority and issue time.
_LINE = re.compile(r"(\d{1,18}) (\d{1,18}) ([012]) (\d{1,18})( (0x)?[\da-f]+){0,3}")
_BETWEEN = re.compile(r" *[,;|\t] *| +")
_SOME_NUMBERS = re.compile(r"(\d+ *[,;|\t] *){3}")  # So it is a faulty line, and no title.
_OTHER_LOG = re.compile(r"_(bw|iops|slat|clat_hist)\.(\d+\.)?log")


class Requests(NamedTuple):
    """Times are in microseconds."""

    end: Floats
    latency: Floats
    is_read: Flags


def _fields(line: str) -> re.Match[str] | None:
    return _LINE.fullmatch(_BETWEEN.sub(" ", line.replace('"', "").strip()).rstrip())


def is_fio_log(path: PathLike) -> bool:
    with place(path), opened(path, "rb") as file:
        return is_text(path) and any(map(_fields, islice(lines_of(file), MAX_LINES_ABOVE)))


def read_fio_log(path: PathLike) -> Requests:
    values = array("d")
    with place(path), opened(path, "rb") as file:
        if _OTHER_LOG.search(Path(path).name):
            raise InputError("by its name it holds no latencies: give the _lat or the _clat log")
        for number, line in enumerate(lines_of(file), 1):
            if found := _fields(line):
                if not int(found[4]):
                    raise InputError("it holds averages: run fio without log_avg_msec")
                values.extend(map(float, found.groups()[:3]))
            elif re.search(r"\w", line) if values else _SOME_NUMBERS.search(line):
                raise InputError(
                    f"line {number} is not 'time, latency, direction, size, ...', as in a latency "
                    "log from `fio --write_lat_log`"
                )
        milliseconds, nanoseconds, direction = np.array(values).reshape(-1, 3).T
        order = np.argsort(milliseconds, kind="stable")  # Jobs may share a file.
    log.info("read %s requests from %s", f"{len(order):,}", path)
    latency = nanoseconds[order] / 1000
    # Times since 1970 lose their high bits, or a double would not hold their microseconds.
    earliest = 1000 * (milliseconds[order] % 2**36)
    end = _in_turn(earliest, latency)
    if (end > earliest + 1050).any():
        end = _spread(earliest, latency)
    return Requests(end, latency, direction[order] == 0)


def _in_turn(earliest: Floats, latency: Floats) -> Floats:
    """The log has whole milliseconds. These are the earliest ends if no two I/Os overlap."""
    so_far = np.cumsum(latency + 0.1)
    return np.asarray(so_far + np.maximum.accumulate(earliest - so_far))


def _spread(earliest: Floats, latency: Floats) -> Floats:
    """Within a millisecond, a slower I/O is given more of it."""
    _, first, group = np.unique(earliest, return_index=True, return_inverse=True)
    weight = np.clip(latency, 1e-3, 1000)
    so_far = np.cumsum(weight)
    within = (so_far - (so_far - weight)[first][group]) / np.bincount(group, weight)[group]
    return np.asarray(earliest + 1000 * within)
