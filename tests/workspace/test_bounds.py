"""No read holds a whole history in memory."""

import pytest
from helpers import at, table

import upriver
from upriver.pipeline import feed, levels
from upriver.pipeline.live import Arrived, LiveRun, Source
from upriver.store.history import History


@pytest.fixture
def reads(monkeypatch):
    """How many rows each read gave, with windows of about 100."""
    sizes, read = [], levels.read

    def counted(*arguments, **options):
        sizes.append(len(rows := read(*arguments, **options)))
        return rows

    monkeypatch.setattr(levels, "WINDOW_ROWS", 100)
    monkeypatch.setattr(levels, "read", counted)
    return sizes


def test_what_an_undo_took_away_is_read_a_window_at_a_time(workspace, write, reads):
    added = workspace.ingest(write(table(range(1600))), "d").commit
    workspace.compact()
    reads.clear()
    undone = workspace.undo(added)
    assert undone.effects[0].rows_removed == workspace.diff_rows(added).height == 1600
    assert max(reads) <= 400
    with workspace._store.reading():
        ranges = feed.Feed(workspace._store).changed(added, undone.commit, lambda _: True)
    assert len(ranges) >= 4


def test_a_difference_goes_through_live_ticks_some_at_a_time(workspace, monkeypatch):
    run = LiveRun(workspace._store, "tester", decodes=True)
    source = Source("c", "udp://127.0.0.1:1", "jsonl", "d", None)
    for n in range(20):
        run.commit([Arrived(source, [f'{{"time": "{at(n)}", "x": 1}}'.encode()], [0])])
    asked, commits = [], History.commits
    monkeypatch.setattr(feed, "_COMMITS_AT_ONCE", 5)
    monkeypatch.setattr(History, "commits", lambda h, a, b: asked.append(b - a) or commits(h, a, b))
    assert [workspace.diff(n).effects[0].rows_added for n in (0, 1)] == [20, 19]
    assert workspace.diff(20, 3).effects[0].rows_removed == 17
    assert max(asked) == 5


@pytest.mark.parametrize("cells", [range(1600), ["on", "off"] * 800])
def test_too_many_rows_to_hold_are_refused_before_all_are_read(workspace, write, reads, cells):
    workspace.ingest(write(table(cells)), "d")
    workspace.compact()
    workspace.most_rows = 300
    assert workspace.query("d").height == 1600
    assert workspace.query("d", every="10m").height == 160
    for ask in (lambda: workspace.query("d", every="1m"), lambda: workspace.diff_rows(0)):
        reads.clear()
        with pytest.raises(upriver.InputError, match="over 300 rows"):
            ask()
        assert sum(reads) < 800
