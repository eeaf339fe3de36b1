"""The commands for indexes and filters."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checker.forging import edited
from sample_keys import FEATURES, ROWS, SORTED, TEXTS

from ouroboros import InputError, TableFile, load_filter
from ouroboros.cli import main

KEPT = Path(__file__).parents[1] / "compatibility"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.r_[np.uint64(len(SORTED)), SORTED].tofile("keys")
    Path("points.csv").write_text("x1,x0\n" + "".join(f"{y},{x}\n" for x, y in ROWS))
    Path("far.csv").write_text("X0;X1\n500;1\n600;2\n")

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out, err

    return run


@pytest.mark.parametrize(
    ("kind", "name", "keys", "queries"),
    [
        ("int64", "k.txt", "-9223372036854775808\n-5\n\n7\n", "-5\n8\n"),
        ("int64", "k.csv", "Key;note\n-1.000.000;a\n-5;b\n7;c\n", "key\n-5\n8\n"),
        ("float64", "k.csv", "key;note\r\n-inf;a\r\n-0,0;b\r\n1,5;c\r\n", "key\n0\ninf\n"),
        ("text", "words", "\ufeffA, b\r\nkey\r\n\r\nä\r\n", "key\nö\n"),
        ("TEXT", "k.csv", 'id,key\n1,"A, b"\n2,b\n3,c\n', "key\nb\nd\n"),
    ],
)
def test_an_index_of_each_type(run, kind, name, keys, queries):
    Path(name).write_text(keys)
    Path(f"q{name}").write_text(queries)
    status, result, _ = run(f"index build {name} -o i.ouro --type {kind} --json")
    assert (status, result["type"], result["keys"]) == (0, kind.lower(), 3)
    assert run(f"index lookup i.ouro {name} q{name}")[:2] == (0, "1\n3\n")
    assert (
        run(f"check i.ouro --keys {name}")[0] == 0 and run(f"check i.ouro --keys q{name}")[0] == 1
    )


def test_an_index(run):
    status, result, _ = run("index build keys -o i.ouro --epsilon 4 --json")
    assert (status, result["verdict"], result["epsilon"]) == (0, "proved", 4)
    Path("queries.txt").write_text(f"33\n0\n{2**64 - 1}\n")
    assert run("index lookup i.ouro keys queries.txt")[:2] == (0, "9\n0\n1999\n")
    assert run("check i.ouro --keys keys --json")[1]["keys_checked"]
    assert "was not checked" in run("check i.ouro")[2]
    assert "Proved for these keys" in run("inspect i.ouro --keys keys")[1]
    assert run("inspect i.ouro --spec")[1] == '{"kind":"index","epsilon":4}\n'

    np.save("other.npy", SORTED // np.uint64(2))
    assert run("check i.ouro --keys other.npy")[0] == 1
    assert run("index lookup i.ouro other.npy queries.txt")[:2] == (1, "")
    before = Path("i.ouro").read_bytes()
    status, _, err = run("index build queries.txt -o i.ouro")
    assert status == 2 and "position 1" in err and Path("i.ouro").read_bytes() == before
    assert run("index build keys -o keys")[0] == 2


def test_a_filter_of_points(run):
    Path("h.toml").write_text("edges = { x0 = [0, 5, 20] }\nweights = [1, 1]\n")
    status, result, _ = run(
        "filter build points.csv --columns x0,x1 --fpr 0.02 --histogram h.toml -o f.ouro --json"
    )
    assert (status, result["verdict"], result["learned"]) == (0, "proved", True)
    assert result["expected_rate"] <= 0.02 < result["worst_rate"]
    assert run("filter query f.ouro points.csv")[:2] == (0, "1\n" * 4000)
    assert run("check f.ouro --keys points.csv --json")[1]["keys_checked"]
    assert "was not checked" in run("check f.ouro")[2]
    described = run("inspect f.ouro")[1]
    assert all(words in described for words in ("Proved: the network", "not proved", "close to"))

    assert run("filter query f.ouro far.csv")[1] == "0\n0\n"
    assert run("check f.ouro --keys far.csv")[0] == 1
    assert run("filter insert f.ouro far.csv -o f.ouro")[0] == 0
    assert run("filter query f.ouro far.csv")[1] == "1\n1\n"
    assert run("check f.ouro --keys points.csv")[0] == 0


def test_filters_of_text_and_of_uint64(run):
    rows = "".join(f'"{text}, ü",{a}\n' for text, (a, _) in zip(TEXTS[:99], FEATURES, strict=False))
    Path("t.csv").write_text("Name,a\n" + rows, encoding="utf-8")
    status, _, err = run("filter build t.csv --text name --columns a -o t.ouro")
    assert status == 0 and "plain filter: so few keys" in err
    assert run("filter query t.ouro t.csv")[1] == "1\n" * 99
    assert run("filter build keys --hidden -o u.ouro")[0] == 0
    assert run("check u.ouro --keys keys")[0] == 0


def test_a_filter_of_lines_learns_from_a_sample(run):
    Path("keys.txt").write_text("".join(f'/img/{k},"a".png\r\n' for k in range(5000)))
    Path("seen.txt").write_text("".join(f"/doc/{k}.html\n" for k in range(5000)))
    build = "filter build keys.txt --text path --header 0 --queries seen.txt -o"
    status, result, err = run(f"{build} f.ouro --json")
    assert (status, result["learned"]) == (0, True) and result["proved_share"] < 0.1
    assert b"/doc/" not in Path("f.ouro").read_bytes()
    assert result["measured_rate"] <= 0.01 and "1,000 that were held back" in result["message"]
    assert run("filter query f.ouro keys.txt --header 0")[1] == "1\n" * 5000
    assert run("check f.ouro --keys keys.txt --header 0")[0] == 0
    assert load_filter("f.ouro", ['/img/7,"a".png']).keys_checked
    described = run("inspect f.ouro")[1]
    assert "NOT checked without the sample" in described and "Measured by its" in described
    assert run(f"{build} kept.ouro --keep-sample")[0] == 0
    assert "Proved: the table of weights passes" in run("inspect kept.ouro")[1]
    assert run("report f.ouro -o f.html")[0] == 0 and "held back" in Path("f.html").read_text()
    status, _, err = run(f"{build} seen.txt")
    assert status == 2 and "one of the inputs" in err


@pytest.mark.parametrize("form", ["--columns x0,x1", "--text x0 --columns x1", "--text x0"])
def test_a_filter_starts_empty(run, form):
    assert run(f"filter build {form} --capacity 4000 -o f.ouro")[0] == 0
    assert run("filter query f.ouro far.csv")[1] == "0\n0\n"
    assert run("filter insert f.ouro far.csv -o f.ouro")[0] == 0
    assert run("filter query f.ouro far.csv")[1] == "1\n1\n"


def test_text_keys_are_read_as_they_are(run):
    Path("t.csv").write_text('key\n a\n\n""\n" "\n"two\nlines"\n')
    assert run("filter build t.csv --text key --fpr 1e-6 -o t.ouro")[0] == 0
    assert load_filter("t.ouro").contains([" a", "", " ", "two\nlines", "a"]).tolist() == [
        1
    ] * 4 + [0]
    Path("t.csv").write_text('key\na\n"open\nb\n')
    status, _, err = run("check t.ouro --keys t.csv")
    assert status == 2 and "line 3: a quote does not close" in err


def test_a_filter_remembers_its_column(run):
    Path("t.csv").write_text("price,id\n100,0\n200,1\n300,2\n")
    assert run("filter build t.csv --column id -o t.ouro")[0] == 0
    _, out, err = run("filter query t.ouro t.csv")
    assert out == "1\n1\n1\n" and "read 3 rows of column 'id'" in err


@pytest.mark.parametrize("option", ["--column", "--text"])
def test_no_note_decides_a_verdict(run, option):
    Path("built.csv").write_text("id\n100\n200\n")
    Path("t.csv").write_text("id,old\n7,100\n9,200\n")
    assert run(f"filter build built.csv {option} id --fpr 1e-9 -o t.ouro")[0] == 0
    assert run("check t.ouro --keys built.csv")[0] == 0
    for note in ("old", "id"):
        forged = edited(Path("t.ouro").read_bytes(), {"notes": json.dumps({"key_column": note})})
        Path("forged.ouro").write_bytes(forged)
        status, _, err = run("check forged.ouro --keys t.csv")
        assert status == 2 and option in err
        assert run(f"check forged.ouro --keys t.csv {option} id")[0] == 1
        with pytest.raises(InputError):
            load_filter(forged, "t.csv")
        assert load_filter(forged, TableFile("t.csv", column="old")).keys_checked


def test_no_text_key_is_taken_for_a_header_and_no_header_for_a_key(run):
    Path("t.csv").write_text("Name\nid,name\n1,Al\n2,Bob\n")
    assert run("filter build t.csv --text name --fpr 1e-9 -o t.ouro")[0] == 0
    found = load_filter("t.ouro").contains(["Al", "Bob", "id,name", "1,Al", "name"])
    assert found.tolist() == [1, 1, 0, 0, 0]
    Path("bare.txt").write_text("Zed\nAl\n")
    assert run("check t.ouro --keys bare.txt")[0] == run("filter query t.ouro bare.txt")[0] == 2


def test_inserts_at_once_keep_every_batch(run):
    assert run("filter build keys -o f.ouro --fpr 1e-6")[0] == 0
    batches = np.arange(2**40, 2**40 + 400_000).reshape(4, -1)
    for k, batch in enumerate(batches):
        np.save(f"{k}.npy", batch)
    words = [sys.executable, "-m", "ouroboros", "filter", "insert", "f.ouro", "-o", "f.ouro"]
    runs = [subprocess.Popen([*words, f"{k}.npy"]) for k in range(4)]
    assert [each.wait() for each in runs] == [0] * 4
    assert load_filter("f.ouro").contains(batches.ravel()).all()


def test_check_requires_what_inspect_prints(run):
    lines = ["index build keys --epsilon 4", "index build keys --epsilon 64"]
    lines += ["filter build keys --fpr 0.001", "filter build keys"]
    names = [f"{k}.ouro" for k in range(4)]
    assert not any(run(line, "-o", name)[0] for line, name in zip(lines, names, strict=True))
    names += [KEPT / "v1_monotonicity.ouro", KEPT / "v1_reachability.ouro"]
    for k, required in enumerate(names):
        Path("spec.json").write_text(run("inspect --spec", required)[1])
        statuses = [run("check --require spec.json", name)[0] for name in names]
        accepted = {k, k - 1} if k in (1, 3) else {k}
        assert statuses == [int(j not in accepted) for j in range(6)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("filter build points.csv --columns x0,z -o f.ouro", "no column 'z'"),
        ("filter build points.csv --columns x0,x0 -o f.ouro", "repeated"),
        ("filter build points.csv --columns x0 --fpr 5 -o f.ouro", "a share such as 0.01"),
        ("filter build points.csv -o f.ouro", "--columns"),
        ("filter build -o f.ouro", "or --capacity"),
        ("filter build keys --queries absent -o f.ouro", "neither uniform nor a file"),
        ("filter build keys --queries keys -o f.ouro", "no query that is not a key"),
        ("filter build points.csv --columns x0 -o points.csv", "one of the inputs"),
    ],
)
def test_bad_input(run, line, words):
    status, _, err = run(line)
    assert status == 2 and words in err and not Path("f.ouro").exists()


def test_another_process_finds_every_key_without_torch(run):
    code = "import sys; from ouroboros.cli import main; main(); assert 'torch' not in sys.modules"
    words = ["filter", "query", KEPT / "v1_filter_columns.ouro", "points.csv"]
    assert subprocess.check_output([sys.executable, "-c", code, *words]) == b"1\n" * 4000


def test_the_wrong_kind_is_named(run):
    status, _, err = run("filter query", KEPT / "v1_index.ouro", "points.csv")
    assert status == 1 and "index" in err
    assert "filter" in run("predict", KEPT / "v1_filter_plain.ouro", "points.csv")[2]
