"""Tables and keys, as people, spreadsheets and databases save them (docs/tables.md)."""
