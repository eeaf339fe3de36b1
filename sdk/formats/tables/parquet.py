"""Parquet files. Their columns are the arrays that a data frame of them has."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.opening import reading
from ouroboros.formats.tables.numbers import text_of
from ouroboros.formats.tables.table import SAMPLE_ROWS, Batch, Table, confirm_cells


def is_parquet(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".parquet", ".pq")


@contextmanager
def parquet_table(path: PathLike, gaps: bool) -> Iterator[Table]:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet needs pyarrow: install this package with its extra, `parquet`")
    with reading(), Path(path).open("rb") as content:  # A name is never taken for a URL.
        try:
            yield _table(import_module("pyarrow.parquet").ParquetFile(content), gaps)
        except import_module("pyarrow").ArrowException as error:
            raise InputError(f"cannot read it as Parquet: {error}") from None


def _table(file: Any, gaps: bool) -> Table:
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    top = next(file.iter_batches(SAMPLE_ROWS, columns=names), None)
    columns = [list(map(text_of, top[name].to_pylist())) for name in names if top]

    def batches(picks: Sequence[int]) -> Iterator[Batch]:
        confirm_cells(file.metadata.num_rows * len(picks))
        first = 1
        for batch in file.iter_batches(2**18, columns=list({names[k] for k in picks})):
            places = range(first, first := first + batch.num_rows)
            yield Batch(places, [_values(batch[names[k]], names[k], places, gaps) for k in picks])

    return Table(names, list(zip(*columns, strict=True)), batches, "row")


def _values(column: Any, name: str, places: range, gaps: bool) -> NDArray[Any]:
    if column.null_count and not gaps:
        row = places[column.is_null().to_numpy(zero_copy_only=False).argmax()]
        raise InputError(f"row {row}, column {name!r}: the cell is empty")
    if import_module("pyarrow.types").is_nested(column.type):
        raise InputError(f"column {name!r} holds Parquet's {column.type}, and no single values")
    values: NDArray[Any] = column.to_numpy(zero_copy_only=False)
    return values
