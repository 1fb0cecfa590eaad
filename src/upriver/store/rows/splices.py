"""Reads a track whose ranges are each seen as of another commit, in one pass over its history."""

from bisect import bisect, bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter

import numpy as np

from upriver.model.extents import Extent
from upriver.model.readings import Level
from upriver.model.rows import Column, Rows
from upriver.model.spans import END, Span, common, union
from upriver.store.removal.losses import Losses
from upriver.store.rows.slices import ChunkSlice
from upriver.store.store import Store

Part = tuple[Span, int | None]  # a range, and the commit that it is seen as of

_PRESENT = END - 1


class Splice:
    """Some ranges of one track, in order and apart, each with its own commit."""

    def __init__(self, store: Store, track: int, parts: Iterable[Part]) -> None:
        self._store, self._track = store, track
        self._parts = [(span, _PRESENT if as_of is None else as_of) for span, as_of in parts]
        self._spans = [span for span, _ in self._parts]
        self._commits = [commit for _, commit in self._parts]

    @cached_property
    def spans(self) -> list[Span]:
        """Its ranges, joined where they meet."""
        return union(self._spans)

    def only(self, spans: list[Span]) -> "Splice":
        """Returns what lies inside some sorted ranges."""
        parts = ((part, n) for span, n in self._parts for part in common([span], spans))
        return Splice(self._store, self._track, parts)

    def cover(self) -> list[Span]:
        """Returns where values are stored."""
        if not self._parts:
            return []
        found = self._store.plans.covers(self._track, self._hull, *self._first_and_last)
        return union(part for cover in found for part, _ in self._seeing(*cover))

    def read(self, level: Level) -> Rows:
        """Returns what `Chunks.read` gives for each range."""
        if not self._parts:
            return Rows.concat([])
        store, losses = self._store, Losses(self._store.database)
        for loss in losses.after(min(self._commits), self._track, self._hull):
            for span, commit in self._seeing(loss.span, loss.since, loss.commit):
                losses.require_history(level, self._track, span, commit)
        found = [store.slices.history(each, self._hull) for each in self._slices(level)]
        found.append(store.chunks.tail.between(level, self._track, self._hull))
        return Rows.merged([*map(self._visible, found)])

    def extents(self, level: Level) -> list[Extent]:
        """Tells where rows lie. An extent may reach beyond the ranges."""
        found = [Extent(each.start, each.stop, each.rows, False) for each in self._slices(level)]
        if len(recent := self._recent(level)):
            found.append(Extent(*recent.span, len(recent), False))
        return found

    def notes(self, level: Level) -> Iterator[tuple[Span, Sequence[int]]]:
        """Yields where rows lie, with all the notes that they may have."""
        if len(recent := self._recent(level)):
            yield recent.span, recent.notes_used()
        slices = self._slices(level)
        yield from zip(
            (each.span for each in slices), self._store.slices.notes(slices), strict=True
        )

    @property
    def _hull(self) -> Span:
        return Span(self._spans[0].start, self._spans[-1].stop)

    @property
    def _first_and_last(self) -> tuple[int, int]:
        return min(self._commits), max(self._commits)

    def _slices(self, level: Level) -> list[ChunkSlice]:
        if not self._parts:
            return []
        found = self._store.slices.ever_visible(
            level, self._track, self._hull, *self._first_and_last
        )
        return [it for it in found if any(self._seeing(it.span, it.from_commit, it.to_commit))]

    def _recent(self, level: Level) -> Rows:
        if not self._parts:
            return Rows.concat([])
        return self._visible(self._store.chunks.tail.between(level, self._track, self._hull))

    def _seeing(self, span: Span, from_commit: int, to_commit: int) -> Iterator[tuple[Span, int]]:
        """Yields the parts of a range that are seen as of a commit between two others."""
        first = bisect(self._spans, span.start, key=itemgetter(1))
        for n in range(first, bisect_left(self._spans, span.stop, key=itemgetter(0))):
            if from_commit <= self._commits[n] < to_commit:
                yield self._spans[n].clip(span), self._commits[n]

    def _visible(self, rows: Rows) -> Rows:
        if not len(rows):
            return rows
        edges, commits = self._columns
        as_of = commits.repeat(np.diff(rows.time.searchsorted(edges), prepend=0, append=len(rows)))
        is_seen = (rows.from_commit <= as_of) & (as_of < rows.to_commit)
        return rows if is_seen.all() else rows[is_seen]

    @cached_property
    def _columns(self) -> tuple[Column, Column]:
        """The ends of the ranges, and the commit before each end. Outside them it is -1."""
        commits = np.full(2 * len(self._parts) + 1, -1)
        commits[1::2] = self._commits
        return np.array([end for span in self._spans for end in span], np.int64), commits
