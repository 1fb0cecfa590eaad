"""A laptop follows a real repository."""

import os
import subprocess

import pytest
from dropping import set_zone, streams
from helpers import TOA5_HEADER, column, store_of, toa5_rows
from servers import program, wait_for
from serving import values

import upriver
from upriver.collect.transports import collector_for
from upriver.features.git.collector import GitCollector
from upriver.service.settings import Settings

RAW = "bvre-waterquality-raw_1.csv"
SETTINGS = '[collect.lake]\nurl = "git+file://../raw"\nbranch = "data"\ndevice = "lake"\n'


def rows(first, stop):
    return (TOA5_HEADER + toa5_rows(first, stop)).encode()


class Remote:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-b", "data")

    def git(self, *words):
        identity = ["-c", "user.name=gateway", "-c", "user.email=gateway@example.org"]
        alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = [program("git"), *identity, *words]
        return (
            subprocess.run(command, cwd=self.folder, env=alone, check=True, capture_output=True)
            .stdout.decode()
            .strip()
        )

    def commit(self, content, name=RAW):
        (self.folder / name).write_bytes(content)
        self.git("add", "-A")
        self.git("commit", "-m", "data")


@pytest.fixture
def remote(tmp_path, workspace):
    set_zone(workspace)
    (workspace.path / "upriver.toml").write_text(SETTINGS)
    return Remote(tmp_path / "raw")


def test_history_gives_what_the_last_commit_lacks_and_appends_are_read_once(remote, workspace, cli):
    remote.commit(b"# Beaverdam\n", "README.md")
    for content in (rows(0, 2), rows(0, 4)[:-3], rows(0, 5), b"", rows(5, 6), rows(5, 8)):
        remote.commit(content)
    remote.git("rm", RAW)
    remote.commit(rows(8, 9), "bvre-waterquality-raw_2.csv")
    assert cli("collect", "lake", "--json").json == {"count": 3, "problems": []}
    assert streams(workspace) == [rows(0, 5), rows(5, 8), rows(8, 9)]
    assert cli("collect", "lake").out == "lake: 0 new records\n"

    remote.commit(rows(8, 12), "bvre-waterquality-raw_2.csv")
    cli("collect", "lake")
    assert streams(workspace)[2:] == [rows(8, 12)]
    assert column(workspace, "lake", "RECORD") == list(range(12))
    journal = store_of(workspace).journal
    assert (
        f"#{remote.git('rev-parse', 'HEAD')}:"
        in journal.record(journal.streams()[-1].last_record).url
    )


def test_changed_line_endings_and_a_purged_history_repeat_and_lose_nothing(remote, workspace, cli):
    remote.commit(rows(0, 3))
    remote.commit(rows(0, 5).replace(b"\r\n", b"\n"))
    cli("collect", "lake")
    remote.git("checkout", "--orphan", "purged")
    remote.commit(rows(4, 7))
    remote.git("branch", "-M", "data")
    cli("collect", "lake")
    assert workspace.query("lake", "RECORD").select("value", "flag").rows() == [
        (n, 2) for n in range(7)
    ]


def test_versions_on_a_merged_branch_count(remote, workspace, cli):
    remote.commit(rows(0, 2))
    remote.git("checkout", "-b", "gateway")
    remote.commit(rows(0, 4))
    remote.commit(rows(4, 6))
    remote.git("checkout", "data")
    remote.git("merge", "--no-ff", "-m", "merge", "gateway")
    cli("collect", "lake")
    assert streams(workspace) == [rows(0, 4), rows(4, 6)]


def test_a_file_that_cannot_be_used_does_not_hold_up_the_rest(remote, workspace, cli):
    (remote.folder / "link-raw_1.csv").symlink_to(RAW)
    remote.commit(b"version https://git-lfs.github.com/spec/v1\n", "large-raw_1.csv")
    remote.commit(rows(0, 2))
    assert "large-raw_1.csv in commit" in cli("collect", "lake", code=1).err
    assert streams(workspace) == [rows(0, 2)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"data"', '"main"', "there is no branch main"),
        ("../raw", "../absent", "git fetch failed"),
        ("device", 'files = "*.dat"\ndevice', "no file on data matches `files` (*.dat)"),
        ("git+file://../raw", "git+https://me:hunter2@127.0.0.1/raw", "must not hold a password"),
    ],
)
def test_mistakes_are_named(old, new, message, remote, workspace, cli):
    remote.commit(rows(0, 2))
    (workspace.path / "upriver.toml").write_text(SETTINGS.replace(old, new))
    said = cli("collect", "lake", code=1).err
    assert message in said
    assert "hunter2" not in said


def test_the_address_that_ssh_users_copy_is_a_repository():
    assert collector_for("git@example.org:lake/bvre-data-raw.git") is GitCollector


def test_a_server_keeps_following(remote, workspace, serve, cli):
    remote.commit(rows(0, 2))
    served = serve(workspace, SETTINGS + 'every = "100ms"', "--only", "lake", "--only", "store")
    wait_for(lambda: values(workspace, "lake", "RECORD") == [0, 1], "the first rows")
    remote.commit(rows(0, 3))
    wait_for(lambda: values(workspace, "lake", "RECORD") == [0, 1, 2], "the next row")
    assert "already being served" in cli("collect", "lake", code=1).err
    served.stop()


def test_a_laptop_rebuilds_what_a_gateway_published(remote, workspace, cli, data, tmp_path):
    for name in ("raw.git", "processed.git"):
        remote.git("init", "--bare", tmp_path / name)
    with upriver.init(tmp_path / "gateway") as gateway:
        publishing = 'type = "git"\ndevice = "lake"\nlake = "fcre"\nsite = "weir"\nseries = "level"\nraw = "../raw.git"\nprocessed = "../processed.git"'
        (gateway.path / "upriver.toml").write_text(f"[publish.lake]\n{publishing}")
        set_zone(gateway)
        for name in ("waterlevel_nul_tail.csv", "waterlevel_nul_middle.csv"):
            gateway.ingest(data / "loggers/fcr" / name, "lake")
            assert (
                Settings(gateway.path).publishers["lake"].sync_once("lake", "gateway").problems
                == []
            )
        following = SETTINGS.replace("../raw", "../raw.git").replace('"data"', '"fcre-weir-data"')
        (workspace.path / "upriver.toml").write_text(following)
        cli("collect", "lake")
        assert streams(workspace) == streams(gateway)
        assert workspace.query("lake").equals(gateway.query("lake"))
