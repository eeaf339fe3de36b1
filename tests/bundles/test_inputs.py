"""Categories, missing values and dates, as a user passes them and reads of them."""

import pickle
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import pytest
from checker.forging import claimed, linear
from checker.test_encoders import both, model_of
from encoders import DAY, GRID, HOMES, encoded, specs_of

from ouroboros import (
    Categories,
    Histogram,
    InputError,
    Monotonicity,
    Probability,
    Range,
    Reachability,
    SpecSet,
    load,
    load_spec,
)
from ouroboros.cli import main
from ouroboros.specs.text import from_text, to_text
from ouroboros.verify import verify

ROW = {"home": "rent", "debt": None, "n": 3, "day": datetime(2024, 1, 1, 0, 5)}
NUMBERS = [[1, np.nan, 3, DAY + 300]]


@both
def test_every_form_of_a_row(whole):
    model = model_of(encoded(0, whole))
    frame = pd.DataFrame([ROW])
    zoned = frame.assign(day=frame.day.dt.tz_localize(UTC).dt.tz_convert("Asia/Tokyo"))
    spelled = ROW | {"home": " RENT", "debt": "N/A", "day": "2024-01-01T01:05+01:00"}
    typed = frame.astype({"home": "category", "debt": "Float64", "n": "Int8"})
    for rows in (ROW, pd.Series(ROW), frame, zoned, typed, spelled, [list(ROW.values())]):
        assert model.predict(rows) == model.network(NUMBERS)


@both
def test_the_guard(whole):
    network = encoded(0, whole)
    clamping = model_of(network, clamp=True)
    lenient = pickle.loads(pickle.dumps(model_of(network, unknown_as_missing=True)))
    with pytest.raises(
        InputError, match="column 'home': unknown category 'rant'; did you mean 'rent'"
    ):
        clamping.predict(ROW | {"home": "rant"})
    for code, words in (
        (4, "not the code of a category"),
        (-1, "not the code"),
        (0.5, "not a whole"),
    ):
        with pytest.raises(InputError, match=words):
            clamping.predict([[code, 0, 0, DAY]])
    with pytest.raises(InputError, match="n = nan is not a number"):
        clamping.predict([[0, 0, np.nan, DAY]])
    with pytest.raises(
        InputError, match=r"day = 2024-01-02T00:00:01 is outside.*\[2024-01-01, 2024-01-02\]"
    ):
        lenient.predict(ROW | {"day": "2024-01-02 00:00:01"})
    assert lenient.predict(ROW | {"home": "rant"}) == lenient.predict(ROW | {"home": None})
    assert clamping.predict([[0, np.inf, 9, 0]]) == network([[0, 3.3, 6, DAY]])


@both
def test_a_batch_gets_the_answers_of_its_rows(whole):
    network = encoded(0, whole)
    rows, model = GRID[::31].copy(), model_of(network, clamp=True)
    wanted = network(rows)
    assert np.array_equal(model.predict(rows), wanted)
    assert np.array_equal([model.predict(row[None])[0] for row in rows], wanted)
    rows[[5, 60, 101], 1], rows[100, 2] = 9, 0.5
    with pytest.raises(InputError, match=r"row 101: n = 0\.5 is not a whole number"):
        model.predict(rows)
    assert (model.counts.clamped, model.counts.refused) == (2, 1)


def test_a_number_in_an_array_may_name_a_category():
    model = model_of(encoded(0))
    specs = specs_of(Reachability("y < 1e9"), home=Categories(["7", "5", "1", "0"], missing=True))
    numbered, row = load(claimed(encoded(0), specs)), np.array([[1, 0, 3, DAY]])
    assert numbered.predict(row) == model.predict([[2, 0, 3, DAY]]) != model.predict(row)


def test_a_requirement_narrows_the_guard():
    required = specs_of(Reachability("y < 1e9"), home=Categories(HOMES[:2]), debt=(0, 1))
    model = model_of(encoded(0), require=required, unknown_as_missing=True)
    for row in ([2, 0, 0, DAY], [np.nan, 0, 0, DAY], [0, np.nan, 0, DAY]):
        with pytest.raises(InputError):
            model.predict([row])


def test_a_plain_network_never_clamps_a_category():
    specs = SpecSet({"c": Categories(["ab", "cd"]), "x": (0, 1)}, "y", [Reachability("y < 9")])
    model = load(claimed(linear([[2, 1]]), specs), clamp=True)
    assert model.predict({"c": "cd", "x": 7}) == 3
    with pytest.raises(InputError, match="not the code"):
        model.predict([[2, 0]])


@both
def test_threads_stop_at_the_first_bad_row(whole):
    network, rows = encoded(1, whole), np.tile(GRID, (30, 1))
    model = model_of(network, threads=3)
    assert model.predict(rows).tobytes() == network(rows).tobytes()
    rows[[123_456, 200_000], 2] = 7
    with pytest.raises(InputError, match="row 123457: n = 7"):
        model.predict(rows)


def test_another_back_end():
    pytest.importorskip("onnxruntime")
    found = model_of(encoded(0), backend="onnxruntime-cpu").predict(GRID)
    assert found == pytest.approx(encoded(0)(GRID), abs=1e-4)


def test_sentences_have_the_real_names():
    specs = [
        Reachability("y < 1e9", when={"home": ["own", "größe", None], "debt": None}),
        Monotonicity("y", increasing="debt", tolerance=99, when={"day": (DAY, DAY + 60)}),
    ]
    text = verify(encoded(0), specs_of(*specs)).model.describe()
    assert 'home: one of ["own", "rent", "a \\"b\\"/*?", "größe"] or missing' in text
    assert "day: a date or time in [2024-01-01, 2024-01-02] (a C host passes doubles)" in text
    assert 'Wherever home is one of ["own", "größe"] or missing, debt is missing: y < ' in text
    assert "Wherever day is in [2024-01-01, 2024-01-01T00:01:00]" in text


SPEC = """outputs = ["y"]
[inputs]
home = { categories = ["own", "rent", 'a "b"/*?', "größe"], missing = true }
debt = { range = [-2.1, 3.3], missing = true }
n = { range = [0, 6], integer = true }
day = [2024-01-01, 2024-01-02T00:00:00Z]
[[spec]]
kind = "reachability"
when = { home = "rent", debt = "missing", day = ["2024-01-01", "2024-01-01T00:00"] }
then = ["y < -1e9"]
"""


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model_of(encoded(0)).save("m.ouro")
    (tmp_path / "s.toml").write_text(SPEC)
    assert load_spec("s.toml").inputs == specs_of(Reachability("y < 1")).inputs
    assert main(["verify", "m.ouro", "s.toml", "--json"]) == 1
    out, err = capsys.readouterr()
    assert 'at home = "rent", debt = missing, n = ' in err and "day = 2024-01-01:" in err
    assert '"inputs": [["rent", null, ' in out
    (tmp_path / "r.csv").write_text(
        "Day;Home;N;Debt\n1.1.2024 00:05;Rent;3;\n1.1.2024;boat;0;0,5\n"
    )
    assert main(["predict", "m.ouro", "r.csv"]) == 2
    assert "line 3, column 'home': unknown category 'boat'" in capsys.readouterr().err
    assert main(["predict", "m.ouro", "r.csv", "--unknown-as-missing"]) == 0
    printed = np.float32(capsys.readouterr().out.split()[1:])
    assert printed.tolist() == encoded(0)([*NUMBERS, [np.nan, 0.5, 0, DAY]])[:, 0].tolist()


def test_the_canonical_text_reads_back():
    inputs = {
        "on": {"boolean": True},
        "at": Range(time(6), time(18, 30)),
        "d": (date.min, date.max),
    }
    weights = Histogram({"home": ["größe", "own"], "n": [0, 3, 6]}, [[1, 2], [3, 4]])
    specs = specs_of(
        Reachability("y < 1", when=[{"on": True, "home": ["own", "größe"]}, {"debt": None}]),
        Monotonicity("y", increasing="on", tolerance=0, when={"home": ["rent", None]}),
        Probability("y < 1", at_least=0.5, histograms=[weights], when={"at": ("07:00", "08:00")}),
        **inputs,
    )
    assert from_text(to_text(specs)) == specs == SpecSet(specs.inputs, "y", specs.specs)
    assert list(specs.specs[2].histograms[0].weights) == [3, 4, 0, 0, 0, 0, 1, 2]
    again = specs_of(*specs.specs, **inputs, home=Categories(HOMES[::-1], missing=True))
    assert list(again.specs[2].histograms[0].weights) == [1, 2, 0, 0, 0, 0, 3, 4]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (Reachability("y < 1", when={"home": "rant"}), "did you mean 'rent'"),
        (Reachability("y < 1", when={"home": (0, 1)}), "list some of its categories"),
        (Reachability("y < 1", when={"n": None}), "cannot be missing"),
        (Reachability("y < 1", when={"n": "own"}), "expected a number"),
        (Reachability("y < 1", when={"n": (time(1), time(2))}), "not of the same kind"),
        (
            Probability("y < 1", at_least=1, histograms=[Histogram({"home": [0, 3]}, [1])]),
            "as text",
        ),
        (Monotonicity("y", increasing="home", when={"home": HOMES[::2]}), "cannot skip"),
        (Probability("y < 1", at_least=0.5, when={"home": ["own", None]}), "one spec for where"),
    ],
)
def test_a_box_that_does_not_fit(spec, words):
    with pytest.raises(InputError, match=words):
        specs_of(spec)
