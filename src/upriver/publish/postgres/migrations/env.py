"""Run by Alembic, inside the transaction that `schema.prepare` has begun."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
