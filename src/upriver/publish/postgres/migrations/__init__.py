"""Alembic revisions of the published tables. The branch `gosk` is applied only on request."""
