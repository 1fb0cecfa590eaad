"""One repair. Each of its steps is atomic, so it may be killed and run again."""

import shutil
from contextlib import closing, suppress

from upriver.engine.repair import originals
from upriver.engine.repair.recent import mend_tail
from upriver.engine.repair.replay import Replay, streams_behind
from upriver.engine.repair.rewriting import Overtaken, ranges_of, rewrite
from upriver.engine.transaction import begin
from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.model.readings import LEVELS
from upriver.store import Store
from upriver.store.blobs import Blob
from upriver.store.checking import damaged_blobs
from upriver.store.damage import contents
from upriver.store.slices import ChunkSlice

_ATTEMPTS = 5


class Repair:
    """Only one may run at a time, since they share a scratch folder."""

    def __init__(self, store: Store, backup: Store | None, author: str, progress: Progress) -> None:
        self._store, self._backup, self._author, self._progress = store, backup, author, progress
        self._scratch = store.folder / "repair"
        self._done: list[str] = []

    def run(self) -> list[str]:
        """Says what it did. What it could not mend is left as it was."""
        self._done += mend_tail(self._store, self._backup)
        for _ in range(_ATTEMPTS):
            shutil.rmtree(self._scratch, ignore_errors=True)
            try:
                with suppress(Overtaken):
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
            spoilt = store.journal.streams_in([blob.id for blob in left])
            pieces = [piece for blob in left for piece in store.slices.in_chunk(blob.id)]
            if not (pieces := self._within_reach(pieces, spoilt)):
                return
            ranges = ranges_of(pieces)
            replay = Replay(store, self._scratch, streams_behind(store, ranges) - spoilt)
        with closing(replay):
            replay.play(ranges, min(piece.from_commit for piece in pieces), self._progress)
            with replay.reading():
                self._rebuild(replay, left, pieces)

    def _restore(self, blob: Blob) -> bool:
        with closing(originals.copies(self._store, blob, self._backup)) as copies:
            return any(self._put_back(blob, data, origin) for origin, data in copies)

    def _put_back(self, blob: Blob, data: bytes, origin: str) -> bool:
        # An empty chunk stands for damaged rows of the tail.
        if not (data and self._store.blobs.put_back(blob, data)):
            return False
        held = contents(self._store.database, blob.id)
        self._done.append(f"Put back {held}, byte for byte, from {origin}.")
        return True

    def _within_reach(self, pieces: list[ChunkSlice], spoilt: set[int]) -> list[ChunkSlice]:
        """Without the chunks of any device whose lost readings came from damaged raw bytes."""
        catalog, readings = self._store.catalog, ranges_of(pieces, "decoded")
        devices = {
            catalog.track(row.track).device
            for stream in spoilt
            for row in catalog.extents_from(stream)
            if any(map(row.span.overlaps, readings.get(row.track, ())))
        }
        stuck = {piece.blob for piece in pieces if catalog.track(piece.track).device in devices}
        return [piece for piece in pieces if piece.blob not in stuck]

    def _rebuild(self, replay: Replay, damaged: list[Blob], pieces: list[ChunkSlice]) -> None:
        store, wanted = self._store, {piece.blob for piece in pieces}
        unreadable = {blob.id for blob in damaged if blob.kind in LEVELS} | store.blobs.lost()
        for blob in (blob for blob in damaged if blob.id in wanted):
            with store.reading():
                data = originals.from_replay(store, replay, blob, unreadable)
            if self._put_back(blob, data, "raw"):
                unreadable.remove(blob.id)
        if pieces := [piece for piece in pieces if piece.blob in unreadable]:
            blobs = sorted(wanted & unreadable)
            with begin(store, "repair", self._author) as transaction:
                commit = transaction._commit
                rewrite(store, replay, commit, pieces, self._progress)
                commit.summary = f"rebuilt from raw, without history: chunk {str(blobs)[1:-1]}"
            for number in blobs:
                held = contents(store.database, number)
                self._done.append(f"Rebuilt {held} from raw, in commit {commit.id}.")
