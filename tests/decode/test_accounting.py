"""Each column is what the layout takes it for, and all that tells a time agrees with the clock."""

import struct
from datetime import datetime, timedelta

import openpyxl
import pytest
from helpers import column, moments

from upriver import InputError

START, HOUR, DAY = datetime(2023, 3, 14, 10), timedelta(hours=1), timedelta(days=1)
UTC = {"timezone": "UTC"}


def made(head, row, count=30, start=START, step=HOUR):
    """A table whose rows are a function of their time and number, or a pattern with `t` and `n`."""
    cells = row if callable(row) else lambda t, n: row.format(t=t, n=n)
    return head + "\n" + "".join(cells(start + n * step, n) + "\n" for n in range(count))


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", **UTC, **options)
    return raised.value.details


def days_from(origin, offset=0):
    return lambda t, n: f"{(t - origin) / DAY + offset:.6f},{n}.5"


SPELLINGS = [
    "%m/%d/%Y %I %p", "%d.%m.%Y %H", "%F %H%M", "%F-%H-%M-%S", "%Y_%m_%d_%H_%M_%S", "%Y:%m:%d %T",
    "%Y-%jT%T", "[%F %T]", "%F %a %H:%M", "%d.%m.%Y %H:%M Uhr", "%F %T +0000 UTC", "%F %T [UTC+00:00]",
    "%Y%m%d%H%M.0", "%Y%m%d/%H%M", "%F %T:000", "%Y/%-m/%-d %-H:%-M",
]  # fmt: skip
CLOCKS = {spelling: made("time,x", "{t:" + spelling + "},{n}.5") for spelling in SPELLINGS} | {
    "hours with AM": made("Date,Time,x", "{t:%F},{t:%-I %p},{n}.5"),
    "parts under unknown names": made("blwyddyn,mis,dydd,awr,x", "{t:%Y,%m,%d,%H},{n}.5"),
    "an hour under an unknown name": made("year,month,day,awr,x", "{t:%Y,%m,%d,%H},{n}.5"),
    "an origin above": made("# units: days since 1950-01-01\ntime,x", days_from(datetime(1950, 1, 1))),
    "an early origin": made("days since 1700-01-01,x", days_from(datetime(1700, 1, 1))),
    "a year as origin": made("days_since_1970,x", days_from(datetime(1970, 1, 1))),
    "MJD": made("Time (MJD),x", days_from(datetime(1858, 11, 17))),
    "JD": made("JD,x", days_from(datetime(2000, 1, 1, 12), 2451545)),
    "MATLAB": made("datenum,x", days_from(datetime(2000, 1, 1), 730486)),
    "from the header's start": made(f"Start time: {START}\nTime (h),x", "{n},{n}.5"),
    "a time with a date of its own": made("Date,Time,x", "{t:%F},1899-12-30 {t:%T},{n}.5"),
    "the time that its date turns with": made("Date,Time 1,Time 2,x", lambda t, n: f"{t:%F},{t + 5 * HOUR:%T},{t:%T},{n}.5"),
    "names after a comment mark": made("# time x", "{t:%FT%T} {n}.5"),
    "names between other signs": made("time,y,x", "{t};1;{n}.5"),
    "Unix times under from": made("from,x", lambda t, n: f"{1678788000 + 3600 * n},{n}.5"),
    ".NET": made("Date,x", lambda t, n: f"/Date({1678788000 + 3600 * n}000+0100)/,{n}.5"),
    "rows in quotes": made("time,x", '"{t},{n}.5"'),
    "two cells under one name": made("Timestamp,x,note", "{t:%F,%T},{n}.5"),
}  # fmt: skip


@pytest.mark.parametrize("name", CLOCKS)
def test_a_clock_with_one_reading_needs_no_question(name, workspace, write):
    workspace.ingest(write(CLOCKS[name]), "d", **UTC)
    assert moments(workspace.query("d", "x")) == [str(START + n * HOUR) for n in range(30)]
    assert column(workspace, "d", "x") == [n + 0.5 for n in range(30)]


MARCH_4, OLD = datetime(2023, 3, 4), datetime(1935, 3, 14)
ATTESTED = {
    "a day of the year": (made("Date,DOY,x", "{t:%m/%d/%Y %R,%j},1", start=MARCH_4), MARCH_4),
    "a month": (made("Date,Month,x", "{t:%d/%m/%Y %R,%m},1", start=MARCH_4), MARCH_4),
    "a start": (made("Start: 2023-03-04\nDate,x", "{t:%m/%d/%Y %R},1", start=MARCH_4), MARCH_4),
    "a year": (made("Date,Year,x", "{t:%d/%m/%y,%Y},1", start=OLD, step=DAY), OLD),
    "an old start": (made("Begin: 1935-03-14\nDate,x", "{t:%d/%m/%y},1", start=OLD, step=DAY), OLD),
}


@pytest.mark.parametrize("name", ATTESTED)
def test_other_times_settle_the_order_and_the_century(name, workspace, write):
    text, first = ATTESTED[name]
    workspace.ingest(write(text), "d", **UTC)
    assert moments(workspace.query("d", "x"))[0] == str(first)


@pytest.mark.parametrize("year", [1845, 1935, 1960])
def test_short_years_that_have_not_come_are_asked_about(year, workspace, write):
    path = write(made("Date,x", "{t:%d-%b-%y},1", 10, datetime(year, 3, 14), 366 * DAY))
    assert question(workspace, path).code == "future_times"
    workspace.ingest(path, "d", start=f"{year}-03-14", **UTC)
    assert [int(time[:4]) for time in moments(workspace.query("d"))] == [*range(year, year + 10)]


QUESTIONS = {
    "one day with a short year": (made("time,x", "{t:%y/%m/%d %R},1", 5), "ambiguous_date_order"),
    "open dates beside a cut one": ("Date,x\n03/04/2,1\n03/04/2023,2\n", "ambiguous_date_order"),
    "tables side by side": (made("amser,a,pryd,b", lambda t, n: f"{t},1.5,{t - (40 - n / 2) * DAY},2"), "two_time_columns"),
    "digits that spell a date": (made("time,x", "{t:%y%m%d%H%M},1"), "unclear_count"),
    "rounded Unix times": (made("time,x", "1.678{n:02}E+12,1"), "unclear_count"),
    "seconds of the day": (made("Date,Time,x", lambda t, n: f"{t:%F},{t.hour * 3600},{n}.5"), "unreadable_time"),
    "a numbered sensor's table": (made("Sensor 1\ntime,x", "{t},1") + made("Sensor 2\ntime,x", "{t},9", start=START + 9 * DAY), "second_table"),
    "a range of hours": (made("Date,Hour,x", "{t:%F,%H}-{t:%H},{n}.5"), "unreadable_time"),
    "one cell under two names": (made("Date,Time,Temp,RH,Note", "{t},{n}.5,60,"), "names_do_not_fit"),
    "a decimal comma in either column": (made("time,a,b", "{t},12,5,6{n}"), "names_do_not_fit"),
    "channels in turn": (made("time,math,value", lambda t, n: f"{t},{'ab'[n // 15]}x,{n // 15 * 60 + n}"), "unclear_long_table"),
    **{code: (made("time,x", lambda t, n, code=code: f"{t},{code if n % 9 == 1 else n}"), "outlying_constant") for code in ("-999.25", "-9991", "-1.7e38", "1000000")},
}  # fmt: skip


@pytest.mark.parametrize("name", QUESTIONS)
def test_what_does_not_add_up_is_a_question(name, workspace, write):
    text, code = QUESTIONS[name]
    assert question(workspace, write(text)).code == code


@pytest.mark.parametrize(
    "text",
    [
        made("local,a,other,b", lambda t, n: f"{t},1.5,{t + 5 * HOUR},2"),
        made("time,a,serviced,b", "{t},1.5,2020-01-01 10:00,2"),
        made("time,sky,value", lambda t, n: f"{t},{'ab'[n // 15]}x,{n}"),
    ],
    ids=range(3),
)
def test_what_adds_up_is_none(text, workspace, write):
    assert workspace.ingest(write(text), "d", **UTC).files[0].readings


@pytest.mark.parametrize(("first", "kept"), [("{n}", set()), ("2{n}.25", {"column 1"})])
def test_only_a_counter_is_left_out(first, kept, workspace, write):
    workspace.ingest(write(made(",time,x", first + ",{t},1")), "d", **UTC)
    assert set(workspace.series()["channel"]) == {"x", *kept}


@pytest.mark.parametrize("first_gap", [0, 1200])
def test_a_gap_in_a_padded_table_moves_no_value(first_gap, workspace, write):
    def row(t, n):
        return f"{t:%F %R}   1.5 {'' if n >= first_gap and n % 4 == 0 else 2.5:>5}   3.5"

    workspace.ingest(write(made("Date       Time      a     b     c", row, 1210)), "d", **UTC)
    assert column(workspace, "d", "c") == [3.5] * 1210
    assert column(workspace, "d", "b")[1200:1202] == [None, 2.5]


def test_letters_after_numbers(workspace, write):
    text = made("time,lat,rain,wait", lambda t, n: f"{t},33.5S,1.5{'s' * (n % 3 == 0)},2 s")
    workspace.ingest(write(text), "d", **UTC)
    assert dict(workspace.series().select("channel", "unit").rows()) == {"lat": "°", "rain": None, "wait": "s"}  # fmt: skip
    assert (column(workspace, "d", "lat")[0], column(workspace, "d", "rain")) == (-33.5, [1.5] * 30)


def test_a_remark_in_brackets_is_no_unit(workspace, write):
    units = {"a (indoor)": None, "b (CF=1)": None, "c (Well 3)": None, "d (US)": None}
    units |= {"e (metres)": "metres", "f (mg/L) (upstream)": "mg/L", "g (FNU)": "FNU"}
    workspace.ingest(write(made(",".join(["time", *units]), "{t}" + ",1" * 7)), "d", **UTC)
    assert dict(workspace.series().select("channel", "unit").rows()) == units


@pytest.mark.parametrize(
    ("head", "row"),
    [("entity_id,state,last_changed", "air,{n}.5,{t}"), (",result,_time,_value,_field", ",,{t},{n}.5,air")],
)  # fmt: skip
def test_long_tables_of_home_assistant_and_influxdb(head, row, workspace, write):
    workspace.ingest(write(made(head, row, 3)), "d", **UTC)
    assert column(workspace, "d", "air") == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Hőmérséklet", "cp1250"), ("Průtok", "cp1250"), ("Sıcaklık", "cp1254"), ("T °C", "cp850")],  # noqa: RUF001
)
def test_names_in_another_code_page(name, encoding, workspace, write):
    path = write(made(f"time,{name}", "{t},1", 2).encode(encoding))
    assert encoding in question(workspace, path).choices
    workspace.ingest(path, "d", encoding=encoding, **UTC)
    assert column(workspace, "d", name) == [1, 1]


def test_a_sea_bird_file_with_only_a_start_and_an_interval(workspace, write):
    text = "* Sea-Bird SBE37 Data File:\n# name 0 = t090: temperature [deg C]\n# name 1 = flag: 0\n"
    text += f"# interval = seconds: 3600\n# start_time = {START:%b %d %Y %T}\n*END*\n"
    for n in range(3):
        workspace.ingest(write(text := f"{text}   {n}.5000  0.000e+00\n"), "d", **UTC)
    assert moments(workspace.query("d", "t090")) == [str(START + n * HOUR) for n in range(3)]
    assert column(workspace, "d", "t090") == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("pair", "angles"), [((250, 12), [True, False]), ((4, 250), [False, True])]
)
def test_a_wind_vectors_pair_in_tob1(pair, angles, workspace, write):
    head = (
        '"TOB1","A","CR6","1","1","p","1","T"\r\n"SECONDS","NANOSECONDS","W_WVc(1)","W_WVc(2)"\r\n'
    )
    head += '"SECONDS","NANOSECONDS","m/s","m/s"\r\n"","","WVc","WVc"\r\n"ULONG","ULONG","IEEE4","IEEE4"\r\n'
    workspace.ingest(write(head.encode() + struct.pack("<IIff", 10**9, 0, *pair)), "d", **UTC)
    assert workspace.series().sort("channel")["angle"].to_list() == angles


TOA5 = made(
    '"TOA5","A","CR6","1","1","p","1","T"\n"TIMESTAMP","RECORD","batt","pH"\n"TS","RN","V",""\n"","","Smp","Smp"',
    '"{t}",{n},12.{n},7.{n}', 3,
)  # fmt: skip


def test_columns_that_change_places_without_a_header(workspace, write):
    workspace.ingest(write(TOA5), "d", **UTC)
    path = write(TOA5 + made("", '"{t}",{n},7.3,12.3', 2, START + DAY).lstrip())
    asked = question(workspace, path)
    assert (asked.line, asked.choices) == (8, [["TIMESTAMP", "RECORD", "pH", "batt"]])
    workspace.ingest(path, "d", later_columns=asked.choices[0])
    assert column(workspace, "d", "pH") == [7.0, 7.1, 7.2, 7.3, 7.3]
    assert workspace.verify(rebuild=True).problems == []


def test_a_restart_with_other_values_is_no_question(workspace, write):
    workspace.ingest(write(TOA5 + f'"{START + DAY}",0,13.9,12.1\n'), "d", **UTC)
    assert column(workspace, "d", "pH")[-1] == 12.1


@pytest.mark.parametrize(
    ("form", "start", "step"),
    [("%y/%m/%d", datetime(2024, 7, 20), DAY), ("%y.%m.%d", datetime(2024, 8, 9), -DAY), ("%d-%b-%y", datetime(1962, 1, 1), 200 * DAY)],
)  # fmt: skip
def test_the_order_of_the_rows_settles_short_years(form, start, step, workspace, write):
    workspace.ingest(write(made("Date,x", "{t:" + form + "},1", 21, start, step)), "d", **UTC)
    assert moments(workspace.query("d")) == sorted(str(start + n * step) for n in range(21))


@pytest.mark.parametrize("form", ["{}\n,{}\n", "{},\n{}\n", "[{}\n ,{}\n]\n", "{}\n,\n{}\n"])
def test_json_lines_that_are_an_arrays_entries(form, workspace, write):
    rows = (f'{{"time": "{START + n * HOUR}", "x": [{n}]}}' for n in range(2))
    workspace.ingest(write(form.format(*rows)), "d", **UTC)
    assert column(workspace, "d", "x.0") == [0, 1]


@pytest.mark.parametrize(
    ("blanks", "code"), [(",,", "ambiguous_decimal"), ("", "names_do_not_fit")]
)
def test_numbers_that_their_commas_split(blanks, code, workspace, write):
    head = "time,a,b" + ",lat,note" * bool(blanks)
    text = made(head, "{t},26,0{n},-950,25" + blanks, 5) + f"{START + DAY},26,950,25{blanks}\n"
    path = write(text)
    assert question(workspace, path).code == code
    [report] = workspace.ingest(path, "d", decimal=",", **UTC).files
    assert column(workspace, "d", "a") == [26, 26.01, 26.02, 26.03, 26.04]
    assert (column(workspace, "d", "b"), report.skipped[0].positions) == ([-950.25] * 5, [7])


@pytest.mark.parametrize(
    ("options", "series"),
    [
        ({"device_column": "sheet_name"}, [("north", "x"), ("south", "x")]),
        ({"channel_column": "sheet_name"}, [("d", "x_north"), ("d", "x_south")]),
        ({"keep_rows": {"sheet_name": ["south"]}}, [("d", "x")]),
    ],
)
def test_sheets_with_the_same_columns_and_times(options, series, workspace, tmp_path):
    book = openpyxl.Workbook()
    for value, name in enumerate(["north", "south"]):
        sheet = book.create_sheet(name)
        for row in [("time", "x"), *((START + n * HOUR, value) for n in range(5))]:
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert question(workspace, path).choices == ["sheet_name"]
    workspace.ingest(path, None if "device_column" in options else "d", **options, **UTC)
    assert sorted(workspace.series().select("device", "channel").rows()) == series
    assert column(workspace, *series[-1]) == [1] * 5


@pytest.mark.parametrize(
    ("head", "row", "units"),
    [
        ("time,Unit,x", "C,1", {"x": "C"}),
        ("time,x,unit,y,unit", "1,°C,2,%", {"x": "°C", "y": "%"}),
        ("time,x,y,x_unit", "1,2,m", {"x": "m"}),
        ("time,x,Unit", "1,North", {}),
        ("Unit: cm\ntime,x", "1", {"x": "cm"}),
        ("time,T °C,p in hPa,kPa Suction,T 10 cm", "1,2,3,4", {"T °C": "°C", "p in hPa": "hPa", "kPa Suction": "kPa"}),
    ],
)  # fmt: skip
def test_units_outside_brackets(head, row, units, workspace, write):
    workspace.ingest(write(made(head, "{t}," + row, 3)), "d", **UTC)
    assert dict(workspace.series().select("channel", "unit").drop_nulls().rows()) == units


def test_a_column_of_units_may_change(workspace, write):
    text = made("time,Unit,x", lambda t, n: f"{t},{['F,50', 'C,10'][n // 2]}", 4)
    workspace.ingest(write(text), "d", **UTC)
    assert column(workspace, "d", "x") == [50] * 4  # in the first unit


def test_unix_times_that_are_called_local_take_the_zone(workspace, write):
    workspace.ingest(write("time_local,x\n1678788000,1\n"), "d", timezone="UTC+02:00")
    assert moments(workspace.query("d")) == [str(START - 2 * HOUR)]
