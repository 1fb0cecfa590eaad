"""`upriver winddb`, which is also the program `winddb`."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli import run_program
from upriver.cli.groups import CommandGroup, Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import say, show_json, show_table, warn
from upriver.features.weather.winddb.registry import StationRegistry
from upriver.features.weather.winddb.tree import (
    CALLBACK,
    INDENT,
    LARGEST_INDENT,
    MINUTES,
    Station,
    Tree,
)
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.extras import require_extra

if TYPE_CHECKING:
    from upriver.features.weather.winddb.export import ExportReport

commands = Commands()
program = Commands(
    cls=CommandGroup,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
commands.add_typer(program, name="winddb")

StationsFile = Annotated[
    Path | None, Option("-f", metavar="FILE", help="The list of stations. Default: wind.db.")
]


def main() -> None:
    """Runs `winddb` as a program of its own."""
    run_program(program)


@program.callback(invoke_without_command=True)
def export(
    context: typer.Context,
    only: Annotated[
        list[str] | None,
        Option("-s", metavar="ID", help="Only this station, in the index too. Repeatable."),
    ] = None,
    no_index: Annotated[bool, Option("-g", help="Leave the index as it is.")] = False,
    daemon: Annotated[
        bool, Option("-d", help="Then stay, and export each station whose id is sent to the port.")
    ] = False,
    stations: StationsFile = None,
    settings: Annotated[
        Path | None, Option("-x", metavar="FILE", help="The configuration. Default: winddb.conf.")
    ] = None,
    output: Annotated[Path, Option("-o", metavar="DIR", help="Where the files go.")] = Path(),
    minutes: Annotated[
        int, Option("-a", metavar="MINUTES", min=0, help="The age of the oldest sample.")
    ] = MINUTES,
    indent: Annotated[
        int, Option("-i", metavar="N", min=0, max=LARGEST_INDENT, help="The JSON's indent.")
    ] = INDENT,
    callback: Annotated[str, Option("-c", metavar="NAME", help="The JSONP function.")] = CALLBACK,
    port: Annotated[int, Option(min=0, max=65535, help="For -d, on 127.0.0.1.")] = 10000,
) -> None:
    """Export weather stations' databases as winddb's JSON files. Needs no workspace."""
    if context.invoked_subcommand:
        context.obj = stations
        return
    require_extra("sql", "sqlalchemy")
    from upriver.features.weather.winddb.configuration import Configuration
    from upriver.features.weather.winddb.export import Exporter

    if not (output.is_dir() and os.access(output, os.W_OK)):
        raise InputError(f"{output} is not a folder that can be written to")
    exporter = Exporter(
        StationRegistry(stations or _default_path("wind.db")),
        Configuration(settings or _default_path("winddb.conf")),
        Tree(output, callback, indent),
        minutes=minutes,
        only=only or (),
        index=not no_index,
    )
    with closing(exporter), ExitStack() as stack:
        if not daemon:
            report = exporter.export()
            _show_report(report)
            raise typer.Exit(1 if report.errors else 0)

        import asyncio

        from upriver.features.weather.winddb.daemon import Daemon, listen

        # Ids that arrive during the first export wait their turn.
        listener = stack.enter_context(listen(port))
        report = exporter.export()
        _show_report(report)
        ready = "Listening on {}:{}".format(*listener.getsockname())
        asyncio.run(Daemon(exporter, _show_report, report).run(listener, lambda: say(ready)))


@program.command()
def add(
    context: typer.Context,
    station: Annotated[str, Argument(metavar="ID", help="Its name in the handler's database.")],
    handler: Annotated[str, Option(metavar="awsxd|osod|vivad|weewx", help="What reads it.")],
    name: Annotated[str | None, Option(help="What apps show. Default: the id.")] = None,
    pollrate: Annotated[
        int | None, Option(min=1, max=10**9, help="Seconds between samples. Default: 600.")
    ] = None,
    lat: Annotated[float | None, Option(min=-90, max=90, help="Degrees north.")] = None,
    lon: Annotated[float | None, Option(min=-180, max=180, help="Degrees east.")] = None,
    description: str | None = None,
    replace: Annotated[bool, Option("--replace", help="Change one that is listed.")] = False,
    stations: StationsFile = None,
) -> None:
    """Add a station."""
    from upriver.features.weather.stations import STATION_TABLES

    if handler not in STATION_TABLES:
        hint = nearest_or_all(handler, STATION_TABLES)
        raise InputError(f"there is no handler {handler!r}{hint}")
    registry = _registry(context, stations)
    listed = registry.entries([station])
    entry = listed[0].station if listed else Station(station, station, 600, None, None, None)
    given = Station(station, name or None, pollrate, lat, lon, description)._asdict()
    entry = entry._replace(**{key: value for key, value in given.items() if value is not None})
    registry.add(entry, handler, replace=replace)
    say(
        f"Changed {station} in {registry.path}."
        if listed
        else f"Added {station} to {registry.path}."
    )


@program.command("list")
def list_stations(
    context: typer.Context, stations: StationsFile = None, as_json: AsJson = False
) -> None:
    """List the stations."""
    heads = [*Station._fields, "handler"]
    rows = [[*entry.station, entry.handler] for entry in _existing(context, stations).entries()]
    if as_json:
        show_json([dict(zip(heads, row, strict=True)) for row in rows])
    else:
        show_table(heads, rows)


@program.command()
def remove(
    context: typer.Context,
    station: Annotated[str, Argument(metavar="ID")],
    stations: StationsFile = None,
) -> None:
    """Remove a station. The next export of all stations removes its files."""
    registry = _existing(context, stations)
    registry.remove(station)
    say(f"Removed {station} from {registry.path}.")


def _registry(context: typer.Context, given: Path | None) -> StationRegistry:
    return StationRegistry(given or context.obj or _default_path("wind.db"))


def _existing(context: typer.Context, given: Path | None) -> StationRegistry:
    if not (registry := _registry(context, given)).path.exists():
        raise InputError(f"there is no {registry.path}; name it with -f, or add a first station")
    return registry


def _default_path(name: str) -> Path:
    """Returns a file's path beside the script, where winddb keeps it, or else in this folder."""
    beside = Path(sys.argv[0]).parent
    is_home = any((beside / own).exists() for own in ("wind.db", "winddb.conf"))
    return beside / name if is_home else Path(name)


def _show_report(report: ExportReport) -> None:
    warn(report.warnings)
    for error in report.errors:
        say(f"error: {error}")
