"""Alembic revisions of GOSK's tables. A released one is never changed."""
