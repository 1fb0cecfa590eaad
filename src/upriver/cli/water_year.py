"""The `upriver water-year` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf
from upriver.cli.reports import rule_text
from upriver.cli.terminal import show, show_json, show_table

if TYPE_CHECKING:
    from upriver.api.water_year.series import SeriesYear

commands = Commands()


@commands.command("water-year")
def water_year(
    context: typer.Context,
    device: Annotated[str, Argument(metavar="DEVICE")],
    channels: Annotated[list[str] | None, Argument(metavar="[CHANNEL]...")] = None,
    year: Annotated[int | None, Option(help="In which it ends. Default: the latest.")] = None,
    first_month: Annotated[int, Option(metavar="1-12", help="In which it starts.")] = 10,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of its days. Default: the device's.")
    ] = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Sum up a station's year, with its grades and daily values."""
    with opened(context) as workspace:
        found = workspace.water_year(
            device, *channels or (), year=year, first_month=first_month, timezone=timezone,
            as_of=as_of,
        )  # fmt: skip
    if as_json:
        show_json(found)
        return
    show(f"{found.device}, water year {found.year}, days in {found.zone}, commit {found.commit}")
    for each in found.deployments:
        show(f"{each.device} at {each.site}, {each.start or 'always'} to {each.until or 'now'}")
    ratings = [rating for report in found.ratings for rating in report.ratings]
    counts = {
        "visits": len({visit.start for visit in found.visits}),
        "ratings": len(ratings),
        "shifts": sum(len(rating.shifts) for rating in ratings),
        "gaugings": sum(len(report.gaugings) for report in found.ratings),
    }
    show(_listed(counts))
    for series in found.series:
        _show_series(series)


def _show_series(series: SeriesYear) -> None:
    from upriver.api.water_year.tables import LEGEND, day_grid, figures

    title = " ".join(filter(None, (series.channel, series.source, series.unit)))
    counts, year = series.counts, series.year
    show(f"\n{title}: daily {series.statistic}")
    show(f"coverage {series.coverage:.1%}; {year.days_with_value} of {year.days} days have a value")
    show(f"{year.approved_days} of those days are approved")
    within = " within the rating" if counts.beyond_rating else ""
    for word, extreme in (("lowest", series.lowest), ("highest", series.highest)):
        if extreme:
            show(f"{word}{within} {figures(extreme.value)} at {extreme.time}")
    flags = {"usable": counts.usable, "suspect": counts.suspect, "failed": counts.failed}
    show(f"values: {_listed(flags | {'null': counts.null})}")
    for word, tally in (
        ("grades", counts.grades),
        ("qualifiers", counts.qualifiers),
        ("null", counts.null_reasons),
    ):
        if tally:
            show(f"{word}: {_listed(tally)}")
    for each in series.corrections:
        show(f"rule {each.id}: {rule_text(each.rule)}")
    heads, rows = day_grid(series)
    show()
    show_table(["day", *heads], ([name, *(c and c.text for c in cells)] for name, cells in rows))
    show("; ".join(f"{mark} {meaning}" for mark, meaning in LEGEND.items()))


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{word} {count:,}" for word, count in counts.items())
