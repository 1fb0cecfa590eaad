"""The `upriver hazard` commands."""

import logging

import typer

from upriver.cli.groups import CommandGroup
from upriver.features.hazards.cli import events, files

hazard = typer.Typer(cls=CommandGroup, no_args_is_help=True)
hazard.add_typer(files.commands)
hazard.add_typer(events.commands)

commands = typer.Typer()
commands.add_typer(hazard, name="hazard")


@hazard.callback()
def _hazard() -> None:
    """Earthquakes, floods and volcanic ash: layers and their impact."""
    # GDAL logs its own account of a bad file, which the refusal already covers.
    logging.getLogger("rasterio").setLevel(logging.CRITICAL)
