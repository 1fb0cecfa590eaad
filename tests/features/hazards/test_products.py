import base64
import io
import json
import re

import numpy as np
import pytest
import shapely
from features.hazards.made import collection, eruption, flood_reply, geotiff, grid_xml, quake
from matplotlib.image import imread
from pytest import approx

from upriver import InputError, hazards
from upriver.features.hazards.analysis.templating import fatality_band, round_up_people

MARKUP = "<script>$x^{$ & {{ 7 * 7 }} 東京"


@pytest.fixture
def exposure(write):
    town = write(collection((shapely.Point(100.2, 0.7), {"name": MARKUP})), "town.json")
    area = write(collection((shapely.box(100, 0, 101, 1), {"name": MARKUP})), "area.json")
    people = write(geotiff(np.full((4, 4), 1001), 100, 1, 0.25), "people.tif")
    return hazards.Exposure(people, town, town, area)


def features(data):
    listed = json.loads(data)["features"]
    return [(each["properties"], shapely.geometry.shape(each["geometry"])) for each in listed]


def test_contours_lie_where_the_intensity_is(exposure):
    files = hazards.impact_files(hazards.analyse(quake([[4.2, 6.2]] * 2), exposure))
    lines = features(files["earthquake_contour.geojson"])
    assert [(fields["MMI"], fields["ROMAN"]) for fields, _ in lines] == [
        (4.5, ""), (5, "V"), (5.5, ""), (6, "VI"),
    ]  # fmt: skip
    for fields, line in lines:
        longitude = 100 + (fields["MMI"] - 4.2) / 2
        assert line.bounds == approx((longitude, 0, longitude, 1), abs=1e-6)


def test_a_contour_is_cut_at_the_antimeridian(exposure):
    impact = hazards.analyse(quake([[4.8, 4.8], [5.2, 5.2]], 179.5), exposure)
    ((_, line),) = features(hazards.impact_files(impact)["earthquake_contour.geojson"])
    spans = sorted(part.bounds for part in line.geoms)
    assert np.allclose(spans, [(-180, 0.5, -179.5, 0.5), (179.5, 0.5, 180, 0.5)])


def test_geojson_layers_carry_the_figures(exposure):
    files = hazards.impact_files(hazards.analyse(quake([[6, 8]] * 2), exposure))
    zones = features(files["hazard_summary.geojson"])
    assert [(f["hazard_class"], f["population"], f["places"], z.area) for f, z in zones] == [
        ("VIII", 8008, 0, 2),
        ("VI", 8008, 1, 2),
    ]
    ((area, _),) = features(files["aggregation_summary.geojson"])
    assert (area["VIII_hazard_count"], area["buildings_VI_hazard_count"]) == (8008, 1)
    ((town, _),) = features(files["impact_places.geojson"])
    assert town == {"name": MARKUP, "hazard_class": "VI", "affected": True}


@pytest.mark.parametrize(
    ("convert", "heading", "colour"),
    [
        (
            lambda: quake([[7, 7]] * 2, place="&lt;script&gt;"),
            "magnitude 6.0, &lt;script",
            "ffa800",
        ),
        (lambda: hazards.convert_flood(flood_reply(4), region="<script>"), "Floods", "f03b20"),
        (
            lambda: hazards.convert_ash(geotiff([[3] * 2]), eruption("<script>")),
            "ash, &lt;",
            "feb24c",
        ),
    ],
)
def test_report_has_the_figures_and_a_map_and_keeps_names_as_text(
    exposure, convert, heading, colour
):
    report = hazards.render_report(hazards.analyse(convert(), exposure))
    assert heading in report
    assert "<b>16,100</b>people affected" in report
    assert "<script" not in report
    assert report.count("&lt;script&gt;$x^{$ &amp; {{ 7 * 7 }} 東京") == 2
    (picture,) = re.findall(r'src="data:image/png;base64,([^"]+)"', report)
    pixels = (imread(io.BytesIO(base64.b64decode(picture)))[..., :3] * 255).round()
    assert (pixels == list(bytes.fromhex(colour))).all(axis=2).sum() > 100


def test_a_scenario_is_not_reported_as_an_earthquake(exposure):
    layer = hazards.convert_earthquake(grid_xml([[7, 7]] * 2).replace(b"ACTUAL", b"SCENARIO"))
    assert "<h1>SCENARIO: Earthquake" in hazards.render_report(hazards.analyse(layer, exposure))


def test_own_template(exposure):
    impact = hazards.analyse(quake([[7, 7]] * 2), exposure)
    template = "{{ summary.total_affected | people }} orang"
    assert hazards.render_report(impact, template) == "16,100 orang"
    for broken, cause in (
        ("\n{{ summary.totl }}", "on line 2.*totl"),
        ("\n\n{% if %}", "on line 3"),
        ("{{ summary.__class__.__mro__ }}", "unsafe"),
        ("{{ lipsum.__globals__ }}", "unsafe"),
        ("{{ '{0.__class__}'.format(summary) }}", "unsafe"),
        ("{{ ('{0.__class__}' | attr('format'))(summary) }}", "unsafe"),
        ("{{ alert_levels.clear() }}", "unsafe"),
        ("{% include 'upriver.toml' %}", "no loader"),
        ("{{ title[0] * 10**9 }}", "more than the limit"),
        ("{{ title[0] * 33000000 }}", "limit of 32,000,000 characters"),
    ):
        with pytest.raises(InputError, match=cause):
            hazards.render_report(impact, broken)


def test_rounding_for_reports():
    counts = (0, 1, 991, 1001, 99_901, 100_001)
    assert list(map(round_up_people, counts)) == ["0", "10", "1,000", "1,100", "100,000", "101,000"]
    bands = ["0 to 100", "100 to 1,000", "over 100,000"]
    assert list(map(fatality_band, (0, 743, 100_001))) == bands
