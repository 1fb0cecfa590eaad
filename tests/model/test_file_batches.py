"""Files that are replaced together. `tests/power/` cuts the power while they are."""

import os

import pytest

from upriver.model import file_batches
from upriver.model.file_batches import MANY_FILES, FileBatch


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}  # fmt: skip


@pytest.mark.parametrize("count", [1, 2 * MANY_FILES])
def test_files_take_their_places_when_the_block_ends(tmp_path, count):
    wanted = {f"{n}/deep/file": b"%d" % n for n in range(count)}
    with FileBatch() as batch:
        for name, data in wanted.items():
            batch.write(tmp_path / name, data)
        assert not wanted.keys() & contents(tmp_path).keys()
    assert contents(tmp_path) == wanted


def test_a_block_that_fails_changes_no_file(tmp_path):
    (tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(OSError), FileBatch() as batch:
        batch.write(tmp_path / "kept", b"new")
        batch.write(tmp_path / "kept" / "inside a file", b"new")
    assert contents(tmp_path) == {"kept": b"old"}


@pytest.mark.parametrize("syncfs", [None, lambda _: -1], ids=["absent", "failing"])
def test_each_file_is_synced_where_its_file_system_cannot_be(tmp_path, monkeypatch, syncfs):
    synced = []
    monkeypatch.setattr(file_batches, "_syncfs", lambda: syncfs)
    monkeypatch.setattr(file_batches, "sync_file", synced.append)
    with FileBatch() as batch:
        for number in range(MANY_FILES):
            batch.write(tmp_path / str(number), b"")
    assert len({*synced}) == MANY_FILES


def test_what_a_killed_writer_left_is_removed_and_nothing_else(tmp_path):
    for name in ("a.0123abcd.part", "a.4567abcd.part", "download.part"):
        (tmp_path / name).touch()
    for name in ("a.0123abcd.part", "download.part"):
        os.utime(tmp_path / name, (0, 0))
    with FileBatch() as batch:
        batch.write(tmp_path / "a", b"")
    assert contents(tmp_path).keys() == {"a", "a.4567abcd.part", "download.part"}
