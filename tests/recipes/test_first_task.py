"""`ouroboros init`."""

import numpy as np
import pandas as pd
import pytest

from ouroboros import InputError, Range, load, load_task
from ouroboros.cli import main
from ouroboros.recipes import draft_task
from ouroboros.train.data import load_data
from ouroboros.trends import trends

RANDOM = np.random.default_rng(0)
A, B, C, NOISE = RANDOM.random((4, 2000))
ROWS = pd.DataFrame(
    {"id": range(2000), "queue": (64 * A).round(), "free mb": B.round(3), "host": "x", "one": 1}
    | {"other": C.round(3), "wait": (3 * A - B + NOISE / 5).round(3)}
)


def drafted(path, target="wait"):
    (path.parent / "task.toml").write_text(draft_task(path, target, folder=path.parent))
    return load_task(path.parent / "task.toml")


def test_the_draft_trains_as_it_stands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv")
    assert main(["init", "rows.csv", "--target", "Wait"]) == 0
    task, text = load_task("task.toml"), (tmp_path / "task.toml").read_text()
    assert list(task.specs.inputs) == ["queue", "free mb", "other"]
    assert task.specs.inputs["queue"] == Range(0, 64, integer=True)
    assert task.specs.specs[0].order.directions == {"queue": 1, "free mb": -1}
    assert all(f'Left out "{name}"' in text for name in ("id", "host", "one"))

    (tmp_path / "task.toml").write_text(text.replace("[train]", "[train]\nsteps = 100"))
    assert main(["init", "rows.csv", "--target", "wait"]) == 2
    assert main(["train", "task.toml", "-o", "m.ouro"]) == 0
    head, example = text.split("# [[spec]]")
    (tmp_path / "task.toml").write_text(head + "[[spec]]" + example.replace("# ", ""))
    assert len(load_task("task.toml").specs.specs) == 2


def test_a_note_under_the_table_is_no_class(tmp_path):
    rows = ROWS.assign(wait=np.where(ROWS.wait > 1, "long", "short"))[["wait", "queue", "other"]]
    (tmp_path / "a.csv").write_text(rows.to_csv(index=False) + "Source: the lab\n")
    with pytest.raises(InputError, match="line 2002 has only one of 3 cells, 'Source: the lab'"):
        drafted(tmp_path / "a.csv")


def test_other_forms_of_the_table_give_the_same_specs(tmp_path):
    ROWS.to_csv(tmp_path / "a.csv", index=False)
    ROWS.astype({"other": "float32"}).sample(frac=1, random_state=0).to_parquet(
        tmp_path / "b.parquet"
    )
    text = ROWS.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "c.csv").write_text("The wait of each read\n\n" + text, "utf-8-sig")
    a, b, c = (drafted(tmp_path / name).specs for name in ("a.csv", "b.parquet", "c.csv"))
    assert a == b == c


@pytest.mark.parametrize(
    ("target", "objective", "outputs"),
    [
        (A > 0.5, "binary", ("wait",)),
        (NOISE > 0.3, "binary", ("wait",)),
        (10 ** (6 * A), "log-regression", ("log_wait",)),
        (10 ** (4 * A - 5), "log-regression", ("log_wait",)),
        (NOISE * 1e-7, "regression", ("wait",)),
        (np.where(A > 0.5, "slow", 'a "fast" one'), "binary", ("wait",)),
        (np.array(["b", 'a "1"', "C"])[(3 * A).astype(int)], "classification", ('a "1"', "b", "C")),
    ],
)
def test_the_objective_follows_the_target(target, objective, outputs, tmp_path):
    ROWS.assign(wait=target).to_csv(tmp_path / "rows.csv")
    task = drafted(tmp_path / "rows.csv")
    assert (task.objective, task.specs.outputs) == (objective, outputs)


def test_a_total_is_left_out_and_said(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("town,queue,ms\nA,1,10\nB,2,20\nC,5,31\nD,9,70\nTotal,17,131")
    assert main(["init", "t.csv", "--target", "ms"]) == 0
    assert load_task("task.toml").specs.inputs["queue"].high == 9
    said = capsys.readouterr().err
    assert (
        "left out the total in line 6" in said and "4 rows of columns 'town', 'queue', 'ms'" in said
    )


def test_the_options_of_a_table_go_into_its_task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("bytes;ms\n950;3\n1.200;4\n45.000;90\n800;2\n")
    assert main(["init", "t.csv", "--target", "ms", "--decimal", "comma", "--header", "1"]) == 0
    task = load_task("task.toml")
    assert task.specs.inputs["bytes"] == Range(800, 45000, integer=True)
    assert load_data(task).training.inputs.max() == 45000


@pytest.mark.parametrize("by", [None, "wait", "other", "kind"])
def test_a_sorted_file_is_shuffled(by, tmp_path):
    rows = ROWS.assign(kind=np.array(["ant", "bee", "cow"])[np.digitize(NOISE, [0.4, 0.85])])
    (rows.sort_values(by, ascending=False) if by else rows).to_csv(tmp_path / "rows.csv")
    assert drafted(tmp_path / "rows.csv", "kind").shuffle == bool(by)


def test_names_stay_text(tmp_path):
    names = {"queue": 'a"] # \\ = [', "wait": "`y` <= 1 or `z", "host": "h\x7f"}
    ROWS.rename(columns=names).to_csv(tmp_path / 'it\'s "here".csv')
    specs = drafted(tmp_path / 'it\'s "here".csv', names["wait"]).specs
    assert specs.specs[0].increasing == (names["queue"],) and specs.outputs == (names["wait"],)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,wait\n", "no rows"),
        ("x,y\n1,2\n", "no column 'wait'"),
        ("x,wait\n1,2\n2,2\n", "never changes"),
        ("x,wait\na,1\nA,2\n", "columns of numbers"),
        ("x,wait\n" + "".join(f"{k},{k}\n" for k in range(99)) + "1O,3", "line 101, column 'x'"),
        ("x,wait\n3/4/2020,1\n3/5/2020,2\n3/6/2020,5\n", "day or with the month.*--dates"),
        ("x,x,wait\n1,1,1\n2,2,2\n", "both 'x'"),
        ("bytes;wait\n950;3\n1.200;4\n45.000;90\n800;2\n", "'1.200' may hold.*--decimal"),
        ("a,2,wait\nb,3,go\nc,4,wait\n", "line 1 could be a row"),
        ("1,2,444,579\n1,2,457,557\n2,2,310,555\n", "it has no header"),
        ("x,wait\n1,1700000000\n2,1700000007\n3,1700000014\n", "float32 cannot resolve"),
        ("x,y,wait\n1,5%,1\n2,$7,2\n", "line 3, column 'y'.*one unit"),
        ("x,wait\n" + "".join(f"{k},{k} ms\n" for k in range(9)), "'0 ms' are no numbers"),
    ],
)
def test_refusals(text, words, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        drafted(tmp_path / "rows.csv")


@pytest.mark.parametrize(
    ("inputs", "target", "expected"),
    [
        ([A, B, C], np.exp(5 * A) - 30 * (B > 0.5), [1, -1, 0]),
        ([A, B], NOISE, [0, 0]),
        ([A, B], (A - 0.3) ** 2 + B / 9, [0, 1]),
        ([A, B], A * (B - 0.3), [0, 1]),
        ([A, A + B / 2], A - B / 2, [1, -1]),  # Alone, the second seems to raise it.
        ([A[:5], B[:5]], A[:5], [0, 0]),
    ],
)
def test_trends(inputs, target, expected):
    assert trends(np.column_stack(inputs), target, [False] * len(inputs)) == expected


ORDINARY = ROWS[["queue", "wait"]].assign(
    CustomerID=np.arange(2000) * 7,
    note=[f"call {k}" for k in range(2000)],
    town=np.array(["Oslo", "oslo ", "Oslo", "Bern", None])[np.arange(2000) % 5],
    rooms=np.array(["1", "2", "3+"])[np.arange(2000) % 3],
    paid=B > 0.5,
    day=pd.to_datetime(RANDOM.integers(400, size=2000), unit="D"),
    at=[f"{k % 24}:30" for k in range(2000)],
    late=np.where(np.arange(2000) < 1500, np.nan, C.round(2)),
    code=[*map(str, np.arange(1999) % 4), "x"],
    nothing=None,
    wait=np.where(NOISE < 0.1, np.nan, RANDOM.poisson(np.exp(4 * A - 3))),
)


@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "na_rep": "NA"}]
)
def test_an_ordinary_table(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ORDINARY.to_csv("t.csv", index=False, **options)
    assert main(["init", "t.csv", "--target", "wait"]) == 0
    inputs = load_task("task.toml").specs.inputs
    assert list(inputs) == ["queue", "town", "rooms", "paid", "day", "at", "late", "code"]
    assert [str(inputs[name]) for name in list(inputs)[1:]] == [
        '["Bern", "Oslo"] or missing',
        '["1", "2", "3+"]',
        '["false", "true"]',
        "[1970-01-01, 1971-02-04]",
        "[00:30:00, 23:30:00]",
        "[0, 0.99] or missing",
        '["0", "1", "2", "3", "x"]',
    ]
    text = (tmp_path / "task.toml").read_text()
    (tmp_path / "task.toml").write_text(text.replace("[train]", "[train]\nsteps = 100"))
    assert main(["train", "task.toml", "-o", "m.ouro", "--report", "r.html"]) == 0
    assert f"left out {ORDINARY.wait.isna().sum()} rows with no target" in capsys.readouterr().err
    assert load("m.ouro").predict(ORDINARY).min() == 0
    page = (tmp_path / "r.html").read_text()
    assert all(words in page for words in ("What each input does", "Calibration", "constant"))


def test_a_date_that_only_a_row_of_totals_has_is_no_input(tmp_path):
    (tmp_path / "rows.csv").write_text("x,day,wait\n1,,2\n2,,3\n4,,9\nTotal,2025-01-01,14\n")
    assert "day =" not in draft_task(tmp_path / "rows.csv", "wait")
