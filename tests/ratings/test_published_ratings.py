"""Ratings, shifts and fits against USGS's own results, and against independent fits."""

import polars as pl
import pytest
from helpers import column
from rivers import ingest_stages, sandy_rules

import upriver


@pytest.fixture(scope="module")
def sandy(data, tmp_path_factory):
    with upriver.init(tmp_path_factory.mktemp("sandy")) as workspace:
        workspace.ingest(data / "hydrometry" / "sandy_01047200_unit.csv", device="sandy")
        workspace.add_rules(sandy_rules(data)[0])
        workspace.add_rules(sandy_rules(data)[1:])
        workspace.import_rules(data / "hydrometry" / "sandy_01047200_gaugings.csv", "sandy")
        yield workspace


def test_the_sandy_rivers_discharges_are_those_of_aquarius(sandy):
    published = sandy.query("sandy", "rated_cfs")["value"]
    found = sandy.query("sandy", "discharge")["value"]
    assert (found.round_sig_figs(3) == published).sum() == 2880
    assert found[0] == pytest.approx(24.904036, abs=5e-7)
    unshifted = sandy.query("sandy", "discharge", as_of=2)["value"]
    assert len(unshifted) == 2880 and not (unshifted.round_sig_figs(3) == published).any()


def test_the_traced_shifts_are_those_of_aquarius(sandy):
    shifts = sandy.query("sandy", "shift_ft").drop_nulls("value")
    stages = sandy.query("sandy", "stage_ft").join(shifts, on="time").unique("value")
    assert len(stages) > 100
    for time, shift in stages.select("time", "value_right").rows():
        [trace] = sandy.trace("sandy", "discharge", time)
        assert trace.reproduced
        assert trace.steps[-1].inputs["shift"] == pytest.approx(shift, abs=1e-12)


def test_the_gaugings_imply_the_shifts_that_usgs_found(sandy, data):
    published = pl.read_csv(data / "hydrometry" / "sandy_01047200_gaugings.csv")
    found = sandy.rating("sandy").gaugings
    for gauging, row in zip(found, published.to_dicts(), strict=True):
        shifts = gauging.implied_shift, gauging.low_shift, gauging.high_shift
        expected = row["shift_ft"], row["low_shift_ft"], row["high_shift_ft"]
        assert shifts == pytest.approx(expected, abs=1e-12)
        assert gauging.number == str(row["number"])
    assert [gauging.is_within_error for gauging in found] == [True, False, True]
    assert found[0].applied_shift == pytest.approx(0.06 * (7.1 - 6.42) / (7.1 - 5.3))
    assert found[0].residual_percent == pytest.approx(100 * (376 / found[0].rated - 1))
    assert found[1].shifted_residual_percent < found[1].residual_percent < -10


def test_the_chart_has_the_gaugings_and_only_the_shifts_of_its_time(sandy):
    [series] = sandy.chart("sandy", "discharge", start="2016-11-01Z", until="2016-12-01Z").series
    [[mark]] = (layer.marks for layer in series.layers)
    assert (mark.value, mark.text) == (376, "Gauging 108, +1.2% from the shifted rating")
    assert [each.id for each in series.rules] == [1, 4, 5]


def test_a_shift_is_prorated_to_the_next(workspace, data, write):
    workspace.ingest(write("time,stage_ft\n2016-03-10T11:00Z,5.3\n"), device="sandy")
    workspace.add_rules(sandy_rules(data))
    assert column(workspace, "sandy", "discharge") == pytest.approx([120.0767], abs=5e-5)
    [trace] = workspace.trace("sandy", "discharge", "2016-03-10T11:00Z")
    assert [(step.kind, step.rule["id"]) for step in trace.steps] == [
        ("shift", 3), ("shift", 4), ("rating", 1),
    ]  # fmt: skip
    assert trace.steps[-1].sources[0].deliveries[0].raw == "2016-03-10T11:00Z,5.3"
    assert trace.steps[-1].inputs == pytest.approx({"stage_ft": 5.3, "shift": 0.09})


@pytest.mark.parametrize(
    ("name", "points", "answers"),
    [
        ("little_applegate_14365400_exsa", 5, {0: 29.5168, 1: 177.0425, 3: 1410.3934}),
        ("west_river_01155500_exsa", 20, {3.5: 6.5523, 5.75: 521.6789, 12: 14353.1285}),
        ("patuxent_01594440_base", 11, {3.5: 64.6467, 8: 863.6018, 15: 6577.3060, 30: None}),
    ],
)
@pytest.mark.parametrize(("unit", "foot"), [("ft", 1), ("m", 0.3048), ("cm", 30.48), (None, 1)])
def test_usgs_files(name, points, answers, unit, foot, workspace, data, tmp_path):
    ingest_stages(workspace, tmp_path, [round(stage * foot, 6) for stage in answers], unit)
    done = workspace.import_rules(data / "hydrometry" / f"{name}.rdb", "d", channel="stage")
    assert column(workspace, "d", "discharge") == pytest.approx([*answers.values()], abs=5e-5)
    [rating] = workspace.rating("d").ratings
    assert (len(rating.points), rating.until) == (points, None)
    assert [entry.line for entry in done.untranslated] == [39] * name.startswith("west")
    assert set(column(workspace, "d", "discharge", "flag")) - {9} == {2 if unit else 3}


def test_the_patuxents_last_segment_is_continued_on_request(workspace, data, tmp_path, cli):
    ingest_stages(workspace, tmp_path, [15, 30], "ft")
    path = data / "hydrometry" / "patuxent_01594440_base.rdb"
    cli("rules", "import", path, "--device", "d", "--channel", "stage")
    assert workspace.query("d", "discharge").select("value", "flag", "reason").row(1) == (
        None, 9, "stage is above rating 20.0, which ends at 27.9 ft",
    )  # fmt: skip
    cli("rules", "import", path, "--device", "d", "--channel", "stage", "--extend")
    found = workspace.query("d", "discharge")
    assert found["value"].to_list() == pytest.approx([6577.3060, 36334.5348], abs=5e-5)
    assert found["qualifiers"].to_list() == [None, "extended"]
    assert len(workspace.rules()) == 1


def expanded(workspace, path, folder):
    """Returns an expanded table's discharges, and what its rating gives for the same stages."""
    rows = [line.split() for line in path.read_text().splitlines() if line[0] in "-0123456789"]
    rows = [row for row in rows if "." in row[0]]
    ingest_stages(workspace, folder, [row[0] for row in rows], "ft")
    workspace.import_rules(path, "d", channel="stage")
    return pl.Series([float(row[2]) for row in rows]), workspace.query("d", "discharge")["value"]


def test_five_points_give_the_little_applegates_table(workspace, data, tmp_path):
    path = data / "hydrometry" / "little_applegate_14365400_exsa.rdb"
    published, found = expanded(workspace, path, tmp_path)
    assert ((published - found).abs() <= 0.005).sum() == 497


def test_three_offsets_give_the_west_rivers_table(workspace, data, tmp_path):
    def rounded(flows):
        return flows.round_sig_figs(2).zip_with(flows < 100, flows.round_sig_figs(3))

    path = data / "hydrometry" / "west_river_01155500_exsa.rdb"
    published, found = expanded(workspace, path, tmp_path)
    assert (len(published), (rounded(found) == published).sum()) == (1148, 1120)
    last_figure = 10 ** (published.log10().floor() - 1 - (published >= 100))
    assert ((rounded(found) - published).abs() <= 1.001 * last_figure).all()

    [rating] = workspace.rating("d").ratings
    keys = {"kind": "rating", "device": "d", "stage": "stage", "channel": "one"}
    workspace.add_rules(keys | {"points": rating.points, "offset": rating.offsets[0]})
    assert (rounded(workspace.query("d", "one")["value"]) == published).sum() == 757


@pytest.mark.parametrize(
    ("name", "count", "c", "e", "beta", "deviation", "at_five"),
    [
        ("provo_10154200", 22, 54.7425, 1.49276, 2.34305, 0.10540, 1035.63),
        ("green_09261000", 36, 335.402, 0.05781, 1.82350, 0.03673, 6179.09),
    ],
)
def test_fits(name, count, c, e, beta, deviation, at_five, workspace, data, tmp_path, cli):
    ingest_stages(workspace, tmp_path, [5, 40, 0.5], "ft")
    done = workspace.import_rules(data / "hydrometry" / f"{name}_gaugings.csv", "d")
    assert (done.kind, done.imported, done.effects) == ("gauging sheet", count, [])
    fit = workspace.fit_rating("d", "stage")
    assert (fit.count, fit.c) == (count, pytest.approx(c, rel=2e-6))
    assert (fit.e, fit.beta, fit.deviation) == pytest.approx((e, beta, deviation), abs=6e-6)
    assert cli("rating", "fit", "d", "stage", "--json").json["rule"] == fit.rule

    assert f"e = {e}"[:9] in cli("rating", "fit", "d", "stage", "--unit", "cfs", "--save").out
    assert column(workspace, "d", "discharge") == pytest.approx([at_five, None, None], abs=0.005)
    residuals = [gauging.residual_percent for gauging in workspace.rating("d").gaugings]
    assert residuals == pytest.approx([gauging.residual_percent for gauging in fit.gaugings])
    assert len(cli("rating", "show", "d").out.splitlines()) == count + 3
