"""One repair. Each of its steps is atomic, so it may be killed and run again."""

import shutil
from contextlib import closing, suppress

from upriver.engine.committing import under_lock
from upriver.engine.repair import originals
from upriver.engine.repair.recent import repair_tail
from upriver.engine.repair.replay import Replay, streams_behind
from upriver.engine.repair.rewriting import RowsChanged, ranges_of, rewrite
from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.model.readings import LEVELS
from upriver.store import Store
from upriver.store.blobs import Blob
from upriver.store.checking import damaged_blobs
from upriver.store.damage import contents
from upriver.store.rows.slices import ChunkSlice

_ATTEMPTS = 5


class Repair:
    """A repair of one store. Only one may run at a time, since they share a scratch folder."""

    def __init__(self, store: Store, backup: Store | None, author: str, progress: Progress) -> None:
        self._store, self._backup, self._author, self._progress = store, backup, author, progress
        self._scratch = store.folder / "repair"
        self._done: list[str] = []

    def run(self) -> list[str]:
        """Repairs what it can, and says what it did. The rest is left as it was."""
        self._done += repair_tail(self._store, self._backup)
        for _ in range(_ATTEMPTS):
            shutil.rmtree(self._scratch, ignore_errors=True)
            try:
                with suppress(RowsChanged):
                    self._attempt()
                    return self._done
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)
        raise StoreError("the damaged ranges keep changing; stop the service, and repair again")

    def _attempt(self) -> None:
        store = self._store
        with store.reading():
            found = [blob for blob, _ in damaged_blobs(store, self._progress)]
            found += store.blobs.select("lost NOT NULL")
        left = [blob for blob in found if not self._restore(blob) and not blob.lost]
        with store.reading():
            damaged_streams = store.journal.streams_in([blob.id for blob in left])
            slices = [
                chunk_slice for blob in left for chunk_slice in store.slices.in_chunk(blob.id)
            ]
            if not (slices := self._rebuildable(slices, damaged_streams)):
                return
            ranges = ranges_of(slices)
            replay = Replay(store, self._scratch, streams_behind(store, ranges) - damaged_streams)
        with closing(replay):
            replay.play(
                ranges, min(chunk_slice.from_commit for chunk_slice in slices), self._progress
            )
            with replay.reading():
                self._rebuild(replay, left, slices)

    def _restore(self, blob: Blob) -> bool:
        with closing(originals.copies(self._store, blob, self._backup)) as copies:
            return any(self._put_back(blob, data, origin) for origin, data in copies)

    def _put_back(self, blob: Blob, data: bytes, origin: str) -> bool:
        # An empty chunk stands for damaged rows of the tail.
        if not (data and self._store.blobs.restore(blob, data)):
            return False
        held = contents(self._store.database, blob.id)
        self._done.append(f"Put back {held}, byte for byte, from {origin}.")
        return True

    def _rebuildable(self, slices: list[ChunkSlice], damaged_streams: set[int]) -> list[ChunkSlice]:
        """Leaves out the chunks of any device whose lost readings came from damaged raw bytes."""
        catalog, readings = self._store.catalog, ranges_of(slices, "decoded")
        devices = {
            catalog.track(row.track).device
            for stream in damaged_streams
            for row in catalog.extents_from(stream)
            if any(map(row.span.overlaps, readings.get(row.track, ())))
        }
        stuck = {
            chunk_slice.blob
            for chunk_slice in slices
            if catalog.track(chunk_slice.track).device in devices
        }
        return [chunk_slice for chunk_slice in slices if chunk_slice.blob not in stuck]

    def _rebuild(self, replay: Replay, damaged: list[Blob], slices: list[ChunkSlice]) -> None:
        store, wanted = self._store, {chunk_slice.blob for chunk_slice in slices}
        unreadable = {blob.id for blob in damaged if blob.kind in LEVELS} | store.blobs.lost()
        for blob in (blob for blob in damaged if blob.id in wanted):
            with store.reading():
                data = originals.from_replay(store, replay, blob, unreadable)
            if self._put_back(blob, data, "raw"):
                unreadable.remove(blob.id)
        if slices := [chunk_slice for chunk_slice in slices if chunk_slice.blob in unreadable]:
            blobs = sorted(wanted & unreadable)
            with under_lock(store, "repair", self._author) as transaction:
                commit, transaction.compares_held = transaction._commit, False
                lost = rewrite(store, replay, commit, slices, self._progress)
                commit.summary = f"rebuilt from raw, without history: chunk {str(blobs)[1:-1]}"
            for number in blobs:
                held = contents(store.database, number)
                self._done.append(f"Rebuilt {held} from raw, in commit {commit.id}.")
            self._done += lost
