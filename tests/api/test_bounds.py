"""No read holds a whole history in memory."""

from datetime import datetime, timedelta
from string import ascii_lowercase

import polars as pl
import pytest
from helpers import at, store_of, table

import upriver
from upriver.api.aggregates import answer
from upriver.engine import feed, levels
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.spans import BEGINNING, END, Span, within
from upriver.model.times import DAY, HOUR, parse_time
from upriver.publish.copies.walk import by_track, walk
from upriver.store.history import History
from upriver.store.rows import parquet, row_group_cache
from upriver.workspace import engine_of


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


def wide_table(channels, rows):
    lines = (f"{at(n)}{f',{n}' * channels}\n" for n in range(rows))
    return f"time,{','.join(ascii_lowercase[:channels])}\n" + "".join(lines)


def test_what_an_undo_took_away_is_read_a_window_at_a_time(workspace, write, reads):
    added = workspace.ingest(write(table(range(1600))), "d").commit
    workspace.compact()
    reads.clear()
    undone = workspace.undo(added)
    assert undone.effects[0].rows_removed == workspace.diff_rows(added).height == 1600
    assert max(reads) <= 400
    windows = walk(engine_of(workspace).feed(), lambda _: True, added, undone.commit, by_track)
    assert sum(len(window.ranges) for window in windows) >= 4


def test_a_difference_goes_through_live_ticks_some_at_a_time(workspace, monkeypatch):
    run = LiveRun(engine_of(workspace), decodes=True)
    source = Source("c", "udp://127.0.0.1:1", "jsonl", "d", None)
    for n in range(20):
        run.commit([Arrived(source, [f'{{"time": "{at(n)}", "x": 1}}'.encode()], [0])])
    asked, commits = [], History.commits
    monkeypatch.setattr(feed, "COMMITS_AT_ONCE", 5)
    monkeypatch.setattr(History, "commits", lambda h, a, b: asked.append(b - a) or commits(h, a, b))
    assert [workspace.diff(n).effects[0].rows_added for n in (0, 1)] == [20, 19]
    assert workspace.diff(20, 3).effects[0].rows_removed == 17
    assert max(asked) == 5


def test_too_many_rows_to_hold_are_refused_before_all_are_read(workspace, write, reads):
    workspace.ingest(write(table(range(1600))), "d")
    workspace.compact()
    engine_of(workspace).row_limit = 300
    assert workspace.query("d").height == 1600
    reads.clear()
    with pytest.raises(upriver.InputError, match="over 300 rows"):
        workspace.diff_rows(0)
    assert sum(reads) < 800


@pytest.mark.parametrize("every", ["7m", "40m", "90m", "1d"])
@pytest.mark.parametrize("change", ["2021-03-14T07:00Z", "2021-11-07T06:00Z"])
def test_periods_come_in_batches_that_make_the_whole(workspace, write, monkeypatch, every, change):
    # Ten days around a change of New York's clocks, and a channel that starts late.
    start, words = datetime.fromisoformat(change) - timedelta(days=5), ("on", "off", "NAN")
    lines = (
        f"{start + timedelta(minutes=5 * n)},{n % 13},{n if n > 2000 else ''},{words[n % 3]}\n"
        for n in range(2880)
    )
    workspace.ingest(write("time,x,late,state\n" + "".join(lines)), "d")
    options = {"every": every, "wide": every == "90m", "timezone": "America/New_York"}
    [whole] = workspace.query_batches("d", **options)
    changed = parse_time(change)
    first = workspace.query("d", "x", start=change, **options)["time"].dt.epoch("ns")[0]
    assert first <= changed

    # One window starts just as the clocks change.
    edges = [BEGINNING, *range(changed - 4 * DAY, changed + 4 * DAY, DAY)]
    parts = [*map(Span, edges, [*edges[1:], END])]
    monkeypatch.setattr(levels, "windows_of", lambda _, __, span, *___: within(parts, span))
    monkeypatch.setattr(levels, "WINDOW_ROWS", 1)
    monkeypatch.setattr(answer, "BATCH_ROWS", 1)
    batches = [*workspace.query_batches("d", **options)]
    assert len(batches) > 5 and pl.concat(batches).equals(whole)

    monkeypatch.undo()
    times = whole["time"].dt.epoch("ns")
    near = times.filter((times - changed).abs() < 2 * HOUR).unique().sort().to_numpy()[::3]
    for after in (times[0], *near, END):
        assert workspace.query("d", after=after, **options).equals(whole.filter(times > after))


def test_a_batch_of_periods_is_no_larger_with_many_channels(workspace, write, reads, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP", 40)
    monkeypatch.setattr(parquet, "SHARED_GROUP", 40)
    monkeypatch.setattr(answer, "BATCH_ROWS", 20)
    workspace.ingest(write(wide_table(channels=10, rows=200)), "d")
    workspace.compact()
    sizes = [*map(len, workspace.query_batches("d", every="1m"))]
    assert sum(sizes) == 2000 and max(sizes) <= 300
    reads.clear()
    assert len(workspace.query("d", every="1d")) == 10 and max(reads) >= 100


def test_carrying_on_with_text_does_not_read_the_whole_range_again(workspace, write, reads):
    workspace.ingest(write(table(["on", "off"] * 800)), "d")
    workspace.compact()
    reads.clear()
    assert len(workspace.query("d", every="1m", after=parse_time(at(1589)))) == 10
    assert sum(reads) < 400


def test_a_wide_query_unpacks_each_row_group_once_and_keeps_few(workspace, write, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP", 250)
    monkeypatch.setattr(parquet, "SHARED_GROUP", 20)
    monkeypatch.setattr(row_group_cache, "USUAL_ROWS", 300)
    monkeypatch.setattr(levels, "WINDOW_ROWS", 50)
    workspace.ingest(write(wide_table(channels=12, rows=400)), "d")
    workspace.compact()
    held, read = [], parquet.read_group

    def counted(*arguments):
        held.append(store_of(workspace).slices.cache.rows)
        return read(*arguments)

    monkeypatch.setattr(parquet, "read_group", counted)
    with upriver.open(workspace.path) as workspace:
        assert len([*workspace.query_batches("d", wide=True)]) > 12
    assert len(held) == 12 * 4 and max(held) == 12 * 100
