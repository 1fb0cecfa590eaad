"""Runs the migrations. Alembic calls it, inside the transaction of `schema.prepare`."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
