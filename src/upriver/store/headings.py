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
from upriver.store import signatures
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
_READING = "format, zones, start, stop, signature"
_MOST_CACHED = 20_000  # live streams
_VISIBLE = "from_commit <= ?2 AND to_commit > ?2"
_OF_TRACKS = "track IN (SELECT value FROM json_each(?1))"
# A plus keeps SQLite from using that column's index.
_IN_FILES = f"+{_OF_TRACKS} AND headings.stream IN (SELECT value FROM json_each(?3))"
_IN_STREAMS = f"{_OF_TRACKS} AND +headings.stream IN (SELECT value FROM json_each(?3))"


class Headings:
    """The tables `headings` and `stream_history`."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        """Clears what is cached after a rollback."""
        self._latest: dict[int, tuple[int | None, dict[int, About]]] = {}

    def version(self) -> int:
        """Returns a number that goes up with every new heading."""
        return self._database.one("SELECT max(id) FROM headings") or 0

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
        if self._database.one("SELECT format FROM streams WHERE id = ?", heading.stream):
            signatures.note(self._database.connection, heading.track, None)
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
        # Of many files it takes just these, and of a live stream's many tracks just those.
        chosen = _IN_FILES if self._have_many_files(tracks, as_of) else _IN_STREAMS
        bindings = json.dumps(tracks), _last(as_of), json.dumps([*streams])
        return self._select(f"{chosen} AND {_VISIBLE}", *bindings)

    def of_tracks(self, tracks: Iterable[int], as_of: int | None) -> list[ColumnHeading]:
        """Lists some tracks' headings, each stream's in the order of their lines."""
        return self._select(f"{_OF_TRACKS} AND {_VISIBLE}", json.dumps([*tracks]), _last(as_of))

    def latest_streams(self, tracks: list[int], as_of: int | None, *, live_first: bool) -> set[int]:
        """Finds, for each distinct heading of some tracks, the stream with it that ends last.

        Years of daily files leave thousands of headings that say the same.
        """
        chosen, bindings = self._telling(tracks, as_of)
        rows = self._database.rows(
            f"""SELECT headings.stream,
                       max(iif(?4 AND streams.format NOT NULL, {END} - ?5 + headings.stream, stop))
                FROM {_WITH_READINGS} WHERE {chosen}
                GROUP BY track, unit, position, serial, traits, history.format""",
            *bindings, live_first, _MOST_STREAMS,
        )  # fmt: skip
        return {stream for stream, _ in rows}

    def statements(self, track: int, as_of: int | None) -> list[tuple[Span, Statement]]:
        """Lists each thing that a track's streams state, with the range of the files that do.

        If a live stream states it too, that is all time.
        """
        chosen, bindings = self._telling([track], as_of)
        rows = self._database.rows(
            f"""SELECT min(iif(streams.format IS NULL, start, {BEGINNING})),
                       max(iif(streams.format IS NULL, stop, {END})), history.format, traits, serial
                FROM {_WITH_READINGS} WHERE {chosen} AND history.format NOT NULL
                GROUP BY history.format, traits, serial ORDER BY 1, 2""",
            *bindings,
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
        sql = """SELECT coalesce(progress ->> 'format', ''), zones, streams.format NOT NULL
                 FROM decodings JOIN streams ON stream = streams.id WHERE stream = ?"""
        for format, zones, is_live in self._database.rows(sql, stream):
            row: tuple[object, ...] = (format, zones, 0, 0, None)
            if not is_live:
                sql = """SELECT coalesce(min(start), 0), coalesce(max(stop), 0) FROM yields
                         WHERE stream = ?"""
                signature = signatures.sign(self._database.connection, stream, format, zones)
                row = (format, zones, *self._database.rows(sql, stream)[0], signature)
            sql = f"""SELECT {_READING} FROM stream_history WHERE stream = ?
                      ORDER BY commit_id DESC LIMIT 1"""
            if self._database.rows(sql, stream) != [row]:
                columns = f"stream, commit_id, {_READING}"
                self._database.insert(
                    "stream_history", columns, (stream, commit, *row), replace=True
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

    def zones(self, device: str, as_of: int | None) -> set[str]:
        """Returns the zones that a device's readings were written in, as of a commit."""
        tracks = [
            n for (n,) in self._database.rows("SELECT id FROM tracks WHERE device = ?", device)
        ]
        chosen, bindings = self._telling(tracks, as_of)
        sql = f"SELECT DISTINCT stream FROM headings WHERE {chosen}"
        streams = self._database.rows(sql, *bindings)
        readings = self.readings((stream for (stream,) in streams), as_of)
        return {zone for reading in readings.values() for zone in reading.zones}

    def _telling(self, tracks: list[int], as_of: int | None) -> tuple[str, tuple[object, ...]]:
        """Returns a condition, with three bindings, for enough of some tracks' headings.

        It may leave out the files that lie between two others which say just the same.
        """
        chosen, files = f"{_OF_TRACKS} AND ?3 NOT NULL", set[int]()
        if self._have_many_files(tracks, as_of):
            chosen = _IN_FILES
            files = signatures.outermost_files(self._database.connection, tracks, _last(as_of))
        return f"{chosen} AND {_VISIBLE}", (json.dumps(tracks), _last(as_of), json.dumps([*files]))

    def _have_many_files(self, tracks: list[int], as_of: int | None) -> bool:
        return signatures.have_many_files(self._database.connection, tracks, _last(as_of))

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
