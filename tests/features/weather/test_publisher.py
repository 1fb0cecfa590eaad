"""The `winddb` publisher, and its tree over HTTP."""

import json
import math
import shutil
import time
from datetime import UTC, datetime

import httpx
import pytest
from features.weather.stations import execute, files, index, samples
from servers import wait_for

import upriver
from upriver.features.weather.winddb.channel_names import usual_capabilities

SETTINGS = '[publish.wind]\ntype = "winddb"\nurl = "www"\n'
BOAT = "vessels.urn:mrn:imo:mmsi:234567890"
BUOY = '"TOA5","b","CR6","1","x","x","1","t"\n"TIMESTAMP","WS_kph_Avg","WindDir","AirTC_Avg","BP_kPa_Avg","Temp"\n"TS","km/h","degrees","Deg C","kPa","Deg C"\n"","Avg","Smp","Avg","Avg","Smp"\n'


def utc(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


@pytest.fixture
def now():
    return int(time.time())


@pytest.fixture
def www(workspace, write, now):
    rows = [(20_000, 1), (900, 18), (600, 900), (300, "NAN"), (0, 36)]
    text = BUOY + "".join(f'"{utc(now - age)}",{speed},350,12,101.2,4\n' for age, speed in rows)
    workspace.ingest(write(text), "buoy", timezone="UTC")
    (workspace.path / "upriver.toml").write_text(SETTINGS)
    return workspace.path / "www"


def test_a_buoy_a_vessel_and_a_station_share_an_index(www, workspace, write, cli, now, data):
    paths = {"wind.speedTrue": 7.5, "wind.speedApparent": 11, "wind.directionTrue": math.pi}
    paths |= {"outside.temperature": 288.15, "outside.humidity": 0.8, "outside.pressure": 101300}
    values = [{"path": f"environment.{path}", "value": value} for path, value in paths.items()]
    values.append({"path": "navigation.position", "value": {"latitude": 52.5, "longitude": 4.25}})
    delta = {"updates": [{"timestamp": f"{utc(now)}.25Z", "values": values}]}
    workspace.ingest(write(json.dumps(delta) + "\n", "boat.log"), BOAT)
    archive = shutil.copyfile(data / "weather/weewx3_two_records.sdb", www.parent / "weewx.sdb")
    execute(archive, "UPDATE archive SET dateTime = ?, outTemp = 50, windSpeed = 10, barometer = 30 WHERE dateTime = 1514783400", [now])  # fmt: skip
    workspace.ingest(archive, "garden")
    workspace.ingest(write(f"time,level\n{utc(now)}Z,1\n", "well.csv"), "well")
    buoy = {"device": "buoy", "channel": "WS_kph_Avg"}
    workspace.add_rules(
        [
            {"kind": "device", "device": "buoy", "name": "Lake buoy", "latitude": 37.3, "longitude": -79.8},
            {"kind": "device", "device": BOAT, "winddb_id": "tern", "pollrate": 5},
            {"kind": "calibration", "equation": "linear", "m": 2, "b": 0, **buoy},
            {"kind": "check", "test": "gross_range", "fail_span": [0, 300], **buoy},
        ]
    )  # fmt: skip
    assert cli("publish", "wind").err == ""
    assert (index(www)["tern"]["pos_lat"], index(www)["tern"]["pos_lon"]) == (None, None)
    (workspace.path / "upriver.toml").write_text(SETTINGS + 'channel = "*"\n')
    cli("publish", "wind")

    listed = index(www)
    assert list(listed) == ["buoy", "garden", "tern"]
    assert [*listed["buoy"].values()][:6] == ["buoy", "Lake buoy", 300, 37.3, -79.8, None]
    assert [*listed["tern"].values()][:5] == ["tern", BOAT, 5, 52.5, 4.25]
    assert samples(www, "buoy") == [(now, 20), (now - 900, 10)]

    def latest(station):
        found = {cap[0]: samples(www, station, "/".join(cap)) for cap in listed[station]["caps"]}
        return {type: rows[0][1] for type, rows in found.items() if rows}

    assert latest("buoy") == {"wspeed": 20, "wdir": 350, "airtemp": 12, "airpressure": 1012}
    assert latest("tern") == {"wspeed": 7.5, "wdir": 180, "airtemp": 15, "humidity": 80, "airpressure": 1013}  # fmt: skip
    garden = [latest("garden")[type] for type in ("wspeed", "airtemp", "airpressure")]
    assert garden == pytest.approx([4.4704, 10, 1015.9164], abs=1e-3)


def test_the_tree_follows_rules_and_the_window(www, workspace, cli, now):
    cli("publish", "wind")
    before = files(www)
    assert cli("publish", "wind", "--json").json["count"] == 0
    assert files(www) == before

    workspace.add_rules(
        [
            {"kind": "mask", "channel": "WS_kph_Avg", "from": f"{utc(now - 600)}Z"},
            {"kind": "channel", "channel": "Temp", "winddb": "airtemp/avg"},
            {"kind": "channel", "channel": "WindDir", "winddb": "none"},
        ]
    )
    cli("publish", "wind")
    assert samples(www, "buoy") == [(now - 900, 5)]
    assert samples(www, "buoy", "airtemp/avg")[0] == (now, 4)
    assert not (www / "buoy/wdir").exists()

    (workspace.path / "upriver.toml").write_text(SETTINGS + 'age = "10m"\n')
    cli("publish", "wind")
    assert not (www / "buoy/wspeed").exists()
    assert ["wspeed", "avg"] in index(www)["buoy"]["caps"]
    (workspace.path / "upriver.toml").write_text(SETTINGS + 'device = "other*"\n')
    cli("publish", "wind")
    assert set(files(www)) == {"index.json", "index.jsonp"}
    with pytest.raises(upriver.InputError, match="the functions max, avg"):
        workspace.add_rules({"kind": "channel", "winddb": "wspeed/mean"})


def test_a_direction_without_a_unit_is_published_only_if_it_shows_degrees(www, workspace, write, cli, now):  # fmt: skip
    earlier = {"degrees": 250, "radians": 6.1, "points": 15, "counts": 1023}
    for device, number in earlier.items():
        rows = f"{utc(now - 86_400)}Z,{number},1\n{utc(now)}Z,3,2\n"
        workspace.ingest(write(f"time,wind_dir,wind_dir_std\n{rows}", f"{device}.csv"), device)
    said = cli("publish", "wind", code=1).err
    assert "radians: wind_dir has no unit" in said and "points: wind_dir_std has no unit" in said
    assert list(index(www)) == ["buoy", "degrees"]
    assert [samples(www, "degrees", f"wdir/{f}") for f in ("avg", "stddev")] == [[(now, 3)], [(now, 2)]]  # fmt: skip


def test_an_unknown_unit_or_an_unsafe_name_is_reported_and_stops_nothing(
    www, workspace, write, cli, now
):
    workspace.ingest(write(f"time,wind_speed\n{utc(now)}Z,10\n", "a.csv"), "mast")
    workspace.ingest(write(f"time,wind_dir\n{utc(now)}Z,100\n", "b.csv"), "../vane")
    said = cli("publish", "wind", code=1).err
    assert "mast: wind_speed has no unit" in said and "../vane: an id is the name" in said
    assert list(index(www)) == ["buoy"]
    assert not (www.parent / "vane").exists()
    workspace.add_rules({"kind": "channel", "channel": "wind_speed", "unit": "knots"})
    workspace.add_rules({"kind": "device", "device": "../vane", "winddb_id": "vane"})
    cli("publish", "wind")
    assert samples(www, "mast") == [(now, pytest.approx(5.14444, abs=1e-5))]


@pytest.mark.parametrize(
    ("file", "zone", "expected"),
    [
        ("loggers/fcr/met_inf.csv", "UTC", {"BP_kPa_Avg": "airpressure/avg", "AirTC_Avg": "airtemp/avg", "RH": "humidity/avg", "WS_ms_Avg": "wspeed/avg", "WindDir": "wdir/avg"}),
        ("loggers/campbell/daily_7999.dat", "UTC", {"BP_kPa_Avg": "airpressure/avg", "AirTC_Avg": "airtemp/avg", "RH_Avg": "humidity/avg", "WS_ms_Avg": "wspeed/avg", "WS_ms_S_WVT": "wspeed/avg", "WindDir_D1_WVT": "wdir/avg", "WindDir_SD1_WVT": "wdir/stddev"}),
        ("weather/weewx5_newark.sdb", None, {"outTemp": "airtemp/avg", "outHumidity": "humidity/avg", "barometer": "airpressure/avg", "windSpeed": "wspeed/avg", "windGust": "wspeed/max", "windDir": "wdir/avg"}),
        ("weather/ecowitt_uploads.txt", None, {"tempf": "airtemp/avg", "humidity": "humidity/avg", "baromrelin": "airpressure/avg", "windspeedmph": "wspeed/avg", "windgustmph": "wspeed/max", "winddir": "wdir/avg"}),
    ],
)  # fmt: skip
def test_real_stations_need_no_rules(file, zone, expected, workspace, data, cli):
    workspace.ingest(data / file, "d", timezone=zone)
    assert usual_capabilities(workspace.series("d")["channel"].to_list()) == expected
    (workspace.path / "upriver.toml").write_text(SETTINGS + 'age = "30000d"\n')
    cli("publish", "wind")
    assert all(samples(workspace.path / "www", "d", cap) for cap in expected.values())


def test_the_exporters_columns_have_the_same_capabilities_here():
    from upriver.features.weather.winddb.handlers import HANDLERS

    for channels in HANDLERS.values():
        assert usual_capabilities(list(channels)) == channels
    midc = ["Air Temperature [deg C]", "Peak Wind Speed @ 3m [m/s]", "CR1000 Temp [deg C]"]
    unclear = ["temp", "temp_avg", "pressure", "wind_speed_apparent", "inHumidity", "water_temp"]
    assert [*usual_capabilities(midc + unclear).values()] == ["airtemp/avg", "wspeed/max"]


def test_serve_has_etags_and_cors(www, workspace, serve, now):
    app = {"Origin": "https://app.example"}
    served = serve(workspace, f'[serve]\nallowed_origins = ["{app["Origin"]}"]\n{SETTINGS}every = "0.2s"')  # fmt: skip
    wait_for((www / "index.jsonp").exists, "the tree")
    (www / "private.txt").write_text("not part of it")
    with httpx.Client(base_url=f"{served.url.rstrip('/')}/winddb/wind/", headers=app) as client:
        path = "buoy/wspeed/avg/latest.json"
        first = client.get(path)
        assert first.content == (www / path).read_bytes()
        assert first.headers["access-control-allow-origin"] == app["Origin"]
        assert "etag" in first.headers["access-control-expose-headers"].lower()
        known = {"If-None-Match": f'"other", W/{first.headers["etag"]}'}
        assert client.get(path, headers=known).status_code == 304
        workspace.add_rules({"kind": "mask", "from": f"{utc(now)}Z"})
        wait_for(lambda: client.get(path, headers=known).status_code == 200, "the change")
        assert client.get("index.jsonp").headers["content-type"].startswith("text/javascript")
        for other in ("private.txt", "%2e%2e/upriver.toml", "gone/wspeed/avg/latest.json"):
            assert client.get(other).status_code == 404
        assert client.get(path, headers={"Origin": "https://other.example"}).status_code == 403
    served.stop()


def test_a_limit_is_left_out(www, workspace, cli, now):
    workspace.add_rules({"kind": "qualifier", "code": "<", "from": f"{utc(now)}Z"})
    assert cli("publish", "wind").err == ""
    assert samples(www, "buoy") == [(now - 600, 250), (now - 900, 5)]
