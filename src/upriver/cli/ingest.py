"""The `upriver init` and `upriver ingest` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import upriver
from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun
from upriver.cli.read_options import with_read_options
from upriver.cli.reports import report_files
from upriver.cli.terminal import show

commands = Commands()


@commands.command()
def init(
    context: typer.Context, folder: Annotated[Path | None, Argument(metavar="[DIR]")] = None
) -> None:
    """Create a workspace."""
    with upriver.init(folder or context.obj.workspace or ".") as workspace:
        show(f"Workspace ready in {workspace.path}")


@commands.command()
@with_read_options
def ingest(
    context: typer.Context,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders or .gz files.")],
    device: Annotated[
        str | None, Option(help="Its name, or '{station}' for each file's own.")
    ] = None,
    *,
    options: dict[str, Any],
    no_run: Annotated[bool, Option("--no-run", help="Only store; `run` decodes later.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Store logger files, and read their values."""
    from upriver.api.ingest.reports import UndecodedError

    if not (device or options["device_column"]):
        raise typer.BadParameter("say which device the files are from", param_hint="--device")
    with opened(context) as workspace:
        try:
            result = workspace.ingest(paths, device, run=not no_run, dry_run=dry_run, **options)
        except UndecodedError as error:
            result = error.result
    report_files(result, as_json, is_decoded=not no_run)
