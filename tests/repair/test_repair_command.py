"""ouroboros repair."""

import json
from pathlib import Path

import numpy as np
import pytest
from nets import net

from ouroboros import load, load_spec, save_network
from ouroboros.cli import main
from ouroboros.repair import mender

SPEC = (
    'outputs = ["y"]\n[inputs]\nx = [0, 1]\n[[spec]]\nkind = "reachability"\nthen = ["y <= {}"]\n'
)
TWO_BOXES = """(declare-const X_0 Real) (declare-const Y_0 Real)
(assert (or (and (>= X_0 0) (<= X_0 0.25) (>= Y_0 0.4))
            (and (>= X_0 0.75) (<= X_0 1) (<= Y_0 1.7))))
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mender, "_SMALL", 0)
    monkeypatch.setattr(mender, "_FIRST_STEPS", 200)
    monkeypatch.setattr(mender, "_STEPS_OF_A_FIT", 300)
    save_network(net(([[2]], [0])), "m.onnx", "onnx")
    Path("spec.toml").write_text(SPEC.format(1.8))

    def command(*words):
        status = main(["repair", *words, "--json"])
        printed = capsys.readouterr()
        return status, json.loads(printed.out), printed.err

    return command


def test_it_repairs_reports_and_then_leaves_alone(run):
    status, result, said = run("m.onnx", "spec.toml", "-o", "m.ouro")
    model = load("m.ouro", require=load_spec("spec.toml"))
    assert (status, result["changed"], result["before"][0]["verdict"]) == (0, True, "violated")
    moved = result["change"]["overall"]
    assert moved["most"][0] == pytest.approx(2 - model.predict([[1]])[0, 0], abs=1e-3)
    assert moved["at"][0] > 0.99 and "the largest is at x = " in said
    status, result, _ = run("m.ouro", "spec.toml", "-o", "again.ouro")
    assert (status, result["changed"]) == (0, False) and "change" not in result
    assert Path("again.ouro").read_bytes() == Path("m.ouro").read_bytes()


@pytest.mark.parametrize("told", ["by an option", "by the task", "not at all"])
def test_targets(run, told):
    rows = (f"{x},{x + 0.5}\n" for x in [*np.linspace(0, 1, 200), 7])
    Path("rows.csv").write_text("x,measured\n" + "".join(rows))
    if told == "by the task":
        Path("spec.toml").write_text(SPEC.format(1.8) + '[data]\npath = "-"\ntarget = "measured"')
    more = ["--target", "measured"] * (told == "by an option")
    status, result, said = run("m.onnx", "spec.toml", "-o", "m.ouro", "--data", "rows.csv", *more)
    assert (status, result["rows_outside_domain"], result["change"]["on"]) == (0, 1, "data")
    fits = abs(load("m.ouro").predict([[0]])[0, 0] - 0.5) < 0.02
    assert fits == (told != "not at all") == ("no targets" not in said)


def test_vnnlib_with_a_claim_for_each_box(run):
    Path("p.vnnlib").write_text(TWO_BOXES)
    assert run("m.onnx", "p.vnnlib", "-o", "m.ouro")[0] == 0
    low, high = load("m.ouro").predict([[0.25], [0.75]])[:, 0]
    assert 0.3 < low < 0.4 and 1.7 < high < 1.8


def test_nothing_is_written_without_a_proof(run):
    Path("m.ouro").write_text("old")
    status, result, _ = run("m.onnx", "spec.toml", "-o", "m.ouro", "--timeout", "1e-6")
    assert (status, result["verdict"], Path("m.ouro").read_text()) == (3, "unknown", "old")
    for source in ("m.onnx", "spec.toml", "rows.csv"):
        status, result, _ = run("m.onnx", "spec.toml", "-o", source, "--data", "rows.csv")
        assert status == 2 and "one of the inputs" in result["message"]
