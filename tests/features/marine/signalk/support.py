"""A served vessel that is fed deltas, and clients for it."""

import json
import re
import time
from contextlib import contextmanager

import httpx
from servers import free_port
from serving import Served, connect
from websockets.sync.client import connect as open_socket

from upriver.model.times import format_time

BOAT = "vessels.urn:mrn:imo:mmsi:234567890"
OTHER = "vessels.urn:mrn:imo:mmsi:244000001"
PATIENCE = 20
REMEMBERING = '[signalk]\nforget_after = "30000d"\n'  # so that old logs are listed


class Boat:
    """Tests that share one use paths of their own."""

    def __init__(self, workspace, settings="", serve=""):
        self.workspace, port = workspace, free_port()
        keys = (
            f'url = "tcp://127.0.0.1:{port}"\nlisten = true\nformat = "signalk"\ndevice = "{BOAT}"'
        )
        (workspace.path / "upriver.toml").write_text(
            f'[serve]\ntick = "20ms"\n{serve}\n[collect.deck]\n{keys}\n{settings}'
        )
        self.served = Served(workspace.path, (), workspace.path / "serve.log")
        self.feed = connect(port)
        self.http = httpx.Client(base_url=f"{self.served.url}/signalk", timeout=PATIENCE)

    def close(self):
        self.feed.close()
        self.http.close()
        self.served.kill()

    def send(self, path, *values, context=BOAT):
        lines = (json.dumps(delta({path: value}, context=context)) + "\n" for value in values)
        self.feed.sendall("".join(lines).encode())

    def send_all(self, deltas):
        self.feed.sendall("".join(json.dumps(each) + "\n" for each in deltas).encode())

    def get(self, path, status=200, **parameters):
        answer = self.http.get(path, params=parameters)
        assert answer.status_code == status, answer.text
        return answer.json()

    @contextmanager
    def listen(self, query="subscribe=none", endpoint="stream", at=None, **options):
        url = f"ws{(at or self.served.url).removeprefix('http')}/signalk/v1/{endpoint}?{query}"
        with open_socket(url, max_size=None, proxy=None, close_timeout=1, **options) as socket:
            yield Listener(socket)


class Listener:
    def __init__(self, socket):
        self.socket, self.deltas, self._waiting = socket, [], []
        self.hello = self.message()

    def message(self):
        return json.loads(self.socket.recv(PATIENCE))

    def ask(self, verb, path, context="vessels.self", **keys):
        """Returns once the server has acted on it."""
        request = {"context": context, verb: [{"path": path, **keys}], "requestId": "r"}
        self.socket.send(json.dumps(request))
        while "requestId" not in (message := self.message()):
            self._keep(message)
        assert message["statusCode"] == 200, message

    def take(self, count):
        """The next values, each with its context, source and time."""
        while len(self._waiting) < count:
            self._keep(self.message())
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def values(self, count):
        return [item["value"] for item in self.take(count)]

    def _keep(self, message):
        self.deltas.append(message)
        for update in message["updates"]:
            about = {"context": message["context"], "timestamp": update.get("timestamp")}
            self._waiting += [item | about for item in update.get("values", [])]


def ago(seconds, now=None):
    return format_time((now or time.time_ns()) - round(seconds * 1000) * 10**6)


def apps_url(served):
    return re.search(r"The apps are at (\S+)", served.messages)[1]


def delta(values, time=None, context=BOAT, source="probe"):
    update = {"$source": source, "values": [{"path": p, "value": v} for p, v in values.items()]}
    return {"context": context, "updates": [update | ({"timestamp": time} if time else {})]}
