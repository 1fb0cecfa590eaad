"""Finds the runs that concern a destination, with their lineage."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from upriver.correct.kinds import may_be
from upriver.engine.feed import Feed
from upriver.model.approvals import ApprovalRule
from upriver.model.commits import Commit, Json
from upriver.model.descriptions import DeviceRule, FileRule, as_list
from upriver.model.rules import SeriesRule, is_glob, matches
from upriver.publish.publisher import PublisherSettings

_COMMITS_AT_ONCE = 200
_OF_READINGS = (SeriesRule, FileRule, DeviceRule, ApprovalRule)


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
    """Tells whether a rule is for a device's readings or values, as against its hazard events."""
    if not any(may_be(rule["kind"], base) for base in _OF_READINGS):
        return False
    return rule.get("site") == device or matches([rule.get("device", "*")], device)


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
        return matches(settings.device, device)

    @cache
    def feeds_any(stream: int) -> bool:
        """Tells whether a stream has a published device's readings. It may hold many devices."""
        own = feed.snapshot.stream(stream).device
        return is_chosen(own) or any(map(is_chosen, feed.snapshot.devices_fed_by(stream)))

    def feeds_from(record: str) -> bool:
        return feeds_any(feed.snapshot.record(record).stream)

    @cache
    def may_feed(collector: str) -> bool:
        own = [stream.id for stream in feed.snapshot.streams() if stream.collector == collector]
        return not own or any(map(feeds_any, own))

    @cache
    def chosen() -> list[str]:
        """Lists the published devices. A pattern stands for those that are yet to come."""
        return [*(settings.device or ()), *filter(is_chosen, feed.snapshot.devices())]

    def concerns_any(rule: Json) -> bool:
        if records := as_list(rule.get("record", ())):
            return any(map(feeds_from, records))
        if "collector" in rule and not may_feed(rule["collector"]):
            return False
        named = [rule.get("device", "*"), *as_list(rule.get("site", ()))]
        devices = chosen() if is_glob(named[0]) else filter(is_chosen, named)
        return any(_selects(rule, device) for device in devices)

    is_kept: dict[str, Callable[[Json], bool]] = {
        "devices": lambda entry: is_chosen(entry["device"]),
        "inputs": lambda entry: feeds_from(entry["record"]),
        "rules": lambda entry: concerns_any(entry["rule"]),
    }
    with feed.open_snapshot() as snapshot:
        lineage = snapshot.lineage(run)
        for key in lineage.keys() & is_kept if settings.device else ():
            lineage[key] = [*filter(is_kept[key], lineage[key])]
    # A rule may hold an infinite limit, which JSON has no number for.
    return dict(json.loads(json.dumps(lineage), parse_constant=str))
