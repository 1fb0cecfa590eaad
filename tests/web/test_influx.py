"""Line protocol over HTTP, from the official clients and by hand."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import apsw
import httpx
import influxdb
import influxdb_client
import pytest
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from servers import wait_for
from serving import values

NOON = 1_750_000_000


def raw_of(workspace, device, channel):
    [trace] = workspace.trace(device, channel, "2025-06-15T15:06:40Z")
    return workspace.raw(trace.deliveries[0].record)


@pytest.mark.parametrize("compress", [False, True])
def test_the_influxdb_1_client(guarded, compress):
    secret, name = guarded.tokens["ingest"], f"v1_{compress}"
    point = {"measurement": name, "tags": {"b": "x y", "a": "1"}, "time": NOON}
    with influxdb.InfluxDBClient(
        "127.0.0.1", guarded.port, "me", secret, "farm", gzip=compress
    ) as client:
        assert "upriver" in client.ping()
        client.create_database("farm")
        client.write_points([point | {"fields": {"t": 1.5, "note": 'a "b", c'}}], "s")
        with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="InfluxQL"):
            client.drop_database("farm")
    assert values(guarded.workspace, f"{name},a=1,b=x y", "t") == [1.5]
    assert values(guarded.workspace, f"{name},a=1,b=x y", "note", "text") == ['a "b", c']
    assert raw_of(guarded.workspace, f"{name},a=1,b=x y", "t").startswith(b"# precision=s\n")


@pytest.mark.parametrize("compress", [False, True])
def test_the_influxdb_2_client(guarded, compress):
    secret, name = guarded.tokens["ingest"], f"v2_{compress}"
    with influxdb_client.InfluxDBClient(
        guarded.url, secret, org="coop", enable_gzip=compress
    ) as client:
        assert client.ping()
        writer = client.write_api(SYNCHRONOUS)
        writer.write(
            "farm", record=influxdb_client.Point(name).field("n", 3).time(NOON * 1000, "ms")
        )
        with pytest.raises(ApiException) as refusal:
            writer.write("farm", record=[f"{name} n=4", f"{name} n="])
    assert (refusal.value.status, refusal.value.message[:13]) == (400, "partial write")
    assert values(guarded.workspace, name, "n") == [3, 4]
    assert values(guarded.workspace, name, "n", "time")[0].timestamp() == NOON


def test_telegraf_creates_its_database_with_a_form(local):
    reply = local.http.post("/query", data={"q": 'CREATE DATABASE "telegraf"'})
    assert (reply.status_code, reply.json()) == (200, {"results": [{"statement_id": 0}]})


def test_a_partial_write_keeps_the_good_lines_and_all_bytes(local):
    body = f"part x=1 {NOON}000000000\npart x=oops\npart x=3\n".encode()
    reply = local.http.post("/write?db=d", content=body)
    assert reply.status_code == 400
    assert reply.json()["error"].startswith("partial write: unable to parse line 2: ")
    assert values(local.workspace, "part", "x") == [1, 3]
    assert raw_of(local.workspace, "part", "x") == body


def test_the_last_write_wins_within_a_database_only(local):
    targets = [
        "/write?db=a",
        "/api/v2/write?bucket=a",
        "/write?db=b",
        "/write?db=a&rp=week",
        "/api/v2/write?bucket=a&org=o",
    ]
    for number, target in enumerate(targets):
        assert (
            local.http.post(f"{target}&precision=s", content=f"twin x={number} {NOON}").status_code
            == 204
        )
    found = local.workspace.query("twin", "x").select("source", "value").rows()
    assert sorted(found) == [("a", 1), ("a/week", 3), ("a@o", 4), ("b", 2)]


def test_concurrent_writers_each_find_their_value_once_answered(local):
    def write(number):
        return local.http.post(
            "/write?db=d&precision=s", content=f"many x={number} {NOON + number}"
        )

    with ThreadPoolExecutor(8) as pool:
        assert {reply.status_code for reply in pool.map(write, range(40))} == {204}
    assert values(local.workspace, "many", "x") == list(range(40))
    assert local.http.post("/write?db=d").status_code == 204


GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("target", "body", "headers", "status", "reason"),
    [
        ("/write", b"no x=1", {}, 400, "database is required"),
        ("/api/v2/write?org=o", b"no x=1", {}, 400, "bucket is required"),
        ("/write?db=a%0Ab", b"no x=1", {}, 400, "printable"),
        ("/write?db=d&precision=d", b"no x=1", {}, 400, "precision"),
        ("/write?db=d", b"no x=1", GZIP, 400, "not valid gzip"),
        ("/write?db=d", gzip.compress(b"no x=1")[:-3], GZIP, 400, "not valid gzip"),
        ("/api/v2/write?bucket=b", b"no x=1", {"Content-Encoding": "br"}, 415, "gzip"),
        ("/api/v2/write?bucket=b", b"no x=1\n" * 600, {}, 413, "max_body"),
        ("/write?db=d", [b"no x=1\n"] * 600, {}, 413, "max_body"),
        ("/write?db=d", gzip.compress(b"no x=1\n" * 10**5), GZIP, 413, "decompressed"),
    ],
    ids=range(10),
)
def test_a_refused_write_stores_nothing(guarded, target, body, headers, status, reason):
    before = guarded.workspace.status().commit
    reply = guarded.http.post(
        target, content=body, headers=headers, auth=("", guarded.tokens["ingest"])
    )
    keys = ["code", "message"] if "v2" in target else ["error"]
    assert (reply.status_code, list(reply.json())) == (status, keys)
    assert reason in reply.json()[keys[-1]]
    assert guarded.workspace.status().commit == before


def test_the_limits_on_lines(local):
    assert local.http.post("/write?db=d", content=b"\n" * 250_001).status_code == 413
    reply = local.http.post("/write?db=d", content=b'long s="' + b"x" * 2**20 + b'"\nlong x=1')
    assert (reply.status_code, "1 MiB" in reply.text) == (400, True)
    assert values(local.workspace, "long", "x") == [1]


def test_what_was_acknowledged_survives_a_kill(serve, workspace):
    # With a long tick, an answer that did not wait for the commit would come well before it.
    served = serve(workspace, '[serve]\ntick = "1s"')
    uplink = {"deviceInfo": {"devEui": "00000000000000aa"}, "object": {"t": 2}}
    with ThreadPoolExecutor(2) as pool:
        line = pool.submit(httpx.post, f"{served.url}/write?db=d", content="kept x=1")
        event = pool.submit(httpx.post, f"{served.url}/ingest/chirpstack", json=uplink)
        statuses = line.result().status_code, event.result().status_code
        served.kill()
    assert statuses == (204, 204)
    assert values(workspace, "kept", "x") == [1]
    assert httpx.post(f"{serve(workspace).url}/ingest/chirpstack", json=uplink).status_code == 204
    assert values(workspace, "00000000000000aa", "t") == [2]
    assert workspace.verify(rebuild=True).problems == []


def test_a_store_that_is_held_up_or_failing_gives_503_and_recovers(serve, workspace):
    served = serve(workspace, '[serve]\ntick = "10ms"\nstore_timeout = "1500ms"')
    other = apsw.Connection(str(workspace.path / "store/upriver.db"))
    other.set_busy_timeout(20_000)

    def write():
        return httpx.post(f"{served.url}/api/v2/write?bucket=b", content=f"late x=1 {NOON}")

    (workspace.path / "store/waiting").touch()  # So nothing can be spooled either.
    other.execute("BEGIN IMMEDIATE")
    reply = write()
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
    assert reply.json() == {
        "code": "unavailable",
        "message": "the store is behind; try again later",
    }
    other.execute(
        "CREATE TRIGGER broken BEFORE INSERT ON streams BEGIN SELECT RAISE(FAIL, 'no'); END; COMMIT"
    )
    wait_for(lambda: "the store is failing" in write().text, "the failure")
    other.execute("DROP TRIGGER broken")
    other.close()
    wait_for(lambda: write().status_code == 204, "the recovery")
    assert values(workspace, "late", "x") == [1]


@pytest.mark.parametrize("copies", [1, 25])  # Many lines are read in bulk.
def test_influxdb_3_as_telegraf_writes_it(guarded, copies):
    def write(lines, **query):
        headers = {"Authorization": f"Bearer {guarded.tokens['ingest']}", "Content-Encoding": "gzip"}  # fmt: skip
        body = gzip.compress("".join(f"{name} {line}\n" for line in lines * copies).encode())
        url = f"{guarded.url}/api/v3/write_lp"
        return httpx.post(url, params={"db": "farm"} | query, content=body, headers=headers)

    name = f"v{copies}"
    in_each_unit = [f"t={n}u {(NOON + n) * 1000**n}" for n in range(4)]
    assert write(in_each_unit, no_sync="true").status_code == 204
    assert write(["t=4 86400000"], precision="millisecond").status_code == 204
    assert "nothing was written" in write(["t=5 5", "t"], accept_partial="false").json()["error"]
    assert "partial write" in write([f"t=6 {NOON + 6}", f"t=7 {10**19 - 1}"]).json()["error"]
    assert write(["t=8 8"], db="").status_code == 400
    found = guarded.workspace.query(name)
    assert found["value"].to_list() == [4, 0, 1, 2, 3, 6]
    assert found["time"].dt.epoch("s").to_list() == [86_400, *(NOON + n for n in (0, 1, 2, 3, 6))]
