"""`upriver serve` as a real process."""

import signal
import socket
import subprocess

import pytest
from helpers import UPRIVER
from servers import wait_for

import upriver


class Served:
    def __init__(self, folder, words, log):
        self.log = log
        with log.open("w") as messages:
            command = [*UPRIVER, "-C", str(folder), "serve", "--port", "0", *map(str, words)]
            self.process = subprocess.Popen(command, stderr=messages)
        wait_for(lambda: "Serving" in self.messages or self.process.poll() is not None, "serve")
        assert self.process.poll() is None, self.messages
        line = next(line for line in self.messages.splitlines() if line.startswith("Serving"))
        self.url = line.partition(" at ")[2]

    @property
    def messages(self):
        return self.log.read_text()

    def stop(self):
        """A clean shutdown, which must succeed."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(20) == 0, self.messages
        assert "Traceback" not in self.messages

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def serve(tmp_path):
    """`serve(workspace, settings, *options)` writes `upriver.toml` if given, and starts serving."""
    started = []

    def start(workspace, settings=None, *words):
        if settings is not None:
            (workspace.path / "upriver.toml").write_text(settings)
        started.append(Served(workspace.path, words, tmp_path / f"serve-{len(started)}.log"))
        return started[-1]

    yield start
    for served in started:
        served.kill()


def connect(port):
    """To a listening collector, once it is there."""
    found = []

    def attempt():
        try:
            found.append(socket.create_connection(("127.0.0.1", port)))
        except ConnectionRefusedError:
            return False
        return True

    wait_for(attempt, f"port {port}")
    return found[0]


def values(workspace, device, channel, name="value", **options):
    """So far; none if the series does not exist yet."""
    try:
        return workspace.query(device, channel, **options)[name].to_list()
    except upriver.NotFoundError:
        return []
