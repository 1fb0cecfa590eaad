"""Standing in for the hazard service of an existing InaSAFE Realtime site."""

import gzip
import json
import os
import pickle
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest
from celery import Celery, chain
from features.hazards.made import collection, flood_reply, geotiff, grid_xml
from helpers import UPRIVER
from kombu import Queue
from servers import RabbitMq, free_port, program, wait_for
from standins import Ird, StandIn

from upriver import hazards
from upriver.features.hazards.inasafe.client import shake_id

QUAKE = shake_id("quake")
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
    assert ird.writes == ["POST earthquake/", "POST indicator/notify_shakemap_push/"]
    told = ird.events[place]
    assert ird.analysed[place] == grid
    assert (told["time"], told["location"]["coordinates"]) == ("2018-02-20 16:29:28+07:00", [124.42, 1.34])  # fmt: skip
    assert hazards.read_layer(Path(told["hazard_path"])).event_id == "20180220163351"
    assert datetime.strptime(ird.heartbeats[0], "%Y-%m-%d %H:%M:%S")

    ird.requests.clear()
    assert (cli("publish", "ird").out, ird.requests) == ("IRD has every layer\n", [])
    workspace.recalculate("20180220163351")
    workspace.ingest(write(sample_grid("bmkg_20180220_corrected")), "bmkg", format="shakemap-corrected")  # fmt: skip
    assert "2 layers" in cli("publish", "ird").out
    assert ird.writes.count(f"PUT {place}") == 1
    assert [key.split("/")[2] for key in ird.events] == ["initial", "corrected"]


@pytest.mark.parametrize("then", ["nothing", "withdrawn", "revised"])
def test_an_event_whose_answer_was_lost_is_still_followed(ird, cli, workspace, write, then):
    def answer_is_lost(request):
        reply = Ird.answer(ird, request)
        return (504, b"", ()) if request.path.endswith("/earthquake/") else reply

    first, revised = grid_xml(GRID), grid_xml([[8, 8], [8, 8]])
    workspace.ingest(write(first), "bmkg")
    ird.answer = answer_is_lost
    cli("publish", "ird", code=1)
    assert [*ird.analysed.values()] == [first]

    del ird.answer
    if then == "withdrawn":
        workspace.hazard_withdraw("quake", reason="a false alarm")
    elif then == "revised":
        workspace.ingest(write(revised), "bmkg")
    assert "1 layer" in cli("publish", "ird").out
    expected = {"nothing": [first], "withdrawn": [], "revised": [revised]}
    assert [*ird.analysed.values()] == expected[then]
    assert "every layer" in cli("publish", "ird").out


def test_a_grid_that_ird_puts_back_is_sent_again(ird, cli, workspace, write):
    workspace.ingest(write(grid_xml(GRID)), "bmkg")
    cli("publish", "ird")
    layer = Path(ird.events[f"earthquake/{QUAKE}/initial/"]["hazard_path"])
    layer.unlink()
    assert "every layer" in cli("publish", "ird").out
    layer.with_name("grid.xml").write_bytes(grid_xml(GRID))
    assert "1 layer" in cli("publish", "ird").out and layer.exists()
    layer.with_name("grid.xml").unlink()
    assert "every layer" in cli("publish", "ird").out


def test_ird_analyses_a_revised_usgs_grid_under_an_id_that_fits(ird, cli, workspace, write):
    place = f"earthquake/{0xBFEA920703D5602C:020}/initial/"
    for mmi in (6, 8):
        workspace.ingest(
            write(grid := grid_xml([[mmi] * 2] * 2, id="us7000abcd", place="")), "usgs"
        )
        cli("publish", "ird")
        assert ird.analysed == {place: grid}
    assert ird.events[place]["location_description"] == "1.0, 100.0"
    assert "every layer" in cli("publish", "ird").out


@pytest.mark.parametrize("can_be_saved", [True, False])
def test_what_people_added_in_ird_outlasts_a_revision(ird, cli, workspace, write, can_be_saved):
    place, pdf = f"earthquake/{QUAKE}/initial/", "/media/reports/signed.pdf"
    workspace.ingest(write(grid_xml(GRID)), "bmkg")
    cli("publish", "ird")
    report = {"language": "id", "report_pdf": ird.url + pdf, "report_image": None}
    ird.events[place] |= {"felt": True, "reports": [report]}
    ird.media = {pdf: b"%PDF signed"} if can_be_saved else {}
    workspace.ingest(write(grid_xml([[9, 9]] * 2)), "bmkg")
    cli("publish", "ird", code=int(not can_be_saved))
    assert ird.events[place]["felt"] is True
    assert ("reports" in ird.events[place]) != can_be_saved
    copies = (workspace.path / "shared/removed").rglob("*.pdf")
    assert [copy.read_bytes() for copy in copies] == [*ird.media.values()]


def test_an_outdated_analysis_is_a_problem_until_it_can_be_replaced(ird, cli, workspace, write):
    workspace.ingest(write(first := grid_xml(GRID)), "bmkg")
    cli("publish", "ird")
    workspace.ingest(write(revised := grid_xml([[9, 9]] * 2)), "bmkg")
    ird.may_delete = False
    for _ in range(2):
        assert "analysis of an earlier grid" in cli("publish", "ird", code=1).err
    assert [*ird.analysed.values()] == [first]
    assert sum(call.startswith("PUT") for call in ird.writes) == 1
    ird.may_delete = True
    cli("publish", "ird")
    assert [*ird.analysed.values()] == [revised]
    assert "every layer" in cli("publish", "ird").out


def test_a_grid_that_was_just_delivered_is_not_overwritten(ird, cli, workspace, write):
    workspace.ingest(write(grid_xml(GRID, id="1")), "bmkg")
    cli("publish", "ird")
    delivered, newer = (
        workspace.path / "shared/shakemaps/1/grid.xml",
        grid_xml([[9, 9]] * 2, id="1"),
    )
    delivered.write_bytes(newer)
    cli("publish", "ird")
    assert delivered.read_bytes() == newer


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
    assert "500 to PUT" in cli("publish", "ird", code=1).err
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
    assert [*ird.events] == [f"earthquake/{QUAKE}/initial/"]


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
    assert irh.ird.analysed[f"earthquake/{QUAKE}/corrected/"] == grid


def test_a_grid_of_another_name_is_copied_to_where_ird_reads_it(irh):
    grid = grid_xml(GRID, id="us7000abcd")
    irh.call("earthquake.process_shake", grid_file=irh.drop(gzip.compress(grid), "drop/a.xml.gz"))
    assert irh.ird.analysed[f"earthquake/{shake_id('us7000abcd')}/initial/"] == grid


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
    grid = grid_xml(GRID, id="9")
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
    assert "earthquake/9/initial/" not in irh.ird.events


def test_the_worker_converts_a_scenario_and_does_not_announce_it(irh):
    grid = irh.drop(grid_xml(GRID, id="8").replace(b"ACTUAL", b"SCENARIO"), "drop/d/grid.xml")
    assert Path(irh.call("earthquake.process_shake", grid_file=grid)["hazard_path"]).exists()
    assert not any("/8/" in key for key in irh.ird.events)


def test_without_a_source_type_the_folder_decides(irh):
    grid = irh.drop(grid_xml(GRID, id="7"), "shared/shakemaps-corrected/late/output/grid.xml")
    assert irh.call("earthquake.process_shake", grid_file=grid)["success"]
    assert [key for key in irh.ird.events if "/7/" in key] == ["earthquake/7/corrected/"]


def test_a_web_page_from_the_feed_does_not_replace_its_reply(irh):
    event = f"{datetime.now(UTC):%Y%m%d%H}-3-rw"
    irh.feed.body = flood_reply(2)
    assert irh.call("flood.process_flood", event, data_source="petajakarta")["success"]
    irh.feed.body = b"\n<!DOCTYPE html><p>Back soon"
    assert "a web page" in irh.call("flood.process_flood", event)["message"]
    assert (irh.folder / "shared/floodmaps" / event / "reply.json").read_bytes() == flood_reply(2)


def run_ash_chain(app, file):
    """Sends IRD's chain, and returns the task that comes to IRD's own queue, which takes only pickles."""
    form = ("Api", None, -4.5, 129.9, "Warning", "2017-02-21T19:04:00+07:00", 500, 640.0, 1)
    chain(
        app.signature("realtime.tasks.ash.process_ash", (file, *form), queue="inasafe-realtime"),
        app.signature("realtime.tasks.ash.handle_hazard_process", (), {"event_id": 5}, queue="inasafe-django", ignore_result=True),
    ).apply_async().backend = None  # fmt: skip
    with app.connection() as connection, connection.SimpleQueue("inasafe-django", accept=["pickle"]) as queue:  # fmt: skip
        message = queue.get(timeout=60)
        message.ack()
    assert message.content_type == "application/x-python-serialize"
    assert message.body[:2] == b"\x80\x02"  # the newest protocol that Python 2 reads
    [result], keywords, _ = pickle.loads(message.body)
    assert (result["success"], keywords) == (True, {"event_id": 5})


def test_the_ash_chain_goes_on_in_irds_queue(irh):
    irh.ird.events["ash/Api/20170221190400+0700/"] = {}
    run_ash_chain(irh.app, irh.drop(ASH, "drop/chain/ash.tif"))


@pytest.mark.server
def test_on_rabbitmq_results_reach_both_kinds_of_caller(tmp_path):
    (tmp_path / "ash.tif").write_bytes(ASH)
    with RabbitMq(tmp_path) as broker, Celery(broker=broker.url, set_as_current=False) as app:
        command = [*UPRIVER, "hazard", "worker", "--folder", tmp_path]
        worker = subprocess.Popen(command, env=os.environ | {"UPRIVER_BROKER_URL": broker.url})
        try:
            with app.connection() as connection, connection.SimpleQueue("rpc") as replies:
                name = "realtime.tasks.generic.check_broker_connection"
                check = app.send_task(name, queue="inasafe-realtime", reply_to="rpc")
                answer = replies.get(timeout=60).payload
                # As Celery 4's `amqp` backend declares it. RabbitMQ refuses any difference.
                results = Queue(check.id.replace("-", ""), durable=True, auto_delete=True, expires=86_400, channel=connection)  # fmt: skip
                results.declare()
                assert results.get(accept=["json"]).payload == answer
            assert (answer["task_id"], answer["status"], answer["result"]) == (check.id, "SUCCESS", True)  # fmt: skip
            run_ash_chain(app, "ash.tif")
        finally:
            app.pool.force_close_all()
            worker.terminate()
            worker.wait(60)


def test_ird_has_each_hour_of_a_flood_and_loses_what_is_withdrawn(ird, cli, workspace, write):
    for hour in (3, 4):
        workspace.ingest(write(flood_reply(2, last_updated=f"2020-01-02T0{hour}:10:00Z")), "jbd")
    workspace.ingest(write(grid_xml(GRID)), "bmkg")
    cli("publish", "ird")
    sent = {f"earthquake/{QUAKE}/initial/", "flood/2020010203-6-rw/", "flood/2020010204-6-rw/"}
    assert ird.events.keys() == sent
    ird.media["/media/map.pdf"] = b"signed"
    ird.events["flood/2020010204-6-rw/"]["reports"] = [{"impact_map": f"{ird.url}/media/map.pdf"}]
    for event in ("quake", "2020010203-6-rw"):
        workspace.hazard_withdraw(event)
    cli("publish", "ird")
    assert ird.events == {}
    [copy] = workspace.path.glob("shared/removed/floodmaps/2020010204-6-rw/*/report-1-map.pdf")
    assert copy.read_bytes() == b"signed"
    for event in ("quake", "2020010203-6-rw"):
        workspace.hazard_restore(event)
    cli("publish", "ird")
    assert ird.events.keys() == sent


def test_a_withdrawn_ash_fall_that_ird_cannot_delete_is_a_problem_until_it_is_gone(ird, cli, workspace, write):  # fmt: skip
    ird.events |= {ASH_EVENT.replace("2017", "2016"): {}, ASH_EVENT: {}}
    event = workspace.add_ash(write(ASH), FORM).files[0].event
    cli("publish", "ird")
    workspace.hazard_withdraw(event)
    for _ in range(2):
        assert "delete it in IRD's admin" in cli("publish", "ird", code=1).err
    assert "delete it in IRD's admin" in cli("alerts", "list", "--json").out
    del ird.events[ASH_EVENT]
    cli("publish", "ird")
    assert "every layer" in cli("publish", "ird").out
    assert "IRD's admin" not in cli("alerts", "list", "--json").out


def test_ird_loses_what_is_undone_and_keeps_what_is_only_no_longer_selected(ird, cli, workspace, write):  # fmt: skip
    workspace.ingest(write(flood_reply(2, last_updated="2020-01-02T03:10:00Z")), "jbd")
    mistakes = [
        workspace.ingest(write(flood_reply(2, last_updated="2020-01-02T04:10:00Z")), "jbd").commit,
        workspace.ingest(write(grid_xml(GRID)), "bmkg").commit,
    ]
    cli("publish", "ird")
    sent = set(ird.events)
    undos = [workspace.undo(commit).commit for commit in mistakes]
    cli("publish", "ird")
    assert len(sent) == 3 and ird.events.keys() == {"flood/2020010203-6-rw/"}
    assert "every layer" in cli("publish", "ird").out

    for commit in reversed(undos):
        workspace.undo(commit)
    workspace.run()
    cli("publish", "ird")
    assert ird.events.keys() == sent

    with (workspace.path / "upriver.toml").open("a") as settings:
        settings.write('device = "jbd"\n')
    cli("publish", "ird")
    assert ird.events.keys() == sent
