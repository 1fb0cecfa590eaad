import subprocess
import sys

import pytest
from collecting import collector

LOGIN = {"topics": "a", "username": "me", "password": {"env": "PASSWORD"}}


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


def test_finding_a_collector_loads_no_optional_library():
    script = """
import sys
from upriver.collect.transports import TRANSPORTS, collector_for
for scheme in TRANSPORTS:
    collector_for(scheme + "://").Settings.model_rebuild()
print(sorted({"aiomqtt", "can", "pyftpdlib", "pyiceberg", "pymodbus", "serial", "sqlalchemy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
