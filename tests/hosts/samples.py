"""Bundles for hosts in other languages, and the answers that they must get.

PYTHONPATH=tests python samples.py FOLDER
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from encoders import DAY, HOMES, encoded, specs_of
from sample_keys import FEATURES, INTEGERS, ROWS, SORTED, TEXTS

from ouroboros import (
    Categories,
    Layer,
    Network,
    Range,
    Reachability,
    SpecSet,
    generate_key,
    load,
    sign,
)
from ouroboros.graph.encoder import Encoder
from ouroboros.graph.integers import IntegerLayer, IntegerNetwork
from ouroboros.verify import verify

INPUTS = {"load": (0, 1), "depth": Range(0, 16, integer=True), "größe": (-1, 1)}


def write_samples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    columns = [random.uniform(0, 1, 40), random.integers(0, 17, 40), random.uniform(-1, 1, 40)]
    rows = np.array(columns, np.float32).T
    expected = {"rows": rows}

    def prove(name, network, specs, arithmetic=None):
        model = verify(network, specs, arithmetic=arithmetic).model
        model.save(folder / f"{name}.ouro")
        return model

    def floats(name, outputs=("µs", "cost"), most=1000, arithmetic=None):
        hidden = Layer(random.normal(size=(8, 3)), random.normal(size=8), "relu")
        last = Layer(random.normal(size=(len(outputs), 8)), random.normal(size=len(outputs)))
        specs = SpecSet(INPUTS, outputs, [Reachability(f"cost <= {most}")])
        expected[name] = prove(name, Network([hidden, last]), specs, arithmetic).predict(rows)

    floats("first")
    floats("second")
    floats("weaker", most=2000)
    floats("wider", outputs=("µs", "cost", "more"))
    floats("real", arithmetic="real")
    damaged = bytearray((folder / "first.ouro").read_bytes())
    damaged[-1] ^= 1
    (folder / "damaged.ouro").write_bytes(damaged)

    # 8 y = 2 (count - 2^30) + 3 (16 share) + 5. No float32 tells these counts apart.
    inputs = {"count": Range(2**30, 2**30 + 50, integer=True), "share": (0, 1)}
    specs = SpecSet(inputs, ["y"], [Reachability("y >= 0")])
    layer = IntegerLayer(np.array([[2, 3]], np.int32), np.array([5]), 0, "linear")
    bits, shifts, centre = np.array([0, 4]), np.array([0, 0]), np.array([2**30, 0])
    prove("int", IntegerNetwork(specs.inputs, bits, shifts, centre, (layer,), 3), specs)
    expected["int_rows"] = np.array([[2**30, 0], [2**30 + 1, 0], [2**30 + 50, 16]])
    expected["int"] = np.array([[5], [7], [153]])

    loose, table = Reachability("y < 1e9"), encoded(0)
    row = [[1, np.nan, 3, DAY + 300]]
    expected["table"] = prove("table", table, specs_of(loose)).predict(row)
    expected["table_int"] = prove("table_int", encoded(0, whole=True), specs_of(loose)).predict(row)
    prove("table_fewer", table, specs_of(loose, home=Categories(HOMES[:2])))
    coarse = Encoder([replace(each, double=False) for each in table.encoder.tables])
    prove("table_floats", Network(table.layers, encoder=coarse), specs_of(loose))

    lines = [f"{name} = {json.dumps(values.tolist())}\n" for name, values in expected.items()]
    (folder / "expected.toml").write_text("".join(lines))


def add_for_julia(folder: Path) -> None:
    """A signed bundle, and the keys of the stored index and filters."""
    for name in ("key", "key.pub"):
        (folder / name).unlink(missing_ok=True)
    generate_key(folder / "key")
    first = load(folder / "first.ouro")
    (folder / "signed.ouro").write_bytes(sign(first, folder / "key"))
    more = {"first_digest": first.digest, "texts": TEXTS}
    more |= {"key_rows": ROWS.tolist(), "features": np.asarray(FEATURES).tolist()}
    more |= {"sorted": SORTED.astype(str).tolist(), "integers": INTEGERS.astype(str).tolist()}
    with (folder / "expected.toml").open("a") as file:
        file.writelines(f"{name} = {json.dumps(values)}\n" for name, values in more.items())


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
    add_for_julia(Path(sys.argv[1]))
