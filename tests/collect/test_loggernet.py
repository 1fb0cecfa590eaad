"""A LoggerNet folder: many stations, several tables each, and programs that change."""

import shlex
from datetime import datetime, timedelta

import pytest
from helpers import column, store_of

from fuzz.targets import TARGETS
from upriver import InputError
from upriver.api.ingest import ingesting
from upriver.decode.makers.campbell import campbell_table
from upriver.engine.upgrading.upgrade import upgrade
from upriver.store.history import History


def header(table, station="Creek", serial="101", program="777", names=("BattV", "Rain_Tot")):
    processing = ["Tot" if name.endswith("_Tot") else "Smp" for name in names]
    lines = [
        ["TOA5", station, "CR1000", serial, "CR1000.Std.32", "CPU:met.CR1", program, table],
        ["TIMESTAMP", "RECORD", *names],
        ["TS", "RN", *("mm" if kind == "Tot" else "V" for kind in processing)],
        ["", "", *processing],
    ]
    return "".join(",".join(f'"{cell}"' for cell in line) + "\r\n" for line in lines)


def rows(hours, *cells):
    times = (datetime(2024, 5, 1) + timedelta(hours=hour) for hour in hours)
    return "".join(f'"{time}",{n},{",".join(map(str, cells))}\r\n' for n, time in enumerate(times))


HOURLY, DAILY = rows(range(1, 49), 12.5, 0.5), rows([24, 48], 12.1, 12)


def daily_rain(workspace, device="creek", channel="Rain_Tot"):
    return column(workspace, device, channel, every="1d")


@pytest.mark.parametrize("programs", [("777", "777"), ("777", "778")])
@pytest.mark.parametrize("way", ["together", "hourly first", "daily first", "zone last", "one day"])
def test_hourly_and_daily_stay_apart(workspace, write, way, programs):
    hourly = write(header("Hourly", program=programs[0]) + HOURLY, "in/Creek_Hourly.dat")
    days = rows([24], 12.1, 12) if way == "one day" else DAILY
    daily = write(header("Daily", program=programs[1]) + days, "in/Creek_Daily.dat")
    batches = {"together": [[daily, hourly]], "daily first": [[daily], [hourly]]}
    for paths in batches.get(way, [[hourly], [daily]]):
        if way == "zone last":
            with pytest.raises(InputError, match="no zone"):
                workspace.ingest(paths, "creek")
        else:
            result = workspace.ingest(paths, "creek", timezone="UTC")
    if way == "zone last":
        workspace.add_rules({"kind": "device", "device": "creek", "timezone": "UTC"})
    else:
        assert "share names" in result.warnings[0]
    other = "Hourly.Rain_Tot" if way == "daily first" else "Daily.Rain_Tot"
    assert daily_rain(workspace) == [12, 12]
    assert daily_rain(workspace, channel=other) == [12] * (1 if way == "one day" else 2)
    assert workspace.status().devices[0].conflicts == []
    assert workspace.verify(rebuild=True).problems == []


def test_a_renamed_table_goes_on_and_later_files_follow_the_rule(workspace, write):
    def ingest(name, text):
        return workspace.ingest(write(text, name), "creek", timezone="UTC")

    ingest("a.dat", header("Table1") + HOURLY)
    ingest("b.dat", header("Hourly", program="778") + rows(range(49, 73), 12.5, 0.25))
    first_daily = ingest("c.dat", header("Daily", program="778") + DAILY)
    ingest("d.dat", header("Table1", program="779") + rows([73], 12.5, 1))
    ingest("e.dat", header("Daily", program="778") + rows([72], 12, 6))
    workspace.undo(first_daily.commit)
    assert daily_rain(workspace) == [12, 12, 6, 1]
    assert daily_rain(workspace, channel="Daily.Rain_Tot") == [6]


def test_an_empty_list_joins_two_tables_on_purpose(workspace, write):
    workspace.add_rules({"kind": "decode", "device": "creek", "tables": {"Fast": []}})
    workspace.ingest(write(header("Hourly") + HOURLY), "creek", timezone="UTC")
    workspace.ingest(write(header("Fast") + rows([48.5, 49], 12, 1), "b.dat"), "creek")
    assert daily_rain(workspace) == [12, 12, 2]


@pytest.mark.parametrize("format", ["tob1", "tob3"])
def test_binary_tables_are_named_too(workspace, write, format):
    content = TARGETS[format].seeds[0]
    table = campbell_table(content)
    workspace.add_rules({"kind": "decode", "device": "d", "tables": {table.name: table.columns}})
    workspace.ingest(write(content), "d", timezone="UTC")
    names = {*workspace.series("d")["channel"]}
    assert names and names <= {f"{table.name}.{column}" for column in table.columns}


def network(folder):
    for station, serial in (
        ("Upper", "101"),
        ("Lower", "102"),
        ("CR1000", "103"),
        ("CR1000", "104"),
    ):
        (place := folder / f"site{serial}").mkdir(parents=True)
        for table, body in (("Daily", DAILY), ("Hourly", HOURLY)):
            text = header(table, station, serial) + body
            (place / f"{station}_{table}.dat").write_text(text, newline="")


STATIONS = ["CR1000_103", "CR1000_104", "Lower", "Upper"]
SITES = ["site101", "site102", "site103", "site104"]


@pytest.mark.parametrize(
    ("keys", "devices"),
    [("", STATIONS), ('device = "{folder}"', SITES), ('files = "{device}/*.dat"', SITES)],
)
def test_one_entry_takes_the_whole_folder(workspace, cli, keys, devices):
    network(workspace.path / "in")
    (workspace.path / "upriver.toml").write_text(f'[collect.net]\nurl = "folder://in"\nsettle = 0\n{keys}')  # fmt: skip
    workspace.add_rules({"kind": "decode", "collector": "net", "timezone": "UTC"})
    cli("collect", "net")
    assert sorted({*workspace.series()["device"]}) == devices
    for device in devices:
        assert len(column(workspace, device, "Rain_Tot")) == 48
        assert daily_rain(workspace, device, "Daily.Rain_Tot") == [12, 12]


def test_a_file_without_a_station_is_reported_and_the_others_are_read(workspace, cli):
    network(workspace.path / "in")
    (workspace.path / "in/notes.txt").write_text("to do\n")
    (workspace.path / "upriver.toml").write_text('[collect.net]\nurl = "folder://in"\nsettle = 0')
    workspace.add_rules({"kind": "decode", "timezone": "UTC"})
    assert "notes.txt: its header names no station" in cli("collect", "net", code=1).err
    assert [daily_rain(workspace, device) for device in STATIONS] == [[12, 12]] * 4


def test_ingest_takes_the_whole_folder_in_one_commit(workspace, cli, tmp_path):
    network(tmp_path / "in")
    cli("ingest", tmp_path / "in", "--device", "{station}", "--timezone", "UTC")
    assert [entry["summary"][:18] for entry in workspace.log()] == ["4 devices: 8 files"]
    assert [daily_rain(workspace, device) for device in STATIONS] == [[12, 12]] * 4


LATER = ["TIMESTAMP", "RECORD", "BattV", "Snow_Tot", "Rain_Tot"]


@pytest.mark.parametrize("earlier", [3, 200, 1200])
def test_rows_that_gained_a_column_are_read_with_the_option_named(workspace, cli, write, earlier):
    start = header("Hourly") + rows(range(1, earlier + 1), 12.5, 0.5)
    whole = start + rows(range(earlier + 1, earlier + 101), 12.5, 7, 0.25)
    cli("ingest", write(start), "--device", "creek", "--timezone", "UTC")
    result = cli("ingest", path := write(whole), "--device", "creek", code=int(earlier < 1000))
    assert "--later-columns" in result.out + result.err
    cli("ingest", path, "--device", "creek", "--later-columns", ",".join(LATER))
    assert column(workspace, "creek", "Rain_Tot") == [0.5] * earlier + [0.25] * 100
    assert sum(daily_rain(workspace, channel="Snow_Tot")) == 700

    whole += rows([earlier + 101], 12.5, 7, 0.25, 3)
    cli("ingest", write(whole), "--device", "creek", "--later-columns", ",".join([*LATER, "Wind"]))
    assert len(column(workspace, "creek", "Snow_Tot")) == 101
    assert (workspace.status().partly_decoded, workspace.verify(rebuild=True).problems) == ([], [])


@pytest.mark.parametrize(("a", "b"), [(1.5, 2.5), (5, 7)])
def test_a_plain_table_that_gained_a_column(workspace, cli, write, a, b):
    lines = [
        f"2024-05-01T{n // 60:02}:{n % 60:02}:00Z,{a}" + f",{b}" * (n >= 5) for n in range(105)
    ]
    path = write("\n".join(["time,a", *lines, ""]))
    assert "--later-columns" in cli("ingest", path, "--device", "d", code=1).err
    cli("ingest", path, "--device", "d", "--later-columns", "time,a,b")
    assert (column(workspace, "d", "a"), column(workspace, "d", "b")) == ([a] * 105, [b] * 100)
    if a == 5:  # The same bytes could have unquoted decimal commas.
        cli("ingest", path, "--device", "e", "--decimal", ",")
        assert column(workspace, "e", "a") == [5] * 5 + [5.7] * 100


def test_a_collectors_message_has_the_command(workspace, cli):
    (folder := workspace.path / "in").mkdir()
    (folder / "a.dat").write_text(header("Hourly") + rows([1, 2], 12, 1) + rows(range(3, 103), 12, 7, 2))  # fmt: skip
    (workspace.path / "upriver.toml").write_text('[collect.net]\nurl = "folder://in"\nsettle = 0')
    workspace.add_rules({"kind": "decode", "timezone": "UTC"})
    message = cli("collect", "net", code=1).err
    command = shlex.split(message.partition("`upriver ")[2].partition("`")[0])
    assert "--later-columns" in message
    cli(*command, "--later-columns", str(LATER))
    assert column(workspace, "Creek", "Rain_Tot") == [1, 1] + [2] * 100


def test_the_upgrade_parts_mixed_tables_but_not_successive_ones(workspace, write, monkeypatch):
    files = {
        "Daily": header("Daily") + DAILY,
        "Hourly": header("Hourly") + HOURLY,
        "Half": header("Half", program="778") + rows([48.5, 49, 49.5], 12, 1),
    }
    monkeypatch.setattr(ingesting, "keep_tables_apart", lambda *_: None)  # as in release 0.1.0
    for table, text in files.items():
        workspace.ingest(write(text, f"{table}.dat"), "creek", timezone="UTC")
    assert daily_rain(workspace) != [12, 12, 3]
    monkeypatch.setattr(History, "awaits_upgrade", lambda _: True)
    upgrade(store_of(workspace), "tester")
    monkeypatch.undo()
    assert daily_rain(workspace) == [12, 12, 3]
    assert daily_rain(workspace, channel="Daily.Rain_Tot") == [12, 12]
    assert any("as in Daily.Rain_Tot" in entry["summary"] for entry in workspace.log())
    assert workspace.verify(rebuild=True).problems == []


def test_the_plain_names_can_be_given_to_the_other_table(workspace, write):
    for table, body in (("Daily", DAILY), ("Hourly", HOURLY)):
        workspace.ingest(write(header(table) + body, f"{table}.dat"), "creek", timezone="UTC")
    [rule] = workspace.rules().filter(kind="decode")["id"].tail(1)
    tables = {"Daily": ["RECORD", "BattV", "Rain_Tot"]}
    workspace.add_rules({"id": rule, "kind": "decode", "device": "creek", "tables": tables})
    workspace.ingest(write(header("Daily") + rows([72], 12, 6), "next.dat"), "creek")
    assert len(column(workspace, "creek", "Rain_Tot")) == 48
    assert daily_rain(workspace, channel="Daily.Rain_Tot") == [12, 12, 6]


def test_the_hourly_table_sets_the_pace_also_at_midnight(workspace, write):
    daily = write(header("Daily") + DAILY, "in/Creek_Daily.dat")
    workspace.ingest([daily, write(header("Hourly") + HOURLY, "in/Creek_Hourly.dat")], "creek", timezone="UTC")  # fmt: skip
    [stale] = workspace.problems()
    assert stale.details["due"] == "2024-05-05T00:00:00Z"


def test_rows_skipped_at_a_collected_files_end_need_attention(workspace, cli):
    (folder := workspace.path / "in").mkdir()
    (workspace.path / "upriver.toml").write_text('[collect.net]\nurl = "folder://in"\nsettle = 0')
    workspace.add_rules({"kind": "decode", "collector": "net", "timezone": "UTC"})
    text = header("Hourly") + rows(range(1, 201), 12, 1)
    for more, levels in (
        ("", []),
        (rows([201, 202], 12, 7, 2), ["warning"]),
        (rows([203], 12, 1), ["notice"]),
    ):
        (folder / "a.dat").write_text(text := text + more)
        cli("collect", "net")
        assert [p.level for p in workspace.problems() if p.kind == "skipped"] == levels
