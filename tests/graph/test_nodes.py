"""Random graphs of every kind of node, against brute force and exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from checker.forging import HINTED_LEAF, REFRESH, claimed, edited, parts
from formats.test_export_c import Exported

from ouroboros import (
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    Rejected,
    SpecSet,
    _runtime,
    load,
)
from ouroboros.bundles.writing import BY_SIGNS
from ouroboros.graph.network import in_doubles
from ouroboros.graph.sparse import LogSum, Max, Product, Sparse
from ouroboros.verify import verify
from ouroboros.verify.exact import ExactNetwork

# The last never varies, so the nodes that read it alone are fixed.
INPUTS = {"a": Range(-4, 4, integer=True), "b": Range(-4, 4, integer=True), "c": Range(1, 1)}
GRID = np.array(list(itertools.product(range(-4, 5), range(-4, 5), [1])), float)
CURVES = [
    ("linear",),
    ("linear",),
    ("relu",),
    ("clip", (-1, 2)),
    ("leaky-relu", (0.25,)),
    ("gelu",),
    ("silu",),
    ("elu", (1.5,)),
    ("exp", (0,)),
    ("power", (2,)),
    ("tanh",),
]
seeds = pytest.mark.parametrize("seed", range(24))


def with_gaps(kind, pairs, first, *curve):
    gaps = Sparse(np.tile([1, -1], (len(pairs), 1)), np.zeros(len(pairs)), kind.gap, columns=pairs)
    columns = np.c_[pairs, first + np.arange(len(pairs))]
    return [gaps, kind((), np.zeros(len(pairs)), *curve, columns=columns)]


def random_nodes(seed, widest=4, curves=CURVES):
    random = np.random.default_rng(seed)
    nodes = [Layer(random.normal(size=(2, 1)), [0.5, -0.25], "relu", sources=[(2, 1)])]
    readable, count = [0, 1, 2, 3, 4], 5
    for kind in [*random.integers(5, size=random.integers(2, 6)), 0]:
        width, curve = int(random.integers(1, widest)), curves[random.integers(len(curves))]
        pairs = random.choice(readable[-3 * widest :], (width, 2))
        if kind == 0:
            picks = np.unique(random.choice(readable, 2 * widest))
            weight = random.normal(size=(width, len(picks))) / len(picks)
            nodes.append(
                Layer(weight, random.normal(size=width), *(*curve, ())[:2], [(k, 1) for k in picks])
            )
        elif kind == 1:
            weight = random.choice([0, 0, 1, -1, 0.3, -0.7], (width, 3))
            runs = np.array(readable)[(np.arange(width)[:, None] + [0, 1, 16]) % len(readable)]
            nodes.append(Sparse(weight, random.choice([0, 0, 0.4], width), *curve, columns=runs))
        elif kind == 2:
            nodes.append(Product((), np.zeros(width), *curve, columns=pairs))
        else:
            nodes += with_gaps([Max, LogSum][kind - 3], pairs, count, *curve)
            count += width
        readable += range(count, count := count + width)
    last = Sparse(
        random.normal(size=(1, 4)), [0], columns=[[*readable[-2:], *random.choice(readable, 2)]]
    )
    return Network([*nodes, last], np.zeros(3))


def accepts(network, spec, *proof, **options):
    try:
        return load(
            claimed(network, SpecSet(INPUTS, "y", [spec]), *proof, **options), allow_real=True
        )
    except Rejected as rejection:
        assert rejection.reason == "proof"
        return None


@seeds
@pytest.mark.parametrize("engine", ["inputs", "neurons"])
def test_verdicts_agree_with_brute_force(seed, engine):
    network = random_nodes(seed)
    outputs = network(GRID).astype(float)
    room = 1e-3 * (1 + np.abs(outputs).max())
    for arithmetic, (way, end) in itertools.product(
        ["float32", "real"], [(1, outputs.max()), (-1, -outputs.min())]
    ):
        for margin, verdict in ((room, "proved"), (-room, "violated")):
            specs = SpecSet(INPUTS, "y", [Reachability(f"{way} * y <= {end + margin:.9f}")])
            result = verify(network, specs, arithmetic=arithmetic, engine=engine, threads=1)
            assert (result.verdict, result.certified) == (verdict, verdict == "proved")


@seeds
def test_no_hints_prove_what_is_false(seed):
    network, random = random_nodes(seed), np.random.default_rng(seed)
    neurons = sum(network.widths[1:])
    for a, b in random.integers(-4, 4, (6, 2)).tolist():
        when = {"a": (a, a + int(random.integers(2))), "b": (b, b + int(random.integers(2)))}
        rows = np.array([(x, y, 1) for x in when["a"] for y in when["b"]])
        exact = [ExactNetwork(network)(list(map(Fraction, row)))[0] for row in rows.tolist()]
        assert np.array(exact, float) == pytest.approx(
            in_doubles(network, 1.0 * rows)[:, 0], rel=1e-9
        )
        for way, (arithmetic, outputs) in itertools.product(
            (1, -1), [("real", exact), ("float32", [*exact, *network(rows)[:, 0].tolist()])]
        ):
            end = float(max(way * y for y in outputs))
            false = Reachability(f"{way} * y < {end - 1e-15 * (1 + abs(end)):.25f}", when=when)
            assert not accepts(network, false, arithmetic=arithmetic)
            for count in (1, 2, 6):
                named = random.integers(-neurons, neurons, count).tolist()
                proof = [REFRESH, HINTED_LEAF, count, *named], (), random.normal(size=count)
                assert not accepts(network, false, *proof, arithmetic=arithmetic)


@seeds
def test_slopes_and_signs(seed):
    network = random_nodes(seed)
    outputs = network(GRID).astype(float).reshape(9, 9)
    fall = (np.maximum.accumulate(outputs) - outputs).max()
    assert accepts(network, Monotonicity("y", increasing="a", tolerance=1e30)).proved[0] >= fall
    exact = Monotonicity("y", increasing="a", tolerance=0)
    assert not (fall and accepts(network, exact, [], method=BY_SIGNS))
    for a, b in ((-3, 1), (0, -2), (2, 2)):
        near = Monotonicity(
            "y", increasing="a", tolerance=1e30, when={"a": (a, a + 1), "b": (b, b)}
        )
        assert accepts(network, near).proved[0] >= outputs[a + 4, b + 4] - outputs[a + 5, b + 4]
    falls = np.maximum(
        -np.diff(
            network(
                np.c_[np.linspace(-4, 4, 801).repeat(9), np.tile(GRID[:9, 1:], (801, 1))]
            ).reshape(801, 9),
            axis=0,
        ),
        0,
    )
    loose = Monotonicity(
        "y",
        increasing="a",
        tolerance=round(
            1.5 * float(falls.sum(axis=0).max()) + 0.05 * (1 + np.abs(outputs).max()), 4
        ),
    )
    most = Probability(
        f"y <= {np.median(outputs) + 0.01 * (1 + np.abs(outputs).max()):.6f}", at_least=0.5
    )
    assert verify(network, SpecSet(INPUTS, "y", [most]), threads=1, timeout=30).certified
    if seed not in (6, 10, 17):  # Those have a sum that stays at a bend, whose slope stays open.
        assert verify(network, SpecSet(INPUTS, "y", [loose]), threads=1, timeout=30).certified


@pytest.mark.parametrize("seed", range(6))
def test_every_kernel_and_exported_c_give_the_same_bits(seed, tmp_path):
    network = random_nodes(seed + 100, widest=50)
    model = verify(network, SpecSet(INPUTS, "y", [Reachability("y < 1e30")])).model
    answers = [Exported(model, tmp_path, "-O2")(GRID.astype(np.float32))[1]]
    for kernel in _runtime.available_kernels():
        loaded = load(bytes(model), kernel=kernel)
        answers += [loaded.predict(GRID), np.vstack([loaded.predict(row[None]) for row in GRID])]
    assert len({each.tobytes() for each in answers}) == 1
    assert answers[0] == pytest.approx(in_doubles(network, GRID), rel=1e-3, abs=1e-4)
    assert bytes(verify(load(bytes(model)), model.specs).model) == bytes(model)


def test_a_maximum_is_exact_and_keeps_order():
    network = Network(with_gaps(Max, np.array([[0, 1]]), 2), np.zeros(2))
    assert network([[0.1, -1e9], [-1e9, 0.1]]).tolist() == [[np.float32(0.1)]] * 2
    specs = [Monotonicity("y", increasing=["a", "b"], tolerance=0), Reachability("0.5 <= y <= 2")]
    assert verify(network, SpecSet({"a": (0.5, 1), "b": (-1e9, 2)}, "y", specs)).certified


def test_a_row_may_need_more_than_the_scratch_of_a_batch():
    picks = np.arange(30000)[:, None]
    wide = [
        Sparse(1 + 0 * picks, picks[:, 0] % 3, columns=picks % 2),
        Sparse(1 + 0 * picks, 0 * picks[:, 0], "relu", columns=2 + picks[::-1]),
    ]
    network = Network([*wide, Sparse([[1, 1]], [0], columns=[[30002, 60001]])], np.zeros(2))
    assert network([[1, 10], [-5, 0]]).tolist() == [[13], [2]]


@pytest.mark.parametrize(
    ("tensor", "values"),
    [
        ("layer.0.weight", [[1, 1]]),
        ("layer.0.bias", [0.5]),
        ("layer.0.columns", [[1, 0]]),
        ("layer.0.columns", [[0, 2]]),
        ("layer.1.columns", [[0, 1, 1]]),
        ("layer.1.columns", [[0, 1]]),
        ("layer.2.columns", [[3, 2]]),  # A second reader of the gap.
        ("layer.2.columns", [[3, 4]]),
        ("layer.2.columns", [[3, 0, 0]]),
        ("layer.2.columns", [[3, 2**32 - 1]]),
    ],
)
def test_malformed_nodes_are_refused(tensor, values):
    nodes = [*with_gaps(Max, np.array([[0, 1]]), 2), Product((), [0], columns=[[3, 0]])]
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [Reachability("y < 9")])
    file = bytes(verify(Network(nodes, np.zeros(2)), specs).model)
    with pytest.raises(Rejected) as caught:
        load(edited(file, {tensor: np.array(values, parts(file)[tensor].dtype)}))
    assert caught.value.reason == "format"


@pytest.mark.parametrize(
    ("curve", "fault"),
    [
        (("power", [-1]), "divisor may be 0"),
        (("log",), "logarithm"),
        (("power", [0.5]), "root"),
        (("exp", [np.finfo("f").max]), "overflow"),
    ],
)
def test_what_may_be_undefined_is_never_proved(curve, fault):
    network = Network([Layer([[100]], [0.001], *curve), Layer([[0]], [0])])
    specs = SpecSet({"x": (-1, 1)}, "y", [Reachability("y < 1", when={"x": (0.1, 0.2)})])
    result = verify(network, specs)
    assert result.verdict == "unknown"
    assert fault in result.findings[0].reason and "layer 1" in result.findings[0].reason
    with pytest.raises(Rejected, match="overflow"):
        load(claimed(network, specs))


def test_an_exact_copy_allows_for_a_host_that_flushes_the_centre():
    inverse = Network([Sparse([[1]], [0], "power", (-1,), columns=[[0]])], np.array([2.0**-127]))

    def at_least(bound):
        domain = {"x": Range(0.9 * 2.0**-119, 2.0**-119)}
        return load(claimed(inverse, SpecSet(domain, "y", [Reachability(f"y >= {bound}")])))

    assert 2.0**119 < 6.67e35 < at_least(6.6e35).predict([[2.0**-119]])[0, 0]
    with pytest.raises(Rejected, match="do not prove"):
        at_least(6.67e35)
