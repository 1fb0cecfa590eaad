import json
from contextlib import ExitStack

import pytest
from helpers import Cli
from releases.answers import unpack
from releases.peers import replace_in, sql

import upriver


class Release:
    """A fresh copy of one fixture. `expected` is what the release said about it."""

    def __init__(self, name, folder, stack, monkeypatch, capture):
        self.folder, self.expected = folder, unpack(name, folder)
        self._stack, self._monkeypatch, self._capture = stack, monkeypatch, capture

    def open(self, name="workspace"):
        return self._stack.enter_context(upriver.open(self.folder / name, author="tester"))

    def cli(self, *words, code=0):
        return Cli(self.folder / "workspace", self._monkeypatch, self._capture)(*words, code=code)

    def move(self, old, new, name="workspace"):
        """Gives a server's old address the one that it has in this test."""
        replace_in(self.folder / name / "upriver.toml", old, new)

    def sql(self, statement, *values, name="workspace"):
        """Only while the workspace is not open."""
        return sql(self.folder / name / "store/upriver.db", statement, *values)

    def set_bookmark(self, name, value):
        self.sql("UPDATE bookmarks SET value = ? WHERE name = ?", json.dumps(value), name)


@pytest.fixture
def release(tmp_path, monkeypatch, capfdbinary):
    with ExitStack() as stack:
        yield lambda name: Release(name, tmp_path / name, stack, monkeypatch, capfdbinary)
