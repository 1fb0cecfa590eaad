"""Served workspaces that the tests of a session share."""

import socket
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from serving import Served

import upriver


class Site:
    def __init__(self, workspace, served, tokens):
        self.workspace, self.served, self.tokens = workspace, served, tokens
        self.url, self.port = served.url, httpx.URL(served.url).port
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=20)

    def connect(self, data=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=20)
        connection.sendall(data)
        return connection

    def stored_bytes(self):
        """Read by another process: closing a database's file here would drop SQLite's locks."""
        command = ["find", self.workspace.path, "-type", "f", "-exec", "cat", "{}", "+"]
        return subprocess.run(command, capture_output=True).stdout


@contextmanager
def serving(folder, settings):
    with upriver.init(folder / "workspace") as workspace:
        tokens = {name: workspace.add_token(name, name) for name in ("read", "ingest", "admin")}
        (workspace.path / "upriver.toml").write_text(f'[serve]\ntick = "10ms"\n{settings}')
        site = Site(workspace, Served(workspace.path, (), folder / "serve.log"), tokens)
        try:
            with site.http:
                yield site
            site.served.stop()
        finally:
            site.served.kill()


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """The default access settings."""
    with serving(tmp_path_factory.mktemp("local"), "") as site:
        yield site


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    settings = "require_tokens = true\nmax_body = 4096\n"
    with serving(tmp_path_factory.mktemp("guarded"), settings) as site:
        yield site
