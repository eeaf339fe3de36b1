"""`ouroboros verify` on ONNX and VNN-LIB files."""

import csv
import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from nets import identity, net

import ouroboros
from ouroboros import Reachability, SpecSet, save_network
from ouroboros.cli import main
from ouroboros.verify import verify

SHARED = Path(os.environ.get("OURO_SHARED", Path(__file__).parents[3] / "shared"))
CASES = SHARED / "cases/verdicts"
HEAD = "(declare-const X_0 Real)\n(declare-const Y_0 Real)\n"
UNIT = "(assert (>= X_0 0))\n(assert (<= X_0 1))\n"
TWO_BOXES = """(assert (or (and (>= X_0 0) (<= X_0 0.25) (>= Y_0 0.3))
                           (and (>= X_0 0.5) (<= X_0 1) (<= Y_0 0.4))))"""


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_network(identity(), "same.onnx", "onnx")

    def run(*words):
        status = main([*map(str, words), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("asserts", "status", "words"),
    [
        (UNIT + "(assert (>= Y_0 0.9))", 1, "an input reaches the unsafe set"),
        (UNIT + "(assert (or (>= Y_0 1.5) (<= Y_0 -0.5)))", 0, "no input reaches the unsafe set"),
        (TWO_BOXES, 0, "unsat"),
        (UNIT + "(assert (>= Y_0 1))", 1, "(sat)"),
        ("(assert (>= X_0 0)) (assert (< X_0 1)) (assert (>= Y_0 1))", 3, "neither"),
        ("(assert (>= X_0 0)) (assert (< X_0 1)) (assert (>= Y_0 0.9))", 1, "(sat)"),
        ("(assert (>= X_0 0)", 2, "line 3"),
    ],
)
def test_verdicts_in_plain_words(run, asserts, status, words):
    Path("p.vnnlib").write_text(HEAD + asserts)
    found, result = run("verify", "same.onnx", "p.vnnlib", "--arithmetic", "real")
    assert (found, words in result["message"]) == (status, True)
    if status == 1 and "(< X_0 1)" in asserts:
        assert 0.9 <= result["counterexample"]["inputs"][0][0] < 1


def test_the_domain_is_the_union_of_the_boxes(run):
    Path("p.vnnlib").write_text(HEAD + TWO_BOXES)
    assert run("verify", "same.onnx", "p.vnnlib", "-o", "m.ouro")[0] == 0
    assert run("check", "m.ouro", "--require", "p.vnnlib")[0] == 0
    assert ouroboros.load("m.ouro").predict([[0.25], [0.5]]).tolist() == [[0.25], [0.5]]
    with pytest.raises(ouroboros.InputError, match="row 1 is in none of the proved boxes"):
        ouroboros.load("m.ouro").predict([[0.3]])
    assert ouroboros.load("m.ouro", clamp=True).predict([[0.3], [0.45]]).tolist() == [[0.25], [0.5]]


@pytest.mark.parametrize("to", ["onnx", "nnet"])
def test_an_export_verifies_again(run, to):
    Path("p.vnnlib").write_text(HEAD + TWO_BOXES)
    run("verify", "same.onnx", "p.vnnlib", "-o", "m.ouro")
    assert main(["export", "m.ouro", "--to", to, "-o", f"out.{to}"]) == 0
    assert run("verify", f"out.{to}", "p.vnnlib", "-o", "again.ouro")[0] == 0
    again, first = ouroboros.load("again.ouro"), ouroboros.load("m.ouro")
    assert again.predict([[0.25], [0.5]]).tolist() == [[0.25], [0.5]]
    assert (bytes(again) == bytes(first)) == (to == "onnx")  # The other is read as float64.


def test_an_infinite_output_is_a_string(run):
    save_network(net(([[3e38]], [0]), ([[4]], [0])), "huge.onnx", "onnx")
    Path("p.vnnlib").write_text(HEAD + "(assert (= X_0 1)) (assert (>= Y_0 100))")
    assert run("verify", "huge.onnx", "p.vnnlib")[1]["counterexample"]["outputs"] == [["inf"]]


def test_the_time_out_also_covers_reading(run, monkeypatch):
    monkeypatch.setattr("ouroboros.cli.verifying.load_spec", lambda _: signal.pause())
    status, result = run("verify", "same.onnx", "endless.vnnlib", "--timeout", "0.01")
    assert (status, result["message"]) == (3, "the time ran out")


def test_a_bundle_goes_by_position_unless_names_clash():
    def specs(*names):
        return SpecSet(dict.fromkeys(names, (0, 1)), "y", [Reachability("y < 3")])

    model = verify(net(([[1, 1]], [0])), specs("a", "b")).model
    assert verify(model, specs("X_0", "X_1")).verdict == "proved"
    with pytest.raises(ouroboros.InputError, match="the bundle's inputs, in order: a, b"):
        verify(model, specs("b", "a"))


def test_a_torch_module():
    module = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.ReLU6())
    specs = SpecSet(
        {"a": (-50, 50), "b": (-50, 50)}, ["p", "q", "r"], [Reachability("0 <= p <= 6")]
    )
    answers = verify(module, specs).model.predict([[3, -4]])
    assert np.allclose(answers, module(torch.tensor([[3.0, -4]])).detach(), atol=1e-5)


@pytest.mark.skipif(not CASES.exists(), reason="the shared cases are not here")
def test_the_shared_verdicts(run):
    rows = list(csv.DictReader((CASES / "expected.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        files = CASES / row["model"], CASES / row["spec"]
        _, result = run("verify", *files, "--arithmetic", row["arithmetic"])
        assert result["verdict"] in row["expected"].split("|"), row
