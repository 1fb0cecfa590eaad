"""Reads the recent samples in a station's database, in winddb's units."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sql

from upriver.clients.databases import Database
from upriver.features.weather.stations import (
    AWSX_MISSING,
    STATION_TABLES,
    WEEWX_SCALES,
    WEEWX_SYSTEM,
    WEEWX_SYSTEMS,
    weewx_unit,
)
from upriver.features.weather.winddb.registry import lenient_text
from upriver.features.weather.winddb.tree import FURTHEST_AHEAD, Sample
from upriver.model import computer_clock
from upriver.model.times import SECOND

# The capability that each of a handler's channels has.
HANDLERS = {
    "awsxd": {
        "wind_max": "wspeed/max",
        "wind_avg": "wspeed/avg",
        "wind_min": "wspeed/min",
        "wind_dir": "wdir/avg",
        "wind_stability": "wdir/stddev",
        "temp_avg": "airtemp/avg",
        "humidity": "humidity/avg",
        "air_pressure": "airpressure/avg",
    },
    "osod": {
        "windspeed_max": "wspeed/max",
        "windspeed_avg": "wspeed/avg",
        "windspeed_min": "wspeed/min",
        "wind_dir": "wdir/avg",
        "airtemp_avg": "airtemp/avg",
        "humidity": "humidity/avg",
        "airpressure": "airpressure/avg",
    },
    "vivad": {
        "GUST_WIND": "wspeed/max",
        "AVG_WIND": "wspeed/avg",
        "WIND_DIRECTION": "wdir/avg",
        "AIR_TEMP": "airtemp/avg",
        "AIR_HUMIDITY": "humidity/avg",
        "AIR_PRESSURE": "airpressure/avg",
        "VISIBILITY": "visibility/avg",
    },
    "weewx": {
        "windGust": "wspeed/max",
        "windSpeed": "wspeed/avg",
        "windDir": "wdir/avg",
        "outTemp": "airtemp/avg",
        "outHumidity": "humidity/avg",
        "barometer": "airpressure/avg",
    },
}

_MOST_KEYS = 10_000  # in one statement


@dataclass
class Window:
    """One station's recent samples, and how many were left out for each cause."""

    capabilities: set[str]
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    faults: Counter[str] = field(default_factory=Counter)
    nulls: Counter[str] = field(default_factory=Counter)


class _LastRow(NamedTuple):
    """The last row that was looked at. If it has changed, the rows have been renumbered."""

    key: int
    station: object
    time: object


class Handler:
    """Reads one program's database. It is for one thread at a time.

    None of these tables has an index by station, and they are not ours to change. So `read` makes
    one pass for all stations, and notes each one's rows for `read_again`.
    """

    def __init__(self, name: str, database: Database) -> None:
        self.name, self.database = name, database
        self._channels, self._layout = HANDLERS[name], STATION_TABLES[name]
        self._table = sql.table(self._layout.name)
        self._key = _column("rowid" if database.file else "id")
        self._station = _column(self._layout.station or "")
        self._time = _column(self._layout.time)
        if self._layout.is_timestamp:
            self._time = sql.func.unix_timestamp(self._time)
        self._keys: dict[str, set[int]] = {}
        self._capabilities: dict[str, set[str]] = {}
        self._mark: _LastRow | None = None

    def read(self, stations: Collection[str], since: int) -> dict[str, Window]:
        """Reads the stations' recent samples. Raises DatabaseError if none can be read."""
        with self.database.connect() as connection:
            self._prepare(connection)
            if not self._layout.station:
                return dict.fromkeys(stations, self._archive(connection, since))
            self._mark = None  # until the keys are complete
            mark = self._last_row(connection)
            filters = [self._station.in_(stations)] if len(stations) <= 100 else []
            rows: dict[str, list[Any]] = {self._name(station): [] for station in stations}
            for row in connection.execute(self._rows(since).where(*filters)):
                rows.get(self._name(row.station), []).append(row)
            self._capabilities = self._ever_stored(connection, rows, filters)
            self._keys = {name: {row.key for row in found} for name, found in rows.items()}
            self._mark = mark
        return {station: self._window(station, rows[self._name(station)]) for station in stations}

    def read_again(self, station: str, since: int) -> Window | None:
        """Reads one station from its known rows and the new ones. None means `read` is needed."""
        name = self._name(station)
        if not self._mark or name not in self._keys:
            return None
        with self.database.connect() as connection:
            self._prepare(connection)
            newer = self._marks().where(self._key >= self._mark.key).order_by(self._key)
            marks = [_LastRow._make(row) for row in connection.execute(newer)]
            if marks[:1] != [self._mark]:
                return None
            for mark in marks:
                self._keys.get(self._name(mark.station), set()).add(mark.key)
            self._mark = marks[-1]
            if len(self._keys[name]) > _MOST_KEYS:
                return None
            found = connection.execute(self._rows(since).where(self._key.in_(self._keys[name])))
            rows = [row for row in found if self._name(row.station) == name]
        self._keys[name] = {row.key for row in rows}
        return self._window(station, rows)

    @property
    def usual_capabilities(self) -> set[str]:
        """The capabilities that every station has, whatever is stored."""
        return set() if self._layout.long else set(self._channels.values())

    def _prepare(self, connection: sql.Connection) -> None:
        if self.database.file and (file := connection.connection.driver_connection):
            file.text_factory = lenient_text

    def _name(self, station: object) -> str:
        """Returns a name as the database compares it. MySQL ignores case and trailing spaces."""
        name = "" if station is None else str(station)
        return name if self.database.file else name.rstrip(" ").casefold()

    def _marks(self) -> sql.Select[Any]:
        named = self._key.label("key"), self._station.label("station"), self._time.label("time")
        return sql.select(*named).select_from(self._table)

    def _last_row(self, connection: sql.Connection) -> _LastRow | None:
        row = connection.execute(self._marks().order_by(self._key.desc()).limit(1)).first()
        return _LastRow._make(row) if row else None

    def _rows(self, since: int) -> sql.Select[Any]:
        columns = map(_column, self._layout.long or self._channels)
        return self._marks().add_columns(*columns).where(self._time >= since)

    def _ever_stored(
        self, connection: sql.Connection, names: Iterable[str], filters: list[Any]
    ) -> dict[str, set[str]]:
        found = {name: set(self.usual_capabilities) for name in names}
        if self._layout.long:
            pairs = sql.select(self._station, _column(self._layout.long[0])).distinct()
            for station, channel in connection.execute(
                pairs.select_from(self._table).where(*filters)
            ):
                if channel in self._channels:
                    found.get(self._name(station), set()).add(self._channels[channel])
        return found

    def _window(self, station: str, rows: list[Any]) -> Window:
        window = Window(self._capabilities[self._name(station)])
        for _, _, when, *cells in rows:
            pairs = [cells] if self._layout.long else zip(self._channels, cells, strict=True)
            self._add(window, when, {name: cell for name, cell in pairs if name in self._channels})
        window.capabilities |= window.samples.keys()
        return window

    def _archive(self, connection: sql.Connection, since: int) -> Window:
        window = Window(self.usual_capabilities)
        # An archive's columns are its user's choice, so naming one could fail.
        recent = sql.select(sql.text("*")).select_from(self._table).where(self._time >= since)
        for row in connection.execute(recent).mappings():
            if (system := row.get(WEEWX_SYSTEM)) not in WEEWX_SYSTEMS:
                window.faults[f"{WEEWX_SYSTEM} is not 1, 16 or 17"] += 1
                continue
            # WeeWX means by null that there is nothing to say, as of the direction of a calm.
            cells = {name: row[name] for name in self._channels if row.get(name) is not None}
            units = {name: weewx_unit(name, system) for name in cells}
            self._add(window, row[self._layout.time], cells, units)
        return window

    def _add(
        self,
        window: Window,
        when: object,
        cells: Mapping[str, object],
        units: Mapping[str, str | None] = {},
    ) -> None:
        seconds = _number(when)
        if cells and (seconds is None or seconds > computer_clock.now() / SECOND + FURTHEST_AHEAD):
            fault = "is not a number" if seconds is None else "is more than a day ahead"
            window.faults[f"{self._layout.time} {fault}"] += 1
            return
        for channel, cell in cells.items():
            if cell is None:
                window.nulls[channel] += 1
            elif (value := _number(cell)) is None:
                window.faults[f"{channel} is not a number"] += 1
            elif self.name == "awsxd" and value == AWSX_MISSING.get(channel):
                continue
            elif seconds is not None:
                if scale := WEEWX_SCALES.get(units.get(channel) or ""):
                    zero, size = scale
                    value = round((value - zero) * size, 10)
                window.samples[self._channels[channel]].append((int(seconds), value))


def _column(name: str) -> sql.ColumnElement[Any]:
    return sql.column(name)


def _number(cell: Any) -> float | None:
    try:
        number = float(cell)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and abs(number) < 1e300 else None
