"""Trains the model of a table, and proves it.

A network is slow to learn how a narrow range differs from a slightly wider one. So it is told each
range's own share of the rows, beside where the range starts and ends. All three move one way as the
range widens, and the steps that compute them are in the bundle and in its proof."""

from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Float32s, Floats
from ouroboros.bundles.model import Model, load
from ouroboros.bundles.writing import BY_SIGNS, BY_TREE, LEAF, Proof, encode
from ouroboros.errors import NotProved
from ouroboros.graph.dense import Layer
from ouroboros.graph.encoder import Encoder, Table
from ouroboros.graph.network import Network
from ouroboros.graph.sparse import Sparse
from ouroboros.recipes.postgres.queries import make_queries, rows_in_table
from ouroboros.recipes.postgres.sample import ALL, FAR, NULL, Sample, Shares
from ouroboros.specs.kinds import Monotonicity, Reachability
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train import train

OUTPUT = "log_share"
_QUERIES, _HELD_OUT, _STEPS, _HIDDEN = 200_000, 5000, 100_000, (32, 32, 32)
_SHARE_OF_OWN = 0.1  # Of the queries in training, however few the user's are.
_WEIGHT_POWER = 0.2  # Of its count: a small one is mostly chance, and moves few plans.
_MOST_WEIGHT = 50  # Of one of them.
_HINGE_RATIO = 1.6  # Of neighbouring widths, between which a logarithm is taken as straight.


def specs_for(names: Sequence[str]) -> SpecSet:
    """The extension requires the same, in integrations/postgres/src/checking.c."""
    side = Range(Decimal(repr(NULL)), Decimal(repr(FAR)))
    inputs = {f"{name}_{end}": side for name in names for end in ("low", "high")}
    outputs = [OUTPUT, *(f"share_{k + 1}" for k in range(len(names)))]
    return _specs(inputs, outputs, list(inputs)[::2])


def _specs(inputs: dict[str, Range], outputs: list[str], falling: list[str]) -> SpecSet:
    rising = [name for name in inputs if name not in falling]
    words = "a wider predicate never gets a smaller"
    wider = [
        Monotonicity(
            each, increasing=rising, decreasing=falling, tolerance=0, name=f"{words} {each}"
        )
        for each in outputs
    ]
    most = Reachability(f"{OUTPUT} <= 0", name="no estimate is above the table's size")
    return SpecSet(inputs, outputs, [*wider, most])


def share_from(outputs: Float32s) -> Floats:
    """As the extension has it: the network's share, held between the least and the most that the
    columns' own shares allow. For one column, those are the same."""
    own = outputs[:, 1:].astype(np.float64).clip(0, 1)
    least = 1 - (1 - own).sum(axis=1)
    return np.asarray(np.exp(outputs[:, 0].astype(np.float64)).clip(least, own.min(axis=1)))


def train_estimator(
    sample: Sample,
    own: Floats,
    *,
    seed: int = 0,
    timeout: float = 600,
    say: Callable[[str], None] = lambda message: None,
) -> Model:
    """`own` are the user's queries. A fifth of those is held out, as some of the made ones are."""
    random = np.random.default_rng(seed)
    own = random.permutation(np.unique(own[(own[..., 0] <= own[..., 1]).all(axis=1)], axis=0))
    own_held_out, own = np.split(own[: _QUERIES // 2], [min(len(own), _QUERIES // 2) // 5])
    made, is_around = make_queries(sample, _QUERIES + _HELD_OUT, own, random)
    queries = np.concatenate([made, own, own_held_out])
    rows = rows_in_table(
        sample, queries, np.r_[is_around, np.zeros(len(queries) - len(made), bool)]
    )
    say(f"counted {len(queries):,} queries; training")

    shares = [Shares.of(column, sample.table_rows) for column in sample.columns]
    least = max(ALL / sample.table_rows / 2, 1)  # An empty range counts as so wide.
    weights = rows**_WEIGHT_POWER
    weights /= weights.mean()
    weights[len(made) :] *= np.clip(_SHARE_OF_OWN * _QUERIES / max(len(own), 1), 1, _MOST_WEIGHT)
    used = slice(len(made) - _HELD_OUT), slice(len(made), len(made) + len(own))
    table = np.column_stack(
        [_inner_inputs(shares, queries, least), np.log(rows / sample.table_rows), weights]
    )
    inner = _trained(np.concatenate([table[part] for part in used]), seed, timeout)
    network = _joined(shares, inner, least)

    held_out = {
        "made": slice(len(made) - _HELD_OUT, len(made)),
        "own": slice(len(made) + len(own), None),
    }
    notes: dict[str, object] = {"table_rows": sample.table_rows, "sample_rows": len(sample)}
    for name, part in held_out.items():
        if len(rows[part]):
            said = share_from(network(queries[part].reshape(len(rows[part]), -1)))
            notes[f"q_error_on_{name}_queries"] = _q_errors(said * sample.table_rows, rows[part])
    notes |= {end: [getattr(column, end) for column in sample.columns] for end in ("least", "most")}
    proofs = [Proof(BY_SIGNS)] * (1 + len(shares)) + [Proof(BY_TREE, np.array([LEAF], np.int32))]
    specs = specs_for([column.name for column in sample.columns])
    return load(encode(network, specs, proofs, "float32", notes))


def _q_errors(said: Floats, rows: Floats) -> dict[str, float]:
    ratios = np.maximum(np.round(said), 1) / rows
    found = np.percentile(np.maximum(ratios, 1 / ratios), [50, 95, 99]).round(2).tolist()
    return {"held_out": len(rows), **dict(zip(("p50", "p95", "p99"), found, strict=True))}


def _table(knots: Floats, *features: Floats) -> Table:
    values = np.pad(np.column_stack(features), [(0, 1), (0, 0)])
    return Table(knots, values.astype(np.int32), double=True)


def _through(table: Table, values: Floats) -> Floats:
    return table.features(table.places(table.rounded(values)))[:, 0].astype(np.float64)


def _inner_inputs(shares: Sequence[Shares], queries: Floats, least: float) -> Floats:
    """For each column: the share below its range, that up to its end, and the log of that in it."""
    found = []
    for k, own in enumerate(shares):
        below = _through(_table(own.knots, own.below), queries[:, k, 0])
        up_to = _through(_table(own.knots, own.up_to), queries[:, k, 1])
        inside = np.maximum(up_to - below, least) / ALL
        found += [below / ALL, up_to / ALL, np.log(inside)]
    return np.column_stack(found)


def _trained(table: Floats, seed: int, timeout: float) -> Network:
    inputs = {
        f"x{k}": Range(-16, 0) if k % 3 == 2 else Range(0, 1) for k in range(table.shape[1] - 2)
    }
    specs = _specs(inputs, [OUTPUT], list(inputs)[::3])
    task = Task(specs, table, "target", weight="weight", hidden=_HIDDEN, steps=_STEPS, seed=seed)
    result = train(task, timeout=timeout)
    if result.model is None:
        raise NotProved(result.reason)
    assert isinstance(result.network, Network)
    return result.network


def _joined(shares: Sequence[Shares], inner: Network, least: float) -> Network:
    """The inner network's curves are sampled at the knots of the shares. That of a width becomes a
    sum of ramps, each of which rises from 0 to 1 between two widths."""
    assert inner.encoder
    curves, count = inner.encoder.tables, len(shares)
    tables = [
        _table(own.knots, units, _through(curves[3 * k + end], units / ALL))
        for k, own in enumerate(shares)
        for end, units in enumerate((own.below, own.up_to))
    ]
    steps = int(np.log(ALL / 2 / least) / np.log(_HINGE_RATIO)) + 2
    widths = np.r_[np.geomspace(least, ALL / 2, steps)[:-1], ALL * np.linspace(0.5, 1, 5)]
    widths = np.unique(np.round(widths.clip(min=least)))
    heights = np.array([_through(curve, np.log(widths / ALL)) for curve in curves[2::3]])
    gaps = np.diff(widths)

    first_width, first_ramp = 4 * count, 5 * count
    ramps = np.arange(len(gaps) * count).reshape(len(gaps), count)
    nodes: list[Layer] = [
        Layer(np.kron(np.eye(count), [-1, 0, 1, 0]), np.zeros(count)),
        Sparse(
            np.repeat(1 / gaps, count)[:, None],
            np.repeat(-widths[:-1] / gaps, count),
            "clip",
            [0, 1],
            columns=first_width + ramps.reshape(-1, 1) % count,
        ),
        Sparse(np.diff(heights), heights[:, 0], columns=first_ramp + ramps.T),
    ]
    first, *others = inner.layers
    weight = np.zeros((len(first.bias), 5 * count))
    for end in (0, 1):
        weight[:, 1 + 2 * end : 4 * count : 4] = first.weight[:, end::3]
    weight[:, 4 * count :] = first.weight[:, 2::3]
    sources = (0, 4 * count), (first_ramp + ramps.size, count)
    nodes += [Layer(weight, first.bias, first.activation, sources=sources), *others]
    last = first_width + sum(len(node.bias) for node in nodes) - 1
    picks = np.r_[last, first_width + np.arange(count)][:, None]
    scales = np.where(picks == last, 1, 1 / ALL)
    nodes.append(Sparse(scales, np.zeros(1 + count), columns=picks))
    return Network(nodes, encoder=Encoder(tables))
