"""ouroboros postgres train and install."""

import json
from pathlib import Path

import pytest
from postgres.plans import count, q_error, rows, usage

from ouroboros import load
from ouroboros.cli import main


@pytest.fixture
def run(server, database, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *words, user="keeper"):
        status = main(["postgres", command, server.address(database, user), *words, "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_names_stay_names(db, run):
    table, column = 'a "b"; DROP TABLE orders; --%s', "größe 😀\\ {x}%'`"
    quoted = '"' + table.replace('"', '""') + '"'
    db.execute(
        f'CREATE TABLE {quoted} AS SELECT size AS "{column}", weight AS "Weight" FROM orders'
    )
    db.execute("ANALYZE")
    assert run("train", table, "--install", user="postgres")[0] == 0
    where = f'"{column}" < 5 AND "Weight" < 6'
    assert q_error(rows(db, where, quoted), count(db, where, quoted)) < 1.3
    assert count(db, "true") == 20000


@pytest.mark.parametrize("name", ["own.sql", "own.csv"])
def test_it_learns_from_the_users_queries_and_runs_none(db, run, name):
    queries = [
        f"SELECT 1 FROM orders AS o JOIN pg_am ON true WHERE o.size = {k} AND weight < {k} + 2"
        for k in range(50)
    ]
    queries += ["DELETE FROM orders WHERE size > 3", "DROP TABLE orders", "SELECT 1 -- no table"]
    Path("own.sql").write_text("\ufeff" + "\r\n;".join(queries))
    Path("own.csv").write_text("Query,calls\n" + "".join(f"{query},1\n" for query in queries))
    status, result = run(
        "train", "ORDERS", "--columns", "size,weight", "--queries", name, "-o", "m"
    )
    assert status == 0 and result["q_error_on_own_queries"]["held_out"] == 10
    assert result["q_error_on_own_queries"]["p50"] < 1.5 and count(db, "true") == 20000
    assert run("install", "public.orders", "m")[0] == 0
    assert usage(db)[0]["digest"] == load("m").digest == result["digest"]


@pytest.mark.parametrize("values", ["(1, NULL)", "(1, 2), (1, 2), (NULL, 3)"])
def test_a_tiny_table(db, run, values):
    db.execute(
        f"CREATE TABLE tiny (a int, b float8); INSERT INTO tiny VALUES {values}; ANALYZE tiny"
    )
    assert run("train", "tiny", "--install", user="postgres")[0] == 0
    assert rows(db, "a = 1", "tiny") == count(db, "a = 1", "tiny")


def test_bad_input(db, run):
    db.execute(
        "CREATE TABLE empty (a int); CREATE VIEW seen AS TABLE orders; "
        "GRANT SELECT ON empty TO keeper"
    )
    Path("wrong.sql").write_text("SELECT 1;\n\nSELECT nothing FROM orders;")
    Path("none.sql").write_text("SELECT * FROM orders WHERE note = 'n1'")
    for words, user, message in [
        ("orders", "keeper", "give -o"),
        ("absent -o m", "keeper", "there is no table 'absent'"),
        ("seen -o m", "keeper", "neither a table"),
        ("empty -o m", "keeper", "has no rows"),
        ("orders -o m --columns sise", "keeper", "did you mean 'size'"),
        ("orders -o m --columns note", "keeper", "of type text"),
        ("orders -o m --sample 0", "keeper", "--sample is from"),
        ("orders -o m --queries wrong.sql", "keeper", 'line 3 of the queries: column "nothing"'),
        ("orders -o m --queries none.sql", "keeper", "no query in none.sql"),
        ("orders -o none.sql --queries none.sql", "keeper", "one of the inputs"),
        ("orders --install", "reader", "only the owner"),
        ("orders -o m", "stranger", "permission denied"),
        ("orders -o m", "nobody password=secret", "does not exist"),
        ("orders -o m", "keeper password=se cret", "no database name"),
    ]:
        status, result = run("train", *words.split(), user=user)
        assert status == 2 and message in result["message"] and "cret" not in result["message"], (
            words
        )
    assert run("install", "orders", "none.sql")[0] == 1
    db.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
    assert "row-level security" in run("train", "orders", "-o", "m", user="reader")[1]["message"]
    db.execute("DROP EXTENSION ouroboros")
    assert "CREATE EXTENSION" in run("train", "orders", "--install")[1]["message"]
    assert not Path("m").exists()
