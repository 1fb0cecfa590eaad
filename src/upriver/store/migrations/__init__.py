"""The store's format, and the steps that take an older store to it."""

from collections.abc import Callable

import apsw

from upriver.model.registry import Hooks

Migration = Callable[[apsw.Connection], None]

# Each step is a function in a module of this package, which is imported only for an upgrade.
TO_FORMAT_2 = [
    "upgrades:end_format_1",
    "unchecked_streams:list_unchecked_streams",
    "citations:add_citations",
    "removals:add_removals",
    "journal_indexes:index_journal",
    "dated_rules:index_rules",
    "dated_rules:plans_to_intervals",
    "coded_tracks:add_coded_tracks",
    "headings:add_headings",
    "small_writes:add_small_writes",
    "held:add_held",
    "proposals:add_proposals",
    "stream_contexts:add_stream_contexts",
    "screened_records:add_screened_records",
]


def _create(connection: apsw.Connection) -> None:
    from importlib.resources import files

    connection.execute(files("upriver.store").joinpath("schema.sql").read_text("utf-8"))


def _to_format_2(connection: apsw.Connection) -> None:
    for step in Hooks[Migration]([f"store.migrations.{place}" for place in TO_FORMAT_2]):
        step(connection)


# The first makes a new store, in the newest format. After that, step n makes format n.
MIGRATIONS: list[Migration] = [_create, _to_format_2]


def stored_version(connection: apsw.Connection) -> int:
    return int(connection.pragma("user_version"))


def migrate(connection: apsw.Connection) -> None:
    """Upgrades the store. The caller's write transaction makes that happen whole or not at all."""
    version = stored_version(connection)
    for migration in MIGRATIONS[version:] if version else MIGRATIONS[:1]:
        migration(connection)
    connection.pragma("user_version", len(MIGRATIONS))
