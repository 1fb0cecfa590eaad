"""The commands that list, print and plot values."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.imports import heavy_imports
from upriver.cli.options import AsJson, AsOf, From, Output, Through, Until
from upriver.cli.terminal import show, show_json, show_table

commands = Commands()

Device = Annotated[str, Argument(metavar="DEVICE")]
Channels = Annotated[list[str] | None, Argument(metavar="[CHANNEL]...", help="Names or globs.")]

_OUTPUT_ZONE = 'For times and days; "device" is its own. Default: UTC.'

_period = partial(Option, rich_help_panel="Means and other statistics of periods")
_choice = partial(Option, rich_help_panel="Which values")
_writing = partial(Option, rich_help_panel="How they are written")


@commands.command()
def series(
    context: typer.Context,
    device: Annotated[str | None, Argument(metavar="[DEVICE]")] = None,
    everything: Annotated[bool, Option("--all", help="List each AIS target too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List channels with their units, counts and ranges of time."""
    from upriver.api.query.file_formats import with_text_times
    from upriver.api.query.series import in_words

    with opened(context) as workspace:
        folded = [] if device or everything or as_json else workspace.ais_targets()
        frame = with_text_times(workspace.series(device, ais_targets=not folded), "UTC")
    if as_json:
        show_json(json.loads(frame.write_json()))
    else:
        heads = ["device", "channel", "unit", "count", "first", "last"]
        rows = [(*map(row.get, heads), in_words(row)) for row in frame.iter_rows(named=True)]
        show_table([*heads, "meaning"], rows)
        if folded:
            show(f"and {len(folded)} AIS targets, such as {folded[-1]}; --all lists them")


@commands.command()
def stations(context: typer.Context, as_json: AsJson = False) -> None:
    """List devices and sites with their present positions."""
    with opened(context) as workspace:
        found = workspace.stations()
    if as_json:
        show_json(found)
        return
    rows = [(s.device, s.name, s.latitude, s.longitude, s.fixed_at) for s in found]
    show_table(["device", "name", "latitude", "longitude", "fixed at"], rows)


@commands.command()
def query(
    context: typer.Context,
    device: Device,
    channels: Channels = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    wide: Annotated[bool, Option("--wide", help="A column for each channel.")] = False,
    output: Output = None,
    every: Annotated[str | None, _period(metavar="PERIOD", help="15m, 1h, 1d or 1mo.")] = None,
    agg: Annotated[
        list[str] | None,
        _period(
            metavar="STATISTIC",
            help="mean, trapezoid, min, max, sum, median, p90, std, first, last, time_of_min, "
            "time_of_max, count, coverage, circular or weighted. Repeatable. "
            "Default: auto, by the channel's kind.",
        ),
    ] = None,
    anchor: Annotated[
        str | None,
        _period(metavar="START", help="When they start: 09:00, sunday, or 10-01 for water years."),
    ] = None,
    min_coverage: Annotated[
        str | None,
        _period(metavar="FRACTION", help="No value for a period with less, such as 0.9."),
    ] = None,
    keep_empty: Annotated[
        bool, _period("--keep-empty", help="Give rows for periods without readings too.")
    ] = False,
    closing: Annotated[
        bool | None,
        _period(
            help="Let min and max take in the reading at a period's end, as USGS does. "
            "Default: only beside trapezoid.",
            show_default=False,
        ),
    ] = None,
    speed: Annotated[
        str | None, _period(metavar="CHANNEL", help="Weight directions by this speed.")
    ] = None,
    level: Annotated[
        Literal["corrected", "decoded"], _choice(help="decoded: before any rule.")
    ] = "corrected",
    as_of: Annotated[
        str | None, _choice(metavar="COMMIT|TIME", help="As it was stored then.")
    ] = None,
    drop_failed: Annotated[
        bool, _choice("--drop-failed", help="Leave out failed values; their flags stay.")
    ] = False,
    min_grade: Annotated[
        str | None, _choice(metavar="GRADE", help="Only this or better: good, fair or poor.")
    ] = None,
    approved: Annotated[bool, _choice("--approved", help="Only approved values.")] = False,
    units: Annotated[
        list[str] | None,
        _writing(
            "--units",
            "--unit",
            metavar="[CHANNEL=]UNIT",
            help='Convert; or "nautical". Repeatable.',
        ),
    ] = None,
    timezone: Annotated[str | None, _writing(metavar="ZONE", help=_OUTPUT_ZONE)] = None,
    flags: Annotated[
        Literal["qartod", "site", "none"], _writing(help="site: the rules' own codes.")
    ] = "qartod",
    tests: Annotated[bool, _writing("--tests", help="Show each check's own flag.")] = False,
    metadata: Annotated[
        bool, _writing("--metadata", help="Start CSV or JSON with units, flags and the commit.")
    ] = False,
    format: Annotated[
        Literal["table", "csv", "json", "parquet", "netcdf", "xlsx", "excel_csv", "gpx", "geojson"]
        | None,
        _writing(help="Default: by the file's extension."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print or save values, in time order."""
    with heavy_imports():
        from upriver.api.query.options import QueryOptions
        from upriver.cli.export import export_query, writing_to

    with opened(context, progress=output is not None) as workspace:
        if (kind := format or (output.suffix[1:].lower() if output else "")) in ("gpx", "geojson"):
            from upriver.api.query.track_formats import TRACK_FORMATS

            filters = min_coverage or min_grade or approved
            if agg or anchor or keep_empty or filters or level != "corrected":
                raise typer.BadParameter(
                    "a track has corrected fixes, so it takes no --agg, --level, --anchor, "
                    "--min-coverage, --min-grade, --approved or --keep-empty",
                    param_hint="--format",
                )
            fixes = workspace.positions(
                device, start=start, until=until, through=through, as_of=as_of, every=every,
                timezone=timezone,
            )  # fmt: skip
            name = workspace.device_name(device)
            with writing_to(output) as file:
                file.writelines(map(str.encode, TRACK_FORMATS[kind](name, fixes, every)))
            return
        options = QueryOptions(
            start=start, until=until, through=through, level=level,
            as_of=as_of, every=every, agg=agg, speed=speed, wide=wide, flags=flags, tests=tests,
            units=units, timezone=timezone, drop_failed=drop_failed, anchor=anchor,
            min_coverage=min_coverage, keep_empty=keep_empty, closing=closing, min_grade=min_grade,
            approved=approved,
        )  # fmt: skip
        chosen = "json" if as_json else format
        export_query(workspace, device, channels or [], options, chosen, output, metadata=metadata)


@commands.command()
def plot(
    context: typer.Context,
    device: Device,
    channels: Channels = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    as_of: AsOf = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help=_OUTPUT_ZONE)] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="PNG, SVG or PDF.")
    ] = Path("plot.png"),
) -> None:
    """Draw raw and corrected values, with their flags."""
    with opened(context) as workspace:
        workspace.plot(
            device, *(channels or ()), output=output, start=start, until=until, through=through,
            as_of=as_of, timezone=timezone,
        )  # fmt: skip
    show(f"Wrote {output}")
