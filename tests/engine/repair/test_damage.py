"""Each kind of damage: what the user is told, and what a repair makes of it."""

import json
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from engine.repair.harming import blobs_of, harm, harm_tail
from helpers import at, column, store_of, table
from publishing import delta, tick
from scaling import files_in, give_storage

import upriver
from upriver.engine.feed import Feed
from upriver.engine.repair import originals, replay
from upriver.features.marine.nng import protocol as nng
from upriver.features.marine.nng.catch_up import mapped_page
from upriver.model.bundles import Bundle
from upriver.model.rows import COLUMNS, Rows
from upriver.publish.publisher import PublisherSettings
from upriver.store import blobs
from upriver.store.remote import moving
from upriver.store.rows import parquet

DOUBLE = {"kind": "calibration", "channel": "x", "equation": "linear", "m": 2, "b": 0}
MASK = {"kind": "mask", "device": "d", "channel": "x", "from": at(2), "until": at(4)}
VALUES = [0, 2, None, None, 8, 10]


@pytest.fixture
def filled(workspace, write, monkeypatch):
    """Commits 1 to 3, in a file for each level, and one of raw."""
    monkeypatch.setattr(blobs, "LARGEST_INLINE", 0)
    workspace.ingest(write(table(range(6))), "d")
    workspace.add_rules(DOUBLE)
    workspace.add_rules(MASK)
    workspace.compact()
    store_of(workspace).chunks.forget()
    return workspace


@pytest.fixture
def inexact(monkeypatch):
    """As after an upgrade of PyArrow, when the same rows give other bytes."""
    monkeypatch.setattr(originals, "from_replay", lambda *_: b"other bytes")


def test_no_flipped_bit_is_read_as_another_value():
    rows = Rows.of(np.arange(9), value=np.arange(9) / 10, position=np.arange(9), record=3)
    data = parquet.encode([Bundle.of_one(1, rows)])[0]
    sound, refused = parquet.read_group(data, 0).rows, 0
    for place in range(len(data)):
        changed = bytearray(data)
        changed[place] ^= 1 << place % 8
        try:
            found = parquet.read_group(bytes(changed), 0).rows
        except parquet.FAULTS:
            refused += 1
        else:
            assert not found.differs_from(sound, list(COLUMNS)).any()
    assert refused > len(data) / 2


def test_damaged_chunks_are_named_and_rebuilt_with_their_history(filled, cli):
    before = {path: path.read_bytes() for path in sorted(files_in(filled, "chunks"))}
    decoded, corrected = before
    decoded.unlink()
    corrected.write_bytes(before[corrected][:-20])
    for words in (["query", "d"], ["verify"], ["compact"], ["backup", filled.path / "copy"]):
        said = cli(*words, code=1).err
        assert f"rows of d x from {at(0)} through {at(5)}" in said
        assert ".parquet is damaged" in said and "`upriver verify --repair` rebuilds it" in said

    assert cli("verify", "--repair").out.count("byte for byte, from raw") == 2
    assert {path: path.read_bytes() for path in files_in(filled, "chunks")} == before
    assert filled.commit_number() == 3 and not (filled.path / "store/repair").exists()


def test_chunks_of_live_values_are_rebuilt_with_their_history(workspace):
    workspace.add_rules(DOUBLE)
    tick(workspace, *(delta(at(n), x=n, y="on") for n in range(5)))
    workspace.compact()
    for blob in blobs_of(workspace):
        harm(workspace, blob, Random(0))
    result = workspace.verify(repair=True)
    assert (len(result.repairs), result.lost, result.problems) == (2, [], [])
    assert column(workspace, "d", "x", as_of=3) == [0, 2]


def test_lost_history_is_refused_until_a_backup_gives_it_back(
    filled, inexact, cli, write, tmp_path
):
    filled.backup(tmp_path / "backup")
    max(files_in(filled, "chunks")).write_bytes(b"rot")
    repair = cli("verify", "--repair", "--rebuild")
    assert "in commit 4" in repair.out and "as of commits 2 to 3, was lost" in repair.err
    assert column(filled, "d", "x") == VALUES and filled.log(1)[0]["action"] == "repair"
    [trace] = filled.trace("d", "x", at(1))
    assert (trace.reproduced, trace.commit) == (True, 4)
    for words in (["query", "d", "--as-of", 2], ["diff", 2, 3], ["trace", "d", "x", at(1), "--as-of", 3]):  # fmt: skip
        assert "was lost" in (said := cli(*words, code=1).err) and "--from BACKUP" in said
    assert column(filled, "d", "x", as_of=1) == [*range(6)]

    filled.ingest(write(table({6: 6}), "more.csv"), "d")
    filled.compact()
    filled.backup(tmp_path / "later")
    with upriver.open(tmp_path / "later") as later:
        assert (later.verify().problems, len(later.verify().lost)) == ([], 1)
    assert "from the backup" in cli("verify", "--repair", "--from", tmp_path / "backup").out
    assert filled.verify(rebuild=True).lost == []
    assert column(filled, "d", "x", as_of=2) == [0, 2, 4, 6, 8, 10]
    assert column(filled, "d", "x") == [*VALUES, 12]


def test_raw_bytes_come_only_from_a_backup(filled, cli, write, tmp_path):
    filled.backup(tmp_path / "backup")
    for path in (*files_in(filled, "raw"), min(files_in(filled, "chunks"))):
        path.unlink()
    filled.ingest(write(table([7]), "other.csv"), "other")
    store_of(filled).flush()
    harm(filled, blobs_of(filled, ["corrected"])[-1], Random(0))

    repair = cli("verify", "--repair", code=1)
    assert "raw bytes of data.csv (record 1, device d), which only a backup has" in repair.err
    assert "rows of d x" in repair.err and "rows of other x" in repair.out
    assert "add --repair" in cli("verify", "--from", tmp_path / "backup", code=1).err
    cli("verify", "--repair", "--rebuild", "--from", tmp_path / "backup")
    assert filled.raw(1) == table(range(6)).encode()


def test_messages_come_from_a_backup_that_has_not_packed_them(workspace, tmp_path):
    tick(workspace, *(delta(at(n), x=n) for n in range(3)))
    workspace.backup(tmp_path / "backup")
    workspace.compact()
    harm(workspace, *blobs_of(workspace, ["raw"]), Random(0))
    assert "raw messages from tcp://" in workspace.verify(repair=True).problems[0]
    assert workspace.verify(repair=True, backup=tmp_path / "backup").problems == []
    assert workspace.raw(2) == delta(at(1), x=1)


def test_the_latest_rows_are_rebuilt_or_put_back(workspace, write, cli, tmp_path):
    workspace.ingest(write(table(range(6))), "d")
    workspace.backup(tmp_path / "backup")
    for words, expected in ((["--from", tmp_path / "backup"], "Put back"), ([], "Rebuilt")):
        harm_tail(workspace, Random(0))
        assert "`upriver verify --repair` rebuilds them" in cli("query", "d", code=1).err
        assert expected in cli("verify", "--repair", "--rebuild", *words).out
        assert column(workspace, "d", "x") == [0, 1, 2, 3, 4, 5]
        workspace.add_rules({"kind": "flag", "device": "d", "flag": 3, "from": at(len(words))})


def test_objects_in_storage(workspace, write, s3, monkeypatch):
    give_storage(workspace, s3.toml("lake"))
    monkeypatch.setattr("upriver.store.rows.tiers.FINAL_ROWS", 0)
    monkeypatch.setattr("upriver.store.rows.tiers.LONG_SLICE", 0)
    workspace.ingest(write(table(range(6))), "d")
    monkeypatch.setattr(
        moving, "BUNDLE_BYTES", sum(b.size for b in blobs_of(workspace, ["raw"])) + 1
    )
    workspace.compact()
    [name] = (bucket := s3.open("lake")).names("objects")
    bucket.put(name, bucket.get(name)[:-9])  # The raw bytes before the chunk are sound.
    shutil.rmtree(workspace.path / "store/cache")
    with upriver.open(workspace.path) as cold:
        with pytest.raises(upriver.StoreError, match=rf"{name}.*rows of d x.*--repair"):
            cold.query("d")
        with s3.down(), pytest.raises(upriver.StoreError, match="does not answer"):
            cold.verify(repair=True)
        result = cold.verify(repair=True)
        assert [done.split("from ")[-1] for done in result.repairs] == ["storage.", "raw."]
        assert (result.problems, column(cold, "d", "x")) == ([], [*range(6)])


def test_a_file_is_stored_though_its_values_wait_for_a_repair(filled, write):
    for path in files_in(filled, "chunks"):
        path.unlink()
    [warning] = filled.ingest(write(table({3.5: 1, 4.5: 9}), "late.csv"), "d").warnings
    assert "--repair" in warning
    filled.verify(repair=True)
    filled.run()
    assert column(filled, "d", "x") == [0, 2, None, None, None, 8, 18, 10]


@pytest.mark.parametrize("undoes", [False, True])
def test_a_process_that_still_has_the_rows_may_write_during_a_repair(
    undoes, workspace, write, inexact, monkeypatch
):
    workspace.ingest(write(table([0, 1, 2])), "d")
    workspace.compact()
    second = workspace.ingest(write(table({0.5: 7}), "second.csv"), "d").commit
    harm(workspace, *blobs_of(workspace), Random(0))
    play = replay.Replay.play

    def with_another_writer(*arguments):
        monkeypatch.setattr(replay.Replay, "play", play)
        play(*arguments)
        if undoes:
            workspace.undo(second)
        workspace.ingest(write(table({1.5: 8}), "third.csv"), "d")

    monkeypatch.setattr(replay.Replay, "play", with_another_writer)
    with upriver.open(workspace.path) as repairer:
        assert repairer.verify(repair=True, rebuild=True).problems == []
        assert column(repairer, "d", "x") == ([0, 1, 8, 2] if undoes else [0, 7, 1, 8, 2])


KILLED_AFTER = """
import os, pkgutil, sys, upriver
from upriver.engine.repair import originals
from upriver.store import blobs

blobs.LARGEST_INLINE, exact = 0, originals.from_replay
originals.from_replay = lambda *given: exact(*given) if given[2].kind == "decoded" else b""
for name in sys.argv[2:]:
    if not (child := os.fork()):
        owner, _, attribute = name.rpartition(".")
        step = getattr(owner := pkgutil.resolve_name(f"upriver.{owner}"), attribute)
        setattr(owner, attribute, lambda *given: (step(*given), os._exit(9)))
        upriver.open(sys.argv[1]).verify(repair=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_repair_may_be_killed_at_any_step(filled):
    for path in files_in(filled, "chunks"):
        path.unlink()
    steps = [
        "engine.repair.replay.Replay.play",
        "store.blobs.write_durably",
        "engine.repair.repair.rewrite",
    ]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AFTER, filled.path, *steps], capture_output=True, text=True
    )
    assert killed.stdout.split() == ["9"] * len(steps), killed.stderr
    result = filled.verify(repair=True, rebuild=True)
    assert (result.problems, result.lost, column(filled, "d", "x")) == ([], [], VALUES)
    assert not (filled.path / "store/repair").exists()


def test_a_subscriber_that_is_behind_gets_each_value_once(workspace, inexact):
    def catch_up(cursor):
        found, store = [], store_of(workspace)
        while True:
            with store.reading():
                data = mapped_page(PublisherSettings(type="nng"), cursor, Feed(store))
            page, messages = nng.read_page(data)
            found += [json.dumps(message) for message in messages]
            if (cursor := page.cursor) and not page.more:
                return cursor, found

    tick(workspace, *(delta(at(n), x=n) for n in range(3)))
    cursor, _ = catch_up(None)
    tick(workspace, *(delta(at(n), x=n) for n in range(3, 5)))
    _, missed = catch_up(cursor)
    workspace.compact()
    harm(workspace, *blobs_of(workspace), Random(0))
    assert workspace.verify(repair=True).lost
    assert catch_up(cursor)[1] == missed and len(missed) == 2
