"""What each store format's release wrote opens whole. A released fixture is never written again."""

import json
import re
import tarfile
from hashlib import sha256

from helpers import Cli, at, column, store_of, table
from releases.answers import wrong_answers
from releases.make import HERE, OUTPUTS, WAITING_DEPTH
from releases.peers import logger_file, sql

import upriver
from upriver.engine.upkeep import store_spooled
from upriver.model.times import parse_time
from upriver.store.migrations import MIGRATIONS
from upriver.workspace import engine_of

REMAKE = "change the format by a migration; before its release, `python -m releases.make` in tests/"


def extract(version, folder):
    with tarfile.open(HERE / f"format-{version}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def definitions(workspace):
    rows = store_of(workspace).database.rows(
        "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL"
    )
    return {name: re.sub(r'--.*|[\s"]', "", sql) for name, sql in rows}


def format_1_answers(workspace, commits):
    """Only what users were promised, so that a later version may say more."""

    def rows(device, **options):
        frame = workspace.query(device, **options)
        text = frame["text"] if "text" in frame else [None] * len(frame)
        cells = frame["time"].to_physical(), *frame["channel", "value", "flag", "reason"], text
        return sorted(map(repr, zip(*cells, strict=True)))

    def state(found):
        return {key: getattr(found, key) for key in ("value", "flag", "reason")}

    def digest(found):
        return sha256(found if isinstance(found, bytes) else repr(found).encode()).hexdigest()

    log = [entry for entry in workspace.log() if entry["commit"] <= commits[-1]]
    first = {"buoy": 1, "meter": 2, "boat": 9}
    [trace] = workspace.trace("buoy", "x", at(26), as_of=commits[-1])
    event = workspace.hazard_event("quake")
    return {
        "values": {
            f"{device} {level} {commit}": digest(rows(device, level=level, as_of=commit))
            for device, since in first.items()
            for level in ("decoded", "corrected")
            for commit in commits
            if commit >= since
        },
        "log": [[e["commit"], e["time"], e["author"], e["run"] and e["run"]["id"]] for e in log],
        "raw": {r["record"]: digest(workspace.raw(r["record"])) for e in log for r in e["records"]},
        "rules": [*map(json.loads, workspace.rules(history=True)["rule"])],
        "trace": [trace.deliveries[0].raw, [[s.kind, state(s.after[0])] for s in trace.steps]],
        "files": {f.name: digest(workspace.hazard_file("quake", f.name)) for f in event.files},
    }


def test_format_1_opens_whole_and_goes_on(tmp_path, write):
    expected = json.loads((HERE / "format-1.json").read_text())
    with upriver.open(extract(1, tmp_path / "old")) as workspace:
        assert format_1_answers(workspace, expected["commits"]) == expected["answers"]
        workspace.run()
        workspace.ingest(write(table({5: 6})), "meter")
        workspace.compact()
        assert workspace.query("meter")["value"].to_list() == [None, 2, 3, None, 5, 6]
        assert workspace.verify(rebuild=True).problems == []
        found = format_1_answers(workspace, expected["commits"])
        assert found["values"] == expected["answers"]["values"]


def test_an_upgraded_store_has_the_tables_of_a_new_one(release, workspace):
    assert definitions(release("corrections").open()) == definitions(workspace)


def test_the_present_format_has_a_fixture_with_its_tables(tmp_path, workspace):
    database = extract(len(MIGRATIONS), tmp_path / "old") / "workspace/store/upriver.db"
    assert sql(database, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    with upriver.open(database.parents[1]) as old:
        assert definitions(old) == definitions(workspace), REMAKE


def test_format_2_opens_whole_and_goes_on(tmp_path, monkeypatch, capfdbinary):
    folder = extract(2, tmp_path / "old")
    calls = json.loads((folder / "expected.json").read_text())
    cli = Cli(folder / "workspace", monkeypatch, capfdbinary)

    def counts():
        work = [("collect", "drop"), *(("publish", name) for name in OUTPUTS)]
        return [cli(*words, "--json").json["count"] for words in work]

    with upriver.open(folder / "workspace") as workspace:
        assert wrong_answers(workspace, calls) == [], REMAKE
        assert workspace.run().commit is None
        assert counts() == [0, 0, 0]
        (folder / "workspace/incoming/buoy.dat").write_bytes(logger_file(7))
        assert counts() == [1, 2, 3]  # a record, two files, and a row of three channels
        assert column(workspace, "buoy", "RECORD") == [*range(7)]
        store_spooled(engine_of(workspace))
        assert column(workspace, "boat", "depth")[-1] == WAITING_DEPTH
        workspace.compact()
        assert workspace.verify(rebuild=True).problems == [], REMAKE
        assert wrong_answers(workspace, [c for c in calls if "as_of" in c["options"]]) == []


def test_a_layout_that_has_gained_fields_publishes_no_row_again(workspace, write):
    workspace.ingest(write(logger_file(6), "buoy.dat"), "buoy", timezone="UTC")
    store = store_of(workspace)
    with store.database.writing():
        stored = store.catalog.decoding(1)
        del stored.progress["layout"]["shape"]["unit_columns"]
        del stored.progress["layout"]["shape"]["clock"]["is_local"]
        store.catalog.save_decoding(stored)
    grown = workspace.ingest(write(logger_file(7), "buoy.dat"), "buoy").commit
    with engine_of(workspace).snapshot():
        changes = engine_of(workspace).feed().changed_spans(grown - 1, grown, lambda _: True)
    assert {spans[0].start for spans in changes.values()} == {parse_time(at(6))}


def test_scheduled_backups_of_format_2_are_restored(tmp_path):
    source = extract(2, tmp_path / "old") / "usb"
    for number, values in ((1, [1, 2]), (2, [1, 2, 3])):
        with upriver.restore(source, tmp_path / str(number), number=number) as workspace:
            assert column(workspace, "lab", "x") == values
