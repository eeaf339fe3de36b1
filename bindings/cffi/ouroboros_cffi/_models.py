"""Models, slots and leases."""

import math
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple, Unpack

from ouroboros_cffi import _calls
from ouroboros_cffi._calls import ELEMENTS, Options, Source, refusal, text
from ouroboros_cffi._library import ffi, library

Value = float | str | date | time | None

_EACH = {"f": "ouro_infer_each", "d": "ouro_infer_each_double", "q": "ouro_infer_each_int"}


class Counts(NamedTuple):
    """Rows, as in ouro_counts."""

    answered: int
    clamped: int
    refused: int


class _Answers:
    def __init__(self, handle: Any, prefix: str) -> None:
        c = library()
        self._handle = handle
        self._on_floats = getattr(c, f"{prefix}_infer_batch")
        self._on_doubles = getattr(c, f"{prefix}_infer_double")
        with self._held() as model:
            self._read_interface(model)

    def _read_interface(self, model: Any) -> None:
        c = library()
        self._inputs = _names(model, c.ouro_input_count, c.ouro_input_name)
        self._outputs = _names(model, c.ouro_output_count, c.ouro_output_name)
        places = list(enumerate(self._inputs))
        self.arithmetic = text(c.ouro_arithmetic(model))
        self.backend = text(c.ouro_backend_name(model))
        self.kernel = text(c.ouro_kernel_name(model))
        self.needs_double = bool(c.ouro_needs_double(model))
        self.may_be_missing = tuple(name for i, name in places if c.ouro_may_be_missing(model, i))
        self.input_bits = tuple(int(c.ouro_input_bits(model, i)) for i, _ in places)
        self.output_bits = int(c.ouro_output_bits(model))
        # For each input that has any: the names, in the order of their codes.
        self.categories = {
            name: tuple(text(c.ouro_category_name(model, i, code)) for code in range(count))
            for i, name in places
            if (count := c.ouro_category_count(model, i))
        }
        self._codes = [
            {category: code for code, category in enumerate(self.categories.get(name, ()))}
            for name in self._inputs
        ]

    @contextmanager
    def _held(self) -> Iterator[Any]:
        """The model that serves now."""
        if self._handle == ffi.NULL:
            raise ValueError("the lease has ended")
        yield self._handle

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._outputs

    @property
    def spec_text(self) -> str:
        with self._held() as model:
            return text(library().ouro_spec_text(model))

    @property
    def digest(self) -> str:
        with self._held() as model:
            return text(library().ouro_digest(model))

    @property
    def notes(self) -> dict[str, Any]:
        with self._held() as model:
            return _calls.notes_in(text(library().ouro_notes(model)))

    def counts(self, name: str | None = None) -> Counts:
        """Of whole rows, or of the input with that name, since the model was loaded."""
        with self._held() as model:
            if name is None:
                found = library().ouro_counts_of(model)
            else:
                found = library().ouro_counts_of_input(model, self._inputs.index(name))
        return Counts(found.answered, found.clamped, found.refused)

    def infer(self, row: Sequence[Value]) -> list[float]:
        """Answers one row. A value may be a category's name or its code, a date or a time, or None
        for a missing one."""
        values = list(row)
        if len(values) != len(self._inputs):
            raise ValueError(f"expected {len(self._inputs)} inputs, not {len(values)}")
        outputs = ffi.new("float[]", len(self._outputs))
        numbers = list(map(_number, values, self._codes))
        if status := self._on_doubles(self._handle, numbers, 1, outputs, ffi.NULL):
            raise refusal(status)
        return list(outputs)

    def infer_batch(self, rows: Any) -> "array[float]":
        """Answers a buffer of float32 or float64, flat or of shape (rows, inputs)."""
        if memoryview(rows).format.endswith("d"):
            return self._batch(self._on_doubles, self._handle, rows, "d")
        return self._batch(self._on_floats, self._handle, rows, "f")

    def infer_int(self, rows: Any) -> "array[int]":
        """As `infer_batch`, in int64, for an integer model. n stands for n / 2^bits."""
        with self._held() as model:
            return self._batch(library().ouro_infer_int, model, rows, "q")

    def infer_each(self, rows: Any) -> "tuple[array[Any], list[str | None]]":
        """As `infer_batch` or `infer_int`, but it goes on past a bad row, whose outputs are NaN, or
        0 in int64. With them comes a list: for each row None, or the reason of its refusal."""
        code = {"d": "d", "l": "q", "q": "q"}.get(memoryview(rows).format[-1], "f")
        if code == "q" and self.arithmetic != "int":
            raise TypeError("expected a buffer of float32 or float64, not of int64")
        data, count = _calls.rows_in(rows, code, len(self._inputs))
        statuses, function = ffi.new("ouro_status[]", count), getattr(library(), _EACH[code])
        with self._held() as model:
            _, outputs = self._run(function, model, data, count, code, statuses)
        return outputs, [_calls.reason_of(each) if each else None for each in statuses]

    def infer_device(self, inputs: int, rows: int, outputs: int, stream: int = 0) -> None:
        """As ouro_infer_device. It takes addresses in the GPU's memory, and cannot check them."""
        answered = ffi.new("size_t*")
        given, into = ffi.cast("float*", inputs), ffi.cast("float*", outputs)
        with self._held() as model:
            arguments = model, given, rows, into, answered, ffi.cast("void*", stream)
            if status := library().ouro_infer_device(*arguments):
                raise refusal(status, row=answered[0])

    def _batch(self, function: Any, handle: Any, rows: Any, code: str) -> "array[Any]":
        data, count = _calls.rows_in(rows, code, len(self._inputs))
        answered = ffi.new("size_t*")
        status, outputs = self._run(function, handle, data, count, code, answered)
        if status:
            raise refusal(status, row=answered[0])
        return outputs

    def _run(
        self, function: Any, handle: Any, data: Any, count: int, code: str, last: Any
    ) -> "tuple[int, array[Any]]":
        blank: array[Any] = array("q", [0]) if code == "q" else array("f", [math.nan])
        outputs = blank * (count * len(self._outputs))
        # Released at once: CPython 3.11 crashes if it collects a cycle, such as a traceback, that
        # holds a memoryview together with an export of it.
        with (
            ffi.from_buffer(f"{ELEMENTS[code][0]}[]", data) as inputs,
            ffi.from_buffer(f"{ELEMENTS[outputs.typecode][0]}[]", outputs) as into,
        ):
            return function(handle, inputs, count, into, last), outputs


class Model(_Answers):
    """A bundle that the checker has accepted, from a path or from bytes. Threads may share one."""

    def __init__(self, source: Source, **options: Unpack[Options]) -> None:
        super().__init__(_calls.load("ouro_model", "ouro", source, options), "ouro")


class Lease(_Answers):
    """One model of a slot, for the thread that took it, until its `with` block ends."""


class Slot(_Answers):
    """A model that can be replaced while other threads infer. Each call is answered by one."""

    def __init__(self, source: Source, **options: Unpack[Options]) -> None:
        self._holders: list[int] = []  # The threads that have a lease.
        self._replacing = threading.Lock()
        super().__init__(_calls.load("ouro_slot", "ouro_slot", source, options), "ouro_slot")

    @contextmanager
    def _held(self) -> Iterator[Any]:
        lease = library().ouro_slot_acquire(self._handle)
        try:
            yield lease.model
        finally:
            library().ouro_slot_release(ffi.addressof(lease))

    @contextmanager
    def lease(self) -> Iterator[Lease]:
        """For answers, a digest and counts that are of one model. A replacement waits for it."""
        with self._held() as model:
            lease, holder = Lease(model, "ouro"), threading.get_ident()
            self._holders.append(holder)
            try:
                yield lease
            finally:
                lease._handle = ffi.NULL
                self._holders.remove(holder)

    def replace(self, source: Source) -> None:
        """Checks a bundle with the slot's options. If this raises, the old model still serves."""
        if threading.get_ident() in self._holders:
            raise RuntimeError("this thread holds a lease, which a replacement would wait for")
        function, arguments = _calls.choose("ouro_slot_replace", source)
        with self._replacing:
            _calls.call(function, self._handle, *arguments)
            with self._held() as model:
                self._read_interface(model)  # It may have more categories.


def _number(value: Value, codes: dict[str, int]) -> Any:
    """What is none of these is left for cffi to refuse."""
    if isinstance(value, time):
        value = datetime.combine(date(1970, 1, 1), value)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if codes and isinstance(value, str | bool):
        return codes.get(value if isinstance(value, str) else str(value).lower(), -1)
    return math.nan if value is None else value


def _names(model: Any, count: Any, name: Any) -> tuple[str, ...]:
    return tuple(text(name(model, i)) for i in range(count(model)))
