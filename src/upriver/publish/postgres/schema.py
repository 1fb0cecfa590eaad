"""Makes the tables, or brings them up to this version."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from upriver.clients.databases import DatabaseError
from upriver.publish.postgres.extra_tables import EXTRA_TABLES, ExtraSchema, ExtraTables
from upriver.publish.postgres.session import SchemaSession

_MIGRATIONS = Path(__file__).with_name("migrations")
_ALEMBIC = threading.Lock()  # Its context is global.
_TABLES = ("workspaces", "series", "series_values", "lineage", "device_lineage")
_VIEW_COLUMNS = """time, nanosecond, device, channel, source, ordinal,
                   value, text, is_json, flag, reason, code, lineage, unit, qualifiers,
                   grade"""
# Views hold no data, so they are made whenever they are missing or lack the newest column. That is
# added at the end, which keeps their grants and the views that users have built on them.
_VIEWS = {
    "all_values": f"""SELECT {_VIEW_COLUMNS},
                          CASE WHEN is_approved THEN 'approved' ELSE 'provisional' END AS approval
                      FROM series_values JOIN series ON series.id = series_values.series""",
    "served_values": f"SELECT {_VIEW_COLUMNS}, approval FROM all_values WHERE flag <> 9",
}
_IS_CURRENT = """SELECT 1 FROM pg_attribute
                 WHERE attrelid = to_regclass(:name) AND attname = 'approval'"""


def prepare(session: SchemaSession, chosen: ExtraSchema | None) -> ExtraTables | None:
    """Creates or migrates the schema, in one transaction that its other publishers wait for."""
    with session.transaction():
        session.run("SELECT pg_advisory_xact_lock(hashtext(:name))", name=session.schema)
        # A role may have been given its schema without the right to make one.
        if not session.one("SELECT current_schema()"):
            _make_schema(session)
        _migrate(session, "serving")
        _require(session, [*_TABLES])
        extra = chosen.tables_in(session) if chosen else None
        if extra and extra.branch:
            _migrate(session, extra.branch)
        optional = [extra.record_table, *extra.value_tables] if extra else []
        _require(session, optional)
        _make_hypertables(session, ["series_values", *optional])
        for name, query in _VIEWS.items():
            if not session.one(_IS_CURRENT, name=name):
                session.run(f"CREATE OR REPLACE VIEW {name} AS {query}")
    return extra


def _make_schema(session: SchemaSession) -> None:
    """Creates the schema, or says which grant is missing.

    A schema that the role may not use looks missing, and the server would blame the database.
    """
    name, role = f'"{session.schema}"', session.one("SELECT quote_ident(current_user)")
    if session.one("SELECT to_regnamespace(:name)", name=name):
        action, grant = "use", f"GRANT USAGE, CREATE ON SCHEMA {name} TO {role}"
    elif not session.one("SELECT has_database_privilege(current_database(), 'CREATE')"):
        action, grant = "make", f"CREATE SCHEMA {name} AUTHORIZATION {role}"
    else:
        session.run(f"CREATE SCHEMA {name}")
        return
    raise DatabaseError(
        f"the role {role} may not {action} the schema {session.schema}; "
        f"as an administrator, run: {grant}"
    )


def _require(session: SchemaSession, tables: list[str]) -> None:
    sql = """SELECT string_agg(name, ', ') FROM unnest(CAST(:tables AS text[])) name
             WHERE to_regclass(name) IS NULL"""
    if lost := session.one(sql, tables=tables):
        raise DatabaseError(
            f"the schema {session.schema} has lost {lost}; restore that, or give a new `schema`, "
            "and the next sync loads everything again"
        )


def _migrate(session: SchemaSession, branch: str) -> None:
    config = Config(
        attributes={
            "connection": session.connection,
            "version_table": "upriver_version",
            "version_table_schema": session.schema,
        }
    )
    # Alembic must know every revision that the schema has, also of tables that are now off.
    folders = [_MIGRATIONS / "versions", *(extra.migrations for extra in EXTRA_TABLES.values())]
    options = {
        "script_location": str(_MIGRATIONS),
        "version_locations": "\n".join(map(str, folders)),
        "path_separator": "newline",
    }
    for name, value in options.items():
        config.set_main_option(name, value.replace("%", "%%"))
    try:
        with _ALEMBIC:
            command.upgrade(config, f"{branch}@head")
    except CommandError as error:
        raise DatabaseError(
            f"the schema {session.schema} was made by a newer Upriver ({error}); upgrade this one"
        ) from None


def _make_hypertables(session: SchemaSession, tables: list[str]) -> None:
    """Turns tables into hypertables if TimescaleDB is installed, even if it came later."""
    sql = "SELECT pronamespace::regnamespace::text FROM pg_proc WHERE proname = 'create_hypertable'"
    if home := session.one(sql):
        for table in tables:
            session.run(
                f"""SELECT {home}.create_hypertable(
                        CAST(:table AS regclass), CAST('time' AS name), if_not_exists => true,
                        migrate_data => true, create_default_indexes => false)""",
                table=table,
            )
