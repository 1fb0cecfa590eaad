"""Tables of shapes that no logger means to write."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import at, column, table

from upriver import InputError
from upriver.decode import named_columns, parquet_batches
from upriver.decode.decoder import Content
from upriver.decode.table import rows
from upriver.engine.streams import intake
from upriver.model.descriptions import FormatSettings


@pytest.mark.parametrize("name", ["^a$", "*"])
def test_a_column_named_like_a_pattern(name, workspace, write):
    lines = "".join(json.dumps({"time": at(n), name: text}) + "\n" for n, text in enumerate("ab"))
    workspace.ingest(write(table(["a", "b"], name)), "csv")
    workspace.ingest(write(lines, "data.jsonl"), "jsonl")
    for device in ("csv", "jsonl"):
        assert workspace.query(device).select("channel", "text").rows() == [
            (name, "a"),
            (name, "b"),
        ]
        assert workspace.query(device, wide=True).height == 2


def test_short_rows_under_a_wide_header_are_read_a_few_at_a_time(workspace, write, monkeypatch):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 1)
    lines = [f'{at(n)},{n},"one\ntwo"{"," * 97}\n' if n % 7 == 4 else f"{at(n)},{n}\n" for n in range(100)]  # fmt: skip
    text = "time,x,note," + ",".join(f"c{n}" for n in range(97)) + "\n" + "".join(lines)
    parts = rows.split_rows(text, 1, ",", [False] * 100, fit=lambda _: None, more_may_follow=False)
    assert len([*parts]) == 3
    assert workspace.ingest(write(text), "d").files[0].skipped == []
    assert column(workspace, "d", "x") == [*range(100)]
    assert column(workspace, "d", "note", "text") == ["one\ntwo"] * 14


def test_the_limit_of_channels_counts_those_of_earlier_records(workspace, write, monkeypatch):
    monkeypatch.setattr(intake, "MOST_COLUMNS", 2)
    text = "time,channel,value\n" + "".join(f"{at(n)},c{n % 2},1\n" for n in range(9))
    workspace.ingest(write(text), "d")
    with pytest.raises(InputError, match="gives d more than the limit of 2 channels"):
        workspace.ingest(write(f"{text}{at(9)},c2,1\n"), "d")


def test_objects_with_fields_of_their_own_are_read_a_few_at_a_time(workspace, write, monkeypatch):
    monkeypatch.setattr(named_columns, "CELLS_AT_ONCE", 50)
    text = "".join(json.dumps({"time": at(n), f"f{n}": n}) + "\n" for n in range(20))
    content, settings = (
        Content(text.encode(), True, lambda: iter([text.encode()])),
        FormatSettings(),
    )
    decoder = named_columns.JsonLines(named_columns.JsonLines.survey(content, settings).layout, settings, None)  # fmt: skip
    assert [len(block.written) for block in decoder.feed(text.encode())] == [7, 7, 6]
    workspace.ingest(write(text, "data.jsonl"), "d")
    assert workspace.query("d").select("channel", "value").rows() == [(f"f{n}", n) for n in range(20)]  # fmt: skip


def test_no_damage_to_a_parquet_footer_ends_the_process():
    pq.write_table(pa.table({"x": [1.0, None, 3.0]}), buffer := io.BytesIO(), store_schema=False)
    whole, causes = buffer.getvalue(), ""
    for place in range(len(whole) - 8 - int.from_bytes(whole[-8:-4], "little"), len(whole) - 8):
        damaged = bytearray(whole)
        damaged[place] ^= 2
        try:
            list(parquet_batches.batches(bytes(damaged)))
        except InputError as error:
            causes += str(error)
    assert "histogram size mismatch" in causes


def test_parquet_columns_of_extension_types(workspace, tmp_path):
    cells = {"time": [at(0)], "j": pa.array(["{}"], pa.json_()), "u": pa.array([b"\xaa" * 16], pa.uuid())}  # fmt: skip
    pq.write_table(pa.table(cells), tmp_path / "data.parquet")
    workspace.ingest(tmp_path / "data.parquet", "d")
    assert workspace.query("d")["text"].to_list() == ["{}", "a" * 32]


def test_a_rarely_filled_column_after_names_of_two_rows(workspace, write):
    lines = "".join(f"{at(n)},0,1,2\n" for n in range(11))
    workspace.ingest(
        write(f"time,level,wind,,note\n,,speed,gust\n{lines}{at(11)},0,1,2,iced\n"), "d"
    )
    assert column(workspace, "d", "wind gust") == [2] * 12
    assert column(workspace, "d", "note", "text") == ["iced"]
