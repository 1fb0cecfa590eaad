"""The latest values, as the tree and new subscriptions are given them."""

from dataclasses import dataclass

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import is_plain
from upriver.features.marine.signalk.identity import Identity
from upriver.features.marine.signalk.notifications import PREFIX, Notifications
from upriver.features.marine.signalk.priorities import Priorities
from upriver.features.marine.signalk.reader import BoundedReader
from upriver.features.marine.signalk.state import LatestValue, Selection, latest_values
from upriver.model import computer_clock
from upriver.model.spans import END
from upriver.model.times import SECOND

# These hold until they change.
_PARTICULARS = ("design.", "sensors.ais.", "atonType", f"{PREFIX}.")


@dataclass
class Present:
    """Reads the latest values: now, or as of a time in the past."""

    identity: Identity
    priorities: Priorities
    notifications: Notifications
    reader: BoundedReader

    async def latest(
        self, wanted: Selection, until: int = END, reader: BoundedReader | None = None
    ) -> list[LatestValue]:
        """Returns each track's last value before a time. The present has notifications too."""
        own, most, since = (
            await self.identity.own(),
            self.identity.settings.contexts,
            self.horizon(until),
        )

        def read(feed: Feed) -> list[LatestValue]:
            self.priorities.follow_rules(feed.snapshot)
            return latest_values(feed, wanted, own, most, since, until)

        problems = await self.notifications.latest(wanted) if until == END else []
        return await (reader or self.reader).read(read) + problems

    async def cached(
        self, wanted: Selection, until: int, *, spares_named: bool
    ) -> list[LatestValue]:
        """Returns what a new subscription is sent. Apps show it as live, so it is not the stale.

        `spares_named` keeps even the stale values of a context that is asked for by name.
        """
        horizon, life = self.horizon(until), self.identity.settings.forget_after
        found = []
        for latest in await self.latest(wanted, until):
            context, path, _ = latest.value.track
            is_lasting = is_plain(path) or path.startswith(_PARTICULARS)
            age = 0 if is_lasting else max(horizon + life - int(latest.value.rows.time[0]), 0)
            is_spared = spares_named and wanted.names(context)
            if latest.is_preferred is not False and (age <= life or is_spared):
                found.append(latest._replace(age_seconds=age / SECOND))
        return found

    def horizon(self, until: int) -> int:
        """Returns the time before which a value no longer tells how things are."""
        return (
            computer_clock.now() if until == END else until
        ) - self.identity.settings.forget_after
