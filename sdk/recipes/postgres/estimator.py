"""Trains the model of a table, and proves it.

A network is slow to learn how narrow ranges overlap. So beside where each range starts and ends, it
is told the range's own share of the rows, and the estimate of tree.py. Each of those moves one way
as a range widens, and the steps that compute them are in the bundle and in its proof.

Each column has two inputs, NAME_low and NAME_high, from -2e30 to 1e30. A value is a float64, held
between -1e30 and 1e30, and a date or a time is in microseconds since 1970. NULL is -2e30, below
every value, so no predicate at all is the widest range. The outputs are `log_share`, the logarithm
of the share of rows that match, and then `share_1` and so on, for each column's range alone.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Float32s, Floats, Indices
from ouroboros.bundles.model import Model, load
from ouroboros.bundles.writing import BY_SIGNS, BY_TREE, LEAF, Proof, encode
from ouroboros.errors import NotProved
from ouroboros.graph.encoder import Encoder, Table
from ouroboros.graph.network import Network
from ouroboros.recipes.postgres.nodes import Nodes
from ouroboros.recipes.postgres.queries import make_queries, rows_in_table
from ouroboros.recipes.postgres.sample import ALL, FAR, NULL, Sample, Shares
from ouroboros.recipes.postgres.tree import Tree
from ouroboros.specs.kinds import Monotonicity, Reachability
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train import train

OUTPUT = "log_share"
_QUERIES, _HELD_OUT, _STEPS, _HIDDEN = 200_000, 5000, 60_000, (32, 16)
_SHARE_OF_OWN = 0.1  # Of the queries in training, however few the user's are.
_WEIGHT_POWER = 0.3  # Of its count: a small one is mostly chance, and moves few plans.
_MOST_WEIGHT = 50  # Of one of them.
# Of neighbouring shares, between which a curve of their logarithm is taken as straight.
_RATIO_FOR_COLUMNS, _RATIO_FOR_TREE = 2.5, 1.25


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

    first = _FirstEstimates(sample)
    weights = rows**_WEIGHT_POWER
    weights /= weights.mean()
    weights[len(made) :] *= np.clip(_SHARE_OF_OWN * _QUERIES / max(len(own), 1), 1, _MOST_WEIGHT)
    used = slice(len(made) - _HELD_OUT), slice(len(made), len(made) + len(own))
    table = np.column_stack([first.inputs_for(queries), np.log(rows / sample.table_rows), weights])
    network = first.followed_by(
        _trained(np.concatenate([table[part] for part in used]), seed, timeout)
    )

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
    proofs = [Proof(BY_SIGNS)] * (1 + len(sample.columns)) + [
        Proof(BY_TREE, np.array([LEAF], np.int32))
    ]
    specs = specs_for([column.name for column in sample.columns])
    return load(encode(network, specs, proofs, "float32", notes))


def _q_errors(said: Floats, rows: Floats) -> dict[str, float]:
    ratios = np.maximum(np.round(said), 1) / rows
    found = np.percentile(np.maximum(ratios, 1 / ratios), [50, 95, 99]).round(2).tolist()
    return {"held_out": len(rows), **dict(zip(("p50", "p95", "p99"), found, strict=True))}


def _table(knots: Floats, *features: Floats | Indices) -> Table:
    values = np.pad(np.column_stack(features), [(0, 1), (0, 0)])
    return Table(knots, values.astype(np.int32), double=True)


def _through(table: Table, values: Floats) -> Floats:
    return table.features(table.places(table.rounded(values)))[:, 0].astype(np.float64)


def _trained(table: Floats, seed: int, timeout: float) -> Network:
    """Its inputs are as `inputs_for` gives them."""
    ends = 2 * ((table.shape[1] - 3) // 3)
    inputs = {
        f"x{k}": Range(0, 1) if k < ends else Range(-40, 0) for k in range(table.shape[1] - 2)
    }
    specs = _specs(inputs, [OUTPUT], list(inputs)[:ends:2])
    task = Task(specs, table, "target", weight="weight", hidden=_HIDDEN, steps=_STEPS, seed=seed)
    result = train(task, timeout=timeout)
    if result.model is None:
        raise NotProved(result.reason)
    assert isinstance(result.network, Network)
    return result.network


class _FirstEstimates:
    """What comes from the sample with no training."""

    def __init__(self, sample: Sample) -> None:
        shares = [Shares.of(column, sample.table_rows) for column in sample.columns]
        self._ends = [(own.knots, units) for own in shares for units in (own.below, own.up_to)]
        self._tree = Tree.of(sample.columns)
        self._least = ALL / sample.table_rows / 4  # An empty range counts as so wide.

    def _begun(self, features: int) -> tuple[Nodes, Indices, Indices]:
        """With the values of each column's share, and of the tree's. Each input has so many
        features, of which the first is its share."""
        count = len(self._ends) * features
        nodes, ends = Nodes(count), np.arange(0, count, features).reshape(-1, 2)
        own = nodes.dense([], np.eye(count)[ends[:, 1]] - np.eye(count)[ends[:, 0]], 0)
        return nodes, own, self._tree.add_to(nodes, ends)

    def inputs_for(self, queries: Floats) -> Floats:
        """For each column, the share below its range and that up to its end. Then the logarithms of
        each column's share, and of the tree's."""
        nodes, own, together = self._begun(1)
        nodes.sums(np.r_[own, together][:, None], 1, 0)
        encoder = Encoder([_table(*each) for each in self._ends])
        ends = encoder(queries.reshape(len(queries), -1))
        shares = Network(nodes.all)(ends).astype(np.float64).clip(self._least, ALL)
        return np.hstack([ends / ALL, np.log(shares / ALL)])

    def followed_by(self, inner: Network) -> Network:
        """The inner network's curves are sampled: those of the ends at the knots of the shares."""
        assert inner.encoder
        curves, count = inner.encoder.tables, len(self._ends)
        tables = [
            _table(knots, units, _through(curve, units / ALL))
            for (knots, units), curve in zip(self._ends, curves, strict=False)
        ]
        nodes, own, together = self._begun(2)
        runs = [
            np.arange(2 * count),
            self._curved(nodes, own, curves[count:-1], _RATIO_FOR_COLUMNS),
            self._curved(nodes, together, curves[-1:], _RATIO_FOR_TREE),
        ]
        first, *others = inner.layers
        weight = np.insert(first.weight.astype(np.float64), np.arange(count), 0, axis=1)
        last = nodes.dense(runs, weight, first.bias, first.activation)
        for layer in others:
            last = nodes.add(layer)
        nodes.sums(np.r_[last, own][:, None], np.r_[1, np.full(len(own), 1 / ALL)][:, None], 0)
        return Network(nodes.all, encoder=Encoder(tables))

    def _curved(
        self, nodes: Nodes, shares: Indices, curves: Sequence[Table], ratio: float
    ) -> Indices:
        """Each curve of a logarithm, as a sum of ramps."""
        knots = np.geomspace(self._least, ALL, int(np.log(ALL / self._least) / np.log(ratio)) + 2)
        heights = np.array([_through(curve, np.log(knots / ALL)) for curve in curves])
        ramps = nodes.ramps(shares[:, None], knots[:-1], np.diff(knots))
        if len(curves) == 1:  # That is quicker to run.
            return nodes.dense(list(ramps), np.diff(heights), heights[:, 0])
        return nodes.sums(ramps, np.diff(heights), heights[:, 0])
