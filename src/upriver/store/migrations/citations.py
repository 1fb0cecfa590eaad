"""Adds the table of cited commits."""

import apsw


def add_citations(connection: apsw.Connection) -> None:
    connection.execute("""
        CREATE TABLE citations (
            kind TEXT NOT NULL,
            name TEXT NOT NULL,
            commit_id INTEGER NOT NULL,
            PRIMARY KEY (kind, name)
        ) STRICT, WITHOUT ROWID
    """)
