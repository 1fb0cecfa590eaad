"""Reads the times of an edited file, whose zone, order of day and month, or seconds may be gone.

Each way to read them is tried, and the one under which the rows match the workspace's is taken.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from upriver.correct.samples import Times
from upriver.decode.decoder import Block
from upriver.decode.placing import Placer
from upriver.decode.table.dates import DateOrder, iso_form, need_an_order, read_stamps
from upriver.features.git.publish.sheet import numbers_of
from upriver.features.git.publish.values import DeviceValues
from upriver.model.errors import InputError
from upriver.model.readings import LEVELS
from upriver.model.spans import END, Span
from upriver.model.times import MINUTE, SECOND, format_time

_ORDERS: tuple[DateOrder, ...] = ("mdy", "dmy", "ymd")
_COMPARED_COLUMNS = 12  # columns

Columns = dict[str, pl.Series]


def are_readable(stamps: pl.Series) -> pl.Series:
    readable = pl.repeat(False, len(stamps), eager=True)
    for order in _ORDERS:
        if not readable.all():
            readable |= _read(stamps, order)["written"].is_not_null()
    return readable


def read_times(stamps: pl.Series, lines: Times, columns: Columns, values: DeviceValues) -> Times:
    """Returns the time of each row. Raises if two ways to read them match equally well."""
    if stamps.is_empty():
        return np.empty(0, np.int64)
    readings = {times.tobytes(): times for times in _ways_to_read(stamps, lines, values)}
    if not readings:
        raise InputError("its dates are not all written in one order of day, month and year")
    options = [*readings.values()]
    if len(options) == 1 and stamps.str.contains(r":\d\d:\d\d(\.\d+)?Z$").all():
        return options[0]

    span = Span(min(int(t.min()) for t in options), max(int(t.max()) for t in options) + MINUTE)
    known = _StoredColumns(values, columns, span)
    disputed = np.flatnonzero(np.any([times != options[0] for times in options], axis=0))
    best = options[0]
    if len(disputed):
        # A few rows typed into a gap match nothing, and must not be drawn to times that exist.
        scores = [known.score(t, disputed, 2 * len(disputed) > len(t)) for t in options]
        best, *rivals = (t for t, s in zip(options, scores, strict=True) if s == max(scores))
        if rivals:
            row = int((best != rivals[0]).argmax())
            raise InputError(
                f"{stamps[row]!r} may be {format_time(int(best[row]))} or "
                f"{format_time(int(rivals[0][row]))}; write it in that form",
                line=int(lines[row]),
            )
    return known.restored(best, lines)


def _read(stamps: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    return read_stamps(stamps, order, iso_form(stamps[0]))


def _ways_to_read(stamps: pl.Series, lines: Times, values: DeviceValues) -> Iterator[Times]:
    unusual = stamps.filter(~stamps.str.contains(r"^\d{4}-"))
    for order in _ORDERS if len(unusual) and need_an_order(unusual) else [None]:
        written, offset = _read(stamps, order)
        if written.has_nulls():
            continue
        if not offset.has_nulls():
            yield (written - offset).to_numpy()
            continue
        block = Block(written=written, position=pl.Series(lines), columns=[], offset=offset)
        for placer in _clocks(values):
            if END not in (times := placer.place(block, written.to_numpy())):
                yield times


def _clocks(values: DeviceValues) -> Iterator[Placer]:
    """Yields the clocks to try: UTC as published, and the logger's as in an older file."""
    snapshot, device = values.snapshot, values.device
    for zone in sorted({"UTC", *snapshot.file_zones(device)}):
        yield Placer([], zone, [], None, unplaced=[])
    for stream in [s for s in snapshot.streams(device) if s.holds_readings][-1:]:
        rules = values.rulebook.for_stream(stream)
        clocks = [c for c in rules.clocks if not (c.from_line or c.through_line)]
        yield Placer(rules.zones, rules.default_zone, clocks, None, unplaced=[])


class _StoredColumns:
    """Some of the file's columns, and what the workspace has in them."""

    def __init__(self, values: DeviceValues, columns: Columns, span: Span) -> None:
        names = [name for name in columns if name in values.tracks]
        names = sorted(names, key=lambda name: -columns[name].n_unique())[:_COMPARED_COLUMNS]
        self._pairs = [
            (
                numbers_of(columns[name]).to_numpy(),
                values.snapshot.rows(values.track_id(name), level, span),
            )
            for name, level in product(names, LEVELS)
        ]
        self._times = np.unique(np.concatenate([[END], *(rows.time for _, rows in self._pairs)]))

    def score(self, times: Times, rows: Times, by_time_too: bool) -> tuple[float, int]:
        """Rates how well some rows match the workspace when they are read with these times."""
        first, stop = self._candidates(times, _resolution(times))
        rows = rows[stop[rows] > first[rows]]
        likeness = self._likeness(rows, self._times[first[rows]])
        return round(float(likeness.sum()), 3), len(rows) * by_time_too

    def restored(self, times: Times, lines: Times) -> Times:
        """Returns the times with the seconds, or their fractions, that a spreadsheet dropped."""
        resolution = _resolution(times)
        first, stop = self._candidates(times, resolution)
        if resolution == 1 or not (self._times[:-1] % resolution).any():
            return times
        order = times.argsort(kind="stable")
        rank, count = np.empty_like(times), np.empty_like(times)
        rank[order] = np.arange(len(times)) - times[order].searchsorted(times[order])
        count = times[order].searchsorted(times, "right") - times[order].searchsorted(times)
        exact, room = times.copy(), stop - first
        # Sorting in a spreadsheet may have put the rows of one minute in any order.
        in_order = np.flatnonzero((room == 1) | (room == count))
        exact[in_order] = self._times[first[in_order] + np.minimum(rank, room - 1)[in_order]]
        unsure = (room > 1) & (room != count)
        several = in_order[room[in_order] > 1]
        unsure[several] = self._likeness(several, exact[several]) < self._likeness(
            several, self._times[first[several] + (room - 1 - rank)[several]]
        )
        for start in np.unique(times[unsure]).tolist():
            rows = np.flatnonzero(times == start)
            exact[rows] = self._matched(rows, self._times[first[rows[0]] : stop[rows[0]]], lines)
        return exact

    def _matched(self, rows: Times, times: Times, lines: Times) -> Times:
        """Matches a minute's rows to times by value, for when some were deleted, added or moved."""
        table = self._likeness(np.repeat(rows, len(times)), np.tile(times, len(rows)))
        table = table.reshape(len(rows), len(times))
        chosen = table.argmax(axis=1)
        tied = (table == table.max(axis=1, keepdims=True)).sum(axis=1) > 1
        if tied.any() or len(set(chosen.tolist())) < len(rows):
            raise InputError(
                "the times have lost their seconds, and this row could be any of several; "
                "save the file with its times in full",
                line=int(lines[rows[tied.argmax()]]),
            )
        return np.asarray(times[chosen])

    def _candidates(self, times: Times, resolution: int) -> tuple[Times, Times]:
        return self._times.searchsorted(times), self._times.searchsorted(times + resolution)

    def _likeness(self, rows: Times, times: Times) -> np.ndarray:
        """Scores each row: a point for each equal cell, and less for one that may be rounded."""
        points = np.zeros(len(rows))
        for typed, stored in self._pairs:
            place = stored.time.searchsorted(times)
            there = np.append(stored.time, END)[place] == times
            value = np.where(there, np.append(stored.value, np.nan)[place], np.nan)
            error = np.abs(typed[rows] - value) / np.maximum(np.abs(value), 1e-300)
            points += np.nan_to_num(np.clip(-np.log10(error + 1e-9) / 9, 0, 1) ** 2)
        return points


def _resolution(times: Times) -> int:
    return next(resolution for resolution in (MINUTE, SECOND, 1) if not (times % resolution).any())
