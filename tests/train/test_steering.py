"""Training and repair for the goals of a loop."""

import re
import subprocess

import numpy as np
import pytest
from nets import net

from examples.autoscaler.__main__ import set_up as set_up_autoscaler
from examples.controllers import train_and_run
from examples.rate_control.__main__ import set_up as set_up_rate_control
from ouroboros import InputError, Range, SpecSet, Task, load, load_task
from ouroboros.repair import repair
from ouroboros.train import train
from ouroboros.train.trainer import Trainer
from ouroboros.verify import Goal, Plant, verify

# To hold d = 1, the controller must give 1 before the queue is at 4. The data gives 1 at 5.
QUEUE = Plant(
    inputs=["q"],
    outputs=["y"],
    initial={"q": (0, 1)},
    disturbances={"d": (0, 1)},
    next={"q": "max(q + d - clip(y, 0, 2), 0)"},
    goals=[Goal("q <= 4", always=True)],
)
SPECS = SpecSet({"q": (0, 10)}, "y", [], loops=[QUEUE])
ROWS = np.linspace(0, 3, 400)[:, None] * [1, 0.2]


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr("ouroboros.train.trainer._STEERED_STEPS", 300)
    monkeypatch.setattr("ouroboros.repair.mender._FIRST_STEPS", 200)


def worst_queue(model):
    queue, most = np.linspace(0, 1, 11), 0
    for _ in range(200):
        queue = np.maximum(queue + 1 - model.predict(queue[:, None])[:, 0].clip(0, 2), 0)
        most = max(most, queue.max())
    return most


@pytest.mark.parametrize(
    ("settings", "arithmetic"), [({"activation": "tanh"}, "float32"), ({}, "int")]
)
def test_training_goes_on_until_the_goal_is_proved(settings, arithmetic, short_rounds):
    task = Task(SPECS, ROWS, "y", hidden=[8], steps=400, **settings)
    done = train(task, arithmetic=arithmetic)
    assert done.progress.round > 1 and worst_queue(load(bytes(done.model), require=QUEUE)) <= 4
    assert abs(done.model.predict([[1]])[0, 0] - 0.2) < 0.1


def test_a_run_that_was_stopped_ends_with_the_same_bytes(tmp_path, ctrl_c_after, short_rounds):
    task = Task(SPECS, ROWS, "y", hidden=[8], steps=200, plain=True)
    whole = train(task).model
    ctrl_c_after(Trainer, 333)
    assert train(task, checkpoint=tmp_path / "c").verdict == "unknown"
    assert bytes(train(task, checkpoint=tmp_path / "c", resume=True).model) == bytes(whole)


def test_repair(short_rounds):
    given = net(([[1], [1]], [0, -2]), ([[0.2, 0.001]], [0]))
    assert verify(given, SPECS).trajectory.states[-1, 0] > 4
    done = repair(given, SPECS, data=ROWS[:, :1])
    assert done.before[0].verdict == "violated" and worst_queue(done.model) <= 4
    assert done.change.overall.mean[0] < 0.06
    assert not repair(done.model, SPECS).changed


def test_a_controller_takes_no_integer_input():
    with pytest.raises(InputError, match="no integer input, and q is one"):
        SpecSet({"q": Range(0, 10, integer=True)}, "y", [], loops=[QUEUE])


def test_the_rate_controller_runs_from_c(tmp_path, capfd, short_rounds):
    assert train_and_run(tmp_path, host := set_up_rate_control(tmp_path)) == 0
    least, most = re.findall(
        r"harsh traffic: 200000 .* from (\S+) to (\S+)", capfd.readouterr().out
    )[0]
    assert 5 <= float(least) < 20 and 70 < float(most) <= 80
    required = tmp_path / "required.json"
    required.write_text(required.read_text().replace("[10,40]", "[10,45]"))
    assert (
        subprocess.run([host, tmp_path / "controller.ouro", required], check=False).returncode == 1
    )


def test_the_autoscaler_needs_its_goal(tmp_path):
    """Its training is in the benchmark. Here the logged policy itself is the controller."""
    host, task = set_up_autoscaler(tmp_path), load_task(tmp_path / "task.toml")
    logged, eager = (net(([[gain, 0.02]], [-0.5])) for gain in (0.0016, 0.005))
    assert "backlog <= 500" in verify(logged, task.specs).trajectory.goal
    verify(eager, task.specs).model.save(tmp_path / "m.ouro")
    said = subprocess.check_output([host, tmp_path / "m.ouro"], text=True)
    assert 200 < float(re.findall(r"harsh load: 200000 .* to (\S+)", said)[0]) <= 500


def test_a_miss_in_which_a_state_has_saturated_is_trained_away(short_rounds):
    """The data drains the buffer in one step, and an empty one has no slope."""
    plant = Plant(
        inputs=["b"],
        outputs=["y"],
        initial={"b": (2, 3)},
        disturbances={"d": (1, 2)},
        next={"b": "clip(b + d - max(y, 0), 0, 6)"},
        goals=[Goal("b >= 1", always=True)],
    )
    rows = np.c_[np.linspace(0, 6, 400), np.linspace(5.5, 6, 400)]
    task = Task(SpecSet({"b": (0, 6)}, "y", [], loops=[plant]), rows, "y", hidden=[8], steps=200)
    assert train(task, timeout=60).model.predict([[2]])[0, 0] <= 2
