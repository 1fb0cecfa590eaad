"""Tables that hold several series under any names, and dates that their own steps settle."""

from datetime import datetime, timedelta

import pytest
from helpers import at, column

from upriver import InputError

UTC = {"timezone": "UTC"}
MONTHS = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", **options)
    return raised.value.result.files[0].details


def written(workspace, channel, device="d"):
    return [f"{time:%Y-%m-%d %H:%M}" for time in column(workspace, device, channel, "time")]


def in_turn(names, *periods, heading="Bruchstück"):
    """Returns a table with the rows of each name after those of the one before."""
    pairs = zip(names, periods, strict=True)
    rows = (f"{at(n)},{name},{n % 7}.5\n" for name, minutes in pairs for n in minutes)
    return f"time,{heading},level\n" + "".join(rows)


@pytest.mark.parametrize("names", [("north", "south"), ("4711", "4712"), ("M07", "K12")])
@pytest.mark.parametrize("second", [range(1198, 1300), range(1100, 1200), range(20)])
@pytest.mark.parametrize("step", [1, -1])
def test_series_in_turn_are_noticed_however_little_they_overlap(
    names, second, step, workspace, write
):
    first = range(100, 1200)
    periods = (first, second) if step > 0 else (second[::-1], first[::-1])
    path = write(in_turn(names[::step], *periods))
    asked = question(workspace, path)
    assert (asked.code, asked.choices) == ("several_devices", ["Bruchstück"])
    workspace.ingest(path, device_column="Bruchstück")
    assert column(workspace, names[1], "level") == [n % 7 + 0.5 for n in second]


def test_a_second_series_is_noticed_when_the_file_grows(workspace, write):
    lines = in_turn(("north", "south"), range(100, 400), range(50)).splitlines(keepends=True)
    for stop in (2, 150, 301):
        workspace.ingest(write("".join(lines[:stop])), "d")
    assert question(workspace, write("".join(lines))).code == "several_devices"


@pytest.mark.parametrize(
    ("heading", "names", "second"),
    [
        ("Bruchstück", ("old", "new"), range(400, 500)),
        ("status", ("old", "new"), range(50)),
        ("Jahrgang", ("2024", "2023"), range(50)),
        ("Abschnitt", ("April", "March"), range(50)),
        ("volts", ("12", "13"), range(50)),
    ],
)
def test_other_columns_in_runs_are_channels(heading, names, second, workspace, write):
    workspace.ingest(write(in_turn(names, range(100, 400), second, heading=heading)), "d")
    assert len(column(workspace, "d", "level")) == 300 + len(second)


def test_names_that_change_with_the_latitude_are_places(workspace, write):
    text = in_turn(("Alta,69.97", "Bodø,67.27"), range(20), range(30, 50), heading="navn,lat")
    assert question(workspace, write(text)).choices == ["navn"]


def test_gauges_that_mostly_agree_are_told_apart(workspace, write):
    rain = {(7, "Ee"): 2, (9, "Aa"): 4, (30, "Ee"): 1}
    rows = (f"{at(n)},{k},{rain.get((n, k), 0)}\n" for n in range(90) for k in ("Aa", "Ee"))
    assert question(workspace, write("time,beek,rain\n" + "".join(rows))).choices == ["beek"]


@pytest.mark.parametrize("names", [("T1", "T2"), ("28-0316a2", "28-04f7c9", "28-0b11e0")])
def test_numbered_probes_in_turn_are_told_apart_though_they_agree(names, workspace, write):
    rows = (f"{at(n)},{names[n % len(names)]},{20 + n / 10}\n" for n in range(30))
    assert question(workspace, write("time,fühler,t\n" + "".join(rows))).choices == ["fühler"]


def dated(form, start, step, count):
    moments = (datetime.fromisoformat(start) + n * timedelta(hours=step) for n in range(count))
    return "time,x\n" + "".join(f"{moment:{form}},1.5\n" for moment in moments)


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M"])
def test_only_one_order_runs_on_through_midnight(form, workspace, write):
    workspace.ingest(write(dated(form, "2024-09-04 10:00", 1, 30)), "d", **UTC)
    assert written(workspace, "x")[::29] == ["2024-09-04 10:00", "2024-09-05 15:00"]


def test_like_files_each_settle_their_own_order(workspace, write):
    for device, form in (("a", "%d/%m/%Y %H:%M"), ("b", "%m/%d/%Y %H:%M")):
        workspace.ingest(write(dated(form, "2024-09-04 10:00", 1, 30)), device, **UTC)
        assert written(workspace, "x", device)[0] == "2024-09-04 10:00"


@pytest.mark.parametrize("form", ["01.{month:02}.{year}", "{month}/1/{year}"])
def test_only_one_order_runs_on_into_the_new_year(form, workspace, write):
    rows = (form.format(month=n % 12 + 1, year=2020 + n // 12) + ",1.5\n" for n in range(24))
    workspace.ingest(write("date,x\n" + "".join(rows)), "d", **UTC)
    assert written(workspace, "x")[1] == "2020-02-01 00:00"


@pytest.mark.parametrize(
    "text",
    [
        dated("%d/%m/%y %H:%M", "2020-06-15 10:00", 1, 30).replace("15/06/20", "15/06/21").replace("16/06/20", "15/06/22"),
        dated("%d/%m/%Y %H:%M", "2024-09-01 08:00", 12, 22),
        dated("%d/%m/%Y %H:%M", "2024-09-04 00:00", 0.25, 40),
        dated("%d/%m/%Y %H:%M", "2024-01-01 00:00", 1, 72),
    ],
    ids=["day or year", "twice a day", "one day", "typical days"],
)  # fmt: skip
def test_an_order_that_is_only_likely_is_a_question(text, workspace, write):
    assert question(workspace, write(text), **UTC).code == "ambiguous_date_order"


def test_a_date_that_is_the_same_in_each_order_is_read(workspace, write):
    workspace.ingest(write("time,x\n20-7-20 14:13,1\n20-7-20 14:14,2\n"), "d", **UTC)
    assert written(workspace, "x")[0] == "2020-07-20 14:13"


SIDE_BY_SIDE = """\
Date,Time,flow,,Date,Time,rain (mm)
2024-03-14,10:00,1.5,,25.12.2023,08:00,7
2024-03-14,11:00,2.5,,26.12.2023,09:00,8
2024-03-14,12:00,3.5
"""


def test_tables_side_by_side_each_keep_their_times(workspace, write):
    path = write(SIDE_BY_SIDE)
    assert "{accept:side_by_side}" in question(workspace, path, **UTC).advice
    result = workspace.ingest(path, "d", accept=["side_by_side"], units={"flow": "L/s"}, **UTC)
    assert not result.files[0].skipped
    assert written(workspace, "flow") == [f"2024-03-14 {hour}:00" for hour in (10, 11, 12)]
    assert written(workspace, "rain (mm)") == ["2023-12-25 08:00", "2023-12-26 09:00"]
    assert column(workspace, "d", "rain (mm)") == [7, 8]


def test_a_table_beside_may_be_longer_and_start_before_its_time(workspace, write):
    rows = (f"{f'a,{at(n)},1' if n < 3 else ',,'},b,{at(n + 500)},2\n" for n in range(1200))
    path = write("id,time,x,id,time,y\n" + "".join(rows))
    workspace.ingest(path, "d", accept=["side_by_side"])
    assert (column(workspace, "d", "x"), column(workspace, "d", "y")) == ([1] * 3, [2] * 1200)
    assert written(workspace, "id (2)") == written(workspace, "y")


def test_rows_for_days_with_a_column_for_each_month(workspace, write):
    def cell(month, day):
        return "" if (month, day) > (2, 29) and month == 2 else f"{month}.{day:02}"

    rows = (
        f"2024,{day}," + ",".join(cell(month, day) for month in range(1, 13)) + "\n"
        for day in range(1, 31)
    )
    workspace.ingest(write(f"Year,Day,{MONTHS}\n" + "".join(rows)), "d", **UTC)
    found = dict(zip(written(workspace, "value"), column(workspace, "d", "value"), strict=True))
    assert len(found) == 12 * 30 - 1
    assert all(value == float(f"{time[5:7]}.{time[8:10]}") for time, value in found.items())


def test_the_date_of_the_night_does_not_date_its_morning(workspace, write):
    text = (
        "Night,Date,Time,calls\n2024-06-01,2024-06-01,23:40,1\n2024-06-01,2024-06-02,00:20,2\n"
    ).replace("Night", "Night_Date")
    workspace.ingest(write(text), "d", **UTC)
    assert written(workspace, "calls") == ["2024-06-01 23:40", "2024-06-02 00:20"]


def test_a_list_of_notes_beside_the_table_is_no_channel(workspace, write):
    notes = {0: "Name,Bogor", 1: "Height,207"}
    rows = (f"{at(n)},{n}.5,,{notes.get(n, ',')}\n" for n in range(30))
    workspace.ingest(write("time,rain,,ID WMO,96753\n" + "".join(rows)), "d")
    assert workspace.series()["channel"].to_list() == ["rain"]


def test_two_times_of_day_without_a_date_ask_for_it(workspace, write):
    path = write("Time,t,UTC Time\n09:51:18,1.5,09:51:06\n09:51:19,1.6,09:51:07\n")
    assert question(workspace, path, **UTC).code == "no_date"


def test_the_options_that_are_named_read_a_padded_table_with_spaces_in_its_names(workspace, write):
    rows = (
        f"25012018    {hour:2}  20.{hour}   58     {name}\n"
        for name in ("AZUL AERO", "BAHIA BLANCA AERO")
        for hour in range(4)
    )
    path, options = write("FECHA     HORA  TEMP   HUM    NOMBRE\n" + "".join(rows)), dict(UTC)
    for _ in range(2):
        try:
            workspace.ingest(path, "d", **options)
        except InputError as error:
            asked = error.result.files[0].details
            options[asked.setting] = asked.choices[0]
    workspace.ingest(path, **options)
    assert column(workspace, "BAHIA BLANCA AERO", "TEMP") == [20.0, 20.1, 20.2, 20.3]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Bruchstück", ("M0470", "M0465")),
        ("Código", ("26055100", "26055110")),
        ("Bureau of Meteorology station number", ("66062", "66214")),
        ("NUM_POSTE", ("1014002", "1027003")),
        ("NombreEstacion", ("LA LOMA", "EL PASO")),
    ],
)
def test_stations_that_follow_each_other_are_noticed(heading, names, workspace, write):
    path = write(in_turn(names, range(20), range(30, 50), heading=heading))
    assert question(workspace, path).choices == [heading]


def test_a_logger_may_be_replaced(workspace, write):
    text = in_turn(("SN1001", "SN1002"), range(20), range(30, 50), heading="Logger type")
    assert workspace.ingest(write(text), "d").files[0].readings == 80


def test_probes_that_are_read_in_rounds_are_told_apart(workspace, write):
    rooms = enumerate(["hall", "attic"] * 20)
    rows = (f"{at(n // 2 * 30 + n % 2)},{room},{20 + n / 10}\n" for n, room in rooms)
    assert question(workspace, write("time,wo,t\n" + "".join(rows))).choices == ["wo"]


def test_addresses_that_recur_are_devices(workspace, write):
    rows = (f"{at(n)},A4:C1:38:01:02:0{n // 5 % 3},20.5\n" for n in range(40))
    assert question(workspace, write("time,from,t\n" + "".join(rows))).choices == ["from"]


@pytest.mark.parametrize(
    ("title", "is_asked"), [("Beta", True), ("Alpha", False), ("Page 2", False)]
)
def test_a_header_under_another_title_starts_another_table(title, is_asked, workspace, write):
    parts = (("Alpha", range(5)), (title, range(5, 9)))
    path = write("".join(f"{t}\n\ntime,x\n" + "".join(f"{at(n)},1\n" for n in r) for t, r in parts))
    if is_asked:
        assert question(workspace, path).code == "second_table"
    workspace.ingest(path, "d", accept=["second_table"] * is_asked)
    assert column(workspace, "d", "x") == [1] * 9


def test_one_year_of_days_and_months_needs_its_year(workspace, write):
    rows = (
        f"{day}," + ",".join(f"{m}.{day:02}" for m in range(1, 13)) + "\n" for day in range(1, 29)
    )
    path = write(f"Day,{MONTHS}\n" + "".join(rows))
    assert question(workspace, path, **UTC).setting == "start"
    workspace.ingest(path, "d", start="2019-01-01", **UTC)
    found = dict(zip(written(workspace, "value"), column(workspace, "d", "value"), strict=True))
    assert (len(found), found["2019-01-01 00:00"], found["2019-11-07 00:00"]) == (336, 1.01, 11.07)


def test_years_across_and_months_down(workspace, write):
    rows = (f"{name},{n}.18,{n}.19,{n}.2\n" for n, name in enumerate(MONTHS.split(","), 1))
    path = write("Month,2018,2019,2020\n" + "".join(rows))
    assert question(workspace, path, **UTC).choices == ["transposed"]
    workspace.ingest(path, "d", format="transposed", **UTC)
    assert column(workspace, "d", "value")[11:13] == [12.18, 1.19]
    assert written(workspace, "value")[12] == "2019-01-01 00:00"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("x,y\n2024-03-14,1,2.5\n2024-03-15,1,2.5\n", "2024-03-14 00:00"),
        ("Month,x\nJan-19,1\nFeb-19,1\nMar-19,1\n", "2019-01-01 00:00"),
        ("year,x\n2019.5,1\n2019.75,1\n2020.25,1\n", "2019-07-02 12:00"),
        ("Date;x\n13 mars 2021 à 9h00;1\n13 mars 2021 à 10h00;1\n", "2021-03-13 09:00"),
        ("年月日時,x\n2021/3/14 9時,1\n2021/3/14 10時,1\n", "2021-03-14 09:00"),
        ("fecha,parametro,valor\n2024-03-14,x,1\n2024-03-14,y,2\n", "2024-03-14 00:00"),
    ],
)
def test_the_first_choice_of_each_question_reads_these(text, first, workspace, write):
    path, options = write(text), dict(UTC)
    for _ in range(3):
        try:
            workspace.ingest(path, "d", **options)
        except InputError as error:
            asked = error.result.files[0].details
            options[asked.setting] = asked.choices[0]
    assert written(workspace, "x")[0] == first
    assert set(column(workspace, "d", "x")) == {1}


@pytest.mark.parametrize(
    "heading",
    [
        "2024-03-14 10:0{n}:00",
        "Date: 14.03.2024\nTime: 10:0{n}",
        "Time: 10:0{n}\nDate: 2024-03-14",
        "---- 2024-03-14T10:0{n}:00 ----",
    ],
)
def test_several_lines_to_a_time(heading, workspace, write):
    text = "".join(f"{heading}\nT: 2{n}.5 C\nHum = 4{n}\n\n".format(n=n) for n in range(9))
    for stop in (text.index("Hum = 46"), len(text)):
        assert workspace.ingest(write(text[:stop]), "d", **UTC).files[0].format == "paragraphs"
    assert column(workspace, "d", "T (°C)") == [20.5 + n for n in range(9)]
    assert column(workspace, "d", "Hum") == [40 + n for n in range(9)]
    assert written(workspace, "Hum") == [f"2024-03-14 10:0{n}" for n in range(9)]


def test_values_are_not_dated_by_the_time_of_other_values(workspace, write):
    text = "".join(f"2024-03-14 10:0{n}:00\nT: 2{n}.5\n" for n in range(9))
    workspace.ingest(write(text.replace("14 10:07:00", "14 1#")), "d", **UTC)
    assert column(workspace, "d", "T") == [20.5 + n for n in range(9) if n != 7]
    after = "".join(f"T: 2{n}.5\n2024-03-14 10:0{n}:00\n" for n in range(9))
    with pytest.raises(InputError):
        workspace.ingest(write(after, "after.txt"), "e", **UTC)
