"""The VNN-COMP scripts, run as the competition runs them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

SCRIPTS = Path(__file__).parent.parent / "vnncomp"
BOX = """(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
(assert (<= 0 X_0 1)) (assert (<= 0 X_1 1))
"""


@pytest.fixture
def folder(tmp_path):
    """Has a space in its name, the scripts, and a model of y = 2 * x0 - x1."""
    folder = tmp_path / "a folder"
    shutil.copytree(SCRIPTS, folder / "the tool", ignore=shutil.ignore_patterns(".venv"))
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "line",
        [helper.make_tensor_value_info("x", real, [1, 2])],
        [helper.make_tensor_value_info("y", real, [1, 1])],
        [onnx.numpy_helper.from_array(np.float32([[2], [-1]]), "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, folder / "the net.onnx")
    (folder / "-the spec.vnnlib").write_text(BOX)
    return folder


def script(folder, name, *words, **variables):
    environment = os.environ | {"OUROBOROS_PYTHON": sys.executable} | variables
    command = [folder / "the tool" / f"{name}.sh", *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def answer(folder, timeout="60", **variables):
    words = ["v1", "test", "the net.onnx", "-the spec.vnnlib", "the result.txt", timeout]
    run = script(folder, "run_instance", *words, **variables)
    assert run.returncode == 0, run.stderr
    return (folder / "the result.txt").read_text()


def test_unsat_and_error(folder):
    (folder / "-the spec.vnnlib").write_text(BOX + "(assert (>= Y_0 2.5))")
    assert answer(folder) == "unsat\n"
    (folder / "-the spec.vnnlib").write_text(BOX + "(assert (>= Y_0 2.5)")
    assert answer(folder) == "error\n"


def test_sat_comes_with_a_counterexample(folder):
    (folder / "-the spec.vnnlib").write_text(BOX + "(assert (< X_0 1)) (assert (>= Y_0 1.5))")
    found = re.fullmatch(
        r"sat\n\(\(X_0 (\S+)\)\n \(X_1 (\S+)\)\n \(Y_0 (\S+)\)\)\n", answer(folder)
    )
    x0, x1, y = map(float, found.groups())
    assert 0 <= x0 < 1 and 0 <= x1 <= 1 and y >= 1.5 and y == pytest.approx(2 * x0 - x1)


def report(reason):
    fields = {"verdict": "unknown", "message": "", "specs": [{"reason": reason}]}
    return f"import json; print(json.dumps({fields})); exit(3)"


def stand_in(folder, program):
    """Variables under which `program` runs in place of the verifier."""
    (folder / "stand-in").mkdir()
    (folder / "stand-in" / "sitecustomize.py").write_text(
        f"import os, sys\ndef exit(status): sys.stdout.flush(); os._exit(status)\n{program}\n"
    )
    return {"PYTHONPATH": str(folder / "stand-in")}


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (report("the time ran out"), "timeout"),
        (report("too close to call"), "unknown"),
        ("exit(1)", "error"),
        ("""print('{"verdict": "proved"}'); exit(1)""", "error"),
    ],
)
def test_a_verifier_that_gives_no_verdict(folder, program, expected):
    assert answer(folder, **stand_in(folder, program)) == f"{expected}\n"


def test_a_verifier_that_is_late_is_not_waited_for(folder):
    late = """import time; time.sleep(20); print('{"verdict": "proved"}'); exit(0)"""
    assert answer(folder, "0.5", **stand_in(folder, late)) == "timeout\n"


def test_preparing(folder):
    words = ["v1", "test", "the net.onnx", "-the spec.vnnlib"]
    assert script(folder, "prepare_instance", *words).returncode == 0
    assert "cannot read none" in script(folder, "prepare_instance", *words[:3], "none").stderr
    run = script(folder, "prepare_instance", *words, OUROBOROS_PYTHON="")
    assert run.returncode == 1 and "run install_tool.sh" in run.stderr


def test_wrong_arguments(folder):
    for name, count in (("install_tool", 0), ("prepare_instance", 3), ("run_instance", 5)):
        for words in ([], ["v2", *"x" * count], ["v1", *"x" * (count + 1)]):
            run = script(folder, name, *words)
            assert run.returncode == 2 and "usage:" in run.stderr
    (folder / "old").write_text("unsat\n")
    run = script(folder, "run_instance", "v1", "test", "a", "b", "old", "soon")
    assert run.returncode == 1 and (folder / "old").read_text() == "error\n"


def test_installing_calls_pip_on_the_checkout(folder):
    python = folder / "a python"
    python.write_text('#!/bin/sh\necho "$PWD: $*"\n')
    python.chmod(0o755)
    run = script(folder, "install_tool", "v1", OUROBOROS_PYTHON=str(python))
    assert run.returncode == 0 and run.stdout.startswith(f"{folder}: -m pip install ")


def test_sat_holds_in_onnx_runtime_with_no_tolerance(folder):
    """Over the reals every input here is unsafe, but float32 gives 2 for all."""
    box = BOX.replace("0 X_0 1", "1 X_0 1").replace("0 X_1 1", "0.00000001 X_1 0.00000002")
    (folder / "-the spec.vnnlib").write_text(box + "(assert (<= Y_0 1.999999995))")
    assert answer(folder) == "unknown\n"
