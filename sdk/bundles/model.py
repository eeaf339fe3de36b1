"""A bundle that the runtime's checker has accepted."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Float32s, Floats, to_float32
from ouroboros.bundles.backends import prepare_backend
from ouroboros.bundles.describe import describe
from ouroboros.bundles.loading import Accepted, Signers, checked_work_limit, read_bundle, translated
from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.graph.encoder import Encoder, Table
from ouroboros.graph.integers import AnyNetwork, IntegerLayer, IntegerNetwork
from ouroboros.graph.network import Network
from ouroboros.graph.sparse import from_tuple
from ouroboros.graph.tolerance import confirm_defaults_met, unstated
from ouroboros.specs.assumptions import roughly_met
from ouroboros.specs.claims import spell_by_sides
from ouroboros.specs.names import listed, shown
from ouroboros.specs.plant import Plant
from ouroboros.specs.ranges import ends_of
from ouroboros.specs.spec_set import SpecSet
from ouroboros.specs.text import from_text, to_text

if TYPE_CHECKING:
    from ouroboros.formats.tables.cells import Column

_OUT_OF_DOMAIN, _NAN, _FRACTION = 12, 13, 14
_PLAIN_TYPES = frozenset(map(np.dtype, (np.float32, np.float64)))


@dataclass(frozen=True)
class Counts:
    """Rows since a model was loaded. The clamped are those of the answered in which `clamp` or
    `unknown_as_missing` changed a value."""

    answered: int
    clamped: int
    refused: int
    clamped_by_input: Mapping[str, int]  # Of the inputs for which there are any.
    refused_by_input: Mapping[str, int]


class Model(Accepted[_runtime.Model]):
    """A network with its specs and their proof. Get one from `load`, `train` or `verify`."""

    def __init__(self, file: bytes, checked: _runtime.Model, options: Mapping[str, Any]) -> None:
        """`options` are those that `load` needs to do the same again."""
        super().__init__(file, checked)
        self._options = options
        self._required: str | None = options.get("require")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is loaded again, so its proof is checked again."""
        return partial(load, **self._options), (bytes(self),)

    def __repr__(self) -> str:
        sides = self.served.inputs, self.served.outputs
        inputs, outputs = (listed(list(map(shown, each)), 6) for each in sides)
        count = len(self.served.specs) + len(self.served.loops)
        proved = f"{count} spec{'s' * (count != 1)} proved in {self.arithmetic} arithmetic"
        return f"<Model ({inputs}) -> ({outputs}): {proved}, digest {self.digest[:12]}>"

    @cached_property
    def specs(self) -> SpecSet:
        return from_text(self.spec_text)

    @cached_property
    def network(self) -> AnyNetwork:
        layers, whole = self._checked.nodes(), self.arithmetic == "int"
        tables = [Table(*t[:3], t[3] if whole else None) for t in self._checked.tables()]
        encoder = Encoder(tables) if tables else None
        if not whole:
            return Network(map(from_tuple, layers), self._checked.centre(), encoder=encoder)
        inputs, numbers, output_bits = self._checked.integers()
        bits, shifts, centre = np.array(inputs, np.int64).T
        if tables:
            bits = np.array([table.bits for table in tables], np.int64)
            shifts = centre = 0 * bits
        own = tuple(IntegerLayer(*each, v[2]) for each, v in zip(numbers, layers, strict=True))
        return IntegerNetwork(self.served.inputs, bits, shifts, centre, own, output_bits, encoder)

    @property
    def arithmetic(self) -> str:
        return self._checked.arithmetic()

    @property
    def proved(self) -> tuple[float, ...]:
        """What the checker found for each spec: the tolerance for monotonicity, the most change for
        sensitivity, and otherwise a lower bound on the share of the box."""
        return tuple(self._checked.proved)

    @property
    def backend(self) -> str:
        return self._checked.backend()

    @property
    def counts(self) -> Counts:
        (answered, clamped, refused), *each = self._checked.counts()
        moved, faults = (
            {name: own[k] for name, own in zip(self.served.inputs, each, strict=True) if own[k]}
            for k in (1, 2)
        )
        return Counts(answered, clamped, refused, moved, faults)

    def describe(self) -> str:
        """The guarantee in plain sentences. Under `require`, that is the required specs, on their
        own domain."""
        return describe(self.served, self.network, self.arithmetic, self.found, self.notes)

    @cached_property
    def served(self) -> SpecSet:
        """The specs whose domain the guard admits: the required ones, or else the bundle's."""
        return self.specs if self._required is None else from_text(self._required)

    @property
    def found(self) -> tuple[float, ...] | None:
        """What the checker found for each served spec. A required one holds just as stated."""
        return self.proved if self._required is None else None

    def predict(self, rows: object) -> Float32s:
        """Outputs of shape (rows, outputs). `rows` is an array of shape (rows, inputs), or a data
        frame or mapping with a column for each input, or one row as a dict or a Series. A row
        outside the domain is an InputError, unless the model was loaded with `clamp`."""
        if (
            type(rows) is np.ndarray
            and rows.dtype in _PLAIN_TYPES
            and rows.shape[1:] == self._plain_row
        ):
            return self.answer(rows)
        from ouroboros.formats.tables.columns import as_rows, pick_columns

        return self.answer(pick_columns(as_rows(rows), self.readers()))

    @cached_property
    def _plain_row(self) -> tuple[int] | None:
        """The shape of a row of floats that needs no reading. None if a number in it could be the
        name of a category."""
        sides = self.served.inputs.values()
        pairs = zip(sides, self.readers(), strict=True)
        plain = all(reader.takes_codes for side, reader in pairs if side.categories)
        return (len(sides),) if plain else None

    def readers(self) -> "list[Column]":
        """From cells to what `answer` takes. These four are no part of the public interface."""
        from ouroboros.formats.tables.cells import columns_of

        inputs, lenient = self.served.inputs, self._options.get("unknown_as_missing")
        return columns_of(inputs, [name for name in inputs if lenient and inputs[name].missing])

    def guarded(self) -> list[tuple[float, list[tuple[int, float, float]]]]:
        """The assumptions as the guard has them: see check/assumptions.h."""
        return self._checked.assumptions()

    def answer(self, values: Floats | Float32s) -> Float32s:
        outputs, status, row = self._checked.infer(values)
        if not status:
            return outputs
        if status in (_OUT_OF_DOMAIN, _NAN, _FRACTION):
            raise InputError(f"row {row + 1}{self._fault(values[row].astype(np.float64), status)}")
        raise InputError(f"{self.backend}: {_runtime.status_message(status)}")

    def answer_unless_moved(self, row: Floats) -> Float32s | None:
        """None if the guard refuses the row, or changes it."""
        moves = self._options.get("clamp") or self._options.get("unknown_as_missing")
        before = self.counts.clamped if moves else 0
        outputs, status, _ = self._checked.infer(row[None])
        return None if status or (moves and self.counts.clamped > before) else outputs[0]

    def _fault(self, row: Floats, status: int) -> str:
        """Why the guard refused a row."""
        inputs, encoder = self.served.inputs, self.network.encoder
        whole = np.array([side.integer for side in inputs.values()])
        exact = (whole & (self.arithmetic == "int")) | (encoder.double if encoder else False)
        given = np.array([*ends_of(inputs), row])
        low, high, seen = np.where(exact, given, to_float32(given))
        for k, (name, side) in enumerate(inputs.items()):
            cell = f": {shown(name)} = {side.spelled(row[k]) if side.time else f'{row[k]:.15g}'}"
            if status == _NAN and np.isnan(row[k]) and not side.missing:
                return f"{cell} is not a number"
            if status == _FRACTION and whole[k] and row[k] > np.floor(row[k]):
                return f"{cell} is not a whole number"
            if status != _OUT_OF_DOMAIN or not (seen[k] < low[k] or seen[k] > high[k]):
                continue
            if not side.categories and not self._options.get("clamp"):
                return f"{cell} is outside the proved range {side}; clamp (--clamp) moves it inside"
            if side.categories and not (side.missing and self._options.get("unknown_as_missing")):
                return f"{cell} is not the code of a category"
        clamped = np.where(np.isnan(seen), seen, seen.clip(low, high))
        for claim in self.served.assume:
            if not roughly_met([claim], list(inputs), clamped[None])[0]:
                return f" breaks the assumption {spell_by_sides([claim])[0]}"
        if self.served.assume:
            return " breaks an assumption of the domain"
        return " is in none of the proved boxes"


def load(
    source: PathLike | bytes,
    *,
    require: SpecSet | Plant | str | None = None,
    signers: Signers | None = None,
    digest: str | None = None,
    clamp: bool = False,
    unknown_as_missing: bool = False,
    allow_real: bool = False,
    kernel: str | None = None,
    work_limit: int | None = None,
    backend: str = "native",
    onnxruntime: PathLike | None = None,
    device: int = 0,
    threads: int = 1,
    compare_every: int = 0,
) -> Model:
    """Reads a bundle from a path or from bytes, and checks its proof, as `ouro_load` does.

    Raises Rejected if the bundle is damaged, unproved, weaker than `require` (specs, their
    canonical text, or a loop), signed by none of the `signers` (public keys, or their files), or
    not of that `digest`; and InputError if the file cannot be read.
    """
    limit = checked_work_limit(work_limit)
    for name, count in (("device", device), ("threads", threads), ("compare_every", compare_every)):
        if not 0 <= count < 2**32:
            raise InputError(f"{name} must be from 0 to below 2^32, not {count}")
    library = prepare_backend(backend, onnxruntime)
    running = backend, library, device, threads, compare_every, unknown_as_missing
    file = read_bundle(source, signers, digest)
    if isinstance(require, Plant):  # It has no domain of its own.
        own = load(file, allow_real=allow_real, work_limit=work_limit).specs
        require = SpecSet(own.inputs, own.outputs, [], loops=[require])
    if isinstance(require, SpecSet):
        require.refuse_two_networks()
    required = to_text(require) if isinstance(require, SpecSet) else require
    with translated():
        checked = _runtime.load(file, required, kernel, limit, clamp, allow_real, *running)
    options: dict[str, object] = {"require": required, "clamp": clamp, "allow_real": allow_real}
    options |= {"kernel": kernel, "work_limit": work_limit, "backend": backend, "device": device}
    options |= {"onnxruntime": onnxruntime, "threads": threads, "compare_every": compare_every}
    options["unknown_as_missing"] = unknown_as_missing
    model = Model(file, checked, options)
    if isinstance(require, SpecSet) and any(unstated(require)):
        confirm_defaults_met(require, model.specs, model.network, model.proved)
    return model


def check_within(file: bytes, seconds: float, stop: Callable[[], str] = str) -> Model:
    """For a proof that was just made. Running out of time is a rejection, as is any reason that
    `stop` gives."""
    deadline = time.monotonic() + seconds

    def reason() -> str:
        return stop() or "the time ran out" * (time.monotonic() > deadline)

    with translated():
        return Model(file, _runtime.check_until(file, reason), {"allow_real": True})


def check_against(first: bytes, second: bytes, seconds: float) -> None:
    """As `check_within`, where the second run of each spec is of another network."""
    deadline = time.monotonic() + seconds
    with translated():
        _runtime.check_against(
            first, second, lambda: "the time ran out" * (time.monotonic() > deadline)
        )
