"""Opens a user's file, and says why if that fails. A name that ends in .gz is unpacked."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ouroboros.errors import InputError
from ouroboros.files import PathLike


def is_packed(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(
            "it is not UTF-8 text: save it as UTF-8, or end its name in .gz if it is packed"
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"it is not a whole gzip file: {error}") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', 0) or error}") from None


@contextmanager
def opened(path: PathLike, mode: str, **options: Any) -> Iterator[Any]:
    with reading(), (gzip.open if is_packed(path) else open)(path, mode, **options) as file:
        yield file
