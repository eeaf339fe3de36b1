"""Filters that learn from a sample of real queries."""

import math

import numpy as np
import pytest
from checker.forging import edited, parts
from filter_oracle import answers, table_passes

from ouroboros import Histogram, InputError, Rejected, load_filter
from ouroboros.recipes import build_filter

COUNT = 8000


def words(random, count, common):
    """Of any letters, but mostly of the `common` ones."""
    letters = np.array([*"abcdefghijklmnopqrstuvwxyzäß", *common * 6])
    return ["".join(random.choice(letters, random.integers(6, 14))) for _ in range(count)]


def draw(kind, random, count, are_keys):
    """Two classes that overlap."""
    if kind == "text":
        return words(random, count, "aeilnrst" if are_keys else "aeoukmpd")
    if kind == "uint64":
        centre = 2**62 + are_keys * 2**42
        return np.uint64(2**63) + (centre + random.normal(0, 2**40, count)).astype(np.uint64)
    return random.normal(2.2 * are_keys, 1, (count, 3)) * [1, 1e-6, 1e6] - [1, 0, 0]


def as_bytes(keys):
    return [key.encode() if isinstance(key, str) else key.tobytes() for key in keys]


@pytest.fixture(scope="module", params=["text", "uint64", "columns"])
def case(request):
    random, kind = np.random.default_rng(0), request.param
    keys, sample = draw(kind, random, COUNT, True), draw(kind, random, 20_000, False)
    return kind, keys, build_filter(keys, queries=sample, keep_sample=True)


def test_it_is_smaller_and_keeps_its_rate_on_fresh_queries(case):
    kind, keys, found = case
    assert found.learned and found.nbytes < 0.7 * COUNT * -math.log2(0.01) / math.log(2) / 8
    assert load_filter(bytes(found), keys).contains(keys).all()
    assert found.contains(draw(kind, np.random.default_rng(1), 40_000, False)).mean() <= 0.01
    assert found.notes["held_back_queries"] == 4000
    assert found.measured_rate == found.notes["held_back_passed"] / 4000 < 0.013


def test_the_features_are_the_documented_ones(case):
    kind, keys, found = case
    random = np.random.default_rng(2)
    for queries in keys[:500], draw(kind, random, 500, True), draw(kind, random, 500, False):
        numbers = queries if kind == "columns" else None
        assert found.contains(queries).tolist() == answers(bytes(found), as_bytes(queries), numbers)


def test_the_proved_share_is_true_of_the_queries_in_the_file(case):
    kind, _, found = case
    all_parts = parts(bytes(found))
    words, content = all_parts["sample.words"], all_parts["sample.bytes"]
    if kind == "columns":
        queries = [(b"", row) for row in all_parts["sample.numbers"].reshape(-1, 3)]
    else:
        keys = np.split(content, words[:-1].astype(int)) if kind == "text" else words
        queries = [(key.tobytes(), ()) for key in keys]
    share = np.mean([table_passes(all_parts, *query) for query in queries])
    assert len(queries) == 4000 and share <= found.proved_share < share + 0.02


def test_by_default_no_query_is_in_the_file(case):
    kind, _, whole = case
    random = np.random.default_rng(0)
    keys, sample = draw(kind, random, COUNT, True), draw(kind, random, 20_000, False)
    built = build_filter(keys, queries=sample)
    loaded = load_filter(file := bytes(built), keys)
    assert not any(query in file for query in as_bytes(sample))
    assert any(query in bytes(whole) for query in as_bytes(sample[:50]))
    assert (built.proved_share, loaded.proved_share) == (whole.proved_share, 1)
    assert "NOT checked without the sample" in loaded.describe()
    assert loaded.contains(sample).tolist() == whole.contains(sample).tolist()
    loaded.insert(sample[:9])
    assert load_filter(bytes(loaded), sample[:9]).contains(keys).all()
    for required in whole.spec_text, loaded.spec_text:
        with pytest.raises(Rejected, match="cannot be checked without its sample"):
            load_filter(file, require=required)


def test_an_origin_is_no_key():
    random = np.random.default_rng(0)
    keys, sample = random.normal(50, 1, (8001, 1)), random.normal(56, 1, (8000, 1))
    (origin,) = parts(bytes(build_filter(keys, queries=sample)))["table.origins"]
    assert (origin * 32).is_integer()


def test_inserts_survive_saving(case):
    kind, keys, built = case
    found, more = load_filter(bytes(built)), draw(kind, np.random.default_rng(3), 5000, False)
    found.insert(more)
    assert load_filter(bytes(found), more).contains(keys).all()
    assert found.expected_rate <= 0.011 and found.spec_text == built.spec_text


def test_nothing_depends_on_the_queries_that_are_held_back():
    """They are replaced by others that are like keys, and only the measured rate changes."""
    random = np.random.default_rng(0)
    keys, sample = draw("columns", random, COUNT, True), draw("columns", random, 5000, False)
    first = build_filter(keys, queries=sample, seed=4)
    sample[np.random.default_rng(4).permutation(5000)[:1000]] = draw("columns", random, 1000, True)
    second = build_filter(keys, queries=sample, seed=4)
    assert edited(bytes(first), {"notes": "{}"}) == edited(bytes(second), {"notes": "{}"})
    assert first.measured_rate < 0.02 < 0.1 < second.measured_rate


def test_features_of_your_own_odd_keys_and_a_cap_near_keys():
    random = np.random.default_rng(0)
    keys, sample = ([random.bytes(9) for _ in range(COUNT)] for _ in range(2))
    keys[:3] = b"", b"\0", b"x" * 100_000
    features = np.r_[[[math.inf], [-1e308], [5e-324]], random.normal(5, 1, (COUNT - 3, 1))]
    others = random.normal(0, 1, (COUNT, 1))
    found = build_filter(
        keys, features=features, queries=sample, query_features=others, near_fpr=0.1
    )
    assert found.learned and "grid" in found.notes["table"] and found.worst_rate <= 0.1
    assert found.contains(keys, features).all() and found.contains(sample, others).mean() < 0.01


def test_a_model_that_only_guesses_is_not_kept():
    """At this rate, even such a model would make the filter smaller than a plain one."""
    found = build_filter(
        np.arange(0, 200_000, 2) * 977, queries=np.arange(1, 200_000, 2) * 977, fpr=0.014
    )
    assert not found.learned and "does not pay" in found.notes["plain_because"]


@pytest.mark.parametrize(("count", "why"), [(COUNT, "does not pay"), (300, "too little to teach")])
def test_it_stays_plain_where_the_classes_are_alike_or_the_sample_is_small(count, why):
    random = np.random.default_rng(0)
    keys, sample = draw("text", random, COUNT, True), draw("text", random, count, True)
    found = build_filter(keys, queries=sample + keys[:77])
    assert not found.learned and why in found.notes["plain_because"]
    assert found.notes["keys_in_sample"] == 77 and found.notes["held_back_queries"] == count // 5
    assert parts(bytes(found))["sample.bytes"].size == 0


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ([1], {"queries": []}, "no query that is not a key"),
        ([1], {"queries": ["a"]}, "the sample of queries: position 0"),
        ([(1, 2)], {"queries": [(1, math.nan)]}, "query at position 0 .* NaN"),
        ([1], {"queries": [2], "hidden": (8,)}, "a table, not a network"),
        ([1], {"queries": [2], "histogram": Histogram({"key": [0, 9]}, [1])}, "queries once"),
        ([1], {"query_features": [[2]]}, "go with a sample"),
        (["a"], {"features": [[1]], "queries": ["b"]}, "need their features"),
    ],
)
def test_bad_input(keys, options, words):
    with pytest.raises(InputError, match=words):
        build_filter(keys, **options)
