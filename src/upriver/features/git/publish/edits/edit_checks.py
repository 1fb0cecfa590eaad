"""Refuses edits that can be read, but have no single meaning as rules."""

from collections import Counter
from time import time_ns

import numpy as np

from upriver.correct.edit import BLANK
from upriver.features.git.publish.difference import SheetDifference
from upriver.features.git.publish.edits.rounding import Digits
from upriver.features.git.publish.sheet import DataSheet, numbers_of
from upriver.features.git.publish.values import DeviceValues
from upriver.model.errors import InputError, nearest
from upriver.model.spans import Span
from upriver.model.times import DAY, HOUR, MINUTE, format_time

_ZONE_SHIFTS = [shift for shift in range(-14 * HOUR, 14 * HOUR + 1, 15 * MINUTE) if shift]
_LEAST_MOVED_ROWS = 10  # rows, all different, that match at one shift
_SAMPLE = 200


def check_edit(
    changes: SheetDifference, start: DataSheet, sheet: DataSheet, values: DeviceValues
) -> None:
    """Raises InputError if the changes from `start` to `sheet` cannot become rules."""
    if len(changes.deleted) > 1 and not len(sheet):
        raise InputError("it has no rows left; to withdraw them all, add a `mask` rule")
    added = sheet.only(changes.added)
    _check_columns(changes, added, values)
    if sheet.zoneless and not sheet.as_logged:
        _check_zone(changes, start, sheet)
    _check_future(added, start, values)
    texts = {name: values.holds_text(name) for name in sheet.columns if name in values.tracks}
    for (time, name), change in changes.cells.items():
        if time in sheet.short and BLANK in change.after:
            raise InputError("the row has fewer cells than the header", line=sheet.line_of(time))
        for cell in change.after:
            if isinstance(cell, str) and cell and not texts[name]:
                raise _not_a_number(cell, name, sheet.line_of(time))
    for name, cells in added.columns.items():
        if texts.get(name, True):
            continue
        words = cells.is_not_null() & numbers_of(cells).is_null()
        if words.any():
            row = words.arg_true()[0]
            raise _not_a_number(cells[row], name, sheet.line_of(int(added.times[row])))
    _check_repeats(changes, start, sheet, values)


def _check_columns(changes: SheetDifference, added: DataSheet, values: DeviceValues) -> None:
    touched = {name for _, name in changes.cells}
    touched.update(name for name, cells in added.columns.items() if cells.count())
    dropped = sorted(changes.dropped & values.tracks.keys())
    for name in sorted(touched - values.tracks.keys()):
        if dropped:
            raise InputError(
                f"the column {dropped[0]!r} is gone and {name!r} is new; "
                "to rename a channel, add a `channel` rule with `rename`"
            )
        hint = nearest(name, values.tracks)
        raise InputError(f"the column {name!r} is not a channel of {values.device}{hint}")
    if dropped:
        raise InputError(
            f"the column {dropped[0]!r} is gone; blank its cells, or leave it out with `channel`"
        )


def _check_zone(changes: SheetDifference, start: DataSheet, sheet: DataSheet) -> None:
    """Refuses times saved in the editor's own zone, which make each row an edit of another."""
    rows, left = sheet.only(changes.times), start.only(changes.times)
    if min(len(rows), len(left)) < _LEAST_MOVED_ROWS or not rows.columns:
        return
    rows = rows.take(np.arange(0, len(rows), len(rows) // _SAMPLE + 1))
    digits = [Digits.of(cells) for cells in rows.columns.values()]
    typed = np.column_stack([column.value for column in digits])
    rounding = np.column_stack([0.5000001 * 10.0**-column.decimals for column in digits])
    was = np.column_stack([numbers_of(left.column(name)).to_numpy() for name in rows.columns])
    for shift in sorted(_ZONE_SHIFTS, key=abs):
        source = left.times.searchsorted(rows.times - shift).clip(max=len(left) - 1)
        alike = (np.abs(was[source] - typed) <= rounding) | np.isnan(typed)
        moved = (left.times[source] == rows.times - shift) & alike.all(axis=1)
        if len(np.unique(np.nan_to_num(typed[moved]), axis=0)) >= max(
            _LEAST_MOVED_ROWS, len(rows) / 3
        ):
            raise InputError(
                f"its times have no zone, and rows have moved by {shift / HOUR:+g} h; save the "
                "times in UTC or with their offset, and correct a clock with a `clock` rule",
                line=sheet.line_of(int(rows.times[moved][0])),
            )


def _check_future(added: DataSheet, start: DataSheet, values: DeviceValues) -> None:
    """Refuses new rows in the future. A mistyped year would hide the row until that day."""
    latest = max(time_ns(), start.span.stop if len(start) else 0) + 2 * DAY
    if len(rows := added.between(Span(latest))):
        logged = values.reference(rows.columns, rows.span, "decoded")
        for time in np.setdiff1d(rows.times, logged.times)[:1].tolist():
            raise InputError(f"{format_time(time)} is in the future", line=rows.line_of(time))


def _check_repeats(
    changes: SheetDifference, start: DataSheet, sheet: DataSheet, values: DeviceValues
) -> None:
    """Refuses a second row at one time, unless the logger wrote it."""
    if not len(rows := sheet.only(changes.times & set(sheet.repeated().tolist()))):
        return
    logged = values.reference(sheet.columns, rows.span, "decoded")
    in_file, *allowed = (
        Counter(one.times[np.isin(one.times, rows.times)].tolist()) for one in (rows, start, logged)
    )
    for time, count in in_file.items():
        if count > max(counts[time] for counts in allowed):
            raise InputError(
                f"{format_time(time)} now has {count} rows that disagree; keep one",
                line=sheet.line_of(time),
            )


def _not_a_number(cell: str, name: str, line: int | None) -> InputError:
    return InputError(f"{cell[:40]!r} in the column {name!r} is not a number", line=line)
