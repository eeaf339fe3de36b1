"""A requirement with sample rows."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checker.forging import linear, proved, reworded
from encoders import GRID

from ouroboros import (
    InputError,
    Reachability,
    Rejected,
    SpecSet,
    installation,
    load,
    make_requirement,
)
from ouroboros.cli import main
from ouroboros_cffi import Error, Slot

SPECS = SpecSet({"a": (0, 1), "b": (0, 1)}, ["y", "z"], [Reachability("y < 1e6")])
ROWS = np.random.default_rng(0).random((500, 2))
GOOD = np.array([[4.0, 1], [0, 100]])


def bundle(weight=GOOD, bias=(0, 0)):
    return proved(linear(weight, bias), SPECS)


def meets(file, required):
    try:
        return bool(load(file, require=required))
    except Rejected as rejection:
        assert rejection.reason == "requirement" and "samples" in str(rejection)
        return False


@pytest.mark.parametrize(
    "rows",
    [ROWS, ROWS**20, ROWS * (ROWS > 0.98), ROWS.round(), ROWS[:2]],
    ids=["even", "skewed", "mostly zero", "two values", "two rows"],
)
def test_by_default_no_constant_meets_it_and_a_close_model_does(rows):
    model = load(bundle())
    required = make_requirement(model, rows)
    assert meets(bundle(GOOD * 1.005), required)
    constants = np.quantile(model.predict(rows), np.linspace(0, 1, 11), axis=0)
    for constant in [(0, 0), *constants, model.predict(rows).mean(axis=0)]:
        assert not meets(bundle(0 * GOOD, constant), required)


def test_each_output_has_its_tolerance_and_the_misses_are_counted():
    model, rows = load(bundle()), np.c_[np.arange(9) / 8, np.zeros(9)]
    required = make_requirement(model, rows, tolerance=[0.5, 2])
    assert meets(bundle(bias=(0.5, -2)), required)
    assert not meets(bundle(bias=(0.501, 0)), required)
    assert not meets(bundle(bias=(0, -2.001)), required)
    steeper = bundle(GOOD + np.array([[1, 0], [8, 0]]))  # Off on the last six rows.
    assert meets(steeper, make_requirement(model, rows, tolerance=[0.5, 2], misses=6))
    with pytest.raises(Rejected, match="misses 6 of the 9 required samples, and may miss 5"):
        load(steeper, require=make_requirement(model, rows, tolerance=[0.5, 2], misses=5))


@pytest.mark.parametrize("name", ["table", "table_int"])
def test_every_kind_of_input_gives_the_same_bits_and_is_not_counted(name, samples):
    model = load(samples / f"{name}.ouro")
    required = make_requirement(model, GRID, samples=2000, tolerance=0)
    assert "null" in required
    again = load(bytes(model), require=required, clamp=True)
    assert again.counts.answered == 0 and again.served.inputs == model.specs.inputs


def test_a_slot_keeps_the_useless_model_out():
    slot = Slot(bundle(), require=make_requirement(load(bundle()), ROWS))
    with pytest.raises(Error, match=r"on row \d+, 'y' is 0, and not within"):
        slot.replace(bundle(0 * GOOD))
    assert slot.infer([1, 1]) == [5, 100]


@pytest.mark.parametrize("clamp", [False, True])
def test_rows_outside_the_domain_are_left_out(clamp):
    model = load(bundle(), clamp=clamp)
    kept = json.loads(make_requirement(model, [[0, 0], [2, 0], [1, 1]]))["samples"]["rows"]
    assert sorted(row["inputs"] for row in kept) == [[0, 0], [1, 1]]
    with pytest.raises(InputError, match=r"outside the proved range|no row is in"):
        make_requirement(model, [[2, 0]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": -1}, "finite, and from 0"),
        ({"tolerance": np.nan}, "finite, and from 0"),
        ({"tolerance": [1, 2, 3]}, "one for each output"),
        ({"misses": 200}, "below the 200"),
        ({"samples": 10_001}, "from 1 to 10,000"),
        ({"samples": 1}, "cannot tell it from a constant"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        make_requirement(load(bundle()), ROWS, **settings)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"misses":0', '"misses":1', "more than their misses"),
        ("[1,1]", "[1]", "wrong length"),
        ("[1,1]", "[1,-1]", "negative"),
        ("[0.5,0]", "[0.5,0,0]", "wrong length"),
        ("[0.5,0]", "[1.5,0]", "sample row 1 of the required spec: an input is outside"),
        ("[2.0,", "[null,", "number"),
    ],
)
def test_bad_text(old, new, message):
    required = make_requirement(load(bundle()), [[0.5, 0]], tolerance=1)
    assert old in required
    with pytest.raises(InputError, match=message):
        load(bundle(), require=required.replace(old, new))


def test_a_bundle_cannot_state_samples_of_its_own():
    own = ',"samples":{"tolerance":[0,0],"misses":0,"rows":[{"inputs":[0,0],"answers":[0,0]}]}}'
    with pytest.raises(Rejected, match="only a required spec"):
        load(reworded(bundle(), "[]}]}", "[]}]" + own))


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.ouro").write_bytes(bundle())
    Path("zero.ouro").write_bytes(bundle(0 * GOOD))
    Path("rows.csv").write_text("B;A\n0,5;3\n0,25;1\n7;-1\n1;0\n")
    assert main(["require", "m.ouro", "rows.csv", "-o", "required.json"]) == 0
    assert "within 0.81 in y, 19 in z of these answers on 2 of 2" in capsys.readouterr().err
    assert main(["require", "m.ouro", "rows.csv", "-o", "rows.csv"]) == 2
    for command in ("check", "inspect"):
        assert main([command, "m.ouro", "--require", "required.json"]) == 0
        assert main([command, "zero.ouro", "--require", "required.json"]) == 1
    alone = [installation.prefix() / "bin/ouro-check", "zero.ouro", "--require", "required.json"]
    done = subprocess.run(alone, capture_output=True, text=True)
    assert done.returncode == 2 and "runs no model" in done.stderr

    assert main(["predict", "m.ouro", "rows.csv", "--clamp"]) == 0
    assert "moved 2 of 4 rows into the domain: a in 2, b in 1" in capsys.readouterr().err
