"""Pieces of C source."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

# What is not printable ASCII, and what could end a comment, start one, or make a trigraph.
_UNSAFE = re.compile(r"[^ -~]|(?<=\*)/|/(?=\*)|(?<=\?)\?|\\(?= *$)")
_HEXADECIMAL = re.compile(r"(0x[0-9a-f.]+p[-+]?\d+)(f?)")


@dataclass(frozen=True)
class Form:
    """What differs between the arithmetics. The first three go in the header too."""

    includes: str
    constants: str
    declarations: str
    types: str
    """What comes before the tables."""
    definitions: str
    stack_bytes: int
    avr_stack_bytes: int | None = None
    """None if the form does not build there."""


def comment(paragraphs: Iterable[str]) -> str:
    """Any text stays text. The escapes are JSON's, so JSON keeps its meaning."""
    lines = [_UNSAFE.sub(_escaped, line) for each in paragraphs for line in each.split("\n")]
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


def _escaped(found: re.Match[str]) -> str:
    letter = found[0]
    return f"\\u{ord(letter):04x}" if letter.isascii() else json.dumps(letter)[1:-1]


def braces(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def doubles(values: ArrayLike) -> list[str]:
    """In the fewest decimal digits that name each one. C++ has no hexadecimal floats before 17."""
    return [repr(x) for x in np.asarray(values, np.float64).ravel().tolist()]


def floats(values: ArrayLike) -> list[str]:
    """As float32. Nine digits are so near that a compiler may even round them to a double first."""
    return [f"{x:.8e}f" if x else "0.0f" for x in np.asarray(values, np.float32).ravel().tolist()]


def embedded(file: str) -> str:
    """A header of this folder, after those that it includes. Each gets a guard, so that two exports
    can be compiled as one file."""
    path = PurePosixPath(file)
    text = files("ouroboros.formats.c").joinpath(*path.parts).read_text("ascii")
    text = _HEXADECIMAL.sub(lambda x: (floats if x[2] else doubles)(float.fromhex(x[1]))[0], text)
    text = re.sub(r'#include "(.+)"\n', lambda x: embedded(str(path.with_name(x[1]))), text)
    guard = f"OURO_EXPORT_{path.stem.upper()}_H"
    return f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"
