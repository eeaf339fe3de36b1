"""Training in integer arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from test_training import GRID, INPUTS, RISING, WAVY, N, X, task_for, worst_fall

import ouroboros
from ouroboros import InputError, Monotonicity, Probability, Range, Reachability, SpecSet, Task
from ouroboros.cli import main
from ouroboros.train import train
from ouroboros.verify import verify

SPECS = [RISING, Reachability("y <= 10"), Probability("y >= 2.5", at_least=0.95)]


@pytest.fixture(scope="module")
def result():
    return train(task_for(SPECS, WAVY), arithmetic="int")


def test_all_three_kinds_of_spec(result):
    model, outputs = result.model, result.model.predict(GRID)
    assert model.arithmetic == "int" and model.network.exact
    assert model.proved[0] == worst_fall(model) == 0
    assert outputs.max() <= 10 and (outputs >= 2.5).mean() > 0.945
    assert result.progress.quality["rmse"] < 0.9
    assert np.array_equal(outputs, result.network(GRID))
    assert "x: in [0, 10] (as an integer, in units of 2^-" in model.describe()


def test_a_bundle_is_verified_in_its_own_arithmetic(result):
    def verified(spec, inputs=INPUTS, **options):
        return verify(result.model, SpecSet(inputs, "y", [spec]), **options)

    again = verified(RISING).model
    assert (again.arithmetic, again.proved) == ("int", (0,))
    for spec in [Reachability("y <= 9"), Monotonicity("y", decreasing="x")]:
        witness = verified(spec).counterexample
        assert np.array_equal(result.model.predict(witness.inputs), witness.outputs)
    with pytest.raises(InputError, match="keeps its own arithmetic"):
        verified(RISING, arithmetic="float32")
    with pytest.raises(InputError, match="x is no integer to this model"):
        verified(RISING, INPUTS | {"x": Range(0, 10, integer=True)})
    with pytest.raises(InputError, match="trained in it"):
        verify(ouroboros.Network([ouroboros.Layer([[1, 1]], [0])]), again.specs, arithmetic="int")


def test_commands(result, tmp_path, capsys):
    bundle = str(tmp_path / "m.ouro")
    result.model.save(bundle)
    (tmp_path / "rows.csv").write_text("n,x\n3,0.1\n")
    assert main(["predict", bundle, str(tmp_path / "rows.csv")]) == 0
    assert np.float32(capsys.readouterr().out.split()[1]) == result.model.predict([[0.1, 3]])[0, 0]
    assert main(["export", bundle, "--to", "onnx", "-o", str(tmp_path / "m.onnx")]) == 2
    assert "export it to c" in capsys.readouterr().err


def test_deep_networks_drop_bits_and_prove_a_tolerance():
    task = task_for([RISING], X + N / 10, hidden=(6,) * 7)
    model = train(task, arithmetic="int").model
    assert not model.network.exact
    assert worst_fall(model) <= model.proved[0] <= 0.01
    exactly = SpecSet(INPUTS, "y", [Monotonicity("y", increasing="x", tolerance=0)])
    with pytest.raises(InputError, match="use fewer layers"):
        train(replace(task, specs=exactly, hidden=(6,) * 20, steps=1), arithmetic="int")
    signed = replace(task, specs=exactly, weights="signed", steps=50)
    assert train(signed, arithmetic="int").model.proved == (0,)


@pytest.mark.parametrize(
    ("scale", "start", "gain"), [(1e-9, 0, 1e12), (1e3, 1e9, 1e-9), (1e12, 0, 1)]
)
def test_units_of_any_size(scale, start, gain):
    inputs = {"x": (start, start + 10 * scale), "n": Range(2**40, 2**40 + 2**30, integer=True)}
    data = {"x": start + X * scale, "n": 2**40 + N * 2**25, "t": (X + N) * gain}
    specs = SpecSet(inputs, "y", [Reachability(f"y <= {60 * gain}")])
    result = train(Task(specs, data, "t", hidden=(8,), steps=300), arithmetic="int")
    assert result.verdict == "proved" and result.progress.quality["rmse"] < 0.2 * gain


def test_the_units_can_outlast_retraining(result):
    task = task_for([Reachability("y <= 999")], WAVY * 7, steps=200, output_bits=6)
    again = train(replace(task, data=task.data | {"x": X / 4}), arithmetic="int")
    assert again.network.input_bits.tolist() == result.network.input_bits.tolist() == [36, 0]
    assert again.network.output_bits == 6 and again.progress.quality["rmse"] < 12
    with pytest.raises(InputError, match="output_bits = 30 the outputs do not fit"):
        train(replace(task, output_bits=30), arithmetic="int")


def test_limits_are_refused_before_training():
    task = task_for([Reachability("y <= 10")], WAVY)
    with pytest.raises(InputError, match="at most 1024 wide"):
        train(replace(task, hidden=(1025,)), arithmetic="int")
    vast = SpecSet(INPUTS | {"x": (0, 1e16)}, "y", task.specs.specs)
    with pytest.raises(InputError, match="the range of x must be within"):
        train(replace(task, specs=vast), arithmetic="int")
