"""Bundles of each format, as first written. Never rewrite one: add new files beside them."""

import json
from pathlib import Path

import numpy as np
import pytest
from sample_keys import FEATURES, INTEGERS, ROWS, SORTED, TEXTS, TYPED

import ouroboros
from ouroboros.specs.text import to_text

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
# The keys, and how many of the same queries, moved a little, it lets through.
FILTERS = {
    "v1_filter_columns.ouro": (ROWS, None, ROWS + 2**-10, 553),
    "v1_filter_uint64.ouro": (INTEGERS, None, INTEGERS + np.uint64(1), 419),
    "v1_filter_bytes.ouro": (TEXTS, FEATURES, [text + "!" for text in TEXTS], 388),
    "v1_filter_plain.ouro": (ROWS, None, ROWS + 2**-10, 44),
    "v2_filter_plain_fuse.ouro": (INTEGERS, None, INTEGERS + np.uint64(1), 25),
    "v2_filter_plain_blocked.ouro": (TEXTS, None, [text + "!" for text in TEXTS], 17),
    "v2_filter_table_columns.ouro": (ROWS, None, ROWS + 2**-10, 329),
    "v2_filter_table_uint64.ouro": (INTEGERS, None, INTEGERS + np.uint64(1), 1020),
    "v2_filter_table_bytes.ouro": (TEXTS, None, [text + "!" for text in TEXTS], 3767),
}


def test_every_bundle_is_listed():
    indexes = "v1_index.ouro", *(f"v2_index_{key_type}.ouro" for key_type in TYPED)
    assert {path.name for path in HERE.glob("*.ouro")} == {*EXPECTED, *FILTERS, *indexes}


@pytest.mark.parametrize("name", EXPECTED)
def test_opens_whole_and_answers_with_the_same_bits(name):
    expected = EXPECTED[name]
    model = ouroboros.load(HERE / name, require=expected["spec"], allow_real=True)
    assert model.arithmetic == expected["arithmetic"]
    assert to_text(model.specs) == expected["spec"]
    assert model.predict(expected["rows"]).tolist() == expected["outputs"]


def test_an_index_opens_whole():
    index = ouroboros.load_index(HERE / "v1_index.ouro", SORTED)
    assert index.spec_text == '{"kind":"index","epsilon":8}'
    assert index.lower_bound(SORTED).tolist() == np.searchsorted(SORTED, SORTED).tolist()


@pytest.mark.parametrize(("key_type", "keys"), TYPED.items(), ids=TYPED)
def test_an_index_of_another_type_opens_whole(key_type, keys):
    index = ouroboros.load_index(HERE / f"v2_index_{key_type}.ouro", keys)
    assert (index.key_type, index.epsilon) == (key_type, 8)
    assert index.lower_bound(keys).tolist() == list(range(len(keys)))


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_opens_whole_and_hashes_alike(name):
    keys, features, others, passed = FILTERS[name]
    found = ouroboros.load_filter(HERE / name, keys, features=features)
    assert found.learned == ("plain" not in name)
    assert found.contains(keys, features).all()
    assert found.contains(others, features).sum() == passed
