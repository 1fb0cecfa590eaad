"""Gaps and conflicts in a track's whole history, without reading again what has not changed."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from upriver.engine import levels, thinning
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import StoreError
from upriver.model.files import write_whole
from upriver.model.packing import pack, unpack
from upriver.model.readings import LEVELS
from upriver.model.rows import Column
from upriver.model.spans import END, Span
from upriver.model.version import __version__

FILE = "findings"  # in the store's folder; it can be deleted


class Finding(NamedTuple):
    """The gaps and conflicts in one window of a track."""

    gaps: Column  # the time before each and the time after, in two columns
    disputed: int  # times
    first_and_last: list[int]  # of those
    latest: list[int]  # the track's last time so far, if it has any


class Findings:
    """A cache of findings.

    Each is kept under a digest of all that it depends on, so none can be out of date.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._store, self._path = snapshot._store, snapshot._store.folder / FILE
        self._known: dict[str, Finding] = {}
        self._used: dict[str, Finding] = {}
        with suppress(OSError, StoreError):
            gaps, (version, rest) = unpack(self._path.read_bytes())
            if version == __version__:
                self._known = {key: Finding(gaps[key].reshape(-1, 2), *rest[key]) for key in rest}

    def of(self, track: int) -> Iterator[Finding]:
        """Yields the finding of each of a track's windows."""
        latest: list[int] = []
        for window in levels.windows(self._store, [track]):
            key = self._key(track, window, latest)
            found = self._known.get(key or "") or self._find(track, window, latest)
            if key:
                self._used[key] = found
            latest = found.latest
            yield found

    def save(self) -> None:
        """Saves the cache if it can. The workspace may be read-only, or the disk full."""
        if self._used.keys() != self._known.keys():
            gaps = {key: found.gaps.ravel() for key, found in self._used.items()}
            rest = {key: found[1:] for key, found in self._used.items()}
            with suppress(OSError):
                write_whole(self._path, pack(gaps, [__version__, rest]))

    def _key(self, track: int, window: Span, latest: list[int]) -> str | None:
        """Digests what a finding depends on.

        The last window has no key, since it keeps changing.
        """
        if window.stop == END:
            return None
        store = self._store
        contents = [store.chunks.fingerprint(level, track, window) for level in LEVELS]
        cover = store.plans.cover(track, window)
        about = repr((track, window, latest, cover, contents))
        return None if None in contents else sha256(about.encode()).hexdigest()[:32]

    def _find(self, track: int, window: Span, latest: list[int]) -> Finding:
        rows = levels.read(self._store, track, "corrected", window)
        moments = np.concatenate([np.array(latest, np.int64), rows.time])
        disputed = np.unique(rows.time[levels.in_conflict(rows)])
        return Finding(
            np.empty((0, 2), np.int64) if rows.has_text else thinning.gaps(moments),
            len(disputed),
            [*disputed[:1].tolist(), *disputed[-1:].tolist()],
            moments[-1:].tolist(),
        )
