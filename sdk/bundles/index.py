"""A learned index that its checker has accepted."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from ouroboros import _runtime
from ouroboros.arrays import Indices, Keys
from ouroboros.bundles.describe import stated
from ouroboros.bundles.loading import Accepted, Signers, read_bundle, translated
from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.tables.keys import as_keys, keys_from


class Index(Accepted[_runtime.Index]):
    """Exact lookups in sorted uint64 keys. Get one from `load_index` or `build_index`."""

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
    def lower_bound(self, queries: int) -> int: ...
    @overload
    def lower_bound(self, queries: ArrayLike) -> Indices: ...
    def lower_bound(self, queries: ArrayLike) -> int | Indices:
        """The number of keys below each query."""
        positions = self._with_keys().lower_bounds(as_keys(queries)).view(np.int64)
        return int(positions[0]) if np.isscalar(queries) else positions

    def range(self, low: int, high: int) -> slice:
        """The positions of the keys from `low` to `high`, both included."""
        return slice(*self._with_keys().range(*as_keys([low, high]).tolist()))

    def window(self, queries: ArrayLike) -> Indices:
        """(queries, 2): the least and the greatest that each lower bound can be."""
        return self._with_keys().windows(as_keys(queries)).view(np.int64)

    def describe(self) -> str:
        """The guarantee in plain sentences."""
        claim = (
            "for every one of the 2^64 keys, present or absent, the true lower bound is within "
            f"{self.epsilon:,} of the prediction."
        )
        lines = [f"An index of {self.nbytes:,} bytes, over {len(self):,} sorted keys.", ""]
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
    keys: PathLike | ArrayLike | None = None,
    *,
    require: str | None = None,
    signers: Signers | None = None,
    digest: str | None = None,
    kernel: str | None = None,
) -> Index:
    """Reads an index, and checks it against `keys`: a sorted array, of which it keeps a copy, or a
    key file. Raises Rejected if it is damaged or does not fit them."""
    file = read_bundle(source, signers, digest)
    return check_index(file, None if keys is None else keys_from(keys), require, kernel)


def check_index(
    file: bytes, keys: Keys | None, require: str | None = None, kernel: str | None = None
) -> Index:
    """For keys that nobody else can change."""
    with translated():
        return Index(file, _runtime.Index(file, keys, require, kernel))
