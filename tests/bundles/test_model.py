"""A loaded model in Python, and its file."""

import hashlib
import os
import pickle
from fractions import Fraction

import numpy as np
import pandas
import pytest
from nets import exactly, identity, random_net
from safetensors import safe_open

from ouroboros import InputError, Range, Reachability, Rejected, SpecSet, _runtime, load
from ouroboros.verify import verify

NETWORK = random_net(np.random.default_rng(0), [2, 40, 7, 3])
SPECS = SpecSet(
    {"x": (0, 1), "n": Range(0, 2**25, True)}, ["a", "b", "c"], [Reachability("a < 1e12")]
)
MODEL = verify(NETWORK, SPECS).model


def test_it_is_a_safetensors_file_with_a_digest(tmp_path):
    MODEL.save(tmp_path / "m.ouro")
    with safe_open(tmp_path / "m.ouro", "numpy") as file:
        assert np.array_equal(file.get_tensor("layer.1.weight"), NETWORK.layers[1].weight)
        digest = file.metadata()["sha256"]
    assert hashlib.sha256(bytes(MODEL).replace(digest.encode(), b"0" * 64)).hexdigest() == digest
    assert load(tmp_path / "m.ouro").specs == SPECS
    assert bytes(verify(NETWORK, SPECS).model) == bytes(MODEL)


def test_every_kernel_gives_the_same_bits_and_they_are_right():
    rows = np.c_[np.linspace(0, 1, 33), np.arange(33)]
    answers = MODEL.predict(rows)
    for kernel in _runtime.available_kernels():
        model = load(bytes(MODEL), kernel=kernel)
        assert (model.kernel, model.predict(rows).tobytes()) == (kernel, answers.tobytes())
    for row, answer in zip(rows.tolist(), answers.tolist(), strict=True):
        assert (
            max(abs(Fraction(y) - z) for y, z in zip(answer, exactly(NETWORK, row), strict=True))
            < 1e-4
        )


@pytest.mark.parametrize("kind", ["f4", "f8", ">f4", "f2"])
def test_an_array_of_floats_in_any_layout(kind):
    rows = np.c_[np.arange(65) / 64, np.arange(65)].astype(kind)
    wanted = MODEL.predict({"x": rows[:, 0].tolist(), "n": rows[:, 1].tolist()})
    unaligned = np.frombuffer(b"." + rows.tobytes(), kind, offset=1).reshape(rows.shape)
    for each in (rows, np.asfortranarray(rows), rows.repeat(2, axis=1)[:, ::2], unaligned):
        assert MODEL.predict(each).tobytes() == wanted.tobytes()
    assert MODEL.predict(rows[:0]).shape == (0, 3)
    with pytest.raises(InputError, match=r"expected an array of shape \(rows, 2\), not \(2,\)"):
        MODEL.predict(rows[0])
    rows[[40, 50], 0], clamping = 1.5, load(bytes(MODEL), clamp=True)
    with pytest.raises(InputError, match=r"row 41: x = 1\.5 is outside"):
        MODEL.predict(rows)
    clamping.predict(rows)
    assert (clamping.counts.answered, clamping.counts.clamped_by_input) == (65, {"x": 2})


def test_a_data_frame_goes_by_name():
    frame = pandas.DataFrame({"n": [3], "extra": ["?"], "x": [0.5]})
    assert np.array_equal(MODEL.predict(frame), MODEL.predict([[0.5, 3]]))


@pytest.mark.parametrize(
    ("row", "message", "clamped"),
    [
        ([1.5, 3], r"row 2: x = 1.5 is outside the proved range \[0, 1\]", [1, 3]),
        ([0, -1e300], "n = -1e\\+300 is outside", [0, 0]),
        ([np.nan, 3], "x = nan is not a number", None),
        ([0, 16777216.5], "n = 16777216.5 is not a whole number", None),
    ],
)
def test_outside_the_domain(row, message, clamped):
    with pytest.raises(InputError, match=message):
        MODEL.predict([[0, 0], row])
    clamping = load(bytes(MODEL), clamp=True)
    if clamped:
        assert np.array_equal(clamping.predict([row]), MODEL.predict([clamped]))
    else:
        with pytest.raises(InputError, match=message):
            clamping.predict([[0, 0], row])


def test_a_real_proof_needs_an_opt_in():
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability("y < 2")])
    file = bytes(verify(identity(), specs, arithmetic="real").model)
    with pytest.raises(Rejected) as rejection:
        load(file)
    assert rejection.value.reason == "arithmetic"
    assert "does NOT cover the rounding" in load(file, allow_real=True).describe()


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.ouro").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        MODEL.save(tmp_path / "m.ouro")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m.ouro", b"old")]


def test_a_pickle_keeps_its_options_and_is_checked_again():
    narrow = SpecSet({"x": (0, 0.5), "n": Range(0, 9, True)}, SPECS.outputs, SPECS.specs)
    packed = pickle.dumps(load(bytes(MODEL), require=narrow, clamp=True, kernel="scalar"))
    copy = pickle.loads(packed)
    assert (bytes(copy), copy.kernel) == (bytes(MODEL), "scalar")
    assert np.array_equal(copy.predict([[0.75, 20]]), MODEL.predict([[0.5, 9]]))
    with pytest.raises(Rejected):
        pickle.loads(packed.replace(NETWORK.layers[0].bias.tobytes(), bytes(160)))
    real = verify(NETWORK, SPECS, arithmetic="real").model
    assert pickle.loads(pickle.dumps(real)).arithmetic == "real"


def test_its_repr_says_what_it_is():
    proved = "1 spec proved in float32 arithmetic"
    assert repr(MODEL) == f"<Model (x, n) -> (a, b, c): {proved}, digest {MODEL.digest[:12]}>"


def test_one_row_by_its_names():
    row = {"other": "text", "n": np.int64(3), "X": 0.25}
    for given in (row, pandas.Series(row), pandas.DataFrame([row]).iloc[0]):
        assert np.array_equal(MODEL.predict(given), MODEL.predict([[0.25, 3]]))
    for given, reason in [
        ({"x": 0.25}, "no column 'n'"),
        ({"x": 0.25, "n": [1, 2]}, "one-dimensional"),
        ({"x": None, "n": 1}, "'x'"),
        (pandas.Series([0.25, 3, 4], ["x", "n", "n"]), "same name"),
    ]:
        with pytest.raises(InputError, match=reason):
            MODEL.predict(given)
