import gzip
import io
import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from features.hazards.made import (
    collection,
    eruption,
    flood_reply,
    geotiff,
    grid_xml,
    opened,
    quake,
)
from pytest import approx

from upriver import hazards
from upriver.features.hazards.analysis.flood import read_flood
from upriver.features.hazards.analysis.keywords import read_sidecar

MMI = [[1, 2, 3], [4, 5, 6]]


def written_keywords(sidecar):
    """Read by the exact paths and namespaces that InaSAFE uses."""
    gmd, gco = "{http://www.isotc211.org/2005/gmd}", "{http://www.isotc211.org/2005/gco}"
    root = ElementTree.fromstring(sidecar)
    assert root.tag == f"{gmd}MD_Metadata"
    about = root.find(f"{gmd}identificationInfo/{gmd}MD_DataIdentification")
    title = about.findtext(f"{gmd}citation/{gmd}CI_Citation/{gmd}title/{gco}CharacterString")
    return {"title": title} | {
        key.tag: json.loads(value.text)
        if value.tag == f"{gco}Dictionary"
        else (value.tag, value.text)
        for key in about.find(f"{gmd}supplementalInformation/inasafe")
        for value in key
        if value.text
    }


def sidecar_of(layer):
    return next(data for name, data in layer.files().items() if name.endswith(".xml"))


def test_earthquake_sidecar_equals_inasafes(samples, sample_grid):
    layer = hazards.convert_earthquake(sample_grid("bmkg_20180220_initial"))
    theirs = (samples / "earthquake/inasafe50_20180220_initial.xml").read_bytes()
    assert written_keywords(sidecar_of(layer)) == written_keywords(theirs)


def test_ash_sidecar_equals_inasafes_but_for_the_version(samples):
    volcano = hazards.Volcano("Tangkubanparahu", -6.77, 107.6, 2084, "Jawa Barat", "Asia/Jakarta")
    form = hazards.Eruption(volcano, "2018-02-19 17:44:00", "normal")
    layer = hazards.convert_ash((samples / "ash/ash_fall.tif").read_bytes(), form)
    theirs = (samples / "ash/ash_fall.xml").read_bytes().replace(b">4.3<", b">5.0<")
    assert written_keywords(sidecar_of(layer)) == written_keywords(theirs)


def test_flood_sidecar_has_inasafes_keywords_and_the_event(samples):
    raw = (samples / "flood/flood_data.json").read_bytes()
    layer = hazards.convert_flood(raw, time="2018-02-24 16:08:11", source="Hazard File")
    theirs = (samples / "flood/flood_data.xml").read_bytes().replace(b">4.3<", b">5.0<")
    event = {
        "time_zone": "Asia/Jakarta",
        "flood_event_id": "2018022409-6-rw",
        "flood_event_time": "2018-02-24T09:08:11",
    }
    expected = written_keywords(theirs.replace(b".013886", b"")) | {"extra_keywords": event}
    assert written_keywords(sidecar_of(layer)) == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda: quake(MMI, place="A &amp; &lt;b&gt; ]]&gt; é"),
        lambda: quake(MMI, time="2020-01-02T03:04:05PDT"),
        lambda: hazards.convert_flood(flood_reply(1), region="<Bandung> & co"),
        lambda: hazards.convert_ash(geotiff([[1]]), eruption('Kie besi/"makian" <&>')),
    ],
)
def test_a_layer_is_reproducible_and_loads_back(convert):
    layer = convert()
    assert layer.files() == convert().files()
    assert read_sidecar(sidecar_of(layer)) == layer.keywords
    assert hazards.load_layer(layer.name, layer.data, sidecar_of(layer)) == layer


def test_styles_colour_the_classes():
    ramp = ElementTree.fromstring(quake(MMI).files()["hazard-use_ascii.qml"])
    steps = {item.get("value"): item.get("color") for item in ramp.iter("item")}
    assert (steps["6.5"], steps["7.5"], len(steps)) == ("#fff000", "#ffa800", 11)
    flood = ElementTree.fromstring(hazards.convert_flood(flood_reply(2)).files()["flood_data.qml"])
    symbol = flood.find(".//category[@value='4']").get("symbol")
    colour = flood.find(f".//symbol[@name='{symbol}']//Option[@name='color']")
    assert colour.get("value") == "240,59,32,255"


@pytest.mark.parametrize(
    ("suffix", "hour"),
    [("WIB", 5), ("WITA", 4), ("WIT", 3), ("", 12), ("Z", 12), ("GMT", 12), ("+07:00", 5),
     (".25Z", 12), ("PDT", 19)],
)  # fmt: skip
def test_zone_suffixes(suffix, hour):
    layer = quake(MMI, time=f"2020-01-02T12:00:00{suffix}")
    assert hazards.describe(layer)["time"].startswith(f"2020-01-02T{hour:02}:00:00")
    assert layer.event["earthquake_event_time"] == "2020-01-02T12:00:00"


@pytest.mark.parametrize(("suffix", "time"), [("IST", "06:30"), ("WIB", "05:00")])
def test_a_given_zone_settles_only_an_unknown_suffix(suffix, time):
    grid = grid_xml(MMI, time=f"2020-01-02T12:00:00{suffix}")
    layer = hazards.convert_earthquake(grid, timezone="Asia/Kolkata")
    assert hazards.describe(layer)["time"] == f"2020-01-02T{time}:00Z"


@pytest.mark.parametrize(("west", "wrap"), [(179, True), (179, False), (-181, False)])
def test_every_way_of_crossing_the_antimeridian_gives_one_raster(west, wrap):
    mmi, bounds, _ = opened(quake(MMI, west, wrap=wrap))
    assert (mmi.tolist(), bounds) == (MMI, (178.5, -0.5, 181.5, 1.5))


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("grid.xml", data)
    return buffer.getvalue()


def rows_reversed(data):
    head, *rows, tail = data.split(b"\n")
    return b"\n".join([head, *rows[::-1], tail])


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        zipped,
        rows_reversed,
        lambda data: data.replace(b"\n", b"\r\n  \r\n\t"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b'\n<?xml version="1.0"?>' + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b'"MMI"', b'"mmi"').replace(b' xmlns="urn:any"', b""),
    ],
)
def test_forms_of_one_grid(change):
    changed = change(grid_xml(MMI))
    assert hazards.detect_hazard(changed) is hazards.EARTHQUAKE
    assert hazards.convert_earthquake(changed) == quake(MMI)


def test_a_missing_intensity_is_nodata():
    assert opened(quake([[1, np.nan], [3, 4]]))[0].tolist() == [[1, None], [3, 4]]


def test_class_edges_belong_to_the_class_below():
    assert hazards.EARTHQUAKE.rank(np.array([0.5, 6.5, 6.51, 10.5, 11])).tolist() == [
        0,
        6,
        7,
        10,
        0,
    ]
    for precision in (np.float32, np.float64):
        depths = np.array([0.01, 0.1, 2, 10, np.nan], precision)
        assert hazards.ASH.rank(depths).tolist() == [0, 1, 2, 4, 0]


@pytest.mark.parametrize(
    ("states", "important"),
    [((1, 1), False), ((None, 0), False), ((), False), ((1, "2"), True), ((4.0,), True)],
)
def test_a_flood_is_important_from_state_two(states, important):
    layer = hazards.convert_flood(flood_reply(*states), received="2020-01-02T03:00Z")
    assert (layer.important, layer.event_id) == (important, "2020010203-6-rw")
    written = [each["properties"]["state"] for each in json.loads(layer.data)["features"]]
    assert written == [None if state is None else int(state) for state in states]


@pytest.mark.parametrize("quantised", [False, True])
def test_wrapped_topojson_with_a_shared_arc(quantised):
    arcs = [[[1, 0], [1, 1]], [[1, 1], [0, 1], [0, 0], [1, 0]], [[1, 0], [2, 0], [2, 1], [1, 1]]]
    areas = [
        {"type": "Polygon", "arcs": [[0, 1]], "properties": {"state": 2}},
        {"type": "MultiPolygon", "arcs": [[[2, -1]]], "properties": {"area_id": "7"}},
    ]
    topology = {
        "type": "Topology",
        "objects": {"output": {"type": "GeometryCollection", "geometries": areas}},
        "arcs": [(np.array(arc) * 0.5 + (100, -6)).tolist() for arc in arcs],
    }
    if quantised:
        topology["arcs"] = [np.diff(arc, axis=0, prepend=0).tolist() for arc in arcs]
        topology["transform"] = {"scale": [0.5, 0.5], "translate": [100, -6]}
    wrapped = json.dumps({"statusCode": 200, "result": topology}).encode()
    reply = read_flood(hazards.convert_flood(wrapped, time="2020-01-01 10:00").data)
    assert reply.states == [2, 0]
    squares = [shapely.box(100, -6, 100.5, -5.5), shapely.box(100.5, -6, 101, -5.5)]
    assert shapely.equals(reply.polygons, squares).all()


def test_wrapped_geojson_equals_bare():
    wrapped = b'{"statusCode": 200, "result": ' + flood_reply(2, 3) + b"}"
    assert hazards.convert_flood(wrapped) == hazards.convert_flood(flood_reply(2, 3))


def test_petajakarta_reply_says_what_was_assumed_and_left_out():
    areas = (shapely.box(0, 0, 1, 1), {"pkey": 1, "state": 3}), (None, {"pkey": 2, "state": 0})
    reply = collection(*areas, QueryTime="2016-02-26T05:00:00")
    layer = hazards.convert_flood(reply, duration=3, level="village")
    assert layer.event_id == "2016022522-3-village"
    assert "no shape: 1" in layer.notes[0]
    assert "read as Asia/Jakarta" in layer.notes[1]


def test_ash_time_is_in_the_volcanos_zone():
    form = eruption("Banda api", "2020-01-01T00:00Z", "Asia/Jayapura", alert_level="Watch")
    layer = hazards.convert_ash(geotiff([[1]]), form)
    assert layer.event_id == "202001010900+0900_Banda api"
    assert layer.event["volcano_alert_level"] == "siaga"


def test_volcano_list_from_a_spreadsheet():
    text = "Volcanoes;;\n\nVolcano name;LAT;Lon;Elevation (m)\nKw. Ijen ;−8,06;114,24;2386\n;;;\n"
    (ijen,) = hazards.read_volcanoes(text)
    assert ijen.name == "Kw. Ijen"
    assert (ijen.latitude, ijen.longitude, ijen.vent_height) == approx((-8.06, 114.24, 2386))
