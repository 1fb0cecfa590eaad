"""What a command prints of its libraries' logs."""

import subprocess
import sys

WITH_DASK = """
import logging
from upriver.cli import run_program

def program():
    import distributed
    logging.getLogger("distributed.batched").info("a connection closed")
    logging.getLogger("distributed.batched").warning("a real problem")

run_program(program)
"""


def test_a_library_that_lowers_its_own_level_prints_only_warnings():
    done = subprocess.run([sys.executable, "-c", WITH_DASK], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "a real problem\n")
