"""A learned filter that its checker has accepted."""

import json
import threading
from decimal import ROUND_CEILING, Decimal

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Flags
from ouroboros.bundles.describe import percent, stated
from ouroboros.bundles.loading import Accepted, Signers, checked_work_limit, read_bundle, translated
from ouroboros.files import PathLike
from ouroboros.formats.tables.filter_keys import FilterKeys, KeyForm
from ouroboros.specs.names import shown


class Filter(Accepted[_runtime.Filter]):
    """A set with false positives and no false negatives. Get one from `load_filter` or
    `build_filter`. Keys and queries come in the form that it was built from."""

    def __init__(self, file: bytes, checked: _runtime.Filter) -> None:
        super().__init__(file, checked)
        self._spec = json.loads(checked.spec_text())
        self._lock = threading.Lock()  # An insert must run alone.
        self._stale = False
        self._share = checked.proved_share()
        self._column = self.notes.get("key_column")

    @property
    def keys_checked(self) -> bool:
        """Whether it was loaded with keys, and has confirmed each of them."""
        return bool(self._checked.keys_checked())

    @property
    def learned(self) -> bool:
        """If not, it is a plain hashed filter, and `notes` says why."""
        return self._spec["queries"] is not None

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the keys' columns, or of their features."""
        return () if self._spec["keys"] == "uint64" else tuple(self._spec["names"])

    @property
    def proved_share(self) -> float:
        """The most that the model passes of the stated queries. It is 1 once a bundle that
        withholds its sample is loaded again."""
        return self._share

    @property
    def expected_rate(self) -> float:
        """Of false positives among the stated queries. If `proved_share` is 1 and it is learned,
        this rests on a share that its maker states."""
        with self._lock:
            return self._checked.expected_rate()

    @property
    def worst_rate(self) -> float:
        """Of false positives among queries that the model passes, such as those close to keys."""
        with self._lock:
            return self._checked.worst_rate()

    @property
    def measured_rate(self) -> float | None:
        """Of false positives among the queries that were held back when it was built from a
        sample. That is only a note of its maker's, which no loader can check."""
        counts = self._held_back()
        return None if counts is None else counts[0] / counts[1]

    @property
    def nbytes(self) -> int:
        """In memory, with the weights."""
        with self._lock:
            return self._checked.nbytes()

    def contains(self, queries: object, features: object = None) -> Flags:
        """For each query, whether it may be a key."""
        return self._contains(self._form().read(queries, features))

    def insert(self, keys: object, features: object = None) -> None:
        """However many there are, the expected rate stays within 1.1 times the spec's."""
        self._insert(self._form().read(keys, features))

    def describe(self) -> str:
        """The guarantee in plain sentences."""
        names = ", ".join(map(shown, self.columns)) or "none"
        keys = {
            "columns": f"rows of {names}",
            "uint64": "uint64 values",
            "bytes": f"bytes (features: {names})",
        }[self._spec["keys"]]
        model = "table of weights" if self._sampled() else "network"
        what = f"A {model} between two hashed filters" if self.learned else "A plain filter"
        claim = "there are no false negatives, on any kernel."
        lines = [f"{what}, of {self.nbytes:,} bytes. Its keys are {keys}.", ""]
        if self.keys_checked:
            lines.append(f"Proved for these keys: {claim}")
        else:
            lines.append(f"Claimed, and NOT checked without the keys (--keys): {claim}")
        expected = f"Expected of the hashed parts, and not proved: {rate(self.expected_rate)}"
        if self.learned:
            proviso = ", if that is true" * (self.proved_share == 1)
            lines += [
                self._about_share(model),
                f"{expected} false positives among those queries{proviso}.",
                f"For other queries, such as those close to keys: up to {rate(self.worst_rate)}.",
            ]
        else:
            lines.append(f"{expected} false positives, for any queries.")
        if counts := self._held_back():
            lines.append(
                f"Measured by its maker, and not checked: {rate(counts[0] / counts[1])} false "
                f"positives, or {counts[0]:,} of {counts[1]:,} queries that were held back."
            )
        return "\n".join([*lines, *stated(self.notes)])

    def __bytes__(self) -> bytes:
        with self._lock, translated():
            if self._stale:
                self._file, self._stale = self._checked.serialize(self._file), False
            return self._file

    def _form(self, for_verdict: bool = False) -> KeyForm:
        usual = self._column if isinstance(self._column, str) else None
        return KeyForm(self._spec["keys"], tuple(self._spec["names"]), usual, not for_verdict)

    def _contains(self, queries: FilterKeys) -> Flags:
        with self._lock, translated():
            return self._checked.query(queries).view(np.bool_)

    def _insert(self, keys: FilterKeys) -> None:
        with self._lock, translated():
            self._stale = True
            self._checked.insert(keys)

    def _held_back(self) -> tuple[int, int] | None:
        passed, count = (self.notes.get(f"held_back_{name}") for name in ("passed", "queries"))
        if isinstance(passed, int) and isinstance(count, int) and 0 <= passed <= count != 0:
            return passed, count
        return None

    def _sampled(self) -> bool:
        return self.learned and "sample" in self._spec["queries"]

    def _about_share(self, model: str) -> str:
        verdict, share = "Proved", self.proved_share
        if share == 1:
            verdict = "Proved at its build, says its maker, and NOT checked without the sample"
            noted = self.notes.get("stated_share")
            share = noted if isinstance(noted, float) and 0 <= noted <= 1 else 1.0
        most = percent(Decimal(repr(share)), ROUND_CEILING)
        return f"{verdict}: the {model} passes at most {most} of {self._queries()}."

    def _queries(self) -> str:
        queries = self._spec["queries"]
        if queries.get("sample") == "withheld":
            return "the sampled queries, none of which is in the file"
        if self._sampled():
            return f"the {queries['sample']:,} sampled queries that the file holds"
        box = queries["box"]
        if "cells" in queries:
            first, shift = queries["cells"]
            box = [[first << shift, ((first + int(box[0][1]) + 1) << shift) - 1]]
        sides = zip(self._spec["names"], queries["whole"], box, strict=True)
        where = ", ".join(f"{shown(k)} {'whole and ' * whole}in {ends}" for k, whole, ends in sides)
        how = "weighted by its histogram" if queries["histograms"] else "uniform"
        return f"queries that are {how}, with {where}"


def rate(value: float) -> str:
    return f"{100 * value:.3g}%"


def load_filter(
    source: PathLike | bytes,
    keys: object = None,
    *,
    features: object = None,
    require: str | None = None,
    signers: Signers | None = None,
    digest: str | None = None,
    kernel: str | None = None,
    work_limit: int | None = None,
) -> Filter:
    """Reads a filter, checks its proof, and confirms each of `keys`. Raises Rejected if it is
    damaged or may miss one of them."""
    file = read_bundle(source, signers, digest)
    found = check_filter(file, None, require, kernel, work_limit)
    if keys is None:
        return found
    read = found._form(for_verdict=True).read(keys, features)
    return check_filter(file, read, require, kernel, work_limit)


def check_filter(
    file: bytes,
    keys: FilterKeys | None,
    require: str | None = None,
    kernel: str | None = None,
    work_limit: int | None = None,
) -> Filter:
    limit = checked_work_limit(work_limit)
    with translated():
        return Filter(file, _runtime.Filter(file, keys, require, kernel, limit))
