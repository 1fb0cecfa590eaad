"""The `hazard` commands that work on a workspace's events, and the worker."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun, Reason
from upriver.cli.reports import report_change, show_outcome
from upriver.cli.terminal import say, show, show_json, show_table, warn
from upriver.features.hazards.cli.reports import rounded, show_figures
from upriver.model.files import local_path

if TYPE_CHECKING:
    from upriver.engine.change import Change

commands = Commands()

Event = Annotated[
    str, Argument(metavar="EVENT", help="Its id, or that of any of its grids or hours.")
]
Version = Annotated[int | None, Option(metavar="N", min=1, help="Default: the current one.")]
Hazard = Annotated[str | None, Option(metavar="earthquake|flood|ash", help="Only for this one.")]

_PETABENCANA = (
    "https://api.petabencana.id/floods?admin=ID-JK&format=json&geoformat=geojson&minimum_state=1"
)


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


@commands.command()
def setup(
    context: typer.Context,
    population: Annotated[str | None, _option("RASTER", "People per cell.")] = None,
    buildings: Annotated[str | None, _option("FILE", "Footprints or points.")] = None,
    places: Annotated[str | None, _option("FILE", "Points with a name.")] = None,
    areas: Annotated[str | None, _option("FILE", "Polygons to sum by.")] = None,
    area_name: Annotated[str | None, _option("FIELD", "The field that names an area.")] = None,
    fatality_model: Annotated[str | None, _option("itb_bayesian|itb|pager", "Earthquakes.")] = None,
    needs: Annotated[str | None, _option("FILE", "A minimum needs profile.")] = None,
    template: Annotated[str | None, _option("FILE", "The report's Jinja template.")] = None,
    volcanoes: Annotated[str | None, _option("FILE", "The CSV behind the ash form.")] = None,
    hazard: Hazard = None,
    as_json: AsJson = False,
) -> None:
    """Say what the workspace's events are analysed with. An empty value takes a setting away."""
    keys = {k: v for k, v in context.params.items() if k not in ("hazard", "as_json")}
    if all(value is None for value in keys.values()):
        raise typer.BadParameter("give something to set; `upriver rules list` shows what is set")
    with opened(context) as workspace:
        _report(workspace.hazard_setup(hazard, **keys), as_json)


@commands.command()
def ash(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE", help="A GeoTIFF of thickness in centimetres.")],
    volcano_name: Annotated[str, _option("NAME", "The ash's source.", "--volcano")],
    event_time: Annotated[str, _option("TIME", "Of the eruption.", "--time")],
    alert_level: Annotated[str, _option("normal|waspada|siaga|awas", "The volcano's status.")],
    event_time_zone_string: Annotated[
        str | None, _option("ZONE", "Default: the volcano's.", "--timezone")
    ] = None,
    eruption_height: Annotated[int, _option("METRES", "Above the vent.")] = 0,
    forecast_duration: Annotated[int, _option("1|3", "Days.")] = 1,
    latitude: Annotated[float | None, _option("DEGREES", "Of a vent not in the list.")] = None,
    longitude: Annotated[float | None, _option("DEGREES", "Of a vent not in the list.")] = None,
    vent_height: Annotated[float | None, _option("METRES", "Above the sea.")] = None,
    region: Annotated[str | None, _option("NAME", "Of the volcano.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store and analyse an ash fall, with the facts of its eruption."""
    form = {k: v for k, v in context.params.items() if k not in ("file", "as_json")}
    with opened(context) as workspace:
        result = workspace.add_ash(file, form)
    if not as_json:
        show(f"{file}: ash, event {result.files[0].event}")
    _report(result, as_json)


@commands.command("list")
def list_events(
    context: typer.Context,
    hazard: Hazard = None,
    limit: Annotated[int | None, Option("-n", "--limit", min=1, help="Only the latest.")] = None,
    withdrawn: Annotated[bool, Option("--withdrawn", help="The withdrawn ones instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the workspace's events, the latest first."""
    with opened(context) as workspace:
        events = workspace.hazard_events(hazard, limit=limit, withdrawn=withdrawn)
    if as_json:
        show_json(events)
        return
    if not events:
        how = "There are no events; `upriver ingest` takes a grid.xml or a flood reply."
        say("No event is withdrawn." if withdrawn else how)
        return
    rows = [
        (
            *(e.event, e.time, e.title, e.version),
            *(rounded(count) for count in (e.affected, e.displaced, e.fatalities)),
            " ".join(filter(None, (e.receded and f"Receded by {e.receded}.", e.message, *e.notes))),
        )
        for e in events
    ]
    show_table(["event", "time", "what", "version", "affected", "displaced", "dead", "note"], rows)


@commands.command("show")
def show_event(
    context: typer.Context, event: Event, version: Version = None, as_json: AsJson = False
) -> None:
    """Show an event's impact, files and versions. --json has the whole lineage."""
    with opened(context) as workspace:
        found = workspace.hazard_event(event, version)
    if as_json:
        show_json(found)
        return
    show(f"{found.event}: {found.title}, at {found.time}")
    for note in filter(None, (found.receded and f"Receded by {found.receded}.", found.message)):
        show(note)
    show_figures(found)
    show(f"\nFiles of version {found.version}: {', '.join(file.name for file in found.files)}\n")
    rows = [
        (
            *(each.version, each.commit, each.event_id, each.source_type, rounded(each.affected)),
            each.lineage[0]["records"][-1]["record"],
            f"withdrawn by commit {each.withdrawn}" if each.withdrawn else "current" * each.current,
        )
        for each in found.versions
    ]
    show_table(["version", "commit", "id", "source", "affected", "record", "state"], rows)


@commands.command()
def export(
    context: typer.Context,
    event: Event,
    output: Annotated[Path, _option("DIR", "The folder to write in.", "-o", "--output")],
    version: Version = None,
) -> None:
    """Write an event's layer, impact layers and report."""
    from upriver.features.hazards.api.reports import REPORT
    from upriver.model.files import make_folder, write_durably

    output = local_path(output)
    with opened(context) as workspace:
        found = workspace.hazard_event(event, version)
        make_folder(output)
        for file in found.files:
            if file.name == REPORT:
                data = workspace.hazard_report(found.event, found.version).encode()
            else:
                data = workspace.hazard_file(found.event, file.name, found.version)
            write_durably(output / file.name, data)
            show(str(output / file.name))
    if found.deleted or found.withdrawn:  # Of its files, only the report says so.
        warn([found.message])


@commands.command()
def recalculate(context: typer.Context, event: Event, as_json: AsJson = False) -> None:
    """Convert and analyse an event again from its raw data. Earlier versions stay."""
    with opened(context) as workspace:
        _report(workspace.recalculate(event), as_json)


@commands.command()
def withdraw(
    context: typer.Context,
    event: Event,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take an event off the lists and away from publishers. Its files stay."""
    with opened(context) as workspace:
        change = workspace.hazard_withdraw(event, reason=reason, dry_run=dry_run)
    report_change(change, as_json)


@commands.command()
def restore(
    context: typer.Context,
    event: Event,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Bring a withdrawn event back."""
    with opened(context) as workspace:
        change = workspace.hazard_restore(event, reason=reason, dry_run=dry_run)
    report_change(change, as_json)


@commands.command()
def worker(
    folder: Annotated[Path, _option("DIR", "Where layers go. IRD must see it at the same path.")],
    drop: Annotated[
        list[Path] | None, _option("DIR", "Another folder that tasks may read. Repeatable.")
    ] = None,
    ird: Annotated[str | None, _option("URL", "IRD's API, to tell of each layer.")] = None,
    flood_url: Annotated[str, _option("URL", "The flood feed.")] = _PETABENCANA,
) -> None:
    """Do an InaSAFE Realtime site's tasks, from its Celery broker.

    The environment gives UPRIVER_BROKER_URL, and with --ird UPRIVER_IRD_USER and
    UPRIVER_IRD_PASSWORD.
    """
    from upriver.clients.connections import Secret
    from upriver.clients.endpoints import web_url
    from upriver.model.extras import require_extra

    require_extra("hazards", "celery", "redis")
    from upriver.features.hazards.inasafe.client import IrdSite
    from upriver.features.hazards.inasafe.tasks import Tasks
    from upriver.features.hazards.inasafe.worker import run_worker

    def secret(name: str) -> str:
        return Secret.model_validate({"env": f"UPRIVER_{name}"}).reveal(folder)

    site = IrdSite(web_url(ird), secret("IRD_USER"), secret("IRD_PASSWORD")) if ird else None
    tasks = Tasks(local_path(folder).absolute(), drop or [], web_url(flood_url), site)
    run_worker(tasks, secret("BROKER_URL"))


def _report(change: Change, as_json: bool) -> None:
    warn(change.warnings)
    if as_json:
        show_json(change)
    else:
        show_outcome(change)
