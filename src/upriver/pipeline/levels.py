"""Reading a track at either level, as any commit saw it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from upriver.correct.engine import correct, uncorrected
from upriver.correct.order import DEFAULT_ORDER
from upriver.correct.plan import Plan
from upriver.model.readings import SCHEMAS, Level
from upriver.model.spans import ALWAYS, Span, within, without
from upriver.model.times import SECOND
from upriver.store import Store, chunks

WINDOW_ROWS = 2**18

_AS_DECODED = Plan([], {DEFAULT_ORDER: [ALWAYS]})


def read(
    store: Store, track: int, level: Level, span: Span = ALWAYS, as_of: int | None = None
) -> pl.DataFrame:
    """Rows in the form of values. Repeated deliveries are one row, and conflicts are flagged."""
    if level == "decoded":
        return correct(store.chunks.read("decoded", track, span, as_of), _AS_DECODED)
    cover = within(store.catalog.plan(track, as_of).cover, span)
    stored = store.chunks.read("corrected", track, span, as_of)
    if not (bare := without([span], cover)):
        return stored
    readings = store.chunks.read("decoded", track, bare[0].hull(bare[-1]), as_of)
    readings = only(readings, bare) if len(bare) > 1 else readings
    if readings.is_empty():
        return stored
    values = uncorrected(readings)
    return (
        pl.concat([values, stored]).sort("time", maintain_order=True) if stored.height else values
    )


def only(frame: pl.DataFrame, spans: list[Span]) -> pl.DataFrame:
    """The rows inside sorted, disjoint ranges."""
    if len(spans) == 1:
        return chunks.between(frame, spans[0])
    edges = np.array(spans, np.int64).ravel()
    return frame.filter(edges.searchsorted(frame["time"].to_numpy(), "right") % 2 == 1)


def windows(
    store: Store, tracks: Iterable[int], span: Span = ALWAYS, as_of: int | None = None
) -> Iterator[Span]:
    """Divides a range into parts whose rows fit in memory together."""
    pieces = []
    for track in tracks:
        by_level = (store.chunks.pieces(level, track, span, as_of) for level in SCHEMAS)
        pieces += max(by_level, key=lambda found: sum(piece.rows for piece in found))
    return chunks.windows(pieces, span, WINDOW_ROWS)


def scan(
    store: Store, track: int, level: Level, span: Span = ALWAYS, as_of: int | None = None
) -> Iterator[pl.DataFrame]:
    for window in windows(store, [track], span, as_of):
        if (frame := read(store, track, level, window, as_of)).height:
            yield frame


def extent(store: Store, track: int) -> tuple[int, int, int]:
    """How many corrected rows there are, and the first and last time."""
    pieces = store.chunks.pieces("decoded", track)
    # The catalog knows, unless deliveries overlap or an edit may have filled a gap.
    steps = store.catalog.plan(track).steps.values()
    edited = any(span.stop - span.start == 1 for spans in steps for span in spans)
    apart = all(a.stop <= b.start for a, b in pairwise(pieces))
    whole = all(piece.live_rows == piece.rows and not piece.repeats for piece in pieces)
    if pieces and apart and whole and not edited:
        return sum(piece.rows for piece in pieces), pieces[0].start, pieces[-1].stop - 1
    found = [(f.height, f["time"][0], f["time"][-1]) for f in scan(store, track, "corrected")]
    return sum(rows for rows, _, _ in found), found[0][1], found[-1][2]


def usual_interval(store: Store, track: int) -> int | None:
    """The median time between rows, in whole seconds if it is that long."""
    steps = [np.diff(frame["time"].to_numpy()) for frame in scan(store, track, "corrected")]
    medians = [np.median(found[found > 0]) for found in steps if found.any()]
    if not medians:
        return None
    interval = int(np.median(medians))
    return interval - interval % SECOND or interval
