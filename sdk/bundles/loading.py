"""What the loaders of models, indexes and filters have in common."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

from ouroboros import _runtime
from ouroboros.bundles.writing import header_of
from ouroboros.errors import InputError, Rejected
from ouroboros.files import PathLike, write_atomically

# By ouro_status. The other statuses of a load are the caller's fault, not the bundle's.
_REJECTIONS = dict(
    enumerate(["format", "version", "digest", "limit", "proof", "requirement", "arithmetic"], 4)
) | {17: "signature"}
_LONGEST_KEY_FILE = 2**16

# Public keys: the text of one or more, or the path of a file with such text; or several of those.
Signers: TypeAlias = PathLike | Iterable[PathLike]

Checked = TypeVar("Checked", _runtime.Model, _runtime.Index, _runtime.Filter)


class Accepted(Generic[Checked]):
    """A bundle that a checker has accepted."""

    def __init__(self, file: bytes, checked: Checked) -> None:
        self._file = file
        self._checked: Checked = checked

    @property
    def spec_text(self) -> str:
        """The canonical text of what it claims, for `require`."""
        return self._checked.spec_text()

    @property
    def kernel(self) -> str:
        return self._checked.kernel()

    @property
    def digest(self) -> str:
        """The SHA-256 in the bundle's metadata. Signing does not change it."""
        return self._metadata("sha256")

    @property
    def notes(self) -> dict[str, object]:
        """How it was made, as its maker says. No part of the guarantee."""
        try:
            return dict(json.loads(self._metadata("notes")))
        except (ValueError, TypeError, RecursionError):
            return {}

    def save(self, path: PathLike) -> None:
        """Writes the bundle atomically."""
        write_atomically(path, bytes(self))

    def __bytes__(self) -> bytes:
        return self._file

    def _metadata(self, key: str) -> str:
        return str(header_of(bytes(self))[0]["__metadata__"][key])


@contextmanager
def translated() -> Iterator[None]:
    """Turns the runtime's errors into Rejected and InputError."""
    try:
        yield
    except _runtime.Error as error:
        status, message = error.args
        if status in _REJECTIONS:
            raise Rejected(message, _REJECTIONS[status]) from None
        raise InputError(message) from None


def checked_work_limit(work_limit: int | None) -> int:
    """As the runtime takes it, with 0 for its default."""
    if work_limit is not None and not 0 < work_limit < 2**64:
        raise InputError(f"the work limit must be above 0 and below 2^64, not {work_limit}")
    return work_limit or 0


def read_bundle(
    source: PathLike | bytes, signers: Signers | None = None, digest: str | None = None
) -> bytes:
    """Raises Rejected unless one of the `signers` has signed it, and it has the `digest`."""
    keys = None if signers is None else _text_of(signers)
    with translated():
        if isinstance(source, bytes | bytearray | memoryview):
            file = bytes(source)
        else:
            file = _runtime.read_file(os.fsencode(source))
        if keys is not None or digest is not None:
            _runtime.confirm_origin(file, keys, digest)
    return file


def _text_of(signers: Signers) -> str:
    if not isinstance(signers, str | os.PathLike):
        return "\n".join(map(_text_of, signers))
    if isinstance(signers, str) and ("-----BEGIN" in signers or signers.lstrip()[:4] == "MCow"):
        return signers
    return key_text(signers)


def key_text(path: PathLike) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LONGEST_KEY_FILE)
    except OSError as error:
        raise InputError(f"cannot read the key {path}: {error.strerror}") from None


def kind_of(file: bytes) -> str:
    """`model`, `index` or `filter`, unless a later release wrote it."""
    with translated():
        return _runtime.kind_of(file)
