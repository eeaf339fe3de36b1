"""A bundle that the runtime's checker has accepted."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Float32s, Floats, to_float32
from ouroboros.bundles.backends import prepare_backend
from ouroboros.bundles.describe import describe
from ouroboros.bundles.loading import Accepted, checked_work_limit, read_bundle, translated
from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.tables.columns import as_rows, pick_columns
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork, IntegerLayer, IntegerNetwork
from ouroboros.graph.network import Network
from ouroboros.graph.tolerance import confirm_defaults_met, unstated
from ouroboros.specs.names import shown
from ouroboros.specs.spec_set import SpecSet
from ouroboros.specs.text import from_text, to_text

_OUT_OF_DOMAIN = 12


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
        inputs, outputs = (_listed([*each]) for each in (self.served.inputs, self.served.outputs))
        count = len(self.served.specs)
        proved = f"{count} spec{'s' * (count != 1)} proved in {self.arithmetic} arithmetic"
        return f"<Model ({inputs}) -> ({outputs}): {proved}, digest {self.digest[:12]}>"

    @cached_property
    def specs(self) -> SpecSet:
        return from_text(self.spec_text)

    @cached_property
    def network(self) -> AnyNetwork:
        layers = self._checked.nodes()
        if self.arithmetic != "int":
            return Network((Layer(*each) for each in layers), self._checked.centre())
        inputs, numbers, output_bits = self._checked.integers()
        bits, shifts, centre = np.array(inputs, np.int64).T
        own = (IntegerLayer(*each, view[2]) for each, view in zip(numbers, layers, strict=True))
        return IntegerNetwork(self.served.inputs, bits, shifts, centre, tuple(own), output_bits)

    @property
    def arithmetic(self) -> str:
        return self._checked.arithmetic()

    @property
    def proved(self) -> tuple[float, ...]:
        """What the checker found for each spec: the tolerance for monotonicity, and otherwise a
        lower bound on the share of the box."""
        return tuple(self._checked.proved)

    @property
    def backend(self) -> str:
        return self._checked.backend()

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
        values = pick_columns(as_rows(rows), list(self.served.inputs))
        integer = np.array([side.integer for side in self.served.inputs.values()])
        bad = np.isnan(values) | (integer & (values != np.floor(values)))  # Before any rounding.
        if bad.any():
            row, column = np.argwhere(bad)[0]
            fault = "a number" if np.isnan(values[row, column]) else "a whole number"
            raise self._bad_cell(values, row, column, f"is not {fault}")
        exact = integer & (self.arithmetic == "int")
        outputs, status, row = self._checked.infer(values if exact.any() else to_float32(values))
        if status not in (0, _OUT_OF_DOMAIN):
            raise InputError(f"{self.backend}: {_runtime.status_message(status)}")
        if status:
            sides = list(self.served.inputs.values())
            ends = [[float(side.low) for side in sides], [float(side.high) for side in sides]]
            given = np.array([*ends, values[row]])
            low, high, cells = np.where(exact, given, to_float32(given))
            outside = (cells < low) | (cells > high)
            if not outside.any():
                raise InputError(f"row {row + 1} is in none of the proved boxes")
            column = np.argmax(outside)
            fault = f"is outside the proved range {sides[column]}; clamp (--clamp) moves it inside"
            raise self._bad_cell(values, row, column, fault)
        return outputs

    def _bad_cell(self, values: Floats, row: int, column: int | np.intp, fault: str) -> InputError:
        name = list(self.served.inputs)[column]
        return InputError(f"row {row + 1}: {shown(name)} = {values[row, column]:.15g} {fault}")


def _listed(names: list[str]) -> str:
    more = [f"and {len(names) - 5} more"] if len(names) > 6 else []
    return ", ".join([*map(shown, names[: 6 - len(more)]), *more])


def load(
    source: PathLike | bytes,
    *,
    require: SpecSet | str | None = None,
    clamp: bool = False,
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

    Raises Rejected if the bundle is damaged, unproved, or weaker than `require` (specs, or their
    canonical text), and InputError if the file cannot be read.
    """
    limit = checked_work_limit(work_limit)
    for name, count in (("device", device), ("threads", threads), ("compare_every", compare_every)):
        if not 0 <= count < 2**32:
            raise InputError(f"{name} must be from 0 to below 2^32, not {count}")
    running = backend, prepare_backend(backend, onnxruntime), device, threads, compare_every
    required = to_text(require) if isinstance(require, SpecSet) else require
    file = read_bundle(source)
    with translated():
        checked = _runtime.load(file, required, kernel, limit, clamp, allow_real, *running)
    options: dict[str, object] = {"require": required, "clamp": clamp, "allow_real": allow_real}
    options |= {"kernel": kernel, "work_limit": work_limit, "backend": backend, "device": device}
    options |= {"onnxruntime": onnxruntime, "threads": threads, "compare_every": compare_every}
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


def implies(proved: SpecSet, required: str) -> bool:
    """Whether a bundle of these specs would meet that requirement."""
    try:
        _runtime.confirm_implied(to_text(proved), required)
    except _runtime.Error:
        return False
    return True
