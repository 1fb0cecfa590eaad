"""Logs whose times are absent, false, or only a gateway's own."""

import struct
from base64 import b64encode

import pytest
from helpers import column, moments

from fuzz import makers
from upriver import InputError

WIND, HEADING = "environment.wind.speedApparent", "navigation.headingMagnetic"


def fix(time, date="140324"):
    return f"$GPRMC,{time},A,5000.000,N,00100.000,W,5.0,90.0,{date},,,A\n"


def wind(speed):
    return f"$WIMWV,270,R,{speed},M,A\n"


FALSE = fix("000000", "010107")
LOGS = {
    "between true ones": (fix("120000") + FALSE + wind(1) + fix("120002") + wind(2), ["14 12:00:00", "14 12:00:02"], 2),
    "several": (fix("120000") + FALSE * 3 + wind(1) + fix("120004") + wind(2), ["14 12:00:00", "14 12:00:04"], 2),
    "first": (FALSE + wind(1) + fix("120001") + fix("120002") + wind(2), ["14 12:00:01", "14 12:00:02"], 2),
    "last": (fix("120000") + fix("120001") + wind(1) + FALSE + wind(2), ["14 12:00:01", "14 12:00:01"], 2),
    "only its date": (fix("120000") + fix("120001", "290704") + wind(1) + fix("120002") + wind(2), ["14 12:00:00", "14 12:00:02"], 3),
    "a true pause": (fix("120000") + wind(1) + fix("080000", "200324") + wind(2) + fix("080001", "200324"), ["14 12:00:00", "20 08:00:00"], 3),
}  # fmt: skip


@pytest.mark.parametrize("grows", [False, True], ids=["whole", "growing"])
@pytest.mark.parametrize("case", LOGS)
def test_a_false_date_dates_nothing(case, grows, workspace, write):
    log, times, fixes = LOGS[case]
    lines = log.splitlines(keepends=True)
    for count in range(2 if grows else len(lines), len(lines) + 1):
        workspace.ingest(write("".join(lines[:count])), "d")
    assert moments(workspace.query("d", WIND)) == [f"2024-03-{time}" for time in times]
    assert len(workspace.query("d", "navigation.position")) == fixes


def test_a_log_without_times_is_asked_for_its_start(workspace, write):
    with pytest.raises(InputError, match="no date or time") as asked:
        workspace.ingest(path := write(wind(1) + wind(2)), "d")
    assert (asked.value.details.code, asked.value.details.setting) == ("no_date", "start")
    workspace.ingest(path, "d", start="2024-03-14T09:30")
    assert moments(workspace.query("d", WIND)) == ["2024-03-14 09:30:00"] * 2
    workspace.ingest(path, "polled", accept="arrival_time")
    assert workspace.query("polled", WIND)["time"][0].year > 2024


def test_an_ingest_says_that_it_assumed_a_pause(workspace, write):
    path = write(makers.IKONVERT + b"!PDGY,127250,2,3,255,2.0,Atgn/3//f/0=\n")
    [warning] = workspace.ingest(path, "d", start="2024-03-14T12:00").warnings
    assert warning.endswith("if their times are right, give `accept='unknown_pause'`")
    assert workspace.ingest(path, "d", accept="unknown_pause").warnings == []
    assert set(workspace.query("d", HEADING)["flag"]) == {2}


def test_an_ikonvert_counts_from_the_start_and_through_a_restart(workspace, write):
    log = makers.IKONVERT + b"$PDGY,000000,4,,5,482,1,0\n!PDGY,127250,2,3,255,2.0,Atgn/3//f/0=\n"
    [report] = workspace.ingest(write(log), "d", start="2024-03-14T12:00").files
    assert (report.format, report.skipped) == ("nmea2000", [])
    found = workspace.query("d", HEADING)
    assert [f"{time:%H:%M:%S.%f}" for time in found["time"]] == [
        "12:00:00.000000",
        "12:00:00.046000",
        "12:00:02.046000",
    ]
    assert found["value"].to_list() == pytest.approx([1, 1.01, 1.02])
    assert found.select("flag", "qualifiers").rows() == [(2, None), (2, None), (3, "uncertain time")]  # fmt: skip

    gps = b64encode(struct.pack("<BBHI", 0, 0, 19797, 8 * 3600 * 10**4))
    log += b"!PDGY,126992,3,9,255,3.0,%s\n!PDGY,127250,2,3,255,5.0,Atgn/3//f/0=\n" % gps
    workspace.ingest(write(log), "d")
    found = workspace.query("d", HEADING)
    assert (moments(found)[-1], found["flag"].to_list()) == ("2024-03-15 08:00:02", [2, 2, 3, 2])


def undated(*times):
    """A fix without a date for each time, and after each a wind that counts from 1."""
    fixes = (f"$GPGGA,{time},5000.000,N,00100.000,W,1,08,1.0,5.0,M,47.0,M,,\n" for time in times)
    return "".join(line + wind(speed) for speed, line in enumerate(fixes, 1))


NIGHT = undated("180000", "180001", "080000", "080001")
SILENCES = {
    "a night": (NIGHT, {}, ["14 18:00:00", "14 18:00:01", "15 08:00:00", "15 08:00:01"], [2, 2, 3, 3]),
    "confirmed": (NIGHT, {"accept": "unknown_pause"}, ["14 18:00:00", "14 18:00:01", "15 08:00:00", "15 08:00:01"], [2] * 4),
    "out of order": (NIGHT, {"accept": "times_go_back"}, ["14 18:00:00", "14 18:00:01", "14 08:00:00", "14 08:00:01"], [2] * 4),
    "a lunch": (undated("110000", "140000"), {}, ["14 11:00:00", "14 14:00:00"], [2, 2]),
    "nearly a day": (undated("110000", "103000"), {}, ["14 11:00:00", "14 10:30:00"], [2, 3]),
    "days, and then a date": (fix("175959") + NIGHT + fix("080002", "170324"), {}, ["14 18:00:00", "14 18:00:01", "17 08:00:00", "17 08:00:01"], [2] * 4),
    "before the first date": (NIGHT + fix("080002", "170324"), {}, ["16 18:00:00", "16 18:00:01", "17 08:00:00", "17 08:00:01"], [2] * 4),
}  # fmt: skip


@pytest.mark.parametrize("grows", [False, True], ids=["whole", "growing"])
@pytest.mark.parametrize("case", SILENCES)
def test_a_silence_puts_nothing_on_a_wrong_day_without_a_flag(case, grows, workspace, write):
    log, options, times, flags = SILENCES[case]
    lines = log.splitlines(keepends=True)
    for count in range(2 if grows else len(lines), len(lines) + 1):
        workspace.ingest(write("".join(lines[:count])), "d", start="2024-03-14", **options)
    found = workspace.query("d", WIND).sort("value")
    assert (moments(found), found["flag"].to_list()) == ([f"2024-03-{t}" for t in times], flags)


@pytest.mark.parametrize(("false", "flag"), [(b"020000", 3), (b"200000", 2)])
def test_a_gateways_one_false_time_moves_no_later_line(false, flag, workspace, write):
    times = (b"120000", false, b"120002")
    log = b"".join(
        b"A%s.000 03FF2 1F112 00%02X27FF7FFF7FFD\n" % (t, n) for n, t in enumerate(times)
    )
    workspace.ingest(write(log), "d", start="2024-03-14")
    found = workspace.query("d", HEADING).sort("value")
    assert (moments(found)[2], found["flag"].to_list()) == ("2024-03-14 12:00:02", [2, flag, 2])


def test_actisense_ascii_goes_past_midnight(workspace, write):
    workspace.ingest(write(makers.ACTISENSE), "d", start="2024-03-14")
    assert moments(workspace.query("d", HEADING)) == ["2024-03-14 23:59:59", "2024-03-15 00:00:00"]
    assert column(workspace, "d", HEADING) == pytest.approx([1, 1.01])
    assert column(workspace, "d", HEADING, "source") == ["3", "3"]
