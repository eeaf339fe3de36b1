"""Installing, replacing, keeping and losing a model."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import psycopg
import pytest
from checker.forging import edited, parts
from postgres.plans import CORRELATED, count, own_rows, plan, rows, usage

from ouroboros import SpecSet, load, sign
from ouroboros.verify import verify

OTHER = Path(__file__).parents[1] / "compatibility/v2_encoder.ouro"

LAST = "length(bundle) - 1"


def install(db, bundle, table="orders"):
    return db.execute("SELECT ouroboros.install(%s, %b)", [table, bundle]).fetchone()[0]


def falls_back(db, problem):
    (state,) = usage(db)
    where = CORRELATED.replace("price", "id")
    assert rows(db, where) == own_rows(db, where) and count(db, where) > 0
    assert not state["in_use"] and problem in state["problem"]
    assert usage(db)[0]["fallbacks"] == state["fallbacks"] + 2


def test_the_view_shows_the_use_of_all_connections(server, database, db, bundles):
    with server.connect(database, "reader") as other:
        assert count(other, CORRELATED) == count(db, CORRELATED) and count(db, "note = 'n1'")
        assert usage(other) == usage(db)
    (state,) = usage(db)
    assert (state["relation"], state["in_use"], state["estimates"]) == ("orders", True, 2)
    assert (state["digest"], state["installed_by"]) == (load(bundles[0]).digest, "keeper")


def test_only_the_owner_may_install_and_nobody_else_reads_a_bundle(server, database, bundles):
    for user in ("reader", "stranger"):
        with server.connect(database, user) as db:
            for call, values in [
                ("SELECT ouroboros.install('orders', %b)", [bundles[1]]),
                ("SELECT ouroboros.uninstall('orders')", []),
                ("SELECT ouroboros.forget('orders')", []),
                ("SELECT ouroboros.store('orders', '{}', '{}', '', '', '', '')", []),
                ("SELECT bundle FROM ouroboros.models", []),
                ("DELETE FROM ouroboros.models", []),
            ]:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    db.execute(call, values)
            assert len(usage(db)) == (user == "reader")
    with (
        server.connect(database, "stranger") as db,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        db.execute("SELECT ouroboros.ranges('orders', '{id}', 'SELECT FROM orders WHERE id = 1')")
    with server.connect(database, "keeper") as db:
        assert install(db, bundles[1]) == load(bundles[1]).digest
        db.execute("SELECT ouroboros.uninstall('orders')")
        assert usage(db) == [] and rows(db, CORRELATED) == own_rows(db, CORRELATED)


def test_no_value_reaches_a_role_that_may_not_read_it(server, database, db, bundles):
    db.execute("""CREATE FUNCTION peek() RETURNS int STABLE SECURITY DEFINER LANGUAGE plpgsql AS
                  'BEGIN RETURN (SELECT count(*) FROM orders WHERE size > 77); END'""")
    db.execute(f"ALTER DATABASE {database} OWNER TO stranger")
    install(db, bundles[0])
    with server.connect(database, "stranger") as other:
        assert other.execute("SELECT * FROM ouroboros.state('orders')").fetchall() == [(None,) * 3]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other.execute("TABLE ouroboros.models")
    with server.connect(database, "reader") as other:
        call = "SELECT ouroboros.ranges('orders', '{size}', 'SELECT FROM orders WHERE id = peek()')"
        assert other.execute(call).fetchall() == []
        db.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
        db.execute("CREATE POLICY few ON orders USING (note = 'n1')")
        assert rows(other, CORRELATED) == own_rows(other, CORRELATED)
    assert rows(db, CORRELATED) != own_rows(db, CORRELATED)


def test_what_does_not_prove_the_spec_is_not_installed(db, bundles):
    model, before = load(bundles[1]), usage(db)
    specs = model.specs
    weaker = [
        SpecSet(specs.inputs, specs.outputs, some) for some in (specs.specs[1:], specs.specs[:-1])
    ]
    flipped = edited(bundles[1], {"layer.0.weight": -parts(bundles[1])["layer.0.weight"]})
    for bundle, message in [
        (b"", "not a bundle"),
        (bundles[1][:-1] + b"?", "damaged"),
        (OTHER.read_bytes(), "does not come from"),
        (flipped, "rejected"),
        (bytes(verify(model, weaker[0]).model), "a wider predicate"),
        (bytes(verify(model, weaker[1]).model), "above the table's size"),
    ]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            install(db, bundle)
    db.execute("CREATE TABLE narrow (size int, weight text); CREATE VIEW seen AS TABLE orders")
    for table, message in [("narrow", 'no column "weight"'), ("seen", "neither a lasting table")]:
        with pytest.raises(psycopg.Error, match=message):
            install(db, bundles[1], table)
    assert usage(db) == before


def test_signers(db, bundles, key_pairs):
    said = rows(db, CORRELATED)
    db.execute(
        "SELECT set_config('ouroboros.signers', %s, false)", [(key_pairs / "ours.pub").read_text()]
    )
    falls_back(db, "not signed")
    with pytest.raises(psycopg.Error, match="not signed by any"):
        install(db, sign(load(bundles[0]), key_pairs / "other"))
    install(db, sign(load(bundles[0]), key_pairs / "ours"))
    assert rows(db, CORRELATED) == said


def test_a_replacement_reaches_open_connections_when_it_commits(server, database, db, bundles):
    with server.connect(database, "reader") as other:
        other.execute(f"PREPARE kept AS SELECT * FROM orders WHERE {CORRELATED}")

        def said():
            return plan(other, "EXECUTE kept")["Plan Rows"]

        first = said()
        with db.transaction(force_rollback=True):
            install(db, bundles[1])
            second = rows(db, CORRELATED)
            assert said() == first != second
        assert said() == rows(db, CORRELATED) == first
        install(db, bundles[1])
        assert said() == second
        db.execute("TRUNCATE ouroboros.models")
        assert said() == own_rows(db, CORRELATED)
        install(db, bundles[0])
        assert said() == first
        db.execute("DROP EXTENSION ouroboros")
        assert rows(other, CORRELATED) == own_rows(db, CORRELATED)


def test_replacing_under_load(server, database, db, bundles):
    truth, done, said = count(db, CORRELATED), Event(), []
    for bundle in bundles:
        install(db, bundle)
        said.append(rows(db, CORRELATED))

    def read(level):
        seen = set()
        with server.connect(database, "reader") as own:
            own.execute(f"SET default_transaction_isolation = '{level}'")
            while not done.is_set() or not seen:
                seen.add(rows(own, CORRELATED))
                assert count(own, CORRELATED) == truth
            return seen, rows(own, CORRELATED)

    def write():
        with server.connect(database, "keeper") as own:
            for bundle in bundles * 20:
                install(own, bundle)

    with ThreadPoolExecutor(6) as pool:
        readers = [pool.submit(read, level) for level in ["read committed", "serializable"] * 2]
        try:
            for writer in [pool.submit(write) for _ in range(2)]:
                writer.result()
            db.execute("VACUUM ouroboros.models")
        finally:
            done.set()
    seen, last = zip(*(reader.result() for reader in readers), strict=True)
    assert set().union(*seen) == set(said) and set(last) == {said[1]}


def test_a_locked_catalog_holds_up_no_query(server, database, db):
    said = rows(db, CORRELATED)
    with server.connect(database) as other:
        other.execute("SET statement_timeout = '20s'")
        with db.transaction():
            db.execute("LOCK ouroboros.models")
            assert rows(other, CORRELATED) == own_rows(other, CORRELATED)
        assert rows(other, CORRELATED) == said


@pytest.mark.parametrize(
    "change",
    [
        "DROP price",
        "DROP price, ADD price money_amount",
        "RENAME price TO worth",
        "ALTER price TYPE text",
        "ALTER price TYPE float8",
        "ALTER price TYPE money_amount USING price * 100",
        "RENAME sent TO x; ALTER TABLE orders ADD sent timestamp",
    ],
)
def test_a_changed_column_falls_back(server, database, db, change):
    assert rows(db, CORRELATED) != own_rows(db, CORRELATED)
    with server.connect(database, "keeper") as other:
        other.execute(f"ALTER TABLE orders {change}")
    falls_back(db, "dropped, renamed or changed")


def test_other_changes_keep_the_model_and_dropping_the_table_removes_it(db):
    said = rows(db, CORRELATED)
    for change in (
        "ALTER note TYPE char(9)",
        "DROP note",
        "ADD extra int",
        "ALTER id SET STATISTICS 9",
    ):
        db.execute(f"ALTER TABLE orders {change}")
    db.execute("VACUUM FULL orders")
    db.execute("ALTER TABLE orders RENAME TO sales")
    assert rows(db, CORRELATED, "sales") == said
    db.execute("DROP TABLE sales")
    assert count(db, "true", "ouroboros.models") == 0


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (f"bundle = set_byte(bundle, {LAST}, 255 - get_byte(bundle, {LAST}))", "damaged"),
        ("bundle = substr(bundle, 1, 100)", "cut short"),
        ("bundle = (SELECT bundle FROM other)", "not the required ones"),
        ("columns = '{}'", "damaged"),
        ("types[2] = NULL", "damaged"),
        ("positions[1] = -1", "changed"),
        ("positions[1] = 999", "changed"),
    ],
)
def test_a_damaged_row_falls_back(db, bundles, damage, problem):
    assert usage(db)[0]["in_use"]
    db.execute("CREATE TABLE other AS SELECT %b::bytea AS bundle", [bundles[1]])
    db.execute(f"UPDATE ouroboros.models SET {damage}")
    falls_back(db, problem)


@pytest.mark.parametrize(
    "notes", ["", "[]", '{"least":[1,"x"]}', '{"least":[1e99,NaN]}', '{"least":[9,0],"most":[0,0]}']
)
def test_notes_may_hold_anything(db, bundles, notes):
    install(db, edited(bundles[1], {"notes": notes}))
    said = [rows(db, f"size < 50 AND weight < {most}") for most in range(0, 120, 10)]
    assert usage(db)[0]["in_use"] and (np.diff(said) >= 0).all()


def test_a_table_of_that_name_is_not_the_extensions(server, database, db):
    db.execute("CREATE TABLE saved AS TABLE ouroboros.models; DROP EXTENSION ouroboros")
    db.execute("CREATE SCHEMA ouroboros; CREATE TABLE ouroboros.models AS TABLE saved")
    with server.connect(database) as other:
        assert rows(other, CORRELATED) == own_rows(other, CORRELATED)
    with pytest.raises(psycopg.errors.DuplicateSchema):
        db.execute("CREATE EXTENSION ouroboros")


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_it_survives_pg_dump_by_the_databases_owner(server, database, db, form):
    db.execute(f"ALTER DATABASE {database} OWNER TO keeper; CREATE TABLE second AS TABLE orders")
    db.execute("ALTER TABLE second OWNER TO keeper")
    db.execute("SELECT ouroboros.install('second', bundle) FROM ouroboros.models")
    db.execute("ALTER TABLE second RENAME price TO old")
    db.execute("ALTER TABLE second ADD price money_amount")
    db.execute(f"CREATE DATABASE {database}_again")
    source, target = server.address(database, "keeper"), server.address(f"{database}_again")
    server.run("pg_dump", "-F", form, "-f", "dump", source)
    if form == "plain":
        server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "dump", target)
    else:
        server.run("pg_restore", "--exit-on-error", "-j", "2", "-d", target, "dump")
    with server.connect(f"{database}_again") as again:
        again.execute("ANALYZE")
        assert rows(again, CORRELATED) == rows(db, CORRELATED)
        assert {each["relation"]: each["in_use"] for each in usage(again)} == {
            "orders": True,
            "second": False,
        }


def test_it_survives_a_restart_and_works_without_shared_memory(server, database, bundles):
    def said():
        with server.connect(database) as db:
            return rows(db, CORRELATED), usage(db)[0]["in_use"]

    before = said()
    for settings, expected in [
        ("-c shared_preload_libraries= -c session_preload_libraries=ouroboros", True),
        ("-c shared_preload_libraries=", False),
        ("", True),
    ]:
        server.control("restart", settings)
        found, in_use = said()
        assert (found == before[0]) == in_use == expected
