"""Objects in storage are deleted only when no workspace and no thin backup needs them."""

import shutil
import threading
import time

import pytest
from engine.removal.searching import places_with
from helpers import at, store_of
from scaling import give_storage, noise
from store.test_storage import DOUBLE, all_moves, objects_in  # noqa: F401

import upriver
from upriver.store.locks import uploading
from upriver.store.remote import moving, storage

pytestmark = pytest.mark.usefixtures("all_moves")


@pytest.fixture
def calibrated(workspace, shared, write):
    """Commit 2 has a calibration, whose chunk is an object."""
    give_storage(workspace, f'url = "{shared}"\ncache = 0')
    workspace.ingest(write(noise(1, 300)), "a")
    workspace.add_rules(DOUBLE)
    return workspace


def collect(workspace, **options):
    if workspace.rules().height:
        workspace.undo(2)
    return workspace.prune(workspace.commit_number(), objects=True, **{"grace": "0s"} | options).objects  # fmt: skip


def is_sound(folder):
    with upriver.open(folder) as opened:
        return opened.verify().problems == []


def test_an_object_goes_only_when_asked_and_after_its_grace(calibrated, shared, monkeypatch):
    calibrated.prune(calibrated.undo(2).commit)
    before = {*objects_in(shared)}
    assert collect(calibrated, dry_run=True).deleted == 1
    waiting = calibrated.prune(objects=True).objects
    assert (waiting.deleted, {*objects_in(shared)}) == (0, before) and waiting.waiting_bytes
    later = time.time_ns() + 8 * 86400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert calibrated.prune(objects=True).objects.deleted_bytes == waiting.waiting_bytes
    assert len(objects_in(shared)) == len(before) - 1 and is_sound(calibrated.path)


@pytest.mark.parametrize("kind", ["thin", "thin while down", "copied", "restored", "read-only"])
def test_a_backup_or_a_copy_keeps_what_it_needs(kind, calibrated, shared, tmp_path):
    other, forgotten = tmp_path / "other", []
    if kind == "copied":
        upriver.open(shutil.copytree(calibrated.path, other)).close()
    elif kind == "thin while down":
        away = shared.rename(tmp_path / "away")
        shared.touch()
        calibrated.backup(other, thin=True)
        shared.unlink()
        away.rename(shared)
    elif kind == "restored":
        calibrated.backup(backup := tmp_path / "backup", thin=True)
        forgotten = [o.id for o in calibrated.prune(objects=True, dry_run=True).objects.others]
        upriver.open(shutil.copytree(backup, other)).close()
    else:
        calibrated.backup(other, thin=True)
    if kind == "read-only":
        (other / "store/upriver.db").chmod(0o444)
    found = collect(calibrated, forget=forgotten)
    [holder] = found.others
    assert found.deleted == 0 and holder.held_bytes and holder.place.endswith("other")
    assert is_sound(other)
    assert collect(calibrated, forget=[holder.id]).deleted == 1
    assert is_sound(calibrated.path)


def test_a_copy_deletes_nothing_of_the_original_until_that_is_forgotten(calibrated, tmp_path):
    with upriver.open(shutil.copytree(calibrated.path, tmp_path / "copy")) as copy:
        found = collect(copy)
        assert found.deleted == 0 and is_sound(calibrated.path)
        with pytest.raises(upriver.NotFoundError, match="no other holder"):
            collect(copy, forget=["mistyped"])
        assert collect(copy, forget=[found.others[0].id]).deleted == 1
    assert is_sound(tmp_path / "copy")


def test_another_workspace_with_the_same_data_is_not_harmed(calibrated, shared, another, write):
    give_storage(other := another("other"), f'url = "{shared}"\ncache = 0')
    other.ingest(write(noise(1, 300)), "a")
    other.add_rules(DOUBLE)
    assert collect(calibrated).deleted == 1 and is_sound(other.path)


def test_objects_that_0_1_0_wrote_stay_and_an_erasure_names_them(workspace, shared, write):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "holder_id", lambda _: None)
        with upriver.open(workspace.path) as old:
            old.ingest(write(noise(1, 300)), "a")
            old.add_rules(DOUBLE)
    before = {*objects_in(shared)}
    assert collect(workspace).unowned_bytes
    copies = " ".join(workspace.erase(1, reason="not ours").copies)
    assert {*objects_in(shared)} == before and sum(path.name in copies for path in before) == 2


def test_a_damaged_record_of_a_holder_stops_all_deletion(calibrated, shared):
    (shared / "holders/0123456789abcdef.json").write_text("{")
    with pytest.raises(upriver.StoreError, match="so no object is deleted"):
        collect(calibrated)


def test_it_waits_for_an_upload_that_no_catalog_names_yet(calibrated):
    def collect_elsewhere():
        with upriver.open(calibrated.path) as own:
            own.prune(objects=True, grace="0s")

    blobs = store_of(calibrated).blobs
    name = blobs.storage().keep(b"on its way")
    (thread := threading.Thread(target=collect_elsewhere)).start()
    thread.join(0.3)
    assert thread.is_alive() and blobs.storage().has(name)
    blobs.sweep()
    thread.join()
    assert not blobs.storage().has(name)
    with uploading(blobs.folder):
        assert calibrated.prune(objects=True, dry_run=True).objects.deleted == 0


@pytest.mark.parametrize("place", ["folder", pytest.param("s3", marks=pytest.mark.server)])
def test_an_erasure_reaches_objects_that_it_shares(place, workspace, write, request, monkeypatch):
    for minute, note in enumerate(["fine", "Xq7vZp2Kw9", "well"]):
        workspace.ingest(write(f"time,x,note\n{at(minute)},1,{note}\n", f"{minute}.csv"), "a")
    monkeypatch.setattr(moving, "BUNDLE_BYTES", sum(b.size for b in store_of(workspace).blobs.select("true")))  # fmt: skip
    if place == "s3":
        give_storage(workspace, request.getfixturevalue("s3").toml("lake"))
    else:
        request.getfixturevalue("shared")
    workspace.compact()
    bucket = store_of(workspace).blobs.storage()
    [bundle] = bucket.names("objects")
    done = workspace.erase(2, reason="a name")
    assert not any(bundle in copy for copy in done.copies) and not bucket.has(bundle)
    assert places_with("Xq7vZp2Kw9", workspace.path) == []
    assert workspace.verify(rebuild=True).problems == [] and b"well" in workspace.raw(3)


def test_a_draft_keeps_its_uploads_while_it_catches_up(
    calibrated, write, meanwhile, another, monkeypatch
):
    other, could_delete = another("workspace"), []

    def look_and_commit():
        could_delete.append(store_of(calibrated).blobs.storage()._uploads is None)
        other.ingest(write(noise(2, len(could_delete) + 2), "other.csv"), "other", run=False)

    monkeypatch.setattr("upriver.store.blobs.LARGEST_LOCAL_COMMIT", 0)
    monkeypatch.setattr("upriver.store.blobs.LARGEST_INLINE", 100)
    monkeypatch.setattr("upriver.store.drafting.grafting._MANY_ROWS", -1)
    monkeypatch.setattr("upriver.engine.committing.FRESH_SECONDS", 60)
    meanwhile += [look_and_commit] * 2
    calibrated.ingest(write(noise(3, 300), "large.csv"), "b")
    assert could_delete == [False, False] and is_sound(calibrated.path)


def test_a_copy_that_was_never_opened_is_made_whole_by_a_repair(calibrated, tmp_path):
    values = calibrated.query("a")
    folder = shutil.copytree(calibrated.path, tmp_path / "copy")
    assert collect(calibrated).deleted == 1
    with upriver.open(folder) as copy:
        with pytest.raises(upriver.StoreError, match="verify --repair` rebuilds it"):
            copy.query("a")
        result = copy.verify(repair=True)
        assert (result.lost, result.problems) == ([], []) and copy.query("a").equals(values)
