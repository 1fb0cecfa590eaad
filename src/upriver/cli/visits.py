"""The command that lists field visits and residuals."""

from typing import Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf, From, Until
from upriver.cli.terminal import say, show_json, show_table

commands = Commands()


@commands.command()
def visits(
    context: typer.Context,
    device: Annotated[str, Argument(metavar="DEVICE")],
    channels: Annotated[list[str] | None, Argument(metavar="[CHANNEL]...")] = None,
    start: From = None,
    until: Until = None,
    as_of: AsOf = None,
    residuals: Annotated[
        bool, Option("--residuals", help="Compare reference readings and samples with the record.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List field visits, with their corrections and grades."""
    names, selection = channels or (), {"start": start, "until": until, "as_of": as_of}
    with opened(context) as workspace:
        if residuals:
            compared = workspace.residuals(device, *names, **selection)
            heads = ["time", "channel", "kind", "reference", "value", "residual", "percent"]
            rows: list[list[object]] = [
                [it.time, it.channel, it.kind, f"{it.bound or ''}{it.reference:.6g}"]
                + [_rounded(n) for n in (it.value, it.residual, it.percent)]
                for it in compared
            ]
        else:
            listed = workspace.visits(device, *names, **selection)
            heads = [
                "rule",
                "start",
                "end",
                "channel",
                "form",
                "fouling",
                "drift",
                "grade",
                "notes",
            ]
            rows = [
                [
                    it.rule, it.start, it.end, it.channel, it.form, _rounded(it.fouling),
                    ", ".join(f"{s.correction:+.6g} at {s.standard:.6g}" for s in it.standards),
                    it.grade, it.notes,
                ]
                for it in listed
            ]  # fmt: skip
    if as_json:
        show_json(compared if residuals else listed)
    elif rows:
        show_table(heads, rows)
    else:
        say("there are none; `upriver rules import` reads a sheet of visits or samples")


def _rounded(number: float | None) -> float | None:
    return None if number is None else float(f"{number:.6g}")
