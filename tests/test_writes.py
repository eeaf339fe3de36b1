"""A kill or a full disk during a write leaves the old file whole."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

BUNDLES = Path(__file__).parent / "compatibility"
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
    before = {"spec.toml": spec, "rows.csv": "a,b\n1,2\n2,5\n3,7\n", "out.c": "old", "out.h": "old"}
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
