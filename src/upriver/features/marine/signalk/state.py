"""Reads the values of Signal K's contexts: the latest ones, and those of a range."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from upriver.api.query.priorities import Ranking
from upriver.engine.feed import Feed, Fresh
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.features.marine.deltas import is_context
from upriver.model import computer_clock
from upriver.model.readings import Track
from upriver.model.rows import Rows
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import DAY, MINUTE


class Selection(Protocol):
    """The contexts and tracks that a request or a subscription asks for."""

    def has_context(self, context: str) -> bool: ...

    def has_track(self, track: Track) -> bool: ...

    def may_have(self, context: str, prefix: str) -> bool:
        """Tells whether it can select any path that starts with a prefix."""

    def names(self, context: str) -> bool:
        """Tells whether it asks for this very context, and not for a list that has it."""


class LatestValue(NamedTuple):
    """A track's last value, with its path's metadata."""

    value: Fresh  # of one row
    meta: dict[str, str]
    is_preferred: bool | None = None  # over the path's other sources; None if all count
    age_seconds: float = 0  # which a subscription's repeats count as already spent


def latest_values(
    feed: Feed,
    selection: Selection,
    own: str,
    most_contexts: int,
    since: int,
    until: int,
) -> list[LatestValue]:
    """Returns each track's last value before `until`, in the most recently heard contexts.

    A context that has been silent from `since` on is left out, unless it is named or the own one.
    """
    snapshot, found = feed.snapshot, []
    contexts = [*filter(selection.has_context, all_contexts(snapshot))]
    lasting = [context for context in contexts if context == own or selection.names(context)]
    heard = {c: _last_heard(snapshot, c, until) for c in contexts if c not in lasting}
    recent = sorted((c for c in heard if heard[c] > since), key=heard.__getitem__, reverse=True)
    for context in [*lasting, *recent][:most_contexts]:
        for channel in snapshot.channels(context):
            values = []
            for source, number in channel.tracks.items():
                track = Track(context, channel.name, source)
                if selection.has_track(track) and len(rows := _last(snapshot, number, until)):
                    values.append(LatestValue(feed.with_origin(track, rows), meta_of(channel)))
            ranking = (
                len(channel.tracks) > 1 and values and Ranking.of(snapshot, context, channel.name)
            )
            found += _with_preferred(feed, ranking, values) if ranking else values
    return found


def _with_preferred(feed: Feed, ranking: Ranking, values: list[LatestValue]) -> list[LatestValue]:
    """Adds to each source's last value the last one that counts."""
    times = [int(latest.value.rows.time[0]) for latest in values]
    believed = [moment for moment in times if moment < computer_clock.now() + MINUTE]
    if not (last := ranking.last(max(believed or times))):
        return values
    preferred = LatestValue(feed.with_origin(*last), values[0].meta, is_preferred=True)
    return [*(latest._replace(is_preferred=False) for latest in values), preferred]


def _last(snapshot: Snapshot, track: int, until: int) -> Rows:
    """Returns a track's last row. One dated in the future counts only until another arrives."""
    found, now = [snapshot.latest_row(track, until)], computer_clock.now()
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


def meta_of(channel: Channel) -> dict[str, str]:
    meta = {
        "description": channel.description or channel.name,  # The schema requires one.
        "units": channel.unit,
        "displayName": channel.label,
    }
    return {key: text for key, text in meta.items() if text}
