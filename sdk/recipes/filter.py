"""Builds a filter: a model between two hashed filters, or a plain one where that is smaller."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros import _runtime
from ouroboros.arrays import Floats, Keys
from ouroboros.bundles.filter import Filter, check_filter
from ouroboros.bundles.writing import encode_kind
from ouroboros.errors import InputError, NotProved, confirm_torch
from ouroboros.formats.tables.filter_keys import FilterKeys, KeyForm, form_of
from ouroboros.recipes.filter_budget import Hashed, Rates
from ouroboros.recipes.filter_networks import SHAPES, Search, weight_bytes
from ouroboros.recipes.filter_queries import MILLION, NO_QUERIES, Queries, queries_for
from ouroboros.recipes.filter_sample import Sample, divide, to_learn_from
from ouroboros.recipes.filter_table import TableSearch, with_margin
from ouroboros.specs.histogram import Histogram

MAX_CAPACITY = 2_000_000_000
MAX_FEATURES, MAX_WIDTH, MAX_DEPTH = 8, 64, 8

_WORTH_IT = 0.98  # Of the size that needs no learning.
_LEAST_STATED = 100  # Queries, of which a sample has five times as many.
_LEAST_BYTES = 512  # Of a plain filter, for a table to be worth a try.
_NO_MODEL: dict[str, NDArray[Any]] = {
    name: np.zeros(0, kind)
    for kind, names in [
        (np.uint8, ["model", "table.weights", "table.shifts", "sample.bytes"]),
        (np.uint32, ["passes", "table.run"]),
        (np.uint64, ["sample.words"]),
        (np.float64, ["table.origins", "table.threshold", "sample.numbers"]),
    ]
    for name in names
} | NO_QUERIES.tensors()


@dataclass(frozen=True)
class Settings:
    """As the arguments of `build_filter`."""

    fpr: float
    queries: str | FilterKeys | None  # uniform, or a sample
    near_fpr: float | None
    histogram: Histogram | None
    hidden: Sequence[int] | None
    share: float | None
    seed: int
    capacity: int | None = None
    keep_sample: bool = False

    def __post_init__(self) -> None:
        _confirm_within("fpr, a share such as 0.01,", self.fpr, 1e-9, 0.5)
        _confirm_within("the rate near keys", self.worst_fpr, self.fpr, 1)
        if self.queries is not None and self.histogram is not None:
            raise InputError("state the queries once: as uniform, by a sample or by a histogram")
        _confirm_within("the seed", self.seed, 0, 2**63 - 1, numbers.Integral)
        if self.share is not None:
            _confirm_within("the network's share", self.share, 1e-4, 0.9)
        if not isinstance(self.hidden, list | tuple | None):
            raise InputError("hidden must be a list of widths")
        _confirm_within("the number of hidden layers", len(self.hidden or ()), 0, MAX_DEPTH)
        for width in self.hidden or ():
            _confirm_within("a hidden width", width, 1, MAX_WIDTH, numbers.Integral)
        if not isinstance(self.histogram, Histogram | None):
            raise InputError("the histogram must be an ouroboros.Histogram")
        if isinstance(self.queries, FilterKeys) and self.needs_network:
            raise InputError("a sample gives a table, not a network: leave out hidden and share")
        if self.keep_sample and not isinstance(self.queries, FilterKeys):
            raise InputError("there is no sample of queries to keep")
        if self.capacity is not None:
            _confirm_within("the capacity", self.capacity, 1, MAX_CAPACITY, numbers.Integral)
            if self.needs_network or self.queries is not None or self.histogram is not None:
                raise InputError("a filter with a capacity is plain: state no queries or network")

    @property
    def worst_fpr(self) -> float:
        """For any queries. It is higher than `fpr` only if the user has stated theirs."""
        if self.near_fpr is not None:
            return self.near_fpr
        return self.fpr if self.queries is None and self.histogram is None else 1.0

    @property
    def needs_network(self) -> bool:
        """On a network, whether or not it pays."""
        return bool(self.hidden or self.share)


def _confirm_within(
    what: str, value: Any, least: float, most: float, kind: type = numbers.Real
) -> None:
    if not isinstance(value, kind) or not least <= value <= most:  # type: ignore[operator]
        raise InputError(f"{what} must be from {least:g} to {most:g}, not {value!r}")


def build_filter(
    keys: object,
    *,
    fpr: float = 0.01,
    columns: Sequence[str] | None = None,
    features: object = None,
    text: bool = False,
    capacity: int | None = None,
    queries: object = None,
    query_features: object = None,
    keep_sample: bool = False,
    histogram: Histogram | None = None,
    near_fpr: float | None = None,
    hidden: Sequence[int] | None = None,
    share: float | None = None,
    seed: int = 0,
) -> Filter:
    """A filter that its checker has accepted for all of `keys` (docs/applications/filter.md).

    Keys are rows of numbers (a table's `columns`, or a two-dimensional array), uint64 values, or
    bytes or strings, perhaps with `features`. `text` says that a table's keys, or those to come,
    are such. A filter with a `capacity` has room for so many in all, and `keys` may be empty.

    `fpr` holds for any queries, unless you state yours: with `queries`, a sample of real
    non-members in the form of the keys, with their `query_features`; with `queries="uniform"`, over
    the keys' bounding box; or with a `histogram`. `near_fpr` caps the rate for all others; alone,
    it means that yours are uniform. With `keep_sample`, the bundle holds a part of the sample, for
    anyone to read, and each load proves the share again.

    `hidden` and `share` fix the network's widths and the share of queries that it may pass; if that
    is not proved, it raises NotProved. With `hidden=()` the filter is plain.
    """
    form = form_of(keys, columns, features, text)
    stated = read_queries(form, queries, query_features)
    settings = Settings(
        fpr, stated, near_fpr, histogram, hidden, share, seed, capacity, keep_sample
    )
    return build(form, form.read(keys, features), settings)


def read_queries(
    form: KeyForm, queries: object, features: object = None
) -> str | FilterKeys | None:
    if isinstance(queries, str) and queries.strip().lower() == "uniform":
        queries = "uniform"
    elif isinstance(queries, str) and not Path(queries).exists():
        raise InputError(f"unknown kind of queries {queries!r}: it is neither uniform nor a file")
    elif queries is not None:
        try:
            return form.read(queries, features)
        except InputError as error:
            raise InputError(f"the sample of queries: {error}") from None
    if features is not None:
        raise InputError("query_features go with a sample of queries")
    return None if queries is None else "uniform"


def build(
    form: KeyForm, keys: FilterKeys, settings: Settings, report: Callable[[str], None] | None = None
) -> Filter:
    if (faulty := np.isnan(keys.numbers).any(axis=1)).any():
        raise InputError(f"the key at position {faulty.argmax()} (from 0) holds a NaN")
    return _Builder(form, keys, settings, report or (lambda _: None)).run()


def _lose_digits(values: Floats) -> bool:
    return bool(((np.abs(values) >= 2.0**53) & (np.abs(values) <= 2.0**64)).any())


@dataclass(frozen=True, eq=False)
class _Plan:
    front: Hashed
    backup: Hashed = field(default_factory=Hashed)
    model: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    notes: Mapping[str, object] = field(default_factory=dict)


class _Builder:
    def __init__(
        self, form: KeyForm, keys: FilterKeys, settings: Settings, report: Callable[[str], None]
    ) -> None:
        self._form, self._keys, self._settings, self._report = form, keys, settings, report
        self._rates = Rates(float(settings.fpr), float(settings.worst_fpr))
        self._each_hash = _runtime.hashes_of(keys, settings.seed)
        self._hashes, self._firsts = np.unique(self._each_hash, return_index=True)
        self._goal = _WORTH_IT * self._rates.blind_bytes(len(self._hashes))

    def run(self) -> Filter:
        settings, sample = self._settings, None
        if isinstance(settings.queries, FilterKeys):
            sample = divide(settings.queries, self._hashes, settings.seed)
        plan = self._learned(sample)
        if isinstance(plan, str):
            if settings.needs_network:
                raise InputError(f"there can be no network: {plan}")
            plain = self._rates.plain(self._hashes, int(settings.capacity or 0))
            plan = _Plan(plain, notes={"plain_because": plan})
        if sample is None:
            return self._checked(plan, {})
        passed = check_filter(self._encoded(plan, {}), None)._contains(sample.held_back)
        measured = {"held_back_queries": len(passed), "held_back_passed": int(passed.sum())}
        notes: dict[str, object] = {**measured, "keys_in_sample": sample.members}
        whole = self._checked(plan, notes)
        if settings.keep_sample or not whole.learned:
            return whole
        # Real queries may be private, and a bundle travels.
        notes |= {"stated_queries": len(sample.stated.numbers), "stated_share": whole.proved_share}
        model = {k: values for k, values in plan.model.items() if k not in sample.tensors()}
        shipped = check_filter(
            self._encoded(replace(plan, model=model), {**whole.notes, **notes}), self._keys
        )
        shipped._share = whole.proved_share
        return shipped

    def _learned(self, sample: Sample | None) -> _Plan | str:
        """The plan, or why there is none."""
        if not len(self._hashes) or self._settings.capacity:
            return "it has room for keys that are not known yet"
        if sample is not None:
            return self._obstacle(sample) or self._with_table(sample)
        queries = queries_for(self._form, self._keys, self._settings.histogram)
        return self._obstacle(None) or self._with_network(queries)

    def _obstacle(self, sample: Sample | None) -> str:
        settings, inputs = self._settings, len(self._form.names)
        if settings.hidden is not None and not settings.hidden:
            return "no hidden layer was asked for"
        if inputs > MAX_FEATURES:
            return f"a model takes 1 to {MAX_FEATURES} columns or features, not {inputs}"
        if sample is None and not inputs:
            return "text is learned only from a sample of queries, or from features of your own"
        least = 2 * weight_bytes(inputs, SHAPES[0]) if sample is None else _LEAST_BYTES
        if not settings.needs_network and self._rates.plain_bytes(len(self._hashes)) < least:
            return "so few keys do not pay for a model's weights"
        if not settings.needs_network and settings.worst_fpr == settings.fpr:
            return "the rate is to hold for any queries; a model pays only for stated ones"
        if sample is not None and len(sample.stated.numbers) < _LEAST_STATED:
            return f"a sample of fewer than {5 * _LEAST_STATED} non-members has too little to teach"
        return ""

    def _with_table(self, sample: Sample) -> _Plan | str:
        order = np.random.default_rng(self._settings.seed).permutation(self._firsts)
        search = TableSearch(to_learn_from(self._keys, order), len(order), sample, self._rates)
        table = search.best(self._report)
        missed = np.unique(self._each_hash[~table.passes_each(self._keys)])
        front, backup = with_margin(self._rates).around(
            table.passes / MILLION, self._hashes, missed
        )
        if front.words.nbytes + backup.words.nbytes + len(table.weights) > self._goal:
            return "learning does not pay, since the keys are too like the sample's queries"
        notes = {"table": table.describe(), "backup_keys": len(missed)}
        return _Plan(front, backup, table.tensors() | sample.tensors(), notes)

    def _with_network(self, queries: Queries) -> _Plan | str:
        confirm_torch()
        settings, goal = self._settings, self._goal
        search = Search(queries, queries.features[self._firsts], self._rates, settings.seed)
        candidate = search.best(settings.hidden, settings.share, self._report)
        if candidate is None or (candidate.size > goal and not settings.needs_network):
            return "learning does not pay, since no network told the keys from the queries"
        proof = search.prove(candidate, exactly=settings.share is not None)
        if proof is None:
            if settings.needs_network:
                raise NotProved("the share of queries that the network passes was not proved")
            return "the share of queries that the network passes was not proved"
        model, passes = proof
        sure = _runtime.surely_passed(model._checked, queries.sides, queries.features)
        missed: Keys = np.unique(self._each_hash[~sure])
        front, backup = self._rates.around(passes / MILLION, self._hashes, missed)
        weights = weight_bytes(len(queries.box), model.network.widths[1:-1])
        if front.words.nbytes + backup.words.nbytes + weights > goal and not settings.needs_network:
            return "learning does not pay at the share that was proved"
        tensors = {
            "model": np.frombuffer(bytes(model), np.uint8),
            "passes": np.array([passes], "u4"),
        }
        notes = {"network": "-".join(map(str, model.network.widths)), "backup_keys": len(missed)}
        return _Plan(front, backup, queries.tensors() | tensors, notes)

    def _checked(self, plan: _Plan, notes: Mapping[str, object]) -> Filter:
        notes = {"distinct_keys": len(self._hashes), **plan.notes, **notes}
        if self._form.usual:
            notes["key_column"] = self._form.usual
        if self._form.kind == "columns" and _lose_digits(self._keys.numbers):
            notes["warning"] = "numbers past 2^53 lose digits as float64; give such ids as uint64"
            self._report(f"warning: {notes['warning']}")
        return check_filter(self._encoded(plan, notes), self._keys)

    def _encoded(self, plan: _Plan, notes: Mapping[str, object]) -> bytes:
        front, backup = plan.front, plan.backup
        tensors: dict[str, NDArray[Any]] = {
            "fpr": np.array([self._rates.fpr, self._rates.near]),
            "seed": np.array([self._settings.seed], np.uint64),
            "probes": np.array([front.probes, backup.probes, *front.shape, *backup.shape], "u4"),
            "front.bits": front.words,
            "backup.bits": backup.words,
            "inserted.bits": np.zeros(0, np.uint64),
        }
        texts = {"keys": self._form.kind, "names": "\n".join(self._form.names)}
        return encode_kind("filter", texts, tensors | _NO_MODEL | dict(plan.model), notes)
