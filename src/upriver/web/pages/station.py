"""A station's page: its timeline, its rating, and the summary of a water year."""

import calendar
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from upriver.api.ratings.report import rated_channels, rating_report
from upriver.api.water_year import tables
from upriver.api.water_year.summary import OCTOBER, numeric_channels, water_year
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.meaning import Kind
from upriver.web.api.routing import Device
from upriver.web.pages import station_plots
from upriver.web.pages.rendering import page, page_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace, engine_of

_EVERY_CHANNEL = "*"
_STATISTICS = {
    "sum": "total", "min": "minimum", "max": "maximum", "last": "last value",
    "circular": "mean direction",
}  # fmt: skip


def routes(workspaces: Workspaces) -> APIRouter:
    router = page_router()

    @router.get("/station")
    async def station(
        request: Request,
        device: Device,
        channel: str = "",
        year: int | None = None,
        first_month: int = OCTOBER,
        as_of: Annotated[str | None, Query()] = None,
    ) -> Response:
        def gather(workspace: Workspace) -> dict[str, object]:
            return _about(workspace, device, channel, year, first_month, as_of or None)

        return page(request, "station", 200, **await workspaces.call(request, gather))

    return router


def _shown_first(snapshot: Snapshot, device: str, channels: list[Channel]) -> str:
    """Prefers a discharge, and any measurement to a logger's count of its records."""
    rated = rated_channels(snapshot, device)

    def rank(channel: Channel) -> tuple[bool, bool]:
        is_measured = snapshot.meaning(channel).kind not in (Kind.COUNTER, Kind.STATE)
        return channel.name not in rated, not is_measured

    return min(channels, key=rank).name if channels else _EVERY_CHANNEL


def _about(
    workspace: Workspace,
    device: str,
    channel: str,
    year: int | None,
    first_month: int,
    as_of: str | None,
) -> dict[str, object]:
    with engine_of(workspace).snapshot() as now:
        device = now.device_name(device)
        snapshot = now.at(as_of, now.rules.zone_of(device))
        channels = numeric_channels(snapshot, device)
        channel = channel or _shown_first(snapshot, device, channels)
        found = water_year(snapshot, device, [channel], year, first_month, None)
        # The plot also has the gaugings of other years, since the curve rests on them.
        plots = [
            station_plots.rating_plot(own.ratings, rating_report(snapshot, device, own.channel))
            for own in found.ratings
        ]
    return {
        "about": found,
        "as_of": snapshot.as_of,
        "channel": channel,
        "channels": [each.name for each in channels],
        "ratings": [*zip(found.ratings, plots, strict=True)],
        "month_names": calendar.month_name[1:],
        "statistics": _STATISTICS,
        "local": partial(station_plots.local_time, zone=found.zone),
        "plots": station_plots,
        "tables": tables,
    }
