"""The program, its global options, and opening the workspace."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import upriver
from upriver.cli.groups import LazyGroup
from upriver.cli.imports import heavy_imports
from upriver.cli.terminal import progress_bar, show

if TYPE_CHECKING:
    from upriver.workspace import Workspace


app = typer.Typer(
    cls=LazyGroup,
    help="Field sensor data, kept raw and corrected by dated rules.",
    epilog="`upriver COMMAND --help` tells more about a command.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@dataclasses.dataclass
class GlobalOptions:
    """The options that come before a command's name."""

    workspace: Path | None
    author: str | None


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"upriver {upriver.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    workspace: Annotated[
        Path | None,
        typer.Option("-C", metavar="WORKSPACE", help="Default: the nearest from here upward."),
    ] = None,
    author: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of changes. Default: UPRIVER_AUTHOR, or the login."),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    context.obj = GlobalOptions(workspace, author)


@contextmanager
def opened(context: typer.Context, *, progress: bool = True) -> Iterator[Workspace]:
    """Opens the command's workspace, with a progress bar if a person is watching."""
    with heavy_imports():
        from upriver.workspace import Workspace

    with Workspace(context.obj.workspace, author=context.obj.author) as workspace:
        if not (progress and sys.stderr.isatty()):
            yield workspace
            return
        with progress_bar() as workspace.progress:
            yield workspace
