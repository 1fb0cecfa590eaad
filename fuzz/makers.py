"""Small files in makers' formats, and the means to build the binary ones."""

import io
import sqlite3
import struct
import zipfile
from collections.abc import Sequence
from contextlib import closing

WEATHERLINK = b"""\
                  Temp     Hi    Low   Out  Wind  Wind                 Rain
  Date    Time     Out   Temp   Temp   Hum Speed   Dir     Bar   Rain  Rate
---------------------------------------------------------------------------
 3/14/24 11:30p   11.0   11.5   10.5    80   3.0   NNW  1011.0   0.20   0.0
 3/15/24 12:00a   11.2   11.6   10.9    81   4.0   ---  ------   0.40   1.2
 3/15/24 12:30a    ---   11.8   11.1    82   5.0     W  1011.4   1.00   2.4
"""
SMET = b"""SMET 1.1 ASCII
[HEADER]
station_id = PASS2
nodata     = -777 ; not measured
tz         = 1
fields     = timestamp TA HS PSUM
# units_offset = 0 0 0 9
units_offset     = 0 273.15 1 0
units_multiplier = 1 1 0.01 1	#to metres
[DATA]
2024-03-14T00:00  -3.0   50  0.5
# the sensor was cleaned
2024-03-14T01:00  -777   57  0.0
"""
NEAD = b"""# NEAD 1.0 UTF-8
# [METADATA]
# station_id = summit
# nodata = -999
# timezone = -03
# timestamp_meaning = end
# field_delimiter = ;
# [FIELDS]
# fields = timestamp;TA1;RH1;VW1
# units = time;Degrees C;%;m/s
# add_value = 0;273.15;0;0
# scale_factor = 1;1;0.01;1
# [DATA]
2024-03-14 00:00:00;-30.5;80;4
2024-03-14 01:00:00;-999;81;
"""
ICARTT = b"""22, 1001, V02_2016
Investigator
Institute
Analysers, with a stray " in their name
CAMPAIGN
1, 1
2024, 03, 14, 2024, 03, 20
0
Time_Start, seconds, Time_Start, seconds from 0 hours UTC
3
1, 1, 0.001
-9999, -9999, -99999
Time_Stop, seconds
NO, ppbv
CO, ppmv
0
5
ULOD_FLAG: -7777
ULOD_VALUE: N/A
LLOD_FLAG: -8888
LLOD_VALUE: N/A, 0.05, 20
Time_Start, Time_Stop, NO, CO
86340, 86400, 1.5, 120
86400, 86460, -8888, -8888
86460, 86520, -9999, -99999
86520, 86580, -7777.0, 130
"""
TOMST = (
    b"0;2024.03.14 00:00;4;10;9.5;9.25;1551;202;0;\n1;2024.03.14 00:15;4;-100;9.5;9;1552;202;0;\n"
)
MINILOG = """Source Device: Minilog-II-T-354194
Minilog Initialized: 2024-03-13 09:36:11 (UTC-3)
Study Start Time: 2024-03-14 10:00:00
Date(yyyy-mm-dd),Time(hh:mm:ss),Temperature (°C)
2024-03-14,10:00:00,4.51
2024-03-14,10:15:00,4.62
""".encode("cp1252")
IKONVERT = b"!PDGY,127250,2,3,255,481.990,ABAn/3//f/0=\n!PDGY,127250,2,3,255,482.36,AXQn/3//f/0=\n"
ACTISENSE = b"A235959.500 03FF2 1F112 001027FF7FFF7FFD\nA000000.500 03FF2 1F112 017427FF7FFF7FFD\n"

STAMP, MINOR, EMPTY = 0x1234, 0x8000, 0x4000
TOB3_HEADER = (
    b'"TOB3","Pond","CR6","12","OS","P","1","2024-01-01 00:00:00"\r\n'
    b'"Fast","500 MSEC","48","100","4660","Sec100Usec","0","0","0"\r\n'
    b'"level"\r\n"m"\r\n"Avg"\r\n"IEEE4B"          \r\n'
)


def tob3_frame(second: int, number: int, values: Sequence[float], stamp: int = STAMP) -> bytes:
    """A whole frame if it has eight values, and otherwise a minor one."""
    flags = 0 if len(values) == 8 else MINOR | 16 + 4 * len(values)
    records = struct.pack(f">{len(values)}f", *values)
    return struct.pack("<3I", second, 2500, number) + records + struct.pack("<2H", flags, stamp)


def tob3_filler(size: int) -> bytes:
    return bytes(size - 4) + struct.pack("<2H", MINOR | EMPTY | size, STAMP)


TOB3 = TOB3_HEADER + tob3_frame(0, 0, range(8)) + tob3_frame(4, 8, [8, 9]) + tob3_filler(24)


def rsk(offset: str = "-5.0", more: str = "") -> bytes:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"""
            PRAGMA page_size = 512;
            CREATE TABLE dbInfo (version, type);
            CREATE TABLE instruments AS SELECT 78061 AS serialID;
            CREATE TABLE parameterKeys AS SELECT 'OFFSET_FROM_UTC' AS key, '{offset}' AS value;
            CREATE TABLE channels (channelID, longName, units);
            INSERT INTO channels VALUES (7, 'Temperature', '°C'), (8, 'Pressure', 'dbar');
            CREATE TABLE instrumentChannels (channelID, channelOrder, channelStatus);
            INSERT INTO instrumentChannels VALUES (8, 1, 0), (7, 2, 9);
            CREATE TABLE data (tstamp, channel01, channel02);
            INSERT INTO data VALUES (1710374400000, 10.5, 4), (1710374400250, NULL, 4.5);
            {more}
        """)
        return database.serialize()


def xls(rows: Sequence[Sequence[str | float]]) -> bytes:
    """Excel 5's records. Numbers in the first column are styled as dates."""

    def record(kind: int, body: bytes = b"") -> bytes:
        return struct.pack("<2H", kind, len(body)) + body

    def cell(row: int, column: int, value: str | float) -> bytes:
        if isinstance(value, str):
            return record(0x204, struct.pack("<4H", row, column, 0, len(value)) + value.encode())
        return record(0x203, struct.pack("<3Hd", row, column, column == 0, value))

    styles = b"".join(record(0xE0, struct.pack("<2H12x", 0, form)) for form in (0, 22))
    book = record(0x809, struct.pack("<4H", 0x500, 5, 1, 1995)) + styles
    book += record(0x85, struct.pack("<I2xB", len(book) + 16, 1) + b"a") + record(0x0A)
    cells = (cell(y, x, value) for y, row in enumerate(rows) for x, value in enumerate(row))
    sheet = record(0x809, struct.pack("<4H", 0x500, 0x10, 1, 1995)) + b"".join(cells)
    return book + sheet + record(0x0A)


XLS = xls([["time", "level"], [45365.5, 1.25], [45365.5 + 1 / 96, 2]])


XML_ROWS = b"""<Row><Cell><Data ss:Type="String">time</Data></Cell>
<Cell><Data ss:Type="String">a</Data></Cell><Cell><Data ss:Type="String">b</Data></Cell></Row>
<Row><Cell><Data ss:Type="DateTime">2024-03-04T09:30:00.000</Data></Cell>
<Cell ss:Index="3"><Data ss:Type="Number">1.25</Data></Cell></Row>
<Row ss:Index="4"><Cell ss:MergeAcross="1">
<Data ss:Type="DateTime">2024-03-04T10:00:00.000</Data></Cell>
<Cell><Data ss:Type="Number">2</Data></Cell></Row>"""


def as_xml_workbook(rows: bytes) -> bytes:
    space = b'"urn:schemas-microsoft-com:office:spreadsheet"'
    book = b'<?xml version="1.0"?><Workbook xmlns=%s xmlns:ss=%s>' % (space, space)
    return book + b'<Worksheet ss:Name="a"><Table>' + rows + b"</Table></Worksheet></Workbook>"


def as_ods(rows: bytes) -> bytes:
    """Unless it is one already."""
    if rows.startswith(b"PK"):
        return rows
    names = {"o": "office", "t": "table", "x": "text"}
    spaces = " ".join(
        f'xmlns:{short}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for short, name in names.items()
    )
    content = b"<o:document %s><t:table>%s</t:table></o:document>" % (spaces.encode(), rows)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        media_type = "application/vnd.oasis.opendocument.spreadsheet"
        archive.writestr(zipfile.ZipInfo("mimetype"), media_type)
        archive.writestr(zipfile.ZipInfo("content.xml"), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


ODS_ROWS = b"""
<t:table-row><t:table-cell><x:p>date</x:p></t:table-cell><t:table-cell><x:p>time</x:p></t:table-cell>
<t:table-cell><x:p>air<x:s/>temp</x:p></t:table-cell><t:table-cell><x:p>b</x:p></t:table-cell>
</t:table-row><t:table-row><t:table-cell o:date-value="2024-03-04"><x:p>3/4/24</x:p></t:table-cell>
<t:table-cell o:time-value="PT09H30M00S"/>
<t:table-cell o:value="1.256" t:number-columns-repeated="2"><x:p>1,3</x:p></t:table-cell>
<t:table-cell t:number-columns-repeated="16380"/></t:table-row><t:table-row>
<t:table-cell o:date-value="2024-03-04"/><t:table-cell o:time-value="PT10H00M00S"/>
<t:table-cell o:value="0"><x:p>#DIV/0!</x:p></t:table-cell><t:table-cell o:value="2"/></t:table-row>
<t:table-row t:number-rows-repeated="1048573"><t:table-cell/></t:table-row>
"""


def _classic_netcdf() -> bytes:
    def text(words: bytes) -> bytes:
        return struct.pack(">I", len(words)) + words + bytes(-len(words) % 4)

    def variable(name: bytes, units: bytes, start: int) -> bytes:
        attributes = struct.pack(">2I", 12, 1) + text(b"units") + struct.pack(">I", 2) + text(units)
        return text(name) + struct.pack(">2I", 1, 0) + attributes + struct.pack(">3I", 6, 16, start)

    head = (
        b"CDF\1" + struct.pack(">3I", 0, 10, 1) + text(b"time") + struct.pack(">5I", 2, 0, 0, 11, 2)
    )
    head += variable(b"time", b"hours since 2024-03-14", 512) + variable(b"level", b"m", 528)
    return head.ljust(512, b"\0") + struct.pack(">4d", 0, 1, 1.5, 2.5)


NETCDF = _classic_netcdf()
