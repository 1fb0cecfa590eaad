"""The command line: a thin layer over the Python API."""

import logging
import os
import sys
from collections.abc import Callable

from upriver.cli import (
    archive,
    collect,
    data,
    demo,
    git,
    hazard,
    history,
    publish,
    rules,
    serve,
    tokens,
    upkeep,
    winddb,
)
from upriver.cli.app import app, say
from upriver.model.errors import UpriverError

for group in (
    data,
    demo,
    rules,
    history,
    upkeep,
    serve,
    collect,
    publish,
    git,
    tokens,
    hazard,
    archive,
    winddb,
):
    app.add_typer(group.commands)


def main() -> None:
    _run(app)


def winddb_main() -> None:
    _run(winddb.program)


def _run(program: Callable[[], object]) -> None:
    logging.basicConfig(format="%(message)s")
    if os.environ.get("UPRIVER_DEBUG"):
        logging.getLogger("upriver").setLevel(logging.DEBUG)
    try:
        program()
    except Exception as error:
        if os.environ.get("UPRIVER_DEBUG"):
            raise
        say(f"error: {_explain(error)}")
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, UpriverError):
        return str(error)
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object!a} is not valid text; is the terminal's encoding UTF-8?"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{error!r}. This is a fault in Upriver; set UPRIVER_DEBUG=1 for the details to report"
