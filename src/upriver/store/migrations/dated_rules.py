"""Indexes rules by time, and turns each track's whole plans into intervals that tracks share."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import apsw

from upriver.model.spans import ALWAYS, END, Span
from upriver.store.intervals import scale_of
from upriver.store.rule_index import index_entry

# No plan has this basis, so each is compared with the rules when its track is next derived.
_UNKNOWN_BASIS = "basis of format 1"


def index_rules(connection: apsw.Connection) -> None:
    connection.execute("""
        ALTER TABLE rules RENAME TO old_rules;
        DROP INDEX rules_by_commit;
        CREATE TABLE rules (
            id INTEGER NOT NULL, revision INTEGER NOT NULL, commit_id INTEGER NOT NULL,
            author TEXT NOT NULL, body TEXT, note TEXT, origin TEXT,
            kind TEXT, device TEXT, family INTEGER, reads_device INTEGER,
            scale INTEGER, start INTEGER, stop INTEGER,
            PRIMARY KEY (id, revision)
        ) STRICT;
        CREATE INDEX rules_by_commit ON rules (commit_id);
        CREATE INDEX rules_by_time ON rules (kind, device, scale, start);
        CREATE INDEX rules_by_family ON rules (kind, device, family, start);
        CREATE INDEX rules_reading_devices ON rules (kind, device, family) WHERE reads_device
    """)
    for row in connection.execute("SELECT * FROM old_rules ORDER BY rowid").fetchall():
        entry = index_entry(json.loads(str(body))) if (body := row[4]) else (None,) * 7
        connection.execute(f"INSERT INTO rules VALUES ({', '.join('?' * 14)})", (*row, *entry))
    connection.execute("DROP TABLE old_rules")


def plans_to_intervals(connection: apsw.Connection) -> None:
    connection.execute("""
        ALTER TABLE plans RENAME TO old_plans;
        CREATE TABLE plans (
            id INTEGER PRIMARY KEY, device TEXT NOT NULL, step TEXT NOT NULL,
            scale INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
            tracks TEXT NOT NULL, from_commit INTEGER NOT NULL, to_commit INTEGER NOT NULL
        ) STRICT;
        CREATE INDEX plans_by_time ON plans (device, scale, start);
        CREATE INDEX plans_by_step ON plans (device, step, scale, start)
    """)
    tracks = [*connection.execute("SELECT device, id FROM tracks ORDER BY device, id")]
    for device, own in groupby(tracks, itemgetter(0)):
        shared = defaultdict(list)
        for _, track in own:
            for interval in _intervals(connection, track):
                shared[interval].append(str(track))
        connection.executemany(
            "INSERT INTO plans VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (device, step, scale_of(span), *span, f" {' '.join(sharing)} ", *commits)
                for (step, span, *commits), sharing in shared.items()
            ],
        )
    connection.execute("DROP TABLE old_plans")


def _intervals(connection: apsw.Connection, track: int) -> Iterator[tuple[str, Span, int, int]]:
    """Yields every range that a track's cover has had, and its present steps, with commits."""
    plans = "FROM old_plans WHERE track = ? ORDER BY commit_id"
    since: dict[tuple[int, int], int] = {}
    for commit, text in connection.execute(f"SELECT commit_id, cover {plans}", (track,)):
        cover = {*map(tuple, json.loads(text))}
        for ended in sorted(since.keys() - cover):
            yield "", Span(*ended), since.pop(ended), commit
        since |= dict.fromkeys(sorted(cover - since.keys()), commit)
    if not since:
        return
    yield from (("", Span(*span), commit, END) for span, commit in since.items())
    [(commit, text)] = connection.execute(f"SELECT commit_id, steps {plans} DESC LIMIT 1", (track,))
    for step, spans in (json.loads(text) | {_UNKNOWN_BASIS: [ALWAYS]}).items():
        yield from ((step, Span(*span), commit, END) for span in spans)
