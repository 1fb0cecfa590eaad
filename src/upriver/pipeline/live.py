"""The live service's commits: the same decoding and derivation, with plans kept between ticks."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import uuid4

from upriver.correct.step import Step
from upriver.model.errors import StoreError
from upriver.model.progress import silent
from upriver.model.readings import Track
from upriver.pipeline.decoding import StreamDecoding, decoder_names
from upriver.pipeline.deriving import Derivation
from upriver.pipeline.intake import Decoded
from upriver.pipeline.lineage import describe_live
from upriver.pipeline.planner import Planner
from upriver.pipeline.processing import selected_devices, tracks_to_update
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store
from upriver.store.history import LIVE_START, TICK, Commit

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Source:
    """A stream of messages. It enters the journal with its first."""

    collector: str
    url: str
    format: str
    device: str
    label: str | None
    stream: int | None = None


@dataclass
class Arrived:
    source: Source
    messages: list[bytes] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)
    identifiers: list[str] | None = None  # those that forwarded messages came with


class LiveRun:
    def __init__(self, store: Store, author: str, *, decodes: bool) -> None:
        """Without `decodes` it only stores, and another process makes the values."""
        self._store, self._author, self._decodes = store, author, decodes
        self.fault: str | None = None  # why the last tick's messages were only stored
        self._forget()

    @property
    def is_behind(self) -> bool:
        """Whether another process has committed something that may need decoding."""
        return self._decodes and not self.fault and self._store.history.head() != self._head

    def commit(self, arrived: Sequence[Arrived]) -> None:
        """Raises StoreError, and has then stored nothing, if the store cannot be written."""
        try:
            self._commit(arrived, self._decodes)
            self.fault = None
        except Exception as error:
            self._forget()
            if not self._decodes:
                raise
            # Whatever went wrong in making values, the bytes come first.
            self._commit(arrived, decode=False)
            log.debug("processing failed", exc_info=True)
            self.fault = str(error) if isinstance(error, StoreError) else repr(error)
            self._forget()

    def _forget(self) -> None:
        self._head = self._rules_version = -1
        self._run: str | None = None
        self._planner: Planner | None = None

    def _commit(self, arrived: Sequence[Arrived], decode: bool) -> None:
        store, opened, streams = self._store, dict[Source, int](), set()
        with store.committing(TICK, self._author) as commit:
            for part in arrived:
                source = part.source
                stream = source.stream or opened.get(source)
                if stream is None:
                    about = (
                        source.device,
                        source.collector,
                        source.url,
                        source.format,
                        source.label,
                    )
                    stream = opened[source] = store.journal.messages.open_stream(*about)
                messages = (part.messages, part.arrivals, part.identifiers)
                if store.journal.messages.append(stream, commit.id, *messages):
                    streams.add(stream)
            if decode:
                if commit.id - 1 != self._head:
                    self._planner = None
                    streams.update(store.catalog.streams_to_decode(decoder_names()))
                if streams:
                    self._process(commit, streams)
            commit.summary = commit.summary or ("live" if streams or opened else "")
        self._head = commit.id if commit.summary else commit.id - 1
        for source, stream in opened.items():
            source.stream = stream

    def _process(self, commit: Commit, streams: set[int]) -> None:
        store = self._store
        if (version := store.history.rules_version()) != self._rules_version:
            self._rulebook, self._rules_version, self._planner = Rulebook(store), version, None
            self._run = str(uuid4())
            store.history.add_run(self._run, describe_live(self._run, self._rulebook, commit))
            commit.action, commit.summary = (
                LIVE_START,
                "a live run starts; its ticks are not listed",
            )
        commit.run = self._run

        decoded = Decoded()
        for stream in map(store.journal.stream, sorted(streams)):
            StreamDecoding(store, self._rulebook, stream, commit.id, decoded).run(
                silent, restart=False
            )
        dirty = [*map(store.catalog.track, decoded.dirty)]
        if self._planner and not decoded.withdrew and all(map(self._planner.knows, dirty)):
            tracks = [*dirty, *self._dependants]
        else:
            self._planner = planner = Planner(store, self._rulebook)
            readers = [
                entry.rule for entry in self._rulebook.of_kind(Step) if entry.rule.references
            ]
            devices = selected_devices(store, readers)
            tracks = tracks_to_update(store, self._rulebook, planner, decoded, devices)
            self._dependants: list[Track] = [
                track for track in tracks if any(use.links for use in planner.plan(track).uses)
            ]
        Derivation(store, self._planner, commit, decoded.dirty, None).run(tracks, {}, silent)
