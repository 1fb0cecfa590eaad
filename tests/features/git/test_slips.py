"""Slips that people and their tools make, which must not pass for edits or lose a row."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from helpers import TOA5_HEADER, toa5_rows
from lakes import as_csv, as_spreadsheet, processed


def later(rows, hours, first=0):
    def moved(row):
        time = datetime.fromisoformat(row["time"]) + timedelta(hours=hours)
        return row | {"time": time.isoformat()}

    return [*rows[:first], *map(moved, rows[first:])]


@pytest.mark.parametrize(("hours", "first"), [(1, 0), (-4, 0), (5.5, 0), (1, 150)])
def test_times_saved_in_her_own_zone_stop_the_file(lake, hours, first):
    gateway = lake.gateway().log(200)
    gateway.sync()
    ada, good = lake.clone(), lake.read(processed())
    ada.publish({}, write=lambda rows: as_spreadsheet(later(rows, hours, first)))
    [problem] = gateway.attempt().problems
    assert f"moved by {hours:+g} h" in problem and gateway.edits().is_empty()
    ada.revert("HEAD")
    gateway.sync()
    assert lake.read(processed()) == good and gateway.edits().is_empty()


def test_rows_moved_with_their_zone_or_copied_into_a_gap_are_edits(lake, gateway):
    ada = lake.clone()
    ada.publish({}, write=lambda rows: as_csv(later(rows, 1)))
    gateway.sync()
    assert len(lake.rows()) == 20 and lake.column("time")[0] == "2024-01-01T01:00:00Z"
    ada.publish({}, write=lambda rows: as_spreadsheet(rows + later(rows, 1), digits=5))
    gateway.sync()
    assert len(lake.rows()) == 40


def test_a_row_with_a_mistyped_year_stops_the_file(lake, gateway):
    lake.clone().publish({3: {"time": "2124-01-01T00:03:00Z"}})
    [problem] = gateway.attempt().problems
    assert "line 5: 2124-01-01T00:03:00Z is in the future" in problem
    assert len(lake.rows()) == 20 and gateway.edits().is_empty()


@pytest.mark.parametrize("how", ["command", "hand", "size"])
def test_a_reader_without_nanoseconds_gets_each_row_once(lake, how):
    step = 0.25 if how == "size" else 60
    start = datetime.fromisoformat("2024-01-01T00:00:00Z")
    lines = [f"{(start + timedelta(seconds=n * step)).isoformat()},{n}\n" for n in range(90)]
    gateway = lake.gateway(carry_rows=2, max_size=1000)
    gateway.receive("time,n\n" + "".join(lines[:20])).sync(rotate=how == "command")
    if how == "hand":
        (ada := lake.clone()).save(as_csv(ada.rows()[-2:]), processed(2))
        ada.push()
    gateway.receive("time,n\n" + "".join(lines)).sync()
    read = [
        int(row["n"])
        for file in json.loads(lake.read("bvre-wq-processed.json"))["files"]
        for row in lake.rows(file["id"])
        if "from" not in file
        or datetime.fromisoformat(row["time"]) >= datetime.fromisoformat(file["from"])
    ]
    assert read == [*range(90)]


def test_a_forgotten_zone_is_explained_by_collect_and_publish(lake, cli):
    gateway = lake.gateway(zone=None)
    gateway.configure('[collect.drop]\nurl = "folder://in"\ndevice = "bvr"\nsettle = 0.01\n')
    (gateway.path / "in").mkdir()
    (gateway.path / "in" / "logger.dat").write_text(TOA5_HEADER + toa5_rows(0, 3))
    said = cli("-C", gateway.path, "collect", "drop", code=1).err
    assert "--timezone" in said and "`upriver rules add decode --collector drop`" in said
    assert "`upriver status` says why" in gateway.sync()


def test_a_trip_through_32_bit_floats_is_no_edit(lake, gateway):
    singles = {n: {"temp": float(np.float32(t))} for n, t in enumerate(lake.column("temp"))}
    lake.clone().publish(singles | {3: {"temp": "10.00300001"}})
    assert "1 value changed" in gateway.sync()
    assert lake.column("temp")[2:4] == ["10.002", "10.00300001"]
