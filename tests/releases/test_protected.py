"""An older format's backup or write-protected workspace is read without being upgraded."""

import shutil
from contextlib import closing

import apsw
import pytest
from helpers import Cli, table
from releases.peers import sql
from releases.test_releases import extract

import upriver


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_answers_as_an_upgraded_one_does(release, tmp_path):
    old = release("corrections")
    folder = shutil.copytree(old.folder / "workspace", tmp_path / "protected")
    for path in folder.rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before, upgraded = contents(folder), old.open()
    with upriver.open(folder) as protected:
        head = protected.commit_number()
        for device in protected.series()["device"].unique():
            assert protected.query(device).equals(upgraded.query(device, as_of=head))
        first = protected.query(device).row(0, named=True)
        assert protected.trace(device, first["channel"], first["time"])
        assert protected.verify().problems == []
        assert protected.status().pending == []
        rebuilt = protected.verify(rebuild=True)
        assert (rebuilt.problems, rebuilt.rebuilt_rows) == ([], None)
        assert "an older release's" in rebuilt.skipped[0]
        with pytest.raises(upriver.StoreError, match="write-protected"):
            protected.compact()
    assert contents(folder) == before


@pytest.fixture
def backup(tmp_path):
    """Copied as release 0.1.0 did it: the database through SQLite, and the rest as files."""
    source, folder = extract(1, tmp_path / "old"), tmp_path / "backup"
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("upriver.db*", "service"))
    with (
        closing(apsw.Connection(str(source / "store/upriver.db"))) as original,
        closing(apsw.Connection(str(folder / "store/upriver.db"))) as copy,
        copy.backup("main", original, "main") as copying,
    ):
        copying.step()
    return folder


def test_reading_or_restoring_a_backup_leaves_it_as_it_is(
    backup, tmp_path, monkeypatch, capfdbinary
):
    before, cli = contents(backup), Cli(backup, monkeypatch, capfdbinary)
    for words in ("verify --rebuild", "query meter", "log", "series", "rules list"):
        cli(*words.split())
    cli("status", code=1)  # Its devices have long been silent.
    cli("backup", tmp_path / "again")
    with upriver.restore(backup, tmp_path / "restored") as restored:
        assert restored.log()[0]["action"] == "upgrade"
        restored.verify(repair=True, backup=backup)
    assert contents(backup) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda workspace, file: workspace.ingest(file, "meter"),
        lambda workspace, _: workspace.run(),
        lambda workspace, _: workspace.compact(),
        lambda workspace, _: workspace.add_token("new", "read"),
    ],
)
def test_a_change_upgrades_a_backup_first(backup, write, change):
    with upriver.open(backup) as workspace:
        head, values = workspace.commit_number(), workspace.query("meter")
        change(workspace, write(table({5: 6})))
        assert [e["action"] for e in workspace.log() if e["commit"] == head + 1] == ["upgrade"]
        assert workspace.query("meter", as_of=head).equals(values)
    assert sql(backup / "store/upriver.db", "PRAGMA user_version") == [(2,)]
