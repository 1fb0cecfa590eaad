"""A write-protected workspace of an older format is read without being upgraded."""

import shutil

import pytest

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
