"""Real servers for tests, on free loopback ports."""

import getpass
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest


def free_port(kind=socket.SOCK_STREAM):
    """Below the ephemeral ports, which any connection may take before the server starts."""
    while True:
        with socket.socket(type=kind) as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := 10_000 + secrets.randbelow(22_000)))
            return port


def program(name):
    """Skips the test where a program is missing."""
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
    if not found:
        pytest.skip(f"{name} is not installed")
    return found


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class Broker:
    """Mosquitto with persistence. `url` is open to all; `tls_url` needs `username` and `password`."""

    username, password = "skipper", "fair-winds"

    def __init__(self, folder):
        self.folder, self.process = folder, None
        self.port = self.tls_port = free_port()
        while self.tls_port == self.port:
            self.tls_port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.tls_url = f"mqtts://127.0.0.1:{self.tls_port}"
        self.ca_file = folder / "certificate.pem"
        self.log = folder / "mosquitto.log"
        self._configure()

    def _configure(self):
        certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
        for command in (
            [program("mosquitto_passwd"), "-b", "-c", "passwords", self.username, self.password],
            [program("openssl"), *certify.split()],
        ):
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        lines = [
            # Started by root, it would become a user who cannot read this folder.
            f"user {getpass.getuser()}",
            "per_listener_settings true",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 100000",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            f"listener {self.tls_port} 127.0.0.1",
            f"password_file {self.folder}/passwords",
            f"certfile {self.ca_file}",
            f"keyfile {self.folder}/key.pem",
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def start(self):
        """Does nothing while it runs. Otherwise it comes back on the same ports."""
        if self.process:
            return
        with self.log.open("wb") as log:
            command = [program("mosquitto"), "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(self._is_running, "Mosquitto to start")

    def _is_running(self):
        assert self.process.poll() is None, self.log.read_text()
        return " running" in self.log.read_text()

    def stop(self):
        """An orderly end, which saves sessions and queued messages."""
        self._end(signal.SIGTERM)

    def kill(self):
        """A crash, which loses all since the last orderly end."""
        self._end(signal.SIGKILL)

    def _end(self, number):
        if self.process:
            self.process.send_signal(number)
            self.process.wait(20)
            self.process = None


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Shared, so use topics of your own, and start it again after you end it."""
    server = Broker(tmp_path_factory.mktemp("broker"))
    try:
        server.start()
        yield server
    finally:
        server.kill()
