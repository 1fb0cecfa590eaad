"""The methods that trace values, and list, compare and undo commits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.history.log import Difference
    from upriver.engine.change import Change
    from upriver.engine.tracing import Trace


class HistoryMethods(BaseWorkspace):
    def trace(
        self,
        device: str | int,
        channel: str | None = None,
        time: TimeLike | None = None,
        *,
        as_of: CommitLike | None = None,
        limit: int | None = None,
    ) -> list[Trace]:
        """Follows the value at one time back to its raw bytes, once for each source.

        Given only a record's id or number, it traces each value that came from that record.
        """
        from upriver.api.history.tracing import trace

        with self._engine.snapshot() as snapshot:
            return trace(snapshot, device, channel, time, as_of, limit)

    def log(self, limit: int | None = None, *, before: int | None = None) -> list[dict[str, Any]]:
        """Lists commits, newest first, each with its records, its rules and its run's lineage."""
        from upriver.api.history.log import log

        with self._engine.snapshot() as snapshot:
            return log(snapshot, limit, before)

    def commit(self, number: int) -> dict[str, Any]:
        """Returns one entry of the log, or a live tick, which the log leaves out."""
        from upriver.api.history.log import entry

        with self._engine.snapshot() as snapshot:
            return entry(snapshot, snapshot.commit(number))

    def commit_number(self, as_of: CommitLike | None = None, device: str | None = None) -> int:
        """Returns the commit that `as_of` means, or the latest. A time is in `device`'s zone."""
        with self._engine.snapshot() as snapshot:
            zone = None
            if device and as_of is not None:
                zone = snapshot.rules.zone_of(snapshot.device_name(device))
            return snapshot.at(as_of, zone).number

    def lineage(self, run: str) -> dict[str, Any]:
        """Returns what a run did, by its UUID."""
        with self._engine.snapshot() as snapshot:
            return snapshot.lineage(run.strip().lower())

    def diff(self, before: CommitLike, after: CommitLike | None = None) -> Difference:
        """Sums up what changed between two commits, or since one. Commit 0 is empty."""
        from upriver.api.history.log import diff

        with self._engine.snapshot() as snapshot:
            return diff(snapshot.at(before), snapshot.at(after))

    def diff_rows(self, before: CommitLike, after: CommitLike | None = None) -> pl.DataFrame:
        """Returns every row that differs, with its value, flag, reason and code at both."""
        from upriver.api.history.log import diff_rows

        with self._engine.snapshot() as snapshot:
            return diff_rows(snapshot.at(before), snapshot.at(after), self._engine.row_limit)

    def undo(self, commit: int, *, reason: str | None = None, dry_run: bool = False) -> Change:
        """Makes a commit that puts another's rules back and leaves its files out. Raw stays."""
        from upriver.api.history.undoing import undo

        return undo(self._engine, commit, reason, dry_run=dry_run)
