"""The summary of a station's water year."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from upriver.api.export.places import DevicePlace, places_of
from upriver.api.query.options import zone_named
from upriver.api.ratings.report import RatingReport, rated_channels, rating_report
from upriver.api.sites import DeploymentPeriod, deployments
from upriver.api.visits.listing import FieldVisit, list_visits
from upriver.api.water_year.series import SeriesYear, series_year
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.spans import Span

OCTOBER = 10


@dataclass
class WaterYear:
    """A site's or a device's record for one year, which is named for its end."""

    device: str
    place: DevicePlace
    year: int
    years: list[int]  # from the first that has values to the last
    first_month: int
    zone: str  # in which its days are counted
    start: str
    until: str
    commit: int
    deployments: list[DeploymentPeriod]
    visits: list[FieldVisit]  # with the first after the year, if that corrects values in it
    ratings: list[RatingReport]  # with the year's own ratings, shifts and gaugings
    series: list[SeriesYear]


def water_year(
    snapshot: Snapshot,
    device: str,
    names: Sequence[str],
    year: int | None,
    first_month: int,
    timezone: str | None,
) -> WaterYear:
    """See `Workspace.water_year`."""
    if first_month not in range(1, 13):
        raise InputError(f"the first month is a number from 1 to 12, not {first_month}")
    device = snapshot.device_name(device)
    zone = zone_named(snapshot, device, timezone or snapshot.rules.zone_of(device))
    channels = numeric_channels(snapshot, device, names)
    if not (years := _years(snapshot, channels, first_month, zone)):
        raise InputError(f"{device} has no numbers to sum up", code="no_values")
    year = years[-1] if year is None else year
    span = year_span(year, first_month, zone)
    return WaterYear(
        device,
        places_of(snapshot, device, span)[-1][1],
        year,
        years,
        first_month,
        zone,
        times.format_time(span.start),
        times.format_time(span.stop),
        snapshot.number,
        deployments(snapshot, device, span),
        [visit for visit in list_visits(snapshot, device) if _bears_on(visit, span)],
        [rating_report(snapshot, device, name, span) for name in rated_channels(snapshot, device)],
        [
            series_year(snapshot, channel, source, year, span, zone)
            for channel in channels
            for source in channel.tracks
        ],
    )


def numeric_channels(snapshot: Snapshot, device: str, names: Sequence[str] = ()) -> list[Channel]:
    found = snapshot.find_channels(device, names)
    return [
        channel for channel in found if not any(map(snapshot.has_text, channel.tracks.values()))
    ]


def year_span(year: int, first_month: int, zone: str) -> Span:
    if not times.FIRST_YEAR < year < times.LAST_YEAR:
        raise InputError(f"{year} is not a year such as 2025")
    first = year - (first_month > 1)
    return Span(*(times.parse_time(date(y, first_month, 1), zone) for y in (first, first + 1)))


def _years(snapshot: Snapshot, channels: list[Channel], first_month: int, zone: str) -> list[int]:
    def year_of(time: int) -> int:
        year, month = map(int, times.format_time(time, zone).split("-")[:2])
        return year + (1 < first_month <= month)

    tracks = (track for channel in channels for track in channel.tracks.values())
    if not (extents := [extent for track in tracks for extent in snapshot.extents(track)]):
        return []
    first, last = min(each.start for each in extents), max(each.stop for each in extents) - 1
    # A record that ends at the stroke of midnight has not begun another year.
    return [*range(year_of(first), year_of(max(last - 1, first)) + 1)]


def _bears_on(visit: FieldVisit, span: Span) -> bool:
    start, end = map(times.parse_time, (visit.corrects_from or visit.start, visit.end))
    return Span(start, end + 1).overlaps(span)
