"""A receiver of alerts on loopback, and a gateway whose time a test plays."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from upriver.api.alerts.alerter import Alerter
from upriver.api.alerts.sending import forget_ended
from upriver.api.alerts.settings import parse_alerts
from upriver.api.problems.listing import ProblemFinder
from upriver.engine.folder import read_settings
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.times import MINUTE, SECOND
from upriver.workspace import engine_of

TOKEN = "s3cr3t-t0ken"


class Receiver:
    """Takes Apprise's JSON by POST, and heartbeats by GET."""

    def __init__(self):
        self.messages, self.pings, self.is_down = [], 0, False
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if not receiver.is_down:
                    receiver.messages.append(message)
                self.answer()

            def do_GET(self):
                receiver.pings += not receiver.is_down
                self.answer()

            def answer(self):
                self.send_response(500 if receiver.is_down else 200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        place = f"127.0.0.1:{self._server.server_port}/{TOKEN}"
        self.url, self.heartbeat = f"json://{place}", f"http://{place}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def take(self):
        """The bodies that have come since the last call."""
        taken, self.messages = self.messages, []
        return [message["message"] for message in taken]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class PlayedGateway:
    """Does what a service does, on one thread. It replaces the system's clock."""

    def __init__(self, workspace, monkeypatch):
        self.workspace, self.engine = workspace, engine_of(workspace)
        self.now = time.time_ns() // MINUTE * MINUTE
        self.components = []
        monkeypatch.setattr(time, "time_ns", lambda: self.now)
        self.restart()

    def configure(self, settings):
        (self.workspace.path / "upriver.toml").write_text(settings)

    def restart(self):
        self._run = LiveRun(self.engine, decodes=True)
        self._sources = {}
        self.finder, self._alerter = ProblemFinder(is_brief=False), Alerter(self.workspace.path)

    def receive(self, rows, ago=0):
        """Stores one tick with a row of values for each device."""
        moment = (self.now - ago) // SECOND
        self.store({d: [json.dumps({"time": moment, **values})] for d, values in rows.items()})

    def store(self, lines, format="jsonl"):
        parts = []
        for device, own in lines.items():
            source = Source.of_collector(f"from_{device}", "tcp://127.0.0.1:1", format, device)
            source = self._sources.setdefault(device, source)
            parts.append(Arrived(source, [line.encode() for line in own], [self.now] * len(own)))
        self._run.commit(parts)

    def look(self):
        """One round of alerts. Returns the problems by id."""
        with self.engine.snapshot() as snapshot:
            now = self._alerter.now(snapshot)
            found = self.finder.find(snapshot, now=now, components=self.components)
        path = self.workspace.path
        self.report = self._alerter.send(parse_alerts(read_settings(path), path), found)
        forget_ended(self.engine, found)
        return {problem.id: problem for problem in found.problems}

    def play(self, steps, rows=None, every=5 * MINUTE):
        """Lets time pass, with the same rows and a look at each step."""
        for _ in range(steps):
            self.now += every
            if rows:
                self.receive(rows)
            found = self.look()
        return found
