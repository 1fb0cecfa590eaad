"""A few power cuts in each scenario, and proof that a missing sync shows. `make power-cuts` makes more."""

import re
from functools import cache
from random import Random

import pytest
from power.cutting import Cut, trials
from power.disk import FATES, Sync
from power.scenarios import SCENARIOS
from servers import program

pytestmark = pytest.mark.slow

MORE_CUTS = 3  # in each scenario, besides one after each step


@pytest.fixture(scope="module")
def record():
    program("strace")
    with trials() as trial_of:
        yield trial_of


@pytest.fixture(scope="module")
def trial(record):
    return cache(lambda name: record(SCENARIOS[name]))


def first_loss(trial):
    [(loss, _)] = trial.run(50, seed=0, stops_at_loss=True).losses
    return loss


@pytest.mark.parametrize("name", SCENARIOS)
def test_nothing_acknowledged_is_lost(trial, name):
    cuts = len(SCENARIOS[name].steps) + MORE_CUTS
    outcome = trial(name).run(cuts, seed=0)
    assert len(outcome.states) == cuts
    assert not outcome.losses, outcome.losses[0][0]


@pytest.mark.parametrize(
    ("name", "paths", "symptom"),
    [
        ("init", "", "lost or half done"),  # the folder that holds the workspace
        ("ingest", ".*db-wal", "lost or half done"),
        ("ingest", ".*/draft-.*", "its checksum is wrong"),
        ("ingest", ".*/store/raw", "No such file"),
        ("http", ".*db-wal", "lost or half done"),
        ("ticks", ".*/waiting/.*", "lost or half done"),
        ("rules", ".*db-wal", "lost or half done"),
        ("compact", ".*/store/chunks", "No such file"),
        ("migrate-copies", ".*/upriver.db", "Error"),
        ("erase", ".*/store/raw", "the erased bytes are back"),
        ("backup", "usb/copy/store/.*part", "its checksum is wrong"),
        ("backup-series", "usb/pieces/..", "is damaged"),
        ("parquet", "parquet/_steps", "the bookmark is ahead"),
        ("iceberg", "iceberg", "lost or half done"),
        ("git", "raw.git.*", "invalid sha1 pointer"),
        ("ird", "shared/shakemaps/.*part", "a torn layer"),
        ("winddb", "www/.*part", "lost or half done"),
        ("winddb-large", "www/wind/buoy/.*part", "lost or half done"),
    ],
)
def test_a_sync_that_is_taken_out_of_the_record_loses_something(trial, name, paths, symptom):
    assert symptom in first_loss(trial(name).without_syncs(paths))


def losses_before_syncs(trial, paths, fate, tries):
    """Cuts just before the syncs of the paths that match, where a few random cuts seldom fall."""
    disk, random = trial.disk, Random(0)
    [fate] = (each for each in FATES if each.name == fate)
    cuts = [Cut(n, fate) for n in disk.places(Sync) if re.fullmatch(paths, disk.events[n].path)]
    assert cuts
    return [*filter(None, (trial.loss(cut, disk.left(*cut, random)) for cut in cuts * tries))]


@pytest.mark.parametrize(
    ("name", "paths", "fate", "tries"),
    [
        ("ftp", ".*/a.dat", "lengths without data", 1),
        ("restore", "from-series", "some names", 4),
        ("exports", "edi", "some names", 4),
        ("git", "raw.git/refs/heads/.*lock", "all kept", 1),
    ],
)
def test_the_narrowest_moments(trial, name, paths, fate, tries):
    assert losses_before_syncs(trial(name), paths, fate, tries) == []


def test_a_torn_append_that_is_left_in_the_inbox_gets_stored(trial, monkeypatch):
    uploads = trial("ftp")
    monkeypatch.setattr("upriver.collect.inbox.Inbox._undo_cut_append", lambda _: None)
    [loss] = losses_before_syncs(uploads, ".*/a.dat", "lengths without data", 1)
    assert "a torn file was stored" in loss


def test_a_sync_that_is_taken_out_of_the_code_loses_something(record):
    disabled = ["upriver.store.blobs.sync_folder"]
    assert "No such file" in first_loss(record(SCENARIOS["ingest"], disabled))


def test_a_call_that_the_record_lacks_is_noticed(record, monkeypatch):
    monkeypatch.setattr("power.calls.Replay._unlinkat", lambda *_: None)
    with pytest.raises(AssertionError, match="was not seen"):
        record(SCENARIOS["init"])
