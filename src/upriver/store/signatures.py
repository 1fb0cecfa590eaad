"""Finds the few files that can speak for all of a track's.

Years of small files leave thousands of headings that say the same. A file's signature is a hash of
its headings, format and zones. Of the files with one signature, only the one that starts first and
the one that ends last tell anything new.
"""

import json
from hashlib import blake2b
from typing import Any

import apsw

from upriver.model.spans import END

_FEW_HEADINGS = 32  # for each track; so few are as quick to go through
_OF_TRACKS = "track IN (SELECT value FROM json_each(?1))"
_ONE_FILE = """SELECT stream FROM stream_history AS own WHERE signature = known.signature
    AND commit_id = (SELECT max(commit_id) FROM stream_history
                     WHERE stream = own.stream AND commit_id <= ?2)"""


def sign(connection: apsw.Connection, stream: int, format: str, zones: str) -> int:
    """Returns a file's signature, and lists that with each of the file's tracks."""
    sql = """SELECT DISTINCT track, position, unit, serial, traits FROM headings
             WHERE stream = ? AND to_commit = ? ORDER BY 1, 2, 3, 4, 5"""
    headings: list[tuple[Any, ...]] = connection.execute(sql, (stream, END)).fetchall()
    digest = blake2b(json.dumps([format, zones, headings]).encode(), digest_size=8).digest()
    signature = int.from_bytes(digest, signed=True)
    for track in {track for track, *_ in headings}:
        note(connection, track, signature)
    return signature


def note(connection: apsw.Connection, track: int, signature: int | None) -> None:
    """Lists a signature with a track. None stands for live streams."""
    connection.execute(
        """INSERT INTO signatures SELECT ?1, ?2 WHERE NOT EXISTS
           (SELECT 1 FROM signatures WHERE track = ?1 AND signature IS ?2)""",
        (track, signature),
    )


def have_many_files(connection: apsw.Connection, tracks: list[int], commit: int) -> bool:
    """Tells whether signatures are the quick way to some tracks' headings as of a commit."""
    sql = f"""SELECT EXISTS (SELECT 1 FROM headings WHERE {_OF_TRACKS} LIMIT 1 OFFSET ?3)
              AND NOT EXISTS (SELECT 1 FROM signatures WHERE {_OF_TRACKS} AND signature IS NULL)
              AND NOT EXISTS (SELECT 1 FROM upgrades WHERE format = 1 AND last_commit >= ?2)"""
    bindings = json.dumps(tracks), commit, _FEW_HEADINGS * len(tracks)
    return bool(connection.execute(sql, bindings).get)


def outermost_files(connection: apsw.Connection, tracks: list[int], commit: int) -> set[int]:
    """Returns the first and the last file of each signature that some tracks have."""
    sql = f"""SELECT ({_ONE_FILE} ORDER BY start), ({_ONE_FILE} ORDER BY stop DESC, stream)
              FROM (SELECT DISTINCT signature FROM signatures WHERE {_OF_TRACKS}) AS known"""
    rows = connection.execute(sql, (json.dumps(tracks), commit))
    return {stream for row in rows for stream in row if stream}
