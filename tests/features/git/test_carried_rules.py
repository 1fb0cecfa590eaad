"""Rules travel with the processed repository, so that Git alone gives the same values."""

import asyncio

import pytest
from collect.test_loggernet import DAILY, HOURLY, header
from helpers import TOA5_HEADER, at, table, toa5_rows
from lakes import BRANCH, git
from servers import Daemon

import upriver
from upriver.api.rules.database_tables import sync_table
from upriver.features.demo.river import RIVER, add_river
from upriver.features.git.rules.taking import RuleMerge
from upriver.model.records import Origin
from upriver.service.once import collect_once
from upriver.workspace import engine_of

RULES = "bvre-wq-rules/rules.json"


@pytest.fixture(autouse=True)
def whole_rules(lake):
    lake.keys = {"rules": True}


class Laptop:
    def __init__(self, lake, name="laptop", device="bvr"):
        self.workspace = upriver.init(lake.folder / name)
        (self.workspace.path / "upriver.toml").write_text(
            '[collect.lake]\nurl = "git+file://../raw.git"\nprocessed = "git+file://../processed.git"\n'
            f'branch = "{BRANCH}"\ndevice = "{device}"'
        )

    def poll(self):
        return asyncio.run(collect_once(self.workspace.path, "lake", "ada")).problems


@pytest.fixture
def laptop(lake):
    with (made := Laptop(lake)).workspace:
        yield made


def facts(holder, device="bvr"):
    workspace = holder.workspace
    ranges = [(a.start, a.until, a.author, a.reason) for a in workspace.approvals(device)]
    return workspace.query(device).rows(), sorted(ranges)


def agree(lake, gateway, laptop, name):
    """The laptop that has followed, and a gateway made now from Git alone."""
    gateway.sync()
    assert laptop.poll() == []
    files, rebuilt = lake.table(), lake.gateway(name, zone=None)
    rebuilt.sync()
    assert facts(laptop) == facts(rebuilt) == facts(gateway) and lake.table() == files
    assert rebuilt.sync() == "nothing to push"
    return rebuilt


def test_rules_of_files_edits_and_their_order_survive(lake, laptop):
    gateway = lake.gateway(zone=None)
    (path := gateway.path / "first.dat").write_text(TOA5_HEADER + toa5_rows(0, 20))
    gateway.workspace.ingest(path, "bvr", timezone="UTC-05:00")
    gateway.receive(TOA5_HEADER + toa5_rows(0, 25))
    gateway.rule("clock", collector="ingest", offset="30s")
    [offset] = gateway.rule("offset", channel="level", offset=1).added
    gateway.workspace.add_rules({"kind": "check", "test": "gross_range", "fail_span": [0, 22]})
    gateway.workspace.add_rules({"kind": "mask", "device": "private", "reason": "not for Git"})
    gateway.sync()
    ada = lake.clone()
    ada.publish({1: {"temp": "5"}, 2: None})
    ada.publish({3: {"temp": "6"}})
    gateway.sync()
    gateway.workspace.revoke(gateway.edits()["id"][-1])
    gateway.rule("mask", channel="temp", until=at(302))
    agree(lake, gateway, laptop, "second")
    assert b"not for Git" not in lake.read(RULES)

    gateway.rule("offset", id=offset, channel="level", offset=2)
    gateway.receive(table({303: 99}, "temp"), "wrong.csv").sync()
    assert laptop.poll() == []
    gateway.undo()
    rebuilt = agree(lake, gateway, laptop, "third")
    assert {*rebuilt.edits()["author"]} == {"Ada"}
    assert laptop.workspace.verify(rebuild=True).problems == []


def test_an_edit_can_be_reverted_after_a_rebuild(lake, gateway):
    commit = (ada := lake.clone()).publish({1: {"temp": "5"}})
    gateway.sync()
    rebuilt = lake.gateway("rebuilt", zone=None)
    rebuilt.sync()
    ada.revert(commit)
    rebuilt.sync()
    assert rebuilt.edits().is_empty() and lake.column("temp")[1] == "10.001"


def test_approvals_keep_the_values_that_they_held(lake, laptop, monkeypatch):
    gateway = lake.gateway().receive(TOA5_HEADER + toa5_rows(0, 4) + toa5_rows(6, 20))
    [offset] = gateway.rule("offset", channel="temp", offset=1).added
    gateway.workspace.approve("bvr", start=at(0), until=at(10), reason="first")
    gateway.rule("offset", id=offset, channel="temp", offset=2)
    gateway.workspace.approve("bvr", "temp", start=at(10), until=at(15), reason="second")
    gateway.receive(TOA5_HEADER + toa5_rows(4, 6), "late.dat")
    gateway.rule("offset", id=offset, channel="temp", offset=3)
    gateway.sync()

    def become_and_die(merge, state, become=RuleMerge._become):
        if state is None and states:
            raise KeyboardInterrupt
        states.extend(filter(None, [state]))
        return become(merge, state)

    killed, states = lake.gateway("killed", zone=None), []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RuleMerge, "_become", become_and_die)
        killed.sync()
    killed.sync()
    assert facts(killed) == facts(gateway)

    rebuilt = agree(lake, gateway, laptop, "second")
    assert len(rebuilt.workspace.held()) == len(gateway.workspace.held()) > 0
    rebuilt.workspace.reopen("bvr", "temp", start=at(3), until=at(7), reason="doubt")
    agree(lake, rebuilt, laptop, "third")


def test_a_river_comes_back_with_its_visits_and_ratings(lake):
    gateway = lake.gateway(zone=None, device=RIVER)
    add_river(gateway.workspace, lake.folder / "files")
    workspace = gateway.workspace
    names = [RIVER, *{each.device for each in workspace.deployments(RIVER)}]
    entry = (
        "type='git'\nlake='bvre'\nsite='platform'\nraw='../raw.git'\nprocessed='../processed.git'"
    )
    others = sorted({*workspace.series()["device"]} - {RIVER})
    more = "".join(
        f"[publish.{n}]\n{entry}\ndevice='{n}'\nseries='{n}'\nrules=true\n" for n in others
    )
    rebuilt = lake.gateway("rebuilt", zone=None)
    for each in (gateway, rebuilt):
        each.configure(more, device=RIVER)
        for name in others:
            each.attempt(name)
        each.sync()
    assert facts(rebuilt, RIVER) == facts(gateway, RIVER)
    for name in names:
        assert rebuilt.workspace.query(name).equals(workspace.query(name))
    visit = rebuilt.workspace.visits(RIVER)[0]
    original = workspace.visits(RIVER)[0]
    assert (visit.file, visit.line) == (original.file, original.line)
    assert str(lake.folder).encode() not in lake.read(RULES)


def test_a_restored_gateway_merges_what_it_has_missed(lake, gateway):
    [ended] = gateway.rule("mask", channel="level", until=at(1)).added
    [doubted] = gateway.rule("mask", channel="temp", until=at(1)).added
    gateway.sync()
    gateway.workspace.backup(lake.folder / "restored")
    gateway.workspace.revoke(ended)
    gateway.log(2).rule("offset", channel="level", offset=1)
    gateway.sync()
    restored = lake.gateway("restored")
    restored.workspace.revoke(doubted)
    restored.rule("qualifier", channel="temp", code="own")
    [problem] = restored.attempt().problems
    assert "differs in 1 row" in problem
    restored.sync(take_over=True)
    assert (lake.column("level")[0], lake.column("temp")[0], len(lake.rows())) == ("2", "10", 22)
    assert restored.workspace.rules()["kind"].to_list() == ["device", "qualifier", "offset"]


def test_a_change_by_hand_is_not_taken_and_is_put_right(lake, gateway, laptop):
    gateway.rule("offset", channel="level", offset=1)
    gateway.sync()
    ada, published = lake.clone(), lake.read(RULES)
    ada.save(published.replace(b'"offset": 1', b'"offset": 7'), RULES)
    ada.push()
    assert laptop.poll() == [] and facts(laptop) == facts(gateway)
    gateway.sync()
    assert lake.read(RULES) == published and lake.column("level")[0] == "2"


def test_rules_that_cannot_be_taken_stop_the_files_and_are_tried_once(lake, gateway):
    gateway.workspace.ingest(gateway.path / "logger.dat", "other", timezone="UTC")
    gateway.rule("formula", channel="temp", expression="value + other.level")
    gateway.workspace.approve("bvr", start=at(0), until=at(10), reason="checked")
    gateway.sync()
    tip, rebuilt = lake.tip(), lake.gateway("rebuilt", zone=None)
    assert "cannot make" in rebuilt.attempt().problems[0]
    commits = len(rebuilt.workspace.log())
    assert rebuilt.attempt().problems and len(rebuilt.workspace.log()) == commits
    assert lake.tip() == tip and rebuilt.workspace.approvals() == []
    rebuilt.workspace.ingest(gateway.path / "logger.dat", "other", timezone="UTC")
    rebuilt.sync()
    assert facts(rebuilt) == facts(gateway)
    with (laptop := Laptop(lake, device="lake")).workspace:
        assert "for the device 'bvr'" in laptop.poll()[0]


def test_only_what_was_read_for_the_device_goes_to_git(lake, gateway, write):
    def sheet(name, clean):
        rows = [f"bvr,temp,{at(n)},{at(n + 1)},10,{clean if n == 9 else 10},of bvr,private\n" for n in (1, 5, 9)]  # fmt: skip
        rows.append(f"other,temp,{at(1)},{at(2)},,,private,\n")
        return write("".join(["device,channel,start,end,dirty,clean,notes,phone\n", *rows]), name)

    gateway.workspace.ingest(write(table([1, 2, 3], "temp")), "other")
    gateway.workspace.add_rules({"kind": "decode", "collector": "bus", "columns": ["private"]})
    gateway.workspace.import_rules(sheet("visits.csv", 11), device="bvr")
    gateway.workspace.import_rules(sheet("visits_v2.csv", 12), device="bvr")
    gateway.sync()
    found = git(lake.folder / "processed.git", "log", "-p", BRANCH)
    assert b"of bvr" in found and b"private" not in found

    rebuilt = lake.gateway("rebuilt", zone=None)
    assert "pushed" not in rebuilt.sync()
    [trace] = rebuilt.workspace.trace("bvr", "temp", at(8))
    assert trace.steps[0].rule["origin"] == {"file": "visits_v2.csv", "line": 4, "record": None}
    for each in (gateway, rebuilt):
        each.workspace.import_rules(sheet("visits_v3.csv", 13), device="bvr")
    assert facts(rebuilt) == facts(gateway) and len(rebuilt.workspace.visits("bvr")) == 3


def test_a_collectors_rule_travels_from_its_first_file_on(lake, gateway):
    gateway.workspace.add_rules({"kind": "decode", "collector": "ingest", "missing": ["-77"]})
    gateway.workspace.add_rules({"kind": "decode", "collector": "card", "missing": ["-88"]})
    gateway.sync()
    assert b"-77" in lake.read(RULES) and b"-88" not in lake.read(RULES)
    (folder := gateway.path / "card").mkdir()
    (folder / "card.dat").write_text(TOA5_HEADER + toa5_rows(20, 25))
    gateway.configure('[collect.card]\nurl = "folder://card"\ndevice = "bvr"\nsettle = "0s"')
    asyncio.run(collect_once(gateway.path, "card", "ada"))
    gateway.sync()
    lake.gateway("rebuilt", zone=None).sync()
    assert b"-88" in lake.read(RULES)


def test_a_loggers_tables_keep_their_names_whichever_came_first(lake, laptop):
    gateway = lake.gateway()
    for name, body in (("Daily", DAILY), ("Hourly", HOURLY)):
        gateway.receive(header(name) + body, f"{name}.dat")
    rebuilt = agree(lake, gateway, laptop, "second")
    assert "Hourly.Rain_Tot" in rebuilt.workspace.series()["channel"]


def test_a_folder_gets_no_reason_and_no_name_of_a_table_whose_rules_are_still_found(lake):
    def sync(holder, slope):
        names = '["serial_number", "channel", "calibration_type", "parameters", "start_date"]'
        row = rf'["bvr", "temp", "linear", "{{\"m\": {slope}, \"b\": 0}}", "{at(0)}"]'
        source = Origin("bvr", "office", False, "private.calibration", "sqlite:///private.db")
        assert sync_table(engine_of(holder.workspace), f"{names}\n{row}\n".encode(), source) == []

    lake.keys = {}
    gateway = lake.gateway().log(5)
    gateway.rule("mask", channel="level", until=at(2), reason="private")
    sync(gateway, 2)
    gateway.sync()
    assert b"calibration" in lake.read(RULES) and b"private" not in lake.read(RULES)
    (rebuilt := lake.gateway("rebuilt", zone=None)).sync()
    assert rebuilt.sync() == "nothing to push"
    for holder in (gateway, rebuilt):
        sync(holder, 3)
    assert rebuilt.workspace.query("bvr", "temp").equals(gateway.workspace.query("bvr", "temp"))
    assert len(rebuilt.workspace.rules()) == len(gateway.workspace.rules())


class GitDaemon(Daemon):
    ready = "Ready to rumble"

    def command(self):
        folder = git(self.folder, "--exec-path").decode().strip()
        where = "--listen=127.0.0.1", f"--port={self.port}", f"--base-path={self.folder}"
        return [
            f"{folder}/git-daemon",
            "--verbose",
            "--export-all",
            "--enable=receive-pack",
            *where,
        ]


@pytest.fixture
def on_server(lake):
    (daemon := GitDaemon(lake.folder)).start()
    lake.keys = {side: f"git://127.0.0.1:{daemon.port}/{side}.git" for side in ("raw", "processed")}
    yield
    daemon.stop()
    assert "Request receive-pack" in daemon.log.read_text()


@pytest.mark.server
def test_a_server_gets_the_same_values_and_nothing_personal(lake, laptop, write, on_server):
    def numbers(holder):
        ranges = [(a.start, a.until) for a in holder.workspace.approvals("bvr")]
        return holder.workspace.query("bvr").drop("reason").rows(), ranges

    gateway = lake.gateway(zone=None)
    (workspace := gateway.workspace).author = "private Ada"
    gateway.rule("device", timezone="UTC", latitude=37.3125, longitude=-79.8125, name="private")
    gateway.rule("device", elevation=512.25, description="private")
    gateway.log(20).rule("mask", channel="level", until=at(2), code="5", reason="private")
    [offset] = gateway.rule("offset", channel="level", offset=1, reason="private").added
    sheet = write(f"channel,start,end,notes\ntemp,{at(5)},{at(6)},private\n", "private.csv")
    workspace.import_rules(sheet, device="bvr")
    gateway.receive(TOA5_HEADER + toa5_rows(30, 32), "card.dat")
    mask = {"kind": "mask", "device": "bvr", "from": at(31), "until": at(32), "reason": "private"}
    workspace.add_rules(mask, propose=True)
    workspace.accept(workspace.proposals()[0].id)
    gateway.sync()
    workspace.backup(lake.folder / "restored")
    lake.clone().publish({1: {"temp": "5"}})
    gateway.sync()
    workspace.approve("bvr", start=at(0), until=at(10), reason="private")
    gateway.rule("flag", channel="temp", flag=3, where="value > 10.007", reason="private")
    gateway.sync()
    secrets = b"private", b"37.3125", b"79.8125", b"512.25", bytes(lake.folder)
    for side in ("raw", "processed"):
        found = git(lake.folder / f"{side}.git", "cat-file", "--batch-all-objects", "--batch")
        assert [line for line in found.splitlines() if any(s in line for s in secrets)] == []

    rebuilt, restored = lake.gateway("rebuilt", zone=None), lake.gateway("restored")
    assert ["pushed" in each.sync() for each in (rebuilt, restored)] == [False, False]
    assert laptop.poll() == [] and {*rebuilt.edits()["author"]} == {"Ada"}
    assert numbers(laptop) == numbers(rebuilt) == numbers(restored) == numbers(gateway)
    assert "".join(restored.workspace.rules()["rule"]).count("private") == 6
    rebuilt.workspace.reopen("bvr", start=at(0), until=at(10), reason="for the notes")
    revised = write(f"channel,start,end\ntemp,{at(5)},{at(7)}\n", "revised.csv")
    with pytest.raises(upriver.InputError, match="sheet-"):  # Its name cannot tell, so it asks.
        rebuilt.workspace.import_rules(revised, device="bvr")
    assert rebuilt.workspace.import_rules(sheet, device="bvr").added == []

    workspace.reopen("bvr", start=at(0), until=at(10), reason="doubt")
    gateway.configure(rules=True)
    gateway.sync()
    assert laptop.poll() == [] and facts(laptop) == facts(gateway)
    gateway.configure(rules="anonymous")
    workspace.revoke(offset)
    gateway.sync()
    assert laptop.poll() == [] and numbers(laptop) == numbers(gateway)
    assert b"private" not in lake.read(RULES)
