"""The copy of a Git repository, as a power cut may leave it."""

from upriver.clients.git import Repository


def after_a_restart(copy):
    (copy.folder / "checked").unlink()
    return Repository(copy.folder, "unused", copy.folder)


def test_a_torn_object_that_no_commit_has_is_written_again(tmp_path):
    copy = Repository(tmp_path / "copy", "unused", tmp_path)
    blob = copy.write(b"1,2\n")
    (torn := copy.folder / "objects" / blob[:2] / blob[2:]).unlink()
    torn.touch()
    copy = after_a_restart(copy)
    assert copy.read(copy.write(b"1,2\n")) == b"1,2\n"


def test_a_whole_copy_is_kept_and_can_be_packed_after_a_cut_in_packing(tmp_path):
    copy = Repository(tmp_path / "copy", "unused", tmp_path)
    first = copy.commit(None, {"a.csv": copy.write(b"1\n")}, "first", "gateway")
    copy.point("refs/fetched/main", first)
    copy.run("gc")
    second = copy.commit(first, {"b.csv": copy.write(b"2\n")}, "second", "gateway")
    copy.point("refs/fetched/main", second)
    (copy.folder / "packed-refs.new").touch()
    copy = after_a_restart(copy)
    copy.run("gc")
    assert copy.fetched("main") == second
