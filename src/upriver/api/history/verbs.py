"""The log, and the differences between commits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from upriver.api.base import Allowance, CommitLike, Verbs
from upriver.engine import comparing
from upriver.engine.comparing import Effect
from upriver.engine.feed import Feed
from upriver.engine.rulebook import Rulebook
from upriver.model import times
from upriver.model.commits import Commit, StoredRule
from upriver.model.readings import JSON_MARK, Track
from upriver.model.rows import NO_ROWS

Json = dict[str, Any]


@dataclass
class Difference:
    before: int
    after: int
    rules: list[Json]  # every revision made between the two
    records: list[Json]
    effects: list[Effect]


class HistoryVerbs(Verbs):
    def log(self, limit: int | None = None, *, before: int | None = None) -> list[Json]:
        """Commits, newest first, each with its records, its rules and its run's lineage."""
        with self._store.reading():
            return [*map(self._entry, self._store.history.notable(limit, before))]

    def commit(self, number: int) -> Json:
        """One entry of the log, or a live tick, which the log leaves out."""
        with self._store.reading():
            return self._entry(self._store.history.commit(number))

    def lineage(self, run: str) -> Json:
        """What a run did, by its UUID."""
        with self._store.reading():
            return self._store.history.lineage(run.strip().lower())

    def _entry(self, commit: Commit) -> Json:
        history = self._store.history
        return {
            "commit": commit.id,
            "time": times.format_time(commit.time),
            "action": commit.action,
            "summary": commit.summary,
            "author": commit.author,
            "records": self._records_in([commit]),
            "rules": [*map(_described, history.rules_between(commit.id - 1, commit.id))],
            "run": commit.run and history.lineage(commit.run),
        }

    def diff(self, before: CommitLike, after: CommitLike | None = None) -> Difference:
        """What changed between two commits, or since one. Commit 0 is the empty workspace."""
        with self._store.reading():
            old, new = self._between(before, after)
            rules = self._store.history.rules_between(min(old, new), max(old, new))
            commits = self._store.history.notable_between(min(old, new), max(old, new), -1)
            effects = comparing.effects(self._changed_rows(old, new))
            return Difference(
                old, new, [*map(_described, rules)], self._records_in(commits), effects
            )

    def diff_rows(self, before: CommitLike, after: CommitLike | None = None) -> pl.DataFrame:
        """Every row that differs, with its value, flag, reason and code before and after."""
        room = Allowance(self.most_rows, "compare nearer commits, or use `upriver diff --rows`")
        with self._store.reading():
            found = self._changed_rows(*self._between(before, after))
            changes = [(track, room.hold(rows.to_frame())) for track, rows in found]
        nothing = comparing.differences(NO_ROWS, NO_ROWS).to_frame()
        frames = [
            rows.select(
                pl.col("time").cast(pl.Datetime("ns", "UTC")),
                *(pl.lit(name).alias(key) for key, name in track._asdict().items()),
                *(f"{name}{side}" for name in comparing.COMPARED for side in ("_before", "")),
            )
            for track, rows in changes or [(Track("", ""), nothing)]
        ]
        return (
            pl.concat(frames)
            .cast({pl.Categorical: pl.String})
            .with_columns(pl.col("text", "text_before").str.strip_prefix(JSON_MARK))
            .sort("time", maintain_order=True)
        )

    def _between(self, before: CommitLike, after: CommitLike | None) -> tuple[int, int]:
        new = self._store.history.head() if after is None else self._commit_number(after)
        return self._commit_number(before) or 0, new or 0

    def _changed_rows(self, old: int, new: int) -> Iterator[tuple[Track, comparing.Differences]]:
        store = self._store
        changes = Feed(store).changed_spans(min(old, new), max(old, new), lambda _: True)
        return comparing.changed_rows(store, changes, old, new, Rulebook(store, new))

    def _records_in(self, commits: list[Commit]) -> list[Json]:
        journal = self._store.journal
        return [
            {
                "record": record.id,
                "number": record.number,
                "bytes": record.size,
                "name": (stream := journal.stream(record.stream)).name,
                "device": stream.device,
                "collector": stream.collector,
                "url": record.url,
                "sha256": record.sha256.hex(),
            }
            for commit in commits
            for record in journal.records_in(commit.id)
        ]


def _described(rule: StoredRule) -> Json:
    about = {"id": rule.id, "revision": rule.revision, "author": rule.author, "rule": rule.body}
    return about | {"revoked": rule.body is None, "note": rule.note, "origin": rule.origin}
