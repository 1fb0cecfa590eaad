"""The other parsers, each as a function of bytes. None of them connects to anything."""

import json
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from pyftpdlib.ioloop import IOLoop
from starlette.requests import HTTPConnection

import upriver
from fuzz.seeds import TABLE
from upriver.api.aggregates.periods import Periods
from upriver.api.ingest.zip_files import unzipped
from upriver.api.rules import importers as imports
from upriver.api.rules.importers import r_fragments
from upriver.api.rules.toml_files import read_rules
from upriver.collect import ftp_protocol, resending
from upriver.collect.inbox import Inbox, Limits
from upriver.correct.kinds import parse_rule
from upriver.features.git.publish.edits.logged_lines import LoggedLines
from upriver.features.git.publish.edits.parsing import read_sheet
from upriver.features.git.publish.values import DeviceValues
from upriver.features.hazards.analysis.flood import convert_flood
from upriver.features.hazards.analysis.loading import load_layer
from upriver.features.hazards.comcat.documents import Quake
from upriver.features.marine.nng import protocol as nng
from upriver.features.marine.signalk import columns, parameters, stream
from upriver.features.marine.signalk.subscriptions import Subscriptions, parse_subscriptions
from upriver.features.weather.stations import STATION_TABLES
from upriver.features.weather.winddb.configuration import Configuration
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.expressions import Expression
from upriver.model.readings import Track
from upriver.service.settings import HTTP, Settings
from upriver.workspace import Workspace, engine_of

_scratch = cache(lambda: TemporaryDirectory(prefix="upriver-fuzz-"))


def scratch_file(data: bytes, name: str) -> Path:
    (path := Path(_scratch().name, name)).write_bytes(data)
    return path


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def expression(data: bytes) -> None:
    parsed = Expression(as_text(data))
    inputs = np.array([0, -1, 0.5, 1e308, np.nan, 65536])
    results = parsed.evaluate(dict.fromkeys(parsed.references, inputs), len(inputs))
    assert len(results) == len(inputs) and not np.isinf(results).any()


def time(data: bytes) -> None:
    moment = times.parse_time(as_text(data), "America/New_York", end_of_day=True)
    with suppress(InputError):  # A time in the first or last year may not be in it elsewhere.
        assert times.parse_time(times.format_time(moment)) == moment


def duration(data: bytes) -> None:
    with suppress(InputError):
        Periods.parse(as_text(data))
    length = times.parse_duration(as_text(data))
    assert times.parse_duration(times.format_duration(length)) == length


def rule_file(data: bytes) -> None:
    """A rule is stored as JSON, and must be the same when it is read back."""
    if b"dbc_file" in data:  # It could name any file.
        return
    for draft in read_rules(scratch_file(data, "rules.toml")):
        body = parse_rule(draft.keys, "America/New_York").body()
        try:
            assert parse_rule(json.loads(json.dumps(body, allow_nan=False))).body() == body
        except InputError as error:
            raise AssertionError(f"{body} cannot be read back") from error


def rule_import(data: bytes) -> None:
    channels = ["RECORD", "temp", "level", "rate", "ph", "ThermistorTemp_C_1", "LvlTemp_C_13"]
    context = imports.Context(
        "d", channels, str, lambda _: "America/New_York", lambda _: channels, lambda _: 10**9
    )
    context.channel, context.settle = "temp", {"level": times.HOUR}
    for entry in imports.translate(as_text(data), context)[1]:
        json.dumps([rule.body() for rule in entry.rules], ensure_ascii=False).encode()


def r_fragment(data: bytes) -> None:
    with suppress(InputError):
        Expression(r_fragments.expression(as_text(data), str))
    Expression(r_fragments.condition(as_text(data), str))


def settings(data: bytes) -> None:
    """With `only`, every entry is checked and none is set up."""
    Settings(scratch_file(data, "upriver.toml").parent, only=[HTTP])


def subscription(data: bytes) -> None:
    wanted = Subscriptions().plus(parse_subscriptions(stream._parse(data), "vessels.own"))
    wanted.pace_of(Track("vessels.own", "navigation.position"))


def signalk_query(data: bytes) -> None:
    request = HTTPConnection({"type": "http", "query_string": data})
    with suppress(InputError):
        columns.PathExpression.parse(request.query_params.get("paths", ""))
    np.array(parameters.time_range(request), np.int64)


def nng_message(data: bytes) -> None:
    page = nng.read_page(data)
    for keys in page[1] if page else [nng.parsed(data)]:
        if message := nng.raw_message(keys):
            message.as_json()


class _Control(socket.socket):
    """One of a pair of sockets, which has no address of its own."""

    def getpeername(self) -> tuple[str, int]:
        return "127.0.0.1", 0

    getsockname = getpeername


def ftp_commands(data: bytes) -> None:
    """After a login, and without the commands that open a data connection."""
    resending.find_overlap(data[: len(data) // 2], data[len(data) // 3 :])
    server, client = socket.socketpair()
    with TemporaryDirectory(dir=_scratch().name) as folder, IOLoop() as loop, client:
        inbox = Inbox(Path(folder, "in"), Limits(100, 100, times.DAY), lambda *_: None, set())
        (inbox.root / "a.dat").write_bytes(b"1\n")
        account = ftp_protocol.Account("u", "p", inbox.root)
        kind = ftp_protocol.session_class(None, inbox=inbox, warn=id, authorizer=account)
        for command in ("PORT", "EPRT", "PASV", "EPSV"):
            del kind.proto_cmds[command]
        session = kind(_Control(fileno=server.detach()), SimpleNamespace(ip_map=[]), loop)
        session.push = id
        for line in (b"USER u", b"PASS p", *data.split(b"\n")):
            session.collect_incoming_data(line)
            session.found_terminator()
        session.close()


def winddb_configuration(data: bytes) -> None:
    configuration = Configuration(scratch_file(data, "winddb.conf"))
    configuration.warnings()
    for handler in STATION_TABLES:
        with suppress(InputError):
            configuration.database(handler, "a")


def flood(data: bytes) -> None:
    convert_flood(data, received="2024-05-01T12:00Z").files()


def comcat(data: bytes) -> None:
    Quake.parse(data).listing()


def keywords(data: bytes) -> None:
    load_layer("hazard.tif", b"II*\0", data)


@cache
def _lake() -> Workspace:
    workspace = upriver.init(Path(_scratch().name, "lake"), author="fuzz")
    workspace.ingest(scratch_file(TABLE, "lake.csv"), "lake", timezone="America/New_York")
    return workspace


def edited_sheet(data: bytes) -> None:
    feed = engine_of(_lake()).feed()
    with feed.open_snapshot():
        read_sheet(data, DeviceValues(feed, "lake"), LoggedLines(feed, "lake"))


def zip_file(data: bytes) -> int:
    with unzipped([scratch_file(data, "files.zip")]) as sources:
        return len(sources)
