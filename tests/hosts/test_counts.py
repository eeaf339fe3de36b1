"""Counts, and batches that go on past a bad row, on every path of inference. numpy says what each
row should do."""

import numpy as np
import pytest
from checker.forging import linear, proved, table
from encoders import DAY, GRID

from ouroboros import Range, Reachability, SpecSet, _runtime, load
from ouroboros.bundles.backends import prepare_backend
from ouroboros_cffi import Model, Slot

WIDTH = 37  # More than two groups of lanes.


def faulty(rows, low, high, share):
    random = np.random.default_rng(1)
    faults = [low - 1, high + 1, rows * np.nan, np.floor(rows) + 0.5, rows + np.inf]
    picks = random.choice(6, rows.shape, p=[1 - share, *np.array([9, 9, 1, 1, 0]) / 20 * share])
    picks[-1, -1] = 5
    return np.choose(picks, [rows, *np.broadcast_arrays(*faults)])


def confirm(model, rows, moved, at_fault, reference):
    outputs, reasons = model.infer_each(rows)
    good = ~at_fault.any(axis=1)
    assert 0 < good.sum() < len(rows)
    assert [each is None for each in reasons] == good.tolist()
    outputs = np.array(outputs).reshape(len(rows), -1)
    assert outputs[good].tobytes() == reference(rows[good]).tobytes()
    assert np.isnan(outputs[~good]).all() or not outputs[~good].any()
    moved = moved & good[:, None]
    assert model.counts() == (good.sum(), moved.any(axis=1).sum(), (~good).sum())
    for name, own, faults in zip(model.inputs, moved.T, at_fault.T, strict=True):
        assert model.counts(name) == (good.sum(), own.sum(), faults.sum()), name


@pytest.fixture(scope="module")
def plain():
    inputs = {f"x{k}": Range(0, 8, integer=k % 5 == 0) for k in range(WIDTH)}
    weight = np.random.default_rng(0).normal(size=(64, WIDTH))
    outputs = [f"y{k}" for k in range(64)]
    return proved(linear(weight), SpecSet(inputs, outputs, [Reachability("y0 < 1e6")]))


@pytest.mark.parametrize("clamp", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": kernel} for kernel in _runtime.available_kernels()),
        {"threads": 2},
        {"backend": "onnxruntime-cpu"},
    ],
    ids=str,
)
def test_a_plain_model(plain, options, dtype, clamp):
    rows = faulty(np.random.default_rng(0).integers(0, 9, (9000, WIDTH)) * 1.0, 0, 8, 0.02)
    rows[:6000] = np.nan_to_num(rows[:6000]).round().clip(-clamp, 8 + clamp)  # Enough to share out.
    rows = rows.astype(dtype)
    outside, whole = (rows < 0) | (rows > 8), np.arange(WIDTH) % 5 == 0
    at_fault = np.isnan(rows) | (whole & (rows > np.floor(rows))) | (outside & (not clamp))
    if backend := options.get("backend"):
        options = options | {"onnxruntime": prepare_backend(backend, None).decode()}
    other = Model(plain, **options, no_counts=True)
    model = Model(plain, clamp=clamp, **options)
    confirm(model, rows, outside, at_fault, lambda good: other.infer_batch(good.clip(0, 8)))
    assert other.counts() == (0, 0, 0)


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("clamp", [False, True])
@pytest.mark.parametrize("name", ["table", "table_int"])
def test_a_model_with_an_encoder(samples, name, clamp, lenient):
    low, high = np.array([[0, -2.1, 0, DAY], [3, 3.3, 6, DAY + 86400]])
    rows = faulty(GRID, low, high, 0.1)
    outside = (rows < low) | (rows > high)
    at_fault = (np.isnan(rows) & [0, 0, 1, 1]) | ((rows > np.floor(rows)) & [1, 0, 1, 0])
    at_fault = at_fault.astype(bool) | (outside & ~np.array([lenient, clamp, clamp, clamp]))
    options = {"clamp": clamp, "unknown_as_missing": lenient}
    model, other = (kind(samples / f"{name}.ouro", **options) for kind in (Slot, Model))
    confirm(model, rows, outside, at_fault, other.infer_batch)


def test_fixed_point_rows(samples):
    rows = np.array([[2**30, 0], [0, 17], [2**30 + 51, 16], [2**30, -1]])
    outside = np.array([[0, 0], [1, 1], [1, 0], [0, 1]], bool)
    strict, clamping = (Model(samples / "int.ouro", clamp=clamp) for clamp in (False, True))
    confirm(strict, rows, outside, outside, clamping.infer_int)
    clamping.infer_int(rows)
    assert clamping.counts() == (5, 3, 0) and clamping.counts("share") == (5, 2, 0)


def test_a_union_of_boxes():
    rows = table("y <= 0", [[0, 2, 0, 2, 2.5], [6, 10, 5, 10, 10.5]])
    specs = SpecSet({"x": (0, 10), "n": (0, 10)}, ["y", "z"], [], tables=[rows], only_in_boxes=True)
    model = load(proved(linear(np.eye(2)), specs), clamp=True)
    assert model.predict([[1, 1], [3, 1], [7, 11]]).tolist() == [[1, 1], [2, 1], [7, 10]]
    assert (model.counts.clamped, model.counts.clamped_by_input) == (2, {"x": 1, "n": 1})


def test_a_failure_that_is_no_fault_of_a_row_is_that_of_all(samples):
    model = Model(samples / "table.ouro")
    assert model.infer_each(GRID[:3].astype(np.float32))[1] == ["unsupported"] * 3
    assert model.counts() == (0, 0, 0)


def test_a_lease_is_of_one_model(samples):
    slot = Slot(samples / "first.ouro")
    with slot.lease() as lease:
        assert lease.infer([0, 0, 0]) == slot.infer([0, 0, 0])
        assert (lease.digest, lease.counts().answered) == (load(samples / "first.ouro").digest, 2)
        with pytest.raises(RuntimeError, match="holds a lease"):
            slot.replace(samples / "second.ouro")
    with pytest.raises(ValueError, match="has ended"):
        lease.counts()
    slot.replace(samples / "second.ouro")
    assert (slot.digest, slot.counts().answered) == (load(samples / "second.ouro").digest, 0)
