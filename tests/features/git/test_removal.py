"""The Git publisher after a prune or an erasure."""

from features.git.test_failed_values import CALIBRATION, as_csv
from helpers import at, store_of


def test_a_deleted_row_that_is_put_back_after_a_prune_is_no_edit(lake, gateway):
    workspace = gateway.workspace
    calibration = gateway.rule("calibration", **CALIBRATION)
    gateway.sync()
    ada = lake.clone()
    rows = ada.rows()
    gateway.rule("edit", channel="*", at=at(2), delete=True)
    gateway.sync()
    [kept] = workspace.prune(workspace.commit_number()).kept
    assert kept.commit == calibration.commit
    ada.pull()
    ada.save(as_csv(rows))
    ada.push()
    gateway.sync()
    workspace.revoke(*calibration.added)
    gateway.sync()
    assert lake.column("temp")[:4] == ["10", "10.001", "10.002", "10.003"]


def test_an_erased_file_is_not_taken_back_from_the_raw_repository(lake, gateway):
    gateway.sync()
    workspace = gateway.workspace
    copies = workspace.erase(1, reason="not ours").copies
    assert any("git publisher" in copy for copy in copies)
    assert not (workspace.path / "store/git").exists()
    store_of(workspace).database.run("DELETE FROM bookmarks")
    gateway.sync()
    assert workspace.series().is_empty()
