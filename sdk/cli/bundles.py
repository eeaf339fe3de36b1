"""check, predict and inspect."""

import sys
from argparse import Namespace
from importlib import import_module
from types import ModuleType
from typing import Any

from ouroboros.bundles.filter import Filter
from ouroboros.bundles.index import Index
from ouroboros.bundles.loading import kind_of, read_bundle
from ouroboros.bundles.model import Model, load
from ouroboros.cli.given import requirement, table
from ouroboros.cli.output import conclude
from ouroboros.errors import InputError, place
from ouroboros.formats.tables.reader import read_table
from ouroboros.formats.tables.writer import write_table

# The modules whose `check` and `accepted` take the other kinds of bundle.
_OTHER_KINDS = {"index": "ouroboros.cli.indexes", "filter": "ouroboros.cli.filters"}


def _load(file: bytes, arguments: Namespace, **running: Any) -> Model:
    return load(
        file,
        require=requirement(arguments, "model"),
        allow_real=arguments.allow_real,
        work_limit=arguments.work_limit,
        **running,
    )


def _module_for(file: bytes, arguments: Namespace) -> ModuleType | None:
    if (kind := kind_of(file)) in _OTHER_KINDS:
        return import_module(_OTHER_KINDS[kind])
    if arguments.keys is not None and kind == "model":
        raise InputError("--keys is for an index or a filter, and this bundle is a model")
    return None


def run_check(arguments: Namespace) -> int:
    file = read_bundle(arguments.bundle)
    if module := _module_for(file, arguments):
        return int(module.check(file, arguments))
    model = _load(file, arguments)
    specs = f"{len(model.proved)} spec(s)"
    message = f"{arguments.bundle} proves its {specs} in {model.arithmetic} arithmetic"
    if arguments.require is not None:
        message += f", and they imply those of {arguments.require}"
    more = {"arithmetic": model.arithmetic, "proved": model.proved}
    return conclude(arguments.json, "accepted", message, more)


def run_predict(arguments: Namespace) -> int:
    running = {key: getattr(arguments, key) for key in ("clamp", "unknown_as_missing", "backend")}
    model = _load(read_bundle(arguments.bundle), arguments, **running)
    rows = read_table(table(arguments.rows, arguments), model.readers())
    with place(arguments.rows):
        outputs = model.answer(rows)
    write_table(sys.stdout, model.served.outputs, outputs)
    return 0


def accepted(arguments: Namespace) -> Model | Index | Filter:
    file = read_bundle(arguments.bundle)
    if module := _module_for(file, arguments):
        found: Index | Filter = module.accepted(file, arguments)
        return found
    required = requirement(arguments, "model")
    return load(file, require=required, allow_real=True, work_limit=arguments.work_limit)


def run_inspect(arguments: Namespace) -> int:
    found = accepted(arguments)
    print(found.spec_text if arguments.spec else found.describe())
    return 0
