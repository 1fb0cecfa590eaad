"""Reads the values of Signal K's contexts: the latest ones, and those of a range."""

import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from upriver.engine.channels import Channel
from upriver.engine.feed import Feed, Fresh
from upriver.engine.snapshot import Snapshot
from upriver.features.marine.deltas import is_context
from upriver.model.readings import Track
from upriver.model.rows import Rows
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import DAY, MINUTE


class Selection(Protocol):
    """The contexts and tracks that a request or a subscription asks for."""

    def has_context(self, context: str) -> bool: ...

    def has_track(self, track: Track) -> bool: ...


class LatestValue(NamedTuple):
    """A track's last value, with its path's metadata."""

    value: Fresh  # of one row
    meta: dict[str, str]


def latest_values(
    feed: Feed, selection: Selection, own: str, most_contexts: int, until: int
) -> list[LatestValue]:
    """Returns each track's last value before a time, in the most recently heard contexts."""
    snapshot, found = feed.snapshot, []
    contexts = [context for context in all_contexts(snapshot) if selection.has_context(context)]
    if len(contexts) > most_contexts:
        contexts.sort(key=lambda context: (context == own, _last_heard(snapshot, context, until)))
    for context in contexts[-most_contexts:]:
        for channel in snapshot.channels(context):
            for source, number in channel.tracks.items():
                track = Track(context, channel.name, source)
                if not selection.has_track(track):
                    continue
                rows = _last(snapshot, number, until)
                if len(rows):
                    found.append(LatestValue(feed.with_origin(track, rows), _meta(channel)))
    return found


def _last(snapshot: Snapshot, track: int, until: int) -> Rows:
    """Returns a track's last row. One dated in the future counts only until another arrives."""
    found, now = [snapshot.latest_row(track, until)], time.time_ns()
    if until != END:
        return found[0]
    for horizon in (now + DAY, now + MINUTE):
        if (found[-1].time >= horizon).any():
            rows = snapshot.latest_row(track, horizon)
            if len(rows):
                found.append(rows)
    return max(found, key=lambda rows: (*rows.record, *rows.from_commit))


def all_contexts(snapshot: Snapshot) -> list[str]:
    return [device for device in snapshot.devices() if is_context(device)]


def tracks_in(snapshot: Snapshot, selection: Selection) -> dict[Track, int]:
    return {
        track: number
        for context in filter(selection.has_context, all_contexts(snapshot))
        for track, number in snapshot.tracks(context).items()
        if selection.has_track(track)
    }


def has_values(snapshot: Snapshot, span: Span, track: int) -> bool:
    return next(snapshot.scan(track, "corrected", span), None) is not None


def values_in(feed: Feed, track: Track, number: int, span: Span) -> Iterator[Fresh]:
    rows = feed.snapshot.rows(number, "corrected", span)
    for _, part in rows.split(rows.stream):
        yield feed.with_origin(track, part)


def _last_heard(snapshot: Snapshot, context: str, until: int) -> int:
    given = snapshot.device_extents(context)
    return max((min(part.stop, until) for part in given if part.start < until), default=BEGINNING)


def _meta(channel: Channel) -> dict[str, str]:
    meta = {
        "description": channel.description or channel.name,  # The schema requires one.
        "units": channel.unit,
        "displayName": channel.label,
    }
    return {key: text for key, text in meta.items() if text}
