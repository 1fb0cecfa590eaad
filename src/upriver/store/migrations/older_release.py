"""What release 0.1.0 keeps in a store's folder, beside the database."""

from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote

import apsw

from upriver.model.errors import StoreError

_PATIENCE_MILLISECONDS = 500  # Its `status` takes each lock for a moment.


def require_no_service(store_folder: Path) -> None:
    """Raises while 0.1.0 collects here, since it could not store another message afterwards."""
    if lock := next(filter(_is_held, sorted(store_folder.glob("service/*.lock"))), None):
        raise StoreError(
            f"release 0.1.0 is still running on {store_folder.parent} (its part "
            f"{unquote(lock.stem)!r}), so the workspace was not upgraded; stop its "
            "`upriver serve` or `upriver collect`, and repeat the command",
            code="older_service",
        )


def is_backup(connection: apsw.Connection, store_folder: Path) -> bool:
    """Tells whether a store of format 1 was made by `backup`, and no service has run on it since.

    SQLite counts the changes to a database's schema. A copy gets all its tables in one.
    """
    has_served = any(store_folder.glob("service/*.lock"))
    return connection.pragma("schema_version") == 1 and not has_served


def remove_caches(store_folder: Path) -> None:
    """Removes what only 0.1.0 uses, and can make again."""
    (store_folder / "findings").unlink(missing_ok=True)


def _is_held(lock: Path) -> bool:
    """Each running part of 0.1.0 holds an empty SQLite database exclusively."""
    with (
        suppress(apsw.CantOpenError),
        closing(apsw.Connection(str(lock), flags=apsw.SQLITE_OPEN_READONLY)) as connection,
    ):
        connection.set_busy_timeout(_PATIENCE_MILLISECONDS)
        try:
            connection.pragma("schema_version")
        except apsw.BusyError:
            return True
    return False
