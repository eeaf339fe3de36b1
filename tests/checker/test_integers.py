"""Bundles in integer arithmetic, against brute force in unbounded integers."""

import itertools
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from checker.forging import (
    claimed,
    edited,
    integer_network,
    parts,
    proved,
    random_integer_network,
    reworded,
)
from checker.oracle import failure, integer_outputs

from ouroboros import InputError, Monotonicity, Probability, Range, Reachability, SpecSet, load
from ouroboros.bundles.writing import BY_SIGNS, LEAF
from ouroboros.verify import verify

WHOLE = {"a": Range(-6, 6, integer=True), "b": Range(-6, 6, integer=True)}
MIXED = {"a": Range(-1.5, 1.5), "b": WHOLE["b"]}  # The oracle's grid has every eighth.
ONE = {"a": Range(0, 100, integer=True)}


def leaf(network, spec, **proof):
    return claimed(network, SpecSet(network.domain, "y", [spec]), arithmetic="int", **proof)


def random_case(random, trial, exact=False):
    """A network, and its outputs on the whole domain as (a, b)."""
    mixed = trial % 3 == 0
    network = random_integer_network(
        random,
        MIXED if mixed else WHOLE,
        [3] * (trial % 4),
        exact=exact,
        bits=[3 * mixed, 0],
        shifts=random.integers(3, size=2) * (trial % 2),
        centre=random.integers(-3, 4, 2),
        output_bits=int(random.integers(-2, 5)),
    )
    rows = list(itertools.product(np.arange(-12, 13) / 8 if mixed else range(-6, 7), range(-6, 7)))
    outputs = integer_outputs(parts(leaf(network, Reachability("y > 0"))), rows)
    assert np.array_equal(network(rows), outputs)
    return network, outputs.reshape(-1, 13)


def judged(network, spec, truth, engine="auto"):
    """The verdict, which is never wrong. The checker accepts whatever the search proves."""
    result = verify(network, SpecSet(network.domain, "y", [spec]), engine=engine, timeout=20)
    assert result.verdict != ("violated" if truth else "proved")
    assert not any("checker" in finding.reason for finding in result.findings)
    if result.model:
        assert failure(bytes(result.model)) is None
    return result.verdict


@pytest.mark.parametrize("engine", ["inputs", "neurons"])
def test_reachability_at_the_very_extreme(checker, engine):
    random, verdicts = np.random.default_rng(0), Counter()
    for trial in range(60):
        network, outputs = random_case(random, trial)
        top, room = Decimal(outputs.max()), Decimal(np.ptp(outputs) + 40)
        broken = Reachability(f"y < {top:f}")
        verdicts[judged(network, broken, False, engine)] += 1
        checker.rejects(leaf(network, broken), "proof", "")
        verdicts[judged(network, Reachability(f"y <= {top + room:f}"), True, engine)] += 1
    assert verdicts["proved"] > 45 and verdicts["violated"] > 45


def test_the_runtime_gives_the_documented_numbers():
    random = np.random.default_rng(1)
    for trial in range(24):
        hidden = random.integers(1, 70, trial % 3)
        form = {"bits": [9, 0], "shifts": [trial % 4, trial % 2], "output_bits": trial - 12}
        network = random_integer_network(random, MIXED, hidden, 1 + trial % 10, **form)
        outputs = [f"y{k}" for k in range(network.widths[-1])]
        file = claimed(
            network, SpecSet(MIXED, outputs, [Reachability("y0 < 1e30")]), arithmetic="int"
        )
        rows = np.c_[random.uniform(-1.5, 1.5, 50), random.integers(-6, 7, 50)]
        rows[:20, 0] = (random.integers(-700, 700, 20) + 0.5) / 512  # Ties go up.
        model = load(file)
        assert np.array_equal(model.predict(rows), integer_outputs(parts(file), rows))
        assert np.array_equal(model.predict(rows), model.network(rows))


@pytest.mark.parametrize("exact", [True, False])
def test_monotonicity_at_its_true_tolerance(checker, exact):
    random, verdicts = np.random.default_rng(2), Counter()
    for trial in range(100):
        network, outputs = random_case(random, trial, exact)
        fall = Decimal((np.maximum.accumulate(outputs) - outputs).max())
        for tolerance in {Decimal(0), fall * Decimal("0.99"), fall, 4 * fall + 200}:
            spec = Monotonicity("y", increasing="a", tolerance=tolerance)
            verdicts[judged(network, spec, tolerance >= fall), bool(tolerance)] += 1
            if (verdict := checker.verdict(leaf(network, spec))).model:
                assert fall <= verdict.model.proved[0] <= tolerance
    assert verdicts["proved", False] > 10 and verdicts["proved", True] > 50
    assert verdicts["violated", False] > 40


def test_probability_at_its_true_share():
    random, verdicts = np.random.default_rng(3), Counter()
    for trial in [k for k in range(60) if k % 3]:
        network, outputs = random_case(random, trial, exact=True)
        bound = np.median(outputs)
        share = (outputs <= bound).mean()
        for asked in [share + 0.002, share / 4] if share < 0.99 else []:
            spec = Probability(f"y <= {Decimal(bound):f}", at_least=round(asked, 4))
            verdicts[judged(network, spec, asked < share)] += 1
    assert verdicts["proved"] > 15 and verdicts["violated"] > 10


def test_a_dropped_bit_can_break_the_order(checker):
    """3a/4 - 5a/8 rises, but not when each part is rounded down."""
    layers = [([[6], [5]], [16, 16], 3), ([[1, -1]], [0], 0)]
    rounded, exact = (integer_network(ONE, [(*layers[0][:2], s), layers[1]]) for s in (3, 0))
    spec = Monotonicity("y", increasing="a", tolerance=0)
    assert failure(leaf(rounded, spec)) == "the output falls by 1.0"
    checker.rejects(leaf(rounded, spec), "proof", "tolerance")
    checker.rejects(leaf(rounded, spec, nodes=(), method=BY_SIGNS), "proof", "signs")
    assert checker.accepts(leaf(exact, spec)).proved == (0,)
    loose = Monotonicity("y", increasing="a", tolerance=5)
    assert 1 <= checker.accepts(leaf(rounded, loose)).proved[0] <= 5


def test_the_least_wrong_slope_is_not_taken_for_zero(checker):
    """The slope is -1 beside terms of 2^46, far inside the slack of doubles."""
    big = 2**23
    layers = [([[big + 1], [big]], [1, 1], 0), ([[big - 1, -big]], [50], 40)]
    crossing, spec = integer_network(ONE, layers), Monotonicity("y", increasing="a", tolerance=0)
    assert failure(leaf(crossing, spec)) == "the output falls by 1.0"
    checker.rejects(leaf(crossing, spec), "proof", "tolerance")


def test_a_flat_region_is_exactly_monotone(checker):
    layers = [([[3], [2]], [-150, -100], 0), ([[1, -1]], [0], 0)]  # 0 up to 50, and then a - 50.
    network = integer_network(ONE, layers)
    below = Monotonicity("y", increasing="a", tolerance=0, when={"a": (0, 40)})
    assert checker.accepts(leaf(network, below)).proved == (0,)
    falling = Monotonicity("y", decreasing="a", tolerance=0)
    checker.rejects(leaf(network, falling, nodes=(0, LEAF, LEAF), cuts=[40]), "proof", "tolerance")


@pytest.mark.parametrize(
    ("high", "layers", "where"),
    [
        (2**52, [([[1]], [0], 40)], "an input"),
        (2**33, [([[2**30]], [0], 50)], "layer 0"),
        (
            2**32,
            [([[2**29], [2**29]], [0, 0], 0), ([[4, -4]], [0], 50)],
            "layer 1",
        ),  # Partial sums.
        (2**24, [([[1]], [0], 0)], "layer 0"),
    ],
)
def test_overflow_anywhere_in_the_domain(checker, high, layers, where):
    network = integer_network({"a": (0, high)}, layers)
    spec = Reachability("y < 1e30", when={"a": (0, 1)})
    checker.rejects(leaf(network, spec), "proof", f"overflow cannot be excluded in {where}")
    (finding,) = verify(network, SpecSet(network.domain, "y", [spec])).findings
    assert finding.verdict == "unknown" and "overflow" in finding.reason
    checker.accepts(reworded(leaf(network, spec), str(high), str(high // 16)))


def test_whole_numbers_that_are_no_float32_stay_exact(checker):
    start = 2**40
    domain = {"a": Range(start + 1, start + 9, integer=True)}
    network = integer_network(domain, [([[1]], [0], 0)], centre=start)
    model = checker.accepts(leaf(network, Reachability("y <= 9.5")))
    assert model.predict([[start + 1], [start + 9]]).tolist() == [[1], [9]]
    with pytest.raises(InputError, match="a = 1099511627786 is outside"):
        model.predict([[start + 10]])


def test_ends_that_are_no_float32_are_admitted(checker):
    network = integer_network({"a": (0.7, 1.1)}, [([[1]], [0], 0)], bits=10)
    model = checker.accepts(leaf(network, Reachability("y <= 1127")))
    assert model.predict([[0.7], [1.1]]).tolist() == [[717], [1126]]


def test_the_proof_covers_a_whole_number_that_comes_as_float32(checker):
    start = 2**24
    network = integer_network(
        {"a": Range(start, start + 9, integer=True)}, [([[1]], [0], 0)], centre=start
    )
    for claim, at in [("y >= 0.5", 1), ("y <= 3.5", 3)]:  # As float32, 0 and 4.
        spec = Reachability(claim, when={"a": (start + at, start + at)})
        checker.rejects(leaf(network, spec), "proof", "")
    checker.accepts(leaf(network, Reachability("y <= 4.5", when={"a": (start + 3, start + 3)})))


def test_a_hair_below_a_half_rounds_down(checker):
    network = integer_network({"a": (0, 1)}, [([[1]], [0], 0)])
    below = Reachability("y >= 0.9", when={"a": (Decimal("0.49999999999999999"), 1)})
    checker.rejects(leaf(network, below), "proof", "")
    checker.accepts(leaf(network, Reachability("y >= 0.9", when={"a": (0.5, 1)})))


def test_no_witness_comes_from_an_overflow():
    layers = [([[2**30], [2**30]], [0, 0], 0), ([[2**30, -1]], [0], 50)]
    network = integer_network(ONE, layers)
    specs = SpecSet(ONE, "y", [Monotonicity("y", increasing="a")])
    assert {verify(network, specs, timeout=each).verdict for each in (1e-9, 9)} == {"unknown"}


def test_a_required_domain_narrows_the_guard(checker):
    file = leaf(integer_network(ONE, [([[1]], [0], 0)]), Reachability("y <= 101"))
    narrow = SpecSet({"a": Range(10, 20, integer=True)}, "y", [Reachability("y <= 101")])
    assert load(file, require=narrow, clamp=True).predict([[0], [50]]).tolist() == [[10], [20]]


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"layer.shift": [0, 63]}, "format", "out of range"),
        ({"layer.shift": [-1, 0]}, "format", "out of range"),
        ({"layer.shift": [0]}, "format", "wrong length"),
        ({"input.shift": [64]}, "format", "out of range"),
        ({"input.bits": [-1]}, "format", "out of range"),
        ({"input.bits": [1]}, "format", "is an integer"),
        ({"output.bits": [101]}, "format", "out of range"),
        ({"output.bits": None}, "format", "output.bits"),
        ({"centre": [-(2**63)]}, "format", "centre"),
        ({"centre": np.zeros(1, np.float32)}, "format", "centre"),
        ({"layer.0.weight": [[2**24 + 1]]}, "format", "24 significant bits"),
        ({"layer.0.bias": [2**60 + 1]}, "format", "24 significant bits"),
        ({"layer.0.bias": [-(2**63)]}, "format", "out of range"),
        ({"layer.1.bias": [0, 0]}, "format", ""),
        ({"layer.0.weight": [[1]] * 1025}, "limit", "1024"),
        ({"arithmetic": "float32"}, "format", "centre"),
        (
            {
                "graph": '[{"op":"dense","activation":"leaky-relu"},'
                '{"op":"dense","activation":"linear"}]',
                "layer.0.activation": np.array([0.5], np.float32),
            },
            "format",
            "no integer form",
        ),
    ],
)
def test_malformed_tensors(checker, changes, status, words):
    network = integer_network(ONE, [([[1]], [0], 0), ([[1]], [0], 0)])
    checker.rejects(edited(leaf(network, Reachability("y <= 101")), changes), status, words)


def test_mutated_numbers_prove_nothing_false(checker):
    random, accepted = np.random.default_rng(4), 0
    for trial in range(1, 9):
        network, outputs = random_case(random, trial, exact=trial > 4)
        specs = [
            Reachability(f"y <= {outputs.max() + np.ptp(outputs) + 200}"),
            Monotonicity("y", increasing="a", tolerance=4 * np.ptp(outputs) + 999),
        ]
        file = proved(network, SpecSet(network.domain, "y", specs), "int")
        arrays = {k: v for k, v in parts(file).items() if not isinstance(v, str)}
        tensors = {k: v for k, v in arrays.items() if v.dtype.kind == "i"}
        for _ in range(50):
            name = random.choice(sorted(tensors))
            changed = tensors[name].copy()
            step = random.choice([1, 2, 7, 2**10, 2**20, 2**30]) * random.choice([-1, 1])
            changed.flat[random.integers(changed.size)] += step
            mutant = edited(file, {name: changed})
            if checker.verdict(mutant).model:
                accepted += 1
                assert failure(mutant) is None
    assert accepted > 60
