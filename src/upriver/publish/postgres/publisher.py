"""`type = "postgresql"`"""

import re
from pathlib import Path

from pydantic import Field, StrictBool, field_validator

from upriver.clients.connections import Secret
from upriver.clients.databases import Database
from upriver.model.errors import InputError
from upriver.model.extras import require_extra
from upriver.publish.syncing import SyncContext, Synced, SyncingPublisher, SyncSettings

_STATEMENT_SECONDS = 3600  # Replacing a long series is one statement.


class PostgresSettings(SyncSettings):
    url: str
    password: Secret | None = None
    schema_name: str = Field("upriver", alias="schema")
    gosk: StrictBool = False

    @field_validator("schema_name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", name):
            raise InputError("a schema's name has up to 63 small letters, digits and underscores")
        return name


class PostgresPublisher(SyncingPublisher[PostgresSettings]):
    Settings = PostgresSettings

    def __init__(self, settings: PostgresSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        require_extra("sql", "alembic")
        self._database = Database(
            settings.url, settings.password, folder, writable=True, time_limit=_STATEMENT_SECONDS
        )
        if self._database.kind != "postgresql":
            raise InputError("the URL needs the form postgresql://USER@HOST/DATABASE")

    def sync(self, turn: SyncContext) -> Synced:
        from upriver.publish.postgres import schema
        from upriver.publish.postgres.loading import Loading
        from upriver.publish.postgres.session import Session

        settings = self.settings
        try:
            with self._database.connect() as connection:
                session = Session(connection, settings.schema_name)
                schema.prepare(session, gosk=settings.gosk)
                destination = f"the schema {settings.schema_name} of {self._database}"
                return Loading(session, turn, settings, destination).catch_up()
        finally:
            self._database.close()
