"""The PostgreSQL publisher: serving tables, their lineage, and GOSK's two tables."""
