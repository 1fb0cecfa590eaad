"""What was derived from what: tracks, and each stream's decoding and extents."""

import json
from collections.abc import Callable, Iterable

from upriver.model.decodings import Decoding, FileTimes
from upriver.model.extents import StreamExtent
from upriver.model.readings import Track
from upriver.store.columns import DECODINGS, STREAM_EXTENTS, TRACKS
from upriver.store.database import StoreDatabase, insert_sql

_FILES_READ_AS = """SELECT stream, value AS format, last_record FROM decodings
                    JOIN json_each(?1) ON decoder GLOB value || '/*'
                    JOIN streams ON stream = streams.id
                    WHERE streams.format IS NULL AND error IS NULL"""


StreamExtentFields = tuple[int, int, int, int, int, str, str | None, int]  # A tick makes thousands.


class Catalog:
    """The tables of tracks, decodings and stream extents."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        """Clears the cached ids after a rollback, since they will be used again."""
        self._ids: dict[Track, int] = {}
        self._tracks: dict[int, Track] = {}

    def track_id(self, track: Track) -> int:
        """Returns a track's id, and creates the track if it is new."""
        if track not in self._ids:
            sql = "SELECT id FROM tracks WHERE device = ? AND channel = ? AND source = ?"
            if not (number := self._database.one(sql, *track)):
                number = self._database.next_id("tracks")
                self._database.insert("tracks", TRACKS, (number, *track))
            self._ids[track] = number
        return self._ids[track]

    def track_ids(self, tracks: list[Track]) -> list[int]:
        return [self._ids.get(track) or self.track_id(track) for track in tracks]

    def track(self, track: int) -> Track:
        if track not in self._tracks:
            sql = "SELECT device, channel, source FROM tracks WHERE id = ?"
            self._tracks[track] = Track(*self._database.rows(sql, track)[0])
        return self._tracks[track]

    def tracks(self, device: str) -> dict[Track, int]:
        """Returns every track that the device has ever had."""
        sql = "SELECT id, channel, source FROM tracks WHERE device = ? ORDER BY id"
        return {Track(device, *names): id for id, *names in self._database.rows(sql, device)}

    def devices(self) -> list[str]:
        sql = "SELECT DISTINCT device FROM tracks ORDER BY device"
        return [device for (device,) in self._database.rows(sql)]

    def guest_devices(self, glob: str) -> dict[str, set[str]]:
        """Finds the devices that have no stream of their own, with the formats that feed each."""
        rows = self._database.rows(
            """SELECT DISTINCT tracks.device, decoder FROM tracks
               JOIN yields ON track = tracks.id JOIN decodings USING (stream)
               WHERE tracks.device GLOB ? AND tracks.device NOT IN (SELECT device FROM streams)""",
            glob,
        )
        formats: dict[str, set[str]] = {}
        for device, decoder in rows:
            formats.setdefault(device, set()).add(decoder.partition("/")[0])
        return formats

    def decoding(self, stream: int) -> Decoding | None:
        found = self._decodings("stream = ?", stream)
        return found[0] if found else None

    def decodings(self, device: str) -> list[Decoding]:
        return self._decodings("stream IN (SELECT id FROM streams WHERE device = ?)", device)

    def failed_decodings(self) -> list[Decoding]:
        return self._decodings("error IS NOT NULL")

    def troubled_streams(self) -> list[int]:
        """Lists the streams whose decoding failed, or skipped something."""
        sql = """SELECT stream FROM decodings WHERE error NOT NULL
                 OR progress -> 'rejects' != '{}' OR progress -> 'end_rejects' != '{}' ORDER BY 1"""
        return [stream for (stream,) in self._database.rows(sql)]

    def zones(self, device: str) -> set[str]:
        """Returns the zones that the device's readings were written in."""
        rows = self._database.rows(
            """SELECT DISTINCT value FROM decodings, json_each(zones) WHERE stream IN
               (SELECT stream FROM yields JOIN tracks ON track = tracks.id WHERE device = ?)""",
            device,
        )
        return {zone for (zone,) in rows}

    def file_times(self, device: str) -> list[FileTimes]:
        rows = self._database.rows(
            """SELECT id, last_record, (SELECT max(stop) FROM yields WHERE stream = id), decoder,
                      error NOT NULL, progress ->> 'needs_zone', coalesce(zones, '[]')
               FROM streams LEFT JOIN decodings ON decodings.stream = id
               WHERE device = ? AND holds_readings AND format IS NULL""",
            device,
        )
        return [FileTimes._make((*row[:-1], json.loads(row[-1]))) for row in rows]

    def save_decoding(self, decoding: Decoding) -> None:
        row = (*decoding[:-2], json.dumps(decoding.zones), json.dumps(decoding.progress))
        self._database.insert("decodings", DECODINGS, row, replace=True)

    def streams_to_decode(self, is_current: Callable[[str], bool]) -> list[int]:
        """Lists the streams with new records, and those last read by an outdated decoder.

        Also lists those that failed after growing, of which release 0.1.0 kept no readings.
        """
        used = self._database.rows("SELECT DISTINCT decoder FROM decodings")
        decoders = [decoder for (decoder,) in used if is_current(decoder)]
        rows = self._database.rows(
            """SELECT id FROM streams LEFT JOIN decodings ON stream = id
               WHERE holds_readings AND last_record AND (through_record IS NOT last_record
                  OR decoder NOT IN (SELECT value FROM json_each(?))
                  OR (error NOT NULL AND progress ->> 'read_through' IS NULL AND NOT EXISTS
                      (SELECT 1 FROM records r WHERE r.id = last_record AND r.size = streams.size)))
               ORDER BY id""",
            json.dumps(["", *decoders]),
        )
        return [stream for (stream,) in rows]

    def files_read_as(
        self, formats: Iterable[str], only: Iterable[int] | None = None
    ) -> list[tuple[int, str]]:
        """Lists the files in some formats, each as its stream and its format."""
        sql = f"""SELECT stream, format FROM ({_FILES_READ_AS})
                  WHERE ?2 IS NULL OR stream IN (SELECT value FROM json_each(?2)) ORDER BY stream"""
        chosen = None if only is None else json.dumps(list(only))
        return self._database.rows(sql, json.dumps(list(formats)), chosen)

    def records_read_as(self, formats: Iterable[str]) -> int:
        """Returns a sum that grows whenever a file in these formats arrives or grows."""
        sql = f"SELECT sum(last_record) FROM ({_FILES_READ_AS})"
        return self._database.one(sql, json.dumps(list(formats))) or 0

    def extents_from(self, stream: int) -> list[StreamExtent]:
        rows = self._database.rows(f"SELECT {STREAM_EXTENTS} FROM yields WHERE stream = ?", stream)
        return [StreamExtent(*row) for row in rows]

    def series_fed_by(self, stream: int) -> list[tuple[str, str]]:
        sql = "SELECT device, channel FROM yields JOIN tracks ON track = id WHERE stream = ?"
        return self._database.rows(sql, stream)

    def devices_fed_by(self, stream: int) -> list[str]:
        sql = "SELECT DISTINCT device FROM yields JOIN tracks ON track = id WHERE stream = ?"
        return [device for (device,) in self._database.rows(sql, stream)]

    def extents_of_device(self, device: str) -> list[StreamExtent]:
        sql = f"SELECT {STREAM_EXTENTS} FROM yields JOIN tracks ON track = id WHERE device = ?"
        return [StreamExtent(*row) for row in self._database.rows(sql, device)]

    def last_extent(self, track: int) -> StreamExtent | None:
        """Returns a track's extent from its newest stream."""
        sql = f"SELECT {STREAM_EXTENTS} FROM yields WHERE track = ? ORDER BY stream DESC LIMIT 1"
        return next((StreamExtent(*row) for row in self._database.rows(sql, track)), None)

    def add_extents(self, extents: Iterable[StreamExtentFields]) -> None:
        """Adds stream extents, or widens those that are there already."""
        self._database.connection.executemany(
            f"""{insert_sql("yields", STREAM_EXTENTS)} ON CONFLICT DO UPDATE SET
               start = min(start, excluded.start), stop = max(stop, excluded.stop),
               position = excluded.position, serial = excluded.serial""",
            extents,
        )

    def drop_extents(self, stream: int) -> None:
        self._database.run("DELETE FROM yields WHERE stream = ?", stream)

    def _decodings(self, condition: str, *bindings: object) -> list[Decoding]:
        rows = self._database.rows(
            f"SELECT {DECODINGS} FROM decodings WHERE {condition}", *bindings
        )
        return [Decoding._make((*row[:-2], *map(json.loads, row[-2:]))) for row in rows]
