"""Real processes: killed, out of disk, and side by side."""

import random
import resource
import signal
import subprocess
import time

import pytest
from helpers import TOA5_HEADER, UPRIVER, column, store_of, table, toa5_rows

import upriver

ROWS = 150_000
SPIKE = {"kind": "check", "test": "spike", "channel": "temp", "suspect_threshold": 0.4}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals"),
]


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.dat"
    path.write_bytes((TOA5_HEADER + toa5_rows(0, ROWS)).encode())
    return path


def command(workspace, *words):
    return [*UPRIVER, "-C", str(workspace.path), *map(str, words)]


def assert_finishes(workspace, words):
    subprocess.run(command(workspace, *words), check=True, capture_output=True)
    assert workspace.verify(rebuild=True).problems == []
    assert workspace.series()["count"].to_list() == [ROWS] * 3
    # The temperature is a sawtooth, and both rows at each of its drops are spikes.
    assert column(workspace, "d", "temp", "flag").count(3) == 2 * (ROWS // 977)


def is_writing(workspace, earlier):
    return {*workspace.path.glob("store/draft-*")} - earlier


@pytest.mark.parametrize("verb", ["ingest", "run"])
def test_a_killed_command_leaves_a_sound_workspace_and_can_be_repeated(verb, workspace, large_file):
    workspace.add_rules(SPIKE)
    words = ["ingest", large_file, "--device", "d", "--timezone", "UTC"]
    if verb == "run":
        workspace.ingest(large_file, "d", timezone="UTC", run=False)
        words = ["run"]
    chance, interrupted = random.Random(1), 0
    for attempt in range(6):
        earlier = is_writing(workspace, set())
        with subprocess.Popen(command(workspace, *words), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not is_writing(workspace, earlier):
                time.sleep(0.002)
            time.sleep(chance.random() * 0.08 * attempt)
            process.kill()
        assert workspace.verify().problems == []
        counts = workspace.series()["count"].to_list()
        assert counts in ([], [ROWS] * 3)
        interrupted += not counts
    assert interrupted
    assert_finishes(workspace, words)


@pytest.mark.parametrize("limit", [60_000, 400_000])
def test_a_write_that_fails_changes_nothing(limit, workspace, large_file):
    workspace.add_rules(SPIKE)
    words = ["ingest", large_file, "--device", "d", "--timezone", "UTC"]
    failed = subprocess.run(
        command(workspace, *words),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1
    assert "cannot write" in failed.stderr and "Traceback" not in failed.stderr
    assert len(workspace.log()) == 1
    assert_finishes(workspace, words)


def test_a_full_disk_changes_nothing(small_disk, large_file):
    with upriver.init(small_disk.folder / "w") as workspace:
        workspace.add_rules(SPIKE)
        words = ["ingest", large_file, "--device", "d", "--timezone", "UTC"]
        for size in ("600k", "50m"):
            failed = subprocess.run(command(workspace, *words), capture_output=True, text=True)
            assert failed.returncode == 1 and "Free some space" in failed.stderr
            assert workspace.verify().problems == [] and len(workspace.log()) == 1
            small_disk.resize(size)
        assert_finishes(workspace, words)


def test_writers_wait_for_each_other_while_a_reader_keeps_its_snapshot(
    workspace, write, large_file
):
    workspace.ingest(large_file, "d", timezone="UTC")
    workspace.add_rules({"kind": "mask", "record": 1, "where": "value < 0"})
    with upriver.open(workspace.path) as reader, store_of(reader).reading():
        before = reader.query("d", "temp")
        commands = [
            ["ingest", write(table([n]), f"{n}.csv"), "--device", f"d{n}"] for n in range(3)
        ]
        commands += [["undo", 1], ["backup", workspace.path.parent / "copy"]]
        processes = [
            subprocess.Popen(command(workspace, *c), stdout=subprocess.DEVNULL) for c in commands
        ]
        assert [process.wait() for process in processes] == [0] * 5
        workspace.compact()
        store_of(reader).slices.cache.clear()
        assert reader.query("d", "temp").equals(before)
    assert workspace.series()["device"].to_list() == ["d0", "d1", "d2"]
    with upriver.open(workspace.path.parent / "copy") as copy:
        assert copy.verify(rebuild=True).problems == []
