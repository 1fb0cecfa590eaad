"""Which columns tell a row's time, and which only look as if they did. All are constructed."""

import pytest
from helpers import column, moments

import upriver


def rows(header, form, count=6):
    filled = (form.format(n=n, m=n + 1, d=n + 13) for n in range(count))
    return "\n".join([header, *filled, ""])


def read(workspace, write, text, channel="x", **options):
    workspace.ingest(write(text), "d", timezone="UTC", **options)
    return moments(workspace.query("d", channel))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Time of Tmax", "14:{d}"), ("Sunrise", "07:{d}"), ("Sunshine", "07:{d}"),
        ("WS_TMx", "2020-01-{d} 04:{d}:00"), ("HR", "5{n}"), ("H", "1.{d}"), ("sst", "{d}.5"),
        ("hours", "{m}.5"), ("LST", "{d}"),
    ],
)  # fmt: skip
def test_a_daily_table_keeps_its_midnights(name, cell, workspace, write):
    found = read(workspace, write, rows(f"Date,{name},x", "2020-01-{d}," + cell + ",1.5"))
    assert found == [f"2020-01-{day} 00:00:00" for day in range(13, 19)]
    assert workspace.query("d", name).height == 6


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("Date Local,Time Local,Date GMT,Time GMT", "2020-01-13,{d}:00,2020-01-13,0{n}:00"),
        ("Date,Elapsed Time,Time", "2020-01-13,00:{d}:00,0{n}:00:00"),
        ("Year,Month,Day,Hour,Max,Min", "2020,1,13,{n},30,{d}"),
        ("Year,Month,Day,Hour,mm", "2020,1,13,{n},0.{m}"),
        ("Date,Time,ms", "2020-01-13,0{n}:00:00,{d}.5"),
        ("YEAR,MO,DY,HR", "2020,1,13,{n}"),
        ("Date Time,Time stamp code", "2020-01-13 0{n}:00:00,35773{d}644"),
        ("uptime,stamp", "17000{d}000,2020-01-13 0{n}:00:00"),
        ("Data,Hora UTC", "2020/01/13,0{n}00 UTC"),
        ("Data Medicao,Hora Medicao", "2020-01-13,0{n}00"),
        ("年,月,日,時", "2020,1,13,{n}"),
        ("Rok,Miesiąc,Dzień,Godzina", "2020,1,13,{n}"),
        ("Year,Month,Day,Hour", "2020,Jan,13,{n}"),
        ("Quand", "202001130{n}"),
        ("Date,Hour", "2020-01-13,0{n}:00 - 0{m}:00"),
        ("time", "2020/1/13 {n}:0:0"),
        ("time", "2020-01-13 0{n}"),
        ("time", "13 de enero de 2020 {n}:00"),
        ("time", "2020. 1. 13. {n}:00"),
        ("time", "2020-01-13T0{m}:00+01:00[Europe/Paris]"),
    ],
)
def test_the_rows_own_time_is_found(header, form, workspace, write):
    found = read(workspace, write, rows(f"{header},x", form + ",1.5"))
    assert found == [f"2020-01-13 0{hour}:00:00" for hour in range(6)]


@pytest.mark.parametrize(
    ("header", "form", "last"),
    [
        ("yyyy,mm", "2020,{m}", "2020-06"),
        ("Date", "2020-0{m}", "2020-06"),
        ("AAAAMM", "20200{m}", "2020-06"),
        ("Year", "20{d}", "2018-01"),
    ],
)
def test_months_and_years_count_from_their_start(header, form, last, workspace, write):
    assert read(workspace, write, rows(f"{header},x", form + ",1.5"))[5:] == [f"{last}-01 00:00:00"]


@pytest.mark.parametrize(
    ("form", "answer", "first"),
    [
        ("35773{d}644", "seconds since 1904-01-01", "2017-05-11 02:14:04"),
        ("7073{d}644", "seconds since 2000-01-01", "2022-05-31 12:00:44"),
        ("7073{d}644", "unix", "1992-05-31 12:00:44"),
        ("400{d}.5", "spreadsheet", "2009-07-19 12:00:00"),
    ],
)
def test_a_count_that_may_be_of_something_else_is_asked_about(
    form, answer, first, workspace, write
):
    text = rows("time,x", form + ",1.5")
    with pytest.raises(upriver.InputError) as raised:
        read(workspace, write, text)
    assert raised.value.details.code == "unclear_count" and answer in raised.value.details.choices
    assert read(workspace, write, text, time_format=answer)[0] == first


def test_a_stated_order_does_not_hold_for_dates_that_were_rewritten(workspace, write):
    with pytest.raises(upriver.InputError, match="ambiguous"):
        read(workspace, write, rows("Date [DD-MM-YYYY],x", "5/11/2017 {m}:00,1.5"))
    text = rows("Date [DD-MM-YYYY],x", "05-11-2017 {m}:00,1.5")
    assert read(workspace, write, text)[0] == "2017-11-05 01:00:00"


MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


@pytest.mark.parametrize(
    ("time", "names", "channel", "count", "ends"),
    [
        ("2020-01-13", [f"H{h:02}" for h in range(1, 25)], "value", 24, ("01-13 01", "01-14 00")),
        ("2020-01-13", [f"{h:02}:00" for h in range(24)], "value", 24, ("01-13 00", "01-13 23")),
        ("2020-01-13", [f"{h % 12 or 12} {'AP'[h // 12]}M" for h in range(24)], "value", 24, ("01-13 00", "01-13 23")),
        ("2020-02-01", [f"Rain{d:02}" for d in range(1, 32)], "Rain", 29, ("02-01 00", "02-29 00")),
        ("2020-01-01", MONTHS[3:9], "value", 6, ("04-01 00", "09-01 00")),
        ("2020-01-01", MONTHS, "value", 12, ("01-01 00", "12-01 00")),
    ],
)  # fmt: skip
def test_columns_may_continue_the_time(time, names, channel, count, ends, workspace, write):
    cells = [str(n) if n < count else "" for n in range(len(names))]
    text = f"Date,{','.join(names)},Total\n{time},{','.join(cells)},7.5\n"
    found = read(workspace, write, text, channel)
    assert (found[0][5:13], found[-1][5:13]) == ends
    assert column(workspace, "d", channel) == [*range(count)]
    assert column(workspace, "d", "Total") == [7.5]
    workspace.ingest(write(text), "e", timezone="UTC", wide=True)
    assert column(workspace, "e", names[1]) == [1]


def test_numbered_sensors_are_no_hours(workspace, write):
    names = ",".join(f"T{n}" for n in range(1, 25))
    assert len(read(workspace, write, rows(f"Date,{names}", "2020-01-{d}" + ",4" * 24), "T24")) == 6


@pytest.mark.parametrize("hours", [range(24), range(24 * 60)], ids=["short", "long"])
def test_undated_stations_in_turn_are_not_consecutive_days(hours, workspace, write):
    step = 24 * 60 // len(hours)
    day = [f"{n * step // 60:02}:{n * step % 60:02}" for n in hours]
    text = "time,Mast,x\n" + "".join(f"{t},{mast},{mast == 'b':d}\n" for mast in "ab" for t in day)
    path, options = write(text), {"start": "2020-01-13", "timezone": "UTC"}
    with pytest.raises(upriver.InputError, match="device_column='Mast'"):
        workspace.ingest(path, "d", **options)
    workspace.ingest(path, device_column="Mast", **options)
    assert moments(workspace.query("b", "x"))[0] == "2020-01-13 00:00:00"
    workspace.ingest(path, "e", accept="shared_times", **options)
    assert moments(workspace.query("e", "x"))[-1].startswith("2020-01-14")
