"""Units of work for other machines. Each is a function of addresses and rules alone."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from upriver.clients.buckets import StorageSettings
from upriver.engine.comparing import Effect
from upriver.engine.lineage import Lineage
from upriver.engine.planning.rulebook import Rulebook, StreamRules
from upriver.engine.processing import LocalExecutor, Processing
from upriver.engine.streams.intake import Decoded
from upriver.model.commits import Commit
from upriver.model.errors import InputError
from upriver.model.progress import silent
from upriver.model.records import Stream
from upriver.model.spans import Span, union
from upriver.store import Store
from upriver.store.remote.excerpts import Additions, Excerpt
from upriver.store.remote.partial import ExcerptTooShort, PartialStore
from upriver.store.remote.storage import Storage


@dataclass
class Result:
    """What a worker made of one unit."""

    additions: Additions
    decoded: Decoded
    lineage: Lineage
    changes: dict[int, list[Span]]
    effects: list[Effect]

    def add_to(self, run: Processing) -> None:
        tracks = self.additions.add_to(run.store, run.commit.id)
        for decoding in self.additions.decodings:
            ends = [(tracks[track], *span) for track, *span in decoding.progress["end_spans"]]
            progress = decoding.progress | {"end_spans": ends}
            run.store.catalog.save_decoding(decoding._replace(progress=progress))
            run.store.headings.note_reading(decoding.stream, run.commit.id)
        for track, spans in self.decoded.dirty.items():
            run.decoded.dirty[tracks[track]] += spans
        run.decoded.codes.add(self.decoded.codes, tracks)
        run.decoded.readings |= self.decoded.readings
        run.decoded.records |= self.decoded.records
        run.lineage.add(self.lineage)
        for track, spans in self.changes.items():
            run.commit.changes[tracks[track]] += spans


@dataclass
class Decode:
    """A unit that decodes some streams."""

    excerpt: Excerpt
    rules: dict[int, StreamRules]  # by stream
    restart: set[int]

    def work(self, store: PartialStore, commit: Commit) -> Result:
        run = Processing(store, commit, _DecodingRules(store, self.rules), silent)
        LocalExecutor().decode(run, [*self.rules], self.restart)
        run.decoded.dirty = {track: union(spans) for track, spans in run.decoded.dirty.items()}
        return Result(store.additions(), run.decoded, run.lineage, {}, [])


@dataclass
class Derive:
    """A unit that derives the values of some series."""

    excerpt: Excerpt
    devices: list[str]
    new_readings: dict[int, list[Span]]
    again: Mapping[str, Span]

    def work(self, store: PartialStore, commit: Commit) -> Result:
        run = Processing(store, commit, Rulebook(store), silent, Decoded(self.new_readings))
        run.rulebook.read_ahead(self.devices)
        LocalExecutor().derive(run, self.devices, self.again)
        run.lineage.note_rules(run.rulebook)  # They are parsed here, and not on the coordinator.
        effects = LocalExecutor().effects(run)
        return Result(store.additions(), Decoded(), run.lineage, commit.changes, effects)


Unit = Decode | Derive


class _DecodingRules(Rulebook):
    """A rulebook with each stream's rules ready made, since rules can name other streams."""

    def __init__(self, store: Store, by_stream: dict[int, StreamRules]) -> None:
        super().__init__(store)
        self._by_stream = by_stream

    def for_stream(self, stream: Stream) -> StreamRules:
        return self._by_stream[stream.id]


@dataclass
class SharedStorage:
    """The storage that a run's machines share. It says where secrets are, and holds none."""

    settings: StorageSettings
    workspace: Path
    scratch: str  # what the names of the run's temporary objects start with
    mark: str  # one of those
    dry_run: bool
    holder: str | None  # whose the objects that stay are

    def perform(self, unit: Unit, cache_folder: Path) -> Result | None:
        """Does one unit on a worker. Returns None if its excerpt proves too short."""
        storage = Storage(self.settings, self.workspace, cache_folder, self.holder)
        if not storage.has(self.mark):
            raise InputError(f"{storage.url} is not the same place there as here")
        store = PartialStore(unit.excerpt, storage, self.scratch, self.dry_run)
        with closing(storage), closing(store):
            try:
                return unit.work(store, Commit(unit.excerpt.commit, 0, "run", "", ""))
            except ExcerptTooShort:
                return None
