"""The newest rows: in memory, and in SQLite as one blob for each commit.

A commit of a few rows to many tracks then writes a page or two, rather than a catalog entry each.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence, Sized
from typing import NamedTuple

import numpy as np

from upriver.model.bundles import Bundle
from upriver.model.packing import pack, unpack
from upriver.model.readings import LEVELS, Level
from upriver.model.rows import COLUMNS, NO_ROWS, Column, Rows, is_constant
from upriver.model.spans import END, Span
from upriver.store.database import StoreDatabase
from upriver.store.rows.notes import decode_note, encode_note

MOST_PARTS = 16  # A part of one row takes as much memory as dozens of rows do.
MANY_TRACKS = 32  # From here on, they are quicker to handle together.
LONG_TRACK = 2**12  # rows; a track with this many is not copied into a bundle
_NUMERIC = [name for name in COLUMNS if name not in ("text", "from_commit", "to_commit")]
_REPEATING = [name for name in _NUMERIC if name not in ("time", "value")]


class Tombstone(NamedTuple):
    """Withdraws the rows in a range: all, or those that one stream gave from a position on."""

    commit: int
    start: int
    stop: int
    stream: int | None
    position: int

    def selects(self, rows: Rows, first: int, last: int) -> Column | bool:
        """Tells which it withdraws, of some rows that lie in its range."""
        if self.stream is None:
            return True
        is_of_stream: Column = rows.stream[first:last] == self.stream
        return is_of_stream & (rows.position[first:last] >= self.position)

    def apply(self, rows: Rows) -> Rows:
        """Returns the rows with those that it withdraws ended.

        They are in time order, and older than it.
        """
        first, last = rows.time.searchsorted((self.start, self.stop))
        hit = (rows.to_commit[first:last] == END) & self.selects(rows, first, last)
        if not hit.any():
            return rows
        to_commit = rows.to_commit.copy()
        to_commit[first:last][hit] = self.commit
        return rows.replace(to_commit=to_commit)


Tombstones = list[tuple[Level, int, Tombstone]]


def _first_to_join(parts: Sequence[Sized]) -> int:
    """Passes over the parts that are longer than all later ones, so that few rows are copied."""
    later = sum(map(len, parts))
    for place, part in enumerate(parts[: MOST_PARTS // 2]):
        if len(part) <= (later := later - len(part)):
            return place
    return 0


class _LevelRows:
    """The rows of one level. They stay in bundles until a track is first asked for by itself."""

    def __init__(self) -> None:
        self.tracks: set[int] = set()
        self._bundles: list[Bundle] = []
        self._separate: dict[int, list[Rows]] = {}  # These outdate what the bundles hold of them.

    def add(self, bundle: Bundle) -> None:
        self.tracks.update(tracks := bundle.tracks.tolist())
        if len(tracks) == 1:
            self._parts(tracks[0])
        separate = self._separate.keys() & tracks
        for track in separate:
            self._separate[track].append(bundle.of_track(track))
            if len(parts := self._separate[track]) > MOST_PARTS:
                first = _first_to_join(parts)
                parts[first:] = [Rows.concat(parts[first:]).in_time_order()]
        if len(separate) < len(tracks):
            self._bundles.append(bundle)
            if len(self._bundles) > MOST_PARTS:
                first = _first_to_join(self._bundles)
                joined = Bundle.merged(self._bundles[first:]).without([*self._separate])
                self._bundles[first:] = [joined]

    def history(self, track: int) -> Rows:
        if track not in self.tracks:
            return NO_ROWS
        if len(parts := self._parts(track)) != 1:
            parts[:] = [Rows.concat(parts).in_time_order()]
        return parts[0]

    def between(self, track: int, span: Span) -> Rows:
        """Returns a track's rows in a range.

        Long parts are not joined, or a run would copy all that it has made for each new window.
        """
        if len(parts := self._separate.get(track, [])) > 1 and len(parts[-1]) >= LONG_TRACK:
            return Rows.concat([part.between(span) for part in parts]).in_time_order()
        return self.history(track).between(span)

    def has_present_rows(self, track: int) -> bool:
        """Tells whether a track has rows that are not withdrawn, and leaves them in bundles."""
        if track not in self.tracks:
            return False
        parts = self._separate.get(track) or (bundle.of_track(track) for bundle in self._bundles)
        return any((part.to_commit == END).any() for part in parts)

    def rewrite(self, track: int, rows: Rows) -> None:
        self._separate[track] = [rows]

    def of_tracks(self, tracks: Column) -> Bundle:
        self._bundle_again(wanted := self._separate.keys() & tracks.tolist())
        separate = [
            Bundle.of_one(track, self.history(track)) for track in wanted & self._separate.keys()
        ]
        bundled = tracks[~np.isin(tracks, [*self._separate])]
        parts = [bundle.only(np.isin(bundle.tracks, bundled)) for bundle in self._bundles]
        return Bundle.merged([part for part in (*parts, *separate) if len(part)])

    def withdraw_each(
        self, tracks: Column, starts: Column, stops: Column, commit: int
    ) -> list[int]:
        """Ends the earlier commits' rows in each track's range. Returns the tracks that had any."""
        self._bundle_again(self._separate.keys() & tracks.tolist())
        found = set[int]()

        def ended(bundle: Bundle) -> Bundle:
            own = np.minimum(tracks.searchsorted(bundle.tracks), len(tracks) - 1)
            firsts = np.where(tracks[own] == bundle.tracks, starts[own], END)
            hit = ~bundle.before(firsts) & bundle.before(stops[own])
            hit &= (bundle.rows.to_commit == END) & (bundle.rows.from_commit < commit)
            if not hit.any():
                return bundle
            found.update(bundle.tracks[bundle.count_each(hit) > 0].tolist())
            return bundle.replace(to_commit=np.where(hit, commit, bundle.rows.to_commit))

        self._bundles = [*map(ended, self._bundles)]
        for track in self._separate.keys() & tracks.tolist():
            self.rewrite(track, ended(Bundle.of_one(track, self.history(track))).rows)
        return sorted(found)

    def everything(self) -> list[Bundle]:
        """Returns all rows, with no track in two bundles.

        Long tracks come alone, which saves copying.
        """
        separate = [Bundle.of_one(track, self.history(track)) for track in sorted(self._separate)]
        short = [self._bundled(), *(bundle for bundle in separate if len(bundle) < LONG_TRACK)]
        return [Bundle.merged(short), *(bundle for bundle in separate if len(bundle) >= LONG_TRACK)]

    def _bundle_again(self, tracks: Collection[int]) -> None:
        """Puts separate tracks back into a bundle, if there are enough to repay that."""
        if len(short := [n for n in tracks if len(self.history(n)) < LONG_TRACK]) >= MANY_TRACKS:
            parts = [Bundle.of_one(track, self._separate.pop(track)[0]) for track in short]
            self._bundles = [
                *(bundle.without(short) for bundle in self._bundles),
                Bundle.merged(parts),
            ]

    def _bundled(self) -> Bundle:
        return Bundle.merged(self._bundles).without([*self._separate])

    def _parts(self, track: int) -> list[Rows]:
        if track not in self._separate:
            self._separate[track] = [bundle.of_track(track) for bundle in self._bundles]
        return self._separate[track]


class Tail:
    """The rows and tombstones of recent commits, which are not in chunks yet."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        self.rows = 0
        self.commits: list[int] = []
        self._levels = {level: _LevelRows() for level in LEVELS}
        self._start_commit()

    @property
    def tracks(self) -> int:
        return sum(len(recent.tracks) for recent in self._levels.values())

    def catch_up(self) -> None:
        """Reads what other connections have added. Call it at the start of a transaction."""
        if self.commits and self._first_saved() != self.commits[0]:
            self.forget()
        stored = self.saved(self.commits[-1] if self.commits else 0)
        loaded = [_unpacked(commit, data) for commit, data in stored]
        self.commits += [commit for commit, _ in stored]
        for level in LEVELS:
            bundles = [added[level] for added, _ in loaded if level in added]
            for bundle in [Bundle.merged(bundles)] if len(bundles) > MOST_PARTS else bundles:
                self._levels[level].add(bundle)
                self.rows += len(bundle)
        for level in LEVELS:
            made = ([found[1:] for found in own if found[0] == level] for _, own in loaded)
            self._replay(level, made)

    def saved(self, after: int = 0) -> list[tuple[int, bytes]]:
        """Returns the blob of each commit after one, in order."""
        sql = "SELECT commit_id, data FROM tail WHERE commit_id > ? ORDER BY commit_id"
        waiting = [row for row in self._database.deferred.tail() if row[0] > after]
        return [*self._database.rows(sql, after), *waiting]

    def _first_saved(self) -> int | None:
        first: int | None = self._database.one("SELECT min(commit_id) FROM tail")
        return first or next((commit for commit, _ in self._database.deferred.tail()), None)

    def _replay(self, level: Level, by_commit: Iterable[list[tuple[int, Tombstone]]]) -> None:
        """Applies the tombstones that other connections made."""
        by_track = defaultdict[int, list[Tombstone]](list)
        for tombstones in by_commit:
            whole = {track: (t.start, t.stop) for track, t in tombstones if t.stream is None}
            if len(whole) == len(tombstones) >= MANY_TRACKS:
                tracks, starts, stops = np.array([(n, *whole[n]) for n in sorted(whole)]).T
                self._levels[level].withdraw_each(tracks, starts, stops, tombstones[0][1].commit)
                continue
            for track, tombstone in tombstones:
                by_track[track].append(tombstone)
        for track, own in by_track.items():
            self._levels[level].rewrite(track, _replayed(self.history(level, track), own))

    def add(self, level: Level, bundle: Bundle) -> None:
        self._levels[level].add(bundle)
        self._added[level].append(bundle)
        self.rows += len(bundle)

    def withdraw(self, level: Level, track: int, tombstone: Tombstone) -> None:
        if (after := tombstone.apply(before := self.history(level, track))) is not before:
            self._levels[level].rewrite(track, after)
            self._tombstones.append((level, track, tombstone))
            if (before.from_commit[after.to_commit != before.to_commit] == tombstone.commit).any():
                self._added_and_withdrawn[level].add(track)

    def withdraw_each(
        self, level: Level, tracks: Column, starts: Column, stops: Column, commit: int
    ) -> None:
        """Ends the earlier commits' rows in a range of each track, given in rising order."""
        if len(tracks):
            hit = self._levels[level].withdraw_each(tracks, starts, stops, commit)
            own = tracks.searchsorted(hit)
            self._tombstones += [
                (level, track, Tombstone(commit, start, stop, None, 0))
                for track, start, stop in zip(
                    hit, starts[own].tolist(), stops[own].tolist(), strict=True
                )
            ]

    def of_tracks(self, level: Level, tracks: Column) -> Bundle:
        """Returns the rows of many tracks, withdrawn ones included."""
        return self._levels[level].of_tracks(tracks)

    def history(self, level: Level, track: int) -> Rows:
        """Returns a track's rows in time order, withdrawn ones included."""
        return self._levels[level].history(track)

    def between(self, level: Level, track: int, span: Span) -> Rows:
        return self._levels[level].between(track, span)

    def has_present_rows(self, level: Level, track: int) -> bool:
        return self._levels[level].has_present_rows(track)

    def bundles(self, level: Level) -> list[Bundle]:
        """Returns all the rows of a level, withdrawn ones included."""
        return self._levels[level].everything()

    def save(self, commit: int) -> None:
        """Stores what a commit did."""
        added = {}
        for level, bundles in self._added.items():
            added[level] = Bundle.merged(bundles)
            if tracks := sorted(self._added_and_withdrawn[level]):
                whole = Bundle.merged([Bundle.of_one(t, self.history(level, t)) for t in tracks])
                left = (whole.rows.from_commit == commit) & (whole.rows.to_commit == END)
                added[level] = Bundle.merged([added[level].without(tracks), whole.where(left)])
        if added or self._tombstones:
            data = _packed(added, self._tombstones)
            if not self._database.deferred.add_tail(commit, data):
                self._database.insert("tail", "commit_id, data", (commit, data))
            self.commits.append(commit)
        self._start_commit()

    def take(self) -> dict[Level, list[Bundle]]:
        """Empties the tail, for its rows to go into chunks."""
        self._database.deferred.fold_without_tail()
        self._database.run("DELETE FROM tail")
        self._start_commit()  # It holds the parts that are about to be joined.
        taken = self.everything()
        self.forget()
        return taken

    def everything(self) -> dict[Level, list[Bundle]]:
        """Returns all its rows, withdrawn ones included."""
        return {level: recent.everything() for level, recent in self._levels.items()}

    def _start_commit(self) -> None:
        self._added: dict[Level, list[Bundle]] = defaultdict(list)
        self._tombstones: Tombstones = []
        # Tracks that lost rows in the commit that added them.
        self._added_and_withdrawn: dict[Level, set[int]] = defaultdict(set)


def _replayed(rows: Rows, tombstones: list[Tombstone]) -> Rows:
    """Ends each row at the first commit that withdrew it, whichever has been applied so far."""
    to_commit = rows.to_commit.copy()
    places = rows.time.searchsorted([(each.start, each.stop) for each in tombstones]).tolist()
    for tombstone, (first, last) in zip(tombstones, places, strict=True):
        # The rows of that commit and later ones were not there to be withdrawn.
        hit = rows.from_commit[first:last] < tombstone.commit
        hit &= tombstone.selects(rows, first, last)
        part = to_commit[first:last]
        np.minimum(part, tombstone.commit, out=part, where=hit)
    return rows.replace(to_commit=to_commit)


def _packed(added: dict[Level, Bundle], tombstones: Tombstones) -> bytes:
    """Packs one commit's rows and tombstones.

    A column that holds one value is stored as one cell.
    """
    columns, about = dict[str, Column](), {}
    for level, bundle in added.items():
        if len(rows := bundle.rows):
            own = {name: rows.columns[name] for name in _NUMERIC}
            own |= {name: own[name][:1] for name in _REPEATING if is_constant(own[name])}
            used, note = np.unique(own["note"], return_inverse=True)
            own |= {"note": note.astype(np.int32), "tracks": bundle.tracks, "edges": bundle.edges}
            columns |= {f"{level} {name}": column for name, column in own.items()}
            about[level] = rows.text.tolist() if rows.has_text else None, [*map(encode_note, used)]
    withdrawn = [[level, track, *tombstone[1:]] for level, track, tombstone in tombstones]
    return pack(columns, [about, withdrawn], is_brief=True)


def _unpacked(commit: int, data: bytes) -> tuple[dict[Level, Bundle], Tombstones]:
    columns, (about, tombstones) = unpack(data)
    added = {}
    for level, (texts, notes) in about.items():
        own = {name: columns[f"{level} {name}"] for name in _NUMERIC}
        own["note"] = np.array([*map(decode_note, notes)], np.int32)[own["note"]]
        own |= {name: own[name].item() for name in _REPEATING if len(own[name]) == 1}
        text = np.array(texts, object) if texts else None
        rows = Rows.of(**own, text=text, from_commit=commit)
        added[level] = Bundle(rows, columns[f"{level} tracks"], columns[f"{level} edges"])
    return added, [
        (level, track, Tombstone(commit, *tombstone)) for level, track, *tombstone in tombstones
    ]
