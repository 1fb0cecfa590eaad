"""`wind.db`: the stations, and the handler that reads each."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from upriver.features.weather.winddb.tree import Station, check_station_id
from upriver.model.errors import InputError, NotFoundError, nearest
from upriver.model.files import local_path

_TABLE = """CREATE TABLE IF NOT EXISTS stations (
    id varchar(255) PRIMARY KEY, friendlyname varchar(255), pollrate int, position_lat float,
    position_lon float, description text, handler varchar(255))"""
_COLUMNS = "id, friendlyname, pollrate, position_lat, position_lon, description, handler"
_NUMBERS = {"pollrate": (0, 2**63), "pos_lat": (-90, 90), "pos_lon": (-180, 360)}


class StationEntry(NamedTuple):
    """A listed station, with its handler and any warnings about its cells."""

    station: Station
    handler: str
    warnings: tuple[str, ...] = ()


class StationRegistry:
    """The list of stations. An absent file is created, but no table is added to another's."""

    def __init__(self, path: Path) -> None:
        self.path = local_path(path)

    @property
    def is_blank(self) -> bool:
        return not (self.path.exists() and self.path.stat().st_size)

    def entries(self, only: list[str] | None = None) -> list[StationEntry]:
        chosen = f"WHERE id IN ({', '.join('?' * len(only))})" if only else ""
        with self._opened() as database:
            sql = f"SELECT {_COLUMNS} FROM stations {chosen} ORDER BY id"
            rows = database.execute(sql, only or [])
            return [_entry(*row) for row in rows]

    def add(self, station: Station, handler: str, *, replace: bool) -> None:
        check_station_id(station.id)
        verb = "INSERT OR REPLACE" if replace else "INSERT OR IGNORE"
        with self._opened() as database:
            sql = f"{verb} INTO stations ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            if not database.execute(sql, (*station, handler)).rowcount:
                raise InputError(
                    f"there is already a station {station.id!r}", advice="{replace} changes it"
                )

    def remove(self, station: str) -> None:
        with self._opened() as database:
            removed = database.execute("DELETE FROM stations WHERE id = ?", [station]).rowcount
        if not removed:
            raise self.unknown(station)

    def unknown(self, station: str) -> NotFoundError:
        known = (str(entry.station.id) for entry in self.entries())
        return NotFoundError(f"{self.path} has no station {station!r}{nearest(station, known)}")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as database, database:
                database.text_factory = lenient_text
                database.execute("PRAGMA synchronous = extra")  # or a power cut can undo a commit
                if self.is_blank:
                    database.execute(_TABLE)
                yield database
        except sqlite3.Error as error:
            raise InputError(str(error), file=str(self.path)) from None


def lenient_text(data: bytes) -> str:
    """Decodes a cell. SQLite takes any bytes as text, and a bad one would fail a whole query."""
    return data.decode(errors="replace")


def _entry(*row: Any) -> StationEntry:
    """Makes an entry from a row. Where apps expect a number, anything unusable becomes null."""
    *cells, handler = (lenient_text(cell) if isinstance(cell, bytes) else cell for cell in row)
    fields, warnings = dict[str, Any](zip(Station._fields, cells, strict=True)), []
    for key, (least, most) in _NUMBERS.items():
        number = cell = fields[key]
        if isinstance(cell, str) and key != "pollrate":
            with suppress(ValueError):  # No position has thousands, so a comma is decimal.
                number = float(cell.replace(",", "."))
        is_usable = isinstance(number, int | float) and least <= number <= most
        fields[key] = number if is_usable else None
        if not is_usable and cell not in (None, ""):
            warnings.append(f"its {key} is {cell!r}, which is no usable number, so null is given")
    return StationEntry(Station(**fields), handler, tuple(warnings))
