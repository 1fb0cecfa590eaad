"""The three flows under `upriver serve`."""

import json

import httpx
import servers
from features.hazards.made import collection, flood_reply, geotiff, grid_xml
from standins import StandIn

STRONG, WEAK = [[7, 7], [7, 5]], [[4, 4], [4, 4]]
FORM = {
    "volcano_name": "Gunung Api", "alert_level": "awas", "event_time": "2017-02-21 19:04:00",
    "event_time_zone_string": "Asia/Makassar", "event_time_zone_offset": "420", "forecast_duration": "3",
}  # fmt: skip
FOLDERS = "".join(
    f'[collect.{name}]\nurl = "folder://{name}"\nfiles = "grid.xml"\ndevice = "bmkg"\nsettle = "50ms"\nevery = "100ms"\n'
    for name in ("shakemaps", "shakemaps-corrected")
)


def wait_for(condition, what):
    """Each product starts a process, which loads GDAL and Matplotlib."""
    servers.wait_for(condition, what, seconds=90)


def drop(workspace, folder, data):
    (workspace.path / folder).mkdir(parents=True, exist_ok=True)
    (workspace.path / folder / "grid.xml").write_bytes(data)


def analysed(workspace):
    return [event for event in workspace.hazard_events() if event.analysed]


def test_grids_that_come_late_partial_and_broken(serve, workspace, people):
    initial = grid_xml(WEAK, id="20200102030500")
    drop(workspace, "shakemaps/20200102030500/output", initial[:-50])
    drop(workspace, "shakemaps/20200101000000", grid_xml(WEAK, time="2020-01-01T00:00:00XYZ"))
    drop(workspace, "shakemaps-corrected/1", grid_xml(STRONG, 100.2, id="20200102030405_50"))
    (workspace.path / "shakemaps/empty").mkdir()
    served = serve(workspace, FOLDERS)
    wait_for(lambda: analysed(workspace), "the corrected grid")
    wait_for(lambda: len(workspace.status().hazards.refused) == 2, "the refusals")

    drop(workspace, "shakemaps/20200102030500/output", initial)
    wait_for(lambda: workspace.hazard_events()[0].event == "20200102030500", "the initial grid")
    api = f"{served.url.rstrip('/')}/api/v1/hazards"
    [event] = httpx.get(api, timeout=60).json()
    assert (event["source_type"], event["displaced"]) == ("corrected", 30)
    assert httpx.post(f"{api}/20200102030500/recalculate", timeout=60).json()["commit"]
    detail = httpx.get(f"{api}/20200102030405_50").json()
    assert (len(detail["versions"]), detail["impact"]["VII_hazard_count"]) == (4, 30)
    report = httpx.get(f"{api}/20200102030500/files/report.html", params={"version": 1})
    assert report.headers["content-type"].startswith("text/html") and "<img" in report.text
    assert "sandbox" in report.headers["content-security-policy"]
    drawn = httpx.get(f"{api}/20200102030500/map").json()
    assert [entry["colour"] for entry in drawn["legend"]] == ["#ffa800", "#aaffff"]
    for path in ("none", "20200102030500?version=9", "20200102030500/files/none"):
        assert httpx.get(f"{api}/{path}").status_code == 404
    served.stop()
    assert served.messages.count("unknown time zone") == 1
    assert (len(workspace.status().hazards.refused), workspace.status().undecoded) == (1, [])


def test_work_that_a_kill_left_is_picked_up(serve, workspace, people, write):
    workspace.ingest(write(grid_xml(STRONG)), "bmkg", run=False)
    serve(workspace).kill()
    served = serve(workspace)
    wait_for(lambda: analysed(workspace), "the analysis")
    served.stop()
    assert len(workspace.hazard_event("quake").versions) == 1


def test_a_polled_flood_rises_and_recedes(serve, workspace):
    def answer(reply):
        feed.body = json.dumps({"statusCode": 200, "result": json.loads(reply)}).encode()

    with StandIn() as feed:
        answer(collection())
        url = f"{feed.url}/floods?admin=ID-JK&minimum_state=1"
        served = serve(
            workspace, f'[collect.floods]\nurl = "{url}"\ndevice = "jbd"\nevery = "500ms"'
        )
        wait_for(lambda: "no flood in floods" in str(workspace.log()), "a dry reply")
        assert workspace.hazard_events() == []
        answer(flood_reply(2))
        wait_for(workspace.hazard_events, "the flood")
        answer(collection())
        wait_for(lambda: workspace.hazard_events()[0].receded, "the flood to recede")
        served.stop()
    assert feed.requests[0].path == "/floods?admin=ID-JK&minimum_state=1"
    kept = sum(len(entry["records"]) for entry in workspace.log())
    assert len(feed.requests) - kept in (0, 1)  # The stop may cut the last poll short.


def test_an_officer_uploads_ash(serve, workspace, people):
    tokens = {scope: workspace.add_token(scope, scope) for scope in ("read", "ingest")}
    served = serve(workspace, "[serve]\nrequire_tokens = true")

    def upload(data, scope="ingest", name="ash.tif", **changes):
        headers = {"Authorization": f"Bearer {tokens[scope]}"} if scope else {}
        url, files = f"{served.url.rstrip('/')}/ingest/ash", {"hazard_file": (name, data)}
        return httpx.post(url, data=FORM | changes, files=files, headers=headers, timeout=60)

    ash = geotiff([[20, 0.5]], 99.5, 1.5)
    assert (upload(ash, None).status_code, upload(ash, "read").status_code) == (401, 403)
    refused = upload(b"words", alert_level="", volcano_name="../Api")
    assert refused.status_code == 400
    assert refused.json()["fields"].keys() == {"alert_level", "volcano_name", "hazard_file"}
    assert "hazard_file" in upload(b"", name="").json()["fields"]
    huge = geotiff([[1]], width=40_000, height=40_000, sparse_ok=True, tiled=True)
    assert "limit" in upload(huge).json()["fields"]["hazard_file"]

    accepted = upload(ash, name="../../ash.tif")
    assert (accepted.status_code, accepted.json()["event"]) == (201, "201702211904+0800_Gunung Api")
    assert workspace.raw(accepted.json()["record"]) == ash
    assert workspace.commit(accepted.json()["commit"])["author"] == "ingest"
    wait_for(lambda: analysed(workspace), "the analysis")
    assert (analysed(workspace)[0].affected, analysed(workspace)[0].displaced) == (20, 10)
    served.stop()
