"""`status` remembers what it found in old data, and must never show what is no longer so."""

from random import Random

import pytest
from helpers import at
from summarising import small_summaries, without_summaries

from upriver.engine import levels
from upriver.engine.summaries import cache


@pytest.fixture(autouse=True)
def small(monkeypatch):
    small_summaries(monkeypatch)


def ingest(workspace, write, minutes, value=1):
    rows = "".join(f"{at(minute)},{value}\n" for minute in minutes)
    return workspace.ingest(write("time,x\n" + rows, "t.csv"), "d").commit


def found(workspace):
    return [(d.last, d.gap_count, d.gaps, d.conflicts) for d in workspace.status().devices]


def test_old_rows_are_not_read_again(workspace, write, monkeypatch):
    ingest(workspace, write, [*range(100), *range(110, 400)])
    workspace.compact()
    first, windows, read = found(workspace), [], levels.read
    monkeypatch.setattr(levels, "read", lambda *words: windows.append(words) or read(*words))
    assert found(workspace) == first and first[0][1] == 1
    assert not windows


@pytest.mark.parametrize("seed", range(3))
def test_it_always_equals_a_first_look(workspace, write, seed):
    random = Random(seed)
    ingest(workspace, write, [minute for minute in range(400) if minute % 70 > 5])
    commits = []
    for _ in range(12):
        start, action = random.randrange(380), random.choice(["ingest", "mask", "undo"])
        if action == "mask":
            rule = {"kind": "mask", "from": at(start), "until": at(start + 60)}
            commits.append(workspace.add_rules(rule).commit)
        elif action == "undo" and commits:
            workspace.undo(commits.pop())
        else:
            commits.append(ingest(workspace, write, range(start, start + 30), random.randint(1, 2)))
        if random.random() < 0.6:
            workspace.compact()
        remembering = found(workspace)
        with without_summaries():
            assert found(workspace) == remembering


def test_many_small_devices_are_not_read_again(workspace, write, monkeypatch):
    rows = "".join(f"{at(minute)},d{n:02},1\n" for n in range(40) for minute in range(10))
    workspace.ingest(write("time,site,x\n" + rows), device_column="site")
    monkeypatch.setattr(cache, "FEWEST_ROWS", 50)
    first, windows, read = found(workspace), [], levels.read
    monkeypatch.setattr(levels, "read", lambda *words: windows.append(words) or read(*words))
    assert found(workspace) == first and len(first) == 40
    assert len(windows) < 5
