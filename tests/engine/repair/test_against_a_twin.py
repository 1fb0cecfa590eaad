"""Random histories with random damage. A copy made just before each is the undamaged twin."""

import asyncio
import os
import random
import shutil
from itertools import product

import pytest
from engine.repair.harming import blobs_of, harm, harm_tail
from features.relay.test_parcels import first_of_each, linked
from feeds import rows
from helpers import store_of
from publish.test_destinations import Published
from publishing import Archive, Iceberg, Postgres, queried

import upriver
from upriver.engine.repair import originals
from upriver.model.errors import LostHistoryError
from upriver.model.readings import LEVELS

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("EXAMPLES", 0))


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    sizes = {
        "engine.levels.WINDOW_ROWS": 40,
        "store.store.TAIL_COMMITS": 3,
        "store.blobs.LARGEST_INLINE": 1100,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"upriver.{name}", size)


def answer(workspace, device, **options):
    try:
        return workspace.query(device, **options).rows()
    except upriver.NotFoundError:
        return []


class Damaged(Published):
    unanswerable = frozenset()  # the devices and commits that needed the rows of a damaged tail

    def wander(self, steps):
        moves = [self.deliver, self.add_rule] * 4 + [self.undo_an_ingest, self.revoke] * 2
        for _ in range(steps):
            self.chance.choice([*moves, self.speak, self.change_zone, self.compact])()

    def suffer(self, *, rebuilds_exactly=True):
        """Returns the twin's folder."""
        workspace, chance = self.workspace, self.chance
        workspace.backup(twin := self.folder / f"twin{workspace.commit_number()}-{chance.random()}")
        chunks = blobs_of(workspace)
        for blob in chance.sample(chunks, min(len(chunks), chance.choice([1, 2, 5]))):
            harm(workspace, blob, chance)
        if chance.random() < 0.3:
            self._note_loss(harm_tail(workspace, chance))
        with upriver.open(workspace.path) as repairer, pytest.MonkeyPatch.context() as patch:
            if not rebuilds_exactly:
                patch.setattr(originals, "from_replay", lambda *_: b"")
            assert repairer.verify(repair=True).problems == []
        return twin

    def _note_loss(self, damaged):
        """A commit's rows count for the devices that it changed, from then until the repair."""
        if damaged:
            store = store_of(self.workspace)
            changed = store.history.commit(damaged).changes.keys()
            devices = [d for d in store.catalog.devices() if changed & store.catalog.tracks(d).values()]  # fmt: skip
            self.unanswerable |= {*product(devices, range(damaged, store.history.head() + 1))}


def compare_pasts(path, twin, chance, *, is_current=True):
    """Returns the devices and commits at which the twin's answer was refused. None may differ."""
    refused = set()
    with upriver.open(path) as repaired, upriver.open(twin) as sound:
        commits = range(1, sound.commit_number() + 1)
        for device in store_of(sound).catalog.devices():
            for level in LEVELS if is_current else ():
                assert answer(repaired, device, level=level) == answer(sound, device, level=level)
            for commit in chance.sample(commits, min(len(commits), 6)):
                found, expected = (past(side, device, commit) for side in (repaired, sound))
                assert found == expected or None in (found, expected)
                if found is None and expected is not None:
                    refused.add((device, commit))
    return refused


def past(workspace, device, commit):
    try:
        return answer(workspace, device, as_of=commit)
    except LostHistoryError:
        return None


@pytest.mark.parametrize("seed", range(SEEDS or 3))
def test_the_present_is_whole_and_the_past_is_true_or_refused(seed, workspace, tmp_path):
    history = Damaged(workspace, tmp_path, chance := random.Random(seed), None)
    history.deliver()
    history.wander(12)
    first = history.suffer(rebuilds_exactly=seed % 2)
    compare_pasts(workspace.path, first, chance)
    history.check_traces()
    history.wander(5)
    second = history.suffer()
    compare_pasts(workspace.path, second, chance)
    workspace.compact()
    assert workspace.verify(rebuild=True).problems == []

    for twin in (first, second):
        workspace.verify(repair=True, backup=twin)
    # Only the rows of a damaged tail stay lost; no chunk ever held them.
    assert not any(blob.size for blob in store_of(workspace).blobs.select("lost NOT NULL"))
    assert compare_pasts(workspace.path, first, chance, is_current=False) <= history.unanswerable


@pytest.mark.parametrize("seed", range(SEEDS or 2))
def test_destinations_end_with_the_present_values(seed, workspace, tmp_path, postgres):
    asyncio.run(publish_through_damage(seed, workspace, tmp_path, postgres))


async def publish_through_damage(seed, workspace, tmp_path, postgres):
    history = Damaged(workspace, tmp_path, chance := random.Random(seed), None)
    tables = [Postgres(postgres), Archive(tmp_path / "archive"), Iceberg(tmp_path / "iceberg")]
    every = seed % 2 * 4
    with upriver.init(tmp_path / "shore") as shore:
        async with linked(shore) as link:
            history.deliver()
            for _ in range(2):
                history.wander(6)
                for table in chance.sample(tables, 2):
                    table.sync(workspace)
                await link.send(workspace, every=every, room=300, most=chance.choice([2, 1000]))
                history.undo_an_ingest()
                history.wander(3)
                twin = history.suffer(rebuilds_exactly=False)
                if chance.random() < 0.3:
                    await link.send(workspace, every=every, room=300, most=1)
                    workspace.verify(repair=True, backup=twin)
                shutil.rmtree(twin)
            await link.send(workspace, every=every)
        for device in ("d", "local"):
            expected = rows(workspace, device)
            found = rows(shore, device)
            if every:  # Which of two rows at one time comes first is not in question here.
                expected, found = ([row[:2] for row in r] for r in (first_of_each(expected, every), found))  # fmt: skip
            assert found == expected
    for table in tables:
        table.sync(workspace)
        assert table.rows() == queried(workspace)
