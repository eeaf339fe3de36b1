"""ONNX graphs and torch modules that are more than a chain, against what runs them."""

import csv
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from formats.test_import_onnx import SHARED, X, build, ints, needs_shared
from onnx import TensorProto, helper

from ouroboros import (
    InputError,
    Monotonicity,
    Range,
    Reachability,
    SpecSet,
    load,
    load_network,
    load_spec,
    save_network,
)
from ouroboros.verify import verify

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


ROW, LINE, IMAGE = ("N", 4), ("N", 2, 7), ("N", 2, 5, 4)
FIRST = ("Gemm", X, weights(4, 4), weights(4))
ABOVE_0 = [FIRST, ("Softplus", X), ("Add", X, 0.1)]
GELU = [FIRST, ("Div", X, 2**0.5), ("Erf", X), ("Add", X, 1.0), ("Mul", "s0", X), ("Mul", X, 0.5)]
CASES = {
    **{
        kind: [FIRST, (kind, X)]
        for kind in [
            "Elu",
            "Selu",
            "Celu",
            "Softplus",
            "Softsign",
            "HardSigmoid",
            "HardSwish",
            "Mish",
            "Gelu",
            "Abs",
            "Exp",
            "Softmax",
            "LogSoftmax",
        ]
    },
    **{kind: [*ABOVE_0, (kind, X)] for kind in ("Log", "Sqrt", "Reciprocal", "LpNormalization")},
    **{
        f"Reduce{how}": [FIRST, (f"Reduce{how}", X, ints(1))]
        for how in ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]
    },
    **{
        f"two {kind}": [*ABOVE_0, (kind, "x", X)]
        for kind in ("Mul", "Div", "Max", "Min", "Sum", "Mean")
    },
    **{f"power {p}": [*ABOVE_0, ("Pow", X, p)] for p in (2.0, 3.0, -2.0, 1.5)},
    "gelu": GELU,
    "gelu by tanh": [FIRST, ("Gelu", X, {"approximate": "tanh"})],
    "gelu by Pow": [
        FIRST,
        ("Pow", X, 3.0),
        ("Mul", X, 0.044715),
        ("Add", "s0", X),
        ("Mul", X, 0.7978845608),
        ("Tanh", X),
        ("Add", X, 1.0),
        ("Mul", "s0", 0.5),
        ("Mul", "s6", X),
    ],
    "silu": [FIRST, ("Sigmoid", X), ("Mul", "s0", X)],
    "a gate": [FIRST, ("Sigmoid", X), ("Mul", "x", X)],
    "slopes": [FIRST, ("PRelu", X, np.float32([0.1, -0.5, 2, 0]))],
    "clips": [
        FIRST,
        ("Max", X, np.float32([0, -1, 0, -1e9])),
        ("Min", X, np.float32([1, 2, 3, 1])),
    ],
    "over": [*ABOVE_0, ("Div", 3.0, X)],
    "layer norm": [FIRST, ("LayerNormalization", X, weights(4), weights(4))],
    "far layer norm": [FIRST, ("Add", X, 100.0), ("LayerNormalization", X, weights(4))],
    "masked softmax": [FIRST, ("Add", X, np.float32([0, -1e4, 0, -1e4])), ("Softmax", X)],
    "picks": [
        ("Gather", X, ints(3, 0, 0, -2), {"axis": 1}),
        FIRST,
        ("Slice", X, ints(-1), ints(-9), ints(1), ints(-2)),
    ],
    "split": [
        FIRST,
        ("Split", X, ints(1, 3), {"axis": 1, "more": ["b"]}),
        ("Mul", "s1", "b"),
        ("Concat", X, weights(1, 2), "x", {"axis": 1}),
    ],
    "pads": [
        FIRST,
        ("Pad", X, ints(0, 1, 0, 2)),
        ("Pad", X, ints(0, 1, 0, 0), 0.5),
        ("Pad", X, ints(0, 2, 0, 1), {"mode": "reflect"}),
    ],
    "where": [
        FIRST,
        ("Where", np.array([True, False, False, True]), X, "x"),
        ("Tile", X, ints(1, 2)),
    ],
    "sorted": [FIRST, ("TopK", X, ints(3), {"more": ["i"]})],
    "attention": [
        ("Reshape", X, ints(1, 2, 2)),
        ("Transpose", X, {"perm": [0, 2, 1]}),
        ("MatMul", "s0", X),
        ("Softmax", X),
        ("MatMul", X, "s0"),
    ],
    "rows": [
        ("MatMul", X, weights(7, 9)),
        ("Relu", X),
        ("MatMul", weights(3, 2), X),
        ("ReduceMean", X, ints(1)),
        LINE,
    ],
    "computed weights": [
        ("Exp", weights(4)),
        ("ReduceSum", X),
        ("Div", weights(4, 2), X),
        ("MatMul", "x", X),
    ],
    "conv1d": [
        ("Conv", X, weights(9, 2, 3), weights(9), {"pads": [2, 1], "strides": [2]}),
        ("Relu", X),
        LINE,
    ],
    "conv2d": [
        ("Conv", X, weights(4, 1, 2, 3), {"group": 2, "dilations": [2, 1], "pads": [1, 0, 0, 1]}),
        ("BatchNormalization", X, *np.abs(weights(4, 4))),
        IMAGE,
    ],
    "same": [("Conv", X, weights(2, 2, 2, 2), {"auto_pad": "SAME_LOWER"}), ("Add", X, "x"), IMAGE],
    "max pool": [
        (
            "MaxPool",
            X,
            {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 0, 0], "ceil_mode": 1},
        ),
        IMAGE,
    ],
    "average pool": [
        ("AveragePool", X, {"kernel_shape": [3], "strides": [2], "pads": [1, 0], "ceil_mode": 1}),
        LINE,
    ],
    "with padding": [
        ("AveragePool", X, {"kernel_shape": [3], "pads": [1, 2], "count_include_pad": 1}),
        LINE,
    ],
    "global": [("GlobalMaxPool", X), ("GlobalAveragePool", "x"), ("Sub", "s0", X), IMAGE],
    "instance norm": [("InstanceNormalization", X, weights(2), weights(2)), LINE],
}


def built(name):
    *steps, shape = CASES[name] if CASES[name][-1][0] == "N" else [*CASES[name], ROW]
    return build(steps, shape, opset=20), shape[1:]


def saved(name, folder):
    model, shape = built(name)
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx", shape


def run(path, rows, shape=(-1,)):
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    return np.array([session.run(None, {name: row.reshape(1, *shape)})[0].ravel() for row in rows])


def specs_for(box, outputs, *claims):
    inputs = {f"x{k}": Range(*side) for k, side in enumerate(box.tolist())}
    return SpecSet(inputs, [f"y{k}" for k in range(outputs)], [Reachability(list(claims))])


def confirm_bounds(model, rows, expected):
    """Around the first row: a loose claim is proved. On that row alone, nothing false of the
    source is."""
    width, last = expected.shape[1], expected.shape[1] - 1
    box, room = rows[0].astype(float)[:, None] + [-1e-3, 1e-3], 0.1 * (1 + abs(expected[0, -1]))
    loose = f"{expected[0, -1] - room:.6f} < y{last} < {expected[0, -1] + room:.6f}"
    result = verify(model, specs_for(box, width, loose), threads=1)
    assert result.certified, result.findings[0].reason
    for row, outputs in zip(rows[:2].astype(float), expected.tolist(), strict=False):
        for op in "<>":
            point = specs_for(np.c_[row, row], width, f"y{last} {op} {outputs[-1]:.60f}")
            assert verify(model, point, threads=1, timeout=2).verdict != "proved"
    return result.model


@pytest.mark.parametrize("name", CASES)
def test_onnx_nodes(name, tmp_path):
    path, shape = saved(name, tmp_path)
    rows = weights(20, np.prod(shape))
    network, expected = load_network(path), run(path, rows, shape)
    close = pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert network(rows) == close
    confirm_bounds(path, rows, expected)
    save_network(network, tmp_path / "again.onnx", "onnx")
    assert run(tmp_path / "again.onnx", rows) == close
    assert load_network(tmp_path / "again.onnx")(rows) == close


@pytest.mark.parametrize(
    ("name", "curve"), [("gelu", "gelu"), ("gelu by Pow", "gelu-tanh"), ("silu", "silu")]
)
def test_a_curve_that_is_spelled_out_is_one_curve(name, curve, tmp_path):
    assert load_network(saved(name, tmp_path)[0]).nodes[0].activation == curve


@pytest.mark.parametrize(
    "kind",
    [
        "Elu",
        "Softplus",
        "Exp",
        "Log",
        "Sqrt",
        "Gelu",
        "gelu",
        "gelu by tanh",
        "gelu by Pow",
        "silu",
    ],
)
def test_onnx_runtime_keeps_within_the_error_that_is_assumed(kind, tmp_path):
    """Each is tried alone, after a step that changes nothing."""
    steps = [("Identity", X), *(CASES[kind][1:] if kind not in ("Log", "Sqrt") else [(kind, X)])]
    onnx.save(build(steps, ("N", 1), opset=20), path := tmp_path / "m.onnx")
    z = np.geomspace(1e-6, 1e7, 40_000)
    z = np.float32(
        z if kind in ("Log", "Sqrt") else np.r_[z[z < (80 if kind == "Exp" else 1e7)], -z]
    )[:, None]
    curve, at = load_network(path).nodes[0].curve, z.astype(float)
    found = onnxruntime.InferenceSession(path).run(None, {"x": z})[0]
    assert (np.abs(found - curve(at)) <= curve.error_over(at, at) / 2).all()
    assert found.min() >= curve.limits[0]


@pytest.mark.parametrize("name", ["two Mul", "picks", "split", "conv2d", "max pool", "clips"])
def test_the_onnx_runtime_back_end_takes_graphs(name, tmp_path):
    path, shape = saved(name, tmp_path)
    if name == "two Mul":
        onnx.save(build([FIRST, ("Relu", X), ("Mul", "x", X)]), path)
    rows = weights(30, np.prod(shape)).clip(-2, 2)
    expected, box = run(path, rows, shape), np.tile([-2, 2], (rows.shape[1], 1))
    model = verify(path, specs_for(box, expected.shape[1], "y0 < 1e6")).model
    assert load(bytes(model), backend="onnxruntime-cpu").predict(rows) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([FIRST, ("Celu", X, {"alpha": -1.0})], "alpha must be above 0"),
        ([FIRST, ("ReduceProd", X)], "two at a time"),
        ([FIRST, ("Erf", X)], r"n1.*\(Erf\).*only in a GELU"),
        ([*GELU[:1], ("Div", X, 1.5), *GELU[2:]], "only in a GELU"),
        ([FIRST, ("Pow", 2.0, X)], "input 2 must be a constant"),
        ([FIRST, ("Sin", X)], r"n1.*\(Sin\).*not supported"),
        (
            [("ArgMax", X, {"axis": 1}), ("Gather", "x", X, {"axis": 1})],
            "computed from the indices",
        ),
        (
            [("ArgMax", X, {"axis": 1}), ("Gather", weights(4), X), ("Add", X, 1.0)],
            "computed from the indices",
        ),
        ([("Exp", weights(4)), ("PRelu", "x", X)], "each runtime rounds"),
        ([("Expand", X, ints(1, 9000, 4))], "limit of 32768"),
        ([("TopK", X, ints(2**31), {"more": ["i"]})], "k must be from 1 to 4"),
    ],
)
def test_what_is_refused(steps, message, tmp_path):
    onnx.save(build(steps), tmp_path / "m.onnx")
    with pytest.raises(InputError, match=message):
        load_network(tmp_path / "m.onnx")


@pytest.mark.parametrize("last", [[], [("Sign", X)]])
def test_too_many_outputs_are_refused_before_they_fill_memory(last, tmp_path):
    wide = ("Conv", X, weights(9, 2, 3), {"pads": [2, 1000]})
    onnx.save(build([wide, ("Sigmoid", X), *last], LINE), tmp_path / "m.onnx")
    inputs, outputs = {f"x{k}": (0, 1) for k in range(14)}, [f"y{k}" for k in range(9063)]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 4096"):
            verify(tmp_path / "m.onnx", SpecSet(inputs, outputs, [Reachability("y0 < 2")]))
        assert tracemalloc.get_traced_memory()[1] < 600e6  # Reading a file reserves 537 MB.
    finally:
        tracemalloc.stop()


def test_a_divisor_that_may_be_zero_is_named(tmp_path):
    onnx.save(
        build([("Mul", X, X), ("Sub", X, 0.3), ("Div", "x", X)], ("N", 1)), tmp_path / "m.onnx"
    )
    claim = [Reachability("y < 100", when={"x": (1, 2)})]
    (found,) = verify(tmp_path / "m.onnx", SpecSet({"x": (0, 2)}, "y", claim)).findings
    assert (
        found.verdict == "unknown"
        and "divisor may be 0 inside the domain, at node 'n2' (Div)" in found.reason
    )
    assert verify(tmp_path / "m.onnx", SpecSet({"x": (0.6, 2)}, "y", claim)).certified


def test_specs_through_a_softmax_and_a_label(tmp_path):
    scores = [("Gemm", X, np.float32([[200, 0, -1], [0, 0, 1]])), ("Softmax", X)]
    onnx.save(build(scores, ("N", 2)), soft := tmp_path / "soft.onnx")
    onnx.save(
        build([*scores, ("ArgMax", X, {"axis": 1})], ("N", 2)), label := tmp_path / "label.onnx"
    )
    specs = [
        Reachability(["0 <= p <= 1", "0 <= r <= 1"]),
        Reachability(class_in="p", when={"a": (0.01, 1)}),
        Reachability("r > 0.7", when={"a": (-1, -0.1), "b": (0.8, 1)}),
        Monotonicity("r", increasing="b", tolerance=0.02, when={"a": (-1, -0.9)}),
    ]
    for path in (soft, label):
        assert verify(path, SpecSet({"a": (-1, 1), "b": (0, 1)}, ["p", "q", "r"], specs)).certified
        wrong = [Reachability(class_in="p", when={"a": (0.004, 1)})]
        assert (
            verify(path, SpecSet({"a": (-1, 1), "b": (0, 1)}, ["p", "q", "r"], wrong)).verdict
            == "violated"
        )


def test_a_classifier_gives_its_probabilities_alone(tmp_path):
    about = {
        "domain": "ai.onnx.ml",
        "more": ["scores"],
        "classlabels_ints": [3, 5, 7],
        "post_transform": "SOFTMAX",
    }
    steps = [
        ("LinearClassifier", X, {**about, "coefficients": [1.0, 0, -1], "intercepts": [0.0, 1, 0]})
    ]
    model = build(
        [*steps, ("Normalizer", "scores", {"domain": "ai.onnx.ml", "norm": "L1"})], ("N", 1)
    )
    model.graph.output.insert(0, helper.make_tensor_value_info("s0", TensorProto.INT64, None))
    onnx.save(model, tmp_path / "m.onnx")
    chances = np.exp([2, 1, -2]) / np.exp([2, 1, -2]).sum()
    assert load_network(tmp_path / "m.onnx")([[2]])[0] == pytest.approx(chances, rel=1e-5)


def test_several_inputs_and_outputs(tmp_path):
    declare = helper.make_tensor_value_info
    nodes = [
        helper.make_node("Cast", ["n"], ["f"], to=1),
        helper.make_node("Mul", ["f", "x"], ["y"]),
        helper.make_node("Sin", ["x"], ["z"]),
    ]
    inputs = [declare("n", TensorProto.INT64, [None, 1]), declare("x", 1, [None, 1])]
    graph = helper.make_graph(nodes, "g", inputs, [declare(name, 1, None) for name in "yfz"])
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]),
        path := tmp_path / "m.onnx",
    )
    box, claim = {"n": Range(0, 5, integer=True), "x": Range(0, 2)}, [Reachability("y < 10.1")]
    assert verify(path, SpecSet(box, ["y", "f"], claim)).model.predict([[3, 0.5]]).tolist() == [
        [1.5, 3]
    ]
    assert verify(path, SpecSet(box, "y", [Reachability("y < 9")])).verdict == "violated"
    for inputs, outputs, message in [
        (box | {"n": Range(0, 5)}, "y", "integer = true"),
        (dict(reversed(box.items())), "y", "order"),
        (box, list("yfz"), "Sin"),
    ]:
        with pytest.raises(InputError, match=message):
            verify(path, SpecSet(inputs, outputs, claim))


def test_a_wide_matrix_counts_by_its_weights_that_are_not_zero(tmp_path):
    wide, back = np.zeros((4, 5000), np.float32), np.zeros((5000, 2), np.float32)
    wide[np.arange(5000) % 4, np.arange(5000)], back[[0, 4999], [0, 1]] = 2, 3
    onnx.save(build([("MatMul", X, wide), ("Relu", X), ("MatMul", X, back)]), tmp_path / "m.onnx")
    network = load_network(tmp_path / "m.onnx")
    assert network([[1, 2, 3, 4]]).tolist() == [[6, 24]]
    assert sum(node.weight.size for node in network.nodes) == 5002


def test_functions_are_inlined_and_only_they_need_the_onnx_package(tmp_path):
    def with_function(body):
        model = build([("twice", X, {"domain": "own"})])
        model.opset_import.append(helper.make_opsetid("own", 1))
        model.functions.append(
            helper.make_function("own", "twice", ["a"], ["b"], [body], model.opset_import)
        )
        onnx.save(model, tmp_path / "f.onnx")
        return tmp_path / "f.onnx"

    assert load_network(with_function(helper.make_node("Add", ["a", "a"], ["b"])))(
        [[1, 2, 3, 4]]
    ).tolist() == [[2, 4, 6, 8]]
    with pytest.raises(InputError, match="call each other"):
        load_network(with_function(helper.make_node("twice", ["a"], ["b"], domain="own")))
    plain = str(saved("gelu", tmp_path)[0])
    script = f"import sys, ouroboros as o; o.load_network({plain!r}); exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


EXPORTS = """act_clip_per_output act_elu act_gelu act_layernorm act_prelu_per_unit act_silu
act_softplus branch_residual branch_slice groupsort keras_softmax matlab_conv matlab_gemm_rank4
nnet_extra_means nnet_extra_size nnet_no_output_mean onnx_functions sb3_dqn sb3_ppo sb3_sac
sk_classifier2 sk_classifier3 sk_dataframe sk_imputer sk_logistic two_heads"""


@needs_shared
@pytest.mark.parametrize("name", EXPORTS.split())
def test_what_real_exporters_wrote(name):
    folder = SHARED / "cases/exports"
    with (folder / "expected.csv").open() as file:
        (row,) = (each for each in csv.DictReader(file) if each["spec"] == f"{name}.vnnlib")
    result = verify(folder / row["model"], load_spec(folder / row["spec"]))
    assert (result.verdict, result.certified) == (row["expected"], True)
