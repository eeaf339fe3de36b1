"""The README and the tutorials, followed as a reader would: each file is saved under the name in
its first line, and each command must print what the page shows, apart from its numbers."""

import ctypes.util
import re
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")


def run(command):
    done = subprocess.run(command, shell=True, stdout=PIPE, stderr=STDOUT, text=True)
    return done.returncode, done.stdout


def words(line):
    return re.sub(r"-?\d[\d.,e+-]*", "N", line).split()


def blocks_of(page):
    """Saves its files on the way, and gives the other blocks."""
    for kind, text in re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if name := re.match(r"(?:#|//|/\*) (\w+\.\w+)", text):
            Path(name[1]).write_text(text)
        else:
            yield kind, text


def follow(page):
    for kind, text in blocks_of(page):
        assert kind == "console"
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            status, printed = run(command)
            assert status == ("\nviolated" in shown), printed
            lines = map(words, printed.splitlines())
            for line in shown.splitlines():
                assert line == "..." or words(line) in lines, (line, printed)


def test_the_readme():
    Path("examples").mkdir()
    table = Path(shutil.copy(ROOT / "examples/trace.csv", "examples")).read_text()
    (_, rows), (_, commands) = blocks_of("README.md")
    assert table.startswith(rows)
    _installing, *others = commands.splitlines()
    statuses, printed = zip(*map(run, others), strict=True)
    assert not any(statuses), printed
    assert 150 < float(printed[-1].removesuffix(" us\n")) < 350


def test_from_a_table_and_into_production():
    shutil.copy(ROOT / "examples/trace.csv", ".")
    follow("docs/tutorials/table.md")
    if ctypes.util.find_library("sodium") is None:
        pytest.skip("the second page needs libsodium")
    follow("docs/tutorials/production.md")


def test_from_a_trained_model():
    follow("docs/tutorials/model.md")
