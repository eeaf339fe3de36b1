"""Every kind of training, on a GPU. `make gpu` runs these."""

from dataclasses import replace

import numpy as np
import pytest
import test_binary_training as binary
import torch
from test_training import GRID, RISING, WAVY, X, task_for, worst_fall

from ouroboros import Ball, Probability, Reachability
from ouroboros.train import train
from ouroboros.train.binary import BinaryTrainer
from ouroboros.train.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU")

SPECS = [RISING, Reachability("y <= 10"), Probability("y >= 2.5", at_least=0.95)]


@pytest.mark.parametrize(
    ("arithmetic", "settings"),
    [
        ("float32", {}),
        ("int", {}),
        ("float32", {"weights": "signed"}),
        ("float32", {"activation": "sigmoid"}),
        ("float32", {"activation": "tanh"}),
        ("float32", {"spec_loss": False}),
    ],
)
def test_all_three_kinds_of_spec(arithmetic, settings):
    task = task_for(SPECS, WAVY, device="cuda", **settings)
    result = train(task, arithmetic=arithmetic, timeout=120)
    assert result.verdict == "proved"
    outputs = result.model.predict(GRID)
    assert worst_fall(result.model) <= 0.01
    assert outputs.max() <= 10 and (outputs >= 2.5).mean() > 0.945
    assert result.progress.quality["rmse"] < 1.5


def test_classes():
    names = ["short", "medium", "long"]
    spec = Reachability(class_in=["medium", "long"], when={"n": (18, 20)})
    labels = np.array(names)[(X // 3.4).astype(int)]
    result = train(task_for([spec], labels, names, objective="classification", device="cuda"))
    assert result.model.predict(GRID[GRID[:, 1] >= 18]).argmax(axis=1).min() == 1
    assert result.progress.quality["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        (Trainer, task_for(SPECS[:2], WAVY)),
        (
            BinaryTrainer,
            binary.task_for(Reachability(class_in="yes", ball=Ball([0.5] * 16, 0.35, "linf"))),
        ),
    ],
    ids=["dense", "binary"],
)
def test_a_stopped_run_resumes_on_either_device(kind, task, tmp_path, ctrl_c_after):
    on_gpu, state = replace(task, device="cuda"), tmp_path / "state"
    whole = train(on_gpu, timeout=120)
    ctrl_c_after(kind, task.steps + 20)
    assert train(on_gpu, checkpoint=state).reason == "it was interrupted"
    assert bytes(train(on_gpu, checkpoint=state, resume=True).model) == bytes(whole.model)
    assert train(task, checkpoint=state, resume=True, timeout=120).verdict == "proved"
