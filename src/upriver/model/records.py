"""Records, which are bytes as they arrived, and the streams that they form."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from io import BufferedIOBase
from typing import NamedTuple

from upriver.model import ids

Opener = Callable[[], AbstractContextManager[BufferedIOBase]]

IN_ZIP = "!/"  # in a URL, between a zip file and the member of it that was stored


class Origin(NamedTuple):
    """Where a file came from, and for whom."""

    device: str
    collector: str
    holds_readings: bool
    name: str
    url: str
    is_chosen: bool = False  # whether someone named this very file; then even an erased one is kept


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
    forwarded_as: str | None = None

    @property
    def id(self) -> str:
        return self.forwarded_as or self.own_id

    @property
    def own_id(self) -> str:
        """The UUID that holds the record's number, by which rules name it."""
        return ids.record_id(self.epoch, self.number)
