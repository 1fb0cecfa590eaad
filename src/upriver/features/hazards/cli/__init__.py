"""The `upriver hazard` commands."""

import logging

from upriver.cli.groups import Commands
from upriver.features.hazards.cli import events, files

commands = Commands()
hazard = commands.group("hazard", "Map earthquakes, floods and volcanic ash, and their impact.")
hazard.add_typer(files.commands)
hazard.add_typer(events.commands)


@hazard.callback()
def _hazard() -> None:
    # GDAL logs its own account of a bad file, which the refusal already covers.
    logging.getLogger("rasterio").setLevel(logging.CRITICAL)
