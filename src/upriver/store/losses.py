"""Ranges whose history went with a damaged chunk, and whose present rows a repair made again."""

from typing import NamedTuple

import numpy as np

from upriver.model.packing import pack, unpack
from upriver.model.rows import Column
from upriver.model.spans import Span
from upriver.store.database import StoreDatabase

_OVERLAPPING = "FROM losses WHERE track = ? AND stop > ? AND start < ?"


class Loss(NamedTuple):
    """A range of one track whose history a repair gave up."""

    commit: int  # of the repair
    span: Span
    is_restored: bool  # A backup has since given the chunks back.


class Losses:
    """The table of losses."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def add(self, commit: int, track: int, span: Span, times: Column) -> None:
        """Records a loss.

        `times` are those in the range that once had a row, and have no reading now.
        """
        self._database.insert(
            "losses",
            "track, commit_id, start, stop, former_times",
            (track, commit, *span, pack({"time": times})),
        )

    def after(self, commit: int, track: int, span: Span) -> list[Loss]:
        """Lists the losses of repairs after a commit, clipped to a range."""
        sql = f"""SELECT commit_id, start, stop,
                  NOT EXISTS (SELECT 1 FROM blobs WHERE lost = commit_id)
                  {_OVERLAPPING} AND commit_id > ?"""
        return [
            Loss(repair, span.clip(Span(start, stop)), is_restored)
            for repair, start, stop, is_restored in self._database.rows(sql, track, *span, commit)
        ]

    def former_times(self, track: int, span: Span) -> Column:
        found = self._database.rows(f"SELECT former_times {_OVERLAPPING}", track, *span)
        times = np.concatenate([np.empty(0, np.int64), *(unpack(d)[0]["time"] for (d,) in found)])
        return times[(times >= span.start) & (times < span.stop)]
