"""From a value back to its raw bytes."""

from itertools import islice

from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import CommitLike, Snapshot
from upriver.engine.tracing import Trace
from upriver.model import times
from upriver.model.errors import InputError, NotFoundError
from upriver.model.readings import Track
from upriver.model.spans import Span


def trace(
    snapshot: Snapshot,
    device: str | int,
    channel: str | None,
    time: times.TimeLike | None,
    as_of: CommitLike | None,
    limit: int | None,
) -> list[Trace]:
    """Traces the value at one time. Without a channel and a time, `device` is a record."""
    if channel is None and time is None:
        return [*islice(snapshot.at(as_of).trace_record(device), limit)]
    if channel is None or time is None:
        raise InputError("give a device, a channel and a time, or only a record's id")
    return trace_at(snapshot, str(device), channel, time, as_of)[:limit]


def trace_at(
    snapshot: Snapshot, device: str, channel: str, time: times.TimeLike, as_of: CommitLike | None
) -> list[Trace]:
    """Traces the value at one time, once for each source that has a value there."""
    device = snapshot.device_name(device)
    zone = snapshot.rules.zone_of(device)
    then, moment = snapshot.at(as_of, zone), times.parse_time(time, zone)
    channels = then.find_channels(device, [channel])
    tracks = [Track(device, series.name, source) for series in channels for source in series.tracks]
    if traces := [found for track in tracks if (found := then.trace(track, moment))]:
        return traces
    closest = _closest(then, channels, moment)
    hint = "" if closest is None else f"; the nearest is at {times.format_time(closest)}"
    raise NotFoundError(f"{channel} has no value at {times.format_time(moment)}{hint}")


def _closest(snapshot: Snapshot, channels: list[Channel], time: int) -> int | None:
    for width in (times.HOUR, 30 * times.DAY, 2**64):
        span = Span(time, time).widen(width, width)
        candidates = [
            int(rows.time[abs(rows.time - time).argmin()])
            for channel in channels
            for track in channel.tracks.values()
            for rows in snapshot.scan(track, "corrected", span)
        ]
        if candidates:
            return min(candidates, key=lambda candidate: abs(candidate - time))
    return None
