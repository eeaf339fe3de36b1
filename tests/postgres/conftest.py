import itertools

import pytest

from integrations.postgres.server import running
from ouroboros.cli import main

TABLE = """
CREATE ROLE keeper LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE stranger LOGIN;
CREATE EXTENSION ouroboros;
CREATE DOMAIN money_amount AS numeric;
SELECT setseed(0);
CREATE TABLE orders (
  gone int, id bigint, size smallint, weight real, price money_amount, cost float8, day date,
  sent timestamp, paid timestamptz, note text);
ALTER TABLE orders DROP gone;
INSERT INTO orders
SELECT k, size, size * (1 + random() / 5), round(size * 2.5 + random()::numeric, 2),
       CASE WHEN size < 50 THEN -size * random() END, date '2024-01-01' + k / 100,
       timestamp '2024-01-01' + k * interval '864 s', CASE WHEN size < 60 THEN
       timestamptz '2024-01-01' + k * interval '864 s' END, 'n' || k % 4
FROM (SELECT k, (random() ^ 2 * 100)::int AS size FROM generate_series(1, 20000) AS k) AS made;
UPDATE orders SET weight = 'NaN', cost = '-Infinity' WHERE id % 500 = 0;
ALTER TABLE orders OWNER TO keeper, ADD PRIMARY KEY (id);
GRANT SELECT ON orders TO reader;
GRANT CREATE ON SCHEMA public TO keeper;
"""


@pytest.fixture(scope="session")
def server():
    with running() as found:
        with found.connect() as connection:
            connection.execute("CREATE DATABASE shop")
        with found.connect("shop") as connection:
            connection.execute(TABLE)
            connection.execute("CLUSTER orders USING orders_pkey; ANALYZE")
        yield found
        assert "terminated by signal" not in found.log()


@pytest.fixture(scope="session", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ouroboros.recipes.postgres.estimator._QUERIES", 30_000)
        patch.setattr("ouroboros.recipes.postgres.estimator._STEPS", 6000)
        yield


@pytest.fixture(scope="session")
def bundles(server, tmp_path_factory):
    """Of all the columns that a model takes, which is installed; and of two."""
    folder, start = (
        tmp_path_factory.mktemp("bundles"),
        ["postgres", "train", server.address("shop", "keeper"), "orders"],
    )
    assert main([*start, "-o", str(folder / "all"), "--install"]) == 0
    assert (
        main([*start, "-o", str(folder / "two"), "--columns", "SIZE, weight", "--sample", "5000"])
        == 0
    )
    return [(folder / name).read_bytes() for name in ("all", "two")]


@pytest.fixture
def database(server, bundles, numbers=itertools.count()):  # noqa: B008
    """The name of a fresh copy, with the first bundle installed."""
    name = f"copy_{next(numbers)}"
    with server.connect() as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE shop")
    return name


@pytest.fixture
def db(server, database):
    with server.connect(database) as connection:
        yield connection
