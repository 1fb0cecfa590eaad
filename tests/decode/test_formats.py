"""The quirks of particular formats, on files made for the purpose."""

import gzip
import io
from datetime import date, datetime, time

import openpyxl
import polars as pl
import pytest
from helpers import TOA5_HEADER, column, moments, toa5_rows

import upriver


@pytest.fixture
def ingest(workspace, write):
    return lambda content, name="t.dat": workspace.ingest(
        write(content, name), "d", timezone="UTC"
    ).files[0]


def test_toa5_missing_overflow_and_booleans(ingest, workspace):
    cells = ['"NAN"', "NA", "+INF", "-INF", "-2147483648", "-1", "7999"]
    report = ingest(
        TOA5_HEADER + "".join(f'"2024-01-01 00:0{n}:00",{n},{c},1\r\n' for n, c in enumerate(cells))
    )
    assert report.skipped == []
    assert column(workspace, "d", "temp") == [None] * 5 + [-1, 7999]


def test_toa5_repeated_header_may_change_the_columns(ingest, workspace):
    changed = TOA5_HEADER.replace('"temp"', '"volts","temp"').replace('"degC"', '"V","degC"')
    report = ingest(
        TOA5_HEADER + toa5_rows(0, 1) + changed + '"2024-01-01 24:00:00",0,12.5,9,2\r\n'
    )
    assert report.skipped == []
    assert column(workspace, "d", "temp") == [10, 9]
    assert moments(workspace.query("d", "volts")) == ["2024-01-02 00:00:00"]
    assert workspace.series().filter(channel="volts")["unit"].item() == "V"


def test_toa5_new_columns_under_an_old_header_are_not_misnamed(ingest, workspace):
    report = ingest(TOA5_HEADER + toa5_rows(0, 20) + '"2024-01-02 00:00:00",0,12.5,9,2\r\n')
    assert [(s.count, s.positions) for s in report.skipped] == [(1, [25])]
    assert max(column(workspace, "d", "temp")) < 11


@pytest.mark.parametrize("headerless_first", [False, True])
def test_toa5_without_a_header_borrows_the_devices(headerless_first, ingest, workspace):
    if headerless_first:
        with pytest.raises(upriver.InputError, match="no header"):
            ingest(toa5_rows(3, 6), "next.dat")
    ingest(TOA5_HEADER + toa5_rows(0, 3))
    if not headerless_first:
        ingest(toa5_rows(3, 6), "next.dat")
    assert column(workspace, "d", "RECORD") == [0, 1, 2, 3, 4, 5]
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize("cut", range(3, 32, 2))
def test_toa5_cut_line_waits_for_the_rest(cut, ingest, workspace):
    whole = TOA5_HEADER + toa5_rows(0, 41)
    assert "unfinished" in ingest(whole[:-cut]).skipped[0].cause
    assert len(column(workspace, "d", "level")) == 40
    report = ingest(whole)
    assert (report.new_bytes, report.skipped) == (cut, [])
    assert workspace.query("d", "level").select("value", "flag").rows()[40:] == [(1.4, 2)]


def test_toa5_finished_export_may_lack_the_newline(ingest, workspace):
    assert ingest((TOA5_HEADER + toa5_rows(0, 41)).rstrip()).skipped == []
    assert len(column(workspace, "d", "level")) == 41


def test_toa5_header_alone_is_not_an_error(ingest, workspace):
    assert ingest(TOA5_HEADER).readings == 0
    assert ingest(TOA5_HEADER + toa5_rows(0, 1)).readings == 3


def test_gzip_is_the_same_stream_as_the_plain_file(ingest, workspace):
    text = TOA5_HEADER + toa5_rows(0, 3)
    assert ingest(gzip.compress(text.encode()), "t.dat.gz").readings == 9
    assert ingest(text).new_bytes == 0
    with pytest.raises(upriver.InputError, match="gzip file is damaged"):
        ingest(gzip.compress(text.encode() * 9)[:-20], "cut.gz")
    assert workspace.raw(workspace.status().undecoded[0].record).startswith(b"\x1f\x8b")
    with pytest.raises(upriver.InputError, match="200 times its size"):
        ingest(gzip.compress(bytes(10**8), 9), "zeros.gz")


def test_rriv_card(ingest, workspace):
    about = "site,log,dep,1754660000,AB12"
    report = ingest(
        "type,site,logger,deployment,deployed_at,uid,time.s,battery.V,t_raw,t_cal\n"
        f"raw,{about},1754669074.5,3.3,1.5,19.29\n"
        f"raw,{about},1754669074.50,3.3,Error,0\n"
        f"raw,{about},1754669074.500,3.3,1.7,19.31\n"
        f"summary,{about},1754669074.500,3.3,1.6,19.3\n"
    )
    found = workspace.query("d", "t_cal")
    assert (report.format, report.skipped) == ("rriv", [])
    assert found["time"].dt.millisecond().to_list() == [5, 50, 500]
    assert found["value"].to_list() == [19.29, None, 19.31]
    assert column(workspace, "d", "t_cal (summary)") == [19.3]
    assert set(workspace.series()["serial"]) == {"AB12"}


def test_json_lines_with_nested_and_changing_fields(ingest, workspace):
    report = ingest(
        '{"time": "2024-01-01T00:00:00Z", "wind": {"speed": 3.5}, "ok": true}\n'
        "not json\n"
        '{"time": "2024-01-01T00:01:00Z", "wind": {"speed": null}, "later": 7}\n'
    )
    assert [(s.cause, s.positions) for s in report.skipped] == [("not a JSON object", [2])]
    assert column(workspace, "d", "wind.speed") == [3.5, None]
    assert (column(workspace, "d", "ok", "text"), column(workspace, "d", "later")) == (
        ["true"],
        [7],
    )


def test_parquet(ingest, workspace):
    frame = pl.DataFrame(
        {
            "when": pl.Series(
                [datetime(2024, 1, 1, 1), datetime(2024, 1, 1, 2)]
            ).dt.replace_time_zone("Europe/Oslo"),
            "single": pl.Series([0.1, None], dtype=pl.Float32),
            "double": [1 / 3, float("inf")],
            "site": ["a", "a"],
        }
    )
    frame.write_parquet(buffer := io.BytesIO())
    assert ingest(buffer.getvalue()).format == "parquet"
    assert moments(workspace.query("d", "single")) == ["2024-01-01 00:00:00", "2024-01-01 01:00:00"]
    assert workspace.query("d", "single", "double")["value"].to_list() == [0.1, 1 / 3, None, None]
    assert '"site": "a"' in workspace.trace("d", "single", "2024-01-01T01:00Z")[0].deliveries[0].raw


def test_workbook_with_notes_and_two_sheets_of_data(ingest, workspace):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheets = {
        "January": [
            ["Lake"],
            [],
            ["Date", "Time", "temp"],
            [date(2024, 1, 2), time(10, 30), 1.234],
        ],
        "February": [
            ["time", "temp"],
            [datetime(2024, 2, 1), 2.5],
            [datetime(2024, 2, 1, 1), "#N/A"],
        ],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    assert ingest(buffer.getvalue()).format == "xlsx"
    found = workspace.query("d", "temp")
    assert found["value"].to_list() == [1.234, 2.5, None]
    assert moments(found)[:2] == ["2024-01-02 10:30:00", "2024-02-01 00:00:00"]
    assert (
        workspace.trace("d", "temp", "2024-02-01")[0].deliveries[0].raw
        == "2024-02-01 00:00:00, 2.5"
    )


XLE = """<?xml version="1.0" ?>{}<Body_xle><Ch1_data_header><Identification>TEMPERATURE</Identification>
<Unit>°C</Unit></Ch1_data_header><Data><Log><Date>2017/05/04</Date><Time>12:45:00</Time><ms>250</ms>
<ch1>5.10</ch1></Log></Data></Body_xle>"""


def test_solinst_in_undeclared_latin_1(ingest, workspace):
    assert ingest(XLE.format("").encode("latin_1")).first == "2017-05-04T12:45:00.250Z"
    assert workspace.series()["unit"].item() == "°C"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (XLE.format('<!DOCTYPE a [<!ENTITY e "x">]>'), "entities"),
        (XLE.format("")[:-30], "cut short"),
        (b"PK\x03\x04 and no more", "not a whole Excel workbook"),
        (b"PAR1 and no more", "not a whole Parquet file"),
        (b'"TOB1","a"\r\n', "header is cut short"),
        (b'"TOB1"\r\n"SECONDS","NANOSECONDS"\r\n\r\n\r\n"IEEE4","ULONG"\r\n', "no SECONDS"),
    ],
    ids=range(6),
)
def test_damaged_files_name_their_fault(content, message, ingest):
    with pytest.raises(upriver.InputError, match=message):
        ingest(content)
