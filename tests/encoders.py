"""Networks with an encoder, over every kind of input; and its definition, in exact numbers."""

import math
from datetime import date
from fractions import Fraction
from itertools import product

import numpy as np

from ouroboros import Categories, Layer, Network, Range, SpecSet
from ouroboros.graph.encoder import Encoder, Table
from ouroboros.graph.integers import IntegerLayer, IntegerNetwork
from ouroboros.specs.ranges import as_box

HOMES = ["own", "rent", 'a "b"/*?', "größe"]
INPUTS = {
    "home": Categories(HOMES, missing=True),
    "debt": Range(-2.1, 3.3, missing=True),
    "n": Range(0, 6, integer=True),
    "day": Range(date(2024, 1, 1), date(2024, 1, 2)),
}
DAY = 1_704_067_200.0
KNOTS = [
    [0, 1, 2, 3],
    [-2, -0.5, 0, 0.125, 3],
    [0, 1, 4, 6],
    [DAY, DAY + 1, DAY + 600, DAY + 86400],
]
GRID = np.array(
    list(
        product(
            [0, 1, 2, 3, np.nan],
            [*np.linspace(-2.1, 3.3, 28), -0.5, 0, 0.125, 3, np.nan],
            range(7),
            DAY + np.array([0, 0.5, 1, 300, 600, 40000, 86400]),
        )
    )
)


def encoded(seed, whole=False, rising=(), signed=False):
    """The features of the `rising` inputs rise. If `signed`, no weight is negative."""
    random, bits = np.random.default_rng(seed), [0, 8, 0, 2]
    tables = []
    for name, knots, own in zip(INPUTS, KNOTS, bits, strict=True):
        values = random.integers(-900, 900, (len(knots) + 1, random.integers(1, 3)), np.int32)
        if name in rising:
            values[:-1].sort(axis=0)
        knots = np.ldexp(np.array(knots, float), own * whole)
        tables.append(Table(knots, values, name == "day", own if whole else None))
    encoder = Encoder(tables)
    first, last = random.integers(-9, 10, (6, len(encoder.owners))), random.integers(-9, 10, (1, 6))
    first, last = (np.abs(first), np.abs(last)) if signed else (first, last)
    bias = random.integers(-3000, 3000, 6)
    if not whole:
        layers = [Layer(first / 4096, bias / 4096, "relu"), Layer(last / 8, [0])]
        return Network(layers, encoder=encoder)
    layers = (
        IntegerLayer(first.astype(np.int32), bias, 0, "relu"),
        IntegerLayer(last.astype(np.int32), np.zeros(1, np.int64), 3, "linear"),
    )
    none = np.zeros(4, np.int64)
    return IntegerNetwork(as_box(INPUTS), np.array(bits), none, none, layers, 12, encoder)


def specs_of(*specs, **inputs):
    return SpecSet(INPUTS | inputs, "y", specs)


def exact_features(table, value):
    """On the line between two knots, with no rounding."""
    if math.isnan(value):
        return table.values[-1].tolist()
    knots = list(map(Fraction, table.user_knots.tolist()))
    x = min(max(Fraction(value if table.double else float(np.float32(value))), knots[0]), knots[-1])
    k = min(sum(knot <= x for knot in knots), len(knots) - 1)
    along = (x - knots[k - 1]) / (knots[k] - knots[k - 1])
    pairs = zip(table.values[k - 1].tolist(), table.values[k].tolist(), strict=True)
    return [a + (b - a) * along for a, b in pairs]
