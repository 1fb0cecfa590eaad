"""The newest rows: in memory by track, and in SQLite as one blob for each commit.

A commit of a few rows to many tracks then writes a page or two, rather than a catalog entry each.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upriver.model import notes
from upriver.model.readings import LEVELS, Level
from upriver.model.rows import COLUMNS, NO_ROWS, Column, Rows
from upriver.model.spans import END
from upriver.store.database import Database
from upriver.store.packing import pack, unpack

Key = tuple[Level, int]

_MOST_PARTS = 16  # A part of one row takes as much memory as dozens of rows do.
_NUMERIC = [name for name in COLUMNS if name not in ("text", "from_commit", "to_commit")]


class Cut(NamedTuple):
    """Withdraws the rows in a range: all, or those that one stream gave from a position on."""

    commit: int
    start: int
    stop: int
    stream: int | None
    position: int

    def apply(self, rows: Rows) -> Rows:
        """To rows in time order that were there before it."""
        first, last = rows.time.searchsorted((self.start, self.stop))
        hit = rows.to_commit[first:last] == END
        if self.stream is not None:
            hit &= rows.stream[first:last] == self.stream
            hit &= rows.position[first:last] >= self.position
        if not hit.any():
            return rows
        to_commit = rows.to_commit.copy()
        to_commit[first:last][hit] = self.commit
        return rows.replace(to_commit=to_commit)


class Tail:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        self.rows = 0
        self.commits: list[int] = []
        self._parts: dict[Key, list[Rows]] = defaultdict(list)
        self._new_cuts: list[tuple[Key, Cut]] = []
        self._touched: set[Key] = set()

    def catch_up(self) -> None:
        """At the start of a transaction, reads what other connections have added."""
        if (
            self.commits
            and self._database.one("SELECT min(commit_id) FROM tail") != self.commits[0]
        ):
            self.forget()
        sql = "SELECT commit_id, data FROM tail WHERE commit_id > ? ORDER BY commit_id"
        loaded: list[tuple[Rows, Column]] = []
        cuts: list[tuple[Key, Cut]] = []
        for commit, data in self._database.rows(sql, self.commits[-1] if self.commits else 0):
            columns, (texts, words, its_cuts) = unpack(data)
            keys = columns.pop("key")
            numbers = np.array([notes.number_of(notes.Words(*w)) for w in words], np.int32)
            columns["note"] = numbers[columns["note"]]
            text = np.array(texts, object) if texts else None
            loaded.append((Rows.of(**columns, text=text, from_commit=commit), keys))
            cuts += [(_key(key), Cut(commit, *cut)) for key, *cut in its_cuts]
            self.commits.append(commit)
        if loaded:
            rows = Rows.concat([part for part, _ in loaded])
            for key, part in rows.split(np.concatenate([keys for _, keys in loaded])):
                self._append(_key(key), part)
            self.rows += len(rows)
            self._replay(cuts)

    def add(self, key: Key, rows: Rows) -> None:
        self._append(key, rows)
        self._touched.add(key)
        self.rows += len(rows)

    def cut(self, key: Key, cut: Cut) -> None:
        if (after := cut.apply(before := self.history(key))) is not before:
            self._parts[key] = [after]
            self._new_cuts.append((key, cut))

    def history(self, key: Key) -> Rows:
        """In time order, withdrawn rows included."""
        if not (parts := self._parts.get(key)):
            return NO_ROWS
        if len(parts) > 1:
            parts[:] = [Rows.concat(parts).in_time_order()]
        return parts[0]

    def save(self, commit: int) -> None:
        """Stores what a commit did."""
        added = {}
        for key in self._touched:
            rows = self.history(key)
            added[_number(key)] = rows[(rows.from_commit == commit) & (rows.to_commit == END)]
        cuts = [[_number(key), *cut[1:]] for key, cut in self._new_cuts]
        self._touched, self._new_cuts = set(), []
        if added or cuts:
            rows = Rows.concat([*added.values()])
            used, note = np.unique(rows.note, return_inverse=True)
            columns = {name: rows.columns[name] for name in _NUMERIC}
            columns["note"] = note.astype(np.int32)
            columns["key"] = np.repeat(np.array([*added], np.int64), [*map(len, added.values())])
            texts = rows.text.tolist() if rows.has_text else None
            data = pack(columns, [texts, [*map(notes.words_of, used)], cuts])
            self._database.insert("tail", (commit, data))
            self.commits.append(commit)

    def take(self) -> Iterator[tuple[Key, Rows]]:
        """Empties the tail, for its rows to go into chunks."""
        self._database.run("DELETE FROM tail")
        for key in sorted(self._parts):
            rows = self.history(key)
            yield key, rows[rows.from_commit != rows.to_commit]
        self.forget()

    def _append(self, key: Key, rows: Rows) -> None:
        self._parts[key].append(rows.in_time_order())
        if len(self._parts[key]) > _MOST_PARTS:
            self.history(key)

    def _replay(self, cuts: list[tuple[Key, Cut]]) -> None:
        for key, cut in cuts:
            rows = self.history(key)
            ended = cut.apply(rows).to_commit
            # The rows of that commit and later ones were not there to be cut.
            earlier = rows.from_commit < cut.commit
            self._parts[key] = [rows.replace(to_commit=np.where(earlier, ended, rows.to_commit))]


def _number(key: Key) -> int:
    return key[1] * len(LEVELS) + LEVELS.index(key[0])


def _key(number: int) -> Key:
    return LEVELS[number % len(LEVELS)], number // len(LEVELS)
