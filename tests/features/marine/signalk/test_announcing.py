"""DNS-SD, in a network namespace of the test's own, so that no packet reaches a real network."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from features.marine.signalk.support import BOAT
from servers import program

ADDRESS, ISOLATED = "192.0.2.7", ["--net", "--map-root-user"]
NETWORK = [
    "link set lo up",
    "link add deck type veth peer name shore",
    f"address add {ADDRESS}/24 dev deck",
    "link set deck up",
    "link set shore up",
]


def test_a_server_beyond_loopback_is_found_and_answers_to_its_name(workspace):
    unshare, ip = program("unshare"), program("ip")
    if subprocess.run(
        [unshare, *ISOLATED, ip, *NETWORK[1].split()], capture_output=True
    ).returncode:
        pytest.skip("this machine gives no network namespace")
    workspace.add_token("crew", "read")
    (workspace.path / "upriver.toml").write_text(f'[signalk]\nself = "{BOAT}"')
    command = [unshare, *ISOLATED, sys.executable, __file__, ip, workspace.path]
    tests = Path(__file__).parents[3]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tests), *sys.path])}
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, env=environment)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["addresses"] == [ADDRESS]
    assert (found["txt"]["self"], found["txt"]["txtvers"]) == (BOAT.removeprefix("vessels."), "1")
    assert found["stream"] == f"ws://{found['host']}/signalk/v1/stream"


def look_for_the_server(ip, folder):
    """Runs inside the namespace. It browses as OpenCPN does: the service, then its address."""
    import httpx
    from servers import wait_for
    from serving import Served
    from zeroconf import ServiceBrowser, Zeroconf

    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    for step in NETWORK:
        subprocess.run([ip, *step.split()], check=True)
    kinds, changes = ["_signalk-ws._tcp.local.", "_signalk-http._tcp.local."], []

    def note(service_type, name, state_change, **_):
        changes.append((state_change.name, service_type, name))

    def seen(change):
        return {kind: name for what, kind, name in changes if what == change}

    served = Served(folder, ["--host", "0.0.0.0"], folder / "serve.log")
    try:
        with Zeroconf(interfaces=[ADDRESS]) as network:
            ServiceBrowser(network, kinds, [note])
            wait_for(lambda: len(seen("Added")) == 2, "both services", 30)
            info = network.get_service_info(kinds[0], seen("Added")[kinds[0]])
            host = f"{info.server.rstrip('.')}:{info.port}"
            reply = httpx.get(f"http://{ADDRESS}:{info.port}/signalk", headers={"Host": host}, trust_env=False)  # fmt: skip
            served.stop()
            wait_for(lambda: len(seen("Removed")) == 2, "their withdrawal", 10)
    finally:
        served.kill()
    stream = reply.json()["endpoints"]["v1"]["signalk-ws"]
    return {"addresses": info.parsed_addresses(), "txt": info.decoded_properties, "host": host, "stream": stream}  # fmt: skip


if __name__ == "__main__":
    print(json.dumps(look_for_the_server(sys.argv[1], Path(sys.argv[2]))))
