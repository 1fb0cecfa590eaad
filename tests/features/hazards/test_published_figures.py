"""The sample files give the figures that their sources and InaSAFE give."""

import json
from collections import Counter

import numpy as np
import pytest
import rasterio
import shapely
from features.hazards.made import answer, counts, eruption, geotiff, opened
from pyproj import Geod
from pytest import approx

from upriver import hazards
from upriver.features.hazards.analysis.fatalities import FATALITY_MODELS
from upriver.features.hazards.analysis.flood import read_flood
from upriver.features.hazards.analysis.footprint import footprint_of
from upriver.features.hazards.analysis.needs import BNPB
from upriver.features.hazards.analysis.rasters import read_grid
from upriver.features.hazards.analysis.shakegrid import read_shake_grid
from upriver.features.hazards.analysis.vectors import read_features

# Time, shape, peak, its place or number of cells, mean, and cells in each class from I.
GRIDS = {
    "bmkg_20131105060809": (
        "2013-11-04T23:08:09Z", (101, 101), 3.53, (140.62, -2.43), 1.0204, [10030, 149, 21, 1]),
    "bmkg_20150918201057": (
        "2015-09-18T13:10:57Z", (100, 101), 2.38, 2, 1.0012, [10088, 12]),
    "bmkg_20180220_initial": (
        "2018-02-20T09:29:28Z", (161, 161), 5.27, (124.42, 1.34), 1.7769,
        [9272, 14118, 2304, 217, 10]),
    "bmkg_20180220_corrected": (
        "2018-02-20T09:29:28Z", (161, 161), 3.99, (124.45, 1.40), 1.0324, [25247, 566, 99, 9]),
    "usgs_lomaprieta_v3": (
        "1989-10-18T00:04:15Z", (193, 241), 8.72, (-121.78, 37.04), 4.4003,
        [0, 0, 1408, 30658, 10158, 3230, 840, 216, 3]),
    "usgs_hawaii_v3": (
        "2018-05-04T22:32:55Z", (211, 271), 8.03, (-155.4167, 19.25), 3.0670,
        [0, 14195, 31272, 8301, 1939, 824, 437, 213]),
    "usgs_hawaii_v4": (
        "2018-05-04T22:32:54Z", (211, 271), 7.7, 16, 3.1102,
        [0, 15056, 31092, 6244, 3355, 854, 521, 59]),
}  # fmt: skip


@pytest.fixture(scope="module")
def flood(samples):
    return hazards.convert_flood((samples / "flood/flood_data.json").read_bytes())


@pytest.fixture(scope="module")
def itb(samples):
    return hazards.read_layer(samples / "itb/itb_test_mmi.asc", hazards.EARTHQUAKE)


def assert_agrees_with_inasafe(found, samples, name):
    expected = json.loads((samples / "expected" / f"{name}.json").read_text())
    del expected["analysis_name"]
    # InaSAFE cuts to whole people in each class and group, which loses up to one person in each.
    rations = {need.field: need.per_person for need in BNPB.needs}
    rations["additional_rice"] = 2 * 2.72  # kg, for two groups
    for field, value in expected.items():
        counted = field.endswith("_hazard_count") or field.startswith("total")
        slack = 0.011 if counted else len(counts(expected)) * max(1, rations.get(field, 1))
        assert found[field] == approx(value, abs=slack), field
    assert counts(found).keys() == counts(expected).keys()
    if "additional_rice" in expected:  # For InaSAFE's own people, only its cut to whole kg is left.
        ours, theirs = (
            f["pregnant_displaced"] + f["lactating_displaced"] for f in (found, expected)
        )
        for_theirs = found["additional_rice"] * theirs / ours
        assert for_theirs == approx(expected["additional_rice"], abs=len(counts(expected)))


@pytest.mark.parametrize("name", GRIDS)
def test_grid(sample_grid, name):
    time, shape, peak, where, mean, by_class = GRIDS[name]
    layer = hazards.convert_earthquake(sample_grid(name))
    mmi, (west, south, east, north), profile = opened(layer)
    assert hazards.describe(layer)["time"] == time
    assert (profile["dtype"], profile["nodata"], profile["crs"]) == ("float32", -9999, "EPSG:4326")
    assert (mmi.shape, mmi.max()) == (shape, np.float32(peak))
    assert mmi.mean(dtype=float) == approx(mean, abs=5e-5)
    assert np.bincount(hazards.EARTHQUAKE.rank(mmi.data).ravel()).tolist() == [0, *by_class]
    cells = np.argwhere(mmi == mmi.max())
    if isinstance(where, int):
        assert len(cells) == where
    else:
        ((down, across),) = (cells + 0.5) / shape
        place = west + across * (east - west), north - down * (north - south)
        assert place == approx(where, abs=1e-4)


def test_identities(sample_grid):
    ids = [hazards.convert_earthquake(sample_grid(name)).event_id for name in list(GRIDS)[2:]]
    assert ids == [
        "20180220163351",
        "20180220162928_50_01400_124450_20180220162928",
        "19891018000415",
        "us1000dyad",
        "us1000dyad",
    ]


def test_values_equal_inasafes_raster_without_its_half_cell_shift(samples, sample_grid):
    ours, bounds, _ = opened(hazards.convert_earthquake(sample_grid("bmkg_20131105060809")))
    theirs, their_bounds, _ = opened(
        hazards.read_layer(samples / "earthquake/inasafe43_20131105060809.tif")
    )
    assert np.array_equal(ours, theirs)
    assert theirs.max() == np.float32(3.53)
    assert (bounds[0], their_bounds[0]) == approx((139.3575, 139.37))


def test_flood(flood):
    reply = read_flood(flood.data)
    assert Counter(each.geom_type for each in reply.polygons) == {"Polygon": 158, "MultiPolygon": 3}
    assert shapely.is_valid(reply.polygons).all()
    assert Counter(reply.states) == {1: 3, 2: 151, 3: 7}
    assert sum(map(hazards.FLOOD.is_affected, reply.states)) == 158
    bounds = (106.691461, -6.346809, 106.942765, -6.092468)
    assert footprint_of(flood, []).extent == approx(bounds, abs=1e-6)
    latest = max(each["properties"]["last_updated"] for each in reply.features)
    assert latest == "2017-02-21T04:52:22.743Z"
    assert hazards.describe(flood)["time"] == "2017-02-21T04:52:22Z"
    assert (flood.event_id, flood.important) == ("2017022104-6-rw", True)


@pytest.mark.parametrize(
    ("name", "shape", "peak", "nodata", "by_class", "below"),
    [
        ("merapi_20170221.tif", (150, 150), 98.49689, 2, [5290, 3587, 641, 387, 715], 11878),
        ("ash_fall.tif", (51, 52), 631.79834, 0, [456, 129, 13, 4, 5], 2045),
    ],
)
def test_ash(samples, name, shape, peak, nodata, by_class, below):
    raw = (samples / "ash" / name).read_bytes()
    layer = hazards.convert_ash(raw, eruption())
    assert layer.files()["ash_fall.tif"] == raw
    depth = read_grid(layer.data, []).values
    assert (depth.shape, np.isnan(depth).sum()) == (shape, nodata)
    assert np.nanmax(depth) == approx(peak)
    assert np.bincount(hazards.ASH.rank(depth).ravel()).tolist() == [below + nodata, *by_class]


def test_volcano_list(samples):
    listed = hazards.read_volcanoes((samples / "ash/volcanoes.csv").read_text())
    zones = Counter(each.timezone for each in listed)
    assert zones == {"Asia/Jakarta": 66, "Asia/Makassar": 50, "Asia/Jayapura": 13}
    merapi = hazards.find_volcano(listed, "merapi")
    assert (merapi.latitude, merapi.longitude, merapi.vent_height) == approx((-7.54, 110.44, 2968))
    raster = geotiff([[1]])
    for volcano in listed:
        layer = hazards.convert_ash(raster, hazards.Eruption(volcano, "2020-01-01 12:00"))
        assert "/" not in layer.event_id
        assert layer.event["volcano_name"] == volcano.name


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("lomaprieta", (108, 168), 1_291_058),
        ("merapi", (33, 32), 1_635_226.75),
        ("jakarta", (649, 638), 355_987_630),
    ],
)
def test_a_hazard_over_a_whole_raster_counts_everyone(samples, name, shape, total):
    path = samples / f"exposure/population_{name}.tif"
    assert read_grid(path.read_bytes(), []).values.shape == shape
    world = geotiff(np.full((2, 4), 5), -180, 90, 90)
    layer = hazards.load_layer("world.tif", world, hazard=hazards.EARTHQUAKE)
    assert counts(answer(layer, population=path)) == {"V": approx(total, abs=0.5)}


def test_loma_prieta(samples, sample_grid):
    layer = hazards.convert_earthquake(sample_grid("usgs_lomaprieta_v3"))
    found = answer(layer, population=samples / "exposure/population_lomaprieta.tif")
    by_class = {"V": 3202, "VI": 193_550, "VII": 882_092, "VIII": 211_903, "IX": 311}
    assert counts(found) == by_class
    assert found["total"] - found["V_hazard_count"] == 1_287_856
    assert 742 <= found["fatalities"] <= 744
    rate = FATALITY_MODELS["itb_bayesian"].rate
    unrounded = sum(people * rate(mmi) for mmi, people in enumerate(by_class.values(), 5))
    assert unrounded == approx(743.5, abs=0.05)
    assert_agrees_with_inasafe(found, samples, "earthquake_lomaprieta_population")


def test_inasafes_placing_of_loma_prieta_misses_nearly_everyone(samples, sample_grid):
    """It takes the south-west centre for a corner, and makes one cell size from the wrong count."""
    grid = read_shake_grid(sample_grid("usgs_lomaprieta_v3"))
    centres, mmi = grid.lattice, grid.mmi.values
    size = round((centres.east - centres.west) / (centres.rows - 1), 3)
    left, top = round(centres.west, 3), round(centres.south, 3) + centres.rows * size
    row, column = np.unravel_index(mmi.argmax(), mmi.shape)
    right = centres.west + column * centres.dx, centres.north - row * centres.dy
    wrong = left + (column + 0.5) * size, top - (row + 0.5) * size
    assert Geod(ellps="WGS84").inv(*right, *wrong)[2] == approx(102_000, abs=500)

    layer = hazards.load_layer("a.tif", geotiff(mmi, left, top, size), hazard=hazards.EARTHQUAKE)
    found = answer(layer, population=samples / "exposure/population_lomaprieta.tif")
    assert sum(counts(found).get(key, 0) for key in ("VI", "VII", "VIII", "IX", "X")) == 4


def test_merapi(samples):
    layer = hazards.convert_ash((samples / "ash/merapi_20170221.tif").read_bytes(), eruption())
    found = answer(layer, population=samples / "exposure/population_merapi.tif")
    assert counts(found) == {"medium": 261_479.67, "high": 468_240.58, "very high": 905_506.51}
    assert "fatalities" not in found
    assert_agrees_with_inasafe(found, samples, "ash_merapi_population")


def test_merapis_people_do_not_feel_the_2015_earthquake(samples, sample_grid):
    layer = hazards.convert_earthquake(sample_grid("bmkg_20150918201057"))
    found = answer(layer, population=samples / "exposure/population_merapi.tif")
    assert counts(found) == {"I": 1_635_226.75}
    assert (found["overlap"], found["total_affected"], found["displaced"]) == (True, 0, 0)


def test_jakarta_buildings_by_district(samples, flood):
    found = answer(
        flood,
        buildings=samples / "exposure/buildings_jakarta.geojson.gz",
        areas=samples / "exposure/districts_jakarta.geojson",
    )
    assert counts(found["buildings"]) == {"use_caution": 7, "low": 2171, "not exposed": 5323}
    assert_agrees_with_inasafe(found["buildings"], samples, "flood_jakarta_buildings")
    *names, rest = [area["aggregation_name"] for area in found["areas"]]
    assert rest == "Outside all areas"
    assert (len(names), sum(not name.isascii() for name in names)) == (5, 2)
    assert sum(area["buildings"]["low_hazard_count"] for area in found["areas"]) == 2171


def test_jakarta_buildings_by_centroid_are_fewer(samples, flood):
    path = samples / "exposure/buildings_jakarta.geojson.gz"
    buildings = read_features(path, (100, -10, 110, 0), "buildings", []).shapes
    assert len(buildings) == 7689
    x, y = shapely.get_coordinates(shapely.centroid(buildings)).T
    assert np.bincount(footprint_of(flood, []).rank_at(x, y))[1:].tolist() == [5, 2162]


def test_jakarta_cells_by_flood_state(samples, flood, write):
    path = samples / "exposure/population_jakarta.tif"
    with rasterio.open(path) as raster:
        ones = write(geotiff(np.ones(raster.shape), transform=raster.transform), "ones.tif")
    found = answer(flood, population=ones)
    cells = [found[f"{key}_hazard_count"] for key in ("use_caution", "low", "medium")]
    assert cells == [123, 21_275, 793]
    assert found["displaced"] == round(21_275 * 0.01 + 793 * 0.03)
    assert "densities and not head counts" in answer(flood, population=path)["notes"][0]


@pytest.mark.parametrize(
    ("name", "manado", "bitung"), [("initial", 3.13, 2.62), ("corrected", 1.57, 2.17)]
)
def test_places(samples, sample_grid, name, manado, bitung):
    path = samples / "exposure/places_indonesia.geojson"
    layer = hazards.convert_earthquake(sample_grid(f"bmkg_20180220_{name}"))
    places = answer(layer, places=path)["places"]
    mmi = {place["name"]: place["hazard_value"] for place in places["list"]}
    assert (places["total"], len(mmi), mmi["Manado"], mmi["Bitung"]) == (7, 7, manado, bitung)
    assert len(read_features(path, (90, -15, 145, 10), "places", []).shapes) == 447


def test_itb_reference_case(samples, itb):
    exposure = hazards.Exposure(samples / "itb/itb_test_pop.asc")
    found = hazards.summarise(hazards.analyse(itb, exposure, fatality_model="itb"))
    assert found["total"] == 85_424_650
    assert abs(found["fatalities"] - 40_871) <= 1
    rate = FATALITY_MODELS["itb"].rate
    deaths = [
        counts(found)[key] * rate(n) for n, key in enumerate(("V", "VI", "VII", "VIII", "IX"), 5)
    ]
    assert deaths == approx([31.8937, 2539.2637, 1688.7236, 17174.9262, 19436.8345], abs=1e-3)
    assert sum(deaths) == approx(40_871.64, abs=0.005)
    assert sum("read as WGS 84" in note for note in found["notes"]) == 2


def test_itb_published_cells_and_the_cost_of_unmasked_nodata(samples, itb):
    people, published = (
        read_grid((samples / f"itb/itb_test_{name}.asc").read_bytes(), []).values
        for name in ("pop", "fat")
    )
    assert (people.shape, np.isnan(people).sum()) == ((15, 10), 10)
    assert np.nansum(published, dtype=float) == approx(40_871.30, abs=0.01)
    rates = np.vectorize(FATALITY_MODELS["itb"].rate, [float])(
        hazards.EARTHQUAKE.rank(read_grid(itb.data, []).values).astype(int)
    )
    assert (np.nan_to_num(people, nan=-9999) * rates).sum() == approx(40_782.76, abs=0.01)
