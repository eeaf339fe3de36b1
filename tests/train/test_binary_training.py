"""Binary networks from a task file to a bundle, and through other formats."""

import json

import numpy as np
import pytest
import torch
from binary_nets import binary_net
from torch import nn

from ouroboros import (
    Ball,
    InputError,
    Monotonicity,
    Reachability,
    SpecSet,
    Task,
    load,
    load_network,
    load_spec,
    save_network,
)
from ouroboros.cli import main
from ouroboros.specs.text import from_text, to_text
from ouroboros.train import train
from ouroboros.train.binary import BinaryTrainer

NAMES = [f"x{k}" for k in range(16)]
ROWS = np.random.default_rng(0).uniform(-1, 1, (2000, 16))
ABOVE = 1 * (ROWS[:, :4].sum(axis=1) > 0)
HEAD = 'outputs = ["no", "yes"]\n[inputs]\n' + "".join(f"{name} = [-1, 1]\n" for name in NAMES)


def robust(top, centre, radius, norm):
    ball = f'{{ centre = {[centre] * 16}, radius = {radius}, norm = "{norm}" }}'
    return f'[[spec]]\nkind = "reachability"\nclass_in = ["{top}"]\nball = {ball}\n'


def task_for(*specs, **settings):
    own = SpecSet(dict.fromkeys(NAMES, (-1, 1)), ["no", "yes"], specs)
    settings = {"activation": "sign", "hidden": [24, 24], "steps": 150} | settings
    return Task(own, np.c_[ROWS, ABOVE], "t", objective="classification", **settings)


def test_a_task_file_trains_until_its_balls_are_proved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    header = ",".join([*NAMES, "t"])
    np.savetxt("rows.csv", np.c_[ROWS, ABOVE], delimiter=",", header=header, comments="")
    rest = """[data]\npath = "rows.csv"\ntarget = "t"\nholdout = 0.2
[model]\nhidden = [24, 24]\nactivation = "sign"\nsparsity = 0.4
[train]\nobjective = "classification"\nsteps = 200\n"""
    specs = robust("yes", 0.5, 0.35, "linf") + robust("no", -0.5, 0.9, "l2")
    (tmp_path / "task.toml").write_text(HEAD + specs + rest)
    assert main(["train", "task.toml", "-o", "m.ouro", "--timeout", "60"]) == 0
    model = load("m.ouro", require=load_spec("task.toml"))
    assert model.notes["rounds"] > 1 and model.notes["held_out_accuracy"] > 0.8
    for layer in model.network.layers:
        assert set(layer.weight.flat) == {-1, 0, 1}
        assert (layer.weight == 0).mean() == pytest.approx(0.4, abs=0.02)
    moves = np.random.default_rng(1).normal(size=(5000, 16))
    assert (model.predict(0.5 + 0.349 * np.sign(moves)).argmax(axis=1) == 1).all()
    moves *= 0.899 / np.linalg.norm(moves, axis=1, keepdims=True)
    assert (model.predict((moves - 0.5).clip(-1, 1)).argmax(axis=1) == 0).all()

    (tmp_path / "wider.toml").write_text(HEAD + robust("no", -0.5, 4, "l2"))
    capsys.readouterr()
    assert main(["verify", "m.ouro", "wider.toml", "--engine", "sdp", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["certified"] is False


def test_a_regression_on_few_inputs_of_unlike_sizes():
    x, n = 5 + 5 * ROWS[:, 0], (1000 + 1000 * ROWS[:, 1]).round()
    spec = Reachability("y <= 7", when={"x": (0, 4)})
    specs = SpecSet({"x": (0, 10), "n": (0, 2000)}, "y", [spec])
    task = Task(
        specs, np.c_[x, n, x + n / 2000], "t", activation="sign", hidden=[24, 24], steps=200
    )
    model = train(task, timeout=60).model
    predicted = model.predict(np.c_[x, n])[:, 0]
    assert predicted[x <= 4].max() <= 7 and np.abs(predicted - x - n / 2000).mean() < 1.5


def test_stopping_and_resuming_gives_the_same_bytes(tmp_path, ctrl_c_after):
    task = task_for(Reachability(class_in="yes", ball=Ball([0.5] * 16, 0.35, "linf")))
    whole, state = train(task), tmp_path / "state"
    # Inside the first round, at its end, and in the second.
    ctrl_c_after(BinaryTrainer, 50, 150, 200)
    for resume in (False, True, True):
        assert train(task, checkpoint=state, resume=resume).reason == "it was interrupted"
    assert bytes(train(task, checkpoint=state, resume=True).model) == bytes(whole.model)


def test_balls_conflict_only_where_they_meet():
    def apart(radius):
        ends = ("yes", 0.25), ("no", -0.25)
        return task_for(
            *(Reachability(class_in=a, ball=Ball([b] * 16, radius, "l2")) for a, b in ends)
        )

    with pytest.raises(InputError, match=r"contradict each other.*4 more inputs"):
        train(apart(1.01))
    assert train(apart(0.99), timeout=1e-3).progress.contradicting_rows == (0, 0)


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (Monotonicity("no", increasing="x0"), {}, "only reachability"),
        (Reachability("no < 9"), {"sparsity": 1}, "below 1"),
        (Reachability("no < 9"), {"hidden": []}, "needs a hidden layer"),
        (Reachability("no < 9"), {"activation": "relu", "sparsity": 0.5}, "takes a sparsity"),
        (Reachability("no < 9", ball=Ball([0] * 16, 1, "l2")), {"activation": "relu"}, "L2 ball"),
        (Reachability("no < 9", ball=Ball([0] * 15, 1, "l2")), {}, "15 numbers do not fit 16"),
        (Reachability("no < 9", ball=Ball([2] * 16, 1, "linf")), {}, "outside its range"),
        (Reachability("no < 9", ball=Ball({"x0": 0}, 1, "linf")), {}, "no number for 'x1'"),
    ],
)
def test_refused_before_training(spec, settings, message):
    with pytest.raises(InputError, match=message):
        task_for(spec, **settings)


def test_a_ball_survives_its_canonical_text():
    ball = Ball(dict.fromkeys(NAMES[::-1], 0.1), 0.3, "L2")
    specs = task_for(Reachability(class_in="no", ball=ball)).specs
    assert from_text(to_text(specs)) == specs


@pytest.mark.parametrize("at_zero", [-1, 0, 1])
def test_onnx_keeps_the_value_at_zero(tmp_path, at_zero):
    network = binary_net(np.random.default_rng(0), (16, 8, 8, 3), at_zero, whole=True)
    save_network(network, tmp_path / "n.onnx", "onnx")
    rows = ROWS.round().astype(np.float32)
    import onnxruntime  # Not at the top: the GPU tests import this file, and load providers.

    (theirs,) = onnxruntime.InferenceSession(tmp_path / "n.onnx").run(None, {"input": rows})
    again = load_network(tmp_path / "n.onnx")
    assert again.widths == network.widths
    assert (theirs == network(rows)).all() and (theirs == again(rows)).all()


def test_a_torch_module():
    class Binary(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.norm = nn.Linear(16, 8), nn.BatchNorm1d(8)
            self.latent, self.last = nn.Parameter(torch.randn(8, 8)), nn.Linear(8, 2)
            nn.init.normal_(self.norm.weight)

        def forward(self, x):
            x = torch.where(self.first(x) >= 0, 1.0, -1.0)
            return self.last(self.norm(nn.functional.linear(x, self.latent.sign())).sign())

    torch.manual_seed(0)
    module = Binary().eval()
    expected = module(torch.tensor(ROWS).float()).detach().numpy()
    assert load_network(module)(ROWS) == pytest.approx(expected, abs=1e-5)
