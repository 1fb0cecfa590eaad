"""Polls a summary feed, and stores the detail and every ShakeMap grid of the chosen events."""

import asyncio
import time
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import httpx
from pydantic import BaseModel, Field, StrictInt, TypeAdapter, field_validator

from upriver.clients.endpoints import web_url
from upriver.collect.collector import FileCollectorSettings, Sink
from upriver.collect.feeds import FeedError
from upriver.collect.http_poll import fetch
from upriver.collect.polling import Interval, PollingCollector, PollSettings
from upriver.features.hazards.comcat.documents import ProductContent, Quake, SummaryFeed
from upriver.features.hazards.events.inputs import digest
from upriver.features.hazards.limits import LARGEST_INPUT
from upriver.model.errors import InputError
from upriver.model.rules import Duration, Number
from upriver.model.times import DAY, HOUR, MINUTE

RECHECK = 6 * HOUR  # the longest pause for an event that the feed no longer lists
_CACHED = 2 * MINUTE  # A detail can be this much older than the feed.
_SEARCH = "/fdsnws/event/1/query"  # Only this gives superseded versions, and deleted events.


class ComCatSettings(FileCollectorSettings, PollSettings):
    """The settings of a `comcat+https://` collector."""

    min_magnitude: Number | None = None
    region: Annotated[list[Number], Field(min_length=4, max_length=4)] | None = None
    follow: Duration = 30 * DAY
    timeout: Interval = 5 * MINUTE
    max_size: Annotated[StrictInt, Field(ge=1)] = LARGEST_INPUT  # Real grids reach 82 MB.

    @property
    def feed(self) -> str:
        return self.url.partition("+")[2]

    @field_validator("url")
    @classmethod
    def _is_on_the_web(cls, url: str) -> str:
        web_url(url.partition("+")[2])
        return url

    @field_validator("region")
    @classmethod
    def _is_a_box(cls, region: list[float]) -> list[float]:
        west, south, east, north = region
        if not (-90 <= south < north <= 90 and west != east and max(abs(west), abs(east)) <= 360):
            raise InputError("a region is [west, south, east, north], in degrees")
        return region

    def selects(self, quake: Quake) -> bool:
        magnitude, least = quake.properties.mag, self.min_magnitude
        if least is not None and (magnitude is None or magnitude < least):
            return False
        match self.region, quake.geometry and quake.geometry.coordinates:
            case None, _:
                return True
            case [west, south, east, north], [float(longitude), float(latitude), *_]:
                width = east - west + 360 * (east < west)
                return south <= latitude <= north and (longitude - west) % 360 <= width
        return False


class _Followed(BaseModel):
    """How far one event has been followed. It is kept in the collector's bookmark."""

    ids: list[str]
    updated: int = 0  # as the feed had it when the detail was last read
    due: int | None = None  # when to read the detail, even if the feed shows no change
    left: int | None = None  # when the feed first lacked it
    listing: str = ""  # a digest of the stored detail's listing
    grids: list[str] = []  # the URLs of those that are stored
    problems: list[str] = []


_BOOKMARK = TypeAdapter(list[_Followed])


class ComCatCollector(PollingCollector[ComCatSettings]):
    """Follows each chosen event until it has been out of the feed for `follow`."""

    Settings = ComCatSettings

    async def poll(self, sink: Sink) -> list[str]:
        now, followed = time.time_ns(), _BOOKMARK.validate_python(await sink.recall() or [])
        feed = SummaryFeed.parse(await self._get(self.settings.feed)).features
        known = {name for event in followed for name in event.ids}
        new = (quake for quake in feed if quake.has_shakemap and known.isdisjoint(quake.ids))
        followed[:0] = [_Followed(ids=quake.ids) for quake in new if self.settings.selects(quake)]
        followed = [e for e in followed if not e.left or now - e.left <= self.settings.follow]
        listed = {name: quake for quake in feed for name in quake.ids}
        for event in followed:
            summary = next((listed[name] for name in event.ids if name in listed), None)
            # A deleted event just leaves the feed, as an old one does.
            is_changed = summary.properties.updated != event.updated if summary else not event.left
            if is_changed or (event.due and event.due <= now):
                event.left = None if summary else event.left or now
                await self._update(sink, event, summary, now)
                await sink.remember(_BOOKMARK.dump_python(followed))
        return [problem for event in followed for problem in event.problems]

    async def _update(self, sink: Sink, event: _Followed, summary: Quake | None, now: int) -> None:
        """Stores what is new of an event, and settles when to look at it again."""
        name, before = summary.id if summary else event.ids[0], event.updated
        event.updated = summary.properties.updated if summary else 0
        event.problems, event.due = [], None
        if event.left:  # The pauses double.
            event.due = now + min(max(_CACHED, now - event.left), RECHECK)
        try:
            quake = await self._store_detail(sink, event, name)
        except (FeedError, InputError) as error:
            event.problems, event.due = [f"{name}: {error}"], event.due or now
            return
        if before != event.updated > quake.properties.updated:
            event.due = now + _CACHED
        standing = [] if quake.is_deleted else quake.shakemaps()[0]
        for version in sorted(standing, key=lambda each: each.updated):
            if (grid := version.grid) and grid.url not in event.grids:
                try:
                    file = f"{quake.id}-{version.updated}-grid.xml"
                    await _deliver(sink, await self._download(grid), file, grid.url)
                    event.grids.append(grid.url)
                except FeedError as error:
                    event.problems.append(f"{name}: no grid of version {version.updated}: {error}")
                    event.due = now if version is standing[-1] else event.due or now + RECHECK

    async def _store_detail(self, sink: Sink, event: _Followed, name: str) -> Quake:
        """Reads an event's detail. Most changes are to other products, and are not stored."""
        query = {"eventid": name, "format": "geojson", "includesuperseded": "true"}
        url = str(httpx.URL(self.settings.feed).copy_with(path=_SEARCH, params=query))
        quake = Quake.parse(data := await self._get(url))
        if (listing := digest(quake.listing())) != event.listing:
            await _deliver(sink, data, f"{quake.id}.geojson", url)
        event.ids, event.listing = quake.ids, listing
        return quake

    async def _download(self, grid: ProductContent) -> bytes:
        """Returns a grid, if it is on the feed's server and is what the detail describes."""
        if not grid.url.startswith(str(httpx.URL(self.settings.feed).copy_with(raw_path=b"/"))):
            raise FeedError("its address is not on the feed's server")
        data = await self._get(grid.url)
        if grid.length not in (None, len(data)) or grid.sha256 not in (None, sha256(data).digest()):
            raise FeedError("it does not have the length and the checksum that ComCat gives")
        return data

    async def _get(self, url: str) -> bytes:
        keys = self.settings
        reply = await fetch(url, None, keys.max_size, keys.timeout, stays_on_server=True)
        if reply.failure:
            raise FeedError(reply.failure)
        return reply.body


async def _deliver(sink: Sink, data: bytes, name: str, url: str) -> None:
    """Stores a file. One that gives no layer shows in `status`, like any refused hazard file."""
    with TemporaryDirectory(prefix="upriver-") as folder:
        path = Path(folder, "reply")
        await asyncio.to_thread(path.write_bytes, data)
        await sink.deliver(path, name=name, url=url)
