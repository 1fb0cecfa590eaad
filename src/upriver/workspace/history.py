"""The past: the log, differences, traces, raw bytes, and undoing a commit."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from upriver.model import times
from upriver.model.descriptions import DecodeRule
from upriver.model.errors import InputError, NotFoundError
from upriver.model.readings import JSON_MARK, VALUES, Track
from upriver.model.spans import Span
from upriver.pipeline import comparing, levels, tracing
from upriver.pipeline.channels import Channel, find_channels
from upriver.pipeline.comparing import Effect
from upriver.pipeline.events import work
from upriver.pipeline.feed import Feed
from upriver.pipeline.rulebook import Rulebook
from upriver.pipeline.tracing import Trace
from upriver.store.history import Commit, StoredRule
from upriver.workspace.base import Allowance, Change, CommitLike, Verbs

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
            changes = [(track, room.hold(rows)) for track, rows in found]
        nothing = comparing.differences(*[VALUES.to_frame()] * 2)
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

    def trace(
        self,
        device: str | int,
        channel: str | None = None,
        time: times.TimeLike | None = None,
        *,
        as_of: CommitLike | None = None,
        limit: int | None = None,
    ) -> list[Trace]:
        """The story of the value at one time: one for each source that has a value there.

        Given only a record's id or number, one for each value that came from that record.
        """
        if channel is None and time is None:
            with self._store.reading():
                commit = self._commit_number(as_of)
                return [*islice(tracing.trace_record(self._store, device, commit), limit)]
        if channel is None or time is None:
            raise InputError("give a device, a channel and a time, or only a record's id")
        return self._trace_at(self.device_name(str(device)), channel, time, as_of)[:limit]

    def _trace_at(
        self, device: str, channel: str, time: times.TimeLike, as_of: CommitLike | None
    ) -> list[Trace]:
        store = self._store
        with store.reading():
            zone = Rulebook(store).zone_of(device)
            number, moment = self._commit_number(as_of, zone), times.parse_time(time, zone)
            channels = find_channels(store, Rulebook(store, number), device, [channel], number)
            traces = [
                found
                for series in channels
                for source in series.tracks
                if (
                    found := tracing.trace(
                        store, Track(device, series.name, source), moment, number
                    )
                )
            ]
            if not traces:
                closest = self._closest(channels, moment, number)
                hint = (
                    "" if closest is None else f"; the nearest is at {times.format_time(closest)}"
                )
                raise NotFoundError(f"{channel} has no value at {times.format_time(moment)}{hint}")
            return traces

    def raw(self, record: int | str) -> bytes:
        """A record's bytes, by its id or its number."""
        return b"".join(self.raw_blocks(record))

    def raw_blocks(self, record: int | str) -> Generator[bytes, None, None]:
        """The same, a few megabytes at a time."""
        with self._store.reading():
            yield from self._store.journal.read(self._store.journal.record(record).number)

    def undo(self, commit: int, *, dry_run: bool = False) -> Change:
        """A new commit that puts that one's rules back, and leaves its records out. Raw stays."""
        change, store = Change(dry_run=dry_run), self._store
        with self._changing("undo", change) as (undoing, before):
            undone = store.history.commit(commit)
            records = [
                r
                for r in store.journal.records_in(commit)
                if store.journal.stream(r.stream).holds_readings
            ]
            # Later parts of a file still need the settings that came with its first.
            still_read = {
                r.id for r in records if store.journal.stream(r.stream).last_record > r.number
            }
            for revision in store.history.rules_between(commit - 1, commit):
                named = (revision.body or {}).get("record", ())
                # Codes from --missing are the device's, and later files may rely on them.
                shared = bool(records) and (revision.body or {}).get("kind") == "channel"
                if not shared and not still_read & (
                    {named} if isinstance(named, str) else set(named)
                ):
                    self._put_back(undoing, revision, change)
            excluded = {
                r for e in before.of_kind(DecodeRule) if e.rule.exclude for r in e.rule.records
            }
            if ids := [record.id for record in records if record.id not in excluded]:
                body = {
                    "kind": "decode",
                    "record": ids,
                    "exclude": True,
                    "reason": f"undo of commit {commit}",
                }
                change.added.append(
                    store.history.write_rule(undoing, body, origin={"undo": commit})
                )
            withdrew = work.undo(store, undone, undoing.id)
            if not (change.added or change.revised or change.revoked or withdrew):
                raise InputError(f"commit {commit} ({undone.action}) leaves nothing to undo")
            self._apply_rules(undoing, before, change)
            undoing.summary = f"undid commit {commit} ({undone.action}: {undone.summary})"
        return change

    def _put_back(self, undoing: Commit, revision: StoredRule, change: Change) -> None:
        history = self._store.history
        revisions = history.revisions(revision.id)
        earlier = [rule for rule in revisions if rule.commit < revision.commit]
        body, origin = (earlier[-1].body, earlier[-1].origin) if earlier else (None, None)
        if revisions[-1].body == body or revisions[-1].commit == undoing.id:
            return
        if revisions[-1].body != [r for r in revisions if r.commit == revision.commit][-1].body:
            later = revisions[-1].commit
            raise InputError(f"rule {revision.id} has changed since; undo commit {later} first")
        note = f"undo of commit {revision.commit}"
        history.write_rule(undoing, body, rule=revision.id, note=note, origin=origin)
        (change.revoked if body is None else change.revised).append(revision.id)

    def _between(self, before: CommitLike, after: CommitLike | None) -> tuple[int, int]:
        new = self._store.history.head() if after is None else self._commit_number(after)
        return self._commit_number(before) or 0, new or 0

    def _changed_rows(self, old: int, new: int) -> Iterator[tuple[Track, pl.DataFrame]]:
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

    def _closest(self, channels: list[Channel], time: int, as_of: int | None) -> int | None:
        for width in (times.HOUR, 30 * times.DAY, 2**64):
            span = Span(time, time).widen(width, width)
            candidates = [
                int(rows.time[abs(rows.time - time).argmin()])
                for channel in channels
                for track in channel.tracks.values()
                for rows in levels.scan(self._store, track, "corrected", span, as_of)
            ]
            if candidates:
                return min(candidates, key=lambda candidate: abs(candidate - time))
        return None


def _described(rule: StoredRule) -> Json:
    about = {"id": rule.id, "revision": rule.revision, "author": rule.author, "rule": rule.body}
    return about | {"revoked": rule.body is None, "note": rule.note, "origin": rule.origin}
