"""Messages without a time. Each case is read a message at a time and all at once, alike."""

import pytest
from helpers import column

from upriver.engine.streams.unread_feeds import unread_feeds
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.records import StreamContext
from upriver.model.times import MINUTE, SECOND, parse_time
from upriver.workspace import engine_of

START = parse_time("2026-06-01T10:00:00Z")


@pytest.fixture
def feed(workspace):
    run = LiveRun(engine_of(workspace), decodes=True)

    def send(lines, device="d", format="text", *, together=True, url="serial:///dev/x", **context):
        source = Source(device, url, format, device, None, StreamContext(**context))
        messages = [line.encode() for line in lines]
        arrivals = [START + (send.count + n) * MINUTE for n in range(len(lines))]
        send.count += len(lines)
        pairs = [([m], [a]) for m, a in zip(messages, arrivals, strict=True)]
        for part in [(messages, arrivals)] if together else pairs:
            run.commit([Arrived(source, *part)])
        assert not run.fault

    send.count = 0
    return send


def read(workspace, device):
    found = {}
    for row in workspace.query(device).iter_rows(named=True):
        name = row["channel"] + (f" ({row['source']})" if row.get("source") else "")
        found.setdefault(name, []).append(row.get("text") or row["value"])
    return found


def unread(workspace):
    with engine_of(workspace).snapshot() as snapshot:
        return [feed.cause.message() for feed in unread_feeds(snapshot)]


ESP_BOOT = ["ets Jun  8 2016 00:22:57", "rst:0x1 (POWERON_RESET),boot:0x13", "configsip: 0, SPIWP:0xee", "mode:DIO, clock div:1"]  # fmt: skip
CASES = {
    "zigbee2mqtt": (
        ['{"temperature":27.34,"contact":true,"action":"","update":{"state":"idle"}}', '{"temperature":null,"contact":false}'],
        {"temperature": [27.34, None], "contact": ["true", "false"], "update.state": ["idle"]},
    ),
    "a date that is not the time": (['{"t":1,"made":"2023-01-01T00:00:00Z"}', '{"t":2,"made":"2023-01-01T00:00:00Z"}'], {"t": [1, 2], "made": ["2023-01-01T00:00:00Z"] * 2}),
    "uptime": (['{"time":1500000000,"t":1}', '{"time":1500060000,"t":2}'], {"time": [1.5e9, 1500060000], "t": [1, 2]}),
    "named values": (['{"sensor":"pH","value":7.1}', '{"sensor":"EC","value":410}'], {"pH": [7.1], "EC": [410]}),
    "bare": (["21.5", "nan", "-0.5"], {"value": [21.5, None, -0.5]}),
    "header": (["Weather station v1.2", "Booting, please wait", "temp,hum", "C,%", "21.5,40", "Error, sensor", "21.6,41"], {"temp": [21.5, 21.6], "hum": [40, 41]}),
    "no header": (["DHT22 test", "21.5 40", "21.6 41", "21.7"], {"value_1": [21.5, 21.6], "value_2": [40, 41]}),
    "millis": (["millis,a", "0,5", "1000,6", "2000,7"], {"millis": [0, 1000, 2000], "a": [5, 6, 7]}),
    "decimal commas": (["t;h", "21,5;40", "21,6;41"], {"t": [21.5, 21.6], "h": [40, 41]}),
    "tags": (["T,21.5", "H,40", "T,21.6"], {"T": [21.5, 21.6], "H": [40]}),
    "pairs": ([*ESP_BOOT, "Firmware: 1.2", "t=21 h=40", "t=22,h=41;pump=on"], {"t": [21, 22], "h": [40, 41], "pump": ["on"]}),
    "adafruit": (["Humidity: 45.00%  Temperature: 22.00°C 71.60°F  Heat index: 21.50 *C"], {"Humidity": [45], "Temperature": [22], "Temperature (°F)": [71.6], "Heat index": [21.5]}),
    "nodes": (["node=1 t=4", "node=2 t=80", "node=1 t=4.1"], {"t (1)": [4, 4.1], "t (2)": [80]}),
    "ids": (["id=1 t=4", "id=2 t=80", "id=1 t=4.1"], {"t (1)": [4, 4.1], "t (2)": [80]}),
    "a late second sender": (["id=1 t=4"] * 25 + ["id=2 t=80"], {"t (1)": [4] * 25, "t (2)": [80]}),
    "each heard once": (['{"mac":"a:b","t":4}', '{"mac":"a:c","t":80}'], {"t (a:b)": [4], "t (a:c)": [80]}),
    "a list whose order changes": (['{"a":[{"id":"x","t":4},{"id":"y","t":80}]}', '{"a":[{"id":"y","t":81}]}'], {"a.x.t": [4], "a.y.t": [80, 81]}),
    "a list with codes": (['{"weather":[{"id":800,"t":4}]}'], {"weather.0.id": [800], "weather.0.t": [4]}),
    "named rows": (["Accel: 0.1, 0.2", "Accel: 0.3, 9.8", "mag=1,2,3"], {"Accel.value_1": [0.1, 0.3], "Accel.value_2": [0.2, 9.8], "mag.value_1": [1], "mag.value_2": [2], "mag.value_3": [3]}),
    "counted": (["id=1 t=4", "id=2 t=5"], {"id": [1, 2], "t": [4, 5]}),
    "cut number": (["1.5,40", "21.6,41", "21.7,42"], {"value_1": [21.6, 21.7], "value_2": [41, 42]}),
    "cut fraction": (["5,40", "21.6,41", "21.7,42"], {"value_1": [21.6, 21.7], "value_2": [41, 42]}),
    "cut sign": (["5.1", "-5.2", "-5.3"], {"value": [-5.2, -5.3]}),
    "cut cell": (["40,7", "21.6,41,7", "21.7,42,7"], {"value_1": [21.6, 21.7], "value_2": [41, 42], "value_3": [7, 7]}),
    "cut name": (["mp=21.5 h=40", "temp=21.6 h=41"], {"temp": [21.6], "h": [41]}),
    "cut object": (['1.5,"h":40}', '{"t":21.6}'], {"t": [21.6]}),
    "not cut": (["9.9", "10.0", "10.1"], {"value": [9.9, 10, 10.1]}),
    # The checksums are examples from the SDI-12 standard.
    "sdi-12": (["013METER   TER12 112T12-00012345", "00012", "0", "0+3.14+2.718IWO", "1-5", "00012", "0+3.14+2.719IWO"], {"sensor_0.value_1": [3.14], "sensor_0.value_2": [2.718], "sensor_1.value_1": [-5]}),
    "sdi-12 in parts": (["00053", "0+1+2", "0+3", "0M1!00011", "0D0!", "0+9", "0M!", "0D0!0+4+5", "0D1!0+6"], {"sensor_0.value_1": [1, 4], "sensor_0.value_2": [2, 5], "sensor_0.value_3": [3, 6], "sensor_0.M1.value_1": [9]}),
    "sdi-12 without a clue": (["0+1+2", "0+3", "0+4+5"], {"sensor_0.value_1": [1, 4], "sensor_0.value_2": [2, 5]}),
    "sdi-12 cut": (["5+3", "0+21.5+3", "0+21.6+4"], {"sensor_0.value_1": [21.5, 21.6], "sensor_0.value_2": [3, 4]}),
}  # fmt: skip


def test_each_form(feed, workspace):
    for name, (lines, _) in CASES.items():
        feed(lines, name)
        feed(lines, f"{name}, singly", "csv" if "{" not in lines[-1] else "jsonl", together=False)
    for ending in ("", ", singly"):
        found = {name: read(workspace, name + ending) for name in CASES}
        assert found == {name: expected for name, (_, expected) in CASES.items()}
    assert workspace.verify(rebuild=True).problems == []


def minutes(workspace, channel, device="d"):
    return [(t - START) / MINUTE for t in workspace.query(device, channel)["time"].to_physical()]


def test_lines_of_one_read_each_have_a_time(workspace):
    source = Source("c", "udp://:1", "text", "d", None)
    arrivals = [START] * 3 + [START + SECOND]
    LiveRun(engine_of(workspace), decodes=True).commit([Arrived(source, [b"1", b"1", b"3", b"4"], arrivals)])  # fmt: skip
    frame = workspace.query("d", "value")
    assert (frame["time"].to_physical() - START).to_list() == [0, 1000, 2000, SECOND]
    assert frame["flag"].to_list() == [2] * 4


def test_a_time_of_its_own_comes_first(feed, workspace):
    feed(["time=2026-06-01T09:00:00Z t=1", "time=1970-01-01T00:00:05Z t=2"], "pairs")
    report = '{"last_seen":"2026-06-01T11:30:00+02:00","t":1}'
    feed([report, report], "zigbee")  # It publishes its cache again when it starts.
    feed(["time,t", "2026-06-01T08:00:00Z,1"], "table")
    feed(["$SDDPT,4.5,0.0*56"], "sounder")
    assert minutes(workspace, "t", "pairs") == [-60, 1]
    assert (minutes(workspace, "t", "zigbee"), minutes(workspace, "t", "table")) == ([-30], [-120])
    assert column(workspace, "sounder", "environment.depth.belowTransducer") == [4.5]


@pytest.mark.parametrize("format", ["text", "jsonl"])
def test_tasmotas_time_counts_only_with_a_zone(feed, workspace, format):
    message = '{"Time":"%s","DS18B20":{"Id":"01144A","Temperature":%s},"TempUnit":"%s"}'
    lines = [message % ("2026-06-01T11:00:30", 20, "C"), message % ("1970-01-01T00:00:32", 77, "F")]
    feed(lines, format=format, url="mqtt://x", topic="tele/fridge/SENSOR")
    assert minutes(workspace, "DS18B20.Temperature") == [0, 1]
    assert column(workspace, "d", "DS18B20.Temperature") == pytest.approx([20, 25])
    workspace.add_rules({"kind": "decode", "timezone": "UTC+01:00"})
    assert minutes(workspace, "DS18B20.Temperature") == [0.5, 1]


def test_a_header_outlasts_its_connection(feed, workspace):
    feed(["temp (°C),hum", "21.5,40"])
    feed(["21.6,41"])
    feed(["21.7,42"])
    feed(["a,b", "1,2"])
    assert read(workspace, "d") == {"temp (°C)": [21.5, 21.6, 21.7], "hum": [40, 41, 42], "a": [1], "b": [2]}  # fmt: skip
    assert workspace.series().filter(channel="temp (°C)")["unit"].item() == "°C"
    assert workspace.verify(rebuild=True).problems == []


def test_a_pattern_and_names_read_what_is_stored(feed, workspace, cli):
    feed(["Level is 1.25 m at gauge, battery 12.6V", "Level is 1.27 m at gauge, battery 12.5V"])
    feed(["0+21.5+3", "1+4"], "bus")
    feed(["21.5,40"], "board")
    [problem] = unread(workspace)
    assert "`pattern`" in problem
    assert "rules add decode --collector d" in workspace.status().partly_decoded[0].skipped[0].cause
    pattern = r"is (?P<level>\S+ m).*battery (?<battery>\S+)"
    cli("rules", "add", "decode", "--collector", "d", "--pattern", pattern)
    workspace.add_rules({"kind": "decode", "device": "bus", "arrays": {"0": ["temp", "vwc"]}})
    workspace.add_rules({"kind": "decode", "device": "board", "columns": ["temp", "hum"]})
    assert read(workspace, "d") == {"level": [1.25, 1.27], "battery": [12.6, 12.5]}
    assert workspace.series("d")["unit"].to_list() == ["m", "V"]
    assert read(workspace, "bus") == {"temp": [21.5], "vwc": [3], "sensor_1.value_1": [4]}
    assert (read(workspace, "board"), unread(workspace)) == ({"temp": [21.5], "hum": [40]}, [])
    assert "names no value" in cli("rules", "add", "decode", "--pattern", r"\d+", code=1).err


def test_a_feed_that_stops_giving_readings_is_found(feed, workspace):
    feed(["t=1", *["Sensor not found!"] * 19])
    assert unread(workspace) == []
    feed(["t=1", *["Sensor not found!"] * 20], "e")
    feed(['{"time":"2026-06-01 10:00:00","t":1}'], "zoneless", "jsonl")
    first, second = unread(workspace)
    assert first.startswith("a line with no values") and "no zone" in second


def test_what_release_0_1_0_stored_is_dated_only_on_request(feed, workspace):
    feed(['{"t":4}', '{"t":80}'], format="jsonl", is_format_1=True)
    assert workspace.series().is_empty()
    workspace.add_rules({"kind": "decode", "device": "d", "accept": "arrival_time"})
    assert column(workspace, "d", "t") == [4, 80]


def test_a_long_line_that_is_nearly_sdi_12_is_refused(feed, workspace):
    feed(["0" + "+11111111" * 400 + "x"])  # A pattern that backtracks would never end.
    assert len(unread(workspace)) == 1


def test_a_comma_in_a_named_number_is_asked_about(feed, workspace):
    feed(
        ["Temp: 21,5", "t=4,5,h=40,2", "Pressure: 101,325 Pa", "Count: 1,234,567", "Temp: 21,6 °C"]
    )
    assert workspace.series().is_empty() and "`decimal" in unread(workspace)[0]
    workspace.add_rules({"kind": "decode", "device": "d", "decimal": ","})
    assert column(workspace, "d", "Temp") == [21.5, 21.6]


def test_tasmotas_retained_message_is_not_dated_by_its_arrival(feed, workspace):
    feed(['{"Time":"2026-06-01T09:00:00","t":4}'], url="mqtt://x", topic="tele/a/SENSOR", is_late=True)  # fmt: skip
    assert workspace.series().is_empty() and "no zone" in unread(workspace)[0]
    workspace.add_rules({"kind": "decode", "timezone": "UTC"})
    assert minutes(workspace, "t") == [-60]


def test_erasing_a_connection_takes_its_inherited_header(feed, workspace):
    feed(["kitchen_temp,hum", "21.5,40"])
    feed(["21.6,41"])
    workspace.erase([1, 2, 3], reason="private")
    files = (path for path in workspace.path.rglob("*") if path.is_file())
    assert [path.name for path in files if b"kitchen" in path.read_bytes()] == []


def test_senders_that_connect_for_each_message_stay_apart(feed, workspace):
    for line in ("id=1 t=4", "id=2 t=80", "id=1 t=4.1"):
        feed([line], url="tcp://:1")
    assert read(workspace, "d") == {"t (1)": [4, 4.1], "t (2)": [80]}
