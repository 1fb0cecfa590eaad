"""The few rows that draw a series at some scale, as a summary."""

from dataclasses import dataclass

import numpy as np

from upriver.engine.summaries import tables, thinning
from upriver.engine.summaries.cache import Tiered
from upriver.engine.summaries.reader import Part
from upriver.engine.summaries.tables import Table
from upriver.model.cadence import rows_before_gaps
from upriver.model.readings import Flag
from upriver.model.rows import Column, Rows

_MARKED = (Flag.SUSPECT, Flag.FAIL, Flag.MISSING)


@dataclass(frozen=True)
class Outline(Tiered):
    """Keeps a cell's first, lowest, highest and last row, and the first with each doubtful flag.

    It also keeps the row before its longest gap, whose `silence` is that gap's length. The cell's
    first row counts all its `rows` and `gaps`.
    """

    has_text: bool

    def of_rows(self, part: Part) -> Table:
        time, before = part.rows.time, rows_before_gaps(part.rows.time)
        silence = np.zeros(len(time), np.uint64)
        silence[before] = (time[before + 1] - time[before]).view(np.uint64)
        rows, silence = part.rows[part.own], silence[part.own]
        names = ["time", "value", "flag", "note", *["text"] * self.has_text]
        counts = {"rows": np.ones(len(rows), np.int32), "gaps": (silence > 0).astype(np.int32)}
        return {name: rows.columns[name] for name in names} | counts | {"silence": silence}

    def merge(self, table: Table, firsts: Column) -> Table:
        is_kept = np.zeros(tables.size(table), np.bool_)
        is_kept[thinning.extremes(table["value"], firsts)] = True
        marked = np.flatnonzero(table["flag"] >= Flag.SUSPECT.value)
        for flag in _MARKED:
            is_kept[thinning.first_in_each(marked[table["flag"][marked] == flag.value], firsts)] = (
                True
            )
        if table["silence"].any():
            is_kept[tables.first_extreme(np.fmax, table["silence"], firsts)] = True
        kept = np.flatnonzero(is_kept)
        merged = tables.take(table, kept)
        for name in ("rows", "gaps"):
            merged[name] = np.zeros(len(kept), np.int32)
            merged[name][kept.searchsorted(firsts)] = np.add.reduceat(table[name], firsts)
        return merged


def rows_of(outline: Table) -> Rows:
    """Returns an outline's entries as the rows that they are."""
    names = [name for name in ("value", "flag", "note", "text") if name in outline]
    return Rows.of(outline["time"], **{name: outline[name] for name in names})
