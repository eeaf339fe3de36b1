"""The traces that the allocator's library writes.

A trace is text of at most 1 GiB. After the line `ouroboros-trace 1`, each kind of line is numbered
from 0:

  module BUILD PATH              The executable comes first.
  stack MODULE+ADDRESS ...       From the inside out; the last byte of each call, in hexadecimal.
  new STACK SIZE MICROSECONDS
  free OBJECT MICROSECONDS

Addresses are within each file, so they are the same in every run of a build. An object that
`realloc` moves is still the same object, and one that is alive at the end is long-lived.
"""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike, start_of

MAX_BYTES = 2**30
LARGEST_OBJECT = 2**21  # Larger ones get no prediction, and are left out.
_FIRST_LINE = ["ouroboros-trace", "1"]


class Frame(NamedTuple):
    """The last byte of a call, at the address that the linker gave it."""

    build: str
    address: int


@dataclass(frozen=True, eq=False)
class Trace:
    files: dict[str, Path]  # By build ID. The program comes first.
    stacks: list[tuple[Frame, ...]]  # Each from the inside out.
    # For each sampled object:
    stack: Indices
    size: Floats
    milliseconds: Floats  # Infinite if it was alive at the end.

    @property
    def program(self) -> str:
        return next(iter(self.files))


def may_hold_a_trace(path: PathLike) -> bool:
    """Whether the file is missing, empty, or a trace."""
    start = start_of(path, 100)
    return not start or start.startswith(_FIRST_LINE[0].encode())


def read_traces(paths: PathLike | Iterable[PathLike]) -> Trace:
    """One or more runs of the same program."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    traces: list[Trace] = []
    for path in dict.fromkeys(Path(each).resolve() for each in given):
        with place(path):
            traces.append(_read(path))
            if traces[-1].program != traces[0].program:
                raise InputError("it is of another program or build than the first trace")
    if not any(len(trace.stack) for trace in traces):
        raise InputError("no allocation was sampled: record a longer run, or with a lower --period")
    numbers: dict[tuple[Frame, ...], int] = {}
    stack = [
        np.array([numbers.setdefault(each, len(numbers)) for each in t.stacks], np.int64)[t.stack]
        for t in traces
    ]
    return Trace(
        {build: file for trace in traces for build, file in trace.files.items()},
        list(numbers),
        np.concatenate(stack),
        np.concatenate([trace.size for trace in traces]),
        np.concatenate([trace.milliseconds for trace in traces]),
    )


def _read(path: Path) -> Trace:
    reader = _Reader()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("it is larger than the limit of 1 GiB: record with a higher --period")
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            if file.readline(100).split() != _FIRST_LINE:
                raise InputError("it is no trace from `ouroboros allocator record`")
            for number, line in enumerate(file, 2):
                try:
                    reader.take(line)
                except (ValueError, IndexError):
                    if line.endswith("\n"):  # A full disk may cut the last line.
                        raise InputError(f"line {number} is damaged: {line[:60]!r}") from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    return reader.trace()


def _whole(word: str, base: int = 10) -> int:
    if not 0 <= (number := int(word, base)) < 2**63:
        raise ValueError
    return number


class _Reader:
    def __init__(self) -> None:
        self._modules: list[tuple[str, Path]] = []
        self._stacks: list[tuple[Frame, ...]] = []
        self._births: list[tuple[int, int, int]] = []
        self._deaths: list[float] = []

    def take(self, line: str) -> None:
        match line.split():
            case ["new", stack, size, time] if _whole(stack) < len(self._stacks):
                self._births.append((int(stack), _whole(size), _whole(time)))
                self._deaths.append(math.inf)
            case []:
                pass
            case ["free", number, time] if _whole(time) >= self._births[_whole(number)][2]:
                self._deaths[int(number)] = int(time)
            case ["stack", *words]:
                frames = [
                    Frame(self._modules[_whole(module)][0], _whole(address, 16))
                    for module, address in (word.split("+") for word in words)
                ]
                self._stacks.append(tuple(frame for frame in frames if frame.build != "-"))
            case ["module", build, *_]:
                self._modules.append((build, Path(line.partition(build)[2].strip())))
            case _:
                raise ValueError

    def trace(self) -> Trace:
        if not self._modules or self._modules[0][0] == "-":
            raise InputError("the program has no build ID: link it with -Wl,--build-id")
        if not self._modules[0][1].name:
            raise InputError("its first module has no path")
        stack, size, born = np.array(self._births, np.int64).reshape(-1, 3).T
        files = {build: path for build, path in self._modules if build != "-" and path.name}
        lived = (np.array(self._deaths) - born) / 1000
        small = size <= LARGEST_OBJECT
        return Trace(
            files, self._stacks, stack[small], size[small].astype(np.float64), lived[small]
        )
