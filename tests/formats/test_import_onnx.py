"""ONNX import, against ONNX Runtime."""

import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from ouroboros import InputError
from ouroboros.formats import networks, operations
from ouroboros.formats.networks import load_network
from ouroboros.formats.onnx import schema as onnx_schema

SHARED = Path(os.environ.get("OURO_SHARED", Path(__file__).parents[3] / "shared"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason=f"{SHARED} is missing")

_random = np.random.default_rng(0)
W, V, B, C = (_random.normal(size=s).astype(np.float32) for s in [(4, 4), (4, 2), 4, 4])
POSITIVE = np.abs(C) + 0.5
X = object()  # The result of the step before.
DENSE = [("MatMul", X, W), ("Add", X, B)]
TAIL = [*DENSE, ("Relu", X), ("MatMul", X, V)]
NORM = ("BatchNormalization", X, C, B, -C, POSITIVE, {"epsilon": 0.01})


def ints(*values):
    return np.array(values, np.int64)


def build(steps, shape=("N", 4), opset=17, element=np.float32):
    """A step is a type, inputs, and perhaps attributes. The result of step k is named sk."""
    nodes, weights = [], []
    for k, (kind, *inputs) in enumerate(steps):
        attributes = dict(inputs.pop()) if inputs and isinstance(inputs[-1], dict) else {}
        for j, value in enumerate(inputs):
            if value is X:
                inputs[j] = f"s{k - 1}" if k else "x"
            elif not isinstance(value, str):
                array = np.asarray(value, element if isinstance(value, float) else None)
                inputs[j] = f"c{k}_{j}"
                weights.append(numpy_helper.from_array(array, inputs[j]))
        outputs = [f"s{k}", *attributes.pop("more", [])]
        nodes.append(helper.make_node(kind, inputs, outputs, f"n{k}", **attributes))
    code = helper.np_dtype_to_tensor_dtype(np.dtype(element))
    source = helper.make_tensor_value_info("x", code, shape)
    result = helper.make_tensor_value_info(nodes[-1].output[0], code, None)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "g", [source], [result], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=opsets)


@pytest.fixture
def save(tmp_path):
    def write(model):
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "m.onnx"

    return write


def agrees(path, tolerance=2e-5):
    network = load_network(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    (source,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in source.shape]
    element = {"tensor(double)": "f8", "tensor(float16)": "f2"}.get(source.type, "f4")
    inputs = (np.random.default_rng(1).normal(size=[30, *shape]) * 3).astype(element)
    expected = np.array([session.run(None, {source.name: each})[0] for each in inputs])
    got = network(inputs.reshape(-1, network.widths[0]))
    assert np.abs(got.ravel() - expected.ravel()).max() <= tolerance * np.abs(expected).max()
    return network


RESIDUAL = [*DENSE, ("Relu", X), *DENSE, ("Add", X, "x"), ("Relu", X), ("MatMul", X, V)]
BRANCHED = {
    "residual block": RESIDUAL,
    "skip over one sum": [*DENSE, ("Add", X, "x")],
    "x + x": [("Add", X, X), *TAIL],
    "x - x": [*DENSE, ("Sub", X, X), ("Add", X, "x")],
    "parallel": [("Relu", X), ("Neg", "x"), ("Sub", X, "s0")],
    "two biases": [*DENSE, ("Tanh", X), *DENSE, ("Gemm", "x", W, C), ("Sub", "s4", X), *TAIL],
    "after a centre": [("Sub", X, C), *DENSE, ("Relu", X), ("Add", "s0", X), ("Add", X, B)],
    "a shift in a branch": [("Add", X, C), ("Relu", X), ("Add", X, "x"), *TAIL],
    "batch norm": [*DENSE, NORM, ("Relu", X), *DENSE, NORM, ("Add", X, "x"), NORM, ("Relu", X)],
    "scaled": [*DENSE, ("Relu", X), ("Mul", X, C), ("Div", "x", POSITIVE), ("Add", X, "s3")],
    "nested": [*RESIDUAL[:7], *DENSE, ("Add", X, "s6"), ("Add", "s2", X), ("Sub", X, "x")],
}
GOOD = {
    **BRANCHED,
    "x - c": [("Sub", X, C), ("Div", X, POSITIVE), *TAIL],
    "c - x": [("Sub", C, X), ("Mul", C, X), *TAIL],
    "scale first": [("Div", X, 255.0), ("Add", C, X), ("Neg", X), *TAIL],
    "scaled outputs": [*TAIL, ("Mul", X, 3.0), ("Sub", 2.0, X)],
    "scaled after relu": [*DENSE, ("Relu", X), ("Mul", X, C), ("Add", X, B)],
    "batch norm everywhere": [NORM, *DENSE, NORM, ("Relu", X), NORM, *TAIL],
    "batch norm by channel": [
        ("Reshape", X, ints(0, 2, 2)),
        ("BatchNormalization", X, C[:2], B[:2], C[2:], POSITIVE[:2]),
        ("Flatten", X),
        *TAIL,
    ],
    "scaler": [
        ("Scaler", X, {"domain": "ai.onnx.ml", "offset": C.tolist(), "scale": B.tolist()}),
        ("Cast", X, {"to": TensorProto.FLOAT}),
        *TAIL,
        ("Reshape", X, ints(-1, 1)),
    ],
    "keras normalization": [
        ("Sqrt", POSITIVE),
        ("Max", X, 1e-7),
        ("Reciprocal", X),
        ("Sub", "x", C[None]),
        ("Mul", X, "s2"),
        *TAIL,
        ("Identity", X),
    ],
    "computed shape": [
        ("Shape", "x"),
        ("Gather", X, np.int64(0)),
        ("Unsqueeze", X, ints(0)),
        ("Concat", X, ints(-1), {"axis": 0}),
        ("Reshape", "x", X),
        *TAIL,
    ],
    "keras shape": [
        ("Shape", "x"),
        ("Cast", X, {"to": TensorProto.INT32}),
        ("Slice", X, ints(1), ints(2**62), ints(0)),
        ("ReduceProd", X),
        ("Concat", np.int32([-1]), X, {"axis": 0}),
        ("Cast", X, {"to": TensorProto.INT64}),
        ("Reshape", "x", X),
        *TAIL,
    ],
    "constants": [
        ("Constant", {"value": numpy_helper.from_array(W)}),
        ("Transpose", X),
        ("MatMul", "x", X),
        ("Constant", {"value_floats": B.tolist()}),
        ("Add", "s2", X),
        ("CastLike", np.int64(6), "s4"),
        ("Min", "s4", X),
    ],
    "filled bias": [
        ("ConstantOfShape", ints(1), {"value": numpy_helper.from_array(B[:1])}),
        ("Expand", X, ints(4)),
        ("Gemm", "x", W, X),
    ],
    "squeeze": [("Unsqueeze", X, ints(-1, 0)), ("Squeeze", X), *TAIL],
    "dropout": [("Dropout", X, 0.5, np.False_, {"more": ["mask"]}), *TAIL],
    "gemm": [("Gemm", X, V.T, B[:2], {"alpha": 0.3, "beta": -2.0, "transB": 1})],
    "gemm of a column": [("Transpose", X), ("Gemm", X, V, {"transA": 1})],
    "gemm on the left": [("Gemm", V, X, B[:2, None], {"transA": 1, "transB": 1})],
    "matmul on the left": [("Reshape", X, ints(4, 1)), ("MatMul", W, X), ("Add", X, B[:, None])],
    "matmul by vectors": [("Reshape", X, ints(4)), ("MatMul", W, X), ("MatMul", X, B)],
    "leaky": [*DENSE, ("LeakyRelu", X), ("LeakyRelu", X, {"alpha": 0.5}), ("PRelu", X, 0.25)],
    "clip": [("Clip", X, -1.0, 2.0), *DENSE, ("Clip", X, "", 1.0), *DENSE, ("Clip", X, -0.5)],
    "min and max": [*DENSE, ("Max", 0.5, X), ("Min", X, 3.0), ("LeakyRelu", X)],
    "no layer": [("Identity", X)],
}


@pytest.mark.parametrize("name", GOOD)
def test_agrees_with_onnx_runtime(name, save):
    agrees(save(build(GOOD[name])))


def test_attributes_of_old_opsets(save):
    steps = [("Unsqueeze", X, {"axes": [1]}), ("Squeeze", X, {"axes": [1]}), *DENSE]
    steps += [("Dropout", X, {"ratio": 0.5}), ("Clip", X, {"min": 0.0, "max": 6.0})]
    assert agrees(save(build(steps, opset=9))).layers[0].parameters == (0, 6)


@pytest.mark.parametrize("element", [np.float64, np.float16])
def test_other_float_types(element, save):
    steps = [("Sub", X, 0.1), ("MatMul", X, W.astype(element) / 3), ("Relu", X)]
    agrees(save(build(steps, element=element)), tolerance=2e-3)
    stored = [("Cast", W.astype(element), {"to": TensorProto.FLOAT}), ("MatMul", "x", X)]
    agrees(save(build(stored)))


@pytest.mark.parametrize("code", [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16])
def test_weights_that_are_not_raw_bytes(code, save):
    values = W.astype(helper.tensor_dtype_to_np_dtype(code))
    model = build([("MatMul", X, values)], element=values.dtype)
    model.graph.initializer[0].CopyFrom(helper.make_tensor("c0_1", code, (4, 4), values))
    assert (load_network(save(model)).layers[0].weight == values.T).all()


def test_inputs_are_in_row_major_order(save):
    steps = [("Sub", X, C[:2, None]), ("Reshape", X, ints(1, 4)), *TAIL]
    for shape in [(2, 2), ("N", 2, 2), (1, 1, 2, 2)]:
        assert (agrees(save(build(steps, shape))).centre == C[[0, 0, 1, 1]]).all()


@pytest.mark.parametrize("rows", [3, 2000])
def test_a_batch_of_fixed_size_is_one_row(rows, save):
    steps = [("Reshape", X, ints(rows, -1)), NORM, *TAIL]
    assert agrees(save(build(steps, (rows, 2, 2)))).widths == (4, 4, 2)
    by_row = np.arange(rows, dtype="f4")[:, None]
    for step, message in [(("Reshape", X, ints(1, -1)), "mixes"), (("Add", X, by_row), "differs")]:
        path = save(build([*TAIL, step], (rows, 4)))
        if rows == 3:  # It is one input, then.
            assert load_network(path).widths[0] == 12
            continue
        with pytest.raises(InputError, match=message):
            load_network(path)


def test_weights_listed_as_inputs_and_unused_nodes(save):
    model = build([("Tanh", "x"), ("MatMul", "x", W)])
    model.graph.input.insert(0, helper.make_tensor_value_info("c1_1", TensorProto.FLOAT, (4, 4)))
    agrees(save(model))


def test_what_needs_no_folding_keeps_its_bits(save):
    steps = [("Sub", X, C), *DENSE, *DENSE, ("Relu", X), ("Min", X, 6.0)]
    network = load_network(save(build(steps)))
    assert network.centre.tobytes() == C.tobytes()
    assert [layer.activation for layer in network.layers] == ["linear", "clip"]
    for layer in network.layers:
        assert (layer.weight.tobytes(), layer.bias.tobytes()) == (W.T.tobytes(), B.tobytes())


@pytest.mark.parametrize(
    ("steps", "given", "result"),
    [
        ([("Add", X, 1e8), ("Sub", X, 1e8)], 1, 0),
        ([("Relu", X), ("Add", X, 1e8), ("Sub", X, 1e8)], 1, 0),
        ([("Relu", X), ("Add", X, 1e8), ("Gemm", X, np.float32([[1]]), -1e8)], 1, 0),
        ([("Mul", X, 1e30), ("Mul", X, 1e-30)], 1e10, np.inf),
    ],
)
def test_folding_hides_no_absorption_or_overflow(steps, given, result, save):
    assert load_network(save(build(steps, (1, 1))))([[given]]) == result


TERNARY = np.sign(W) * (np.abs(W) > 0.3)
SIGNS = {
    "sign": (0, [("Sign", X)]),
    "hard tanh first": (0, [("Clip", X, -1.0, 1.0), ("Sign", X)]),
    "shifted up": (1, [("Sign", X), ("Add", X, 0.1), ("Sign", X)]),
    "shifted down": (-1, [("Sign", X), ("Sub", X, 0.5), ("Sign", X)]),
    "where": (1, [("GreaterOrEqual", X, 0.0), ("Where", X, 1.0, -1.0)]),
    "mirrored": (-1, [("Less", 0.0, X), ("Where", X, 1.0, -1.0)]),
    "cast": (-1, [("Greater", X, 0.0), ("Cast", X, {"to": 1}), ("Mul", X, 2.0), ("Sub", X, 1.0)]),
    "zero or one": (1, [("LessOrEqual", X, B), ("Cast", X, {"to": 1})]),
}


@pytest.mark.parametrize("name", SIGNS)
def test_binary_networks(name, save):
    """The third layer has no bias, and so sums of exactly 0."""
    at_zero, sign = SIGNS[name]
    rounded = [("Sign", W.T.copy()), ("MatMul", f"s{len(sign) + 1}", X)]
    steps = [("MatMul", X, TERNARY), NORM, *sign, *rounded, NORM, *sign]
    network = agrees(save(build([*steps, ("MatMul", X, np.sign(W)), *sign, ("MatMul", X, V)])))
    assert [layer.parameters for layer in network.layers] == [(at_zero,)] * 3 + [()]
    assert all(set(layer.weight.flat) <= {-1, 0, 1} for layer in network.layers[:-1])


def test_a_last_sign_is_followed_by_a_copy(save):
    assert agrees(save(build([*DENSE, ("Sign", X)]))).widths == (4, 4, 4)


BAD = {
    "between signs, so its weights": [*DENSE, ("Sign", X), *DENSE, ("Sign", X)],
    "all layers must be signs": [*DENSE, ("Sign", X), *TAIL],
    "a Where needs one": [("Where", X, 1.0, 2.0)],
    r"\(Add\): a comparison must go": [("Less", X, 0.0), ("Add", X, 1.0)],
    r"node 'n2' \(Sin\): this type": [*DENSE, ("Sin", X)],
    r"\(custom.Relu\)": [("Relu", X, {"domain": "custom"})],
    r"\(Sign\).*chain of layers": [("Sign", X), ("Add", X, "x")],
    r"'n1' \(Neg\).*chain of layers": [("Sign", X), ("Neg", X), ("Add", X, "s0")],
    r"\(Dropout\).*training mode": [("Dropout", X, 0.5, np.True_)],
    r"\(BatchNormalization\).*training mode": [(*NORM[:-1], {"training_mode": 1})],
    r"\(BatchNormalization\): it is in training": [(*NORM[:-1], {"more": ["mean", "variance"]})],
    "variance is not above 0": [("BatchNormalization", X, C, B, C, -POSITIVE)],
    "divides by zero": [("Div", X, 0.0)],
    r"\(Gemm\): its input 3": [("Gemm", W, W, X)],
    r"\(Cast\).*round": [("Cast", X, {"to": TensorProto.FLOAT16})],
    "not one matrix": [("MatMul", X, np.stack([W, W]))],
    r"shape \(3,\) does not fit": [("Add", X, B[:3])],
    "one of all the values": [*TAIL, ("ArgMax", X)],
    "do not fit values": [("MatMul", X, V.T)],
    "2 inputs, not 3": [("Add", X, 0.0, 1.0)],
    "low < high": [("Clip", X, 2.0, 1.0)],
    "attribute 'axis'": [("Add", X, B, {"axis": 0})],
    r"\(MatMul\).*NaN": [("MatMul", X, W * np.nan)],
    "beyond float32": [("MatMul", X, W.astype(float) * 1e300)],
    r"\(Reshape\): it is malformed": [("Reshape", X, ints(3))],
    "'nowhere' is not a weight": [("Add", X, "nowhere")],
    "not computed from the input": [("Shape", X)],
    "limit of 64": [("MatMul", X, W)] * 65,
    "wider than the limit": [("MatMul", X, np.ones((4, 32769), "f4"))],
    "outside the limit": [("ConstantOfShape", ints(10**6, 10**6)), ("MatMul", "x", X)],
}


@pytest.mark.parametrize("message", BAD)
def test_refusals_name_the_node(message, save):
    with pytest.raises(InputError, match=message):
        load_network(save(build(BAD[message])), compare=False)


def test_bad_inputs_and_outputs(save):
    twice, huge = build(TAIL), build(TAIL)
    twice.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [1]))
    huge.graph.initializer[0].dims[:] = [2**40, 2**40]
    for model, message in [
        (twice, "none twice"),
        (huge, "outside the limit"),
        (build(TAIL, ("N", "M")), "fixed size"),
        (build(TAIL, None), "fixed size"),
        (build(TAIL, (2**40, 2**40)), "wider than the limit"),
        (build(TAIL, element=np.int64), "computes with integers"),
        (build(TAIL, element=np.uint8), "tensor of floats"),
    ]:
        with pytest.raises(InputError, match=message):
            load_network(save(model))


def test_external_data_must_be_beside_the_model(tmp_path):
    (tmp_path / "inner").mkdir()
    path, data = tmp_path / "inner/m.onnx", tmp_path / "inner/m.data"
    onnx.save(build(TAIL), path, save_as_external_data=True, location="m.data", size_threshold=0)
    agrees(path)
    (tmp_path / "m.data").write_bytes(data.read_bytes())
    data.write_bytes(data.read_bytes()[:-1])
    for location, message in [
        ("m.data", "does not hold"),
        ("gone", "missing"),
        ("../m.data", "in the folder"),
        (str(tmp_path / "m.data"), "in the folder"),
    ]:
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[-1].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match=message):
            load_network(path)


def test_files(tmp_path):
    content = build(TAIL).SerializeToString()
    (tmp_path / "M.ONNX.Gz").write_bytes(gzip.compress(content))
    assert load_network(str(tmp_path / "M.ONNX.Gz")).widths == (4, 4, 2)
    for name, damaged, message in [
        ("m.onnx", b"", "not an ONNX file"),
        ("m.onnx", content[:90], "cut short"),
        ("m.onnx.gz", content, "not a whole gzip"),
        ("m.onnx.gz", gzip.compress(content)[:-9], "not a whole gzip"),
        ("m.pt", content, "must end in"),
    ]:
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            load_network(tmp_path / name)
    with pytest.raises(InputError, match="cannot read"):
        load_network(tmp_path / "gone.onnx")
    with pytest.raises(InputError, match="a path or a torch"):
        load_network(content)


def test_a_gzip_bomb_is_not_unpacked(tmp_path):
    member = gzip.compress(bytes(1 << 24))
    (tmp_path / "m.onnx.gz").write_bytes(member * 16 * (networks.MAX_FILE_BYTES >> 24))
    start = time.process_time()
    with pytest.raises(InputError, match="larger than the limit"):
        load_network(tmp_path / "m.onnx.gz")
    assert time.process_time() - start < 10


def test_damage_gives_a_network_or_an_input_error(tmp_path):
    random = np.random.default_rng(2)
    for steps in GOOD.values():
        content = build(steps).SerializeToString()
        for _ in range(40):
            damaged = bytearray(content)
            damaged[random.integers(len(content))] = random.integers(256)
            (tmp_path / "m.onnx").write_bytes(damaged)
            try:
                load_network(tmp_path / "m.onnx", compare=False)
            except InputError as error:
                assert "m.onnx: " in str(error)


def test_the_comparison_catches_a_wrong_import(save, monkeypatch):
    path = save(build([*DENSE, ("LeakyRelu", X), ("MatMul", X, V)]))
    monkeypatch.setattr(operations, "rectify", lambda chain, _: chain.relu())
    with pytest.raises(InputError, match="disagrees with ONNX Runtime"):
        load_network(path)
    load_network(path, compare=False)
    monkeypatch.setattr("ouroboros.formats.onnx.runner.prepare_backend", lambda *_: b"absent.so")
    load_network(path)


def test_a_model_that_onnx_runtime_cannot_load(save):
    model = build(TAIL)
    model.ir_version = 999
    assert load_network(save(model)).widths == (4, 4, 2)


def test_no_needless_imports(save):
    code = f"""
import sys
from ouroboros.formats.networks import load_network
load_network({str(save(build(TAIL)))!r})
assert "libonnxruntime.so" in open("/proc/self/maps").read()
assert not {{"torch", "onnx", "onnxruntime"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_schema_is_a_part_of_onnx():
    nested = {"Tensor": onnx.TypeProto.Tensor, "Dimension": onnx.TensorShapeProto.Dimension}
    pool = onnx_schema.ModelProto.DESCRIPTOR.file.pool
    for name in onnx_schema.FIELDS:
        theirs = (nested.get(name) or getattr(onnx, name)).DESCRIPTOR.fields_by_name
        for ours in pool.FindMessageTypeByName(name).fields:
            field = theirs[ours.name]
            kind = field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.type
            assert (ours.number, ours.type) == (field.number, kind)


@needs_shared
def test_the_shared_imports():
    paths = sorted(SHARED.glob("cases/imports/*.onnx"))
    assert paths
    for path in paths:
        agrees(path)


@needs_shared
def test_the_shared_benchmarks_and_verdicts():
    refused = {"nan_weight": "NaN"}
    for path in [*SHARED.glob("cases/verdicts/*.onnx"), *SHARED.glob("data/vnncomp/*/onnx/*")]:
        if path.stem in refused:
            with pytest.raises(InputError, match=refused[path.stem]):
                load_network(path)
        else:
            load_network(path)
