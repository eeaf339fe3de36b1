"""From cells to dates and times."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time

from ouroboros.errors import InputError
from ouroboros.formats.tables.table import option
from ouroboros.specs.times import CLOCK, DATE, elapsed

_SHORT = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|(?<!-)\d\d)(?=$|[ ,T])(.*)")  # 3/4/2025
_LONG = re.compile(r"\d{4}[./-]\d\d?([./-]\d.*)?|(?=.*[^\W\d]{3})(?=.*\d{4}|\d+\W\w+\W\d\d).*")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?", re.IGNORECASE)
_UNIX = re.compile(r"-?\d{9,11}(\.\d*)?")
_NO_YEAR = datetime(1, 1, 1)


def kind_of(cell: str) -> str:
    """Of a date or a time of day; or empty for any other cell."""
    kind = CLOCK if _CLOCK.fullmatch(cell) else DATE
    for day_first in () if _UNIX.fullmatch(cell) else (True, False):
        with suppress(InputError):
            seconds_of(cell, kind, day_first)
            return kind
    return ""


def is_day_first(cells: Iterable[str], told: str | None) -> bool:
    """A number above 12 is a day. With none, dates with points have the day first."""
    if told:
        return told == "day-first"
    doubtful = ""
    for found in filter(None, map(_SHORT.fullmatch, cells)):
        first, second = int(found[1]), int(found[3])
        if max(first, second) > 12:
            return first > 12
        if first != second and found[2] != ".":
            doubtful = doubtful or found[0]
    if doubtful:
        raise InputError(
            f"{doubtful!r} may start with the day or with the month: say which with "
            + option("dates", "day-first|month-first")
        )
    return True


def seconds_of(cell: str, kind: str, day_first: bool) -> float:
    with suppress(ValueError, OverflowError, Warning):
        if kind == CLOCK:
            if _CLOCK.fullmatch(cell):
                return elapsed(_clock(cell)).total_seconds()
        elif _UNIX.fullmatch(cell):
            return float(cell)
        elif found := _SHORT.fullmatch(cell):
            day, month = (found[1], found[3]) if day_first else (found[3], found[1])
            year = datetime.strptime(found[4], "%y").year if len(found[4]) == 2 else found[4]
            return _moment(f"{year}-{month:0>2}-{day:0>2}{found[5]}", in_order=int(month) <= 12)
        elif _LONG.fullmatch(cell):
            return _moment(cell)
    what = "a time of day, such as 14:30" if kind == CLOCK else "a date, such as 2025-03-31"
    raise InputError(f"{cell[:40]!r} is not {what}")


def _moment(text: str, in_order: bool = True) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if not in_order or (moment := _parsed(text)).year == _NO_YEAR.year:
            raise
    return elapsed(moment).total_seconds()


def _clock(text: str) -> time:
    try:
        return time.fromisoformat(text)
    except ValueError:
        return _parsed(text).time()


def _parsed(text: str) -> datetime:
    from dateutil.parser import parse

    with warnings.catch_warnings(action="error"):  # It would drop a zone that it does not know.
        return parse(text, default=_NO_YEAR, tzinfos=_zone)


def _zone(name: str | None, offset: int | None) -> int | None:
    """A name such as EST means what this machine says, unless it is refused."""
    if name and offset is None:
        raise ValueError(name)
    return offset
