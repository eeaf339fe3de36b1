"""What the planner says."""


def plan(db, query):
    return db.execute(f"EXPLAIN (FORMAT JSON) {query}").fetchone()[0][0]["Plan"]


def rows(db, where, table="orders"):
    return plan(db, f"SELECT * FROM {table} WHERE {where}")["Plan Rows"]


def own_rows(db, where, table="orders"):
    """PostgreSQL's."""
    db.execute("SET ouroboros.enabled = off")
    found = rows(db, where, table)
    db.execute("RESET ouroboros.enabled")
    return found


def count(db, where, table="orders"):
    return db.execute(f"SELECT count(*) FROM {table} WHERE {where}").fetchone()[0]


def q_error(said, truth):
    return max(said / max(truth, 1), truth / said)


def usage(db):
    cursor = db.execute("SELECT * FROM ouroboros.usage")
    return [dict(zip([c.name for c in cursor.description], row, strict=True)) for row in cursor]


CORRELATED = "size < 5 AND weight < 6 AND price < 13"  # PostgreSQL is 20 times too low.
