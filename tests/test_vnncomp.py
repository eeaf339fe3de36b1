"""The VNN-COMP scripts, run as the competition runs them."""

import gzip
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
SAME = repr([("f", "the net.onnx"), ("g", "the net.onnx")])
DIFFERENT = repr([("g", "the other.onnx"), ("f", "the net.onnx")])  # Not in the spec's order.


@pytest.fixture
def folder(tmp_path):
    """Has a space in its name, the scripts, and a model of y = 2 * x0 - x1."""
    folder = tmp_path / "a folder"
    shutil.copytree(SCRIPTS, folder / "the tool", ignore=shutil.ignore_patterns(".venv"))
    save_line(folder / "the net.onnx", [[2], [-1]])
    (folder / "-the spec.vnnlib").write_text(BOX)
    return folder


def save_line(path, weight):
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "line",
        [helper.make_tensor_value_info("x", real, [1, 2])],
        [helper.make_tensor_value_info("y", real, [1, 1])],
        [onnx.numpy_helper.from_array(np.float32(weight), "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path)


def script(folder, name, *words, **variables):
    environment = os.environ | {"OUROBOROS_PYTHON": sys.executable} | variables
    command = [folder / "the tool" / f"{name}.sh", *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def answer(folder, timeout="60", models="the net.onnx", **variables):
    words = ["v1", "test", models, "-the spec.vnnlib", "the result.txt", timeout]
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
    # A failure would cost all later instances of the benchmark.
    assert script(folder, "prepare_instance", "v1", "test", SAME, "none").returncode == 0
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


def version_2(folder, asserts, relation=None):
    """With a relation, there is a second network, whose second input is the first's."""
    pytest.importorskip("vnnlib")
    save_line(folder / "the other.onnx", [[3], [-1]])
    text = """; (declare-network remark)
(vnnlib-version <2.0>)
(declare-network f
  (declare-input A float32 [1, 2]) ; (declare-input remark real [1])
  (declare-output B float32 [1,1]))
"""
    if relation:
        text += f"""(declare-network g ({relation} f)
  (declare-input C float32 [1, 2]) (declare-output D float32 [1, 1]))
(assert (== A[0,1] C[0,1])) (assert (and (>= C[0,0] 0.0) (<= C[0,0] 1.0)))
"""
    text += "".join(f"(assert (and (>= A[0,{k}] 0.0) (<= A[0,{k}] 1.0)))" for k in (0, 1))
    (folder / "-the spec.vnnlib").write_text(text + asserts)


def tensors_of(result):
    """By their headings, in order."""
    word, *lines = result.splitlines()
    assert word == "sat"
    tensors = {}
    for line in lines:
        if line.endswith("]"):
            values = tensors[line] = []
        else:
            values.append(float(line))
    return tensors


@pytest.mark.parametrize("models", ["the net.onnx", repr([("f", "the net.onnx")])])
def test_version_2_has_its_own_form_of_counterexample(folder, models):
    version_2(folder, "(assert (>= B[0,0] 1.5))")
    tensors = tensors_of(answer(folder, models=models))
    assert list(tensors) == ["A float32 [1,2]", "B float32 [1,1]"]
    (x0, x1), (y,) = tensors.values()
    assert 0 <= x0 <= 1 and 0 <= x1 <= 1 and y >= 1.5 and y == pytest.approx(2 * x0 - x1)
    version_2(folder, "(assert (>= B[0,0] 2.5))")
    assert answer(folder, models=models) == "unsat\n"


def test_a_packed_spec_with_other_types_and_shapes(folder):
    version_2(folder, "(assert (>= B 1.5))")
    text = (folder / "-the spec.vnnlib").read_text().replace("float32", "real")
    text = text.replace("[1,1]", "[]").replace("[1, 2]", "[2]").replace("A[0,", "A[")
    (folder / "spec.vnnlib.gz").write_bytes(gzip.compress(text.encode()))
    script(folder, "run_instance", "v1", "test", "the net.onnx", "spec.vnnlib.gz", "result", "60")
    tensors = tensors_of((folder / "result").read_text())
    assert {name: len(values) for name, values in tensors.items()} == {
        "A real [2]": 2,
        "B real []": 1,
    }


@pytest.mark.parametrize("models", [SAME, "the net.onnx", repr([("f", "the net.onnx")])])
def test_two_runs_of_one_network(folder, models):
    version_2(folder, "(assert (>= D[0,0] (+ B[0,0] 1.5)))", "equal-to")
    tensors = tensors_of(answer(folder, models=models))
    assert [heading[0] for heading in tensors] == list("ABCD")
    (a0, a1), (b,), (c0, c1), (d,) = tensors.values()
    assert a1 == c1 and d >= b + 1.5 and (b, d) == pytest.approx((2 * a0 - a1, 2 * c0 - c1))
    version_2(folder, "(assert (>= D[0,0] (+ B[0,0] 2.5)))", "equal-to")
    assert answer(folder, models=models) == "unsat\n"


def test_two_networks_get_their_models_by_name(folder):
    same_input = "(assert (== A[0,0] C[0,0]))"
    version_2(folder, same_input + "(assert (>= D[0,0] (+ B[0,0] 0.5)))", "isomorphic-to")
    (a0, a1), (b,), second, (d,) = tensors_of(answer(folder, models=DIFFERENT)).values()
    assert second == [a0, a1] and d >= b + 0.5
    assert (b, d) == pytest.approx((2 * a0 - a1, 3 * a0 - a1))
    version_2(folder, same_input + "(assert (>= B[0,0] (+ D[0,0] 0.5)))", "isomorphic-to")
    assert answer(folder, models=DIFFERENT) == "unsat\n"


@pytest.mark.parametrize(
    ("relation", "models"),
    [
        ("equal-to", DIFFERENT),
        ("isomorphic-to", "the net.onnx"),
        ("isomorphic-to", repr([("f", "the net.onnx")])),
        ("equal-to", repr([("f", "the net.onnx"), ("h", "the net.onnx")])),
        ("equal-to", repr([("f", "the other.onnx"), ("f", "the net.onnx")])),
        ("equal-to", SAME[:-1]),
    ],
)
def test_models_that_do_not_fit_the_declarations(folder, relation, models):
    version_2(folder, "(assert (>= D[0,0] 100.0))", relation)
    assert answer(folder, models=models) == "error\n"
