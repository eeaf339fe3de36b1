"""What the loaders of models, indexes and filters have in common."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from ouroboros import _runtime
from ouroboros.bundles.writing import header_of
from ouroboros.errors import InputError, Rejected
from ouroboros.files import PathLike, write_atomically

# By ouro_status. The other statuses of a load are the caller's fault, not the bundle's.
_REJECTIONS = dict(
    enumerate(["format", "version", "digest", "limit", "proof", "requirement", "arithmetic"], 4)
)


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
        """The SHA-256 in the bundle's metadata."""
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


def read_bundle(source: PathLike | bytes) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    with translated():
        return _runtime.read_file(os.fsencode(source))


def kind_of(file: bytes) -> str:
    """`model`, `index` or `filter`, unless a later release wrote it."""
    with translated():
        return _runtime.kind_of(file)
