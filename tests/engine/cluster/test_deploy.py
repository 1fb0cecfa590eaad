"""The files in `deploy/`, used as the manual says, on loopback."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from string import Template

import pytest
from helpers import ROOT, UPRIVER, column, table
from manual import blocks
from scaling import Processes
from servers import free_port, program

from upriver.engine.cluster import client
from upriver.service.settings import Settings

pytestmark = pytest.mark.server

FLEET = ROOT / "deploy/fleet"


def test_the_fleets_settings_are_accepted():
    # Only the store's parts are set up, and nothing is started.
    assert Settings(FLEET, ["store"]).wanted == ["store", "storage", "schedule"]


def test_the_units_make_a_cluster_that_only_the_key_opens(
    workspace, shared, write, tmp_path, monkeypatch
):
    program("openssl")
    [certify] = [text for text in blocks("scaling.md", "sh") if "openssl" in text]
    subprocess.run(["bash", "-ec", certify], cwd=tmp_path, check=True, capture_output=True)
    address = f"127.0.0.1:{free_port()}"
    lines = (FLEET / "upriver.env").read_text().replace("/etc/upriver/", f"{tmp_path}/")
    env = os.environ | dict(re.findall(r"^(DASK\w+)=(.*)", lines, re.M))
    env |= {"SCHEDULER": address, "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}

    workspace.ingest(write(table([1, 2])), "d", run=False)
    with closing(Processes(tmp_path)) as processes:
        for unit, ready in (("scheduler", "Scheduler at"), ("worker@", "Registered to")):
            text = (FLEET / f"upriver-{unit}.service").read_text()
            start = Template(re.search(r"^ExecStart=(.*)", text, re.M)[1]).substitute(env)
            name, *words = shlex.split(start)
            words += [] if "--host" in words else ["--host", "127.0.0.1"]
            processes.start([sys.executable, "-m", Path(name).name, *words], ready, env)
        monkeypatch.setattr(client, "CONNECT_SECONDS", 1)
        for scheme, cause in (("tcp", "does not answer"), ("tls", "needs a certificate")):
            with pytest.raises(client.ClusterError, match=cause):
                workspace.run(cluster=f"{scheme}://{address}")
        command = [*UPRIVER, "-C", workspace.path, "run", "--cluster", f"tls://{address}"]
        subprocess.run(command, env=env, check=True)
    assert column(workspace, "d", "x") == [1, 2]
