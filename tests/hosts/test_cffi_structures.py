"""Indexes and filters through the cffi binding."""

from bisect import bisect_left
from pathlib import Path

import numpy as np
import pytest
from checker.forging import parts
from sample_keys import FEATURES, INTEGERS, ROWS, SORTED, TEXTS, TYPED

from ouroboros import load_filter, load_index
from ouroboros.recipes import build_filter, build_index
from ouroboros_cffi import Error, Filter, Index

KEPT = Path(__file__).parents[1] / "compatibility"
INDEX = KEPT / "v1_index.ouro"


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist])
def test_an_index_searches_as_numpy_does(form):
    keys = form(SORTED)
    index, theirs = Index(INDEX, keys), load_index(INDEX, SORTED)
    keys[:] = [0] * len(keys)  # It has a copy.
    queries = np.r_[SORTED, SORTED + np.uint64(1), np.uint64([0, 2**64 - 1])]
    expected = np.searchsorted(SORTED, queries).tolist()
    assert index.lower_bounds(form(queries)).tolist() == expected
    for key, position in zip(queries[::50].tolist(), expected[::50], strict=True):
        assert index.window(key).start <= index.lower_bound(key) == position
        assert position <= index.window(key).stop
    low, high = SORTED[[5, 50]].tolist()
    assert index.range(low, high) == theirs.range(low, high)
    assert len(index) == len(SORTED)
    for name in ("epsilon", "nbytes", "spec_text", "digest", "notes", "kernel", "keys_checked"):
        assert getattr(index, name) == getattr(theirs, name)


@pytest.mark.parametrize("key_type", TYPED)
def test_it_builds_the_index_of_the_package(key_type):
    keys = list(TYPED[key_type])
    index = Index.build(iter(keys[::2]), key_type=key_type, epsilon=4)
    assert bytes(index) == bytes(build_index(keys[::2], key_type=key_type, epsilon=4))
    assert Index(bytes(index)).key_type == key_type
    assert index.lower_bounds(keys).tolist() == [bisect_left(keys[::2], key) for key in keys]
    assert index.range(keys[3], keys[8]) == slice(2, 5)
    with pytest.raises(Error, match="not sorted"):
        Index.build(keys[::-1], key_type=key_type)


def test_an_index_refuses():
    for keys in (SORTED[1:], SORTED[:0], np.arange(len(SORTED))):
        with pytest.raises(Error) as caught:
            Index(INDEX, keys)
        assert caught.value.reason == "proof"
    with pytest.raises(ValueError, match="without its keys"):
        Index(INDEX).lower_bound(1)
    for queries, error in [
        ([-1], OverflowError),
        (np.array([-1]), OverflowError),
        ([0.5], TypeError),
    ]:
        with pytest.raises(error):
            Index(INDEX, SORTED).lower_bounds(queries)


@pytest.mark.parametrize(
    ("name", "keys", "features", "others"),
    [
        ("columns", ROWS, None, ROWS + 2**-10),
        ("plain", ROWS.tolist(), None, (ROWS + 2**-10).tolist()),
        ("uint64", INTEGERS, None, INTEGERS + np.uint64(1)),
        ("bytes", TEXTS, FEATURES, [text + "!" for text in TEXTS]),
    ],
)
def test_a_filter_answers_and_grows_as_in_the_package(name, keys, features, others):
    path = KEPT / f"v1_filter_{name}.ouro"
    found, theirs = Filter(path, keys, features), load_filter(path, keys, features=features)
    assert found.keys_checked and all(found.contains(keys, features))
    assert features is not None or keys[0] in found
    assert found.contains(others, features) == theirs.contains(others, features).tolist()
    with pytest.raises(Error) as caught:
        Filter(path, others, features)
    assert caught.value.reason == "proof"
    found.insert(others, features)
    theirs.insert(others, features)
    assert bytes(found) == bytes(theirs) and Filter(bytes(found), others, features).keys_checked
    for name in ("proved_share", "expected_rate", "worst_rate", "nbytes", "spec_text", "notes"):
        assert getattr(found, name) == getattr(theirs, name)


@pytest.mark.parametrize("capacity", [0, 5000])
@pytest.mark.parametrize(
    ("kind", "keys", "columns"),
    [("uint64", INTEGERS, None), ("bytes", TEXTS, None), ("columns", ROWS, ["größe", "b"])],
)
def test_c_builds_the_filter_that_the_package_does(kind, keys, columns, capacity):
    found = Filter.build(kind, keys, columns=columns or (), fpr=0.02, capacity=capacity, seed=7)
    theirs = build_filter(keys, columns=columns, fpr=0.02, capacity=capacity or None, seed=7)
    assert found.keys_checked and found.spec_text == theirs.spec_text
    assert parts(bytes(found))["front.bits"].tolist() == parts(bytes(theirs))["front.bits"].tolist()
    empty = Filter.build(kind, columns=columns or (), capacity=capacity)
    assert not any(empty.contains(keys))
    empty.insert(keys)
    assert load_filter(bytes(empty), keys).keys_checked


def test_a_filter_refuses():
    rows, texts = (Filter(KEPT / f"v1_filter_{name}.ouro") for name in ("columns", "bytes"))
    for call, message in [
        (lambda: rows.contains([[1.0]]), "rows of"),
        (lambda: rows.contains(ROWS, FEATURES), "no features"),
        (lambda: texts.contains(TEXTS), "features"),
        (lambda: texts.contains(TEXTS, FEATURES[1:]), "rows of features"),
        (lambda: Filter.build("words"), "kind of key"),
        (lambda: Filter.build("columns"), "a list of columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for source, limit, reason in [
        ("absent", None, "io"),
        (INDEX, 9, "limit"),
        (INDEX, None, "format"),
    ]:
        with pytest.raises(Error) as caught:
            Filter(source, max_bytes=limit)
        assert caught.value.reason == reason
