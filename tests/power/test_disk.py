"""The model of a disk, on records that are written out."""

from random import Random

import pytest
from power.calls import Replay, hexadecimal, parse
from power.disk import ALL_LOST, FATES, Disk


def disk_of(text, tree=None, journalled=()):
    """Reads a record in which each path or text stands between bars."""
    parts = text.strip().split("|")
    parts[1::2] = (hexadecimal(part.encode()) for part in parts[1::2])
    replay = Replay("/d", tree or {})
    for call in parse([line.strip() for line in "".join(parts).splitlines()]):
        replay.follow(call)
    return Disk(replay.folders, replay.files, replay.events, journalled)


def every_state(disk):
    random, point = Random(0), len(disk.events)
    return {frozenset(disk.left(point, fate, random).items()) for fate in FATES * 30}


def states(*trees):
    return {frozenset(tree.items()) for tree in trees}


WRITTEN = """
    1 openat(AT_FDCWD<|/d|>, "|new|", O_CREAT, 0666) = 3<|/d/new|>
    1 write(3<|/d/new|>, "|two|", 3) = 3
"""
SYNCED = "1 fsync(3<|/d/new|>) = 0\n"
RENAMED = '1 rename("|new|", "|file|") = 0\n'  # as on x86, from the working folder
FOLDER_SYNCED = "1 fsync(4<|/d|>) = 0\n"
ALL_SYNCED = "1 syncfs(4<|/d|>) = 0\n"


def test_a_replaced_file_is_safe_only_after_both_syncs():
    def contents(*calls):
        disk = disk_of("".join(calls), {"file": b"one"})
        return {dict(state)["file"] for state in every_state(disk)}

    assert contents(WRITTEN, RENAMED) == {b"one", b"two", b"", b"\0\0\0"}
    assert contents(WRITTEN, RENAMED, FOLDER_SYNCED) == {b"two", b"", b"\0\0\0"}
    assert contents(WRITTEN, SYNCED, RENAMED) == {b"one", b"two"}
    assert contents(WRITTEN, SYNCED, RENAMED, FOLDER_SYNCED) == {b"two"}
    assert contents(WRITTEN, ALL_SYNCED, RENAMED) == {b"one", b"two"}
    assert contents(WRITTEN, ALL_SYNCED, RENAMED, ALL_SYNCED) == {b"two"}


def test_a_write_tears_at_sectors():
    disk = disk_of(f'1 pwrite64(3<|/d/f|>, "|{"n" * 24}|", 24, 500) = 24', {"f": b"o" * 524})
    ends = (first * 12 + second * 12 for first in (b"o", b"n") for second in (b"o", b"n"))
    assert every_state(disk) == states(*({"f": b"o" * 500 + end} for end in ends))


def test_a_sync_does_not_cover_what_another_thread_wrote_during_it():
    record = """
        1 pwrite64(3<|/d/f|>, "|a|", 1, 0) = 1
        1 fsync(3<|/d/f|> <unfinished ...>
        2 pwrite64(3<|/d/f|>, "|b|", 1, 1) = 1
        1 <... fsync resumed>) = 0
        2 fsync(3<|/d/f|>) = -1 EIO (Input/output error)
    """
    disk = disk_of(record, {"f": b""})
    assert disk.left(len(disk.events), ALL_LOST) == {"f": b"a"}


def test_names_come_in_any_order_unless_they_are_journalled():
    record = '1 mkdir("|/d/j/a|", 0777) = 0\n1 mkdir("|/d/j/b|", 0777) = 0'
    in_order = states(*(dict.fromkeys(["j", "j/a", "j/b"][:n]) for n in (1, 2, 3)))
    assert every_state(disk_of(record, {"j": None}, ["j/"])) == in_order
    assert every_state(disk_of(record, {"j": None})) == in_order | states({"j": None, "j/b": None})


def test_a_call_that_the_model_lacks_is_refused():
    with pytest.raises(AssertionError, match="lacks fallocate"):
        disk_of("1 fallocate(3<|/d/f|>, 0, 0, 4096) = 0", {"f": b""})
