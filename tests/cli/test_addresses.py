"""Where only a place on this machine is understood, an address is refused."""

import os
from pathlib import Path

import pytest
from helpers import table

import upriver
from upriver.model.files import local_path

ADDRESSES = ["s3://bucket/gw", "me@office:/backups", "office:backups", "nas1:/b", "10.0.0.7:b", "10.0.0.5:22/b", "nas1:80/b", "me@nas1:2026", "https://host/x", "D:\\b", "\\\\nas\\share"]  # fmt: skip


@pytest.fixture
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_backup_to_an_address_is_refused(address, cli, workspace, here):
    assert "looks like an address" in cli("backup", address, code=1).err
    with pytest.raises(upriver.InputError, match="looks like an address"):
        workspace.backup(address)
    assert not [*here.iterdir()]


@pytest.mark.parametrize(
    "words",
    [
        ["init", "me@office:lake"],
        ["demo", "s3://bucket/demo"],
        ["query", "d", "-o", "me@office:d.csv"],
        ["plot", "d", "-o", "me@office:d.png"],
        ["archive", "init", "d", "office:archive.toml"],
        ["git", "retire", "lake", "s3://bucket/old"],
        ["hazard", "export", "quake", "-o", "s3://bucket/quake"],
    ],
)
def test_no_command_writes_to_an_address(words, cli, workspace, write, here):
    workspace.ingest(write(table([1])), "d")
    assert "looks like an address" in cli(*words, code=1).err
    assert not [*here.iterdir()]


@pytest.mark.parametrize("kind", ["parquet", "winddb"])
@pytest.mark.parametrize("address", ["me@office:/data", "s3:/bucket"])
def test_no_publisher_writes_to_an_address(kind, address, cli, workspace):
    (workspace.path / "upriver.toml").write_text(f'[publish.p]\ntype = "{kind}"\nurl = "{address}"')
    assert "looks like an address" in cli("publish", "p", code=1).err
    assert {path.name for path in workspace.path.iterdir()} == {"store", "upriver.toml"}


@pytest.mark.parametrize("name", ["2026-12-31T17:45", "b 17:45:10/x", "b/c:d", "/tmp/s3:/b", "me@home"])  # fmt: skip
def test_a_local_name_may_hold_a_colon(name):
    assert local_path(name) == Path(name)


def test_a_backup_to_the_home_folder_goes_there(workspace, here, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    workspace.backup("~/copy")
    assert (tmp_path / "copy/upriver.toml").is_file() and not [*here.iterdir()]


def test_each_new_folder_is_synced_into_its_parent(tmp_path, monkeypatch):
    entries, sync = set(), os.fsync

    def note(descriptor):
        if (path := Path(f"/proc/self/fd/{descriptor}").resolve()).is_dir():
            entries.update(path.iterdir())
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    with upriver.init(tmp_path / "a/lake") as workspace:
        workspace.backup(tmp_path / "b/copy")
    for top, name in (("a", "lake"), ("b", "copy")):
        inside = ("", "upriver.toml", "store", "store/upriver.db")
        assert {tmp_path / top, *(tmp_path / top / name / each for each in inside)} <= entries
