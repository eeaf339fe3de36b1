"""Large bundles of format 1, one for each method of proof. Never rewrite one.

Each spec was tightened by bisection until the release's checker only just accepted its certificate.
`work` is what that checker spent, and `outputs` the SHA-256 of its answers.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import ouroboros

HERE = Path(__file__).with_name("tight")
EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_loads_under_the_same_work_limit_with_the_same_bits(name):
    expected = EXPECTED[name]
    model = ouroboros.load(HERE / name, allow_real=True, work_limit=expected["work"])
    assert list(model.proved) == expected["proved"]
    sides = model.specs.inputs.values()
    low, high = np.array([(float(side.low), float(side.high)) for side in sides]).T
    rows = low + (high - low) * ((np.arange(len(low)) * 0.37 + np.arange(64)[:, None] * 0.113) % 1)
    rows = np.where([side.integer for side in sides], rows.round(), rows)
    assert hashlib.sha256(model.predict(rows).tobytes()).hexdigest() == expected["outputs"]


def test_an_index():
    keys = np.unique(np.arange(1, 300_001, dtype=np.uint64) ** np.uint64(3) % np.uint64(2**40 + 15))
    index = ouroboros.load_index(HERE / "v1_index.ouro", keys)
    assert index.lower_bound(keys).tolist() == list(range(len(keys)))


def test_a_filter():
    x = np.arange(30_000) * 0.618034 % 1
    keys = {"x": x, "y": (np.sin(6 * x) + np.arange(30_000) * 0.754878 % 1 / 5).round(6)}
    found = ouroboros.load_filter(HERE / "v1_filter.ouro", keys)
    assert found.learned and found.contains(keys).all()
