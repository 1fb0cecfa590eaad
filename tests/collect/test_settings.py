import re
import subprocess
import sys
import tomllib

import pytest
from collecting import collector
from helpers import ROOT

from upriver.collect.modbus_groups import Group
from upriver.collect.transports import TRANSPORTS, collector_for
from upriver.model import extras

GROUP = {"slave": 1, "function": 3, "address": 0, "count": 1}
LOGIN = {"topics": "a", "username": "me", "password": {"env": "PASSWORD"}}
MANUAL = ROOT / "docs" / "collectors.md"


def examples():
    blocks = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(encoding="utf_8"), re.S)
    return [entry for block in blocks for entry in tomllib.loads(block)["collect"].values()]


@pytest.mark.parametrize(
    ("url", "keys", "complaint"),
    [
        ("127.0.0.1:10110", {}, "must start with a scheme"),
        ("mqqt://localhost", {}, "the nearest is 'mqtt'"),
        ("tcp://localhost", {}, "url.*needs a port"),
        ("tcp://localhost:99999", {}, "url.*1 to 65535"),
        ("tcp://:10110", {}, "`url` needs the host"),
        ("tcp://localhost:1/path", {}, "url.*no path"),
        ("tcp://localhost:1", {"max_connections": 2}, "`max_connections` needs `listen"),
        ("tcp://localhost:1", {"silence": "soon"}, "silence.*not a duration"),
        ("udp://:0", {}, "url.*needs a port"),
        ("serial://dev/ttyS0", {}, "url.*full path"),
        ("serial:///dev/ttyS0", {"parity": "E"}, "parity.*'even'"),
        ("can://", {}, "url.*needs a channel"),
        ("can://can0", {"interface": "soketcan"}, "`interface`.*nearest is 'socketcan'"),
        ("modbus+tcp://localhost", {"groups": []}, "groups.*at least 1"),
        ("modbus+tcp://localhost", {"groups": [GROUP | {"count": 126}]}, "`count`.*at most 125"),
        (
            "modbus+tcp://localhost",
            {"groups": [GROUP | {"function": 1, "count": 2001}]},
            "`count`.*at most 2000",
        ),
        ("modbus+tcp://localhost", {"groups": [GROUP | {"function": 6}]}, "function.*1, 2, 3 or 4"),
        (
            "modbus+tcp://localhost",
            {"groups": [GROUP | {"address": 65535, "count": 2}]},
            "`address`",
        ),
        (
            "modbus+tcp://localhost",
            {"groups": [GROUP | {"interval": 0}]},
            "interval.*greater than 0",
        ),
        ("modbus+rtu:///dev/ttyS0", {"groups": [GROUP | {"slave": 0}]}, "`slave` is from 1 to 247"),
        ("mqtt://localhost", {"topics": "a/#/b"}, "topics.*must come last"),
        ("mqtt://localhost", {"topics": "a+"}, "topics.*fill a level"),
        ("mqtt://localhost", {"topics": "a", "keepalive": 0}, "keepalive.*from 1s"),
        ("mqtt://localhost", {"topics": "a", "ca_file": "ca.pem"}, "`ca_file`.*mqtts://"),
        ("mqtt://localhost", LOGIN | {"username": None}, "needs a `username`"),
        ("mqtt://broker.invalid", LOGIN, "unencrypted"),
    ],
)
def test_a_wrong_setting_is_named(url, keys, complaint):
    with pytest.raises(ValueError, match=f"(?s){complaint}"):
        collector(url, **keys)


@pytest.mark.parametrize("scheme", [*TRANSPORTS, "unknown"])
@pytest.mark.parametrize(
    "rest", ["me:hunter2@localhost:1", "me:hunter2/x@localhost", "localhost:1?password=hunter2"]
)
def test_a_secret_in_a_url_is_refused_and_not_repeated(scheme, rest):
    with pytest.raises(ValueError, match=r"or password|no options|unknown scheme") as refusal:
        collector(f"{scheme}://{rest}")
    assert "hunter2" not in str(refusal.value)


def test_the_manual_has_a_valid_example_and_every_key_of_every_scheme():
    keys = set(Group.model_fields)
    for entry in examples():
        kind = collector_for(entry["url"])
        kind(kind.Settings(**entry), ROOT)
        keys.update(kind.Settings.model_fields)
    assert {entry["url"].partition(":")[0] for entry in examples()} == set(TRANSPORTS)
    assert {key for key in keys if f"`{key}`" not in MANUAL.read_text(encoding="utf_8")} == set()


def test_only_tcp_udp_and_http_do_without_the_extra(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    for entry in examples():
        kind = collector_for(entry["url"])
        if not entry["url"].startswith(("tcp", "udp", "http")):
            with pytest.raises(extras.MissingExtraError, match="marine"):
                kind(kind.Settings(**entry), ROOT)


def test_finding_a_collector_loads_no_optional_library():
    script = """
import sys
from upriver.collect.transports import TRANSPORTS, collector_for
for scheme in TRANSPORTS:
    collector_for(scheme + "://").Settings.model_rebuild()
print(sorted({"aiomqtt", "can", "pymodbus", "serial"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
