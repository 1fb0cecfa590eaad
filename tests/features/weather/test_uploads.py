"""What stations send: Weather Underground and Ecowitt forms, and AWS-X packets."""

import gzip
import socket
import time

import httpx
import pytest
from helpers import column, moments
from servers import free_port, wait_for
from serving import values

import upriver
from upriver.decode.checksums import checksum

PASSWORD, PASSKEY = "s3cret/key 1", "00000000000000000000000000000002"
WUNDERGROUND = "/weatherstation/updateweatherstation.php"
STATIONS = """
[serve]
require_tokens = true

[collect.roof]
url = "upload://"
format = "wunderground"
device = "roof"
secret = { env = "ROOF" }

[collect.garden]
url = "upload://"
format = "ecowitt"
device = "garden"
secret = { env = "GARDEN" }
"""


@pytest.fixture
def secrets(monkeypatch):
    monkeypatch.setenv("ROOF", PASSWORD)
    monkeypatch.setenv("GARDEN", PASSKEY)


def test_a_station_needs_only_its_secret_which_is_kept_nowhere(workspace, serve, secrets, data):
    workspace.add_token("someone", "read")
    served = serve(workspace, STATIONS)
    bodies = (data / "weather/ecowitt_uploads.txt").read_bytes().splitlines()
    form = {"ID": "KNJ1", "PASSWORD": PASSWORD, "action": "updateraw", "tempf": "70.3"}
    with httpx.Client(base_url=served.url) as client:
        dated = form | {"dateutc": "2024-1-2 3:04:05", "humidity": "-9999"}
        for _ in ("sent", "sent again"):
            assert client.get(WUNDERGROUND, params=dated).text == "success\n"
        assert column(workspace, "roof", "tempf") == [70.3]  # It was stored before the reply.
        client.post(WUNDERGROUND, data=form | {"dateutc": "now", "password": PASSWORD})
        assert client.post("/data/report/", content=bodies[1]).status_code == 200

        refused = [
            client.get(WUNDERGROUND, params=form | {"PASSWORD": "wrong-guess"}),
            client.get(WUNDERGROUND, params=form | {"PASSWORD": PASSKEY}),
            client.get(WUNDERGROUND, params={"tempf": 1}),
            client.post("/data/report", content=bodies[0]),
            client.post("/data/report/", content=bodies[1] + b"&x=" + b"1" * 20_000),
            client.get("/", params={"token": PASSWORD}),
        ]
        assert [reply.status_code for reply in refused] == [401, 401, 401, 401, 413, 401]
    served.stop()

    roof = workspace.query("roof", "tempf")
    assert moments(roof)[0] == "2024-01-02 03:04:05"
    assert abs(roof["time"][1].timestamp() - time.time()) < 600
    assert column(workspace, "roof", "humidity") == [None]
    assert workspace.series("roof")["channel"].sort().to_list() == ["humidity", "tempf"]
    assert column(workspace, "garden", "tempf", units="degC") == [30.6]
    assert workspace.raw(4) == bodies[1].partition(b"&")[2]
    with pytest.raises(upriver.NotFoundError):
        workspace.raw(5)
    kept = [workspace.raw(number) for number in (1, 2, 3, 4)] + [served.messages.encode()]
    kept += [path.read_bytes() for path in workspace.path.rglob("*") if path.is_file()]
    for secret in (b"s3cret", PASSKEY.encode(), b"wrong-guess"):
        assert not any(secret in content for content in kept)


def test_a_passkey_has_no_case_and_a_wrong_one_is_logged_once(workspace, serve, monkeypatch):
    monkeypatch.setenv("ROOF", "abcdef01")
    monkeypatch.setenv("GARDEN", "abcdef02")
    workspace.add_token("someone", "read")
    served = serve(workspace, STATIONS)
    with httpx.Client(base_url=served.url) as client:
        keys = ("ABCDEF02", "ABCDEF03", "ABCDEF04")
        replies = [client.post("/data/report/", data={"PASSKEY": k, "tempf": 1}) for k in keys]
        replies.append(client.get(WUNDERGROUND, params={"PASSWORD": "ABCDEF01", "tempf": 1}))
    served.stop()
    assert [reply.status_code for reply in replies] == [200, 401, 401, 401]
    assert served.messages.count("no station's `secret` is its PASSKEY") == 1


def test_weak_or_shared_secrets_are_refused(workspace, cli, secrets, monkeypatch):
    stations = STATIONS.replace("ecowitt", "wunderground").replace("require_tokens = true", "")
    (workspace.path / "upriver.toml").write_text(stations)
    for secret, cause in (("short", "at least 8 characters"), (PASSKEY, "different secrets")):
        monkeypatch.setenv("ROOF", secret)
        assert cause in cli("serve", "--port", "0", code=1).err


def test_real_ecowitt_forms(workspace, data):
    [report] = workspace.ingest(data / "weather/ecowitt_uploads.txt", "d").files
    assert report.format == "ecowitt"
    assert moments(workspace.query("d", "tempf"))[2] == "2024-02-08 10:36:28"
    units = dict(workspace.series("d").select("channel", "unit").rows())
    names = "tempinf baromabsin maxdailygust drain_piezo rrain_piezo yearlyrainin humidityin uv"
    assert [units[name] for name in names.split()] == ["°F", "inHg", "mph", "in", "in/h", "in", "%", None]  # fmt: skip
    assert not {"PASSKEY", "model", "freq"} & units.keys()
    assert (
        "PASSKEY" not in workspace.trace("d", "tempf", "2024-02-08T10:36:28Z")[0].deliveries[0].raw
    )


@pytest.mark.parametrize(
    ("saved", "stored", "format"),
    [
        ("PASSKEY=hush&{0}\r\n{0}&PASS%57ORD=hush\r\n", "{0}\r\n{0}\r\n", None),
        ("Jan 1 00:00 PASSKEY=hush&{0}", "Jan 1 00:00 &{0}", None),
        ("a\n" * 99 + "mac=hush&{0}", "a\n" * 99 + "{0}", "ecowitt"),
        (
            '::1 "GET / HTTP/1.1" 200\n' * 3 + '::1 "GET /w.php?PASSWORD=hush&{0}&mac=hush HTTP/1.1" 200\n',
            '::1 "GET / HTTP/1.1" 200\n' * 3 + '::1 "GET /w.php?{0} HTTP/1.1" 200\n',
            None,
        ),
    ],
    ids=["forms", "dated lines", "named format", "server log"],
)  # fmt: skip
def test_saved_forms_are_stored_without_their_secrets(workspace, write, saved, stored, format):
    form = "tempf=70&dateutc=2024-01-01+00:00:00"
    saved = saved.format(form).encode()
    [report] = workspace.ingest(write(gzip.compress(saved), "a.gz"), "d", format=format).files
    assert workspace.raw(report.record) == stored.format(form).encode()
    assert workspace.query("d").select("channel", "value").rows() == [("tempf", 70)]
    assert workspace.ingest(write(saved, "a"), "d", format=format).commit is None


@pytest.mark.parametrize("line", ['::1 "GET {} HTTP/1.1" 200\n', '{{"uri": "{}"}}\n'])
def test_an_upload_late_in_a_log_loses_its_secret(workspace, write, line):
    upload = "/w.php?ID=a&PASSWORD=hunter22&dateutc=2024-01-01+00:00:00&tempf=70"
    log = line.format("/index.html") * 15_000 + line.format(upload)
    with pytest.raises(upriver.InputError) as refused:
        workspace.ingest(write(log), "d")
    stored = workspace.raw(refused.value.result.files[0].record)
    assert stored == log.replace("PASSWORD=hunter22&", "").encode()


def test_a_bad_form_or_value_costs_only_itself(workspace, write):
    forms = [
        '::1 "GET /w.php?PASSWORD=x&dateutc=2024-01-01+00:00:00&tempf=--&clouds=OVC&UV=2 HTTP/1.1" 200',
        "dateutc=2024-13-01+00:00:00&tempf=1",
        "dateutc=now&tempf=2",
        "dateutc=2024-01-01%2000:01:00&tempf=inf&UV=1e999",
        "dateutc=2024-01-01%2000:02:00&tempf=+3.5",
    ]
    workspace.ingest(write("\n".join(forms), "log.txt"), "d")
    assert column(workspace, "d", "tempf") == [None, None, 3.5]
    assert column(workspace, "d", "UV") == [2, None]
    assert column(workspace, "d", "clouds", "text") == ["OVC"]


def test_awsx_packets_from_udp_are_dated_by_arrival(workspace, serve, data):
    packets = (data / "weather/awsx_packets.txt").read_bytes().splitlines()
    awsx, ecowitt = free_port(socket.SOCK_DGRAM), free_port(socket.SOCK_DGRAM)
    entry = '[collect.{0}]\nurl = "udp://127.0.0.1:{1}"\nformat = "{0}"\ndevice = "{0}"\n'
    served = serve(workspace, entry.format("awsx", awsx) + entry.format("ecowitt", ecowitt))
    short = b"DPTAW,2013/05/19,18:36,Vitemolla,1"
    bad = [packets[0].replace(b",4,", b",5,"), b"$%s*%02X" % (short, checksum(short)), b"\xff"]
    with socket.socket(type=socket.SOCK_DGRAM) as sender:

        def arrives(message, port, device, channel):
            sender.sendto(message, ("127.0.0.1", port))
            return values(workspace, device, channel)

        wait_for(lambda: arrives(packets[1], awsx, "Station2", "wind_avg"), "the port")
        form = b"PASSKEY=hush&tempf=1"
        wait_for(lambda: arrives(form, ecowitt, "ecowitt", "tempf"), "the other port")
        for message in bad + packets[::2]:
            sender.sendto(message, ("127.0.0.1", awsx))
    wait_for(lambda: len(values(workspace, "Vitemolla", "wind_avg")) == 3, "the packets")
    served.stop()
    assert sorted(column(workspace, "Vitemolla", "wind_avg")) == pytest.approx(
        [4 / 3.6, 6 / 3.6, 2.5]
    )
    speeds = workspace.query("Vitemolla", "wind_avg").select("flag", "qualifiers")
    assert set(speeds.rows()) == {(3, "uncertain unit")}
    assert set(column(workspace, "Vitemolla", "temp_avg", "flag")) == {2}
    direction = workspace.query("Station2", "wind_dir")
    assert direction["value"][0] is None
    assert abs(direction["time"][0].timestamp() - time.time()) < 600
    # The secret is removed whichever transport brings the form.
    [trace, *_] = workspace.trace("ecowitt", "tempf", workspace.query("ecowitt")["time"].dt.to_string("%FT%T%.9fZ")[0])  # fmt: skip
    assert workspace.raw(trace.deliveries[0].record) == b"tempf=1"


def test_a_file_of_awsx_packets_has_the_stations_clocks(workspace, data):
    path = data / "weather/awsx_packets.txt"
    with pytest.raises(upriver.InputError, match="zone"):
        workspace.ingest(path, "masts")
    workspace.ingest(path, "masts", timezone="Europe/Stockholm")
    assert moments(workspace.query("Vitemolla", "wind_dir"))[0] == "2013-05-19 16:36:00"
    first = workspace.query("Vitemolla", wide=True, flags="none").row(0, named=True)
    names = ["air_pressure", "wind_dir", "temp_avg", "humidity", "power_supply", "battery_voltage"]
    assert [first[name] for name in names] == [560, 140, 12, 100, "B", 13]
    assert column(workspace, "Vitemolla", "wind_max", "flag") == [3, 3, 3]
    workspace.add_rules({"kind": "decode", "device": "masts", "wind_unit": "m/s"})
    assert column(workspace, "Vitemolla", "wind_max") == [7, 14, 18]
    assert column(workspace, "Vitemolla", "wind_max", "flag") == [2, 2, 2]
    workspace.add_rules({"kind": "decode", "device": "masts", "wind_unit": "mph"})
    assert column(workspace, "Vitemolla", "wind_max")[0] == 3.12928


def test_a_rain_rate_is_no_speed_unless_it_is_named(workspace, write):
    form = "dateutc=2024-01-01+00:00:00&windspeedmph=3&rainratein=1\n"
    workspace.ingest(write(form, "form"), "garden")

    def units(*wanted):
        return dict(workspace.query("garden", units=wanted).select("channel", "unit").rows())

    assert units("mm/h", "m/s") == {"windspeedmph": "m/s", "rainratein": "mm/h"}
    assert units("nautical") == {"windspeedmph": "knot", "rainratein": "in/h"}
    assert units("rain*=m/s")["rainratein"] == "m/s"


def test_a_field_has_its_own_unit_and_not_that_of_its_prefix(workspace, write):
    fields = {
        "°F": "tf_ch1 tf_ch16 tf_co2 soiltemp2f soiltemp1 dewptf bgt",
        "V": "tf_batt1 leaf_batt2 soilbatt3 bgtbatt wh85batt ws85cap_volt",
        "µg/m³": "pm25 pm25_ch1 pm25_avg_24h_ch1 pm10_24h_co2 pm25_in_24h",
        "°": "winddir_avg10m windgustdir_10m",
        "mph": "windspdmph_avg2m windgustmph_10m",
        None: "pm25_aqi_ch1 pm25_batt pm25batt1 co2_batt wh57batt srain_piezo lightning_num tf_ch1c",
    }
    expected = {name: unit for unit, names in fields.items() for name in names.split()}
    form = "dateutc=2024-01-01+00:00:00" + "".join(f"&{name}=1.52" for name in expected)
    workspace.ingest(write(form, "form"), "d")
    assert dict(workspace.series("d").select("channel", "unit").rows()) == expected
    converted = dict(workspace.query("d", units="degC").select("channel", "value").rows())
    assert converted["tf_batt1"] == 1.52


@pytest.mark.parametrize(("station", "unit"), [("AMBWeatherV4.2.9", "in/h"), ("GW2000A", "in")])
def test_hourly_rain_is_a_rate_from_ambient_weather(workspace, write, station, unit):
    workspace.ingest(
        write(f"stationtype={station}&dateutc=2024-01-01+00:00:00&hourlyrainin=1"), "d"
    )
    assert workspace.series("d")["unit"].to_list() == [unit]


def test_ecowitts_newer_sensors_have_their_units(workspace, write):
    units = {
        "soil_ec1": "µS/cm", "soil_ec_hum12": "%", "soil_ec_temp1": "°F", "soil_ec_batt1": "V", "soil_ec_ad1": None,
        "soil_ec_hum_ad1": None, "last24hrain_piezo": "in", "vpd": "inHg", "depth_ch1": "mm", "air_ch2": "mm",
        "thi_ch4": "mm", "pm1_co2": "µg/m³", "pm4_24h_co2": "µg/m³", "wh85batt": "V", "wn20batt": "V",
    }  # fmt: skip
    fields = "".join(f"&{name}=2" for name in units)
    forms = (f"stationtype=GW3000A&dateutc=2025-01-01+00:0{n}:00{fields}\n" for n in (1, 2, 3))
    workspace.ingest(write("".join(forms)), "garden")
    assert dict(workspace.series("garden").select("channel", "unit").rows()) == units
    assert workspace.query("garden", "last24hrain_piezo", every="5m")["value"].to_list() == [2]
