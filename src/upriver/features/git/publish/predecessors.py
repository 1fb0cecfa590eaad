"""Keeps a workspace that was rebuilt or restored from undoing the corrections of another."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from upriver.clients.git import GitCommit
from upriver.engine.snapshot import Snapshot
from upriver.features.git.publish.cells import plain
from upriver.features.git.publish.difference import CellChange, CellKey, SheetDifference, difference
from upriver.features.git.publish.raw import RawSide
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.model.spans import Span
from upriver.model.times import DAY, SECOND, format_time
from upriver.model.wording import plural

SOURCE_TRAILER = "Upriver-Commit: "
RAW_TRAILER = "Upriver-Raw: "  # the raw repository's commit that the values were made from

_TOLERANCE = 1e-12  # in which two machines' arithmetic may differ


def source_trailer(snapshot: Snapshot, commit: int) -> str:
    """Returns the line that names a workspace commit. Its time tells it from another's."""
    return f"{SOURCE_TRAILER}{commit} {format_time(snapshot.commit(commit).time)}"


def is_own(snapshot: Snapshot, commit: GitCommit) -> bool:
    """Tells whether a Git commit was made from one of this workspace's."""
    found = re.search(rf"^{SOURCE_TRAILER}([1-9]\d*) \S+", commit.message, re.M)
    if not found or int(found[1]) > snapshot.number:
        return False
    return found[0] == source_trailer(snapshot, int(found[1]))


@dataclass
class Edits:
    """What people have changed since a version was published."""

    cells: set[CellKey] = field(default_factory=set)
    rows: set[int] = field(default_factory=set)

    def add(self, changes: SheetDifference) -> None:
        self.cells.update(changes.cells)
        self.rows |= changes.added | changes.deleted


@dataclass
class Predecessor:
    """The workspace that made a commit, or the later state of this one that did."""

    commit: GitCommit
    edits: Edits
    values: DeviceValues  # of this workspace
    raw: RawSide

    def loss(self, published: DataSheet, ours: DataSheet) -> str | None:
        """Says what would be lost if `ours` replaced `published`, if anything. New data is fine."""
        ours = DataSheet(ours.times, {name: plain(cells) for name, cells in ours.columns.items()})
        found = difference(published, ours, exact=True)
        if lost := sorted(found.dropped):
            return f"lacks its column {lost[0]!r}"
        for name in (name for name in ours.columns if name not in published.columns):
            if len(ours) and self._readings([name], ours.span, published)[0]:
                return f"has a column {name!r} that the other left out"
        changed = {
            place: change
            for place, change in found.cells.items()
            if place[1] in published.columns and place not in self.edits.cells
            if not _are_close(change)
        }
        conflicting = {p for p, change in changed.items() if set(change.before) < set(change.after)}
        times = found.deleted | {time for time, _ in changed.keys() - conflicting}
        # A row or a rival that the other had and did not publish was deleted, undone or settled.
        if extra := found.added | {time for time, _ in conflicting}:
            had, lacked = self._readings(ours.columns, Span(min(extra), max(extra) + 1), published)
            times |= (found.added & had) | (extra - found.added - lacked)
        if times := times - self.edits.rows:
            return f"differs in {plural(len(times), 'row')} from {format_time(min(times))} on"
        return None

    def _readings(
        self, names: Iterable[str], span: Span, published: DataSheet
    ) -> tuple[set[int], set[int]]:
        """Returns the times of the readings that the other workspace had, and that it lacked."""
        had, lacked = set[int](), set[int]()
        end = published.span.stop if len(published) else span.start
        future = self.commit.seconds * SECOND + 2 * DAY  # Later rows were held back.
        for name in names:
            rows = self.values.snapshot.deliveries(self.values.track_id(name), span)
            known = np.zeros(len(rows), np.bool_)
            for stream, (lines, is_whole) in self._raw_lines.items():
                # A last line without its ending was held back too.
                in_lines = (rows.position <= lines) | (is_whole & (rows.time < end))
                known |= (rows.stream == stream) & in_lines & (rows.time < future)
            had.update(rows.time[known].tolist())
            lacked.update(rows.time[~known].tolist())
        return had, lacked

    @cached_property
    def _raw_lines(self) -> dict[int, tuple[int, bool]]:
        """How many lines of each stream the other had, and whether that was all of it."""
        named = re.search(rf"^{RAW_TRAILER}([0-9a-f]+)", self.commit.message, re.M)
        snapshot = self.values.snapshot
        return {
            stream: (data.count(b"\n"), len(data) >= snapshot.stream(stream).size)
            for stream, data in self.raw.contents(named and named[1], self.commit.seconds)
        }


def _are_close(change: CellChange) -> bool:
    return len(change.before) == len(change.after) and all(
        math.isclose(a, b, rel_tol=_TOLERANCE)
        if isinstance(a, float) and isinstance(b, float)
        else a == b
        for a, b in zip(change.before, change.after, strict=True)
    )
