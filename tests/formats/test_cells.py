"""Categories, dates and empty cells, as tables hold them."""

import numpy as np
import pandas as pd
import pytest

from ouroboros import InputError, TableFile
from ouroboros.formats.tables.cells import Answers, Column, Names, Times
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.formats.tables.reader import read_table

MARCH_14 = 1_741_910_400  # Of 2025.


@pytest.fixture
def read(tmp_path):
    def read(reader, *cells, **options):
        (tmp_path / "t.csv").write_text("k;c\n" + "".join(f"1;{cell}\n" for cell in cells))
        return read_table(TableFile(tmp_path / "t.csv", **options), ["k", reader])[:, 1].tolist()

    return read


@pytest.mark.parametrize(
    ("cell", "later"),
    [
        *((day, 0) for day in ("2025-03-14", "2025/3/14", "14.03.2025", "3/14/2025", "14/3/25")),
        *((day, 0) for day in ("14-Mar-25", "March 14, 2025", "Fri, 14 Mar 2025", "14-03-2025")),
        ("2025-03-14T09:30:00.25Z", 34200.25),
        ("2025-03-14 09:30+02:00", 27000),
        ("3/14/2025 9:30 PM", 77400),
        ("14.3.2025, 9:30", 34200),
        ("2025-03-14 09:30:00 UTC", 34200),
        (str(MARCH_14 + 1), 1),
    ],
)
def test_spellings_of_a_date(cell, later, read):
    assert read(Times("c", "date"), cell) == [MARCH_14 + later]


@pytest.mark.parametrize(
    "cell",
    [
        "March",
        "14 March",
        "45730",
        "2025-13-01",
        "13/13/2025",
        "25-03-14",
        "2025-03-14 09:30 EST",
        "09:30",
    ],
)
def test_what_is_no_date(cell, read):
    with pytest.raises(InputError, match=r"line 2, column 'c'.*is not a date"):
        read(Times("c", "date"), cell)


def test_day_or_month_first(read):
    def days(*cells, **options):
        return [(each - MARCH_14) / 86400 for each in read(Times("c", "date"), *cells, **options)]

    assert days("3/4/2025", "14/3/2025") == [20, 0] and days("3/4/2025", "3/14/2025") == [-10, 0]
    assert days("3/4/2025", dates="month-first") == [-10] and days("3.4.2025") == [20]
    with pytest.raises(InputError, match="--dates day-first"):
        days("3/4/2025")
    with pytest.raises(InputError, match=r"line 3.*not a date"):
        days("14/3/2025", "3/14/2025")


def test_times_of_day(read):
    assert read(Times("c", "clock"), "09:30", "9:30:01", "12:00 am", "1:05PM") == [
        34200,
        34201,
        0,
        47100,
    ]


def test_missing_numbers_say_nothing_of_the_decimal_mark(read):
    found = read(Column("c", missing=True), "", "1.200", "NA", "?", "0,5", "null")
    assert np.array_equal(found, [np.nan, 1200, np.nan, np.nan, 0.5, np.nan], equal_nan=True)
    with pytest.raises(InputError, match="'inf' is not a finite"):
        read(Column("c", missing=True), "inf")


def test_names(read):
    found = read(
        Names("c", ["NA", "a", "A", "8", "New York"], True), "NA", "A", "8.0", "new-york", "", "n/a"
    )
    assert np.array_equal(found, [0, 2, 3, 4, np.nan, np.nan], equal_nan=True)
    assert read(Names("c", ["false", "true"]), "TRUE", "no", "1", "N") == [1, 0, 1, 0]
    with pytest.raises(InputError, match="unknown category '1'"):
        read(Names("c", ["a", "b"]), "1")
    with pytest.raises(InputError, match="the cell is empty"):
        read(Names("c", ["a", "b"]), "")


def test_answers(read):
    assert read(Answers("c", "bad"), "good", "Bad", "ugly") == [0, 1, 0]
    with pytest.raises(InputError, match="did you mean 'bad'"):
        read(Answers("c", "badd"), "good", "bad")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx", None])
def test_a_frame_and_its_files_agree(name, tmp_path):
    frame = pd.DataFrame({"x": [1.5, None, 3], "c": pd.Categorical(["b", "a", None])})
    frame["t"] = pd.to_datetime([None, MARCH_14, MARCH_14 + 61], unit="s")
    frame["on"] = pd.array([True, None, False], "boolean")
    frame["cylinders"] = [4, None, 8]
    readers = [Column("x", True), Names("c", "ab", True), Times("t", "date", True)]
    readers += [Names("on", ["false", "true"], True), Names("cylinders", ["8", "4"], True)]
    if name:
        getattr(frame, "to_" + name[2:].replace("xlsx", "excel"))(tmp_path / name, index=False)
    found = read_table(tmp_path / name, readers) if name else pick_columns(frame, readers)
    none = np.nan
    expected = [
        [1.5, 1, none, 1, 1],
        [none, 0, MARCH_14, none, none],
        [3, none, MARCH_14 + 61, 0, 0],
    ]
    assert np.array_equal(found, expected, equal_nan=True)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "$-4", "$ 5", "6"], [1200.5, -3, -4, 5, 6]),
        (["1.200,50 €", "-3 €", "1 000 €"], [1200.5, -3, 1000]),
        (["12.3%", "-5 %", "0", "150%"], [0.123, -0.05, 0, 1.5]),
    ],
)
def test_money_and_percentages(cells, values, read):
    assert read(Column("c"), *cells) == values


def test_a_percentage_may_be_missing(read):
    np.testing.assert_array_equal(read(Column("c", missing=True), "7%", "n/a"), [0.07, np.nan])


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        (["$5", "€5"], "line 3, column 'c': it has €, and line 2 has \\$"),
        (["5%", "5"], "line 3, column 'c': it has no symbol, and line 2 has %"),
        (["5"] * 70_000 + ["5%"], "line 70002, column 'c': it has %, and line 2 has none"),
        (["$5%"], "line 2, column 'c': '\\$5%' is not a finite number"),
    ],
)
def test_a_column_has_one_unit(cells, fault, read):
    with pytest.raises(InputError, match=fault):
        read(Column("c"), *cells)
