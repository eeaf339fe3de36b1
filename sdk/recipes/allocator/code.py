"""Pieces of a program that may be on a stack: functions, and single calls."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.errors import InputError, unknown
from ouroboros.formats.allocation_trace import Frame, Trace
from ouroboros.formats.symbols import Function, read_functions
from ouroboros.recipes.allocator.lifetimes import not_a_lifetime_model

# These change with every update of the system, which would make the bundle useless.
_OURS = "libouroboros_malloc"
_SYSTEM = re.compile(rf"ld-linux|lib(c|m|gcc_s|stdc\+\+)\.so|{_OURS}")


class Code(NamedTuple):
    label: str
    build: str
    first: int
    last: int

    @property
    def input_name(self) -> str:
        return f"{self.label}@{self.build}:{self.first:x}-{self.last:x}"

    @property
    def is_call(self) -> bool:
        return self.first == self.last

    def holds(self, frame: Frame) -> bool:
        return frame.build == self.build and self.first <= frame.address <= self.last

    @staticmethod
    def from_input(name: str) -> "Code":
        if not (parts := re.fullmatch("(.*)@(.+):([0-9a-f]{1,12})-([0-9a-f]{1,12})", name)):
            raise not_a_lifetime_model()
        return Code(parts[1], parts[2], int(parts[3], 16), int(parts[4], 16))


def on_stacks(trace: Trace, codes: Sequence[Code]) -> Flags:
    """(stacks, codes)."""
    frames = {frame: k for k, frame in enumerate({each for s in trace.stacks for each in s})}
    build = np.array([frame.build for frame in frames], np.str_)
    address = np.array([frame.address for frame in frames], np.int64)
    inside = np.zeros((len(frames), len(codes)), np.bool_)
    for k, code in enumerate(codes):
        inside[:, k] = (build == code.build) & (code.first <= address) & (address <= code.last)
    return np.array([inside[[frames[each] for each in s]].any(axis=0) for s in trace.stacks])


class Program:
    """Names the code of a traced program, from its files."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._frames = sorted({frame for stack in trace.stacks for frame in stack})

    def _functions_of(self, build: str) -> list[Function]:
        return read_functions(self._trace.files[build], build)

    def _function_at(self, frame: Frame) -> Function | None:
        functions = self._functions_of(frame.build)
        after = bisect_right(functions, frame.address, key=lambda function: function.first)
        return (
            functions[after - 1] if after and frame.address <= functions[after - 1].last else None
        )

    def call(self, frame: Frame) -> Code:
        """Named by its return address, as debuggers do."""
        label = f"{self._trace.files[frame.build].name}+0x{frame.address + 1:x}"
        if function := self._function_at(frame):
            label = f"{function.name}+0x{frame.address + 1 - function.first:x}"
        return Code(label, frame.build, frame.address, frame.address)

    def is_own(self, frame: Frame) -> bool:
        file = self._trace.files.get(frame.build)
        return file is not None and not _SYSTEM.match(file.name)

    def seen(self) -> list[Code]:
        """The functions, and then the calls, that are on some stack."""
        frames = list(filter(self.is_own, self._frames))
        functions = {
            Code(function.name, frame.build, function.first, function.last): None
            for frame in frames
            if (function := self._function_at(frame))
        }
        return [*functions, *map(self.call, frames)]

    def named(self, name: str) -> list[Code]:
        """A call that was seen, or every function of that name, with the parts that the compiler
        split off it. Files that are on some stack are searched first."""
        if calls := [code for code in self.seen() if code.is_call and code.label == name]:
            return calls
        known, seen = set(), {frame.build for frame in filter(self.is_own, self._frames)}
        others = (
            [k] for k, file in self._trace.files.items() if k not in seen and _OURS not in file.name
        )
        for builds in [sorted(seen), *others]:
            functions = [(build, each) for build in builds for each in self._functions_of(build)]
            known |= {each.name for _, each in functions}
            if found := [(b, f) for b, f in functions if name in (f.name, whole_name(f.name))]:
                return [Code(f.name, build, f.first, f.last) for build, f in found]
        if not known:
            raise InputError(f"the program has no symbols, so {name!r} cannot be found")
        raise unknown("function", name, sorted(known))


def whole_name(symbol: str) -> str:
    """Of `parse.cold` or `parse.part.0`, `parse`."""
    return symbol.partition(".")[0]
