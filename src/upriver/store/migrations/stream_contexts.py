"""Adds what is known of a live stream beside its bytes, and of the clock that dated it."""

import apsw


def add_stream_contexts(connection: apsw.Connection) -> None:
    connection.execute("""
        ALTER TABLE streams ADD COLUMN context TEXT;
        UPDATE streams SET context = '{"is_format_1": true}' WHERE format NOT NULL;
        CREATE INDEX feeds_by_topic ON streams (collector, context ->> 'topic')
            WHERE format NOT NULL;

        ALTER TABLE records ADD COLUMN boot TEXT;
        CREATE TABLE clock_periods (
            id INTEGER PRIMARY KEY,
            boot TEXT NOT NULL,
            booted INTEGER NOT NULL,
            correction INTEGER NOT NULL,
            first_commit INTEGER NOT NULL,
            facts TEXT NOT NULL
        ) STRICT
    """)
