"""Signal K servers as processes, each with a TCP feed going in and a WebSocket coming out."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from websockets.exceptions import InvalidHandshake
from websockets.sync.client import ClientConnection, connect

from bench.measure import cpu_seconds, free_port, resident_megabytes
from bench.needs import PEERS
from bench.sailing import BOAT

PATIENCE = 60  # seconds

Launch = Callable[[Path, int, int], list[str | Path]]
"""Sets a server up in a folder, for a feed's port and an HTTP port. Returns its command."""


class Running(NamedTuple):
    pid: int
    port: int
    feed: socket.socket
    stream: ClientConnection

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def megabytes(self, *, peak: bool) -> float:
        return resident_megabytes(self.pid, peak=peak)


def upriver_server(
    folder: Path, feed: int, port: int, rules: Sequence[dict[str, Any]] = ()
) -> list[str | Path]:
    import upriver

    with upriver.init(folder / "workspace") as workspace:
        for rule in rules:
            workspace.add_rules(rule)
    (workspace.path / "upriver.toml").write_text(
        f'[collect.feed]\nurl = "tcp://127.0.0.1:{feed}"\nformat = "nmea0183"\ndevice = "{BOAT}"\n'
    )
    return [sys.executable, "-m", "upriver", "-C", workspace.path, "serve", "--port", str(port)]


def signalk_server(folder: Path, feed: int, port: int) -> list[str | Path]:
    """It listens on every interface, so it is started only where loopback is the only one."""
    if not is_isolated():
        raise OSError("there is no loopback-only network namespace to run it in")
    source = {"type": "tcp", "host": "127.0.0.1", "port": feed}
    options = {"type": "NMEA0183", "logging": False, "subOptions": source}
    provider = {"id": "feed", "pipeElements": [{"type": "providers/simple", "options": options}]}
    settings = {"port": port, "mdns": False, "pipedProviders": [provider]}
    (folder / "settings.json").write_text(json.dumps(settings))
    return ["node", PEERS / "node_modules/signalk-server/bin/signalk-server", "-c", folder]


def is_isolated() -> bool:
    """Whether no interface but loopback is up. A new namespace may list tunnels that are down."""
    try:
        links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    except (OSError, subprocess.CalledProcessError):
        return False
    return [link["ifname"] for link in links if link] == ["lo"]


@contextmanager
def running(launch: Launch) -> Iterator[Running]:
    with TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        port = free_port()
        command = launch(Path(folder), listener.getsockname()[1], port)
        log = Path(folder, "log")
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder)
        try:
            listener.settimeout(PATIENCE)
            with listener.accept()[0] as feed, _open_stream(port) as stream:
                feed.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                stream.recv(PATIENCE)  # the hello
                yield Running(process.pid, port, feed, stream)
        except Exception:
            print(log.read_text(errors="replace")[-2000:], file=sys.stderr)
            raise
        finally:
            process.kill()
            process.wait()


def _open_stream(port: int) -> ClientConnection:
    url = f"ws://127.0.0.1:{port}/signalk/v1/stream?subscribe=all&sendCachedValues=false"
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return connect(url, compression=None, max_size=None, max_queue=None, proxy=None)
        except (OSError, InvalidHandshake):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
