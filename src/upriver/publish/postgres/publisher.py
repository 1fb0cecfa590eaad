"""The publisher for `type = "postgresql"`."""

from pathlib import Path

from upriver.clients.databases import Database
from upriver.model.errors import InputError
from upriver.model.extras import require_extra
from upriver.publish.postgres.settings import PostgresSettings
from upriver.publish.syncing import SyncContext, Synced, SyncingPublisher

_STATEMENT_SECONDS = 3600  # Replacing a long series is one statement.


class PostgresPublisher(SyncingPublisher[PostgresSettings]):
    """Keeps tables in PostgreSQL or TimescaleDB equal to the workspace's values."""

    Settings = PostgresSettings

    def __init__(self, settings: PostgresSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        require_extra("sql", "alembic")
        self._database = Database(
            settings.url, settings.password, folder, writable=True, time_limit=_STATEMENT_SECONDS
        )
        if self._database.kind != "postgresql":
            raise InputError("the URL needs the form postgresql://USER@HOST/DATABASE")

    def sync(self, context: SyncContext) -> Synced:
        # Imported here because SQLAlchemy and Alembic are optional, and slow to load.
        from upriver.publish.postgres import schema
        from upriver.publish.postgres.extra_tables import chosen_schema
        from upriver.publish.postgres.loading import PostgresLoader
        from upriver.publish.postgres.session import SchemaSession

        settings = self.settings
        try:
            with self._database.connect() as connection:
                session = SchemaSession(connection, settings.schema_name)
                extra = schema.prepare(session, chosen_schema(settings))
                destination = f"the schema {settings.schema_name} of {self._database}"
                return PostgresLoader(session, context, settings, extra, destination).catch_up()
        finally:
            self._database.close()
            # Alembic makes its table anew at each sync, and the cache would keep hundreds.
            self._database.engine.clear_compiled_cache()
