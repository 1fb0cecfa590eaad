"""Makes small ticks and small files cheap: deferred writes, shared blobs and signatures."""

from typing import Any

import apsw

from upriver.store import signatures


def add_small_writes(connection: apsw.Connection) -> None:
    connection.execute("""
        ALTER TABLE commits ADD COLUMN messages BLOB;
        ALTER TABLE commits ADD COLUMN tail BLOB;
        ALTER TABLE commits ADD COLUMN progress BLOB;

        ALTER TABLE segments ADD COLUMN first_byte INTEGER;
        ALTER TABLE segments ADD COLUMN stop_byte INTEGER;

        ALTER TABLE decodings ADD COLUMN details BLOB;
        CREATE INDEX decodings_so_far ON decodings (stream, through_record, decoder);
        CREATE INDEX troubled_decodings ON decodings (stream) WHERE error NOT NULL
            OR progress -> 'rejects' != '{}' OR progress -> 'end_rejects' != '{}';

        ALTER TABLE stream_history ADD COLUMN signature INTEGER;
        CREATE INDEX files_by_start ON stream_history (signature, start, commit_id DESC);
        CREATE INDEX files_by_stop ON stream_history (signature, stop DESC);
        CREATE TABLE signatures (track INTEGER NOT NULL, signature INTEGER) STRICT;
        CREATE INDEX signatures_by_track ON signatures (track, signature);
        INSERT INTO signatures SELECT DISTINCT track, NULL
            FROM headings JOIN streams ON streams.id = stream WHERE format NOT NULL
    """)
    sql = """SELECT stream, history.format, zones FROM stream_history AS history
             JOIN streams ON streams.id = stream WHERE streams.format IS NULL"""
    files: list[tuple[Any, ...]] = connection.execute(sql).fetchall()
    for stream, format, zones in files:
        signature = signatures.sign(connection, stream, format, zones)
        sql = "UPDATE stream_history SET signature = ? WHERE stream = ?"
        connection.execute(sql, (signature, stream))
