"""The rows of many tracks in one set of columns, so that a thousand cost little more than one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from upriver.model.rows import NO_ROWS, Column, Rows, is_constant

LONG_RUN = 1024  # From here on, copying slices beats indexing.


@dataclass(slots=True)
class Bundle:
    """The rows of several tracks, one track after another.

    The nth track's rows lie between the nth edge and the next, in time order.

    Tracks are distinct and rising, and each has a row.
    """

    rows: Rows
    tracks: Column
    edges: Column

    @classmethod
    def of_one(cls, track: int, rows: Rows) -> "Bundle":
        if not len(rows):
            return EMPTY
        return cls(rows.in_time_order(), np.array([track]), np.array([0, len(rows)]))

    @classmethod
    def of(cls, rows: Rows, tracks: Column) -> "Bundle":
        """Makes a bundle from rows and each one's track, a small index.

        Rows at one time keep their order.
        """
        counts = np.bincount(tracks)
        # NumPy sorts 16-bit numbers in linear time.
        order = (tracks.astype(np.uint16) if len(counts) <= 2**16 else tracks).argsort(
            kind="stable"
        )
        used = np.flatnonzero(counts)
        return cls(rows[order], used, _edges(counts[used]))._in_time_order()  # noqa: SLF001

    @classmethod
    def of_runs(cls, rows: Rows, tracks: Column, counts: Column) -> "Bundle":
        """Makes a bundle from runs of rows that lie end to end.

        A track may have several, in any order.
        """
        if not len(rows):
            return EMPTY
        order = tracks.argsort(kind="stable")
        rows, tracks = runs_of(rows, _edges(counts)[order], counts[order]), tracks[order]
        firsts = np.flatnonzero(np.append(True, tracks[1:] != tracks[:-1]))
        edges = np.append(_edges(counts[order])[firsts], len(rows))
        return cls(rows, tracks[firsts], edges)._in_time_order()  # noqa: SLF001

    @classmethod
    def merged(cls, parts: Sequence["Bundle"]) -> "Bundle":
        if len(parts) < 2:
            return parts[0] if parts else EMPTY
        return cls.of_runs(
            Rows.concat([part.rows for part in parts]),
            np.concatenate([part.tracks for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[tuple[int, Rows]]:
        for track, edges in zip(self.tracks.tolist(), pairwise(self.edges.tolist()), strict=True):
            yield track, self._between(*edges)

    @property
    def counts(self) -> Column:
        return self.edges[1:] - self.edges[:-1]

    @property
    def starts(self) -> Column:
        return self.rows.time[self.edges[:-1]]

    @property
    def stops(self) -> Column:
        return self.rows.time.take(self.edges[1:] - 1) + 1

    def of_track(self, track: int) -> Rows:
        index = self.tracks.searchsorted(track)
        if index == len(self.tracks) or self.tracks[index] != track:
            return NO_ROWS
        return self._between(self.edges[index], self.edges[index + 1])

    def each(self, reduction: np.ufunc, column: Column) -> Column:
        """Reduces a column to each track's least or greatest value."""
        if is_constant(column):
            return column[: len(self.tracks)]
        return reduction.reduceat(column, self.edges[:-1])

    def count_each(self, chosen: Column) -> Column:
        """Counts each track's chosen rows."""
        if chosen.all():
            return self.counts
        return np.diff(np.flatnonzero(chosen).searchsorted(self.edges))

    def replace(self, **given: object) -> "Bundle":
        return Bundle(self.rows.replace(**given), self.tracks, self.edges)

    def renumbered(self, tracks: Column) -> "Bundle":
        if (tracks[1:] > tracks[:-1]).all():
            return Bundle(self.rows, tracks, self.edges)
        return Bundle.of_runs(self.rows, tracks, self.counts)

    def where(self, chosen: Column) -> "Bundle":
        if chosen.all():
            return self
        counts = self.count_each(chosen)
        return Bundle(self.rows[chosen], self.tracks[counts > 0], _edges(counts[counts > 0]))

    def before(self, times: Column) -> Column:
        """Tells which rows lie before their track's own time."""
        is_before: Column = self.rows.time < np.repeat(times, self.counts)
        return is_before

    def only(self, chosen: Column) -> "Bundle":
        """Returns the tracks that are marked."""
        if chosen.all() or not chosen.any():
            return self if chosen.all() else EMPTY
        counts = self.counts[chosen]
        rows = runs_of(self.rows, self.edges[:-1][chosen], counts)
        return Bundle(rows, self.tracks[chosen], _edges(counts))

    def without(self, tracks: Sequence[int]) -> "Bundle":
        return self.only(~np.isin(self.tracks, tracks)) if tracks else self

    def divided(self, shared: int, longest: Callable[[int, Rows], int]) -> Iterator["Bundle"]:
        """Yields parts of up to `shared` rows.

        A longer track is split evenly, as `longest` allows.
        """
        first, edges = 0, self.edges
        while first < len(self.tracks):
            start = int(edges[first])
            last = max(first + 1, int(edges.searchsorted(start + shared, "right")) - 1)
            rows, tracks = self.rows[start : edges[last]], self.tracks[first:last]
            if len(rows) <= shared:
                yield Bundle(rows, tracks, edges[first : last + 1] - start)
            else:
                size = ceil(len(rows) / ceil(len(rows) / longest(int(tracks[0]), rows)))
                for at in range(0, len(rows), size):
                    yield Bundle.of_one(tracks[0], rows[at : at + size])
            first = last

    def _between(self, first: int, last: int) -> Rows:
        rows = self.rows if last - first == len(self.rows) else self.rows[first:last]
        return rows if is_constant(rows.text) or rows.has_text else rows.replace(text=None)

    def _in_time_order(self) -> "Bundle":
        time = self.rows.time
        goes_back = time[1:] < time[:-1]
        goes_back[self.edges[1:-1] - 1] = False
        if not goes_back.any():
            return self
        order = np.arange(len(time))
        for index in np.unique(self.edges.searchsorted(np.flatnonzero(goes_back), "right")):
            first, last = self.edges[index - 1 : index + 1]
            order[first:last] = time[first:last].argsort(kind="stable") + first
        return Bundle(self.rows[order], self.tracks, self.edges)


def runs_of(rows: Rows, firsts: Column, counts: Column) -> Rows:
    """Returns some runs of rows, joined end to end."""
    lasts = firsts + counts
    if (firsts[1:] == lasts[:-1]).all():
        return rows[firsts[0] : lasts[-1]]
    if counts.sum() >= LONG_RUN * len(counts):
        return Rows.concat([rows[a:b] for a, b in zip(firsts, lasts, strict=True)])
    return rows[places_of(firsts, counts)]


def places_of(firsts: Column, counts: Column) -> Column:
    """Returns the index of each row in some runs."""
    edges = _edges(counts)
    places: Column = np.repeat(firsts - edges[:-1], counts) + np.arange(edges[-1])
    return places


def _edges(counts: Column) -> Column:
    return np.append(0, counts.cumsum())


EMPTY = Bundle(NO_ROWS, np.empty(0, np.int64), np.zeros(1, np.int64))
