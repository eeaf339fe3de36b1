"""The engines for binary networks, against enumeration and a dense SDP."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from binary_nets import after, binary_net, dense_sdp, reachable

from ouroboros import Ball, InputError, Layer, Monotonicity, Network, Range, Reachability, SpecSet
from ouroboros.verify import verify
from ouroboros.verify.binary import low_rank
from ouroboros.verify.binary.dual import Form
from ouroboros.verify.binary.linear import Program
from ouroboros.verify.binary.region import Reducer, Sphere
from ouroboros.verify.outcome import Budget

SHAPES = [(3, 5, 2), (3, 5, 11, 2), (4, 5, 6, 6, 2), (2, 4, 4, 5, 4, 2)]


def specs_for(network, *specs, side=(-1, 1)):
    inputs = {f"x{k}": side for k in range(network.widths[0])}
    return SpecSet(inputs, [f"y{k}" for k in range(network.widths[-1])], specs)


def settled(bounds):
    return next((bound.least for bound, ceiling in bounds if ceiling - bound.least < 0.01), np.nan)


def bounds_on(seed):
    """Odd seeds have a sphere, and every third has a clause of two claims."""
    network, ball = binary_net(np.random.default_rng(seed), SHAPES[seed // 2 % 4]), seed % 2 * 0.9
    ends = np.full(network.widths[0], 0.7)
    region = Reducer(network, True).of(-ends, ends, Sphere(0 * ends, ball) if ball else None)
    claims = np.array([[1.0, -1], [-1, 0.5]])[: 1 + (seed % 3 == 0)]
    margins = region.margins(claims, np.zeros(len(claims)))
    found = {
        name: settled(low_rank.bounds(region, margins, name, Budget()))
        for name in ("lp", "sdp-plain", "sdp")
    }
    found["true"] = (reachable(network, 0.7, ball) @ claims.T).max(axis=1).min()
    found["highs"] = (
        Form(region, margins, Program(region).multipliers(margins, np.inf)).bound().least
    )
    found["dense"], found["dense-plain"] = (dense_sdp(region, margins, k) for k in (True, False))
    return found


@pytest.fixture(scope="module")
def found():
    each = [bounds_on(seed) for seed in range(8)]
    return {name: np.array([one[name] for one in each]) for name in each[0]}


def test_no_bound_passes_the_optimum(found):
    for name in ("highs", "lp", "sdp-plain", "sdp"):
        assert (found[name] <= found["true"]).all(), name


def test_the_tightened_sdp_is_the_best_and_sometimes_by_far(found):
    for name in ("highs", "lp", "sdp-plain"):
        gain = found["sdp"] - found[name]
        assert gain.min() > -0.01 and gain.max() > 0.1, name


def test_sparse_and_dense_forms_agree(found):
    assert found["sdp"] == pytest.approx(found["dense"], abs=0.01)
    assert found["sdp-plain"] == pytest.approx(found["dense-plain"], abs=0.01)
    assert found["lp"][::2] == pytest.approx(found["highs"][::2], abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_the_milp_finds_the_optimum(seed):
    network, l2 = binary_net(np.random.default_rng(seed), SHAPES[seed // 2]), seed % 2
    least = reachable(network, 0.7, 0.9 * l2)[:, 0].min()
    ball = Ball([0] * network.widths[0], 0.9, "l2" if l2 else "linf")

    def above(bound, engine):
        spec = Reachability(f"y0 > {bound:.6f}", ball=ball)
        return verify(network, specs_for(network, spec, side=(-0.7, 0.7)), engine=engine)

    for engine in ("milp", "auto")[: 1 + (seed < 2)]:
        assert above(least - 0.01, engine).verdict == "proved"
        (point,) = above(least + 0.01, engine).counterexample.inputs
        assert network([point])[0, 0] < least + 0.01
        assert not l2 or sum(Fraction(x) ** 2 for x in point) <= Fraction("0.81")


@pytest.mark.parametrize(("seed", "at_zero"), [(0, -1), (0, 0), (1, 0), (2, 0), (1, 1)])
def test_sums_of_exactly_zero(seed, at_zero):
    network = binary_net(np.random.default_rng(seed), (3, 6, 6, 5, 1), at_zero, whole=True)
    grid = np.array(list(product(range(-1, 2), repeat=3)), float)
    assert (network(grid) == after(network.layers, grid)).all()
    least = network(grid).min()
    for engine, side in product(("auto", "sdp", "milp"), (Range(-1, 1, integer=True), (-1, 1))):
        specs = specs_for(network, Reachability(f"y0 > {least + 0.5}"), side=side)
        assert verify(network, specs, engine=engine).verdict != "proved"


def parity(inputs):
    """Just one of four neurons is on, so the output is 0. No relaxation shows that."""
    first = Layer(np.eye(2, inputs) + np.eye(2, inputs, 2), [0.1, 0.2], "sign", [1])
    pairs = Layer([[1, 1], [-1, -1], [1, -1], [-1, 1]], [-1] * 4, "sign", [1])
    return Network([first, pairs, Layer([[-1] * 4], [-2])])


def test_a_result_of_the_milp_alone_is_not_certified():
    network = parity(20)
    specs = specs_for(network, Reachability("y0 > -0.5"))
    assert verify(network, specs, engine="lp").verdict == "unknown"
    result = verify(network, specs, engine="milp")
    assert result.verdict == "proved" and not result.certified
    assert verify(network, specs).certified  # By cases.


def test_splits_prove_what_one_sdp_cannot():
    network = binary_net(np.random.default_rng(1), (1, 12, 12, 12, 1))
    least = network(np.linspace(-1, 1, 20001)[:, None]).min()
    specs = specs_for(network, Reachability(f"y0 > {least - 0.01:.4f}"))
    assert verify(network, specs, engine="sdp").verdict == "unknown"
    assert verify(network, specs).certified


def test_rounding_in_the_first_layer_is_covered():
    """Over the reals the sum is above 0. In float32 the small input is lost, and it is 0."""
    wide = Network([Layer([[1, 1, -1]] * 5, [0] * 5, "sign", [-1]), Layer([[1] * 5], [0])])
    inputs = {"big": (2**25, 2**25), "small": (0.5, 1), "same": (2**25, 2**25)}
    specs = SpecSet(inputs, "y", [Reachability("y > 0")])
    assert verify(wide, specs, arithmetic="real").certified
    assert verify(wide, specs).verdict == "violated"


def test_several_specs_boxes_and_alternatives():
    network = binary_net(np.random.default_rng(3), (14, 8, 8, 3))
    points = np.random.default_rng(0).uniform(-0.9, 0.9, (3, 14)).round(2)
    tops = [f"y{k}" for k in network(points).argmax(axis=1)]
    specs = [
        Reachability(class_in=top, ball=Ball(point.tolist(), 0.002, norm))
        for top, point, norm in zip(tops, points, ("l2", "linf", "l2"), strict=True)
    ]
    specs.append(Reachability("y0 > 99 or y1 < 9", when=[{"x0": (0, 1)}, {"x1": (-1, 0)}]))
    model = verify(network, specs_for(network, *specs)).model
    assert "binary network" in model.describe() and "L2 distance of 0.002" in model.describe()


def test_overflow_and_time_outs_are_unknown():
    network = parity(20)
    huge = specs_for(network, Reachability("y0 > -9"), side=(-1e38, 1e38))
    assert "overflow" in verify(network, huge).findings[0].reason
    hurried = verify(network, specs_for(network, Reachability("y0 > -0.5")), timeout=1e-9)
    assert hurried.findings[0].reason == "the time ran out"


def test_what_does_not_fit_is_refused():
    binary, plain = parity(4), Network([Layer([[1] * 4], [0])])
    reach, ball = Reachability("y0 < 9"), Reachability("y0 < 9", ball=Ball([0] * 4, 1, "l2"))
    for network, spec, engine, message in [
        (binary, Monotonicity("y0", increasing="x0"), "auto", "takes only reachability"),
        (binary, reach, "polyzono", "does not take binary"),
        (binary, reach, "neurons", "does not take binary"),
        (plain, reach, "sdp", "takes only binary"),
        (plain, ball, "auto", "only a binary network takes an L2 ball"),
    ]:
        with pytest.raises(InputError, match=message):
            verify(network, specs_for(network, spec), engine=engine)


def planted(seed):
    """The claim fails at one known point, and thresholds pass through it or near."""
    random = np.random.default_rng(seed)
    n, m, at_zero = (int(random.integers(*ends)) for ends in ((1, 7), (2, 14), (-1, 2)))
    reach = np.round(10 ** random.uniform(0, random.choice([1, 3, 4.8, 6]), n))
    whole = random.random(n) < random.choice([0, 0.5, 1])
    on_edge, corner = random.random(n) < 0.3, reach * random.choice([-1, 1], n)
    point = np.where(on_edge, corner, np.round(random.uniform(-reach, reach)))
    weight = random.integers(-3, 4, (m, n))
    weight = weight * 2.0 ** -random.integers(0, random.choice([1, 8, 24]), (m, n))
    bias = random.integers(-1, 2, m) * random.choice([0, 1e-3, 0.5, 10]) - weight @ point
    first = Layer(weight, bias, "sign", [at_zero])
    arithmetic = ["float32", "real"][random.integers(2)]
    signs = after([first], point)  # These sums are exact in doubles.
    if arithmetic == "float32":
        signs = Network([first, Layer(np.eye(m), np.zeros(m))])([point])[0]
    inputs = {f"x{k}": Range(-reach[k], reach[k], bool(whole[k])) for k in range(n)}
    specs = SpecSet(inputs, "y", [Reachability(f"y > {0.5 - abs(signs).sum()}")])
    return Network([first, Layer([-signs], [0])]), specs, arithmetic


@pytest.mark.parametrize("seed", [158, 336, 673, 716, 1282, *range(20)])
def test_the_milp_keeps_signs_that_occur_only_on_a_thin_set(seed):
    network, specs, arithmetic = planted(seed)
    assert verify(network, specs, arithmetic=arithmetic, engine="milp").verdict != "proved"


def test_a_ball_around_a_fraction_of_a_whole_input_reads_back():
    network = binary_net(np.random.default_rng(0), (2, 4, 2))
    spec = Reachability("y0 < 99", ball=Ball([3.3, 1], 0.5, "l2"))
    specs = specs_for(network, spec, side=Range(0, 9, integer=True))
    assert verify(network, specs).model.specs == specs
