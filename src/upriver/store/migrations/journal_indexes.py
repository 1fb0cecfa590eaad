"""Finds files by size and name, and leaves the batches of recent ticks out of the indexes."""

import apsw


def index_journal(connection: apsw.Connection) -> None:
    connection.execute("""
        CREATE INDEX files_by_size ON streams (device, holds_readings, size) WHERE format IS NULL;
        CREATE INDEX files_by_name ON streams (name) WHERE format IS NULL;
        DROP INDEX batches_by_stream;
        DROP INDEX batches_by_blob;
        CREATE INDEX batches_by_stream ON batches (stream) WHERE blob IS NOT NULL;
        CREATE INDEX batches_by_blob ON batches (blob) WHERE blob IS NOT NULL
    """)
