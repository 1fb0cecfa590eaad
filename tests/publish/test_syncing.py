"""What any scheduled publisher leaves for `status`."""

import threading

import pytest

import upriver
from upriver.clients.connections import Secret
from upriver.model.errors import StoreError, UpriverError
from upriver.publish.syncing import Synced, SyncingPublisher, SyncSettings
from upriver.store.bookmarks import Bookmarks


class LoginSettings(SyncSettings):
    password: Secret


class Scripted(SyncingPublisher):
    def sync(self, context):
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


@pytest.fixture
def site(tmp_path):
    with upriver.init(tmp_path / "site") as workspace:
        (workspace.path / "upriver.toml").write_text('[publish.out]\ntype = "scripted"\n')
        (workspace.path / "password").write_text("hunter/2\n")
        yield workspace


def sync(site, outcome, stopping=None):
    publisher = Scripted(LoginSettings(type="scripted", password={"file": "password"}), site.path)
    publisher.outcome = outcome
    return publisher.sync_once("out", "me", stopping)


@pytest.mark.parametrize(
    "error",
    [
        UpriverError("the server refused hunter/2, sent as hunter%2F2"),
        UpriverError("no answer from https://me:hunter3@example.org/a?key=hunter4"),
        UpriverError("the key hunter5 has expired"),
        RuntimeError("hunter6"),
    ],
)
def test_a_failure_is_raised_as_it_is_and_stored_without_secrets(site, error, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter5")
    with pytest.raises(type(error)) as raised:
        sync(site, error)
    [problem] = site.status().sync_problems["out"]
    assert raised.value is error and "failed" in problem and "hunter" not in problem


def test_a_store_that_cannot_be_written_hides_no_outcome(site, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(Bookmarks, "put", full)
    with pytest.raises(UpriverError, match="offline"):
        sync(site, UpriverError("offline"))
    assert sync(site, Synced("", problems=["left out"])).problems == ["left out"]


def test_a_sync_that_was_cut_short_ends_no_problem(site):
    sync(site, Synced("", problems=["left out"]))
    (stopping := threading.Event()).set()
    sync(site, Synced(""), stopping)
    assert site.status().sync_problems == {"out": ["left out"]}
    sync(site, Synced(""))
    assert site.status().sync_problems == {}
