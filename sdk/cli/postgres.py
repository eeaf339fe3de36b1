"""postgres train and postgres install."""

from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.cli.given import bundle, table
from ouroboros.cli.output import conclude, say
from ouroboros.errors import InputError, NotProved, place
from ouroboros.files import confirm_writable
from ouroboros.formats.tables.reader import read_texts
from ouroboros.formats.tables.table import Asked
from ouroboros.formats.toml_file import read_text

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from ouroboros.recipes.postgres.database import Relation

_FEWEST_SAMPLED, _MOST_SAMPLED = 1000, 10_000_000


def run_postgres_train(arguments: Namespace) -> int:
    from ouroboros.recipes.postgres.estimator import train_estimator

    output = arguments.output
    if output is None and not arguments.install:
        raise InputError("give -o for a bundle, or --install, or both")
    if not _FEWEST_SAMPLED <= arguments.sample <= _MOST_SAMPLED or arguments.seed < 0:
        raise InputError(
            f"--sample is from {_FEWEST_SAMPLED:,} to {_MOST_SAMPLED:,}; --seed, from 0"
        )
    if output is not None:
        confirm_writable(output, sources=[arguments.queries])
    with _opened(arguments) as relation:
        if arguments.install:
            relation.confirm_extension()
            relation.confirm_owner()
        columns = relation.columns(arguments.columns and arguments.columns.split(","))
        own = _own_queries(relation, list(columns), arguments)
        sample = relation.sample(columns, arguments.sample, arguments.seed)
    say(f"read {len(sample):,} of {sample.table_rows:,} rows of {relation}: {', '.join(columns)}")
    try:
        model = train_estimator(
            sample, own, seed=arguments.seed, timeout=arguments.timeout, say=say
        )
    except NotProved as reason:
        return conclude(arguments.json, "unknown", f"{reason}, so there is no model")
    quality = {key: note for key, note in model.notes.items() if isinstance(note, dict)}
    for key, errors in quality.items():
        figures = ", ".join(f"{at} {errors[at]}" for at in ("p50", "p95", "p99"))
        say(f"q-error on {errors['held_out']:,} held-out {key.split('_')[-2]} queries: {figures}")
    message = "the checker accepted the proof"
    if output is not None:
        model.save(output)
        message += f"; wrote {output}"
    if arguments.install:
        message += f"; {_install(bytes(model), arguments)}"
    return conclude(arguments.json, "proved", message, {"digest": model.digest, **quality})


def run_postgres_install(arguments: Namespace) -> int:
    return conclude(arguments.json, "accepted", _install(bundle(arguments), arguments))


def _install(file: bytes, arguments: Namespace) -> str:
    with _opened(arguments) as relation:
        relation.confirm_extension()
        problem = relation.install(file)
    return f"installed it for {relation}" + (
        f", but it is not in use: {problem}" if problem else ""
    )


def _opened(arguments: Namespace) -> "AbstractContextManager[Relation]":
    if find_spec("psycopg") is None:
        raise InputError("this needs psycopg: install this package with its extra, `postgres`")
    from ouroboros.recipes.postgres.database import opened

    return opened(arguments.connection, arguments.table)


def _own_queries(relation: "Relation", columns: list[str], arguments: Namespace) -> Floats:
    if (path := arguments.queries) is None:
        return np.empty((0, len(columns), 2))
    relation.confirm_extension()
    if Path(path).suffix.lower() in (".sql", ".txt", ""):
        with place(path):
            text = read_text(Path(path))
    else:
        cells, _ = read_texts(table(path, arguments), Asked((), ["query"], verbatim=True))
        text = "".join(f"{c if isinstance(c, str) else c.decode()}\n;" for c in cells)
    own = relation.ranges(columns, text)
    if not len(own):
        raise InputError(f"no query in {path} compares those columns of {relation} with constants")
    say(f"read {len(own):,} scans of {relation} from {path}")
    return own
