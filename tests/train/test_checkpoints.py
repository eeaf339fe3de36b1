"""However a run ends, its work is kept, and so is that of other runs."""

import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ouroboros import load_task
from ouroboros.cli import main
from ouroboros.formats.tables.table import UNPAUSED_ROWS
from ouroboros.train import loop, train
from ouroboros.train.trainer import Trainer

TASK = """outputs = ["y"]
inputs = { x = [0, 1] }
data = { path = "rows.csv", target = "y" }
model = { hidden = [8], plain = true }
train = { steps = 100 }
spec = [{ kind = "monotonicity", output = "y", increasing = ["x"] }]
"""


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(0, 1, 200)
    np.savetxt("rows.csv", np.c_[x, (x - np.abs(x - 0.6) * 3) / 50], header="x y", comments="")
    Path("task.toml").write_text(TASK)
    return load_task("task.toml")


def test_saves_along_the_way_change_nothing_and_outlast_a_crash(task, monkeypatch):
    whole = train(task)
    assert 0 < whole.specs.specs[0].tolerance < 1e-4 and whole.progress.round > 1
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0.002)

    def crash(progress):
        if progress.round == 2:
            raise SystemExit

    with pytest.raises(SystemExit):
        train(task, checkpoint="state", on_progress=crash)
    resumed = train(task, checkpoint="state", resume=True)
    assert bytes(resumed.model) == bytes(whole.model) and resumed.checkpoint == Path("state")


def test_a_new_start_keeps_a_state_that_is_further_along(task, ctrl_c_after):
    ctrl_c_after(Trainer, 90, 100)
    train(task, checkpoint="state")
    further = Path("state").read_bytes()
    assert train(task, checkpoint="state").reason == "it was interrupted"
    assert Path("state").read_bytes() == further


@pytest.mark.parametrize("owner", ["another task", "a stranger"])
def test_another_file_with_the_name_stays(task, owner, capsys):
    taken = Path("m.ouro.checkpoint")
    if owner == "a stranger":
        taken.write_text("mine")
    train(replace(task, seed=1), checkpoint=taken, timeout=1e-9)
    before, words = taken.read_bytes(), ["train", "task.toml", "-o", "m.ouro", "--json"]
    assert main([*words, "--timeout", "1e-9"]) == 3
    own = Path(json.loads(capsys.readouterr().out)["checkpoint"])
    assert own != taken and own.exists()
    assert main([*words, "--resume"]) == 0
    assert taken.read_bytes() == before and not own.exists()


def test_sigterm_leaves_a_checkpoint(task):
    Path("task.toml").write_text(TASK.replace("steps = 100", "steps = 100_000_000"))
    words = [sys.executable, "-m", "ouroboros", "train", "task.toml", "-o", "m.ouro"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as run:
        assert any("training on" in line for line in run.stderr)
        run.send_signal(signal.SIGTERM)
        assert "--resume goes on from m.ouro.checkpoint" in run.stderr.read() and run.wait() == 3
    long = load_task("task.toml")
    assert train(long, checkpoint="m.ouro.checkpoint", resume=True, timeout=1e-9).checkpoint


def test_a_program_that_trains_still_ends_on_sigterm(task):
    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raised = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signal, "raise_signal", lambda k: raised.append((k, Path("s").exists())))

        def end(_):
            signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)

        train(task, checkpoint="s", on_progress=end)
    assert signal.signal(signal.SIGTERM, before) == signal.SIG_DFL
    assert raised == [(signal.SIGTERM, True)]


def test_the_time_can_run_out_while_a_table_is_read(task):
    Path("rows.csv").write_text("x,y\n" + "0.5,1\n" * 2 * UNPAUSED_ROWS + "never,read\n")
    result = train(task, timeout=1e-9, checkpoint="state")
    assert result.reason == "the time ran out while the data was read" and not result.checkpoint
    assert main(["train", "task.toml", "-o", "m", "--timeout", "1e-9", "--report", "r.html"]) == 3
