"""Adds the table of tracks with missing-value codes. The upgrade commit fills it."""

import apsw


def add_coded_tracks(connection: apsw.Connection) -> None:
    connection.execute("""
        CREATE TABLE coded_tracks (
            track INTEGER NOT NULL,
            seen TEXT NOT NULL,
            PRIMARY KEY (track, seen)
        ) STRICT, WITHOUT ROWID
    """)
