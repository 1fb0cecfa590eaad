"""Lines that are taken for a table's names, and headings that only look odd."""

from datetime import datetime

import openpyxl
import pytest
from helpers import at

from upriver import InputError


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", **options)
    return raised.value.result.files[0].details


def channels(workspace):
    return set(workspace.series()["channel"])


def rows(form, count=4):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(count))


def test_a_setting_does_not_name_the_columns(workspace, write):
    path = write("Tag: 7\nTimezone: UTC+00:00\nProgram: Reader (v 2)\n" + rows("{t}\t98{n}"))
    assert question(workspace, path).code == "unlikely_names"
    workspace.ingest(path, "d", columns=["time", "pressure"])
    assert workspace.query("d", "pressure")["value"].to_list() == [980, 981, 982, 983]


@pytest.mark.parametrize(
    "header",
    [
        "Logger 4|Air|Soil|Barometer\ntime,Celsius,Kelvin,hPa\n",
        "Probe 1;Probe 2;Probe 3\ntime,level,level,level\n",
    ],
)
def test_names_that_say_little_are_asked_about_below_a_line_that_says_more(
    header, workspace, write
):
    path = write(header + rows("{t},1{n},2{n},3{n}"))
    asked = question(workspace, path)
    assert (asked.code, asked.line, asked.choices) == ("unlikely_names", 1, [[2]])
    workspace.ingest(path, "d", header_rows=[2])
    assert len(channels(workspace)) == 3


def test_a_line_of_depths_can_complete_names_that_repeat(workspace, write):
    text = " Depth(M):          5     10     20\n YYYYMMDD HHMM   TEMP   TEMP   TEMP\n"
    path = write(text + rows(" 2024030{n} 1200   7.3{n}   7.2{n}   7.1{n}", 6).split("\n", 1)[1])
    asked = question(workspace, path, timezone="UTC")
    assert (asked.code, asked.choices) == ("unlikely_names", [[1, 2], [2]])
    workspace.ingest(path, "d", header_rows=asked.choices[0], timezone="UTC")
    assert channels(workspace) == {"5 TEMP", "10 TEMP", "20 TEMP"}


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("time,°C,hPa\n", {"°C", "hPa"}),
        ("Serial: 12\nSite: pier\ntime,°C,hPa\n", {"°C", "hPa"}),
        ("Serial,12\ntime,°C,hPa\n", {"°C", "hPa"}),
        ("Site,pier\ntime,°C,hPa\n", {"°C", "hPa"}),
        ("Serial: 12\nSite: pier\nTime,a:,b\n", {"a:", "b"}),
        ("Made at the pier.\nDD/MM/YYYY HH:MM:SS,a/b(lux),c(%)\n", {"a/b(lux)", "c(%)"}),
    ],
)
def test_terse_names_are_kept_where_no_line_has_better(header, names, workspace, write):
    workspace.ingest(write(header + rows("{t},1{n},2{n}")), "d")
    assert channels(workspace) == names


def test_a_sentence_does_not_outrank_a_heading_that_looks_like_units(workspace, write):
    text = "Light range 4 and dry\nDD/MM/YYYY HH:MM:SS\tlight(lux)\n" + rows("{t}\t{n}.5")
    workspace.ingest(write(text), "d")
    assert channels(workspace) == {"light(lux)"}


def test_bands_may_be_named_by_their_centres(workspace, write):
    cells = rows("{t},1,2,3,4,5,{n}")
    assert question(workspace, write("time,5,7,8,12,15,30\n" + cells)).code == "numeric_names"
    workspace.ingest(write("time,63,125,250,500,1000,2000\n" + cells), "d")
    assert channels(workspace) == {"63", "125", "250", "500", "1000", "2000"}


def test_a_sheets_last_columns_may_start_blank(workspace, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "a", "sun"])
    for n in range(1200):
        book.active.append([datetime(2024, 1, 1, n // 60, n % 60), n, *[7] * (n == 1100)])
    book.save(tmp_path / "sparse.xlsx")
    workspace.ingest(tmp_path / "sparse.xlsx", "d", timezone="UTC")
    assert workspace.query("d", "sun")["value"].sum() == 7


def test_nanoseconds_complete_a_time_of_day(workspace, write):
    cells = rows("2024-03-01,12:00:00,{n}00000001,{n}")
    workspace.ingest(write("DATE,TIME,NANOSECONDS,co2\n" + cells), "d", timezone="UTC")
    times = workspace.query("d", "co2")["time"].dt.nanosecond()
    assert times.to_list() == [1, 100_000_001, 200_000_001, 300_000_001]


def test_a_twelve_hour_time_may_stand_one_space_from_its_date(workspace, write):
    faces = ["12:30a", "1:00a", "9:30a", "11:00a", "12:00p", "1:00p"]
    text = "  Date    Time    Temp    Hum\n"
    text += "".join(f"28/05/24 {face:>6}    -4.{n}     92\n" for n, face in enumerate(faces))
    workspace.ingest(write(text), "d", timezone="UTC", date_order="dmy")
    assert workspace.query("d", "Temp")["time"].dt.hour().to_list() == [0, 1, 9, 11, 12, 13]
