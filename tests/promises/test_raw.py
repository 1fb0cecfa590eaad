"""Whatever arrives is kept, and however a file arrives it reads the same."""

import contextlib
import tempfile
from functools import cache
from pathlib import Path

import pytest
from helpers import TOA5_HEADER, toa5_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import upriver

PIECES = [TOA5_HEADER, toa5_rows(0, 3), "time,x\n", "2024-01-01 00:00,1\n", '"', ",", "\0\0", "\r"]
contents = st.lists(st.binary(max_size=20) | st.sampled_from(PIECES).map(str.encode), max_size=6)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, upriver.init(Path(folder, "w")) as workspace:
        yield workspace, Path(folder, "file")


def deliver(workspace, path, content, **options):
    path.write_bytes(content)
    try:
        return workspace.ingest(path, "d", timezone=options.pop("timezone", "UTC"), **options)
    except upriver.InputError as error:
        assert "failed on this file" not in str(error)
        return error.result


@given(st.lists(st.tuples(st.booleans(), contents.map(b"".join)), min_size=1, max_size=5))
def test_every_byte_comes_back_and_what_cannot_be_decoded_is_shown(deliveries):
    with scratch() as (workspace, path):
        content, stored = b"", {}
        for appended, data in deliveries:
            content = content + data if appended else data
            [report] = deliver(workspace, path, content).files
            if report.new_bytes:
                stored[report.record] = content[-report.new_bytes :]
                known = content[: -report.new_bytes]
                assert not known or known in stored
            stored[content] = None
            if report.error:
                assert report.error.partition(": ")[2] in str(workspace.status().undecoded)
        workspace.compact()
        for record, data in stored.items():
            assert data is None or workspace.raw(record) == data
        assert workspace.verify(rebuild=True).problems == []


GROWING = {
    "toa5": (
        TOA5_HEADER
        + toa5_rows(0, 4)
        + '"2024-01-01 00:0\0\0\0'
        + toa5_rows(6, 8)
        + TOA5_HEADER.replace('"temp"', '"new","temp"').replace('"degC"', '"V","degC"')
        + '"2024-01-01 00:09:00",0,12.5,10.009,"NAN"\r\n'
    ).encode(),
    "utf-16": 'Lake\r\nDate;Time;Temp °C;Note\r\n01/02/2024;10:00;1,5;"a\r\nb"\r\n'
    "02/02/2024;10:00;2,25;\r\n13/02/2024;10:00;-9999;é".encode("utf_16"),
    "repeated hour": b"time,x\n"
    + b"".join(
        b"2023-11-05 0%d:%s,%d\n" % (h, m, n)
        for n, (h, m) in enumerate((h, m) for h in (0, 1, 1, 2) for m in (b"00", b"30"))
    ),
    "json lines": b'{"t":"2024-01-01T00:00Z","x":1}\n{"t":"2024-01-01T00:01Z","x":2.5,"y":"on"}\n',
    "array": b"115,2022,7,2345,1.5\r\n115,2022,7,2400,-.25\r\n115,2022,8,15,12.75",
}


@cache
def read_in_steps(kind, *cuts):
    content = GROWING[kind]
    with scratch() as (workspace, path):
        for size in [*cuts, len(content)]:
            [report] = deliver(workspace, path, content[:size], timezone="America/New_York").files
        assert report.error is None
        assert workspace.verify(rebuild=True).problems == []
        rows = workspace.query("d", level="decoded").select("time", "channel", "value", "flag")
        return rows.sort("time", "channel").rows(), report.skipped


@pytest.mark.parametrize("kind", GROWING)
@settings(max_examples=12)
@given(st.lists(st.floats(0, 1), max_size=8))
def test_a_file_that_grows_in_any_steps_reads_as_the_whole_file(kind, fractions):
    cuts = sorted(int(fraction * len(GROWING[kind])) for fraction in fractions)
    assert read_in_steps(kind, *cuts) == read_in_steps(kind)
    assert read_in_steps(kind)[0]
