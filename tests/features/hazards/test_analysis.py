import gzip
import json
import math
from collections import Counter

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from features.hazards.made import (
    answer,
    collection,
    counts,
    eruption,
    flood_reply,
    geotiff,
    grid_xml,
    quake,
)
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from pytest import approx

from upriver import InputError, hazards
from upriver.features.hazards.analysis import population

# Cells of one degree, from 99.5 to 101.5 E and from 0.5 S to 1.5 N.
SQUARE = [[1, 6], [7, 9]]


def project(shape, crs):
    transform = Transformer.from_crs(4326, crs, always_xy=True).transform
    return shapely.transform(shape, lambda points: np.array([transform(*p) for p in points]))


@given(seed=st.integers(0, 2**32), batch=st.sampled_from([5, 64, 2**18]), offset=st.integers(-9, 9))
def test_counts_equal_a_loop_over_cells(tmp_path_factory, seed, batch, offset):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("model")
    mmi, people = random.integers(0, 22, (4, 5)) / 2, random.integers(-1, 50, (13, 17))
    left, top = 100 + offset / 4, 1 - offset / 8 + 1 / 16
    (folder / "people.tif").write_bytes(geotiff(people, left, top, 0.25, nodata=-1))
    (folder / "areas.json").write_bytes(collection((shapely.box(90, -9, 101, 9), {"name": "W"})))
    keys = ["not exposed", *(each.key for each in hazards.EARTHQUAKE.classes)]
    everywhere, west = Counter(), Counter()
    for (row, column), count in np.ndenumerate(people):
        x, y = left + (column + 0.5) / 4, top - (row + 0.5) / 4
        if count > 0 and 99.5 < x < 104.5 and -2.5 < y < 1.5:
            key = keys[max(0, math.ceil(mmi[int(1.5 - y), int(x - 99.5)] - 0.5))]
            everywhere[key] += count
            west[key] += count * (x < 101)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(population, "BATCH_CELLS", batch)
        found = answer(quake(mmi), population=folder / "people.tif", areas=folder / "areas.json")
    assert counts(found) == everywhere
    assert counts(found["areas"][0]) == +west
    assert (
        sum(area.get("total", 0) for area in found["areas"]) == found["total"] == everywhere.total()
    )


@pytest.mark.parametrize("crs", ["EPSG:32647", "EPSG:3857", "ESRI:54009"])
def test_projected_population_is_conserved(write, crs):
    centre = project(shapely.Point(100.5, 0.5), crs)
    raster = geotiff(np.full((40, 40), 3), centre.x - 20_000, centre.y + 20_000, 1000, crs=crs)
    found = answer(quake(SQUARE), population=write(raster, "people.tif"))
    assert found["total"] == 4800
    assert counts(found) == approx(dict.fromkeys(("I", "VI", "VII", "IX"), 1200), rel=0.02)


def test_a_world_raster_whose_corners_are_off_the_globe(write):
    world = geotiff(np.ones((450, 902)), -18_040_000, 9_000_000, 40_000, crs="ESRI:54009")
    found = answer(quake(SQUARE), population=write(world, "world.tif"))
    assert found["total"] == approx((2 * 111.3 / 40) ** 2, rel=0.15)
    assert found["coverage"] == {"population": 1}


def test_a_coarse_cell_is_shared_among_the_classes_under_it(write):
    found = answer(quake(SQUARE), population=write(geotiff([[400]], 99.5, 1.5, 2), "one.tif"))
    assert counts(found) == {"I": 100, "VI": 100, "VII": 100, "IX": 100}
    assert "spread evenly over 2 by 2" in found["notes"][0]


def test_population_stored_south_row_first_with_undeclared_nodata(write):
    upward = rasterio.Affine(1, 0, 99.5, 0, 1, -0.5)
    raster = geotiff([[7, -9999], [2**31 - 1, 6]], transform=upward, dtype="int32")
    assert counts(answer(quake(SQUARE), population=write(raster, "up.tif"))) == {"VII": 7, "VI": 6}


def test_a_projected_hazard_raster(write):
    corner = project(shapely.Point(100, 1), "EPSG:32647")
    depths = np.repeat([[3] * 20 + [20] * 20], 40, axis=0)
    raster = geotiff(depths, corner.x, corner.y, 1000, crs="EPSG:32647")
    people = write(geotiff([[5, 0, 7]], 100.085, 0.9, 0.06), "people.tif")
    found = answer(hazards.convert_ash(raster, eruption()), population=people)
    assert counts(found) == {"medium": 5, "very high": 7}
    assert sum("resampled" in note for note in found["notes"]) == 1


def test_a_projected_hazard_raster_across_the_antimeridian(write):
    raster = geotiff(np.full((50, 50), 3), 800_000, 8_200_000, 1000, crs="EPSG:32760")
    people = write(gzip.compress(geotiff([[5]], -179.95, -16.4, 0.001)), "people.tif.gz")
    found = answer(hazards.convert_ash(raster, eruption()), population=people)
    assert counts(found) == {"medium": 5}


def test_a_national_raster_is_read_by_window(write, monkeypatch):
    size = {"width": 55_200, "height": 20_400, "tiled": True, "sparse_ok": True}
    path = write(geotiff(np.ones((256, 256)), 95, 6, 1 / 1200, nodata=-1, **size), "national.tif")
    cells, read_band = [], population.read_band

    def counting(raster, window):
        cells.append(window.width * window.height)
        return read_band(raster, window=window)

    monkeypatch.setattr(population, "read_band", counting)
    found = answer(quake(np.full((2, 2), 7), 95.25, 5.75, 0.5), population=path)
    assert counts(found) == {"VII": 256**2}
    assert sum(cells) <= 1202**2
    assert max(cells) <= 2**18


@pytest.mark.parametrize("left", [-180, 0])
def test_across_the_antimeridian(write, left):
    layer = quake([[6, 7], [6, 7]], 179.5, 1.5, wrap=True)
    east, west = shapely.box(179, 0, 180, 2), shapely.box(-180, 0, -179, 2)
    towns = (shapely.Point(179.2, 1), {"name": "A"}), (shapely.Point(-179.2, 1), {"name": "B"})
    areas = (shapely.box(-30, 0, 30, 2), {"name": "Far"}), (east | west, {"name": "Both"})
    exposure = hazards.Exposure(
        write(geotiff(np.ones((2, 360)), left, 2), "world.tif"),
        places=write(collection(*towns), "towns.json"),
        areas=write(collection(*areas), "areas.json"),
    )
    files = hazards.impact_files(hazards.analyse(layer, exposure))
    found = json.loads(files["analysis_summary.json"])
    assert counts(found) == {"VI": 2, "VII": 2}
    assert [(area["aggregation_name"], area["total"]) for area in found["areas"]] == [("Both", 4)]
    listed = [(p["name"], p["hazard_class"], p["longitude"]) for p in found["places"]["list"]]
    assert listed == [("B", "VII", -179.2), ("A", "VI", 179.2)]
    assert shapely.from_geojson(files["aggregation_summary.geojson"]).equals(east | west)


@pytest.mark.parametrize(
    "raster",
    [
        geotiff([[9]], -60, 40),
        geotiff([[9]], 500_000, 4_000_000, 100, crs="EPSG:32610"),
        geotiff([[-1, -1, 9]], 100, 1, nodata=-1),
    ],
    ids=["far", "far and projected", "sea"],
)
def test_no_overlap_says_so_and_gives_no_zeros(write, raster):
    far = write(collection((shapely.box(0, 0, 1, 1), {"name": "Far"})), "far.json")
    exposure = hazards.Exposure(write(raster, "people.tif"), far, far, far, "name")
    impact = hazards.analyse(quake(SQUARE), exposure)
    found = hazards.summarise(impact)
    assert (found["overlap"], found["buildings"], found["places"]) == (False, None, None)
    assert not {"total_affected", "displaced", "fatalities"} & found.keys()
    report = hazards.render_report(impact)
    assert "does not overlap the population data" in report
    assert "</b>people affected" not in report


def test_partial_cover_is_stated(write):
    found = answer(quake(SQUARE), population=write(geotiff([[0]], 99.5, 0.5), "corner.tif"))
    assert (found["overlap"], found["total_affected"]) == (True, 0)
    assert "covers 33% of the affected area" in found["message"]


@pytest.mark.parametrize("states", [(), (0, None)])
def test_a_dry_reply(write, states):
    layer = hazards.convert_flood(flood_reply(*states), time="2020-01-01")
    impact = hazards.analyse(layer, hazards.Exposure(write(geotiff([[9]]), "people.tif")))
    assert "no flooded area" in hazards.impact_files(impact)["report.html"].decode()


def test_overlapping_and_twisted_flood_areas_take_the_worst_class(write):
    bow_tie = shapely.Polygon([(100, 0), (102, 1), (102, 0), (100, 1)])
    areas = (bow_tie, {"state": 4}), (shapely.box(100, 0, 102, 1), {"state": 2})
    layer = hazards.convert_flood(collection(*areas), time="2020-01-01")
    people = write(geotiff(np.ones((100, 200)), 100, 1, 0.01), "people.tif")
    assert counts(answer(layer, population=people)) == {"low": 10_000, "high": 10_000}


@pytest.mark.parametrize("name", ["buildings.gpkg", "buildings.shp", "buildings.fgb"])
def test_projected_buildings_take_the_worst_cell_that_they_touch(tmp_path, name):
    inside, astride = shapely.box(100, 1, 100.1, 1.1), shapely.box(100.4, 1, 100.51, 1.1)
    around_a_corner = shapely.Polygon([(100.3, 0.45), (100.55, 0.7), (100.3, 0.7)])
    shapes = [inside, astride, around_a_corner, shapely.box(103, 1, 103.1, 1.1)]
    binary = shapely.to_wkb([project(shape, "EPSG:32647") for shape in shapes])
    path = tmp_path / name
    pyogrio.raw.write(str(path), binary, [], [], geometry_type="Polygon", crs="EPSG:32647")
    assert counts(answer(quake(SQUARE), buildings=path)["buildings"]) == {"I": 1, "VI": 1, "VII": 1}


def test_area_names(write):
    fields = {"CODE": "x", "NAME_1": "Province", "NAME_2": "District"}
    areas = write(collection((shapely.box(99, -1, 102, 2), fields)), "areas.json")
    files = {"population": write(geotiff([[9]]), "people.tif"), "areas": areas}
    for field, name in ((None, "District"), ("CODE", "x")):
        assert (
            answer(quake(SQUARE), **files, area_name=field)["areas"][0]["aggregation_name"] == name
        )
    with pytest.raises(InputError, match="nearest is 'CODE'"):
        answer(quake(SQUARE), **files, area_name="cod")


def test_fatality_models_and_a_needs_profile(write):
    people = write(geotiff([[1e6, 0], [0, 1e6]], 99.5, 1.5), "people.tif")
    tents = {"Resource name": "Tents (large)", "Default": "0.1", "Frequency": "once"}
    needs = hazards.read_needs_profile(json.dumps({"profile": "Camp", "resources": [tents]}))
    impact = hazards.analyse(
        quake(SQUARE), hazards.Exposure(people), fatality_model="pager", needs=needs
    )
    found = hazards.summarise(impact)
    pager = round(1e6 * math.erfc(math.log(13.249 / 9) / 0.151 / math.sqrt(2)) / 2)
    assert found["fatalities_by_model"] == {"itb_bayesian": 7873, "itb": 3729, "pager": pager}
    assert (found["fatalities"], found["displaced"]) == (pager, 1e6 - pager)
    supplies = {field: n for field, n in found.items() if field.startswith("minimum_needs__")}
    assert supplies == {"minimum_needs__tents_large": math.ceil((1e6 - pager) / 10)}


def test_an_area_beyond_the_data_is_unknown_and_not_empty(cli, write):
    areas = [(shapely.box(99.5 + n, -0.5, 100.5 + n, 1.5), {"name": name}) for n, name in enumerate(("West", "East"))]  # fmt: skip
    files = {
        "population": write(geotiff([[0], [0]], 99.5, 1.5), "people.tif"),
        "buildings": write(collection((shapely.box(100, 0, 100.1, 0.1), {})), "houses.geojson"),
        "areas": write(collection(*areas), "areas.geojson"),
    }
    west, east = answer(quake(SQUARE), **files)["areas"]
    assert (west["total_affected"], west["buildings"]["total_affected"]) == (0, 1)
    assert east == {"aggregation_name": "East", "buildings": None}

    grid = write(grid_xml(SQUARE), "grid.xml")
    for kinds in (files, ("buildings", "areas")):
        options = [part for kind in kinds for part in (f"--{kind}", files[kind])]
        shown = cli("hazard", "impact", grid, *options, "-o", grid.parent / "out").out
        assert ["East"] in [line.split() for line in shown.splitlines()]
        report = (grid.parent / "out/report.html").read_text()
        assert "beyond the data: East" in " ".join(report.split())


def test_a_class_beyond_the_population_data_is_unknown_and_an_empty_one_is_zero(write):
    north = write(geotiff([[5, 0]], 99.5, 1.5), "people.tif")
    halves = [(shapely.box(x, -1, x + 0.9, 2), {"name": str(x)}) for x in (99.5, 100.6)]
    exposure = hazards.Exposure(population=north, areas=write(collection(*halves), "areas.json"))
    files = hazards.impact_files(hazards.analyse(quake(SQUARE), exposure))
    summary, keys = json.loads(files["analysis_summary.json"]), ("I", "II", "VI", "VII", "IX")
    assert [[row[f"{key}_hazard_count"] for key in keys] for row in (summary, *summary["areas"])] == [
        [5, 0, 0, None, None], [5, 0, 0, None, 0], [0, 0, 0, 0, None],
    ]  # fmt: skip
    zones = json.loads(files["hazard_summary.geojson"])["features"]
    assert [zone["properties"]["population"] for zone in zones] == [None, None, 0, 5]
    assert files["report.html"].count(b"<td>unknown</td>") == 2
