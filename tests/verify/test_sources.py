"""A verdict on a file is true of that file, and not only of its float32 copy."""

import json
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from formats.test_import_onnx import X, build
from nets import net

from ouroboros import (
    Layer,
    Monotonicity,
    Network,
    Reachability,
    Rejected,
    SpecSet,
    load,
    load_network,
    save_network,
)
from ouroboros.cli import main
from ouroboros.graph.curve import Logistic
from ouroboros.verify import verify

TIMES = [("Sub", X, [1.7e9]), ("Gemm", X, [[1.0]], [0.0])]  # float32 has steps of 128 there.


def f32(*values):
    return [np.float32(each) for each in values]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main([*line.split(), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def save(steps, inputs=1, element=np.float32):
    Path("m.onnx").write_bytes(build(steps, ("N", inputs), element=element).SerializeToString())


def in_onnx_runtime(rows, element=np.float32):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("m.onnx", options)
    return session.run(None, {session.get_inputs()[0].name: np.asarray(rows, element)})[0]


def claim(low, high, text):
    Path("s.toml").write_text(
        f'outputs = ["y"]\ninputs = {{ x = [{low}, {high}] }}\n'
        f'spec = [{{ kind = "reachability", then = ["{text}"] }}]'
    )


def nnet(limits, span, weight, bias, comment=""):
    low, high = limits
    head = f"{comment}\n1,1,1,1,\n1,1,\n0,\n{low},\n{high},\n0,0,\n{span},{span},\n"
    Path("m.nnet").write_text(f"{head}{weight},\n{bias},\n")


def loop(network, inputs, rest):
    controller = f'network = "{network}"\nperiod = 0.1\ninputs = {inputs}\noutputs = ["u"]'
    Path("loop.toml").write_text(f"[controller]\n{controller}\n{rest}")


def test_a_float64_file(run):
    save(TIMES, element=np.float64)
    claim(1700000000, 1700000060, "y <= 1")
    assert in_onnx_runtime([[1700000060]], np.float64) == 60
    assert run("verify m.onnx s.toml")[1]["verdict"] != "proved"
    claim(1700000065, 1700000070, "y <= 100")
    assert run("verify m.onnx s.toml")[1]["verdict"] != "violated"
    claim(1700000000, 1700000060, "y <= 2000")
    assert run("verify m.onnx s.toml")[1]["verdict"] == "proved"


def test_convert_says_so_everywhere(run):
    save(TIMES, element=np.float64)
    claim(1700000000, 1700000060, "y <= 1")
    status, result = run("verify m.onnx s.toml --convert -o m.ouro --report r.html")
    assert (status, result["converted"]) == (0, True) and "float32 copy" in result["message"]
    assert "float32 copy" in Path("r.html").read_text() and "float32" in load("m.ouro").describe()
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability("y <= 1")])
    assert [verify("m.onnx", specs, convert=k).converted for k in (False, True)] == [False, True]
    loop(
        "m.onnx",
        ["x"],
        '[initial]\nx = [0, 1]\n[rates]\nx = "0"\n[[goal]]\nat = 0.1\nthen = ["x < 2"]',
    )
    status, result = run("verify-loop loop.toml --convert")
    assert (status, result["converted"]) == (0, True) and "float32 copy" in result["message"]


def test_float16_is_refused_with_the_cause(run):
    save([("Gemm", X, np.float16([[1]]), np.float16([2048]))], element=np.float16)
    claim(0.5, 0.75, "y >= 2048.25")
    assert in_onnx_runtime([[0.5]], np.float16) == 2048
    status, result = run("verify m.onnx s.toml")
    assert status == 2 and "float16" in result["message"] and "--convert" in result["message"]
    assert run("verify m.onnx s.toml --convert")[0] == 0


def test_folding_removes_no_rounding(run):
    norm = ("BatchNormalization", X, *f32([1], [0], [100], [1]), {"epsilon": 1e-12})
    save([("Gemm", X, *f32([[1]], [100])), norm])
    claim(0, 5e-6, "y <= 0.000006")
    assert in_onnx_runtime([[5e-6]]) > 7e-6
    assert run("verify m.onnx s.toml")[0] in (1, 3)


def test_folding_moves_no_threshold_past_a_sum(run):
    norm = f32([0.5614602565765381], [-2.7701690196990967], [-1.9338895082473755], [1])
    first = [("Gemm", X, *f32([[1, 1, 1]], [-100, -200, -300])), ("Sign", X)]
    second = [("MatMul", X, *f32([[1]] * 3)), ("BatchNormalization", X, *norm), ("Sign", X)]
    save([*first, *second, ("MatMul", X, *f32([[100]]))])
    claim(400, 1000, "y <= 50")
    status, result = run("verify m.onnx s.toml")
    assert status == 2 and "rounding decides the sign" in result["message"]


def random_steps(random, element):
    """Shifts that are added and taken away again, so that the source's rounding is large."""
    steps, width = [], 3

    def some(*shape, scale=1):
        return (random.normal(size=shape) * scale).astype(element)

    for outputs in (*[4] * random.integers(3), 1):
        far = some(width, scale=10 ** random.uniform(0, 4))
        steps += [("Add", X, far), ("Sub", X, far + some(width))] * random.integers(2)
        steps += [(random.choice(["Mul", "Div"]), X, some(width))] * random.integers(2)
        far = some(outputs, scale=10 ** random.uniform(0, 4))
        matrix, width = ("Gemm", X, some(width, outputs), far), outputs
        norm = ("BatchNormalization", X, some(width), some(width), far, some(width) ** 2 + 1)
        steps += [matrix, norm if random.integers(2) else ("Sub", X, far)]
        kinds = ["Relu", "LeakyRelu", "Tanh", "Sigmoid"] if element == np.float32 else ["Relu"]
        steps += [(random.choice(kinds), X)] * (width > 1)
    return steps


@pytest.mark.parametrize("element", [np.float32, np.float64])
def test_no_verdict_goes_against_onnx_runtime(run, element):
    random, seen = np.random.default_rng(0), Counter()
    for _ in range(40):
        save(random_steps(random, element), 3, element)
        point = random.normal(size=3).astype(element)
        value = Decimal(in_onnx_runtime([point], element).item())
        box = {f"x{k}": (Decimal(x), Decimal(x)) for k, x in enumerate(point.tolist())}

        def verdict(text, box=box, **options):
            return verify("m.onnx", SpecSet(box, "y", [Reachability(text)]), **options).verdict

        for op in "<>":
            assert verdict(f"y {op} {value:f}") != "proved"
            assert verdict(f"y {op}= {value:f}") != "violated"
            seen["copy"] += verdict(f"y {op} {value:f}", convert=True) == "proved"
        seen["loose"] += verdict(f"y < {value + 1:f}") == "proved"
    assert seen["loose"] >= 30 and (seen["copy"] or element == np.float64)  # The copy does differ.


@pytest.mark.parametrize("kind", ["Sigmoid", "Tanh"])
def test_the_error_that_is_allowed_for_other_runtimes(run, kind):
    points = np.float32(np.r_[np.linspace(-20, 20, 400_001), np.geomspace(1e-30, 1e30, 999)])
    save([(kind, X)])
    exact = np.tanh(points / (2.0 if kind == "Sigmoid" else 1.0), dtype=np.float64)
    exact = (exact + 1) / 2 if kind == "Sigmoid" else exact
    in_torch = getattr(torch, kind.lower())(torch.from_numpy(points)).numpy()
    for found in (in_onnx_runtime(points[:, None])[:, 0], in_torch):
        assert np.abs(found - exact).max() < Logistic.foreign_error / 2


def test_a_float64_module():
    module = torch.nn.Linear(1, 1).double()
    module.weight.data[:], module.bias.data[:] = 1, -1700000000
    specs = SpecSet({"x": (1700000065, 1700000070)}, "y", [Reachability("y <= 100")])
    assert verify(module, specs).verdict != "violated"
    assert verify(module, specs, convert=True).verdict == "violated"


@pytest.mark.parametrize(
    ("bias", "low", "high", "text"),
    [(-1.7e9, 1700000065, 1700000070, "y <= 100"), (2**24, 0.25, 0.5, "y >= 16777216.1")],
)
def test_a_witness_must_fail_in_the_doubles_of_an_nnet_file(run, bias, low, high, text):
    nnet((low, high), 1, 1, bias)
    claim(low, high, text)
    assert run("verify m.nnet s.toml")[0] == 3 and run("verify m.nnet s.toml --convert")[0] == 1


def between_signs(count, *steps):
    first = [("Gemm", X, *f32(np.ones((1, count)), np.ones(count))), ("Sign", X)]
    save([*first, *steps, ("Sign", X), ("MatMul", X, *f32([[100]]))])


def test_onnx_runtime_may_move_a_batch_norm_into_the_weights(run):
    claim(0, 1, "y <= 0")
    for steps in range(20, 70, 8):  # The exact sum is this far below 0.
        norm = f32([0.90984344], [-256 * 0.90984344 * (1 + steps * 2.0**-24)], [0], [1])
        sums = ("MatMul", X, *f32(np.ones((256, 1))))
        between_signs(256, sums, ("BatchNormalization", X, *norm, {"epsilon": 0.0}))
        assert run("verify m.onnx s.toml")[0] == 2
        assert run("verify m.onnx s.toml --convert")[0] == 0


def test_a_factor_between_signs_keeps_a_sum_of_0(run):
    between_signs(2, ("MatMul", X, *f32([[1], [-1]])), ("Div", X, 3.0))
    claim(0, 1, "-1 <= y <= 1")
    assert run("verify m.onnx s.toml")[0] == 0 and in_onnx_runtime([[0.5]]) == 0


def test_an_overflow_ahead_of_a_sign(run):
    save([("MatMul", X, *f32([[2.0**100]])), ("Sign", X), ("MatMul", X, *f32([[1]]))])
    claim(1e10, 2e10, "y <= 2")
    status, result = run("verify m.onnx s.toml")
    assert status == 3 and "overflow" in result["specs"][0]["reason"]


def rising_module(last, scale=1):
    torch.manual_seed(0)
    nn = torch.nn
    module = nn.Sequential(nn.Linear(10, 32), nn.Tanh(), nn.Linear(32, 1), last)
    for layer in module[::2]:
        layer.weight.data = 3 * layer.weight.data.abs()
    module[2].weight.data *= scale
    return module


@pytest.mark.parametrize(
    ("last", "scale", "spec", "verdict"),
    [
        (torch.nn.Sigmoid(), 1, Monotonicity("y", increasing="x0"), "proved"),
        (torch.nn.Sigmoid(), 9, Reachability("0 <= y <= 1"), "proved"),
        (torch.nn.Identity(), 1, Monotonicity("y", increasing="x0", tolerance=0), "unknown"),
        (torch.nn.Identity(), 1e5, Monotonicity("y", increasing="x0"), "unknown"),
    ],
)
def test_in_torch_rounding_counts_against_a_proof_by_signs(last, scale, spec, verdict):
    specs = SpecSet({f"x{k}": (-1, 1) for k in range(10)}, "y", [spec])
    result = verify(rising_module(last, scale), specs, timeout=60)
    assert result.verdict == verdict and result.certified == (verdict == "proved")
    assert verdict == "proved" or "rounding alone" in result.findings[0].reason
    assert verify(rising_module(last, scale), specs, convert=True).verdict == "proved"


def test_the_names_in_a_file_are_its_own(run):
    rising = Monotonicity("u", increasing="demand", tolerance=0.01)
    specs = SpecSet({"demand": (0, 1), "supply": (0, 1)}, "u", [rising])
    model = verify(net((np.eye(2), [0, 0]), ([[1, -1]], [0])), specs).model
    model.save("m.ouro")
    Path("s.toml").write_text(
        'outputs = ["u"]\ninputs = { supply = [0, 1], demand = [0, 1] }\n'
        'spec = [{ kind = "monotonicity", output = "u", increasing = ["supply"] }]'
    )
    plant = "[initial]\nsupply = [0.8, 0.9]\ndemand = [0.1, 0.2]\n"
    plant += '[rates]\nsupply = "0"\ndemand = "0"\n[[goal]]\nat = 0.1\nthen = ["u >= 0.5"]'
    for kind in ("ouro", "onnx", "nnet"):
        if kind != "ouro":
            assert main(["export", "m.ouro", "--to", kind, "-o", f"m.{kind}"]) == 0
        loop(f"m.{kind}", ["supply", "demand"], plant)
        for line in (f"verify m.{kind} s.toml", "verify-loop loop.toml"):
            status, result = run(line)
            assert status == 2 and "order: demand, supply" in result["message"]


def test_the_clamp_of_a_file(run):
    nnet((-1, 1), 2, -1, 0)  # With the clamp, x runs away.
    plant = '[rates]\nx = "0.5*x + u"\n[[goal]]\nat = 5\nthen = ["-1 <= x <= 1"]'
    loop("m.nnet", ["x"], f"[initial]\nx = [9, 10]\n{plant}")
    status, result = run("verify-loop loop.toml")
    assert status == 3 and "clamps" in result["message"]
    loop("m.nnet", ["x"], f"[initial]\nx = [0.5, 0.9]\n{plant}")
    assert run("verify-loop loop.toml")[0] == 0
    claim(2, 3, "y <= -1.5")
    status, result = run("verify m.nnet s.toml")
    assert status == 2 and "clamps" in result["message"]


def test_no_comment_decides_a_verdict(run):
    nnet((0, 1), 1, 1, 1, "// The first biases include this centre: 33554432")
    claim(0, 1, "y <= 1.1")
    assert run("verify m.nnet s.toml --arithmetic real")[0] == run("verify m.nnet s.toml")[0] == 1
    assert load_network("m.nnet")([[1]]) == 2


@pytest.mark.parametrize(
    ("slope", "status", "tolerance"), [(-0.0009, 1, 9e-7), (0.0009, 0, 9e-7), (50, 0, 0.001)]
)
def test_the_default_tolerance_follows_the_range(run, capsys, slope, status, tolerance):
    nnet((0, 1), 1, slope, 0.0009)
    Path("s.toml").write_text(
        'outputs = ["y"]\ninputs = { x = [0, 1] }\n'
        'spec = [{ kind = "monotonicity", output = "y", increasing = ["x"] }]'
    )
    found, result = run("verify m.nnet s.toml")
    assert found == status and 0.99 * tolerance < result["specs"][0]["tolerance"] <= tolerance
    main(["verify", "m.nnet", "s.toml"])
    assert "states no tolerance, so it got" in capsys.readouterr().err


def test_a_requirement_gets_the_default_tolerance_too(run):
    falling = net(([[1]], [0]), ([[-0.0009]], [0]))
    lax, unstated = (
        SpecSet({"x": (0, 1)}, "y", [Monotonicity("y", increasing="x", tolerance=each)])
        for each in (0.001, None)
    )
    file = bytes(verify(falling, lax).model)
    with pytest.raises(Rejected, match="states no tolerance"):
        load(file, require=unstated)


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
def test_an_export_says_when_the_proof_does_not_carry_over(run, capsys, activation):
    network = Network([Layer([[1]], [0], activation)])
    model = verify(network, SpecSet({"x": (-1, 1)}, "y", [Reachability("y <= 2")])).model
    model.save("m.ouro")
    assert main(["export", "m.ouro", "--to", "onnx", "-o", "m.onnx"]) == 0
    is_lost, words = activation != "relu", "the proof does not carry over"
    assert (words in capsys.readouterr().err) == is_lost
    assert (words.encode() in Path("m.onnx").read_bytes()) == is_lost
    if is_lost:
        with pytest.warns(UserWarning, match=activation):
            save_network(model, "m.onnx", "onnx")
