"""Records, which are bytes as they arrived, and the streams that they form."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from io import BufferedIOBase
from typing import Any, NamedTuple

from upriver.model import ids

Opener = Callable[[], AbstractContextManager[BufferedIOBase]]
Screen = Callable[[int], int]
"""Raises to keep a file from being stored.

It is told how many bytes have passed it before, and returns how many have now.
"""

UNDECODED = "undecoded"  # the format of messages that are only kept
TEXT = "text"  # the format of messages whose form is told from their content
PLAIN_FORMATS = (TEXT, "csv", "json", "jsonl")  # Live, each of these may do without times.
BY_HAND = ("ingest", "upload")  # in place of a collector, where options can be given
IN_ZIP = "!/"  # in a URL, between a zip file and the member of it that was stored


class Origin(NamedTuple):
    """Where a file came from, and for whom."""

    device: str
    collector: str
    holds_readings: bool
    name: str
    url: str
    is_chosen: bool = False  # whether someone named this very file; then even an erased one is kept


class StreamContext(NamedTuple):
    """What was known of a stream of messages when it began. The fields' names are stored."""

    boot: str | None = None  # of this computer, if its clock gave the times of arrival
    topic: str | None = None
    channel: str | None = None  # that the topic names
    is_late: bool = False  # Its messages had waited at a broker for an unknown time.
    header: Sequence[str] | None = None  # the names that the connection before it had sent
    is_format_1: bool = False  # Release 0.1.0 stored it, without its topics.

    def stated(self) -> dict[str, Any]:
        """Returns the fields that are set."""
        return {name: value for name, value in self._asdict().items() if value}


NO_CONTEXT = StreamContext()


def under_topic(channel: str | None, field: str) -> str:
    """Returns the name of a field's channel, in a message whose topic may name a channel."""
    if not channel:
        return field
    return channel if field == "value" else f"{channel}.{field}"


class Stream(NamedTuple):
    """One generation of a file, or one connection's messages."""

    id: int
    device: str
    collector: str
    holds_readings: bool
    name: str
    format: str | None  # a stream of messages has one; a file has none
    label: str | None  # goes before the sources of its readings
    size: int
    last_record: int
    context: StreamContext = NO_CONTEXT


class Record(NamedTuple):
    """One delivery of bytes to a stream."""

    number: int
    epoch: bytes
    stream: int
    commit: int
    arrival: int
    url: str
    size: int
    sha256: bytes
    stream_sha256: bytes
    boot: str | None = None  # of this computer, if its clock gave the arrival
    forwarded_as: str | None = None

    @property
    def id(self) -> str:
        return self.forwarded_as or self.own_id

    @property
    def own_id(self) -> str:
        """The UUID that holds the record's number, by which rules name it."""
        return ids.record_id(self.epoch, self.number)
