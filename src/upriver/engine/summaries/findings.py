"""The rows, gaps and conflicts in a track's whole history, from its summaries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upriver.engine import levels
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import cache, memos, tables
from upriver.engine.summaries.cache import Summaries, Tiered
from upriver.engine.summaries.reader import Part, TrackReader
from upriver.engine.summaries.tables import Table
from upriver.model.cadence import rows_before_gaps
from upriver.model.rows import Column
from upriver.model.spans import ALWAYS, BEGINNING, END

_BITS = 56  # Cells of two years give few entries for any history.
_MOST_COMMITS = 64  # Going through more would cost more than a memo saves.
_MOST_GAPS = 2**12  # in a track whose findings go into a memo


class TrackFindings(NamedTuple):
    """What a track's values hold."""

    rows: int
    ends: list[int]  # the first time and the last, if there are rows
    gaps: Column  # the time before each and the time after, in two columns
    disputed: int  # times at which deliveries disagree
    disputed_ends: list[int]  # the first and the last of those


@dataclass(frozen=True)
class _Counts(Tiered):
    """Entries that count rows and conflicts. A gap ends an entry, and lasts until `resumes`."""

    def of_rows(self, part: Part) -> Table:
        time, own = part.rows.time, part.own
        resumes, before = np.full(len(time), BEGINNING), rows_before_gaps(time)
        resumes[before] = time[before + 1]
        disputed = np.flatnonzero(levels.in_conflict(part.rows))
        is_disputed = np.zeros(len(time), np.bool_)
        is_disputed[disputed[tables.firsts_of(time[disputed])]] = True
        time, is_disputed = time[own], is_disputed[own]
        return {
            "time": time,
            "last": time,
            "resumes": resumes[own],
            "rows": np.ones(len(time), np.int64),
            "disputed": is_disputed.astype(np.int64),
            "first_disputed": np.where(is_disputed, time, END),
            "last_disputed": np.where(is_disputed, time, BEGINNING),
        }

    def merge(self, table: Table, firsts: Column) -> Table:
        after_gaps = np.flatnonzero(table["resumes"][:-1] != BEGINNING) + 1
        firsts = tables.distinct(np.sort(np.append(firsts, after_gaps)))
        lasts = tables.lasts_of(firsts, tables.size(table))
        return {
            "time": table["time"][firsts],
            "last": table["last"][lasts],
            "resumes": table["resumes"][lasts],
            "rows": np.add.reduceat(table["rows"], firsts),
            "disputed": np.add.reduceat(table["disputed"], firsts),
            "first_disputed": np.minimum.reduceat(table["first_disputed"], firsts),
            "last_disputed": np.maximum.reduceat(table["last_disputed"], firsts),
        }


class FindingsCache:
    """Remembers each device's findings, so that an unchanged track is not even listed again."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._changed: dict[memos.CommitStamp, dict[int, int] | None] = {}
        self._rows = 0  # of all devices so far, since many small ones are slow to read too

    def findings(self, device: str, tracks: list[int]) -> dict[int, TrackFindings]:
        """Looks through the values of some of a device's tracks."""
        large: dict[int, TrackFindings] = {}

        def find(track: int) -> list[Any] | None:
            found = _findings(self._snapshot, track)
            if len(found.gaps) <= _MOST_GAPS:
                return [*found._replace(gaps=found.gaps.tolist())]
            large[track] = found
            return None

        known = self._remembered(("findings", device), tracks, find)
        return large | {
            track: TrackFindings(rows, ends, np.array(gaps, np.int64).reshape(-1, 2), *disputed)
            for track, (rows, ends, gaps, *disputed) in known.items()
        }

    def extents(self, device: str, tracks: list[int]) -> dict[int, list[int]]:
        """Returns how many values each of some tracks has now, and its first and last time."""
        return self._remembered(
            ("extents", device), tracks, lambda track: [*_count_and_ends(self._snapshot, track)]
        )

    def _remembered(
        self, name: object, tracks: list[int], find: Callable[[int], list[Any] | None]
    ) -> dict[int, list[Any]]:
        """Returns each track's JSON, which starts with its number of rows. None is left out."""
        snapshot, known, is_recent = self._snapshot, {}, False
        if memo := memos.load_memo(snapshot, name):
            stamp, saved = memo
            if stamp not in self._changed:
                self._changed[stamp] = memos.changed_since(snapshot, stamp, _MOST_COMMITS)
            if (changed := self._changed[stamp]) is not None:
                known = {track: found for track, found in saved if track not in changed}
                is_recent = snapshot.number - stamp.number < _MOST_COMMITS // 8
        new = {track: found for track in tracks if track not in known and (found := find(track))}
        known |= new
        self._rows += sum(found[0] for found in known.values())
        if (new or not is_recent) and known and self._rows >= cache.FEWEST_ROWS:
            memos.save_memo(snapshot, name, [*known.items()])
        return known


def _findings(snapshot: Snapshot, track: int) -> TrackFindings:
    """Looks through a track's values, without reading again those that have not changed."""
    if not (found := _entries(TrackReader(snapshot, track, "corrected"))):
        return TrackFindings(0, [], np.empty((0, 2), np.int64), 0, [])
    is_gap = (found["resumes"] != BEGINNING) & can_have_gaps(snapshot, track)
    disputed = int(found["disputed"].sum())
    return TrackFindings(
        int(found["rows"].sum()),
        [int(found["time"][0]), int(found["last"][-1])],
        np.column_stack([found["last"][is_gap], found["resumes"][is_gap]]),
        disputed,
        [int(found["first_disputed"].min()), int(found["last_disputed"].max())] if disputed else [],
    )


def _entries(reader: TrackReader) -> Table:
    summaries, recipe = Summaries(reader), _Counts(_BITS)
    if not summaries.has_few_rows:
        return tables.concat(summaries.read(recipe, ALWAYS))
    rows = reader.read(ALWAYS)  # They are not worth dividing and merging.
    return recipe.of_rows(Part(rows, ALWAYS)) if len(rows) else {}


def _count_and_ends(snapshot: Snapshot, track: int) -> tuple[int, int, int]:
    if known := levels.known_extent(snapshot._store, track):
        return known
    found = _findings(snapshot, track)
    return (found.rows, found.ends[0], found.ends[1]) if found.rows else (0, 0, 0)


def can_have_gaps(snapshot: Snapshot, track: int) -> bool:
    """Tells whether a track is more than text, which mostly comes only when it changes."""
    return not snapshot.has_text(track) or snapshot.has_numbers(track)
