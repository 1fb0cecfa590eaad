"""An S3 server for tests: moto's, in a process of its own, on loopback."""

import itertools
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import tomli_w

from upriver.clients.buckets import BucketKeys

REGION, ACCESS_KEY, SECRET_KEY = "us-east-1", "dummy-access-key", "dummy-secret-key"

# Each line of input closes or reopens the port. The objects stay, in the process's memory.
_SERVER = """
import logging, sys, threading
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

logging.disable()
app, port = create_backend_app("s3"), 0
while True:
    server = make_server("127.0.0.1", port, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    print(port := server.port, flush=True)
    if not sys.stdin.readline():
        break
    server.shutdown()
    server.server_close()
    print(port, flush=True)
    if not sys.stdin.readline():
        break
"""


class S3Server:
    def __init__(self):
        self.process = subprocess.Popen(
            [sys.executable, "-c", _SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.endpoint = f"http://127.0.0.1:{int(self.process.stdout.readline())}"
        self._numbers = itertools.count()

    def new_bucket(self):
        name = f"bucket-{next(self._numbers)}"
        httpx.put(f"{self.endpoint}/{name}", timeout=120, trust_env=False).raise_for_status()
        return name

    def _switch(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline()

    @contextmanager
    def down(self):
        self._switch()
        try:
            yield
        finally:
            self._switch()

    def close(self):
        self.process.kill()
        self.process.communicate()


class S3:
    """One bucket. `with s3.down():` refuses connections, and the data is there afterwards."""

    region, access_key, secret_key = REGION, ACCESS_KEY, SECRET_KEY

    def __init__(self, server):
        self.endpoint, self.down = server.endpoint, server.down
        self.name = server.new_bucket()
        self.url = f"s3://{self.name}"

    def keys(self, prefix=""):
        """As `BucketKeys` takes them."""
        return {
            "url": f"{self.url}/{prefix}".rstrip("/"),
            "endpoint": self.endpoint,
            "region": REGION,
            "access_key": {"env": "TEST_S3_ACCESS_KEY"},
            "secret_key": {"env": "TEST_S3_SECRET_KEY"},
        }

    def toml(self, prefix=""):
        """The same, as lines for a table of `upriver.toml`."""
        return "".join(
            f'{key} = {{ env = "{value["env"]}" }}\n'
            if isinstance(value, dict)
            else tomli_w.dumps({key: value})
            for key, value in self.keys(prefix).items()
        )

    def open(self, prefix=""):
        return BucketKeys(**self.keys(prefix)).open(Path())


@pytest.fixture(scope="session")
def s3_server():
    """Also puts the dummy keys in the environment, for this process and those it starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_S3_ACCESS_KEY", ACCESS_KEY)
        patch.setenv("TEST_S3_SECRET_KEY", SECRET_KEY)
        server = S3Server()
        yield server
        server.close()


@pytest.fixture
def s3(s3_server):
    return S3(s3_server)
