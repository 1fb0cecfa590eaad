"""The runs that a destination is told of, with their lineage."""

import json
from collections.abc import Iterator
from typing import NamedTuple, Self

from upriver.model.rules import matches
from upriver.pipeline.feed import Feed
from upriver.pipeline.lineage import Json
from upriver.publish.publisher import PublisherSettings
from upriver.store.history import Commit

_COMMITS_AT_ONCE = 200


class Run(NamedTuple):
    id: str
    lineage: Json
    devices: list[str]  # those published that it is known to have touched

    @classmethod
    def of(cls, lineage: Json, devices: list[str]) -> Self:
        # A rule may hold an infinite limit, which JSON has no number for.
        return cls(lineage["id"], json.loads(json.dumps(lineage), parse_constant=str), devices)

    def by_device(self) -> dict[str, Json]:
        """The part of the lineage that concerns each. A live run lists all the rules in force."""
        listed = {entry["device"]: entry for entry in self.lineage.get("devices", ())}
        rules = self.lineage.get("rules", ())
        return {
            device: listed.get(device)
            or {"device": device, "rules": [r for r in rules if _selects(r["rule"], device)]}
            for device in self.devices
        }


def _selects(rule: Json, device: str) -> bool:
    return "device" not in rule or matches([rule["device"]], device)


def notable_commits(feed: Feed, after: int, through: int) -> Iterator[Commit]:
    """Those other than live ticks, in order."""
    while True:
        with feed.store.reading():
            commits = feed.store.history.notable_between(after, through, _COMMITS_AT_ONCE)
        if not commits:
            return
        yield from commits
        after = commits[-1].id


def runs_between(
    feed: Feed, settings: PublisherSettings, after: int, through: int
) -> Iterator[Run]:
    """Those that start in these commits, and concern what is published."""
    for commit in notable_commits(feed, after, through):
        if commit.run and ((run := run_of(feed, settings, commit)).devices or commit.is_live):
            yield run


def run_of(feed: Feed, settings: PublisherSettings, commit: Commit) -> Run:
    """Of a commit that has a run. Devices that are not published are left out of the lineage."""
    assert commit.run
    with feed.store.reading():
        lineage = feed.store.history.lineage(commit.run)
        tracks = [*map(feed.store.catalog.track, commit.changes)]
    devices = {track.device for track in tracks if settings.selects(track)}
    if "devices" in lineage:
        lineage["devices"] = [
            d for d in lineage["devices"] if matches(settings.device, d["device"])
        ]
        devices.update(entry["device"] for entry in lineage["devices"])
    about = {"commit": commit.id, "action": commit.action, "summary": commit.summary}
    return Run.of(lineage | about, sorted(devices))
