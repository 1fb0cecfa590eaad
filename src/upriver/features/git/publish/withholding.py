"""Decides which raw bytes may leave the workspace: those that were read as the device's data."""

from typing import NamedTuple

from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import StreamState, read_through
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.model.records import Stream
from upriver.model.rules import matches


class Pushable(NamedTuple):
    """How much of a file may be pushed."""

    size: int  # of the start of the file that may be pushed
    reason: str | None = None  # why the rest waits


def pushable(
    snapshot: Snapshot,
    settings: GitPublisherSettings,
    stream: Stream,
    pushed: int,
    doubt: str | None,
) -> Pushable:
    """Returns how much of a file may be in the repository, which has its first `pushed` bytes.

    `doubt` says why its readings may not be the logger's.
    """
    excluded, size = snapshot.rules.for_stream(stream).excluded, 0
    records = snapshot.records_of(stream.id)
    if all(record.number in excluded for record in records):
        return Pushable(pushed)
    if settings.send_unread and matches(settings.send_unread, stream.name):
        return Pushable(stream.size)
    decoding = snapshot.decoding(stream.id)
    if not decoding:
        return Pushable(pushed, "it has not been read yet")
    last_read = read_through(decoding)
    if decoding.error and not last_read:
        return Pushable(pushed, "it could not be read")
    devices = set(snapshot.devices_fed_by(stream.id))
    if others := sorted(devices - {stream.device}):
        return Pushable(pushed, f"it holds data of {others[0]}")
    # A Campbell logger starts a file with its header, and that format is no guess.
    if not devices and StreamState(**decoding.progress).format != "toa5":
        return Pushable(pushed, "it has given no readings")
    if doubt:
        return Pushable(pushed, f"{doubt}; to push it, name it in `send_unread`")
    # A raw file has no holes, so all that follows such a delivery waits with it.
    for record in records:
        if size + record.size > pushed:
            if record.number in excluded:
                return Pushable(max(size, pushed), "a delivery to it was undone")
            if record.number > last_read:
                return Pushable(max(size, pushed), "its latest bytes have not been read")
        size += record.size
    return Pushable(size)
