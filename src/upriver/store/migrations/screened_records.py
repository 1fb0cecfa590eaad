"""Notes which files showed no sign of a password, so that only what they gain is searched."""

import apsw


def add_screened_records(connection: apsw.Connection) -> None:
    connection.execute("ALTER TABLE records ADD COLUMN is_screened INTEGER NOT NULL DEFAULT 0")
