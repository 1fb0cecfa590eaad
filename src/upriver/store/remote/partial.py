"""A store in memory, made from an excerpt. Its data stays in storage, and new chunks go there."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from upriver.model.bundles import Bundle
from upriver.model.extents import StreamExtent
from upriver.model.readings import Level, Track
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, BEGINNING, Span
from upriver.store.approvals import Approvals
from upriver.store.blobs import Blob, Blobs
from upriver.store.catalog import Catalog
from upriver.store.columns import BLOBS, SLICES, STREAM_EXTENTS, TOMBSTONES, TRACKS
from upriver.store.database import StoreDatabase
from upriver.store.headings import Headings
from upriver.store.history import History
from upriver.store.plans import Plans
from upriver.store.records.journal import Journal
from upriver.store.remote.excerpts import EXCERPT_COLUMNS, Additions, Excerpt
from upriver.store.remote.storage import Storage
from upriver.store.rows.chunks import Chunks
from upriver.store.rows.slices import ChunkSlice, ChunkSlices
from upriver.store.rows.tail import Tombstone
from upriver.store.rows.tiers import Tier
from upriver.store.rules import Rules
from upriver.store.store import Store


class ExcerptTooShort(Exception):
    """The work needs something that its excerpt lacks."""


class PartialStore(Store):
    """The store that a worker sees: one excerpt, in memory."""

    def __init__(self, excerpt: Excerpt, storage: Storage, scratch: str, dry_run: bool) -> None:
        self._excerpt = excerpt
        self.database = database = StoreDatabase(Path(":memory:"), create=True)
        database.connection.pragma("foreign_keys", False)
        for table, rows in excerpt.tables.items():
            for row in rows:
                database.insert(table, EXCERPT_COLUMNS[table], row)
        for blob in excerpt.blobs:
            database.insert("blobs", BLOBS, blob)
        self.blobs = _PartialBlobs(database, storage, scratch, dry_run)
        self.journal = Journal(database, self.blobs)
        self.slices = _PartialSlices(database, self.blobs)
        self.chunks = _PartialChunks(database, self.slices, excerpt)
        self.history = History(database)
        self.rules = Rules(database)
        self.approvals = Approvals(database, self.rules)
        self.headings = Headings(database)
        self.catalog = _PartialCatalog(database, excerpt)
        self.plans = Plans(database, self.catalog)
        self._planned = self.plans.in_force(self.catalog.devices())

    def additions(self) -> Additions:
        """Ends the work, and returns what it added."""
        self.chunks.empty_tail()
        excerpt, rows = self._excerpt, self.database.rows
        given = {row[0]: ChunkSlice(*row).live_rows for row in excerpt.tables["pieces"]}
        slices = [ChunkSlice(*row) for row in rows(f"SELECT {SLICES} FROM pieces ORDER BY id")]
        tombstones = rows(
            f"SELECT {TOMBSTONES} FROM cuts WHERE rowid > ?", len(excerpt.tables["cuts"])
        )
        planned = self.plans.in_force(self.catalog.devices())
        streams = [row[0] for row in excerpt.tables["streams"] if row[0] not in excerpt.described]
        decodings = map(self.catalog.decoding, streams)
        return Additions(
            excerpt.commit,
            {row[0]: Track(*row[1:]) for row in rows(f"SELECT {TRACKS} FROM tracks ORDER BY id")},
            self.blobs.select("id > ?", max((blob.id for blob in excerpt.blobs), default=0)),
            [chunk_slice for chunk_slice in slices if chunk_slice.id not in given],
            [(chunk_slice, Tombstone(*tombstone)) for chunk_slice, *tombstone in tombstones],
            {p.id: given[p.id] - p.live_rows for p in slices if p.live_rows < given.get(p.id, 0)},
            self._planned - planned,
            planned - self._planned,
            [decoding for decoding in decodings if decoding],
            [StreamExtent(*row) for row in rows(f"SELECT {STREAM_EXTENTS} FROM yields")],
            {stream: self.headings.of_stream(stream) for stream in streams},
            excerpt.continued,
        )


class _PartialBlobs(Blobs):
    def __init__(
        self, database: StoreDatabase, storage: Storage, scratch: str, dry_run: bool
    ) -> None:
        super().__init__(database, storage)
        self._scratch, self._dry_run = scratch, dry_run

    def put(self, kind: str, data: bytes, tier: int = Tier.FINAL) -> int:
        """Uploads a chunk.

        One that is yet to be merged, or is a dry run's, is a temporary object.
        """
        blob = Blob(0, kind, len(data), sha256(data).digest(), tier, None, 0)
        stays = blob.is_final and not self._dry_run
        name = self.storage_to_read().keep(data, None if stays else self._scratch)
        return self.add_moved(blob._replace(object=name))


class _PartialChunks(Chunks):
    def __init__(self, database: StoreDatabase, slices: ChunkSlices, excerpt: Excerpt) -> None:
        super().__init__(database, slices)
        self._horizons = excerpt.horizons

    def read(self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None) -> Rows:
        # A search for the n-th earlier row needs no such check: with slices left out it can only
        # end too far back, and the read that follows is then refused.
        if span.start < self._horizons.get((level, track), BEGINNING):
            raise ExcerptTooShort
        return super().read(level, track, span, as_of)


class _PartialSlices(ChunkSlices):
    def write(
        self,
        level: Level,
        bundles: Sequence[Bundle],
        *,
        final: bool = True,
        unnumbered: bool = True,
    ) -> int | None:
        """Writes a chunk as final, so that large chunks do not pass through the coordinator."""
        return super().write(level, bundles, final=final, unnumbered=unnumbered)


class _PartialCatalog(Catalog):
    def __init__(self, database: StoreDatabase, excerpt: Excerpt) -> None:
        super().__init__(database)
        self._continued = excerpt.continued

    def extents_from(self, stream: int) -> list[StreamExtent]:
        """Refuses for a stream whose beginning was left out, since it has to start again."""
        if stream in self._continued:
            raise ExcerptTooShort
        return super().extents_from(stream)
