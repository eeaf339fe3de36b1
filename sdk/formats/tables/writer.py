"""Writes answers as CSV."""

import csv
from collections.abc import Sequence
from typing import TextIO

from ouroboros.arrays import Float32s
from ouroboros.specs.names import printable


def write_table(file: TextIO, names: Sequence[str], rows: Float32s) -> None:
    """Numbers get the fewest digits that read back as the same float32. A name that a spreadsheet
    would take for a formula gets an apostrophe in front."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(
        "'" * name.lstrip().startswith(tuple("=+-@")) + printable(name) for name in names
    )
    for start in range(0, len(rows), 65536):
        writer.writerows(rows[start : start + 65536].astype(str).tolist())
