"""A learned index that its checker has accepted."""

import json
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ouroboros import _runtime
from ouroboros.arrays import Indices
from ouroboros.bundles.describe import stated
from ouroboros.bundles.loading import Accepted, Signers, read_bundle, translated
from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.tables.index_keys import IndexKeys, index_keys, queries_of


class Index(Accepted[_runtime.Index]):
    """Exact lookups in sorted keys. Get one from `load_index` or `build_index`."""

    @property
    def key_type(self) -> str:
        """`uint64`, `int64`, `float64` or `text`. A string counts as its UTF-8."""
        return str(json.loads(self.spec_text).get("keys", "uint64")).replace("bytes", "text")

    @property
    def keys_checked(self) -> bool:
        """Whether it was loaded with its keys. If not, nothing is known about its predictions."""
        return bool(self._checked.keys_checked())

    @property
    def epsilon(self) -> int:
        return self._checked.epsilon()

    @property
    def nbytes(self) -> int:
        """In memory, without the keys."""
        return self._checked.nbytes()

    def __len__(self) -> int:
        return self._checked.key_count()

    @overload
    def lower_bound(self, queries: float | str | bytes) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def lower_bound(self, queries: ArrayLike) -> Indices: ...
    def lower_bound(self, queries: ArrayLike) -> int | Indices:
        """The number of keys below each query."""
        positions = self._search(queries_of(queries, self.key_type))
        return int(positions[0]) if np.isscalar(queries) else positions

    def range(self, low: float | str | bytes, high: float | str | bytes) -> slice:
        """The positions of the keys from `low` to `high`, both included."""
        ends = queries_of([low, high], self.key_type)
        begin, end = self._search(ends[:1])[0], self._search(ends[1:], or_equal=True)[0]
        return slice(int(begin), int(max(begin, end)))

    def window(self, queries: ArrayLike) -> Indices:
        """(queries, 2): the least and the greatest that each lower bound can be."""
        found = self._with_keys().windows(queries_of(queries, self.key_type))
        return found.view(np.int64).reshape(-1, 2)

    def _search(self, queries: IndexKeys, or_equal: bool = False) -> Indices:
        return self._with_keys().search(queries, or_equal).view(np.int64)

    def describe(self) -> str:
        """The guarantee in plain sentences."""
        kind = self.key_type
        every = "every one of the 2^64 keys" if "int" in kind else f"every possible {kind} key"
        claim = (
            f"for {every}, present or absent, the true lower bound is within "
            f"{self.epsilon:,} of the prediction."
        )
        lines = [f"An index of {self.nbytes:,} bytes, over {len(self):,} sorted {kind} keys.", ""]
        if self.keys_checked:
            lines.append(f"Proved for these keys: {claim}")
        else:
            lines += [
                "Proved: every key is routed to its own segment, and no arithmetic overflows.",
                f"Claimed, and NOT checked without the keys (--keys): {claim}",
            ]
        return "\n".join([*lines, *stated(self.notes)])

    def _with_keys(self) -> _runtime.Index:
        if not self.keys_checked:
            raise InputError("the index was loaded without its keys, so it cannot search them")
        return self._checked


def load_index(
    source: PathLike | bytes,
    keys: Any = None,
    *,
    require: str | None = None,
    signers: Signers | None = None,
    digest: str | None = None,
    kernel: str | None = None,
) -> Index:
    """Reads an index, and checks it against `keys`: a sorted array or list, of which it keeps a
    copy, or a key file. Raises Rejected if it is damaged or does not fit them."""
    file = read_bundle(source, signers, digest)
    alone = check_index(file, None, require, kernel)
    if keys is None:
        return alone
    return check_index(file, index_keys(keys, alone.key_type), require, kernel)


def check_index(
    file: bytes, keys: IndexKeys | None, require: str | None = None, kernel: str | None = None
) -> Index:
    """For keys that nobody else can change."""
    with translated():
        return Index(file, _runtime.Index(file, keys, require, kernel))
