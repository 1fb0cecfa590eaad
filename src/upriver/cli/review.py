"""Commands for reviewing a device's values."""

from typing import Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, From, Propose, Through, Until
from upriver.cli.terminal import say, show, show_json, show_table, warn

commands = Commands()

_SHOWN_OTHERWISE = ("kind", "device", "channel", "reason")


@commands.command()
def suggest(
    context: typer.Context,
    device: Annotated[str, Argument(metavar="DEVICE")],
    channels: Annotated[list[str] | None, Argument(metavar="[CHANNEL]...")] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Look from here.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Look up to here.")] = None,
    propose: Propose = False,
    as_json: AsJson = False,
) -> None:
    """Find visits, faults and drift, and suggest a rule for each. No value changes."""
    with opened(context) as workspace:
        found = workspace.suggest(
            device, *channels or (), start=start, until=until, propose=propose
        )
    if as_json:
        show_json(found)
        return
    for number, each in enumerate(found, 1):
        names = each["channel"] if isinstance(each["channel"], list) else [each["channel"]]
        rule = each["rule"]
        keys = [f"{key} {rule[key]}" for key in rule if key not in _SHOWN_OTHERWISE]
        place = f"proposal {each['proposal']}:" if propose else f"{number:>2}."
        show(f"{place} {each['kind']} {', '.join(names)}: {', '.join(keys)}")
        show(f"    {each['evidence']}")
    if not found:
        say("found nothing that needs a rule")


@commands.command()
def review(
    context: typer.Context,
    device: Annotated[str | None, Argument(metavar="[DEVICE]")] = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    as_json: AsJson = False,
) -> None:
    """List what waits for a decision.

    That is proposals, suggestions, failed checks and held changes.
    """
    with opened(context) as workspace:
        queue = workspace.review(device, start=start, until=until, through=through)
    warn(queue.warnings)
    if as_json:
        show_json(queue)
    elif not queue.items:
        show("Nothing waits for a decision.")
    else:
        rows = (
            (f"{it.type} {it.proposal or ''}", it.device, ", ".join(it.channels), it.start,
             it.through, it.evidence or it.summary)
            for it in queue.items
        )  # fmt: skip
        show_table(["what", "device", "channels", "from", "through", "why"], rows)
