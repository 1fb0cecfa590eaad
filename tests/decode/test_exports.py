"""The same readings, laid out as other makers' programs export them. The samples are constructed."""

import json
from datetime import datetime, timedelta

import pytest
from helpers import column, moments

import upriver

TIMES = [datetime(2024, 6, 13, 23) + timedelta(minutes=30 * n) for n in range(6)]
FIRST, SECOND = ([start + n / 4 for n in range(6)] for start in (12.25, 7.5))


def rows(form):
    def since(time, *origin):
        return (time - datetime(*origin)).total_seconds()

    return "".join(
        form.format(
            n=n, t=t, a=f"{a:.2f}", b=f"{b:.2f}", elapsed=since(t, 2024, 6, 13, 23),
            y2k=since(t, 2000, 1, 1), julian=since(t, 2023, 12, 31) / 86400,
        ) + "\n"
        for n, (t, a, b) in enumerate(zip(TIMES, FIRST, SECOND, strict=True), 1)
    )  # fmt: skip


def cnv(times, cells):
    names = ["tv290C: Temperature [ITS-90, deg C]", "prdM: Pressure [db]", *times]
    listed = "".join(f"# name {n} = {name}\n" for n, name in enumerate(names))
    start = "# start_time = Jun 13 2024 23:00:00 [Instrument's time stamp, header]\n"
    return f"* Sea-Bird SBE37 Data File:\n{listed}{start}*END* \n" + rows("   {a}   {b}  " + cells)


SECTIONS = (
    "DATE : 23/06/2024\n[Logger settings]\n  Instrument number =   UTC+0\n"
    "[Channel 1]\n  Identification  =PRESSURE\n  Range  =17.500  m\n"
    "[Channel 2]\n  Identification  =TEMPERATURE\n  Range  =100.000  °C\n\n[Data]\n6\n"
)
SERIES = (
    "#B\tCreated:\t17-06-2024 18:23:28\n##\tAxis\t0\tTemperature(°C)\tclRed\n"
    "##\tSeries\t0\tTemp(°C)\tclRed\t0\n##\tSeries\t1\tPress(Bar)\tclBlue\t1\n"
    "##\tRecorder\t4\tDST\t12\n#D\tData:\t6\t13-06-2024 23:00:00\t14-06-2024 01:30:00\n"
)
COUNTED = rows("{n}\t{t:%d-%m-%Y %H:%M:%S}\t{a}\t{b}")
NOTES = "".join(f"6/13/2024 10:0{n}:00 PM,Used battery: {n}%\n" for n in range(8))
SONDE = '"Setup Date (MMDDYY) : 061324"\n\nDate,Time,,Temp,,pH,\nMMDDYY,HHMMSS,,°C,,Units,\n\n'
OBJECTS = [
    {"time": str(t), "a": a, "b": {"c": b}} for t, a, b in zip(TIMES, FIRST, SECOND, strict=True)
]

EXPORTS = {
    "Hydrolab": (SONDE + rows("{t:%m%d%y,%H%M%S},,{a},,{b},"), "Temp", "pH"),
    "Hydrolab through a spreadsheet": (SONDE + rows("{t.month}{t:%d%y},{t.hour}{t:%M%S},,{a},,{b},"), "Temp", "pH"),
    "Odyssey": (
        "Site Name ,Pond\n\nScan No ,Date and Time,   Light,   ,\n  ,  ,RAW ,CALIBRATED,\n\n"
        + rows("{n},{t:%d/%m/%Y} , {t:%H:%M:%S},{a},{b}"), "Light RAW", "Light CALIBRATED"),
    "Tinytag": (
        ",Time,1,2\nS/N,,612,612\nType,,TGP,TGP\nProperty,,Temperature,Humidity\n"
        + rows("{n},{t},{a} °C,{b} %RH"), "Temperature", "Humidity"),
    "Diver": (SECTIONS + rows("{t:%Y/%m/%d %H:%M:%S}.0    {a}    {b}"), "PRESSURE (m)", "TEMPERATURE (°C)"),
    "Star-Oddi": (SERIES + COUNTED, "Temp(°C)", "Press(Bar)"),
    "older Star-Oddi": ("#13\tChannel 1:\tT(°C)\t3\n#14\tChannel 2:\tD(m)\t2\n" + COUNTED, "T(°C)", "D(m)"),
    "Win-Situ": (
        f"Log Notes:\nDate and Time,Note\n{NOTES}\nLog Data:\n,SN#: 1,SN#: 1,\nDate and Time,Level,Temp,\n"
        + rows("{t:%m/%d/%Y %I:%M:%S %p},  {a},  {b},"), "Level", "Temp"),
    "RBR": (
        "Logger time   24/06/20 10:00:00\nLogging start 24/06/13 23:00:00\nChannels =  2, samples =  6, mode: Stopped\n\n"
        + " " * 24 + "Temp     Pres\n" + rows("{t:%Y/%m/%d %H:%M:%S}    {a}    {b}"), "Temp", "Pres"),
    "Vemco": ("* ID=Minilog\n* Date(dd-mm-yyyy) Time(hh:mm:ss) Celsius (°C) Depth\n" + rows("{t:%d-%m-%Y,%H:%M:%S},{a},{b}"), "Celsius (°C)", "Depth"),
    "YSI text": ("  Date     Time   Temp SpCond\n" + rows("{t:%m/%d/%Y %H:%M:%S}  {a}  {b}"), "Temp", "SpCond"),
    "units that are words": ("Date&Time,CH1,CH2\nTime,secs,ppm\n" + rows("{t},+ {a},+ {b}"), "CH1", "CH2"),
    "decimal day of the year": ("Year,DOY,a,b\n" + rows("2024,{julian:.4f},{a},{b}"), "a", "b"),
    "counted in the name": ("seconds since 2000-01-01,a,b\n" + rows("{y2k:.0f},{a},{b}"), "a", "b"),
    "counted in the unit": ("time,a,b\nseconds since 2024-06-14T01:00+02:00,m,m\n" + rows("{elapsed},{a},{b}"), "a", "b"),
    "a name that only looks like a count": ("time,days since 2020-spring,b\n" + rows("{t},{a},{b}"), "days since 2020-spring", "b"),
    "fields in one line": ("#Software: logger\n#Fields: date time a b\n" + rows("{t} {a} {b}"), "a", "b"),
    "fields in a setting": ("[HEADER]\nfields = timestamp a b\n[DATA]\n" + rows("{t:%Y-%m-%dT%H:%M}  {a}  {b}"), "a", "b"),
    "repeated above distinct names": ("Time,Node,Node\n,Upper,Lower\n" + rows("{t},{a},{b}"), "Node Upper", "Node Lower"),
    "calendar in French": ("Année;Mois;Jour;Heure;Minute;a;b\n" + rows("{t:%Y;%m;%d;%H;%M};{a};{b}"), "a", "b"),
    "JSON, indented": (json.dumps(OBJECTS, indent=2), "a", "b.c"),
    "JSON in one line": (json.dumps(OBJECTS), "a", "b.c"),
    "JSON with a heading": (json.dumps({"about": {"created_at": "2020-01-01"}, "feeds": OBJECTS}), "a", "b.c"),
    "JSON objects, indented": ("\n".join(json.dumps(each, indent=1) for each in OBJECTS), "a", "b.c"),
    "VuSitu": (
        "<html><style>td {}</style><table><tr><td colspan=3><b>Time Offset</b> = +00:00:00</td></tr>"
        "<tr><td>Date Time</td><td>T (&deg;C)</td><td><span>pH</span></td></tr>"
        + rows("<tr><td>{t}</td> <td>{a}<td>{b}</td></tr>") + "<tr><td>2024-06-15<td>1<td>1", "T (°C)", "pH"),
    "Sea-Bird, moored": (cnv(["timeK: Time", "timeQ: Time"], "{y2k:.0f} {y2k:.0f}"), "tv290C", "prdM"),
    "Sea-Bird, Julian": (cnv(["timeJV2: Time [julian days]"], "{julian:.6f}"), "tv290C", "prdM"),
    "Sea-Bird, a cast": (cnv(["timeS: Time, Elapsed [seconds]"], "{elapsed:.3f}"), "tv290C", "prdM"),
}  # fmt: skip
STAMPS = [
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S UTC %Y",
    "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
    "%H:%M:%S %d/%m/%Y",
    "%Y-%m-%d_%H-%M-%S",
    "%d%b%Y:%H:%M:%S",
    "%m/%d/%y %Hh%Mmin%Ss",
    "%Y-%m-%d %H:%M'%S",
    "%d giu. %Y - %H:%M",
]
EXPORTS |= {form: ("time,a,b\n" + rows(f"{{t:{form}}},{{a}},{{b}}"), "a", "b") for form in STAMPS}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_value_has_its_own_name_and_time(name, workspace, write):
    content, *channels = EXPORTS[name]
    [report] = workspace.ingest(write(content), "d", timezone="UTC").files
    assert (workspace.series()["channel"].to_list(), report.skipped) == (channels, [])
    for channel, values in zip(channels, (FIRST, SECOND), strict=True):
        found = workspace.query("d", channel)
        assert (moments(found), found["value"].to_list()) == ([*map(str, TIMES)], values)


def test_a_diver_states_its_zone(workspace, write):
    workspace.ingest(write(EXPORTS["Diver"][0].replace("UTC+0", "UTC-8")), "d")
    assert moments(workspace.query("d"))[0] == "2024-06-14 07:00:00"


@pytest.mark.parametrize("split", [None, -300, -20])
def test_joined_casts_each_have_their_own_start_and_columns(workspace, write, split):
    first = EXPORTS["Sea-Bird, a cast"][0]
    later = first.replace("Jun 13", "Jul 13")
    swapped = EXPORTS["Sea-Bird, Julian"][0].replace("2024", "2028").replace("tv290C", "t090C")
    content = first + later + swapped
    for part in (content[:split], content):
        [report] = workspace.ingest(write(part), "d", timezone="UTC").files
    starts = [(2024, 6), (2024, 7), (2028, 6)]
    expected = [str(time.replace(*start)) for start in starts for time in TIMES]
    assert (moments(workspace.query("d", "prdM")), report.skipped) == (expected, [])
    assert column(workspace, "d", "tv290C") == FIRST * 2
    assert column(workspace, "d", "t090C") == FIRST


def test_joined_minidot_files_each_name_their_logger(workspace, write):
    day = "{}\nOS REV: 1.05 Sensor Cal: 1624981093\nTime (sec),  {} (mg/l),  Q ()\n{},+3.5,+0.9\n"
    joined = "".join(day.format(f"7450-00000{n}", f"DO{n}", 1671033600 + n) for n in (1, 2))
    assert workspace.ingest(write(joined), "d").files[0].skipped == []
    serials = dict(workspace.series().select("channel", "serial").rows())
    assert [serials[f"DO{n} (mg/l)"] for n in (1, 2)] == ["7450-000001", "7450-000002"]


def test_sea_birds_bad_flag_is_missing(workspace, write):
    content = EXPORTS["Sea-Bird, moored"][0].replace("12.25", "-9.990e-29")
    workspace.ingest(write(content), "d", timezone="UTC")
    assert column(workspace, "d", "tv290C") == [None, *FIRST[1:]]
    assert workspace.series()["unit"].to_list() == ["deg C", "db"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SERIES.replace("Series", "Plot") + COUNTED, "`columns`"),
        (EXPORTS["Diver"][0].replace("Identification", "Kind"), "`columns`"),
        (EXPORTS["RBR"][0].replace("Temp     Pres", ""), "`columns`"),
        (cnv(["scan: Scan Count"], "{n}"), "has no time"),
        (EXPORTS["Sea-Bird, a cast"][0] + cnv(["scan: Scan Count"], "{n}"), "has no time"),
        ("Date,x\n201206,1\n201207,2\n", "`time_format`"),
        ("Date,Time,x\n010224,100000,1\n020224,100000,2\n", "date_order="),
        (
            "  Time   Temp   pH\n\nDate (MMDDYY) : 061324\n" + rows("{t:%H%M%S}   {a}   {b}"),
            "`time_column`",
        ),
        ("Time,a,Time,b\n" + rows("{t},{a},{t:%Y-%m-%d %H}:07,{b}"), "different times"),
        (json.dumps(OBJECTS, indent=2)[:-20], "cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "not a whole Excel workbook"),
    ],
    ids=range(11),
)
def test_what_would_be_misread_is_refused(content, message, workspace, write):
    with pytest.raises(upriver.InputError, match=message):
        workspace.ingest(write(content), "d", timezone="UTC")
