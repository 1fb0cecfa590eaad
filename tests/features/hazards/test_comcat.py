"""Following the USGS, against a stand-in that answers and refuses as ComCat's source does."""

import base64
import hashlib
import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from features.hazards.made import grid_xml
from features.hazards.test_ird import ird  # noqa: F401
from standins import StandIn

from upriver.features.hazards.comcat import collector

FEED = "/earthquakes/feed/v1.0/summary/4.5_week.geojson"
WEAK, STRONG = [[1, 1], [1, 7]], [[7, 7], [7, 7]]  # 10 and 40 people affected


class ComCat(StandIn):
    def __init__(self):
        super().__init__()
        self.quakes, self.files, self.clock = {}, {}, 1_700_000_000_000

    def change(self, name, at=None, **properties):
        self.clock += 1000
        new = {"mag": 6, "status": "reviewed", "ids": f",{name},", "types": ",origin,", "products": {}}  # fmt: skip
        quake = self.quakes.setdefault(name, {"type": "Feature", "properties": new, "geometry": {"type": "Point", "coordinates": at or [100, 1, 10]}, "id": name})  # fmt: skip
        quake["properties"] |= properties | {"updated": self.clock}
        return quake["properties"]

    def shakemap(self, name, grid, source="us", weight=1):
        """Without a grid, it deletes the source's map. Returns the grid's path."""
        products = self.change(name, types=",origin,shakemap,")["products"]
        path = f"/product/shakemap/{name}/{source}/{self.clock}/download/grid.xml"
        version = {"source": source, "code": name, "updateTime": self.clock, "status": "DELETE", "preferredWeight": weight, "contents": []}  # fmt: skip
        if grid:
            self.files[path], checksum = grid, base64.b64encode(hashlib.sha256(grid).digest())
            content = {"url": self.url + path, "length": len(grid), "sha256": checksum.decode()}
            version |= {"status": "UPDATE", "contents": {"download/grid.xml": content}}
        products.setdefault("shakemap", []).insert(0, version)
        return path

    def answer(self, request):
        url = urlsplit(request.path)
        query, quakes = dict(parse_qsl(url.query)), self.quakes.values()
        if url.path == FEED:
            listed = [
                q for q in quakes if q["properties"]["status"] != "deleted" and "old" not in q
            ]
            features = [q | {"properties": {k: v for k, v in q["properties"].items() if k != "products"}} for q in listed]  # fmt: skip
            return 200, json.dumps({"type": "FeatureCollection", "features": features}).encode(), ()
        if url.path != "/fdsnws/event/1/query":
            return (200, self.files[url.path], ()) if url.path in self.files else (404, b"", ())
        if (query["format"], query.get("includesuperseded")) != ("geojson", "true") or query.get("includedeleted") == "true":  # fmt: skip
            return 400, b"", ()
        found = [q for q in quakes if f",{query['eventid']}," in q["properties"]["ids"]]
        return (200, json.dumps(found[0]).encode(), ()) if found else (404, b"", ())


@pytest.fixture
def usgs(workspace, people, cli):
    def configure(keys=""):
        entry = f'\n[collect.usgs]\nurl = "comcat+{server.url}{FEED}"\ndevice = "usgs"\n{keys}\n'
        (workspace.path / "upriver.toml").write_text(before + entry)

    def poll(code=0):
        server.requests.clear()
        server.said = cli("collect", "usgs", code=code).err
        return {event.event: event.affected for event in workspace.hazard_events()}

    before = (workspace.path / "upriver.toml").read_text()
    with ComCat() as server:
        server.configure, server.poll = configure, poll
        configure()
        yield server


def test_every_version_is_kept_and_comcats_choice_counts(usgs, workspace, sample_grid, cli):
    # An earlier version can weigh more, and be processed later, than the one that replaces it.
    usgs.shakemap("us1000dyad", sample_grid("usgs_hawaii_v4"), weight=232)
    usgs.shakemap("us1000dyad", sample_grid("usgs_hawaii_v3"), weight=176)
    assert [*usgs.poll()] == ["us1000dyad"]
    event = workspace.hazard_event("us1000dyad")
    assert (event.version, len(event.versions), event.keywords["earthquake_depth"]) == (2, 2, 5)
    assert workspace.status().hazards.refused == workspace.status().undecoded == []

    commits = len(workspace.log())
    usgs.poll()
    assert len(usgs.requests) == 1
    usgs.change("us1000dyad", felt=12)
    usgs.poll()
    assert (len(usgs.requests), len(workspace.log())) == (2, commits)


def test_a_grid_as_large_as_the_real_ones_is_downloaded(usgs, monkeypatch):
    limits, fetch = set(), collector.fetch

    def noting_the_limit(url, headers, most, *others, **options):
        limits.add(most)
        return fetch(url, headers, most, *others, **options)

    monkeypatch.setattr(collector, "fetch", noting_the_limit)
    usgs.shakemap("us1", grid_xml(WEAK, id="us1"))
    assert usgs.poll() == {"us1": 10}
    assert min(limits) >= 81_829_155  # a version of us10008e3k


def test_a_map_is_superseded_outweighed_and_deleted(usgs, workspace, cli):
    usgs.shakemap("us1", grid_xml(WEAK, id="us1"))
    assert usgs.poll() == {"us1": 10}
    usgs.shakemap("us1", grid_xml(STRONG, id="1"), "nc", weight=200)
    usgs.shakemap("us1", grid_xml([[7, 1], [1, 7]], id="us1"))
    assert usgs.poll() == {"us1": 40}
    usgs.shakemap("us1", None, "nc")
    assert usgs.poll() == {"us1": 20}
    usgs.shakemap("us1", None)
    assert usgs.poll() == {"us1": None}
    assert "deleted this earthquake's ShakeMap" in cli("hazard", "list").out
    cli("verify", "--rebuild")


def test_a_deleted_event_has_no_figures_and_leaves_ird(ird, usgs, workspace, cli):  # noqa: F811
    usgs.shakemap("us1", grid_xml(STRONG, id="us1"))
    for status, affected in (("automatic", 40), ("deleted", None), ("reviewed", 40)):
        usgs.change("us1", status=status)
        assert usgs.poll() == {"us1": affected}
        event = workspace.hazard_event("us1")
        assert (bool(event.deleted), event.impact is None) == (not affected,) * 2
        cli("publish", "ird")
        assert len(ird.events) == bool(affected)


def test_exporting_a_deleted_event_says_that_its_report_no_longer_holds(usgs, cli, tmp_path):
    usgs.shakemap("us1", grid_xml(STRONG, id="us1"))
    for status in ("reviewed", "deleted"):
        usgs.change("us1", status=status)
        usgs.poll()
        said = cli("hazard", "export", "us1", "-o", tmp_path / status).err
        assert ("no longer hold" in said) == (status == "deleted")


def test_two_events_that_turn_out_to_be_one_are_merged(ird, usgs, workspace, cli):  # noqa: F811
    usgs.shakemap("ak1", grid_xml(WEAK, id="ak1"))
    usgs.shakemap("us1", strong := grid_xml(STRONG, id="us1"), "us", weight=5)
    assert usgs.poll() == {"ak1": 10, "us1": 40}
    cli("publish", "ird")
    merged = usgs.quakes.pop("ak1")["properties"]["products"]["shakemap"]
    usgs.change("us1", ids=",ak1,us1,at1,")["products"]["shakemap"] += merged
    assert usgs.poll() == {"us1": 40}
    assert [workspace.hazard_event(name).event for name in ("ak1", "at1")] == ["us1"] * 2
    cli("publish", "ird")
    assert [*ird.analysed.values()] == [strong]


def test_region_and_magnitude_choose_and_a_chosen_event_stays_followed(usgs, monkeypatch):
    usgs.configure("min_magnitude = 5.5\nregion = [170, -30, -170, 0]")
    for name, at, magnitude in (("fiji", [179, -18], 5.5), ("tonga", [-175, -20], 5.4), ("chile", [-70, -20], 8), ("adak", [179, 51], 7), ("new", [179, -18], None)):  # fmt: skip
        usgs.change(name, at, mag=magnitude)
        usgs.shakemap(name, grid_xml(WEAK, id=name))
    usgs.change("unmapped", [179, -18])
    assert usgs.poll() == {"fiji": 10}
    usgs.change("tonga", mag=5.6)
    usgs.change("fiji", mag=4)
    usgs.quakes["fiji"]["old"] = True
    monkeypatch.setattr(collector, "RECHECK", 0)
    assert usgs.poll() == {"fiji": 10, "tonga": 10}
    usgs.shakemap("fiji", grid_xml(STRONG, id="fiji"))
    assert usgs.poll()["fiji"] == 40
    usgs.configure('min_magnitude = 9\nfollow = "1ms"')
    usgs.poll()
    assert len(usgs.requests) == 1


def test_a_bad_download_is_tried_again_and_holds_back_no_other(usgs, workspace):
    path = usgs.shakemap("us1", grid := grid_xml(STRONG, id="us1"))
    usgs.files[path] = grid.replace(b" 7 ", b" 1 ")
    usgs.shakemap("us2", grid_xml(WEAK, id="us2"))
    assert usgs.poll(1) == {"us2": 10}
    assert "us1: no grid of version" in usgs.said and "checksum" in usgs.said
    usgs.files[path] = grid
    assert usgs.poll() == {"us1": 40, "us2": 10}

    with StandIn() as other:
        usgs.shakemap("us2", grid_xml(STRONG, id="us2"))
        newest = usgs.quakes["us2"]["properties"]["products"]["shakemap"][0]
        newest["contents"]["download/grid.xml"]["url"] = f"{other.url}/grid.xml"
        usgs.poll(1)
    assert ("not on the feed's server" in usgs.said, other.requests) == (True, [])
    assert "prefers another ShakeMap" in workspace.hazard_event("us2").message


@pytest.mark.parametrize("moved", ["/product/", "/fdsnws/"])
def test_a_redirect_leads_to_no_other_server(usgs, moved):
    usgs.shakemap("us1", grid_xml(WEAK, id="us1"))
    answer = usgs.answer
    with StandIn() as other:
        away = 302, b"", [("Location", f"{other.url}/x")]
        usgs.answer = lambda request: away if request.path.startswith(moved) else answer(request)
        usgs.poll(1)
    assert (other.requests, "redirects to another server" in usgs.said) == ([], True)


def test_an_address_that_is_no_url_holds_back_no_other_event(usgs):
    usgs.shakemap("us1", grid_xml(WEAK, id="us1"))
    [version] = usgs.quakes["us1"]["properties"]["products"]["shakemap"]
    version["contents"]["download/grid.xml"]["url"] += "\n"
    usgs.shakemap("us2", grid_xml(WEAK, id="us2"))
    assert usgs.poll(1) == {"us2": 10}


def test_wrong_settings_and_a_wrong_feed_are_named(usgs):
    usgs.answer = lambda _: (200, b'{"features": [{"id": "../x"}]}', ())
    usgs.poll(1)
    assert "not ComCat's GeoJSON: features.0.id" in usgs.said
    usgs.configure("region = [-11, 94, 6, 141]")
    usgs.poll(1)
    assert "[west, south, east, north]" in usgs.said


def test_a_saved_detail_can_be_ingested(usgs, workspace, write):
    usgs.shakemap("us1", grid := grid_xml(WEAK, id="1"))
    usgs.change("us1", status="deleted", place="Курильские острова, Haïti")
    workspace.ingest(write(grid), "usgs")
    workspace.ingest(write(json.dumps(usgs.quakes["us1"], ensure_ascii=False).encode("utf_8_sig")), "usgs")  # fmt: skip
    assert workspace.hazard_event("us1").deleted
