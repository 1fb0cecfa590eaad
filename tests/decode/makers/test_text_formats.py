"""Makers' tables: what each format knows that its cells do not say."""

import pytest
from helpers import column, moments

from fuzz import makers
from upriver import InputError
from upriver.decode import formats
from upriver.decode.makers.campbell import Toa5

UTC = {"timezone": "UTC"}


def times(workspace, channel):
    return moments(workspace.query("d", channel))


def test_weatherlink_puts_midnights_rain_in_the_day_before(read, workspace, series):
    assert not read(makers.WEATHERLINK, "weatherlink", units={"Rain": "mm"}, **UTC).skipped
    assert times(workspace, "Rain") == [
        "2024-03-14 23:30:00",
        "2024-03-15 00:00:00",
        "2024-03-15 00:30:00",
    ]
    assert column(workspace, "d", "Rain", every="1d") == pytest.approx([0.6, 1.0])
    assert column(workspace, "d", "Temp Out") == [11.0, 11.2, None]
    assert column(workspace, "d", "Bar") == [1011.0, None, 1011.4]
    assert [series(name)["kind"] for name in ("Hi Temp", "Low Temp", "Wind Speed")] == [
        "maximum",
        "minimum",
        "mean",
    ]


def test_weatherlink_joins_halves_of_names_that_are_not_flush(read, workspace):
    text = "                  Temp     Hi    Low  Solar Hi Solar     In    ISS\n"
    text += "  Date    Time     Out   Temp   Temp Energy    Rad.     Hum   Recept\n"
    text += "14/03/24  0:10    11.0   11.5   10.5   0.00      0       67    100.0\n"
    read(text, "weatherlink", **UTC)
    names = {
        "Temp Out",
        "Hi Temp",
        "Low Temp",
        "Solar Energy",
        "Hi Solar Rad.",
        "In Hum",
        "ISS Recept",
    }
    assert {*workspace.series()["channel"]} == names


def test_weatherlink_between_tabs(read, workspace):
    header = "\t\tTemp\tHi\tLow\t\nDate\tTime\tOut\tTemp\tTemp\tRain\n"
    read(
        header + "14/03/24\t0:10\t11.0\t11.5\t10.5\t0.2\n14/03/24\t0:20\t11.1\t11.6\t10.6\t0.0\n",
        "weatherlink",
        **UTC,
    )
    assert column(workspace, "d", "Low Temp") == [10.5, 10.6]


def test_the_weatherlink_website_states_units(read, workspace, series):
    text = '"Pond"\n"3/14/24 12:00 AM : 1 Day"\n"Date & Time","Barometer - hPa","High Temp - °C","Rain - mm"\n'
    text += '"3/14/24 12:15 AM","1011.0","--","0.2"\n"3/14/24 12:30 AM","1011.2","4.5","0.4"\n'
    read(text.encode("cp1252"), "weatherlink", **UTC)
    assert column(workspace, "d", "High Temp - °C") == [None, 4.5]
    assert (series("Rain - mm")["unit"], series("Rain - mm")["kind"]) == ("mm", "total")


def test_ndbc_before_it_stated_units(read, workspace, series):
    read(
        "YY MM DD hh WD   WSPD GST  BAR\n96 01 01 00  99 99.0  5.0  999.0\n96 01 01 01 999  4.0 99.0 9999.0\n",
        "ndbc",
    )
    assert times(workspace, "WD") == ["1996-01-01 00:00:00", "1996-01-01 01:00:00"]
    assert [column(workspace, "d", name) for name in ("WD", "WSPD", "BAR")] == [
        [99, None],
        [None, 4],
        [999, None],
    ]
    assert (series("BAR")["unit"], series("GST")["kind"]) == ("hPa", "maximum")


def test_ndbc_currents_with_as_many_bins_as_each_row_has(read, workspace):
    text = "#YY  MM DD hh mm DEP01 DIR01 SPD01 DEP02 DIR02 SPD02 DEP03 DIR03 SPD03\n"
    text += "#yr  mo dy hr mn     m  degT  cm/s     m  degT  cm/s     m  degT  cm/s\n"
    text += (
        "2024 03 14 01 00     2   190    99    10    MM    16\n2024 03 14 00 00     2   180    33\n"
    )
    assert not read(text, "ndbc").skipped
    assert [column(workspace, "d", name) for name in ("SPD01", "SPD02")] == [[33, 99], [None, 16]]


def test_ndbc_spectra_are_named_by_frequency(read, workspace):
    read(
        "#YY  MM DD hh mm  .0200  .0325\n2024 03 14 00 40   0.10 999.00\n2024 03 14 01 40  99.00   0.30\n",
        "ndbc",
    )
    assert [column(workspace, "d", name) for name in ("0.02 Hz", "0.0325 Hz")] == [
        [0.1, 99],
        [None, 0.3],
    ]


@pytest.mark.parametrize(("version", "heights"), [(b"1.1", [1.5, 1.57]), (b"1.0", [0.51, 0.58])])
def test_smet_gives_si_units(version, heights, read, workspace, series):
    assert not read(makers.SMET.replace(b"1.1", version, 1), "smet").skipped
    assert times(workspace, "TA") == ["2024-03-13 23:00:00", "2024-03-14 00:00:00"]
    assert column(workspace, "d", "TA") == [270.15, None]
    assert column(workspace, "d", "HS") == heights
    assert column(workspace, "d", "PSUM") == [0.5, 0]
    assert (series("TA")["unit"], series("PSUM")["kind"]) == ("K", "total")


def test_renamed_columns_keep_what_the_header_says_of_them(read, workspace):
    read(makers.SMET, "smet", columns=["when", "air", "snow", "rain"])
    assert column(workspace, "d", "air") == [270.15, None]


def test_another_stations_smet_is_held_back(read):
    read(makers.SMET, "smet")
    with pytest.raises(InputError, match="from the station PEAK1"):
        read(makers.SMET.replace(b"PASS2", b"PEAK1"), "smet")


def test_nead(read, workspace, series):
    read(makers.NEAD, "nead")
    assert times(workspace, "TA1") == ["2024-03-14 03:00:00", "2024-03-14 04:00:00"]
    assert [column(workspace, "d", name) for name in ("TA1", "RH1")] == [
        [242.65, None],
        [0.8, 0.81],
    ]
    assert [series(name)["unit"] for name in ("TA1", "RH1", "VW1")] == ["K", None, "m/s"]


def test_icartt_keeps_detection_limits_apart_from_missing_values(read, workspace, series):
    assert not read(makers.ICARTT, "icartt").skipped
    assert times(workspace, "NO")[:2] == ["2024-03-14 23:59:00", "2024-03-15 00:00:00"]
    assert column(workspace, "d", "NO") == [1.5, 0.05, None, None]
    assert column(workspace, "d", "NO", "qualifiers") == [None, "<", None, ">LOD"]
    assert column(workspace, "d", "CO") == [0.12, None, None, 0.13]
    assert column(workspace, "d", "CO", "qualifiers") == [None, "<LOD", None, None]
    assert series("CO")["unit"] == "ppmv"


def test_icartt_between_spaces_with_a_stale_count_of_lines(read, workspace):
    read(makers.ICARTT.replace(b", ", b" ").replace(b"22 1001 V02_2016", b"24 1001"), "icartt")
    assert column(workspace, "d", "CO") == [0.12, None, None, 0.13]


def test_tomst_is_in_utc_whatever_zone_its_rows_name(read, workspace):
    read(makers.TOMST, "tomst")
    assert times(workspace, "T1") == ["2024-03-14 00:00:00", "2024-03-14 00:15:00"]
    assert [column(workspace, "d", name) for name in ("T1", "moisture")] == [
        [10, None],
        [1551, 1552],
    ]
    assert {*workspace.series()["channel"]} == {"T1", "T2", "T3", "moisture", "shake", "error"}


def test_a_tomst_thermologger_with_european_dates_and_commas(read, workspace):
    read(
        "0;01.10.2024 09:15:00;8;9,875;-200;-200;65336;204;0\r\n1;01.10.2024 09:30:00;8;6,125;-200;-200;65336;204;0\r\n",
        "tomst",
    )
    assert times(workspace, "T1")[0] == "2024-10-01 09:15:00"
    assert [column(workspace, "d", name) for name in ("T1", "T2", "signal")] == [
        [9.875, 6.125],
        [None] * 2,
        [None] * 2,
    ]


def test_a_minilog_states_its_zone_and_serial_number(read, workspace, series):
    read(makers.MINILOG, "minilog")
    assert times(workspace, "Temperature (°C)") == ["2024-03-14 13:00:00", "2024-03-14 13:15:00"]
    assert "354194" in str(series("Temperature (°C)"))


@pytest.mark.parametrize(
    ("form", "row"),
    [
        ("Date(yyyy,mm,dd),Time(hh,mm,ss)", "2024,03,04,12,10,05"),
        ("Date(yyyy-mm-dd) Time(hh:mm:ss)", "2024-03-04 12:10:05"),
        ("Date(dd-mm-yyyy) Time(hh:mm:ss)", "04-03-2024,12:10:05"),
    ],
)
def test_an_older_minilog(form, row, read, workspace):
    read(
        f"* ID=Minilog-TD\n* Serial Number=6100\n* {form},Celsius (°C),Meters (m)\n{row},12.1,3.5\n",
        "minilog",
        **UTC,
    )
    assert times(workspace, "Meters (m)") == ["2024-03-04 12:10:05"]
    assert column(workspace, "d", "Meters (m)") == [3.5]


def test_a_hydrolab_capture_is_not_dated_by_its_setup(read, workspace):
    setup = (
        b"Log File Name : POND\nSetup Date (MMDDYY) : 031024\nStopping Date (MMDDYY) : 040124\n\n"
    )
    read(
        setup
        + b"  Time    Temp\nHHMMSS   deg C\n\nDate (MMDDYY) : 031424\n220000   12.00\n"
        + b"\nDate (MMDDYY) : 031624\n010000   12.50\n",
        "hydrolab",
        **UTC,
    )
    assert times(workspace, "Temp") == ["2024-03-14 22:00:00", "2024-03-16 01:00:00"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (makers.SMET.replace(b"ASCII", b"BINARY"), "binary"),
        (makers.SMET.replace(b"1 1 0.01 1", b"1 0.01"), "not a list of 4 numbers"),
        (makers.SMET.replace(b"tz  ", b"tx  "), "no zone"),
        (makers.ICARTT.replace(b"1001", b"2110"), "only ICARTT's time series"),
        (makers.ICARTT[:300], "cut short"),
        (makers.ICARTT.replace(b"Time_Start, seconds, Time_Start, seconds from 0 hours UTC", b"Height, km"), "not seconds"),
        (b"#YY  MM DD hh mm r1_1 (freq_1) ... >\n2024 03 14 12 50 999.0 (0.033)\n", "realtime spectra"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)  # fmt: skip
def test_what_cannot_be_read_says_why(content, cause, workspace, write):
    with pytest.raises(InputError, match=cause):
        workspace.ingest(write(content), "d")


def test_a_file_that_the_first_release_read_keeps_its_reader():
    assert formats.detect(makers.SMET, is_older=True) == "csv"


@pytest.mark.parametrize("encoding", ["utf_8_sig", "utf_16"])
@pytest.mark.parametrize("format", ["smet", "nead", "icartt", "tomst"])
def test_a_byte_order_mark_does_not_hide_the_format(format, encoding):
    text = getattr(makers, format.upper()).decode().replace("\n", "\r\n")
    assert formats.detect(text.encode(encoding)) == format


@pytest.mark.parametrize("encoding", ["utf_8", "cp1252", "utf_16"])
def test_weatherlink_with_non_breaking_spaces(encoding, read, workspace):
    text = makers.WEATHERLINK.decode().replace("  ", " \xa0")
    read(text.encode(encoding), "weatherlink", **UTC)
    assert column(workspace, "d", "Temp Out") == [11.0, 11.2, None]


def test_a_stations_name_is_the_same_wherever_the_files_opening_is_cut():
    head = '"TOA5","Zürich","CR6","1"\r\n"TS","°C"'.encode()
    assert {Toa5.station(head[:end]).name for end in range(28, len(head))} == {"Zürich"}
