"""Dates and times as numbers: seconds since 1970 in UTC, or since midnight for a time of day."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np

DATE, CLOCK = "date", "clock"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def elapsed(moment: date | time) -> timedelta:
    """A date is its midnight, and a moment with no zone is taken to be in UTC."""
    if isinstance(moment, time):
        moment = datetime.combine(EPOCH, moment)
    elif not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH


def as_seconds(value: object) -> tuple[object, str]:
    """A date or a time, or its text in ISO 8601, as a number and its kind. Any other value stays as
    it is, with no kind."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, str) and (value[4:5] == "-" or value[2:3] == ":"):
        with suppress(ValueError):
            value = (time if value[2] == ":" else datetime).fromisoformat(value)
    if not isinstance(value, date | time):
        return value, ""
    seconds = Decimal(elapsed(value) // timedelta(microseconds=1)) / 10**6
    return seconds, CLOCK if isinstance(value, time) else DATE


def spell_time(seconds: Decimal | float, kind: str) -> str:
    """As TOML reads it; or empty, if that would not be the same number."""
    with suppress(OverflowError):
        moment = EPOCH.replace(tzinfo=None) + timedelta(microseconds=round(seconds * 10**6))
        text = moment.time().isoformat() if kind == CLOCK else moment.isoformat()
        text = text.removesuffix("T00:00:00")
        if type(seconds)(str(as_seconds(text)[0])) == seconds:
            return text
    return ""
