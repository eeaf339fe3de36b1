"""The constant tables of one exported model, and how many bytes they take."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.formats.c.text import doubles, floats

# The bytes of one entry with 64-bit pointers, which no other target exceeds.
_SIZES = {
    "uint8_t": 1,
    "uint16_t": 2,
    "int32_t": 4,
    "uint32_t": 4,
    "float": 4,
    "int64_t": 8,
    "uint64_t": 8,
    "double": 8,
    "ouro_guard_input": 16,
    "ouro_float_part": 40,
    "ouro_float_table": 56,
    "ouro_int_part": 16,
    "ouro_int_assumption": 24,
    "ouro_int_knot": 24,
    "ouro_int_input": 32,
    "ouro_int_layer": 32,
    "ouro_int_table": 32,
    "ouro_int_network": 56,
}
_ALIGNMENT = 32  # Compilers align a table to at most this, for the sake of vectors.
_COLUMNS = 96


class Tables:
    """Each method adds a table, and returns its name in C. One that is `in_flash` stays there on
    every chip, and must be read with OURO_READ (memory.h)."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._names: dict[tuple[str, str, bool], str] = {}
        self.size = 0
        self.copied = 0
        """The bytes that an AVR copies to RAM."""

    @property
    def text(self) -> str:
        return "\n".join(
            f"static const {kind} {name}[]{' OURO_IN_FLASH' * in_flash} = {{\n  {body}\n}};\n"
            for (kind, body, in_flash), name in self._names.items()
        )

    @property
    def too_far(self) -> str:
        """An expression: whether a table so far is in a part of flash that cannot be read."""
        names = (name for (_, _, in_flash), name in self._names.items() if in_flash)
        return " ||\n      ".join(f"OURO_TOO_FAR({name})" for name in names)

    def numbers(self, kind: str, role: str, values: ArrayLike, in_flash: bool = False) -> str:
        if kind in ("float", "double"):
            cells = floats(values) if kind == "float" else doubles(values)
        else:
            form = "{:#018x}u" if kind == "uint64_t" else "{}"
            cells = [form.format(each) for each in np.ravel(values).tolist()]
        return self._add(kind, role, cells, _COLUMNS // (max(map(len, cells)) + 2), in_flash)

    def records(self, kind: str, role: str, entries: Iterable[str], in_flash: bool = False) -> str:
        return self._add(kind, role, list(entries), 1, in_flash)

    def _add(self, kind: str, role: str, cells: list[str], per_line: int, in_flash: bool) -> str:
        """A table that several layers have is written once."""
        lines = (", ".join(cells[k : k + per_line]) + "," for k in range(0, len(cells), per_line))
        if (key := (kind, "\n  ".join(lines), in_flash)) not in self._names:
            self._names[key] = f"{self._prefix}_{role}"
            size = len(cells) * _SIZES[kind]
            self.size += size + -size % _ALIGNMENT
            self.copied += 0 if in_flash else size
        return self._names[key]
