"""Following a table in a database or in Iceberg: its new, late, changed and deleted rows."""
