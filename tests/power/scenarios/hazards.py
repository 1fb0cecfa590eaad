"""Hazard layers, and the publisher that puts them where IRD reads them."""

import json
from pathlib import Path

from features.hazards.made import grid_xml
from power.scenarios.publishers import bookmark
from power.site import SMALL_BLOBS, Scenario, Step, verify
from standins import Ird

from upriver.features.hazards.inasafe.client import IrdSite
from upriver.model.files import write_durably
from upriver.service.settings import Settings

GRID = grid_xml([[7, 7], [7, 5]])
LAYER = "hazard-use_ascii.tif"


def events_of_ird(site):
    return json.loads((site.disk / "ird/events.json").read_bytes())


class LastingIrd(Ird):
    """Keeps its events on the disk, so that a cut shows what it had been told by then."""

    def __init__(self, site):
        super().__init__()
        self._site, self.events = site, events_of_ird(site)

    def answer(self, request):
        reply = super().answer(request)
        if self.events != events_of_ird(self._site):
            write_durably(self._site.disk / "ird/events.json", json.dumps(self.events).encode())
        return reply


def with_a_publisher(site):
    keys = {"type": "ird", "url": "http://127.0.0.1:1/", "username": Ird.username}
    site.init(publish={"out": keys | {"password": {"file": "password"}, "folder": "../shared"}})
    (site.path / "password").write_text(Ird.password)
    (site.disk / "ird").mkdir()
    (site.disk / "ird/events.json").write_text("{}")


def ingest(site):
    site.workspace.ingest(site.file("grid.xml", GRID.decode()), "bmkg")


def sync(site):
    with LastingIrd(site) as ird:
        publisher = Settings(site.path).publishers["out"]
        # A new port in the settings would be a new destination, with a new bookmark.
        publisher._site = IrdSite(ird.api, ird.username, ird.password)
        assert publisher.sync_once("out", "tester").problems == []


def withdraw(site):
    site.workspace.hazard_withdraw("quake", reason="a false alarm")


def observe(site):
    workspace, told = site.workspace, events_of_ird(site)
    verify(workspace)
    withdrawn = [event.event for event in workspace.hazard_events(withdrawn=True)]
    for event in told.values():
        layer = Path(event["hazard_path"])
        assert layer.read_bytes() == workspace.hazard_file("quake", LAYER), "a torn layer"
        assert layer.with_name("grid.xml").read_bytes() == GRID, "a torn grid"
        assert bookmark(site), "IRD has an event that the bookmark lacks"
    if withdrawn and not told:
        [copy] = site.disk.glob("shared/removed/shakemaps/*/*/earthquake.json")
        assert json.loads(copy.read_bytes())["magnitude"] == 6
    return {
        "files": len(workspace.files()),
        "events": [event.event for event in workspace.hazard_events()],
        "withdrawn": withdrawn,
        "ird": sorted(told),
    }


SCENARIOS = [
    Scenario(
        "ird",
        with_a_publisher,
        [
            Step("a grid", ingest),
            Step("sync", sync),
            Step("withdraw it", withdraw, may_repeat=False),
            Step("sync again", sync),
        ],
        observe,
        SMALL_BLOBS,
    )
]
