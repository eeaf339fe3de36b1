"""Tables as people save them."""

import gzip
import io

import numpy as np
import openpyxl
import pandas
import pytest

from ouroboros import InputError, TableFile
from ouroboros.formats.tables.cells import Classes
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.formats.tables.reader import read_table
from ouroboros.formats.tables.writer import write_table

WANTED = ["queue_len", "b"]
CLEAN = [[1, 2.5], [-3, 4000]]


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=WANTED, name="t.csv", classes=(), **options):
        wanted = [*wanted[:-1], Classes(wanted[-1], classes)] if classes else wanted
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, wanted, **options).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "queue_len,b\n1,2.5\n-3,4000\n",
        "\ufeffqueue_len,b\r\n1,2.5\r\n-3,4e3",
        "queue_len,b\r1,2.5\r-3,4000\r",
        "note,B, Queue Len \n'x',2.5,1\n\"a,\nb\",4000,-3\n",
        "queue_len\tb\n1\t2.5\n-3\t4000\n",
        "queue_len|b\n1|2.5\n-3|4000\n",
        "queue_len   b\n  1  2.5\n -3 4000\n",
        "queue_len;b\n1;2,5\n-3;4000\n",
        'queue_len,b\n"1","2,5"\n"\u22123",4000\n',
        "Export of 2026, page 1\n\nqueue_len,b\n\n1,2.5,\n,,\n-3,4000,\n\n",
        "queue_len;b\n1;2,5\n-3;4.000\n",
        "queue_len;b\n1;2,5\n-3;4 000,0\n",
        'queue_len,b\n1,2.5\n-3,"4,000"\n',
        "town,queue_len,b\nA,1,2.5\nB,-3,4000\nTotal,-2,4002.5\n",
        "queue_len,b\n1,2.5\nqueue_len,b\n-3,4000\n",
        "b\nqueue_len,b\n1,2.5\n-3,4000\n",
        "sep=;\nqueue_len;b\n1;2.5\n-3;4000\n",
    ],
)
def test_with_a_header(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "1,9,2.5\n-3,9,4000\n",
        "1;9;2,5\n-3;9;4000\n",
        "Disk trace, 2026\n\n1\t9\t2.5\n-3\t9\t4000\n",
        "b,queue_len\n2.5,1\n4000,-3\n",
    ],
)
def test_with_named_columns(read, text):
    assert read(text, columns=["queue_len", "a", "b"]) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_of_excel(read, encoding):
    text = "größe €\tb\r\n1\t2.5\r\n-3\t4000\r\n"
    assert read(text.encode(encoding), ["größe €", "b"]) == CLEAN


def test_a_name_with_its_accents_apart_as_macos_has_them(read):
    assert read("gro\u0308ße,b\n1,2\n", ["größe"]) == [[1]]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    for name, rows in (("May", CLEAN), ("June", [[5, 1.234]])):
        sheet = book.create_sheet(name)
        for row in (["Reads"], [], WANTED, *rows):
            sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"'May', 'June' all fit.*--sheet"):
        read_table(path, WANTED)
    assert read_table(TableFile(path, sheet="May"), WANTED).tolist() == CLEAN
    assert read_table(TableFile(path, sheet="June"), WANTED).tolist() == [[5, 1.234]]
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(InputError, match="cannot read it as an Excel workbook"):
        read_table(path, WANTED)


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("queue_len;b\n1;4.000\n", {"decimal": "comma"}, [[1, 4000]]),
        ("queue_len;b\n1;4.000\n", {"decimal": "point"}, [[1, 4]]),
        ("1,2\nqueue_len,b\n3,4\n", {"header": 2}, [[3, 4]]),
        ("n,queue_len,b\nTotal,1,2\nB,3,4\n", {"totals": "keep"}, [[1, 2], [3, 4]]),
        ("n,queue_len,b\nTotal,1,2\nB,3,4\n", {"totals": "skip"}, [[3, 4]]),
    ],
)
def test_an_option_settles_it(tmp_path, text, options, rows):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        read_table(tmp_path / "t.csv", WANTED)
    assert read_table(TableFile(tmp_path / "t.csv", **options), WANTED).tolist() == rows


def test_gzip(read):
    assert read(gzip.compress(b"queue_len,b\n1,2.5\n-3,4000\n"), name="t.csv.gz") == CLEAN
    with pytest.raises(InputError, match="not a whole gzip file"):
        read(gzip.compress(b"queue_len,b\n1,2.5\n")[:-9], name="t.csv.gz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1,2\n", "no header"),
        ("queue_len,c\n1,2\n", "no column 'b'; the columns are 'queue_len', 'c'"),
        ("queue_len,b,b\n1,2,3\n", "columns 2 and 3 are both 'b'"),
        ("queue_len,b\n1,2\n3\n", "line 3, column 'b': the cell is empty"),
        ("queue_len,b\n1,n/a\n", "line 2, column 'b': 'n/a' is not a finite number"),
        ("queue_len,b\nnan,1\n", "line 2, column 'queue_len': 'nan'"),
        ("queue_len,b\n1,2,5\n", "line 2 has more than 2 cells"),
        ("queue_len;b\n1;4,000\n", "'4,000' may hold a decimal comma or a thousands separator"),
        ("queue_len;b\n1;4.000\n", "'4.000' may hold.*--decimal"),
        ("queue_len;b\n1.5;2,5\n", "'2,5' has a decimal comma, but by '1.5'"),
        ("queue_len,b\n1,2\nTotal,9\n3,4\n", "line 3 is labelled 'Total'.*--totals"),
        ("queue_len,b\n1,2\n2,5\n4,1\n7,8\n", "line 5 holds the sums.*--totals"),
        ("1,2\nqueue_len,b\n3,4\n", "line 1 could be a row.*--header"),
        (bytes(range(256)), "not text"),
        ("x" * 2**21, "longer than the limit"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,2\n1,2\n", "line 1 has 2 cells"), ("1,2,oops\n1,2,3\n", "line 1, column 'b'")],
)
def test_a_bad_first_row_is_not_taken_for_a_title(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, columns=["queue_len", "a", "b"])


def test_classes_by_name_or_position(read):
    classes = ["short", "long"]
    assert read("queue_len,b\n5,Long\n6,0\n", classes=classes) == [[5, 1], [6, 0]]
    with pytest.raises(InputError, match="line 2, column 'b': unknown class 'lng'"):
        read("queue_len,b\n5,lng\n", classes=classes)
    assert read("queue_len,b\n5,1\n6,2.0\n", classes=["1", "2"]) == [[5, 0], [6, 1]]


def test_data_in_memory():
    frame = pandas.DataFrame({"B": [2.5, 4000], "other": ["p", "q"], "queue len": [1, -3]})
    for data in (frame, frame.to_dict("list"), CLEAN, np.array(CLEAN)):
        assert pick_columns(data, WANTED).tolist() == CLEAN
    with pytest.raises(InputError, match="column 'other': 'p' is not a finite number"):
        pick_columns(frame, ["other"])
    with pytest.raises(InputError, match=r"shape \(rows, 2\)"):
        pick_columns([1, 2], WANTED)


def test_written_numbers_read_back_and_names_stay_text():
    rows = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32) ** 9
    file = io.StringIO()
    write_table(file, ["=SUM(A1)", 'a,"b'], rows)
    header, *lines = file.getvalue().splitlines()
    assert header == '\'=SUM(A1),"a,""b"'
    assert np.array_equal(np.array([line.split(",") for line in lines], np.float32), rows)
