"""Pruning frees the room of superseded values, and changes no answer that it still gives."""

import asyncio
import io
import os
import random
import shutil
from itertools import count

import pytest
from engine.repair.harming import blobs_of, harm
from engine.repair.test_against_a_twin import Damaged, answer
from features.relay.test_parcels import linked
from feeds import rows
from helpers import at, column, store_of, table
from publishing import Archive, Iceberg, Postgres, queried, tick
from scaling import noise

import upriver
from upriver.model.errors import LostHistoryError
from upriver.model.readings import LEVELS
from upriver.model.times import format_time
from upriver.store.removal import shrinking
from upriver.workspace import engine_of

SEEDS = int(os.environ.get("EXAMPLES", 0))


def scaled(m, **keys):
    return {"kind": "calibration", "channel": "x", "equation": "linear", "m": m, "b": 0} | keys


def size_of(workspace):
    return sum(path.stat().st_size for path in workspace.path.rglob("*") if path.is_file())


@pytest.fixture
def revised(workspace, write):
    """Commit 1 has readings, and each commit n up to 5 multiplies them by n."""
    workspace.ingest(write(table([1, 2])), "a")
    [rule] = workspace.add_rules(scaled(2)).added
    for m in (3, 4, 5):
        workspace.add_rules(scaled(m, id=rule))
    return workspace


@pytest.mark.parametrize("count", [30_000, 3000], ids=["in files", "in the database"])
def test_an_undone_calibration_gives_all_its_room_back(count, workspace, write):
    workspace.ingest(write(noise(1, count)), "a")
    workspace.compact()
    workspace.prune(1)
    before = size_of(workspace)
    for m in (1.1, 1.2, 1.3, 1.4):
        workspace.undo(workspace.add_rules(scaled(m)).commit)
        workspace.compact()
    expected, traced = workspace.query("a"), workspace.trace("a", "x", at(5))
    grown, preview = size_of(workspace), workspace.prune(9, dry_run=True)
    assert (size_of(workspace), workspace.commit_number()) == (grown, 9)
    done = workspace.prune(9)
    assert preview.rows == done.rows == 4 * count
    assert preview.freed_bytes == pytest.approx(done.freed_bytes, rel=0.3)
    assert size_of(workspace) - before < 0.2 * done.freed_bytes
    assert workspace.query("a").equals(expected) and workspace.trace("a", "x", at(5)) == traced
    assert workspace.verify(rebuild=True).problems == []


def test_earlier_commits_are_refused_but_their_rules_and_undo_remain(revised):
    revised.prune(4)
    reads = [
        lambda: revised.query("a", as_of=3),
        lambda: revised.query("a", as_of=1, level="decoded"),
        lambda: revised.query("a", as_of=revised.commit(2)["time"], every="1h"),
        lambda: revised.trace("a", "x", at(0), as_of=3),
        lambda: revised.trace(1, as_of=3),
        lambda: revised.diff(3),
        lambda: revised.diff_rows(5, 2),
        lambda: engine_of(revised).citations.add("archive", "late", 3),
    ]
    for read in reads:
        with pytest.raises(upriver.StoreError, match=r"were pruned; .* as of commit 4 and later"):
            read()
    assert [column(revised, "a", "x", as_of=n) for n in (4, 5)] == [[4, 8], [5, 10]]
    assert revised.diff(4).effects[0].rows_changed == revised.diff(0).effects[0].rows_added == 2
    assert len(revised.rules(as_of=2)) == 1
    for commit in (5, 4, 3):
        revised.undo(commit)
    assert column(revised, "a", "x") == [2, 4]
    with pytest.raises(upriver.InputError, match="cannot be undone"):
        revised.undo(6)


def test_cited_commits_stay_until_they_are_released(revised):
    engine_of(revised).citations.add("approval", "7", 2)
    done = revised.prune(5, keep=[3])
    assert [(k.commit, k.cited_by) for k in done.kept] == [(2, ["approval 7"]), (3, ["a request"])]
    assert revised.prune(6).rows == 0
    assert [column(revised, "a", "x", as_of=n) for n in (2, 3)] == [[2, 4], [3, 6]]
    assert revised.diff(2, 3).effects[0].largest_change == 2
    with pytest.raises(upriver.NotFoundError, match="not kept on request"):
        revised.prune(6, release=[2])
    assert revised.prune(1, release=[3]).rows == 2
    for refused in (lambda: revised.query("a", as_of=3), lambda: revised.prune(6, keep=[4])):
        with pytest.raises(upriver.StoreError, match=r"and as of the cited 2$"):
            refused()


def test_an_open_query_stops_where_its_values_have_gone(workspace, write, many_chunks):
    workspace.ingest(write(table(range(200))), "a")
    calibrated = workspace.add_rules(scaled(2)).commit
    next(batches := workspace.query_batches("a"))
    workspace.prune(workspace.undo(calibrated).commit)
    with pytest.raises(upriver.StoreError, match="were pruned"):
        list(batches)


def test_a_reader_keeps_its_files_and_a_second_prune_frees_them(
    revised, another, many_chunks, monkeypatch
):
    monkeypatch.setattr(shrinking, "READERS_SECONDS", 0)
    reader = another("workspace")
    with store_of(reader).reading():
        assert "still reading" in revised.prune(5).warnings[0]
        assert column(reader, "a", "x", as_of=2) == [2, 4]
    again = revised.prune(5)
    assert (again.commit, again.warnings) == (None, [])


def test_the_command_shows_and_asks_first(revised, cli, monkeypatch):
    assert "give --before" in cli("prune", code=1).err
    for typed in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        refused = cli("prune", "--before", 4, code=1)
        assert "4 superseded rows would go" in refused.out and "--yes" in refused.err
    assert cli("prune", "--before", 4, "--dry-run", "--json").json["rows"] == 4
    assert column(revised, "a", "x", as_of=2) == [2, 4]
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Commit 6: pruned the values before commit 4." in cli("prune", "--before", 4).out
    assert "were pruned" in cli("query", "a", "--as-of", 2, code=1).err
    assert cli("prune", "--before", 5, "--yes", "--json").json["rows"] == 2


def test_it_may_be_killed_after_any_write(many_chunks, revised, tmp_path, killed):
    for writes in count():
        revised.backup(folder := tmp_path / str(writes))
        with upriver.open(folder) as copy:
            was_killed = killed(lambda: copy.prune(5, keep=[3]), writes)
        with upriver.open(folder) as copy:
            assert copy.verify().problems == []
            assert [column(copy, "a", "x", as_of=n) for n in (3, 5)] == [[3, 6], [5, 10]]
            copy.prune(5, keep=[3])
            assert copy.prune(5, dry_run=True).rows == 0
        if not was_killed:
            break
    assert writes > 3


def test_a_chunk_that_changes_while_it_is_rewritten_is_read_again(revised, another, monkeypatch):
    slices, other = store_of(revised).slices, another("workspace")
    other.compact()
    encode = slices.encode

    def racing(*given, **options):
        if store_of(revised).database.connection.txn_state() == 1 and other.commit_number() == 6:
            other.add_rules({"kind": "mask", "device": "a", "from": at(1)})
        return encode(*given, **options)

    monkeypatch.setattr(slices, "encode", racing)
    assert revised.prune(5).rows == 6
    assert (column(revised, "a", "x"), column(revised, "a", "x", as_of=5)) == ([5, None], [5, 10])
    assert revised.verify(rebuild=True).problems == []


def test_a_pruned_chunk_is_repaired_with_the_history_that_it_kept(revised):
    revised.prune(4, keep=[2])
    for blob in blobs_of(revised):
        harm(revised, blob, random.Random(1))
    with upriver.open(revised.path) as repairer:
        result = repairer.verify(repair=True)
        assert (result.problems, result.lost) == ([], [])
        assert [column(repairer, "a", "x", as_of=n) for n in (2, 4)] == [[2, 4], [4, 8]]


def test_ticks_go_on_and_their_revisions_are_dropped(workspace):
    workspace.add_rules({"kind": "check", "channel": "x", "test": "spike", "fail_threshold": 5})
    tick(workspace, *(f"d x={n} {n}".encode() for n in range(9)), format="lineprotocol")
    assert workspace.prune(workspace.commit_number()).rows
    tick(workspace, b"d x=99 9", b"d x=10 10", format="lineprotocol")
    assert column(workspace, "d", "x", "flag") == [2, *[1] * 7, 4, 4, 2]
    assert workspace.verify(rebuild=True).problems == []


def traces(workspace, device, commit):
    if not answer(workspace, device, as_of=commit):
        return []
    frame = workspace.query(device, as_of=commit).gather_every(7).head(8)
    places = zip(frame["channel"], map(format_time, frame["time"].dt.epoch("ns")), strict=True)
    return [workspace.trace(device, *place, as_of=commit) for place in places]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS or 3))
def test_any_history_reads_as_before_or_is_refused(seed, workspace, tmp_path, many_chunks):
    history = Damaged(workspace, tmp_path, chance := random.Random(seed), None)
    history.deliver()
    readable = None
    for _ in range(2):
        history.wander(10)
        head = workspace.backup(twin := tmp_path / "twin")
        first = chance.randint(max(head - 4, 1), head)
        keep = [chance.choice([n for n in range(1, head + 1) if not readable or readable(n)])]
        done = workspace.prune(first, keep=keep)

        def readable(commit, done=done):
            return commit >= done.before or commit in [kept.commit for kept in done.kept]

        with upriver.open(twin) as whole:
            for device in store_of(whole).catalog.devices():
                for commit in filter(readable, range(1, head + 1)):
                    for level in LEVELS:
                        asked = {"as_of": commit, "level": level}
                        assert answer(workspace, device, **asked) == answer(whole, device, **asked)
                for commit in (*keep, head):
                    assert traces(workspace, device, commit) == traces(whole, device, commit)
                for commit in (n for n in range(1, head) if not readable(n)):
                    with pytest.raises(LostHistoryError):
                        workspace.query(device, as_of=commit)
        shutil.rmtree(twin)
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS or 2))
def test_destinations_that_are_behind_catch_up(seed, workspace, tmp_path, postgres, many_chunks):
    asyncio.run(publish_through_removals(seed, workspace, tmp_path, postgres))


async def publish_through_removals(seed, workspace, tmp_path, postgres):
    history = Damaged(workspace, tmp_path, chance := random.Random(seed), None)
    tables = [Postgres(postgres), Archive(tmp_path / "archive"), Iceberg(tmp_path / "iceberg")]
    with upriver.init(tmp_path / "shore") as shore:
        async with linked(shore) as link:
            history.deliver()
            history.wander(6)
            for destination in tables:
                destination.sync(workspace)
            await link.send(workspace, every=0, room=300, most=chance.choice([2, 1000]))
            history.undo_an_ingest()
            history.wander(4)
            if seed % 2:
                workspace.erase(1, reason="a test")
            else:
                workspace.prune(workspace.commit_number())
            await link.send(workspace, every=0)
        for device in ("d", "local"):
            assert rows(shore, device) == rows(workspace, device)
    for destination in [*tables, Archive(tmp_path / "new archive")]:
        destination.sync(workspace)
        assert destination.rows() == queried(workspace)
