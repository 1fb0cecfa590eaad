"""The PostgreSQL publisher: serving tables, and their lineage."""
