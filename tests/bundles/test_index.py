"""The learned index against numpy's binary search."""

from bisect import bisect_left, bisect_right

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ouroboros import InputError, Rejected, _runtime, load_index
from ouroboros.recipes import build_index

TOP = 2**64 - 1
RANDOM = np.random.default_rng(0)
SETS = {
    "one key": [7],
    "only 0": [0],
    "only the largest": [TOP],
    "both ends": [0, TOP],
    "all equal": [2**63] * 5000,
    "long runs at both ends": [0] * 3000 + [5, 6] + [TOP] * 3000,
    "dense above 2^63": [2**63 + 12345 + k for k in range(20_000)],
    "dense up to the largest": [TOP - k for k in range(5000)],
    "powers of two": [2**k + step for k in range(1, 64) for step in (-1, 0, 1)] * 7,
    "uniform": RANDOM.integers(2**64, size=30_000, dtype=np.uint64),
    "lognormal": (RANDOM.lognormal(0, 2, 30_000) * 1e9).astype(np.uint64),
    "runs": np.repeat(RANDOM.integers(10**6, size=3000), RANDOM.zipf(2, 3000).clip(0, 5000)),
}
KERNELS = [name for name in _runtime.available_kernels() if name != "neon"]


def as_sorted(keys):
    return np.sort(np.array(keys, np.uint64))


def confirm_exact(index, keys):
    one, random = np.uint64(1), np.random.default_rng(1)
    absent = random.integers(keys[0], keys[-1], 2000, np.uint64, endpoint=True)
    queries = np.r_[keys, keys - one, keys + one, absent, as_sorted([0, 2**63, TOP])]
    truth = np.searchsorted(keys, queries)
    np.testing.assert_array_equal(index.lower_bound(queries), truth)
    least, most = index.window(queries).T
    assert ((least <= truth) & (truth <= most) & (most - least <= 2 * index.epsilon)).all()
    for key in queries[:: len(queries) // 20].tolist():
        equal = np.flatnonzero(keys == np.uint64(key))
        assert np.arange(len(keys))[index.range(key, key)].tolist() == equal.tolist()


@pytest.mark.parametrize("epsilon", [1, 8, 16, 32, 100, 2**20])
@pytest.mark.parametrize("name", SETS)
def test_every_kernel_is_exact(name, epsilon):
    keys = as_sorted(SETS[name])
    file = bytes(build_index(keys, epsilon=epsilon))
    for kernel in KERNELS:
        confirm_exact(load_index(file, keys, kernel=kernel), keys)


CLUSTERS = st.tuples(st.integers(0, TOP), st.lists(st.integers(0, 40), min_size=1, max_size=60))


@settings(max_examples=150)
@given(st.lists(CLUSTERS, min_size=1, max_size=12), st.integers(1, 40))
def test_any_clusters(clusters, epsilon):
    keys = as_sorted([min(start + step, TOP) for start, steps in clusters for step in steps])
    confirm_exact(build_index(keys, epsilon=epsilon), keys)


def test_a_long_run_costs_no_more_than_a_short_one():
    keys = as_sorted(SETS["lognormal"])
    longer = np.insert(keys, 15_000, np.full(10**6, keys[15_000]))
    assert build_index(longer).nbytes <= build_index(keys).nbytes + 64


def test_ranges():
    index = build_index([3, 5, 5, 9, TOP])
    assert index.lower_bound(5) == 1
    assert (index.range(5, 9), index.range(0, TOP)) == (slice(1, 4), slice(0, 5))
    assert (index.range(6, 8), index.range(9, 3)) == (slice(3, 3), slice(3, 3))


def test_a_budget_gives_the_least_epsilon_that_fits():
    keys = as_sorted(SETS["runs"])
    index = build_index(keys, max_bytes=3000)
    assert index.nbytes <= 3000 < build_index(keys, epsilon=index.epsilon // 2).nbytes
    with pytest.raises(InputError, match="no index fits in 10 bytes"):
        build_index(keys, max_bytes=10)


def test_trained_networks_are_served_exactly():
    keys = as_sorted(np.cumsum(np.arange(3000) // 20 + 1) + 2**62)
    index = build_index(keys, epsilon=128, hidden=(16, 8))
    assert index.notes["networks"] == 2
    confirm_exact(index, keys)


def test_it_keeps_its_own_keys():
    keys = np.arange(1000, dtype=np.uint64)
    index = build_index(keys)
    keys[:] = 0
    assert index.lower_bound(500) == 500


def test_other_keys_are_rejected_and_none_are_not_searched():
    keys = as_sorted(SETS["lognormal"])
    file = bytes(build_index(keys))
    with pytest.raises(Rejected, match="does not fit these keys"):
        load_index(file, keys * np.uint64(2))
    with pytest.raises(Rejected, match="is for 30000 keys of uint64, and there are 29999"):
        load_index(file, keys[1:])
    unchecked = load_index(file)
    assert not unchecked.keys_checked and "NOT checked" in unchecked.describe()
    with pytest.raises(InputError, match="without its keys"):
        unchecked.lower_bound(1)


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ([1, 5, 4], {}, "4 at position 2 .* follows 5"),
        ([], {}, "there are 0"),
        ([1, -1], {"key_type": "uint64"}, "position 1 .* not a whole number"),
        ([2**64], {}, "position 0"),
        (np.array([1.5]), {"key_type": "int64"}, "position 0"),
        (np.array([2.0**60]), {"key_type": "uint64"}, "need an integer type"),
        ([0.5, np.nan], {}, "position 1 .* float64"),
        ([2**53 + 1], {"key_type": "float64"}, "position 0"),
        ([2**63], {"key_type": "int64"}, "position 0"),
        (["a", "B"], {}, "position 1 .* byte by byte"),
        (["a", 1], {}, "neither bytes nor a string"),
        ([-1], {"epsilon": 32, "hidden": (8, 8)}, "uint64 keys only"),
        ([1], {"key_type": "int"}, "did you mean 'int64'"),
        ([1], {"epsilon": 0}, "epsilon must be"),
        ([1], {"epsilon": 4, "max_bytes": 1000}, "chooses the size itself"),
        ([1], {"hidden": (8, 8)}, "need an epsilon of 32"),
    ],
)
def test_bad_input(keys, options, words):
    with pytest.raises(InputError, match=words):
        build_index(keys, **options)


PIECES = st.sampled_from([b"", b"\0", b"a", b"\xff", b"/usr/share/doc/", b"\0" * 7, b"abcdefg"])
OF_TYPE = {
    "int64": st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9),
    "float64": st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 5e-324]),
    "text": st.lists(PIECES, max_size=5).map(b"".join),
}


@pytest.mark.parametrize("key_type", OF_TYPE)
@settings(max_examples=60)
@given(data=st.data(), epsilon=st.sampled_from([1, 2, 16]))
def test_each_type_searches_as_bisect_does(key_type, data, epsilon):
    keys = sorted(data.draw(st.lists(OF_TYPE[key_type], min_size=1, max_size=60)) * 2)
    queries = keys + data.draw(st.lists(OF_TYPE[key_type], max_size=20))
    index = load_index(bytes(build_index(keys, key_type=key_type, epsilon=epsilon)), keys)
    truth = [bisect_left(keys, query) for query in queries]
    assert index.key_type == key_type and index.lower_bound(queries).tolist() == truth
    least, most = index.window(queries).T
    assert ((least <= truth) & (truth <= most) & (most - least <= 2 * epsilon)).all()
    assert index.lower_bound(queries[-1]) == truth[-1]
    assert index.range(keys[0], keys[1]) == slice(0, bisect_right(keys, keys[1]))


@pytest.mark.parametrize(
    ("keys", "key_type"),
    [
        ([0, 2**64 - 1], "uint64"),
        (np.array([0.0, 7.0]), "uint64"),
        (np.array([-1, 7], np.int32), "int64"),
        ([-(2**63), 2**63 - 1], "int64"),
        ([-np.inf, 1, 2.5], "float64"),
        (np.float32([0.1, 2]), "float64"),
        (["Z", "a", "ä"], "text"),
        ([b"", b"\0"], "text"),
    ],
)
def test_the_type_follows_from_the_keys(keys, key_type):
    index = build_index(keys)
    assert index.key_type == key_type
    assert index.lower_bound(keys).tolist() == list(range(len(keys)))


def test_a_long_shared_prefix_costs_its_own_bytes_once():
    ends = sorted(f"{k * 7919 % 10007}/{k}" for k in range(5000))
    short, long = (
        build_index([f"{start}{end}" for end in ends]) for start in ("", "https://" * 99)
    )
    assert long.nbytes == short.nbytes + 8 * 99


@pytest.mark.parametrize("built", ["uint64", "int64"])
@pytest.mark.parametrize("required", [None, "uint64", "int64"])
def test_a_requirement_is_for_one_type_of_key(built, required):
    bundle = bytes(build_index([1, 2], key_type=built))
    text = '{"kind":"index","epsilon":16' + (f',"keys":"{required}"}}' if required else "}")
    if built == (required or "uint64"):
        assert load_index(bundle, require=text).key_type == built
    else:
        with pytest.raises(Rejected, match="other keys than required"):
            load_index(bundle, require=text)
