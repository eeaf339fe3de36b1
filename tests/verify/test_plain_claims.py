"""Claims that are met with equality: those that hold are proved, and no others are."""

from decimal import Decimal
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
import torch
from checker.forging import claimed, integer_network, random_integer_network
from nets import exactly, identity, net
from onnx import TensorProto, helper, numpy_helper

from ouroboros import Layer, Network, Range, Reachability, Rejected, SpecSet, load, save_network
from ouroboros.verify import verify

RANDOM = np.random.default_rng(0)
HIDDEN = RANDOM.normal(size=(12, 3)), RANDOM.normal(size=12)
ROW = RANDOM.normal(size=12)
CUBE = dict.fromkeys("abc", (-1, 1))
UNIT = {"x": (0, 1)}

SUM_OF_RELUS = net(HIDDEN, ([np.abs(ROW)], [0]))
EQUAL = net(HIDDEN, ([ROW, ROW], [0.3, 0.3]))
ANY = net(HIDDEN, ([ROW], [0.3]))
TRUE = {
    "a sum of ReLUs": (SUM_OF_RELUS, CUBE, "y >= 0"),
    "one less a sum of ReLUs": (net(HIDDEN, ([-np.abs(ROW)], [1])), CUBE, "y <= 1"),
    "a constant 0": (net(HIDDEN, ([0 * ROW], [0])), CUBE, ["y >= 0", "y <= 0"]),
    "a dead neuron": (net(([[1]], [-2]), ([[-3]], [0.5])), UNIT, ["y >= 0.5", "y <= 0.5"]),
    "a copy": (net(([[1]], [0])), UNIT, ["y >= 0", "y <= 1"]),
    "a copy through a ReLU": (identity(), UNIT, ["y >= 0", "y <= 1"]),
    "a copy with a centre": (net(([[1]], [0.5]), centre=[0.5]), UNIT, ["y >= 0", "y <= 1"]),
    "a line": (net(([[2, -3, 0.5]], [1])), CUBE, ["y >= -4.5", "y <= 6.5"]),
    "a size": (net(([[1], [-1]], [0, 0]), ([[1, 1]], [0])), {"x": (-0.3, 1)}, "y <= 1"),
    "either side": (ANY, CUBE, "y <= 0.5 or y >= 0.5"),
    "either side of a tenth": (ANY, CUBE, "y < 0.1 or y >= 0.1"),
    "equal outputs": (net(HIDDEN, ([np.eye(12)[0] * 0.3] * 2, [0, 0])), CUBE, ["y >= z", "y <= z"]),
}


def specs_of(network, domain, then):
    return SpecSet(domain, list("yz")[: network.widths[-1]], [Reachability(then)])


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize("case", TRUE)
def test_a_plain_claim_is_proved_of_a_network_and_of_its_file(case, arithmetic, tmp_path):
    network, specs = TRUE[case][0], specs_of(*TRUE[case])
    save_network(network, tmp_path / "model.onnx", "onnx")
    for model, engine in [
        (network, "auto"),
        (network, "neurons"),
        (tmp_path / "model.onnx", "auto"),
    ]:
        result = verify(model, specs, arithmetic=arithmetic, engine=engine, timeout=10)
        assert result.verdict == "proved" and result.certified, result.findings


def test_terms_that_cancel_are_exact_over_the_reals():
    held = net(([[1], [1]], [0, -1]), ([[1, -1]], [0]))
    specs = specs_of(held, {"x": (0, 4)}, ["y <= 1", "y >= 0"])
    assert verify(held, specs, arithmetic="real", timeout=10).verdict == "proved"


def test_an_integer_network_meets_its_exact_bounds():
    domain = {"x": Range(0, 10, integer=True)}
    network = integer_network(domain, [([[3]], [1], 1), ([[5]], [2], 2)])
    assert network(np.array([[0.0], [10.0]])).ravel().tolist() == [0, 19]
    assert verify(network, specs_of(network, domain, ["y >= 0", "y <= 19"])).verdict == "proved"


@pytest.mark.parametrize(
    ("network", "domain", "then"),
    [
        (SUM_OF_RELUS, CUBE, "y > 99"),
        (identity(), UNIT, "y < 1"),
        (identity(), UNIT, "y > 0"),
        (identity(), UNIT, "y < 0.5 or y > 0.5"),
        (identity(), UNIT, "y <= 0.25 or y >= 0.2500001"),
        (identity(), {"x": (0, 0.1)}, "y <= 0.1"),
        (EQUAL, CUBE, "y > z"),
        (net(HIDDEN, ([ROW, ROW], [0.3, 0.3000001])), CUBE, "y >= z"),
    ],
)
def test_a_claim_that_just_fails_is_rejected(network, domain, then):
    specs = specs_of(network, domain, then)
    assert verify(network, specs, timeout=1).verdict != "proved"
    with pytest.raises(Rejected, match="do not prove"):
        load(claimed(network, specs, hints=[1, 1] * (" or " in then)))


def test_equal_sums_of_many_terms_need_the_same_order_of_summation(tmp_path):
    specs, path = specs_of(EQUAL, CUBE, "y >= z"), tmp_path / "model.onnx"
    model = verify(EQUAL, specs).model
    with pytest.raises(Rejected, match="do not prove"):
        load(bytes(model), backend="onnxruntime-cpu")
    with pytest.warns(UserWarning, match="same weights"):
        save_network(model, path, "onnx")
    result = verify(path, specs, timeout=0.5)
    assert result.verdict == "unknown"
    assert not is_accepted(result.network, CUBE, "y >= z", "float32")
    assert verify(path, specs, convert=True).verdict == "proved"
    assert verify(path, specs, arithmetic="real").verdict == "proved"


def test_a_runtime_may_move_a_factor_across_a_matrix(tmp_path):
    constants = {"shape": [2, 2], "factor": np.float32(1.22), "w": np.float32([[0.89], [0]])}
    steps = [("Reshape", "x", "shape", "r"), ("Mul", "r", "factor", "m"), ("MatMul", "m", "w", "y")]
    graph = helper.make_graph(
        [helper.make_node(op, [a, b], [out]) for op, a, b, out in steps],
        "scaled",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 1])],
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (path := tmp_path / "model.onnx").write_bytes(made.SerializeToString())
    bound = 104.2368011474609375
    assert np.float32(1.22) * (np.float32(0.89) * np.float32(96)) > bound
    claim = Reachability(f"y <= {spelled(bound)}")
    specs = SpecSet(dict.fromkeys("abcd", (0, 96)), ["y", "z"], [claim])
    assert verify(path, specs, convert=True).verdict == "proved"
    assert verify(path, specs, timeout=0.5).verdict != "proved"


def test_a_float64_source_does_not_round_its_input():
    module = torch.nn.Linear(1, 1, dtype=torch.float64)
    with torch.no_grad():
        module.weight[0], module.bias[0] = 1, 0
    specs = SpecSet({"x": (0, 0.7)}, "y", [Reachability("y <= 0.69999999")])
    assert verify(module, specs, convert=True).verdict == "proved"
    assert verify(module, specs, timeout=1).verdict != "proved"


def in_every_order(weights, bias, values):
    """The float32 sums of one chain, with products rounded or fused."""
    terms = [Fraction(bias), *(Fraction(w) * h for w, h in zip(weights, values, strict=True))]

    def rounded(number):
        return Fraction(float(np.float32(number.numerator / number.denominator)))

    for order, fused in product(permutations(terms), [False, True]):
        total = Fraction(0)
        for term in order:
            total = rounded(total + (term if fused else rounded(term)))
        yield total


def is_accepted(network, domain, then, arithmetic):
    try:
        load(
            claimed(network, specs_of(network, domain, then), arithmetic=arithmetic),
            allow_real=True,
        )
    except Rejected:
        return False
    return True


def spelled(number):
    return f"{Decimal(float(number)):f}"


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
def test_an_accepted_end_holds_in_every_order(arithmetic):
    random, accepted = np.random.default_rng(1), 0
    numbers = [0, 0, 1, -1, 0.5, 3, -3, 0.1, 2.0**23, 2.0**24, -(2.0**24), 2.0**24 - 1, 2.0**-20]
    domain = {name: Range(0, 1, integer=True) for name in "ab"}
    for _ in range(150):
        first, last = random.choice(numbers, (2, 3)), random.choice(numbers, (1, 3))
        network = net((first[:, :2], first[:, 2]), (last[:, :2], last[:, 2]))
        points = list(product([0, 1], repeat=2))
        true = reached = [exactly(network, point)[0] for point in points]
        if arithmetic == "float32":
            rows = [zip(n.weight.tolist(), n.bias.tolist(), strict=True) for n in network.layers]
            hidden, (top,), reached = list(rows[0]), rows[1], []
            for point in points:
                each = [{max(z, 0) for z in in_every_order(*row, point)} for row in hidden]
                reached += [y for values in product(*each) for y in in_every_order(*top, values)]
        for end, op in [(min(true), ">="), (max(true), "<="), (min(true), ">"), (max(true), "<")]:
            if is_accepted(network, domain, f"y {op} {spelled(end)}", arithmetic):
                accepted, bound = accepted + 1, Fraction(float(end))
                assert min(reached) >= bound if op[0] == ">" else max(reached) <= bound
                assert len(op) == 2 or bound not in reached
    assert accepted > 60


def test_an_accepted_end_of_an_integer_network_is_its_true_one():
    random, accepted = np.random.default_rng(2), 0
    domain = {"x": Range(-5, 5, integer=True)}
    for _ in range(100):
        network = random_integer_network(random, domain, [1], output_bits=int(random.integers(3)))
        outputs = network(np.arange(-5.0, 6)[:, None])
        low, high = spelled(outputs.min()), spelled(outputs.max())
        accepted += is_accepted(network, domain, [f"y >= {low}", f"y <= {high}"], "int")
        assert not is_accepted(network, domain, f"y > {low}", "int")
        assert not is_accepted(network, domain, f"y < {high}", "int")
    assert accepted == 100


def test_a_stated_deviation_takes_the_sign_away():
    last = Layer([np.abs(ROW)], [0], deviation=np.array([[0, 1e-9]]))
    network = Network([SUM_OF_RELUS.layers[0], last])
    assert not is_accepted(network, dict.fromkeys("abc", (-9, 9)), "y >= 0", "real")
