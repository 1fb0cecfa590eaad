"""Keeps a logger's tables apart where they have columns of one name, such as Hourly and Daily.

The table that had a name first keeps it. A `decode` rule puts the other's name before its own.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from upriver.correct.kinds import parse_rule
from upriver.decode import formats
from upriver.decode.decoder import Block, Content
from upriver.engine.transaction import Transaction
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.readings import Track
from upriver.model.records import Record
from upriver.model.spans import END, Span
from upriver.model.times import DAY, HOUR

if TYPE_CHECKING:
    from upriver.decode.makers.campbell import LoggerTable

_HEAD_BYTES = 2**16
_MOST_FILES = 200  # of a device's earlier ones that are looked at


@dataclass(eq=False)
class _TableFile:
    """A file of one table."""

    stream: int
    table: "LoggerTable"
    head: bytes

    @cached_property
    def times(self) -> list[int]:
        """Those of its first rows, as written."""
        with suppress(InputError):
            kind, settings = formats.decoder_for(formats.detect(self.head)), FormatSettings()
            content = Content(self.head, len(self.head) < _HEAD_BYTES, partial(iter, [self.head]))
            if layout := kind.survey(content, settings).layout:
                decoder = kind(layout, settings, None)
                outputs = [*decoder.feed(self.head), *decoder.finish()]
                return sorted({t for b in outputs if isinstance(b, Block) for t in b.written})
        return []

    @property
    def interval(self) -> int | None:
        """The usual time between its rows, if it has several."""
        steps = np.sort(np.diff(self.times))
        return int(steps[(len(steps) - 1) // 2]) if len(steps) else None

    @property
    def longest_interval(self) -> int:
        """Its interval, or else the longest usual one on which its only row could lie."""
        fitting = (step for step in (DAY, HOUR) if all(time % step == 0 for time in self.times))
        return self.interval or next(fitting, 0)


def keep_tables_apart(transaction: Transaction, device: str, records: Iterable[Record]) -> None:
    """Writes a rule for each table whose columns would mix with those of another."""
    tables = _DeviceTables(transaction, device)
    fresh = {r.stream for r in records if r.commit == transaction.id and tables.is_new(r.stream)}
    if not (files := tables.distinct(fresh)):
        return
    unread = [file.stream for file in transaction.file_times(device) if not file.stop]
    waiting = tables.distinct(sorted({*unread} - fresh)[-_MOST_FILES:])
    if len({file.table.name for file in files}) > 1:
        files.sort(key=lambda file: file.longest_interval)
    for file in [*waiting, *files]:
        tables.add(file)


def part_mixed_tables(transaction: Transaction) -> None:
    """Writes a rule for each table that release 0.1.0 mixed with a finer one."""
    for device in transaction.devices():
        if len(files := transaction.file_decoders(device)) > 1:
            _DeviceTables(transaction, device).part(stream for stream, _ in files)


class _DeviceTables:
    """Which table each of a device's channels is from."""

    def __init__(self, transaction: Transaction, device: str) -> None:
        self._transaction, self._device = transaction, device
        self._file = cache(self._read_file)
        self._owners: dict[str, _TableFile] = {}  # by column, of files that are not decoded yet

    def is_new(self, stream: int) -> bool:
        return self._transaction.first_record(stream).commit == self._transaction.id

    def distinct(self, streams: Iterable[int]) -> list[_TableFile]:
        """Picks the longest file of each table and program, in the order of their arrival."""
        found: dict[LoggerTable, _TableFile] = {}
        for file in filter(None, map(self._file, sorted(streams))):
            if file.table not in found or len(file.head) > len(found[file.table].head):
                found[file.table] = file
        return [*found.values()]

    def add(self, file: _TableFile) -> None:
        """Gives a file the channels that are free or its table's, and prefixes the others."""
        stream = self._transaction.stream(file.stream)
        rules, name = self._transaction.rules.for_stream(stream), file.table.name
        listed = (rules.settings.tables or {}).get(name)
        if listed == () or rules.other_station or stream.last_record in rules.excluded:
            return
        clashes: dict[_TableFile, list[str]] = {}
        for column in (column for column in file.table.columns if column not in (listed or ())):
            owner = self._owners.get(column) or self._stored_owner(column)
            if owner and owner.table.name != name:
                clashes.setdefault(owner, []).append(column)
            else:
                self._owners[column] = file
        for owner, columns in clashes.items():
            if _may_be_renamed(file, owner):
                continue
            if not (earlier := self._feeding(columns[0], name)):
                self._prefix(file, columns, owner)
            elif _surely_differ(earlier, owner):  # They have been mixed so far.
                finer, coarser = sorted((earlier, owner), key=lambda each: each.interval or END)
                self._prefix(coarser, columns, finer)

    def part(self, streams: Iterable[int]) -> None:
        """Prefixes the coarser of two tables that ran at once. One that followed another stays."""
        files = self.distinct(streams)
        if len({file.table.name for file in files}) < 2:
            return
        periods: dict[LoggerTable, Span] = {}
        for extent in self._transaction.device_extents(self._device):
            if file := self._file(extent.stream):
                known = periods.get(file.table, extent.span)
                periods[file.table] = Span(
                    min(known.start, extent.span.start), max(known.stop, extent.span.stop)
                )
        files = sorted((f for f in files if f.table in periods), key=lambda f: f.longest_interval)
        for finer, coarser in combinations(files, 2):
            shared = [name for name in coarser.table.columns if name in finer.table.columns]
            is_other = finer.table.name != coarser.table.name and _surely_differ(finer, coarser)
            if is_other and periods[finer.table].overlaps(periods[coarser.table]):
                self._prefix(coarser, shared, finer)

    def _prefix(self, file: _TableFile, columns: list[str], other: _TableFile) -> None:
        transaction, name = self._transaction, file.table.name
        rules = transaction.rules.for_stream(transaction.stream(file.stream))
        listed = (rules.settings.tables or {}).get(name)
        if listed == () or {*columns} <= {*(listed or ())}:
            return
        keys = {
            "kind": "decode",
            "device": self._device,
            "tables": {name: [*dict.fromkeys([*(listed or ()), *columns])]},
            "reason": f"the table {other.table.name} has columns of these names too",
        }
        rule = transaction.write_rule(parse_rule(keys).body())
        transaction.change.warnings.append(
            f"the tables {other.table.name} and {name} of {self._device} share names, so rule "
            f"{rule} keeps those of {name} apart, as in {name}.{columns[-1]}"
        )

    @cached_property
    def _tracks(self) -> dict[Track, int]:
        return self._transaction.tracks(self._device)

    def _track(self, column: str) -> int | None:
        channel = self._transaction.rules_before.current_name(self._device, column)
        return self._tracks.get(Track(self._device, channel))

    def _stored_owner(self, column: str) -> _TableFile | None:
        track = self._track(column)
        extent = self._transaction.last_stream_extent(track) if track else None
        return self._file(extent.stream) if extent else None

    def _feeding(self, column: str, table: str) -> _TableFile | None:
        """Returns a file of a table that already has readings in a column's channel, if any."""
        track, extents = self._track(column), self._transaction.device_extents(self._device)
        streams = sorted({extent.stream for extent in extents if extent.track == track})
        own = [file for file in self.distinct(streams[-_MOST_FILES:]) if file.table.name == table]
        return max(own, key=lambda file: len(file.head), default=None)

    def _read_file(self, stream: int) -> _TableFile | None:
        transaction = self._transaction
        if transaction.stream(stream).format:
            return None
        first = transaction.first_record(stream).number
        head = b"" if transaction.is_erased(first) else next(transaction.raw(first), b"")
        if not any(mark in head[:16].replace(b"\0", b"") for mark in (b"TOA5", b"TOB")):
            return None
        from upriver.decode.makers.campbell import campbell_table

        # A file that is sent as it grows may have begun with a single row.
        for record in transaction.records_of(stream, first)[:8] if len(head) < _HEAD_BYTES else ():
            head += next(transaction.raw(record.number), b"")[:_HEAD_BYTES]
        table = campbell_table(head[:_HEAD_BYTES])
        return table and _TableFile(stream, table, head[:_HEAD_BYTES])


def _surely_differ(one: _TableFile, other: _TableFile) -> bool:
    """Tells whether two tables are of one program, or have their rows at different intervals."""
    if one.table.program and one.table.program == other.table.program:
        return True
    return bool(one.interval and other.interval and one.interval != other.interval)


def _may_be_renamed(one: _TableFile, other: _TableFile) -> bool:
    """Tells whether two names are those of one table, before and after a change of program."""
    own, others = {*one.table.columns}, {*other.table.columns}
    if _surely_differ(one, other) or 2 * len(own & others) <= min(len(own), len(others)):
        return False
    known = one.interval or other.interval or 0
    return all(
        file.interval or file.longest_interval <= min(known, HOUR - 1) for file in (one, other)
    )
