"""Which commits can still be read, once superseded values have been dropped."""

import json
from typing import NamedTuple

import numpy as np

from upriver.model.errors import LostHistoryError
from upriver.model.rows import Column, Rows
from upriver.store.database import StoreDatabase

_NAMED = 8


class Horizon(NamedTuple):
    """The first commit of the history that is whole, and the earlier ones that are kept."""

    first: int = 0
    kept: tuple[int, ...] = ()  # in rising order

    def has(self, commit: int) -> bool:
        """Tells whether a commit can be read. Commit 0 is empty, so it always can."""
        return commit >= self.first or not commit or commit in self.kept

    def drops(self, rows: Rows) -> Column:
        """Tells which rows no readable commit sees."""
        readable = np.array([*self.kept, self.first])
        before_added, before_withdrawn = readable.searchsorted([rows.from_commit, rows.to_commit])
        dropped: Column = (rows.to_commit <= self.first) & (before_added == before_withdrawn)
        return dropped


class Prunings:
    """The table of prunings. The latest says all that is readable."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def horizon(self) -> Horizon:
        sql = "SELECT first_commit, kept FROM prunings ORDER BY commit_id DESC LIMIT 1"
        for first, kept in self._database.rows(sql):
            return Horizon(first, tuple(json.loads(kept)))
        return Horizon()

    def add(self, commit: int, horizon: Horizon) -> None:
        row = commit, horizon.first, json.dumps(horizon.kept)
        self._database.insert("prunings", "commit_id, first_commit, kept", row)

    def require(self, commit: int) -> None:
        """Raises if a commit's values have been pruned."""
        if (horizon := self.horizon()).has(commit):
            return
        named = ", ".join(map(str, horizon.kept[-_NAMED:]))
        kept = f", and as of the cited {named}" if named else ""
        raise LostHistoryError(
            f"the values as of commit {commit} were pruned; they can be read as of commit "
            f"{horizon.first} and later{kept}",
            code="pruned",
        )
