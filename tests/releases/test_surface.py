"""Whatever release 0.1.0 offered its users is still there. Additions are free."""

import json
import tomllib
from datetime import date
from functools import reduce
from pkgutil import resolve_name

import httpx
import pytest
import tomli_w
from features.hazards.made import geotiff, grid_xml
from helpers import ROOT, at, table
from manual import shell
from releases import surface
from releases.answers import FIXTURES
from releases.peers import BOAT, DEPTH
from websockets.sync.client import connect

import upriver

RELEASED = json.loads((FIXTURES / "surface.json").read_text())


def test_commands_and_options(cli):
    found = surface.commands(lambda *words: cli(*words, "--help").out)
    assert surface.missing(RELEASED["commands"], found) == []


def test_the_two_programs():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert all(callable(resolve_name(scripts[name])) for name in ("upriver", "winddb"))


def test_python_names_and_parameters(workspace):
    assert surface.missing(RELEASED["python"], surface.python_names(workspace)) == []


def test_api_routes_their_fields_and_the_keys_of_rules(workspace, serve):
    assert surface.missing(RELEASED["api"], surface.api(serve(workspace).url)) == []


@pytest.fixture
def check(cli, workspace):
    """Has these tables read by a command that uses none of them, since the file is checked whole."""

    def check_tables(tables, code=0):
        publish = tables.get("publish", {}) | {"idle": {"type": "winddb", "url": "idle"}}
        (workspace.path / "upriver.toml").write_text(tomli_w.dumps(tables | {"publish": publish}))
        cli("publish", "idle", code=code)

    return check_tables


@pytest.mark.parametrize("kind", ["collect", "publish"])
def test_the_keys_of_each_collector_and_publisher(check, kind):
    for entry in RELEASED[kind]:
        check({kind: {"entry": entry}})
    check({kind: {"entry": entry | {"never_released": 1}}}, code=1)


def test_the_keys_of_the_service_and_of_storage(check, s3):
    serve = {
        "host": "127.0.0.1",
        "port": 0,
        "tick": "1s",
        "process_every": "1h",
        "cluster": "tcp://127.0.0.1:8786",
        "require_tokens": True,
        "open_read": True,
        "open_listeners": [],
        "allowed_hosts": ["a"],
        "allowed_origins": ["https://a"],
        "max_body": 2048,
        "max_upload": 2048,
        "max_connections": 2,
        "client_timeout": "1s",
        "store_timeout": "1s",
    }
    storage = s3.keys() | {"cache": "1GB", "allow_http": True, "instance_role": False}
    check({"serve": serve, "storage": storage})


def test_formats(workspace):
    def decode_as(name):
        workspace.add_rules({"kind": "decode", "device": "d", "format": name}, dry_run=True)

    for name in RELEASED["formats"][""]:
        decode_as(name)
    with pytest.raises(upriver.InputError):
        decode_as("never_released")


def test_the_functions_of_formulas(workspace):
    def is_known(name):
        tries = [", ".join("x" * count) for count in (1, 2, 3, 4)] + ["x, 0, [0, 1], [0, 2]"]
        for arguments in tries:
            rule = {"kind": "formula", "channel": "y", "expression": f"{name}({arguments})"}
            try:
                return bool(workspace.add_rules(rule, dry_run=True))
            except upriver.InputError:
                continue
        return False

    names = [*RELEASED["functions"][""], "never_released"]
    assert [name for name in names if not is_known(name)] == ["never_released"]


def test_the_keys_of_an_archive_and_of_hazard_settings(workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    person = {"given": "A", "family": "B", "organization": "C", "email": "a@example.org"}
    people = [person | {"orcid": "0000-0002-1825-0097"}]
    texts = dict.fromkeys(("title", "abstract", "methods", "funding", "license"), "Text")
    keys = {"id": "edi.1.1", "device": "d", "channels": ["x"], "keywords": ["a"], **texts}
    keys |= {
        "url": "https://example.org/a",
        "creator": people,
        "contact": people[0],
        "codes": {"1": "a"},
    }
    built = workspace.archive(write(tomli_w.dumps(keys), "archive.toml"), until=date(2025, 1, 1))
    assert isinstance(built.changes, str) and isinstance(built.warnings, list)
    files = ("population", "buildings", "places", "areas", "needs", "template", "volcanoes")
    unset = dict.fromkeys((*files, "area_name"), "")
    assert workspace.hazard_setup("flood", fatality_model="pager", **unset).commit


def test_the_documented_fields_of_results(workspace, write):
    def has(result, fields):
        for path in fields.split():
            reduce(lambda on, step: on[0] if step == "0" else getattr(on, step), path.split("."), result)  # fmt: skip

    has(workspace, "path progress")
    has(workspace.ingest(write(table([1, 2])), "d"), "commit files.0.error files.0.record")
    with pytest.raises(upriver.InputError) as refusal:
        workspace.ingest(write("time,x\n2024-01-01 00:00,1\n"), "e")
    has(refusal.value, "result.files.0.error")
    with pytest.raises(upriver.InputError) as refusal:
        workspace.add_ash(write(geotiff([[1]]), "ash.tif"), {})
    assert "volcano_name" in refusal.value.fields
    change = workspace.add_rules({"kind": "mask", "device": "d", "until": at(1)})
    has(change, "commit added revised revoked warnings effects.0.channel effects.0.made_null")
    has(workspace.trace("d", "x", at(0)), "0.deliveries.0.raw 0.values.0.reason 0.steps.0.before")
    has(workspace.verify(), "problems repairs lost")
    workspace.ingest(write(grid_xml([[7, 7], [7, 5]]), "grid.xml"), "quakes")
    has(workspace.hazard_event("quake"), "impact files.0.name versions")
    assert "legend" in workspace.hazard_map("quake")
    position = '{"updates":[{"timestamp":"2024-01-01T00:00:00Z","values":[{"path":"navigation.position","value":{"latitude":1,"longitude":2}}]}]}\n'
    workspace.ingest(write(position), BOAT)
    assert {"time", "latitude", "longitude"} <= {*workspace.positions(BOAT).columns}
    assert {"time", "value", "text", "is_json", "flag", "reason"} <= {
        *workspace.query(BOAT).columns
    }


# Those outside the API's own description, with the release's status. A route that is gone gives 404.
_RANGE = "from=2024-01-01T00:00:00Z&to=2024-01-02T00:00:00Z"
ROUTES = {
    "POST /write?db=a&rp=b&precision=s": 204,
    "POST /api/v2/write?bucket=a&org=b&precision=s": 204,
    "POST /query?q=CREATE+DATABASE+a": 200,
    "POST /ingest/chirpstack": 400,
    "POST /ingest/things-stack": 400,
    "POST /ingest/ash": 400,
    "GET /weatherstation/updateweatherstation.php": 401,
    "POST /data/report/": 401,
    "GET /winddb/wind/index.json": 200,
    "GET /ping": 204,
    "GET /sign-in": 200,
    **{f"GET /{page}": 200 for page in ("", "health", "metrics", "endpoints", "history", "history/1")},
    **{f"GET /{page}": 200 for page in ("upload", "hazards", "targets", "checks", "records/1")},
    f"GET /series?device={BOAT}": 200,
    "GET /signalk": 200,
    "GET /signalk/v1/api/": 200,
    "GET /signalk/v1/api/self": 200,
    "GET /signalk/v1/api/vessels/self/environment/depth": 200,
    "GET /signalk/v1/snapshot/vessels/self?time=2024-02-01T00:00:00Z": 200,
    f"GET /signalk/v2/api/history/values?paths={DEPTH}:max&{_RANGE}&resolution=1h&context={BOAT}": 200,
    "GET /signalk/v2/api/history/paths?duration=P1D": 200,
    f"GET /signalk/v2/api/history/contexts?{_RANGE}": 200,
}  # fmt: skip


def test_the_other_routes(workspace, serve, cli, write):
    update = {"timestamp": at(0), "values": [{"path": DEPTH, "value": 4}]}
    workspace.ingest(write(json.dumps({"updates": [update]}) + "\n"), BOAT)
    stations = {
        name: {"url": "upload://", "format": name, "device": name, "secret": {"file": name}}
        for name in ("ecowitt", "wunderground")
    }
    for name in stations:
        (workspace.path / name).write_text(f"secret of {name}")
    settings = {"signalk": {"self": BOAT, "contexts": 5}, "collect": stations}
    settings["publish"] = {"wind": {"type": "winddb", "url": "www"}}
    served = serve(workspace, tomli_w.dumps(settings))
    cli("publish", "wind")
    with httpx.Client(base_url=served.url, trust_env=False, timeout=60) as client:
        found = {route: client.request(*route.split()).status_code for route in ROUTES}
    assert found == ROUTES
    for route in ("stream?subscribe=all&sendCachedValues=false", f"playback?startTime={at(0)}&playbackRate=5"):  # fmt: skip
        with connect(
            f"ws{served.url.removeprefix('http')}/signalk/v1/{route}", proxy=None
        ) as socket:
            assert json.loads(socket.recv(60))["self"] == BOAT


PACKAGE = """
from typing import Literal

from upriver.extending import MessageDecoder, Reach, Readings, Rejects, Step, TextTable, Track


class Tally(MessageDecoder):
    version = 1

    @classmethod
    def recognises(cls, head):
        return head.startswith(b"TALLY")

    def read(self, messages, first, arrivals):
        for position, message in enumerate(messages, first):
            if message == b"TALLY":
                self.memory["count"] = count = self.memory.get("count", 0) + 1
                yield Readings([(position, count * 10**9, Track("", "n"), float(count))])
            else:
                yield Rejects("no tally", [position])

    def unit(self, channel):
        return "m"


class Odd(TextTable):
    signature = "ODD LOGGER"


class Double(Step):
    kind: Literal["double"]
    above: float = 0

    @property
    def look_back(self):
        return Reach(rows=1)

    @property
    def look_ahead(self):
        return Reach(rows=1)

    def apply(self, scope):
        rows = scope.where(scope.samples.value[scope.rows] > self.above)
        scope.samples.assign(rows, 2 * scope.samples.value[rows])
        return rows
"""
ENTRY_POINTS = """
[upriver.formats]
tally = added:Tally
odd = added:Odd
[upriver.rules]
double = added:Double
"""
SCRIPT = """
import pathlib, upriver
pathlib.Path("a").write_text("TALLY\\nTALLY\\nother\\n")
pathlib.Path("b").write_text("ODD LOGGER\\ntime,x\\n2024-01-01T00:00Z,1\\n")
with upriver.init("added") as workspace:
    print(*(report.format for report in workspace.ingest(["a", "b"], "d").files))
    workspace.add_rules({"kind": "double", "channel": "n", "above": 1})
    print(*workspace.query("d", "n")["value"])
"""


def test_a_package_written_for_the_release_still_adds_its_formats_and_rules(tmp_path, write):
    write(PACKAGE, "packages/added.py")
    write("Metadata-Version: 2.1\nName: added\nVersion: 1\n", "packages/added-1.dist-info/METADATA")
    write(ENTRY_POINTS, "packages/added-1.dist-info/entry_points.txt")
    write(SCRIPT, "script.py")
    done = shell("python script.py", tmp_path, tmp_path / "packages")
    assert done.stdout.split() == ["tally", "odd", "1.0", "4.0"], done.stderr
