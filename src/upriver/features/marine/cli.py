"""The `upriver targets` command."""

from typing import Annotated

import typer
from typer import Argument

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import say, show_json, show_table

commands = Commands()


@commands.command()
def targets(
    context: typer.Context,
    words: Annotated[
        list[str] | None, Argument(metavar="[WORD]...", help="Of a name, call sign or MMSI.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List AIS targets with their names and last positions."""
    with opened(context) as workspace:
        found = workspace.targets(" ".join(words or ()))
    if as_json:
        show_json(found)
    elif found:
        rows = [
            (t.mmsi, t.name, t.call_sign, t.type or t.kind, t.latitude, t.longitude, t.heard)
            for t in found
        ]
        show_table(["mmsi", "name", "call sign", "type", "latitude", "longitude", "heard"], rows)
    else:
        say("No target matches." if words else "No target has been heard.")
