"""An answer that is taken slowly holds no snapshot, and is still that of one commit."""

import subprocess
import threading

import polars as pl
import pytest
from helpers import UPRIVER, at, store_of, table

import upriver
from upriver.engine import levels
from upriver.store.records import journal


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(levels, "WINDOW_ROWS", 5000)


def log_bytes(workspace):
    return (workspace.path / "store/upriver.db-wal").stat().st_size


def churn(workspace, commits):
    """Writes 100 kB to the log in each commit."""
    for count in range(commits):
        store_of(workspace).bookmarks.put("churn", "", f"{count % 10}" * 100_000)


def test_an_unread_query_does_not_grow_the_log(workspace, write, another, small_batches):
    workspace.ingest(write(table(range(20_000))), "a")
    batches = workspace.query_batches("a")
    next(batches)
    churn(another("workspace"), 100)
    assert log_bytes(workspace) < 2 * 2**20
    assert len(next(batches))


@pytest.mark.parametrize("options", [{}, {"wide": True}, {"every": "1m"}, {"level": "decoded"}])
def test_an_open_query_outlasts_changes_and_the_removal_of_its_chunks(
    options, workspace, write, another, small_batches
):
    values = [hash((n, 1)) / 7e15 for n in range(40_000)]
    workspace.ingest(write(table(values)), "a")
    workspace.ingest(write(table({40_000: 1}), "recent.csv"), "a")
    expected, chunks = workspace.query("a", **options), {*workspace.path.glob("store/chunks/*")}
    batches, other = workspace.query_batches("a", **options), another("workspace")
    taken = [next(batches)]
    assert len(taken[0]) < len(expected)

    other.add_rules({"kind": "mask", "device": "a", "from": at(100)})
    other.ingest(write(table({30_000: 5, 50_000: 6}), "late.csv"), "a")
    other.undo(1)
    other.compact()
    assert chunks and not any(path.exists() for path in chunks)
    assert pl.concat([*taken, *batches]).equals(expected)


def test_a_workspace_can_be_changed_while_its_own_query_is_open(workspace, write, small_batches):
    workspace.ingest(write(table(range(20_000))), "a")
    total = 0
    for count, batch in enumerate(workspace.query_batches("a")):
        workspace.ingest(write(table({30_000 + count: 1}), f"{count}.csv"), "a")
        total += len(batch)
    assert total == 20_000 < len(workspace.query("a"))


def test_unread_raw_bytes_do_not_grow_the_log(workspace, write, another, monkeypatch):
    monkeypatch.setattr(journal, "SEGMENT_BYTES", 1000)
    path = write(table(range(200)))
    blocks = workspace.raw_blocks(workspace.ingest(path, "a").files[0].record)
    first = next(blocks)
    churn(another("workspace"), 50)
    assert log_bytes(workspace) < 2 * 2**20
    assert first + b"".join(blocks) == path.read_bytes()


def test_readers_that_always_overlap_do_not_grow_the_log(workspace):
    stop, changed, turns = threading.Event(), threading.Condition(), [0]

    def read():
        with upriver.open(workspace.path) as own:
            while not stop.is_set():
                with store_of(own).reading(), changed:
                    turns[0] += 1
                    changed.notify_all()
                    changed.wait(0.03)  # for the other to have begun

    readers = [threading.Thread(target=read) for _ in range(2)]
    for reader in readers:
        reader.start()
    try:
        with changed:
            changed.wait_for(lambda: turns[0] > 2)
        sizes = [churn(workspace, 10) or log_bytes(workspace) for _ in range(25)]
    finally:
        stop.set()
        for reader in readers:
            reader.join()
    assert max(sizes) < 20 * 2**20  # of the 26 MB that were written


@pytest.mark.slow
def test_a_command_that_waits_for_its_pager_does_not_grow_the_log(workspace, write):
    workspace.ingest(write(table(range(20_000))), "a")
    command = [*UPRIVER, "-C", workspace.path, "query", "a", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as query:
        query.stdout.readline()
        churn(workspace, 50)
        assert query.poll() is None and log_bytes(workspace) < 2 * 2**20
        assert len(query.stdout.readlines()) == 20_000
