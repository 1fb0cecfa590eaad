"""Starts the history of headings and zones from all that format 1 kept: their last state."""

import apsw

_TABLES = """
CREATE TABLE headings (
    id INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL REFERENCES streams,
    track INTEGER NOT NULL REFERENCES tracks,
    record INTEGER NOT NULL,
    line INTEGER NOT NULL,
    time INTEGER NOT NULL,
    position INTEGER NOT NULL,
    unit TEXT NOT NULL,
    serial TEXT,
    traits TEXT,
    is_relayed INTEGER NOT NULL,
    from_commit INTEGER NOT NULL,
    to_commit INTEGER NOT NULL
) STRICT;
CREATE INDEX headings_by_stream ON headings (stream, to_commit);
CREATE INDEX headings_by_track ON headings (track, unit);

CREATE TABLE stream_history (
    stream INTEGER NOT NULL REFERENCES streams,
    commit_id INTEGER NOT NULL,
    format TEXT NOT NULL,
    zones TEXT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    PRIMARY KEY (stream, commit_id)
) STRICT, WITHOUT ROWID;
"""

# Decoding a stream again gave its extents a new commit. For the commits before that, the units are
# taken to be the same, and the columns' positions are not known.
_FILL = """
CREATE TEMP TABLE arrivals AS
SELECT stream, min(id) AS record, min(commit_id) AS arrived FROM records GROUP BY stream
UNION ALL SELECT stream, min(first), NULL FROM batches GROUP BY stream;

INSERT INTO headings
SELECT NULL, stream, track, record, 0, start, -1, unit, serial, NULL, 0, arrived, commit_id
FROM yields JOIN arrivals USING (stream) WHERE arrived < commit_id ORDER BY stream, track, stop;

INSERT INTO headings
SELECT NULL, stream, track, coalesce(record, 0), 0, start, position, unit, serial, NULL,
       stream IN (SELECT id FROM streams WHERE format = 'relay'), commit_id, 9223372036854775807
FROM yields LEFT JOIN arrivals USING (stream) ORDER BY stream, track, stop;

INSERT INTO stream_history
SELECT stream, 0, substr(decoder, 1, instr(decoder, '/') - 1), zones, min(start), max(stop)
FROM yields JOIN decodings USING (stream) GROUP BY stream;

DROP TABLE arrivals;
"""

# Format 1 does not say at which line a unit changed. An outdated decoder has it read again.
_READ_AGAIN = """
UPDATE decodings SET decoder = substr(decoder, 1, instr(decoder, '/')) || '0'
WHERE decoder != ''
AND stream IN (SELECT stream FROM yields GROUP BY stream, track HAVING count(*) > 1);
"""


def add_headings(connection: apsw.Connection) -> None:
    connection.execute(_TABLES + _FILL + _READ_AGAIN)
