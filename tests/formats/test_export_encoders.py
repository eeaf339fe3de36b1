"""A model with input curves, as C and as plain layers."""

import ctypes

import numpy as np
import pytest
from checker.test_encoders import both, model_of
from encoders import DAY, GRID, HOMES, encoded
from test_export_c import COMPILERS, DOMAIN, FRACTION, HAS_FMA, NAN, Exported

from ouroboros import (
    InputError,
    Monotonicity,
    Reachability,
    SpecSet,
    Task,
    load_network,
    save_network,
)
from ouroboros.graph.encoder import fixed_point
from ouroboros.graph.lowering import without_encoder
from ouroboros.graph.network import forward
from ouroboros.train import train


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", [["-O0"], ["-O3", "-ffp-contract=fast", *["-mfma"] * HAS_FMA]])
def test_floats_have_the_runtimes_bits(compiler, flags, tmp_path):
    model = model_of(encoded(3))
    exported = Exported(model, tmp_path, *flags, compiler=compiler)
    statuses, outputs = exported(GRID[::5].copy(), outputs=np.float32)
    assert not any(statuses) and outputs.tobytes() == model.predict(GRID[::5]).tobytes()
    bad = np.array([[4, 0, 0, DAY], [0.5, 0, 0, DAY], [9, 0, np.nan, DAY], [0, 9, 9, 0]])
    assert exported(bad, outputs=np.float32)[0] == [DOMAIN, FRACTION, NAN, DOMAIN]
    statuses, outputs = exported(bad, "net_infer_clamped", np.float32)
    assert statuses == [DOMAIN, FRACTION, NAN, 0] and outputs[3] == model.predict(
        [[0, 3.3, 6, DAY]]
    )


@pytest.mark.parametrize("compiler", COMPILERS)
def test_integers_have_the_runtimes_bits(compiler, tmp_path):
    model = model_of(encoded(3, whole=True))
    exported, rows = Exported(model, tmp_path, "-O2", compiler=compiler), GRID[::5]
    fixed = fixed_point(np.nan_to_num(rows), model.network.input_bits)
    fixed[np.isnan(rows)] = -(2**63)
    statuses, outputs = exported(fixed)
    assert not any(statuses) and (outputs / 4096).tolist() == model.predict(rows).tolist()
    bad = np.array([[4, 0, 0, 0], [0, 0, -(2**63), 0], [0, 0, 99, 0]])
    assert exported(bad, "net_infer_clamped")[0] == [DOMAIN, DOMAIN, 0]


@both
def test_a_category_is_looked_up_by_its_name(whole, tmp_path):
    code = Exported(model_of(encoded(0, whole)), tmp_path, "-O2").library.net_category_code
    assert [code(0, name.encode()) for name in [*HOMES, "ow", "owner", ""]] == [
        0,
        1,
        2,
        3,
        -1,
        -1,
        -1,
    ]
    assert code(1, b"own") == code(4, b"own") == code(0, ctypes.c_void_p()) == -1


@pytest.fixture(scope="module")
def trained():
    rows = np.random.default_rng(0).lognormal(0, 2, (2000, 2)).clip(0, 1e4)
    specs = [Monotonicity("y", increasing="a"), Reachability("y <= 3")]
    specs = SpecSet(dict.fromkeys("ab", (0, 1e4)), "y", specs)
    data = np.c_[rows, np.log1p(rows[:, 0]) + np.sin(np.log(rows[:, 1]))]
    return train(Task(specs, data, "y", hidden=[8], steps=300)).model, rows


@pytest.mark.parametrize("to", ["onnx", "nnet"])
def test_other_formats_get_the_curves_as_layers(trained, to, tmp_path):
    model, rows = trained
    with pytest.warns(UserWarning, match="input curves as layers"):
        save_network(model, tmp_path / f"m.{to}", to)
    assert load_network(tmp_path / f"m.{to}")(rows) == pytest.approx(model.predict(rows), abs=1e-3)
    with pytest.raises(InputError, match="home may be missing"):
        save_network(model_of(encoded(0)), tmp_path / f"n.{to}", to)


def test_the_layers_deviations_cover_the_model(trained):
    """A closed loop's proof is about those layers."""
    model, rows = trained

    def step(_, node, ends):
        middle, radius = ends.mean(axis=0), np.ptp(ends, axis=0) / 2
        off = [node.rounding(each, True) for each in np.abs(ends).max(axis=0)]
        reach = radius @ np.abs(node.weight.T) + off
        return np.array([node.curve(node.sums(middle) + way * reach) for way in (-1, 1)])

    points = rows.astype(np.float32).astype(float)
    low, high = forward(without_encoder(model.network, {}), np.array([points, points]), step)
    assert (low <= model.predict(rows)).all() and (model.predict(rows) <= high).all()
    assert (high - low).max() < 0.01
