"""The history of what streams say about their columns, and of how each stream was read.

A row is written only when something changes, so a live tick usually writes none.
"""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from upriver.model.headings import ColumnHeading, StreamReading
from upriver.model.meaning import Kind, Traits
from upriver.model.spans import BEGINNING, END, Span
from upriver.store.columns import HEADINGS
from upriver.store.database import StoreDatabase

About = tuple[int, str, str | None, Traits | None, bool]
"""A heading's position, unit, serial number and traits, and whether it is relayed."""

Statement = tuple[str, Traits | None, str | None]
"""A stream's format, with a heading's traits and serial number."""

_MOST_STREAMS = 2**40
_WITH_READINGS = """headings JOIN streams ON streams.id = headings.stream
    LEFT JOIN stream_history AS history ON history.stream = headings.stream AND commit_id =
        (SELECT max(commit_id) FROM stream_history
         WHERE stream = headings.stream AND commit_id <= ?2)"""
_MOST_CACHED = 20_000  # live streams
_VISIBLE = "from_commit <= ?2 AND to_commit > ?2"
_OF_TRACKS = "track IN (SELECT value FROM json_each(?1))"


class Headings:
    """The tables `headings` and `stream_history`."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        """Clears what is cached after a rollback."""
        self._latest: dict[int, tuple[int | None, dict[int, About]]] = {}

    def latest(self, stream: int, *, is_live: bool) -> dict[int, About]:
        """Returns a stream's last heading for each track. A live stream's are cached."""
        sql = "SELECT max(id) FROM headings WHERE stream = ? AND to_commit = ?"
        version = self._database.one(sql, stream, END)
        if (known := self._latest.get(stream)) and known[0] == version:
            return known[1]
        latest = {heading.track: _about(heading) for heading in self.of_stream(stream)}
        if len(self._latest) >= _MOST_CACHED:
            self.forget()
        if is_live:
            self._latest[stream] = version, latest
        return latest

    def add(self, heading: ColumnHeading, commit: int) -> None:
        row = (None, *heading[:-2], _as_json(heading.traits), heading.is_relayed, commit, END)
        number = self._database.insert("headings", HEADINGS, row)
        if known := self._latest.get(heading.stream):
            known[1][heading.track] = _about(heading)
            self._latest[heading.stream] = number, known[1]

    def withdraw(self, stream: int, commit: int, track: int | None = None, line: int = 0) -> bool:
        """Ends a stream's headings, or one track's from a line on. Tells if there were any."""
        chosen = "stream = ?1 AND to_commit = ?2 AND line >= ?3"
        chosen += "" if track is None else f" AND track = {track:d}"
        sql = f"UPDATE headings SET to_commit = ?4 WHERE {chosen} RETURNING 1"
        if not self._database.rows(sql, stream, END, line, commit):
            return False
        sql = "DELETE FROM headings WHERE stream = ?1 AND to_commit = ?2 AND from_commit = ?2"
        self._database.run(sql, stream, commit)
        self._latest.pop(stream, None)
        return True

    def replace(self, stream: int, headings: list[ColumnHeading], commit: int) -> None:
        """Makes these a stream's headings. Those that it has already keep their commits."""
        stored = self.of_stream(stream)
        if stored != headings[: len(stored)]:
            self.withdraw(stream, commit)
            stored = []
        for heading in headings[len(stored) :]:
            self.add(heading, commit)

    def of_stream(self, stream: int) -> list[ColumnHeading]:
        return self._select("stream = ? AND to_commit = ?", stream, END)

    def among(self, tracks: list[int], streams: set[int], as_of: int | None) -> list[ColumnHeading]:
        """Lists some tracks' headings in some streams."""
        # The plus keeps SQLite from going through all of a live stream's tracks.
        chosen = f"{_OF_TRACKS} AND {_VISIBLE} AND +stream IN (SELECT value FROM json_each(?3))"
        return self._select(chosen, json.dumps(tracks), _last(as_of), json.dumps([*streams]))

    def of_tracks(self, tracks: Iterable[int], as_of: int | None) -> list[ColumnHeading]:
        """Lists some tracks' headings, each stream's in the order of their lines."""
        return self._select(f"{_OF_TRACKS} AND {_VISIBLE}", json.dumps([*tracks]), _last(as_of))

    def latest_streams(self, tracks: list[int], as_of: int | None, *, live_first: bool) -> set[int]:
        """Finds, for each distinct heading of some tracks, the stream with it that ends last.

        Years of daily files leave thousands of headings that say the same.
        """
        rows = self._database.rows(
            f"""SELECT headings.stream,
                       max(iif(?3 AND streams.format NOT NULL, {END} - ?4 + headings.stream, stop))
                FROM {_WITH_READINGS} WHERE {_OF_TRACKS} AND {_VISIBLE}
                GROUP BY track, unit, position, serial, traits, history.format""",
            json.dumps(tracks), _last(as_of), live_first, _MOST_STREAMS,
        )  # fmt: skip
        return {stream for stream, _ in rows}

    def statements(self, track: int, as_of: int | None) -> list[tuple[Span, Statement]]:
        """Lists each thing that a track's streams state, with the range of the files that do.

        If a live stream states it too, that is all time.
        """
        rows = self._database.rows(
            f"""SELECT min(iif(streams.format IS NULL, start, {BEGINNING})),
                       max(iif(streams.format IS NULL, stop, {END})), history.format, traits, serial
                FROM {_WITH_READINGS} WHERE track = ?1 AND {_VISIBLE} AND history.format NOT NULL
                GROUP BY history.format, traits, serial ORDER BY 1, 2""",
            track,
            _last(as_of),
        )
        return [
            (Span(start, stop), (format, traits and _traits_of(traits), serial))
            for start, stop, format, traits, serial in rows
        ]

    def extremes(self, track: int, as_of: int | None) -> list[ColumnHeading]:
        """Returns headings with a track's first and last unit in the alphabet, or any without."""
        ids = f"SELECT id FROM headings WHERE track = ?1 AND {_VISIBLE}"
        first, last = f"{ids} AND unit > '' ORDER BY unit", f"{ids} ORDER BY unit DESC"
        return self._select(f"id IN (({first} LIMIT 1), ({last} LIMIT 1))", track, _last(as_of))

    def differ(self, track: int, as_of: int | None) -> bool:
        """Tells whether a track's headings spell more than one unit."""
        return len({heading.unit for heading in self.extremes(track, as_of)}) > 1

    def note_reading(self, stream: int, commit: int) -> None:
        """Records how a stream's stored decoding reads it, if that has changed."""
        self._database.run(
            """INSERT OR REPLACE INTO stream_history
               SELECT ?1, ?2, * FROM (
                   SELECT coalesce(progress ->> 'format', ''), zones,
                          iif(streams.format IS NULL, start, 0),
                          iif(streams.format IS NULL, stop, 0)
                   FROM decodings JOIN streams ON stream = streams.id,
                        (SELECT coalesce(min(start), 0) AS start, coalesce(max(stop), 0) AS stop
                         FROM yields WHERE stream = ?1)
                   WHERE stream = ?1
                   EXCEPT SELECT * FROM (SELECT format, zones, start, stop FROM stream_history
                                         WHERE stream = ?1 ORDER BY commit_id DESC LIMIT 1))""",
            stream,
            commit,
        )

    def readings(self, streams: Iterable[int], as_of: int | None) -> dict[int, StreamReading]:
        """Tells how some streams had been read by a commit."""
        rows = self._database.rows(
            """SELECT stream, history.format, zones, start, stop, streams.format NOT NULL
               FROM json_each(?1) JOIN streams ON streams.id = value
               JOIN stream_history AS history ON stream = value AND commit_id =
                   (SELECT max(commit_id) FROM stream_history
                    WHERE stream = value AND commit_id <= ?2)""",
            json.dumps([*streams]),
            _last(as_of),
        )
        return {
            stream: StreamReading(format, json.loads(zones), Span(start, stop), bool(is_live))
            for stream, format, zones, start, stop, is_live in rows
        }

    def zones(self, device: str, as_of: int) -> set[str]:
        """Returns the zones that a device's readings were written in, as of a commit."""
        streams = self._database.rows(
            f"""SELECT DISTINCT stream FROM headings JOIN tracks ON track = tracks.id
                WHERE device = ?1 AND {_VISIBLE}""",
            device,
            as_of,
        )
        readings = self.readings((stream for (stream,) in streams), as_of)
        return {zone for reading in readings.values() for zone in reading.zones}

    def _select(self, condition: str, *bindings: object) -> list[ColumnHeading]:
        sql = f"SELECT {HEADINGS} FROM headings WHERE {condition} ORDER BY id"
        return [*map(_heading_of, self._database.rows(sql, *bindings))]


def _heading_of(row: tuple[Any, ...]) -> ColumnHeading:
    return ColumnHeading._make((*row[1:9], row[9] and _traits_of(row[9]), row[10] == 1))


def _about(heading: ColumnHeading) -> About:
    return heading[-5:]


def _last(as_of: int | None) -> int:
    return END - 1 if as_of is None else as_of


def _as_json(traits: Traits | None) -> str | None:
    if traits is None:
        return None
    return json.dumps({key: said for key, said in traits._asdict().items() if said is not None})


@cache
def _traits_of(text: str) -> Traits:
    traits = Traits(**json.loads(text))
    return traits._replace(kind=traits.kind and Kind(traits.kind))
