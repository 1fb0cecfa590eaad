"""What is said, asked and kept when a zone or a clock's error changes readings' times."""

import re
import shlex

import polars as pl
import pytest
from helpers import column, moments

import upriver

SUMMER, WINTER, NEW_YORK = "UTC-04:00", "UTC-05:00", "America/New_York"
APRIL, MAY, JUNE, JULY = (f"2024-{month:02}-01 12:00,{month}\n" for month in (4, 5, 6, 7))
OCTOBER = "time,x\n2024-10-01 04:00,1\n2024-10-01 05:00,99\n2024-10-01 06:00,3\n"
SKIPPED = "2025-03-09 02:00,4\n"
SPIKE = {"device": "d", "from": "2024-10-01T09:00Z", "through": "2024-10-01T09:00Z"}


@pytest.fixture
def send(workspace, write):
    def send_rows(name, rows, **options):
        return workspace.ingest(write("time,x\n" + rows, name), "d", **options)

    return send_rows


def hours(workspace):
    return [int(moment[11:13]) for moment in moments(workspace.query("d", "x"))]


def agrees(workspace):
    return workspace.verify(rebuild=True).problems == []


def test_an_inherited_zone_counts_only_while_its_source_stands(workspace, send):
    send("a.csv", APRIL, timezone=WINTER)
    wrong = send("b.csv", MAY, timezone="UTC+09:00")
    send("c.csv", JUNE)
    for dry_run in (True, False):
        [warning] = workspace.undo(wrong.commit, dry_run=dry_run).warnings
        assert "UTC+09:00 was passed on to c.csv" in warning
    with pytest.raises(upriver.InputError, match="no zone"):
        send("e.csv", JULY)
    send("c.csv", JUNE, timezone=WINTER)
    send("e.csv", JULY)
    assert hours(workspace) == [17, 17, 17]


@pytest.fixture
def reset_clock(send):
    send("a.csv", APRIL, timezone=WINTER)
    send("b.csv", MAY, timezone=WINTER)
    send("a.csv", APRIL, timezone=SUMMER)


@pytest.mark.parametrize("times_asked", [0, 2])
def test_an_old_files_zone_does_not_reach_new_rows(workspace, send, reset_clock, times_asked):
    for _ in range(times_asked):
        with pytest.raises(upriver.InputError, match=r"line 3.*dated `decode` rule") as question:
            send("all.csv", APRIL + MAY + JUNE)
        assert question.value.details.choices == [WINTER, SUMMER]
        assert hours(workspace) == [16, 17] and agrees(workspace)
    send("all.csv", APRIL + MAY + JUNE, timezone=WINTER)
    send("next.csv", JULY)
    assert hours(workspace) == [16, 17, 17, 17] and agrees(workspace)


def test_the_old_file_can_still_be_corrected_alone(workspace, send, reset_clock):
    download = send("all.csv", APRIL + MAY, timezone=WINTER)
    assert send("a.csv", APRIL, timezone=SUMMER).commit is None
    correction = send("a.csv", APRIL, timezone="UTC")
    assert hours(workspace) == [12, 17]
    workspace.undo(correction.commit)
    send("all.csv", APRIL + MAY + JUNE)
    workspace.undo(download.commit)
    assert hours(workspace) == [16, 17, 17] and agrees(workspace)


def test_the_question_returns_with_an_undone_download(workspace, send, reset_clock):
    workspace.undo(send("all.csv", APRIL + MAY, timezone=WINTER).commit)
    with pytest.raises(upriver.InputError, match="in doubt"):
        send("all.csv", APRIL + MAY)
    assert hours(workspace) == [16, 17]


def test_an_old_file_may_grow_within_its_own_period(workspace, send, reset_clock):
    send("a.csv", APRIL + "2024-04-02 12:00,4\n")
    assert hours(workspace) == [16, 16, 17]


def test_a_collected_download_is_asked_about_too(workspace, cli, reset_clock):
    settings = '[collect.drop]\nurl = "folder://in"\ndevice = "d"\nsettle = 0.01\n'
    (workspace.path / "upriver.toml").write_text(settings)
    (workspace.path / "in").mkdir()
    (workspace.path / "in/all.csv").write_text("time,x\n" + APRIL + MAY + JUNE)
    said = cli("collect", "drop", code=1).err
    assert hours(workspace) == [16, 17]
    cli(*shlex.split(re.search("`upriver (.*?)`", said)[1]), "--timezone", WINTER)
    assert hours(workspace) == [16, 17, 17]


@pytest.fixture
def mask(workspace, write):
    workspace.ingest(write(OCTOBER), "d", timezone=NEW_YORK)
    return workspace.add_rules({"kind": "mask"} | SPIKE).added[0]


def test_the_skipped_hour_is_answered_without_unmasking(workspace, write, mask):
    grown = write(OCTOBER + SKIPPED)
    with pytest.raises(upriver.InputError, match=f"only {SUMMER} leaves") as question:
        workspace.ingest(grown, "d")
    assert question.value.details.choices == [SUMMER, WINTER]
    with pytest.raises(upriver.InputError, match=f"rule {mask}; `timezone='{SUMMER}'"):
        workspace.ingest(grown, "d", timezone=WINTER)
    assert column(workspace, "d", "x") == [1, None, 3]
    assert workspace.ingest(grown, "d", timezone=SUMMER).warnings == []
    assert column(workspace, "d", "x") == [1, None, 3, 4]


def test_a_decode_rule_gives_the_answer_that_moves_readings(workspace, write, mask):
    with pytest.raises(upriver.InputError, match="would move"):
        workspace.ingest(write(OCTOBER + SKIPPED), "d", timezone=WINTER)
    change = workspace.add_rules({"kind": "decode", "record": 1, "timezone": WINTER})
    assert f"rule {mask} (mask" in change.warnings[1]
    assert hours(workspace) == [9, 10, 11, 7]


@pytest.mark.parametrize("way", ["ingest", "decode", "clock"])
def test_a_move_is_reported_with_the_rules_that_it_affects(workspace, write, mask, way):
    workspace.add_rules({"kind": "mask", "device": "d", "until": "2024-01-01T00:00Z"})
    keys = {"offset": "1h"} if way == "clock" else {"timezone": WINTER}
    for dry_run in (True, False):
        if way == "ingest":
            change = workspace.ingest(write(OCTOBER), "d", dry_run=dry_run, **keys)
        else:
            change = workspace.add_rules({"kind": way, "device": "d"} | keys, dry_run=dry_run)
        moved, affected = change.warnings
        assert "3 stored readings of d by +1h" in moved
        assert affected.startswith(f"rule {mask} (mask from 2024-10-01T09:00:00Z")
    moved, affected = workspace.undo(change.commit).warnings
    assert "3 stored readings of d by -1h" in moved and f"rule {mask} " in affected


def test_a_rule_on_a_derived_channel_is_named(workspace, write):
    workspace.ingest(write(OCTOBER), "d", timezone=SUMMER)
    workspace.add_rules({"kind": "formula", "device": "d", "channel": "y", "expression": "x * 2"})
    [mask] = workspace.add_rules({"kind": "mask", "channel": "y"} | SPIKE).added
    assert f"rule {mask} " in workspace.ingest(write(OCTOBER), "d", timezone=WINTER).warnings[1]


@pytest.mark.parametrize("keys", [{"kind": "mask"}, {"kind": "flag", "flag": "fail"}])
def test_a_rule_about_a_line_follows_its_reading(workspace, write, keys):
    def spared():
        return workspace.query("d").filter(pl.col("flag") == 2)["value"].to_list()

    workspace.ingest(write(OCTOBER), "d", timezone=SUMMER)
    workspace.add_rules(keys | SPIKE | {"record": 1, "line": 3})
    assert len(workspace.ingest(write(OCTOBER), "d", timezone=WINTER).warnings) == 1
    assert spared() == [1, 3]
    clock = workspace.add_rules({"kind": "clock", "device": "d", "offset": "30d"})
    assert spared() == [1, 3] and agrees(workspace)
    assert workspace.trace("d", "x", "2024-10-31T10:00Z")[0].reproduced
    workspace.undo(clock.commit)
    assert spared() == [1, 3] and agrees(workspace)
