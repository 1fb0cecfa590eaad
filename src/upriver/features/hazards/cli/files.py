"""The `hazard` commands that need no workspace: converting files, and working out their impact."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import say, show, show_json
from upriver.features.hazards.cli.reports import headline, show_impact
from upriver.model.errors import InputError

if TYPE_CHECKING:
    from upriver.features.hazards.analysis import Volcano

commands = Commands()

Zone = Annotated[
    str | None, Option("--timezone", "--time-zone", metavar="ZONE", help="For times with no zone.")
]


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


@commands.command()
def convert(
    file: Annotated[Path, Argument(metavar="FILE", help="A grid.xml, flood reply or ash GeoTIFF.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The event's folder is made in here.")
    ],
    time: Annotated[
        str | None, Option("--time", "--event-time", metavar="TIME", help="Of a flood or eruption.")
    ] = None,
    timezone: Zone = None,
    source_type: Annotated[
        str | None, Option(metavar="initial|corrected", help="Earthquake. Default: by its folder.")
    ] = None,
    duration: Annotated[int, Option(metavar="1|3|6", help="Flood: hours, for its id.")] = 6,
    level: Annotated[
        str, Option(metavar="rw|village|subdistrict", help="Flood: for its id.")
    ] = "rw",
    region: Annotated[str | None, Option(metavar="NAME", help="Of a flood or volcano.")] = None,
    volcano: Annotated[
        str | None, Option("--volcano", "--volcano-name", metavar="NAME", help="Ash: its source.")
    ] = None,
    volcanoes: Annotated[Path | None, _file("Ash: a CSV in which to look the volcano up.")] = None,
    latitude: Annotated[float | None, Option(metavar="DEGREES", help="Ash: of the vent.")] = None,
    longitude: Annotated[float | None, Option(metavar="DEGREES", help="Ash: of the vent.")] = None,
    vent_height: Annotated[
        float | None, Option(metavar="METRES", help="Ash: above the sea.")
    ] = None,
    eruption_height: Annotated[int, Option(metavar="METRES", help="Ash: above the vent.")] = 0,
    alert_level: Annotated[
        str | None, Option(metavar="normal|waspada|siaga|awas", help="Ash: the volcano's status.")
    ] = None,
    forecast_duration: Annotated[int, Option(metavar="1|3", help="Ash: days.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Make an InaSAFE layer, with its keywords and QGIS style."""
    from upriver.features.hazards import analysis
    from upriver.features.hazards.analysis.inputs import modified, naming, read_input

    data = read_input(file)
    with naming(file):
        hazard = analysis.detect_hazard(data)
        if volcano is not None and hazard is not analysis.ASH:
            raise InputError("the file is not a GeoTIFF, which an ash fall must be")
        if hazard is analysis.EARTHQUAKE:
            if time:
                raise InputError("a grid states its own time; leave out --time")
            source_type = source_type or analysis.source_type_of(file.absolute())
            layer = analysis.convert_earthquake(data, source_type=source_type, timezone=timezone)
        elif hazard is analysis.FLOOD:
            layer = analysis.convert_flood(
                data,
                time=time,
                received=modified(file),
                duration=duration,
                level=level,
                **_given(timezone=timezone, region=region),
            )
        elif volcano is None or time is None:
            raise InputError("an ash fall needs --volcano and --time")
        else:
            known = _given(latitude=latitude, longitude=longitude, vent_height=vent_height)
            known |= _given(region=region, timezone=timezone)
            source = dataclasses.replace(_look_up(volcano, volcanoes), **known)
            form = analysis.Eruption(source, time, alert_level, eruption_height, forecast_duration)
            layer = analysis.convert_ash(data, form)
    written = _write(layer.files(), output / layer.event_id, keep=file)
    paths = dict(zip(("layer", "keywords", "style"), map(str, written), strict=True))
    facts = paths | analysis.describe(layer) | {"notes": layer.notes}
    if as_json:
        show_json(facts)
        return
    show(paths["layer"])
    say(headline(facts))
    for note in layer.notes:
        say(f"note: {note}")
    if not layer.important:
        say("note: No area is in state 2 or above, so there is no flood to report.")


@commands.command()
def impact(
    layer: Annotated[
        Path, Argument(metavar="LAYER", help="A layer, or a raw grid.xml or flood reply.")
    ],
    population: Annotated[
        Path | None, Option(metavar="RASTER", help="People per cell, in any projection.")
    ] = None,
    buildings: Annotated[Path | None, _file("Footprints or points.")] = None,
    places: Annotated[Path | None, _file("Points with a name.")] = None,
    areas: Annotated[Path | None, _file("Polygons to sum by.")] = None,
    area_name: Annotated[
        str | None, Option(metavar="FIELD", help="The field that names an area.")
    ] = None,
    fatality_model: Annotated[
        str, Option(metavar="itb_bayesian|itb|pager", help="For `fatalities` and `displaced`.")
    ] = "itb_bayesian",
    needs: Annotated[Path | None, _file("A minimum needs profile. Default: BNPB's.")] = None,
    hazard: Annotated[
        str | None, Option(metavar="earthquake|flood|ash", help="For a layer with no sidecar.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Write the report and layers.")
    ] = None,
    template: Annotated[Path | None, _file("The report's Jinja template.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count the people, buildings and places that a hazard reaches."""
    from upriver.features.hazards import analysis
    from upriver.features.hazards.analysis.inputs import naming
    from upriver.features.hazards.analysis.needs import BNPB
    from upriver.model.text import read_text

    if template and not output:
        raise InputError("--template needs -o, the folder to write the report in")
    profile = BNPB
    if needs:
        with naming(needs):
            profile = analysis.read_needs_profile(read_text(needs))
    result = analysis.analyse(
        analysis.open_layer(layer, hazard),
        analysis.Exposure(population, buildings, places, areas, area_name),
        fatality_model=fatality_model,
        needs=profile,
    )
    summary = analysis.summarise(result)
    if output:
        files = analysis.impact_files(result, read_text(template) if template else None)
        written = _write(files, output, keep=template or layer)
        summary["files"] = dict(zip(files, map(str, written), strict=True))
    if as_json:
        show_json(summary)
        return
    show_impact(result, summary)
    if output:
        say(f"Wrote {', '.join(summary['files'])} in {output}.")


@commands.command("template")
def print_template() -> None:
    """Print the report's template, as a start for your own."""
    from upriver.features.hazards.analysis import default_template

    show(default_template().rstrip())


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _look_up(name: str, listing: Path | None) -> Volcano:
    from upriver.features.hazards.analysis import Volcano, find_volcano, read_volcanoes
    from upriver.features.hazards.analysis.inputs import naming
    from upriver.model.text import read_text

    if listing is None:
        return Volcano(name)
    with naming(listing):
        return find_volcano(read_volcanoes(read_text(listing)), name)


def _write(files: Mapping[str, bytes], folder: Path, keep: Path) -> list[Path]:
    """Writes files into a folder, but refuses to overwrite the input file `keep`."""
    from upriver.model.files import local_path, make_folder, write_durably

    folder = local_path(folder).absolute()
    paths = [folder / name for name in files]
    for path, data in zip(paths, files.values(), strict=True):
        if path.exists() and path.samefile(keep) and path.read_bytes() != data:
            raise InputError("the output would overwrite it; choose another -o", file=str(keep))
    make_folder(folder)
    for path, data in zip(paths, files.values(), strict=True):
        write_durably(path, data)
    return paths
