"""Edits that can be read, but have no one meaning as rules."""

from collections import Counter

import numpy as np

from upriver.correct.edit import BLANK
from upriver.model.errors import InputError, nearest
from upriver.model.times import format_time
from upriver.publish.git.difference import Difference
from upriver.publish.git.sheet import Sheet, numbers_of
from upriver.publish.git.values import Values


def check(changes: Difference, start: Sheet, sheet: Sheet, values: Values) -> None:
    if len(changes.deleted) > 1 and not len(sheet):
        raise InputError("it has no rows left; to withdraw them all, add a `mask` rule")
    added = sheet.only(changes.added)
    _check_columns(changes, added, values)
    texts = {name: values.holds_text(name) for name in sheet.columns if name in values.tracks}
    for (time, name), change in changes.cells.items():
        if time in sheet.short and BLANK in change.after:
            raise InputError("the row has fewer cells than the header", line=sheet.line_of(time))
        for cell in change.after:
            if isinstance(cell, str) and cell and not texts[name]:
                raise _not_a_number(cell, name, sheet.line_of(time))
    for name, cells in added.columns.items():
        if (
            not texts.get(name, True)
            and (words := cells.is_not_null() & numbers_of(cells).is_null()).any()
        ):
            row = words.arg_true()[0]
            raise _not_a_number(cells[row], name, sheet.line_of(int(added.times[row])))
    _check_repeats(changes, start, sheet, values)


def _check_columns(changes: Difference, added: Sheet, values: Values) -> None:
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


def _check_repeats(changes: Difference, start: Sheet, sheet: Sheet, values: Values) -> None:
    """Only the logger can give a time a second row."""
    if not len(rows := sheet.only(changes.times & set(sheet.repeated().tolist()))):
        return
    logged = values.reference(sheet.columns, rows.span, "decoded")
    hers, *allowed = (
        Counter(one.times[np.isin(one.times, rows.times)].tolist()) for one in (rows, start, logged)
    )
    for time, count in hers.items():
        if count > max(counts[time] for counts in allowed):
            raise InputError(
                f"{format_time(time)} now has {count} rows that disagree; keep one",
                line=sheet.line_of(time),
            )


def _not_a_number(cell: str, name: str, line: int | None) -> InputError:
    return InputError(f"{cell[:40]!r} in the column {name!r} is not a number", line=line)
