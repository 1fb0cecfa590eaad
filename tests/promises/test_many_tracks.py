"""Rows of many tracks travel in bundles, and chunks merge by track. No commit's view changes."""

import random
from contextlib import closing

import numpy as np
import pytest

from upriver.model import bundles
from upriver.model.bundles import Bundle
from upriver.model.progress import silent
from upriver.model.readings import LEVELS, Track
from upriver.model.rows import Rows
from upriver.model.spans import Span
from upriver.store import Store, store
from upriver.store.checking import problems
from upriver.store.rows import compaction, parquet, tail, tiers

TRACKS = 12


@pytest.fixture
def small(monkeypatch):
    for module, sizes in {
        store: {"TAIL_COMMITS": 4},
        tail: {"MOST_PARTS": 2, "LONG_TRACK": 8},
        tiers: {"SMALL_ROWS": 40, "FINAL_ROWS": 80, "LONG_SLICE": 20},
        compaction: {"MERGE_WHEN": 3, "MOST_MERGED": 4, "MERGED_ROWS": 100},
        parquet: {"ROW_GROUP": 60, "SHARED_GROUP": 15},
        bundles: {"LONG_RUN": 6},
    }.items():
        for name, size in sizes.items():
            monkeypatch.setattr(module, name, size)


def opened(workspace):
    return closing(Store(workspace.path / "store"))


def new_tracks(opened_store):
    return [opened_store.catalog.track_id(Track("d", str(n))) for n in range(TRACKS)]


def cells(rows):
    assert (np.diff(rows.time) >= 0).all()
    return sorted(zip(rows.time.tolist(), rows.position.tolist(), rows.cells(), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_every_commit_reads_as_a_plain_list_of_rows_would(seed, small, workspace):
    chance, present, seen, serial = random.Random(seed), [], {}, iter(range(10**6))
    values = [None, "text", 1.5, -20.25, 1 / 3]

    def add(level, tracks, commit):
        some = chance.sample(tracks, chance.choice([1, 3, TRACKS]))
        new = [
            (level, chance.choice(some), chance.randrange(40), next(serial), chance.choice(values))
            for _ in range(chance.choice([1, 10, 40]))
        ]
        _, track, time, position, cell = zip(*new, strict=True)
        rows = Rows.of(
            np.array(time),
            position=np.array(position),
            value=np.array([None if c == "text" else c for c in cell], float),
            text=np.array([c if c == "text" else None for c in cell], object),
        )
        writer.chunks.add(level, Bundle.of(rows, np.array(track)), commit)
        present.extend(new)

    def withdraw(level, track, commit):
        span = Span(start := chance.randrange(40), start + chance.randint(1, 15))
        writer.chunks.withdraw(level, track, span, commit)
        present[:] = [r for r in present if r[:2] != (level, track) or not span.holds(r[2])]

    def check(reader, commit, tracks):
        with reader.reading():
            for key in ((level, track) for level in LEVELS for track in tracks):
                expected = sorted(row[2:] for row in seen[commit] if row[:2] == key)
                assert cells(reader.chunks.read(*key, as_of=commit)) == expected
                assert reader.chunks.has_rows(*key, commit) == bool(expected)

    with opened(workspace) as writer, opened(workspace) as follower:
        for _ in range(50):
            with writer.committing("test", "tester") as commit:
                tracks, commit.summary = new_tracks(writer), "rows"
                for level in chance.choices(LEVELS, k=chance.randint(1, 4)):
                    if chance.random() < 0.7:
                        add(level, tracks, commit.id)
                    else:
                        withdraw(level, chance.choice(tracks), commit.id)
            seen[commit.id] = [*present]
            check(chance.choice([writer, follower]), commit.id, chance.sample(tracks, 2))
        for _ in range(2):
            with opened(workspace) as newcomer:
                for number in [*chance.sample(sorted(seen), 4), commit.id]:
                    check(newcomer, number, tracks)
                assert not [*problems(newcomer, silent)]
            writer.compact()


def test_a_series_among_many_ends_up_in_long_slices(small, workspace):
    with opened(workspace) as writer:
        for minute in range(0, 56, 2):
            with writer.committing("test", "tester") as commit:
                tracks, commit.summary = new_tracks(writer), "rows"
                rows = Rows.of(np.tile([minute, minute + 1], TRACKS), value=1.0)
                writer.chunks.add("decoded", Bundle.of(rows, np.repeat(tracks, 2)), commit.id)
            if minute % 8 == 6:
                writer.flush()
        with writer.reading():
            extents = writer.chunks.extents("decoded", tracks[5])
            assert [extent.rows for extent in extents] == [24, 24, 8]
