"""Commands that put data in and take it out."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import upriver
from upriver.cli.app import (
    AsJson,
    AsOf,
    DateOrder,
    DryRun,
    From,
    Through,
    Until,
    loading,
    opened,
    opened_as,
    say,
    show,
    show_json,
    show_table,
)
from upriver.cli.reports import show_outcome, show_skipped

commands = typer.Typer()

Device = Annotated[str, Argument(metavar="DEVICE")]
Channels = Annotated[list[str] | None, Argument(metavar="[CHANNEL]...", help="Names or globs.")]
OutputZone = Annotated[
    str | None,
    Option(metavar="ZONE", help='For times and days; "device" is its own. Default: UTC.'),
]
Format = Annotated[Literal["table", "csv", "json", "parquet"] | None, Option()]
Output = Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write to a file.")]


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
    array: Annotated[
        list[str] | None,
        Option(metavar="ID=NAME,...", help="A Campbell array's fields. Repeatable."),
    ] = None,
    no_run: Annotated[bool, Option("--no-run", help="Only store; `run` decodes later.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Store files, decode them, and bring values up to date."""
    from upriver.workspace.ingest.reports import UndecodedError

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
                arrays=arrays or None, run=not no_run, dry_run=dry_run,
            )  # fmt: skip
        except UndecodedError as error:
            result = error.result
    for warning in result.warnings:
        say(f"warning: {warning}")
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
    if errors := [file.error for file in result.files if file.error]:
        for message in errors:
            say(f"error: {message}")
        raise typer.Exit(1)


@commands.command()
def series(
    context: typer.Context,
    device: Annotated[str | None, Argument(metavar="[DEVICE]")] = None,
    everything: Annotated[bool, Option("--all", help="List each AIS target too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List channels with their units, counts, and first and last times."""
    from upriver.workspace.query.file_formats import with_text_times

    with opened(context) as workspace:
        folded = [] if device or everything or as_json else workspace.ais_targets()
        frame = with_text_times(workspace.series(device, ais_targets=not folded), "UTC")
    if as_json:
        show_json(json.loads(frame.write_json()))
    else:
        heads = ["device", "channel", "unit", "count", "first", "last"]
        show_table(heads, frame.select(heads).rows())
        if folded:
            show(f"and {len(folded)} AIS targets, such as {folded[-1]}; --all lists them")


@commands.command()
def query(
    context: typer.Context,
    device: Device,
    channels: Channels = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    level: Literal["corrected", "decoded"] = "corrected",
    as_of: AsOf = None,
    every: Annotated[
        str | None, Option(metavar="PERIOD", help="Aggregate: 15m, 1h, 1d, 1mo.")
    ] = None,
    agg: Annotated[
        str | None,
        Option(
            metavar="METHOD", help="mean (the default), min, max, sum, count, circular or weighted."
        ),
    ] = None,
    speed: Annotated[
        str | None, Option(metavar="CHANNEL", help="Weight directions by this speed.")
    ] = None,
    wide: Annotated[bool, Option("--wide", help="A column for each channel.")] = False,
    flags: Annotated[
        Literal["qartod", "site", "none"], Option(help="site: the rules' own codes.")
    ] = "qartod",
    tests: Annotated[bool, Option("--tests", help="Show each check's own flag.")] = False,
    units: Annotated[
        list[str] | None,
        Option(
            "--units",
            "--unit",
            metavar="[CHANNEL=]UNIT",
            help='Convert; or "nautical". Repeatable.',
        ),
    ] = None,
    timezone: OutputZone = None,
    format: Annotated[
        Literal["table", "csv", "json", "parquet", "gpx", "geojson"] | None, Option()
    ] = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print or save values, in time order."""
    with loading():
        from upriver.cli.export import export, writing_to
        from upriver.cli.maps import MAP_FORMATS
        from upriver.workspace.query.positions import PositionVerbs

    with opened_as(PositionVerbs, context, progress=output is not None) as workspace:
        if as_map := MAP_FORMATS.get(format or (output.suffix[1:].lower() if output else "")):
            if agg or level != "corrected":
                raise typer.BadParameter(
                    "a track has corrected fixes, so it takes no --agg or --level",
                    param_hint="--format",
                )
            fixes = workspace.positions(
                device, start=start, until=until, through=through, as_of=as_of, every=every,
                timezone=timezone,
            )  # fmt: skip
            name = workspace.device_name(device)
            with writing_to(output) as file:
                file.writelines(map(str.encode, as_map(name, fixes, every)))
            return
        batches = workspace.query_batches(
            device, channels or [], start=start, until=until, through=through, level=level,
            as_of=as_of, every=every, agg=agg, speed=speed, wide=wide, flags=flags, tests=tests,
            units=units, timezone=timezone,
        )  # fmt: skip
        with closing(batches):
            export(batches, "json" if as_json else format, output, workspace.zone(device, timezone))


@commands.command()
def plot(
    context: typer.Context,
    device: Device,
    channels: Channels = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    as_of: AsOf = None,
    timezone: OutputZone = None,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE")] = Path("plot.png"),
) -> None:
    """Draw raw and corrected values, with their flags."""
    with opened(context) as workspace:
        workspace.plot(
            device, *(channels or ()), output=output, start=start, until=until, through=through,
            as_of=as_of, timezone=timezone,
        )  # fmt: skip
    show(f"Wrote {output}")
