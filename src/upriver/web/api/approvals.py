"""Routes that approve values, reopen them, and list what is approved and held."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from upriver.api.approving import Approved, ApprovedRange, HeldChart
from upriver.engine.approvals.holding import HeldChange
from upriver.web.api.charts import Buckets, Channels, Through
from upriver.web.api.routing import AsOf, Device, Previewed, Until, api_router
from upriver.web.api.worded import WordedChange
from upriver.web.workspaces import Workspaces
from upriver.workspace.arguments import BUCKETS

From = Annotated[str, Query(alias="from", description="Without a zone, a time is in the device's.")]
Reason = Annotated[str, Query(description="Why. The log keeps it.")]


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("approval")

    @router.get("/approvals")
    async def list_approvals(
        request: Request, device: str | None = None, as_of: AsOf = None
    ) -> list[ApprovedRange]:
        """Gives the approved ranges, with who approved each and why."""
        return await workspaces.call(request, lambda w: w.approvals(device, as_of=as_of))

    @router.post("/approve")
    async def approve(
        request: Request,
        device: Device,
        channel: Channels,
        start: From,
        reason: Reason,
        until: Until = None,
        through: Through = None,
        as_of: AsOf = None,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> Approved:
        """Keeps the values of a range as they are. Without a `channel`, of the whole device."""
        return await workspaces.call(
            request,
            lambda w: w.approve(
                device, *channel, start=start, until=until, through=through, reason=reason,
                as_of=as_of, dry_run=dry_run,
            ),
            preview,
        )  # fmt: skip

    @router.post("/reopen")
    async def reopen(
        request: Request,
        device: Device,
        channel: Channels,
        start: From,
        reason: Reason,
        until: Until = None,
        through: Through = None,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> WordedChange:
        """Makes an approved range provisional again, and applies what was held there."""
        change = await workspaces.call(
            request,
            lambda w: w.reopen(
                device, *channel, start=start, until=until, through=through, reason=reason,
                dry_run=dry_run,
            ),
            preview,
        )  # fmt: skip
        return WordedChange.of(change)

    @router.get("/held")
    async def list_held(
        request: Request, channel: Channels, device: str | None = None
    ) -> list[HeldChange]:
        """Gives the changes that approvals hold back, with the effect that each would have."""
        return await workspaces.call(request, lambda w: w.held(device, *channel))

    @router.get("/held/chart")
    async def get_held_chart(
        request: Request,
        device: Device,
        channel: Channels,
        start: From,
        until: Until = None,
        through: Through = None,
        buckets: Buckets = BUCKETS,
    ) -> HeldChart:
        """Draws an approved range, and what it would be if it were reopened. Nothing is stored."""
        return await workspaces.call(
            request,
            lambda w: w.held_chart(
                device, *channel, start=start, until=until, through=through, buckets=buckets
            ),
        )

    return router
