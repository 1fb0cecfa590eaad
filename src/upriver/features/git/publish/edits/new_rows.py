"""Compares the rows that someone added to a file with what the workspace has at their times."""

from collections import Counter
from typing import NamedTuple

from upriver.correct.edit import BLANK
from upriver.features.git.publish.difference import CellChange, CellKey, difference, filled
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.values import DeviceValues


class NewRows(NamedTuple):
    """What rows that were added to a file amount to."""

    cells: dict[CellKey, CellChange]  # those that are neither readings nor values
    added: set[int]  # rows that the workspace does not have
    from_logger: set[int]


def read_new_rows(rows: DataSheet, values: DeviceValues) -> NewRows:
    """Tells what a person typed in these rows from what the logger wrote."""
    if not len(rows):
        return NewRows({}, set(), set())
    cells, unread = against(rows, values.reference(rows.columns, rows.span, "decoded"))
    differing = Counter(time for (time, _), change in cells.items() if change.after != (BLANK,))
    blanked = Counter(time for (time, _), change in cells.items() if change.after == (BLANK,))
    from_logger = {
        time
        for time in set(rows.times.tolist()) - unread
        if 2 * differing[time] <= len(rows.columns) - blanked[time] > 0
    }
    if not cells:
        return NewRows({}, set(), from_logger)
    corrected, absent = against(rows, values.reference(rows.columns, rows.span, "corrected"))
    # A row from an older copy may hold a value that has failed since. Nobody typed that.
    failed = values.with_failed().reference(rows.columns, rows.span, "corrected")
    typed = cells.keys() & against(rows, failed)[0].keys()
    # In a row that fills a gap, a blank must not hide readings that have arrived since.
    own = {
        place: change
        for place, change in corrected.items()
        if place in typed and (change.after != (BLANK,) or place[0] in from_logger)
    }
    return NewRows(own, absent & {time for time, _ in own}, from_logger)


def against(rows: DataSheet, known: DataSheet) -> tuple[dict[CellKey, CellChange], set[int]]:
    """Returns the cells that differ from `known`, and the times that it lacks."""
    found = difference(known, rows, excerpt=True)
    return found.cells | filled(rows.only(found.added)), found.added
