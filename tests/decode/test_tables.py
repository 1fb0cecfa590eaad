"""A table gives the same values however it was saved, or a message that names the cause."""

from datetime import UTC, datetime, timedelta

import pytest
from helpers import column, moments

import upriver
from upriver.decode.checking import other_width

TIMES = [datetime(2024, 3, 12, 22) + timedelta(hours=n) for n in (0, 1, 2, 14, 15, 26)]
TEMP = [1.5, -2.25, 0.0, 12.0, 7.125, 3.0]
FLOW = [1234.5, 980.0, 12345.75, 5.0, 1000.0, 2500.25]


def rows(time="{t:%Y-%m-%d %H:%M:%S}", temp="{a}", flow="{b}", sep=",", end="\n"):
    cells = zip(TIMES, TEMP, FLOW, strict=True)
    line = sep.join([time, temp, flow])
    epoch = lambda t: int(t.replace(tzinfo=UTC).timestamp())  # noqa: E731
    return "".join(
        line.format(t=t, a=a, b=b, e=epoch(t), serial=epoch(t) / 86400 + 25569, hhmm=t.hour * 100)
        + end
        for t, a, b in cells
    )


def insert(text, line, at=3):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


HEAD = "time,temp,flow\n"
CLEAN = HEAD + rows()
PREAMBLE = "".join(f"Setting {n},{n}.5\n" for n in range(40))
COMMAS = rows("{t:%d/%m/%Y %H:%M}", sep=";").replace(".", ",")

SAME = {
    "title": "Lake survey\n\n" + CLEAN,
    "long preamble": PREAMBLE + "Start time:,2024-03-12 22:00:00\nExported,2024-04-01\n\n" + CLEAN,
    "dated title": "2024-04-01\n" + CLEAN,
    "comments": "# made by logger 7\n# time,temp,flow\n" + rows(),
    "units row": HEAD + ",°C,L/s\n" + rows(),
    "group row": ",Water,\n" + CLEAN,
    "footer": CLEAN + "\nMean,3.6,3010\nEnd of file\n",
    "empty rows": insert(CLEAN, ",,\n\n   \n") + ",,\n",
    "empty columns": ",time,,temp,flow,\n" + rows(",{t},", flow="{b},"),
    "row counter": ",time,temp,flow\n" + rows("7,{t}"),
    "constant text": "site,time,temp,flow\n" + rows("North Basin,{t}"),
    "event column": "time,temp,flow,event\n" + insert(rows(flow="{b},"), "2024-03-13 01:07:00,,,Wiped\n"),
    "event in a number column": insert(CLEAN, "2024-03-12 23:07:00,Battery changed,\n"),
    "short event row": insert(CLEAN, "2024-03-12 23:07:00,Battery changed\n"),
    "trimmed rows": "time,temp,flow,note\n" + rows(),
    "note over two lines": "time,note,temp,flow\n" + rows('{t},"one, two\nthree"'),
    "header repeated": insert(CLEAN, HEAD),
    "header repeated in another order": HEAD + "".join(rows().splitlines(True)[:3])
    + "flow,time,temp\n" + "".join(rows("{b}", "{t}", "{a}").splitlines(True)[3:]),
    "wrapped heading": '"time\n(local)",temp,flow\n' + rows(),
    "newest first": HEAD + "".join(reversed(rows().splitlines(True))),
    "time last": "temp,flow,time\n" + rows("{a}", "{b}", "{t}"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": "date  time  temp  flow\n" + rows(sep="   "),
    "wide spaces": "Date & Time    temp    flow\n" + rows(sep="    "),
    "text of fixed width": "time,temp,flow,note\n" + rows(flow="{b},ok\0\0\0"),
    "types above the names": "#datatype,dateTime,dateTime,double,double\n,_start,_time,temp,flow\n" + rows(",2024-03-01T00:00:00Z,{t}"),
    "station table above": "From,Until,Height\n2001-01-01,2024-12-31,12\n\nDate,temp,flow\n" + rows(),
    "decimal hours": "Year,DoY,Hour,temp,flow\n" + rows("{t:%Y,%j},{t.hour}.0"),
    "hhmmss": "Date,Time,temp,flow\n" + rows("{t:%Y-%m-%d,%H%M%S}"),
    "a and p": HEAD + rows("{t:%m/%d/%y %I:%M %p}").replace("AM", "a").replace("PM", "p"),
    "other clocks": HEAD + rows("{t:%d.%m.%Y %Hh%M}"),
    "padded": CLEAN.replace(",", "  ,  "),
    "all quoted": '"time","temp","flow"\n' + rows('"{t}"', '"{a}"', '"{b}"'),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": "time;temp;flow\n" + COMMAS,
    "quoted decimal commas": HEAD + rows('{t}', '"{a}"', '"{b}"').replace(".", ","),
    "quoted thousands": HEAD + rows(flow='"{b:,}"'),
    "thousands points": "time;temp;flow\n" + rows(flow="{b:_}", sep=";").replace(".", ",").replace("_", "."),
    "thousands spaces": "time;temp;flow\n" + rows(flow="{b:_}", sep=";").replace(".", ",").replace("_", "\xa0"),
    "signs and exponents": HEAD + rows(temp="{a:+}", flow="{b:E}").replace(",-", ",−"),
    "units in cells": HEAD + rows(temp="{a} °C"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "UTF-8 mark": CLEAN.encode("utf_8_sig"),
    "UTF-16": ("Größe\n" + CLEAN).encode("utf_16"),
    "UTF-16 big-endian": ("\ufeffGröße\n" + CLEAN).encode("utf_16_be"),
    "Windows-1252": (HEAD + ",°C,m³/s\n" + rows()).encode("cp1252"),
    "date and time apart": "Date,Time,temp,flow\n" + rows("{t:%Y-%m-%d},{t:%H:%M}"),
    "time before date": "Uhrzeit;Datum;temp;flow\n" + rows("{t:%H:%M:%S};{t:%d.%m.%Y}", sep=";"),
    "date at midnight and time": "Date,Time,temp,flow\n" + rows("{t:%Y-%m-%d} 00:00:00,{t:%H:%M}"),
    "date and hour": "date,hour,temp,flow\n" + rows("{t:%Y-%m-%d},{t.hour}"),
    "calendar columns": "year,month,day,hour,minute,temp,flow\n" + rows("{t:%Y,%m,%d,%H,%M}"),
    "buoy columns": "#YY MM DD hh mm temp flow\n#yr mo dy hr mn degC m3\n" + rows("{t:%Y %m %d %H %M}", sep=" "),
    "day of year": "Year,DOY,Time,temp,flow\n" + rows("{t:%Y,%j},{hhmm}"),
    "epoch seconds": HEAD + rows("{e}"),
    "epoch with a fraction": HEAD + rows("{e}.000"),
    "epoch milliseconds": HEAD + rows("{e}000"),
    "spreadsheet serials": HEAD + rows("{serial:.6f}"),
    "compact": HEAD + rows("{t:%Y%m%d%H%M}"),
    "compact with T": HEAD + rows("{t:%Y%m%dT%H%M%S}Z"),
    "AM and PM": HEAD + rows("{t:%m/%d/%Y %I:%M:%S %p}"),
    "AM and PM apart": "date,time,half,temp,flow\n" + rows("{t:%m/%d/%Y,%I:%M,%p}"),
    "two-digit year, month first": HEAD + rows("{t:%m/%d/%y %H:%M}"),
    "two-digit year, day first": HEAD + rows("{t:%d.%m.%y %H:%M}"),
    "two-digit year first": HEAD + rows("{t:%y-%m-%d %H:%M}"),
    "month name": HEAD + rows("{t:%d-%b-%Y %H:%M}"),
    "month name first": HEAD + rows('"{t:%A, %B %d, %Y %I:%M %p}"'),
    "24:00": CLEAN.replace("13 00:00", "12 24:00"),
    "offsets": HEAD + "".join(f"{t + timedelta(hours=5.5)}+05:30,{a},{b}\n" for t, a, b in zip(TIMES, TEMP, FLOW, strict=True)),
    "long": "time,variable,value,unit\n" + rows("{t},temp", "{a},C\n{t},flow", "{b},L/s"),
    "JSON Lines": rows('{{"time": "{t}"', '"temp": {a}', '"flow": {b}}}'),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME)
def test_same_values_as_the_clean_file(name, workspace, write):
    workspace.ingest(write(SAME[name]), "d", timezone="UTC")
    for channel, expected in (("temp", TEMP), ("flow", FLOW)):
        found = workspace.query("d", channel)
        assert (moments(found), found["value"].to_list()) == ([str(t) for t in TIMES], expected)


def skipped(result):
    return {found.cause: found.positions for found in result.files[0].skipped}


def test_a_bad_cell_costs_that_cell(workspace, write):
    result = workspace.ingest(write(CLEAN.replace("-2.25", "-2.2.5")), "d", timezone="UTC")
    assert skipped(result) == {"temp is not a number": [3]}
    assert column(workspace, "d", "temp") == [1.5, None, *TEMP[2:]]
    assert column(workspace, "d", "flow") == FLOW


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2024-02-30 10:00:00,1,2\n", "no readable time"),
        ("2024-03-13 25:00:00,1,2\n", "no readable time"),
        ("2024-03-13 05:00:00,1\n", other_width(3)),
        ("2024-03-13 05:00:00,1,2,3\n", other_width(3)),
        ('"2024-03-13 05:0\n', "not a row of the table"),
        ("x" * 2**21 + "\n", "a line longer than the limit of 1 MiB"),
    ],
    ids=range(6),
)
def test_a_bad_row_costs_that_row(line, cause, workspace, write):
    result = workspace.ingest(write(insert(CLEAN, line, at=5)), "d", timezone="UTC")
    assert skipped(result) == {cause: [6]}
    assert column(workspace, "d", "flow") == FLOW


def test_missing_codes_stay_decoded_and_are_null_when_corrected(workspace, write):
    workspace.ingest(
        write(CLEAN.replace("-2.25", "-9999").replace("12.0", "99")),
        "d",
        timezone="UTC",
        missing=[99],
    )
    assert column(workspace, "d", "temp", level="decoded")[1:4] == [-9999, 0, 99]
    assert column(workspace, "d", "temp", "reason")[1:4] == [
        "missing-value code -9999",
        None,
        "missing-value code 99",
    ]
    assert column(workspace, "d", "temp", every="1y") == [pytest.approx(11.625 / 4)]
    workspace.add_rules({"kind": "channel", "device": "d", "channel": "temp", "missing": []})
    assert column(workspace, "d", "temp")[1:4] == [-9999, 0, 99]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"timezone": None}, "`timezone`"),
        ("time,x\n01/02/2024 10:00,1\n02/02/2024 10:00,2\n", {}, "2024-02-01 .dmy. or 2024-01-02.*date_order='dmy'"),
        ("time,x\n13/02/2024 10:00,1\n", {"date_order": "mdy"}, "do not fit the order mdy.*date_order='dmy'"),
        ("time\tx\n2024-01-01\t1,234\n", {}, "decimal="),
        ("time,x\n10:00,1\n", {}, "`start`"),
        ("time,x\n2024-03-10 02:30,1\n", {"timezone": "America/New_York"}, "line 2.*try `timezone='UTC-05:00'"),
        ("time,station,x\n2024-01-01,A,1\n2024-01-01,B,2\n", {}, "device_column='station'"),
        ("2024-01-01,1,2\n2024-01-02,1,2\n", {}, "`columns`"),
        ("a,b\n1,2\n", {}, "`time_column`"),
        (CLEAN, {"time_column": "tiem"}, "nearest is 'time'"),
        ("", {}, "empty"),
        (bytes(range(256)) * 4, {}, "not text"),
    ],
)  # fmt: skip
def test_what_is_ambiguous_names_its_setting_and_is_kept(
    content, options, message, workspace, write
):
    path = write(content)
    with pytest.raises(upriver.InputError, match=message):
        workspace.ingest(path, "d", **{"timezone": "UTC", **options})
    [kept] = workspace.status().undecoded
    assert workspace.raw(kept.record) == path.read_bytes()
    assert workspace.series().is_empty()


def test_the_whole_column_settles_the_order_of_day_and_month(workspace, write):
    times = [datetime(2024, 2, 1) + timedelta(minutes=n) for n in range(13 * 1440)]
    times = [time for time in times if time.hour < 23]  # No day runs on into the next.
    lines = [f"{time:%d/%m/%Y %H:%M:%S},1.2345\n" for time in times]
    with pytest.raises(upriver.InputError, match="date_order="):
        workspace.ingest(write("time,x\n" + "".join(lines[:-1440])), "d", timezone="UTC")
    workspace.ingest(write("time,x\n" + "".join(lines)), "d")
    assert moments(workspace.query("d")) == [str(time) for time in times]


@pytest.mark.parametrize("step", [1, -1])
def test_a_repeated_hour_is_resolved_by_row_order(step, workspace, write):
    faces = ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]
    lines = [f"2023-11-05 {face},{n}\n" for n, face in enumerate(faces)][::step]
    workspace.ingest(write("time,x\n" + "".join(lines)), "d", timezone="America/New_York")
    found = workspace.query("d")
    assert found["value"].to_list() == [0, 1, 2, 3, 4, 5]
    assert set(found["time"].diff().drop_nulls()) == {timedelta(minutes=30)}


def test_times_without_a_date_roll_over_at_midnight(workspace, write):
    workspace.ingest(
        write("time,x\n23:59:30,1\n00:00:30,2\n"), "d", timezone="UTC", start="2024-02-28"
    )
    assert moments(workspace.query("d")) == ["2024-02-28 23:59:30", "2024-02-29 00:00:30"]


@pytest.mark.parametrize(
    "head", ["Time zone: UTC+02:00\ntime,x\n", "Time (GMT+2),x\n", "time,x\nUTC+02,m\n"]
)
def test_a_zone_stated_in_the_file_needs_no_flag(head, workspace, write):
    workspace.ingest(write(head + "2024-01-01 12:00,1\n"), "d")
    assert moments(workspace.query("d")) == ["2024-01-01 10:00:00"]


def test_a_device_column_divides_the_rows(workspace, write):
    path = write("serial_number,rate,measured_at\nA,1,2024-01-01 00:00\nB,2,2024-01-01 00:00\n")
    workspace.ingest(path, device_column="serial_number", timezone="UTC+01:00")
    assert [column(workspace, name, "rate", start="2024-01-01") for name in "AB"] == [[1], [2]]


def test_nanoseconds_survive(workspace, write):
    workspace.ingest(write("time,x\n2024-01-01T00:00:00.123456789Z,1\n"), "text")
    workspace.ingest(write('{"ts": 1704067200123456789, "x": 1}\n'), "json")
    for device in ("text", "json"):
        assert workspace.query(device)["time"].to_physical().item() == 1704067200123456789


def test_columns_of_one_name_stay_apart(workspace, write):
    workspace.ingest(write("time,x,x\n2024-01-01T00:00Z,1,2\n"), "d")
    assert workspace.query("d").select("channel", "value").rows() == [("x", 1), ("x (2)", 2)]


def test_what_the_opening_rows_do_not_show_is_still_read_rightly(workspace, write):
    times = [datetime(2024, 1, 1) + timedelta(minutes=n) for n in range(1102)]
    cells = ["0;OFF"] * 1100 + ["1,250;7", "0,2;8.5"]
    workspace.ingest(
        write(
            "time;rain;pump\n" + "".join(f"{t};{c}\n" for t, c in zip(times, cells, strict=True))
        ),
        "d",
        timezone="UTC",
    )
    assert column(workspace, "d", "rain")[-2:] == [1.25, 0.2]
    assert column(workspace, "d", "pump")[-3:] == [None, 7, 8.5]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (",Port 1,Port 2\ntime,Temp,Temp\n2024-01-01,1,2\n", [("Port 1 Temp", 1), ("Port 2 Temp", 2)]),
        ("time,Depth_m,T\n" + "".join(f"2024-01-0{d},{z},{z * 2}\n" for d in (1, 2) for z in (0.5, 5)), [("T_0.5", 1), ("T_5", 10)] * 2),
        ("Date/Time,Value\n2024-01-01,21\n2024-01-02,21,5\n2024-01-03,-0,25\n", [("Value", 21), ("Value", 21.5), ("Value", -0.25)]),
    ],
)  # fmt: skip
def test_layouts_that_would_otherwise_mix_or_lose_values(content, expected, workspace, write):
    workspace.ingest(write(content), "d", timezone="UTC")
    assert workspace.query("d").select("channel", "value").rows() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Date Time Water Temp\n2024-01-01 10:00 1\n", "`columns`"),
        ("Date,Time,x\n2024-01-01,ten,1\n2024-01-01,two,2\n", "cannot read the time of day 'two'"),
        ("time,x\n2024-01-01,1,2.5\n2024-01-02,1,2.5\n", "line 2: nothing could be read|`columns`"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(content, message, workspace, write):
    with pytest.raises(upriver.InputError, match=message):
        workspace.ingest(write(content), "d", timezone="UTC")


def test_a_zone_in_the_heading_beats_the_one_remembered_for_the_device(workspace, write):
    workspace.ingest(write("Date-Time (EST),x\n2024-01-01 11:00,1\n"), "d", timezone="UTC-05:00")
    workspace.ingest(write("Date-Time (EDT),x\n2024-07-01 11:00,1\n"), "d")
    assert moments(workspace.query("d")) == ["2024-01-01 16:00:00", "2024-07-01 15:00:00"]
