"""Routes for what the pages draw: the overview, thinned charts and tracks, and previews."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request

from upriver.api.charts.charts import MOST_BUCKETS, Course
from upriver.api.charts.pairs import Pairs
from upriver.api.status.overview import Overview
from upriver.web.api.routing import AsOf, Device, From, Stack, Until, api_router
from upriver.web.api.worded import WordedChart, WordedPreview
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace
from upriver.workspace.arguments import BUCKETS

Channels = Annotated[list[str], Query(default_factory=list, examples=[["water_temp"]])]
Through = Annotated[str | None, Query(description="The end of the range, included.")]
Buckets = Annotated[int, Query(ge=1, le=MOST_BUCKETS, description="Stretches of time.")]


@dataclass
class Head:
    """The number of the latest commit."""

    commit: int


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("charts")

    @router.get("/head")
    async def get_head(request: Request) -> Head:
        """Gives the latest commit, live ticks included. Until it changes, no value does."""
        return Head(await workspaces.call(request, Workspace.commit_number))

    @router.get("/overview")
    async def get_overview(request: Request) -> Overview:
        """Gives each device's latest values, and what needs attention in its last week of data."""
        return await workspaces.call(request, Workspace.overview)

    @router.get("/chart")
    async def get_chart(
        request: Request,
        device: Device,
        channel: Channels,
        start: From = None,
        until: Until = None,
        through: Through = None,
        last: Annotated[str | None, Query(description="`7d` is the data's last week.")] = None,
        as_of: AsOf = None,
        buckets: Buckets = BUCKETS,
    ) -> WordedChart:
        """Gives each bucket's first, lowest, highest and last row, with flags, gaps and rules."""
        chart = await workspaces.call(
            request,
            lambda w: w.chart(
                device, *channel, start=start, until=until, through=through, last=last,
                as_of=as_of, buckets=buckets,
            ),
        )  # fmt: skip
        return WordedChart.of(chart)

    @router.post("/chart/preview")
    async def preview_rules(
        request: Request,
        rules: Annotated[list[dict[str, Any]], Body(min_length=1)],
        device: Device,
        channel: Channels,
        start: From = None,
        through: Through = None,
        buckets: Buckets = BUCKETS,
        stack: Stack = False,
    ) -> WordedPreview:
        """Gives what these rules would change, and the chart as it would be. Nothing is stored."""
        request.state.rules = rules
        preview = await workspaces.call(
            request,
            lambda w: w.preview(
                rules, device, *channel, start=start, through=through, buckets=buckets, stack=stack
            ),
        )
        return WordedPreview.of(preview)

    @router.get("/pairs")
    async def get_pairs(
        request: Request,
        x_device: Device,
        x_channel: Annotated[str, Query(examples=["water_temp"])],
        y_device: Device,
        y_channel: Annotated[str, Query(examples=["conductivity"])],
        x_source: str | None = None,
        y_source: str | None = None,
        x_unit: str | None = None,
        y_unit: str | None = None,
        start: From = None,
        through: Through = None,
        as_of: AsOf = None,
    ) -> Pairs:
        """Gives two series' values paired by time, thinned, and the line through all of them."""
        x, y = (x_device, x_channel, x_source, x_unit), (y_device, y_channel, y_source, y_unit)
        return await workspaces.call(
            request, lambda w: w.pairs(x, y, start=start, through=through, as_of=as_of)
        )

    @router.get("/course")
    async def get_course(
        request: Request,
        device: Device,
        start: From = None,
        through: Through = None,
        as_of: AsOf = None,
        buckets: Buckets = BUCKETS,
    ) -> Course:
        """Gives a device's track over the ground, thinned."""
        return await workspaces.call(
            request,
            lambda w: w.course(device, start=start, through=through, as_of=as_of, buckets=buckets),
        )

    return router
