"""The command line: a thin layer over the Python API."""

import logging
import os
import sys
from collections.abc import Callable

from upriver.cli.imports import heavy_imports
from upriver.cli.wording import as_flag
from upriver.model.errors import UpriverError


def main() -> None:
    with heavy_imports():
        from upriver.cli.app import app

    run_program(app)


def run_program(program: Callable[[], object]) -> None:
    """Runs a command-line program. Any error is printed on one line, and the exit status is 1."""
    # NumPy would start a thread for each core, for matrix work that Upriver never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pydantic would read every installed package's metadata, in search of its own plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    logging.basicConfig(format="%(message)s", handlers=[terminal := logging.StreamHandler()])
    if os.environ.get("UPRIVER_DEBUG"):
        logging.getLogger("upriver").setLevel(logging.DEBUG)
    else:  # Dask lowers its own level, and then prints tracebacks of harmless events.
        terminal.setLevel(logging.WARNING)
    try:
        program()
    except Exception as error:
        if os.environ.get("UPRIVER_DEBUG"):
            raise
        from upriver.cli.terminal import say

        say(f"error: {_explain(error)}")
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, UpriverError):
        return error.details.worded(as_flag)
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object!a} is not valid text; is the terminal's encoding UTF-8?"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{error!r}. This is a fault in Upriver; set UPRIVER_DEBUG=1 for the details to report"
