"""Proofs about the user's own values: against brute force, and with forged parts."""

from datetime import time

import numpy as np
import pytest
from checker.forging import claimed, edited, linear, parts, proved, reworded
from encoders import DAY, GRID, HOMES, INPUTS, encoded, exact_features, specs_of

from ouroboros import (
    Categories,
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    Rejected,
    SpecSet,
    load,
)
from ouroboros.bundles.writing import BY_SHARED_TREE, BY_SIGNS, FEATURES, LEAF, SKIPPED_LEAF
from ouroboros.graph.encoder import Encoder, Table
from ouroboros.verify import verify

both = pytest.mark.parametrize("whole", [False, True], ids=["float32", "int"])
seeds = pytest.mark.parametrize("seed", range(4))
HOME, DEBT = GRID[:, 0], GRID[:, 1]
WHENS = [
    ({}, np.ones(len(GRID), bool)),
    ({"home": [HOMES[0], HOMES[2], None]}, (HOME != 1) & (HOME != 3)),
    ({"home": "rent", "debt": None}, (HOME == 1) & np.isnan(DEBT)),
    ({"debt": (-2.1, 3.3)}, ~np.isnan(DEBT)),
    (
        {"debt": {"range": [0, 3], "missing": True}, "day": (DAY, DAY + 1)},
        ~((DEBT < 0) | (DEBT > 3)) & (GRID[:, 3] <= DAY + 1),
    ),
]


def refusal(file, **options):
    with pytest.raises(Rejected) as caught:
        load(file, **options)
    return caught.value


def model_of(network, spec=None, **options):
    arithmetic = "float32" if isinstance(network, Network) else "int"
    specs = specs_of(spec or Reachability("y < 1e9"))
    return load(claimed(network, specs, arithmetic=arithmetic), **options)


@both
def test_features_are_within_a_step_of_their_definition(whole):
    encoder, rows = encoded(0, whole).encoder, GRID[::37]
    exact = [
        [
            float(f)
            for table, x in zip(encoder.tables, row, strict=True)
            for f in exact_features(table, x)
        ]
        for row in rows.tolist()
    ]
    assert np.abs(encoder(rows) - exact).max() <= (30 if whole else 1.001)  # 8 bits for the debt.


@both
@seeds
def test_the_runtime_gives_the_bits_of_the_sdk(seed, whole):
    network = encoded(seed, whole)
    assert model_of(network).predict(GRID).tobytes() == network(GRID).tobytes()
    assert model_of(network).network(GRID).tobytes() == network(GRID).tobytes()


@both
@seeds
def test_a_bound_is_proved_just_where_it_holds(seed, whole):
    network = encoded(seed, whole)
    outputs = network(GRID)[:, 0]
    for when, inside in WHENS:
        most = float(outputs[inside].max())
        true, false = (Reachability(f"y <= {most + by:.4f}", when=when) for by in (0.3, -0.01))
        assert verify(network, specs_of(true)).certified
        witness = verify(network, specs_of(false)).counterexample
        assert (
            model_of(network).predict(witness.inputs)[0, 0] == witness.outputs[0, 0] > most - 0.011
        )
        file = proved(network, specs_of(true), "int" if whole else "float32")
        assert refusal(edited(file, {"spec": specs_of(false)})).reason == "proof"


@both
@seeds
@pytest.mark.parametrize("name", ["debt", "home"])
def test_the_proved_tolerance_covers_every_fall(seed, whole, name):
    network, axis = encoded(seed, whole), list(INPUTS).index(name)
    outputs = np.moveaxis(network(GRID).reshape(5, 33, 7, 7), axis, 0)[:-1].astype(float)
    outputs = outputs[np.argsort(np.unique(HOME)[:-1] if axis == 0 else DEBT[: 32 * 49 : 49])]
    worst = (np.maximum.accumulate(outputs) - outputs).max()
    loose = verify(network, specs_of(Monotonicity("y", increasing=name, tolerance=60)))
    assert worst <= loose.model.proved[0]
    tight = specs_of(Monotonicity("y", increasing=name, tolerance=round(worst / 2, 3)))
    first, second = verify(network, tight).counterexample.inputs
    assert first[axis] < second[axis]
    assert np.array_equal(np.delete(first, axis), np.delete(second, axis), equal_nan=True)


@both
def test_signs_need_curves_that_rise(whole):
    arithmetic, order = (
        "int" if whole else "float32",
        {"increasing": ["debt", "day"], "tolerance": 0},
    )
    specs = specs_of(Monotonicity("y", **order, when={"home": [HOMES[0], HOMES[3]]}))
    good, bad = (encoded(1, whole, rising, signed=True) for rising in (["debt", "day"], ["day"]))
    assert verify(good, specs).model.proved == (0,)
    assert "signs" in str(refusal(claimed(bad, specs, (), method=BY_SIGNS, arithmetic=arithmetic)))


def one_curve(knots, values, double=False, weight=1):
    table = Table(np.array(knots, float), np.array(values, np.int32)[:, None], double)
    return Network([Layer([[weight]], [0])], encoder=Encoder([table]))


def test_a_peak_between_the_ends_of_a_box_counts():
    peak, inputs = one_curve([0, 1, 2], [0, 9, 0, 0]), {"x": (0, 2)}
    assert refusal(claimed(peak, SpecSet(inputs, "y", [Reachability("y <= 5")]))).reason == "proof"
    for high, holds in ((1, True), (1.01, False)):
        specs = SpecSet(inputs, "y", [Monotonicity("y", increasing="x", when={"x": (0, high)})])
        file = claimed(peak, specs, (), method=BY_SIGNS)
        assert load(file).proved == (0,) if holds else refusal(file).reason == "proof"


def test_rounding_to_float32_counts_unless_the_input_is_a_double():
    """2^24 + 3 rounds up, to where the curve is high."""
    knots, values = [2**24 + 3, 2**24 + 4], [0, 100, 0]
    specs = SpecSet({"x": (0, 2**24 + 3)}, "y", [Reachability("y <= 1")])
    assert refusal(claimed(one_curve(knots, values), specs)).reason == "proof"
    assert load(claimed(one_curve(knots, values, True), specs)).predict([[2**24 + 3]]) == 0


def test_a_subnormal_may_be_flushed():
    specs = SpecSet({"x": (1e-40, 1)}, "y", [Reachability("y <= 1")])
    assert refusal(claimed(one_curve([0, 1e-41], [100, 0, 0]), specs)).reason == "proof"


def test_a_subnormal_double_has_the_place_of_0():
    """Where a CPU flushes it, the guard admits it for 0. 49 * (2^24 / 49) is below 2^24."""
    network = one_curve([-49, 0, 1], [-1000, 0, 1000, 0], double=True)
    model = load(claimed(network, SpecSet({"x": (-1, 1)}, "y", [Reachability("y < 9999")])))
    assert model.predict([[-1e-320]]) == network([[-1e-320]]) == 0


def test_each_box_of_a_proof_by_signs_costs_work():
    names = [f"x{k}" for k in range(1000)]
    network = Network([Layer([[1]], [0], sources=[(0, 1)])], np.zeros(1000))
    spec = Monotonicity("y", increasing=names, when=[{}] * 100)
    file = claimed(network, SpecSet(dict.fromkeys(names, (0, 1)), "y", [spec]), (), method=BY_SIGNS)
    assert refusal(file, work_limit=10**7).reason == "limit"


GAPPY, HIGH_IF_MISSING = {"x": Range(0, 1, missing=True)}, one_curve([0, 1], [0, 0, 9])


@pytest.mark.parametrize(
    ("nodes", "cuts", "method", "words"),
    [
        ([LEAF], [], 0, "do not prove"),
        ([0, LEAF, LEAF], [1], 0, "do not prove"),
        ([0, LEAF, LEAF], [0.5], 0, "not split off first"),
        ([0, LEAF, LEAF], [2], 0, "not split off first"),
        ([0, LEAF, 0, LEAF, LEAF], [1, 1], 0, "outside its box"),
        ([FEATURES, LEAF], [], 0, "do not prove"),
        ([FEATURES, FEATURES, LEAF], [], 0, "no features"),
        ([LEAF], [], BY_SHARED_TREE, "does not suit"),
    ],
)
def test_no_tree_avoids_the_missing_value(nodes, cuts, method, words):
    specs = SpecSet(GAPPY, "y", [Reachability("y <= 1")])
    assert words in str(refusal(claimed(HIGH_IF_MISSING, specs, nodes, cuts, method=method)))


def test_a_share_holds_whichever_inputs_are_missing():
    def share(when=None, at_least=0.01):
        return SpecSet(GAPPY, "y", [Probability("y <= 1", at_least=at_least, when=when)])

    assert "share" in str(refusal(claimed(HIGH_IF_MISSING, share(), [0, LEAF, SKIPPED_LEAF], [1])))
    assert np.isnan(verify(HIGH_IF_MISSING, share()).counterexample.inputs).all()
    assert verify(HIGH_IF_MISSING, share({"x": (0, 1)}, 1)).certified
    assert verify(HIGH_IF_MISSING, share({"x": None})).verdict == "violated"


@seeds
def test_a_share_against_sampling(seed):
    network, random = encoded(seed), np.random.default_rng(0)
    rows = random.uniform([0, -2.1, 0, DAY], [2, 3.3, 7, DAY + 86400], (20000, 4))
    rows[:, [0, 2]] = np.floor(rows[:, [0, 2]]) * [3, 1]
    bound = float(np.round(np.quantile(network(rows), 0.8), 2)) + 0.005
    shares = [(network(each) <= bound).mean() for each in (rows, rows * [1, np.nan, 1, 1])]

    def verified(at_least):
        spec = Probability(f"y <= {bound}", at_least=at_least, when={"home": [HOMES[0], HOMES[3]]})
        return verify(network, specs_of(spec), timeout=20)

    if min(shares) > 0.1:
        model = verified(round(min(shares) - 0.05, 2)).model
        assert model.proved[0] <= min(shares) + 0.01
        assert 'home is one of ["own", "größe"]' in model.describe()
    assert verified(round(min(shares) + 0.05, 2)).verdict == "violated"


def test_a_proof_may_go_on_over_features(monkeypatch):
    monkeypatch.setattr("ouroboros.verify.encoded_search._BRIEF_BOXES", 0)
    network = encoded(2)
    file = proved(network, specs_of(Reachability(f"y <= {network(GRID).max() + 9:.1f}")))
    assert parts(file)["proof.nodes"][0] == FEATURES


PROVED = Reachability("y < 1e9", when={"home": HOMES[:2]})


@pytest.mark.parametrize(
    ("inputs", "when", "words"),
    [
        ({}, {"home": "rent", "debt": None}, None),
        ({"home": Categories(HOMES[:2]), "debt": (0, 1)}, {}, None),
        ({"home": Categories(HOMES[:2], missing=True)}, {}, "nothing as strong"),
        ({}, {"home": None}, "nothing as strong"),
        ({"home": Categories(HOMES[1::-1])}, {}, "in the required order"),
        ({"home": Categories([*HOMES, "more"])}, {"home": "own"}, "in the required order"),
        ({"day": Range(time(1), time(2))}, {}, "another kind of time"),
        ({"home": Range(0, 1, integer=True)}, {}, "in the required order"),
        ({"n": Range(0, 6, True, missing=True)}, {"home": "own"}, "missing value of 'n'"),
    ],
)
def test_required_inputs(inputs, when, words):
    required = specs_of(Reachability("y < 1e9", when=when), **inputs)
    if words:
        assert words in str(refusal(bytes(model_of(encoded(0), PROVED)), require=required))
    else:
        assert model_of(encoded(0), PROVED, require=required).served == required


def test_a_present_range_does_not_cover_the_missing_value():
    file = bytes(model_of(encoded(0), Reachability("y < 1e9", when={"debt": (-2.1, 3.3)})))
    assert refusal(file, require=specs_of(Reachability("y < 1e9"))).reason == "requirement"


@pytest.mark.parametrize(
    "changes",
    [
        {"encoder.knots": [1, 0]},
        {"encoder.knots": [0, 0]},
        {"encoder.knots": [0, np.inf]},
        {"encoder.knots": [0, np.nan]},
        {"encoder.knots": [0, 1e-300]},
        {"encoder.knots": [0]},
        {"encoder.knots": [0, 1, 2]},
        {"encoder.values": [0, 0]},
        {"encoder.values": [0, 0, 2**23]},
        {"encoder.tables": [[0, 1, 0]]},
        {"encoder.tables": [[2, -1, 0]]},
        {"encoder.tables": [[2, 1, 2]]},
        {"encoder.tables": [[2, 1]]},
        {"encoder.tables": None},
        {"centre": np.zeros(1, np.float32)},
        {"arithmetic": "real"},
    ],
    ids=str,
)
def test_a_malformed_encoder(changes, checker):
    file = claimed(HIGH_IF_MISSING, SpecSet(GAPPY, "y", [Reachability("y <= 10")]))
    assert checker.verdict(file).status == "accepted"
    assert checker.verdict(edited(file, changes), allow_real=True).status == "format"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"range":[0,3]', '"range":[0,4]'),
        ('"rent"', '"own"'),
        ('"time":"date"', '"time":"soon"'),
        ('"when":[{}]', '"when":[{"n":null}]'),
        ("]}]}", ']}],"only_in_boxes":true}'),
    ],
)
def test_malformed_inputs(old, new, checker):
    assert checker.verdict(reworded(bytes(model_of(encoded(0))), old, new)).status == "format"


def test_a_plain_network_has_no_missing_value():
    specs = SpecSet(GAPPY, "y", [Reachability("y <= 10")])
    assert "no encoder" in str(refusal(claimed(linear([[1]]), specs)))
    with pytest.raises(InputError, match="no way to take a missing value"):
        verify(linear([[1]]), specs)


def test_a_bundle_keeps_its_codes():
    swapped = specs_of(Reachability("y < 1e9"), home=Categories(HOMES[::-1]))
    with pytest.raises(InputError, match="must list the bundle's categories"):
        verify(model_of(encoded(0)), swapped)
