"""A workspace whose raw data and chunks leave the disk."""

import os
import random
import shutil
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import at, column, store_of, table
from promises.test_histories import History
from scaling import files_in, give_storage, noise, until
from servers import free_port
from serving import connect, values

import upriver
from upriver.clients import buckets
from upriver.store import blobs, store
from upriver.store.remote import moving, storage
from upriver.store.remote.cache import Cache
from upriver.store.rows import slices
from upriver.store.rows.tiers import Tier
from upriver.workspace import engine_of

DOUBLE = {"kind": "calibration", "channel": "x", "equation": "linear", "m": 2, "b": 0}


@pytest.fixture
def all_moves(monkeypatch):
    """Even the smallest chunk or segment."""
    monkeypatch.setattr(slices, "tier_of", lambda *_, **__: Tier.FINAL)
    monkeypatch.setattr(moving, "BUNDLE_BYTES", 1)
    monkeypatch.setattr(store, "TAIL_COMMITS", 0)


def cold(workspace):
    """Opened again, with nothing in its cache."""
    shutil.rmtree(workspace.path / "store/cache", ignore_errors=True)
    return upriver.open(workspace.path)


def objects_in(folder):
    return list(folder.glob("objects/*/*"))


def test_a_workspace_on_s3_answers_as_one_on_its_disk(workspace, s3, write, cli, tmp_path):
    text = noise(0, 140_000)
    first = workspace.ingest(write(text), "d").commit
    workspace.add_rules(DOUBLE)
    answers = [workspace.query("d", as_of=commit) for commit in (first, None)]
    traced = workspace.trace("d", "x", at(100_000))

    give_storage(workspace, s3.toml("lake") + 'cache = "3MB"')
    workspace.add_rules({"kind": "mask", "device": "d", "until": at(5)})
    assert files_in(workspace, "raw", "chunks") == []
    workspace.compact()
    with cold(workspace) as moved:
        assert [moved.query("d", as_of=first + n).equals(answers[n]) for n in (0, 1)] == [True] * 2
        assert moved.trace("d", "x", at(100_000)) == traced
        assert moved.raw(1) == text.encode()
        assert moved.verify(rebuild=True).problems == []
    assert 0 < sum(path.stat().st_size for path in files_in(workspace, "cache")) <= 3e6
    assert f"MB are in {s3.url}/lake, and 0.0 MB wait" in cli("status").out

    cli("backup", tmp_path / "whole")
    cli("backup", tmp_path / "thin", "--thin")
    with s3.down(), upriver.open(tmp_path / "whole") as whole:
        assert whole.verify().problems == []
        assert whole.query("d", as_of=first).equals(answers[0])
    with upriver.open(tmp_path / "thin") as thin:
        assert files_in(thin, "raw", "chunks") == []
        assert thin.query("d", as_of=first).equals(answers[0])


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 3))))
def test_any_history_keeps_its_values_and_past_in_storage(
    seed, workspace, shared, tmp_path, all_moves, monkeypatch
):
    monkeypatch.setattr(moving, "BUNDLE_BYTES", 500)
    history = History(workspace, tmp_path, chance := random.Random(seed))
    moves = [history.deliver, history.add_rule] * 3 + [history.undo_an_ingest, history.compact]
    for _ in range(20):
        chance.choice(moves)()
        shutil.rmtree(workspace.path / "store/cache", ignore_errors=True)
        history.check()
    history.check_traces()
    history.reader.close()
    with cold(workspace) as moved:
        assert moved.verify(rebuild=True).problems == []
    assert len(objects_in(shared)) > 3


def test_ingest_carries_on_through_an_outage(workspace, s3, write, all_moves):
    give_storage(workspace, s3.toml())
    workspace.add_rules({"kind": "check", "test": "spike", "channel": "x", "fail_threshold": 5})
    workspace.ingest(write(old := noise(0)), "d")
    with s3.down(), cold(workspace) as cut_off:
        [warning] = cut_off.ingest(write(noise(1), "new.csv"), "new").warnings
        assert "stays on this disk" in warning and "does not answer" in warning
        assert cut_off.query("new").height == 30_000
        # Its check needs the reading before, which is out of reach.
        grown = cut_off.ingest(write(f"{old}{at(30_000)},1\n"), "d")
        assert "left for `upriver run`" in grown.warnings[-1]
        assert cut_off.ingest(write(old[:100], "cut.csv"), "d", run=False).commit
        with pytest.raises(upriver.StoreError, match="does not answer"):
            cut_off.query("d")
        with pytest.raises(upriver.StoreError, match="does not answer"):
            cut_off.verify()
        assert store_of(cut_off).catalog.failed_decodings() == []
    assert workspace.run().warnings == []
    assert column(workspace, "d", "x")[-1] == 1
    assert files_in(workspace, "raw", "chunks") == []
    with cold(workspace) as moved:
        assert moved.verify(rebuild=True).problems == []


def test_a_service_collects_through_an_outage_and_catches_up(workspace, s3, write, serve):
    workspace.ingest(write(noise(0)), "d")
    port = free_port()
    settings = f"""
        [collect.fleet]
        url = "tcp://127.0.0.1:{port}"
        listen = true
        format = "lineprotocol"
        device = "fleet"
        [storage]
    """
    with s3.down():
        served = serve(workspace, settings + s3.toml(), "--only", "store", "--only", "fleet")
        until(lambda: "storage: cannot use" in served.messages, "the failure")
        with connect(port) as feed:
            feed.sendall(b"m x=1 1000000000\n")
        until(lambda: workspace.series().height == 2, "the value")
        assert files_in(workspace, "raw")
    until(lambda: not files_in(workspace, "raw"), "the move")
    served.stop()
    with cold(workspace) as moved:
        assert moved.raw(1) == noise(0).encode()
        assert len(values(moved, "d", "x")) == 30_000


def test_raw_stays_until_its_copy_has_been_read_back(workspace, shared, write, monkeypatch):
    put = buckets.FolderBucket.put
    with monkeypatch.context() as patch:
        patch.setattr(
            buckets.FolderBucket, "put", lambda self, name, data: put(self, name, data[:-1])
        )
        [warning] = workspace.ingest(write(noise(0)), "d").warnings
    assert "did not give back" in warning and files_in(workspace, "raw")
    workspace.run()
    with cold(workspace) as moved:
        assert not files_in(moved, "raw") and moved.raw(1) == noise(0).encode()


KILLED_AFTER = """
import os, sys, upriver
from upriver.clients import buckets
from upriver.store import blobs, database
from upriver.store.remote import cache

owner, name = sys.argv[2].rsplit(".", 1)
step = getattr(owner := eval(owner), name)
setattr(owner, name, lambda *given: (step(*given), os._exit(9)))
upriver.open(sys.argv[1]).run()
"""


def test_a_kill_after_any_step_of_a_move_loses_nothing(workspace, write):
    workspace.ingest(write(noise(0)), "d")
    give_storage(workspace, 'url = "../shared"')
    for step in (
        "buckets.FolderBucket.put",
        "cache.Cache.add",
        "blobs.Blobs.note_moved",
        "database.StoreDatabase.readers_are_current",
    ):
        killed = subprocess.run([sys.executable, "-c", KILLED_AFTER, workspace.path, step])
        assert killed.returncode == 9
        with cold(workspace) as after:
            assert after.verify().problems == [] and files_in(after, "raw")
    workspace.run()
    assert not files_in(workspace, "raw") and workspace.raw(1) == noise(0).encode()


def test_a_reader_keeps_its_snapshot_while_files_move(workspace, write):
    workspace.ingest(write(noise(0)), "d")
    with upriver.open(workspace.path) as reader, store_of(reader).reading():
        give_storage(workspace, 'url = "../shared"')
        workspace.run()
        assert reader.raw(1) == noise(0).encode()
    workspace.run()
    assert not files_in(workspace, "raw")


def test_copies_and_strangers_in_one_place_take_nothing_from_each_other(
    workspace, shared, write, tmp_path, all_moves
):
    workspace.ingest(write(table([1, 2, 3])), "d")
    workspace.add_rules(DOUBLE)
    workspace.backup(tmp_path / "thin", thin=True)
    workspace.backup(tmp_path / "whole")
    shutil.copytree(workspace.path, tmp_path / "copied")
    with upriver.init(tmp_path / "stranger") as stranger:
        give_storage(stranger, 'url = "../shared"')
        stranger.ingest(write(table([1, 2, 3])), "d")
        stranger.add_rules(DOUBLE)
    names = ["workspace", "thin", "whole", "copied", "stranger"]
    for number, name in enumerate(names):  # Each uses the same ids, and replaces the same chunks.
        with upriver.open(tmp_path / name) as one:
            one.ingest(write(table({3: number}), "more.csv"), "d")
            one.add_rules({"kind": "mask", "until": at(1)})
            one.compact()
    for number, name in enumerate(names):
        with upriver.open(tmp_path / name) as one, cold(one) as moved:
            assert column(moved, "d", "x") == [None, 4, 6, 2 * number]
            assert moved.verify(rebuild=True).problems == []


def test_settings_that_lose_sight_of_the_data_move_no_more(workspace, shared, write, tmp_path):
    workspace.ingest(write(noise(0)), "d")

    def complaint(seed):
        with cold(workspace) as changed:
            warnings = changed.ingest(write(noise(seed)), f"d{seed}").warnings
            assert len(files_in(changed, "raw")) == seed
            with pytest.raises(upriver.StoreError) as refusal:
                changed.raw(1)
        return " ".join([*warnings, str(refusal.value)])

    (workspace.path / "upriver.toml").write_text("")
    assert f"was moved to {workspace.path}/../shared; put that back" in complaint(1)
    give_storage(workspace, 'url = "../elsewhere"')
    assert "lacks 1 of the objects" in (both := complaint(2))
    assert "/shared, so first change `url`" in both
    give_storage(workspace, 'url = "store/cache"')
    assert "must not be inside" in complaint(3)
    give_storage(workspace, 'url = "../shared"\ncash = 1')
    assert "the nearest is 'cache'" in complaint(4)
    give_storage(workspace, 'url = "../shared"')
    shared.rename(tmp_path / "elsewhere")
    assert complaint(5).count("is it mounted") == 2

    give_storage(workspace, 'url = "../elsewhere"')
    with cold(workspace) as changed:
        assert changed.run().warnings == [] and not files_in(changed, "raw")
        assert changed.verify().problems == []


def test_a_repair_mends_the_object_that_a_thin_backup_reads(workspace, shared, write, tmp_path):
    workspace.ingest(write(noise(0)), "d")
    workspace.backup(tmp_path / "full")
    [kept] = objects_in(shared)
    whole = kept.read_bytes()
    kept.write_bytes(b"rot")
    with cold(workspace) as damaged:
        assert damaged.verify(repair=True, backup=tmp_path / "full").problems == []
    assert kept.read_bytes() == whole


def test_damage_in_the_cache_is_harmless_and_in_storage_is_named(workspace, shared, write):
    workspace.ingest(write(noise(0)), "d")
    [cached], [kept] = files_in(workspace, "cache"), objects_in(shared)
    cached.write_bytes(cached.read_bytes()[:-1])
    with upriver.open(workspace.path) as reader:
        assert reader.raw(1) == noise(0).encode()
        kept.write_bytes(b"rot")
        [problem] = reader.verify().problems
        assert kept.name in problem and "put back from the cache" in problem
        assert reader.verify().problems == []
    kept.unlink()
    with cold(workspace) as reader:
        [problem] = reader.verify().problems
        assert kept.name in problem
        with pytest.raises(upriver.StoreError, match=kept.name):
            reader.run(decode=True)
        assert reader.query("d").height == 30_000


def test_a_cached_chunk_may_go_or_rot_between_two_reads(workspace, shared, write, all_moves):
    workspace.ingest(write(noise(0)), "d")
    expected = workspace.query("d")
    for harm in (Path.unlink, lambda path: path.write_bytes(path.read_bytes()[5000:])):
        with upriver.open(workspace.path) as reader:
            assert reader.query("d").equals(expected)
            harm(min(files_in(reader, "cache"), key=lambda path: path.read_bytes()[:4] != b"PAR1"))
            store_of(reader).chunks.forget()
            assert reader.query("d").equals(expected)
        with upriver.open(workspace.path) as reader:
            assert reader.query("d").equals(expected)


def test_a_damaged_file_stays_and_the_others_move(workspace, write):
    for seed in (0, 1):
        workspace.ingest(write(noise(seed)), f"d{seed}")
    (damaged := min(files_in(workspace, "raw"))).write_bytes(b"rot")
    give_storage(workspace, 'url = "../shared"')
    [warning] = workspace.run().warnings
    assert damaged.name in warning and files_in(workspace, "raw") == [damaged]


def test_one_commit_can_outgrow_the_disk(workspace, shared, write, monkeypatch):
    monkeypatch.setattr(blobs, "LARGEST_LOCAL_COMMIT", 400_000)
    engine_of(workspace).moves_to_storage = False
    workspace.ingest([write(noise(seed), f"{seed}.csv") for seed in range(3)], "d", run=False)
    assert (len(files_in(workspace, "raw")), len(objects_in(shared))) == (1, 2)
    with cold(workspace) as moved:
        assert moved.verify().problems == []


def test_a_bucket_that_is_slow_to_fail_is_not_waited_for_again(workspace, s3, write, monkeypatch):
    clock = SimpleNamespace(now=-10_000, step=storage.SLOW_SECONDS + 1, time=time.time)

    def monotonic():
        clock.now += clock.step
        return clock.now

    clock.monotonic = monotonic
    monkeypatch.setattr(storage, "time", clock)
    give_storage(workspace, s3.toml())
    with s3.down():
        [warning] = workspace.ingest(write(noise(0)), "d").warnings
    clock.step = 0
    assert workspace.run().warnings == [warning]
    clock.now += 3600
    assert workspace.run().warnings == []


def test_the_cache_keeps_what_was_used_last_within_its_limit(tmp_path):
    cache, parts = Cache(tmp_path / "cache", 1000), [bytes([n]) * 300 for n in range(5)]
    names = [sha256(part).hexdigest() for part in parts]
    for age, (name, part) in enumerate(zip(names, parts, strict=True)):
        cache.add(name, part)
        os.utime(tmp_path / "cache" / name, (age, age))
        assert cache.get(names[0]) == parts[0]
    assert [cache.get(name) is not None for name in names] == [True, False, False, True, True]


def test_a_dry_run_that_outgrows_the_disk_leaves_nothing(workspace, shared, write, monkeypatch):
    monkeypatch.setattr(blobs, "LARGEST_LOCAL_COMMIT", 0)
    paths = [write(noise(seed), f"{seed}.csv") for seed in range(2)]
    assert workspace.ingest(paths, "d", dry_run=True).files[1].readings == 30_000
    assert shared.is_dir() and not [path for path in shared.rglob("*") if path.is_file()]
    workspace.ingest(paths, "d")
    with cold(workspace) as moved:
        assert len(objects_in(shared)) == 2 and moved.verify().problems == []
