"""Readings of any tracks as arrays, in stream order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, repeat
from operator import itemgetter

import numpy as np

from upriver.model.readings import Track
from upriver.model.rows import Column

Reading = tuple[int, int, Track, float | str | None]


@dataclass
class Columns:
    """Readings as one array for each of their parts."""

    position: Column
    time: Column
    track: Column  # an index into `tracks`, which are distinct and all used
    tracks: list[Track]
    value: Column  # NaN if it is missing, or text
    text: Column | None = None
    flag: Column | None = None  # Both are given or neither, by `with_words`.
    note: Column | None = None

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> "Columns":
        """Returns the columns of some readings. There must be at least one."""
        # `zip(*readings)` would make an iterator for each, and keep the garbage collector busy.
        positions, times, tracks, cells = (map(itemgetter(n), readings) for n in range(4))
        numbers, size = defaultdict[Track, int](count().__next__), len(readings)
        objects = np.fromiter(cells, object, size)
        is_text = np.fromiter(map(isinstance, objects, repeat(str)), np.bool_, size)
        return cls(
            np.fromiter(positions, np.int64, size),
            np.fromiter(times, np.int64, size),
            np.fromiter(map(numbers.__getitem__, tracks), np.int32, size),
            list(numbers),
            np.where(is_text, np.nan, objects).astype(np.float64) + 0.0,  # None becomes NaN
            np.where(is_text, objects, None) if is_text.any() else None,  # type: ignore[call-overload]
        )

    @classmethod
    def merged(cls, parts: Sequence["Columns"]) -> "Columns":
        """Joins several that have no flags, in the order of their positions."""
        if len(parts) == 1:
            return parts[0]
        distinct = dict.fromkeys(track for part in parts for track in part.tracks)
        numbers = {track: number for number, track in enumerate(distinct)}
        order = np.concatenate([part.position for part in parts]).argsort(kind="stable")

        def joined(columns: list[Column]) -> Column:
            return np.concatenate(columns)[order]

        has_text = any(part.text is not None for part in parts)
        texts = (np.full(len(p), None) if p.text is None else p.text for p in parts)
        return cls(
            joined([part.position for part in parts]),
            joined([part.time for part in parts]),
            joined([np.array([numbers[t] for t in p.tracks], np.int32)[p.track] for p in parts]),
            list(numbers),
            joined([part.value for part in parts]),
            joined([*texts]) if has_text else None,
        )
