"""Collectors go on from where release 0.1.0 left them, with nothing lost or stored twice."""

import asyncio

import aiomqtt
import httpx
from helpers import at, column, table
from releases import peers
from releases.answers import wrong_answers
from releases.logger_files import checked, uplink
from releases.peers import BOAT, DEPTH, SECRET, git, logger_file, post, sql
from servers import free_port, wait_for
from serving import connect, values
from standins import StandIn

UNREAD = table({9: 99})  # for a file that only the bookmark keeps from being read


def collect(old, name):
    """The number of new records."""
    return old.cli("collect", name, "--json").json["count"]


def move_ports(old, *names, **taken):
    """Replaces the fixture's ports by free ones, also where a stream is known by its address."""
    ports = {key: free_port() for key in old.expected["ports"]} | taken
    for name in names:
        settings = (old.folder / name / "upriver.toml").read_text()
        for key, port in old.expected["ports"].items():
            before, now = f"127.0.0.1:{port}", f"127.0.0.1:{ports[key]}"
            if before in settings:
                old.move(before, now, name)
                old.sql("UPDATE streams SET name = replace(name, ?, ?)", before, now, name=name)
    return ports


def test_a_folder(release):
    old = release("collectors")
    incoming = old.folder / "workspace/incoming"
    (incoming / "seen.csv").write_text(UNREAD)
    old.set_bookmark("drop", [peers.file_mark(incoming / "seen.csv")])
    assert collect(old, "drop") == 0
    assert column(old.open(), "drop", "x") == [1, 2]  # The last line still waits for its end.
    with (incoming / "a.csv").open("a") as file:
        file.write("5\n")
    assert collect(old, "drop") == 1
    assert column(old.open(), "drop", "x") == [1, 2, 35]


def test_ftp(release, serve):
    old, port = release("collectors"), free_port()
    before = f"127.0.0.1:{old.expected['ports']['ftp']}"
    keys = {"url": f"ftp://{before}", "device": "logger"}
    peers.readdress(old, "logger", keys, before, f"127.0.0.1:{port}")
    (seen := old.folder / "workspace/ftp/logger/seen.csv").write_text(UNREAD)
    old.set_bookmark("logger", [peers.file_mark(seen)])
    # The release was killed after it had joined an upload to this file, and before it stored it.
    (seen.parent / "logger.dat").write_bytes(logger_file(4))
    workspace = old.open()
    head, served = workspace.commit_number(), serve(workspace, None, "--only", "logger", "--only", "store")  # fmt: skip
    peers.append_by_ftp(port, "logger.dat", logger_file(5).removeprefix(logger_file(4)))
    served.stop()
    new = [r["number"] for e in workspace.log() if e["commit"] > head for r in e["records"]]
    assert logger_file(3) + b"".join(map(workspace.raw, sorted(new))) == logger_file(5)
    assert column(workspace, "logger", "RECORD") == [0, 1, 2, 3, 4]


def test_a_repository(release, tmp_path):
    old = release("collectors")
    assert (
        collect(old, "lake") == 0
    )  # Its history has a file in LFS, which would be reported again.
    git(tmp_path, "clone", old.folder / "lake.git", "clone")
    (tmp_path / "clone/lake.dat").write_bytes(logger_file(5))
    peers.push(tmp_path / "clone", "Add more")
    assert collect(old, "lake") == 1
    assert column(old.open(), "lake", "RECORD") == [0, 1, 2, 3, 4]


def test_a_web_address(release):
    old = release("collectors")
    with StandIn() as site:
        old.move(old.expected["site"], site.url)
        site.body = table([1, 2]).encode()
        assert collect(old, "mast") == 0
        site.body = table([1, 2, 3]).encode()
        assert collect(old, "mast") == 1
    workspace = old.open()
    assert column(workspace, "mast", "x") == [1, 2, 3]
    assert workspace.raw(workspace.log(1)[0]["records"][0]["record"]) == f"{at(2)},3\n".encode()


def test_tables_and_their_corrections(release):
    old = release("collectors")
    workspace, meters = old.open(), old.folder / "workspace/meters.db"
    head = workspace.commit_number()
    assert [collect(old, name) for name in ("meters", "samples", "station")] == [0, 0, 0]
    assert workspace.commit_number() == head

    rules = set(workspace.rules()["id"])
    sql(meters, "UPDATE meter SET measured_at = '2024-01-01 00:05:00' WHERE rate = 2")
    sql(meters, """UPDATE calibration SET parameters = '{"m": 100, "b": 0}'""")
    sql(meters, "DELETE FROM samples WHERE result = 7")
    sql(meters, "INSERT INTO samples VALUES (1714564920, 'well_1', 'ph', 9)")
    sql(old.folder / "workspace/weewx.sdb", "INSERT INTO archive VALUES (1714565400, 16, 5, 10)")
    for name in ("meters", "samples", "station"):
        collect(old, name)
    assert column(workspace, "flow_1", "rate") == [0, 300, 200]
    assert set(workspace.rules()["id"]) == rules
    assert column(workspace, "well_1", "ph") == [8, 9]
    assert column(workspace, "station", "outTemp") == [70, 68, 50]  # in the first row's °F
    assert workspace.verify(rebuild=True).problems == []


def test_an_iceberg_table(release, s3_server):
    old, endpoint = release("collectors"), s3_server.endpoint
    peers.fill_bucket(endpoint, old.folder / "wells-0-1-0")
    old.move(old.expected["s3"], endpoint)
    with peers.iceberg_catalog(old.folder / "workspace", endpoint, "wells-0-1-0") as catalog:
        for minute in (2, 3):
            catalog.load_table("field.wells").append(peers.well_rows(minute))
    # Without its place, it would take both snapshots as one record.
    assert [collect(old, "wells"), collect(old, "wells")] == [2, 0]
    assert column(old.open(), "wells", "level") == [0, 1, 2, 3]


def test_a_killed_service_stores_what_waited_and_goes_on(release, serve):
    old = release("live")
    ports, workspace = move_ports(old, "workspace"), old.open()
    assert column(workspace, BOAT, DEPTH) == [1]
    served = serve(workspace)
    wait_for(lambda: values(workspace, BOAT, DEPTH) == [1, 2, 3], "the messages that waited")
    assert wrong_answers(workspace, old.expected["recovered"]) == []

    tokens = {name: {"Authorization": f"Bearer {t}"} for name, t in old.expected["tokens"].items()}
    with httpx.Client(base_url=served.url, trust_env=False) as client:
        reads = {
            name: client.get("/api/v1/head", headers=h).status_code for name, h in tokens.items()
        }
    assert reads == {"read": 200, "ingest": 403, "admin": 401}  # The last one was revoked.

    headers = tokens["ingest"]
    for count in (1, 2):  # The first is a repeat, though it says that it came later.
        event = uplink(count) | {"time": f"2024-05-01T13:00:0{count}Z"}
        post(served, "/ingest/chirpstack", json=event, headers=headers)
    post(served, "/write?db=farm&precision=s", content="soil x=0 1714565100", headers=headers)
    form = {"PASSKEY": SECRET, "dateutc": "2024-05-01 12:01:00", "tempf": "71.5"}
    post(served, "/data/report/", data=form)
    with connect(ports["gps"]) as gps:
        gps.sendall(checked("SDDPT,4,0"))
        wait_for(lambda: 4 in values(workspace, BOAT, DEPTH), "the next depth")
    served.stop()
    assert column(workspace, BOAT, DEPTH) == [1, 2, 3, 4]
    assert column(workspace, "00000000000000a1", "moisture") == [1, 2]
    assert column(workspace, "garden", "tempf") == [70.5, 71.5]
    assert column(workspace, "soil", "x") == [*range(300), 0]
    assert column(workspace, "soil", "x", "flag")[-3:] == [
        1,
        3,
        2,
    ]  # The old last value is a spike.
    assert workspace.verify(rebuild=True).problems == []


def test_the_relay_and_nng_send_only_what_was_missed(release, serve, broker):
    old, names = release("relay"), ("vessel", "shore", "subscriber")
    broker.start()
    ports = move_ports(old, *names, broker=broker.port)
    vessel, shore, subscriber = map(old.open, names)
    copies = [(shore, BOAT), (subscriber, BOAT), (subscriber, "raw")]

    def deliveries():
        """The records behind the two depths that each copy already had."""
        records = []
        for workspace, device in copies:
            for time in workspace.query(device, DEPTH)["time"].dt.to_string("%FT%T%.9fZ")[:2]:
                [trace] = workspace.trace(device, DEPTH, time)
                records.append([each.record for each in trace.deliveries])
        return records

    before, services = deliveries(), [serve(each) for each in (vessel, shore, subscriber)]
    with connect(ports["gps"]) as gps:
        gps.sendall(checked("SDDPT,4,0"))
        wait_for(lambda: all(4 in values(*copy, DEPTH) for copy in copies), "the next depth")
    for served in reversed(services):
        served.stop()
    assert [column(*copy, DEPTH) for copy in copies] == [[1, 2, 3, 4]] * 3
    assert column(shore, BOAT, DEPTH, "reason") == [None, "flag: weed", None, None]
    assert deliveries() == before


def test_mqtt_takes_up_its_session_at_the_broker(workspace, serve, broker):
    broker.start()
    topic = "release-0-1-0/soil"
    session = peers.mqtt_session(workspace.path, "farm", "lineprotocol", [topic])

    async def leave_a_message():
        address = "127.0.0.1", broker.port
        async with aiomqtt.Client(*address, identifier=session, clean_session=False) as subscriber:
            await subscriber.subscribe(topic, qos=1)
        async with aiomqtt.Client(*address) as sensor:
            await sensor.publish(topic, "soil x=1", qos=1)

    asyncio.run(leave_a_message())
    keys = f'url = "{broker.url}"\ntopics = "{topic}"\nformat = "lineprotocol"\ndevice = "farm"'
    served = serve(workspace, f"[collect.farm]\n{keys}")
    wait_for(lambda: values(workspace, "soil", "x") == [1], "the message that the broker held")
    served.stop()
