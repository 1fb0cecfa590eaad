"""Runs on real Dask workers, held against the same run in one process."""

import os
import pickle
import random
import shutil
import signal
import socket
from contextlib import closing

import pytest
from dask import config as dask_config
from helpers import TOA5_HEADER, at, column, store_of, table, toa5_rows
from promises.test_histories import random_rule, typed
from scaling import Dask, derived, give_storage, noise, until
from servers import free_port
from serving import connect, values
from stations import assert_station, give_station

import upriver
from upriver.clients.endpoints import cluster_address
from upriver.engine.cluster import client, dividing
from upriver.engine.cluster.client import ClusterError
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.workspace import engine_of

pytestmark = pytest.mark.server

SPIKE = {"kind": "check", "test": "spike", "channel": "*", "suspect_threshold": 0.4}


@pytest.fixture
def small_units(monkeypatch):
    monkeypatch.setattr(dividing, "UNIT_STREAMS", 1)
    monkeypatch.setattr(dividing, "UNIT_TRACKS", 1)


@pytest.fixture
def tasks(monkeypatch):
    """Each unit that is sent, as it travels."""
    sent, perform = [], client.Cluster.perform

    def watched(self, shared, units, waiting):
        sent.extend(pickle.dumps((shared, unit)) for unit in units)
        return perform(self, shared, units, waiting)

    monkeypatch.setattr(client.Cluster, "perform", watched)
    return sent


def run_both_ways(workspace, address, *arguments, **options):
    twin = workspace.path.with_name("twin")
    shutil.rmtree(twin, ignore_errors=True)
    workspace.backup(twin)
    (twin / "upriver.toml").write_text("")
    with upriver.open(twin, author=workspace.author) as local:
        expected = local.run(*arguments, **options)
        change = workspace.run(*arguments, cluster=address, **options)
        assert vars(change) | {"run": None} == vars(expected) | {"run": None}
        assert derived(workspace) == derived(local)
    return change


def store_lines(workspace, *lines, source=None):
    source = source or Source("fleet", "tcp://127.0.0.1:1", "lineprotocol", "fleet", None)
    messages = [line.encode() for line in lines]
    run = LiveRun(engine_of(workspace), decodes=False)
    run.commit([Arrived(source, messages, [0] * len(messages))])
    return source


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 4))))
def test_any_history_gives_what_a_local_run_gives(seed, workspace, shared, dask, write, request):
    chance, files, records = random.Random(seed), {}, []
    if seed % 2:
        request.getfixturevalue("small_units")

    def deliver():
        """Often late, disputed, or cut in mid-line."""
        name = chance.choice([*files, f"{chance.choice('dde')}{len(files)}.csv"])
        start = chance.randrange(45)
        minutes = range(start, start + chance.choice([1, 4, 20]))
        rows = (f"{at(m)},{chance.choice([m % 9] * 4 + [4, 'NAN'])},{m % 7}.5\n" for m in minutes)
        files[name] = files.get(name, f"File {name}\ntime,a,b\n") + "".join(rows)
        text = files[name][: chance.choice([None, -3])]
        records.append(workspace.ingest(write(text, name), name[0], run=False).files[0].record)

    def add_rule():
        try:
            workspace.add_rules(typed(random_rule(chance, records)))
        except upriver.InputError as error:
            assert "overlap" in str(error)

    for _ in range(6):
        for move in [deliver, *chance.choices([deliver, add_rule, add_rule], k=4)]:
            move()
        again = chance.choice([{}, {}, {"decode": True}, {"start": at(chance.randrange(40))}])
        run_both_ways(workspace, dask.address, **again)
        if chance.random() < 0.3:
            workspace.compact()
    assert workspace.verify(rebuild=True).problems == []
    assert not list(shared.glob("passing/*"))


def test_rules_that_read_other_devices_and_files_that_borrow_a_header(
    workspace, shared, dask, write, small_units
):
    workspace.ingest(write(table([1, 1], "p"), "air.csv"), "air")
    workspace.ingest(write(table([5, 6], "p"), "well.csv"), "well")
    workspace.add_rules([
        {"kind": "calibration", "device": "air", "channel": "p", "equation": "linear", "m": 2, "b": 0},
        {"kind": "formula", "device": "well", "channel": "depth", "expression": "p - air.p"},
    ])  # fmt: skip
    workspace.ingest(write(table([1, 1, 2, 2], "p"), "air.csv"), "air", run=False)
    workspace.ingest(write(table([5, 6, 7], "p"), "well.csv"), "well", run=False)
    workspace.ingest(write(f"{at(3)},9\n{at(4)},9\n", "rest.csv"), "well", run=False)
    run_both_ways(workspace, dask.address)
    assert column(workspace, "well", "depth") == [3, 4, 3, 5, None]


def test_changes_of_rules_go_to_the_cluster_in_the_settings(
    workspace, dask, write, tasks, small_units
):
    for device in ("d", "e"):
        workspace.ingest(write(table(range(9)).replace("Z,", ",")), device, timezone="UTC")
    workspace.backup(twin := workspace.path.with_name("twin"))
    give_storage(workspace, f'url = "../shared"\n[serve]\ncluster = "{dask.address}"')
    with upriver.open(twin, author=workspace.author) as local:
        for change in (
            lambda w: w.add_rules([SPIKE, {"kind": "low_cutoff", "cutoff": 2.5}]),
            lambda w: w.add_rules(
                {"kind": "channel", "device": "d", "channel": "x", "rename": "y"}
            ),
            lambda w: w.add_rules({"kind": "clock", "device": "e", "offset": "90s"}),
            lambda w: w.revoke(w.rules().filter(kind="low_cutoff")["id"][0]),
            lambda w: w.undo(1),
        ):
            tasks.clear()
            assert vars(change(workspace)) | {"run": 0} == vars(change(local)) | {"run": 0}
            assert tasks and derived(workspace) == derived(local)


def test_a_stream_that_a_new_record_spoils_keeps_its_readings(workspace, shared, dask, write):
    rows = TOA5_HEADER + toa5_rows(0, 8000)
    workspace.ingest(write(rows), "d", timezone="America/New_York")
    skipped_hour = '"2024-03-10 02:30:00",1,1,1\r\n'
    workspace.ingest(write(rows + skipped_hour), "d", run=False)
    assert run_both_ways(workspace, dask.address).warnings
    assert len(workspace.query("d", "temp")) == 8000


def test_a_turn_sends_recent_addresses_only_until_a_rule_needs_more(workspace, shared, dask, tasks):
    workspace.add_rules(SPIKE)
    source, sizes = None, []
    for hour in range(9):
        source = store_lines(workspace, f"m x={hour % 3} {hour * 3600}000000000", source=source)
        tasks.clear()
        workspace.run(cluster=dask.address)
        units = [pickle.loads(task)[1] for task in tasks]
        sizes.append([len(unit.excerpt.blobs) for unit in units])
    assert sizes[-1] == sizes[-2] and len(sizes[-1]) == 2

    # No rule was changed, so only a worker can find that the stored plan is out of date.
    store_of(workspace).database.run("DELETE FROM plans WHERE step != ''")
    store_lines(workspace, f"m x=7 {9 * 3600}000000000", source=source)
    tasks.clear()
    run_both_ways(workspace, dask.address)
    assert len(tasks) == 3


def test_over_s3_no_data_or_secret_travels_in_a_task(workspace, s3, dask, write, tasks, cli):
    give_storage(workspace, s3.toml("fleet"))
    workspace.add_rules(SPIKE)
    workspace.ingest(write(noise(0, 140_000)), "d", run=False)
    assert "140,000 readings" in cli("run", "--cluster", dask.address).out
    assert max(map(len, tasks)) < 10_000
    assert not any(s3.secret_key.encode() in t or s3.access_key.encode() in t for t in tasks)
    assert not (workspace.path / "store/chunks").exists()
    assert {name.split("/")[0] for name in s3.open("fleet").names()} == {"objects", "holders"}
    assert workspace.verify(rebuild=True).problems == []


def test_a_worker_killed_midway_changes_nothing(workspace, shared, dask, write, small_units):
    workspace.add_rules(SPIKE)
    for number in range(8):
        workspace.ingest(write(noise(number, 2000)), f"d{number}", run=False)
    victim = dask.add_worker()
    # Stopped, it holds the units that it is given, so it is sure to die with some.
    victim.send_signal(signal.SIGSTOP)

    def kill_once_others_have_worked(task, done, total):
        if task == "Decoding" and 0 < done < total:
            victim.kill()

    workspace.progress = kill_once_others_have_worked
    run_both_ways(workspace, dask.address)
    assert victim.wait(20) == -signal.SIGKILL


@pytest.mark.parametrize("changes_rules", [False, True])
def test_others_write_while_the_cluster_works(changes_rules, workspace, shared, dask, write, tasks):
    workspace.ingest(write(table([1, 2, 3])), "d", run=False)
    waiting = [True]

    def write_meanwhile(task, *_):
        if task == "Applying rules" and waiting and waiting.pop():
            with upriver.open(workspace.path) as other:
                other.ingest(write(table([1, 2, 3, 4])), "d", run=False)
                if changes_rules:
                    other.add_rules({"kind": "low_cutoff", "cutoff": 2.5})

    workspace.progress = write_meanwhile
    commit = workspace.run(cluster=dask.address).commit
    assert column(workspace, "d", "x") == ([0, 0, 3, 4] if changes_rules else [1, 2, 3])
    assert column(workspace, "d", "x", as_of=commit - 1) == []
    workspace.run(cluster=dask.address)
    assert len(column(workspace, "d", "x")) == 4
    assert workspace.verify(rebuild=True).problems == []


def test_what_is_wrong_with_a_cluster_is_named_and_nothing_changes(
    workspace, dask, write, tmp_path, monkeypatch, s3
):
    workspace.ingest(write(table([1])), "d", run=False)
    with pytest.raises(upriver.InputError, match=r"\[storage\]"):
        workspace.run(cluster=dask.address)

    monkeypatch.setenv("ONLY_HERE", s3.secret_key)
    give_storage(workspace, s3.toml().replace("TEST_S3_SECRET_KEY", "ONLY_HERE"))
    with pytest.raises(ClusterError, match=r"worker .* ONLY_HERE is empty or not set"):
        workspace.run(cluster=dask.address)
    with monkeypatch.context() as patch:
        own = client.program()
        patch.setattr(client, "program", lambda: own | {"Upriver": "99.0"})
        with pytest.raises(ClusterError, match=r"worker .* where this machine has 99.0"):
            workspace.run(cluster=dask.address)

    with closing(Dask(tmp_path)) as empty:
        with monkeypatch.context() as patch:
            patch.setattr(client, "PATIENCE_SECONDS", 0)
            with pytest.raises(ClusterError, match="no workers"):
                workspace.run(cluster=empty.address)
        with (workspace.path / "upriver.toml").open("a") as settings:
            settings.write(f'[serve]\ncluster = "{empty.address}"')
        assert "computed on this machine" in workspace.add_rules(SPIKE).warnings[0]
        monkeypatch.setattr(client, "CONNECT_SECONDS", 2)
        workspace.progress = lambda *_: empty.scheduler.kill()
        for _ in ("midway", "from the start"):
            with pytest.raises(ClusterError, match="does not answer"):
                workspace.run(cluster=empty.address)
    assert len(workspace.log()) == 2 and workspace.series().is_empty()


def test_a_port_that_accepts_and_is_silent_is_given_up(monkeypatch):
    monkeypatch.setattr(client, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ClusterError, match="does not answer"):
            client.Cluster(address)


def test_a_port_alone_is_not_taken_for_a_host():
    with pytest.raises(upriver.InputError, match="only a number"):
        cluster_address("8786")


def test_another_machine_is_reached_unencrypted_only_on_request():
    with pytest.raises(upriver.InputError, match="needs tls://scheduler:8786, or tcp"):
        cluster_address("scheduler")
    assert cluster_address("tcp://scheduler") == "tcp://scheduler:8786"
    assert cluster_address("localhost") == "tcp://localhost:8786"


def test_a_worker_that_sees_another_place_is_refused(workspace, dask, write, shared):
    workspace.ingest(write(table([1])), "d", run=False)
    workspace.progress = lambda task, *_: shutil.rmtree(shared, ignore_errors=True)
    with pytest.raises(ClusterError, match="not the same place"):
        workspace.run(cluster=dask.address)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_scheduled_service_only_stores_between_runs(on_cluster, workspace, serve, dask):
    port = free_port()
    settings = f"""
        [storage]
        url = "../shared"
        [collect.fleet]
        url = "tcp://127.0.0.1:{port}"
        listen = true
        format = "lineprotocol"
        device = "fleet"
        [serve]
    """
    options = ["--only", "store", "--only", "fleet"]
    options += ["--cluster", dask.address] if on_cluster else []
    served = serve(workspace, settings + 'process_every = "36500d"', *options)

    def states():
        return {part.name: part.state for part in workspace.status().service}

    until(lambda: states().get("schedule") == "running", "the first run")
    with connect(port) as feed:
        feed.sendall(b"m x=1 1000000000\n")
    until(lambda: workspace.status().pending, "the message")
    served.stop()
    assert workspace.series().is_empty()

    served = serve(workspace, settings + 'process_every = "1s"', *options)
    until(lambda: workspace.series().height, "a run at the start")
    [series] = workspace.series().select("device", "channel").rows()
    with connect(port) as feed:
        feed.sendall(b"m x=2 2000000000\n")
    until(lambda: values(workspace, *series) == [1, 2], "the next run")
    served.stop()
    assert [entry["action"] for entry in workspace.log()] == ["run", "run"]


def test_a_dry_run_leaves_nothing_in_storage(workspace, shared, dask, write):
    workspace.ingest(write(noise(0, 140_000)), "d", run=False)
    before = {path for path in shared.rglob("*") if path.is_file()}
    [effect] = workspace.run(cluster=dask.address, dry_run=True).effects
    assert effect.rows_added == 140_000
    assert {path for path in shared.rglob("*") if path.is_file()} == before


def test_a_plain_address_is_refused_at_once_where_dask_requires_encryption():
    required = dask_config.set({"distributed.comm.require-encryption": True})
    with required, pytest.raises(ClusterError, match="so give tls://"):
        client.Cluster(f"127.0.0.1:{free_port()}")


def test_a_file_that_is_left_for_a_run_is_not_called_empty(workspace, write, cli):
    assert "not yet decoded" in cli("ingest", write(table([1])), "--device", "d", "--no-run").out


def test_workers_convert_units(workspace, shared, dask, write, small_units):
    workspace.add_rules({"kind": "formula", "device": "d", "channel": "y", "expression": "2 * x"})
    for minute, (unit, value) in enumerate([("m", 0.5), ("cm", 50), ("mm", 500)]):
        text = f"time,x\n,{unit}\n{at(minute)},{value}\n"
        workspace.ingest(write(text, f"{unit}.csv"), "d", run=False)
        run_both_ways(workspace, dask.address)
    assert column(workspace, "d", "y") == [1, 1, 1]


def test_a_measurement_that_equals_a_code_is_kept(workspace, shared, dask):
    workspace.add_rules({"kind": "offset", "channel": "w", "offset": 1})
    store_lines(workspace, *(f"m w={w} {n}000000000" for n, w in enumerate([-998, -999, -1000], 1)))
    run_both_ways(workspace, dask.address)
    [device] = workspace.series()["device"]
    assert workspace.query(device)["value"].to_list() == [-997, -998, -999]


def test_workers_derive_a_site_and_know_what_a_fills_values_mean(workspace, shared, dask, write):
    header = TOA5_HEADER.replace('"Smp","Avg"', '"Smp","Tot"')
    # There are enough files for their signatures to be used.
    files = [write(header + toa5_rows(n * 10, n * 10 + 8), f"{n}.dat") for n in range(40)]
    workspace.ingest(files[:-1], "d", timezone="UTC")
    deployment = {"kind": "deployment", "site": "s", "device": "d", "channels": ["temp", "level"]}
    workspace.add_rules([deployment, {"kind": "fill", "device": "s", "max_gap": "5m"}])
    workspace.ingest(files[-1], "d", timezone="UTC", run=False)
    run_both_ways(workspace, dask.address)
    assert [len(column(workspace, "s", name)) for name in ("temp", "level")] == [398, 320]


def test_workers_derive_visits_and_ratings_with_the_rules_of_other_sites(
    workspace, shared, dask, write
):
    give_station(workspace, write, run=False)
    workspace.add_rules({"kind": "deployment", "site": "lab", "device": "old", "compare": True})
    run_both_ways(workspace, dask.address)
    assert_station(workspace)
    workspace.ingest(write(table({0: 5}), "lab.csv"), "lab", run=False)
    run_both_ways(workspace, dask.address)
    assert_station(workspace)


def test_approved_values_and_what_reads_them_are_the_same_on_a_cluster(
    workspace, shared, dask, write
):
    for device in ("d", "e"):
        workspace.ingest(write(table([1, 2, 3])), device)
    workspace.add_rules({"kind": "formula", "channel": "y", "expression": "2 * x"})
    workspace.approve("d", "x", start=at(0), until=at(9), reason="reviewed")
    for device in ("d", "e"):
        workspace.ingest(write(table({5: 7, 20: 8}), "late.csv"), device, run=False)
    assert run_both_ways(workspace, dask.address).held
    assert column(workspace, "d", "y") == [2, 4, 6, 16]
