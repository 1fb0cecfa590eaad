"""Campbell's card files, RBR's databases, and the older and the open workbooks."""

import struct

import numpy as np
import pytest
from helpers import column, moments

from fuzz import makers, seeds
from fuzz.makers import STAMP, TOB3_HEADER, tob3_filler, tob3_frame
from upriver import InputError
from upriver.decode import xls

UTC = {"timezone": "UTC"}


def seconds(workspace, channel):
    return [time.second + time.microsecond / 1e6 for time in workspace.query("d", channel)["time"]]


def tob1(kind, form, values):
    header = seeds.TOB1[:-12].replace(b"IEEE4", kind)
    return header + b"".join(
        struct.pack("<2I", n, 0) + struct.pack(form, v) for n, v in enumerate(values)
    )


@pytest.mark.parametrize(
    ("kind", "form"), [(b"IEEE8", "<d"), (b"IEEE8", ">d"), (b"IEEE8B", ">d"), (b"IEEE8L", "<d")]
)
def test_doubles_in_either_byte_order(kind, form, read, workspace):
    either = struct.unpack("<d", bytes.fromhex("4028000000002940"))[0]  # about 12, both ways
    values = [either, 0, 12.34, -0.5]
    read(tob1(kind, form, values), "tob1", **UTC)
    assert column(workspace, "d", "t") == values


def test_the_byte_order_is_settled_by_records_that_come_later(read, workspace):
    read(tob1(b"IEEE8", ">d", [0, 0]), "tob1", **UTC)
    read(tob1(b"IEEE8", ">d", [0, 0, 12.34]), "tob1", **UTC)
    assert column(workspace, "d", "t") == [0, 0, 12.34]


def test_doubles_that_a_later_program_brings(read, workspace):
    read(seeds.TOB1 + tob1(b"IEEE8", ">d", [12.34]), "tob1", **UTC)
    assert column(workspace, "d", "t") == [12.34, 1.5]


def test_a_real_loggers_doubles(data, workspace):
    workspace.ingest(data / "loggers/campbell/tob1_bench.dat", "d", **UTC)
    singles = np.array(column(workspace, "d", "temp(2)")[:4])
    assert column(workspace, "d", "temp(3)")[:4] == pytest.approx(-1.1 * singles, rel=1e-6)


def test_singles_have_the_seven_digits_that_printing_gives(read, workspace):
    chance = np.random.default_rng(1)
    values = (chance.normal(size=3000) * 10.0 ** chance.integers(-12, 12, 3000)).astype(np.float32)
    read(tob1(b"IEEE4", "<f", values), "tob1", **UTC)
    assert column(workspace, "d", "t") == [float(f"{value:.7g}") for value in values.tolist()]


def test_tob3_dates_each_minor_frame_by_itself(read, workspace, series):
    divided = tob3_frame(4, 8, [8]) + tob3_frame(30, 9, [9, 10]) + tob3_filler(4)
    assert not read(TOB3_HEADER + tob3_frame(0, 0, range(8)) + divided, "tob3", **UTC).skipped
    assert column(workspace, "d", "level") == column(workspace, "d", "RECORD") == [*range(11)]
    assert seconds(workspace, "level")[-5:] == [3.25, 3.75, 4.25, 30.25, 30.75]
    assert moments(workspace.query("d", "level"))[0] == "1990-01-01 00:00:00"
    assert (series("level")["unit"], series("level")["kind"]) == ("m", "mean")


def test_tob3_reads_both_turns_of_a_ring_and_nothing_of_earlier_files(read, workspace):
    newer = tob3_frame(4, 8, range(8, 16), stamp=STAMP ^ 0xFFFF)
    stale = tob3_frame(20, 0, [99] * 8, stamp=STAMP - 1)
    by_chance = b"\x7f" * 46 + struct.pack("<H", STAMP)
    frames = newer + tob3_frame(0, 0, range(8)) + stale + by_chance + bytes(48)
    assert not read(TOB3_HEADER + frames, "tob3", **UTC).skipped
    assert column(workspace, "d", "level") == [*range(16)]


def test_tob3_reports_a_damaged_frame_and_one_that_is_cut(read, workspace):
    whole = (
        TOB3_HEADER
        + tob3_frame(0, 0, range(8))
        + bytes(48)
        + tob3_frame(8, 16, range(8))
        + tob3_frame(12, 24, range(8))
    )
    report = read(whole[:-5], "tob3", **UTC)
    assert sorted(each.positions for each in report.skipped) == [[2], [4]]
    read(whole, "tob3", **UTC)
    assert column(workspace, "d", "RECORD") == [*range(8), *range(16, 32)]


def test_rsk_finds_each_columns_channel_by_its_order(read, workspace, series):
    read(makers.rsk(), "rsk")
    assert moments(workspace.query("d", "Pressure"))[0] == "2024-03-14 05:00:00"
    assert seconds(workspace, "Pressure") == [0, 0.25]
    assert column(workspace, "d", "Pressure") == [10.5, None]
    assert column(workspace, "d", "Temperature (internal)") == [4, 4.5]
    assert series("Pressure")["unit"] == "dbar"


def test_rsk_reports_what_it_leaves_out(read):
    more = "CREATE TABLE burstData AS SELECT * FROM data; INSERT INTO data VALUES ('x', 1, 1);"
    assert len(read(makers.rsk(more=more), "rsk").skipped) == 2


def test_xls(read, workspace):
    read(makers.XLS, "xls", **UTC)
    assert moments(workspace.query("d", "level")) == ["2024-03-14 12:00:00", "2024-03-14 12:15:00"]
    assert column(workspace, "d", "level") == [1.25, 2]


def test_a_ring_of_sectors_is_not_followed():
    xls._refuse_endless_chain([1, 2, -2, -1, 0])
    with pytest.raises(InputError, match="ring"):
        xls._refuse_endless_chain([1, 2, 0, -1])


def test_ods_gives_values_and_not_what_their_style_shows(read, workspace):
    read(makers.as_ods(makers.ODS_ROWS), "ods", **UTC)
    assert moments(workspace.query("d", "b")) == ["2024-03-04 09:30:00", "2024-03-04 10:00:00"]
    assert [column(workspace, "d", name) for name in ("air temp", "b")] == [
        [1.256, None],
        [1.256, 2],
    ]


def test_an_xml_workbook_keeps_cells_in_their_columns(read, workspace):
    read(makers.as_xml_workbook(makers.XML_ROWS), "spreadsheetml", **UTC)
    assert moments(workspace.query("d", "b")) == ["2024-03-04 09:30:00", "2024-03-04 10:00:00"]
    assert column(workspace, "d", "b") == [1.25, 2]


FILLED = b'<t:table-row t:number-rows-repeated="%d"><t:table-cell o:value="1" t:number-columns-repeated="%d"/></t:table-row>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (makers.rsk(offset="NaN"), "no zone"),
        (makers.rsk(more="INSERT INTO data SELECT 1, 1, 1 FROM " + ", ".join(["data"] * 9))[:-600], "damaged or cut short"),
        (makers.rsk(more="DROP TABLE data; CREATE VIEW data AS SELECT 1;"), "open it once in Ruskin"),
        (makers.XLS[:60], "not a whole Excel workbook"),
        (makers.as_ods(makers.ODS_ROWS)[:-30], "damaged"),
        (makers.as_ods(FILLED % (10**9, 1)), "limit of 1,048,576 rows"),
        (makers.as_ods(FILLED % (1, 10**9)), "limit of 10,000 columns"),
        (makers.as_ods(FILLED % (10**6, 9000)), "limit of 200 times"),
        (makers.as_xml_workbook(makers.XML_ROWS)[:-50], "not a whole Excel workbook"),
        (makers.as_xml_workbook(b'<Row ss:Index="2000000"/>'), "limit of 1,048,576 rows"),
        (makers.as_xml_workbook(b'<Row><Cell ss:Index="20000"/></Row>'), "limit of 10,000 columns"),
        (makers.TOB3.replace(b"500 MSEC", b"often"), "how its frames are laid out"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)  # fmt: skip
def test_what_cannot_be_read_says_why(content, cause, workspace, write):
    with pytest.raises(InputError, match=cause):
        workspace.ingest(write(content), "d")


@pytest.mark.parametrize("kind", ["xls", "ods", "xml"])
def test_a_workbook_with_passwords_is_not_stored(kind, workspace, write):
    rows = [["dateutc", "PASSKEY", "tempf"], ["2024-03-14 10:00:00", "ABCDEF0123456789", "50"]]
    cells = (
        "".join(f"<t:table-cell><x:p>{cell}</x:p></t:table-cell>" for cell in row) for row in rows
    )
    tags = "".join(f"<t:table-row>{row}</t:table-row>" for row in cells)
    content = makers.xls(rows) if kind == "xls" else makers.as_ods(tags.encode())
    if kind == "xml":
        cells = ("".join(f"<Cell><Data>{cell}</Data></Cell>" for cell in row) for row in rows)
        content = makers.as_xml_workbook("".join(f"<Row>{row}</Row>" for row in cells).encode())
    with pytest.raises(InputError, match="not stored, since it holds station passwords"):
        workspace.ingest(write(content), "d", timezone="UTC")


def test_tags_outside_an_ods_files_rows_are_counted(workspace, write, monkeypatch):
    monkeypatch.setattr("upriver.decode.ods.MOST_ROWS", 100)
    with pytest.raises(InputError, match="rows or tags"):
        workspace.ingest(write(makers.as_ods(b"<t:shape/>" * 101)), "d")
