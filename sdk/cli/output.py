"""Exit statuses, messages and JSON."""

import json
import logging
import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ouroboros.specs.names import printable

if TYPE_CHECKING:
    from ouroboros.arrays import Flags, Indices

STATUS = {"proved": 0, "accepted": 0, "violated": 1, "rejected": 1, "error": 2, "unknown": 3}


def say(message: str) -> None:
    """On one line, whatever names it holds."""
    print(printable(message), file=sys.stderr, flush=True)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def saying_the_log() -> Iterator[None]:
    """Such as which columns were read."""
    log, handler = logging.getLogger("ouroboros"), _Saying()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def drop_unwritable() -> None:
    """What a full disk or a closed pipe has left in a buffer would fail again as Python exits."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_whole_numbers(values: "Indices | Flags") -> None:
    """One a line."""
    for start in range(0, len(values), 65536):
        sys.stdout.write("".join(f"{each:d}\n" for each in values[start : start + 65536].tolist()))


def conclude(as_json: bool, verdict: str, message: str, more: Mapping[str, object] = {}) -> int:
    """Gives the verdict, and returns the exit status."""
    say(f"{verdict}: {message}")
    if as_json:
        print(json.dumps(_plain({"verdict": verdict, "message": message, **more}), allow_nan=False))
    return STATUS[verdict]


def _plain(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value
