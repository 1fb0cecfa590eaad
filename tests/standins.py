"""Web servers that stand in for live ones, on free loopback ports."""

import json
import re
import secrets
import threading
from datetime import datetime
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote


class StandIn:
    """Answers with `status` and `body`, and lists its `requests`. Use it in a `with`."""

    status, body, headers = 200, b"", ()

    def __init__(self):
        self.requests, standin = [], self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                self.data = self.rfile.read(int(self.headers.get("content-length", 0)))
                status, body, headers = standin.answer(self)
                standin.requests.append(self)
                self.send_response(status)
                for header in (*headers, ("Content-Length", len(body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client may hang up.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, request):
        return self.status, self.body, self.headers

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Ird(StandIn):
    """InaSAFE Realtime's site. Like Django, it replaces the CSRF token at a login.

    Like inasafe-django, it takes no upload of a grid. It reads the one beside the layer, only once.
    """

    API = "/realtime/api/v1/"
    username, password = "irh", "kata-sandi"
    SHAKE_ID = r"[-_\d]{1,50}"
    NEEDED = (
        ("earthquake", "application/json", "shake_id source_type hazard_path magnitude depth time location location_description"),
        ("flood", "application/x-www-form-urlencoded", "event_id hazard_path data_source source time interval region"),
        ("ash", "application/x-www-form-urlencoded", "volcano_name event_time hazard_path"),
    )  # fmt: skip

    def __init__(self):
        super().__init__()
        self.api = self.url + self.API
        self.events, self.flood_data, self.heartbeats = {}, {}, []
        self.analysed = {}  # the grid of each earthquake
        self.media = {}  # uploaded files, by path
        self.is_down, self.may_delete, self._sessions = False, True, set()

    @property
    def writes(self):
        calls = [f"{r.command} {unquote(r.path).removeprefix(self.API)}" for r in self.requests]
        return [call for call in calls if not call.startswith("GET") and "login" not in call]

    def answer(self, request):
        if self.is_down:
            return 503, b"<h1>Service Unavailable</h1>", ()
        path, _, page = unquote(request.path).partition("?page=")
        if path in self.media:
            return 200, self.media[path], ()
        if path.startswith("/realtime/flood/flood-data/"):
            data = self.flood_data.get(path.split("/")[-2])
            return (200, data, ()) if data else (400, b"", ())
        if not (path.startswith(self.API) and path.endswith("/")):
            return 404, b"", ()
        path = path.removeprefix(self.API)
        cookies = {k: v.value for k, v in SimpleCookie(request.headers.get("cookie", "")).items()}
        if path == "auth/login/":
            return self._log_in(request, cookies)
        if request.command == "GET" and path == "ash/":
            return 200, self._ash_page(int(page)), ()
        if request.command == "GET":
            return (200, json.dumps(self.events[path]).encode(), ()) if path in self.events else (404, b"", ())  # fmt: skip
        token = request.headers.get("x-csrftoken")
        if cookies.get("sessionid") not in self._sessions or token != cookies["csrftoken"]:
            return 403, b"", ()
        if request.headers.get("content-type", "").startswith("multipart/"):
            return 200, b"{}", ()  # `shake_grid` is read-only, so an upload is dropped.
        if request.command == "DELETE" and not self.may_delete:
            return 403, b"", ()
        if request.command == "DELETE":
            self.analysed.pop(path, None)
            return 204 if self.events.pop(path, None) else 404, b"", ()
        return self._write(request, path, _fields(request)), b"{}", ()

    def _ash_page(self, number):
        """One eruption a page, where IRD has a hundred."""
        known = [path.split("/")[1:3] for path in self.events if path.startswith("ash/")]
        results = [
            {"volcano": {"volcano_name": name}, "event_time": datetime.strptime(time, "%Y%m%d%H%M%S%z").isoformat()}
            for name, time in known[number - 1 : number]
        ]  # fmt: skip
        following = f"{self.api}ash/?page={number + 1}" if number < len(known) else None
        return json.dumps({"count": len(known), "next": following, "results": results}).encode()

    def _log_in(self, request, cookies):
        token = ("Set-Cookie", f"csrftoken={secrets.token_hex()}; Path=/")
        if request.command == "GET":
            return 200, b"<form>", [token]
        form = _fields(request)
        if form["csrfmiddlewaretoken"] != cookies.get("csrftoken"):
            return 403, b"", ()
        if (form["username"], form["password"]) != (self.username, self.password):
            return 200, b"<form>", [token]
        self._sessions.add(session := secrets.token_hex())
        return 302, b"", [token, ("Set-Cookie", f"sessionid={session}; Path=/"), ("Location", form["next"])]  # fmt: skip

    def _write(self, request, path, fields):
        if path == "indicator/notify_shakemap_push/":
            self.heartbeats.append(fields["timestamp"])
            return 200
        for kind, form, names in self.NEEDED:
            given = request.headers["content-type"], {*fields} - {"felt"}  # That one is optional.
            is_whole = given == (form, {*names.split()})
            if path.startswith(kind) and not is_whole:
                return 400
        if path.startswith("earthquake") and not 0 < len(fields["location_description"]) <= 255:
            return 400
        if request.command == "POST":
            path += (
                fields.get("event_id") or f"{fields['shake_id']}/{fields['source_type']}"
            ) + "/"
            if self.events.setdefault(path, fields) is not fields:
                return 400
        elif path not in self.events:
            return 500 if path.startswith("ash") else 404
        self.events[path] |= fields
        if path.startswith("earthquake"):
            if not re.fullmatch(self.SHAKE_ID, fields["shake_id"]):
                return 500  # It is saved, but no URL can be made for it.
            if (grid := Path(fields["hazard_path"]).with_name("grid.xml")).exists():
                self.analysed.setdefault(path, grid.read_bytes())
        return 201 if request.command == "POST" else 200


def _fields(request):
    if request.headers["content-type"] == "application/json":
        return json.loads(request.data)
    return dict(parse_qsl(request.data.decode(), keep_blank_values=True))
