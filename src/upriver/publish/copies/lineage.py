"""Finds the runs that concern a destination, with their lineage."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from upriver.engine.feed import Feed
from upriver.model.commits import Commit, Json
from upriver.model.rules import is_glob, matches
from upriver.publish.publisher import PublisherSettings

_COMMITS_AT_ONCE = 200


class PublishedRun(NamedTuple):
    """A run, with the part of its lineage that a destination may see."""

    id: str
    lineage: Json
    devices: list[str]  # those published that it is known to have touched

    def by_device(self) -> dict[str, Json]:
        """Returns each device's part of the lineage. A live run lists all the rules in force."""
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
    """Yields the commits other than live ticks, in order."""
    while True:
        with feed.open_snapshot() as snapshot:
            commits = snapshot.commits_between(after, through, _COMMITS_AT_ONCE)
        if not commits:
            return
        yield from commits
        after = commits[-1].id


def runs_between(
    feed: Feed, settings: PublisherSettings, after: int, through: int
) -> Iterator[PublishedRun]:
    """Yields the runs that start in these commits and concern what is published."""
    for commit in notable_commits(feed, after, through):
        if commit.run:
            run = run_of(feed, settings, commit)
            if run.devices or commit.is_live:
                yield run


def run_of(feed: Feed, settings: PublisherSettings, commit: Commit) -> PublishedRun:
    """Returns the run of a commit, which must have one."""
    assert commit.run
    lineage = lineage_of(feed, settings, commit.run)
    with feed.open_snapshot() as snapshot:
        tracks = [*map(snapshot.track, commit.changes)]
    devices = {track.device for track in tracks if settings.selects(track)}
    devices.update(entry["device"] for entry in lineage.get("devices", ()))
    about = {"commit": commit.id, "action": commit.action}
    return PublishedRun(commit.run, lineage | about, sorted(devices))


def lineage_of(feed: Feed, settings: PublisherSettings, run: str) -> Json:
    """Returns a run's lineage, without the files and rules of devices that are not published."""

    def is_chosen(device: str) -> bool:
        return is_glob(device) or matches(settings.device, device)

    @cache
    def feeds_any(stream: int) -> bool:
        """Tells whether a stream has a published device's readings. It may hold many devices."""
        own = feed.snapshot.stream(stream).device
        return is_chosen(own) or any(map(is_chosen, feed.snapshot.devices_fed_by(stream)))

    is_kept: dict[str, Callable[[Json], bool]] = {
        "devices": lambda entry: is_chosen(entry["device"]),
        "inputs": lambda entry: feeds_any(feed.snapshot.record(entry["record"]).stream),
        "rules": lambda entry: is_chosen(entry["rule"].get("device", "*")),
    }
    with feed.open_snapshot() as snapshot:
        lineage = snapshot.lineage(run)
        for key in lineage.keys() & is_kept if settings.device else ():
            lineage[key] = [*filter(is_kept[key], lineage[key])]
    # A rule may hold an infinite limit, which JSON has no number for.
    return dict(json.loads(json.dumps(lineage), parse_constant=str))
