"""Indexes with a right digest and wrong contents. Whatever is accepted must be true."""

from bisect import bisect_left
from collections import Counter
from itertools import product

import numpy as np
import pytest
from checker.forging import edited, parts

from ouroboros import Rejected, load_index
from ouroboros.recipes import build_index

KEYS = np.sort(np.random.default_rng(0).integers(0, 60, 400) ** 2).astype(np.uint64)
FILE = bytes(build_index(KEYS, epsilon=2))


def with_one(name, at, value):
    values = parts(FILE)[name]
    values[at] = value
    return edited(FILE, {name: values})


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        (with_one("stage.2.last", -1, 2**64 - 2), "proof", "end before the last key"),
        (with_one("stage.2.last", 3, 0), "proof", "segment 3 is out of order"),
        (with_one("stage.2.shift", -1, 1), "proof", "overflows in its shift"),
        (with_one("stage.2.shift", 0, 64), "format", "out of range"),
        (with_one("stage.2.slope", 0, 2**26), "format", "out of range"),
        (with_one("stage.2.top", 5, 0), "proof", "does not fit these keys"),
        (with_one("stage.1.top", 0, -100), "proof", "stage.1: for the key"),
        (with_one("stage.1.epsilon", 0, 2**21), "limit", "above 2^20"),
        (with_one("key_count", 0, 401), "proof", "is for 401 keys"),
        (with_one("key_count", 0, 2**40), "limit", "more than"),
        (edited(FILE, {"stage.2.top": [1]}), "format", "differ in length"),
        (edited(FILE, {"stage.2.top": None}), "format", "stage.2.top"),
        (edited(FILE, {"extra": "text"}), "format", "extra"),
        (edited(FILE, {"spec": '{"kind":"index","epsilon":1}'}), "proof", "not within 1"),
        (edited(FILE, {"spec": '{"kind":"index","epsilon":-1}'}), "format", "must read"),
        (edited(FILE, {"kind": "filter"}), "format", "filter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault(checker, file, status, words):
    checker.rejects(file, status, words, keys=KEYS)


def test_an_index_is_no_model_and_meets_requirements(checker):
    checker.rejects(FILE, "format", "index")
    checker.accepts(FILE, keys=KEYS, require='{"kind":"index","epsilon":2}\n')
    stricter = '{"kind":"index","epsilon":1}'
    checker.rejects(FILE, "requirement", "epsilon is 2, above", keys=KEYS, require=stricter)
    checker.rejects(FILE, "argument", "position 1 ", keys=np.r_[KEYS[-1:], KEYS[:-1]])


def test_mutants_prove_nothing_false(checker):
    """The keys are small, so every one that matters can be tried."""
    random, statuses = np.random.default_rng(0), Counter()
    queries = np.r_[
        np.arange(4000, dtype=np.uint64), np.uint64(2) ** np.arange(64, dtype=np.uint64)
    ]
    truth, tensors = np.searchsorted(KEYS, queries), parts(FILE)
    names = [name for name in tensors if name.startswith("stage")]
    for _ in range(600):
        name = random.choice(names)
        at = random.integers(len(tensors[name]))
        value = np.uint64((int(tensors[name][at]) + int(random.choice([-9, -1, 1, 2, 9]))) % 2**64)
        verdict = checker.verdict(with_one(name, at, value.astype(tensors[name].dtype)), keys=KEYS)
        statuses[verdict.status] += 1
        if verdict.model:
            least, most = verdict.model.window(queries).T
            assert ((least <= truth) & (truth <= most) & (most - least <= 4)).all()
            np.testing.assert_array_equal(verdict.model.lower_bound(queries), truth)
    assert min(statuses["accepted"], statuses["proof"]) > 100


def test_mutants_of_a_text_index_prove_nothing_false():
    pieces, random = [b"", b"a", b"b" * 8, b"c" * 13], np.random.default_rng(0)
    every = sorted(set(map(b"".join, product(pieces, repeat=4))))
    keys = sorted(every[k] for k in random.integers(len(every), size=150))
    ends = b"", b"\0", b"\xff"
    queries = sorted({key[:n] + end for key in every for n in range(len(key) + 1) for end in ends})
    truth = np.array([bisect_left(keys, query) for query in queries])
    file, statuses = bytes(build_index(keys, epsilon=2)), Counter()
    names = [name for name in parts(file) if name.startswith(("stage", "node"))]
    assert len(parts(file)["node.count"]) > 10
    for _ in range(1500):
        values = parts(file)[name := random.choice(names)]
        values[random.integers(len(values)) :][:1] += np.array(
            random.choice([-256, -1, 1, 2, 9])
        ).astype(values.dtype)
        try:
            index = load_index(edited(file, {name: values}), keys)
        except Rejected as rejection:
            statuses[rejection.reason] += 1
            continue
        statuses["accepted"] += 1
        least, most = index.window(queries).T
        assert ((least <= truth) & (truth <= most) & (most - least <= 4)).all()
        np.testing.assert_array_equal(index.lower_bound(queries), truth)
    assert min(statuses["accepted"], statuses["proof"], statuses["format"]) > 100
