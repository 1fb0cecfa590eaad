"""Commits that something cites, such as an archive or an approval. `prune` keeps their values."""

from upriver.model.commits import Citation
from upriver.store.database import StoreDatabase
from upriver.store.removal.prunings import Prunings


class Citations:
    """The table of citations. Inside a transaction, a write is part of it; else it stands alone."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def add(self, kind: str, name: str, commit: int) -> None:
        """Records that something cites a commit, in place of whatever it cited before."""
        with self._database.joining_or_writing():
            Prunings(self._database).require(commit)
            row = Citation(kind, name, commit)
            self._database.insert("citations", "kind, name, commit_id", row, replace=True)

    def remove(self, kind: str, name: str) -> None:
        with self._database.joining_or_writing():
            self._database.run("DELETE FROM citations WHERE kind = ? AND name = ?", kind, name)

    def all(self) -> list[Citation]:
        sql = "SELECT kind, name, commit_id FROM citations ORDER BY commit_id, kind, name"
        with self._database.reading():
            return [*map(Citation._make, self._database.rows(sql))]
