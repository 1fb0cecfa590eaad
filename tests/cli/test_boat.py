"""What a boat's owner does with an old log."""

import json
from xml.etree import ElementTree

import pytest
from helpers import at

import upriver


@pytest.fixture
def gps(workspace, data):
    workspace.ingest(data / "marine/nmea0183/gps.log", "<boat>")


def test_a_track_has_one_point_a_fix(gps, cli, workspace, tmp_path):
    fixes = workspace.query("<boat>", "navigation.position")
    assert (fixes.height, fixes["time"].n_unique()) == (2403, 1202)
    workspace.add_rules({"kind": "mask", "until": "2014-04-03T08:54:13Z"})

    cli("query", "<boat>", "-o", tmp_path / "track.gpx")
    track = ElementTree.parse(tmp_path / "track.gpx").getroot()
    points = track.findall(".//{*}trkpt")
    assert (track.findtext(".//{*}name"), len(points)) == ("<boat>", 1200)
    assert points[0].findtext("{*}time") == "2014-04-03T08:54:13Z"

    features = cli("query", "<boat>", "--format", "geojson").json["features"]
    assert [feature["geometry"]["coordinates"] for feature in features] == [
        [float(point.get("lon")), float(point.get("lat"))] for point in points
    ]


def test_a_second_receiver_only_fills_the_first_ones_silences(workspace, write):
    fixes = [("a", n) for n in (0, 1, 3, 4)] + [("b", n) for n in (1, 2)]
    rows = (f"{at(n)},{s},{name},{50 + (s == 'b')}\n" for s, n in fixes for name in ("lat", "lon"))
    workspace.ingest(write("time,source,channel,value\n" + "".join(rows)), "d")
    assert workspace.positions("d")["latitude"].to_list() == [50, 50, 51, 50, 50]


def test_nautical_units(cli, write):
    values = {
        "navigation.speedOverGround": (1852 / 3600, 1, "knot"),
        "navigation.headingTrue": (3.141592653589793, 180, "degree"),
        "navigation.log": (3704, 2, "nmi"),
        "environment.depth.belowKeel": (3, 3, "m"),
        "environment.water.temperature": (283.15, 10, "degC"),
        "propulsion.main.revolutions": (30, 1800, "1/min"),
        "navigation.position": ({"latitude": 1, "longitude": 2},) * 2 + (None,),
    }
    update = {"timestamp": at(0), "values": [{"path": p, "value": v[0]} for p, v in values.items()]}
    cli("ingest", write(json.dumps({"updates": [update]}) + "\n"), "--device", "boat")
    rows = cli("query", "boat", "--units", "nautical", "--json").json
    assert {row["channel"]: (row["value"], row["unit"]) for row in rows} == {
        path: found[1:] for path, found in values.items()
    }


def test_ais_targets_are_folded_into_one_line(cli, workspace, data):
    cli("ingest", data / "marine/nmea0183/nais400-merrimac.log", "--device", "boat")
    targets = workspace.ais_targets()
    listed = cli("series").out
    assert len(targets) > 20 and listed.count("mmsi:") == 1
    assert f"and {len(targets)} AIS targets" in listed
    assert f"and {len(targets)} AIS targets" in cli("status").out
    assert all(target in cli("series", "--all").out for target in targets[:3])


def test_status_warns_before_the_disk_is_full(gps, cli, monkeypatch):
    assert "filling" not in cli("status").out
    monkeypatch.setattr("shutil.disk_usage", lambda _: (32 * 10**9, 0, 2 * 10**9))
    assert "the disk is filling: 2,000 MB are free" in cli("status").out


def test_a_log_that_needs_a_missing_extra_is_kept_and_decoded_later(workspace, data, monkeypatch):
    from upriver.decode.marine import ais

    path = data / "marine/nmea0183/nais400-merrimac.log"
    ais._pyais.cache_clear()
    with monkeypatch.context() as without_extra:
        without_extra.setattr("upriver.model.extras.find_spec", lambda _: None)
        with pytest.raises(upriver.InputError, match=r"pip install \"\.\[marine\]\""):
            workspace.ingest(path, "boat")
    assert workspace.ingest(path, "boat").files[0].readings
