"""Ticks, the spool, and the collectors that acknowledge or remember what they took."""

import asyncio
import ftplib
import http.client
import io
from contextlib import closing

from helpers import TOA5_HEADER, table, toa5_rows
from lakes import git
from power.scenarios.changes import DOUBLE, X
from power.site import SMALL_BLOBS, Scenario, Step, contents, has, values, verify
from servers import free_port

from upriver.engine.ticks import spool
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.service.once import collect_once
from upriver.workspace import engine_of

QUICK = {"tick": "10ms"}
# So that a few ticks flush the tail, and start SQLite's log again over its old pages.
SHORT_TAIL = {
    "upriver.store.store.TAIL_COMMITS": 3,
    "upriver.store.history.TICKS_PER_PACK": 2,
    "upriver.store.database._CHECKPOINT_PAGES": 20,
}
FIRST_SECOND = 1_700_000_000


def line(number):
    return f"d x={number} {(FIRST_SECOND + number) * 10**9}".encode()


def with_a_rule(site):
    site.init(serve=QUICK)
    site.workspace.add_rules(DOUBLE)


def observe_messages(site):
    """Stores what waits in the spool, as a service does when it starts."""
    workspace, engine = site.workspace, engine_of(site.workspace)
    spool.recover(LiveRun(engine, decodes=True), engine)
    verify(workspace)
    with engine.snapshot():
        messages = sorted(message.data for message in engine.feed().messages(after=0, most=100))
    return {"workspace": {"messages": messages, "values": values(workspace)}}


def message_step(name, send, number):
    doubled = has("d", "x", range(0, 2 * number + 1, 2))
    return Step(f"{name} {number}", lambda site: send(site, number), doubled, may_repeat=False)


def post(site, number):
    with closing(http.client.HTTPConnection(site.serve("http", "store"))) as connection:
        connection.request("POST", "/write?db=field", line(number))
        assert connection.getresponse().status == 204


def arrived(number):
    source = Source("in", "tcp://127.0.0.1:1", "lineprotocol", "d", None)
    return [Arrived(source, [line(number)], [(FIRST_SECOND + number) * 10**9])]


def tick(site, number):
    engine = engine_of(site.workspace)
    LiveRun(engine, decodes=True).commit(arrived(number))
    engine.flush_if_due()


def to_spool(site, number):
    with closing(spool.Spool(site.path / "store")) as waiting:
        waiting.write(arrived(number), ())


def logger(site):
    """Logs in to the service's FTP server, as a logger does."""
    if not site.is_served:
        site.port = free_port()
        entry = {"url": f"ftp://127.0.0.1:{site.port}", "device": "d", "username": "cr6"}
        site.configure(serve=QUICK, collect={"in": entry | {"password": {"file": "password"}}})
        site.serve("in", "store", ready=lambda s: s.components["in"].state != "waiting")
    ftp = ftplib.FTP(timeout=60)
    ftp.connect("127.0.0.1", site.port)
    ftp.login("cr6", "secret")
    return ftp


def upload(verb, name, first, stop, *, has_header=False):
    def send(site):
        with logger(site) as ftp:
            is_new = has_header and (verb == "STOR" or name not in ftp.nlst())
            rows = TOA5_HEADER * is_new + toa5_rows(first, stop)
            ftp.storbinary(f"{verb} {name}", io.BytesIO(rows.encode()))

    return Step(f"{verb} {name}", send, has("d", "RECORD", range(stop)))


def command(*lines):
    def send(site):
        with logger(site) as ftp:
            for each in lines:
                ftp.sendcmd(each)

    return Step(lines[0], send, may_repeat=False)


def with_an_account(site):
    site.init()
    (site.path / "password").write_text("secret")
    site.workspace.add_rules({"kind": "device", "device": "d", "timezone": "UTC"})


def observe_uploads(site):
    """Rows that a logger sends twice are stored twice, and give one value."""
    found, inbox = contents(site.workspace), site.path / "ftp/d"
    for _, raw in found["raw"]:
        assert b"\0" not in raw and raw.endswith(b"\r\n"), "a torn file was stored"
    names = sorted(path.relative_to(inbox).as_posix() for path in inbox.rglob("*"))
    return {"values": found["values"], "inbox": names}


def with_sources(site):
    for number in range(2):
        site.file(f"folder/{number}.csv", table(dict(enumerate(X[:30], 30 * number))))
    site.file("repository/d-raw_1.csv", table(X))
    for words in (["init", "-b", "data"], ["add", "."], ["commit", "-m", "Add rows"]):
        git(site.outside / "repository", *words)
    folder = {"url": f"folder://{site.outside}/folder", "device": "folder", "settle": "1ms"}
    repository = {"url": f"git+file://{site.outside}/repository", "device": "git", "branch": "data"}
    site.init(serve=QUICK, collect={"folder": folder, "git": repository})


def poll(name, expected):
    def collect(site):
        assert asyncio.run(collect_once(site.path, name, "tester")).problems == []

    return Step(f"poll the {name}", collect, has(name, "x", expected))


def observe_files(site):
    """Each file is a part, since each has a commit."""
    found = contents(site.workspace)
    rows = {row: True for text in found["values"].values() for row in text.splitlines()}
    assert len(found["log"]) == len(found["raw"]) == len(dict(found["raw"]))
    return dict(found["raw"]) | rows


SCENARIOS = [
    Scenario(
        "http",
        with_a_rule,
        [message_step("post", post, number) for number in range(5)],
        observe_messages,
        SMALL_BLOBS | SHORT_TAIL,
    ),
    Scenario(
        "ftp",
        with_an_account,
        [
            upload("APPE", "a.dat", 0, 20, has_header=True),
            upload("APPE", "a.dat", 20, 60),
            command("MKD old"),
            command("RNFR a.dat", "RNTO old/a.dat"),
            upload("STOR", "b.dat", 60, 70, has_header=True),
            command("DELE b.dat"),
        ],
        observe_uploads,
    ),
    Scenario(
        "polling",
        with_sources,
        [poll("folder", X[:30] * 2), poll("git", X)],
        observe_files,
    ),
    Scenario(
        "ticks",
        with_a_rule,
        [
            *(message_step("tick", tick, number) for number in range(4)),
            *(message_step("spool", to_spool, number) for number in (4, 5)),
            Step("store the spool", observe_messages, is_seen=False),
        ],
        observe_messages,
        SMALL_BLOBS | SHORT_TAIL,
    ),
]
