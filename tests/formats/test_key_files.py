"""Files of uint64 keys, as programs and people write them."""

import gzip
import io
import os
import threading

import numpy as np
import pytest

from ouroboros import InputError, TableFile
from ouroboros.formats.tables.keys import read_keys

KEYS = [0, 17, 2**53 + 1, 2**64 - 1]


def rows(form, head=""):
    return (head + "".join(form.format(key=key, k=k) for k, key in enumerate(KEYS))).encode()


def npy(values, version=None):
    np.lib.format.write_array(file := io.BytesIO(), values, version)
    return file.getvalue()


SAME = {
    "sosd": np.array([4, *KEYS], "<u8").tobytes(),
    "big_endian.npy": npy(np.array(KEYS, ">u8")),
    "column.npy": npy(np.array(KEYS, "<u8")[:, None], (2, 0)),
    "sosd.gz": gzip.compress(np.array([4, *KEYS], "<u8").tobytes()),
    "plain.txt": rows("{key}\n"),
    "packed.txt.gz": gzip.compress(rows("{key}\n")),
    "windows.csv": rows("{key}\r\n\r\n", "\ufeffid\r\n"),
    "titled.csv": rows("x;{key};\n", "Export of 2026\n\nname;KEY;\n"),
    "quoted.tsv": rows('"{key}"\t"a b"\n'),
    "with_positions.csv": rows("{key},{k}\n"),
    "excel.txt": rows("{key}\r\n").decode().encode("utf-16"),
    "commented.txt": rows("{key}\n", "# keys\n# made in May\n"),
    "pandas.csv": rows("{k},{key}\n", ",id\n"),
}


def read(tmp_path, name, content, column=None):
    (tmp_path / name).write_bytes(content)
    return read_keys(tmp_path / name, column).tolist()


@pytest.mark.parametrize("name", SAME)
def test_the_same_keys(tmp_path, name):
    assert read(tmp_path, name, SAME[name]) == KEYS


@pytest.mark.parametrize("name", ["k", "k.npy"])
def test_many_keys_through_a_pipe(tmp_path, name):
    keys = np.arange(2**20, dtype="<u8") * 3
    content = npy(keys) if name == "k.npy" else len(keys).to_bytes(8, "little") + keys.tobytes()
    os.mkfifo(pipe := tmp_path / name)
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert np.array_equal(read_keys(pipe), keys)


def test_32_bit_sosd_and_chosen_columns(tmp_path):
    assert read(tmp_path, "k", np.array([2, 0, 5, 6], "<u4").tobytes()) == [5, 6]
    for column in ("B", "2"):
        assert read(tmp_path, "k.csv", rows("9,{key}\n", "a,b\n"), column) == KEYS


def test_no_row_is_dropped_and_no_digit(tmp_path):
    first_rows_blank = b"id,score\n10,\n20,\n30,5\n40,6\n"
    assert read(tmp_path, "k.csv", first_rows_blank, "1") == [10, 20, 30, 40]
    np.savetxt(tmp_path / "k.txt", [7, 950])
    assert read_keys(tmp_path / "k.txt").tolist() == [7, 950]
    (tmp_path / "k.txt").write_text("key\n1,000\n2,000\n")
    assert read_keys(TableFile(tmp_path / "k.txt", decimal="point")).tolist() == [1000, 2000]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SAME["sosd"][:-3], "should hold 4 keys"),
        (SAME["sosd"] + b"0", "should hold 4 keys, but more follows"),
        (np.array([10**9, 1], "<u8").tobytes(), "but 8 bytes follow"),
        (npy(np.arange(9)) * 2, "not a whole .npy file"),
        (npy(np.arange(9)).replace(b"}", b"("), "header is damaged"),
        (npy(np.arange(9)).replace(b"<i8", b",i8"), "header is damaged"),
        (npy(np.arange(9)).replace(b"(9,)", b"(-9,)"), r"the shape \(-9,\)"),
        (npy(np.array([1, None])), "the type object"),
        (npy(np.arange(9))[:-3], "not a whole .npy file"),
        (npy(np.array(KEYS, float)), "need an integer type"),
        (b"1\n-2\n", "line 2: '-2' is not a whole number"),
        (b"1\n18446744073709551616\n", "line 2"),
        (b"1\n1.84467E+19\n", "may have lost some"),
        (b"1\nn/a\n3\n", "line 2"),
        (b"key\nlost\n3\n", "line 2: 'lost'"),
        (b"id\nNULL\nN/A\n3\n", "line 2: 'NULL'"),
        (b'1,a\n2,"b\n3,c\n', "line 2: a quote does not close"),
        (b"1,200\n3,400\n", "could all hold the keys.*--column.*--decimal"),
        (b"only words\n", "holds no keys"),
        (b"id,v\n1,a\n2,b\n3 rows\n", "line 4, column 'id': '3 rows'"),
        (b"id,v\n1,a\n2 rows\n", "line 2 could be a row.*--header"),
        (b"id\nA17\nB22\n1000\n2000\n", "line 2: 'A17'"),
        (b"key\n1,000\n2,000\n", "'1,000' may hold.*--decimal"),
        (b"1\n9.007199254740993e+15\n", "may have lost some"),
    ],
)
def test_faults_are_named(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, "keys", content)
