"""Imports WeeWX archives. Each is kept as it is, and its rows are written out as a file to decode.

A later copy then continues the earlier one like any growing file, and only its new rows count.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import apsw
import polars as pl

from upriver.api.ingest.sqlite_files import LOG_ENDINGS
from upriver.engine.transaction import Transaction
from upriver.features.weather.stations import STATION_TABLES, WEEWX_SYSTEM, WEEWX_SYSTEMS
from upriver.model.errors import InputError
from upriver.model.records import Opener, Origin, Record, Stream
from upriver.model.table_rows import MARK, Heading, as_lines, written_out

_ARCHIVE = STATION_TABLES["weewx"]
_CELLS_AT_ONCE = 2**19
_TRIES = 5


class _NoArchiveError(Exception):
    pass


class _Copy(NamedTuple):
    """The rows of an archive that came earlier."""

    heading: Heading
    last_time: float
    last_record: int


def deliver_archive(
    transaction: Transaction, path: Path, open_file: Opener, origin: Origin
) -> Record | None:
    """Stores an archive, and returns the record with its last row. None if it is no archive."""
    with TemporaryDirectory(prefix="upriver-") as folder:
        # SQLite opens a copy, or it would lock the station out and leave files beside it.
        copy, rows = Path(folder, "database"), Path(folder, "rows")
        endings = _copy_consistently(path.resolve(), open_file, copy)

        def keep(source: Path, origin: Origin, could_be: Callable[[Stream], bool] = bool) -> Record:
            return transaction.add_file(lambda: source.open("rb"), origin, could_be)

        unreadable = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, _NoArchiveError)
        with suppress(*unreadable), transaction.savepoint():
            kept = [
                keep(Path(f"{copy}{ending}"), _beside(origin, ending)) for ending in ("", *endings)
            ]
            if before := _rows_from(transaction, kept):
                return before
            with closing(apsw.Connection(str(copy))) as connection:
                connection.pragma("trusted_schema", False)
                # SQLite would read the missing end of a last page as zeros.
                is_cut = copy.stat().st_size % connection.pragma("page_size")
                if is_cut or connection.pragma("quick_check", _ARCHIVE.name) != "ok":
                    raise _NoArchiveError
                earlier = list(_earlier(transaction, origin))
                heading = _heading(connection, earlier)
                with rows.open("wb") as file:
                    file.writelines(_lines(connection, heading))
            # Rows that match an older copy must still replace those of the latest copy.
            last = max((c.last_record for c in earlier if not c.heading.outdated), default=0)
            return keep(rows, origin, lambda stream: heading.outdated or stream.last_record >= last)
    return None


def _copy_consistently(path: Path, open_file: Opener, copy: Path) -> list[str]:
    """Copies the file and its logs as they were at one moment. Returns which logs there are."""

    def versions() -> dict[str, tuple[int, int]]:
        found = {}
        for ending in ("", *LOG_ENDINGS):
            with suppress(FileNotFoundError):
                if (status := Path(f"{path}{ending}").stat()).st_size:
                    found[ending] = status.st_size, status.st_mtime_ns
        return found

    for _ in range(_TRIES):
        before = versions()
        for ending in LOG_ENDINGS:
            Path(f"{copy}{ending}").unlink(missing_ok=True)
            if ending in before:
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
        with open_file() as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        if versions() == before:
            return [ending for ending in LOG_ENDINGS if ending in before]
    raise InputError(
        "the database kept changing while it was copied; follow it with a collector", file=str(path)
    )


def _beside(origin: Origin, ending: str) -> Origin:
    return origin._replace(holds_readings=False, name=origin.name + ending, url=origin.url + ending)


def _rows_from(transaction: Transaction, kept: list[Record]) -> Record | None:
    """Finds the record of rows that these same files gave, if they were stored before."""
    latest = max(kept, key=lambda record: record.number)
    if latest.commit == transaction.id:
        return None
    later = (r for r in transaction.records_in(latest.commit) if r.number > latest.number)
    rows = next((r for r in later if transaction.stream(r.stream).holds_readings), None)
    return rows if rows and latest.url.removeprefix(rows.url) in ("", *LOG_ENDINGS) else None


def _earlier(transaction: Transaction, origin: Origin) -> Iterator[_Copy]:
    """Yields what is known of the device's earlier archives."""
    streams = [stream for stream in transaction.streams(origin.device) if not stream.format]
    names = {stream.name for stream in streams if not stream.holds_readings}
    for stream in (stream for stream in streams if stream.holds_readings and stream.name in names):
        start = next(transaction.raw(transaction.first_record(stream.id).number), b"")
        if start.startswith(MARK.encode()):
            end = b""
            for block in transaction.raw(stream.last_record):
                end = end[-(2**16) :] + block
            with suppress(ValueError):
                heading = Heading.read(start.partition(b"\n")[0].decode())
                last_time = float(end.splitlines()[-1].partition(b"\t")[0])
                yield _Copy(heading, last_time, stream.last_record)


def _heading(connection: apsw.Connection, earlier: list[_Copy]) -> Heading:
    """Describes the archive's table. Raises _NoArchiveError if it is absent or empty."""
    table, stamp = _ARCHIVE.name, _ARCHIVE.time
    listing = connection.execute("SELECT name FROM pragma_table_info(?)", (table,))
    names = [str(name) for (name,) in listing]
    is_table = connection.execute(
        "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ?", (table,)
    ).get
    if not (is_table and {stamp, WEEWX_SYSTEM} <= set(names)):
        raise _NoArchiveError
    counting = ", ".join(f"count({_quoted(name)})" for name in names)
    last, *counts = connection.execute(f"SELECT max(0 + {stamp}), {counting} FROM {table}").get
    if last is None:
        raise _NoArchiveError
    # A column that has been emptied since an earlier copy must replace that one's values too.
    used = {name for copy in earlier for name in copy.heading.columns}
    used.update(name for name, count in zip(names, counts, strict=True) if count)
    channels = [name for name in names if name in used - {stamp, WEEWX_SYSTEM}]
    first_system = connection.execute(
        f"SELECT {WEEWX_SYSTEM} FROM {table} WHERE {WEEWX_SYSTEM} IN {tuple(WEEWX_SYSTEMS)} "
        f"ORDER BY {stamp} LIMIT 1"
    ).get
    return Heading(
        table=table,
        preset="weewx",
        columns=(stamp, WEEWX_SYSTEM, *channels),
        time=stamp,
        channels=tuple(channels),
        system=next(filter(None, (copy.heading.system for copy in earlier)), first_system),
        outdated=any(last < copy.last_time <= time.time() for copy in earlier),
    )


def _lines(connection: apsw.Connection, heading: Heading) -> Iterator[bytes]:
    yield heading.line() + b"\n"
    names = heading.columns
    # Text is fetched as bytes, since SQLite holds whatever it was given.
    cells = ", ".join(
        f"iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})"
        for name in map(_quoted, names)
    )
    found = connection.execute(f"SELECT {cells} FROM {heading.table} ORDER BY {heading.time}")
    while rows := list(islice(found, _CELLS_AT_ONCE // len(names))):
        columns = map(written_out, zip(*rows, strict=True))
        frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
        yield as_lines(frame, names).str.join("\n").item().encode() + b"\n"


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
