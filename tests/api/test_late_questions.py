"""A question about a stream's newest bytes leaves what was already read."""

import re
import shlex
from contextlib import suppress
from datetime import datetime, timedelta
from tempfile import TemporaryDirectory

import pytest
from helpers import column, moments, table
from hypothesis import given, settings
from hypothesis import strategies as st

import upriver
from upriver.decode.table.text import TextTable
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.workspace import engine_of

NEW_YORK = "America/New_York"
SKIPPED_HOUR = "2024-03-10 02:30:00,-1\n"


def winter(rows):
    last = datetime(2024, 3, 10, 1, 59)
    return "time,x\n" + "".join(f"{last - timedelta(minutes=rows - n)},{n}\n" for n in range(rows))


def asked(workspace, path, **options):
    with pytest.raises(upriver.InputError) as question:
        workspace.ingest(path, "d", **options)
    return str(question.value)


def agrees(workspace):
    return workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize("rows", [5, 18_999])
def test_a_row_in_the_skipped_hour_leaves_the_rest_until_it_is_answered(workspace, write, rows):
    workspace.ingest(write(text := winter(rows)), "d", timezone=NEW_YORK)
    for more in (SKIPPED_HOUR, "2024-03-10 03:30:00,-2\n", ""):
        question = asked(workspace, write(text := text + more))
        assert f"line {rows + 2}" in question and "timezone='UTC-05:00'" in question
        assert column(workspace, "d", "x") == [*range(rows)]
        assert len(workspace.status().undecoded) == 1
        assert agrees(workspace)
    assert workspace.trace("d", "x", "2024-03-10T06:58:00Z")[0].deliveries[0].position == rows + 1
    workspace.run(decode=True)
    assert column(workspace, "d", "x") == [*range(rows)]

    answer = workspace.ingest(write(text), "d", timezone="UTC-05:00")
    assert column(workspace, "d", "x") == [*range(rows), -1, -2]
    assert not workspace.status().undecoded and agrees(workspace)
    workspace.undo(answer.commit)
    assert column(workspace, "d", "x") == [*range(rows)]
    assert agrees(workspace)


@pytest.mark.parametrize(
    ("start", "more", "answer"),
    [
        ("time,x\n2024-01-01T00:00Z,1\n", "2024-01-01 00:01,2\n", {"timezone": "UTC"}),
        ("time\tx\n2024-01-01T00:00Z\t1\n", "2024-01-01T00:01Z\t2,000\n", {"decimal": ","}),
    ],
    ids=["no zone", "decimal mark"],
)
def test_other_questions_leave_the_readings_too(workspace, write, start, more, answer):
    workspace.ingest(write(start), "d")
    workspace.ingest(write(start + more), "d", run=False)
    assert f"`{next(iter(answer))}=" in workspace.run().warnings[0]
    assert column(workspace, "d", "x") == [1]
    assert agrees(workspace)
    workspace.ingest(write(start + more), "d", **answer)
    assert column(workspace, "d", "x") == [1, 2]


def test_good_deliveries_that_were_still_waiting_are_read(workspace, write):
    for text in (winter(3), winter(3) + "2024-03-10 01:59:30,3\n"):
        workspace.ingest(write(text), "d", timezone=NEW_YORK, run=False)
    asked(workspace, write(text + SKIPPED_HOUR))
    assert column(workspace, "d", "x") == [0, 1, 2, 3]
    assert agrees(workspace)


def test_a_rule_or_option_that_would_take_readings_away_is_refused(workspace, write):
    workspace.ingest(write(text := winter(3) + SKIPPED_HOUR), "d", timezone="UTC-05:00")
    for keys in ({"timezone": NEW_YORK}, {"time_column": "when"}, {"format": "tob1"}):
        with pytest.raises(upriver.InputError, match=r"would be lost: data\.csv"):
            workspace.add_rules({"kind": "decode", "device": "d", **keys})
    grown = write(text + "2024-03-10 03:30:00,-2\n")
    assert "not applied" in asked(workspace, grown, timezone=NEW_YORK)
    assert column(workspace, "d", "x") == [0, 1, 2, -1, -2]
    assert moments(workspace.query("d"))[-1] == "2024-03-10 08:30:00"
    assert agrees(workspace)


def test_a_decoder_that_now_fails_takes_nothing_away(workspace, write, monkeypatch):
    workspace.ingest(write(table([1, 2])), "d")
    with monkeypatch.context() as broken:
        broken.setattr(TextTable, "read_cells", lambda *_: 1 / 0)
        with pytest.raises(upriver.InputError, match="would be lost"):
            workspace.run(decode=True)
        broken.setattr(TextTable, "version", TextTable.version + 1)
        assert "please report it" in workspace.run().warnings[0]
        assert column(workspace, "d", "x") == [1, 2]
    workspace.run()
    assert not workspace.status().undecoded and agrees(workspace)


def test_the_answer_for_a_collected_file_overrides_the_devices_rule(workspace, cli):
    settings = '[collect.drop]\nurl = "folder://in"\ndevice = "d"\nsettle = 0.01\n'
    (workspace.path / "upriver.toml").write_text(settings)
    (workspace.path / "in").mkdir()
    workspace.add_rules({"kind": "decode", "device": "d", "timezone": NEW_YORK})
    (workspace.path / "in/a.csv").write_text(winter(3))
    cli("collect", "drop")
    (workspace.path / "in/a.csv").write_text(winter(3) + SKIPPED_HOUR)
    command = re.search("`upriver (.*?)`", cli("collect", "drop", code=1).err)[1]
    assert column(workspace, "d", "x") == [0, 1, 2]
    cli(*shlex.split(command), "--timezone", "UTC-05:00")
    assert column(workspace, "d", "x") == [0, 1, 2, -1]


@pytest.mark.parametrize("rows", [1, 12_000])
def test_a_live_stream_keeps_what_came_before_a_line_that_stops_it(workspace, rows):
    live = LiveRun(engine_of(workspace), decodes=True)
    source = Source("tcp", "tcp://x", "csv", "d", None)
    *good, last, later = table(range(rows + 2)).encode().splitlines()
    too_wide = b"time," + b",".join(b"c%d" % n for n in range(20_000))
    for messages in (good, [last, too_wide], [later]):
        live.commit([Arrived(source, messages, [0] * len(messages), None)])
    assert column(workspace, "d", "x") == [*range(rows + 1)]
    assert agrees(workspace)


ROWS = ["01/02/2024 00:0{},1", "13/02/2024 00:0{},2", "10/03/2024 02:3{},3", "02/14/2024 00:0{},4"]


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(ROWS), st.booleans()), min_size=2, max_size=6))
def test_a_file_reads_as_its_last_delivery_that_can_be_read_alone(deliveries):
    with TemporaryDirectory() as folder, upriver.init(folder, author="tester") as workspace:
        path, text, expected = workspace.path / "a.csv", "time,x\n", []
        for number, (row, run) in enumerate(deliveries):
            path.write_text(text := text + row.format(number) + "\n")
            with suppress(upriver.InputError):
                workspace.ingest(path, f"alone {number}", timezone=NEW_YORK)
                expected = workspace.query(f"alone {number}").select("time", "value").rows()
            with suppress(upriver.InputError):
                workspace.ingest(path, "d", timezone=NEW_YORK, run=run)
        workspace.run()
        read = []
        with suppress(upriver.NotFoundError):
            read = workspace.query("d").select("time", "value").rows()
        assert read == expected
        assert agrees(workspace)
