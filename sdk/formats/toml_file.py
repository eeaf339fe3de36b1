"""What the readers of TOML files share."""

import tomllib
from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from ouroboros.errors import InputError, unknown

MAX_BYTES = 256 * 2**20


def read_toml(path: Path) -> Mapping[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=Decimal)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError, InvalidOperation) as error:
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
