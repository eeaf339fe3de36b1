"""A process that runs one command loads little, and ends as any other does."""

import subprocess
import sys

import pytest

import ouroboros
from ouroboros.cli import main

BOX = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= 0 X_0 1))"


@pytest.fixture
def folder(tmp_path):
    layers = [ouroboros.Layer([[1], [-1]], [0, 0.5], "relu"), ouroboros.Layer([[1, 1]], [0])]
    ouroboros.save_network(ouroboros.Network(layers), tmp_path / "m.onnx", "onnx")
    for name, bound in (("holds", 2), ("fails", 0.7)):
        (tmp_path / f"{name}.vnnlib").write_text(f"{BOX} (assert (>= Y_0 {bound}))")
    return tmp_path


def program(folder, line, at_exit):
    script = (
        "import atexit, sys; from ouroboros.cli import program; status = program();"
        f"atexit.register(lambda: print({at_exit})); sys.exit(status)"
    )
    command = [sys.executable, "-c", script, *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_plain_proof_loads_no_other_format_or_engine(folder):
    run = program(folder, "verify m.onnx holds.vnnlib -o m.ouro", "*sys.modules")
    loaded = {name.removeprefix("ouroboros.") for name in run.stdout.split()}
    assert run.returncode == 0 and "formats.vnnlib.reader" in loaded
    unused = {"formats.tables", "formats.task_file", "bundles.filter", "verify.polyzono.engine"}
    assert not loaded & {*unused, "torch", "onnx", "highspy", "matplotlib"}


@pytest.mark.parametrize(("spec", "status"), [("holds", 0), ("fails", 1), ("none", 2)])
def test_the_status_and_all_output_survive_the_exit(folder, spec, status):
    run = program(folder, f"verify m.onnx {spec}.vnnlib --json", "'last', end=''")
    assert run.returncode == status
    assert run.stdout.startswith('{"verdict": ') and run.stdout.endswith("}\nlast")


def test_an_unknown_command_is_shown_all_commands(capsys):
    assert main(["verfy"]) == 2
    message = capsys.readouterr().err
    assert all(name in message for name in ("verify", "allocator", "flags"))


def test_each_public_name_can_be_the_first():
    script = f"""
import importlib, sys
for name in {ouroboros.__all__}:
    package = importlib.import_module("ouroboros")
    assert name in dir(package) and getattr(package, name).__name__ == name
    for each in [each for each in sys.modules if each.startswith("ouroboros")]:
        if each != "ouroboros._runtime":
            del sys.modules[each]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(AttributeError, match="laod"):
        _ = ouroboros.laod
