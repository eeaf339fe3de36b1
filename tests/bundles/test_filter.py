"""Building, querying and extending filters."""

import math
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checker.forging import parts
from filter_oracle import answers
from sample_keys import FEATURES, INTEGERS, ROWS, TEXTS

import ouroboros
from ouroboros import Histogram, InputError, Rejected, _runtime, load_filter
from ouroboros.recipes import build_filter

KEPT = Path(__file__).parents[1] / "compatibility"


@pytest.fixture(scope="module")
def learned():
    frame = pd.DataFrame(np.r_[ROWS, ROWS[:99]], columns=["größe", "score"])
    return build_filter(frame, queries="uniform")


def uniform(count):
    return np.random.default_rng(5).uniform(ROWS.min(axis=0), ROWS.max(axis=0), (count, 2))


def network_of(found):
    return ouroboros.load(parts(bytes(found))["model"].tobytes())


def test_it_is_smaller_than_a_plain_one_and_keeps_its_rates(learned):
    assert learned.learned and learned.notes["distinct_keys"] == 4000
    assert learned.nbytes < 0.75 * build_filter(ROWS, hidden=()).nbytes
    queries = uniform(400_000)
    assert (network_of(learned).predict(queries) > 0).mean() < learned.proved_share + 0.001
    assert 0.8 < learned.contains(queries).mean() / learned.expected_rate < 1.05
    assert learned.expected_rate <= 0.01
    assert learned.contains(ROWS + 1e-9).mean() == pytest.approx(learned.worst_rate, rel=0.2)


@pytest.mark.parametrize("kernel", _runtime.available_kernels())
def test_every_kernel_finds_every_key_and_answers_alike(learned, kernel):
    again = load_filter(bytes(learned), ROWS, kernel=kernel)
    assert again.keys_checked and again.contains(ROWS).all()
    np.testing.assert_array_equal(
        again.contains(uniform(50_000)), learned.contains(uniform(50_000))
    )


@pytest.mark.parametrize(
    ("keys", "as_bytes"),
    [
        ([(1.5, -0.0), (math.inf, 5e-324)], lambda row: struct.pack("<2d", row[0], row[1] + 0)),
        ([0, 77, 2**64 - 1], lambda key: key.to_bytes(8, "little")),
        ([b"\0", b"x" * 1000 + b"y", *(bytes(range(200, 200 + k)) for k in range(20))], bytes),
        (["größe", "a"], str.encode),
    ],
)
@pytest.mark.parametrize("options", [{}, {"capacity": 9}, {"capacity": 9, "fpr": 1e-6}], ids=str)
def test_the_hash_is_the_documented_one(keys, as_bytes, options):
    found = build_filter(keys, seed=3, **{"fpr": 2e-4} | options)
    assert all(answers(bytes(found), map(as_bytes, keys)))


@pytest.mark.parametrize("capacity", [None, 3000])
@pytest.mark.parametrize("fpr", [0.5, 0.1, 0.01, 1e-4, 1e-9])
def test_each_layout_answers_as_documented_and_keeps_its_rate(fpr, capacity):
    found = build_filter(np.arange(3000), fpr=fpr, capacity=capacity)
    queries = np.arange(2500, 2_003_000)
    passed = found.contains(queries)
    as_bytes = [each.tobytes() for each in queries[:3000]]
    assert passed[:3000].tolist() == answers(bytes(found), as_bytes) and passed[:500].all()
    expected = 2_000_000 * found.expected_rate
    assert fpr / 2 < found.expected_rate <= fpr
    assert abs(passed[500:].sum() - expected) < 5 * math.sqrt(expected) + 1
    for kernel in _runtime.available_kernels():
        assert (load_filter(bytes(found), kernel=kernel).contains(queries) == passed).all()


def test_a_fuse_filter_is_built_for_any_number_of_keys():
    attempts = set()
    for count in [*range(1, 300), 11_500, 12_400, 37_400]:
        keys = np.arange(count).repeat(2) * count
        found = build_filter(keys, seed=count)
        assert found.contains(keys).all()
        attempts.add(parts(bytes(found))["probes"][4])
    assert len(attempts) > 1, "no build needed a second attempt"


def test_the_default_is_as_small_as_a_binary_fuse_filter():
    """Graf and Lemire's has 1.125 cells a key from a million on, and 1% takes 7 bits a cell."""
    assert build_filter(np.arange(10**6)).nbytes < 1.01 * 1.125 * 7 / 8 * 10**6


@pytest.mark.parametrize("fpr", [0.01, 1e-5])
@pytest.mark.parametrize(
    ("options", "key"),
    [({}, int), ({"text": True}, str), ({"columns": ["a", "b"]}, lambda k: (k, -k))],
    ids=["uint64", "text", "columns"],
)
def test_a_filter_starts_empty_and_fills_its_room(options, key, fpr):
    found, keys = build_filter([], capacity=20_000, fpr=fpr, **options), [*map(key, range(99_000))]
    size = found.nbytes
    assert found.expected_rate == 0 and not found.contains(keys).any()
    found.insert(keys[:20_000])
    assert found.nbytes == size < 1.15 * 20_000 * -math.log2(fpr) / math.log(2) / 8
    assert found.contains(keys[20_000:]).mean() < 1.1 * fpr + 5e-5
    again = load_filter(bytes(found), keys[:20_000])
    again.insert(keys[20_000:])
    assert load_filter(bytes(again), keys).expected_rate <= 1.1 * fpr and again.nbytes > size


def test_keys_are_compared_whole():
    rows = build_filter([(0.0, 0.1), (-0.0, 7.0)], fpr=1e-9)
    queries = [(-0.0, 0.1), (0, 7), (0, np.nextafter(0.1, 1)), (math.nan, 7)]
    assert rows.contains(queries).tolist() == [True, True, False, False]
    long = b"x" * 5000
    assert build_filter([long], fpr=1e-9).contains([long, long[1:] + b"y"]).tolist() == [
        True,
        False,
    ]
    assert build_filter([2**63], fpr=1e-9).contains([2**63, 2**63 + 1]).tolist() == [True, False]


def test_text_keys_come_from_their_column_of_a_table():
    found = build_filter(["apple"], features={"size": [5]}, fpr=1e-6)
    found.insert(pd.DataFrame({"size": [4, 4], "Key": ["kiwi", "lime"]}))
    assert found.contains(["kiwi", "lime", "Key"], [[4]] * 3).tolist() == [True, True, False]
    assert build_filter([b"a\0"], fpr=1e-6).contains({"key": [b"a\0", b"a"]}).tolist() == [1, 0]


def test_ids_that_float64_cannot_hold_get_a_warning():
    assert "give such ids as uint64" in build_filter({"id": [2**60, 2**60 + 1]}).describe()


def test_uint64_keys_with_a_histogram():
    edges = [2**63, 2**63 + 2**49, 2**63 + 2**51]
    found = build_filter(INTEGERS, histogram=Histogram({"key": edges}, [1, 3]), fpr=0.001)
    random = np.random.default_rng(0)
    queries = np.r_[
        random.integers(*edges[:2], 100_000, np.uint64),
        random.integers(*edges[1:], 300_000, np.uint64),
    ]
    assert found.learned and found.contains(INTEGERS).all()
    assert found.contains(queries).mean() < 0.0012
    assert "weighted by its histogram" in found.describe()


def test_text_with_features_and_a_cap_near_keys():
    found = build_filter(TEXTS, features={"a": FEATURES[:, 0], "b": FEATURES[:, 1]}, near_fpr=0.1)
    assert found.learned and found.columns == ("a", "b") and found.worst_rate <= 0.1
    assert found.contains([text.encode() for text in TEXTS], FEATURES).all()
    assert found.contains([text + "?" for text in TEXTS], FEATURES).mean() < 0.12


def test_a_fixed_shape_and_share_with_odd_keys():
    odd = [(math.inf, 1, 3), (1e300, 1, 3), (1e-310, 5e-324, 3)]
    keys = np.r_[np.c_[ROWS[:1500], np.full(1500, 3)], odd]
    found = build_filter(keys, queries="uniform", hidden=(12, 5), share=0.05)
    assert found.proved_share == 0.05 and found.notes["network"] == "3-12-5-1"
    assert found.contains(keys).all()


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        (uniform(3000), "does not pay"),
        (ROWS[:50], "so few keys"),
        (np.tile(ROWS, 5), "takes 1 to 8 columns"),
        (TEXTS, "only from a sample"),
    ],
    ids=["uniform", "few", "wide", "no features"],
)
def test_a_plain_filter_says_why(keys, why):
    found = build_filter(keys, queries="uniform")
    assert not found.learned and why in found.notes["plain_because"]
    assert found.contains(keys).all() and found.worst_rate <= 0.01


@pytest.mark.parametrize("options", [{}, {"hidden": (4,)}], ids=["default", "with a network"])
def test_the_rate_holds_for_any_queries_unless_some_are_stated(options):
    keys = np.r_[ROWS[::2], [[1e4, -1e4]]]  # The outlier leaves most of the box empty.
    found = build_filter(keys, **options)
    near = np.concatenate([ROWS[1::2] + k * 1e-9 for k in range(25)])
    assert found.worst_rate <= 0.01 and found.contains(near).mean() < 0.0115


def test_a_table_gives_the_same_keys_by_path_and_as_a_frame(tmp_path):
    frame = pd.DataFrame(ROWS[:200], columns=["Lat", "Long"]).astype("float32")
    frame.to_parquet(path := tmp_path / "points.parquet")
    found = build_filter(path, columns=["Lat", "Long"], fpr=1e-6)
    assert found.contains(pd.read_parquet(path)).all()
    assert bytes(found) == bytes(build_filter(frame, fpr=1e-6))


def test_inserts_survive_saving_and_keep_the_rate(tmp_path):
    found = load_filter(KEPT / "v1_filter_columns.ouro")
    more, digest = np.random.default_rng(0).uniform(-50, 50, (60_000, 2)), found.digest
    with pytest.raises(Rejected, match="may miss the key at position"):
        load_filter(bytes(found), more)
    with pytest.raises(InputError, match=r"position 1 .* NaN"):
        found.insert([(99, 99), (math.nan, 0)])
    assert not found.contains([(99, 99)])[0]
    for part in np.split(more, 3):
        found.insert(part)
    found.save(tmp_path / "more.ouro")
    again = load_filter(tmp_path / "more.ouro", np.r_[ROWS, more])
    assert again.digest == found.digest != digest
    assert again.expected_rate <= 0.011 and again.contains(uniform(200_000)).mean() < 0.0115


def test_the_same_seed_gives_the_same_bytes():
    first, second = (bytes(build_filter(ROWS[::3], hidden=(4,))) for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ([], {"capacity": 0}, "the capacity must be from 1"),
        ([1], {"capacity": 9, "queries": "uniform"}, "a capacity is plain"),
        ([(1, math.nan)], {}, "position 0 .* NaN"),
        ([1], {"fpr": 1}, "fpr, a share such as 0.01, must be"),
        ([1], {"fpr": math.nan}, "must be from"),
        ([1], {"near_fpr": 0.001}, "near keys must be from 0.01"),
        ([1], {"hidden": (65,)}, "width must be from 1 to 64"),
        ([1], {"histogram": Histogram({"ky": [0, 9]}, [1])}, "key"),
        ([1], {"histogram": Histogram({"key": [-1, 9]}, [1])}, "from 0 to 2"),
        (["a", 1], {}, "position 1 .* neither bytes"),
        (["a"], {"features": [[1], [2]]}, "1 keys and 2 rows"),
        (["a"], {"hidden": (8,)}, "there can be no network"),
        ({"a": [1]}, {"columns": ["b"]}, "no column 'b'"),
        (np.array([b"a\0", b"bc"]), {}, "drops zero bytes"),
        ({"at": np.array([1], "datetime64[s]")}, {}, "real numbers, not datetime64"),
        ([[10**400, 1]], {}, "is not a finite number"),
        ([1], {"queries": "normal"}, "unknown kind of queries"),
        ([1], {"hidden": 8}, "a list of widths"),
        (["a"], {"features": 3}, "give the features as"),
        ({1, 2}, {}, "give the keys as a list"),
    ],
)
def test_bad_input(keys, options, words):
    with pytest.raises(InputError, match=words):
        build_filter(keys, **options)
