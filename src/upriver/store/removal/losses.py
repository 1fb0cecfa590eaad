"""Ranges whose history is incomplete, after a repair, a prune or an erasure."""

from typing import Literal, NamedTuple

import numpy as np

from upriver.model.errors import LostHistoryError
from upriver.model.packing import pack, unpack
from upriver.model.readings import Level
from upriver.model.rows import Column, Rows
from upriver.model.spans import Span
from upriver.model.times import format_time
from upriver.store.database import StoreDatabase
from upriver.store.removal.prunings import Prunings

Cause = Literal["repair", "prune", "erase"]

_OVERLAPPING = "FROM losses WHERE track = ? AND stop > ? AND start < ?"
_LIFETIME = ("time", "from_commit", "to_commit")
_NO_TIMES = np.empty(0, np.int64)


class Withdrawals(NamedTuple):
    """Ranges whose last change was to lose a row that is gone now, each with that commit."""

    starts: Column = _NO_TIMES
    stops: Column = _NO_TIMES
    commits: Column = _NO_TIMES


class Loss(NamedTuple):
    """A range of one track that cannot be read as of the commits from `since` until `commit`.

    If the two are equal, it can always be read, but lacks rows that a copy may have.
    """

    track: int
    span: Span
    commit: int
    since: int = 0
    cause: Cause = "repair"


class Losses:
    """The table of losses."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def add(
        self,
        loss: Loss,
        times: Column,
        withdrawals: Withdrawals | None = None,
        erased: Rows | None = None,
    ) -> None:
        """Records a loss.

        `times` are those in the range that once had a row, and have no reading now. Of `erased`
        values it keeps only the times and the commits.
        """
        columns = {"time": times} | (withdrawals._asdict() if withdrawals else {})
        if erased is not None:
            columns |= {f"erased {name}": erased.columns[name] for name in _LIFETIME}
        data = pack(columns)
        self._database.insert(
            "losses",
            "track, start, stop, commit_id, since_commit, cause, former_times",
            (loss.track, *loss.span, *loss[2:], data),
        )

    def after(self, commit: int, track: int, span: Span) -> list[Loss]:
        """Lists the losses that end after a commit, clipped to a range."""
        sql = f"SELECT start, stop, commit_id, since_commit, cause {_OVERLAPPING} AND commit_id > ?"
        return [
            Loss(track, span.clip(Span(start, stop)), *rest)
            for start, stop, *rest in self._database.rows(sql, track, *span, commit)
        ]

    def between(self, after: int, through: int) -> list[tuple[int, Span]]:
        """Lists the track and range of each loss that ends in some commits."""
        sql = "SELECT track, start, stop FROM losses WHERE commit_id > ? AND commit_id <= ?"
        return [(track, Span(*span)) for track, *span in self._database.rows(sql, after, through)]

    def last_commit(self) -> int:
        """Returns the latest commit that lost any history, or 0."""
        [(commit,)] = self._database.rows("SELECT max(commit_id) FROM losses")
        return int(commit or 0)

    def erased_tracks(self) -> list[int]:
        """Lists the tracks from which any erasure has taken rows."""
        sql = "SELECT DISTINCT track FROM losses WHERE cause = 'erase'"
        return [track for (track,) in self._database.rows(sql)]

    def hides_rows(self, loss: Loss) -> bool:
        """Tells whether any commit is unreadable. A backup may have undone a repair's loss."""
        if loss.cause == "repair":
            return bool(self._database.one("SELECT 1 FROM blobs WHERE lost = ?", loss.commit))
        return loss.since < loss.commit

    def require_history(self, level: Level, track: int, span: Span, as_of: int) -> None:
        """Raises if a prune or an erasure has taken rows that a commit saw in a range."""
        for loss in self.after(as_of, track, span):
            if loss.cause == "prune" and loss.since <= as_of:
                Prunings(self._database).require(as_of)
            elif loss.cause == "erase" and loss.since <= as_of and level == "corrected":
                sql = "SELECT device || ' ' || channel FROM tracks WHERE id = ?"
                raise LostHistoryError(
                    f"as of commit {as_of}, the values of {self._database.one(sql, track)} from "
                    f"{format_time(loss.span.start)} through {format_time(loss.span.stop - 1)} "
                    f"may have come from erased data, and are gone; those as of commit "
                    f"{loss.commit} do not have this gap",
                    code="erased",
                )

    def former_times(self, track: int, span: Span) -> Column:
        found = self._database.rows(f"SELECT former_times {_OVERLAPPING}", track, *span)
        times = np.concatenate([_NO_TIMES, *(unpack(data)[0]["time"] for (data,) in found)])
        return times[(times >= span.start) & (times < span.stop)]

    def erased_values(self, track: int, span: Span) -> Rows:
        """Returns the times and commits of the values that erasures have dropped from a range."""
        found = self._database.rows(f"SELECT former_times {_OVERLAPPING}", track, *span)
        parts = [
            Rows.of(**{name: columns[f"erased {name}"] for name in _LIFETIME})
            for columns, _ in (unpack(data) for (data,) in found)
            if "erased time" in columns
        ]
        return Rows.concat(parts).in_time_order().between(span)

    def changes_at(self, track: int, time: int) -> list[int]:
        """Lists commits that changed the rows at one time, and that those rows may not show."""
        commits = []
        sql = f"SELECT commit_id, cause, former_times {_OVERLAPPING}"
        for commit, cause, data in self._database.rows(sql, track, time, time + 1):
            if cause == "repair":  # It is a change, so what it gave up cannot have been the last.
                commits.append(commit)
            elif "commits" in (runs := unpack(data)[0]):
                holds_time = (runs["starts"] <= time) & (time < runs["stops"])
                commits += runs["commits"][holds_time].tolist()
        return commits
