"""Answers a query without periods: every row, as it is."""

from collections.abc import Iterator

import polars as pl

from upriver.api.query import units
from upriver.api.query.layout import QueryLayout
from upriver.api.query.options import Query
from upriver.model.readings import VALUES, Track
from upriver.model.spans import Span


def plain_batches(query: Query) -> Iterator[pl.DataFrame]:
    """Yields the rows in frames of bounded size. There is always at least one."""
    tracks = list(query.tracks)
    tests = {t: _tests(query, t) for t in tracks} if query.options.get("tests") else {}
    layout = QueryLayout(
        tracks or [Track("", "")], query.tracks_with_text(), tests, query.flags, query.shown_units()
    )
    numbers = [number for number, _ in query.tracks.values()]
    for window in query.snapshot.windows(numbers, query.unsent):
        frames = [read_frame(query, track, window) for track in tracks]
        if query.options.get("wide"):
            yield layout.wide(frames) if frames else VALUES.to_frame().select("time")
        else:
            yield layout.long(frames or [VALUES.to_frame()])


def read_frame(query: Query, track: Track, span: Span) -> pl.DataFrame:
    """Reads one track's rows in a range, in the unit that was asked for."""
    number, channel = query.tracks[track]
    frame = query.snapshot.rows(number, query.level, span).to_frame()
    if target := query.targets.get(channel.name):
        unit = units.unit_of(channel, query.level) or ""
        frame = frame.with_columns(
            units.convert(frame["value"], unit, target),
            units.convert_members(frame["text"], unit, target),
        )
    return frame


def _tests(query: Query, track: Track) -> list[str]:
    from upriver.correct.checks.check import Check

    rules = (entry.rule for entry in query.snapshot.rules.for_track(track))
    return list(dict.fromkeys(rule.label for rule in rules if isinstance(rule, Check)))
