"""A binary file that a logger appends to, with a header each time."""

import struct

import pytest
from helpers import column


def header(*names):
    lines = [
        ["TOB1", "Station", "CR6", "1"],
        ["SECONDS", "NANOSECONDS", *names],
        ["", "", *names],
        ["", "", *names],
        ["ULONG", "ULONG", *["LONG"] * len(names)],
    ]
    return "".join(",".join(f'"{cell}"' for cell in line) + "\r\n" for line in lines).encode()


def record(second, *values):
    return struct.pack(f"<2I{len(values)}i", second, 0, *values)


QUOTE = 0x22000000  # Its last byte is the first of a header.
FILE = (
    header("a") + record(1, 10) + record(2, 20)
    + header("a") + record(3, 30) + record(4, 40)[:-1]
    + header("b", "a") + record(4, 7, 40) + record(5, 8, QUOTE)
)  # fmt: skip


@pytest.mark.parametrize("cuts", [(), (1, 5, 40), (-3, 3), (-13,)])
def test_each_header_rules_the_records_after_it_however_the_file_grew(cuts, workspace, write):
    last_header = FILE.rindex(b'"TOB1"')
    for size in (*(last_header + cut for cut in cuts), len(FILE)):
        [report] = workspace.ingest(write(FILE[:size]), "d", timezone="UTC").files
    assert column(workspace, "d", "a") == [10, 20, 30, 40, QUOTE]
    assert column(workspace, "d", "b") == [7, 8]
    assert [(skipped.cause[:21], skipped.positions) for skipped in report.skipped] == [
        ("a record that was cut", [4])
    ]
    for second, raw in ((3, record(3, 30)), (5, record(5, 8, QUOTE))):
        assert raw.hex(" ") in str(workspace.trace("d", "a", f"1990-01-01T00:00:0{second}Z"))
