"""Lists the streams that release 0.1.0 read, which are spared the questions that came later."""

import apsw


def list_unchecked_streams(connection: apsw.Connection) -> None:
    connection.execute("""
        CREATE TABLE unchecked_streams (stream INTEGER PRIMARY KEY, open_record INTEGER) STRICT;
        INSERT INTO unchecked_streams
        SELECT stream, iif(json_array_length(progress, '$.end_spans'), through_record, NULL)
        FROM decodings WHERE stream IN (SELECT stream FROM yields)
    """)
