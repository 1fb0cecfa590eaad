"""A table under `serve`, where each poll reads only some of it."""

import pytest
from servers import wait_for
from serving import values
from tables import collect, follow

from upriver.collect.tables import mirror, rescan
from upriver.collect.tables.sql import SqlCollector
from upriver.collect.tables.sql_table import Relation
from upriver.service.sink import RecorderSink

START = 1_700_000_000
KEYS = 'device = "d"\ntable = "t"\ntime_column = "at"\nevery = "50ms"\n'


def fill(database, rows):
    database.execute("CREATE TABLE t (at bigint PRIMARY KEY, x int)")
    database.execute("INSERT INTO t VALUES (%s, %s)", *((START + 10 * n, n) for n in range(rows)))


def test_through_an_outage_and_a_crash(workspace, postgres, serve):
    fill(postgres, 5000)
    follow(workspace, postgres, KEYS + "recheck = 100")
    served = serve(workspace)
    wait_for(lambda: len(values(workspace, "d", "x")) == 5000, "the first load")

    postgres.stop()
    wait_for(lambda: "refused" in served.messages, "the outage to be reported")
    postgres.start()
    postgres.execute("INSERT INTO t VALUES (%s, -1), (%s, -2)", [START + 5, START + 10**6])
    wait_for(lambda: len(values(workspace, "d", "x")) == 5002, "a late and a new row")

    served.kill()
    postgres.execute("UPDATE t SET x = -3 WHERE x = 2000")
    served = serve(workspace)
    stored = [x for (x,) in postgres.execute("SELECT x FROM t ORDER BY at")]
    wait_for(lambda: values(workspace, "d", "x") == stored, "a changed row")
    served.stop()
    assert postgres.password not in served.messages
    assert not any(
        postgres.password.encode() in p.read_bytes()
        for p in workspace.path.rglob("*")
        if p.is_file()
    )


@pytest.fixture
def rescanned(workspace, sqlite, monkeypatch):
    """`rescanned(polls)` polls as `serve` does, and returns how many rows each poll read."""
    monkeypatch.setattr(mirror, "PAGE_ROWS", 10)
    monkeypatch.setattr(rescan, "RECENT_POLLS", 3)
    fill(sqlite, 400)
    follow(workspace, sqlite, KEYS + "recheck = 58")
    collect(workspace)
    read, select, catch_up = [], Relation.select, SqlCollector.catch_up

    def counted(*arguments):
        cells, times = select(*arguments)
        read[-1] += len(cells)
        return cells, times

    def polls(count):
        async def in_turns(collector, followed, thoroughly):
            for _ in range(count):
                read.append(0)
                await catch_up(collector, followed, thoroughly=False)
            return []

        monkeypatch.setattr(SqlCollector, "catch_up", in_turns)
        collect(workspace)
        return read[-count:]

    monkeypatch.setattr(Relation, "select", counted)
    return polls


def test_a_poll_reads_a_bounded_part_and_the_rounds_miss_nothing(workspace, sqlite, rescanned):
    head = workspace.status().commit
    assert max(rescanned(12)) <= 20 + 58 + 2 * 10
    assert workspace.status().commit == head
    sqlite.execute("UPDATE t SET x = -x WHERE x % 37 = 1")
    rescanned(12)
    assert values(workspace, "d", "x") == [-n if n % 37 == 1 else n for n in range(400)]


def test_a_change_to_every_row_is_followed_through_at_once(workspace, sqlite, rescanned):
    sqlite.execute("UPDATE t SET x = 7")
    rescanned(1)
    assert values(workspace, "d", "x") == [7] * 400


def test_a_first_load_that_is_cut_off_carries_on(workspace, sqlite, tiny_pages, monkeypatch):
    fill(sqlite, 100)
    follow(workspace, sqlite, KEYS)
    remember, lives = RecorderSink.remember, [1, 1]

    async def failing(sink, *bookmark):
        lives.pop()
        await remember(sink, *bookmark)

    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(RecorderSink, "remember", failing)
        collect(workspace)
    assert len(values(workspace, "d", "x")) == 90
    collect(workspace)
    assert values(workspace, "d", "x") == [*range(100)]
    times_stored = [
        len(workspace.trace("d", "x", at)[0].deliveries)
        for at in workspace.query("d")["time"][::33]
    ]
    assert times_stored == [1, 1, 2, 1]
