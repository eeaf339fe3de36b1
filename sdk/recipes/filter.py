"""Builds a filter: a network between two Bloom filters, or a plain one where that is smaller."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros import _runtime
from ouroboros.arrays import Floats, Keys
from ouroboros.bundles.filter import Filter, check_filter
from ouroboros.bundles.writing import encode_kind
from ouroboros.errors import InputError, NotProved, choice, confirm_torch
from ouroboros.formats.tables.filter_keys import FilterKeys, KeyForm, form_of
from ouroboros.recipes.filter_budget import Bloom, Rates
from ouroboros.recipes.filter_networks import SHAPES, Search, weight_bytes
from ouroboros.recipes.filter_queries import MILLION, NO_QUERIES, Queries, queries_for
from ouroboros.specs.histogram import Histogram

MAX_FEATURES, MAX_WIDTH, MAX_DEPTH = 8, 64, 8

_WORTH_IT = 0.98  # Of a plain filter's size, whose rate holds for any queries.


@dataclass(frozen=True)
class Settings:
    """As the arguments of `build_filter`."""

    fpr: float
    queries: str | None
    near_fpr: float | None
    histogram: Histogram | None
    hidden: Sequence[int] | None
    share: float | None
    seed: int

    def __post_init__(self) -> None:
        _confirm_within("fpr, a share such as 0.01,", self.fpr, 1e-9, 0.5)
        _confirm_within("the rate near keys", self.worst_fpr, self.fpr, 1)
        if self.queries is not None:
            choice("kind of queries", self.queries, ["uniform"])
        if self.queries is not None and self.histogram is not None:
            raise InputError("the queries are uniform or follow a histogram, not both")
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
    queries: str | None = None,
    histogram: Histogram | None = None,
    near_fpr: float | None = None,
    hidden: Sequence[int] | None = None,
    share: float | None = None,
    seed: int = 0,
) -> Filter:
    """A filter that its checker has accepted for all of `keys` (docs/applications/filter.md).

    Keys are rows of numbers (a table's `columns`, or a two-dimensional array), uint64 values, or
    bytes or strings with `features`. `fpr` holds for any queries, unless you state yours: with
    `queries="uniform"`, over the keys' bounding box, or with a `histogram`. `near_fpr` caps the
    rate for all others; alone, it means that yours are uniform.

    `hidden` and `share` fix the network's widths and the share of queries that it may pass; if that
    is not proved, it raises NotProved. With `hidden=()` the filter is plain.
    """
    settings = Settings(fpr, queries, near_fpr, histogram, hidden, share, seed)
    form = form_of(keys, columns, features)
    return build(form, form.read(keys, features), settings)


def build(
    form: KeyForm, keys: FilterKeys, settings: Settings, report: Callable[[str], None] | None = None
) -> Filter:
    if not len(keys.numbers):
        raise InputError("there are no keys")
    if (faulty := np.isnan(keys.numbers).any(axis=1)).any():
        raise InputError(f"the key at position {faulty.argmax()} (from 0) holds a NaN")
    return _Builder(form, keys, settings, report or (lambda _: None)).run()


def _lose_digits(values: Floats) -> bool:
    return bool(((np.abs(values) >= 2.0**53) & (np.abs(values) <= 2.0**64)).any())


class _Builder:
    def __init__(
        self, form: KeyForm, keys: FilterKeys, settings: Settings, report: Callable[[str], None]
    ) -> None:
        self._form, self._keys, self._settings, self._report = form, keys, settings, report
        self._rates = Rates(float(settings.fpr), float(settings.worst_fpr))
        self._each_hash = _runtime.hashes_of(keys, settings.seed)
        self._hashes, self._firsts = np.unique(self._each_hash, return_index=True)

    def run(self) -> Filter:
        queries = queries_for(self._form, self._keys, self._settings.histogram)
        plain = self._rates.plain(self._hashes)
        learned = self._obstacle() or self._learned(queries, plain)
        if isinstance(learned, Filter):
            return learned
        if self._settings.needs_network:
            raise InputError(f"there can be no network: {learned}")
        return self._checked(plain, Bloom(), NO_QUERIES, {}, {"plain_because": learned})

    def _obstacle(self) -> str:
        settings, inputs = self._settings, len(self._form.names)
        if settings.hidden is not None and not settings.hidden:
            return "no hidden layer was asked for"
        if not 0 < inputs <= MAX_FEATURES:
            return f"a network takes 1 to {MAX_FEATURES} columns or features, not {inputs}"
        least = 2 * weight_bytes(inputs, SHAPES[0])
        if not settings.needs_network and self._rates.plain_bytes(len(self._hashes)) < least:
            return "so few keys do not pay for a network's weights"
        if not settings.needs_network and settings.worst_fpr == settings.fpr:
            return "the rate is to hold for any queries; a network pays only for stated ones"
        confirm_torch()
        return ""

    def _learned(self, queries: Queries, plain: Bloom) -> Filter | str:
        """The filter, or why there is none."""
        settings, goal = self._settings, _WORTH_IT * plain.words.nbytes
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
        return self._checked(
            front,
            backup,
            queries,
            {"model": np.frombuffer(bytes(model), np.uint8), "passes": np.array([passes], "u4")},
            {"network": "-".join(map(str, model.network.widths)), "backup_keys": len(missed)},
        )

    def _checked(
        self,
        front: Bloom,
        backup: Bloom,
        queries: Queries,
        network: Mapping[str, NDArray[Any]],
        notes: Mapping[str, object],
    ) -> Filter:
        form = self._form
        tensors: dict[str, NDArray[Any]] = {
            "fpr": np.array([self._rates.fpr, self._rates.near]),
            "seed": np.array([self._settings.seed], np.uint64),
            "probes": np.array([front.probes, backup.probes], np.uint32),
            "front.bits": front.words,
            "backup.bits": backup.words,
            "inserted.bits": np.zeros(0, np.uint64),
            "model": np.zeros(0, np.uint8),
            "passes": np.zeros(0, np.uint32),
        }
        tensors |= queries.tensors() | dict(network)
        notes = {"distinct_keys": len(self._hashes), **notes}
        if form.usual:
            notes["key_column"] = form.usual
        if form.kind == "columns" and _lose_digits(self._keys.numbers):
            notes["warning"] = "numbers past 2^53 lose digits as float64; give such ids as uint64"
            self._report(f"warning: {notes['warning']}")
        texts = {"keys": form.kind, "names": "\n".join(form.names)}
        return check_filter(encode_kind("filter", texts, tensors, notes), self._keys)
