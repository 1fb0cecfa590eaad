"""The Iceberg publisher: a table of values, and one of lineage."""
