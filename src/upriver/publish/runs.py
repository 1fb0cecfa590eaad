"""The runs that a destination is told of, with their lineage."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from upriver.model.rules import is_glob, matches
from upriver.pipeline.feed import Feed
from upriver.pipeline.lineage import Json
from upriver.publish.publisher import PublisherSettings
from upriver.store.history import Commit

_COMMITS_AT_ONCE = 200


class Run(NamedTuple):
    id: str
    lineage: Json
    devices: list[str]  # those published that it is known to have touched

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
    """Of a commit that has a run."""
    assert commit.run
    lineage = lineage_of(feed, settings, commit.run)
    with feed.store.reading():
        tracks = [*map(feed.store.catalog.track, commit.changes)]
    devices = {track.device for track in tracks if settings.selects(track)}
    devices.update(entry["device"] for entry in lineage.get("devices", ()))
    about = {"commit": commit.id, "action": commit.action}
    return Run(commit.run, lineage | about, sorted(devices))


def lineage_of(feed: Feed, settings: PublisherSettings, run: str) -> Json:
    """Without the files and rules of devices that are not published."""
    journal = feed.store.journal
    device_of: dict[str, Callable[[Json], str]] = {
        "devices": lambda entry: entry["device"],
        "inputs": lambda entry: journal.stream(journal.record(entry["record"]).stream).device,
        "rules": lambda entry: entry["rule"].get("device", "*"),
    }
    with feed.store.reading():
        lineage = feed.store.history.lineage(run)
        for key in lineage.keys() & device_of if settings.device else ():
            named = ((entry, device_of[key](entry)) for entry in lineage[key])
            lineage[key] = [
                e for e, name in named if is_glob(name) or matches(settings.device, name)
            ]
    # A rule may hold an infinite limit, which JSON has no number for.
    return dict(json.loads(json.dumps(lineage), parse_constant=str))
