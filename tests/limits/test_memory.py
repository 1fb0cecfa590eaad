"""Input past a limit is refused before its memory is spent."""

import json
import os
import subprocess
import sys

import pytest
from helpers import ROOT
from limits import oversized


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")
def test_refusals_under_a_memory_cap(tmp_path):
    paths = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    # Arrow's own allocator reserves a gigabyte ahead, which the cap would not see used.
    told = {"PYTHONPATH": paths, "ARROW_DEFAULT_MEMORY_POOL": "system", "POLARS_MAX_THREADS": "2"}
    command = [sys.executable, oversized.__file__, tmp_path]
    done = subprocess.run(command, env=os.environ | told, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    said = dict(map(json.loads, done.stdout.splitlines()))
    assert {n: said[n] for n, (*_, words) in oversized.CASES.items() if words not in said[n]} == {}
