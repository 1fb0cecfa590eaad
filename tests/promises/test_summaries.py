"""Summaries are a cache: every answer equals the one from the rows alone, to the last bit."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import polars as pl
import pytest
from helpers import at, store_of, table
from summarising import pages_of, small_summaries, without_summaries

import upriver
from upriver.engine import levels
from upriver.store import summaries

LAST = 100 * 1440  # minutes: through the changes of the clocks in March and April
ZONES = ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "UTC-03:30"]
STATISTICS = ["auto", "sum,count,coverage", "trapezoid,max,time_of_min", "std,last", "circular"]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    small_summaries(monkeypatch)


def ingest(workspace, write, random, start, stop):
    minutes, step = [], random.choice([10, 30])
    while start < stop:
        minutes.append(start)
        step = random.choice([5, 10, 30]) if random.random() < 0.003 else step
        start += step * (random.choice([2, 3, 100]) if random.random() < 0.01 else 1)
    values = {m: None if random.random() < 0.01 else round(random.gauss(9, 3), 3) for m in minutes}
    return workspace.ingest(write(table(values), f"{random.random()}.csv"), "d").commit


def some_rule(random):
    start = random.randrange(LAST)
    span = {"from": at(start), "until": at(start + random.choice([60, 3000, 50_000]))}
    return span | random.choice(
        [
            {"kind": "mask"},
            {"kind": "flag", "flag": random.choice([3, 4]), "reason": f"{start}", "code": f"C{start % 3}"},
            {"kind": "drift", "offset": random.random()},
            {"kind": "check", "test": "gross_range", "fail_span": [0, 18], "suspect_span": [3, 15]},
            {"kind": "channel", "channel": "x", "ends_interval": True},
        ]
    )  # fmt: skip


def some_range(random):
    start, stop = sorted(
        random.randrange(LAST // 360) * 360 + random.choice([0, 0, 7]) for _ in "ab"
    )
    return random.choice(
        [{}, {}, {"start": at(start)}, {"start": at(start), "until": at(stop + 9)}]
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_answers_equal_those_from_rows_through_any_history(workspace, write, seed):
    random = Random(seed)
    queries = [
        {"every": every, "timezone": random.choice(ZONES), "agg": random.choice(STATISTICS)}
        | random.choice([{}, {"anchor": "09:00"}])
        for every in ("1d", random.choice(["1w", "1mo", "12h"]))
    ]

    def answers(options):
        chart = workspace.chart("d", buckets=20, **options)
        return chart, [workspace.query("d", **query, **options).rows() for query in queries]

    commits, end = [ingest(workspace, write, random, 0, LAST - 20_000)], LAST - 20_000
    undoable, past = [], {}
    for _ in range(7):
        match random.choice(["more", "late", "rule", "rule", "undo", "preview"]):
            case "more":
                undoable.append(ingest(workspace, write, random, end, end := end + 3000))
            case "late":
                start = random.randrange(end // 10) * 10
                undoable.append(ingest(workspace, write, random, start, start + 600))
            case "undo" if undoable:
                workspace.undo(undoable.pop())
            case "preview":
                workspace.preview([some_rule(random)], "d", buckets=20)
            case _:
                undoable.append(workspace.add_rules(some_rule(random)).commit)
        random.choice([workspace.compact, store_of(workspace).flush, lambda: None])()
        commits.append(workspace.commit_number())
        for options in (some_range(random), {"as_of": random.choice(commits[-3:])}):
            found = answers(options)
            with without_summaries():
                assert found == answers(options)
            if "as_of" in options:
                assert past.setdefault(options["as_of"], found) == found
    assert pages_of(workspace)


@pytest.fixture
def settled(workspace, write):
    values = np.random.default_rng(0).normal(9, 3, 4000).round(3)
    workspace.ingest(write(table(dict(zip(range(0, 120_000, 30), values, strict=True)))), "d")
    workspace.compact()
    return workspace


@pytest.fixture
def rows_read(monkeypatch):
    sizes, read = [], levels.read
    monkeypatch.setattr(levels, "read", lambda *a: sizes.append(len(r := read(*a))) or r)
    return sizes


def everything(workspace):
    daily = workspace.query("d", every="1d", timezone="Asia/Kathmandu")
    return daily.rows(), workspace.chart("d", buckets=20), workspace.series().rows()


def test_what_is_settled_is_not_read_again(settled, rows_read):
    first = everything(settled), settled.status().devices[0].gaps
    rows_read.clear()
    assert (everything(settled), settled.status().devices[0].gaps) == first
    assert settled.query("d", every="1d", timezone="Asia/Kathmandu", start="2024-02-01").height
    assert not rows_read


def test_new_rows_leave_old_pages_as_they_are(settled, write):
    settled.query("d", every="1d")
    before = pages_of(settled)
    settled.ingest(write(table({120_000: 1}), "new.csv"), "d")
    settled.query("d", every="1d")
    assert len(before.items() & pages_of(settled).items()) >= 3


def test_a_preview_saves_nothing(settled):
    first, pages = everything(settled), pages_of(settled)
    doubled = {"kind": "calibration", "equation": "linear", "m": 2, "b": 0}
    preview = settled.preview([doubled], "d", buckets=20)
    assert preview.after.series[0].corrected != first[1].series[0].corrected
    assert pages_of(settled) == pages and everything(settled) == first


def test_pages_of_another_history_are_not_believed(settled, tmp_path):
    twin = shutil.copytree(settled.path, tmp_path / "twin")
    settled.add_rules({"kind": "mask", "from": at(0), "until": at(600)})
    settled.compact()
    everything(settled)
    shutil.copytree(settled.path / "store/summaries", twin / "store/summaries")
    with upriver.open(twin) as other:
        other.add_rules({"kind": "flag", "flag": 3, "from": at(0), "until": at(600)})
        other.compact()
        found = everything(other)
        with without_summaries():
            assert found == everything(other)


@pytest.mark.parametrize("harm", ["cut short", "emptied", "cleared", "blocked"])
def test_a_lost_or_damaged_cache_changes_no_answer(settled, harm):
    first = everything(settled)
    for path, data in pages_of(settled).items():
        path.write_bytes(data[:-9] if harm == "cut short" else b"")
    if harm in ("cleared", "blocked"):
        store_of(settled).summaries.clear()
        assert not pages_of(settled)
    if harm == "blocked":
        (settled.path / "store/summaries").write_text("not a folder")
    assert everything(settled) == first


@pytest.mark.parametrize("has_pages", [False, True])
def test_a_write_protected_workspace_answers_and_saves_nothing(settled, tmp_path, has_pages):
    first = everything(settled)
    left_out = shutil.ignore_patterns(*[] if has_pages else ["summaries"])
    settled.close()
    folder = shutil.copytree(settled.path, tmp_path / "protected", ignore=left_out)
    for path in folder.rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    with upriver.open(folder) as protected:
        pages = pages_of(protected)
        assert everything(protected) == first and protected.query("d", every="1w").height
        assert pages_of(protected) == pages and bool(pages) == has_pages


def test_a_late_row_changes_the_weights_of_days_that_are_far_from_it(workspace, write):
    # The last reading before a long silence stands for it, once that is the logger's rate.
    workspace.ingest(write(table(dict.fromkeys([*range(0, 2880, 30), 10_070, 17_290], 1))), "d")
    workspace.compact()
    weekly = {"every": "1w", "agg": "coverage"}
    assert workspace.query("d", **weekly)["value"][0] < 0.3 and pages_of(workspace)
    workspace.ingest(write(table({24_510: 1}), "late.csv"), "d")
    store_of(workspace).flush()  # The old slice stays as it is.
    assert workspace.query("d", **weekly)["value"][0] == 1


def test_the_cache_keeps_to_its_size(settled, monkeypatch):
    monkeypatch.setattr(summaries, "MOST_BYTES", 10_000)
    for zone in ZONES:
        settled.query("d", every="1d", timezone=zone, agg="mean,min,max")
    assert 5000 < sum(map(len, pages_of(settled).values())) <= 10_000


def test_readers_and_a_writer_at_once(settled):
    def read(_):
        with upriver.open(settled.path) as own:
            commit = own.commit_number()
            return commit, pl.concat(own.query_batches("d", every="1d", as_of=commit)).rows()

    with ThreadPoolExecutor(3) as pool:
        reading = pool.map(read, range(12))
        for day in range(0, 80, 20):
            settled.add_rules(
                {"kind": "mask", "from": at(day * 1440), "until": at(day * 1440 + 90)}
            )
            settled.compact()
    found = [*reading]
    with without_summaries():
        for commit, rows in found:
            assert rows == settled.query("d", every="1d", as_of=commit).rows()
