"""A device's charts. Their scripts do the rest through the API."""

import re
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Query, Request, Response

from upriver.api.charts.charts import MOST_CHANNELS
from upriver.api.problems.recent import prominence
from upriver.api.query.positions import position_channels
from upriver.engine.meaning.channels import Channel
from upriver.model import times
from upriver.model.descriptions import DeviceRule
from upriver.web.api.routing import Device
from upriver.web.pages.display_units import Conversion, compared_units, nautical
from upriver.web.pages.feed_notes import stopped_feeds
from upriver.web.pages.kits import stated_name
from upriver.web.pages.rendering import page, page_router
from upriver.web.wording import channel_title
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace, engine_of

_Names = Annotated[list[str], Query(default_factory=list, max_length=MOST_CHANNELS)]

_AT_FIRST = 3
_PLACES = re.compile(r"(Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific)/")


@dataclass
class ShownChannel:
    """A channel as the pages name it."""

    name: str
    title: str
    unit: str | None
    nautical: Conversion | None


@dataclass
class ShownDevice:
    """A device and its channels, as the pages name them."""

    device: str
    name: str | None
    zone: str | None
    as_of: int | None
    channels: list[ShownChannel]
    at_first: list[str]
    has_track: bool


def routes(workspaces: Workspaces) -> APIRouter:
    router = page_router()

    @router.get("/series")
    async def series(
        request: Request, device: Device, as_of: Annotated[str | None, Query()] = None
    ) -> Response:
        shown = await workspaces.call(request, lambda w: about_device(w, device, as_of))
        devices = await workspaces.call(request, own_devices)
        context = {"about": asdict(shown), "devices": devices, "most_channels": MOST_CHANNELS}
        feeds = await stopped_feeds(workspaces.service, lambda keys: keys.device == shown.device)
        return page(request, "series", 200, feeds=feeds, **context)

    @router.get("/series/about")
    async def series_about(
        request: Request, device: Device, as_of: str | None = None
    ) -> ShownDevice:
        return await workspaces.call(request, lambda w: about_device(w, device, as_of))

    @router.get("/series/units")
    async def units_of_others(
        request: Request,
        device: Device,
        channel: _Names,
        other: _Names,
        other_channel: _Names,
        is_nautical: bool = True,
        as_of: str | None = None,
    ) -> list[Conversion | None]:
        def read(workspace: Workspace) -> list[Conversion | None]:
            with engine_of(workspace).snapshot() as snapshot:
                then = snapshot.at(as_of or None)
                own = then.find_channels(snapshot.device_name(device), channel)
                others = [
                    next(iter(then.find_channels(snapshot.device_name(name), [its])), None)
                    for name, its in zip(other, other_channel, strict=False)
                ]
                return compared_units(then, own, others, is_nautical=is_nautical)

        return await workspaces.call(request, read)

    return router


@cache
def zone_choices() -> list[str]:
    offsets = [times.offset_name(hours * times.HOUR) for hours in range(-12, 15)]
    return offsets + sorted(filter(_PLACES.match, available_timezones()))


def about_device(workspace: Workspace, device: str, as_of: str | None) -> ShownDevice:
    """Returns a device and its channels, as the pages name them."""
    with engine_of(workspace).snapshot() as snapshot:
        device = snapshot.device_name(device)
        then = snapshot.at(as_of or None, snapshot.rules.zone_of(device))
        commit, rulebook, channels = then.as_of, then.rules, then.find_channels(device)
        placing = position_channels(channels)

        def rank(channel: Channel) -> tuple[bool, int]:
            is_text = any(map(snapshot.has_text, channel.tracks.values()))
            return is_text or channel in placing, prominence(channel.name)

        ranked = sorted(channels, key=rank)[:_AT_FIRST]
        at_first = [channel.name for channel in ranked if rank(channel) == rank(ranked[0])]
        names = [e.rule.name for e in rulebook.of_kind(DeviceRule, device) if e.rule.name]
        name, zone = names[-1] if names else stated_name(then, device), rulebook.zone_of(device)
        shown = [
            ShownChannel(c.name, c.label or channel_title(c.name), c.unit, nautical(c.name, c.unit))
            for c in channels
        ]
        return ShownDevice(device, name, zone, commit, shown, at_first, bool(placing))


def own_devices(workspace: Workspace) -> list[str]:
    """Returns the devices, without those that only passed by."""
    with engine_of(workspace).snapshot() as snapshot:
        return sorted(set(snapshot.devices()) - set(snapshot.passing_devices()))
