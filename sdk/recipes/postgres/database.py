"""Everything that talks to the server. Names reach SQL only as quoted identifiers or as values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psycopg
from psycopg import sql

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, Rejected, unknown
from ouroboros.recipes.postgres.sample import FAR, MOST_COLUMNS, NULL, TINY, Column, Sample

_DAY = 86_400e6  # Dates and times are in microseconds.
# As in integrations/postgres/src/ranges.c.
_STEPS = {"smallint": 1.0, "integer": 1.0, "bigint": 1.0, "real": 0.0, "double precision": 0.0}
_STEPS |= {"numeric": 0.0, "date": _DAY}
_STEPS |= {"timestamp without time zone": 1.0, "timestamp with time zone": 1.0}
_COPY_HEADER = 19  # Bytes in front of the first row, in COPY's binary format.
_REJECTED = "the bundle was rejected: "
_COLUMNS = """
    WITH RECURSIVE typed AS (
      SELECT attnum, attname, atttypid AS kind FROM pg_attribute
      WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT attnum, attname, typbasetype FROM typed JOIN pg_type ON oid = kind AND typtype = 'd')
    SELECT attname, format_type(kind, NULL) FROM typed JOIN pg_type ON oid = kind AND typtype <> 'd'
    ORDER BY attnum"""


@dataclass(frozen=True)
class Relation:
    connection: psycopg.Connection[Any]
    oid: int
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    def columns(self, typed: Sequence[str] | None) -> dict[str, str]:
        """Their names and types. By default, all that a model takes."""
        every: dict[str, str] = dict(self.connection.execute(_COLUMNS, [self.oid]).fetchall())
        if typed is None:
            names = [name for name, kind in every.items() if kind in _STEPS]
        else:
            names = list(dict.fromkeys(_matching(name, list(every)) for name in typed))
        for name in names:
            if every[name] not in _STEPS:
                raise InputError(
                    f"the column {name!r} is of type {every[name]}; a model takes numbers, dates "
                    "and timestamps"
                )
        if not 1 <= len(names) <= MOST_COLUMNS:
            raise InputError(
                f"a model takes from 1 to {MOST_COLUMNS} columns of numbers, dates or timestamps, "
                f"and there are {len(names)}: name those that queries filter on with --columns"
            )
        return {name: every[name] for name in names}

    def sample(self, columns: dict[str, str], most: int, seed: int) -> Sample:
        """It reads the table twice, in one snapshot: for its size and extremes, and for rows."""
        table, names = sql.Identifier(self.schema, self.name), list(map(sql.Identifier, columns))
        kinds = list(zip(names, columns.values(), strict=True))
        ends = [
            _number(sql.SQL(f"{pick}({{}})").format(name), kind)
            for name, kind in kinds
            for pick in ("min", "max")
        ]
        cells = [sql.SQL("coalesce({}, {})").format(_number(*each), NULL) for each in kinds]
        with self.connection.transaction(), self.connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # Or a policy would hide rows without a word, and a scan might start anywhere.
            cursor.execute("SET LOCAL row_security = off; SET LOCAL synchronize_seqscans = off")
            whole = sql.SQL("SELECT count(*), {} FROM ONLY {}").format(_listed(ends), table)
            count, *extremes = cursor.execute(whole).fetchall()[0]
            some = sql.SQL(
                "COPY (SELECT {} FROM ONLY {} TABLESAMPLE BERNOULLI ({}) REPEATABLE ({})) "
                "TO STDOUT (FORMAT binary)"
            ).format(_listed(cells), table, min(100 * most / max(count, 1), 100), seed)
            content = bytearray()
            with cursor.copy(some) as copy:
                for piece in copy:
                    content += piece
        row = np.dtype(
            [("count", ">i2"), ("cells", [("size", ">i4"), ("x", ">f8")], (len(names),))]
        )
        values = np.frombuffer(content[_COPY_HEADER:-2], row)["cells"]["x"].astype(np.float64)
        if not len(values):
            raise InputError(f"{self} has no rows to learn from")
        values = np.where(values == NULL, NULL, _bounded(values))
        pairs = _bounded(np.array([each or 0 for each in extremes], np.float64)).reshape(-1, 2)
        each = zip(columns.items(), pairs.tolist(), values.T, strict=True)
        found = [Column(name, _STEPS[kind], a, b, own.copy()) for (name, kind), (a, b), own in each]
        return Sample(found, count)

    def ranges(self, columns: Sequence[str], queries: str) -> Floats:
        """What the planner would ask a model for these SQL statements. None of them is run."""
        call = "SELECT * FROM ouroboros.ranges(%s::oid, %s::name[], %s)"
        try:
            with self.connection.transaction():
                self.connection.execute("SET TRANSACTION READ ONLY")
                rows = self.connection.execute(
                    call, [self.oid, list(columns), queries], binary=True
                )
                return np.array(rows.fetchall(), np.float64).reshape(-1, len(columns), 2)
        except psycopg.Error as error:
            if error.diag.internal_position is None:
                raise
            line = queries.count("\n", 0, int(error.diag.internal_position) - 1) + 1
            raise InputError(f"line {line} of the queries: {error.diag.message_primary}") from None

    def confirm_extension(self) -> None:
        query = "SELECT FROM pg_extension WHERE extname = 'ouroboros'"
        if not self.connection.execute(query).rowcount:
            raise InputError("this database lacks the extension: run CREATE EXTENSION ouroboros")

    def confirm_owner(self) -> None:
        """Before training, and not after it. The server decides again when it installs."""
        query = "SELECT FROM pg_class WHERE oid = %s AND pg_has_role(relowner, 'USAGE')"
        if not self.connection.execute(query, [self.oid]).rowcount:
            raise InputError(f"only the owner of {self} may install a model for it")

    def install(self, bundle: bytes) -> str | None:
        """Returns what keeps the planner from using it, if anything does."""
        try:
            self.connection.execute("SELECT ouroboros.install(%s::oid, %b)", [self.oid, bundle])
        except psycopg.Error as error:
            if (message := error.diag.message_primary or "").startswith(_REJECTED):
                raise Rejected(message.removeprefix(_REJECTED), "requirement") from None
            raise
        state = self.connection.execute("SELECT problem FROM ouroboros.state(%s::oid)", [self.oid])
        problem: str | None = state.fetchall()[0][0]
        return problem


@contextmanager
def opened(connection: str, table: str) -> Iterator[Relation]:
    """`connection` is as for psql. The server's errors become InputError."""
    is_name = "=" not in connection and "://" not in connection
    try:
        text = psycopg.conninfo.make_conninfo(dbname=connection or None) if is_name else connection
        psycopg.conninfo.conninfo_to_dict(text)
    except psycopg.Error:  # Its message would repeat the text, which may hold a password.
        raise InputError("the connection is no database name, URI or list of key=value") from None
    try:
        with psycopg.connect(text, autocommit=True, client_encoding="utf8") as server:
            yield _find(server, table)
    except psycopg.Error as error:
        words = error.diag.message_primary or str(error)
        raise InputError(f"PostgreSQL: {' '.join(words.split())}") from None


def _find(connection: psycopg.Connection[Any], table: str) -> Relation:
    """By its name as SQL reads it; or else by that very name, in the search path."""
    query = """
        SELECT c.oid, nspname, relname, relkind FROM pg_class AS c
        JOIN pg_namespace AS n ON n.oid = relnamespace WHERE c.oid = to_regclass(%s)"""
    for name in (table, sql.Identifier(table).as_string()):
        try:
            found = connection.execute(query, [name]).fetchall()
        except (psycopg.errors.InvalidName, psycopg.errors.SyntaxError):
            continue
        for oid, schema, own, kind in found:
            if kind not in ("r", "m"):
                raise InputError(
                    f"{table} is neither a table nor a materialized view; each partition of a "
                    "partitioned table takes a model of its own"
                )
            return Relation(connection, oid, schema, own)
    raise InputError(f"there is no table {table!r} in the database {connection.info.dbname!r}")


def _matching(typed: str, names: Sequence[str]) -> str:
    alike = [name for name in names if name.casefold() == typed.strip(' "').casefold()]
    if typed in names or len(alike) == 1:
        return typed if typed in names else alike[0]
    raise unknown("column", typed, names)


def _number(value: sql.Composable, kind: str) -> sql.Composable:
    if kind == "date" or kind.startswith("timestamp"):
        return sql.SQL("(extract(epoch FROM {}) * 1000000)::float8").format(value)
    if kind == "numeric":  # It can be beyond a float8, both ways.
        held = (
            "CASE WHEN abs({0}) >= 'Infinity' THEN {0} WHEN abs({0}) > 1e99 THEN sign({0}) * 1e99 "
            "WHEN abs({0}) < 1e-99 THEN sign({0}) * 1e-99 ELSE {0} END"
        )
        return sql.SQL(f"({held})::float8").format(value)
    return sql.SQL("{}::float8").format(value)


def _listed(parts: Sequence[sql.Composable]) -> sql.Composable:
    return sql.SQL(", ").join(parts)


def _bounded(values: Floats) -> Floats:
    """As `number_of` in integrations/postgres/src/ranges.c."""
    held = np.sign(values) * np.abs(values).clip(TINY, FAR / 2)
    beyond = [np.isnan(values), values == np.inf, values == -np.inf]
    return np.select(beyond, [FAR, 0.75 * FAR, -FAR], held)
