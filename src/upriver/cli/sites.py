"""The command that lists deployments."""

from typing import Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf
from upriver.cli.terminal import say, show_json, show_table

commands = Commands()


@commands.command()
def deployments(
    context: typer.Context,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A site or an instrument.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Only those at this time.")] = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """List what stood at a site, or where an instrument has been."""
    with opened(context) as workspace:
        found = workspace.deployments(name, at=at, as_of=as_of)
    if as_json:
        show_json(found)
    elif found:
        show_table(
            ("rule", "site", "device", "from", "until", "depth", "channels"),
            (
                (d.rule, d.site, d.device, d.start, d.until, d.depth, _mapping(d.channels))
                for d in found
            ),
        )
    else:
        say("no deployments")


def _mapping(channels: dict[str, str]) -> str:
    return "; ".join(own if own == name else f"{own} -> {name}" for own, name in channels.items())
