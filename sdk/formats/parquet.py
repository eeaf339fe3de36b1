"""Columns of a Parquet file, as text or as arrays of numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.columns import locate
from ouroboros.formats.opening import reading
from ouroboros.formats.rows import confirm_cells


def is_parquet(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".parquet", ".pq")


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet needs pyarrow: install this package with its extra, `parquet`")
    with reading(), Path(path).open("rb") as file:  # A name is never taken for a URL.
        try:
            yield import_module("pyarrow.parquet").ParquetFile(file)
        except import_module("pyarrow").ArrowException as error:
            raise InputError(f"cannot read it as Parquet: {error}") from None


def numeric_columns(path: PathLike) -> dict[str, bool]:
    """For each column but those of pandas's index, whether its type is a number."""
    with _opened(path) as file:
        return {
            field.name: _is_numeric(field.type)
            for field in file.schema_arrow
            if not field.name.startswith("__index_level_")
        }


def _is_numeric(kind: Any) -> bool:
    types = import_module("pyarrow.types")
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return any(test(kind) for test in tests)


def read_columns(path: PathLike, wanted: Sequence[str]) -> list[NDArray[Any]]:
    """Whole numbers and doubles as they are, and all else as the text that a CSV file would have.
    So a float32 0.1 is one tenth."""
    with _opened(path) as file:
        header = file.schema_arrow.names
        names = [header[k] for k in locate(header, wanted)]
        confirm_cells(file.metadata.num_rows * len(names))
        table, columns = file.read(list(dict.fromkeys(names))), []
        for name in names:
            column = table[name]
            if column.null_count:
                row = column.is_null().to_numpy().argmax()
                raise InputError(f"row {row + 1}, column {name!r}: the cell is empty")
            plain = column.type == "double" or import_module("pyarrow.types").is_integer(
                column.type
            )
            columns.append((column if plain else column.cast("large_string")).to_numpy())
        return columns
