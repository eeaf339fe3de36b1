"""Tables and keys, as people, spreadsheets and databases save them (docs/reference/tables.md)."""
