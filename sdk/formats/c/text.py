"""Pieces of C source."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# What is not printable ASCII, and what could end a comment, start one, or make a trigraph.
_UNSAFE = re.compile(r"[^ -~]|(?<=\*)/|/(?=\*)|(?<=\?)\?|\\(?= *$)")


@dataclass(frozen=True)
class Form:
    """What differs between the arithmetics. All but `definitions` goes in the header too."""

    includes: str
    constants: str
    declarations: str
    definitions: str


def comment(paragraphs: Iterable[str]) -> str:
    """Any text stays text. The escapes are JSON's, so JSON keeps its meaning."""
    lines = [_UNSAFE.sub(_escaped, line) for each in paragraphs for line in each.split("\n")]
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


def _escaped(found: re.Match[str]) -> str:
    letter = found[0]
    return f"\\u{ord(letter):04x}" if letter.isascii() else json.dumps(letter)[1:-1]


def braces(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def table(kind: str, name: str, entries: Iterable[object], per_line: int = 1) -> str:
    cells = [f"{entry}," for entry in entries]
    lines = (" ".join(cells[k : k + per_line]) for k in range(0, len(cells), per_line))
    return f"static const {kind} {name}[] = {{\n  " + "\n  ".join(lines) + "\n};\n"


def string(text: str) -> str:
    """As a literal in UTF-8, with an escape for all but letters, digits and spaces."""
    plain = (chr(b) if bytes([b]).isalnum() or b == 32 else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


def doubles(values: ArrayLike) -> list[str]:
    return [
        re.sub(r"\.?0*p", "p", x.hex()) for x in np.asarray(values, np.float64).ravel().tolist()
    ]


def floats(values: ArrayLike) -> list[str]:
    """As float32 in hexadecimal, which no compiler rounds."""
    exact = np.asarray(values, np.float32).ravel().tolist()
    return [re.sub(r"\.?0*p", "p", x.hex()) + "f" if x else "0.0f" for x in exact]
