"""Parquet gives what the same table gives as text."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ouroboros import InputError
from ouroboros.formats.tables.cells import Classes
from ouroboros.formats.tables.keys import read_keys
from ouroboros.formats.tables.reader import read_table


@pytest.fixture
def saved(tmp_path):
    def save(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "t.PARQUET", **options)
        return tmp_path / "t.PARQUET"

    return save


@pytest.mark.parametrize(
    "column",
    [
        pa.array([0.1, 1.0]),
        pa.array([Decimal("0.1"), Decimal("1")]),
        pa.array(["0.1", " 1 "]),
        pa.array(["0,1", "1"]).dictionary_encode(),
    ],
    ids=lambda column: str(column.type),
)
def test_each_type_of_column(saved, column):
    columns = {"note": ["a", None], "On": [True, False], " Queue Depth": [3, 4], "x": column}
    found = read_table(saved(columns, row_group_size=1), ["x", "queue_depth", "on"])
    assert found.tolist() == [[0.1, 3, 1], [1, 4, 0]]


def test_a_float32_keeps_its_value(saved):
    values = np.float32([0.1, 42.3571])
    assert read_table(saved({"x": values}), ["x"])[:, 0].tolist() == values.tolist()


def test_keys_in_strings_are_not_passed_over(saved):
    path = saved({"id": ["100", "200", "300"], "n": [1, 2, 5]})
    with pytest.raises(InputError, match=r"'id', 'n' could all hold the keys.*--column"):
        read_keys(path)
    assert read_keys(path, "id").tolist() == [100, 200, 300]


def test_classes_and_keys(saved):
    path = saved({"key": np.array([5, 2**64 - 1], np.uint64), "kind": ["slow", "fast"]})
    assert read_table(path, ["key", Classes("kind", ["fast", "slow"])])[:, 1].tolist() == [1, 0]
    assert read_keys(path, "key").tolist() == [5, 2**64 - 1]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.0, None], "row 2, column 'x': the cell is empty"),
        ([1.0, np.nan], "row 2, column 'x': 'nan' is not a finite number"),
        (["1", "12 ms"], "row 2, column 'x': '12 ms' is not a finite number"),
        (["1,000", "2"], "decimal comma or a thousands separator"),
        ([[1], [2]], "Parquet"),
    ],
)
def test_a_bad_cell_is_named(saved, column, message):
    with pytest.raises(InputError, match=message):
        read_table(saved({"x": column}), ["x"])


def test_a_missing_column_and_a_cut_file(saved):
    path = saved({"latency": [1]})
    with pytest.raises(InputError, match="latency"):
        read_table(path, ["latencies"])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot read it as Parquet"):
        read_table(path, ["latency"])
