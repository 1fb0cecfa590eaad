"""Commands for reviewing a device's values."""

from typing import Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.options import AsJson
from upriver.cli.terminal import say, show, show_json

commands = typer.Typer()


@commands.command()
def suggest(
    context: typer.Context,
    device: Annotated[str, Argument(metavar="DEVICE")],
    channels: Annotated[list[str] | None, Argument(metavar="[CHANNEL]...")] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Look from here.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Look up to here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find visits, faults and drift, and suggest a rule for each. No value changes."""
    with opened(context) as workspace:
        found = workspace.suggest(device, *channels or (), start=start, until=until)
    if as_json:
        show_json(found)
        return
    for number, each in enumerate(found, 1):
        names = each["channel"] if isinstance(each["channel"], list) else [each["channel"]]
        rule = each["rule"]
        keys = [f"{key} {rule[key]}" for key in rule if key not in _SHOWN_OTHERWISE]
        show(f"{number:>2}. {each['kind']} {', '.join(names)}: {', '.join(keys)}")
        show(f"    {each['evidence']}")
    if not found:
        say("found nothing that needs a rule")


_SHOWN_OTHERWISE = ("kind", "device", "channel", "reason")
