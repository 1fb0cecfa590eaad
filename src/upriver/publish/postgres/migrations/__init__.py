"""Alembic revisions of the published tables. Extra tables bring their own."""
