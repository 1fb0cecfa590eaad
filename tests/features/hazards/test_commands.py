import json
import subprocess
import sys
from pathlib import Path

import pytest
from features.hazards.made import flood_reply, geotiff, grid_xml
from helpers import UPRIVER, Cli

GRID = grid_xml([[6, 7], [7, 8]])


@pytest.fixture
def hazard(tmp_path, monkeypatch, capfdbinary):
    """Runs `upriver hazard` in a folder that is no workspace."""
    monkeypatch.chdir(tmp_path)
    cli = Cli(tmp_path, monkeypatch, capfdbinary)
    return lambda *words, code=0: cli("hazard", *words, code=code)


def test_convert_then_impact(hazard, samples):
    grid = samples / "earthquake/usgs_lomaprieta_v3_grid.xml.gz"
    made = hazard("convert", grid, "-o", "out", "--json").json
    assert (made["event_id"], made["time"]) == ("19891018000415", "1989-10-18T00:04:15Z")
    layer = Path(made["layer"])
    assert sorted(path.suffix for path in layer.parent.iterdir()) == [".qml", ".tif", ".xml"]
    people = "--population", samples / "exposure/population_lomaprieta.tif"
    found = hazard("impact", layer, *people, "-o", "report", "--json").json
    assert (found["VII_hazard_count"], found["time"]) == (882_092, made["time"])
    files = found.pop("files")
    assert json.loads(Path(files["analysis_summary.json"]).read_text()) == found
    assert "883,000" in Path(files["report.html"]).read_text()
    assert hazard("impact", grid, *people, "--json").json == found


def test_ash_takes_the_form_as_flags(hazard, samples):
    made = hazard(
        *("convert", samples / "ash/merapi_20170221.tif", "-o", "out", "--json"),
        *("--volcano", "merapi", "--volcanoes", samples / "ash/volcanoes.csv"),
        *("--time", "2017-02-21 19:04:00", "--alert-level", "siaga", "--vent-height", "2930"),
    ).json
    assert (made["event_id"], made["time"]) == ("201702211904+0700_Merapi", "2017-02-21T12:04:00Z")
    assert (made["event"]["volcano_height"], made["event"]["volcano_latitude"]) == ("2930", "-7.54")


def test_flood_in_words(hazard, samples):
    layer = hazard("convert", samples / "flood/flood_data.json", "-o", "out").out.strip()
    out = hazard(
        *("impact", layer, "--buildings", samples / "exposure/buildings_jakarta.geojson.gz"),
        *("--areas", samples / "exposure/districts_jakarta.geojson"),
        *("--places", samples / "exposure/places_indonesia.geojson"),
    ).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert {"Low, 10 to 70 cm 2171 0", "JAKARTA UTARA 1695 0", "Jakarta not exposed"} <= set(lines)


def test_the_folder_decides_the_source_type(hazard, write):
    grid = write(GRID, "shakemaps-corrected/20200102030405_1/grid.xml")
    made = hazard("convert", grid, "-o", "out", "--json").json
    assert made["event"]["earthquake_source"] == "corrected"


def test_a_receded_flood_is_still_written(hazard, write):
    result = hazard("convert", write(flood_reply(), "reply.json"), "-o", "out")
    assert Path(result.out.strip()).is_file()
    assert "no flood to report" in result.err


def test_no_overlap_is_not_a_failure(hazard, write):
    people = write(geotiff([[9]], 10, 10), "people.tif")
    out = hazard("impact", write(GRID, "grid.xml"), "--population", people).out
    assert "does not overlap" in out
    assert "Displaced" not in out


def test_own_needs_and_template(hazard, write):
    needs = '{"resources": [{"Resource name": "Tea", "Default": 2}]}'.encode("utf-16")
    template = hazard("template").out.replace("Minimum needs", "Kebutuhan")
    result = hazard(
        *("impact", write(geotiff([[20]]), "ash.tif"), "--hazard", "ash", "-o", "out"),
        *("--population", write(geotiff([[9]]), "people.tif"), "--needs", write(needs, "n.json")),
        *("--template", write(template, "mine.html")),
    )
    assert "Tea: 18" in result.out
    assert "Kebutuhan" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (GRID[:-40], (), "cut short"),
        (grid_xml([[1, 1], [1, 1]], id="../up"), (), "looks like a path"),
        (b"GIF89a", (), "not a GeoTIFF"),
        (GRID, ("--volcano", "Merapi"), "not a GeoTIFF"),
        (geotiff([[1]]), (), "needs --volcano and --time"),
    ],
    ids=range(5),
)
def test_a_refusal_is_one_line_and_writes_nothing(hazard, write, tmp_path, content, flags, cause):
    path = write(content, "input")
    result = hazard("convert", path, "-o", "out", *flags, code=1)
    (line,) = result.err.splitlines()
    assert line.startswith(f"error: {path}: ")
    assert cause in line
    assert list(tmp_path.iterdir()) == [path]
    assert hazard("convert", write(GRID, "next.xml"), "-o", "out").out.endswith(".tif\n")


def test_gdal_adds_nothing_to_a_refusal(write, tmp_path):
    damaged = write(geotiff([[1] * 500] * 4)[:-3000], "ash.tif")
    words = [
        "hazard",
        "convert",
        damaged,
        "-o",
        tmp_path,
        "--volcano",
        "A",
        "--time",
        "2020-01-01Z",
    ]
    result = subprocess.run([*UPRIVER, *words], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "damaged" in result.stderr


def test_raw_input_is_never_overwritten(hazard, write):
    raw = write(flood_reply(2), "2020010203-6-rw/flood_data.json")
    assert "overwrite" in hazard("convert", raw, "-o", ".", code=1).err
    assert raw.read_bytes() == flood_reply(2)


def without(modules, *words):
    program = f"import sys; sys.modules.update(dict.fromkeys({modules})); import upriver.cli as c"
    command = [sys.executable, "-c", f"{program}; c.main()", "hazard", *words]
    return subprocess.run(command, capture_output=True, text=True)


def test_help_needs_no_heavy_library():
    result = without(["numpy", "rasterio", "shapely", "polars", "matplotlib"], "impact", "--help")
    assert "--population" in result.stdout


def test_a_missing_extra_gives_the_install_command():
    result = without(["rasterio"], "convert", "grid.xml", "-o", "out")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[hazards]"' in result.stderr
