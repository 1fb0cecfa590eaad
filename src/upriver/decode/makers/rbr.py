"""RBR's `.rsk` files, which are SQLite databases that the Ruskin program writes."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import polars as pl

from upriver.decode.checking import NO_READABLE_TIME
from upriver.decode.decoder import Block, Column, Content, Output, Rejects
from upriver.decode.document import WholeFile, check_unpacked
from upriver.decode.lines import LONGEST_LINE
from upriver.decode.table.cells import finite, rejected, rows_of
from upriver.decode.table.declared import declared_by
from upriver.decode.table.labels import clean_name, make_unique
from upriver.decode.table.layout import Label
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.table_rows import SQLITE_FILE
from upriver.model.text import decode_text

_ROWS_AT_ONCE = 2**16
_HIDDEN = 1  # the bit of a channel's status for one that only serves to correct another
_BURSTS = ("burstdata", "databurst", "datawave")

Row = dict[str, Any]


class Rsk(WholeFile):
    """Reads the samples in an `.rsk` file's table `data`."""

    version = 1

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(SQLITE_FILE) and bool(re.search(rb"(?i)TABLE \W?dbInfo\b", head))

    def finish(self) -> Output:
        with _opened(self.data) as database:
            labels, zone, passed = database.labels(), database.zone(), 0
            cursor = database.samples([*labels])
            schema = dict.fromkeys(["time", *labels], pl.Float64)
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                cells = pl.DataFrame(rows, schema, orient="row", strict=False)
                yield from _readings(cells, labels, passed, zone)
                passed += len(rows)
                check_unpacked(passed * len(schema), len(self.data))
            for table in _BURSTS:
                if database.rows(table, most=1):
                    yield Rejects("the single samples of bursts, which are not read", [passed + 1])

    def excerpt(self, content: Content, position: int) -> str:
        with _opened(bytearray().join(content.read())) as database:
            row = database.samples([*database.labels()], position - 1).fetchone()
            return ", ".join(map(str, row or ()))


def _readings(
    cells: pl.DataFrame, labels: dict[str, Label], passed: int, zone: str | None
) -> Output:
    """Yields the readings in some rows. Their times are milliseconds on the logger's clock."""
    positions = pl.int_range(passed + 1, passed + 1 + len(cells), eager=True)
    earliest, latest = times.EARLIEST // times.MILLISECOND, times.LATEST // times.MILLISECOND
    is_timed = cells["time"].is_between(earliest, latest, closed="left").fill_null(False)
    yield from rejected(NO_READABLE_TIME, positions, ~is_timed, are_lost_rows=True)
    columns = [
        Column(label.channel, finite(cells[key]), position=n, unit=label.unit, serial=label.serial)
        for n, (key, label) in enumerate(labels.items(), 1)
    ]
    written = cells["time"].set(~is_timed, 0).cast(pl.Int64) * times.MILLISECOND
    yield rows_of(Block(written, positions, columns, zone=zone), is_timed.arg_true())


class _Database:
    """An open file. Version 3 of its schema renamed most tables and columns."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # Only stored tables are read, since a view could compute for ever.
        sql = "SELECT lower(name) FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        self._tables = {name for (name,) in connection.execute(sql)}
        if "data" not in self._tables:
            raise InputError("this .rsk file has no table of samples yet; open it once in Ruskin")
        self._columns = [row[1].lower() for row in connection.execute("PRAGMA table_info(data)")]

    def rows(self, *tables: str, most: int = 10_000) -> list[Row]:
        """Returns the rows of the first of these tables that there is, by lower-case names."""
        if not (table := next((name for name in tables if name in self._tables), None)):
            return []
        cursor = self._connection.execute(f"SELECT * FROM {table} LIMIT {most}")
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def labels(self) -> dict[str, Label]:
        """Returns the channel for each column of samples."""
        channels = {r.get("channelid", r.get("id")): r for r in self.rows("channels", "channel")}
        uses = self.rows("instrumentchannels", "instrumentchannel")
        by_order = {use.get("channelorder"): use for use in uses}
        instrument = next(iter(self.rows("instruments", "instrument")), {})
        serial = instrument.get("serialid") or instrument.get("serialnumber")
        keys = [key for key in self._columns if re.fullmatch("channel[0-9]{1,4}", key)]
        labels = []
        for key in keys:
            order = int(key.removeprefix("channel"))
            use = by_order.get(order, {})
            channel = channels.get(use.get("channelid", order), {})
            name = clean_name(str(channel.get("longname") or "")) or key
            if isinstance(status := use.get("channelstatus"), int) and status & _HIDDEN:
                name += " (internal)"
            unit = str(channel.get("units") or channel.get("unit") or "") or None
            labels.append(Label(key=name, channel=name, unit=unit))
        for label in make_unique(labels):
            label.serial = str(serial) if serial else None
        return dict(zip(keys, labels, strict=True))

    def zone(self) -> str | None:
        """Returns the clock's offset from UTC, if Ruskin noted one and only one."""
        keyed = (r for r in self.rows("parameterkeys") if r.get("key") == "OFFSET_FROM_UTC")
        stated = [row.get("value") for row in keyed]
        stated = stated or [row.get("offsetfromutc") for row in self.rows("parameters")]
        zones = {declared_by([("tz", str(hours))], []).timezone for hours in stated}
        return zones.pop() if len(zones) == 1 else None

    def samples(self, columns: list[str], skipped: int = 0) -> sqlite3.Cursor:
        time = "tstamp" if "tstamp" in self._columns else "timestamp"
        numbers = (f"iif(typeof({c}) IN ('real', 'integer'), {c}, NULL)" for c in [time, *columns])
        sql = f"SELECT {', '.join(numbers)} FROM data NOT INDEXED LIMIT -1 OFFSET {skipped}"
        return self._connection.execute(sql)


@contextmanager
def _opened(data: bytearray) -> Iterator[_Database]:
    if not data.startswith(SQLITE_FILE):
        raise InputError("this is no .rsk file, since it is no SQLite database")
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            # These two bytes would ask for a write-ahead log, which memory cannot have.
            connection.deserialize(data[:18] + b"\1\1" + data[20:])
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_LINE)
            connection.text_factory = decode_text
            connection.execute("PRAGMA trusted_schema = OFF")
            yield _Database(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise InputError(f"the .rsk file is damaged or cut short ({error!s:.200})") from error
