"""The live service's commits: the same decoding and derivation, with plans kept between ticks."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from uuid import uuid4

from upriver.decode.formats import FORMATS
from upriver.engine.engine import Engine
from upriver.engine.lineage import describe_live
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.streams.decoding import StreamDecoding, is_current
from upriver.engine.streams.intake import Decoded
from upriver.engine.streams.marking import mark_codes
from upriver.engine.ticks.live_plans import LivePlans
from upriver.model.backoff import Backoff
from upriver.model.commits import LIVE_START, TICK, Commit
from upriver.model.errors import StoreError
from upriver.model.progress import silent
from upriver.model.records import NO_CONTEXT, PLAIN_FORMATS, StreamContext

log = logging.getLogger(__name__)

LARGE_FILE = 2**20  # bytes to decode
_LONGEST_PAUSE = 60  # seconds before a stream that fails is tried again


@dataclass(eq=False)
class Source:
    """A stream of messages. It enters the journal with its first."""

    collector: str
    url: str
    format: str
    device: str
    label: str | None
    context: StreamContext = NO_CONTEXT
    stream: int | None = None

    @classmethod
    def of_collector(cls, name: str, url: str, format: str, device: str) -> Self:
        """Returns a collector's source.

        Where several instruments may feed one series, the collector's name tells them apart.
        """
        is_labelled = format in FORMATS and FORMATS[format].one_of_several
        return cls(name, url, format, device, name if is_labelled else None)


@dataclass
class Arrived:
    """The messages that came from one source since the last tick."""

    source: Source
    messages: list[bytes] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)
    identifiers: list[str] | None = None  # those that forwarded messages came with


class _Failure(NamedTuple):
    cause: str
    backoff: Backoff
    retry_at: float


class LiveRun:
    """Commits each tick's messages, and makes their values."""

    def __init__(self, engine: Engine, *, decodes: bool) -> None:
        """Starts a run. Without `decodes` it only stores, and another process makes the values."""
        self._engine, self._store, self._decodes = engine, engine._store, decodes
        self._failed: dict[int, _Failure] = {}  # by stream
        self.leaves_files = False  # that are too large for a tick, to `decode_files`
        self._forget()

    @property
    def fault(self) -> str | None:
        """Why some messages have only been stored."""
        return next((failure.cause for failure in self._failed.values()), None)

    @property
    def is_behind(self) -> bool:
        """Whether something may need decoding, though nothing has arrived here."""
        return self._decodes and (self._store.history.head() != self._head or bool(self._due()))

    def commit(self, arrived: Sequence[Arrived]) -> None:
        """Stores one tick's messages, and processes them.

        If the store cannot be written, it raises StoreError and has stored nothing.
        """
        try:
            self._commit(arrived, lambda waiting: waiting if self._decodes else set())
        except Exception:
            self._forget()
            if not self._decodes:
                raise
            # Whatever went wrong in making values, the bytes come first.
            for stream in sorted(self._commit(arrived, lambda _: set())):
                self._try_alone(stream)

    def _try_alone(self, stream: int) -> None:
        try:
            self._commit([], lambda _: {stream})
        except Exception as error:
            log.debug("processing failed", exc_info=True)
            self._forget()
            before = self._failed.get(stream)
            backoff = before.backoff if before else Backoff(1, _LONGEST_PAUSE)
            pause = backoff.next_pause() if before else 0  # The first retry is at the next tick.
            cause = str(error) if isinstance(error, StoreError) else repr(error)
            self._failed[stream] = _Failure(cause, backoff, time.monotonic() + pause)

    def _due(self) -> set[int]:
        now = time.monotonic()
        return {stream for stream, failure in self._failed.items() if failure.retry_at <= now}

    def _forget(self) -> None:
        self._head = self._rules_version = -1
        self._run: str | None = None
        self._plans: LivePlans | None = None

    def _commit(
        self, arrived: Sequence[Arrived], choose: Callable[[set[int]], set[int]]
    ) -> set[int]:
        """Stores, and processes the chosen of the streams that wait. Returns all of those."""
        opened: dict[Source, int] = {}
        with self._engine.transaction(TICK) as transaction:
            commit = transaction._commit
            fed = {stream for part in arrived if (stream := self._append(part, commit, opened))}
            others = self._since(commit) if self._decodes else set()
            waiting = (fed | others) - self._failed.keys() | self._due()
            if chosen := choose(waiting):
                self._process(commit, chosen)
            commit.summary = commit.summary or ("live" if fed or opened or chosen else "")
        self._head = commit.id if commit.summary else commit.id - 1
        for source, stream in opened.items():
            source.stream = stream
        for stream in chosen:
            self._failed.pop(stream, None)
        return waiting

    def _append(self, part: Arrived, commit: Commit, opened: dict[Source, int]) -> int | None:
        """Stores one source's messages, and returns their stream if any was new."""
        journal, source = self._store.journal.messages, part.source
        stream = source.stream or opened.get(source)
        if stream is None:
            about = source.device, source.collector, source.url, source.format, source.label
            stream = opened[source] = journal.open_stream(*about, self._context_of(source))
        is_new = journal.append(stream, commit.id, part.messages, part.arrivals, part.identifiers)
        return stream if is_new else None

    def _context_of(self, source: Source) -> StreamContext:
        if source.format not in PLAIN_FORMATS:
            return source.context
        from upriver.engine.streams.live_formats import last_header

        header = last_header(self._store, source.collector, source.url, source.context.topic)
        return source.context._replace(header=header)

    def _since(self, commit: Commit) -> set[int]:
        """Takes note of other processes' commits, and returns the streams that they left."""
        if commit.id - 1 == self._head:
            return set()
        if self._plans:
            self._plans.note_commits(self._head, commit.id - 1)
        waiting = set(self._store.catalog.streams_to_decode(is_current))
        large = set(filter(self._is_large_file, waiting))
        self.leaves_files |= bool(large)
        return waiting - large

    def _is_large_file(self, stream: int) -> bool:
        journal, decoding = self._store.journal, self._store.catalog.decoding(stream)
        read = decoding.through_record if decoding and is_current(decoding.decoder) else 0
        return sum(record.size for record in journal.records_of(stream, read)) > LARGE_FILE

    def _process(self, commit: Commit, streams: set[int]) -> None:
        store = self._store
        if (version := store.rules.version()) != self._rules_version:
            self._rulebook, self._rules_version = Rulebook(store), version
            self._run = str(uuid4())
            store.history.add_run(self._run, describe_live(self._run, commit))
            commit.action = LIVE_START
            commit.summary = "a live run starts; its ticks are not listed"
        commit.run = self._run

        decoded = Decoded()
        for stream in map(store.journal.stream, sorted(streams)):
            decoding = StreamDecoding(store, self._rulebook, stream, commit.id, decoded)
            decoding.run(silent, restart=False)
        mark_codes(store, commit.id, decoded.dirty, decoded.codes)
        self._plans = self._plans or LivePlans(store, self._rulebook)
        self._plans.derive(commit, decoded, self._rulebook)
