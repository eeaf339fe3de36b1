"""Indexes and filters."""

import json
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, pairwise
from typing import Any, Unpack

from ouroboros_cffi import _calls
from ouroboros_cffi._calls import ELEMENTS, Options, Source, text
from ouroboros_cffi._library import ffi, library

_KEY_TYPES = "uint64", "int64", "float64", "text"  # In the order of ouro_key_type.


class _Structure:
    def __init__(self, kind: str, source: Source, options: Options, *keys: Any) -> None:
        self._prefix = f"ouro_{kind}"
        verb = "open" if kind == "index" else "load"
        self._handle = _calls.load(self._prefix, self._prefix, source, options, *keys, verb=verb)
        self.keys_checked = bool(self._ask("keys_checked"))
        self.spec_text, self.kernel = text(self._ask("spec_text")), text(self._ask("kernel_name"))
        self.digest = text(self._ask("digest"))
        self.notes = _calls.notes_in(text(self._ask("notes")))

    def _ask(self, name: str, *arguments: Any) -> Any:
        return getattr(library(), f"{self._prefix}_{name}")(self._handle, *arguments)


class Index(_Structure):
    """Exact lookups in sorted keys, of which it keeps a copy. Threads may share one. Without its
    keys, nothing is known about its predictions, and it cannot search."""

    def __init__(self, source: Source, keys: Any = None, **options: Unpack[Options]) -> None:
        source = _calls.read(source, options)
        super().__init__("index", source, options, ffi.NULL)
        self.key_type = _KEY_TYPES[self._ask("key_type")]
        if keys is not None:
            self._keys = _Keys(self.key_type, keys)
            super().__init__("index", source, options, self._keys.view)
        self.epsilon, self.nbytes = int(self._ask("epsilon")), int(self._ask("bytes"))

    @classmethod
    def build(cls, keys: Any, *, key_type: str = "uint64", epsilon: int = 16) -> "Index":
        """`key_type` is uint64, int64, float64 or text. A string counts as its UTF-8."""
        if key_type not in _KEY_TYPES:
            raise ValueError(f"the type must be one of {', '.join(_KEY_TYPES)}, not {key_type!r}")
        keys = list(keys) if isinstance(keys, Iterator) else keys
        own, handle = _Keys(key_type, keys), ffi.new("ouro_index**")
        _calls.call(library().ouro_index_build, own.view, epsilon, ffi.NULL, handle)
        built = ffi.gc(handle[0], library().ouro_index_free)
        return cls(_calls.written(library().ouro_index_serialize, built), keys)

    def __len__(self) -> int:
        return int(self._ask("key_count"))

    def __bytes__(self) -> bytes:
        """Its bundle, with no signature."""
        return _calls.written(library().ouro_index_serialize, self._handle)

    def lower_bound(self, key: Any) -> int:
        """The number of keys below it."""
        return self.lower_bounds([key])[0]

    def lower_bounds(self, queries: Any, *, or_equal: bool = False) -> "array[int]":
        asked = _Keys(self.key_type, queries)
        positions = array("L", [0]) * int(asked.view.count)
        with ffi.from_buffer("size_t[]", positions) as into:
            self._search("search", asked, or_equal, into)
        return positions

    def range(self, low: Any, high: Any) -> slice:
        """The positions of the keys from `low` to `high`, both included."""
        begin = self.lower_bound(low)
        return slice(begin, max(begin, self.lower_bounds([high], or_equal=True)[0]))

    def window(self, key: Any) -> slice:
        """At most 2 * epsilon keys, whose lower bound for `key` is that of them all."""
        span = ffi.new("ouro_span*")
        self._search("windows", _Keys(self.key_type, [key]), span)
        return slice(span.begin, span.end)

    def _search(self, name: str, queries: "_Keys", *arguments: Any) -> None:
        if not self.keys_checked:
            raise ValueError("the index was loaded without its keys, so it cannot search them")
        if status := self._ask(name, queries.view, *arguments):
            raise _calls.refusal(status)


class _Keys:
    """An ouro_keys, and the copies that it points to."""

    def __init__(self, key_type: str, keys: Any) -> None:
        number = _KEY_TYPES.index(key_type)
        if key_type == "text":
            each = _texts(keys)
            self._bytes, count = ffi.new("char[]", b"".join(each)), len(each)
            ends = pairwise([0, *accumulate(map(len, each))])
            self._array = ffi.new("ouro_bytes[]", [(self._bytes + a, z - a) for a, z in ends])
        else:
            self._array, count = _copied(keys, "Qqd"[number], 1)
        self.view = ffi.new("ouro_keys*", (number, count, self._array))


class Filter(_Structure):
    """A set with false positives and no false negatives. Its keys are whole numbers; or rows of
    numbers; or bytes or text, with a row of `features` for each. Threads may share one."""

    def __init__(
        self, source: Source, keys: Any = None, features: Any = None, **options: Unpack[Options]
    ) -> None:
        # A copy, since `bytes(self)` needs the very bundle that was loaded.
        self._source, self._lock = _calls.read(source, options), threading.Lock()
        super().__init__("filter", self._source, options, ffi.NULL)
        self.kind = str(json.loads(self.spec_text)["keys"])
        self.width = int(self._ask("width"))
        self.proved_share = float(self._ask("proved_share"))
        if keys is not None:
            with _view(self.kind, self.width, keys, features) as view:
                super().__init__("filter", self._source, options, view)

    @classmethod
    def build(
        cls,
        kind: str,
        keys: Any = (),
        *,
        columns: Sequence[str] = (),
        fpr: float = 0.01,
        capacity: int = 0,
        seed: int = 0,
    ) -> "Filter":
        """A plain filter whose `kind` of key is uint64, bytes, or rows of the named `columns`. With
        a `capacity` it has room for so many keys in all, and `keys` may be empty."""
        if kind not in ("columns", "uint64", "bytes"):
            raise ValueError(f"the kind of key must be columns, uint64 or bytes, not {kind!r}")
        if isinstance(columns, str) or bool(columns) != (kind == "columns"):
            raise ValueError("give a list of columns for the kind 'columns', and for no other")
        if any("\0" in name or "\n" in name for name in columns):
            raise ValueError("a name holds a null character or a line break")
        texts = [ffi.new("char[]", each.encode()) for each in (kind, "\n".join(columns))]
        fields = [texts[0], fpr, capacity, seed, texts[1] if columns else ffi.NULL]
        settings, handle = ffi.new("ouro_filter_settings*", fields), ffi.new("ouro_filter**")
        with _view(kind, len(columns), keys, None) as view:
            _calls.call(library().ouro_filter_build, view, settings, handle)
        built = ffi.gc(handle[0], library().ouro_filter_free)
        return cls(_calls.written(library().ouro_filter_serialize, built, ffi.NULL, 0), keys)

    @property
    def expected_rate(self) -> float:
        with self._lock:
            return float(self._ask("expected_rate"))

    @property
    def worst_rate(self) -> float:
        with self._lock:
            return float(self._ask("worst_rate"))

    @property
    def nbytes(self) -> int:
        with self._lock:
            return int(self._ask("bytes"))

    def __contains__(self, key: Any) -> bool:
        return self.contains([key])[0]

    def contains(self, queries: Any, features: Any = None) -> list[bool]:
        """For each query, whether it may be a key."""
        with _view(self.kind, self.width, queries, features) as view, self._lock:
            answers = ffi.new("uint8_t[]", view.count)
            if status := self._ask("query", view, answers):
                raise _calls.refusal(status)
        return list(map(bool, answers))

    def insert(self, keys: Any, features: Any = None) -> None:
        with _view(self.kind, self.width, keys, features) as view, self._lock:
            _calls.call(library().ouro_filter_insert, self._handle, view)

    def __bytes__(self) -> bytes:
        """A checked bundle with the inserted keys, and with no signature."""
        with self._lock:
            return _calls.written(
                library().ouro_filter_serialize,
                self._handle,
                ffi.from_buffer(self._source),
                len(self._source),
            )


@contextmanager
def _view(kind: str, width: int, keys: Any, features: Any) -> Iterator[Any]:
    """The arrays live as long as the block."""
    if (features is None) == (kind == "bytes" and width > 0):
        needed = width if kind == "bytes" else "no"
        raise ValueError(f"each key of this filter has {needed} features")
    fields: dict[str, Any] = {"width": width}
    if kind == "uint64":
        fields["integers"], fields["count"] = _copied(keys, "Q", 1)
    elif kind == "columns":
        fields["numbers"], fields["count"] = _copied(keys, "d", width)
    else:
        each = _texts(keys)
        fields["bytes"], fields["count"] = ffi.new("char[]", b"".join(each)), len(each)
        fields["offsets"] = ffi.new("size_t[]", [0, *accumulate(map(len, each))])
        if width:
            fields["numbers"], rows = _copied(features, "d", width)
            if rows != len(each):
                raise ValueError(f"there are {len(each)} keys, and {rows} rows of features")
    yield ffi.new("ouro_filter_keys*", fields)


def _texts(keys: Any) -> list[bytes]:
    if isinstance(keys, str | bytes):
        raise TypeError("expected a list of keys, and not one")
    return [k.encode() if isinstance(k, str) else bytes(memoryview(k)) for k in keys]


def _copied(values: Any, code: str, width: int) -> tuple[Any, int]:
    """A C array that is never null, and its number of rows. A buffer of another type is converted
    number by number."""
    data = None
    with suppress(TypeError):
        data, count = _calls.rows_in(values, code, width)
    if data is None:
        if isinstance(values, str | bytes):
            raise TypeError("expected numbers, and not text")
        if code == "d":
            rows = [list(row) if hasattr(row, "__len__") else [row] for row in values]
            if any(len(row) != width for row in rows):
                raise ValueError(f"expected rows of {width} numbers")
            values = chain.from_iterable(rows)
        data, count = _calls.rows_in(array(code, iter(values)), code, width)
    copy = ffi.new(f"{ELEMENTS[code][0]}[]", count * width + 1)
    ffi.memmove(copy, data, 8 * count * width)
    return copy, count
