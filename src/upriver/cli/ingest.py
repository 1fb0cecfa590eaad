"""The `upriver init` and `upriver ingest` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import upriver
from upriver.cli.app import opened
from upriver.cli.options import AsJson, DateOrder, DryRun
from upriver.cli.reports import show_outcome, show_skipped
from upriver.cli.terminal import fail_on, show, show_json, warn

commands = typer.Typer()


@commands.command()
def init(
    context: typer.Context, folder: Annotated[Path | None, Argument(metavar="[DIR]")] = None
) -> None:
    """Create a workspace."""
    with upriver.init(folder or context.obj.workspace or ".") as workspace:
        show(f"Workspace ready in {workspace.path}")


@commands.command()
def ingest(
    context: typer.Context,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders or .gz files.")],
    device: Annotated[str | None, Option(help="Who measured it.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the logger's clock: UTC-05:00, Europe/Oslo.")
    ] = None,
    format: Annotated[str | None, Option(help="Default: detected from the content.")] = None,
    start: Annotated[str | None, Option(metavar="DATE", help="For times without a date.")] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="CODE", help="Also means no measurement. Repeatable.")
    ] = None,
    date_order: DateOrder = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="For ambiguous numbers.")] = None,
    time_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Where the time is. Repeatable.")
    ] = None,
    device_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that names each row's device.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="NAME,...", help="For a table without a header.")
    ] = None,
    station: Annotated[
        str | None, Option(metavar="NAME", help="Confirms that this station is the device.")
    ] = None,
    array: Annotated[
        list[str] | None,
        Option(metavar="ID=NAME,...", help="A Campbell array's fields. Repeatable."),
    ] = None,
    no_run: Annotated[bool, Option("--no-run", help="Only store; `run` decodes later.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Store files, decode them, and bring values up to date."""
    from upriver.api.ingest.reports import UndecodedError

    if not (device or device_column):
        raise typer.BadParameter("say which device the files are from", param_hint="--device")
    arrays = {
        name: fields.split(",") for name, _, fields in (a.partition("=") for a in array or ())
    }
    with opened(context) as workspace:
        try:
            result = workspace.ingest(
                paths, device, timezone=timezone, format=format, start=start, missing=missing or (),
                date_order=date_order, decimal=decimal, time_column=time_column or None,
                device_column=device_column, columns=columns.split(",") if columns else None,
                arrays=arrays or None, station=station, run=not no_run, dry_run=dry_run,
            )  # fmt: skip
        except UndecodedError as error:
            result = error.result
    warn(result.warnings)
    if as_json:
        show_json(result)
    else:
        for file in (file for file in result.files if not file.error):
            if file.readings:
                span = f"{file.first} to {file.last} (written in {', '.join(file.zones)})"
                count = f"{file.readings} readings of {file.channels} channel"
                count += "s" * (file.channels != 1)
                show(f"{file.file}: {file.format}, {count}, {span}")
            elif file.event:
                show(f"{file.file}: {file.format}, event {file.event}")
            elif file.new_bytes:
                show(f"{file.file}: stored, {'not yet decoded' if no_run else 'no new readings'}")
            else:
                show(f"{file.file}: nothing new")
            show_skipped(file)
        show_outcome(result)
    fail_on([file.error for file in result.files if file.error])
