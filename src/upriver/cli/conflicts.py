"""The `upriver conflicts` commands."""

from typing import Annotated

import typer
from typer import Argument

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun, Reason
from upriver.cli.reports import report_change
from upriver.cli.terminal import show, show_json, table_lines
from upriver.model.wording import plural

commands = Commands()
conflicts = commands.group("conflicts", "Settle readings that disagree at one time.")


@conflicts.command("list")
def list_conflicts(
    context: typer.Context,
    device: Annotated[str | None, Argument(metavar="[DEVICE]")] = None,
    as_json: AsJson = False,
) -> None:
    """List the runs of conflicts, each with the ways to settle it."""
    with opened(context) as workspace:
        runs = workspace.conflicts(device)
    if as_json:
        show_json(runs)
        return
    for run in runs:
        extent = f"{plural(run.times, 'time')} in {plural(len(run.channels), 'channel')}"
        show(f"{run.device}: {extent}, {run.first} to {run.last}")
        rows = ((each.time, each.channel, *each.values) for each in run.examples)
        for line in table_lines(["time", "channel", *(side.name for side in run.sides)], rows):
            show(f"  {line}")
        if run.evidence:
            show(f"  {run.evidence[0].upper()}{run.evidence[1:]}.")
        for remedy in run.remedies:
            show(f"  {remedy.id}  {remedy.summary}")
        show()
    show("`upriver conflicts settle DEVICE REMEDY` applies one." if runs else "No conflicts.")


@conflicts.command()
def settle(
    context: typer.Context,
    device: Annotated[str, Argument(metavar="DEVICE")],
    remedy: Annotated[str, Argument(metavar="REMEDY", help="Its id, from the list.")],
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Settle a whole run of conflicts."""
    with opened(context) as workspace:
        result = workspace.settle(device, remedy, reason=reason, dry_run=dry_run)
    report_change(result, as_json)
    if not as_json:
        show(f"Conflicts: {result.conflicts_before:,} before, {result.conflicts_after:,} after.")
