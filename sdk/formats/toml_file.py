"""What the readers of TOML files share."""

import io
import re
import tomllib
from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from ouroboros.errors import InputError, unknown

MAX_BYTES = 256 * 2**20
MAX_KEY_PARTS = 32  # tomllib's time and memory grow with the square of their number.

_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(f"{_KEY_PART}(?:{_KEY_PART}){{{MAX_KEY_PARTS - 1}}}")
_LONG_INTEGER = re.compile(r"0[xob][0-9a-fA-F_]{1000}")  # Python is slow to make it decimal.


def read_text(path: Path) -> str:
    """Once, so that it may be a pipe."""
    try:
        with path.open("rb") as file:
            content = b"" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
            if max(len(content), path.stat().st_size) > MAX_BYTES:
                raise InputError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text: save it as UTF-8") from None


def read_toml(path: Path) -> Mapping[str, Any]:
    return parse_toml(read_text(path))


def parse_toml(text: str) -> Mapping[str, Any]:
    if _LONG_KEY.search(text):
        raise InputError(f"a dotted key has more than the limit of {MAX_KEY_PARTS} parts")
    if _LONG_INTEGER.search(text):
        raise InputError("a number is past the limit of 1e100")
    try:
        return tomllib.loads(io.StringIO(text, newline=None).read(), parse_float=Decimal)
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply") from None
    except (ValueError, InvalidOperation) as error:
        raise InputError(f"it is not valid TOML: {error}") from None


def as_table(value: object, known: Collection[str], needed: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"expected a table with keys from: {', '.join(known)}")
    for key in value:
        if key not in known:
            raise unknown("key", key, known)
    for key in needed:
        if key not in value:
            raise InputError(f"the key {key!r} is missing")
    return dict(value)


def as_tables(value: object) -> list[object]:
    """[name] for a single table, or [[name]] for several."""
    return value if isinstance(value, list) else [value]
