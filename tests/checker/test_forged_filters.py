"""Filters with a right digest and wrong contents. Whatever is accepted must be true."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from checker.forging import edited, parts, proved, replaced
from filter_oracle import table_passes
from sample_keys import ROWS

from ouroboros import Layer, Network, Probability, SpecSet, load_filter
from ouroboros.recipes import build_filter

FILE = (Path(__file__).parent.parent / "compatibility/v1_filter_columns.ouro").read_bytes()
PARTS = parts(FILE)


def changed(**changes):
    return edited(FILE, {name.replace("_", "."): value for name, value in changes.items()})


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        (changed(passes=[PARTS["passes"][0] - 1000]), "proof", "the filter's network"),
        (changed(box=[0, 19, 0, 25]), "proof", "the filter's network"),
        (changed(whole=[1, 0]), "format", "the filter's network"),
        (changed(names="x1\nx0"), "proof", "the filter's network"),
        (changed(model=PARTS["model"][:-1]), "format", "the filter's network"),
        (changed(fpr=[0.005, 1]), "proof", "above its spec's"),
        (changed(fpr=[0.01, 0.02]), "proof", "near keys is above"),
        (changed(front_bits=PARTS["front.bits"] | np.uint64(255)), "proof", "above its spec's"),
        (changed(front_bits=PARTS["front.bits"] << np.uint64(1)), "proof", "may miss the key"),
        (changed(backup_bits=[0]), "proof", "may miss the key"),
        (changed(seed=[1]), "proof", "may miss the key"),
        (changed(inserted_bits=[2**64 - 1] * 999), "proof", "more than half full"),
        (changed(inserted_bits=[0]), "format", "ends inside a stage"),
        (changed(front_bits=[]), "format", "both bits and probes"),
        (changed(probes=[129, 1]), "format", "at most 128"),
        (changed(fpr=[np.nan, 1]), "format", "'fpr' must be"),
        (changed(box=[0, np.nan, 0, 1]), "format", "the filter's network"),
        (changed(box=[0, 1]), "format", "must fit the names"),
        (changed(histogram_bins=[2, 0]), "format", "do not fit together"),
        (changed(cells=[0, 0]), "format", "for uint64 keys"),
        (changed(names="x0\nx0"), "format", "repeated"),
        (changed(keys="words"), "format", "must be columns, uint64 or bytes"),
        (changed(model=[]), "format", "no model has no backup"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault(checker, file, status, words):
    checker.rejects(file, status, words, keys=ROWS)


FUSE = bytes(build_filter(ROWS))
BLOCKED = bytes(build_filter(ROWS, capacity=4000))
TABLE = (Path(__file__).parent.parent / "compatibility/v2_filter_table_columns.ouro").read_bytes()


def with_entry(file, name, at, value):
    values = parts(file)[name]
    values[at] = value
    return edited(file, {name: values})


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        (with_entry(FUSE, "probes", 0, 0), "format", "1 to 32 bits"),
        (with_entry(FUSE, "probes", 0, 33), "format", "1 to 32 bits"),
        (with_entry(FUSE, "probes", 0, 6), "proof", "above its spec's"),
        (with_entry(FUSE, "probes", 2, 3), "format", "unknown layout"),
        (with_entry(FUSE, "probes", 3, 12), "format", "three whole segments"),
        (with_entry(FUSE, "probes", 3, 64), "format", "three whole segments"),
        (with_entry(FUSE, "probes", 4, 99), "proof", "may miss the key"),
        (edited(FUSE, {"front.bits": []}), "format", "three whole segments"),
        (edited(FUSE, {"probes": [7, 0, 1]}), "format", "two numbers or eight"),
        (edited(FUSE, {"table.run": [1]}), "format", "no table has no features"),
        (edited(BLOCKED, {"front.bits": [0] * 5}), "format", "whole blocks"),
        (with_entry(BLOCKED, "front.bits", slice(40), 2**64 - 1), "proof", "above its spec's"),
        (with_entry(BLOCKED, "front.bits", slice(40), 0), "proof", "may miss the key"),
        (edited(TABLE, {"table.threshold": [-9999]}), "proof", "more than it states"),
        (edited(TABLE, {"table.threshold": [9999]}), "proof", "may miss the key"),
        (edited(TABLE, {"table.threshold": [5e-324]}), "format", "one whole number"),
        (edited(TABLE, {"table.threshold": [np.nan]}), "format", "one whole number"),
        (edited(TABLE, {"sample.numbers": ROWS.ravel()}), "proof", "more than it states"),
        (
            edited(TABLE, {"sample.numbers": [], "sample.bytes": [1]}),
            "format",
            "do not fit together",
        ),
        (edited(TABLE, {"sample.numbers": [1, 2, 3]}), "format", "do not fit together"),
        (with_entry(TABLE, "sample.numbers", 0, np.nan), "format", "holds a NaN"),
        (edited(TABLE, {"table.weights": [1, 2, 3]}), "format", "a power of two"),
        (edited(TABLE, {"table.run": [1]}), "format", "otherwise 0"),
        (edited(TABLE, {"table.shifts": [1]}), "format", "for each input"),
        (with_entry(TABLE, "table.shifts", 0, 64), "format", "below 64"),
        (with_entry(TABLE, "table.origins", 0, 0), "format", "at least 2"),
        (edited(TABLE, {"model": [1]}), "format", "not both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_of_a_layout_or_a_table(checker, file, status, words):
    checker.rejects(file, status, words, keys=ROWS)


def test_a_table_is_accepted_up_to_its_exact_share(checker):
    """Its sample is ten queries, of which three are keys that the table passes."""
    loose = edited(TABLE, {"fpr": [0.5, 1], "probes": parts(FUSE)["probes"], "backup.bits": []})
    loose = edited(loose, {"front.bits": parts(FUSE)["front.bits"]})
    rows = np.r_[ROWS, parts(TABLE)["sample.numbers"].reshape(-1, 2)]
    passed = np.array([table_passes(parts(TABLE), b"", row) for row in rows])
    loose = edited(loose, {"sample.numbers": np.r_[rows[passed][:3], rows[~passed][:7]].ravel()})
    checker.accepts(edited(loose, {"passes": [300_000]}), keys=ROWS)
    checker.rejects(edited(loose, {"passes": [299_999]}), "proof", "passes 3 of its 10", keys=ROWS)


def test_a_sample_is_part_of_a_requirement(checker):
    own = load_filter(TABLE).spec_text
    checker.accepts(FUSE, keys=ROWS, require=own)
    checker.accepts(TABLE, keys=ROWS, require=own)
    other = with_entry(TABLE, "sample.numbers", 0, parts(TABLE)["sample.numbers"][0] + 1e-9)
    checker.rejects(other, "requirement", "other queries", keys=ROWS, require=own)


def test_requirements(checker):
    own = load_filter(FILE).spec_text
    checker.accepts(FILE, keys=ROWS, require=replaced(own, '"fpr":0.01', '"fpr":0.02') + "\n")
    checker.accepts(bytes(build_filter(ROWS, hidden=())), keys=ROWS, require=own)
    for old, new, words in [
        ('"fpr":0.01', '"fpr":0.009', "fpr is 0.01, above"),
        ('"near_fpr":1', '"near_fpr":0.5', "near_fpr is 1, above"),
        ("19.75", "19.5", "other queries"),
        ('"x0"', '"y"', "other names"),
    ]:
        checker.rejects(FILE, "requirement", words, keys=ROWS, require=replaced(own, old, new))
    checker.accepts(FILE, keys=ROWS, require=json.dumps(json.loads(own), indent=1))
    for text in ["{}", '{"kind":"index","epsilon":1}', own[:-1], own + "}", own[:-2] + '"1"}']:
        checker.rejects(FILE, "argument", "the required spec", keys=ROWS, require=text)


def around(network, arithmetic="float32"):
    """A filter on the unit square that is nothing but `network`."""
    specs = SpecSet(
        {"x0": [0, 1], "x1": [0, 1]}, "score", [Probability("score <= 0", at_least=0.55)]
    )
    model = np.frombuffer(proved(network, specs, arithmetic), np.uint8)
    hashed = {"front_bits": [], "backup_bits": [0], "probes": [0, 1]}
    return changed(model=model, box=[0, 1, 0, 1], passes=[450_000], fpr=[0.5, 1], **hashed)


def test_a_score_within_the_rounding_term_does_not_count(checker):
    """The score is x0 - 0.75. Added to 2^12 first, as another order may, x0 loses its last bits."""
    hidden = Layer([[1, 0], [0, 0], [0, 0]], [0, 2**12, 2**12], "relu")
    file = around(Network([hidden, Layer([[1, 1, -1]], [-0.75])]))
    checker.accepts(file, keys=np.array([[0.85, 0]]))
    close = np.array([[0.75 + 2**-11, 0]])
    assert load_filter(file).contains(close)[0]
    checker.rejects(file, "proof", "may miss the key", keys=close)
    checker.rejects(file, "proof", "may miss the key", keys=np.array([[1 + 1e-12, 0]]))


def test_only_a_float32_relu_network_will_do(checker):
    keys, last = np.array([[0.9, 0]]), Layer([[1]], [-0.75])
    relu = Network([Layer([[1, 0]], [0], "relu"), last])
    checker.accepts(around(relu), keys=keys)
    checker.rejects(around(relu, "real"), "format", "real", keys=keys)
    leaky = Network([Layer([[1, 0]], [0], "leaky-relu", [0.5]), last])
    checker.rejects(around(leaky), "format", "ReLU layers", keys=keys)


def test_mutants_miss_no_key(checker):
    random, statuses, keys = np.random.default_rng(0), Counter(), ROWS[::16].copy()
    small = around(Network([Layer([[0, 1]], [0], "relu"), Layer([[1]], [-0.75])]))
    files = [bytes(build_filter(keys)), BLOCKED, TABLE, small]
    for _ in range(800):
        file = files[random.integers(4)]
        own = keys if file is not small else np.c_[keys[:, 0] / 20, 0.76 + keys[:, 1] / 120]
        tensors = {k: v for k, v in parts(file).items() if isinstance(v, np.ndarray) and v.size}
        name = random.choice(list(tensors))
        raw = tensors[name].view(np.uint8)
        raw[random.integers(len(raw))] ^= 1 << random.integers(8)
        verdict = checker.verdict(edited(file, {name: tensors[name]}), keys=own)
        statuses[verdict.status] += 1
        assert verdict.model is None or verdict.model.contains(own).all()
    assert min(statuses["accepted"], statuses["proof"], statuses["format"]) > 20
