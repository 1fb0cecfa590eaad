"""Bad input is refused with its cause."""

import gzip
import json
from contextlib import suppress

import numpy as np
import pytest
import shapely
from features.hazards.made import (
    answer,
    collection,
    eruption,
    flood_reply,
    geotiff,
    grid_xml,
    quake,
)
from hypothesis import given
from hypothesis import strategies as st

from upriver import InputError, hazards

MMI = [[1, 2, 3], [4, 5, 6]]
GRID = grid_xml(MMI)
LAST_ROW = b"102.0000 0.0000 6 600\n"
ASH = geotiff(np.arange(2500).reshape(50, 50), step=0.01)
TOPOLOGY = {
    "type": "Topology",
    "transform": {"scale": [1, 1], "translate": [100, 0]},
    "arcs": [[[0, 0], [1, 0], [0, 1], [-1, -1]]],
    "objects": {"area": {"type": "Polygon", "arcs": [[0]], "properties": {"state": 2}}},
}


def cases(table):
    return pytest.mark.parametrize(("cause", "given"), table, ids=[cause for cause, _ in table])


@cases([
    ("shortened: it has 5 rows", GRID.replace(LAST_ROW, b"")),
    ("too long", GRID.replace(LAST_ROW, LAST_ROW * 2)),
    ("cut short", GRID[:-30]),
    ("damaged or cut short", gzip.compress(GRID)[:-20]),
    ("empty", b""),
    ("row 6 of the data has 3 values", GRID.replace(b" 6 600", b" 600")),
    ("row 6 of the data is not all numbers", GRID.replace(b" 6 600", b" six 600")),
    ("row 6 .* outside", GRID.replace(LAST_ROW, b"130 0 6 600\n")),
    ("coordinates repeat", GRID.replace(LAST_ROW, b"101 0 6 600\n")),
    ("no MMI column", GRID.replace(b'"MMI"', b'"PGA"')),
    ("magnitude is missing", GRID.replace(b'magnitude="6"', b"")),
    ("unknown time zone 'WIX'.*`timezone`", grid_xml(MMI, time="2020-01-02T03:04:05WIX")),
    ("not a time", grid_xml(MMI, time="2020-13-02T03:04:05WIB")),
    ("too large", GRID.replace(b'nlon="3"', b'nlon="3000000000"')),
    ("entities", b'<!DOCTYPE a [<!ENTITY b "c">]>' + grid_xml(MMI, place="&b;")),
    ("declares entities", b'<!DOCTYPE a [<!ENTITY b SYSTEM "other.xml">]>' + GRID),
    ("limit of 10,000 elements", b"<a>" + b"<b/>" * 10_000 + b"</a>"),
    ("not a ShakeMap grid", b"<html/>"),
    ("looks like a path", grid_xml(MMI, id="../../up")),
    ("a path", grid_xml(MMI, id="/top")),
    ("event id is empty", grid_xml(MMI, id="")),
])  # fmt: skip
def test_bad_grid(cause, given):
    with pytest.raises(InputError, match=cause):
        hazards.convert_earthquake(given)


@cases([
    ("error 400: wrong format", b'{"statusCode": 400, "message": "wrong format"}'),
    ("malformed or cut short", flood_reply(2)[:-5]),
    ("limit of 100 levels", b'{"a":' * 100_000),
    ("limit of 100 levels", b'{"a":' * 600 + b"1" + b"}" * 600),
    ("not a flood reply", b'{"statusCode": 200, "result": []}'),
    ("no `state`", collection((shapely.box(0, 0, 1, 1), {"name": "a district"}))),
    ("feature 2 has the state 7", flood_reply(2, 7)),
    ("not a Polygon", collection((shapely.Point(0, 0), {"state": 2}))),
    ("not longitude and latitude", collection((shapely.box(0, 0, 7e5, 9e6), {"state": 2}))),
    ("no area .* has a shape", collection((None, {"state": 2}))),
    ("TopoJSON is malformed", json.dumps(TOPOLOGY | {"arcs": []}).encode()),
    ("states no time", flood_reply()),
])  # fmt: skip
def test_bad_flood(cause, given):
    with pytest.raises(InputError, match=cause):
        hazards.convert_flood(given)


@cases([
    ("not a GeoTIFF", b"\x89PNG\r\n"),
    ("is not a GeoTIFF", b'<VRTDataset rasterXSize="1" rasterYSize="1"/>'),
    ("damaged", b"II*\0" + b"x" * 100),
    ("cut short", ASH[:-2000]),
    ("too large: 60,000 by 60,000", geotiff([[1]], width=60_000, height=60_000, tiled=True,
                                            step=1e-4, sparse_ok=True)),
    ("outside the Earth", geotiff([[1]], 500_000, 9_000_000)),
    ("no coordinate system", geotiff([[1]], 500_000, 9_000_000, crs=None)),
])  # fmt: skip
def test_bad_ash_raster(cause, given):
    with pytest.raises(InputError, match=cause):
        hazards.convert_ash(given, eruption())


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_plain_tiff_is_not_a_geotiff():
    with pytest.raises(InputError, match="not georeferenced"):
        hazards.convert_ash(geotiff([[1]], crs=None, transform=None), eruption())


@cases([
    ("looks like a path", eruption("../Merapi")),
    ("a path", eruption("a\\b")),
    ("control character", eruption("a\0b")),
    ("limit of 150 bytes", eruption("é" * 100)),
    ("no zone", eruption(timezone=None)),
    ("nearest is 'Asia/Jakarta'", eruption(timezone="Asia/Jakrta")),
    ("alert level", eruption(alert_level="red")),
    ("eruption height", eruption(eruption_height=-1)),
    ("forecast duration", eruption(forecast_duration=2)),
    ("latitude is 110", hazards.Eruption(hazards.Volcano("Merapi", 110, -7), "2020-01-01 10:00Z")),
])  # fmt: skip
def test_bad_ash_form(cause, given):
    with pytest.raises(InputError, match=cause):
        hazards.convert_ash(ASH, given)


@cases([
    ("own class limits", (b"[6.5, 7.5]", b"[6.5, 7.0]")),
    ("unit as 'metres'", (b">mmi<", b">metres<")),
    ("hazard is 'tsunami'", (b">earthquake<", b">tsunami<")),
    ("must be GeoJSON", (b">earthquake<", b">flood<")),
    ("no InaSAFE keywords", (b"inasafe>", b"other>")),
])  # fmt: skip
def test_bad_sidecar(cause, given):
    raster, sidecar, _ = quake(MMI).files().values()
    with pytest.raises(InputError, match=cause):
        hazards.load_layer("layer.tif", raster, sidecar.replace(*given))


@cases([
    ("not a GeoTIFF or ASCII grid", {"population": b"people"}),
    ("buildings cannot be read", {"buildings": b"houses"}),
    ("holds no places", {"places": collection()}),
    ("not polygons", {"areas": collection((shapely.Point(101, 1), {}))}),
    ("not degrees", {"buildings": collection((shapely.Point(7e5, 9e6), {}))}),
])  # fmt: skip
def test_bad_exposure(write, cause, given):
    files = {kind: write(data, kind) for kind, data in ({"population": ASH} | given).items()}
    with pytest.raises(InputError, match=cause) as refusal:
        answer(quake(MMI), **files)
    assert refusal.value.file == str(files[next(iter(given))])


@cases([
    ('list of "resources"', []),
    ('"Default" of Tea is missing', [{"Resource name": "Tea"}]),
    ("outside 0 to", [{"Resource name": "Tea", "Default": -1}]),
    ("twice", [{"Resource name": name, "Default": 1} for name in ("Tea", "tea")]),
])  # fmt: skip
def test_bad_needs_profile(cause, given):
    with pytest.raises(InputError, match=cause):
        hazards.read_needs_profile(json.dumps({"resources": given}))


def test_limits_on_what_a_small_file_unfolds_to(monkeypatch):
    monkeypatch.setattr("upriver.features.hazards.analysis.inputs.LARGEST_INPUT", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        hazards.detect_hazard(gzip.compress(b" " * 2**21))
    monkeypatch.setattr("upriver.features.hazards.analysis.topojson.MOST_POINTS", 3)
    with pytest.raises(InputError, match="limit of 3 points"):
        hazards.convert_flood(json.dumps(TOPOLOGY).encode())


def test_a_raster_of_noise_is_refused_before_it_is_traced(write):
    noise = geotiff(np.indices((1100, 1100)).sum(axis=0) % 2 * 3, step=0.001)
    with pytest.raises(InputError, match="too speckled"):
        answer(hazards.convert_ash(noise, eruption()), population=write(ASH, "people.tif"))


@pytest.mark.parametrize(
    ("sound", "convert"),
    [
        (GRID, hazards.convert_earthquake),
        (flood_reply(2), hazards.convert_flood),
        (
            json.dumps(TOPOLOGY).encode(),
            lambda data: hazards.convert_flood(data, time="2020-01-01"),
        ),
        (geotiff(MMI), lambda data: hazards.convert_ash(data, eruption())),
    ],
    ids=["grid", "geojson", "topojson", "ash"],
)
@given(draw=st.data())
def test_damage_gives_a_refusal_or_a_layer_that_loads(sound, convert, draw):
    start = draw.draw(st.integers(0, len(sound)))
    words = st.sampled_from([b"", b"-", b"0", b"1e999", b"nan", b"null", b"[]", b'"', b"9" * 30])
    damaged = sound[:start] + draw.draw(words | st.binary(max_size=4))
    damaged += sound[start + draw.draw(st.integers(0, 4)) :]
    layer = None
    with suppress(InputError):
        layer = convert(damaged)
    if layer:
        data, sidecar, _ = layer.files().values()
        assert hazards.load_layer(layer.name, data, sidecar).event_id == layer.event_id


def test_a_stored_grid_still_says_which_setting_settles_it(write, cli):
    path = write(grid_xml(MMI, time="2020-01-02T03:04:05WIX"), "grid.xml")
    assert "with --timezone" in cli("ingest", path, "--device", "quakes", code=1).err
    assert "with --timezone" in cli("status").out
