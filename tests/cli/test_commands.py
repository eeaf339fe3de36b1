"""The commands: what they print, and their exit statuses."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ouroboros
from ouroboros.cli import main

HEAD = 'outputs = ["y"]\n[inputs]\nx = [0, 10]\n'
RISING = '[[spec]]\nname = "rises"\nkind = "monotonicity"\noutput = "y"\nincreasing = ["x"]\n'
TASK = '[data]\npath = "rows.csv"\ntarget = "t"\n[model]\nhidden = [8]\n[train]\nsteps = 300\n'


def claim(text):
    return f'[[spec]]\nkind = "reachability"\nthen = ["{text}"]\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    (folder / "rows.csv").write_text("x,t\n" + "".join(f"{k / 10},{k / 5}\n" for k in range(101)))
    (folder / "task.toml").write_text(HEAD + RISING + claim("y <= 25") + TASK)
    assert main(["train", str(folder / "task.toml"), "-o", str(folder / "m.ouro")]) == 0
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(line, spec=None):
        if spec:
            Path("other.toml").write_text(HEAD + spec)
        status = main(line.split())
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out, err

    return run


def test_train_shows_progress_and_repeats_its_bytes(run):
    status, result, err = run("train task.toml -o again.ouro --json")
    assert (status, result["verdict"], result["specs"][0]["name"]) == (0, "proved", "rises")
    assert "round 1" in err
    assert "training r2" in err
    assert "2 of 2 specs proved" in err
    assert Path("again.ouro").read_bytes() == Path("m.ouro").read_bytes()


def test_a_time_out_keeps_the_old_bundle_and_a_checkpoint(run):
    Path("late.ouro").write_bytes(b"old")
    status, result, err = run("train task.toml -o late.ouro --timeout 1e-9 --json")
    assert (status, result["verdict"], Path("late.ouro").read_bytes()) == (3, "unknown", b"old")
    assert "spec 1 ('rises'): unknown" in err
    assert run("train task.toml -o late.ouro --resume")[0] == 0
    assert Path("late.ouro").read_bytes() == Path("m.ouro").read_bytes()
    assert not Path(result["checkpoint"]).exists()


def test_check(run):
    assert run("check m.ouro --require task.toml --json")[1]["verdict"] == "accepted"
    status, result, _ = run("check m.ouro --require other.toml --json", claim("y <= 24"))
    assert (status, result["verdict"], result["reason"]) == (1, "rejected", "requirement")
    Path("cut.ouro").write_bytes(Path("m.ouro").read_bytes()[:-1])
    assert run("check cut.ouro")[:2] == (1, "")


def test_predict(run):
    Path("ask.csv").write_text("note;X\na;1\nb;7,5\n")
    status, out, _ = run("predict m.ouro ask.csv")
    header, *answers = out.split()
    assert (status, header) == (0, "y")
    assert np.array_equal(np.float32(answers), ouroboros.load("m.ouro").predict([[1], [7.5]])[:, 0])
    Path("ask.csv").write_text("x\n1\n11\n")
    status, out, err = run("predict m.ouro ask.csv")
    assert (status, out) == (2, "")
    assert "ask.csv: row 2: x = 11 is outside" in err
    assert run("predict m.ouro ask.csv --clamp")[0] == 0


def test_inspect(run):
    out = run("inspect m.ouro")[1]
    assert "Everywhere in the domain: y <= 25." in out
    assert "y never falls" in out
    required = run("inspect m.ouro --spec")[1]
    assert ouroboros.load("m.ouro", require=required).spec_text == required.strip()


def test_verify_against_another_spec(run):
    assert run("verify m.ouro other.toml -o wider.ouro", claim("y >= -5"))[0] == 0
    assert run("check wider.ouro --require other.toml")[0] == 0
    status, result, _ = run("verify m.ouro other.toml -o no.ouro --json", claim("y <= 5"))
    assert (status, result["verdict"], Path("no.ouro").exists()) == (1, "violated", False)
    found = result["counterexample"]
    assert ouroboros.load("m.ouro").predict(found["inputs"]).tolist() == found["outputs"]
    falling = RISING.replace("increasing", "decreasing")
    assert len(run("verify m.ouro other.toml --json", falling)[1]["counterexample"]["inputs"]) == 2
    assert run("verify m.ouro other.toml --timeout 1e-9", claim("y >= -5"))[0] == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check missing.ouro", "cannot read missing.ouro"),
        ("check .", "cannot read ."),
        ("check m.ouro --require missing.toml", "missing.toml: cannot read"),
        ("check m.ouro --what", "unrecognized arguments"),
        ("train task.toml -o nowhere/m.ouro", "does not exist"),
        ("train task.toml -o rows.csv", "one of the inputs"),
        ("train task.toml -o x.ouro --timeout nan", "above 0"),
        ("train task.toml -o x.ouro --resume", "cannot resume"),
        ("verify m.ouro task.toml --engine magic", "unknown engine"),
        ("verify m.ouro task.toml --arithmetic real", "keeps its own arithmetic"),
    ],
)
def test_bad_input(run, line, message):
    status, result, err = run(line + " --json")
    assert (status, result["verdict"]) == (2, "error")
    assert message in err


@pytest.mark.parametrize("line", ["check m.ouro", "inspect m.ouro", "predict m.ouro rows.csv"])
def test_reading_a_bundle_imports_neither_torch_nor_the_verifier(folder, line):
    script = (
        "import sys; from ouroboros.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'torch', 'ouroboros.verify'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, *line.split()], cwd=folder).returncode == 0
