"""check, predict and inspect."""

import sys
from argparse import Namespace
from importlib import import_module
from types import ModuleType
from typing import Any

from ouroboros.bundles.filter import Filter
from ouroboros.bundles.index import Index
from ouroboros.bundles.loading import kind_of
from ouroboros.bundles.model import Model, load
from ouroboros.bundles.signing import stated_signers
from ouroboros.cli.given import and_origin, bundle, requirement, table
from ouroboros.cli.output import conclude, say
from ouroboros.errors import InputError, place
from ouroboros.formats.tables.reader import read_table
from ouroboros.formats.tables.writer import write_table
from ouroboros.specs.names import listed, shown

# The modules whose `check` and `accepted` take the other kinds of bundle.
_OTHER_KINDS = {"index": "ouroboros.cli.indexes", "filter": "ouroboros.cli.filters"}


def model_in(file: bytes, arguments: Namespace, **running: Any) -> Model:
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
    file = bundle(arguments)
    if module := _module_for(file, arguments):
        return int(module.check(file, arguments))
    model = model_in(file, arguments)
    specs = f"{len(model.proved)} spec(s)"
    message = f"{arguments.bundle} proves its {specs} in {model.arithmetic} arithmetic"
    if arguments.require is not None:
        message += f", and they imply those of {arguments.require}"
    more = {"arithmetic": model.arithmetic, "proved": model.proved, "digest": model.digest}
    return conclude(arguments.json, "accepted", message + and_origin(arguments), more)


def run_predict(arguments: Namespace) -> int:
    running = {key: getattr(arguments, key) for key in ("clamp", "unknown_as_missing", "backend")}
    model = model_in(bundle(arguments), arguments, **running)
    rows = read_table(table(arguments.rows, arguments), model.readers())
    with place(arguments.rows):
        outputs = model.answer(rows)
    write_table(sys.stdout, model.served.outputs, outputs)
    if arguments.clamp or arguments.unknown_as_missing:
        counts = model.counts
        each = [f"{shown(name)} in {count:,}" for name, count in counts.clamped_by_input.items()]
        moved = f"moved {counts.clamped:,} of {counts.answered:,} rows into the domain"
        say(f"{moved}: {listed(each, 20)}" if each else moved)
    return 0


def accepted(arguments: Namespace) -> Model | Index | Filter:
    file = bundle(arguments)
    if module := _module_for(file, arguments):
        found: Index | Filter = module.accepted(file, arguments)
        return found
    required = requirement(arguments, "model")
    return load(file, require=required, allow_real=True, work_limit=arguments.work_limit)


def run_inspect(arguments: Namespace) -> int:
    found = accepted(arguments)
    if arguments.spec:
        print(found.spec_text)
        return 0
    print(f"{found.describe()}\n\nDigest: {found.digest}")
    for key in stated_signers(bytes(found)):
        print(f"It says that this key signed it, which only --signer checks: {key}")
    return 0
