"""Commits, runs and rule revisions. All three are only ever appended to."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from upriver.model.errors import NotFoundError
from upriver.model.spans import Span, union
from upriver.store.database import Database

Json = dict[str, Any]


@dataclass
class Commit:
    id: int
    time: int
    action: str
    summary: str
    author: str
    run: str | None = None
    changes: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))


class StoredRule(NamedTuple):
    id: int
    revision: int
    commit: int
    author: str
    body: Json | None
    note: str | None
    origin: Json | None


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def head(self) -> int:
        return self._database.one("SELECT max(id) FROM commits") or 0

    def draft(self, action: str, author: str) -> Commit:
        # Commit times never go back, even when the clock does, so a time names one commit.
        latest = self._database.one("SELECT max(time) FROM commits") or 0
        return Commit(self.head() + 1, max(time.time_ns(), latest + 1), action, "", author)

    def append(self, commit: Commit) -> None:
        changes = [[track, *s] for track, spans in commit.changes.items() for s in union(spans)]
        row = (commit.id, commit.time, commit.action, commit.summary, commit.author, commit.run)
        self._database.insert("commits", (*row, json.dumps(changes)))

    def commit(self, number: int) -> Commit:
        if not 0 < number <= self.head():
            raise NotFoundError(f"there is no commit {number}; the latest is {self.head()}")
        return self.commits(number - 1, number)[0]

    def commits(self, after: int, through: int) -> list[Commit]:
        commits = []
        sql = "SELECT * FROM commits WHERE id > ? AND id <= ? ORDER BY id"
        for *row, changes in self._database.rows(sql, after, through):
            commits.append(commit := Commit(*row))
            for track, start, stop in json.loads(changes):
                commit.changes[track].append(Span(start, stop))
        return commits

    def commit_at(self, time: int) -> int:
        sql = "SELECT id FROM commits WHERE time <= ? ORDER BY time DESC LIMIT 1"
        return self._database.one(sql, time) or 0

    def add_run(self, run: str, lineage: Json) -> None:
        self._database.insert("runs", (run, json.dumps(lineage)))

    def lineage(self, run: str) -> Json:
        return dict(json.loads(self._database.one("SELECT lineage FROM runs WHERE id = ?", run)))

    def write_rule(
        self,
        commit: Commit,
        body: Json | None,
        *,
        rule: int | None = None,
        note: str | None = None,
        origin: Json | None = None,
    ) -> int:
        """Adds a rule, or with an id its next revision. No body revokes it."""
        if rule is None:
            rule = (self._database.one("SELECT max(id) FROM rules") or 0) + 1
        revision = self._database.one("SELECT count(*) FROM rules WHERE id = ?", rule) + 1
        row = (rule, revision, commit.id, commit.author, _dump(body), note, _dump(origin))
        self._database.insert("rules", row)
        return rule

    def rules(self, as_of: int | None = None) -> list[StoredRule]:
        """Each rule's latest revision, revocations included, in the order they were added."""
        return self._rules(
            """(id, revision) IN (SELECT id, max(revision) FROM rules
                                  WHERE ?1 IS NULL OR commit_id <= ?1 GROUP BY id)""",
            as_of,
        )

    def revisions(self, rule: int) -> list[StoredRule]:
        if not (0 < rule < 2**63 and (revisions := self._rules("id = ?", rule))):
            raise NotFoundError(f"there is no rule {rule}; `upriver rules list` shows them")
        return revisions

    def rules_between(self, after: int, through: int) -> list[StoredRule]:
        return self._rules("commit_id > ? AND commit_id <= ?", after, through)

    def _rules(self, condition: str, *bindings: object) -> list[StoredRule]:
        sql = f"SELECT * FROM rules WHERE {condition} ORDER BY id, revision"
        return [
            StoredRule(rule, revision, commit, author, _load(body), note, _load(origin))
            for rule, revision, commit, author, body, note, origin in self._database.rows(
                sql, *bindings
            )
        ]


def _dump(value: Json | None) -> str | None:
    return None if value is None else json.dumps(value)


def _load(text: str | None) -> Json | None:
    return None if text is None else dict(json.loads(text))
