"""ouro-check, the checker with no Python."""

import subprocess
from pathlib import Path

import pytest
from checker.forging import reworded

from ouroboros import installation, load

KEPT = Path(__file__).parents[1] / "compatibility"
MODEL = KEPT / "tight/v1_bent.ouro"


def check(*words):
    command = [installation.prefix() / "bin/ouro-check", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_it_accepts_and_says_what_was_proved(tmp_path):
    text = load(MODEL).spec_text
    (tmp_path / "s.json").write_text(text + "\n")
    assert check(MODEL, "--require", tmp_path / "s.json") == check(MODEL)
    assert check(MODEL) == (0, f"accepted, in float32 arithmetic:\n{text}\n")
    assert check(KEPT / "v1_real.ouro", "--allow-real")[0] == 0


def test_it_rejects(tmp_path):
    (tmp_path / "m.ouro").write_bytes(reworded(MODEL.read_bytes(), '"bound":1.47', '"bound":1.46'))
    (tmp_path / "s.json").write_text(load(MODEL).spec_text.replace('"bound":1.47', '"bound":1.46'))
    for words, reason in [
        ([tmp_path / "m.ouro"], "do not prove the claim"),
        ([MODEL, "--require", tmp_path / "s.json"], "nothing as strong"),
        ([MODEL, "--work-limit", "1000"], "work limit"),
        ([KEPT / "v1_real.ouro"], "real numbers"),
        ([KEPT / "v1_index.ouro"], "of the kind 'index'"),
    ]:
        status, printed = check(*words)
        assert status == 1 and printed.startswith("rejected: ") and reason in printed


@pytest.mark.parametrize(
    "words", [[], ["absent"], [MODEL, MODEL], [MODEL, "--require"], [MODEL, "--work-limit", "1e9"]]
)
def test_other_errors(words):
    status, printed = check(*words)
    assert status == 2 and printed.startswith("error: ")
