"""One commit applies this release's fixes to an old workspace, and the past stays as it was."""

import shutil
from random import Random

import pytest
from engine.repair.harming import blobs_of, harm
from helpers import column, store_of
from releases.answers import last_old_commit, wrong_answers
from releases.make_faults import FILES, at
from releases.upgraded import assert_fixed, upgrades

import upriver
from upriver.decode.table.text import TextTable
from upriver.engine.upgrading import upgrade
from upriver.model.errors import LostHistoryError
from upriver.store.history import History


def test_it_fixes_the_present_and_says_what_it_changed(release):
    old = release("faults")
    workspace = old.open()
    assert_fixed(workspace)
    before = last_old_commit(workspace)
    assert wrong_answers(workspace, old.expected["workspace"], before) == []
    assert "changed 11 rows of lab nitrate, probe oxygen, meter power and 3 more series" in upgrades(workspace)[0]["summary"]  # fmt: skip
    assert workspace.diff_rows(before).height == 11
    assert workspace.run().commit is None
    assert workspace.verify(rebuild=True).problems == []
    assert old.open().commit_number() == before + 1
    with pytest.raises(upriver.InputError, match="cannot be undone"):
        workspace.undo(before + 1)


def test_it_stores_nothing_again_that_stays_the_same(release):
    workspace = release("faults").open()
    store = store_of(workspace)
    with store.reading():
        changes = store.history.commit(last_old_commit(workspace) + 1).changes
        touched = {store.catalog.track(track).channel for track, spans in changes.items() if spans}
    assert touched == {"nitrate", "oxygen", "power", "stage", "flow", "level"}


def test_a_question_from_a_newer_reader_takes_no_readings(release, monkeypatch, write):
    def ask(cls, content, settings):
        raise upriver.InputError("a new question")

    with monkeypatch.context() as patch:
        patch.setattr(TextTable, "survey", classmethod(ask))
        workspace = release("faults").open()
        workspace.run()
    assert column(workspace, "lab", "temp") == [8, 9, 10]
    assert len(workspace.status().undecoded) == len(FILES)
    workspace.ingest(write(FILES["lab"] + f"{at(3)},0.1,11\n", "lab.csv"), "lab")
    assert column(workspace, "lab", "nitrate") == [0.4, 0.02, 0.3, 0.1]


def test_a_store_that_cannot_be_read_still_opens_and_is_upgraded_later(
    release, monkeypatch, caplog
):
    def fail(run, streams):
        raise upriver.StoreError("the bucket does not answer")

    old = release("faults")
    with monkeypatch.context() as patch:
        patch.setattr(upgrade, "_look_through", fail)
        workspace = old.open()
    assert not upgrades(workspace) and "the bucket does not answer" in caplog.text
    workspace.add_rules({"kind": "device", "device": "lab", "name": "Laboratory"})
    assert_fixed(old.open())


def test_values_from_before_and_after_it_are_repaired_with_their_history(release):
    old = release("faults")
    workspace = old.open()
    workspace.compact()
    for blob in blobs_of(workspace):
        if blob.kind == "corrected":
            harm(workspace, blob, Random(0))
    result = workspace.verify(repair=True)
    assert result.repairs and (result.lost, result.problems) == ([], [])
    assert_fixed(workspace)
    assert wrong_answers(workspace, old.expected["workspace"], last_old_commit(workspace)) == []


def harm_old_readings(workspace):
    [first, *_] = blobs_of(workspace, ["decoded"])
    harm(workspace, first, Random(0))


def test_old_readings_that_read_the_same_now_are_repaired_with_their_history(release):
    old = release("units")
    workspace = old.open()
    harm_old_readings(workspace)
    result = workspace.verify(repair=True, rebuild=True)
    assert "byte for byte" in result.repairs[0] and (result.lost, result.problems) == ([], [])
    assert wrong_answers(workspace, old.expected["workspace"], last_old_commit(workspace)) == []


def test_the_past_of_old_readings_that_read_otherwise_now_needs_the_old_backup(release):
    old = release("faults")
    backup = shutil.copytree(old.folder / "workspace", old.folder / "backup")
    workspace = old.open()
    before = last_old_commit(workspace)
    harm_old_readings(workspace)
    result = workspace.verify(repair=True, rebuild=True)
    assert result.lost and result.problems == []
    assert_fixed(workspace)
    with pytest.raises(LostHistoryError):
        workspace.query("lab", as_of=before)

    result = workspace.verify(repair=True, backup=backup)
    assert (result.lost, result.problems) == ([], [])
    assert_fixed(workspace)
    assert wrong_answers(workspace, old.expected["workspace"], before) == []


def test_damage_that_stops_the_upgrade_can_be_repaired_first(release, monkeypatch):
    old = release("faults")
    with monkeypatch.context() as patch:
        patch.setattr(History, "awaits_upgrade", lambda _: False)
        harm_old_readings(old.open())
    workspace = old.open()
    assert not upgrades(workspace)
    assert workspace.verify(repair=True).problems == []
    assert_fixed(workspace := old.open())
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize("flags", ["none", "site"])
def test_a_wide_table_as_of_an_old_commit_keeps_its_failed_values(release, flags):
    workspace = release("corrections").open()
    before, failed = last_old_commit(workspace), 0
    for device, channel in workspace.series().select("device", "channel").rows():
        rows = workspace.query(device, channel, as_of=before)
        wide = workspace.query(device, channel, as_of=before, wide=True, flags=flags)
        if count := rows["flag"].eq(4).sum():
            assert wide[channel].to_list() == rows["value"].to_list()
            failed += count
    assert failed


def test_rules_follow_a_channel_that_is_now_read_by_another_name(release):
    old = release("renames")
    workspace = old.open()
    assert column(workspace, "dust", "values.P1.value") == [None, 5]
    assert column(workspace, "dust", "twice") == [8, 12]
    assert column(workspace, "shuffled", "values.P1.value") == [3, 5]
    [entry] = upgrades(workspace)
    assert "rules [3] are about channels that are gone" in entry["summary"]
    assert wrong_answers(workspace, old.expected["workspace"], entry["commit"] - 1) == []
    assert workspace.verify(rebuild=True).problems == []
