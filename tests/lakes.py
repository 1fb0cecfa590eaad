"""Real bare repositories, a gateway that publishes to them, and people with clones."""

import csv
import io
import json
import os
import re
import subprocess
from datetime import datetime

import pytest
from helpers import TOA5_HEADER, toa5_rows

import upriver
from upriver.features.git.publish.draft import SyncRequest
from upriver.model.times import parse_time
from upriver.service.settings import Settings

BRANCH = "bvre-platform-data"


def processed(number=1):
    return f"bvre-wq-processed_{number}.csv"


def raw(number=1):
    return f"bvre-wq-raw_{number}.csv"


def git(folder, *words, check=True, author="Ada"):
    names = {f"GIT_{role}_NAME": author for role in ("AUTHOR", "COMMITTER")}
    mails = {f"GIT_{role}_EMAIL": "someone@example.org" for role in ("AUTHOR", "COMMITTER")}
    own = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_EDITOR": "true"}
    done = subprocess.run(
        ["git", "-C", folder, *words], capture_output=True, env=os.environ | names | mails | own
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf_8_sig"))))


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_spreadsheet(rows, form="{0.month}/{0.day}/{0.year} {0.hour}:{0:%M}", digits=2, **dialect):
    def shown(name, cell):
        if name == "time":
            return form.format(datetime.fromisoformat(cell))
        return f"{round(float(cell), digits):.15g}" if cell else "NA"

    saved = [{name: shown(name, cell) for name, cell in row.items()} for row in rows]
    return "\ufeff" + as_csv(saved, lineterminator="\r\n", **dialect)


def offers(problem):
    """The answers that a stopped file offers, with how many rows each says that it deletes."""
    found = re.findall(r'"([^"]+)"[^"(]*\(deletes ([\d,]+) row', problem)
    return {message: int(count.replace(",", "")) for message, count in found}


class Lake:
    def __init__(self, folder):
        self.folder, self._open = folder, []
        self.keys = {}  # for every gateway
        for side in ("raw", "processed"):
            git(folder, "init", "--bare", "--template=", "-b", BRANCH, f"{side}.git")

    def gateway(self, name="gateway", zone="UTC", **keys):
        self._open.append(gateway := Gateway(self, name, zone, keys))
        return gateway

    def clone(self, author="Ada", side="processed"):
        return Clone(self, author, side)

    def names(self, side="processed", branch=BRANCH):
        listing = git(self.folder / f"{side}.git", "ls-tree", "--name-only", branch, check=False)
        return listing.decode().split()

    def read(self, name, branch=BRANCH):
        side = "raw" if "-raw_" in name else "processed"
        return git(self.folder / f"{side}.git", "cat-file", "blob", f"{branch}:{name}")

    def rows(self, number=1):
        return rows_of(self.read(processed(number)))

    def table(self, shelf=None):
        """All the processed files, read as the manual says, with those retired to `shelf`."""
        index = "bvre-wq-processed.json"
        files = json.loads(self.read(index))["files"] if index in self.names() else [{"id": 1}]

        def rows(file):
            if "archived" not in file:
                return self.rows(file["id"])
            return rows_of((shelf / file["archived"]["as"]).read_bytes()) if shelf else []

        return [
            row
            for file in files
            for row in rows(file)
            if "from" not in file or parse_time(row["time"]) >= parse_time(file["from"])
        ]

    def column(self, name, number=1):
        return [row[name] for row in self.rows(number)]

    def tip(self, side="processed"):
        return git(self.folder / f"{side}.git", "rev-parse", BRANCH).decode().strip()

    def hook(self, side, name, script):
        (path := self.folder / f"{side}.git" / "hooks" / name).parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def close(self):
        for gateway in self._open:
            gateway.workspace.close()


class Gateway:
    def __init__(self, lake, name, zone, keys):
        self.lake, self.path, self.logged = lake, lake.folder / name, 0
        if (self.path / "upriver.toml").exists():
            self.workspace = upriver.open(self.path, author="gateway")
            return
        self.workspace = upriver.init(self.path, author="gateway")
        if zone:
            self.workspace.add_rules({"kind": "device", "device": "bvr", "timezone": zone})
        self.configure(**keys)

    def configure(self, more="", **keys):
        keys = self.lake.keys | keys
        keys = {"type": "git", "device": "bvr", "lake": "bvre", "site": "platform"} | keys
        keys = {"series": "wq", "raw": "../raw.git", "processed": "../processed.git"} | keys
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        (self.path / "upriver.toml").write_text(f"[publish.lake]\n{lines}{more}")

    def receive(self, content, name="logger.dat"):
        path = self.path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.workspace.ingest(path, "bvr")
        return self

    def undo(self):
        self.workspace.undo(self.workspace.log()[0]["commit"])
        return self

    def log(self, rows):
        """The logger's file grows by so many rows."""
        self.logged += rows
        return self.receive(TOA5_HEADER + toa5_rows(0, self.logged))

    def rule(self, kind, stack=False, **keys):
        return self.workspace.add_rules({"kind": kind, "device": "bvr"} | keys, stack=stack)

    def attempt(self, name="lake", **request):
        publisher = Settings(self.path, [name]).publishers[name]
        publisher.request = SyncRequest(**request)
        return publisher.sync_once(name, "gateway")

    def sync(self, **request):
        synced = self.attempt(**request)
        assert synced.problems == []
        return synced.summary

    def edits(self):
        return self.workspace.rules().filter(kind="edit")


class Clone:
    def __init__(self, lake, author, side):
        self.path, self.author = lake.folder / f"{author}-{side}", author
        git(lake.folder, "clone", "--template=", f"{side}.git", self.path)
        self.git("symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")

    def git(self, *words, check=True):
        return git(self.path, *words, check=check, author=self.author).decode().strip()

    def rows(self, number=1):
        return rows_of((self.path / processed(number)).read_bytes())

    def save(self, content, name=None, message="Correct values"):
        data = content.encode() if isinstance(content, str) else content
        (self.path / (name or processed())).write_bytes(data)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def edit(self, changes, number=1, write=as_csv):
        """`changes` has new cells by the row's index, or None to delete the row."""
        rows = [
            row | changes.get(index, {})
            for index, row in enumerate(self.rows(number))
            if changes.get(index, {}) is not None
        ]
        return self.save(write(rows), processed(number))

    def pull(self, *options):
        self.git("pull", "--no-rebase", *options, "origin", BRANCH)
        return self

    def push(self, *options):
        self.git("push", *options, "origin", f"HEAD:{BRANCH}")

    def publish(self, changes, number=1, write=as_csv):
        commit = self.pull().edit(changes, number, write)
        self.push()
        return commit

    def revert(self, commit):
        self.pull().git("revert", "--no-edit", commit)
        self.push()

    def answer(self, verb, number=1):
        where = {"Keep": "in", "Drop": "from"}[verb]
        self.say(f"{verb} newer data {where} {processed(number)}")

    def say(self, message):
        self.pull().git("commit", "--allow-empty", "-m", message)
        self.push()

    def merge_request(self, how, keep="theirs"):
        """Brings her commits onto the server's branch. In a conflict, one whole side is kept."""
        own = self.git("rev-parse", "HEAD")
        self.git("fetch")
        if how in ("upload", "squash by line"):
            changed = self.git("diff", "--name-only", f"origin/{BRANCH}...{own}").split()
            self.git("reset", "--hard", f"origin/{BRANCH}")
            if how == "upload":
                self.git("checkout", own, "--", *changed)
            else:
                self.git("merge", "--squash", "-X", keep, own)
            self.git("commit", "--allow-empty", "-m", "Fix")
        elif how == "pull":
            self.git("pull", "--no-rebase", "origin", BRANCH, check=False)
            keep = {"theirs": "ours", "ours": "theirs"}[keep]
        elif how == "rebase":
            self.git("rebase", f"origin/{BRANCH}", check=False)
        else:
            self.git("reset", "--hard", f"origin/{BRANCH}")
            option = "--squash" if how == "squash" else "--no-ff"
            self.git("merge", option, "-m", "Merge pull request", own, check=False)
        if conflicts := self.git("diff", "--name-only", "--diff-filter=U").split():
            self.git("checkout", f"--{keep}", *conflicts)
            self.git("add", "-A")
        if how == "squash" or (conflicts and how != "rebase"):
            self.git("commit", "--allow-empty", "--no-edit", *["-m", "Fix"] * (how == "squash"))
        elif conflicts:
            self.git("rebase", "--continue")
        self.push()


@pytest.fixture
def lake(tmp_path):
    yield (made := Lake(tmp_path))
    made.close()


@pytest.fixture
def gateway(lake):
    """One that has published twenty rows."""
    made = lake.gateway().log(20)
    made.sync()
    return made
