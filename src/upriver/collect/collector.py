"""What a collector must provide, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from upriver.model.keys import Keys
from upriver.model.records import NO_CONTEXT, StreamContext
from upriver.model.rules import Name

LONGEST_MESSAGE = 2**20
DETECTED = "auto"  # as a format
DEVICE = "{device}"  # in a pattern of topics or files


class CollectorSettings(Keys):
    """An entry `[collect.NAME]`. The URL's scheme picks the collector."""

    url: str
    format: Name
    device: Name

    def purpose(self) -> str:
        """Returns a hash of what is collected, and from where. A new one resets the bookmark."""
        return self.fingerprint(include={"url", "format", "device"})

    def listening_urls(self) -> list[str]:
        """Lists the addresses on which it accepts anyone, without a credential."""
        return []


class FileCollectorSettings(CollectorSettings):
    """The settings of a collector of whole files, whose format shows in their content."""

    format: Name = DETECTED


class Relayed(NamedTuple):
    """Where messages were first collected, for a collector that passes on another's."""

    collector: str
    url: str
    format: str
    device: str
    label: str | None  # what their readings' sources start with
    context: StreamContext = NO_CONTEXT
    keeps_arrivals: bool = False  # They come with the times that another computer gave them.
    is_failure: bool = False  # They are kept as evidence, and are no sign that the feed works.


class Branch(NamedTuple):
    """Some of a collector's own messages that form a stream apart, such as one topic's."""

    device: str | None = None  # in place of the collector's
    format: str | None = None  # likewise
    source: str | None = None  # goes into their readings' sources
    context: StreamContext = NO_CONTEXT


class Stored(NamedTuple):
    """A message that is in the journal."""

    data: bytes
    forwarded_as: str | None  # the UUID that it came with


class FoundFile(NamedTuple):
    """A file to store, with the name and the URL that the journal is to have for it."""

    path: Path
    name: str
    url: str
    device: str | None = None  # if its path names one


class StreamWriter(Protocol):
    """One stream: messages that belong in order, such as those of one connection."""

    async def put(self, messages: Sequence[bytes]) -> None:
        """Stores each message as a record, dated now. Waits only while the store is behind."""

    async def forward(
        self, messages: Sequence[bytes], arrivals: Sequence[int], identifiers: Sequence[str] | None
    ) -> None:
        """Stores messages with their first time of arrival and UUID. Repeats are left out.

        On one stream, use either this with identifiers, or `put`.
        """

    async def settled(self) -> None:
        """Waits until all that was put is durable. Acknowledge nothing to a sender before."""

    async def saved(self) -> None:
        """Waits as `settled` does, but only for the spool while another writer holds the store.

        It is for senders that cannot wait long. On one stream, use either this or `settled`.
        """


class Sink(Protocol):
    """A collector's way to store data, keep its place and report how it is doing."""

    @property
    def name(self) -> str:
        """The name of the collector's entry."""

    def open(self, origin: Relayed | Branch | None = None) -> AbstractContextManager[StreamWriter]:
        """Starts a stream. While any is open, the collector counts as connected."""

    async def last(
        self, *, url: str | None = None, format: str | None = None, label: str | None = None
    ) -> Stored | None:
        """Returns the latest record of any matching stream, once all that was put is durable.

        Resuming from it is exact, since no crash or restored backup can separate it from the data.
        """

    async def last_on(self, topic: str) -> bytes | None:
        """Returns this collector's latest message on a topic, once all that was put is durable."""

    def is_message(self, reply: bytes) -> bool:
        """Tells whether a reply has values and no time, so that it is a message and not a file."""

    async def deliver(
        self, path: Path, *, name: str, url: str, device: str | None = None
    ) -> str | None:
        """Stores what is new in a file as `ingest` does, and returns once that is durable.

        Returns why it could not be decoded, if so. Raises if it could not be stored.
        """

    async def deliver_together(self, files: Sequence[FoundFile]) -> dict[str, str | None]:
        """Stores many files in few commits. Returns what `deliver` would for each, by name.

        Any that it leaves out were not stored, and `deliver` will tell why.
        """

    async def recall(self) -> Any:
        """Returns what was last remembered under these settings, or None."""

    async def remember(self, bookmark: Any, pages: Mapping[str, bytes | None] = {}) -> None:
        """Keeps any JSON, once all that was put is durable. A crash may leave the one before.

        `pages` are for what is too large to write whole each time. None removes one.
        """

    async def page_names(self) -> list[str]:
        """Lists the pages that `remember` has kept."""

    async def pages(self, names: Sequence[str]) -> dict[str, bytes]:
        """Reads pages that `remember` has kept, by name."""

    async def sync_rules(self, table: str, rows: bytes) -> list[str]:
        """Stores a table of corrections and makes its rules match. Returns its rows' faults."""

    async def missing_zone(self) -> str | None:
        """Returns a warning if the latest messages wait for a rule to give them a zone."""

    def connected(self) -> None:
        """Reports that the collector is working. One that opens a stream need not call it."""

    def stored(self, records: int) -> None:
        """Counts records that the collector has put into the journal by itself."""

    def lost(self, messages: int) -> None:
        """Counts messages that were sent to this collector and will never be stored."""

    def warn(self, problem: str | Sequence[str] | None) -> None:
        """Shows in `status` what is wrong while the collector carries on. None ends it."""


SettingsT = TypeVar("SettingsT", bound=CollectorSettings)


class Collector(ABC, Generic[SettingsT]):
    """The base of every collector: it brings data from one kind of source to a sink."""

    Settings: ClassVar[type[CollectorSettings]] = CollectorSettings

    def __init__(self, settings: SettingsT, folder: Path) -> None:
        """Checks the settings, and opens nothing.

        Raises UpriverError for what can never work, such as a missing extra.
        """
        self.settings = settings
        self.folder = folder

    def for_trial(self, scratch: Path) -> "Collector[SettingsT]":
        """Returns one for a sink that keeps nothing, or raises InputError if none can be had.

        It must tell no sender that data is safe, and must not disturb a service that is running.
        """
        return self

    def clash_with(self, other: "Collector[Any]") -> str | None:
        """Says why this cannot run beside another collector, if so."""
        return None

    @abstractmethod
    async def run(self, sink: Sink) -> None:
        """Collects until cancelled, and must not block the event loop.

        To reconnect, raise: the message goes to `status`, and `run` is called again after a pause.
        """
