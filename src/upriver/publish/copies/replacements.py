"""Finds the ranges to replace, so that a copy of one commit's values matches a later commit.

Each row names the run that made it, so a copy depends on the commit alone, and not on when it
was brought up to date. Every read is as of a commit and has a short transaction of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.engine.feed import Feed, Selects
from upriver.model.approvals import APPROVED, PROVISIONAL
from upriver.model.readings import JSON_MARK, Track
from upriver.model.rows import NO_ROWS, Column, Rows, differing_span
from upriver.model.spans import Span, union, without
from upriver.publish.copies.differences import ordinals, updates
from upriver.publish.copies.walk import Position, by_device, walk

BATCH_ROWS = 2**17
_RANGE_ROWS = 64  # what a range counts for besides its rows
_COMPARED = ("time", "value", "text", "flag", "note", "record", "from_commit")


class Replacement(NamedTuple):
    """A range of a track, with all the rows that it holds now and those that it held before."""

    track: Track
    span: Span
    rows: Rows  # `from_commit` is the commit that made each
    former: Rows
    approved: list[Span]
    newly_decided: list[Span]  # where it has been approved or reopened

    def updates(self, commit: int) -> Rows:
        former = self.former
        if self.newly_decided:  # No row is like these, so each of their times is sent again.
            is_decided = np.isin(former.time, former.only(self.newly_decided).time)
            former = former.replace(from_commit=np.where(is_decided, 0, former.from_commit))
        return updates(former, self.rows, _COMPARED, commit)

    def are_approved(self) -> Column:
        """Tells which of its rows are approved."""
        if not self.approved:
            return np.zeros(len(self.rows), np.bool_)
        edges = np.array(self.approved, np.int64).ravel()
        return np.asarray(edges.searchsorted(self.rows.time, "right") % 2, np.bool_)


@dataclass
class ReplacementBatch:
    """Replacements that fit in memory together. No time of a track is divided between two."""

    feed: Feed
    parts: list[Replacement]
    end: Position

    @property
    def written(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    @property
    def withdrawn(self) -> int:
        return sum(len(np.setdiff1d(p.former.time, p.rows.time)) for p in self.parts if p.former)

    def each(self, values: pl.Series) -> pl.Series:
        """Repeats each part's value once for each of its rows."""
        lengths = [len(part.rows) for part in self.parts]
        return values.gather(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths))

    def frame(self) -> pl.DataFrame:
        """Returns the rows with the columns that every destination shows.

        Destinations keep microseconds, so `nanosecond` holds the rest, and `ordinal` counts the
        rows that a track has at one time.
        """
        rows = Rows.concat([part.rows for part in self.parts])
        microseconds, nanosecond = np.divmod(rows.time, 1000)
        names = pl.DataFrame(
            [(*part.track[:2], part.track.source or None) for part in self.parts],
            dict.fromkeys(Track._fields, pl.String),
            orient="row",
        )
        ordinal = np.concatenate([ordinals(part.rows.time) for part in self.parts])
        are_approved = np.concatenate([part.are_approved() for part in self.parts])
        return rows.to_frame().select(
            pl.Series("time", microseconds).cast(pl.Datetime("us", "UTC")),
            pl.Series("nanosecond", nanosecond.astype(np.int32)),
            *map(self.each, names),
            pl.Series("ordinal", ordinal),
            "value",
            pl.col("text").str.strip_prefix(JSON_MARK),
            pl.col("text").str.starts_with(JSON_MARK).alias("is_json"),
            pl.col("flag").cast(pl.Int32),
            pl.col("reason", "code").cast(pl.String),
            self._runs(rows.from_commit),
            pl.col("qualifiers", "grade").cast(pl.String),
            pl.Series("approval", [PROVISIONAL, APPROVED]).gather(are_approved.astype(np.uint32)),
        )

    def _runs(self, commits: Column) -> pl.Series:
        numbers = pl.Series(np.ascontiguousarray(commits)).unique().sort().to_numpy()
        with self.feed.open_snapshot() as snapshot:
            runs = snapshot.runs_of(numbers.tolist())
        return pl.Series("lineage", runs, pl.String).gather(numbers.searchsorted(commits))


def batches(
    feed: Feed, selects: Selects, after: int, through: int, start: Position | None = None
) -> Iterator[ReplacementBatch]:
    """Yields the replacements between two commits, by device and then by time.

    From commit 0, the ranges cover all time on every track, so they replace any copy.
    """
    parts, size, end = list[Replacement](), 0, None
    for device, stop, ranges in walk(feed, selects, after, through, by_device, start):
        end = Position(device, stop)
        with feed.open_snapshot():
            found = [_replacement(feed, track, span, after, through) for track, span in ranges]
        for part in filter(None, found):
            parts.append(part)
            size += len(part.rows) + len(part.former) + _RANGE_ROWS
        if size >= BATCH_ROWS:
            yield ReplacementBatch(feed, parts, end)
            parts, size = [], 0
    if parts and end:
        yield ReplacementBatch(feed, parts, end)


def _replacement(
    feed: Feed, track: int, window: Span, after: int, through: int
) -> Replacement | None:
    """Returns the part of a window in which two commits differ, or None if they agree."""
    new = _attributed(feed, track, window, through)
    old = _attributed(feed, track, window, after) if after else NO_ROWS
    if unknown := feed.repaired_spans(track, window, after, through):
        # These stand for whatever the copy has there, and are like no real row.
        maybe = feed.all_versions(track, window, through).only(unknown)
        old = Rows.concat([old.only(without([window], unknown)), maybe]).in_time_order()
    span = differing_span(old, new, _COMPARED) if after else window
    now = feed.snapshot.at(through).approved_spans(track, window)
    before = feed.snapshot.at(after).approved_spans(track, window) if after else now
    decided = union([*without(now, before), *without(before, now)])
    if decided and len(restated := new.only(decided)):
        span = restated.span.hull(span or restated.span)
    if not span:
        return None
    name = feed.snapshot.track(track)
    return Replacement(name, span, new.between(span), old.between(span), now, decided)


def _attributed(feed: Feed, track: int, span: Span, as_of: int) -> Rows:
    """Reads values, each with the commit that made it.

    Where the last rule was revoked, a value is its reading again, but the revoking commit made it.
    """
    rows = feed.values(track, span, as_of)
    if not len(rows):
        return rows
    ended = feed.snapshot.at(as_of).uncorrected_since(track, span, int(rows.from_commit.min()))
    if not ended:
        return rows
    made = np.array(rows.from_commit)
    for commit, spans in ended:
        for freed in spans:
            inside = slice(*rows.time.searchsorted(freed))
            made[inside] = np.maximum(made[inside], commit)
    return rows.replace(from_commit=made)
