"""What the store holds for Signal K's contexts: the last values, and those of a range."""

import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from upriver.engine import levels
from upriver.engine.channels import Channel, channels_of
from upriver.engine.feed import Feed, Fresh
from upriver.engine.rulebook import Rulebook
from upriver.features.marine.deltas import is_context
from upriver.model.readings import Track
from upriver.model.rows import Rows
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import DAY, MINUTE
from upriver.store import Store


class Selection(Protocol):
    def has_context(self, context: str) -> bool: ...

    def has_track(self, track: Track) -> bool: ...


class Latest(NamedTuple):
    value: Fresh  # of one row
    meta: dict[str, str]


def latest_values(
    feed: Feed, selection: Selection, own: str, most_contexts: int, until: int
) -> list[Latest]:
    """Each track's last value before a time, in the contexts that were heard most recently."""
    store, found = feed.store, []
    contexts = [context for context in all_contexts(feed) if selection.has_context(context)]
    if len(contexts) > most_contexts:
        contexts.sort(key=lambda context: (context == own, _last_heard(feed, context, until)))
    rulebook = Rulebook(store)
    for context in contexts[-most_contexts:]:
        for channel in channels_of(store, rulebook, context):
            for source, number in channel.tracks.items():
                track = Track(context, channel.name, source)
                if selection.has_track(track) and len(rows := _last(store, number, until)):
                    found.append(Latest(feed.with_origin(track, rows), _meta(channel)))
    return found


def _last(store: Store, track: int, until: int) -> Rows:
    """A value dated ahead of the clock is the present one only until another arrives."""
    found, now = [levels.latest(store, track, until)], time.time_ns()
    for horizon in (now + DAY, now + MINUTE) if until == END else ():
        if (found[-1].time >= horizon).any() and len(rows := levels.latest(store, track, horizon)):
            found.append(rows)
    return max(found, key=lambda rows: (*rows.record, *rows.from_commit))


def all_contexts(feed: Feed) -> list[str]:
    return [device for device in feed.store.catalog.devices() if is_context(device)]


def tracks_in(feed: Feed, selection: Selection) -> dict[Track, int]:
    return {
        track: number
        for context in filter(selection.has_context, all_contexts(feed))
        for track, number in feed.store.catalog.tracks(context).items()
        if selection.has_track(track)
    }


def has_values(feed: Feed, span: Span, track: int) -> bool:
    return next(levels.scan(feed.store, track, "corrected", span), None) is not None


def values_in(feed: Feed, track: Track, number: int, span: Span) -> Iterator[Fresh]:
    rows = levels.read(feed.store, number, "corrected", span)
    for _, part in rows.split(rows.stream):
        yield feed.with_origin(track, part)


def _last_heard(feed: Feed, context: str, until: int) -> int:
    given = feed.store.catalog.extents_of_device(context)
    return max((min(part.stop, until) for part in given if part.start < until), default=BEGINNING)


def _meta(channel: Channel) -> dict[str, str]:
    meta = {
        "description": channel.description or channel.name,  # The schema requires one.
        "units": channel.unit,
        "displayName": channel.label,
    }
    return {key: text for key, text in meta.items() if text}
