"""Readings and values with their history. Rows are added and withdrawn, never changed."""

import json
from collections import OrderedDict, defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from time import monotonic
from typing import NamedTuple

import numpy as np

from upriver.model.bundles import Bundle, runs_of
from upriver.model.readings import LEVELS, WITHDRAWN, Level
from upriver.model.rows import Column, Rows, is_constant
from upriver.model.spans import ALWAYS, END, Span
from upriver.store import parquet
from upriver.store.blobs import Blobs
from upriver.store.damage import LostHistoryError
from upriver.store.database import Database
from upriver.store.tail import Cut, Tail
from upriver.store.tiers import tier_of

CHUNK_ROWS = 2**20
UNNUMBERED = 0  # As `from_commit` in a chunk that was written before its commit: see the piece.
_CACHED_ROWS = 2 * parquet.ROW_GROUP
_CACHED_SECONDS = 1


class Piece(NamedTuple):
    id: int
    level: Level
    track: int
    start: int
    stop: int
    blob: int
    row_group: int
    first_row: int
    rows: int
    decimals: int | None
    live_rows: int
    repeats: bool
    has_text: bool
    from_commit: int
    to_commit: int

    @property
    def span(self) -> Span:
        return Span(self.start, self.stop)


class Extent(NamedTuple):
    """Where some of a track's rows lie, as far as is known without reading them."""

    start: int
    stop: int
    rows: int
    is_exact: bool  # no row is withdrawn, and no time occurs twice


class Chunks:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self.tail = Tail(database)
        self._groups: OrderedDict[tuple[int, int], parquet.Group] = OrderedDict()
        self._used_at: dict[tuple[int, int], float] = {}

    def add(self, level: Level, bundle: Bundle, commit: int) -> None:
        if len(bundle):
            self.tail.add(level, bundle.replace(from_commit=commit, to_commit=END))
        if self.tail.rows >= CHUNK_ROWS:
            self.empty_tail()

    def withdraw(
        self,
        level: Level,
        track: int,
        span: Span,
        commit: int,
        *,
        stream: int | None = None,
        position: int = 0,
    ) -> None:
        """Ends the rows in a range: all, or those that one stream gave from a position on."""
        cut = Cut(commit, *span, stream, position)
        self.tail.cut(level, track, cut)
        for piece in self._pieces(level, track, span, None):
            live = 0
            if stream is not None or piece.span.clip(span) != piece.span:
                live = int((cut.apply(self.piece_history(piece)).to_commit == END).sum())
            if live < piece.live_rows:
                self._database.insert("cuts", (piece.id, *cut))
                sql = "UPDATE pieces SET live_rows = ?, to_commit = ? WHERE id = ?"
                self._database.run(sql, live, END if live else commit, piece.id)

    def read(self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None) -> Rows:
        """The rows that a commit saw, or the present ones, in time order."""
        parts = [
            self.piece_history(piece, span) for piece in self._pieces(level, track, span, as_of)
        ]
        parts.append(self.tail.history(level, track).between(span))
        return Rows.concat([_visible(part, as_of) for part in parts]).in_time_order()

    def times(self, track: int, span: Span, as_of: int | None) -> Column:
        """Each time in a range that is sure to have a reading, once and in order."""
        parts = [self.piece_history(p, span) for p in self._pieces("decoded", track, span, as_of)]
        found, withdrawn = [], []
        for rows in (*parts, self.tail.history("decoded", track)):
            inside = slice(*rows.time.searchsorted(span))
            last = END - 1 if as_of is None else as_of
            visible = (rows.from_commit[inside] <= last) & (rows.to_commit[inside] > last)
            found.append(rows.time[inside][visible])
            if not is_constant(rows.flag) or rows.flag[0] == WITHDRAWN:
                withdrawn.append(found[-1][rows.flag[inside][visible] == WITHDRAWN])
        times = np.sort(np.concatenate(found), kind="stable")
        times = np.concatenate([times[:1], times[1:][times[1:] != times[:-1]]])
        return np.setdiff1d(times, np.concatenate(withdrawn)) if any(map(len, withdrawn)) else times

    def history(self, level: Level, track: int, span: Span, except_in: Container[int] = ()) -> Rows:
        """Every row that there has ever been, with the commits that added and withdrew it."""
        sql = "SELECT * FROM pieces WHERE level = ? AND track = ? AND stop > ? AND start < ?"
        found = map(Piece._make, self._database.rows(sql, level, track, *span))
        pieces = (piece for piece in found if piece.blob not in except_in)
        recent = self.tail.history(level, track).between(span)
        return Rows.concat([*(self.piece_history(piece, span) for piece in pieces), recent])

    def extents(
        self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None
    ) -> list[Extent]:
        extents = [
            Extent(
                piece.start,
                piece.stop,
                piece.rows,
                piece.live_rows == piece.rows and not piece.repeats,
            )
            for piece in self._pieces(level, track, span, as_of)
        ]
        if len(recent := _visible(self.tail.history(level, track).between(span), as_of)):
            extents.append(Extent(*recent.span, len(recent), not _repeats(recent)))
        return sorted(extents)

    def fingerprint(self, level: Level, track: int, span: Span) -> list[tuple[object, ...]] | None:
        """Differs whenever the present rows in a range do. None while some are in the tail."""
        if len(self.tail.history(level, track).between(span)):
            return None
        return self._database.rows(
            """SELECT sha256, row_group, first_row, live_rows FROM pieces JOIN blobs
               ON blob = blobs.id WHERE level = ? AND track = ? AND stop > ? AND start < ?
               ORDER BY pieces.id""",
            level, track, *span,
        )  # fmt: skip

    def has_rows(self, level: Level, track: int, as_of: int | None = None) -> bool:
        if as_of is not None:
            sql = """SELECT 1 FROM pieces WHERE level = ? AND track = ? AND from_commit <= ?
                     AND live_rows = rows LIMIT 1"""
            if self._database.one(sql, level, track, as_of):
                return True
            spans = (Span(*extent[:2]) for extent in self.extents(level, track, ALWAYS, as_of))
            try:
                return any(len(self.read(level, track, span, as_of)) for span in spans)
            except LostHistoryError:  # Only a read of that very range should fail.
                return True
        sql = """SELECT 1 FROM pieces WHERE level = ? AND track = ? AND live_rows
                 ORDER BY stop DESC LIMIT 1"""
        stored = self._database.one(sql, level, track)
        return bool(stored or (self.tail.history(level, track).to_commit == END).any())

    def ends_by(self, track: int, time: int) -> bool:
        """Whether there has never been a reading at this time or later."""
        sql = "SELECT max(stop) FROM pieces WHERE level = 'decoded' AND track = ?"
        recent = self.tail.history("decoded", track).time[-1:]
        return not (recent >= time).any() and (self._database.one(sql, track) or time) <= time

    def has_text(self, track: int) -> bool:
        """Whether any row, past or present, holds text."""
        stored = self._database.one("SELECT 1 FROM pieces WHERE track = ? AND has_text", track)
        return bool(stored) or any(self.tail.history(level, track).has_text for level in LEVELS)

    def pieces_in(self, blob: int) -> list[Piece]:
        rows = self._database.rows("SELECT * FROM pieces WHERE blob = ?", blob)
        return [Piece(*row) for row in rows]

    def piece_history(self, piece: Piece, span: Span = ALWAYS) -> Rows:
        rows = self._group(piece).piece(piece.first_row, piece.rows, piece.decimals, span)
        if len(rows) and rows.from_commit[0] == UNNUMBERED:
            rows = rows.replace(from_commit=piece.from_commit)
        sql = """SELECT commit_id, start, stop, stream, position FROM cuts
                 WHERE piece = ? AND stop > ? AND start < ? ORDER BY 1"""
        for cut in self._database.rows(sql, piece.id, *span):
            rows = Cut(*cut).apply(rows)
        return rows

    def bundled(self, pieces: Sequence[Piece]) -> Bundle:
        """The histories of many pieces. A track's rows at one time stay in the pieces' order."""
        sql = "SELECT piece FROM cuts WHERE piece IN (SELECT value FROM json_each(?))"
        cut = {piece for (piece,) in self._database.rows(sql, json.dumps([p.id for p in pieces]))}
        parts, alike = [], defaultdict[tuple[int, ...], list[int]](list)
        for index, piece in enumerate(pieces):
            alike[piece.blob, piece.row_group, piece.id if piece.id in cut else 0].append(index)
        for (*_, is_cut), indices in alike.items():
            own = [pieces[index] for index in indices]
            parts.append(self.piece_history(own[0]) if is_cut else self._uncut(own))
        order = np.array([*chain(*alike.values())])
        counts = np.array([piece.rows for piece in pieces])
        firsts = np.empty_like(counts)
        firsts[order] = counts[order].cumsum() - counts[order]
        rows = runs_of(Rows.concat(parts), firsts, counts)
        return Bundle.of_runs(rows, np.array([piece.track for piece in pieces]), counts)

    def empty_tail(self) -> None:
        for level, bundles in self.tail.take().items():
            self.write(level, bundles)

    def write(self, level: Level, bundles: Sequence[Bundle], *, final: bool = False) -> None:
        """One chunk, of rows that carry their own history. Those that no commit saw are left out.

        A `final` one is merged again only if it is small.
        """
        seen = (b.where(b.rows.from_commit != b.rows.to_commit) for b in bundles)
        groups = [group for bundle in seen for group in parquet.row_groups(bundle)]
        if not groups:
            return
        data, decimals = self._encode(groups)
        tier = tier_of(np.concatenate([group.counts for group in groups]), final=final)
        blob = self._blobs.put(level, data, tier)
        for number, group in enumerate(groups):
            self._database.connection.executemany(
                f"INSERT INTO pieces VALUES (NULL, '{level}'{', ?' * 13})",
                _pieces_of(group, blob, number, decimals[number]),
            )

    def version(self) -> int:
        """Goes up whenever a chunk is written."""
        return self._database.one("SELECT seq FROM sqlite_sequence WHERE name = 'pieces'") or 0

    def forget(self) -> None:
        """After a rollback: the ids of its blobs will be used again."""
        self.tail.forget()
        self._groups.clear()
        self._used_at.clear()

    def release(self) -> None:
        """Between transactions. A service looks at each new chunk once, and would keep many."""
        expired = monotonic() - _CACHED_SECONDS
        while self._groups and self._used_at[next(iter(self._groups))] < expired:
            del self._used_at[self._groups.popitem(last=False)[0]]

    def _encode(self, groups: Sequence[Bundle]) -> tuple[bytes, list[parquet.Decimals]]:
        return parquet.encode(groups)

    def _uncut(self, pieces: list[Piece]) -> Rows:
        """End to end. They are all in one row group."""
        firsts, counts = np.array([(piece.first_row, piece.rows) for piece in pieces]).T
        rows = self._group(pieces[0]).pieces(firsts, counts, [piece.decimals for piece in pieces])
        if rows.from_commit[0] == UNNUMBERED:
            commits = np.repeat([piece.from_commit for piece in pieces], counts)
            rows = rows.replace(from_commit=commits)
        return rows

    def _pieces(self, level: Level, track: int, span: Span, as_of: int | None) -> list[Piece]:
        rows = self._database.rows(
            """SELECT * FROM pieces WHERE level = ?1 AND track = ?2 AND stop > ?3 AND start < ?4
               AND from_commit <= ?5 AND to_commit > ?5 ORDER BY start, id""",
            level, track, *span, END - 1 if as_of is None else as_of,
        )  # fmt: skip
        return [Piece(*row) for row in rows]

    def _group(self, piece: Piece) -> parquet.Group:
        key = (piece.blob, piece.row_group)
        if key not in self._groups:
            self._groups[key] = self._read_group(piece)
            while sum(len(group.rows) for group in self._groups.values()) > _CACHED_ROWS:
                del self._used_at[self._groups.popitem(last=False)[0]]
        self._groups.move_to_end(key)
        self._used_at[key] = monotonic()
        return self._groups[key]

    def _read_group(self, piece: Piece) -> parquet.Group:
        if cached := self._blobs.cached_file(piece.blob):
            with suppress(*parquet.FAULTS):
                return parquet.read_group(cached, piece.row_group)
        try:
            return parquet.read_group(self._blobs.locate(piece.blob), piece.row_group)
        except parquet.FAULTS as error:
            self._blobs.get(piece.blob)  # It says best what is wrong, if the bytes have changed.
            raise self._blobs.damaged(piece.blob, str(error).strip()) from error


def windows(extents: list[Extent], span: Span, rows: int) -> Iterator[Span]:
    """Divides a range so that each part holds about this many rows."""
    start, held = span.start, 0.0
    if sum(extent.rows for extent in extents) > rows:
        # An extent counts in eighths, since those of a wide table all start and stop together.
        marks = sorted(
            (extent.start + (extent.stop - extent.start) * eighth // 8, extent.rows / 8)
            for extent in extents
            for eighth in range(8)
        )
        for time, weight in marks:
            if held >= rows and start < time < span.stop:
                yield Span(start, time)
                start, held = time, 0.0
            held += weight if time >= span.start else 0
    yield Span(start, span.stop)


def _pieces_of(
    group: Bundle, blob: int, row_group: int, decimals: parquet.Decimals
) -> Iterator[tuple[object, ...]]:
    """The catalog's rows, from `track` on."""
    rows, same = group.rows, np.append(group.rows.time[1:] == group.rows.time[:-1], False)
    same[group.edges[1:] - 1] = False
    texts = np.not_equal(rows.text, np.array(None)) if rows.has_text else np.zeros_like(same)
    where = (group.tracks, group.starts, group.stops)
    about = (
        group.count_each(rows.to_commit == END),
        group.each(np.maximum, same | (rows.flag == WITHDRAWN)),
        group.each(np.maximum, texts),
        group.each(np.minimum, rows.from_commit),
        group.each(np.maximum, rows.to_commit),
    )
    place = (repeat(blob), repeat(row_group), group.edges.tolist(), group.counts.tolist(), decimals)
    return zip(*(c.tolist() for c in where), *place, *(c.tolist() for c in about), strict=False)


def _visible(rows: Rows, as_of: int | None) -> Rows:
    if as_of is None:
        return rows[rows.to_commit == END]
    return rows[(rows.from_commit <= as_of) & (rows.to_commit > as_of)]


def _repeats(rows: Rows) -> bool:
    """Whether there may be fewer readings than rows."""
    return bool((rows.time[1:] == rows.time[:-1]).any() or (rows.flag == WITHDRAWN).any())
