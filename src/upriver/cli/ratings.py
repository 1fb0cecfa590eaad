"""The `upriver rating` commands."""

from typing import Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf, DryRun
from upriver.cli.reports import report_change
from upriver.cli.terminal import say, show, show_json, show_table

commands = Commands()
rating = commands.group("rating", "Show a rating with its gaugings, or fit one.")

Device = Annotated[str, Argument(metavar="DEVICE")]
Discharge = Annotated[str, Option(help="The channel that the rating derives.")]


@rating.command("show")
def show_rating(
    context: typer.Context,
    device: Device,
    channel: Discharge = "discharge",
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """List the ratings and shifts, and each gauging's residual."""
    with opened(context) as workspace:
        report = workspace.rating(device, channel, as_of=as_of)
    if as_json:
        show_json(report)
        return
    if not report.ratings:
        say(f"{report.device} has no rating for {report.channel}")
    for each in report.ratings:
        title = f"rating {each.name}" if each.name else "rating"
        stages = f"{each.stages[0]:g} to {each.stages[1]:g} {each.stage_unit or ''}".strip()
        beyond = ", extended" if each.is_extended else ""
        show(f"{title} (rule {each.rule}){_range(each.start, each.until)}: {stages}{beyond}")
        for shift in each.shifts:
            amounts = (f"{s:+g}" + ("" if h is None else f" at {h:g}") for h, s in shift.points)
            then = ", prorated to the next" if shift.is_prorated else ""
            when = _range(shift.start, shift.until)
            show(f"  shift (rule {shift.rule}){when}: {', '.join(amounts)}{then}")
    if report.gaugings:
        show()
        heads = ["gauging", "time", "stage", "discharge", "quality", "rated", "residual %"]
        heads += ["implied shift", "applied shift", "shifted residual %"]
        rows = (
            [
                g.number, g.time, _figures(g.stage), _figures(g.discharge), g.quality,
                _figures(g.rated), _rounded(g.residual_percent, 1), _rounded(g.implied_shift, 3),
                _rounded(g.applied_shift, 3), _rounded(g.shifted_residual_percent, 1),
            ]
            for g in report.gaugings
        )  # fmt: skip
        show_table(heads, rows)


@rating.command()
def fit(
    context: typer.Context,
    device: Device,
    stage: Annotated[str, Argument(metavar="STAGE", help="The channel of the stage.")],
    channel: Discharge = "discharge",
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Use gaugings from here.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Use gaugings up to here.")] = None,
    offset: Annotated[
        float | None, Option(metavar="STAGE", help="The stage of zero flow. Default: fitted.")
    ] = None,
    unit: Annotated[str | None, Option(help="The discharge's. Default: the gaugings'.")] = None,
    valid_from: Annotated[
        str | None, Option(metavar="TIME", help="When the rating starts. Default: always.")
    ] = None,
    save: Annotated[bool, Option("--save", help="Add the fitted rating as a rule.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Fit c·(stage - e)^beta to the gaugings. Nothing changes without --save."""
    with opened(context) as workspace:
        found = workspace.fit_rating(
            device, stage, channel=channel, start=start, until=until, offset=offset,
            valid_from=valid_from, unit=unit,
        )  # fmt: skip
        change = workspace.add_rules(found.rule, dry_run=dry_run) if save or dry_run else None
    if not as_json:
        stages = f"{found.stages[0]:g} to {found.stages[1]:g} {found.stage_unit or ''}".strip()
        show(f"c = {found.c:.6g}, e = {found.e:.6g}, beta = {found.beta:.6g}, for {stages}")
        show(f"{found.count} gaugings; their residuals in ln Q deviate by {found.deviation:.4g}\n")
        rows = (
            [
                g.time, _figures(g.stage), _figures(g.discharge), _figures(g.fitted),
                _rounded(g.residual_percent, 1), g.left_out,
            ]
            for g in found.gaugings
        )  # fmt: skip
        show_table(["time", "stage", "discharge", "fitted", "residual %", "left out"], rows)
    if change:
        report_change(change, as_json)
    elif as_json:
        show_json(found)


def _range(start: str | None, until: str | None) -> str:
    return (f" from {start}" if start else "") + (f" until {until}" if until else "")


def _figures(number: float | None) -> float | None:
    return None if number is None else float(f"{number:.5g}")


def _rounded(number: float | None, decimals: int) -> float | None:
    return None if number is None else round(number, decimals) + 0.0
