"""From a PostgreSQL table to a model of its row counts (docs/applications/postgres.md)."""
