"""Upriver's own problems, as the own vessel's `notifications.upriver.*`."""

import asyncio
import re
import time
import zlib
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from upriver.api.status.components import Component
from upriver.api.status.overview import overview
from upriver.decode.message_parts import as_json
from upriver.engine.engine import Engine
from upriver.engine.feed import Fresh
from upriver.engine.snapshot import Snapshot
from upriver.features.marine.ais_targets import WITH_MMSI
from upriver.features.marine.signalk.identity import SERVER, Identity
from upriver.features.marine.signalk.state import LatestValue, Selection
from upriver.model.errors import UpriverError
from upriver.model.readings import Track
from upriver.model.rows import Rows
from upriver.service.service import Service
from upriver.web.monitoring import all_components

PREFIX = f"notifications.{SERVER}"
ALARM, WARN, NORMAL = "alarm", "warn", "normal"

_CHECK_SECONDS = 5.0
_IDLE_FACTOR = 50  # A pause is this many times as long as the check, in a large workspace.


class Concern(NamedTuple):
    """Something that needs attention. Its message stays the same while it lasts."""

    kind: str
    subject: str
    state: str
    message: str

    @property
    def path(self) -> str:
        name = re.sub(r"[^A-Za-z0-9]+", "-", self.subject)
        if name != self.subject:  # Two subjects must not share a path.
            name = f"{name[-60:]}-{zlib.crc32(self.subject.encode(errors='replace')):08x}"
        return f"{PREFIX}.{self.kind}.{name}"


def current_problems(
    snapshot: Snapshot, components: list[Component], own: str
) -> Iterator[Concern]:
    """Yields what the overview says has stopped or failed, except ships that were only heard of."""
    # Another Signal K server passes on its AIS targets, and each falls silent as it sails on.
    strangers = snapshot.guest_devices(WITH_MMSI).keys() - {own}
    found = overview(snapshot, lambda _: (), only_silent=True)
    if found.disk.is_low:
        yield Concern("disk", "store", ALARM, "The disk is nearly full")
    for part in components:
        if not part.is_up or part.warning:
            cause = part.error or part.warning or "no process is serving it"
            message = f"{part.kind.capitalize()} {part.name}: {cause}"
            yield Concern("connection", part.name, WARN if part.is_up else ALARM, message)
    for refused in found.refused:
        yield Concern("refused", refused.record, ALARM, f"{refused.file}: {refused.error}")
    for unread in found.undecoded:
        message = f"{unread.report.file} of {unread.device} is stored, but cannot be read"
        yield Concern("unread", f"{unread.device} {unread.report.file}", ALARM, message)
    for device in found.devices:
        if device.device in strangers:
            continue
        name = device.name or device.device
        if device.is_stale:
            yield Concern("stale", device.device, WARN, f"Nothing from {name} since {device.last}")
        if device.is_ahead:
            yield Concern("clock", device.device, WARN, f"Readings of {name} are dated ahead")


class Notifications:
    """Follows the problems. It looks only when asked, so a service without clients does no work."""

    def __init__(self, service: Service, identity: Identity) -> None:
        self._service, self._identity = service, identity
        self._context = service.publisher_context("signalk-problems")
        self._problems: dict[str, Concern] = {}
        self._values: dict[str, Fresh] = {}
        self._next_check, self._checking = -inf, asyncio.Lock()

    async def values(self) -> dict[str, Fresh]:
        """Returns the notifications by path. One that has not changed is the same object."""
        async with self._checking:
            if time.monotonic() >= self._next_check:
                await self._check()
        return dict(self._values)

    async def latest(self, wanted: Selection) -> list[LatestValue]:
        if not wanted.may_have(await self._identity.own(), PREFIX):
            return []
        found = (await self.values()).values()
        meta = {"description": "A problem that Upriver has found"}
        return [LatestValue(value, meta) for value in found if wanted.has_track(value.track)]

    async def _check(self) -> None:
        own, components = await self._identity.own(), await all_components(self._service)

        def find(engine: Engine) -> tuple[dict[str, Concern], float]:
            began = time.thread_time()
            try:
                # The thread's engine would keep megabytes of rows between checks.
                with Engine(engine.path, engine.author) as brief, brief.snapshot() as snapshot:
                    found = [*current_problems(snapshot, components, own)]
            except UpriverError as error:  # The instruments must still be served.
                found = [Concern("unread", "store", ALARM, f"The data cannot be checked: {error}")]
            return {problem.path: problem for problem in found}, time.thread_time() - began

        problems, cost = await self._context.call(find)
        self._next_check = time.monotonic() + max(_CHECK_SECONDS, _IDLE_FACTOR * cost)
        now = time.time_ns() // 10**6 * 10**6
        for path, problem in problems.items():
            if self._problems.get(path) != problem:
                self._values[path] = _value(own, problem, now)
        for path in self._values.keys() - problems.keys():
            if ended := self._problems.get(path):
                over = ended._replace(state=NORMAL, message=f"Over: {ended.message}")
                self._values[path] = _value(own, over, now)
            # It stays a while, for a client that was away when it ended.
            elif self._values[path].rows.time[0] < now - self._identity.settings.forget_after:
                del self._values[path]
        self._problems = problems


def _value(own: str, problem: Concern, moment: int) -> Fresh:
    # Without a sound, since no client can silence one here.
    method = [] if problem.state == NORMAL else ["visual"]
    text = as_json({"state": problem.state, "method": method, "message": problem.message})
    rows = Rows.of(np.array([moment]), text=np.array([text], object))
    return Fresh(Track(own, problem.path, SERVER), rows, None, [None])
