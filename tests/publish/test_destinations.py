"""What every destination promises: after anything, a sync makes it equal to `query`."""

import os
import random
import shutil
import threading
from contextlib import suppress
from pkgutil import resolve_name

import psycopg
import pytest
from helpers import at, table
from promises.test_histories import History
from publishing import Archive, delta, queried, tick
from servers import free_port, wait_for
from serving import connect, values

import upriver
from upriver.clients.iceberg import IcebergError
from upriver.model.errors import InputError


class Killed(BaseException):
    pass


# Every call that changes a destination. A kill comes just before or after one of them.
EFFECTS = [
    "upriver.publish.postgres.session.SchemaSession.copy",
    "upriver.publish.postgres.serving.ServingTables.content_counts",  # at each transaction's ends
    "upriver.clients.buckets.FolderBucket.create",
    "upriver.publish.iceberg.rewriting.parquet_file_to_data_file",
    "pyiceberg.catalog.sql.SqlCatalog.commit_table",
]


def kill_at(patch, moment):
    moments = iter(range(moment, -(10**9), -1))

    def mortal(effect):
        def call(*arguments, **keys):
            if next(moments) <= 0:
                raise Killed
            result = effect(*arguments, **keys)
            if next(moments) <= 0:
                raise Killed
            return result

        return call

    for name in EFFECTS:
        patch.setattr(name, mortal(resolve_name(name)))


class Published(History):
    def __init__(self, workspace, folder, chance, destination):
        super().__init__(workspace, folder, chance)
        self.reader.close()
        self.destination, self.restore = destination, None

    def speak(self):
        """Several sources, readings a nanosecond apart or at one time, text and JSON."""
        chance = self.chance
        said = [1.5, 2, 1e-300, None, "", 'a,"b"\n\\.\n', "Ærø", {"lat": 1.5}, [1, "x"], True]
        tick(
            self.workspace,
            *(
                delta(
                    at(chance.randrange(3) * 50).replace("Z", f".00000000{chance.randrange(3)}Z"),
                    chance.choice("ab"),
                    **{chance.choice("az"): chance.choice(said)},
                )
                for _ in range(chance.choice([1, 3, 9]))
            ),
            device=chance.choice(["boat", "Boat/../x"]),
        )

    def change_zone(self):
        """Moves rows to other times, and leaves none at the old."""
        (path := self.folder / "local.csv").write_text(table([1, 2, 3]).replace("Z", ""))
        self.workspace.ingest(path, "local", timezone="UTC")
        zone = self.chance.choice(["UTC-05:00", "Asia/Tokyo", "UTC"])
        self.workspace.ingest(path, "local", timezone=zone)

    def sync(self):
        self.destination.sync(self.workspace)
        assert self.destination.rows() == queried(self.workspace)

    def be_killed(self):
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            kill_at(patch, self.chance.randrange(12))
            self.destination.sync(self.workspace)

    def harm_destination(self):
        self.sync()
        if self.restore and self.chance.random() < 0.5:
            self.restore()
        else:
            self.restore = self.destination.back_up()
            self.chance.choice([self.destination.empty, self.destination.drop])()
            self.sync()

    def restore_workspace(self):
        """What follows the backup is published and then lost, and its numbers are used again."""
        self.workspace.backup(backup := self.folder / "backup")
        with upriver.open(backup) as lost:
            for _ in range(self.chance.randint(1, 3)):
                tick(lost, delta(at(self.chance.randrange(40)), a=77), device="d")
            tick(lost, delta(at(1), a=1), device="lost")
            self.destination.sync(lost, name=f"lost{self.chance.randrange(10**9)}")
        shutil.rmtree(backup)


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 3))))
def test_any_history_leaves_the_destination_equal_to_query(
    seed, destination, workspace, tmp_path, request
):
    if seed % 3:
        request.getfixturevalue("small_parts")
    history = Published(workspace, tmp_path, chance := random.Random(seed), destination)
    history.deliver()
    moves = [history.deliver, history.add_rule] * 4 + [history.speak, history.be_killed] * 3
    moves += [history.sync] * 3 + [history.revoke, history.undo_an_ingest] * 2
    moves += [history.change_zone, history.compact, history.run_again]
    moves += [history.harm_destination, history.restore_workspace]
    for move in chance.sample(moves, len(moves)):
        move()
    history.sync()
    assert destination.sync(workspace).count == 0

    named = sorted(destination.select("device, channel, source, lineage"), key=repr)
    assert {row[-1] for row in named} <= destination.runs().keys()
    if isinstance(destination, Archive):
        for entry in workspace.log():
            if entry["run"] and entry["run"]["range"] and entry["action"] != "serve":
                found = destination.rows(run=entry["run"]["id"])
                assert found == queried(workspace, entry["commit"])
    # Lineage, too, is the same as if it had all been published at once.
    destination.drop()
    history.sync()
    assert sorted(destination.select("device, channel, source, lineage"), key=repr) == named


def test_each_row_names_the_run_that_made_it(destination, workspace, write, small_parts):
    def lineage():
        destination.sync(workspace)
        return [row[-1] for row in sorted(destination.select("lineage"))]

    first = workspace.ingest(write(table([1, 2, 3])), "d").run
    assert lineage() == [first] * 3
    mask = workspace.add_rules({"kind": "mask", "from": at(1), "until": at(2), "reason": "in air"})
    assert lineage() == [first, mask.run, first]
    revoked = workspace.revoke(*mask.added).run
    tick(workspace, *(f"d x=1 {2 * 10**18 + n}".encode() for n in range(9)), format="lineprotocol")
    one = workspace.log()[0]["run"]["id"]
    tick(workspace, *(f"d x=1 {3 * 10**18 + n}".encode() for n in range(9)), format="lineprotocol")
    two = workspace.log()[0]["run"]["id"]
    assert lineage() == [first, revoked, first, *[one] * 9, *[two] * 9]
    assert destination.runs()[mask.run]["steps"] == ["mask"]


def test_times_keep_their_nanoseconds_in_any_century(destination, workspace):
    times = [-(2**62), -1001, -1000, -1, 0, 1, 999, 1000, 2**62 + 1]
    tick(workspace, *(f"d x=1 {time}".encode() for time in times), format="lineprotocol")
    destination.sync(workspace)
    for time in (-1, 0, 999):
        tick(workspace, f"d x=2 {time}".encode(), format="lineprotocol")
        assert destination.sync(workspace).count == 1
    assert [(row[0], row[5]) for row in destination.rows()] == [
        (time, 2 if time in (-1, 0, 999) else 1) for time in times
    ]


NAMES = ["..", "../../up", "/root", "a/b", "a~2Fb", "_steps", "NUL", "lake", "Lake", "a=b", "湖 1", "x*[1]?", "%s :name", "it's\"; DROP TABLE series; --", "é" * 900, "é" * 901]  # fmt: skip


def test_any_name_stays_a_name(destination, workspace, tmp_path):
    for number, name in enumerate(NAMES):
        tick(workspace, delta(at(0), **{f"{name}x": number}), device=name)
    destination.sync(workspace)
    workspace.add_rules({"kind": "mask", "until": at(1), "reason": NAMES[-3]})
    destination.sync(workspace)
    assert destination.rows() == queried(workspace)
    assert {row[2] for row in destination.rows()} == set(NAMES)
    assert all(file.is_relative_to(destination.folder) for file in tmp_path.rglob("*.parquet"))


def test_only_what_is_selected_is_published_and_the_selection_may_change(
    destination, workspace, write
):
    for device in ("open", "private"):
        workspace.ingest(write(table([1, 2]), f"{device}.csv"), device)
    run = workspace.add_rules({"kind": "low_cutoff", "cutoff": 1.5}).run
    destination.sync(workspace, device="open")
    assert destination.rows() == queried(workspace, devices=["open"])
    assert "private" not in str(destination.runs())
    destination.sync(workspace, device="priv*")
    assert destination.rows() == queried(workspace, devices=["private"])
    assert [entry["name"] for entry in destination.runs()[run]["inputs"]] == ["private.csv"]
    assert "no series matches" not in destination.sync(workspace, device="priv*").summary
    assert "no series matches" in destination.sync(workspace, channel="other").summary
    assert destination.rows() == []


def test_a_live_runs_lineage_has_no_rules_of_what_is_not_published(destination, workspace, write):
    [file] = workspace.ingest(write(table([1, 2])), "other").files
    tick(workspace, b"other x=1 1", format="lineprotocol", device="other", collector="theirs")
    private, zone = {"reason": "private"}, {"kind": "decode", "timezone": "UTC"}
    workspace.add_rules(
        [
            zone | private | {"record": file.record},
            zone | private | {"collector": "theirs"},
            {"kind": "low_cutoff", "cutoff": 0.5, "device": "oth*"} | private,
            {"kind": "hazards", "region": "private"},
            zone | {"collector": "in", "reason": "its own"},
            {"kind": "low_cutoff", "cutoff": 0.25, "device": "op*", "reason": "its like"},
        ]
    )
    tick(workspace, b"open x=1 1", format="lineprotocol", device="open")
    destination.sync(workspace, device="open")
    runs = str(destination.runs())
    assert "private" not in runs and "its own" in runs and "its like" in runs


def test_a_file_of_many_devices_stays_in_the_lineage_of_each(destination, workspace, write):
    fleet = write(f"time,meter,x\n{at(0)},a,1\n{at(0)},b,2\n", "fleet.csv")
    workspace.ingest(fleet, "fleet", device_column="meter")
    destination.sync(workspace, device="a")
    [lineage] = destination.runs().values()
    assert [entry["name"] for entry in lineage["inputs"]] == ["fleet.csv"]


def test_a_renamed_entry_goes_on_and_a_rival_entry_is_refused(destination, workspace, write, cli):
    workspace.ingest(write(table([1, 2])), "d")
    destination.sync(workspace, "old")
    assert destination.sync(workspace, "new").count == 0
    workspace.ingest(write(table([1, 2, 3])), "d")
    destination.sync(workspace, "new")
    both = destination.toml("new") + destination.toml("rival", device="other")
    (workspace.path / "upriver.toml").write_text(both)
    assert "[publish.new] already writes to" in cli("publish", "rival", code=1).err
    assert destination.rows() == queried(workspace)


def test_another_workspace_cannot_double_or_replace_a_series(destination, workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    destination.sync(workspace)
    with upriver.init(workspace.path.with_name("second")) as second:
        second.ingest(write(table([5, 6, 7])), "d")
        with pytest.raises(InputError, match="another workspace"):
            destination.sync(second)
    assert destination.rows() == queried(workspace)


def test_two_copies_of_a_workspace_do_not_undo_each_other_for_ever(destination, workspace, write):
    workspace.ingest(write(table([1])), "d")
    workspace.backup(workspace.path.with_name("copy"))
    workspace.ingest(write(table([1, 2])), "d")
    destination.sync(workspace)
    with upriver.open(workspace.path.with_name("copy")) as copy:
        copy.ingest(write(table([1, 3, 4])), "d")
        destination.sync(copy)
        with pytest.raises(InputError, match="a copy of this workspace has taken over"):
            destination.sync(workspace)
        assert destination.rows() == queried(copy)
        destination.sync(workspace, "renamed")
        with pytest.raises(InputError, match="a copy of this workspace has taken over"):
            destination.sync(copy)
    assert destination.rows() == queried(workspace)


class SoonSet(threading.Event):
    looks = 0

    def is_set(self):
        self.looks += 1
        return self.looks > 6


def test_a_long_first_load_is_not_begun_again_after_a_stop(
    destination, workspace, write, small_parts
):
    workspace.ingest(write(table(range(300))), "d")
    destination.sync(workspace, stopping=SoonSet())
    if isinstance(destination, Archive):
        written = {file: file.stat().st_ino for file in destination.files()}
        assert written and not list(destination.folder.glob("_steps/*"))
        workspace.compact()
        destination.sync(workspace)
        assert written.items() < {file: file.stat().st_ino for file in destination.files()}.items()
    else:
        assert 0 < (loaded := len(destination.rows())) < 300
        workspace.add_rules({"kind": "mask", "until": at(2)})
        assert destination.sync(workspace).count == 300 - loaded + 2
    assert destination.rows() == queried(workspace)


def test_a_run_that_is_stopped_midway_does_not_show(destination, workspace, write, small_parts):
    workspace.ingest(write(table(range(1, 200))), "d")
    destination.sync(workspace)
    before = queried(workspace)
    workspace.add_rules({"kind": "formula", "channel": "x", "expression": "-value"})
    destination.sync(workspace, stopping=SoonSet())
    assert destination.rows() == before
    destination.sync(workspace)
    assert destination.rows() == queried(workspace)


def test_an_empty_workspace_publishes_nothing(destination, workspace):
    assert destination.sync(workspace).summary.startswith("0 rows written")


@pytest.mark.parametrize("name", ["database", "archive_on_s3", "iceberg_on_s3"])
def test_ingest_carries_on_through_an_outage_and_a_kill(name, request, workspace, serve):
    destination, port = request.getfixturevalue(name), free_port()
    collector = f'[collect.in]\nurl = "tcp://127.0.0.1:{port}"\nlisten = true\nformat = "lineprotocol"\ndevice = "d"\n'
    served = serve(workspace, collector + destination.toml(every="0.2s"))

    def send(first, stop):
        with connect(port) as line:
            line.sendall(b"".join(f"d x={n} {n}\n".encode() for n in range(first, stop)))
        wait_for(lambda: len(values(workspace, "d", "x")) == stop, "the values")

    def has_caught_up():
        with suppress(IcebergError, psycopg.errors.UndefinedTable):  # It is not there yet.
            return destination.rows() == queried(workspace)

    send(0, 50)
    wait_for(has_caught_up, "the first rows")
    with destination.down():
        send(50, 100)
        workspace.add_rules({"kind": "mask", "where": "value < 10"})
        wait_for(lambda: "out: " in served.messages, "the failure to be reported")
        send(100, 150)
    wait_for(has_caught_up, "catching up")
    send(150, 200)
    served.kill()
    destination.sync(workspace)
    assert destination.rows() == queried(workspace)
    assert "Traceback" not in served.messages
