"""Arguments that several groups of methods share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike

if TYPE_CHECKING:
    from upriver.api.query.options import QueryOptions

BUCKETS = 600


def channel_names(channels: Iterable[str | Sequence[str]]) -> list[str]:
    """Flattens channels that were given one by one, in lists, or both."""
    return [name for given in channels for name in ([given] if isinstance(given, str) else given)]


def range_options(
    start: TimeLike | None,
    until: TimeLike | None,
    through: TimeLike | None,
    as_of: CommitLike | None = None,
    timezone: str | None = None,
) -> QueryOptions:
    return {
        "start": start,
        "until": until,
        "through": through,
        "as_of": as_of,
        "timezone": timezone,
    }
