"""A result that looks like a misreading is a question, and a decision holds for the whole file."""

import json
import shlex
from contextlib import suppress

import pytest
from helpers import TOA5_HEADER, at, column, moments, table, toa5_rows

import upriver
from upriver.cli.wording import as_flag

PAST_THE_HEAD = 12_000  # rows, which take more than 256 KiB


def lines(form, count, first=0):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(first, first + count))


def question(workspace, path, **options):
    with pytest.raises(upriver.InputError) as raised:
        workspace.ingest(path, "d", **options)
    return raised.value.details


def in_turn(rows):
    return "time,x,Mast\n" + lines("{t},{n},a", rows) + lines("{t},-{n}.5,b", rows)


DOUBTFUL = {
    "skipped_rows": table([1, 2]) + lines("day {n} at noon,5", 9),
    "shared_times": "time,x\n" + "".join(f"{at(n // 4)},{n}\n" for n in range(12)),
    "several_devices": in_turn(2200),
    "numeric_names": "time,0.5,1.5\n" + lines("{t},1,2", 3),
    "names_do_not_fit": "time,Temp, C,Depth, m\n" + lines("{t},1.5,2.5", 3),
    "single_readings": "time,channel,value\n" + lines("{t},c{n},1", 1000),
    "nothing_read": "time,x\n" + lines("{t},", 3),
    "outlying_constant": table([4.5, -99, 5.5, -99, -99, 6.5]),
    "unclear_long_table": "time,Probe,Kind,x,Units\n" + lines("{t},p,a,1,m\n{t},q,b,2,K", 2),
    "two_time_columns": json.dumps({"begin_time": at(1), "end_time": at(5), "x": 1}),
    "ambiguous_date_order": "time (UTC),x\n" + "".join(f"15/06/{n} 12:00,1\n" for n in range(20, 24)),
}  # fmt: skip


@pytest.mark.parametrize("code", DOUBTFUL)
def test_the_bytes_are_kept_and_the_first_choice_settles_it(code, workspace, write, cli):
    path = write(DOUBTFUL[code])
    said = cli("ingest", path, "--device", "d", code=1).err
    [waiting] = workspace.status().undecoded
    assert waiting.details.code == code and workspace.series().is_empty()
    assert workspace.raw(waiting.record) == path.read_bytes()
    flag = as_flag(waiting.details.setting, waiting.details.choices[0])
    assert flag in said
    cli("ingest", path, "--device", "d", *shlex.split(flag))
    assert workspace.status().undecoded == []


@pytest.mark.parametrize(
    "content",
    [
        "time,x\n" + lines("{t},{n}", 20) * 3,  # blocks that were sent again
        "time,x\n" + "".join(f"{at(n * 7 % 20)},{n}\n" for n in range(20)),
        "time,n,a,b\n" + lines("{t},{n},1,\n{t},1{n},,2", 9),  # a row for each sensor
        table([97, 98.5, 99, 99, 99, 99.9, 99.9, 99.9], "humidity"),
        table([1002, 1000.5, 999, 999, 999, 997], "pressure"),
        table([0] * 50 + [12.5], "rain"),
        table([4.5, -9999, -9999, -9999, 5.5]),
        table([1, 2]) + "".join(f"Remark {name}\n" for name in "abcdef"),
    ],
    ids=range(8),
)
def test_ordinary_files_are_not_asked_about(content, workspace, write):
    assert workspace.ingest(write(content), "d").files[0].readings


def test_a_code_for_one_channel_spares_the_others_and_holds_for_the_next_file(workspace, write):
    rows = "time,wind,dir\n" + lines("{t},99,99", 3) + lines("{t},4.{n},1{n}0", 6, 3)
    assert question(workspace, write(rows)).choices == ["wind=99"]
    workspace.ingest(write(rows), "d", missing="wind=99")
    workspace.ingest(write(rows.replace("-01T", "-02T")), "d", missing=[77])
    assert column(workspace, "d", "wind").count(None) == 6
    assert column(workspace, "d", "dir").count(99) == 6


@pytest.mark.parametrize(
    "rule", [{"kind": "channel", "missing": [-99]}, {"kind": "decode", "missing": "x=-99"}]
)
def test_a_rule_answers_for_a_waiting_file(rule, workspace, write):
    question(workspace, write(DOUBTFUL["outlying_constant"]))
    workspace.add_rules(rule | {"device": "d"})
    assert column(workspace, "d", "x") == [4.5, None, 5.5, None, None, 6.5]
    assert workspace.verify(rebuild=True).problems == []


def test_a_file_that_grew_is_judged_as_the_whole_file_is(workspace, write):
    first = "time,x,Mast\n" + lines("{t},{n},a", PAST_THE_HEAD)
    workspace.ingest(write(first), "d")
    details = question(workspace, write(in_turn(PAST_THE_HEAD)))
    assert (details.code, details.choices) == ("several_devices", ["Mast"])
    assert len(column(workspace, "d", "x")) == PAST_THE_HEAD


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize(
    ("late", "expected"),
    [
        (["1,234"], "ambiguous_decimal"),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
    ],
)
def test_a_late_number_is_read_as_an_early_one_is(late, expected, grows, workspace, write):
    text = "time\tx\n" + lines("{t}\t7", PAST_THE_HEAD)
    for n, cell in enumerate(late, PAST_THE_HEAD):
        with suppress(upriver.InputError):
            workspace.ingest(write(text), "d", run=grows)
        text += f"{at(n)}\t{cell}\n"
    if isinstance(expected, str):
        assert question(workspace, write(text)).code == expected
    else:
        workspace.ingest(write(text), "d")
        assert column(workspace, "d", "x")[PAST_THE_HEAD - 1 :] == [7, *expected]


@pytest.mark.parametrize("end", ["\n", ""])
def test_a_late_letter_settles_the_encoding(end, workspace, write):
    text = "time,x,note\n" + lines("{t},7,ok", PAST_THE_HEAD)
    workspace.ingest(write(text), "d")
    grown = f"{text}{at(PAST_THE_HEAD)},7,gelé{end}".encode("cp1252")
    assert workspace.ingest(write(grown), "d").files[0].skipped == []
    assert column(workspace, "d", "note", "text")[-1] == "gelé"


def test_bytes_that_are_replaced_are_reported(workspace, write):
    text = ("time,°C,note\n" + lines("{t},7,ok", PAST_THE_HEAD)).encode()
    [report] = workspace.ingest(write(text + f"{at(-1)},7,gelé\n".encode("cp1252")), "d").files
    assert [(s.details.code, s.positions) for s in report.skipped] == [("undecodable_bytes", [PAST_THE_HEAD + 2])]  # fmt: skip


def test_a_late_date_shows_which_field_is_the_year(workspace, write):
    day = "".join(f"24/03/14 10:{n // 60:02}:{n % 60:02},{'1' * 99}\n" for n in range(3000))
    assert question(workspace, write(f"time (UTC),x\n{day}24/03/15 00:00:00,1\n")).setting == "date_order"  # fmt: skip


def test_a_given_or_declared_order_beats_the_custom(workspace, write):
    workspace.ingest(write("time (UTC),x\n24/03/14 10:00,1\n"), "given", date_order="ymd")
    workspace.ingest(write("UTC (YY/MM/DD),x\n24/03/14 10:00,1\n"), "declared")
    assert [moments(workspace.query(d)) for d in ("given", "declared")] == [
        ["2024-03-14 10:00:00"]
    ] * 2


@pytest.mark.parametrize("cut", ["", "1", "12", "1234", "1234.", "1234.5"])
def test_a_cut_last_line_is_no_value(cut, workspace, write):
    text = table([1234.56, 1234.57]) + f"{at(2)},{cut}"
    [skipped] = workspace.ingest(write(text), "d").files[0].skipped
    assert (skipped.positions, column(workspace, "d", "x")) == ([4], [1234.56, 1234.57])
    workspace.ingest(write(text), "d", accept="unfinished_line")
    assert len(column(workspace, "d", "x")) == 3


@pytest.mark.parametrize("row", ["{t},20.3,7.1", "{t},20.3,55.0", "{t},dry,20.3", "7.1,{t},20.3"])
def test_a_header_is_not_borrowed_against_the_values(row, workspace, write):
    workspace.ingest(write("time,pH,temp\n" + lines("{t},7.{n},20.{n}", 4), "a.csv"), "d")
    assert question(workspace, write(lines(row, 3, 10), "b.csv")).code == "no_header"
    workspace.ingest(write(lines("{t},6.8,14.5", 3, 20), "c.csv"), "d")
    assert column(workspace, "d", "pH")[4:] == [6.8] * 3


def test_months_and_days_ask_for_their_year(workspace, write):
    path = write("Month,Day,Hour,x\n" + "".join(f"3,1,{hour},1.5\n" for hour in range(24)))
    assert question(workspace, path, timezone="UTC").setting == "start"
    workspace.ingest(path, "d", start="2023-03-01")
    assert moments(workspace.query("d"))[::23] == ["2023-03-01 00:00:00", "2023-03-01 23:00:00"]


def test_a_date_is_not_carried_past_midnight(workspace, write):
    rows = ["3/14/2024,23:57,1", ",23:58,2", ",23:59,3", ",00:00,4", "3/16/2024,00:01,5"]
    text = "Date,Time,x\n"
    for row in rows:
        [report] = workspace.ingest(write(text := f"{text}{row}\n"), "d", timezone="UTC").files
    assert (column(workspace, "d", "x"), report.skipped[0].positions) == ([1, 2, 3, 5], [5])


@pytest.mark.parametrize(
    ("day", "faces", "zone"),
    [
        ("2023-11-05", "00:30 01:00 01:30 02:00 02:30", "UTC-07:00"),
        ("2023-11-05", "00:00 01:00 01:00 02:00", "America/Vancouver"),
        ("2024-03-10", "01:00 01:30 02:00 02:30 03:00", "UTC-08:00"),
        ("2024-03-10", "01:00 01:30 03:00 03:30", "America/Vancouver"),
    ],
)
def test_only_the_rows_can_set_a_named_zone_above_the_headers(day, faces, zone, workspace, write):
    text = f"Time GMT-0{7 if '-11-' in day else 8}:00,x\n"
    for n, face in enumerate(faces.split()):
        text += f"{day} {face},{n}\n"
        [report] = workspace.ingest(write(text), "d", timezone="America/Vancouver").files
    assert (
        report.zones == [zone] and workspace.query("d")["time"].diff().drop_nulls().n_unique() == 1
    )


@pytest.mark.parametrize(
    "text", ["Time (GMT+2),x\n2024-01-01 12:00,1\n", "time,x\n2024-01-01T12:00Z,1\n"]
)
def test_a_forced_zone_overrules_the_file(text, workspace, write):
    workspace.ingest(write(text), "d")
    workspace.ingest(write(text), "d", force_timezone="UTC-05:00")
    assert moments(workspace.query("d")) == ["2024-01-01 17:00:00"]


def test_the_other_parts_of_a_layout_can_be_given(workspace, write, cli):
    text = "Měření\nčas!typ!tlak!šum\n!!max!\nx!x!1!1\n" + lines("{t}!1!57!3\n{t}!2!9!3", 2)
    path = write(text.encode("cp1250"))
    flags = """--encoding cp1250 --separator ! --header-rows 2,3 --first-row 5 --keep-rows typ=1
        --ignore-column šum --units 'tlak max=bar' --multipliers 'tlak max=0.01'"""
    cli("ingest", path, "--device", "d", *shlex.split(flags))
    assert workspace.series().select("channel", "unit").rows() == [("tlak max", "bar")]
    assert column(workspace, "d", "tlak max") == [0.57, 0.57]


def test_a_dry_run_shows_the_layout_and_where_each_part_came_from(workspace, write, cli):
    path = write("# nodata = -777\nDate (DD/MM/YYYY);T (°C)\n01/02/2024;1,5\n02/02/2024;-777\n")
    words = ("ingest", path, "--device", "d", "--dry-run", "--separator", ";")
    layout = cli(*words, "--timezone", "UTC+01:00", "--json").json["files"][0]["layout"]
    parts = {part["setting"]: (part["value"], part["origin"]) for part in layout["parts"]}
    assert parts.items() >= {
        "separator": (";", "given"),
        "header_rows": ([2], "inferred"),
        "date_order": ("dmy", "declared"),
        "missing": (["-777"], "declared"),
        "decimal": (",", "inferred"),
        "timezone": ("UTC+01:00", "given"),
    }.items()  # fmt: skip
    assert layout["channels"] == {"T (°C)": "°C"}
    assert [(row["time"], *row["values"].values()) for row in layout["rows"]] == [
        ("2024-01-31T23:00:00Z", 1.5),
        ("2024-02-01T23:00:00Z", None),
    ]
    without_zone = [line.split() for line in cli(*words, code=1).out.splitlines()]
    assert ["date", "order", "declared", "dmy"] in without_zone
    assert ["3", "2024-02-01T00:00:00", "1.5"] in without_zone
    assert workspace.log() == []


def test_a_loggers_routine_deliveries_ask_nothing(workspace, write):
    text = TOA5_HEADER
    for n in range(6):  # Each sends its latest ten rows.
        workspace.ingest(write(text := text + toa5_rows(n, n + 10)), "d", timezone="UTC")
    assert column(workspace, "d", "RECORD") == [*range(15)]


@pytest.mark.parametrize(
    ("earlier", "last", "is_read"),
    [
        ([102, 105, 101], "98", True),
        ([102, 105, 101], "10", False),
        ([12.5, 13, 12.75], "12", True),
        ([0, 0.2, 1.4], "2", True),
        ([1234.5, 1234, 1234.25], "12", False),
        ([1234.56, -9999, 1234.57], "1234", False),
        ([5, 7, *range(1230, 1240)], "1", False),
    ],
)
def test_a_last_number_is_judged_by_its_size_and_decimals(earlier, last, is_read, workspace, write):
    [report] = workspace.ingest(write(table(earlier) + f"{at(20)},{last}"), "d").files
    assert (report.readings, not report.skipped) == (len(earlier) + is_read, is_read)


@pytest.mark.parametrize(
    "values", [[*range(0, 1000, 10), -99, -99, -99], [2.5, -200, 3.5, -200, -200]]
)
def test_a_code_is_asked_about_beside_a_wide_range_too(values, workspace, write):
    assert question(workspace, write(table(values))).choices == [f"x={values[-1]}"]


def test_text_in_another_script_asks_for_its_encoding(workspace, tmp_path):
    path = tmp_path / "tokyo.csv"
    path.write_bytes(
        "ダウンロードした時刻\n年月日時,気温(℃)\n2016/1/1 1:00:00,5.2\n".encode("cp932")
    )
    assert "cp932" in question(workspace, path, timezone="UTC").choices
    workspace.ingest(path, "d", encoding="cp932")
    assert column(workspace, "d", "気温(℃)") == [5.2]


def test_a_channel_column_may_have_several_columns_of_values(workspace, write):
    path = write("time,Gas,mean,max\n" + lines("{t},NO,1,2\n{t},O3,3,4", 3))
    assert question(workspace, path, channel_column="Gas").code == "unclear_long_table"
    workspace.ingest(path, "d", wide=True)
    assert column(workspace, "d", "max_O3") == [4, 4, 4]


def test_units_are_found_above_the_names_and_not_in_remarks(workspace, write):
    workspace.ingest(write("Unit,Grad C,mm,mm\ntime,T (2m),P,RH\n" + lines("{t},1,2,3", 3)), "d")
    workspace.ingest(write("time,T (2m),U (m/s) (avg),R (0.1 mm)\n" + lines("{t},1,2,3", 3)), "e")
    units = dict(workspace.series().select("channel", "unit").sort("channel").rows())
    assert workspace.series("d").filter(channel="T (2m)")["unit"].item() == "Grad C"
    assert workspace.series("e").filter(channel="T (2m)")["unit"].item() is None
    assert (units["U (m/s) (avg)"], units["R (0.1 mm)"]) == ("m/s", "0.1 mm")


def test_footnote_marks_and_last_words_qualify(workspace, write):
    months = "".join(f"2019 {month:3}  4.5\n" for month in range(1, 13))
    text = f"yyyy  mm  sun\n{months}2020   1  5.5*\n2020   2  6.5#  Provisional\n"
    [report] = workspace.ingest(write(text), "d", timezone="UTC").files
    found = workspace.query("d", "sun").select("value", "qualifiers").rows()
    assert (found[-2:], report.skipped) == ([(5.5, "*"), (6.5, "#; Provisional")], [])


def test_a_name_like_a_unit_stays_a_name(workspace, write):
    header = '"TOA5","A","CR6","1","1","p","1","T"\n"TIMESTAMP","S"\n"TS","m"\n"","Smp"\n'
    workspace.ingest(write(header + '"2024-03-14 00:00:00",1.5\n'), "d", timezone="UTC")
    assert workspace.series().select("channel", "unit").rows() == [("S", "m")]


def test_a_stray_byte_renames_nothing_whether_the_file_grew_or_not(workspace, write):
    start = ("time,Temp °C\n" + lines("{t},{n}.5", 3)).encode()
    whole = start + at(3).encode() + b",4\xb3\n"
    workspace.ingest(write(start), "grown")
    for device in ("grown", "whole"):
        with pytest.raises(upriver.InputError, match="encoding='utf-8'"):
            workspace.ingest(write(whole), device)
        [report] = workspace.ingest(write(whole), device, encoding="utf-8").files
        assert column(workspace, device, "Temp °C") == [0.5, 1.5, 2.5, None]
        assert "undecodable_bytes" in {each.details.code for each in report.skipped}


def test_a_raised_digit_is_no_digit_of_the_number(workspace, write):
    workspace.ingest(write(table([1, 2, 3, "10³", "12.5¹"]).encode()), "d")
    assert column(workspace, "d", "x") == [1, 2, 3, None, None]


def test_a_loggers_routine_small_files_are_no_question(workspace, write):
    workspace.ingest(write("time,BP_mbar\n" + lines("{t},999.9", 6)), "calm")
    assert column(workspace, "calm", "BP_mbar") == [999.9] * 6
    for name, count in (("BP_mbar", 100), ("temp", 6)):
        dead = write(f"time,{name}\n" + lines("{t},999.9", count))
        assert question(workspace, dead).code == "outlying_constant"
    names = "".join(f',"c{n}"' for n in range(500))
    flux = f'"TOA5","s","CR6","1"\n"TIMESTAMP"{names}\n"TS"' + ',""' * 500 + '\n""' + ',"Avg"' * 500
    flux += '\n"2024-03-14 10:00:00"' + ",1.5" * 500 + "\n"
    assert workspace.ingest(write(flux), "flux", timezone="UTC").files[0].readings == 500


def test_the_code_that_is_offered_for_one_depth_settles_it(workspace, write):
    rows = (
        f"{at(n)},a,{z},{-99 if n % 2 and z == 1 else n}\n" for n in range(8) for z in (1, 2, 3)
    )
    path = write("time,site,depth,T\n" + "".join(rows))
    with pytest.raises(upriver.InputError) as asked:
        workspace.ingest(path, device_column="site")
    workspace.ingest(path, device_column="site", missing=asked.value.details.choices[0])
    assert column(workspace, "a", "T_1")[:3] == [0, None, 2]


@pytest.mark.parametrize("end", ["12", "99", "1234.58 17104"])
def test_a_cut_last_message_waits(end, workspace, write):
    start = "m x=1234.56 1710410400000000000\nm x=1234.57 1710410460000000000\nm x="
    [report] = workspace.ingest(write(start + end), "d").files
    assert (report.readings, report.skipped[0].details.code) == (2, "unfinished_line")
    [report] = workspace.ingest(write(start + "1234.58 1710410520000000000"), "e").files
    assert (report.readings, report.skipped) == (3, [])


def test_words_above_aligned_names_go_by_their_places(workspace, write):
    text = "                      Air  Hi Soil  Rel H\n  Date        Time   Temp     Temp    Hum\n"
    text += "2024-03-14   10:00   11.0    11.50   80.0\n2024-03-14   10:10   11.1    11.60   81.0\n"
    workspace.ingest(write(text), "d", timezone="UTC")
    assert column(workspace, "d", "Air Temp") == [11.0, 11.1]
    assert column(workspace, "d", "Hi Soil Temp") == [11.5, 11.6]
