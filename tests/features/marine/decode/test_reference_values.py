"""Real logs against what other programs made of them. Each difference has to be a listed one."""

import json
import math
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import pytest
from decode.messages.support import close, from_file, sample

from upriver.decode.formats import detect

KNOT = 1852 / 3600


class Difference(NamedTuple):
    kind: str  # the sentence or PGN
    path: str
    ours: object
    theirs: object
    ours_on_line: dict
    theirs_on_line: dict


def added(kind, *paths):
    return lambda d: d.kind == kind and d.theirs is None and d.path.startswith(paths)


REASONS = {
    "The reference does not map these": lambda d: d.kind in ("XDR", "GSA", "129033") and not d.theirs_on_line,
    "The expected files leave out estimates of arrival": lambda d: d.path.endswith(".eta") and d.theirs is None,
    "An empty waypoint name is no reading": lambda d: d.ours is None and d.theirs == "",
    "The reference drops bearings to a waypoint without a name": added("BOD", "navigation.courseRhumbline.bearingTrack"),
    "APB's alarms are also reported when they are off, and those without a waypoint name too": added("APB", "notifications."),
    "The reference turns moving away from the waypoint into 0": lambda d: d.kind == "RMB" and d.path.endswith("velocityMadeGood") and d.ours < d.theirs == 0,
    "AIS status 15 means undefined, and `default` is no state of Signal K's": lambda d: (d.ours, d.theirs) == (None, "default"),
    "A target without a position still has an identity and a state": lambda d: d.kind == "VDM" and not d.theirs_on_line and "navigation.position" not in d.ours_on_line,
    "The reference drops targets whose MMSI starts with a single 0": lambda d: not d.theirs_on_line and d.ours_on_line.get("mmsi") == "027653800",
    "Times have three decimals in every format": lambda d: d.path == "navigation.datetime" and d.theirs and datetime.fromisoformat(d.ours) == datetime.fromisoformat(d.theirs),
    "The reference rounds the rate of turn to five decimals": lambda d: d.kind == "129038" and d.path == "navigation.rateOfTurn" and abs(d.ours - d.theirs) < 5.1e-6,
    "The distance to the keel is positive, as from NMEA 0183": lambda d: d.path.endswith("transducerToKeel") and d.ours == -d.theirs,
    "AIS gives the present draught, as from NMEA 0183": lambda d: d.path == "design.draft" and d.theirs and close(d.ours, {"current": d.theirs["maximum"]}),
    "Padding is no part of a name": lambda d: isinstance(d.theirs, str) and d.ours == d.theirs.strip("@ "),
    "Signal K's schema names ship type 95": lambda d: d.theirs is None and d.ours == {"id": 95, "name": "Other"},
    "A capacity is sent as charge; the reference's joules are coulombs times 3600": lambda d: "capacity.nominal" in d.path and close(
        d.ours_on_line["electrical.batteries.1.capacity.nominalCharge"] * 3600, d.theirs_on_line["electrical.batteries.1.capacity.nominal"]
    ),
}  # fmt: skip

# The own transponder's reports belong to the own vessel, and a base station has one context
# whichever bus carried it.
CONTEXTS = {
    "VDO": lambda context: "",
    "129039": lambda context: "" if context.endswith("230035780") else context,
    "129793": lambda context: context.replace("shore.basestations", "atons"),
}


def leaves(tree, prefix=""):
    for key, value in tree.items():
        yield from (
            leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
        )


def expected_values(row):
    """An empty field gives no reading here, where the reference gives null."""
    pairs = (
        pair
        for v in row["values"]
        for pair in (leaves(v["value"]) if v["path"] == "" else [(v["path"], v.get("value"))])
    )
    return {path: value for path, value in pairs if value is not None}


def by_line(decoded):
    values, devices = defaultdict(dict), {}
    for row in decoded.rows:
        values[row.position][row.channel], devices[row.position] = row.value, row.device
    return values, devices


@pytest.mark.parametrize(
    ("log", "at_least"),
    [
        ("nmea0183/plaka.log.gz", 79_000),
        ("nmea0183/gofree-merrimac.log", 10_000),
        ("nmea0183/nais400-merrimac.log", 4_500),
        ("nmea0183/gps.log", 15_000),
        ("nmea2000/aava-n2k.data.gz", 45_000),
    ],
)
def test_values_agree(data, log, at_least):
    name, file = log.split("/")
    content, stem = sample(data, log), file.split(".")[0]
    lines = content.decode().splitlines()
    ours, devices = by_line(from_file(name, content, start_date="2014-08-15"))
    agreed, unexplained = 0, []
    for row in map(json.loads, sample(data, f"expected/{stem}.signalk.jsonl.gz").splitlines()):
        line, mine, theirs = lines[row["line"] - 1], ours[row["line"]], expected_values(row)
        kind = line[3:6] if name == "nmea0183" else line.split(",")[2]
        if (stem, kind) == ("gofree-merrimac", "VDM"):
            continue  # The reference reads none of these; the next test covers them.
        if mine and theirs:
            assert devices[row["line"]] == CONTEXTS.get(kind, str)(row.get("context", "")), line
        for path in mine.keys() | theirs.keys():
            difference = Difference(kind, path, mine.get(path), theirs.get(path), mine, theirs)
            if close(difference.ours, difference.theirs):
                agreed += 1
            elif not any(explains(difference) for explains in REASONS.values()):
                unexplained.append((row["line"], *difference[:4]))
    assert unexplained[:5] == []
    assert agreed >= at_least


def test_ais_with_an_extra_field(data):
    ours, devices = by_line(from_file("nmea0183", sample(data, "nmea0183/gofree-merrimac.log")))
    expected = list(
        map(json.loads, sample(data, "expected/gofree-merrimac.ais.jsonl.gz").splitlines())
    )
    assert len(expected) == 1459
    assert {line for line, device in devices.items() if device} == {row["line"] for row in expected}
    for row in expected:
        mine = ours[row["line"]]
        assert devices[row["line"]].endswith(f":{row['mmsi']:09}")
        wanted = {
            "name": row.get("shipname") or row.get("name") or None,
            "communication.callsignVhf": row.get("callsign") or None,
            "navigation.destination.commonName": row.get("destination") or None,
            "navigation.position": {"latitude": row["lat"], "longitude": row["lon"]}
            if row.get("lat", 91) < 91
            else None,
            "navigation.speedOverGround": row["speed"] * KNOT
            if row.get("speed", 102.3) < 102.3
            else None,
            "navigation.courseOverGroundTrue": math.radians(row["course"])
            if row.get("course", 360) < 360
            else None,
            "navigation.headingTrue": math.radians(row["heading"])
            if row.get("heading", 511) < 360
            else None,
            "design.draft": {"current": row["draught"]} if row.get("draught") else None,
            "sensors.ais.fromBow": row.get("to_bow") or None,
        }
        assert close({path: mine.get(path) for path in wanted}, wanted), row
        if abs(row.get("turn", 128)) not in (127, 128):  # pyais rounds to whole degrees a minute.
            assert round(math.degrees(mine["navigation.rateOfTurn"]) * 60) == row["turn"]


def test_each_log_is_detected(data):
    for name in ("nmea0183", "nmea2000"):
        for path in (data / "marine" / name).iterdir():
            assert detect(sample(data, f"{name}/{path.name}")[: 2**18]) == name, path


def test_no_other_file_is_taken_for_messages(data):
    taken = {}
    for path in data.rglob("*"):
        if path.is_file() and path.parent.name not in ("nmea0183", "nmea2000"):
            with path.open("rb") as file:
                taken[path.name] = detect(file.read(2**18))
    ours = {"nmea0183", "nmea2000", "can", "modbus", "signalk", "lorawan", "lineprotocol"}
    assert {name: found for name, found in taken.items() if found in ours} == {
        "17_ikonvert.log": "nmea2000",
        "17b_actisense_ascii.log": "nmea2000",
        "19_one_false_gps_date.log": "nmea0183",
        "20b_apparent_wind_mean.log": "nmea0183",
        "old_ais.log": "nmea0183",
        "n2k_true_wind_and_sea_temperature.raw": "nmea2000",
        "lorawan_uplinks.jsonl": "lorawan",
    }


def test_frames_are_joined_into_fast_packets(data):
    dump = from_file("nmea2000", sample(data, "nmea2000/candumpSample3.txt"))
    assert dump.times[0] == "2017-08-17T15:47:46.421964Z"
    assert {"navigation.log", "name", "design.length"} <= dump.values.keys()
    gateway = from_file(
        "nmea2000", sample(data, "nmea2000/merrimac-ydwg-2020.raw"), start_date="2020-08-01"
    )
    assert gateway.times[0] == "2020-08-01T00:29:58.618Z"
    assert gateway.values["navigation.gnss.satellitesInView"]["satellites"]
    assert all(cause.endswith("is not decoded") for cause in [*dump.rejects, *gateway.rejects])
