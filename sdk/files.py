"""Writes that lose nothing: atomic, and never over an input."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from ouroboros.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def is_same_file(one: PathLike, other: PathLike) -> bool:
    """Also through a link, or in another letter case where the file system ignores that."""
    with suppress(OSError):
        return Path(one).samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def start_of(path: PathLike, size: int) -> bytes:
    """The first bytes of a file that is about to be replaced; none if there is no such file."""
    with suppress(FileNotFoundError), Path(path).open("rb") as file:
        return file.read(size)
    return b""


@contextmanager
def alone_with(path: PathLike) -> Iterator[None]:
    """For reading a file and then replacing it: others who do the same wait. The lock is on the
    folder, which a replacement leaves in place."""
    folder = os.open(Path(path).resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def confirm_writable(path: PathLike, sources: Iterable[PathLike | None] = ()) -> None:
    """Fails now, and not after a long computation. The `sources` must not be overwritten."""
    target = Path(path).resolve()
    if any(source is not None and is_same_file(target, source) for source in sources):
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
            partial = partials[target] = target.with_name(f".{os.urandom(8).hex()}.partial")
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
