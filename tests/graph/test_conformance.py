"""Every listed operator, in every part that knows of it, against exact arithmetic.

The network is y = c * curve(w * x + b) - m * x, so it has a dense node of each kind: one that
follows the node before it, and one with two sources.
The bounds of signs are in test_binary_bounds.py.
"""

import math
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import mpmath
import numpy as np
import pytest
from checker.forging import HINTED_LEAF, REFRESH, claimed
from formats.test_export_c import Exported

from ouroboros import Layer, Monotonicity, Network, Reachability, Rejected, SpecSet, _runtime, load
from ouroboros.bundles.writing import BY_SIGNS
from ouroboros.graph.curves import CURVES
from ouroboros.graph.curves.exp import Exp
from ouroboros.verify import verify
from ouroboros.verify.problem import bounds_of
from ouroboros.verify.signs import holds_by_signs


def sigmoid(z):
    with localcontext(Context(60)):
        return Fraction(1 / (1 + (-Decimal(z.numerator) / z.denominator).exp()))


def precisely(function):
    def true(*arguments):
        with mpmath.workdps(110):
            value = function(*(mpmath.mpf(x.numerator) / x.denominator for x in arguments))
            return Fraction(int(mpmath.nint(value * 10**60)), 10**60)

    return true


def gelu_tanh(z):
    inner = mpmath.sqrt(2 / mpmath.pi) * (z + mpmath.mpf("0.044715") * z**3)
    return z * (1 + mpmath.tanh(inner)) / 2


# For each curve: the true function, and parameters to try.
TRUTH = {
    "linear": (lambda z: z, [()]),
    "relu": (lambda z: max(z, 0), [()]),
    "leaky-relu": (lambda z, leak: z if z > 0 else leak * z, [(0.1,), (2.0**-20,), (1,)]),
    "clip": (lambda z, low, high: min(max(z, low), high), [(-0.5, 0.75), (0.25, 6), (-2, -1)]),
    "sigmoid": (sigmoid, [()]),
    "tanh": (lambda z: 2 * sigmoid(2 * z) - 1, [()]),
    "sign": (lambda z, at_zero: (z > 0) - (z < 0) or at_zero, [(-1,), (0,), (1,)]),
    "elu": (precisely(lambda z, a: z if z > 0 else a * mpmath.expm1(z)), [(1,), (0.25,), (3,)]),
    "gelu": (precisely(lambda z: z * mpmath.ncdf(z)), [()]),
    "gelu-tanh": (precisely(gelu_tanh), [()]),
    "silu": (lambda z: z * sigmoid(z), [()]),
    "softplus": (precisely(lambda z: mpmath.log1p(mpmath.exp(z))), [()]),
    "exp": (precisely(lambda z, top: mpmath.exp(min(z, top))), [(0,), (Exp.NO_TOP,)]),
    "log": (precisely(mpmath.log), [()]),
    "power": (precisely(pow), [(-1,), (-0.5,), (0.5,), (2,), (3,), (4,)]),
}
EVERY = [(name, parameters) for name, (_, tried) in TRUTH.items() for parameters in tried]
every_curve = pytest.mark.parametrize(("name", "parameters"), EVERY, ids=str)
continuous = pytest.mark.parametrize(
    ("name", "parameters"), [each for each in EVERY if each[0] != "sign"], ids=str
)
SUMS = np.float32(
    [0, 1e-40, 1e-30, 1e-7, 0.25, 0.5, 0.75, 1, 2, 6, 90, *np.geomspace(1e-3, 40, 99)]
)
SUMS = np.unique([SUMS, -SUMS, np.nextafter(SUMS, np.float32(99))])
ROOT = Path(__file__).parents[2]


def true_value(node, z):
    return TRUTH[node.activation][0](Fraction(z), *map(Fraction, node.parameters))


def needs_positive(name, parameters):
    return name == "log" or (name == "power" and parameters[0] < 1)


class Case:
    def __init__(self, name, parameters, random, m=None):
        w, b, c = (random.normal(size=3) * [2, 1, 2]).tolist()
        m = w * c * random.uniform(-0.2, 1.2) if m is None else m
        last = Layer([[-m, c]], [0], sources=[(0, 2)])
        low = round(random.normal(), 3)
        if needs_positive(name, parameters):
            low, w, b = abs(low) + 0.125, abs(w), abs(b) + 0.1
        elif name in ("exp", "power"):  # The tests' margins are for values of a usual size.
            w, b = w / 8, b / 2
        self.network = Network([Layer([[w]], [b], name, parameters), last])
        self.side = low, round(low + 10 ** random.uniform(-2, 0.7), 3)
        self.points = np.linspace(*self.side, 41).astype(np.float32).clip(*self.side)[1:-1].tolist()
        self.outputs = list(map(self.exactly, self.points))

    def exactly(self, x):
        first, last = self.network.nodes
        w, b, minus_m, c = map(
            Fraction, [first.weight.item(), first.bias.item(), *last.weight[0].tolist()]
        )
        return c * true_value(first, w * Fraction(x) + b) + minus_m * Fraction(x)

    def specs(self, spec):
        return SpecSet({"x": self.side}, "y", [spec])

    def accepted(self, spec, *proof, **options):
        try:
            return load(claimed(self.network, self.specs(spec), *proof, **options), allow_real=True)
        except Rejected as rejection:
            assert rejection.reason == "proof"
            return None


def cases(name, parameters, count=25, **options):
    random = np.random.default_rng(0)
    return [Case(name, parameters, random, **options) for _ in range(count)]


def beyond(value, way):
    """A decimal just past an exact value."""
    return f"{math.nextafter(math.nextafter(float(value), way * math.inf), way * math.inf):.30f}"


def test_every_listed_curve_is_tried_and_has_its_files():
    assert list(CURVES) == _runtime.CURVES and set(TRUTH) == set(CURVES)
    parts = "runtime/cpp/src/check runtime/cpp/src/infer sdk/verify/native sdk/graph sdk/formats/c"
    for part in parts.split():
        stems = {path.stem.replace("_", "-") for path in (ROOT / part / "curves").glob("[a-z]*")}
        assert stems >= set(CURVES), part


@every_curve
@pytest.mark.parametrize("width", [1, 20])
def test_its_bits_on_every_kernel_and_in_exported_c(name, parameters, width, tmp_path):
    node = Layer(np.ones((width, 1)), np.zeros(width), name, parameters)
    network = Network([node, Layer(np.eye(width)[-1:], [0])])
    side = (2.0**-30 if needs_positive(name, parameters) else -100), (80 if name == "exp" else 100)
    specs = SpecSet({"x": side}, "y", [Reachability("y < 1e36")])
    sums = SUMS[(side[0] <= SUMS) & (side[1] >= SUMS)]
    result = verify(network, specs)
    assert result.certified
    file, rows = bytes(result.model), sums[:, None]
    answers = [load(file, kernel=each).predict(rows) for each in _runtime.available_kernels()]
    answers.append(Exported(result.model, tmp_path, "-O2")(rows)[1])
    assert len({each.tobytes() for each in answers}) == 1

    curve, computed = node.curve, answers[0][:, 0].tolist()
    for z, value in zip(sums.tolist(), computed, strict=True):
        true = true_value(node, z)
        error = curve.error_over(np.array(z), np.array(z)).item()
        assert abs(value - true) <= error + curve.roundings * (2**-24 * abs(true) + 2**-149)
        assert curve.limits[0] <= value <= curve.limits[1]
        assert abs(curve.exact(Fraction(z), 45) - true) <= Fraction(curve.bends is None, 10**44)
        assert abs(curve(np.array([z]))[0] - true) <= 2**-48 * (1 + abs(true))
    assert not curve.keeps_order or computed == sorted(computed)


@continuous
def test_its_ranges(name, parameters):
    for case in cases(name, parameters):
        node = case.network.nodes[0]
        case.network = Network([Layer([[1]], [0], name, parameters)])
        values = [true_value(node, x) for x in case.points]
        low, high = node.curve.image(*np.array(case.side)[:, None])
        assert low[0] - 2**-47 <= min(values) and max(values) <= high[0] + 2**-47
        for claim in (f"y < {beyond(max(values), -1)}", f"y > {beyond(min(values), 1)}"):
            assert not case.accepted(Reachability(claim), arithmetic="real")
        room = 1e-4 * max(1, high[0] / 10)
        assert case.accepted(Reachability(f"{low[0] - room:.9f} < y < {high[0] + room:.9f}"))
        steps = (
            abs(b - a) / (y - x)
            for (a, b), (x, y) in zip(pairwise(values), pairwise(case.points), strict=True)
        )
        assert max(steps) <= node.curve.steepness_over(*np.array(case.side)) * (1 + 1e-12)


@continuous
def test_its_linear_bounds(name, parameters):
    random = np.random.default_rng(1)
    for case in cases(name, parameters):
        low, high = np.array(case.side)[:, None, None]
        slopes, constants, _ = bounds_of(case.network, False, math.inf).draw_lines(
            low, high, np.array([[1.0], [-1.0]])
        )
        for way, slope, constant in zip((1, -1), slopes.ravel(), constants.ravel(), strict=True):
            for x, y in zip(case.points, case.outputs, strict=True):
                assert Fraction(slope) * Fraction(x) + Fraction(constant) <= way * y
            # The checker confirms what the search's line shows, and with any hint, nothing false.
            shown = min(slope * x + constant for x in case.side) - 1e-9
            assert case.accepted(Reachability(f"{way} * y > {shown:.12f}"), arithmetic="real")
            false = Reachability(f"{way} * y > {beyond(min(way * y for y in case.outputs), 1)}")
            for hints in ([], [-1], [-1], [0], [0, -1]):
                nodes = [REFRESH, HINTED_LEAF, len(hints), *hints]
                numbers = random.uniform(-0.3, 1.3, len(hints))
                assert not case.accepted(false, nodes, (), numbers, arithmetic="real")


@continuous
def test_its_slopes(name, parameters):
    for case in cases(name, parameters):
        steps = zip(pairwise(case.outputs), pairwise(case.points), strict=True)
        least = min((b - a) / (Fraction(y) - Fraction(x)) for (a, b), (x, y) in steps)
        low, high = np.array(case.side)[:, None, None]
        bounds = bounds_of(case.network, False, math.inf)
        searched = bounds.judge_slopes(low, high, [1], [0], [1], [1])[0].item()
        model = case.accepted(Monotonicity("y", increasing="x", tolerance=1e6), arithmetic="real")
        checked = -model.proved[0] / (case.side[1] - case.side[0])
        assert searched <= least and checked <= min(least, 0) * (1 - 1e-12)
        assert checked >= min(searched, 0) - 1e-8


@continuous
def test_a_proof_by_signs_needs_it_to_keep_order(name, parameters):
    rising = Monotonicity("y", increasing="x", tolerance=0)
    for case in cases(name, parameters, m=0):
        first, last = case.network.nodes
        expected = first.curve.keeps_order and first.weight.item() * last.weight[0, 1] > 0
        specs = case.specs(rising)
        assert holds_by_signs(case.network, specs, specs.specs[0]) == expected
        assert bool(case.accepted(rising, [], method=BY_SIGNS)) == expected


@continuous
def test_its_rounding_term(name, parameters):
    """On a box of one point, a bound is as wide as the rounding term, and holds both runs."""
    for case in cases(name, parameters):
        x = case.points[7]
        case.side = Decimal(x), Decimal(x)
        true, computed = case.exactly(x), Fraction(case.network([[x]]).item())
        for way, extreme in ((1, max(true, computed)), (-1, min(true, computed))):
            assert not case.accepted(Reachability(f"{way} * y < {beyond(way * extreme, -1)}"))
            near = Reachability(f"{way} * y < {float(way * extreme) + 5e-5:.12f}")
            assert verify(case.network, case.specs(near), threads=1).certified
        first, last = case.network.nodes
        moved = first.rounding(np.abs([x]), True)
        sums = [first.sums(np.array([x])) + way * moved for way in (-1, 1)]
        off = moved * first.curve.steepness_over(*sums) + first.curve.error_over(*sums)
        sizes = np.r_[abs(x), np.abs(first.curve(first.sums(np.array([x])))) + off]
        assert (
            abs(true - computed)
            <= (last.rounding(sizes, True) + abs(last.weight[0, 1]) * off).item()
        )
