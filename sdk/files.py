"""Atomic writes."""

import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from ouroboros.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def confirm_writable(path: PathLike, sources: Iterable[PathLike] = ()) -> None:
    """Fails now, and not after a long computation. The `sources` must not be overwritten."""
    target = Path(path).resolve()
    if any(target == Path(source).resolve() for source in sources):
        raise InputError(f"cannot write {path}: it is one of the inputs")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {target.parent} is read-only")


def write_atomically(path: PathLike, content: bytes) -> None:
    """The file keeps its old content, whole, unless all of the new content reached the disk."""
    write_together({path: content})


def write_together(contents: Mapping[PathLike, bytes]) -> None:
    """No file changes until the new content of all has reached the disk."""
    partials: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            confirm_writable(path)
            target = Path(path).resolve()
            partial = partials[target] = target.with_name(f".{secrets.token_hex(8)}.partial")
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for target, partial in partials.items():
            partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)
