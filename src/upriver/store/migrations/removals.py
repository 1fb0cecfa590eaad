"""Adds what `prune` and `erase` record."""

import apsw


def add_removals(connection: apsw.Connection) -> None:
    connection.execute("""
        CREATE TABLE prunings (
            commit_id INTEGER PRIMARY KEY,
            first_commit INTEGER NOT NULL,
            kept TEXT NOT NULL
        ) STRICT;
        CREATE TABLE erasures (commit_id INTEGER PRIMARY KEY, stage INTEGER NOT NULL) STRICT;
        CREATE TABLE erased_records (
            record INTEGER PRIMARY KEY,
            stream INTEGER NOT NULL REFERENCES streams,
            commit_id INTEGER NOT NULL,
            size INTEGER NOT NULL,
            sha256 BLOB,
            may_have_grown INTEGER NOT NULL
        ) STRICT;
        CREATE INDEX erased_files ON erased_records (stream) WHERE sha256 NOT NULL;

        ALTER TABLE losses ADD COLUMN since_commit INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE losses ADD COLUMN cause TEXT NOT NULL DEFAULT 'repair';
        DROP INDEX losses_by_track;
        CREATE INDEX losses_by_track ON losses (track, commit_id);
        CREATE INDEX losses_by_commit ON losses (commit_id)
    """)
