"""Walks through the ranges that changed between two commits, in an order that can be resumed.

Tracks are put in groups, and the walk goes by group and then by time. So a group and a time say
how far it has come. `Position` and `Cursor` are the two forms in which receivers store that.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Annotated, Generic, NamedTuple, TypeVar

from pydantic import Field

from upriver.engine.feed import Feed, Selects
from upriver.model.readings import Track
from upriver.model.spans import BEGINNING, END, Span, common, union

Key = TypeVar("Key", int, str)
_Count = Annotated[int, Field(ge=0, lt=2**62)]


class Position(NamedTuple):
    """How far a walk by device has come."""

    device: str
    time: int


class Cursor(NamedTuple):
    """How far a walk by track has come.

    What comes before `track` and `time` is as of commit `through`, and the rest as of `after`.
    """

    after: _Count = 0
    through: _Count = 0
    track: _Count = 0
    time: int = BEGINNING


class ChangedRanges(NamedTuple, Generic[Key]):
    """The ranges of one group's tracks that changed in one window. They fit in memory together."""

    group: Key
    stop: int  # the end of the window
    ranges: list[tuple[int, Span]]  # each with its track


def by_device(number: int, track: Track) -> str:
    return track.device


def by_track(number: int, track: Track) -> int:
    return number


def walk(
    feed: Feed,
    selects: Selects,
    after: int,
    through: int,
    group_of: Callable[[int, Track], Key],
    start: tuple[Key, int] | None = None,
    also: Mapping[int, Span] = {},
) -> Iterator[ChangedRanges[Key]]:
    """Yields the changed ranges from a group and a time on. From commit 0, they cover all time.

    `also` has further ranges, by track. It holds no snapshot open while the caller works.
    """
    groups = defaultdict[Key, dict[int, list[Span]]](dict)
    with feed.open_snapshot() as snapshot:
        for number, spans in _with(feed.changed_spans(after, through, selects), also).items():
            groups[group_of(number, snapshot.track(number))][number] = spans
    for group, changes in sorted(groups.items()):
        whole = reduce(Span.hull, (spans[0].hull(spans[-1]) for spans in changes.values()))
        if start and group <= start[0]:
            whole = whole.clip(Span(start[1] if group == start[0] else END))
        if whole.is_empty:
            continue
        with feed.open_snapshot():
            windows = feed.windows(changes, whole, after, through)
        for window in windows:
            ranges = [(n, span) for n, spans in changes.items() for span in common([window], spans)]
            yield ChangedRanges(group, window.stop, ranges)


def _with(changes: dict[int, list[Span]], more: Mapping[int, Span]) -> dict[int, list[Span]]:
    return changes | {track: union([*changes.get(track, ()), more[track]]) for track in more}
