"""What was derived from what: tracks, and each stream's decoding and extents."""

import json
from collections.abc import Callable, Iterable
from time import monotonic

from upriver.model.decodings import Decoding, FileTimes
from upriver.model.extents import StreamExtent
from upriver.model.readings import Track
from upriver.store.columns import DECODINGS, STREAM_EXTENTS, TRACKS
from upriver.store.database import StoreDatabase, insert_sql
from upriver.store.progress import compress, decompress, in_brief

_FILES_READ_AS = """SELECT stream, value AS format, last_record FROM decodings
                    JOIN json_each(?1) ON decoder GLOB value || '/*'
                    JOIN streams ON stream = streams.id
                    WHERE streams.format IS NULL AND error IS NULL"""
# As its index words it.
_TROUBLED = """decodings INDEXED BY troubled_decodings WHERE (error NOT NULL
    OR progress -> 'rejects' != '{}' OR progress -> 'end_rejects' != '{}')"""

CACHE_SECONDS = 3 * 3600  # for tracks' ids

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
        self._expires = monotonic() + CACHE_SECONDS

    def _forget_if_old(self) -> None:
        """Called before the cache grows. The tracks of passing ships would add up for ever."""
        if monotonic() > self._expires:
            self.forget()

    def track_id(self, track: Track) -> int:
        """Returns a track's id, and creates the track if it is new."""
        if track not in self._ids:
            self._forget_if_old()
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
            self._forget_if_old()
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
        return self._decodings(f"stream IN (SELECT stream FROM {_TROUBLED} AND error NOT NULL)")

    def troubled_streams(self) -> list[int]:
        """Lists the streams whose decoding failed, or skipped something."""
        return [n for (n,) in self._database.rows(f"SELECT stream FROM {_TROUBLED} ORDER BY 1")]

    def file_times(self, device: str) -> list[FileTimes]:
        rows = self._database.rows(
            """SELECT id, last_record, (SELECT max(stop) FROM yields WHERE stream = id), decoder,
                      error NOT NULL, progress ->> 'needs_zone', coalesce(zones, '[]')
               FROM streams LEFT JOIN decodings ON decodings.stream = id
               WHERE device = ? AND holds_readings AND format IS NULL""",
            device,
        )
        zones = {text: json.loads(text) for text in {row[-1] for row in rows}}
        return [FileTimes._make((*row[:-1], zones[row[-1]])) for row in rows]

    def file_decoders(self, device: str) -> list[tuple[int, str]]:
        return self._database.rows(
            """SELECT id, coalesce(decoder, '') FROM streams
               LEFT JOIN decodings INDEXED BY decodings_so_far ON stream = id
               WHERE device = ? AND holds_readings AND format IS NULL ORDER BY id""",
            device,
        )

    def save_decoding(self, decoding: Decoding) -> None:
        stream, through, decoder, error, zones, progress = decoding
        about = decoder, error, json.dumps(zones), in_brief(progress)
        text, deferred = json.dumps(progress).encode(), self._database.deferred
        if deferred.is_deferring:
            sql = "SELECT decoder, error, zones, progress FROM decodings WHERE stream = ?"
            if stream not in deferred.growth() or self._database.rows(sql, stream) != [about]:
                deferred.fold()
            elif deferred.add_progress(stream, through, text):
                return
        row = (stream, through, *about, compress(text))
        self._database.insert("decodings", DECODINGS, row, replace=True)

    def streams_to_decode(self, is_current: Callable[[str], bool]) -> list[int]:
        """Lists the streams with new records, and those last read by an outdated decoder.

        Also lists those that failed after growing, of which release 0.1.0 kept no readings.
        """
        used = self._database.rows("SELECT DISTINCT decoder FROM decodings")
        decoders = [decoder for (decoder,) in used if is_current(decoder)]
        current = ["", *decoders]
        rows = self._database.rows(
            f"""SELECT id FROM streams
                LEFT JOIN decodings INDEXED BY decodings_so_far ON stream = id
                WHERE holds_readings AND last_record AND (through_record IS NOT last_record
                   OR decoder NOT IN (SELECT value FROM json_each(?)))
                UNION SELECT id FROM streams WHERE holds_readings AND last_record AND id IN
                   (SELECT stream FROM {_TROUBLED} AND error NOT NULL
                    AND progress ->> 'read_through' IS NULL) AND NOT EXISTS
                   (SELECT 1 FROM records r WHERE r.id = last_record AND r.size = streams.size)""",
            json.dumps(current),
        )
        waiting = {stream for (stream,) in rows}
        for stream, growth in self._database.deferred.growth().items():
            done = self.decoding(stream)
            is_done = done and done.through_record == growth.last_record and done.decoder in current
            (waiting.discard if is_done else waiting.add)(stream)
        return sorted(waiting)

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
        return self._extents("WHERE stream = ?", stream)

    def extents_of_track(self, track: int) -> list[StreamExtent]:
        return self._extents("WHERE track = ?", track)

    def newest_reading(self) -> int | None:
        """Returns the end of the latest reading that any stream has given."""
        stops = [self._database.one("SELECT max(stop) FROM yields")]
        return max(filter(None, [*stops, *self._database.deferred.stops().values()]), default=None)

    def series_fed_by(self, stream: int) -> list[tuple[str, str]]:
        sql = "SELECT device, channel FROM yields JOIN tracks ON track = id WHERE stream = ?"
        return self._database.rows(sql, stream)

    def devices_fed_by(self, stream: int) -> list[str]:
        sql = "SELECT DISTINCT device FROM yields JOIN tracks ON track = id WHERE stream = ?"
        return [device for (device,) in self._database.rows(sql, stream)]

    def extents_of_device(self, device: str) -> list[StreamExtent]:
        return self._extents("JOIN tracks ON track = id WHERE device = ?", device)

    def last_extent(self, track: int) -> StreamExtent | None:
        """Returns a track's extent from its newest stream."""
        return next(
            iter(self._extents("WHERE track = ? ORDER BY stream DESC LIMIT 1", track)), None
        )

    def add_extents(self, extents: Iterable[StreamExtentFields]) -> None:
        """Adds stream extents, or widens those that are there already."""
        extents = [*extents]
        if self._defer_extents(extents):
            return
        self._database.connection.executemany(
            f"""{insert_sql("yields", STREAM_EXTENTS)} ON CONFLICT DO UPDATE SET
               start = min(start, excluded.start), stop = max(stop, excluded.stop),
               position = excluded.position, serial = excluded.serial""",
            extents,
        )

    def drop_extents(self, stream: int) -> None:
        if self._database.deferred.is_deferring:
            self._database.deferred.fold()
        self._database.run("DELETE FROM yields WHERE stream = ?", stream)

    def _defer_extents(self, extents: list[StreamExtentFields]) -> bool:
        """Defers a tick's extents if they only move the ends of stored ones. Tells if it did."""
        deferred = self._database.deferred
        if not deferred.is_deferring:
            return False
        sql = """SELECT 1 FROM yields WHERE stream = ?1 AND track = ?2 AND unit = ?6
                 AND start <= ?3 AND position = ?5 AND serial IS ?7"""
        are_known = (self._database.one(sql, *extent[:-1]) for extent in extents)
        if not (deferred.has_room_for(len(extents)) and all(are_known)):
            deferred.fold()
            return False
        return deferred.add_stops(
            [((e.stream, e.track, e.unit), e.stop) for e in map(StreamExtent._make, extents)]
        )

    def _extents(self, choice: str, *bindings: object) -> list[StreamExtent]:
        rows = self._database.rows(f"SELECT {STREAM_EXTENTS} FROM yields {choice}", *bindings)
        found = [*map(StreamExtent._make, rows)]
        if not (stops := self._database.deferred.stops()):
            return found
        later = (stops.get((e.stream, e.track, e.unit), e.stop) for e in found)
        return [e._replace(stop=max(e.stop, stop)) for e, stop in zip(found, later, strict=True)]

    def _decodings(self, condition: str, *bindings: object) -> list[Decoding]:
        rows = self._database.rows(
            f"SELECT {DECODINGS} FROM decodings WHERE {condition}", *bindings
        )
        found, later = [], self._database.deferred.decodings()
        for stream, through, decoder, error, zones, progress, details in rows:
            if stream in later:
                through, progress = later[stream]
            elif details:
                progress = decompress(details)
            found.append(
                Decoding(stream, through, decoder, error, json.loads(zones), json.loads(progress))
            )
        return found
