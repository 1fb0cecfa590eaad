"""Which zone a file has when none is given for it."""

import pytest
from helpers import column, moments

import upriver
from upriver.engine.planning.rulebook import Rulebook
from upriver.store.catalog import Catalog

SUMMER, WINTER = "UTC-04:00", "UTC-05:00"


@pytest.fixture
def send(workspace, write):
    """Ingests a file with a row on each of these days of April, and returns the result."""

    def send_days(*days, stated="", **options):
        rows = "".join(f"2019-04-{day:02} 12:00{stated},{day}\n" for day in days)
        return workspace.ingest(write("time,x\n" + rows, f"{days}.csv"), "d", **options)

    return send_days


def zones(result):
    return result.files[0].zones


def asks(send, *days):
    with pytest.raises(upriver.InputError, match="no zone"):
        send(*days)


def test_correcting_an_old_download_does_not_move_the_next(workspace, write, data):
    before, after = (
        data / f"loggers/fcr/catwalk_{n}_clock_change.dat" for n in ("before", "after")
    )
    lines = after.read_bytes().splitlines(keepends=True)
    workspace.ingest([before, write(b"".join(lines[:200]), "after.dat")], "d", timezone=WINTER)
    workspace.ingest(before, "d", timezone=SUMMER)
    assert zones(workspace.ingest(write(b"".join(lines[:4] + lines[190:]), "n"), "d")) == [WINTER]
    assert moments(workspace.query("d", "BattV"))[-1] == "2019-04-17 16:50:00"
    assert workspace.verify(rebuild=True).problems == []


def test_only_what_continues_the_newest_data_follows_it_once_zones_differ(send):
    send(10, 11, timezone=WINTER)
    assert zones(send(5)) == [WINTER]
    send(1, 2, timezone=SUMMER)
    assert zones(send(11, 12)) == [WINTER]
    asks(send, 3)
    asks(send, 1, 13)
    assert zones(send(3, timezone=SUMMER)) == [SUMMER]
    assert zones(send(14)) == [WINTER]


def test_the_zone_of_an_undone_file_is_forgotten(workspace, send):
    wrong = send(20, timezone="UTC")
    send(20, timezone=SUMMER)
    workspace.undo(wrong.commit)
    asks(send, 1)
    send(1, timezone=WINTER)
    workspace.undo(send(21, timezone=SUMMER).commit)
    assert zones(send(2)) == [WINTER]


def test_newer_files_that_state_another_zone_raise_the_question(send):
    send(10, stated="-05:00")
    send(1, timezone=SUMMER)
    asks(send, 11)


def test_a_zone_that_a_row_has_disproved_is_not_passed_on(workspace, write, send):
    with pytest.raises(upriver.InputError, match="does not exist"):
        workspace.ingest(write("time,x\n2019-03-10 02:30,1\n"), "d", timezone="America/New_York")
    asks(send, 1)


def test_a_file_that_waits_for_a_run_passes_its_zone_on(send):
    send(1, timezone=WINTER, run=False)
    assert zones(send(2)) == [WINTER]


def test_a_device_rule_decides_until_newer_data_is_given_a_zone(workspace, send):
    send(10, timezone=WINTER)
    workspace.add_rules({"kind": "device", "device": "d", "timezone": "UTC"})
    assert zones(send(11)) == ["UTC"]
    send(1, timezone=SUMMER)
    assert zones(send(12)) == ["UTC"]
    send(13, timezone=WINTER)
    assert zones(send(14)) == [WINTER]


def test_an_undone_missing_code_stays_only_for_files_that_came_since(workspace, send):
    workspace.undo(send(1, timezone="UTC", missing=[2]).commit)
    send(2, timezone="UTC")
    assert column(workspace, "d", "x") == [2]
    first = send(3, missing=[4])
    send(4)
    workspace.undo(first.commit)
    assert column(workspace, "d", "x") == [2, None]


def calls_to(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or method(*given))
    return calls


def test_files_are_not_listed_where_none_was_given_a_zone(workspace, write, send, monkeypatch):
    workspace.ingest(write("time,x\n2019-04-01 12:00,1\n", "other.csv"), "other", timezone=WINTER)
    workspace.add_rules({"kind": "device", "device": "d", "timezone": SUMMER})
    send(1)
    listings = calls_to(monkeypatch, Catalog, "file_times")
    assert zones(send(2)) == [SUMMER]
    assert listings == []


def test_a_long_line_of_heirs_is_not_followed_file_by_file(send, monkeypatch):
    send(1, timezone=WINTER)
    calls, counts = calls_to(monkeypatch, Rulebook, "about_stream"), []
    for day in range(2, 9):
        calls.clear()
        assert zones(send(day)) == [WINTER]
        counts.append(len(calls))
    assert counts[-1] == counts[1] > 0
