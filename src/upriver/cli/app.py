"""What commands share: the global options, opening the workspace, and printing."""

from __future__ import annotations

import dataclasses
import gc
import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import upriver
from upriver.cli.groups import OnDemand

if TYPE_CHECKING:
    from upriver.model.progress import Progress
    from upriver.workspace import Workspace
    from upriver.workspace.base import Verbs

SomeVerbs = TypeVar("SomeVerbs", bound="Verbs")

app = typer.Typer(
    cls=OnDemand,
    help="Field sensor data, kept raw and corrected by dated rules.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the effect and change nothing.")]
From = Annotated[str | None, typer.Option("--from", metavar="TIME", help="Start of the range.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="End of the range, left out.")]
Through = Annotated[str | None, typer.Option(metavar="TIME", help="End of the range, included.")]
AsOf = Annotated[str | None, typer.Option(metavar="COMMIT|TIME", help="As it was stored then.")]
DateOrder = Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="For ambiguous dates.")]

_SHOW_PROGRESS_AFTER = 0.5  # seconds
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclasses.dataclass
class Globals:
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
        typer.Option(help="Who makes the change. Default: UPRIVER_AUTHOR, or the login."),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    context.obj = Globals(workspace, author)


@contextmanager
def loading() -> Iterator[None]:
    """Around heavy imports. Their objects never become garbage, so the collector can skip them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def opened(context: typer.Context, *, progress: bool = True) -> AbstractContextManager[Workspace]:
    with loading():
        from upriver.workspace import Workspace

    return opened_as(Workspace, context, progress=progress)


@contextmanager
def opened_as(
    verbs: type[SomeVerbs], context: typer.Context, *, progress: bool
) -> Iterator[SomeVerbs]:
    """With only some of the verbs, a command starts sooner."""
    with verbs(context.obj.workspace, author=context.obj.author) as workspace:
        if not (progress and sys.stderr.isatty()):
            yield workspace
            return
        with _progress_bar() as workspace.progress:
            yield workspace


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    bar = bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task, started = bar.add_task(""), time.monotonic()

    def update(name: str, done: int, total: int) -> None:
        bar.update(task, description=harmless(name), completed=done, total=total or 1)
        if time.monotonic() - started > _SHOW_PROGRESS_AFTER:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def harmless(text: str) -> str:
    """Names and raw lines come from files, and must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str = "") -> None:
    """A result, on standard output."""
    typer.echo(harmless(text))


def say(text: str) -> None:
    """A message, on standard error."""
    typer.echo(harmless(text), err=True)


def show_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2, default=dataclasses.asdict))


def show_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for line in table_lines(heads, rows):
        show(line)


def table_lines(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Aligned and never cut short, so that it can be searched and copied from."""
    rows = list(rows)
    numeric = [any(isinstance(row[n], int | float) for row in rows) for n in range(len(heads))]
    lines = [heads, *([cell_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        yield "  ".join(
            c.rjust(width) if right else c.ljust(width) for c, width, right in cells
        ).rstrip()


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "" if cell is None else harmless(" ".join(str(cell).splitlines()))
