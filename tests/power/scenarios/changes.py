"""A new workspace, files, rules, approvals and small state."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random
from unittest import mock

from helpers import at, table
from power.site import SMALL_BLOBS, Scenario, Site, Step, contents, has

import upriver

DOUBLE = {
    "kind": "calibration",
    "device": "d",
    "channel": "x",
    "equation": "linear",
    "m": 2,
    "b": 0,
}
MASK = {"kind": "mask", "device": "d", "channel": "x", "from": at(2), "until": at(4)}


def noise(rows, seed=0):
    random = Random(seed)
    return [random.random() for _ in range(rows)]


X, LARGE = noise(60), noise(34_000)  # The second has too many rows for the tail.
DOUBLED = [2 * x for x in X]
MASKED = [*DOUBLED[:2], None, None, *DOUBLED[4:]]


def ingest(name, device, rows):
    text = table(rows)
    return Step(name, lambda site: site.ingest(device, text), has(device, "x", rows))


def add_rule(rule, promise=None):
    def add(site):
        site.workspace.add_rules(rule)

    return Step(f"add a {rule['kind']}", add, promise, may_repeat=False)


def with_a_file(site, **settings):
    site.init(**settings)
    site.ingest("d", table(X))
    site.workspace.compact()


def observe_new(site):
    is_there = (site.path / "upriver.toml").exists()
    return {"workspace": contents(site.workspace) if is_there else None}


def ingest_many(site):
    files = [site.file(f"many/{n}.csv", table({n: n + 0.5})) for n in range(5)]
    site.workspace.ingest(files, "many")


def approve(site):
    site.workspace.approve("d", start=at(0), until=at(10), reason="checked")


def reopen(site):
    site.workspace.reopen("d", start=at(0), until=at(10), reason="a new calibration")


def propose(site):
    site.workspace.add_rules(MASK, propose=True)


def accept(site):
    site.workspace.accept(site.workspace.proposals()[0].id)


def observe_state(site):
    workspace, state = site.workspace, site.path / "store/service/alerts/state.json"
    entries = json.loads(state.read_bytes())["entries"] if state.exists() else {}
    problems = [problem for entry in entries.values() for problem in entry["problems"].values()]
    return {
        "tokens": workspace.tokens()["name"].to_list(),
        "acknowledged": [problem.id for problem in workspace.problems() if problem.acknowledged],
        "told": sum(problem["stage"] == "told" for problem in problems),
        "means": workspace.query("d", every="1d").write_csv(),
        "series": workspace.series().rows(),
    }


def with_an_alert(site):
    """Its problem is that the data is stale."""
    site.init(alert={"ops": {"url": {"env": "OPS_URL"}, "after": "0s"}})
    site.ingest("d", table(LARGE))


def summarise(site):
    observe_state(site)
    assert any(site.path.glob("store/summaries/*"))


def send_alerts(site):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with mock.patch.dict(os.environ, OPS_URL=f"json://127.0.0.1:{server.server_port}"):
                assert site.workspace.send_alerts().failures == []
        finally:
            server.shutdown()


SCENARIOS = [
    Scenario(
        "init",
        lambda site: None,
        [
            Step("init", lambda site: upriver.init(site.path).close()),
            ingest("the first file", "d", [1, 2, 3]),
        ],
        observe_new,
    ),
    Scenario(
        "ingest",
        Site.init,
        [
            ingest("a small file", "small", [1, 2, 3]),
            ingest("it grows", "small", [1, 2, 3, 4.5]),
            Step("many small files", ingest_many, has("many", "x", [0.5, 1.5, 2.5, 3.5, 4.5])),
            ingest("a file with a blob of its own", "d", X[:40]),
            ingest("that grows", "d", X),
        ],
        patches=SMALL_BLOBS,
    ),
    Scenario(
        "large-file",
        Site.init,
        [
            ingest("a large file", "d", LARGE),
            add_rule(DOUBLE, has("d", "x", [2 * x for x in LARGE])),
        ],
    ),
    Scenario(
        "rules",
        with_a_file,
        [
            add_rule(DOUBLE, has("d", "x", DOUBLED)),
            add_rule(MASK, has("d", "x", MASKED)),
            Step("undo", lambda s: s.workspace.undo(3), has("d", "x", DOUBLED), may_repeat=False),
        ],
        patches=SMALL_BLOBS,
    ),
    Scenario(
        "approvals",
        with_a_file,
        [
            Step("approve", approve, may_repeat=False),
            add_rule(DOUBLE, has("d", "x", X[:10] + DOUBLED[10:])),
            Step("reopen", reopen, has("d", "x", DOUBLED), may_repeat=False),
            Step("propose", propose, may_repeat=False),
            Step("accept", accept, has("d", "x", MASKED), may_repeat=False),
        ],
        patches=SMALL_BLOBS,
    ),
    Scenario(
        "small-state",
        with_an_alert,
        [
            Step("summarise", summarise, is_seen=False),
            Step("add a token", lambda s: s.workspace.add_token("a", "read"), may_repeat=False),
            Step("revoke it", lambda site: site.workspace.revoke_token("a"), may_repeat=False),
            Step("send alerts", send_alerts),
            Step("acknowledge", lambda site: site.workspace.acknowledge("*")),
        ],
        observe_state,
    ),
]
