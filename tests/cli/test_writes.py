"""No command loses a file: not its input, not a neighbour, and not to a kill or a full disk."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from ouroboros import Layer, Network, load, save_network
from ouroboros.cli import main

BUNDLES = Path(__file__).parents[1] / "compatibility"
MODEL = BUNDLES / "v1_reachability.ouro"
# Past this limit on a file's size, a write fails as on a full disk, or the signal kills the writer.
LIMITED = """
import resource, signal, sys
import matplotlib.font_manager  # It may write its cache.
from ouroboros.cli import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
sys.exit(main(sys.argv[2:]))
"""
COMMANDS = {
    "bundle": ["verify", MODEL, "spec.toml", "-o", "out.c"],
    "index": ["index", "build", "rows.csv", "--column", "a", "-o", "out.c"],
    "c": ["export", MODEL, "--to", "c", "-o", "out.c"],
    "onnx": ["export", MODEL, "--to", "onnx", "-o", "out.c"],
    "report": ["report", MODEL, "-o", "out.c"],
    "task": ["init", "rows.csv", "--target", "b", "-o", "out.c"],
}


@pytest.mark.parametrize(
    ("kind", "killed"), [*((kind, False) for kind in COMMANDS), ("bundle", True), ("c", True)]
)
def test_the_old_file_stays(tmp_path, kind, killed):
    ranges = "load = [0, 1]\ndepth = { range = [0, 16], integer = true }"
    spec = (
        f'outputs = ["y"]\n[inputs]\n{ranges}\n[[spec]]\nkind = "reachability"\nthen = ["y < 999"]'
    )
    before = {"spec.toml": spec, "rows.csv": "a,b\n1,2\n2,5\n3,7\n", "out.c": "old"}
    before["out.h"] = "/* Written by `ouroboros export` */"
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    words = [sys.executable, "-B", "-c", LIMITED, "SIG_DFL" if killed else "SIG_IGN"]
    done = subprocess.run([*words, *COMMANDS[kind]], cwd=tmp_path, capture_output=True, text=True)
    after = {path.name: path.read_text("latin-1") for path in tmp_path.iterdir()}
    if killed:
        assert done.returncode == -signal.SIGXFSZ and before.items() < after.items()
    else:
        assert done.returncode == 2 and "File too large: 'out." in done.stderr, done.stderr
        assert after == before


SPEC = """outputs = ["y"]
inputs = { x = [0, 1] }
spec = [{ kind = "reachability", then = ["y <= 2"] }, { kind = "reachability", then = ["y > -2"] }]
"""
LOOP = """controller = { network = "net.svg.onnx", period = 1, inputs = ["x"], outputs = ["u"] }
initial = { x = [0, 1] }
rates = { x = "0" }
goal = [{ at = 1, then = ["x < 2"] }]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_network(Network([Layer([[1]], [0])]), "net.onnx", "onnx")
    outside = {"save_as_external_data": True, "location": "weights.svg", "size_threshold": 0}
    onnx.save(onnx.load("net.onnx"), "net.svg.onnx", **outside)
    Path("spec.toml").write_text(SPEC)
    Path("fewer.toml").write_text(SPEC.replace("y > -2", "y <= 2"))
    Path("narrower.toml").write_text(SPEC.replace("[0, 1]", "[0, 0.5]"))
    Path("loop.toml").write_text(LOOP)
    np.savetxt("rows.csv", np.eye(4, 2), "%d", ",", header="x,y", comments="")
    Path("task.toml").write_text(SPEC + 'data = { path = "rows.csv", target = "y" }')
    for name in ("lat.h", "host.c", "my.db"):
        Path(name).write_text("mine")
    Path("link.csv").symlink_to("rows.csv")
    Path("twin.csv").hardlink_to("rows.csv")
    assert main(["verify", "net.onnx", "spec.toml", "-o", "m.ouro"]) == 0
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "allocator record -o my.db -- cat my.db",
        "allocator record -o my.db -- sh -c cat<my.db",
        "allocator record -o new.db -- touch new.db",
        "export m.ouro --to c -o lat.c",
        "export m.ouro --to c -o host.h",
        "export m.ouro --to onnx -o m.ouro",
        "verify m.ouro fewer.toml -o m.ouro",
        "verify m.ouro narrower.toml -o ./m.ouro",
        "verify m.ouro spec.toml --report m.ouro",
        "verify net.onnx spec.toml -o net.onnx",
        "verify net.svg.onnx spec.toml -o weights.svg",
        "verify-loop loop.toml --plot weights.svg",
        "report m.ouro --require spec.toml -o spec.toml",
        "init rows.csv --target y -o link.csv",
        "init link.csv --target y -o twin.csv",
        "train task.toml -o rows.csv",
        "train task.toml -o m.ouro --report m.ouro.checkpoint",
    ],
)
def test_a_file_that_was_not_ours_to_replace_stays(folder, line, capsys):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(line.split()) == 2
    assert "writ" in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_what_may_be_replaced(folder):
    assert [main(["export", "m.ouro", "--to", "c", "-o", "new.c"]) for _ in range(2)] == [0, 0]
    Path("spec.toml").write_text(SPEC.replace("y <= 2", "y <= 1.5"))
    assert main(["verify", "m.ouro", "spec.toml", "-o", "m.ouro"]) == 0
    assert "1.5" in load("m.ouro").spec_text


@pytest.mark.skipif(sys.platform != "linux", reason="the allocator is for Linux")
def test_a_file_that_the_traced_command_makes_stays(folder, capsys):
    program = "open('made.db', 'w').write('rows')"
    assert main(["allocator", "record", "-o", "made.db", "--", sys.executable, "-c", program]) == 2
    (trace,) = folder.glob("made.db.trace-*")
    assert Path("made.db").read_text() == "rows" and trace.name in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize(
    ("line", "stream"),
    [
        ("check m.ouro --json", "stdout"),
        ("check rows.csv --json", "stdout"),
        ("check missing.ouro --json", "stdout"),
        ("predict m.ouro rows.csv", "stdout"),
        ("check m.ouro", "stderr"),
    ],
)
def test_a_full_disk_under_the_output_is_no_verdict(folder, line, stream):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "ouroboros", *line.split()], **{stream: full})
    assert done.returncode == 2
