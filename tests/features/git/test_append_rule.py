"""Thirteen ways in which appending only the newer lines of a raw file loses data or edits."""

from helpers import TOA5_HEADER, at, toa5_rows
from lakes import as_spreadsheet, processed, raw


def records(lake, number=1):
    return [*map(int, lake.column("RECORD", number))]


def test_boundary(lake):
    gateway = lake.gateway().receive(TOA5_HEADER)
    gateway.sync()
    assert lake.read(raw()) == TOA5_HEADER.encode() and lake.names() == []
    gateway.log(3).sync()
    before, tips = lake.read(processed()), (lake.tip(), lake.tip("raw"))
    assert gateway.log(0).sync() == "nothing to push"
    assert (lake.tip(), lake.tip("raw")) == tips
    gateway.log(1).sync()
    assert lake.read(processed()) == before + b"2024-01-01T00:03:00Z,3,10.003,1.03\n"


def test_equal_timestamps(lake, data):
    gateway = lake.gateway(zone="UTC-05:00")
    gateway.receive((data / "loggers/fcr/catwalk_before_clock_change.dat").read_bytes()).sync()
    before = lake.rows()
    gateway.receive((data / "loggers/fcr/catwalk_after_clock_change.dat").read_bytes())
    assert "disagree at 5 times" in gateway.sync()
    assert len(set(records(lake))) == len(lake.rows()) == 600
    # Each is a line as the logger wrote it, not a mixture of the two.
    assert [row for row in lake.rows() if int(row["RECORD"]) <= 32878] == before


def test_backfill(lake):
    gateway = lake.gateway().receive(TOA5_HEADER + toa5_rows(0, 3) + toa5_rows(8, 10))
    gateway.sync()
    gateway.receive(TOA5_HEADER + toa5_rows(3, 8), "download.dat").sync()
    assert records(lake) == [*range(10)]


def test_a_future_date_and_a_clock_set_back(lake):
    gateway = lake.gateway()
    text = TOA5_HEADER + toa5_rows(0, 3) + toa5_rows(3, 4).replace("2024", "2124") + toa5_rows(4, 6)
    assert "from 2124-01-01T00:03:00Z on are dated in the future" in gateway.receive(text).sync()
    assert records(lake) == [0, 1, 2, 4, 5]
    gateway.receive(text + toa5_rows(6, 8).replace("2024-01-01 00", "2023-12-31 23")).sync()
    assert records(lake) == [6, 7, 0, 1, 2, 4, 5]
    gateway.rule("clock", offset="1h", until="2024-01-01")
    gateway.rule("clock", offset="-36524d", **{"from": "2124-01-01"})
    gateway.sync()
    assert records(lake) == [*range(8)]


def test_last_row_deleted_or_backdated(lake, gateway):
    ada = lake.clone()
    ada.publish({19: None})
    gateway.log(1).sync()
    ada.publish({19: {"time": "2023-12-31T23:00:00Z"}})
    gateway.log(1).sync()
    assert records(lake) == [20, *range(19), 21]


def test_last_row_edited(lake, gateway):
    lake.clone().publish({19: {"temp": "4"}})
    gateway.log(1).sync()
    assert lake.column("temp")[18:] == ["10.018", "4", "10.02"]


def test_spreadsheet_save(lake, gateway):
    before = lake.read(processed())
    lake.clone().publish({}, write=as_spreadsheet)
    gateway.log(1).sync()
    assert lake.read(processed()).startswith(before) and records(lake) == [*range(21)]
    assert gateway.edits().is_empty()


def test_header_change(lake):
    gateway = lake.gateway().receive(f"time,a,c\n{at(0)},1,3\n")
    gateway.sync()
    gateway.receive(f"time,c,a,b\n{at(1)},30,10,20\n").sync()
    assert lake.read(processed()).decode() == f"time,a,b,c\n{at(0)},1,,3\n{at(1)},10,20,30\n"


def test_partial_line(lake, gateway):
    cut = (TOA5_HEADER + toa5_rows(0, 22)).removesuffix("1\r\n")
    gateway.receive(cut).sync()
    assert records(lake) == [*range(21)] and lake.read(raw()) == cut.encode()
    gateway.log(2).sync()
    assert records(lake) == [*range(22)] and lake.column("level")[-1] == "1.21"


def test_raw_rotation(lake, gateway):
    gateway.log(2).receive(TOA5_HEADER + toa5_rows(22, 25)).sync()
    assert lake.read(raw(1)).decode() == TOA5_HEADER + toa5_rows(0, 22)
    assert lake.read(raw(2)).decode() == TOA5_HEADER + toa5_rows(22, 25)
    assert records(lake) == [*range(25)]


def test_processed_rotation(lake, gateway):
    gateway.sync(rotate=True, carry=(3, 0))
    gateway.log(2).sync()
    assert (records(lake, 1), records(lake, 2)) == ([*range(20)], [*range(17, 22)])
    assert [row["RECORD"] for row in lake.table()] == [*map(str, range(22))]
    lake.clone().publish({0: {"temp": "4"}, 1: None}, number=2)
    gateway.sync()
    assert lake.column("temp", 1)[17:] == lake.column("temp", 2)[:2] == ["4", "10.019"]
    assert gateway.workspace.query("bvr", "temp").height == 22


def test_raw_overwritten_between_commits(lake):
    gateway, uploads = lake.gateway(), [TOA5_HEADER + toa5_rows(n, n + 4) for n in (0, 3, 6)]
    for upload in uploads:
        gateway.receive(upload)
    gateway.sync()
    assert [lake.read(raw(n)).decode() for n in (1, 2, 3)] == uploads
    assert records(lake) == [*range(10)]


def test_push_race(lake, gateway):
    ada = lake.clone()
    commit = ada.edit({1: {"temp": "4"}})
    # Her push lands while the gateway's is on its way.
    lake.hook(
        "processed", "pre-receive", f'rm "$0"; env -i git -C "{ada.path}" push -q origin HEAD'
    )
    gateway.log(2).sync()
    assert records(lake) == [*range(22)] and lake.column("temp")[1] == "4"
    assert commit in ada.pull().git("rev-list", "HEAD")
