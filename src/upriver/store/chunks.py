"""Readings and values with their history. Rows are added and withdrawn, never changed."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from upriver.model.readings import SCHEMAS, Level
from upriver.model.spans import ALWAYS, Span
from upriver.store import parquet
from upriver.store.blobs import Blobs
from upriver.store.database import Database

CHUNK_ROWS = 2**20
_CACHED_GROUPS = 6
_HISTORY = pl.Schema({"from_commit": pl.Int64, "to_commit": pl.Int64})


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
    to_commit: int | None

    @property
    def span(self) -> Span:
        return Span(self.start, self.stop)


class Chunks:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._unwritten: dict[tuple[Level, int], list[pl.DataFrame]] = defaultdict(list)
        self._unwritten_rows = 0
        self._groups: OrderedDict[tuple[int, int], pl.DataFrame] = OrderedDict()

    def add(self, level: Level, track: int, rows: pl.DataFrame, commit: int) -> None:
        history = {"from_commit": pl.lit(commit, pl.Int64), "to_commit": pl.lit(None, pl.Int64)}
        self.add_history(level, track, rows.select(*SCHEMAS[level], **history))

    def add_history(self, level: Level, track: int, rows: pl.DataFrame) -> None:
        """Rows that carry their own `from_commit` and `to_commit`."""
        if rows.height:
            self._unwritten[level, track].append(rows)
            self._unwritten_rows += rows.height
        if self._unwritten_rows >= CHUNK_ROWS:
            self.flush()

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
        for piece in self.pieces(level, track, span):
            live = 0
            if stream is not None or piece.span.clip(span) != piece.span:
                survives = pl.col("to_commit").is_null() & ~_cut(span, stream, position)
                live = self.history(piece).select(survives.sum()).item()
            if live < piece.live_rows:
                self._database.insert("cuts", (piece.id, commit, *span, stream, position))
                self._database.run(
                    "UPDATE pieces SET live_rows = ?, to_commit = ? WHERE id = ?",
                    live,
                    None if live else commit,
                    piece.id,
                )

    def read(
        self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None
    ) -> pl.DataFrame:
        """The rows that a commit saw, or the present ones, in time order."""
        pieces = self.pieces(level, track, span, as_of)
        visible = pl.col("to_commit").is_null()
        if as_of is not None:
            visible = (pl.col("from_commit") <= as_of) & (visible | (pl.col("to_commit") > as_of))
        frames = []
        for piece in pieces:
            frame = self.history(piece, span)
            if as_of is not None or piece.live_rows < piece.rows:
                frame = frame.filter(visible)
            frames.append(frame.drop(_HISTORY))
        return _in_time_order(frames) if frames else SCHEMAS[level].to_frame()

    def pieces(
        self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None
    ) -> list[Piece]:
        unwritten = self._unwritten.get((level, track), ())
        if any(_extent(frame).overlaps(span) for frame in unwritten):
            self.flush()
        rows = self._database.rows(
            """SELECT * FROM pieces WHERE level = ?1 AND track = ?2 AND stop > ?3 AND start < ?4
               AND iif(?5 IS NULL, to_commit IS NULL,
                       from_commit <= ?5 AND coalesce(to_commit > ?5, true))
               ORDER BY start, id""",
            level,
            track,
            *span,
            as_of,
        )
        return [Piece(*row) for row in rows]

    def pieces_ever(self, level: Level, track: int, span: Span) -> list[Piece]:
        sql = "SELECT * FROM pieces WHERE level = ? AND track = ? AND stop > ? AND start < ?"
        return [Piece(*row) for row in self._database.rows(sql, level, track, *span)]

    def pieces_in(self, blob: int) -> list[Piece]:
        rows = self._database.rows("SELECT * FROM pieces WHERE blob = ?", blob)
        return [Piece(*row) for row in rows]

    def has_rows(self, level: Level, track: int, as_of: int | None = None) -> bool:
        if as_of is not None:
            spans = (piece.span for piece in self.pieces(level, track, ALWAYS, as_of))
            return any(self.read(level, track, span, as_of).height for span in spans)
        sql = """SELECT 1 FROM pieces WHERE level = ? AND track = ? AND to_commit IS NULL
                 ORDER BY stop DESC LIMIT 1"""
        return (level, track) in self._unwritten or bool(self._database.one(sql, level, track))

    def has_text(self, track: int) -> bool:
        """Whether any row, past or present, holds text."""
        return bool(self._database.one("SELECT 1 FROM pieces WHERE track = ? AND has_text", track))

    def history(self, piece: Piece, span: Span = ALWAYS) -> pl.DataFrame:
        """A piece's rows, with the commits that added and withdrew them."""
        rows = between(self._group(piece).slice(piece.first_row, piece.rows), span)
        frame = parquet.with_numbers(rows, piece.decimals)
        sql = "SELECT commit_id, start, stop, stream, position FROM cuts WHERE piece = ? ORDER BY 1"
        for commit, start, stop, stream, position in self._database.rows(sql, piece.id):
            ended = pl.when(_cut(Span(start, stop), stream, position)).then(commit)
            frame = frame.with_columns(pl.col("to_commit").fill_null(ended))
        return frame

    def flush(self) -> None:
        unwritten, self._unwritten, self._unwritten_rows = self._unwritten, defaultdict(list), 0
        for level in SCHEMAS:
            parts = [
                (track, part)
                for (its_level, track), frames in sorted(unwritten.items())
                if its_level == level
                for part in _in_time_order(frames).iter_slices(parquet.ROW_GROUP)
            ]
            if not parts:
                continue
            data, places = parquet.encode([part for _, part in parts])
            blob = self._blobs.put(level, data, sum(place.rows for place in places))
            for (track, part), place in zip(parts, places, strict=True):
                times = part["time"].to_numpy()
                live = part["to_commit"].null_count()
                self._database.insert(
                    "pieces",
                    (
                        None,
                        level,
                        track,
                        int(times[0]),
                        int(times[-1]) + 1,
                        blob,
                        *place,
                        live,
                        bool((times[1:] == times[:-1]).any()),
                        part["text"].count() > 0,
                        part["from_commit"].min(),
                        None if live else part["to_commit"].max(),
                    ),
                )

    def forget(self) -> None:
        """After a rollback: the ids of its blobs will be used again."""
        self._unwritten.clear()
        self._unwritten_rows = 0
        self._groups.clear()

    def _group(self, piece: Piece) -> pl.DataFrame:
        key = (piece.blob, piece.row_group)
        if key not in self._groups:
            schema = pl.Schema({**SCHEMAS[piece.level], **_HISTORY})
            try:
                group = parquet.read_group(self._blobs.locate(piece.blob), piece.row_group, schema)
            except (OSError, pa.ArrowException) as error:
                raise self._blobs.damaged(piece.blob, str(error).strip()) from error
            self._groups[key] = group
            if len(self._groups) > _CACHED_GROUPS:
                self._groups.popitem(last=False)
        self._groups.move_to_end(key)
        return self._groups[key]


def between(frame: pl.DataFrame, span: Span) -> pl.DataFrame:
    """The rows in a range, of a frame in time order."""
    first, last = frame["time"].to_numpy().searchsorted(span)
    return frame.slice(first, max(last - first, 0))


def windows(pieces: list[Piece], span: Span, rows: int) -> Iterator[Span]:
    """Divides a range so that each part holds about this many rows of the pieces."""
    # A piece counts in eighths, since the pieces of a wide table all start and stop together.
    marks = sorted(
        (piece.start + (piece.stop - piece.start) * eighth // 8, piece.rows / 8)
        for piece in pieces
        for eighth in range(8)
    )
    start, held = span.start, 0.0
    for time, weight in marks:
        if held >= rows and start < time < span.stop:
            yield Span(start, time)
            start, held = time, 0.0
        held += weight if time >= span.start else 0
    yield Span(start, span.stop)


def _cut(span: Span, stream: int | None, position: int) -> pl.Expr:
    inside = pl.col("time").is_between(span.start, span.stop, closed="left")
    if stream is None:
        return inside
    return inside & (pl.col("stream") == stream) & (pl.col("position") >= position)


def _extent(frame: pl.DataFrame) -> Span:
    times = frame["time"].to_numpy()
    return Span(int(times.min()), int(times.max()) + 1)


def _in_time_order(frames: list[pl.DataFrame]) -> pl.DataFrame:
    frame = pl.concat(frames) if len(frames) > 1 else frames[0]
    times = frame["time"].to_numpy()
    return frame if (times[1:] >= times[:-1]).all() else frame.sort("time", maintain_order=True)
