"""The store's format, as the steps that lead to it. Step n makes version n."""

from collections.abc import Callable
from importlib.resources import files

import apsw

Migration = Callable[[apsw.Connection], None]


def _create(connection: apsw.Connection) -> None:
    connection.execute(files(__package__).joinpath("schema.sql").read_text("utf-8"))


def _allow_format_2(connection: apsw.Connection) -> None:
    """Changes no table. Format 2's reasons have kinds, which release 0.1.0 would call damage."""


MIGRATIONS: list[Migration] = [_create, _allow_format_2]


def stored_version(connection: apsw.Connection) -> int:
    return int(connection.pragma("user_version"))


def migrate(connection: apsw.Connection) -> None:
    """Upgrades the store. The caller's write transaction makes that happen whole or not at all."""
    for migration in MIGRATIONS[stored_version(connection) :]:
        migration(connection)
    connection.pragma("user_version", len(MIGRATIONS))
