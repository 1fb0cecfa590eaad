"""Standing in for the hazard service of an existing InaSAFE Realtime site."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest
from celery import Celery
from features.hazards.made import collection, flood_reply, geotiff, grid_xml
from helpers import UPRIVER
from servers import free_port, program, wait_for
from standins import Ird, StandIn

from upriver import hazards

GRID = [[7, 7], [7, 5]]
ASH = geotiff([[20, 0.5]])
ASH_EVENT = "ash/Gunung Api/20170221190400+0700/"
FORM = {"volcano_name": "Gunung Api", "alert_level": "awas", "event_time": "2017-02-21 19:04+07:00"}


@pytest.fixture
def ird(workspace, monkeypatch):
    with Ird() as site:
        monkeypatch.setenv("IRD_PASSWORD", site.password)
        (workspace.path / "upriver.toml").write_text(
            f'[publish.ird]\ntype = "ird"\nurl = "{site.api}"\nusername = "{site.username}"\n'
            'password = { env = "IRD_PASSWORD" }\nfolder = "shared"\nevery = "100ms"\n'
        )
        yield site


def test_ird_is_told_of_each_grid_once(ird, cli, workspace, sample_grid, write):
    grid = sample_grid("bmkg_20180220_initial")
    workspace.ingest(write(grid), "bmkg")
    assert "1 layer" in cli("publish", "ird").out
    place = "earthquake/20180220163351/initial/"
    assert ird.writes == [
        "POST earthquake/",
        f"PUT {place}",
        "POST indicator/notify_shakemap_push/",
    ]
    told = ird.events[place]
    assert told["shake_grid"] == ("20180220163351-grid.xml", grid)
    assert (told["time"], told["location"]["coordinates"]) == ("2018-02-20 16:29:28+07:00", [124.42, 1.34])  # fmt: skip
    assert hazards.read_layer(Path(told["hazard_path"])).event_id == "20180220163351"
    assert datetime.strptime(ird.heartbeats[0], "%Y-%m-%d %H:%M:%S")

    ird.requests.clear()
    assert (cli("publish", "ird").out, ird.requests) == ("IRD has every layer\n", [])
    workspace.recalculate("20180220163351")
    workspace.ingest(write(sample_grid("bmkg_20180220_corrected")), "bmkg", format="shakemap-corrected")  # fmt: skip
    assert "2 layers" in cli("publish", "ird").out
    assert ird.writes.count(f"PUT {place}") == 2
    assert [key.split("/")[2] for key in ird.events] == ["initial", "corrected"]


def test_a_grid_that_ird_puts_back_is_sent_again(ird, cli, workspace, write):
    workspace.ingest(write(grid_xml(GRID)), "bmkg")
    cli("publish", "ird")
    layer = Path(ird.events["earthquake/quake/initial/"]["hazard_path"])
    layer.unlink()
    assert "every layer" in cli("publish", "ird").out
    layer.with_name("grid.xml").write_bytes(grid_xml(GRID))
    assert "1 layer" in cli("publish", "ird").out and layer.exists()
    layer.with_name("grid.xml").unlink()
    assert "every layer" in cli("publish", "ird").out


@pytest.mark.parametrize("kind", [b"SCENARIO", b"TEST"])
def test_an_exercise_is_sent_only_if_asked_for(ird, cli, workspace, write, kind):
    workspace.ingest(write(grid_xml(GRID).replace(b"ACTUAL", kind)), "bmkg")
    cli("publish", "ird")
    assert ird.requests == []
    with (workspace.path / "upriver.toml").open("a") as settings:
        settings.write("scenarios = true")
    assert "1 layer" in cli("publish", "ird").out


def test_two_regions_floods_of_one_hour_are_not_silently_one(ird, cli, workspace, write):
    for device, state in (("jbd", 2), ("bdg", 3)):
        workspace.ingest(write(flood_reply(state)), device)
    assert "2020010203-6-rw_bdg" in cli("publish", "ird", code=1).err
    layer = Path(ird.events["flood/2020010203-6-rw/"]["hazard_path"])
    assert layer.read_bytes() == workspace.hazard_file("2020010203-6-rw", layer.name)


def test_one_event_that_ird_rejects_holds_back_no_other(ird, cli, workspace, write):
    workspace.add_ash(write(ASH), FORM | {"event_time": "2021-02-21 19:04+07:00"})
    workspace.ingest(write(flood_reply(1, last_updated="2019-01-01T00:00:00Z")), "jbd")
    workspace.ingest(write(flood_reply(3)), "jbd")
    assert "404 to PUT" in cli("publish", "ird", code=1).err
    assert ird.events == {
        "flood/2020010203-6-rw/": {
            "event_id": "2020010203-6-rw", "data_source": "Hazard File", "source": "hazard_file",
            "hazard_path": str(workspace.path / "shared/floodmaps/2020010203-6-rw/flood_data.json"),
            "time": "2020-01-02 03:00:00+00:00", "interval": "6", "region": "Jakarta",
        }
    }  # fmt: skip
    ash = ird.events[ASH_EVENT.replace("2017", "2021")] = {}
    assert "1 layer" in cli("publish", "ird").out
    assert ash["event_time"] == "2021-02-21 19:04:00+07:00"
    assert Path(ash["hazard_path"]).read_bytes() == ASH


def test_a_wrong_password_is_named_and_not_shown(ird, cli, workspace, write, monkeypatch):
    workspace.ingest(write(grid_xml(GRID)), "bmkg")
    monkeypatch.setenv("IRD_PASSWORD", "sesame")
    assert cli("publish", "ird", code=1).err == "error: IRD did not accept the password of irh\n"


def test_serve_tries_until_ird_is_back(ird, serve, workspace, write):
    workspace.ingest(write(grid_xml(GRID)), "bmkg")
    ird.is_down = True
    served = serve(workspace)
    wait_for(lambda: len(ird.requests) > 1, "a second try")
    ird.is_down = False
    wait_for(lambda: ird.heartbeats, "the notice")
    served.stop()
    assert [*ird.events] == ["earthquake/quake/initial/"]


@pytest.fixture(scope="module")
def irh(tmp_path_factory):
    """A worker on a real Redis, with a stand-in for IRD and one for the flood feed."""
    folder, port = tmp_path_factory.mktemp("irh"), free_port()
    broker, log = f"redis://127.0.0.1:{port}/0", folder / "log"
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with Ird() as ird, StandIn() as feed, log.open("w") as messages:
        options = ["--folder", folder / "shared", "--drop", folder / "drop", "--ird", ird.api, "--flood-url", feed.url]  # fmt: skip
        secrets = {"UPRIVER_BROKER_URL": broker, "UPRIVER_IRD_USER": ird.username, "UPRIVER_IRD_PASSWORD": ird.password}  # fmt: skip
        output = {"cwd": folder, "stdout": messages, "stderr": messages}
        processes = [subprocess.Popen(redis, **output)]
        app, results = Celery(broker=broker, backend=broker, set_as_current=False), []

        def send(name, *args, serializer="json", **kwargs):
            sending = {"queue": "inasafe-realtime", "serializer": serializer}
            results.append(app.send_task(f"realtime.tasks.{name}", args, kwargs, **sending))
            return results[-1]

        def drop(data, name):
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            return str(path)

        def call(*args, **kwargs):
            return send(*args, **kwargs).get(60)

        try:
            wait_for(lambda: "Ready to accept" in log.read_text(), "Redis")
            worker = [*UPRIVER, "hazard", "worker", *options]
            processes.append(subprocess.Popen(worker, env=os.environ | secrets, **output))
            assert call("generic.check_broker_connection") is True
            yield SimpleNamespace(**locals())
        finally:
            for result in results:
                result.backend = None  # Or it would call the stopped Redis when it is collected.
            app.close()
            for process in reversed(processes):
                process.terminate()
                process.wait(60)
    assert ird.password not in log.read_text()


def test_the_worker_converts_a_grid_as_the_library_does(irh):
    irh.drop(grid := grid_xml(GRID), "shared/shakemaps-corrected/quake/grid.xml")
    result = irh.call("earthquake.process_shake", "quake", source_type="corrected")
    layer = irh.folder / "shared/shakemaps-corrected/quake/hazard-use_ascii.tif"
    assert result == {"success": True, "hazard_path": str(layer)}
    for name, data in hazards.convert_earthquake(grid, source_type="corrected").files().items():
        assert layer.with_name(name).read_bytes() == data
    assert irh.ird.events["earthquake/quake/corrected/"]["shake_grid"][1] == grid


def test_the_worker_tells_ird_of_ash_when_ird_is_back(irh):
    irh.ird.events[ASH_EVENT], irh.ird.is_down = {}, True
    time = datetime(2017, 2, 21, 19, 4, tzinfo=timezone(timedelta(hours=7)))
    form = ("Gunung Api", "Maluku", -4.5, 129.9, "Warning", time, 500, 640.0, 3)
    result = irh.call("ash.process_ash", irh.drop(ASH, "drop/a/ash.tif"), *form)
    assert result["hazard_path"].endswith("ashmaps/201702211904+0700_Gunung Api/ash_fall.tif")
    irh.ird.is_down = False
    wait_for(lambda: irh.ird.events[ASH_EVENT], "the notice")
    assert irh.ird.events[ASH_EVENT]["hazard_path"] == result["hazard_path"]


def test_the_worker_reports_a_flood_only_when_there_is_one(irh):
    irh.feed.body = collection()
    assert irh.call("flood.process_flood") == {"success": True, "hazard_path": None}
    assert collection() in [
        p.read_bytes() for p in irh.folder.glob("shared/floodmaps/*/reply.json")
    ]
    irh.feed.body = json.dumps({"statusCode": 200, "result": json.loads(flood_reply(2))}).encode()
    event = f"{datetime.now(UTC):%Y%m%d%H}-1-rw"
    assert irh.call("flood.process_flood", event, "Asia/Jakarta", "petabencana")["success"]
    assert [key for key, told in irh.ird.events.items() if told.get("source") == "petabencana"] == [
        f"flood/{event}/"
    ]


def test_an_earlier_flood_comes_from_ird_or_a_file_and_never_from_the_feed(irh, samples):
    data, asked = (samples / "flood/flood_data.json").read_bytes(), len(irh.feed.requests)
    told = irh.ird.events["flood/2017022105-6-rw/"] = {"source": "petajakarta", "region": "DKI"}
    irh.ird.flood_data["2017022105-6-rw"] = data
    layer = hazards.read_layer(Path(irh.call("flood.process_flood", "2017022105-6-rw")["hazard_path"]))  # fmt: skip
    assert (layer.event_id, layer.data) == ("2017022105-6-rw", hazards.convert_flood(data).data)
    assert (told["data_source"], told["region"]) == ("PetaJakarta", "DKI")

    file = {"filename": irh.drop(data, "drop/flood_data.json")}
    assert irh.call("flood.process_flood", "2018022511-6-rw", None, "hazard_file", file)["success"]
    assert irh.ird.events["flood/2018022511-6-rw/"]["data_source"] == "Hazard File"
    assert "404" in irh.call("flood.process_flood", "2001010100-6-rw", data_source="ird")["message"]
    assert len(irh.feed.requests) == asked


def test_the_worker_refuses_bad_tasks_and_carries_on(irh):
    grid = grid_xml(GRID, id="refused")
    for name, arguments, cause in (
        ("earthquake.process_shake", {"grid_file": irh.drop(grid[:-30], "drop/grid.xml")}, "cut short"),
        ("earthquake.process_shake", {"grid_file": irh.drop(grid, "private/grid.xml")}, "outside"),
        ("earthquake.process_shake", {"event_id": "../../private"}, "looks like a path"),
        ("flood.process_flood", {"flood_id": "../2017022105-6-rw"}, "flood id"),
    ):  # fmt: skip
        result = irh.call(name, **arguments)
        assert result["success"] is False and cause in result["message"]
    sound = irh.drop(grid, "drop/sound/grid.xml")
    irh.send("earthquake.process_shake", grid_file=sound, serializer="pickle")
    assert irh.call("generic.check_broker_connection") is True
    assert "pickle" in irh.log.read_text()
    assert "earthquake/refused/initial/" not in irh.ird.events


def test_the_worker_converts_a_scenario_and_does_not_announce_it(irh):
    grid = irh.drop(grid_xml(GRID, id="drill").replace(b"ACTUAL", b"SCENARIO"), "drop/d/grid.xml")
    assert Path(irh.call("earthquake.process_shake", grid_file=grid)["hazard_path"]).exists()
    assert not any("drill" in key for key in irh.ird.events)


def test_without_a_source_type_the_folder_decides(irh):
    grid = irh.drop(grid_xml(GRID, id="late"), "shared/shakemaps-corrected/late/output/grid.xml")
    assert irh.call("earthquake.process_shake", grid_file=grid)["success"]
    assert [key for key in irh.ird.events if "/late/" in key] == ["earthquake/late/corrected/"]


def test_a_web_page_from_the_feed_does_not_replace_its_reply(irh):
    event = f"{datetime.now(UTC):%Y%m%d%H}-3-rw"
    irh.feed.body = flood_reply(2)
    assert irh.call("flood.process_flood", event, data_source="petajakarta")["success"]
    irh.feed.body = b"\n<!DOCTYPE html><p>Back soon"
    assert "a web page" in irh.call("flood.process_flood", event)["message"]
    assert (irh.folder / "shared/floodmaps" / event / "reply.json").read_bytes() == flood_reply(2)
